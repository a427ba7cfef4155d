// Re-rolling: from the steps of an unrolled loop back to a graph.scan.
//
// A block is read as a sequence of its working ops. Views, constants and weights are no part of it,
// since CSE and front ends put them anywhere: they count as the way in which a working op reaches
// its input. Checks are left out too.
#ifndef FERRULE_PASSES_REROLL_H
#define FERRULE_PASSES_REROLL_H

#include "dialects/graph/control.h"
#include "lib/ir/inspect.h"

enum {
  FR_MIN_STEPS = 8,
  FR_MAX_LAG = 8,    // a step may read the results of this many steps before it
  FR_MAX_VIEWS = 16, // between an op and the source of an input
};

// sequence.c

typedef struct fr_sequence {
  fr_arena *arena;
  fr_op_list ops; // null where a run has become a loop
  fr_map positions;
} fr_sequence;

// An operand of a working op, or one inside its regions that comes from outside them.
typedef struct fr_input_slot {
  MlirOperation owner;
  size_t index;
} fr_input_slot;
typedef FR_ARRAY(fr_input_slot) fr_input_slots;

static inline MlirValue fr_slot_value(fr_input_slot slot) {
  return fr_operand(slot.owner, slot.index);
}

fr_sequence fr_read_sequence(fr_arena *arena, MlirBlock block);
// -1 for any op that is not in the sequence.
int64_t fr_position_of(const fr_sequence *sequence, MlirOperation op);
// Whether `op` is a view that the sequence leaves out.
bool fr_is_passing_view(const fr_sequence *sequence, MlirOperation op);
// What `value` is a view of; else `value` itself.
MlirValue fr_under_views(const fr_sequence *sequence, MlirValue value);
// Refills `slots`.
void fr_list_inputs(fr_arena *arena, MlirOperation op, fr_input_slots *slots);
bool fr_is_scalar_constant(MlirValue value);
// Whether the ops differ at most in their inputs and their `starts`.
bool fr_same_but_for_starts(MlirOperation x, MlirOperation y);
// Erases an op that nothing but unused views uses, and those views.
void fr_erase_working_op(fr_sequence *sequence, int64_t position);

// repeats.c

// A stretch of the sequence that looks periodic.
typedef struct fr_repeat {
  int64_t start, end, period;
} fr_repeat;
typedef FR_ARRAY(fr_repeat) fr_repeats;

// The longest first. With `by_name`, ops of one name look alike, and fewer repetitions count.
fr_repeats fr_find_repeats(const fr_sequence *sequence, bool by_name);

// match.c

// How far `starts` moves from one step to the next.
typedef struct fr_motion {
  bool moves;
  int64_t strides[FR_MAX_RANK];
} fr_motion;

typedef enum fr_source_kind {
  FR_INVARIANT, // one value for all steps
  FR_PRODUCED,  // by an op of this step or an earlier one
  FR_TABULATED, // a scalar constant, which may differ by step
} fr_source_kind;

// How an input is made: some views of a source.
typedef struct fr_link {
  fr_source_kind kind;
  size_t views;
  size_t moving_view; // counted from the input; the one slice that `motion` is about
  fr_motion motion;
  int64_t distance; // in the sequence, back to the producer
  size_t result;    // of the producer
} fr_link;

// One op of the step, across all steps.
typedef struct fr_column {
  FR_ARRAY(fr_link) links; // one for each input
  fr_motion motion;        // of a graph.update_slice
} fr_column;

typedef struct fr_run {
  fr_sequence *sequence;
  int64_t start, period, steps;
  fr_column *columns; // in the order of a step's ops
  // Why there is no run, if there is none.
  const char *obstacle;
  MlirOperation culprit;
} fr_run;

// Finds the run, within the bounds and with the period of `repeat`, that includes the two steps on
// either side of `anchor`. It may have any number of steps.
bool fr_match_run(fr_run *run, fr_repeat repeat, int64_t anchor);
// Records the obstacle. Returns false.
bool fr_refuse_run(fr_run *run, MlirOperation culprit, const char *format, ...) FR_PRINTF(3, 4);
// `value` with `count` views taken off.
MlirValue fr_peel_views(MlirValue value, size_t count);

static inline MlirOperation fr_run_op(const fr_run *run, int64_t step, int64_t column) {
  return run->sequence->ops.items[run->start + step * run->period + column];
}
// How many steps earlier an FR_PRODUCED input of `column` is made.
static inline int64_t fr_link_lag(const fr_run *run, int64_t column, const fr_link *link) {
  return (link->distance - column + run->period - 1) / run->period;
}

// outputs.c

// One result of a column.
typedef struct fr_series {
  int64_t column;
  size_t result;
  int64_t lag;        // the loop carries its values from this many steps
  size_t first_carry; // the latest step's; those of earlier steps follow
} fr_series;

// Something that every step yields, to be stacked: a series, or views of it.
typedef struct fr_output {
  const fr_series *series;
  MlirValue example; // of some step
  size_t views;
  int64_t axis;
} fr_output;

// A use of a step's value after the run.
typedef struct fr_escape {
  fr_input_slot slot;
  const fr_series *series;
  int64_t step;
  MlirValue base; // what the loop supplies; the slot has it or a view of it
  int64_t output; // -1 if a carry supplies it
} fr_escape;

typedef struct fr_outputs {
  fr_series *series;
  size_t series_count;
  size_t *first_series; // of each column
  size_t carries;
  FR_ARRAY(fr_output) stacked;
  FR_ARRAY(fr_escape) escapes;
  // The first step whose value is needed although most steps' values are not; else -1.
  int64_t lone_step;
  MlirOperation lone_user;
} fr_outputs;

fr_outputs fr_plan_outputs(const fr_run *run);
// `link` is an FR_PRODUCED input of `column`.
fr_series *fr_series_read_by(const fr_run *run, const fr_outputs *outputs, int64_t column,
                             const fr_link *link);

// rewire.c: makes the uses after the run read `scan`. `b` points after it.
void fr_rewire_uses(fr_builder *b, const fr_run *run, const fr_outputs *outputs,
                    MlirOperation scan);

// emit.c: replaces the run by a scan.
void fr_roll(const fr_run *run, const fr_outputs *outputs);

// checks.c: keeps, of the checks that one line made in each step, the strongest.
void fr_merge_run_checks(const fr_run *run);

#endif
