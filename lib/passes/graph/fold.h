// The parts of --graph-fold.
#ifndef FERRULE_PASSES_GRAPH_FOLD_H
#define FERRULE_PASSES_GRAPH_FOLD_H

#include "ferrule/dialect.h"
#include "lib/ir/arena.h"

// fold_control.c
// For a loop or a branch whose regions are folded. Says whether it changed or replaced `op`.
bool fr_fold_control(MlirOperation op);

// unused.c
// Whether ops of this row may be merged and removed. False for NULL.
bool fr_has_no_effect(const fr_op_def *def);
// Whether some op inside a loop or a branch must stay even if nothing uses its results.
bool fr_holds_effect(fr_arena *arena, MlirOperation control);
void fr_remove_unused(MlirBlock block);

#endif
