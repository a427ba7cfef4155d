// kernel-normalize: bring hand-written kernels to the plain form that schedules take.
//
// In:  any verified kernel IR.
// Out: no calls and no helper functions; every access has one offset. What no target compiles is
//      an error.
#include "lib/passes/kernel/normalize.h"
#include "lib/passes/passes.h"

enum { MAX_CALL_DEPTH = 64 };

static bool inline_calls(fr_arena *arena, const fr_call_graph *graph, MlirOperation root,
                         int depth);

static bool inline_call(fr_arena *arena, const fr_call_graph *graph, MlirOperation call,
                        int depth) {
  MlirBlock body = fr_body(fr_callee_of(graph, call)->op, 0);
  if (!body.ptr || mlirBlockGetNextInRegion(body).ptr)
    return fr_op_error(call, "@%s must have a body of one block", fr_callee_name(call));
  if (depth > MAX_CALL_DEPTH)
    return fr_op_error(call, "@%s calls itself, or calls nest more than %d deep",
                       fr_callee_name(call), MAX_CALL_DEPTH);
  if (!inline_calls(arena, graph, mlirBlockGetParentOperation(body), depth + 1))
    return false;

  fr_builder b = fr_builder_before(call);
  fr_map mapping = {0};
  for (size_t i = 0; i < fr_operand_count(call); i++) {
    MlirValue parameter = fr_argument(body, i);
    fr_map_put(arena, &mapping, parameter.ptr,
               fr_rebind(&b, fr_operand(call, i), fr_type(parameter)).ptr);
  }
  MlirOperation terminator = mlirBlockGetTerminator(body);
  FR_FOR_EACH_OP(op, body) {
    if (op.ptr != terminator.ptr)
      fr_clone_mapped(&b, arena, &mapping, op);
  }
  MlirValue *results = FR_NEW(arena, MlirValue, fr_result_count(call));
  for (size_t i = 0; i < fr_result_count(call); i++)
    results[i] =
        fr_rebind(&b, fr_mapped(&mapping, fr_operand(terminator, i)), fr_type(fr_result(call, i)));
  fr_replace(&b, call, (fr_values){results, fr_result_count(call)});
  return true;
}

static bool inline_calls(fr_arena *arena, const fr_call_graph *graph, MlirOperation root,
                         int depth) {
  fr_op_list ops = fr_collect_ops(arena, root, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (!fr_op_is(ops.items[i], "kernel.launch") && fr_callee_of(graph, ops.items[i]) &&
        !inline_call(arena, graph, ops.items[i], depth))
      return false;
  return true;
}

static bool is_helper(MlirOperation op) {
  return fr_op_is(op, "func.func") && !fr_is_host_function(op);
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  if (!fr_check_top_level(module))
    return false;
  fr_arena arena = {0};
  fr_call_graph graph = fr_find_calls(&arena, module);
  bool inlined = true, has_calls = false;
  for (size_t i = 0; i < graph.callees.count; i++)
    has_calls |=
        fr_op_is(graph.callees.items[i]->op, "func.func") && graph.callees.items[i]->sites.count;
  for (size_t i = 0; inlined && i < graph.callees.count; i++)
    inlined = is_helper(graph.callees.items[i]->op) ||
              inline_calls(&arena, &graph, graph.callees.items[i]->op, 0);
  for (size_t i = 0; inlined && i < graph.callees.count; i++)
    if (is_helper(graph.callees.items[i]->op))
      mlirOperationDestroy(graph.callees.items[i]->op);
  // A helper may have brought an op of the host into a kernel.
  inlined = inlined && (!has_calls || mlirOperationVerify(module)) &&
            fr_check_function_bodies(&arena, module);
  if (inlined)
    fr_make_offsets_explicit(&arena, module);
  // A list that is taken apart where it was made would keep its loop from being vectorised.
  if (inlined && fr_collect_ops(&arena, module, "kernel.pack").count)
    inlined = fr_apply_rules(module, (fr_rules)FR_RULES(fr_index_list_rules));
  fr_arena_release(&arena);
  return inlined;
}

const fr_pass_def fr_normalize_kernels = {
    .flag = "kernel-normalize",
    .summary = "Inline calls and give every access one offset",
    .depends = "kernel, arith",
    .run = run,
};
