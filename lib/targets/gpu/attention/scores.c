// What can be known about a score beforehand: which keys it hides, and by what it is scaled.
#include "lib/targets/gpu/attention/attention.h"

#include <math.h>

enum { DEEPEST = 6 };

// `keys` times the key, `queries` times the query, and the terms of `rest`.
typedef struct sum {
  fr_arena *arena;
  MlirValue key, query;
  int keys, queries;
  fr_horizon rest;
} sum;

// Sizes and positions are below 2^56, so a few of them add up in 64 bits as true integers do.
static bool add_to_sum(sum *s, MlirValue value, int sign, int depth) {
  MlirOperation op = fr_definer(value);
  int64_t constant;
  if (value.ptr == s->key.ptr || value.ptr == s->query.ptr) {
    *(value.ptr == s->key.ptr ? &s->keys : &s->queries) += sign;
    return true;
  }
  if (fr_width_bits(fr_type(value)) != 64 || !depth)
    return false;
  if (fr_match_int(value, &constant)) {
    bool is_small = constant >= -FR_MAX_SIZE && constant <= FR_MAX_SIZE;
    s->rest.constant += is_small ? sign * constant : 0;
    return is_small;
  }
  if (fr_op_is(op, "kernel.rebind"))
    return add_to_sum(s, fr_operand(op, 0), sign, depth - 1);
  if (fr_op_is(op, "arith.addi") || fr_op_is(op, "arith.subi"))
    return add_to_sum(s, fr_operand(op, 0), sign, depth - 1) &&
           add_to_sum(s, fr_operand(op, 1), fr_op_is(op, "arith.addi") ? sign : -sign, depth - 1);
  if (!mlirTypeIsAIndex(fr_type(value)) || s->rest.term_count == FR_MOST_HORIZON_TERMS ||
      fr_depends_on(s->arena, value, s->key) || fr_depends_on(s->arena, value, s->query))
    return false;
  s->rest.terms[s->rest.term_count++] = (struct fr_signed_term){value, sign};
  return true;
}

static bool match_comparison(sum s, MlirValue test, bool shows_when, fr_horizon *out) {
  MlirOperation op = fr_definer(test);
  int64_t predicate = mlirIntegerAttrGetValueInt(fr_get_attr(op, "predicate"));
  if (predicate < FR_SLT || predicate > FR_SGE)
    return false;
  // A key is shown where the larger side, less the smaller, less the key's own share, exceeds it.
  bool is_less = (predicate == FR_SLT || predicate == FR_SLE) == shows_when;
  s.rest.constant = (predicate == FR_SLE || predicate == FR_SGE) == shows_when;
  if (!add_to_sum(&s, fr_operand(op, is_less), 1, DEEPEST) ||
      !add_to_sum(&s, fr_operand(op, !is_less), -1, DEEPEST) || s.keys != -1 || s.queries < 0 ||
      s.queries > 1)
    return false;
  *out = s.rest;
  out->test = test;
  out->shows_when = shows_when;
  out->follows_query = s.queries;
  return true;
}

static bool find_horizon(const sum *empty, MlirValue test, bool shows_when, int depth,
                         fr_horizon *out) {
  MlirOperation op = fr_definer(test);
  int64_t constant;
  if (fr_op_is(op, "arith.cmpi"))
    return match_comparison(*empty, test, shows_when, out);
  if (depth && fr_op_is(op, "arith.xori") && fr_match_int(fr_operand(op, 1), &constant))
    return find_horizon(empty, fr_operand(op, 0), shows_when != (constant != 0), depth - 1, out);
  return depth && fr_op_is(op, shows_when ? "arith.andi" : "arith.ori") &&
         (find_horizon(empty, fr_operand(op, 0), shows_when, depth - 1, out) ||
          find_horizon(empty, fr_operand(op, 1), shows_when, depth - 1, out));
}

// NaN unless it is a constant.
static double constant_of(MlirValue value) {
  MlirOperation op = fr_definer(value);
  return fr_op_is(op, "arith.constant") ? mlirFloatAttrGetValueDouble(fr_get_attr(op, "value"))
                                        : NAN;
}

static bool is_used_once(MlirValue value) {
  return !mlirOpOperandGetNextUse(mlirValueGetFirstUse(value)).ptr;
}

fr_score_form fr_describe_score(fr_arena *arena, const fr_attention *a) {
  fr_score_form form = {.scale = 1};
  sum empty = {.arena = arena,
               .key = a->key_counter,
               .query = fr_argument(fr_body(a->parallel, 0), a->query)};
  MlirValue score = a->score;
  for (MlirOperation op; fr_op_is(op = fr_definer(score), "arith.select");) {
    bool shows_when = constant_of(fr_operand(op, 2)) == -INFINITY;
    if (!shows_when && constant_of(fr_operand(op, 1)) != -INFINITY)
      return form;
    if (!form.horizon.test.ptr)
      find_horizon(&empty, fr_operand(op, 0), shows_when, DEEPEST, &form.horizon);
    score = fr_operand(op, shows_when ? 1 : 2);
  }
  MlirOperation product = fr_definer(score);
  for (size_t side = 0; fr_op_is(product, "arith.mulf") && side < 2; side++) {
    double scale = constant_of(fr_operand(product, side));
    // Nothing else may see the product, which will lack its scale.
    if (fr_operand(product, !side).ptr == fr_result(a->dot, 0).ptr && scale > 0 && scale <= 1 &&
        is_used_once(score) && is_used_once(fr_result(a->dot, 0))) {
      form.scaled = score;
      form.scale = scale;
    }
  }
  form.is_bare = form.scaled.ptr || score.ptr == fr_result(a->dot, 0).ptr;
  return form;
}

MlirValue fr_visible_keys(fr_emitter *e, const fr_horizon *horizon, MlirValue query,
                          MlirValue keys) {
  if (!horizon->test.ptr)
    return keys;
  fr_builder *b = &e->b;
  MlirValue count = fr_const_index(b, horizon->constant);
  if (horizon->follows_query)
    count = fr_index_add(b, query, count);
  for (size_t i = 0; i < horizon->term_count; i++) {
    MlirValue term = fr_uniform_index(e, horizon->terms[i].value);
    count = (horizon->terms[i].sign > 0 ? fr_index_add : fr_index_sub)(b, count, term);
  }
  return fr_index_min(b, fr_index_max(b, count, fr_const_index(b, 0)), keys);
}
