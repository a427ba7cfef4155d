// Removing what nothing needs: ops, and the carries, sequences and results of loops and branches.
#include "dialects/graph/control.h"
#include "lib/ir/inspect.h"
#include "lib/passes/graph/fold.h"

bool fr_has_no_effect(const fr_op_def *def) {
  return def && def->traits & (FR_PURE | FR_MAY_FAIL | FR_CONSTANT) &&
         !(def->traits & FR_TERMINATOR);
}

bool fr_holds_effect(fr_arena *arena, MlirOperation control) {
  fr_op_list ops = fr_collect_ops(arena, control, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (!fr_graph_op_of(ops.items[i]) || !fr_graph_op_of(ops.items[i])->traits)
      return true;
  return false;
}

// Which results and block arguments of an op matter.
typedef struct liveness {
  fr_arena *arena;
  MlirOperation op;
  size_t carries;
  bool *results, *arguments;
  fr_map seen;
  fr_value_list pending;
} liveness;

static bool is_condition(MlirOperation op, size_t region) {
  return fr_op_is(op, "graph.while") && region == 0;
}

static void need_result(liveness *l, size_t index) {
  for (size_t r = 0; !l->results[index] && r < (size_t)mlirOperationGetNumRegions(l->op); r++)
    if (!is_condition(l->op, r))
      FR_PUSH(l->arena, l->pending, fr_operand(fr_yield_of(l->op, r), index));
  l->results[index] = true;
}

// An op with regions is taken to need all that they use.
static void need_operands(liveness *l, MlirOperation op) {
  fr_op_list ops = fr_collect_ops(l->arena, op, NULL);
  FR_PUSH(l->arena, ops, op);
  for (size_t i = 0; i < ops.count; i++)
    for (size_t j = 0; j < fr_operand_count(ops.items[i]); j++)
      FR_PUSH(l->arena, l->pending, fr_operand(ops.items[i], j));
}

static void find_live(liveness *l) {
  MlirOperation op = l->op;
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (!fr_is_unused(fr_result(op, i)))
      need_result(l, i);
  if (is_condition(op, 0))
    need_operands(l, fr_yield_of(op, 0));
  fr_op_list inside = fr_collect_ops(l->arena, op, NULL);
  for (size_t i = 0; i < inside.count; i++) {
    MlirOperation inner = inside.items[i];
    if (fr_is_control(inner) ? fr_holds_effect(l->arena, inner)
                             : !fr_graph_op_of(inner) || !fr_graph_op_of(inner)->traits)
      need_operands(l, inner);
  }
  while (l->pending.count) {
    MlirValue value = l->pending.items[--l->pending.count];
    if (fr_map_get(&l->seen, value.ptr) || !fr_is_defined_inside(value, op))
      continue;
    fr_map_put(l->arena, &l->seen, value.ptr, value.ptr);
    if (fr_definer(value).ptr) {
      need_operands(l, fr_definer(value));
    } else if (fr_owner_of(value).ptr == op.ptr) {
      size_t index = (size_t)mlirBlockArgumentGetArgNumber(value);
      l->arguments[index] = true;
      if (index < l->carries)
        need_result(l, index);
    }
  }
  for (size_t i = 0; i < l->carries; i++)
    l->arguments[i] = l->results[i];
}

static fr_values only(fr_arena *arena, MlirOperation op, const bool *kept) {
  fr_value_list values = {0};
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (kept[i])
      FR_PUSH(arena, values, fr_operand(op, i));
  return (fr_values){values.items, values.count};
}

static void keep_axes(fr_arena *arena, MlirOperation scan, const char *name, const bool *kept) {
  FR_ARRAY(int64_t) axes = {0};
  for (size_t i = 0; i < fr_graph_int_count(scan, name); i++)
    if (kept[i])
      FR_PUSH(arena, axes, fr_graph_int_at(scan, name, i));
  fr_set_attr(scan, name, fr_ints_attr(mlirOperationGetContext(scan), axes.items, axes.count));
}

// A scan needs one sequence, for its length. If it reads none, that becomes an iota.
static void keep_one_sequence(liveness *l) {
  MlirOperation scan = l->op;
  size_t first = l->carries, count = fr_operand_count(scan);
  for (size_t i = first; i < count; i++)
    if (l->arguments[i])
      return;
  l->arguments[first] = true;
  MlirValue sequence = fr_operand(scan, first);
  if (!fr_definer(sequence).ptr || fr_op_is(fr_definer(sequence), "graph.iota"))
    return;
  fr_builder b = fr_builder_before(scan);
  fr_shape shape = {FR_INT64, fr_shape_of(sequence).device, 1, {fr_scan_length(scan)}};
  mlirOperationSetOperand(
      scan, (intptr_t)first,
      fr_emit(&b, "graph.iota", fr_shape_type(b.context, &shape), FR_NO_VALUES));
  shape.rank = 0;
  mlirValueSetType(fr_argument(fr_body(scan, 0), first), fr_shape_type(b.context, &shape));
  fr_set_attr(scan, "in_axes",
              fr_ints_attr(b.context, FR_NEW(l->arena, int64_t, count), count - first));
}

static void drop_dead_parts(liveness *l) {
  MlirOperation op = l->op;
  bool is_scan = fr_op_is(op, "graph.scan"), is_cond = fr_op_is(op, "graph.cond");
  if (is_scan)
    keep_one_sequence(l);
  fr_values operands = is_cond ? fr_operands_of(l->arena, op) : only(l->arena, op, l->arguments);
  FR_ARRAY(MlirType) types = {0};
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (l->results[i])
      FR_PUSH(l->arena, types, fr_type(fr_result(op, i)));
  if (operands.count == fr_operand_count(op) && types.count == fr_result_count(op))
    return;

  for (size_t r = 0; r < (size_t)mlirOperationGetNumRegions(op); r++)
    for (size_t i = fr_argument_count(fr_body(op, r)); i-- > 0;)
      if (!l->arguments[i])
        mlirBlockEraseArgument(fr_body(op, r), (unsigned)i);
  if (is_scan) {
    keep_axes(l->arena, op, "in_axes", l->arguments + l->carries);
    keep_axes(l->arena, op, "out_axes", l->results + l->carries);
  }
  MlirOperation smaller = fr_with_regions_of(op, operands, (fr_types){types.items, types.count});
  for (size_t i = 0, next = 0; i < fr_result_count(op); i++)
    if (l->results[i])
      mlirValueReplaceAllUsesOfWith(fr_result(op, i), fr_result(smaller, next++));
  mlirOperationDestroy(op);
}

static void prune(fr_arena *arena, MlirOperation op) {
  bool is_used = false;
  for (size_t i = 0; i < fr_result_count(op); i++)
    is_used |= !fr_is_unused(fr_result(op, i));
  if (!is_used && !fr_holds_effect(arena, op)) {
    mlirOperationDestroy(op);
    return;
  }
  liveness l = {arena, op, fr_carry_count(op), FR_NEW(arena, bool, fr_result_count(op)),
                .arguments = FR_NEW(arena, bool, fr_operand_count(op))};
  find_live(&l);
  for (size_t r = 0; r < (size_t)mlirOperationGetNumRegions(op); r++) {
    MlirOperation yield = fr_yield_of(op, r);
    fr_values kept =
        is_condition(op, r) ? fr_operands_of(arena, yield) : only(arena, yield, l.results);
    mlirOperationSetOperands(yield, (intptr_t)kept.count, kept.items);
    fr_remove_unused(fr_body(op, r));
  }
  drop_dead_parts(&l);
}

static bool is_unused(MlirOperation op) {
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (!fr_is_unused(fr_result(op, i)))
      return false;
  return fr_has_no_effect(fr_graph_op_of(op));
}

void fr_remove_unused(MlirBlock block) {
  fr_arena arena = {0};
  fr_op_list ops = {0};
  FR_FOR_EACH_OP(op, block) { FR_PUSH(&arena, ops, op); }
  for (size_t i = ops.count; i-- > 0;) {
    if (fr_is_control(ops.items[i]))
      prune(&arena, ops.items[i]);
    else if (is_unused(ops.items[i]))
      mlirOperationDestroy(ops.items[i]);
  }
  fr_arena_release(&arena);
}
