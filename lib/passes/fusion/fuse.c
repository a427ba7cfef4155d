// Deciding, from the last op to the first, which tensors are computed where they are needed and
// which are stored.
#include "lib/ir/size_terms.h"
#include "lib/passes/fusion/plan.h"

enum {
  MAX_DEPTH = 120,    // bounds the recursion that emits a kernel
  MAX_ELEMENTS = 600, // LLVM is slow on larger kernels
  MAX_COPIES = 4,     // of one op in one kernel
  MAX_PIECES = 4,     // each piece of a concat is visited for every element
  SMALL_COUNT = 1024, // elements for which a further launch costs more than it saves
};

static bool is_matmul_operand(const fr_element *element) {
  return !element->is_score && element->scope->reduction &&
         element->scope->reduction->tensor->role == FR_ROLE_MATMUL;
}

typedef struct leaf_search {
  const fr_variable *variable;
  bool only_nested;
} leaf_search;

static bool is_other_leaf(fr_atom leaf, bool nested, void *data) {
  const leaf_search *search = data;
  return (search->only_nested && !nested) ||
         !fr_size_same(fr_size_of_atom(leaf.attr), search->variable->index);
}

// Whether the position moves with the last counter of `scope`, along which vectors usually lie.
static bool follows_last_counter(const fr_element *element, const fr_scope *scope,
                                 bool only_nested) {
  if (!scope->counters.count)
    return false;
  leaf_search search = {scope->counters.items[scope->counters.count - 1], only_nested};
  for (size_t d = 0; d < element->tensor->shape.rank; d++)
    if (!fr_size_each_leaf(element->position[d], is_other_leaf, &search))
      return true;
  return false;
}

static bool divides_lanes(const fr_element *element) {
  return follows_last_counter(element, element->scope, true) ||
         (is_matmul_operand(element) &&
          follows_last_counter(element, &element->group->scope, true));
}

static double typical_trips(const fr_scope *scope, bool only_rows) {
  double trips = 1;
  for (size_t i = 0; i < scope->counters.count; i++)
    if (!only_rows || scope->counters.items[i]->is_row)
      trips *= fr_typical_size(scope->counters.items[i]->extent);
  return trips;
}

// Under a broadcast, each element would be computed again for every copy.
static bool is_recomputed(const fr_element *element) {
  const fr_scope *top = &element->group->scope;
  double trips = element->scope == top
                     ? typical_trips(top, false)
                     : typical_trips(top, true) * typical_trips(element->scope, false);
  return trips > SMALL_COUNT && trips > 2 * fr_typical_count(&element->tensor->shape) &&
         follows_last_counter(element, element->scope, false);
}

// As bits, up to `most` neighbouring counters that together count through an axis, as they do
// under a reshape that splits it. 0 if `position` is anything else.
static unsigned counters_along(const fr_scope *scope, fr_size position, fr_size size, size_t most) {
  for (size_t first = 0; first < scope->counters.count; first++) {
    fr_size counted = fr_size_of(0), count = fr_size_of(1);
    for (size_t i = first; i < scope->counters.count && i - first < most; i++) {
      const fr_variable *counter = scope->counters.items[i];
      counted = fr_size_add(fr_size_mul(counted, counter->extent), counter->index);
      count = fr_size_mul(count, counter->extent);
      if (fr_size_same(counted, position))
        return fr_typical_size(count) == fr_typical_size(size) ? (2U << i) - (1U << first) : 0;
    }
  }
  return 0;
}

// The counters that a reduction's position names, as bits. False unless it names each of its
// elements exactly once, so that computing it in place repeats no work.
static bool find_rows(const fr_element *element, unsigned *rows) {
  const fr_scope *top = &element->group->scope;
  *rows = 0;
  for (size_t d = 0; d < element->tensor->shape.rank; d++) {
    fr_size size = element->tensor->shape.sizes[d];
    if (fr_size_is(size, 1) && fr_size_is(element->position[d], 0))
      continue;
    // A product's columns stay one counter, along which its vectors run.
    bool is_column =
        element->tensor->role == FR_ROLE_MATMUL && d + 1 == element->tensor->shape.rank;
    unsigned own = counters_along(top, element->position[d], size, is_column ? 1 : FR_MAX_RANK);
    if (!own || (*rows & own))
      return false;
    *rows |= own;
  }
  return true;
}

