// pass.c: turn unrolled loops back into scans.
//
// In:  graph functions after --graph-simplify.
// Out: the same values, still simplified. Each run of steps that differ only in slice offsets and
//      scalar constants is a graph.scan, unless it is faster as it is.
#include "lib/passes/graph/passes.h"
#include "lib/passes/reroll/reroll.h"

#include <inttypes.h>

enum {
  // Tokens may hide that a step is made of several parts that only look alike.
  MAX_PERIOD_MULTIPLE = 4,
  // Below these, the unrolled form is faster and compiles quickly enough.
  MIN_ELEMENTWISE_OPS = 128,
  MIN_STEPS_OVER_WEIGHTS = 256,
  // Fewer ops than this are not worth a remark.
  MIN_EXPLAINED_OPS = 8,
  MAX_WEIGHT_DEPTH = 4,
};

typedef struct roller {
  bool by_name; // the last round, which finds near-repeats too and says what stops them
  bool changed;
  bool remarks;
  fr_arena arena;
  fr_characters report;
} roller;

static void report(roller *r, MlirOperation op, const char *text) {
  MlirLocation loc = mlirOperationGetLocation(op);
  fr_source_line line = fr_source_line_of(loc);
  if (r->remarks)
    fr_remark_at(loc, "%s", text);
  if (line.file)
    fr_append_text(&r->arena, &r->report,
                   fr_arena_format(&r->arena, "%s:%u:%u: ", line.file, line.line, line.column));
  fr_append_text(&r->arena, &r->report, fr_arena_format(&r->arena, "%s\n", text));
}

static const char *steps_text(roller *r, int64_t steps, int64_t period) {
  return fr_arena_format(&r->arena, "%" PRId64 " steps of %" PRId64 " op%s", steps, period,
                         period == 1 ? "" : "s");
}

static bool is_made_of_weights(const fr_sequence *sequence, MlirValue value, int depth) {
  MlirOperation op = fr_definer(fr_under_views(sequence, value));
  bool made = op.ptr && depth && !fr_is_control(op);
  for (size_t i = 0; made && i < fr_operand_count(op); i++)
    made = is_made_of_weights(sequence, fr_operand(op, i), depth - 1);
  return made;
}

static bool takes_another_matrix_each_step(const fr_run *run, int64_t column) {
  MlirOperation op = fr_run_op(run, 0, column);
  return fr_op_is(op, "graph.matmul") && run->columns[column].links.items[1].motion.moves &&
         is_made_of_weights(run->sequence, fr_operand(op, 1), MAX_WEIGHT_DEPTH);
}

static bool is_worth_rolling(fr_run *run, const fr_outputs *outputs) {
  bool is_one_kernel = !outputs->stacked.count;
  for (int64_t column = 0; column < run->period; column++) {
    MlirOperation op = fr_run_op(run, 0, column);
    is_one_kernel &= fr_graph_is_elementwise(op);
    if (run->steps < MIN_STEPS_OVER_WEIGHTS && takes_another_matrix_each_step(run, column))
      return fr_refuse_run(run, op,
                           "each step multiplies by its own part of a weight, which is packed at "
                           "load only outside a loop");
  }
  if (is_one_kernel && run->steps * run->period < MIN_ELEMENTWISE_OPS)
    return fr_refuse_run(run, fr_run_op(run, 0, 0), "they fuse into one kernel as they are");
  return true;
}

// Rolls a matched run, or its first part. Leaves in `steps` how many need no second look.
static bool try_to_roll(roller *r, fr_run *run, fr_repeat repeat) {
  while (run->steps >= FR_MIN_STEPS) {
    fr_outputs outputs = fr_plan_outputs(run);
    if (outputs.lone_step < 0) {
      if (!(outputs.carries + outputs.stacked.count) || !is_worth_rolling(run, &outputs))
        return false;
      report(r, fr_run_op(run, 0, 0),
             fr_arena_format(&r->arena, "re-rolled %s", steps_text(r, run->steps, run->period)));
      fr_roll(run, &outputs);
      return r->changed = true;
    }
    fr_refuse_run(run, outputs.lone_user,
                  "%s reads the values of a few steps, and a loop would store them all",
                  fr_op_name(outputs.lone_user));
    if (r->by_name)
      return false;
    run->steps = outputs.lone_step + 1;
    // Those steps are the end of another repeat.
    if (run->start + outputs.lone_step * run->period < repeat.start)
      return false;
  }
  return false;
}

static bool is_intact(const fr_sequence *sequence, int64_t start, int64_t end) {
  while (start < end && sequence->ops.items[start].ptr)
    start++;
  return start == end;
}

