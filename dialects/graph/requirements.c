// Requirements on sizes: each is proven, refuted, or left for a graph.check at run time.
#include "dialects/graph/inference.h"
#include "lib/ir/inspect.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef enum verdict { HOLDS, OPEN, FAILS } verdict;

bool fr_infer_proven_le(fr_inference *inf, fr_size x, fr_size y) {
  return inf->facts ? fr_facts_prove_le(inf->facts, x, y) : fr_size_proven_le(x, y);
}

static verdict judge(fr_inference *inf, const fr_requirement *r) {
  if (!fr_size_is_known(r->lhs) || !fr_size_is_known(r->rhs))
    return OPEN;
  bool equal = r->relation == FR_IS_EQUAL;
  if (fr_size_same(r->lhs, r->rhs) || (fr_infer_proven_le(inf, r->lhs, r->rhs) &&
                                       (!equal || fr_infer_proven_le(inf, r->rhs, r->lhs))))
    return HOLDS;
  // Facts may not refute: the verifier has none, and must agree.
  return fr_size_proven_lt(r->rhs, r->lhs) || (equal && fr_size_proven_lt(r->lhs, r->rhs)) ? FAILS
                                                                                           : OPEN;
}

static bool settle(fr_inference *inf, const fr_requirement *r, verdict outcome) {
  if (outcome == FAILS)
    return fr_reject(inf, r->code, "%s", fr_fill_message(inf->context, r->message, r->lhs, r->rhs));
  bool known = fr_size_is_known(r->lhs) && fr_size_is_known(r->rhs);
  if (!known && inf->exact)
    return fr_reject(inf, FR_CODE_SHAPE, "a size is too large or too complex");
  inf->unproven++;
  if (known && inf->on_requirement)
    inf->on_requirement(inf, r);
  return true;
}

bool fr_require(fr_inference *inf, const fr_requirement *requirement) {
  verdict outcome = judge(inf, requirement);
  return outcome == HOLDS || settle(inf, requirement, outcome);
}

FR_PRINTF(3, 0)
static bool require_formatted(fr_inference *inf, fr_requirement r, const char *format,
                              va_list args) {
  verdict outcome = judge(inf, &r);
  if (outcome == HOLDS)
    return true;
  char message[256];
  vsnprintf(message, sizeof message, format, args);
  r.message = message;
  return settle(inf, &r, outcome);
}

bool fr_require_le(fr_inference *inf, fr_code code, fr_size x, fr_size y, const char *format, ...) {
  va_list args;
  va_start(args, format);
  bool valid =
      require_formatted(inf, (fr_requirement){x, FR_IS_AT_MOST, y, code, NULL}, format, args);
  va_end(args);
  return valid;
}

static bool count_symbol(const char *name, void *complexity) {
  *(size_t *)complexity += name[0] == '_' ? 3 : 2;
  return true;
}

static size_t complexity_of(fr_size size) {
  if (!size.terms.ptr)
    return fr_size_is_known(size) ? 0 : SIZE_MAX;
  size_t complexity = fr_size_symbol_name(size) ? 0 : 2;
  fr_size_each_symbol(size, count_symbol, &complexity);
  return complexity;
}

bool fr_require_equal(fr_inference *inf, fr_size *x, fr_size y, const char *format, ...) {
  if (fr_size_is_known(y) && fr_size_same(*x, y))
    return true;
  va_list args;
  va_start(args, format);
  bool valid = require_formatted(inf, (fr_requirement){*x, FR_IS_EQUAL, y, FR_CODE_SHAPE, NULL},
                                 format, args);
  va_end(args);
  if (complexity_of(y) < complexity_of(*x))
    *x = y;
  return valid;
}

bool fr_require_same_type(fr_inference *inf, const fr_shape *value, const fr_shape *target) {
  if (value->dtype != target->dtype || value->rank != target->rank)
    return fr_reject(inf, value->dtype != target->dtype ? FR_CODE_DTYPE : FR_CODE_SHAPE,
                     "cannot write %s to %s", fr_shape_text(inf->context, value),
                     fr_shape_text(inf->context, target));
  if (!fr_same_device(value->device, target->device))
    return fr_reject(inf, FR_CODE_DEVICE, "cannot write a value on %s to a buffer on %s",
                     fr_device_text(inf->context, value->device),
                     fr_device_text(inf->context, target->device));
  for (size_t axis = 0; axis < value->rank; axis++) {
    fr_size size = value->sizes[axis];
    if (!fr_require_equal(inf, &size, target->sizes[axis],
                          "axis %zu has size {0} in the new value, but {1} in the buffer", axis))
      return false;
  }
  return true;
}

static bool is_operand_size(const fr_inference *inf, fr_size size) {
  for (size_t i = 0; i < inf->in_count; i++)
    for (size_t axis = 0; axis < inf->in[i].rank; axis++)
      if (fr_size_same(inf->in[i].sizes[axis], size))
        return true;
  return false;
}

