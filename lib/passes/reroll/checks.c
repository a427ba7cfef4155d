// Indexing an axis of symbolic size leaves a check in each step. The strongest implies the rest.
#include "lib/passes/reroll/reroll.h"

#include <string.h>

// How much room the check leaves: it passes if this is not negative.
static fr_size slack_of(MlirOperation check) {
  return fr_size_sub(fr_graph_size_attr(check, "rhs"), fr_graph_size_attr(check, "lhs"));
}

static bool is_upper_bound(MlirOperation op) {
  return fr_op_is(op, "graph.check") &&
         !strcmp(fr_string_of_attr(fr_get_attr(op, "predicate")), "le");
}

void fr_merge_run_checks(const fr_run *run) {
  fr_map kept = {0}; // by location
  MlirOperation last = fr_run_op(run, run->steps - 1, run->period - 1);
  for (MlirOperation op = fr_run_op(run, 0, 0), next; op.ptr != last.ptr; op = next) {
    next = mlirOperationGetNextInBlock(op);
    if (!is_upper_bound(op))
      continue;
    const void *line = mlirOperationGetLocation(op).ptr;
    MlirOperation earlier = {fr_map_get(&kept, line)};
    fr_size gain = earlier.ptr ? fr_size_sub(slack_of(earlier), slack_of(op)) : FR_SIZE_UNKNOWN;
    if (fr_size_is_constant(gain) && gain.constant <= 0) {
      mlirOperationDestroy(op);
      continue;
    }
    if (fr_size_is_constant(gain)) {
      mlirOperationMoveBefore(op, earlier);
      mlirOperationDestroy(earlier);
    }
    fr_map_put(run->sequence->arena, &kept, line, op.ptr);
  }
}
