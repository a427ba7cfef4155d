// Python's rules for an integer or a slice on one axis, in sizes that are as simple as the checks
// so far allow.
#include "lib/frontend/graph_state.h"

#include <inttypes.h>

static bool at_most(fr_graph *g, fr_size x, fr_size y) {
  return fr_facts_prove_le(&g->facts, x, y);
}

static fr_size lesser(fr_graph *g, fr_size x, fr_size y) {
  return at_most(g, x, y) ? x : at_most(g, y, x) ? y : fr_size_min(x, y);
}

static fr_size greater(fr_graph *g, fr_size x, fr_size y) {
  return at_most(g, y, x) ? x : at_most(g, x, y) ? y : fr_size_max(x, y);
}

static int64_t clamp(int64_t value, int64_t limit) {
  return value > limit ? limit : value < -limit ? -limit : value;
}

fr_size fr_count_steps(fr_graph *g, fr_size start, fr_size stop, int64_t step) {
  fr_size span = step > 0 ? fr_size_sub(stop, start) : fr_size_sub(start, stop);
  span = greater(g, span, fr_size_of(0));
  int64_t stride = imaxabs(clamp(step, INT64_MAX));
  if (fr_size_is_constant(span) && stride)
    return fr_size_of(span.constant / stride + (span.constant % stride != 0));
  return fr_size_ceildiv(span, fr_size_of(stride));
}

// `index`, plus `size` if it is negative.
static fr_size from_start(fr_graph *g, fr_size index, fr_size size) {
  fr_size zero = fr_size_of(0);
  fr_size negative = lesser(g, greater(g, fr_size_sub(zero, index), zero), fr_size_of(1));
  return fr_size_add(index, fr_size_mul(negative, size));
}

// A bound beyond every size, such as INT64_MAX, is cut down first so that nothing overflows.
static fr_size read_bound(fr_graph *g, fr_dim bound) {
  if (!bound.text)
    bound.value = clamp(bound.value, FR_MAX_SIZE + 1);
  fr_size size = fr_read_size(g, bound);
  return size.terms.ptr ? size : fr_size_of(clamp(size.constant, FR_MAX_SIZE + 1));
}

// Clamping `cache[past:past + seq] = k` could only make the sizes differ, which is an error, or,
// for one element, drop it silently. So such a slice is taken as it stands, and checked.
static bool is_exact(fr_graph *g, fr_range range, fr_size stop, fr_size assigned) {
  fr_size zero = fr_size_of(0);
  return (range.start.terms.ptr || stop.terms.ptr) && range.step == 1 &&
         fr_size_is_known(assigned) && fr_size_same(fr_size_sub(stop, range.start), assigned) &&
         !fr_size_is(assigned, 0) && at_most(g, zero, range.start) && at_most(g, zero, stop);
}

fr_range fr_read_slice(fr_graph *g, const fr_index *slice, size_t axis, fr_size size,
                       fr_size assigned) {
  fr_range range = {.step = slice->has_step ? clamp(slice->step, FR_MAX_SIZE) : 1};
  if (!range.step)
    fr_call_fail(g, FR_CODE_ARGUMENT, "a slice's step must not be 0");
  range.start = slice->has_start ? read_bound(g, slice->start) : fr_size_of(0);
  fr_size stop = slice->has_stop ? read_bound(g, slice->stop) : size;
  if (slice->has_stop && is_exact(g, range, stop, assigned)) {
    fr_inference inf = fr_checker(g);
    fr_adopt(g, &inf,
             fr_require_le(&inf, FR_CODE_INDEX, stop, size,
                           "the slice of axis %zu ends at {0}, past its size {1}", axis));
    range.count = assigned;
    return range;
  }

  if (slice->has_start)
    range.start = from_start(g, range.start, size);
  if (slice->has_stop)
    stop = from_start(g, stop, size);

  // Each bound is clamped on one side only: past the other, the slice is empty anyway.
  fr_size zero = fr_size_of(0), before = fr_size_of(-1), last = fr_size_add(size, before);
  if (range.step > 0) {
    // From the start before it is clamped, so that x[-3:] has min(n, 3) elements, as x[:3] does.
    stop = lesser(g, stop, size);
    fr_size span = fr_size_sub(stop, range.start);
    span = at_most(g, zero, range.start) ? span : lesser(g, span, stop);
    range.count = fr_count_steps(g, zero, span, range.step);
    range.start = greater(g, range.start, zero);
  } else {
    range.start = slice->has_start ? lesser(g, range.start, last) : last;
    stop = slice->has_stop ? greater(g, stop, before) : before;
    range.count = fr_count_steps(g, range.start, stop, range.step);
  }
  // The size itself, even where it cannot be proven not to be negative.
  if (!slice->has_start && !slice->has_stop && imaxabs(range.step) == 1)
    range.count = size;
  if (!fr_size_is_known(range.count))
    fr_call_fail(g, FR_CODE_SHAPE, "the size of the slice of axis %zu is too complex", axis);
  return range;
}

fr_size fr_read_position(fr_graph *g, fr_size index, size_t axis, fr_size size) {
  fr_size first = fr_size_sub(fr_size_of(0), size), last = fr_size_add(size, fr_size_of(-1));
  if (fr_size_proven_lt(index, first) || fr_size_proven_le(size, index)) {
    fr_call_fail(g, FR_CODE_INDEX, "index %s is out of range for axis %zu of size %s",
                 fr_size_text(g->context, index), axis, fr_size_text(g->context, size));
    return fr_size_of(0);
  }
  fr_inference inf = fr_checker(g);
  bool forwards = at_most(g, fr_size_of(0), index), backwards = at_most(g, index, fr_size_of(-1));
  fr_adopt(g, &inf,
           (backwards ||
            fr_require_le(&inf, FR_CODE_INDEX, index, last,
                          "index {0} is out of range for axis %zu, whose last is {1}", axis)) &&
               (forwards ||
                fr_require_le(&inf, FR_CODE_INDEX, first, index,
                              "index {1} is out of range for axis %zu, whose first is {0}", axis)));
  return from_start(g, index, size);
}