bool fr_require_declared_sizes(fr_inference *inf, const fr_shape *result) {
  for (size_t i = 0; i < result->rank; i++) {
    fr_size size = result->sizes[i];
    if (!fr_size_is_known(size))
      return fr_reject(inf, FR_CODE_SHAPE, "the result type must give the size of axis %zu", i);
    if (!fr_size_symbol_name(size) && !is_operand_size(inf, size) &&
        !fr_require_le(inf, FR_CODE_SHAPE, fr_size_of(0), size,
                       "axis %zu of the result has the negative size {1}", i))
      return false;
  }
  return true;
}

// Two names, or a name and a number, are far more often a slip than a promise that they agree.
static bool unify(fr_inference *inf, fr_size *x, fr_size y, size_t axis) {
  if (fr_size_is_known(y) && fr_size_same(*x, y))
    return true;
  bool x_named = fr_size_is_users_symbol(*x), y_named = fr_size_is_users_symbol(y);
  if ((x_named && (y_named || fr_size_is_constant(y))) || (y_named && fr_size_is_constant(*x)))
    return fr_reject(inf, FR_CODE_SHAPE,
                     "sizes %s and %s do not broadcast on axis %zu: a symbol matches only itself "
                     "and 1. Give both one name, or reshape one to have them compared at run time",
                     fr_size_text(inf->context, *x), fr_size_text(inf->context, y), axis);
  return fr_require_equal(inf, x, y, "sizes {0} and {1} do not broadcast on axis %zu", axis);
}

bool fr_broadcast_with(fr_inference *inf, fr_shape *shape, const fr_shape *other) {
  if (other->rank > shape->rank) {
    size_t added = other->rank - shape->rank;
    memmove(shape->sizes + added, shape->sizes, shape->rank * sizeof(fr_size));
    for (size_t i = 0; i < added; i++)
      shape->sizes[i] = fr_size_of(1);
    shape->rank = other->rank;
  }
  for (size_t i = 0, axis = shape->rank - other->rank; i < other->rank; i++, axis++) {
    if (fr_size_is(shape->sizes[axis], 1))
      shape->sizes[axis] = other->sizes[i];
    else if (!fr_size_is(other->sizes[i], 1) &&
             !unify(inf, &shape->sizes[axis], other->sizes[i], axis))
      return false;
  }
  return true;
}

bool fr_broadcast_to(fr_inference *inf, const fr_shape *from, fr_shape *to) {
  if (from->rank > to->rank)
    return fr_reject(inf, FR_CODE_SHAPE, "rank %zu does not broadcast to rank %zu", from->rank,
                     to->rank);
  for (size_t i = 0, axis = to->rank - from->rank; i < from->rank; i++, axis++) {
    fr_size size = from->sizes[i];
    if (!fr_size_is(size, 1) && !unify(inf, &size, to->sizes[axis], axis))
      return false;
  }
  return true;
}

const char *fr_fill_message(MlirContext context, const char *message, fr_size lhs, fr_size rhs) {
  fr_arena arena = {0};
  fr_characters filled = {0};
  bool valid = true;
  for (const char *at = message; valid && *at; at++) {
    if (at[0] == '{' && (at[1] == '0' || at[1] == '1') && at[2] == '}') {
      fr_append_text(&arena, &filled, fr_size_text(context, at[1] == '0' ? lhs : rhs));
      at += 2;
      continue;
    }
    FR_PUSH(&arena, filled, *at);
    if (*at == '{')
      valid = *++at == '{';
  }
  FR_PUSH(&arena, filled, '\0');
  const char *text = fr_format(context, "%s", filled.items);
  fr_arena_release(&arena);
  return valid ? text : NULL;
}

MlirOperation fr_emit_check(fr_builder *b, const char *subject, const fr_requirement *requirement) {
  MlirContext context = b->context;
  bool equal = requirement->relation == FR_IS_EQUAL;
  const char *relation = fr_format(context, "%s %s %s", fr_size_text(context, requirement->lhs),
                                   equal ? "==" : "<=", fr_size_text(context, requirement->rhs));
  const char *message = fr_format(context, "%s: %s (needs %s)", subject, requirement->message,
                                  fr_escape_braces(context, relation));
  MlirAttribute error = {0};
  if (requirement->code == FR_CODE_INDEX)
    error = fr_string_attr(context, "index");
  return fr_create(
      b, "graph.check",
      (fr_op_spec){.attrs =
                       FR_ATTRS({"lhs", fr_sizes_attr(context, &requirement->lhs, 1)},
                                {"predicate", fr_string_attr(context, equal ? "eq" : "le")},
                                {"rhs", fr_sizes_attr(context, &requirement->rhs, 1)},
                                {"message", fr_string_attr(context, message)}, {"error", error})});
}

void fr_facts_add_requirement(fr_facts *facts, const fr_requirement *requirement) {
  fr_facts_add(facts, requirement->lhs, requirement->rhs);
  if (requirement->relation == FR_IS_EQUAL)
    fr_facts_add(facts, requirement->rhs, requirement->lhs);
}