static unsigned rows_of(const fr_group *group) {
  unsigned rows = 0;
  for (size_t i = 0; i < group->scope.counters.count; i++)
    rows |= (unsigned)group->scope.counters.items[i]->is_row << i;
  return rows;
}

static bool can_fuse_reduction(const fr_tensor_plan *tensor) {
  const fr_element *first = tensor->round.requests.items[0];
  const fr_group *group = first->group;
  for (size_t i = 0; i < tensor->round.requests.count; i++) {
    const fr_element *request = tensor->round.requests.items[i];
    if (request->guard || request->is_score != first->is_score ||
        !fr_is_at(request, first->position))
      return false;
  }
  if (first->is_score)
    return fr_op_is(tensor->op, "graph.matmul") && tensor->round.requests.count == 1 &&
           group->reductions.count == 1 &&
           fr_typical_count(&tensor->shape) ==
               fr_typical_count(&first->scope->reduction->inputs.items[0]->tensor->shape);
  unsigned rows;
  if (group->takes_no_reductions || !find_rows(first, &rows))
    return false;
  if (tensor->role == FR_ROLE_MATMUL)
    return !group->reductions.count && rows + 1 == 1U << group->scope.counters.count;
  return !group->reductions.count || rows == rows_of(group);
}

// The weights of a depthwise convolution, which its vectors would gather for each position.
static bool is_gathered_weight(const fr_element *request) {
  const fr_element *loop = request->scope->reduction;
  return request->tensor->role == FR_ROLE_TRANSPOSE && request->tensor->is_invariant &&
         !request->tensor->is_generated && !request->group->destination->is_invariant && loop &&
         loop->tensor->role == FR_ROLE_REDUCE &&
         follows_last_counter(request, &request->group->scope, false) &&
         typical_trips(&request->group->scope, false) > fr_typical_count(&request->tensor->shape);
}

static bool can_fuse(const fr_plan *plan, const fr_tensor_plan *tensor) {
  size_t count = tensor->round.requests.count;
  if (tensor->role == FR_ROLE_RESHAPE)
    return true;
  if (tensor->must_store || tensor->role == FR_ROLE_MEMORY || tensor->role >= FR_ROLE_CUMULATIVE)
    return false;
  if (!count || tensor->role < FR_ROLE_RESHAPE)
    return true;
  if (!plan->fuse)
    return false;

  const fr_group *group = tensor->round.requests.items[0]->group;
  bool is_free = fr_is_view(tensor) || (tensor->is_generated && tensor->cost <= FR_CHEAP) ||
                 fr_stays_narrow(tensor);
  for (size_t i = 0; i < count; i++) {
    const fr_element *request = tensor->round.requests.items[i];
    if (request->depth > MAX_DEPTH || request->group->elements.count > MAX_ELEMENTS ||
        is_gathered_weight(request))
      return false;
    if (is_free)
      continue;
    bool is_costly = tensor->cost > FR_CHEAP || tensor->role == FR_ROLE_GATHER;
    if (request->group != group || group->destination->region != tensor->region ||
        (request->is_score ? tensor->role == FR_ROLE_GATHER
                           : is_costly && is_recomputed(request)) ||
        (is_matmul_operand(request) && !fr_op_is(tensor->op, "graph.cast")))
      return false;
  }
  if (is_free)
    return true;
  if (fr_is_worth_precomputing(tensor, group))
    return false;
  if (tensor->role == FR_ROLE_REDUCE || tensor->role == FR_ROLE_MATMUL)
    return can_fuse_reduction(tensor);
  // Under a guard, each copy's loads are masked.
  size_t most = tensor->round.requests.items[0]->guard && tensor->role != FR_ROLE_PAD
                    ? MAX_COPIES / 2
                    : MAX_COPIES;
  return count <= most && (tensor->role != FR_ROLE_CONCAT || tensor->operands.count <= MAX_PIECES);
}

static void fuse_reduction(fr_plan *plan, fr_element *const *requests, size_t count) {
  fr_element *first = requests[0];
  fr_group *group = first->group;
  if (first->is_score) {
    fr_request_inputs(plan, first);
    return;
  }
  unsigned rows;
  find_rows(first, &rows);
  for (size_t i = 0; i < group->scope.counters.count; i++)
    group->scope.counters.items[i]->is_row = rows >> i & 1;
  group->takes_no_reductions = first->tensor->role == FR_ROLE_MATMUL;
  fr_request_inputs(plan, first);
  for (size_t i = 1; i < count; i++) {
    requests[i]->how = FR_ELEMENT_SHARED;
    FR_PUSH(plan->arena, requests[i]->inputs, first);
  }
}

