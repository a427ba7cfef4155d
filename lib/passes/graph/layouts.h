// Carrying the order in which a convolution leaves its axes on to the ops after it.
#ifndef FERRULE_PASSES_GRAPH_LAYOUTS_H
#define FERRULE_PASSES_GRAPH_LAYOUTS_H

#include "dialects/graph/inference.h"
#include "lib/passes/graph/passes.h"

typedef struct fr_layouts {
  fr_arena arena;
  fr_map pending; // the results of transposes that are worth putting off
} fr_layouts;

MlirValue fr_with_shape(fr_builder *b, MlirValue x, const fr_shape *shape);
// Axis i of the result is axis order[i] of `x`. It is a reshape if only axes of size 1 move.
MlirValue fr_transposed(fr_builder *b, MlirValue x, const int64_t *order);
// The same, as a pending transpose.
MlirValue fr_transposed_later(fr_layouts *layouts, fr_builder *b, MlirValue x,
                              const int64_t *order);
// If `op` reads a pending transpose and can work on its operand instead, it does that, and its own
// result becomes a pending transpose.
void fr_put_off_transpose(fr_layouts *layouts, MlirOperation op);

#endif
