// The passes that were registered at the named points of the standard pipelines.
#ifndef FERRULE_IR_POINTS_H
#define FERRULE_IR_POINTS_H

#include "ferrule/pass.h"
#include "lib/ir/arena.h"

// Appends those at `point`, giving them the options that they share, and says if there were any.
bool fr_pipeline_add_point(fr_pipeline *pipeline, fr_point point, const fr_options *options);
// The same as text, for fr_run_passes; NULL if there are none.
const char *fr_passes_at(fr_arena *arena, fr_point point);
// Whether the pass with this flag is at a point; if so, stores which. `point` may be NULL.
bool fr_find_point(const char *flag, fr_point *point);
bool fr_any_pass_is_at_a_point(void);

#endif
