// How an axis of an op's result comes from those of its operands.
#include "lib/passes/fusion/plan.h"
#include "lib/passes/loops/loops.h"

enum {
  FEWEST_ELEMENTS = 64,   // of a step: fewer leave vectors empty that the whole sequence would fill
  CACHED_ELEMENTS = 4096, // of a factor that each step reads again, at no cost
};

static size_t reshaped_axis(const fr_shape *from, const fr_shape *to, size_t axis) {
  for (size_t d = 0; d < from->rank; d++)
    if (fr_size_same(from->sizes[d], to->sizes[axis]) &&
        fr_size_same(fr_size_product(from->sizes, d), fr_size_product(to->sizes, axis)) &&
        fr_size_same(fr_size_product(from->sizes + d + 1, from->rank - d - 1),
                     fr_size_product(to->sizes + axis + 1, to->rank - axis - 1)))
      return d;
  return FR_WHOLE;
}

// `from_end` is 1 for the last axis.
static size_t broadcast_axis(const fr_shape *operand, size_t from_end) {
  return from_end > operand->rank || fr_size_is(operand->sizes[operand->rank - from_end], 1)
             ? FR_WHOLE
             : operand->rank - from_end;
}

// The end of the axes that a gather's indices give to its result.
static size_t end_of_indexed_axes(MlirOperation gather) {
  size_t after = fr_shape_of(fr_operand(gather, 0)).rank - (size_t)fr_get_int(gather, "axis") -
                 (fr_operand_count(gather) - 1);
  return fr_shape_of(fr_result(gather, 0)).rank - after;
}

bool fr_is_stepwise(MlirOperation op, size_t axis) {
  if (fr_op_is(op, "graph.reshape"))
    return fr_operand_axis(op, axis, 0) != FR_WHOLE;
  if (fr_op_is(op, "graph.concat"))
    return axis != (size_t)fr_get_int(op, "axis");
  if (fr_op_is(op, "graph.gather"))
    return axis >= (size_t)fr_get_int(op, "axis") && axis < end_of_indexed_axes(op);
  return fr_graph_is_view(op) || fr_graph_is_elementwise(op) || fr_graph_is_reduction(op) ||
         fr_op_is(op, "graph.matmul");
}

size_t fr_operand_axis(MlirOperation op, size_t axis, size_t operand) {
  fr_shape result = fr_shape_of(fr_result(op, 0)), shape = fr_shape_of(fr_operand(op, operand));
  if (fr_op_is(op, "graph.reshape"))
    return reshaped_axis(&shape, &result, axis);
  if (fr_op_is(op, "graph.transpose"))
    return (size_t)fr_graph_int_at(op, "permutation", axis);
  if (fr_op_is(op, "graph.slice") || fr_op_is(op, "graph.concat"))
    return axis;
  if (fr_op_is(op, "graph.gather"))
    return operand ? broadcast_axis(&shape, end_of_indexed_axes(op) - axis) : FR_WHOLE;
  if (fr_graph_is_reduction(op)) {
    for (size_t i = 0; i < fr_graph_int_count(op, "axes"); i++)
      axis += (size_t)fr_graph_int_at(op, "axes", i) <= axis;
    return axis;
  }
  size_t from_end = result.rank - axis;
  bool is_other_factor = fr_op_is(op, "graph.matmul") && from_end == operand + 1;
  return is_other_factor ? FR_WHOLE : broadcast_axis(&shape, from_end);
}

static double step_count(MlirValue value, size_t axis) {
  fr_shape step = fr_without_axis(fr_shape_of(value), axis);
  return fr_typical_count(&step);
}

// A step saves one write and one read of its slice.
bool fr_is_worth_rereading(double whole, double step) {
  return whole <= CACHED_ELEMENTS || whole <= 2 * step;
}

bool fr_is_worth_stepping(MlirOperation op, size_t axis) {
  double step = step_count(fr_result(op, 0), axis), whole = 0;
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    size_t own = fr_operand_axis(op, axis, i);
    fr_shape shape = fr_shape_of(fr_operand(op, i));
    double count = own == FR_WHOLE ? 0 : step_count(fr_operand(op, i), own);
    step = count > step ? count : step;
    whole += own == FR_WHOLE && fr_op_is(op, "graph.matmul") ? fr_typical_count(&shape) : 0;
  }
  return fr_graph_is_view(op) || (step >= FEWEST_ELEMENTS && fr_is_worth_rereading(whole, step));
}

static void take_whole_axis(MlirOperation slice, size_t axis) {
  MlirContext context = mlirOperationGetContext(slice);
  size_t rank = fr_graph_int_count(slice, "steps");
  fr_size starts[FR_MAX_RANK];
  int64_t steps[FR_MAX_RANK];
  for (size_t d = 0; d < rank; d++) {
    starts[d] = d == axis ? fr_size_of(0) : fr_graph_size_at(slice, "starts", d);
    steps[d] = d == axis ? 1 : fr_graph_int_at(slice, "steps", d);
  }
  fr_set_attr(slice, "starts", fr_sizes_attr(context, starts, rank));
  fr_set_attr(slice, "steps", fr_ints_attr(context, steps, rank));
}

MlirValue fr_build_part(fr_builder *b, MlirOperation op, size_t axis, fr_size count,
                        fr_values operands) {
  MlirOperation part = mlirOperationClone(op);
  mlirOperationSetOperands(part, (intptr_t)operands.count, operands.items);
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, part);
  fr_shape shape = fr_shape_of(fr_result(op, 0));
  shape.sizes[axis] = count;
  mlirValueSetType(fr_result(part, 0), fr_shape_type(b->context, &shape));
  if (fr_op_is(op, "graph.slice"))
    take_whole_axis(part, axis);
  return fr_result(part, 0);
}
