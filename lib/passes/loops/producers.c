// Computing a scan's sequences inside it, one slice at a time, so that they are never stored.
#include "lib/passes/fusion/plan.h"
#include "lib/passes/loops/loops.h"

enum { MOST_OPS = 256 }; // bounds the recursion that copies them

typedef struct search {
  fr_arena *arena;
  MlirOperation scan;
  fr_map axes;   // op -> the first axis along which its result was asked for
  size_t unseen; // of those ops
  fr_map fused;
  fr_op_list order;
} search;

static void ask_for(search *s, MlirValue value, size_t axis) {
  MlirOperation op = fr_definer(value);
  if (!op.ptr || axis == FR_WHOLE || fr_map_get(&s->axes, op.ptr) ||
      mlirOperationGetBlock(op).ptr != mlirOperationGetBlock(s->scan).ptr)
    return;
  fr_map_put(s->arena, &s->axes, op.ptr, fr_arena_copy(s->arena, &axis, sizeof axis));
  s->unseen++;
}

static size_t axis_of(const search *s, MlirOperation op) {
  return *(const size_t *)fr_map_get(&s->axes, op.ptr);
}

// Such as that of a first step which was peeled off. It is computed by itself.
static bool is_short_slice(MlirOperation op, size_t axis) {
  return fr_op_is(op, "graph.slice") &&
         4 * fr_typical_size(fr_shape_of(fr_result(op, 0)).sizes[axis]) <=
             fr_typical_size(fr_shape_of(fr_operand(op, 0)).sizes[axis]);
}

static bool is_needed_whole(const search *s, MlirValue value, size_t axis) {
  FR_FOR_EACH_USE(use, value) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    size_t operand = mlirOpOperandGetOperandNumber(use);
    bool takes_parts =
        user.ptr == s->scan.ptr
            ? operand >= fr_carry_count(user) && fr_sliced_axis(user, operand) == axis
        : fr_map_get(&s->fused, user.ptr) ? fr_operand_axis(user, axis_of(s, user), operand) == axis
                                          : is_short_slice(user, axis);
    if (!takes_parts)
      return true;
  }
  return false;
}

// An op that shrinks its operand would have the loop read more, and with less parallelism.
static bool shrinks(MlirOperation op, size_t axis) {
  fr_shape result = fr_shape_of(fr_result(op, 0));
  for (size_t i = 0; !fr_graph_is_view(op) && i < fr_operand_count(op); i++) {
    fr_shape operand = fr_shape_of(fr_operand(op, i));
    if (fr_operand_axis(op, axis, i) != FR_WHOLE &&
        fr_typical_count(&operand) > fr_typical_count(&result))
      return true;
  }
  return false;
}

// Says whether any of them is more than a view.
static bool choose_ops(search *s) {
  bool computes = false;
  for (size_t i = fr_carry_count(s->scan); i < fr_operand_count(s->scan); i++)
    ask_for(s, fr_operand(s->scan, i), fr_sliced_axis(s->scan, i));
  fr_op_list before = {0};
  for (MlirOperation op = mlirBlockGetFirstOperation(mlirOperationGetBlock(s->scan));
       s->unseen && op.ptr != s->scan.ptr; op = mlirOperationGetNextInBlock(op))
    FR_PUSH(s->arena, before, op);
  while (s->unseen && before.count && s->order.count < MOST_OPS) {
    MlirOperation op = before.items[--before.count];
    if (!fr_map_get(&s->axes, op.ptr))
      continue;
    s->unseen--;
    size_t axis = axis_of(s, op);
    if (!fr_is_stepwise(op, axis) || !fr_is_worth_stepping(op, axis) || shrinks(op, axis) ||
        is_needed_whole(s, fr_result(op, 0), axis))
      continue;
    fr_map_put(s->arena, &s->fused, op.ptr, op.ptr);
    FR_PUSH(s->arena, s->order, op);
    computes |= !fr_graph_is_view(op);
    for (size_t i = 0; i < fr_operand_count(op); i++)
      ask_for(s, fr_operand(op, i), fr_operand_axis(op, axis, i));
  }
  return computes;
}

static void narrow_short_slices(search *s) {
  fr_op_list slices = {0};
  for (size_t i = 0; i < s->order.count; i++) {
    MlirOperation op = s->order.items[i];
    FR_FOR_EACH_USE(use, fr_result(op, 0)) {
      MlirOperation user = mlirOpOperandGetOwner(use);
      if (!fr_op_is(user, "graph.slice") || fr_map_get(&s->fused, user.ptr))
        continue;
      fr_map_put(s->arena, &s->axes, user.ptr, fr_map_get(&s->axes, op.ptr));
      FR_PUSH(s->arena, slices, user);
    }
  }
  for (size_t i = 0; i < slices.count; i++) {
    MlirOperation slice = slices.items[i];
    MlirValue value = fr_result(slice, 0);
    fr_map_put(s->arena, &s->fused, slice.ptr, slice.ptr);
    fr_narrower n = {s->arena, &s->fused, .outside = fr_builder_before(slice)};
    mlirValueReplaceAllUsesOfWith(value,
                                  fr_narrow(&n, value, fr_whole_axis(value, axis_of(s, slice))));
  }
}

bool fr_fuse_producers(fr_arena *arena, MlirOperation scan) {
  search s = {.arena = arena, .scan = scan};
  if (!choose_ops(&s))
    return false;
  narrow_short_slices(&s);

  MlirBlock body = fr_body(scan, 0);
  fr_growing_scan grown = fr_grow_scan(arena, scan);
  grown.body.before = mlirBlockGetFirstOperation(body);
  fr_narrower n = {arena, &s.fused, fr_builder_before(scan), .scan = &grown};
  for (size_t i = fr_carry_count(scan); i < fr_operand_count(scan); i++) {
    MlirValue sequence = fr_operand(scan, i), slice = fr_argument(body, i);
    MlirValue step = fr_narrow(&n, sequence, fr_whole_axis(sequence, fr_sliced_axis(scan, i)));
    mlirValueReplaceAllUsesOfWith(slice, fr_reshaped(&grown.body, step, fr_shape_of(slice)));
  }
  fr_finish_scan(&grown);
  return true;
}
