// Attention for one query at a time, as in decoding. Lanes run along the depth for each product,
// along the keys for the softmax, and along the columns for the sums.
#include "lib/targets/cpu/attention.h"

#include <math.h>

enum { KEYS = 256, MOST_VECTORS = 8 };

typedef struct task {
  const fr_attention *a;
  MlirType type;
  MlirValue weights, sums; // scratch
  MlirValue first_key, keys;
} task;

static fr_emitter *open_keys(fr_emitter *e, const task *t, unsigned lanes, fr_carried carried) {
  fr_span span = {fr_const_index(&e->b, 0), t->keys, lanes, lanes > 1};
  fr_emitter *each = fr_open_span(e, (MlirValue){0}, span, carried);
  MlirValue key = fr_index_add(&each->b, t->first_key, fr_counter_of(each));
  fr_bind_positions(each, t->a->key_counter, key, lanes);
  return each;
}

static void emit_dots(fr_emitter *e, const task *t) {
  fr_emitter *each = open_keys(e, t, 1, FR_NOTHING_CARRIED);
  MlirValue dot = fr_in_all_lanes(each, fr_result(t->a->dot, 0));
  fr_kernel_store(&each->b, dot, t->weights, fr_counter_of(each), (MlirValue){0});
  fr_close_loops(e, each, FR_NOTHING_CARRIED);
}

// Gives the peak so far.
static MlirValue emit_scores(fr_emitter *e, const task *t, MlirValue peak) {
  const fr_attention *a = t->a;
  MlirValue peaks = fr_splat(&e->b, peak, a->lanes), none = {0};
  fr_carried carried = {&peaks, 1};
  fr_emitter *each = open_keys(e, t, a->lanes, carried);
  fr_builder *b = &each->b;
  if (a->dot.ptr)
    fr_bind_all_lanes(each, fr_result(a->dot, 0),
                      fr_kernel_load(b, t->type, t->weights, fr_counter_of(each), each->mask));
  MlirValue scores = fr_in_all_lanes(each, a->score);
  scores = fr_select(b, each->mask, scores, fr_const_float(b, t->type, -INFINITY));
  fr_kernel_store(b, scores, t->weights, fr_counter_of(each), none);
  peaks = fr_higher(b, scores, peaks);
  fr_close_loops(e, each, carried);
  for (unsigned lanes = a->lanes; lanes > 1; lanes /= 2) {
    MlirValue lower = fr_half_of(&e->b, peaks, false);
    peaks = fr_higher(&e->b, fr_half_of(&e->b, peaks, true), lower);
  }
  return fr_lane_at(&e->b, peaks, 0);
}

// Gives the sum of the block's weights.
static MlirValue emit_weights(fr_emitter *e, const task *t, MlirValue shift) {
  unsigned count = t->a->lanes;
  MlirValue shifts = fr_splat(&e->b, shift, count), totals = fr_const_float(&e->b, t->type, 0);
  fr_carried carried = {&totals, 1};
  fr_emitter *each = open_keys(e, t, count, carried);
  fr_builder *b = &each->b;
  MlirValue none = {0}, scores = fr_kernel_load(b, t->type, t->weights, fr_counter_of(each), none);
  MlirValue weights = fr_weight_of(b, scores, shifts);
  fr_kernel_store(b, weights, t->weights, fr_counter_of(each), none);
  totals = fr_binary(b, "arith.addf", totals, weights);
  fr_close_loops(e, each, carried);
  for (; count > 1; count /= 2) {
    MlirValue lower = fr_half_of(&e->b, totals, false);
    totals = fr_binary(&e->b, "arith.addf", lower, fr_half_of(&e->b, totals, true));
  }
  return fr_lane_at(&e->b, totals, 0);
}

