// Computing part of a tensor without the rest, outside a scan or step by step inside it.
#include "lib/passes/loops/loops.h"

typedef struct made_part {
  fr_axis_window window;
  MlirValue value;
  const struct made_part *earlier; // of the same tensor
} made_part;

fr_axis_window fr_whole_axis(MlirValue value, size_t axis) {
  return (fr_axis_window){axis, fr_size_of(0), fr_shape_of(value).sizes[axis], 1};
}

MlirValue fr_reshaped(fr_builder *b, MlirValue value, fr_shape shape) {
  return fr_emit(b, "graph.reshape", fr_shape_type(b->context, &shape), FR_VALUES(value));
}

fr_growing_scan fr_grow_scan(fr_arena *arena, MlirOperation op) {
  fr_growing_scan scan = {arena, op, .body = fr_builder_before(fr_yield_of(op, 0))};
  for (size_t i = 0; i < fr_operand_count(op); i++)
    FR_PUSH(arena, scan.operands, fr_operand(op, i));
  for (size_t i = 0; i < fr_result_count(op); i++) {
    FR_PUSH(arena, scan.yielded, (MlirValue){0});
    FR_PUSH(arena, scan.types, fr_type(fr_result(op, i)));
  }
  for (size_t i = 0; i < fr_graph_int_count(op, "in_axes"); i++)
    FR_PUSH(arena, scan.in_axes, fr_graph_int_at(op, "in_axes", i));
  for (size_t i = 0; i < fr_graph_int_count(op, "out_axes"); i++)
    FR_PUSH(arena, scan.out_axes, fr_graph_int_at(op, "out_axes", i));
  return scan;
}

MlirValue fr_add_sequence(fr_growing_scan *scan, MlirValue sequence, size_t axis) {
  FR_PUSH(scan->arena, scan->operands, sequence);
  FR_PUSH(scan->arena, scan->in_axes, (int64_t)axis);
  fr_builder *b = &scan->body;
  fr_shape step = fr_without_axis(fr_shape_of(sequence), axis);
  MlirValue slice = mlirBlockAddArgument(b->block, fr_shape_type(b->context, &step), b->loc);
  return fr_reshaped(b, slice, fr_with_axis(step, axis, fr_size_of(1)));
}

size_t fr_add_output(fr_growing_scan *scan, MlirValue slice, size_t axis) {
  fr_shape step = fr_without_axis(fr_shape_of(slice), axis);
  fr_shape stacked = fr_with_axis(step, axis, fr_scan_length(scan->op));
  FR_PUSH(scan->arena, scan->yielded, fr_reshaped(&scan->body, slice, step));
  FR_PUSH(scan->arena, scan->types, fr_shape_type(scan->body.context, &stacked));
  FR_PUSH(scan->arena, scan->out_axes, (int64_t)axis);
  return scan->types.count - 1;
}

MlirOperation fr_finish_scan(fr_growing_scan *scan) {
  MlirOperation old = scan->op, yield = fr_yield_of(old, 0);
  MlirContext context = scan->body.context;
  for (size_t i = 0; i < fr_operand_count(yield); i++)
    scan->yielded.items[i] = fr_operand(yield, i);
  mlirOperationSetOperands(yield, (intptr_t)scan->yielded.count, scan->yielded.items);
  fr_set_attr(old, "in_axes", fr_ints_attr(context, scan->in_axes.items, scan->in_axes.count));
  fr_set_attr(old, "out_axes", fr_ints_attr(context, scan->out_axes.items, scan->out_axes.count));
  MlirOperation grown =
      fr_with_regions_of(old, (fr_values){scan->operands.items, scan->operands.count},
                         (fr_types){scan->types.items, scan->types.count});
  for (size_t i = 0; i < fr_result_count(old); i++)
    mlirValueReplaceAllUsesOfWith(fr_result(old, i), fr_result(grown, i));
  mlirOperationDestroy(old);
  return grown;
}

