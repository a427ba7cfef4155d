// Which elements of its operands each op needs for one element of its result.
#include "lib/ir/size_terms.h"
#include "lib/passes/fusion/plan.h"

#include <string.h>

fr_size fr_offset_in(const fr_shape *shape, const fr_size *position) {
  fr_size offset = fr_size_of(0);
  for (size_t d = 0; d < shape->rank; d++) {
    if (fr_size_is(shape->sizes[d], 0))
      return fr_size_of(0);
    offset = fr_size_add(fr_size_mul(offset, shape->sizes[d]), position[d]);
  }
  return offset;
}

static fr_variable *add_variable(fr_plan *plan, fr_group *group, fr_size extent) {
  fr_variable *variable = FR_NEW(plan->arena, fr_variable, 1);
  variable->extent = extent;
  variable->index = fr_size_index(plan->context, (int64_t)group->variables.count, extent);
  FR_PUSH(plan->arena, group->variables, variable);
  return variable;
}

fr_size fr_add_counter(fr_plan *plan, fr_group *group, fr_scope *scope, fr_size extent) {
  if (fr_size_is(extent, 1))
    return fr_size_of(0);
  fr_variable *counter = add_variable(plan, group, extent);
  FR_PUSH(plan->arena, scope->counters, counter);
  return counter->index;
}

fr_variable *fr_variable_of(const fr_group *group, fr_size index) {
  fr_atom atom;
  bool whole = index.constant == 0 && fr_size_match_atom(index, &atom) &&
               atom.kind == FR_ATOM_INDEX && atom.x.constant < FR_FIRST_STEP;
  return whole ? group->variables.items[atom.x.constant] : NULL;
}

static bool same_guard(const fr_guard *a, const fr_guard *b) {
  for (; a != b; a = a->outer, b = b->outer)
    if (!a || !b || !fr_size_same(a->at_least_zero, b->at_least_zero))
      return false;
  return true;
}

bool fr_is_at(const fr_element *element, const fr_size *position) {
  for (size_t d = 0; d < element->tensor->shape.rank; d++)
    if (!fr_size_same(element->position[d], position[d]))
      return false;
  return true;
}

static fr_element *new_element(fr_plan *plan, fr_element *from, fr_tensor_plan *tensor,
                               const fr_size *position) {
  fr_element *element = FR_NEW(plan->arena, fr_element, 1);
  *element = (fr_element){
      .tensor = tensor,
      .position = fr_arena_copy(plan->arena, position, tensor->shape.rank * sizeof *position),
      .group = from->group,
      .scope = from->scope,
      .guard = from->guard,
      .requester = from->tensor ? from : NULL,
      .depth = from->depth + 1,
      .is_score = from->is_score};
  FR_PUSH(plan->arena, from->group->elements, element);
  return element;
}

static fr_element *request_element(fr_plan *plan, fr_element *from, fr_tensor_plan *tensor,
                                   const fr_size *position) {
  // Only the latest requests are searched: a tensor that many kernels read is stored anyway.
  enum { RECENT = 16 };
  size_t count = tensor->round.requests.count;
  for (size_t i = count; i > 0 && count - i < RECENT; i--) {
    fr_element *known = tensor->round.requests.items[i - 1];
    if (known->scope != from->scope || !same_guard(known->guard, from->guard) ||
        !fr_is_at(known, position))
      continue;
    known->depth = known->depth > from->depth ? known->depth : from->depth + 1;
    return known;
  }
  fr_element *element = new_element(plan, from, tensor, position);
  FR_PUSH(plan->arena, tensor->round.requests, element);
  return element;
}

static void broadcast_position(const fr_shape *shape, const fr_size *position, size_t rank,
                               fr_size *out) {
  for (size_t d = 0; d < shape->rank; d++)
    out[d] = fr_size_is(shape->sizes[d], 1) ? fr_size_of(0) : position[rank - shape->rank + d];
}

