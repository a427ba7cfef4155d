// The kernels that store a tensor: their loops, and what each puts where.
#include "lib/passes/fusion/plan.h"

#include <string.h>

// Gives the new group a counter for each axis of `space`, and their position.
static fr_group *add_group(fr_plan *plan, fr_tensor_plan *destination, fr_group_kind kind,
                           const fr_shape *space, fr_size *position) {
  fr_group *group = FR_NEW(plan->arena, fr_group, 1);
  group->kind = kind;
  group->destination = destination;
  group->takes_no_reductions = kind != FR_GROUP_STORE;
  for (size_t d = 0; d < space->rank; d++)
    position[d] = fr_add_counter(plan, group, &group->scope, space->sizes[d]);
  FR_PUSH(plan->arena, destination->round.groups, group);
  return group;
}

static void store_at(fr_plan *plan, fr_group *group, const fr_size *position) {
  const fr_shape *shape = &group->destination->shape;
  group->position = fr_arena_copy(plan->arena, position, shape->rank * sizeof *position);
  group->offset = fr_offset_in(shape, position);
}

static fr_element top_of(fr_group *group) {
  return (fr_element){.group = group, .scope = &group->scope};
}

static void request_root(fr_plan *plan, fr_group *group, fr_tensor_plan *tensor,
                         const fr_size *position, size_t rank) {
  fr_element top = top_of(group);
  group->root = fr_request_broadcast(plan, &top, tensor, position, rank);
}

static bool is_empty(const fr_shape *shape) {
  return fr_size_is(fr_size_product(shape->sizes, shape->rank), 0);
}

// Axes outside [first, end) are independent of each other; those inside run in order.
static void order_axes(const fr_group *group, const fr_size *position, size_t rank, size_t first,
                       size_t end) {
  for (size_t d = 0; d < rank; d++) {
    fr_variable *counter = fr_variable_of(group, position[d]);
    if (counter)
      counter->is_row = d < first || d >= end;
  }
}

static void add_plain_group(fr_plan *plan, fr_tensor_plan *tensor) {
  fr_size position[FR_MAX_RANK];
  fr_group *group = add_group(plan, tensor, FR_GROUP_STORE, &tensor->shape, position);
  store_at(plan, group, position);
  request_root(plan, group, tensor, position, tensor->shape.rank);
}

fr_group *fr_copying_group(fr_plan *plan, fr_tensor_plan *to, fr_tensor_plan *from) {
  fr_size position[FR_MAX_RANK];
  fr_group *group = add_group(plan, to, FR_GROUP_STORE, &to->shape, position);
  store_at(plan, group, position);
  request_root(plan, group, from, position, from->shape.rank);
  group->root->how = FR_ELEMENT_LOADED;
  group->root->offset = group->offset;
  return group;
}

static void add_concat_groups(fr_plan *plan, fr_tensor_plan *tensor) {
  size_t axis = fr_axis_of(tensor);
  fr_size start = fr_size_of(0), position[FR_MAX_RANK];
  for (size_t i = 0; i < tensor->operands.count; i++) {
    fr_tensor_plan *piece = tensor->operands.items[i];
    if (is_empty(&piece->shape))
      continue;
    fr_group *group = add_group(plan, tensor, FR_GROUP_STORE, &piece->shape, position);
    request_root(plan, group, piece, position, piece->shape.rank);
    position[axis] = fr_size_add(position[axis], start);
    store_at(plan, group, position);
    start = fr_size_add(start, piece->shape.sizes[axis]);
  }
}

static void add_update_group(fr_plan *plan, fr_tensor_plan *tensor) {
  fr_tensor_plan *update = tensor->operands.items[1];
  if (is_empty(&update->shape))
    return;
  fr_size position[FR_MAX_RANK], whole[FR_MAX_RANK];
  fr_group *group = add_group(plan, tensor, FR_GROUP_STORE, &update->shape, position);
  request_root(plan, group, update, position, update->shape.rank);
  fr_sliced_position(tensor->op, tensor->shape.rank, position, whole);
  store_at(plan, group, whole);
}

static void add_stack_group(fr_plan *plan, fr_tensor_plan *tensor) {
  fr_tensor_plan *slice = tensor->operands.items[1];
  if (is_empty(&tensor->shape))
    return;
  fr_size position[FR_MAX_RANK], whole[FR_MAX_RANK];
  fr_group *group = add_group(plan, tensor, FR_GROUP_STORE, &slice->shape, position);
  request_root(plan, group, slice, position, slice->shape.rank);
  fr_position_in_sequence(tensor, slice->shape.rank, position, whole);
  store_at(plan, group, whole);
}

static void add_running_sum_group(fr_plan *plan, fr_tensor_plan *tensor) {
  fr_size position[FR_MAX_RANK];
  size_t axis = fr_axis_of(tensor), rank = tensor->shape.rank;
  fr_group *group = add_group(plan, tensor, FR_GROUP_RUNNING_SUM, &tensor->shape, position);
  order_axes(group, position, rank, axis, axis + 1);
  store_at(plan, group, position);
  request_root(plan, group, tensor->operands.items[0], position, rank);
}

