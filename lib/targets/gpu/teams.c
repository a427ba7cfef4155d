// A row's ops, as a member of its team runs them.
#include "lib/targets/gpu/teams.h"

typedef struct kept_step {
  fr_team *team;
  size_t number;
} kept_step;

static const fr_revisit *kept_revisit(const fr_team *team, MlirOperation op) {
  const fr_revisit *revisit = fr_map_get(&team->plan->revisits, op.ptr);
  return revisit && revisit->is_kept ? revisit : NULL;
}

// An element is loaded once, and stored only by the last store to it.
static bool use_kept_element(fr_emitter *e, MlirOperation op) {
  const kept_step *step = e->interceptor;
  const fr_revisit *revisit = kept_revisit(step->team, op);
  if (!revisit)
    return false;
  MlirValue *steps = fr_map_get(&step->team->kept, revisit);
  if (!steps) {
    steps = FR_NEW(e->arena, MlirValue, FR_MOST_KEPT_STEPS);
    fr_map_put(e->arena, &step->team->kept, revisit, steps);
  }
  MlirValue *kept = &steps[step->number];
  if (!fr_result_count(op)) {
    *kept = fr_in_all_lanes(e, fr_operand(op, 0));
    return op.ptr != revisit->last_store.ptr;
  }
  if (kept->ptr) {
    fr_bind_all_lanes(e, fr_result(op, 0), *kept);
  } else {
    fr_emit_plainly(e, op);
    *kept = fr_in_all_lanes(e, fr_result(op, 0));
  }
  return true;
}

static bool has_kept_elements(const fr_team *team, MlirOperation loop) {
  FR_FOR_EACH_OP(op, fr_body(loop, 0)) {
    if (kept_revisit(team, op))
      return true;
  }
  return false;
}

static fr_partial emit_position(fr_emitter *e, MlirOperation loop, fr_partial partial) {
  if (fr_result_count(loop))
    return fr_emit_reduce_step(e, loop, partial);
  fr_emit_block(e, fr_body(loop, 0));
  return partial;
}

static fr_partial emit_kept_step(fr_emitter *e, kept_step step, MlirOperation loop,
                                 const fr_box *box, fr_partial partial) {
  const fr_team *team = step.team;
  e = fr_nested_emitter(e, e->b);
  e->intercept = use_kept_element;
  e->interceptor = &step;
  fr_builder *b = &e->b;
  MlirValue count = box->extents[0];
  MlirValue number =
      fr_index_add(b, team->first, fr_index_scale(b, team->step, (int64_t)step.number));
  bool is_full =
      fr_extent_or(team->step, FR_MAX_SIZE) * ((int64_t)step.number + 1) <= fr_extent_or(count, 0);
  e->active =
      fr_both(b, team->exists, is_full ? (MlirValue){0} : fr_cmpi(b, FR_SLT, number, count));
  fr_enter_box(e, box, number, NULL);
  fr_partial next = emit_position(e, loop, partial);
  return e->active.ptr ? fr_choose_partial(b, e->active, next, partial) : next;
}

static fr_partial emit_stretch(fr_emitter *e, const fr_team *team, MlirOperation loop,
                               const fr_box *box, MlirValue begin, MlirValue end,
                               fr_partial partial) {
  fr_carried carried =
      fr_result_count(loop) ? fr_carry_partial(loop, &partial) : FR_NOTHING_CARRIED;
  fr_emitter *step = fr_open_steps(e, begin, end, team->step, carried);
  step->intercept = NULL;
  fr_enter_box(step, box, fr_counter_of(step), NULL);
  partial = emit_position(step, loop, partial);
  fr_close_loops(e, step, carried);
  return partial;
}