// Rolls the runs in a repeat. If there is none, `*refused` says why.
static bool roll_repeat(roller *r, fr_sequence *sequence, fr_repeat repeat, fr_run *refused) {
  int64_t period = repeat.period, length = (int64_t)sequence->ops.count;
  // The first and last steps look different, and may still belong.
  int64_t margin = (FR_MAX_LAG + 1) * period;
  fr_repeat bounds = {repeat.start > margin ? repeat.start - margin : 0,
                      repeat.end + margin < length ? repeat.end + margin : length, period};
  bool rolled = false;
  for (int64_t anchor = repeat.start + period; anchor + period <= repeat.end; anchor += period) {
    if (!is_intact(sequence, anchor - period, anchor + period))
      continue;
    // An obstacle in the middle is the most telling: at the ends, steps may be peeled.
    bool is_early = 2 * anchor <= repeat.start + repeat.end;
    fr_run run = {.sequence = sequence};
    if (fr_match_run(&run, bounds, anchor)) {
      if (run.steps < FR_MIN_STEPS && run.steps + 1 >= (repeat.end - repeat.start) / period)
        fr_refuse_run(&run, sequence->ops.items[repeat.start], "a loop needs %d steps",
                      FR_MIN_STEPS);
      rolled |= try_to_roll(r, &run, repeat);
      int64_t end = run.start + run.steps * period;
      bounds.start = end;
      anchor = end > anchor ? end : anchor;
    }
    if (run.obstacle && (!refused->obstacle || is_early))
      *refused = run;
  }
  return rolled;
}

static bool roll_with_some_period(roller *r, fr_sequence *sequence, fr_repeat repeat,
                                  fr_run *refused) {
  bool rolled = roll_repeat(r, sequence, repeat, refused);
  for (int64_t multiple = 2; !rolled && multiple <= MAX_PERIOD_MULTIPLE; multiple++) {
    fr_repeat wider = {repeat.start, repeat.end, multiple * repeat.period};
    rolled = !r->by_name && roll_repeat(r, sequence, wider, &(fr_run){0});
  }
  return rolled;
}

static void roll_block(roller *r, MlirBlock block) {
  fr_arena arena = {0};
  fr_sequence sequence = fr_read_sequence(&arena, block);
  fr_repeats repeats = fr_find_repeats(&sequence, r->by_name);
  bool *explained = FR_NEW(&arena, bool, sequence.ops.count);
  for (size_t i = 0; i < repeats.count; i++) {
    fr_repeat repeat = repeats.items[i];
    fr_run refused = {0};
    int64_t length = repeat.end - repeat.start;
    if (roll_with_some_period(r, &sequence, repeat, &refused) || !r->by_name || !refused.obstacle ||
        length < MIN_EXPLAINED_OPS || explained[repeat.start + length / 2])
      continue;
    report(r, refused.culprit,
           fr_arena_format(&r->arena, "left %s alone: %s",
                           steps_text(r, length / repeat.period, repeat.period), refused.obstacle));
    for (int64_t position = repeat.start; position < repeat.end; position++)
      explained[position] = true;
  }
  fr_arena_release(&arena);
}

// Outer blocks first, so that an inner loop is rolled once.
static void roll_regions(roller *r, MlirOperation op) {
  for (size_t i = 0; i < (size_t)mlirOperationGetNumRegions(op); i++) {
    roll_block(r, fr_body(op, i));
    if (r->changed && !r->by_name)
      continue;
    FR_FOR_EACH_OP(inner, fr_body(op, i))
    roll_regions(r, inner);
  }
}

static bool roll_once(roller *r, MlirOperation module) {
  bool changed = false;
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    r->changed = false;
    if (fr_is_graph_function(function) && fr_body(function, 0).ptr)
      roll_regions(r, function);
    changed |= r->changed;
  }
  return changed && fr_graph_fold.run(module, NULL);
}

static bool reroll(MlirOperation module, const fr_options *options) {
  roller r = {.remarks = fr_option_bool(options, "explain")};
  // A run may read another's steps, which only that one's loop makes regular.
  while (roll_once(&r, module))
    ;
  r.by_name = true;
  roll_once(&r, module);
  if (fr_option_bool(options, "report")) {
    FR_PUSH(&r.arena, r.report, '\0');
    fr_set_attr(module, FR_ATTR_LOOP_REPORT,
                fr_string_attr(mlirOperationGetContext(module), r.report.items));
  }
  fr_arena_release(&r.arena);
  return true;
}

const fr_pass_def fr_reroll_loops = {
    .flag = "reroll-loops",
    .summary = "Turn runs of steps that differ only in slice offsets into scans.",
    .depends = "graph",
    .options =
        (const fr_option_def[]){
            {"explain", "Remark on each run, and on why it is left alone", FR_OPTION_BOOL, "false"},
            {"report", "Keep those remarks as an attribute of the module", FR_OPTION_BOOL, "false"},
            {0}},
    .run = reroll,
};
