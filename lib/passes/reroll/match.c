// Proving that steps repeat. Two neighbouring steps give a pattern, and the run reaches as far in
// either direction as the ops keep to it.
#include "lib/passes/reroll/reroll.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct matcher {
  fr_run *run;
  const fr_sequence *sequence;
  int64_t anchor, period; // the pattern is about the step that starts at `anchor`
  fr_column *columns;
  fr_input_slots pattern_slots, slots;

  // While extending backwards.
  int64_t earliest; // the run cannot start before this
  fr_map *produced; // for each result number: position -> the value that stands for it
  size_t most_results;
} matcher;

bool fr_refuse_run(fr_run *run, MlirOperation culprit, const char *format, ...) {
  char text[512];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  run->obstacle = fr_arena_format(run->sequence->arena, "%s", text);
  run->culprit = culprit;
  return false;
}

MlirValue fr_peel_views(MlirValue value, size_t count) {
  while (count--)
    value = fr_operand(fr_definer(value), 0);
  return value;
}

// False if the offsets differ by more than constants.
static bool read_motion(MlirOperation from, MlirOperation to, fr_motion *motion) {
  MlirAttribute before = fr_get_attr(from, "starts"), after = fr_get_attr(to, "starts");
  *motion = (fr_motion){.moves = !mlirAttributeEqual(before, after)};
  for (size_t axis = 0; motion->moves && axis < fr_sizes_count(after); axis++) {
    fr_size stride = fr_size_sub(fr_sizes_at(after, axis), fr_sizes_at(before, axis));
    if (!fr_size_is_constant(stride))
      return false;
    motion->strides[axis] = stride.constant;
  }
  return true;
}

// `motion` may be NULL, for none.
static bool has_moved(MlirOperation from, MlirOperation to, const fr_motion *motion,
                      int64_t steps) {
  fr_motion actual;
  if (!read_motion(from, to, &actual))
    return false;
  if (!motion || !motion->moves)
    return !actual.moves;
  for (size_t axis = 0; axis < FR_MAX_RANK; axis++) {
    int64_t expected;
    if (__builtin_mul_overflow(motion->strides[axis], steps, &expected) ||
        expected != actual.strides[axis])
      return false;
  }
  return true;
}

static const char *describe(const matcher *m, MlirValue value) {
  fr_arena *arena = m->sequence->arena;
  value = fr_under_views(m->sequence, value);
  MlirOperation op = fr_definer(value);
  if (!op.ptr)
    return fr_arena_format(arena, "argument %td", mlirBlockArgumentGetArgNumber(value));
  if (fr_op_is(op, "graph.weight"))
    return fr_arena_format(arena, "the weight '%s'", fr_string_of_attr(fr_get_attr(op, "name")));
  return fr_arena_format(arena, "a %s", fr_op_name(op));
}

static size_t result_number(MlirValue value) { return (size_t)mlirOpResultGetResultNumber(value); }

static bool read_source(matcher *m, int64_t position, MlirValue before, MlirValue now,
                        fr_link *link) {
  MlirOperation user = m->sequence->ops.items[position];
  int64_t producer = fr_position_of(m->sequence, fr_definer(now));
  int64_t earlier = fr_position_of(m->sequence, fr_definer(before));
  if (!mlirTypeEqual(fr_type(before), fr_type(now)))
    return fr_refuse_run(m->run, user, "an input of %s changes its type", fr_op_name(user));
  if (fr_is_scalar_constant(before) && fr_is_scalar_constant(now)) {
    link->kind = FR_TABULATED;
  } else if (mlirValueEqual(before, now)) {
    link->kind = FR_INVARIANT;
  } else if (earlier >= 0 && producer - earlier == m->period &&
             position - producer <= FR_MAX_LAG * m->period &&
             result_number(before) == result_number(now)) {
    link->kind = FR_PRODUCED;
    link->distance = position - producer;
    link->result = result_number(now);
  } else {
    const char *first = describe(m, before), *second = describe(m, now);
    return fr_refuse_run(m->run, user, "%s reads %s in one step and %s in the next",
                         fr_op_name(user), first, strcmp(first, second) ? second : "another");
  }
  return true;
}

static bool are_like_views(const fr_sequence *sequence, MlirOperation x, MlirOperation y) {
  return fr_is_passing_view(sequence, x) && fr_is_passing_view(sequence, y) &&
         fr_same_but_for_starts(x, y);
}