// The sizes of what a scatter selects; [*first, *end) are the axes of its indices.
static fr_shape selected_shape(const fr_tensor_plan *scatter, size_t *first, size_t *end) {
  size_t axis = fr_axis_of(scatter), count = scatter->operands.count - 2, index_rank = 0;
  for (size_t i = 0; i < count; i++)
    if (scatter->operands.items[2 + i]->shape.rank > index_rank)
      index_rank = scatter->operands.items[2 + i]->shape.rank;
  *first = axis;
  *end = axis + index_rank;

  fr_shape shape = scatter->shape;
  shape.rank = shape.rank - count + index_rank;
  memcpy(shape.sizes + *end, scatter->shape.sizes + axis + count,
         (shape.rank - *end) * sizeof(fr_size));
  for (size_t d = *first; d < *end; d++)
    shape.sizes[d] = fr_size_of(1);
  for (size_t i = 0; i < count; i++) {
    const fr_shape *index = &scatter->operands.items[2 + i]->shape;
    for (size_t d = 0; d < index->rank; d++)
      if (!fr_size_is(index->sizes[d], 1))
        shape.sizes[*end - index->rank + d] = index->sizes[d];
  }
  return shape;
}

// An index that just counts along one axis keeps the positions on that axis apart.
static void free_counted_axes(const fr_group *group, const fr_size *position, size_t end) {
  const fr_tensor_plan *scatter = group->destination;
  for (size_t i = 2; i < scatter->operands.count; i++) {
    const fr_shape *shape = &scatter->operands.items[i]->shape;
    const fr_tensor_plan *source = fr_stored_as(scatter->operands.items[i]);
    for (size_t d = 0; source->role == FR_ROLE_IOTA && d < shape->rank; d++) {
      fr_variable *counter = fr_variable_of(group, position[end - shape->rank + d]);
      if (counter && !fr_size_is(shape->sizes[d], 1) &&
          fr_size_same(shape->sizes[d], source->shape.sizes[0]))
        counter->is_row = true;
    }
  }
}

static void add_scatter_group(fr_plan *plan, fr_tensor_plan *tensor, fr_group_kind kind) {
  size_t first, end;
  fr_shape space = selected_shape(tensor, &first, &end);
  for (size_t d = 0; kind == FR_GROUP_CHECK_INDICES && d < space.rank; d++)
    if (d < first || d >= end)
      space.sizes[d] = fr_size_of(1);

  fr_size position[FR_MAX_RANK];
  fr_group *group = add_group(plan, tensor, kind, &space, position);
  if (kind == FR_GROUP_SCATTER) {
    order_axes(group, position, space.rank, first, end);
    free_counted_axes(group, position, end);
    request_root(plan, group, tensor->operands.items[1], position, space.rank);
  }
  fr_element top = top_of(group);
  group->indices.count = tensor->operands.count - 2;
  group->indices.items = FR_NEW(plan->arena, fr_variable *, group->indices.count);
  fr_request_indices(plan, &top, tensor, space.rank, position, group->indices.items);
  store_at(plan, group, position);
}

static void add_nonzero_group(fr_plan *plan, fr_tensor_plan *tensor, fr_group_kind kind) {
  fr_tensor_plan *operand = tensor->operands.items[0];
  fr_size position[FR_MAX_RANK];
  fr_group *group = add_group(plan, tensor, kind, &operand->shape, position);
  request_root(plan, group, operand, position, operand->shape.rank);
}

void fr_add_groups(fr_plan *plan, fr_tensor_plan *tensor) {
  if (tensor->role >= FR_ROLE_UPDATE && tensor->operands.count)
    fr_stored_as(tensor->operands.items[0])->must_store = true;
  if (tensor->role < FR_ROLE_SCATTER && is_empty(&tensor->shape))
    return;

  switch (tensor->role) {
  case FR_ROLE_MEMORY:
  case FR_ROLE_BIND_SIZE:
  case FR_ROLE_TRANSFER:
  case FR_ROLE_SORT:
  case FR_ROLE_SLOT:
  case FR_ROLE_CARRIED:
  case FR_ROLE_CONTROL:
  case FR_ROLE_CALL:
    break;
  case FR_ROLE_STACK:
    add_stack_group(plan, tensor);
    break;
  case FR_ROLE_CONCAT:
    add_concat_groups(plan, tensor);
    break;
  case FR_ROLE_CUMULATIVE:
    add_running_sum_group(plan, tensor);
    break;
  case FR_ROLE_UPDATE:
    add_update_group(plan, tensor);
    break;
  case FR_ROLE_SCATTER:
    // A bad index must not leave the caller's buffer half written.
    if (plan->has_mutable_arguments)
      add_scatter_group(plan, tensor, FR_GROUP_CHECK_INDICES);
    add_scatter_group(plan, tensor, FR_GROUP_SCATTER);
    break;
  case FR_ROLE_NONZERO:
    add_nonzero_group(plan, tensor, FR_GROUP_COUNT_NONZERO);
    add_nonzero_group(plan, tensor, FR_GROUP_LIST_NONZERO);
    break;
  default:
    add_plain_group(plan, tensor);
  }
}
