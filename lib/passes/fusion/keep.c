// Keeping a costly element in the destination, for the later loops of its row.
#include "lib/passes/fusion/plan.h"

// Whether `element` visits the group's row of the destination, each place once.
static bool covers_row(const fr_element *element) {
  const fr_group *group = element->group;
  const fr_shape *shape = &element->tensor->shape;
  size_t next = 0;
  if (element->guard || shape->rank != group->destination->shape.rank)
    return false;
  for (size_t d = 0; d < shape->rank; d++) {
    const fr_variable *own = fr_variable_of(group, group->root->position[d]);
    if (!fr_size_same(shape->sizes[d], group->destination->shape.sizes[d]))
      return false;
    if (element->scope == &group->scope || !own || own->is_row) {
      if (!fr_size_same(element->position[d], group->root->position[d]))
        return false;
      continue;
    }
    const fr_variable *counter =
        next < element->scope->counters.count ? element->scope->counters.items[next++] : NULL;
    if (!counter || !fr_size_same(element->position[d], counter->index) ||
        !fr_size_same(counter->extent, own->extent))
      return false;
  }
  return element->scope == &group->scope || next == element->scope->counters.count;
}

fr_element *fr_keep_for_later_loops(const fr_tensor_plan *tensor) {
  fr_element *const *requests = tensor->round.requests.items;
  fr_element *earliest = requests[0];
  fr_group *group = earliest->group;
  fr_dtype dtype = tensor->shape.dtype;
  if (tensor->round.requests.count < 2 || tensor->cost <= FR_CHEAP || group->keeps_elements ||
      tensor->role != FR_ROLE_ELEMENTWISE ||
      fr_graph_elementwise_cost(tensor->op) <= FR_CHEAP / 2 ||
      (dtype != FR_FLOAT32 && dtype != FR_FLOAT64) || dtype != group->destination->shape.dtype ||
      !group->root || group->root->tensor != group->destination)
    return NULL;
  for (size_t i = 0; i < tensor->round.requests.count; i++) {
    const fr_element *loop = requests[i]->scope->reduction, *best = earliest->scope->reduction;
    if (requests[i]->group != group || !covers_row(requests[i]))
      return NULL;
    if (loop && (!best || loop->tensor->position < best->tensor->position))
      earliest = requests[i];
  }
  for (size_t i = 0; i < tensor->round.requests.count; i++) {
    requests[i]->how = requests[i] == earliest ? FR_ELEMENT_KEPT : FR_ELEMENT_RELOADED;
    requests[i]->offset = fr_offset_in(&tensor->shape, requests[i]->position);
  }
  group->keeps_elements = true;
  return earliest;
}
