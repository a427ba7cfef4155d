// kernel-expand: write out what a kernel language leaves implicit.
//
// In:  any verified IR.
// Out: no kernel.apply, kernel.cast or kernel.shuffle. What declared functions ask of their
//      arguments, launches and indices is checked by ops, and no function is declared any more.
#include "lib/passes/kernel/expand.h"
#include "lib/passes/passes.h"

static bool add_checks(fr_arena *arena, const fr_callee *function) {
  MlirOperation op = function->op;
  if (!fr_verify_declarations(op) || !fr_check_arguments(arena, function))
    return false;
  if (!fr_op_is(op, "kernel.func"))
    return true;
  fr_check_indices(arena, op);
  return fr_check_launch_geometry(arena, op);
}

static void forget_declarations(MlirOperation function) {
  fr_set_attr(function, FR_KERNEL_NAME, mlirAttributeGetNull());
  fr_set_attr(function, FR_KERNEL_CHECK_BOUNDS, mlirAttributeGetNull());
  // Later passes add and drop a kernel's parameters.
  if (fr_op_is(function, "kernel.func"))
    fr_set_attr(function, "arg_attrs", mlirAttributeGetNull());
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_call_graph graph = fr_find_calls(&arena, module);
  bool expanded = true;
  for (size_t i = 0; expanded && i < graph.callees.count; i++)
    expanded =
        !fr_is_declared(graph.callees.items[i]->op) || add_checks(&arena, graph.callees.items[i]);
  for (size_t i = 0; expanded && i < graph.callees.count; i++) {
    MlirOperation function = graph.callees.items[i]->op;
    fr_op_list ops = fr_collect_ops(&arena, function, NULL);
    for (size_t j = 0; j < ops.count; j++)
      fr_expand_scalar_op(ops.items[j]);
    if (fr_is_declared(function))
      fr_erase_dead_ops(&arena, function);
    forget_declarations(function);
  }
  fr_arena_release(&arena);
  return expanded;
}

const fr_pass_def fr_kernel_expand = {
    .flag = "kernel-expand",
    .summary = "Write out the arithmetic and the checks that a kernel language leaves implicit",
    .depends = "kernel, arith, math, gpu",
    .run = run,
};
