// Emitting a kernel's scalar code again, with one loop counter spread over the lanes of vectors.
#ifndef FERRULE_TARGETS_LANES_LANES_H
#define FERRULE_TARGETS_LANES_LANES_H

#include "dialects/kernel/kernel.h"
#include "lib/ir/inspect.h"
#include "lib/targets/lanes/processor.h"

// What became of a scalar. Index arithmetic is redone in `index`, whatever width it had.
typedef struct fr_lanes {
  MlirValue first;  // the first lane's value, if the others follow from it
  MlirValue stride; // from lane to lane; null if all are equal
  MlirValue vector; // otherwise
} fr_lanes;

typedef struct fr_emitter {
  fr_builder b;
  fr_arena *arena;
  const fr_cpu *cpu; // NULL in a GPU's thread, whose loops choose no lanes of their own
  const struct fr_emitter *outer;
  fr_map values;
  unsigned lanes;   // 1: scalar code, whose loops may choose lanes of their own
  MlirValue mask;   // the lanes that are in use; null: all
  MlirValue active; // an i1; where it is false, accesses and checks do nothing. May be null.
  // Sees each op first, and says whether it has emitted it. May be NULL.
  bool (*intercept)(struct fr_emitter *e, MlirOperation op);
  void *interceptor;
} fr_emitter;

// lanes.c
fr_emitter *fr_nested_emitter(fr_emitter *outer, fr_builder b);
void fr_bind(fr_emitter *e, MlirValue original, fr_lanes value);
void fr_bind_uniform(fr_emitter *e, MlirValue original, MlirValue value);
// `counter`, which may be null, runs from `first` along so many lanes, which become those of `e`.
// With one, it is `first` in whatever lanes `e` has.
void fr_bind_positions(fr_emitter *e, MlirValue counter, MlirValue first, unsigned lanes);
// Emits the ops behind `original` if they have not been emitted yet.
fr_lanes fr_lanes_of(fr_emitter *e, MlirValue original);
// An index that is equal in all lanes.
MlirValue fr_uniform_index(fr_emitter *e, MlirValue original);
// In the original's type: a vector of it, or a scalar if there is one lane.
MlirValue fr_in_all_lanes(fr_emitter *e, MlirValue original);
void fr_bind_all_lanes(fr_emitter *e, MlirValue original, MlirValue value);
MlirValue fr_spread(fr_emitter *e, fr_lanes value);
// Emits the ops of `block` whose results are not bound yet, except its terminator.
void fr_emit_block(fr_emitter *e, MlirBlock block);
void fr_emit_op(fr_emitter *e, MlirOperation op);
// As if nothing intercepted `op` itself.
void fr_emit_plainly(fr_emitter *e, MlirOperation op);

// memory.c
// `value` itself if it has that type.
MlirValue fr_bitcast(fr_builder *b, MlirValue value, MlirType type);
// A kernel.load, which moves half floats as their bits.
MlirValue fr_load_lanes(fr_builder *b, MlirType type, MlirValue buffer, MlirValue offset,
                        MlirValue mask);
// `original` in all lanes, as it is stored.
MlirValue fr_stored_bits(fr_emitter *e, MlirValue original);
void fr_emit_access(fr_emitter *e, MlirOperation op, const fr_access *access);
void fr_emit_lane_check(fr_emitter *e, MlirOperation op);

// control.c
// False, having emitted nothing, unless `op` is an scf.if or an scf.for and there are lanes.
bool fr_emit_control_in_lanes(fr_emitter *e, MlirOperation op);

// vectors.c
// `element` itself for one lane.
MlirType fr_lanes_type(MlirType element, unsigned lanes);
MlirValue fr_splat(fr_builder *b, MlirValue scalar, unsigned lanes);
// 0, 1, 2...; `element` is index or i32.
MlirValue fr_lane_numbers(fr_builder *b, MlirType element, unsigned lanes);
// True for the first `count` lanes; `count` is an index above -2^31, and may be too large.
MlirValue fr_first_lanes(fr_builder *b, MlirValue count, unsigned lanes);
MlirValue fr_shuffle_lanes(fr_builder *b, MlirValue x, MlirValue y, const int64_t *picks,
                           unsigned count);
MlirValue fr_half_of(fr_builder *b, MlirValue vector, bool upper);
MlirValue fr_lane_at(fr_builder *b, MlirValue vector, int64_t lane);
// `kind` is one of the vector dialect's, such as "or".
MlirValue fr_across_lanes(fr_builder *b, const char *kind, MlirValue vector);
// Of a square of `count` vectors with `count` lanes, in place.
void fr_transpose_vectors(fr_builder *b, MlirValue *rows, unsigned count);
// Of two masks, either of which may be null for none.
MlirValue fr_both(fr_builder *b, MlirValue x, MlirValue y);
MlirValue fr_as_i64(fr_builder *b, MlirValue index);

// costs.c
#define FR_TYPICAL_EXTENT 256       // stands in for one that is known only at run time
#define FR_STRIDE_UNKNOWN INT64_MIN // equal steps, but not a constant
#define FR_STRIDE_IRREGULAR (INT64_MIN + 1)

