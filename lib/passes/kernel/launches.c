#include "lib/passes/kernel/launches.h"
#include "dialects/kernel/layouts.h"

#include <string.h>

fr_call_graph fr_find_calls(fr_arena *arena, MlirOperation module) {
  fr_call_graph graph = {.module = module};
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    if (!fr_op_is(op, "kernel.func") && !fr_op_is(op, "func.func"))
      continue;
    fr_callee *callee = FR_NEW(arena, fr_callee, 1);
    callee->op = op;
    FR_PUSH(arena, graph.callees, callee);
    fr_map_put(arena, &graph.by_name, fr_symbol_name(op), callee);
  }
  fr_op_list ops = fr_collect_ops(arena, module, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    fr_callee *callee = fr_callee_of(&graph, ops.items[i]);
    if (callee)
      FR_PUSH(arena, callee->sites, ops.items[i]);
  }
  return graph;
}

fr_callee *fr_callee_of(const fr_call_graph *graph, MlirOperation op) {
  const char *name = fr_callee_name(op);
  fr_callee *callee = name ? fr_map_get(&graph->by_name, name) : NULL;
  // A nested module has symbols of its own.
  return callee && fr_enclosing(op, "builtin.module").ptr == graph->module.ptr ? callee : NULL;
}

static bool is_written(const fr_call_graph *graph, MlirValue buffer, int calls_left);

// What lies deeper than `calls_left`, as in a recursion, is taken to write.
static bool callee_writes(const fr_call_graph *graph, MlirOperation call, size_t operand,
                          int calls_left) {
  MlirBlock body = fr_body(fr_callee_of(graph, call)->op, 0);
  return fr_is_buffer(fr_type(fr_operand(call, operand))) &&
         (!body.ptr || !calls_left ||
          is_written(graph, fr_argument(body, operand), calls_left - 1));
}

static bool is_written(const fr_call_graph *graph, MlirValue buffer, int calls_left) {
  FR_FOR_EACH_USE(use, buffer) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    bool writes;
    if (fr_is_alias(user))
      writes = is_written(graph, fr_result(user, 0), calls_left);
    else if (fr_callee_of(graph, user))
      writes = callee_writes(graph, user, mlirOpOperandGetOperandNumber(use), calls_left);
    else if (fr_op_is(user, "kernel.transfer"))
      writes = mlirOpOperandGetOperandNumber(use) == FR_TRANSFER_TO;
    else if (fr_op_is(user, "kernel.copy_async"))
      writes = mlirOpOperandGetOperandNumber(use) == FR_COPY_TO;
    else
      writes = !fr_op_is(user, "kernel.load") && !fr_op_is(user, "kernel.dim") &&
               !fr_op_is(user, "kernel.prefetch") && !fr_op_is(user, "kernel.fits") &&
               !fr_op_is(user, "kernel.tensor_map");
    if (writes)
      return true;
  }
  return false;
}

enum { FOLLOWED_CALLS = 4 };

bool fr_launch_writes(const fr_call_graph *graph, MlirOperation launch, size_t operand) {
  return callee_writes(graph, launch, operand, FOLLOWED_CALLS);
}

bool fr_is_written(const fr_call_graph *graph, MlirValue buffer) {
  return is_written(graph, buffer, FOLLOWED_CALLS);
}

void fr_drop_parameter(fr_arena *arena, const fr_callee *kernel, size_t index) {
  mlirBlockEraseArgument(fr_body(kernel->op, 0), (unsigned)index);
  for (size_t s = 0; s < kernel->sites.count; s++) {
    fr_values old = fr_operands_of(arena, kernel->sites.items[s]);
    MlirValue *kept = fr_arena_copy(arena, old.items, old.count * sizeof *kept);
    memmove(kept + index, kept + index + 1, (old.count - index - 1) * sizeof *kept);
    mlirOperationSetOperands(kernel->sites.items[s], (intptr_t)old.count - 1, kept);
  }
}

void fr_drop_unused_parameters(fr_arena *arena, const fr_callee *kernel) {
  MlirBlock body = fr_body(kernel->op, 0);
  for (size_t i = fr_argument_count(body); i-- > 0;)
    if (fr_is_unused(fr_argument(body, i)))
      fr_drop_parameter(arena, kernel, i);
}

static bool only_computes(MlirOperation op) {
  const char *name = fr_op_name(op);
  if (strncmp(name, "arith.", 6) == 0 || strncmp(name, "math.", 5) == 0)
    return true;
  const fr_op_def *def = fr_op_def_of(op);
  return def && def->traits & (FR_PURE | FR_READS | FR_ALLOCATES);
}

void fr_erase_dead_ops(fr_arena *arena, MlirOperation root) {
  fr_op_list ops = fr_collect_ops(arena, root, NULL);
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    if (fr_result_count(op) == 1 && fr_is_unused(fr_result(op, 0)) && only_computes(op))
      mlirOperationDestroy(op);
  }
}