// The member's positions from `begin` on.
static fr_partial emit_steps(fr_emitter *e, const fr_team *team, MlirOperation loop,
                             const fr_box *box, MlirValue begin, fr_partial partial) {
  fr_builder *b = &e->b;
  MlirValue end = fr_box_count(b, box);
  int64_t count = fr_extent_or(end, INT64_MAX);
  if (fr_extent_or(begin, 0) >= count)
    return partial;
  if (team->exists.ptr)
    end = fr_select(b, team->exists, end, fr_const_index(b, 0));
  begin = fr_index_add(b, begin, team->first);
  if (!fr_result_count(loop) || !fr_is_float_sum(loop) ||
      count / fr_extent_or(team->step, 1) <= FR_MOST_PLAIN_STEPS)
    return emit_stretch(e, team, loop, box, begin, end, partial);

  MlirValue length = fr_index_scale(b, team->step, FR_STRETCH_STEPS);
  fr_carried carried = fr_carry_partial(loop, &partial);
  fr_emitter *each = fr_open_stretches(e, &begin, &end, length, carried);
  b = &each->b;
  fr_partial own = {{fr_const_float(b, fr_type(partial.parts[0]), 0)}};
  own = emit_stretch(each, team, loop, box, begin, end, own);
  partial = fr_merge_partials(b, loop, partial, own);
  fr_close_loops(e, each, carried);
  return partial;
}

fr_partial fr_emit_share(fr_emitter *e, fr_team *team, MlirOperation loop) {
  fr_builder *b = &e->b;
  size_t counter = fr_shared_counter(team->plan, loop);
  unsigned lanes = team->lanes;
  fr_box box = fr_box_of(e, loop, counter, lanes);
  fr_partial partial = {0};
  if (fr_result_count(loop))
    partial = fr_empty_partial(b, loop, lanes * e->lanes);
  int64_t kept = has_kept_elements(team, loop) ? team->kept_steps : 0;
  for (size_t i = 0; i < (size_t)kept; i++)
    partial = emit_kept_step(e, (kept_step){team, i}, loop, &box, partial);
  partial = emit_steps(e, team, loop, &box, fr_index_scale(b, team->step, kept), partial);
  if (lanes == 1)
    return partial;

  if (fr_result_count(loop))
    partial = fr_narrow_partial(b, loop, partial, lanes, 1);
  // After a row whose length is no multiple of the lanes, the next would not be aligned.
  if (team->plan->loop->rank || box.rank > 1) {
    FR_PUSH(e->arena, *team->whole, fr_uniform_index(e, fr_operand(loop, counter)));
    return partial;
  }
  fr_box singly = fr_box_of(e, loop, counter, 1);
  return emit_steps(e, team, loop, &singly, fr_index_scale(b, box.extents[0], lanes), partial);
}

fr_emitter *fr_open_leader(fr_emitter *e, const fr_team *team, MlirValue first) {
  MlirValue is_first = fr_cmpi(&e->b, FR_EQ, first, fr_const_index(&e->b, 0));
  fr_emitter *leader = fr_open_if(e, fr_both(&e->b, team->exists, is_first));
  leader->intercept = NULL;
  return leader;
}

static void emit_by_leader(fr_emitter *e, const fr_team *team, MlirOperation op) {
  if (team->plan->needs_barriers)
    fr_emit_barrier(&e->b);
  fr_emitter *leader = fr_open_leader(e, team, team->first);
  fr_emit_plainly(leader, op);
  fr_close_loops(e, leader, FR_NOTHING_CARRIED);
}

static void emit_shared_loop(fr_emitter *e, fr_team *team, MlirOperation op) {
  if (team->plan->needs_barriers)
    fr_emit_barrier(&e->b);
  if (fr_op_is(op, "kernel.ordered")) {
    fr_emit_scan(e, team, op, (fr_scan_part){0});
    return;
  }
  fr_partial own = fr_emit_share(e, team, op);
  if (fr_result_count(op))
    fr_bind_reduced(e, op, fr_merge_team(e, team, op, own));
}

static bool emit_for_team(fr_emitter *e, MlirOperation op) {
  fr_team *team = e->interceptor;
  if (fr_op_is(op, "kernel.scratch")) {
    MlirValue memory = fr_result(op, 0);
    fr_bind_uniform(e, memory, fr_emit(&e->b, "kernel.shared", fr_type(memory), FR_NO_VALUES));
    return true;
  }
  if (fr_is_shared_loop(team->plan, op))
    emit_shared_loop(e, team, op);
  else if (fr_op_is(op, "kernel.store") ||
           (fr_op_is(op, "kernel.ordered") && !fr_has_shared_loop(team->plan, op)))
    emit_by_leader(e, team, op);
  else
    return false;
  if (team->plan->needs_barriers)
    fr_emit_barrier(&e->b);
  return true;
}

void fr_work_as_team(fr_emitter *e, fr_team *team) {
  e->intercept = emit_for_team;
  e->interceptor = team;
}