static bool read_link(matcher *m, int64_t position, MlirValue before, MlirValue now,
                      fr_link *link) {
  for (; link->views < FR_MAX_VIEWS && !mlirValueEqual(before, now); link->views++) {
    MlirOperation from = fr_definer(before), to = fr_definer(now);
    if (!are_like_views(m->sequence, from, to))
      break;
    fr_motion motion;
    if (!read_motion(from, to, &motion) || (motion.moves && link->motion.moves))
      return fr_refuse_run(m->run, to, "a slice does not advance by a constant");
    if (motion.moves) {
      link->motion = motion;
      link->moving_view = link->views;
    }
    before = fr_operand(from, 0);
    now = fr_operand(to, 0);
  }
  return read_source(m, position, before, now, link);
}

// A graph.scatter can stand in for an update that moves along one axis and spans the others.
static bool can_move(MlirOperation op, const fr_motion *motion) {
  if (!fr_op_is(op, "graph.update_slice"))
    return false;
  fr_shape whole = fr_shape_of(fr_operand(op, 0)), part = fr_shape_of(fr_operand(op, 1));
  size_t partial = 0;
  for (size_t axis = 0; axis < whole.rank; axis++)
    partial += motion->strides[axis] || !fr_size_same(whole.sizes[axis], part.sizes[axis]) ||
               fr_graph_int_at(op, "steps", axis) != 1;
  return partial == 1;
}

static bool has_room_for_an_axis(MlirOperation op) {
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (mlirShapedTypeGetRank(fr_type(fr_result(op, i))) >= FR_MAX_RANK)
      return false;
  return true;
}

static bool read_column(matcher *m, int64_t position, fr_column *column) {
  MlirOperation op = m->sequence->ops.items[position];
  MlirOperation before = m->sequence->ops.items[position - m->period];
  fr_arena *arena = m->sequence->arena;
  if (!fr_same_but_for_starts(before, op))
    return fr_refuse_run(m->run, op, "%s changes its sizes, dtype or attributes from step to step",
                         fr_op_name(op));
  if (!has_room_for_an_axis(op))
    return fr_refuse_run(m->run, op, "%s has too many axes to stack", fr_op_name(op));
  if (!read_motion(before, op, &column->motion) ||
      (column->motion.moves && !can_move(op, &column->motion)))
    return fr_refuse_run(m->run, op, "%s does not advance by a constant along one axis",
                         fr_op_name(op));
  fr_list_inputs(arena, before, &m->slots);
  fr_list_inputs(arena, op, &m->pattern_slots);
  for (size_t i = 0; i < m->slots.count; i++) {
    fr_link link = {0};
    if (!read_link(m, position, fr_slot_value(m->slots.items[i]),
                   fr_slot_value(m->pattern_slots.items[i]), &link))
      return false;
    FR_PUSH(arena, column->links, link);
  }
  m->most_results = fr_result_count(op) > m->most_results ? fr_result_count(op) : m->most_results;
  return true;
}

static void start_after(matcher *m, int64_t position) {
  m->earliest = position + 1 > m->earliest ? position + 1 : m->earliest;
}

static void start_after_value(matcher *m, MlirValue value) {
  start_after(m, fr_position_of(m->sequence, fr_definer(fr_under_views(m->sequence, value))));
}

// Before the run, any value may take a producer's place: it becomes a carry's first value. But all
// readers must agree on it.
static bool can_be_produced(matcher *m, int64_t producer, size_t result, MlirValue source) {
  if (!m->produced)
    return fr_position_of(m->sequence, fr_definer(source)) == producer &&
           result_number(source) == result;
  const void *key = (void *)(intptr_t)(producer + FR_MAX_LAG * m->period + 1);
  const void *agreed = fr_map_get(&m->produced[result], key);
  if (agreed)
    return agreed == source.ptr;
  fr_map_put(m->sequence->arena, &m->produced[result], key, source.ptr);
  if (producer < 0 || fr_position_of(m->sequence, fr_definer(source)) != producer ||
      result_number(source) != result) {
    start_after(m, producer);
    start_after_value(m, source);
  }
  return true;
}

static bool keeps_to_link(matcher *m, int64_t position, int64_t step, const fr_link *link,
                          MlirValue pattern, MlirValue value) {
  for (size_t view = 0; view < link->views; view++) {
    MlirOperation from = fr_definer(pattern), to = fr_definer(value);
    if (!are_like_views(m->sequence, from, to) ||
        !has_moved(from, to, view == link->moving_view ? &link->motion : NULL, step))
      return false;
    pattern = fr_operand(from, 0);
    value = fr_operand(to, 0);
  }
  if (!mlirTypeEqual(fr_type(pattern), fr_type(value)))
    return false;
  if (link->kind == FR_TABULATED)
    return fr_is_scalar_constant(value);
  if (link->kind == FR_PRODUCED)
    return can_be_produced(m, position - link->distance, link->result, value);
  start_after_value(m, pattern);
  return mlirValueEqual(pattern, value);
}

