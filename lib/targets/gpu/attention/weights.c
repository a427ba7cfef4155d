// The running softmax on fragments: from products to scores, and from scores to weights.
#include "lib/targets/gpu/attention/tiles.h"

#include <math.h>

// Past the end it repeats the last, so that a mask is read within bounds.
static MlirValue within(fr_builder *b, MlirValue position, MlirValue count, int64_t tile) {
  return fr_is_multiple(count, tile) ? position : fr_index_min(b, position, fr_plus(b, count, -1));
}

// `e` has the query bound. The score lacks the form's scale.
static MlirValue emit_score(fr_emitter *e, const fr_attending *k, MlirValue product, MlirValue key,
                            bool is_masked) {
  const fr_attention *a = k->t.a;
  e = fr_nested_emitter(e, e->b);
  fr_builder *b = &e->b;
  bool is_ragged = is_masked && !fr_is_multiple(k->t.keys, k->t.tiling->keys);
  fr_bind_uniform(e, a->key_counter,
                  is_ragged ? within(b, key, k->t.keys, k->t.tiling->keys) : key);
  fr_bind_uniform(e, k->form.scaled.ptr ? k->form.scaled : fr_result(a->dot, 0), product);
  const fr_horizon *horizon = &k->form.horizon;
  if (horizon->test.ptr && !is_masked)
    fr_bind_uniform(e, horizon->test, fr_const_int(b, fr_type(horizon->test), horizon->shows_when));
  MlirValue score = fr_in_all_lanes(e, a->score);
  if (!is_ragged)
    return score;
  MlirValue exists = fr_cmpi(b, FR_SLT, key, k->t.keys);
  return fr_select(b, exists, score, fr_const_float(b, fr_type(score), -INFINITY));
}

// The weights are about to be rounded to half floats, so the GPU's own exponential will do.
static MlirValue weight_of(fr_builder *b, const fr_attending *k, MlirValue score, MlirValue shift) {
  MlirValue gap = fr_binary(b, "arith.subf", score, shift);
  MlirValue scale = fr_const_float(b, fr_type(gap), k->form.scale * M_LOG2E);
  MlirAttribute roughly = mlirAttributeParseGet(b->context, fr_str("#arith.fastmath<afn>"));
  return fr_emit_with(b, "math.exp2", fr_type(gap),
                      FR_VALUES(fr_binary(b, "arith.mulf", gap, scale)),
                      FR_ATTRS({"fastmath", roughly}));
}

fr_place fr_sum_place(const fr_attending *k, size_t down, size_t across, size_t element) {
  fr_place place = fr_element_place(k->t.mma->sums, (int64_t)element);
  place.row += (int32_t)(down * FR_FRAGMENT_SIDE);
  place.column += (int32_t)((int64_t)across * k->t.mma->lines[FR_RHS]);
  return place;
}

// Turns one of the lane's rows of `products` into `weights`, which has all elements of each
// fragment in turn. Gives the factor for the row's sums so far.
static MlirValue weigh_row(fr_emitter *e, const fr_attending *k, size_t row, bool is_masked,
                           const MlirValue *products, MlirValue *weights) {
  fr_builder *b = &e->b;
  size_t down = row / k->rows, first = row % k->rows * k->run, count = k->rows * k->run;
  size_t across = fr_fragments_in(k, k->t.tiling->keys);
  MlirValue query = fr_plus(b, k->own.row, fr_sum_place(k, down, 0, first).row),
            peak = k->peaks[row];
  query = within(b, fr_index_add(b, k->first_query, query), k->t.queries, k->t.tiling->queries);
  MlirValue first_key = fr_index_add(b, fr_counter_of(e), k->own.column);
  fr_emitter *at = fr_nested_emitter(e, *b);
  fr_bind_uniform(at, fr_argument(fr_body(k->t.a->parallel, 0), k->t.a->query), query);
  for (size_t i = 0; i < across * k->run; i++) {
    size_t fragment = i / k->run, element = first + (i % k->run);
    MlirValue key = fr_plus(b, first_key, fr_sum_place(k, down, fragment, element).column);
    MlirValue product = fr_lane_at(b, products[fragment], (int64_t)element);
    MlirValue score = weights[(fragment * count) + element] =
        emit_score(at, k, product, key, is_masked);
    peak = fr_binary(b, "arith.maxnumf", peak, score);
  }
  peak = fr_across_row(b, k->t.mma, "arith.maxnumf", peak);
  MlirValue shift = fr_softmax_shift(b, peak), factor = weight_of(b, k, k->peaks[row], shift);
  k->peaks[row] = peak;
  k->totals[row] = fr_binary(b, "arith.mulf", k->totals[row], factor);
  for (size_t i = 0; i < across * k->run; i++) {
    MlirValue *weight = &weights[(i / k->run * count) + first + (i % k->run)];
    *weight = weight_of(b, k, *weight, shift);
    k->totals[row] = fr_binary(b, "arith.addf", k->totals[row], *weight);
  }
  return factor;
}

static MlirValue as_fragment(fr_builder *b, const fr_attending *k, const MlirValue *elements) {
  return fr_emit(b, "vector.from_elements", fr_sums_type(b->context, k->t.mma),
                 (fr_values){elements, k->rows * k->run});
}

void fr_scale_sums(fr_builder *b, const fr_attending *k, const MlirValue *factors) {
  size_t across = fr_fragments_in(k, k->width);
  for (size_t down = 0; down < k->down; down++) {
    MlirValue elements[1 << FR_MOST_ELEMENT_BITS], *sums = k->state.items + (down * across);
    for (size_t i = 0; i < k->rows * k->run; i++)
      elements[i] = factors[(down * k->rows) + (i / k->run)];
    MlirValue spread = as_fragment(b, k, elements);
    for (size_t i = 0; i < across; i++)
      sums[i] = fr_binary(b, "arith.mulf", sums[i], spread);
  }
}

void fr_weigh_products(fr_emitter *e, const fr_attending *k, bool is_masked, MlirValue *products) {
  size_t across = fr_fragments_in(k, k->t.tiling->keys), count = k->rows * k->run;
  MlirValue *factors = FR_NEW(e->arena, MlirValue, k->down * k->rows);
  MlirValue *weights = FR_NEW(e->arena, MlirValue, across * count);
  for (size_t down = 0; down < k->down; down++, products += across) {
    for (size_t row = down * k->rows; row < (down + 1) * k->rows; row++)
      factors[row] = weigh_row(e, k, row, is_masked, products, weights);
    for (size_t i = 0; i < across; i++)
      products[i] = as_fragment(&e->b, k, weights + (i * count));
  }
  fr_scale_sums(&e->b, k, factors);
}
