// Loops inside one task.
#include "lib/targets/lanes/lanes.h"

int64_t fr_next_multiple(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

size_t fr_cut_spans(fr_emitter *e, MlirValue begin, MlirValue end, unsigned lanes, unsigned unroll,
                    fr_span spans[2]) {
  fr_builder *b = &e->b;
  MlirValue length = fr_index_sub(b, end, begin);
  int64_t count = -1, step = (int64_t)lanes * unroll;
  bool is_static = fr_match_int(length, &count);
  bool is_ragged = !is_static || count % lanes != 0;
  // A short loop may still be one step of fewer registers.
  if (count == 2 * (int64_t)lanes && unroll > 2) {
    unroll = 2;
    step = count;
  }
  if (is_static && count % step == 0) {
    spans[0] = (fr_span){begin, end, lanes * unroll, false};
    return 1;
  }
  // Mask registers cost next to nothing, and a long body is better compiled once.
  if ((is_static && count < step) || (unroll == 1 && e->cpu->has_mask_registers)) {
    spans[0] = (fr_span){begin, end, lanes, is_ragged};
    return 1;
  }
  length = fr_index_max(b, length, fr_const_index(b, 0));
  MlirValue steps = fr_index_div(b, length, fr_const_index(b, step));
  MlirValue middle = fr_index_add(b, begin, fr_index_scale(b, steps, step));
  spans[0] = (fr_span){begin, middle, lanes * unroll, false};
  spans[1] = (fr_span){middle, end, lanes, is_ragged};
  return 2;
}

fr_emitter *fr_open_steps(fr_emitter *e, MlirValue begin, MlirValue end, MlirValue step,
                          fr_carried carried) {
  fr_loop loop = fr_for(&e->b, begin, end, step, (fr_values){carried.items, carried.count});
  for (size_t i = 0; i < carried.count; i++)
    carried.items[i] = fr_loop_carried(&loop, i);
  return fr_nested_emitter(e, loop.body);
}

fr_emitter *fr_open_span(fr_emitter *e, MlirValue counter, fr_span span, fr_carried carried) {
  MlirValue step = fr_const_index(&e->b, span.lanes);
  fr_emitter *body = fr_open_steps(e, span.begin, span.end, step, carried);
  MlirValue first = fr_counter_of(body);
  fr_bind_positions(body, counter, first, span.lanes);
  if (span.is_masked)
    body->mask = fr_first_lanes(&body->b, fr_index_sub(&body->b, span.end, first), span.lanes);
  return body;
}

fr_emitter *fr_open_range(fr_emitter *e, MlirValue end, fr_carried carried) {
  fr_span span = {fr_const_index(&e->b, 0), end, 1, false};
  return fr_open_span(e, (MlirValue){0}, span, carried);
}

MlirValue fr_counter_of(const fr_emitter *body) { return fr_argument(body->b.block, 0); }

fr_span fr_whole_counter(fr_emitter *e, MlirOperation loop, size_t counter) {
  MlirValue begin = fr_const_index(&e->b, 0);
  return (fr_span){begin, fr_uniform_index(e, fr_operand(loop, counter)), 1, false};
}

fr_emitter *fr_open_counters(fr_emitter *e, MlirOperation loop, size_t count, fr_carried carried) {
  e = fr_nested_emitter(e, e->b);
  for (size_t i = 0; i < count; i++)
    e = fr_open_span(e, fr_argument(fr_body(loop, 0), i), fr_whole_counter(e, loop, i), carried);
  return e;
}

void fr_close_loops(const fr_emitter *e, fr_emitter *inner, fr_carried carried) {
  fr_builder b = inner->b;
  while (b.block.ptr != e->b.block.ptr) {
    fr_yield(&b, (fr_values){carried.items, carried.count});
    MlirOperation loop = mlirBlockGetParentOperation(b.block);
    for (size_t i = 0; i < carried.count; i++)
      carried.items[i] = fr_result(loop, i);
    b.block = mlirOperationGetBlock(loop);
  }
}

void fr_emit_in_lanes(fr_emitter *e, MlirOperation loop, size_t counter,
                      const fr_estimate *estimate, MlirValue begin, MlirValue end) {
  fr_span spans[2];
  size_t count = fr_cut_spans(e, begin, end, estimate->lanes, fr_choose_unroll(estimate), spans);
  for (size_t i = 0; i < count; i++) {
    fr_emitter *body =
        fr_open_span(e, fr_argument(fr_body(loop, 0), counter), spans[i], FR_NOTHING_CARRIED);
    fr_emit_block(body, fr_body(loop, 0));
    fr_close_loops(e, body, FR_NOTHING_CARRIED);
  }
}

bool fr_has_own_lanes(fr_emitter *e, MlirOperation loop, fr_estimate *estimate) {
  size_t rank = fr_argument_count(fr_body(loop, 0));
  return e->cpu && e->lanes == 1 && rank &&
         fr_choose_lanes(e->arena, e->cpu, loop, rank - 1, estimate) != SIZE_MAX;
}

void fr_emit_parallel(fr_emitter *e, MlirOperation op) {
  size_t rank = fr_argument_count(fr_body(op, 0));
  fr_estimate estimate;
  bool in_lanes = fr_has_own_lanes(e, op, &estimate);
  fr_emitter *inner = fr_open_counters(e, op, rank - in_lanes, FR_NOTHING_CARRIED);
  if (in_lanes) {
    fr_span last = fr_whole_counter(inner, op, rank - 1);
    fr_emit_in_lanes(inner, op, rank - 1, &estimate, last.begin, last.end);
  } else {
    fr_emit_block(inner, fr_body(op, 0));
  }
  fr_close_loops(e, inner, FR_NOTHING_CARRIED);
}

void fr_emit_ordered(fr_emitter *e, MlirOperation op) {
  MlirBlock body = fr_body(op, 0);
  fr_value_list sums = {0};
  FR_FOR_EACH_OP(inner, body) {
    if (!fr_op_is(inner, "kernel.prefix_sum"))
      continue;
    MlirType type = fr_lanes_type(fr_type(fr_result(inner, 0)), e->lanes);
    bool is_float = mlirTypeIsAFloat(fr_element_type(type));
    // Minus zero leaves the first element as it is, sign and all.
    FR_PUSH(e->arena, sums,
            is_float ? fr_const_float(&e->b, type, -0.0) : fr_const_int(&e->b, type, 0));
  }

  fr_carried carried = {sums.items, sums.count};
  fr_emitter *step = fr_open_counters(e, op, fr_argument_count(body), carried);
  size_t next = 0;
  FR_FOR_EACH_OP(inner, body) {
    if (!fr_op_is(inner, "kernel.prefix_sum") || next == sums.count) {
      fr_emit_op(step, inner);
      continue;
    }
    MlirValue *sum = &sums.items[next++], value = fr_in_all_lanes(step, fr_operand(inner, 0));
    bool is_float = mlirTypeIsAFloat(fr_element_type(fr_type(value)));
    *sum = fr_binary(&step->b, is_float ? "arith.addf" : "arith.addi", *sum, value);
    fr_bind_all_lanes(step, fr_result(inner, 0), *sum);
  }
  fr_close_loops(e, step, carried);
}