static int64_t column_at(const matcher *m, int64_t position) {
  return ((position - m->anchor) % m->period + m->period) % m->period;
}

static bool keeps_to_pattern(matcher *m, int64_t position) {
  int64_t index = column_at(m, position), step = (position - m->anchor - index) / m->period;
  const fr_column *column = &m->columns[index];
  MlirOperation pattern = m->sequence->ops.items[m->anchor + index];
  MlirOperation op = m->sequence->ops.items[position];
  if (!op.ptr)
    return false;
  if (!fr_same_but_for_starts(pattern, op) || !has_moved(pattern, op, &column->motion, step))
    return fr_refuse_run(m->run, op, "%s breaks the pattern", fr_op_name(op));
  fr_list_inputs(m->sequence->arena, pattern, &m->pattern_slots);
  fr_list_inputs(m->sequence->arena, op, &m->slots);
  for (size_t i = 0; i < column->links.count; i++)
    if (!keeps_to_link(m, position, step, &column->links.items[i],
                       fr_slot_value(m->pattern_slots.items[i]), fr_slot_value(m->slots.items[i])))
      return fr_refuse_run(m->run, op, "%s breaks the pattern by what it reads of %s",
                           fr_op_name(op), describe(m, fr_slot_value(m->slots.items[i])));
  return true;
}

// The earliest valid start. Later ones are valid too.
static int64_t extend_backwards(matcher *m, int64_t bound, int64_t end) {
  m->earliest = bound;
  m->produced = FR_NEW(m->sequence->arena, fr_map, m->most_results);
  // From the last op that could read a first value.
  int64_t start = m->anchor + (FR_MAX_LAG + 1) * m->period;
  start = start < end ? start : end;
  while (start > m->earliest && keeps_to_pattern(m, start - 1) && start > m->earliest)
    start--;
  m->produced = NULL;
  return start;
}

// For each column, how many values are live just before it.
static int64_t *count_live_values(const matcher *m) {
  int64_t period = m->period;
  int64_t *lifetimes = FR_NEW(m->sequence->arena, int64_t, (size_t)period);
  for (int64_t user = 0; user < period; user++)
    for (size_t i = 0; i < m->columns[user].links.count; i++) {
      int64_t distance = m->columns[user].links.items[i].distance;
      int64_t *lifetime = &lifetimes[column_at(m, m->anchor + user - distance)];
      *lifetime = distance > *lifetime ? distance : *lifetime;
    }
  // Differences first. Whole periods of a lifetime add the same to every column, and are left out.
  int64_t *live = FR_NEW(m->sequence->arena, int64_t, 2 * (size_t)period + 1);
  for (int64_t producer = 0; producer < period; producer++) {
    live[producer + 1]++;
    live[producer + 1 + lifetimes[producer] % period]--;
  }
  for (int64_t i = 1; i < 2 * period; i++)
    live[i] += live[i - 1];
  for (int64_t i = 0; i < period; i++)
    live[i] += live[i + period];
  return live;
}

// A step could begin at any of its ops. The best beginning leaves the most steps and, after that,
// the fewest carries. The latest wins a tie, since it is first steps that get peeled.
static int64_t choose_start(const matcher *m, int64_t first, int64_t end) {
  const int64_t *live = count_live_values(m);
  int64_t best = first;
  for (int64_t start = first + 1; start <= first + (end - first) % m->period; start++)
    if (live[column_at(m, start)] <= live[column_at(m, best)])
      best = start;
  return best;
}

bool fr_match_run(fr_run *run, fr_repeat repeat, int64_t anchor) {
  fr_arena *arena = run->sequence->arena;
  int64_t period = repeat.period;
  matcher m = {run, run->sequence, anchor, period,
               .columns = FR_NEW(arena, fr_column, (size_t)period)};
  for (int64_t i = 0; i < period; i++)
    if (!read_column(&m, anchor + i, &m.columns[i]))
      return false;
  int64_t end = anchor + period;
  while (end < repeat.end && keeps_to_pattern(&m, end))
    end++;
  int64_t first = extend_backwards(&m, repeat.start, end);

  run->start = choose_start(&m, first, end);
  run->period = period;
  run->steps = (end - run->start) / period;
  run->columns = FR_NEW(arena, fr_column, (size_t)period);
  for (int64_t i = 0; i < period; i++)
    run->columns[i] = m.columns[column_at(&m, run->start + i)];
  return true;
}
