// A plugin with a pass at each point. Each says what it sees, and turns one op into another, so
// that the answer shows which of them ran.
#include "ferrule/plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct swap {
  const char *from, *to;
  size_t count;
} swap;

static MlirWalkResult swap_op(MlirOperation op, void *data) {
  swap *s = data;
  if (fr_op_is(op, s->from)) {
    fr_builder b = fr_builder_before(op);
    MlirValue operands[] = {fr_operand(op, 0), fr_operand(op, fr_operand_count(op) - 1)};
    MlirValue other =
        fr_emit(&b, s->to, fr_type(fr_result(op, 0)), (fr_values){operands, fr_operand_count(op)});
    fr_replace(&b, op, FR_VALUES(other));
    s->count++;
  }
  return MlirWalkResultAdvance;
}

static bool run_swap(MlirOperation root, const char *point, const fr_options *options, swap s) {
  mlirOperationWalk(root, swap_op, &s, MlirWalkPostOrder);
  fprintf(stderr, "%s '%s': %s\n", point, fr_option_string(options, "target"),
          s.count ? s.from : "nothing");
  const char *sabotage = getenv("SABOTAGE");
  if (!sabotage || strcmp(sabotage, point) != 0)
    return true;
  fr_builder b = fr_builder_before(mlirBlockGetFirstOperation(fr_body(root, 0)));
  fr_create(&b, "graph.add", (fr_op_spec){0});
  return true;
}

#define SWAP(point, from, to, ...)                                                                 \
  static bool run_##point(MlirOperation op, const fr_options *options) {                           \
    return run_swap(op, #point, options, (swap){from, to, 0});                                     \
  }                                                                                                \
  static const fr_pass_def at_##point = {                                                          \
      .flag = "swap-at-" #point, .options = target_option, .run = run_##point, __VA_ARGS__}

static const fr_option_def target_option[] = {{"target", "", FR_OPTION_STRING, ""}, {0}};

SWAP(input, "graph.maximum", "graph.add", .anchor = "func.func");
SWAP(graph, "graph.add", "graph.divide", .depends = "graph");
SWAP(kernel, "arith.divf", "arith.addf", .anchor = "kernel.func");
SWAP(scheduled, "arith.addf", "arith.mulf", .depends = "arith");
SWAP(llvm, "llvm.fmul", "llvm.fsub", .depends = "llvm");

static fr_status load(void) {
  // Out of order, to show that the points decide.
  FR_TRY(fr_register_pass_at(&at_llvm, FR_POINT_LLVM));
  FR_TRY(fr_register_pass_at(&at_graph, FR_POINT_GRAPH));
  FR_TRY(fr_register_pass_at(&at_input, FR_POINT_INPUT));
  FR_TRY(fr_register_pass_at(&at_scheduled, FR_POINT_SCHEDULED));
  return fr_register_pass_at(&at_kernel, FR_POINT_KERNEL);
}

FR_PLUGIN(load);
