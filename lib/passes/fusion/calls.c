// A graph.custom in the plan. Like a loop, it writes to slots, which are there before it starts.
#include "lib/passes/fusion/emit.h"
#include "lib/passes/graph/custom.h"

static fr_tensor_plan *add(fr_plan *plan, fr_region *region, MlirOperation op, fr_op_role role,
                           MlirValue value, fr_tensor_plan *operand) {
  fr_tensor_plan *tensor = fr_add_tensor(plan, region, value);
  tensor->op = op;
  tensor->role = role;
  if (operand)
    FR_PUSH(plan->arena, tensor->operands, operand);
  fr_derive_from_operands(tensor);
  return tensor;
}

static fr_tensor_plan *written(fr_plan *plan, fr_region *region, MlirOperation op,
                               fr_custom_parameter parameter) {
  fr_tensor_plan *initial =
      parameter.operand.ptr ? fr_map_get(&plan->by_value, parameter.operand.ptr) : NULL;
  return add(plan, region, op, FR_ROLE_SLOT, parameter.result, initial);
}

// A constant scalar goes in the code, so that it needs no kernel to store it.
static fr_tensor_plan *only_read(fr_plan *plan, fr_region *region, fr_custom_parameter parameter) {
  fr_tensor_plan *tensor = fr_map_get(&plan->by_value, parameter.operand.ptr);
  if (tensor->role != FR_ROLE_SPLAT || tensor->shape.rank)
    return tensor;
  fr_tensor_plan *copy = add(plan, region, tensor->op, FR_ROLE_MEMORY, (MlirValue){0}, NULL);
  copy->shape = tensor->shape;
  return copy;
}

bool fr_describe_call(fr_plan *plan, fr_region *region, MlirOperation op) {
  fr_custom_call call;
  const char *problem = fr_read_custom_call(plan->arena, op, fr_find_callee(op), &call);
  if (problem)
    return fr_op_error(op, "%s", problem);
  fr_tensor_plan **passed = FR_NEW(plan->arena, fr_tensor_plan *, call.count);
  for (size_t i = 0; i < call.count; i++) {
    fr_custom_parameter parameter = call.parameters[i];
    passed[i] = parameter.result.ptr ? written(plan, region, op, parameter)
                                     : only_read(plan, region, parameter);
    fr_stored_as(passed[i])->must_store = true;
  }
  fr_tensor_plan *start = add(plan, region, op, FR_ROLE_CALL, (MlirValue){0}, NULL);
  start->operands.items = passed;
  start->operands.count = start->operands.capacity = call.count;
  for (size_t i = 0; i < call.count; i++)
    if (call.parameters[i].result.ptr)
      add(plan, region, op, FR_ROLE_CARRIED, call.parameters[i].result, passed[i]);
  return true;
}

void fr_emit_call(fr_host *host, const fr_tensor_plan *call) {
  MlirBlock callee = fr_body(fr_find_callee(call->op), 0);
  MlirValue *arguments = FR_NEW(host->plan->arena, MlirValue, call->operands.count);
  for (size_t i = 0; i < call->operands.count; i++) {
    fr_tensor_plan *tensor = call->operands.items[i];
    MlirType type = fr_type(fr_argument(callee, i));
    MlirValue operands[FR_MAX_RANK + 1] = {fr_stored_as(tensor)->round.storage->flat};
    size_t count = 1;
    for (size_t d = 0; d < tensor->shape.rank; d++)
      if (fr_layout_of(type).sizes[d] == FR_DYNAMIC)
        operands[count++] = fr_host_size(host, tensor->shape.sizes[d]);
    arguments[i] = fr_emit(&host->body, "kernel.view", type, (fr_values){operands, count});
  }
  fr_create(&host->body, "kernel.call",
            (fr_op_spec){.operands = {arguments, call->operands.count},
                         .attrs = FR_ATTRS({"callee", fr_get_attr(call->op, "callee")})});
}
