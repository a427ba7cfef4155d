#include "lib/passes/reroll/views.h"

MlirValue fr_build_value(fr_builder *b, const char *name, fr_values operands, fr_attrs attrs,
                         const fr_shape *result) {
  fr_graph_spec spec = {operands, attrs, .results = result};
  return fr_result(fr_graph_build(b, name, spec, NULL), 0);
}

MlirValue fr_build_reshape(fr_builder *b, MlirValue x, fr_shape shape) {
  MlirType type = fr_shape_type(b->context, &shape);
  return mlirTypeEqual(type, fr_type(x)) ? x : fr_emit(b, "graph.reshape", type, FR_VALUES(x));
}

MlirValue fr_build_window(fr_builder *b, MlirValue x, const fr_size *starts, const int64_t *steps,
                          fr_shape shape) {
  return fr_emit_with(b, "graph.slice", fr_shape_type(b->context, &shape), FR_VALUES(x),
                      FR_ATTRS({"starts", fr_sizes_attr(b->context, starts, shape.rank)},
                               {"steps", fr_ints_attr(b->context, steps, shape.rank)}));
}

MlirValue fr_build_range(fr_builder *b, MlirValue x, size_t axis, fr_size start, int64_t step,
                         int64_t count) {
  fr_shape shape = fr_shape_of(x);
  fr_size starts[FR_MAX_RANK] = {0};
  int64_t steps[FR_MAX_RANK];
  for (size_t i = 0; i < FR_MAX_RANK; i++)
    steps[i] = i == axis ? step : 1;
  starts[axis] = start;
  shape.sizes[axis] = fr_size_of(count);
  return fr_build_window(b, x, starts, steps, shape);
}

MlirValue fr_build_move_axis(fr_builder *b, MlirValue x, size_t from, size_t to) {
  if (from == to)
    return x;
  size_t rank = fr_shape_of(x).rank;
  int64_t permutation[FR_MAX_RANK];
  for (size_t i = 0; i < rank; i++) {
    size_t other = i - (i > to);
    permutation[i] = (int64_t)(i == to ? from : other + (other >= from));
  }
  return fr_build_value(b, "transpose", FR_VALUES(x),
                        FR_ATTRS({"permutation", fr_ints_attr(b->context, permutation, rank)}),
                        NULL);
}

MlirValue fr_copy_view(fr_builder *b, MlirOperation view, MlirValue x) {
  MlirOperation copy = mlirOperationClone(view);
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, copy);
  mlirOperationSetOperand(copy, 0, x);
  return fr_result(copy, 0);
}
