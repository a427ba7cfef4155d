// The work of a scan as a list of groups, with one for each copy that the host would have made.
#include "dialects/graph/control.h"
#include "lib/passes/fusion/recurrence.h"

enum { MOST_STAGES = 64 }; // LLVM is slow on larger kernels

fr_local *fr_local_of(const fr_recurrence *r, const fr_storage *storage) {
  for (size_t i = 0; i < r->locals.count; i++)
    if (r->locals.items[i]->storage == storage)
      return r->locals.items[i];
  return NULL;
}

static void add_local(fr_plan *plan, fr_recurrence *r, fr_storage *storage) {
  if (!fr_local_of(r, storage))
    FR_PUSH(plan->arena, r->locals,
            fr_arena_copy(plan->arena, &(fr_local){.storage = storage}, sizeof(fr_local)));
}

// A tensor that stands for what is in `storage`, with the shape of `like`.
static fr_tensor_plan *contents(fr_plan *plan, const fr_tensor_plan *like, fr_storage *storage) {
  fr_tensor_plan *tensor = FR_NEW(plan->arena, fr_tensor_plan, 1);
  *tensor = (fr_tensor_plan){.op = like->op, .shape = like->shape, .round.storage = storage};
  return tensor;
}

static void add_copy(fr_plan *plan, fr_recurrence *r, const fr_tensor_plan *like, fr_storage *to,
                     fr_storage *from) {
  fr_group *group = fr_copying_group(plan, contents(plan, like, to), contents(plan, like, from));
  FR_PUSH(plan->arena, r->stages, (fr_stage){.group = group});
}

// The same memory, as opposed to the local that stands for it.
static fr_storage *in_memory(fr_plan *plan, const fr_storage *storage) {
  return fr_arena_copy(plan->arena, storage, sizeof *storage);
}

static bool add_tensor(fr_plan *plan, fr_recurrence *r, fr_tensor_plan *tensor) {
  if (!tensor->round.is_stored || tensor->role == FR_ROLE_CARRIED)
    return true;
  if (tensor->role != FR_ROLE_STACK) {
    if (tensor->role == FR_ROLE_MEMORY || tensor->role > FR_ROLE_SCATTER ||
        !tensor->round.groups.count)
      return false;
    add_local(plan, r, tensor->round.storage);
  }
  if (tensor->round.copied_from)
    add_copy(plan, r, tensor, tensor->round.storage, tensor->round.copied_from);
  for (size_t i = 0; i < tensor->round.groups.count; i++)
    if (tensor->round.groups.items[i]->kind != FR_GROUP_CHECK_INDICES)
      FR_PUSH(plan->arena, r->stages, (fr_stage){.group = tensor->round.groups.items[i]});
  return true;
}

static void add_final_copies(fr_plan *plan, fr_recurrence *r, const fr_region *body) {
  fr_storage **sources = FR_NEW(plan->arena, fr_storage *, body->results.count);
  for (size_t i = 0; i < body->results.count; i++) {
    fr_result_plan result = body->results.items[i];
    sources[i] = fr_stored_as(result.tensor)->round.storage;
    if (!fr_is_overwritten_at_end(body, sources[i]))
      continue;
    fr_storage *staged = FR_NEW(plan->arena, fr_storage, 1);
    staged->first = result.argument;
    add_local(plan, r, staged);
    add_copy(plan, r, result.argument, staged, sources[i]);
    sources[i] = staged;
  }
  for (size_t i = 0; i < body->results.count; i++) {
    const fr_tensor_plan *carry = body->results.items[i].argument;
    if (sources[i] != carry->round.storage)
      add_copy(plan, r, carry, carry->round.storage, sources[i]);
  }
}

static bool is_on_one_device(const fr_recurrence *r) {
  for (size_t i = 1; i < r->stages.count; i++)
    if (!fr_same_device(r->stages.items[i].group->destination->shape.device,
                        r->stages.items[0].group->destination->shape.device))
      return false;
  return true;
}

bool fr_list_stages(fr_plan *plan, fr_recurrence *r) {
  const fr_region *body = &r->control->regions[0];
  for (size_t i = 0; i < body->results.count; i++) {
    const fr_tensor_plan *carry = body->results.items[i].argument;
    add_local(plan, r, carry->round.storage);
    add_copy(plan, r, carry, carry->round.storage, in_memory(plan, carry->round.storage));
  }
  r->first_in_step = r->stages.count;
  for (size_t i = body->first; i < body->end; i++)
    if (r->stages.count >= MOST_STAGES || !add_tensor(plan, r, plan->tensors.items[i]))
      return false;
  add_final_copies(plan, r, body);
  r->end_of_step = r->stages.count;
  for (size_t i = 0; i < body->results.count; i++) {
    const fr_tensor_plan *carry = body->results.items[i].argument;
    if (plan->tensors.items[r->control->end + i]->round.last_read)
      add_copy(plan, r, carry, in_memory(plan, carry->round.storage), carry->round.storage);
  }
  return r->end_of_step > r->first_in_step && is_on_one_device(r);
}
