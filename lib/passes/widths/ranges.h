// The ranges of integers: as numbers and, inside a kernel, in terms of its parameters.
#ifndef FERRULE_PASSES_WIDTHS_RANGES_H
#define FERRULE_PASSES_WIDTHS_RANGES_H

#include "lib/passes/kernel/launches.h"

typedef __int128 fr_exact;

// Far past every width, and small enough that two such numbers add without overflow.
#define FR_BEYOND ((fr_exact)1 << 100)

// A value v has least <= v <= most, v <= above and -v <= below. The last two are unknown, or
// polynomials that grow with the magnitudes of the kernel's parameters.
typedef struct fr_range {
  fr_exact least, most;
  fr_size above, below;
} fr_range;

// range_arithmetic.c
fr_range fr_range_between(fr_exact least, fr_exact most);
// Any value of that width. It has no symbolic bound if that would be of no use.
fr_range fr_range_of_width(MlirType width);
fr_range fr_range_add(fr_range x, fr_range y);
fr_range fr_range_negate(fr_range x);
fr_range fr_range_mul(fr_range x, fr_range y);
fr_range fr_range_div(fr_range x, fr_range y); // towards zero
fr_range fr_range_rem(fr_range x, fr_range y);
fr_range fr_range_min(fr_range x, fr_range y);
fr_range fr_range_max(fr_range x, fr_range y);
fr_range fr_range_join(fr_range x, fr_range y);
fr_range fr_range_meet(fr_range x, fr_range y);
// The values of `x` that are at most, or less than, some value of `limit`.
fr_range fr_range_below(fr_range x, fr_range limit, bool strictly);
fr_range fr_range_above(fr_range x, fr_range limit, bool strictly);

// Of a value: one range for a scalar or for all lanes, or one for each index or size.
typedef struct fr_ranges {
  size_t count;
  fr_range parts[];
} fr_ranges;

// What a width must hold: every part and, for a buffer, every stride and the element count.
fr_range fr_overall_range(MlirType type, const fr_ranges *ranges);

// What is known where an op runs.
typedef struct fr_op_facts {
  const fr_ranges **operands;     // NULL for those that are no integers
  const struct fr_guards *guards; // the kernel.fits ops that are known to be true
  const fr_ranges *accessed;      // of a masked access: its offset where the mask is true
  fr_range increment;             // of an scf.for: the counter plus the step
} fr_op_facts;

typedef struct fr_guards {
  MlirOperation fits;
  const struct fr_guards *outer;
} fr_guards;

// Functions are analysed when they are first asked about, after their callers.
typedef struct fr_analysis {
  fr_arena *arena;
  MlirContext context;
  fr_call_graph calls;
  fr_map analysed, values, ops;
  fr_map parameters;       // from a symbol's name to its fr_parameter
  fr_map verdicts;         // of fr_range_fits
  const fr_guards *guards; // during the walk
  FR_ARRAY(struct fr_assumption {
    const void *value;
    const fr_ranges *before;
  })
  assumptions;
} fr_analysis;

// What a symbol stands for: a kernel's parameter, or one index or size of it.
typedef struct fr_parameter {
  size_t number, part;
} fr_parameter;

// analysis.c
fr_analysis fr_begin_analysis(fr_arena *arena, MlirOperation module);
void fr_analyse(fr_analysis *a, const fr_callee *function);
// These three need the function to have been analysed.
const fr_op_facts *fr_facts_at(const fr_analysis *a, MlirOperation op);
fr_range fr_defined_range(fr_analysis *a, MlirValue value);
fr_range fr_operand_range(const fr_analysis *a, MlirOperation op, size_t index);

// The kernel or function of the module that `op` is in; NULL if there is none.
const fr_callee *fr_function_around(const fr_call_graph *graph, MlirOperation op);

// transfer.c
// Of all the lanes of an arith.constant.
fr_range fr_constant_range(MlirOperation constant);
fr_range fr_hardware_id_range(MlirOperation op);
// Whether `op` passes on its operand's number, as far as its result's type can hold that.
bool fr_keeps_number(MlirOperation op);
// Whether `op` is true only if all lanes of its operand are.
bool fr_is_all_lanes(MlirOperation op);
fr_ranges *fr_new_ranges(fr_analysis *a, size_t count);
const fr_ranges *fr_one_range(fr_analysis *a, fr_range range);
const fr_ranges *fr_any_of_type(fr_analysis *a, MlirType type);
// What is known of `value` at this point of the walk.
const fr_ranges *fr_current_ranges(fr_analysis *a, MlirValue value);
// Of the one result of an op without regions.
const fr_ranges *fr_result_ranges(fr_analysis *a, MlirOperation op);
const fr_ranges *fr_join_ranges(fr_analysis *a, const fr_ranges *x, const fr_ranges *y);
// Narrows ranges by what follows from `condition` having the value `truth`.
void fr_assume(fr_analysis *a, MlirValue condition, bool truth);

typedef struct fr_checkpoint {
  size_t assumptions;
  const fr_guards *guards;
} fr_checkpoint;
fr_checkpoint fr_checkpoint_of(const fr_analysis *a);
void fr_forget_since(fr_analysis *a, fr_checkpoint checkpoint);

// guards.c
// The scalar that became an index of a list or a dynamic size of a buffer; null if it came from
// outside. A scalar is its own part 0.
MlirValue fr_known_part(MlirValue whole, size_t part);
// Whether `range`, which belongs to `function`, lies within +-(2^(bits-1) - 1): as numbers, or by
// the guards around all the kernel's launches.
bool fr_range_fits(fr_analysis *a, const fr_callee *function, fr_range range, unsigned bits);
// Whether operand `index` of `op` fits `width` there.
bool fr_operand_fits(fr_analysis *a, const fr_callee *function, MlirOperation op, size_t index,
                     MlirType width);
bool fr_fits_width(fr_analysis *a, const fr_callee *function, fr_range range, MlirType width);

// A kernel.fits in the making.
typedef struct fr_guard_plan {
  fr_arena *arena;
  MlirOperation user; // the op that it is for
  fr_value_list operands;
  FR_ARRAY(fr_size) bounds;
} fr_guard_plan;

// Requires `bound` to fit, unless another bound implies that. False if it never can.
bool fr_require_bound(fr_guard_plan *guard, fr_size bound, unsigned bits);
// A kernel's `bound` for the launch that is the guard's user, in the guard's symbols.
fr_size fr_bound_at_launch(const fr_analysis *a, fr_guard_plan *guard, fr_size bound);
// The overall magnitude of a value, in the guard's symbols.
fr_size fr_magnitude_for(fr_guard_plan *guard, MlirValue value);
MlirValue fr_emit_guard(fr_builder *b, const fr_guard_plan *guard, unsigned bits);
// A builder at the earliest place in the block of `user` where all of `values` exist.
fr_builder fr_builder_once_defined(MlirOperation user, fr_values values);

#endif
