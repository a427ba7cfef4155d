// What a run's loop must carry and stack, judging by the uses inside the run and after it.
#include "lib/passes/reroll/reroll.h"

// With more kinds of view of one series, the series itself is stacked.
enum { MAX_OUTPUTS_OF_SERIES = 4 };

typedef struct planner {
  const fr_run *run;
  fr_arena *arena;
  fr_outputs plan;
} planner;

fr_series *fr_series_read_by(const fr_run *run, const fr_outputs *outputs, int64_t column,
                             const fr_link *link) {
  int64_t producer = column - link->distance + fr_link_lag(run, column, link) * run->period;
  return &outputs->series[outputs->first_series[producer] + link->result];
}

static void list_series(planner *p) {
  const fr_run *run = p->run;
  p->plan.first_series = FR_NEW(p->arena, size_t, (size_t)run->period);
  for (int64_t column = 0; column < run->period; column++) {
    p->plan.first_series[column] = p->plan.series_count;
    p->plan.series_count += fr_result_count(fr_run_op(run, 0, column));
  }
  fr_series *next = p->plan.series = FR_NEW(p->arena, fr_series, p->plan.series_count);
  for (int64_t column = 0; column < run->period; column++)
    for (size_t result = 0; result < fr_result_count(fr_run_op(run, 0, column)); result++)
      *next++ = (fr_series){.column = column, .result = result};
  for (int64_t column = 0; column < run->period; column++)
    for (size_t i = 0; i < run->columns[column].links.count; i++) {
      const fr_link *link = &run->columns[column].links.items[i];
      if (link->kind != FR_PRODUCED)
        continue;
      int64_t lag = fr_link_lag(run, column, link);
      fr_series *series = fr_series_read_by(run, &p->plan, column, link);
      series->lag = lag > series->lag ? lag : series->lag;
    }
}

static bool is_in_run(const fr_run *run, MlirOperation user) {
  MlirBlock block = mlirOperationGetBlock(fr_run_op(run, 0, 0));
  while (!mlirBlockEqual(mlirOperationGetBlock(user), block))
    user = mlirOperationGetParentOperation(user);
  int64_t position = fr_position_of(run->sequence, user);
  return position >= run->start && position < run->start + run->steps * run->period;
}

static void find_escapes(planner *p, fr_escape escape, MlirValue value) {
  FR_FOR_EACH_USE(use, value) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    bool is_beside =
        mlirBlockEqual(mlirOperationGetBlock(user), mlirOperationGetBlock(fr_definer(escape.base)));
    if (is_beside && fr_is_passing_view(p->run->sequence, user)) {
      find_escapes(p, escape, fr_result(user, 0));
    } else if (!is_in_run(p->run, user)) {
      escape.slot = (fr_input_slot){user, mlirOpOperandGetOperandNumber(use)};
      FR_PUSH(p->arena, p->plan.escapes, escape);
    }
  }
}

// What to stack for an escape: the views that it reads, less the reshapes that come last.
static fr_output wanted_by(const fr_escape *escape) {
  fr_output output = {escape->series, .example = fr_slot_value(escape->slot)};
  while (!mlirValueEqual(output.example, escape->base) &&
         (fr_op_is(fr_definer(output.example), "graph.reshape") ||
          mlirShapedTypeGetRank(fr_type(output.example)) == FR_MAX_RANK))
    output.example = fr_peel_views(output.example, 1);
  while (!mlirValueEqual(fr_peel_views(output.example, output.views), escape->base))
    output.views++;
  return output;
}

static bool same_views(const fr_output *x, const fr_output *y) {
  for (size_t i = 0; x->views == y->views && i < x->views; i++) {
    MlirOperation first = fr_definer(fr_peel_views(x->example, i));
    MlirOperation second = fr_definer(fr_peel_views(y->example, i));
    if (!fr_same_but_for_starts(first, second) ||
        !mlirAttributeEqual(fr_get_attr(first, "starts"), fr_get_attr(second, "starts")))
      return false;
  }
  return x->views == y->views;
}

// Stacking along the axis that a concat joins spares a transpose.
static int64_t best_axis(const fr_escape *escape, MlirValue stacked) {
  if (!fr_op_is(escape->slot.owner, "graph.concat"))
    return 0;
  int64_t axis = fr_get_int(escape->slot.owner, "axis");
  return axis <= mlirShapedTypeGetRank(fr_type(stacked)) ? axis : 0;
}

// With `whole`, the series itself is stacked. False if there are too many kinds of view.
static bool assign_outputs(planner *p, fr_escape *escapes, size_t count, bool whole) {
  size_t first = p->plan.stacked.count;
  for (fr_escape *escape = escapes; escape < escapes + count; escape++) {
    if (escape->output < 0)
      continue;
    fr_output wanted =
        whole ? (fr_output){escape->series, .example = escape->base} : wanted_by(escape);
    size_t index = first;
    while (index < p->plan.stacked.count && !same_views(&p->plan.stacked.items[index], &wanted))
      index++;
    if (index == first + MAX_OUTPUTS_OF_SERIES) {
      p->plan.stacked.count = first;
      return false;
    }
    wanted.axis = best_axis(escape, wanted.example);
    if (index == p->plan.stacked.count)
      FR_PUSH(p->arena, p->plan.stacked, wanted);
    escape->output = (int64_t)index;
  }
  for (fr_escape *escape = escapes; !whole && escape < escapes + count; escape++)
    if (escape->output >= 0)
      escape->base = wanted_by(escape).example;
  return true;
}

static void plan_series(planner *p, fr_series *series) {
  const fr_run *run = p->run;
  size_t first = p->plan.escapes.count;
  int64_t first_carried = run->steps - (series->lag ? series->lag : 1), needed_steps = 0;
  for (int64_t step = 0; step < run->steps; step++) {
    size_t before = p->plan.escapes.count;
    MlirValue value = fr_result(fr_run_op(run, step, series->column), series->result);
    find_escapes(p, (fr_escape){.series = series, .step = step, .base = value}, value);
    needed_steps += step < first_carried && p->plan.escapes.count > before;
  }
  size_t count = p->plan.escapes.count - first;
  if (!count)
    return;

  fr_escape *escapes = &p->plan.escapes.items[first];
  if (needed_steps && 2 * needed_steps < first_carried &&
      (p->plan.lone_step < 0 || escapes->step < p->plan.lone_step)) {
    p->plan.lone_step = escapes->step;
    p->plan.lone_user = escapes->slot.owner;
  }
  // The last state comes from a carry, so that it does not keep the whole stack alive.
  for (size_t i = 0; i < count; i++) {
    bool is_like_the_rest =
        needed_steps && fr_op_def_of(escapes[i].slot.owner) == fr_op_def_of(escapes->slot.owner);
    if (escapes[i].step >= first_carried && !is_like_the_rest) {
      escapes[i].output = -1;
      series->lag = run->steps - first_carried;
    }
  }
  if (!assign_outputs(p, escapes, count, false))
    assign_outputs(p, escapes, count, true);
}

fr_outputs fr_plan_outputs(const fr_run *run) {
  planner p = {run, run->sequence->arena, {.lone_step = -1}};
  list_series(&p);
  for (size_t i = 0; i < p.plan.series_count; i++) {
    fr_series *series = &p.plan.series[i];
    plan_series(&p, series);
    series->first_carry = p.plan.carries;
    p.plan.carries += (size_t)series->lag;
  }
  return p.plan;
}
