// graph-optimize-loops: move work out of loops, and into them, to save time or memory traffic.
//
// In:  what --graph-simplify leaves.
// Out: the same values, in the same form. No loop repeats what it could have done once; a scan
//      computes its sequences, and what follows from its outputs, where that is cheaper.
#include "lib/passes/graph/passes.h"
#include "lib/passes/loops/loops.h"
#include "lib/passes/passes.h"

// A rewrite replaces only the op that it is given, and says whether it changed anything.
static void rewrite_each(MlirOperation function, const char *name,
                         bool (*rewrite)(fr_arena *, MlirOperation)) {
  fr_arena arena = {0};
  fr_op_list ops = fr_collect_ops(&arena, function, name);
  bool changed = false;
  // Inner and later ops come first.
  for (size_t i = ops.count; i-- > 0;) {
    fr_arena scratch = {0};
    changed |= fr_is_control(ops.items[i]) && rewrite(&scratch, ops.items[i]);
    fr_arena_release(&scratch);
  }
  fr_arena_release(&arena);
  if (changed)
    fr_fold_function(function);
}

static bool has_control(MlirOperation function) {
  FR_FOR_EACH_OP(op, fr_body(function, 0)) {
    if (fr_is_control(op))
      return true;
  }
  return false;
}

static bool has_known_sizes(MlirValue value) {
  fr_shape shape = fr_shape_of(value);
  return fr_shape_is_known(&shape);
}

static bool check_op(MlirOperation op) {
  bool is_ready = fr_graph_op_of(op) && !fr_op_is(op, "graph.split");
  for (size_t i = 0; is_ready && i < fr_operand_count(op); i++)
    is_ready = has_known_sizes(fr_operand(op, i));
  for (size_t i = 0; is_ready && i < fr_result_count(op); i++)
    is_ready = has_known_sizes(fr_result(op, i));
  return is_ready || fr_op_is(op, "func.return") ||
         fr_op_error(op,
                     "is not in the form that loops are optimised in; run --graph-simplify first");
}

static bool check_function(MlirOperation function) {
  fr_arena arena = {0};
  fr_op_list ops = fr_collect_ops(&arena, function, NULL);
  bool is_ready = true;
  for (size_t i = 0; is_ready && i < ops.count; i++)
    is_ready = check_op(ops.items[i]);
  fr_arena_release(&arena);
  return is_ready;
}

static bool run(MlirOperation module, const fr_options *options) {
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    if (!fr_is_graph_function(function) || !fr_body(function, 0).ptr || !has_control(function))
      continue;
    if (!check_function(function))
      return false;
    rewrite_each(function, NULL, fr_hoist_invariants);
    if (!fr_option_bool(options, "fuse"))
      continue;
    rewrite_each(function, "graph.scan", fr_fuse_consumers);
    rewrite_each(function, "graph.scan", fr_fuse_producers);
    rewrite_each(function, "graph.scan", fr_merge_products);
    rewrite_each(function, NULL, fr_hoist_invariants);
    rewrite_each(function, "graph.scan", fr_batch_products);
  }
  return true;
}

const fr_pass_def fr_optimize_loops = {
    .flag = "graph-optimize-loops",
    .summary = "Hoist invariant work out of loops, and fuse producers and consumers into scans",
    .depends = "graph",
    .options =
        (const fr_option_def[]){
            {"fuse", "Fuse producers and consumers into scans", FR_OPTION_BOOL, "true"}, {0}},
    .run = run,
};
