// Folds of loops and branches: those whose course is known give way to their regions, and values
// that pass through unchanged are used directly.
#include "lib/passes/graph/fold.h"

#include "dialects/graph/constants.h"
#include "dialects/graph/control.h"
#include "lib/ir/inspect.h"

// Sizes that were checked to be equal may still be written differently.
static void replace_value(fr_builder *b, MlirValue old, MlirValue with) {
  if (!mlirTypeEqual(fr_type(old), fr_type(with)))
    with = fr_emit(b, "graph.reshape", fr_type(old), FR_VALUES(with));
  mlirValueReplaceAllUsesOfWith(old, with);
}

// Runs the region once, on the operands.
static void inline_region(MlirOperation op, size_t index) {
  fr_builder b = fr_builder_before(op);
  MlirBlock block = fr_body(op, index);
  MlirOperation yield = fr_yield_of(op, index);
  for (size_t i = 0; i < fr_argument_count(block); i++)
    replace_value(&b, fr_argument(block, i), fr_operand(op, i));
  FR_FOR_EACH_OP(inner, block) {
    if (inner.ptr != yield.ptr)
      mlirOperationMoveBefore(inner, op);
  }
  for (size_t i = 0; i < fr_result_count(op); i++)
    replace_value(&b, fr_result(op, i), fr_operand(yield, i));
  mlirOperationDestroy(op);
}

static void skip_loop(MlirOperation loop) {
  fr_builder b = fr_builder_before(loop);
  for (size_t i = 0; i < fr_result_count(loop); i++) {
    MlirValue result = fr_result(loop, i);
    if (i < fr_carry_count(loop)) {
      replace_value(&b, result, fr_operand(loop, i));
      continue;
    }
    fr_shape shape = fr_shape_of(result);
    MlirType element = fr_type_of_dtype(b.context, shape.dtype);
    MlirAttribute zero = mlirTypeIsAFloat(element) ? mlirFloatAttrDoubleGet(b.context, element, 0)
                                                   : mlirIntegerAttrGet(element, 0);
    MlirValue fill = fr_graph_scalar(&b, zero, shape.device);
    replace_value(&b, result, fr_emit(&b, "graph.broadcast", fr_type(result), FR_VALUES(fill)));
  }
  mlirOperationDestroy(loop);
}

static bool match_truth(MlirValue predicate, bool *out) {
  MlirAttribute constant = fr_splat_of(predicate);
  *out = constant.ptr && fr_element_bits(constant, FR_BOOL);
  return constant.ptr;
}

static bool follow_known_course(fr_arena *arena, MlirOperation op) {
  bool holds = false;
  if (fr_op_is(op, "graph.cond")) {
    if (!match_truth(fr_operand(op, 0), &holds))
      return false;
    inline_region(op, !holds);
  } else if (fr_op_is(op, "graph.while")) {
    if (!match_truth(fr_operand(fr_yield_of(op, 0), 0), &holds) || holds ||
        fr_holds_effect(arena, op))
      return false;
    skip_loop(op);
  } else if (fr_size_is(fr_scan_length(op), 0)) {
    skip_loop(op);
  } else if (fr_size_is(fr_scan_length(op), 1)) {
    inline_region(op, 0);
  } else {
    return false;
  }
  return true;
}

// Says whether `old` had a use.
static bool forward(MlirValue old, MlirValue with) {
  if (fr_is_unused(old) || !mlirTypeEqual(fr_type(old), fr_type(with)))
    return false;
  mlirValueReplaceAllUsesOfWith(old, with);
  return true;
}

// A carry that no step changes is its first value.
static bool forward_carry(MlirOperation loop, size_t index) {
  size_t step = fr_step_region(loop);
  MlirValue first = fr_operand(loop, index), next = fr_operand(fr_yield_of(loop, step), index);
  if (next.ptr != first.ptr && next.ptr != fr_argument(fr_body(loop, step), index).ptr)
    return false;
  bool changed = forward(fr_result(loop, index), first);
  for (size_t r = 0; r <= step; r++)
    changed |= forward(fr_argument(fr_body(loop, r), index), first);
  return changed;
}

static bool forward_repeats(MlirOperation scan) {
  MlirOperation yield = fr_yield_of(scan, 0);
  MlirBlock body = fr_body(scan, 0);
  bool changed = false;
  for (size_t i = fr_carry_count(scan); i < fr_operand_count(scan); i++)
    for (size_t j = fr_carry_count(scan); j < i; j++)
      changed |= fr_operand(scan, i).ptr == fr_operand(scan, j).ptr &&
                 fr_sliced_axis(scan, i) == fr_sliced_axis(scan, j) &&
                 forward(fr_argument(body, i), fr_argument(body, j));
  for (size_t i = fr_carry_count(scan); i < fr_result_count(scan); i++)
    for (size_t j = fr_carry_count(scan); j < i; j++)
      changed |= fr_operand(yield, i).ptr == fr_operand(yield, j).ptr &&
                 fr_stacked_axis(scan, i) == fr_stacked_axis(scan, j) &&
                 forward(fr_result(scan, i), fr_result(scan, j));
  return changed;
}

bool fr_fold_control(MlirOperation op) {
  fr_arena arena = {0};
  bool is_gone = follow_known_course(&arena, op), changed = false;
  fr_arena_release(&arena);
  if (is_gone)
    return true;
  for (size_t i = 0; i < fr_carry_count(op); i++)
    changed |= forward_carry(op, i);
  for (size_t i = 0; fr_op_is(op, "graph.cond") && i < fr_result_count(op); i++) {
    MlirValue then = fr_operand(fr_yield_of(op, 0), i);
    changed |= then.ptr == fr_operand(fr_yield_of(op, 1), i).ptr && forward(fr_result(op, i), then);
  }
  return (fr_op_is(op, "graph.scan") && forward_repeats(op)) || changed;
}