// The columns from `first` on, as many as the registers take.
static void emit_sums(fr_emitter *e, const task *t, int64_t first, MlirValue factor) {
  const fr_attention *a = t->a;
  fr_builder *b = &e->b;
  MlirValue sums[MOST_VECTORS], columns[MOST_VECTORS], none = {0};
  fr_carried carried = {sums, 0};
  for (int64_t at = first; at < a->width && carried.count < MOST_VECTORS; at += a->lanes) {
    columns[carried.count] = fr_const_index(b, at);
    MlirValue earlier = fr_kernel_load(b, t->type, t->sums, columns[carried.count], none);
    sums[carried.count++] = fr_binary(b, "arith.mulf", earlier, fr_splat(b, factor, a->lanes));
  }
  fr_emitter *each = open_keys(e, t, 1, carried);
  b = &each->b;
  MlirValue weight = fr_kernel_load(b, fr_type(a->score), t->weights, fr_counter_of(each), none);
  weight = fr_splat(b, weight, a->lanes);
  for (size_t i = 0; i < carried.count; i++) {
    int64_t left = a->width - first - (int64_t)i * a->lanes;
    MlirValue mask = left < a->lanes ? fr_first_lanes(b, fr_const_index(b, left), a->lanes) : none;
    MlirValue values =
        fr_along_lanes(each, a->value, a->column_counter, columns[i], mask, a->lanes);
    sums[i] = fr_emit(b, "math.fma", t->type, FR_VALUES(weight, values, sums[i]));
  }
  fr_close_loops(e, each, carried);
  for (size_t i = 0; i < carried.count; i++)
    fr_kernel_store(&e->b, sums[i], t->sums, columns[i], none);
}

void fr_attend_by_rows(fr_emitter *e, const fr_attention *a) {
  enum { CYCLES_BESIDE_LOADS = 8 };
  MlirValue query, none = {0};
  e = fr_open_attention_grid(
      e, a, 1, CYCLES_BESIDE_LOADS + 2.0 * (double)(a->depth + a->width) / a->lanes, &query);
  fr_builder *b = &e->b;
  task t = {.a = a, .type = fr_lanes_type(fr_type(a->score), a->lanes)};
  t.weights = fr_attention_scratch(b, a, KEYS);
  t.sums = fr_attention_scratch(b, a, fr_padded_width(a));
  MlirValue zeros = fr_const_float(b, t.type, 0);
  for (int64_t at = 0; at < a->width; at += a->lanes)
    fr_kernel_store(b, zeros, t.sums, fr_const_index(b, at), none);

  MlirValue keys = fr_uniform_index(e, fr_operand(a->reduce, 0));
  fr_running_softmax state = fr_empty_softmax(b, fr_type(a->score));
  MlirValue carries[] = {state.peak, state.total}, shift;
  fr_carried carried = {carries, FR_COUNT(carries)};
  fr_emitter *block = fr_open_range(e, fr_index_ceildiv(b, keys, KEYS), carried);
  b = &block->b;
  t.keys = fr_part_of(b, keys, KEYS, fr_counter_of(block), &t.first_key);
  state = (fr_running_softmax){carries[0], carries[1]};
  if (a->dot.ptr)
    emit_dots(block, &t);
  MlirValue factor = fr_raise_peak(b, &state, emit_scores(block, &t, state.peak), &shift);
  carries[0] = state.peak;
  carries[1] = fr_binary(b, "arith.addf", state.total, emit_weights(block, &t, shift));
  for (int64_t first = 0; first < a->width; first += (int64_t)MOST_VECTORS * a->lanes)
    emit_sums(block, &t, first, factor);
  fr_close_loops(e, block, carried);

  b = &e->b;
  MlirValue divisor = fr_softmax_divisor(b, a->reduce, carries[1], keys);
  MlirValue scale = fr_binary(b, "arith.divf", fr_const_float(b, fr_type(divisor), 1), divisor);
  fr_emit_attention_results(e, a, t.sums, fr_const_index(b, 0), scale);
}
