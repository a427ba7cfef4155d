// graph-fuse: turn graph functions into kernels and a host function that launches them.
//
// In:  what --graph-simplify leaves: every size is known, and every requirement is a graph.check.
// Out: the kernel dialect, with target-neutral kernels over flat buffers.
#include "lib/passes/fusion/emit.h"
#include "lib/passes/graph/passes.h"
#include "lib/passes/passes.h"

static bool is_graph_function(MlirOperation op) {
  return fr_is_graph_function(op) && fr_body(op, 0).ptr;
}

static bool lower_function(fr_plan *plan, MlirSymbolTable symbols, size_t *kernel_count) {
  if (!fr_describe_function(plan))
    return false;
  fr_decide_fusion(plan);
  if (fr_store_before_updates(plan))
    fr_decide_fusion(plan);
  fr_assign_storage(plan);
  return fr_emit_host_function(plan, symbols, kernel_count);
}

static bool run(MlirOperation module, const fr_options *options) {
  MlirSymbolTable symbols = mlirSymbolTableCreate(module);
  size_t kernel_count = 0;
  bool lowered = true;
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    if (!lowered || !is_graph_function(op))
      continue;
    fr_arena arena = {0};
    fr_plan plan = {.arena = &arena,
                    .context = mlirOperationGetContext(op),
                    .function = op,
                    .fuse = fr_option_bool(options, "fuse"),
                    .explain_copies = fr_option_bool(options, "explain-copies")};
    lowered = lower_function(&plan, symbols, &kernel_count);
    fr_arena_release(&arena);
  }
  mlirSymbolTableDestroy(symbols);
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    if (is_graph_function(op))
      mlirOperationDestroy(op);
  }
  return lowered;
}

const fr_option_def fr_fusion_options[] = {
    {"fuse", "Compute tensors inside the kernels that use them", FR_OPTION_BOOL, "true"},
    {"explain-copies", "Remark on each update that cannot be made in place", FR_OPTION_BOOL,
     "false"},
    {0},
};

const fr_pass_def fr_graph_fuse = {
    .flag = "graph-fuse",
    .summary = "Fuse graph ops into kernels, and emit the host function that launches them",
    .depends = "kernel, arith, math, func, scf",
    .options = fr_fusion_options,
    .run = run,
};
