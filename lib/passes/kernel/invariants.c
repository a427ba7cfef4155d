// Finding the launches whose results are the same in every call.
#include "lib/passes/kernel/launches.h"

bool fr_is_invariant(const fr_map *invariant, MlirValue value) {
  MlirOperation op = fr_definer(value);
  if (!fr_is_alias(op))
    return fr_op_is(op, "arith.constant") || fr_op_is(op, "kernel.weight") ||
           fr_op_is(op, "kernel.constant") || (op.ptr && fr_map_get(invariant, op.ptr));
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (!fr_is_invariant(invariant, fr_operand(op, i)))
      return false;
  return true;
}

// Whether only `writer` changes the buffer, before any other launch sees it, and it stays inside.
static bool has_one_writer(const fr_call_graph *graph, MlirValue buffer, MlirOperation writer) {
  FR_FOR_EACH_USE(use, buffer) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (user.ptr == writer.ptr)
      continue;
    bool only_reads = fr_is_alias(user)
                          ? has_one_writer(graph, fr_result(user, 0), writer)
                          : fr_op_is(user, "kernel.launch") &&
                                !fr_launch_writes(graph, user, mlirOpOperandGetOperandNumber(use));
    if (!only_reads)
      return false;
  }
  return true;
}

// The allocation that the launch alone fills from invariant buffers; null if it does anything else.
static MlirOperation filled_from_invariants(const fr_call_graph *graph, MlirOperation launch,
                                            const fr_map *invariant) {
  MlirOperation filled = {0}, none = {0};
  bool reads_memory = false;
  for (size_t i = 0; i < fr_operand_count(launch); i++) {
    MlirValue operand = fr_operand(launch, i);
    if (fr_is_invariant(invariant, operand)) {
      reads_memory |= fr_is_buffer(fr_type(operand));
      continue;
    }
    MlirOperation source = fr_definer(operand);
    if (filled.ptr || !fr_op_is(source, "kernel.alloc") || fr_operand_count(source) ||
        !fr_launch_writes(graph, launch, i) || !has_one_writer(graph, operand, launch))
      return none;
    filled = source;
  }
  // What is made from nothing is as quick to make again as to read back.
  return reads_memory ? filled : none;
}

void fr_find_invariants(fr_arena *arena, const fr_call_graph *graph, MlirOperation function,
                        fr_map *invariant) {
  FR_FOR_EACH_OP(op, fr_body(function, 0)) {
    if (!fr_op_is(op, "kernel.launch"))
      continue;
    MlirOperation filled = filled_from_invariants(graph, op, invariant);
    if (filled.ptr) {
      fr_map_put(arena, invariant, op.ptr, op.ptr);
      fr_map_put(arena, invariant, filled.ptr, filled.ptr);
    }
  }
}
