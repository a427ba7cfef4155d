// graph-expand-custom: check each graph.custom, and open up those that are elementwise.
//
// In:  what --graph-bind-sizes leaves.
// Out: the same form. What a callee asks of sizes follows from a graph.check before the call. A
//      callee that runs only elementwise loops has become graph ops, which fuse like any others.
#include "lib/passes/graph/custom.h"
#include "dialects/graph/inference.h"
#include "lib/passes/kernel/launches.h"

MlirOperation fr_find_callee(MlirOperation op) {
  MlirStringRef name = mlirSymbolRefAttrGetRootReference(fr_get_attr(op, "callee"));
  FR_FOR_EACH_OP(function, fr_body(fr_enclosing(op, "builtin.module"), 0)) {
    MlirAttribute own = fr_get_attr(function, "sym_name");
    if (own.ptr && mlirStringRefEqual(mlirStringAttrGetValue(own), name))
      return function;
  }
  return (MlirOperation){0};
}

static const char *pair_up(fr_custom_call *call) {
  MlirOperation op = call->op;
  size_t operands = 0, results = 0;
  for (size_t i = 0; i < call->count; i++) {
    bool is_result = fr_parameter_has(call->callee, i, FR_KERNEL_RESULT);
    bool is_written = !fr_parameter_has(call->callee, i, FR_KERNEL_READ_ONLY);
    if (!fr_is_buffer(fr_type(fr_argument(fr_body(call->callee, 0), i))) ||
        (is_result && !is_written))
      return "each parameter of its callee must be a buffer, and no result read-only";
    if (!is_result && operands++ < fr_operand_count(op))
      call->parameters[i].operand = fr_operand(op, operands - 1);
    if (is_written && results++ < fr_result_count(op))
      call->parameters[i].result = fr_result(op, results - 1);
  }
  if (operands == fr_operand_count(op) && results == fr_result_count(op))
    return NULL;
  return fr_format(mlirOperationGetContext(op),
                   "its callee takes %zu operands and gives %zu results, not %zu and %zu", operands,
                   results, fr_operand_count(op), fr_result_count(op));
}

const char *fr_read_custom_call(fr_arena *arena, MlirOperation op, MlirOperation callee,
                                fr_custom_call *out) {
  size_t count = fr_argument_count(fr_body(callee, 0));
  *out = (fr_custom_call){op, callee, count, FR_NEW(arena, fr_custom_parameter, count),
                          .shapes = FR_NEW(arena, fr_shape, count)};
  if (mlirFunctionTypeGetNumResults(mlirTypeAttrGetValue(fr_get_attr(callee, "function_type"))))
    return "its callee must return nothing, and write to its parameters";
  const char *problem = pair_up(out);
  for (size_t i = 0; !problem && i < count; i++) {
    fr_custom_parameter both = out->parameters[i];
    out->shapes[i] = fr_shape_of(both.result.ptr ? both.result : both.operand);
    if (both.operand.ptr && both.result.ptr &&
        !mlirTypeEqual(fr_type(both.operand), fr_type(both.result)))
      problem = "a result must have the type of the operand that it updates";
  }
  return problem ? problem : fr_match_parameters(arena, callee, out->shapes, &out->open);
}

void fr_check_demands(fr_builder *b, const fr_size_demands *demands) {
  for (size_t i = 0; i < demands->count; i++) {
    fr_size_demand demand = demands->items[i];
    fr_emit_check(
        b, "graph.custom",
        &(fr_requirement){demand.given, FR_IS_EQUAL, demand.wanted, FR_CODE_SHAPE, demand.message});
  }
}

static bool is_used(const fr_op_list *calls, MlirOperation callee) {
  for (size_t i = 0; i < calls->count; i++)
    if (fr_find_callee(calls->items[i]).ptr == callee.ptr)
      return true;
  return false;
}

// Erases those of `callees` that nothing calls any more, with the kernels that only they launch.
static void erase_unused(fr_arena *arena, MlirOperation module, const fr_map *callees) {
  fr_op_list calls = fr_collect_ops(arena, module, "graph.custom");
  fr_call_graph graph = fr_find_calls(arena, module);
  fr_map launched = {0};
  for (size_t i = 0; i < graph.callees.count; i++) {
    const fr_callee *function = graph.callees.items[i];
    if (!fr_map_get(callees, function->op.ptr) || function->sites.count ||
        is_used(&calls, function->op))
      continue;
    fr_op_list launches = fr_collect_ops(arena, function->op, "kernel.launch");
    for (size_t j = 0; j < launches.count; j++)
      fr_map_put(arena, &launched, fr_callee_name(launches.items[j]), &launched);
    mlirOperationDestroy(function->op);
  }
  graph = fr_find_calls(arena, module);
  for (size_t i = 0; i < graph.callees.count; i++)
    if (!graph.callees.items[i]->sites.count &&
        fr_map_get(&launched, fr_symbol_name(graph.callees.items[i]->op)))
      mlirOperationDestroy(graph.callees.items[i]->op);
}

static bool expand(fr_arena *arena, MlirOperation module) {
  fr_op_list calls = fr_collect_ops(arena, module, "graph.custom");
  fr_map callees = {0};
  for (size_t i = 0; i < calls.count; i++) {
    fr_custom_call call;
    const char *problem =
        fr_read_custom_call(arena, calls.items[i], fr_find_callee(calls.items[i]), &call);
    if (problem)
      return fr_op_error(calls.items[i], "%s", problem);
    fr_builder b = fr_builder_before(call.op);
    fr_check_demands(&b, &call.open);
    if (fr_raise_custom_call(arena, &call))
      fr_map_put(arena, &callees, call.callee.ptr, &callees);
  }
  if (callees.count)
    erase_unused(arena, module, &callees);
  // It turns what the new ops require into checks, and drops the checks that are there twice.
  return !calls.count || fr_graph_bind_sizes.run(module, NULL);
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  bool expanded = expand(&arena, module);
  fr_arena_release(&arena);
  return expanded;
}

const fr_pass_def fr_graph_expand_custom = {
    .flag = "graph-expand-custom",
    .summary = "Check calls of hand-written kernels, and turn elementwise ones into graph ops.",
    .depends = "graph",
    .run = run,
};
