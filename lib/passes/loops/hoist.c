// Moving out of a loop what is the same in every step.
//
// A loop may not run at all. Unless it is sure to, what may fail stays inside, and so does what
// relies on a check that stays.
#include "lib/passes/loops/loops.h"

typedef struct hoister {
  fr_arena *arena;
  MlirOperation control;
  fr_map inner_symbols;
  bool is_sure_to_run;
  bool is_after_check; // one that has stayed
} hoister;

static bool is_outer_symbol(const char *name, void *inner_symbols) {
  return !fr_map_get(inner_symbols, name);
}

static bool has_outer_sizes(hoister *h, MlirAttribute sizes) {
  for (size_t i = 0; fr_attr_is(sizes, &fr_sizes_def) && i < fr_sizes_count(sizes); i++)
    if (!fr_size_each_symbol(fr_sizes_at(sizes, i), is_outer_symbol, &h->inner_symbols))
      return false;
  return true;
}

// `op` is `moved`, or inside it.
static bool needs_nothing_inside(hoister *h, MlirOperation op, MlirOperation moved) {
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (fr_is_defined_inside(fr_operand(op, i), h->control) &&
        !fr_is_defined_inside(fr_operand(op, i), moved))
      return false;
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (!has_outer_sizes(h, mlirRankedTensorTypeGetEncoding(fr_type(fr_result(op, i)))))
      return false;
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++)
    if (!has_outer_sizes(h, mlirOperationGetAttribute(op, i).attribute))
      return false;
  return fr_graph_op_of(op)->traits || fr_op_is(op, "graph.check");
}

static bool is_invariant(hoister *h, MlirOperation op) {
  fr_op_list inside = fr_collect_ops(h->arena, op, NULL);
  for (size_t i = 0; i < inside.count; i++)
    if (!needs_nothing_inside(h, inside.items[i], op))
      return false;
  return needs_nothing_inside(h, op, op);
}

static bool can_hoist(hoister *h, MlirOperation op) {
  unsigned traits = fr_graph_op_of(op)->traits;
  if (traits & FR_TERMINATOR)
    return false;
  // A branch keeps its work, which may be rare.
  if (fr_op_is(h->control, "graph.cond"))
    return traits & FR_CONSTANT || fr_op_is(op, "graph.weight");
  if (!(h->is_sure_to_run || traits & (FR_PURE | FR_CONSTANT)) || !is_invariant(h, op))
    return false;
  fr_inference inf = {0};
  return !h->is_after_check || fr_op_is(op, "graph.check") ||
         (!fr_is_control(op) && fr_graph_infer(&inf, op, false) && !inf.unproven);
}

bool fr_hoist_invariants(fr_arena *arena, MlirOperation control) {
  hoister h = {.arena = arena, .control = control};
  fr_op_list ops = fr_collect_ops(arena, control, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (fr_op_is(ops.items[i], "graph.nonzero") || fr_op_is(ops.items[i], "graph.bind_size"))
      fr_map_put(arena, &h.inner_symbols, fr_string_of_attr(fr_get_attr(ops.items[i], "symbol")),
                 ops.items[i].ptr);
  bool changed = false;
  for (size_t r = 0; r < (size_t)mlirOperationGetNumRegions(control); r++) {
    h.is_after_check = false;
    h.is_sure_to_run = fr_op_is(control, "graph.scan")
                           ? fr_size_proven_lt(fr_size_of(0), fr_scan_length(control))
                           : r == 0;
    FR_FOR_EACH_OP(op, fr_body(control, r)) {
      bool leaves = can_hoist(&h, op);
      h.is_after_check |= !leaves && fr_op_is(op, "graph.check");
      changed |= leaves;
      if (leaves)
        mlirOperationMoveBefore(op, control);
    }
  }
  return changed;
}