fr_element *fr_request_broadcast(fr_plan *plan, fr_element *from, fr_tensor_plan *tensor,
                                 const fr_size *position, size_t rank) {
  fr_size own[FR_MAX_RANK];
  broadcast_position(&tensor->shape, position, rank, own);
  return request_element(plan, from, tensor, own);
}

// The position among the sizes `to` that is as far along as `position` is among `from`.
static void regroup(const fr_size *from, const fr_size *position, size_t from_count,
                    const fr_size *to, size_t to_count, fr_size *out) {
  fr_size rest = fr_size_of(0);
  for (size_t d = 0; d < from_count; d++)
    rest = fr_size_add(fr_size_mul(rest, from[d]), position[d]);
  size_t first = 0;
  for (; first < to_count && fr_size_is(to[first], 1); first++)
    out[first] = fr_size_of(0);
  for (size_t d = to_count; d > first; d--) {
    fr_size size = to[d - 1];
    fr_size quotient = d - 1 == first ? fr_size_of(0) : fr_size_floordiv(rest, size);
    out[d - 1] = fr_size_add(rest, fr_size_mul(quotient, fr_size_mul(size, fr_size_of(-1))));
    rest = quotient;
  }
}

// Shortens both lists to their first few sizes with the same product, if there are such.
static void find_common_start(const fr_size *x, size_t *x_count, const fr_size *y,
                              size_t *y_count) {
  for (size_t i = 1; i <= *x_count; i++) {
    fr_size product = fr_size_product(x, i);
    for (size_t j = 1; j <= *y_count && fr_size_is_known(product); j++)
      if (fr_size_same(product, fr_size_product(y, j))) {
        *x_count = i;
        *y_count = j;
        return;
      }
  }
}

// Runs of axes that hold the same elements in both shapes are independent of each other.
static void reshape_position(const fr_shape *from, const fr_size *position, const fr_shape *to,
                             fr_size *out) {
  size_t from_end = from->rank, to_end = to->rank;
  while (from_end && to_end && fr_size_same(from->sizes[from_end - 1], to->sizes[to_end - 1]))
    out[--to_end] = position[--from_end];
  for (size_t f = 0, t = 0; t < to_end;) {
    size_t from_count = from_end - f, to_count = to_end - t;
    find_common_start(from->sizes + f, &from_count, to->sizes + t, &to_count);
    regroup(from->sizes + f, position + f, from_count, to->sizes + t, to_count, out + t);
    f += from_count;
    t += to_count;
  }
}

void fr_sliced_position(MlirOperation op, size_t rank, const fr_size *position, fr_size *out) {
  for (size_t d = 0; d < rank; d++) {
    // A step past every size selects one element at most.
    int64_t step = fr_graph_int_at(op, "steps", d);
    step = step >= FR_MAX_SIZE || step <= -FR_MAX_SIZE ? 0 : step;
    out[d] =
        fr_size_add(fr_graph_size_at(op, "starts", d), fr_size_mul(position[d], fr_size_of(step)));
  }
}

static void position_under_window(const fr_tensor_plan *windows, const fr_size *position,
                                  fr_size *out) {
  MlirOperation op = windows->op;
  size_t rank = windows->operands.items[0]->shape.rank;
  memcpy(out, position, rank * sizeof *position);
  for (size_t i = 0; rank + i < windows->shape.rank; i++) {
    fr_size *along = &out[fr_graph_int_at(op, "axes", i)];
    fr_size start = fr_size_mul(*along, fr_size_of(fr_graph_int_at(op, "strides", i)));
    fr_size dilation = fr_size_of(fr_graph_int_at(op, "dilations", i));
    *along = fr_size_add(start, fr_size_mul(position[rank + i], dilation));
  }
}

static const fr_guard *require(fr_plan *plan, const fr_guard *outer, fr_size at_least_zero) {
  if (fr_size_proven_le(fr_size_of(0), at_least_zero))
    return outer;
  return fr_arena_copy(plan->arena, &(fr_guard){at_least_zero, outer}, sizeof(fr_guard));
}