typedef struct fr_estimate {
  double cycles;    // for one pass through the body; infinite if lanes cannot run it
  double code_size; // in instructions
  unsigned lanes;   // of one register, for the widest element
  bool has_loops, has_gathers;
  fr_map strides;
} fr_estimate;

// Of a loop's body, with `counter` spread over lanes, or as scalar code if that is null.
fr_estimate fr_estimate_body(fr_arena *arena, const fr_cpu *cpu, MlirOperation loop,
                             MlirValue counter);
// The same for a stretch of the counter over which the results of the ops in `fixed` do not change.
fr_estimate fr_estimate_with_fixed(fr_arena *arena, const fr_cpu *cpu, MlirOperation loop,
                                   MlirValue counter, fr_op_list fixed);
// How `value` moves with that counter; 0 if it does not.
int64_t fr_stride_in(const fr_estimate *estimate, MlirValue value);
// The counter, from `first` on, whose lanes make `loop` fastest; SIZE_MAX if scalar code is.
size_t fr_choose_lanes(fr_arena *arena, const fr_cpu *cpu, MlirOperation loop, size_t first,
                       fr_estimate *best);
// How many registers to fill in each step.
unsigned fr_choose_unroll(const fr_estimate *estimate);

// loops.c
typedef struct fr_span {
  MlirValue begin, end;
  unsigned lanes;
  bool is_masked;
} fr_span;

int64_t fr_next_multiple(int64_t count, int64_t unit);
// Cuts [begin, end) into full steps of `unroll` registers and a masked rest; gives their number.
size_t fr_cut_spans(fr_emitter *e, MlirValue begin, MlirValue end, unsigned lanes, unsigned unroll,
                    fr_span spans[2]);

fr_span fr_whole_counter(fr_emitter *e, MlirOperation loop, size_t counter);
// Whether a loop inside a task should run its last counter over lanes.
bool fr_has_own_lanes(fr_emitter *e, MlirOperation loop, fr_estimate *estimate);

// Values that loops carry. Opening and closing a loop replace them with its own.
typedef struct fr_carried {
  MlirValue *items;
  size_t count;
} fr_carried;
#define FR_NOTHING_CARRIED ((fr_carried){NULL, 0})

// The body of a loop; fr_counter_of gives its counter.
fr_emitter *fr_open_steps(fr_emitter *e, MlirValue begin, MlirValue end, MlirValue step,
                          fr_carried carried);
// Each gives the emitter of the innermost body, with the counters bound. `counter` may be null.
fr_emitter *fr_open_span(fr_emitter *e, MlirValue counter, fr_span span, fr_carried carried);
// From 0 to `end`, one by one.
fr_emitter *fr_open_range(fr_emitter *e, MlirValue end, fr_carried carried);
// Counters [0, count) of `loop`, one by one.
fr_emitter *fr_open_counters(fr_emitter *e, MlirOperation loop, size_t count, fr_carried carried);
// Closes the loops from `inner` out to `e`.
void fr_close_loops(const fr_emitter *e, fr_emitter *inner, fr_carried carried);
// The counter of the loop that `body` was opened for.
MlirValue fr_counter_of(const fr_emitter *body);
// The body of `loop` for each value of one counter in [begin, end), over lanes.
void fr_emit_in_lanes(fr_emitter *e, MlirOperation loop, size_t counter,
                      const fr_estimate *estimate, MlirValue begin, MlirValue end);
void fr_emit_parallel(fr_emitter *e, MlirOperation op);
void fr_emit_ordered(fr_emitter *e, MlirOperation op);

// reductions.c
typedef struct fr_partial {
  MlirValue parts[2]; // the value; its position, if the reduction gives one
} fr_partial;

fr_partial fr_empty_partial(fr_builder *b, MlirOperation reduce, unsigned lanes);
fr_partial fr_merge_partials(fr_builder *b, MlirOperation reduce, fr_partial x, fr_partial y);
fr_carried fr_carry_partial(MlirOperation reduce, fr_partial *partial);
// `x` where `condition` holds, else `y`.
fr_partial fr_choose_partial(fr_builder *b, MlirValue condition, fr_partial x, fr_partial y);
// Merges `lanes` lanes into `wanted`.
fr_partial fr_narrow_partial(fr_builder *b, MlirOperation reduce, fr_partial partial,
                             unsigned lanes, unsigned wanted);
// Adds the body's value at the position that the counters are bound to.
fr_partial fr_emit_reduce_step(fr_emitter *e, MlirOperation reduce, fr_partial partial);
void fr_bind_reduced(fr_emitter *e, MlirOperation reduce, fr_partial partial);

// reduce_loops.c
// A float sum of more steps than the second is taken in stretches of the first.
enum { FR_STRETCH_STEPS = 256, FR_MOST_PLAIN_STEPS = 2 * FR_STRETCH_STEPS };
bool fr_is_float_sum(MlirOperation reduce);
// A loop over [*begin, *end) in stretches of `length`. The two become the bounds of one stretch.
fr_emitter *fr_open_stretches(fr_emitter *e, MlirValue *begin, MlirValue *end, MlirValue length,
                              fr_carried carried);
// Over part of the first counter's range if `first` is not NULL.
fr_partial fr_emit_partial(fr_emitter *e, MlirOperation reduce, const fr_span *first);

#endif
