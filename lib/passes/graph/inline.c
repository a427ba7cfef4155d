// inline.c: make each graph one function.
//
// In:  verified IR.
// Out: no graph function has a call, and the private ones that nothing uses are gone.
//      Upstream's passes do the work, and run only if there is some.
#include "lib/passes/graph/passes.h"

// The first call in any graph function; null if there is none.
static MlirOperation first_call(MlirOperation module) {
  fr_arena arena = {0};
  MlirOperation call = {0};
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    fr_op_list calls = {0};
    if (!call.ptr && fr_is_graph_function(function))
      calls = fr_collect_ops(&arena, function, "func.call");
    call = calls.count ? calls.items[0] : call;
  }
  fr_arena_release(&arena);
  return call;
}

static bool has_private_graph(MlirOperation module) {
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    if (fr_is_graph_function(function) && !fr_is_public_function(function))
      return true;
  }
  return false;
}

static bool run_upstream(MlirOperation module, const char *passes) {
  fr_status status = fr_run_passes(module, passes, false, NULL);
  if (status)
    fr_error_at(mlirOperationGetLocation(module), "%s", fr_status_message(status));
  fr_status_destroy(status);
  return !status;
}

static bool inline_calls(MlirOperation module, const fr_options *options) {
  (void)options;
  if (!fr_check_op_count(module))
    return false;
  // The inliner's default clean-up would drop unused ops before their sizes are checked.
  if (first_call(module).ptr && !run_upstream(module, "inline{default-pipeline=''}"))
    return false;
  if (has_private_graph(module) && !run_upstream(module, "symbol-dce"))
    return false;
  MlirOperation call = first_call(module);
  return !call.ptr || fr_op_error(call, "cannot inline %s: it is recursive or has no body",
                                  fr_attr_text(fr_get_attr(call, "callee")));
}

const fr_pass_def fr_graph_inline = {
    .flag = "graph-inline",
    .summary = "Inline the calls in graphs, and remove unused private functions.",
    .depends = "cf",
    .run = inline_calls,
};