// The windows of a convolution. Stored, it would repeat each element once for each window.
static bool is_unfolded_factor(const fr_element *request) {
  const fr_element *product = request->requester;
  const fr_tensor_plan *source = fr_stored_as(request->tensor);
  if (source->role == FR_ROLE_TRANSPOSE)
    source = source->operands.items[0];
  return source->role == FR_ROLE_WINDOWS && product && product->tensor->role == FR_ROLE_MATMUL;
}

static void fuse(fr_plan *plan, fr_tensor_plan *tensor, size_t first) {
  fr_element *const *requests = tensor->round.requests.items + first;
  size_t count = tensor->round.requests.count - first;
  if (!count)
    return;
  if (tensor->role == FR_ROLE_REDUCE || tensor->role == FR_ROLE_MATMUL) {
    fuse_reduction(plan, requests, count);
    return;
  }
  fr_element *kept = first ? NULL : fr_keep_for_later_loops(tensor);
  for (size_t i = 0; i < count; i++) {
    if (kept && requests[i] != kept)
      continue;
    fr_request_inputs(plan, requests[i]);
    // As in NumPy, flattening what is not contiguous copies it: vectors cannot follow a division.
    fr_tensor_plan *source = fr_stored_as(tensor);
    if (source != tensor && !source->is_contiguous && divides_lanes(requests[i]->inputs.items[0]) &&
        !is_unfolded_factor(requests[i]) && !fr_is_dequantized(source) &&
        (fr_typical_count(&tensor->shape) > SMALL_COUNT || is_matmul_operand(requests[i])))
      source->must_store = true;
    // Each element lies in many windows, so it is better gathered once.
    if (tensor->role == FR_ROLE_WINDOWS && is_matmul_operand(requests[i]) &&
        fr_stored_as(tensor->operands.items[0])->role == FR_ROLE_TRANSPOSE)
      fr_stored_as(tensor->operands.items[0])->must_store = true;
  }
}

static void note_read(fr_tensor_plan *tensor, const fr_region *reader, size_t position) {
  position = fr_needed_until(tensor, reader, position);
  if (position > tensor->round.last_read)
    tensor->round.last_read = position;
}

static void note_results(const fr_region *region) {
  for (size_t i = 0; i < region->results.count; i++)
    note_read(fr_stored_as(region->results.items[i].tensor), region, region->end);
}

static void store(fr_plan *plan, fr_tensor_plan *tensor) {
  size_t loads = tensor->round.requests.count;
  for (size_t i = 0; i < loads; i++) {
    fr_element *request = tensor->round.requests.items[i];
    request->how = FR_ELEMENT_LOADED;
    request->offset = fr_offset_in(&tensor->shape, request->position);
    note_read(tensor, request->group->destination->region, request->group->destination->position);
  }
  if (tensor->role >= FR_ROLE_UPDATE && tensor->operands.count)
    note_read(fr_stored_as(tensor->operands.items[0]), tensor->region, tensor->position);
  for (size_t i = 1; tensor->role == FR_ROLE_CALL && i < tensor->operands.count; i++)
    note_read(fr_stored_as(tensor->operands.items[i]), tensor->region, tensor->position);
  for (size_t i = 0; tensor->role == FR_ROLE_CONTROL && i < FR_COUNT(tensor->control->regions); i++)
    note_results(&tensor->control->regions[i]);
  tensor->round.is_stored = true;
  fr_add_groups(plan, tensor);
  fuse(plan, tensor, loads); // the request of its own kernel, if it has one
  tensor->round.requests.count = loads;
}

void fr_decide_fusion(fr_plan *plan) {
  for (size_t i = 0; i < plan->tensors.count; i++)
    plan->tensors.items[i]->round = (struct fr_tensor_round){0};
  note_results(&plan->body);
  for (size_t i = plan->tensors.count; i-- > 0;) {
    fr_tensor_plan *tensor = plan->tensors.items[i];
    if (can_fuse(plan, tensor))
      fuse(plan, tensor, 0);
    else
      store(plan, tensor);
  }
}
