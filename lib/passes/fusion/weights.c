// Which tensors that depend on weights alone are stored, and which stay as narrow as they are.
#include "lib/passes/fusion/plan.h"

enum { SMALLEST_GROUP = 8 }; // of weights that share a scale

bool fr_is_worth_precomputing(const fr_tensor_plan *tensor, const fr_group *group) {
  if (!tensor->is_invariant || tensor->is_generated || group->destination->is_invariant ||
      fr_op_is(tensor->op, "graph.cast"))
    return false;
  for (size_t i = 0; i < tensor->operands.count; i++)
    if (fr_typical_count(&tensor->operands.items[i]->shape) >= fr_typical_count(&tensor->shape))
      return true;
  return false;
}

static bool is_widened_byte(const fr_tensor_plan *tensor) {
  while (fr_is_view(tensor))
    tensor = tensor->operands.items[0];
  return fr_op_is(tensor->op, "graph.cast") &&
         fr_dtype_size(tensor->operands.items[0]->shape.dtype) == 1;
}

bool fr_is_dequantized(const fr_tensor_plan *tensor) {
  if (!tensor->is_invariant || !fr_op_is(tensor->op, "graph.multiply"))
    return false;
  for (size_t i = 0; i < 2; i++) {
    double scales = fr_typical_count(&tensor->operands.items[1 - i]->shape);
    if (is_widened_byte(tensor->operands.items[i]) &&
        scales * SMALLEST_GROUP <= fr_typical_count(&tensor->shape))
      return true;
  }
  return false;
}

static bool is_widened_weight(const fr_tensor_plan *tensor) {
  return tensor->is_invariant && fr_op_is(tensor->op, "graph.cast") &&
         fr_dtype_size(tensor->operands.items[0]->shape.dtype) < fr_dtype_size(tensor->shape.dtype);
}

bool fr_stays_narrow(const fr_tensor_plan *tensor) {
  if (!fr_is_dequantized(tensor) && !is_widened_weight(tensor))
    return false;
  for (size_t i = 0; i < tensor->round.requests.count; i++) {
    const fr_element *element = tensor->round.requests.items[i];
    while (element->requester && (fr_is_view(element->requester->tensor) ||
                                  fr_is_dequantized(element->requester->tensor)))
      element = element->requester;
    if (!element->requester || !fr_op_is(element->requester->tensor->op, "graph.matmul") ||
        element->requester->is_score || element->requester->inputs.items[1] != element)
      return false;
  }
  return true;
}
