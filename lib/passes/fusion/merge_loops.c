// Two neighbouring counters become one where every offset treats them as one, so that a kernel
// over [n, 3] runs full vectors, and a product over [batch, seq] has batch * seq rows.
#include "lib/ir/size_terms.h"
#include "lib/passes/fusion/plan.h"

typedef FR_ARRAY(fr_size) size_list;

static size_list indices_used(fr_plan *plan, const fr_group *group) {
  size_list used = {0};
  FR_PUSH(plan->arena, used, group->offset);
  for (size_t i = 0; i < group->elements.count; i++) {
    const fr_element *element = group->elements.items[i];
    FR_PUSH(plan->arena, used, element->offset);
    if (element->tensor->role == FR_ROLE_IOTA && element->how == FR_ELEMENT_COMPUTED)
      FR_PUSH(plan->arena, used, element->position[0]);
    for (const fr_guard *guard = element->guard; guard; guard = guard->outer)
      FR_PUSH(plan->arena, used, guard->at_least_zero);
  }
  return used;
}

static bool is_not_nested(fr_atom leaf, bool nested, void *atom) {
  return !nested || leaf.attr.ptr != ((fr_atom *)atom)->attr.ptr;
}

// Unknown if `counter` is under a division, a minimum or a maximum.
static fr_size stride_of(fr_size index, const fr_variable *counter) {
  fr_atom atom;
  fr_size_match_atom(counter->index, &atom);
  fr_size stride = FR_SIZE_UNKNOWN, rest;
  if (fr_size_each_leaf(index, is_not_nested, &atom))
    fr_size_factor_out(index, atom.attr, &stride, &rest);
  return stride;
}

static bool count_as_one(const size_list *used, const fr_variable *outer,
                         const fr_variable *inner) {
  for (size_t i = 0; i < used->count; i++) {
    if (!used->items[i].terms.ptr)
      continue;
    fr_size stride = stride_of(used->items[i], outer);
    if (!fr_size_is_known(stride) ||
        !fr_size_same(stride, fr_size_mul(stride_of(used->items[i], inner), inner->extent)))
      return false;
  }
  return true;
}

static void merge_in_scope(const size_list *used, const fr_scope *scope) {
  for (size_t i = 1; i < scope->counters.count; i++) {
    fr_variable *outer = scope->counters.items[i - 1], *inner = scope->counters.items[i];
    outer->is_merged = outer->is_row == inner->is_row && count_as_one(used, outer, inner);
  }
}

bool fr_merge_loops(fr_plan *plan, fr_group *group) {
  size_list used = indices_used(plan, group);
  for (size_t i = 0; i < used.count; i++)
    if (!fr_size_is_known(used.items[i]))
      return fr_op_error(group->destination->op, "its offsets are too large for 64 bits");
  if (group->kind != FR_GROUP_LIST_NONZERO) // which writes out each counter
    merge_in_scope(&used, &group->scope);
  for (size_t i = 0; i < group->reductions.count; i++)
    merge_in_scope(&used, group->reductions.items[i]->loop);
  return true;
}
