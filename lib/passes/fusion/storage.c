// Giving each stored tensor its memory: its own, or in place of a tensor that nothing reads again.
#include "dialects/graph/control.h"
#include "lib/passes/fusion/plan.h"

static bool is_update(const fr_tensor_plan *tensor) {
  return tensor->round.is_stored &&
         (tensor->role == FR_ROLE_UPDATE || tensor->role == FR_ROLE_SCATTER ||
          (tensor->role == FR_ROLE_SLOT && tensor->operands.count));
}

// Writing over what a kernel reads is safe only if each element is read where it is written.
static bool is_hazard(const fr_element *read) {
  const fr_group *group = read->group;
  return group->kind != FR_GROUP_STORE || group->keeps_elements || read->scope != &group->scope ||
         !fr_size_same(read->offset, group->offset);
}

static bool can_overwrite(const fr_tensor_plan *old, const fr_tensor_plan *writer) {
  if (old->round.last_read > writer->position)
    return false;
  for (size_t i = 0; i < old->round.requests.count; i++) {
    const fr_element *read = old->round.requests.items[i];
    if (read->group->destination == writer && (is_hazard(read) || writer->round.groups.count > 1))
      return false;
  }
  return true;
}

// The last tensor made before `update` on the way from a load to its kernel's root.
static fr_tensor_plan *last_made_before(const fr_element *read, const fr_tensor_plan *update) {
  while (read->requester && read->requester->tensor->position < update->position)
    read = read->requester;
  return fr_stored_as(read->tensor);
}

// A carry such as tanh(h @ w) cannot overwrite h. If the product is stored, the tanh does what a
// copy would have done.
static bool store_before_carries(const fr_region *step) {
  bool changed = false;
  for (size_t i = 0; i < step->results.count; i++) {
    fr_result_plan result = step->results.items[i];
    const fr_tensor_plan *next = fr_stored_as(result.tensor);
    if (next->region != step || next->role != FR_ROLE_ELEMENTWISE || next->operands.count != 1 ||
        result.argument->round.last_read > next->position || can_overwrite(result.argument, next))
      continue;
    fr_tensor_plan *operand = fr_stored_as(next->operands.items[0]);
    // Storing a half float would round it.
    if (!fr_dtype_is_half(operand->shape.dtype) && !operand->must_store)
      operand->must_store = changed = true;
  }
  return changed;
}

bool fr_store_before_updates(fr_plan *plan) {
  bool changed = false;
  for (size_t i = 0; i < plan->tensors.count; i++) {
    const fr_tensor_plan *update = plan->tensors.items[i];
    if (update->role == FR_ROLE_CONTROL && fr_carry_count(update->op))
      changed |= store_before_carries(&update->control->regions[fr_step_region(update->op)]);
    if (!is_update(update))
      continue;
    const fr_tensor_plan *old = fr_stored_as(update->operands.items[0]);
    for (size_t r = 0; r < old->round.requests.count; r++) {
      const fr_element *read = old->round.requests.items[r];
      const fr_tensor_plan *reader = read->group->destination;
      if (reader->position < update->position || (reader == update && !is_hazard(read)))
        continue;
      fr_tensor_plan *part = last_made_before(read, update);
      if (!part->must_store && fr_typical_count(&part->shape) < fr_typical_count(&old->shape))
        part->must_store = changed = true;
    }
  }
  return changed;
}

static void give_own_storage(fr_plan *plan, fr_tensor_plan *tensor) {
  tensor->round.storage = FR_NEW(plan->arena, fr_storage, 1);
  *tensor->round.storage = (fr_storage){.first = tensor, .latest = tensor};
}

static void take_over(fr_tensor_plan *tensor, fr_storage *storage) {
  tensor->round.storage = storage;
  storage->latest = tensor;
}

static bool is_temporary(const fr_storage *storage) {
  return storage->first->role != FR_ROLE_MEMORY;
}

static void place_update(fr_plan *plan, fr_tensor_plan *update) {
  fr_tensor_plan *old = fr_stored_as(update->operands.items[0]);
  fr_storage *storage = old->round.storage;
  bool is_writable = is_temporary(storage) || storage->is_mutable_argument;
  if (is_writable && can_overwrite(old, update)) {
    take_over(update, storage);
    return;
  }
  give_own_storage(plan, update);
  update->round.copied_from = storage;
  if (plan->explain_copies && update->role != FR_ROLE_SLOT)
    fr_remark_at(mlirOperationGetLocation(update->op), "%s copies its tensor: %s",
                 fr_op_name(update->op),
                 !is_writable                              ? "it is not mutable"
                 : old->round.last_read > update->position ? "the old value is used afterwards"
                                                           : "the update reads other parts of it");
}

// The new value of a mutable argument or of a carry goes straight into it where that is safe.
static bool place_in_argument(const fr_plan *plan, fr_tensor_plan *tensor) {
  const fr_region *region = tensor->region;
  for (size_t i = 0; tensor->round.last_read == region->end && i < region->results.count; i++) {
    fr_result_plan result = region->results.items[i];
    if (!result.argument || fr_stored_as(result.tensor) != tensor)
      continue;
    // Until the sizes that are defined on the way have been checked, it might not fit.
    const fr_tensor_plan *definer = fr_shape_definer(plan, &result.tensor->shape);
    if (definer && definer->position >= region->first)
      return false;
    fr_storage *storage = result.argument->round.storage;
    if (tensor->role < FR_ROLE_SCATTER && can_overwrite(storage->latest, tensor)) {
      take_over(tensor, storage);
      return true;
    }
  }
  return false;
}

// A result needs no copy if its memory can be the caller's from the first write on.
static void claim_for_result(const fr_plan *plan, fr_tensor_plan *result) {
  fr_storage *storage = fr_stored_as(result)->round.storage;
  const fr_tensor_plan *definer = fr_shape_definer(plan, &result->shape);
  if (is_temporary(storage) && !storage->result &&
      (!definer || definer->position <= storage->first->position))
    storage->result = result;
}

void fr_assign_storage(fr_plan *plan) {
  for (size_t i = 0; i < plan->tensors.count; i++)
    if (plan->tensors.items[i]->role == FR_ROLE_MEMORY)
      give_own_storage(plan, plan->tensors.items[i]);
  for (size_t i = 0; i < plan->body.results.count; i++)
    if (plan->body.results.items[i].argument)
      plan->body.results.items[i].argument->round.storage->is_mutable_argument = true;

  for (size_t i = 0; i < plan->tensors.count; i++) {
    fr_tensor_plan *tensor = plan->tensors.items[i];
    if (!tensor->round.is_stored || tensor->round.storage || tensor->role == FR_ROLE_BIND_SIZE ||
        tensor->role == FR_ROLE_CONTROL || tensor->role == FR_ROLE_CALL)
      continue;
    if (tensor->role == FR_ROLE_CARRIED || tensor->role == FR_ROLE_STACK)
      take_over(tensor, tensor->operands.items[0]->round.storage);
    else if (is_update(tensor))
      place_update(plan, tensor);
    else if (!place_in_argument(plan, tensor))
      give_own_storage(plan, tensor);
  }
  for (size_t i = 0; i < plan->body.results.count; i++)
    if (!plan->body.results.items[i].argument)
      claim_for_result(plan, plan->body.results.items[i].tensor);
}

bool fr_is_overwritten_at_end(const fr_region *region, const fr_storage *storage) {
  for (size_t i = 0; i < region->results.count; i++) {
    fr_result_plan result = region->results.items[i];
    if (result.argument && result.argument->round.storage == storage)
      return fr_stored_as(result.tensor)->round.storage != storage;
  }
  return false;
}