// Asks for the element of `piece` that lies `shift` before this one, where there is such a one.
static void request_piece(fr_plan *plan, fr_element *element, fr_tensor_plan *piece,
                          const fr_size *shift) {
  fr_size position[FR_MAX_RANK];
  const fr_guard *guard = element->guard;
  for (size_t d = 0; d < piece->shape.rank; d++) {
    position[d] = fr_size_sub(element->position[d], shift[d]);
    fr_size size = piece->shape.sizes[d], end = fr_size_add(shift[d], size);
    if (!fr_size_is(shift[d], 0))
      guard = require(plan, guard, position[d]);
    if (!fr_size_same(end, element->tensor->shape.sizes[d]))
      guard = require(plan, guard, fr_size_sub(fr_size_sub(size, fr_size_of(1)), position[d]));
  }
  const fr_guard *own = element->guard;
  element->guard = guard;
  fr_element *input = request_element(plan, element, piece, position);
  element->guard = own;
  FR_PUSH(plan->arena, element->inputs, input);
}

static void request_pad(fr_plan *plan, fr_element *element) {
  fr_tensor_plan *tensor = element->tensor;
  fr_size shift[FR_MAX_RANK] = {0};
  for (size_t d = 0; d < tensor->shape.rank; d++)
    shift[d] = fr_graph_size_at(tensor->op, "low", d);
  request_piece(plan, element, tensor->operands.items[0], shift);
  fr_element *fill = request_element(plan, element, tensor->operands.items[1], shift);
  FR_PUSH(plan->arena, element->inputs, fill);
}

size_t fr_axis_of(const fr_tensor_plan *op) {
  return (size_t)mlirIntegerAttrGetValueInt(fr_get_attr(op->op, "axis"));
}

static void request_concat(fr_plan *plan, fr_element *element) {
  fr_tensor_plan *tensor = element->tensor;
  size_t axis = fr_axis_of(tensor);
  fr_size shift[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < tensor->operands.count; i++) {
    request_piece(plan, element, tensor->operands.items[i], shift);
    shift[axis] = fr_size_add(shift[axis], tensor->operands.items[i]->shape.sizes[axis]);
  }
}

static size_t first_index_operand(const fr_tensor_plan *op) {
  return op->role == FR_ROLE_SCATTER ? 2 : 1;
}

void fr_request_indices(fr_plan *plan, fr_element *from, fr_tensor_plan *op, size_t rank,
                        fr_size *position, fr_variable **indices) {
  const fr_shape *indexed = &op->operands.items[0]->shape;
  size_t axis = fr_axis_of(op), first = first_index_operand(op);
  size_t count = op->operands.count - first, after = indexed->rank - axis - count;
  for (size_t i = 0; i < count; i++) {
    indices[i] = add_variable(plan, from->group, indexed->sizes[axis + i]);
    indices[i]->source =
        fr_request_broadcast(plan, from, op->operands.items[first + i], position, rank - after);
    indices[i]->for_op = op;
    indices[i]->axis = axis + i;
  }
  memmove(position + axis + count, position + rank - after, after * sizeof *position);
  for (size_t i = 0; i < count; i++)
    position[axis + i] = indices[i]->index;
}

// Asks from inside the loop of a reduction.
static fr_element from_loop(fr_plan *plan, fr_element *element) {
  element->loop = FR_NEW(plan->arena, fr_scope, 1);
  element->loop->reduction = element;
  FR_PUSH(plan->arena, element->group->reductions, element);
  return (fr_element){.group = element->group, .scope = element->loop, .depth = element->depth};
}

static void add_loop_input(fr_plan *plan, fr_element *element, fr_element *input) {
  input->requester = element;
  FR_PUSH(plan->arena, element->inputs, input);
}

