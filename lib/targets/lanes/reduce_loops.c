// The loops of a reduction inside one task. The order of a sum depends on the sizes and the CPU
// alone.
//
// A running float sum loses more of each term the larger it grows: a million equal terms are off by
// 1%. So a long sum adds up stretches, and each of its inner loops, apart from the rest.
#include "lib/targets/lanes/lanes.h"

#include <math.h>

typedef struct reduction {
  MlirOperation op;
  size_t rank;
  const fr_span *first;
  unsigned lanes;
  unsigned unroll; // 0 unless the last counter runs over the lanes
  bool is_long_sum;
} reduction;

static fr_partial emit_counters(fr_emitter *e, const reduction *r, size_t counter,
                                fr_partial partial);

static double steps_in(fr_span span) {
  int64_t begin, end;
  return fr_match_index(span.begin, &begin) && fr_match_index(span.end, &end)
             ? (double)(end - begin) / span.lanes
             : INFINITY;
}

static fr_span span_of(fr_emitter *e, const reduction *r, size_t counter) {
  return r->first && !counter ? *r->first : fr_whole_counter(e, r->op, counter);
}

static fr_partial emit_span(fr_emitter *e, const reduction *r, size_t counter, fr_span span,
                            fr_partial partial) {
  fr_carried carried = fr_carry_partial(r->op, &partial);
  fr_emitter *body = fr_open_span(e, fr_argument(fr_body(r->op, 0), counter), span, carried);
  bool is_apart = r->is_long_sum && counter + 1 < r->rank;
  fr_partial next = emit_counters(body, r, counter + 1,
                                  is_apart ? fr_empty_partial(&body->b, r->op, r->lanes) : partial);
  if (is_apart)
    next = fr_merge_partials(&body->b, r->op, partial, next);
  partial = span.is_masked ? fr_choose_partial(&body->b, body->mask, next, partial) : next;
  fr_close_loops(e, body, carried);
  return partial;
}

fr_emitter *fr_open_stretches(fr_emitter *e, MlirValue *begin, MlirValue *end, MlirValue length,
                              fr_carried carried) {
  fr_emitter *each = fr_open_steps(e, *begin, *end, length, carried);
  *begin = fr_counter_of(each);
  *end = fr_index_min(&each->b, fr_index_add(&each->b, *begin, length), *end);
  return each;
}

static fr_partial emit_stretches(fr_emitter *e, const reduction *r, size_t counter, fr_span span,
                                 fr_partial partial) {
  if (!r->is_long_sum || steps_in(span) <= FR_MOST_PLAIN_STEPS)
    return emit_span(e, r, counter, span, partial);
  MlirValue length = fr_const_index(&e->b, (int64_t)FR_STRETCH_STEPS * span.lanes);
  fr_carried carried = fr_carry_partial(r->op, &partial);
  fr_emitter *each = fr_open_stretches(e, &span.begin, &span.end, length, carried);
  fr_builder *b = &each->b;
  fr_partial own = fr_empty_partial(b, r->op, span.lanes > 1 ? span.lanes : r->lanes);
  own = emit_span(each, r, counter, span, own);
  partial = fr_merge_partials(b, r->op, partial, own);
  fr_close_loops(e, each, carried);
  return partial;
}

static fr_partial emit_in_lanes(fr_emitter *e, const reduction *r, fr_span whole,
                                fr_partial partial) {
  fr_span spans[2];
  size_t last = r->rank - 1;
  size_t count = fr_cut_spans(e, whole.begin, whole.end, r->lanes, r->unroll, spans);
  if (spans[0].lanes == r->lanes) {
    partial = emit_stretches(e, r, last, spans[0], partial);
  } else {
    fr_partial wide = fr_empty_partial(&e->b, r->op, spans[0].lanes);
    wide = emit_stretches(e, r, last, spans[0], wide);
    wide = fr_narrow_partial(&e->b, r->op, wide, spans[0].lanes, r->lanes);
    bool is_empty = !last || r->is_long_sum;
    partial = is_empty ? wide : fr_merge_partials(&e->b, r->op, partial, wide);
  }
  return count > 1 ? emit_span(e, r, last, spans[1], partial) : partial;
}

static fr_partial emit_counters(fr_emitter *e, const reduction *r, size_t counter,
                                fr_partial partial) {
  if (counter == r->rank)
    return fr_emit_reduce_step(e, r->op, partial);
  fr_span span = span_of(e, r, counter);
  return r->unroll && counter + 1 == r->rank ? emit_in_lanes(e, r, span, partial)
                                             : emit_stretches(e, r, counter, span, partial);
}

bool fr_is_float_sum(MlirOperation reduce) {
  return fr_reduction_of(reduce)->combine == FR_COMBINE_ADD &&
         mlirTypeIsAFloat(fr_element_type(fr_type(fr_reduced_value(reduce))));
}

static bool is_long_sum(const reduction *r) {
  double steps = r->unroll ? 1.0 / (r->lanes * r->unroll) : 1;
  for (size_t i = 0; i < r->rank; i++) {
    int64_t extent;
    steps *= fr_match_index(fr_operand(r->op, i), &extent) ? (double)extent : INFINITY;
  }
  return fr_is_float_sum(r->op) && steps > FR_MOST_PLAIN_STEPS;
}

fr_partial fr_emit_partial(fr_emitter *e, MlirOperation reduce, const fr_span *first) {
  reduction r = {reduce, fr_argument_count(fr_body(reduce, 0)), first, e->lanes, 0, false};
  fr_estimate estimate;
  if (fr_has_own_lanes(e, reduce, &estimate)) {
    r.lanes = estimate.lanes;
    r.unroll = fr_reduction_of(reduce)->gives_position ? 1 : fr_choose_unroll(&estimate);
  }
  r.is_long_sum = is_long_sum(&r);
  fr_partial partial = fr_empty_partial(&e->b, reduce, r.lanes);
  partial = emit_counters(fr_nested_emitter(e, e->b), &r, 0, partial);
  return r.unroll ? fr_narrow_partial(&e->b, reduce, partial, r.lanes, 1) : partial;
}