static MlirValue sliced(fr_builder *b, MlirValue value, fr_axis_window window) {
  fr_shape shape = fr_shape_of(value);
  fr_size starts[FR_MAX_RANK] = {0};
  int64_t steps[FR_MAX_RANK];
  for (size_t d = 0; d < shape.rank; d++)
    steps[d] = d == window.axis ? window.step : 1;
  starts[window.axis] = window.start;
  shape.sizes[window.axis] = window.count;
  return fr_emit_with(b, "graph.slice", fr_shape_type(b->context, &shape), FR_VALUES(value),
                      FR_ATTRS({"starts", fr_sizes_attr(b->context, starts, shape.rank)},
                               {"steps", fr_ints_attr(b->context, steps, shape.rank)}));
}

// The pieces of a concat that the window covers exactly; null if it cuts one.
static MlirValue covered_pieces(fr_narrower *n, MlirOperation concat, fr_axis_window window) {
  fr_value_list pieces = {0};
  fr_size at = fr_size_of(0), end = fr_size_add(window.start, window.count);
  for (size_t i = 0; window.step == 1 && i < fr_operand_count(concat); i++) {
    if (pieces.count || fr_size_same(at, window.start))
      FR_PUSH(n->arena, pieces, fr_operand(concat, i));
    at = fr_size_add(at, fr_shape_of(fr_operand(concat, i)).sizes[window.axis]);
    if (pieces.count && fr_size_same(at, end))
      return fr_build_part(&n->outside, concat, window.axis, window.count,
                           (fr_values){pieces.items, pieces.count});
  }
  return (MlirValue){0};
}

// False if the window within the slice's operand has too long a step.
static bool look_through_slice(MlirOperation slice, fr_axis_window *window) {
  int64_t step = fr_graph_int_at(slice, "steps", window->axis);
  window->start = fr_size_add(fr_graph_size_at(slice, "starts", window->axis),
                              fr_size_mul(window->start, fr_size_of(step)));
  return !__builtin_mul_overflow(window->step, step, &window->step) &&
         window->step <= FR_MAX_SIZE && window->step >= -FR_MAX_SIZE &&
         fr_size_is_known(window->start);
}

static MlirValue make_part(fr_narrower *n, MlirValue value, fr_axis_window window) {
  MlirOperation op = fr_definer(value);
  bool is_remade = op.ptr && fr_map_get(n->through, op.ptr);
  fr_axis_window inner = window;
  if (!is_remade || !fr_is_stepwise(op, window.axis) ||
      (fr_op_is(op, "graph.slice") && !look_through_slice(op, &inner))) {
    MlirValue part =
        is_remade && fr_op_is(op, "graph.concat") ? covered_pieces(n, op, window) : (MlirValue){0};
    part = part.ptr ? part : sliced(&n->outside, value, window);
    return n->scan ? fr_add_sequence(n->scan, part, window.axis) : part;
  }
  size_t count = fr_operand_count(op);
  MlirValue *operands = FR_NEW(n->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++) {
    inner.axis = fr_operand_axis(op, window.axis, i);
    operands[i] =
        inner.axis == FR_WHOLE ? fr_operand(op, i) : fr_narrow(n, fr_operand(op, i), inner);
  }
  return fr_build_part(n->scan ? &n->scan->body : &n->outside, op, window.axis,
                       n->scan ? fr_size_of(1) : window.count, (fr_values){operands, count});
}

static bool same_window(fr_axis_window x, fr_axis_window y) {
  return x.axis == y.axis && x.step == y.step && fr_size_same(x.start, y.start) &&
         fr_size_same(x.count, y.count);
}

MlirValue fr_narrow(fr_narrower *n, MlirValue value, fr_axis_window window) {
  for (const made_part *part = fr_map_get(&n->made, value.ptr); part; part = part->earlier)
    if (same_window(part->window, window))
      return part->value;
  made_part part = {window, make_part(n, value, window), NULL};
  part.earlier = fr_map_get(&n->made, value.ptr);
  fr_map_put(n->arena, &n->made, value.ptr, fr_arena_copy(n->arena, &part, sizeof part));
  return part.value;
}