static void request_reduced(fr_plan *plan, fr_element *element) {
  MlirOperation op = element->tensor->op;
  fr_tensor_plan *operand = element->tensor->operands.items[0];
  fr_element inside = from_loop(plan, element);
  fr_size position[FR_MAX_RANK];
  size_t reduced = 0, axes = fr_graph_int_count(op, "axes");
  for (size_t d = 0; d < operand->shape.rank; d++) {
    bool is_reduced = reduced < axes && fr_graph_int_at(op, "axes", reduced) == (int64_t)d;
    position[d] = is_reduced
                      ? fr_add_counter(plan, element->group, element->loop, operand->shape.sizes[d])
                      : element->position[d - reduced];
    reduced += is_reduced;
  }
  add_loop_input(plan, element, request_element(plan, &inside, operand, position));
}

static void request_factors(fr_plan *plan, fr_element *element) {
  fr_tensor_plan *lhs = element->tensor->operands.items[0];
  fr_tensor_plan *rhs = element->tensor->operands.items[1];
  fr_element inside = from_loop(plan, element);
  fr_size depth = lhs->shape.sizes[lhs->shape.rank - 1];
  if (!fr_size_is_constant(depth))
    depth = rhs->shape.sizes[rhs->shape.rank - 2];
  fr_size k = fr_add_counter(plan, element->group, element->loop, depth);

  size_t rank = element->tensor->shape.rank;
  for (size_t side = 0; side < 2; side++) {
    fr_size position[FR_MAX_RANK];
    memcpy(position, element->position, rank * sizeof *position);
    position[rank - 1 - side] = k;
    inside.is_score = !side && fr_op_is(element->tensor->op, "graph.softmax_matmul");
    add_loop_input(plan, element,
                   fr_request_broadcast(plan, &inside, side ? rhs : lhs, position, rank));
  }
}

void fr_request_inputs(fr_plan *plan, fr_element *element) {
  fr_tensor_plan *tensor = element->tensor;
  size_t rank = tensor->shape.rank;
  fr_size position[FR_MAX_RANK];
  switch (tensor->role) {
  case FR_ROLE_ELEMENTWISE:
  case FR_ROLE_BROADCAST:
    for (size_t i = 0; i < tensor->operands.count; i++) {
      fr_element *input =
          fr_request_broadcast(plan, element, tensor->operands.items[i], element->position, rank);
      FR_PUSH(plan->arena, element->inputs, input);
    }
    return;
  case FR_ROLE_RESHAPE:
    reshape_position(&tensor->shape, element->position, &tensor->operands.items[0]->shape,
                     position);
    break;
  case FR_ROLE_TRANSPOSE:
    for (size_t d = 0; d < rank; d++)
      position[fr_graph_int_at(tensor->op, "permutation", d)] = element->position[d];
    break;
  case FR_ROLE_STEP:
    fr_position_in_sequence(tensor, rank, element->position, position);
    break;
  case FR_ROLE_SLICE:
    fr_sliced_position(tensor->op, rank, element->position, position);
    break;
  case FR_ROLE_WINDOWS:
    position_under_window(tensor, element->position, position);
    break;
  case FR_ROLE_GATHER:
    memcpy(position, element->position, rank * sizeof *position);
    element->indices.count = tensor->operands.count - 1;
    element->indices.items = FR_NEW(plan->arena, fr_variable *, element->indices.count);
    fr_request_indices(plan, element, tensor, rank, position, element->indices.items);
    break;
  case FR_ROLE_PAD:
    request_pad(plan, element);
    return;
  case FR_ROLE_CONCAT:
    request_concat(plan, element);
    return;
  case FR_ROLE_REDUCE:
    request_reduced(plan, element);
    return;
  case FR_ROLE_MATMUL:
    request_factors(plan, element);
    return;
  default:
    return;
  }
  fr_element *input = request_element(plan, element, tensor->operands.items[0], position);
  FR_PUSH(plan->arena, element->inputs, input);
}
