// Building the views that re-rolling needs. The caller knows that their sizes fit.
#ifndef FERRULE_PASSES_REROLL_VIEWS_H
#define FERRULE_PASSES_REROLL_VIEWS_H

#include "dialects/graph/control.h"

// graph.`name`. `result` may be NULL where the op infers it.
MlirValue fr_build_value(fr_builder *b, const char *name, fr_values operands, fr_attrs attrs,
                         const fr_shape *result);
MlirValue fr_build_reshape(fr_builder *b, MlirValue x, fr_shape shape);
MlirValue fr_build_window(fr_builder *b, MlirValue x, const fr_size *starts, const int64_t *steps,
                          fr_shape shape);
// `count` entries along one axis, and all along the others.
MlirValue fr_build_range(fr_builder *b, MlirValue x, size_t axis, fr_size start, int64_t step,
                         int64_t count);
MlirValue fr_build_move_axis(fr_builder *b, MlirValue x, size_t from, size_t to);
// A copy of `view` that reads `x`.
MlirValue fr_copy_view(fr_builder *b, MlirOperation view, MlirValue x);

#endif
