// A loop with prefix sums, a team's worth of positions at a time.
#include "lib/targets/gpu/teams.h"

MlirValue fr_emit_scan(fr_emitter *e, fr_team *team, MlirOperation ordered, fr_scan_part part) {
  fr_builder *b = &e->b;
  MlirBlock body = fr_body(ordered, 0);
  fr_value_list sums = {0};
  FR_FOR_EACH_OP(op, body) {
    if (fr_op_is(op, "kernel.prefix_sum"))
      FR_PUSH(e->arena, sums,
              part.before.ptr ? part.before : fr_empty_sum(b, fr_type(fr_result(op, 0))));
  }
  fr_box box = fr_box_of(e, ordered, fr_shared_counter(team->plan, ordered), 1);
  MlirValue begin = fr_const_index(b, 0), end = fr_box_count(b, &box);
  if (part.number.ptr) {
    int64_t size = fr_extent_or(team->size, 1);
    MlirValue share = fr_index_scale(b, fr_index_ceildiv(b, end, part.count * size), size);
    begin = fr_index_min(b, fr_index_mul(b, part.number, share), end);
    end = fr_index_min(b, fr_index_add(b, begin, share), end);
  }

  fr_carried carried = {sums.items, sums.count};
  fr_emitter *step = fr_open_steps(e, begin, end, team->size, carried);
  step->intercept = NULL;
  b = &step->b;
  MlirValue number = fr_index_add(b, fr_counter_of(step), team->member);
  step->active = fr_both(b, team->exists, fr_cmpi(b, FR_SLT, number, end));
  fr_enter_box(step, &box, number, NULL);
  bool only_sums = part.number.ptr && !part.before.ptr;
  size_t next = 0;
  FR_FOR_EACH_OP(op, body) {
    if (!fr_op_is(op, "kernel.prefix_sum") || next == sums.count) {
      if (!only_sums || fr_result_count(op))
        fr_emit_op(step, op);
      continue;
    }
    MlirValue *sum = &sums.items[next++], value = fr_in_all_lanes(step, fr_operand(op, 0)), total;
    value = fr_select(b, step->active, value, fr_empty_sum(b, fr_type(value)));
    value = fr_scan_team(step, team, value, &total);
    fr_bind_uniform(step, fr_result(op, 0), fr_emit_sum(b, *sum, value));
    *sum = fr_emit_sum(b, *sum, total);
  }
  fr_close_loops(e, step, carried);
  return sums.count ? sums.items[0] : (MlirValue){0};
}
