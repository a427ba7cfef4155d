// Interval arithmetic, over numbers and over polynomials side by side.
#include "lib/ir/size_terms.h"
#include "lib/passes/widths/ranges.h"

static fr_exact least_of(fr_exact x, fr_exact y) { return x < y ? x : y; }
static fr_exact most_of(fr_exact x, fr_exact y) { return x > y ? x : y; }
static fr_exact clamped(fr_exact x) { return least_of(most_of(x, -FR_BEYOND), FR_BEYOND); }

static fr_exact times(fr_exact x, fr_exact y) {
  fr_exact product;
  if (__builtin_mul_overflow(x, y, &product))
    return (x < 0) != (y < 0) ? -FR_BEYOND : FR_BEYOND;
  return clamped(product);
}

// A bound that was clamped stands for infinity, which no later arithmetic may bring back.
static fr_range settled(fr_range x) {
  x.least = x.least <= -FR_BEYOND / 2 ? -FR_BEYOND : least_of(x.least, FR_BEYOND / 4);
  x.most = x.most >= FR_BEYOND / 2 ? FR_BEYOND : most_of(x.most, -FR_BEYOND / 4);
  x.most = most_of(x.least, x.most); // no value is left in code that never runs
  if (x.least >= 0)
    x.below = fr_size_of(0);
  if (x.most <= 0)
    x.above = fr_size_of(0);
  return x;
}

static fr_size as_bound(fr_exact x) {
  return x > FR_MAX_SIZE ? FR_SIZE_UNKNOWN : fr_size_of((int64_t)most_of(x, 0));
}

fr_range fr_range_between(fr_exact least, fr_exact most) {
  return settled((fr_range){least, most, as_bound(most), as_bound(-least)});
}

fr_range fr_range_of_width(MlirType width) {
  return fr_range_between(fr_width_least(width), fr_width_most(width));
}

fr_range fr_range_add(fr_range x, fr_range y) {
  return settled((fr_range){x.least + y.least, x.most + y.most, fr_size_add(x.above, y.above),
                            fr_size_add(x.below, y.below)});
}

fr_range fr_range_negate(fr_range x) { return (fr_range){-x.most, -x.least, x.below, x.above}; }

static fr_size bound_times(fr_size x, fr_size y) {
  return fr_size_is(x, 0) || fr_size_is(y, 0) ? fr_size_of(0) : fr_size_mul(x, y);
}

static fr_size larger(fr_size x, fr_size y) {
  return fr_size_is(x, 0) || fr_size_same(x, y) ? y : fr_size_is(y, 0) ? x : fr_size_max(x, y);
}

// Either is a bound. The minimum of two polynomials is seldom tighter than the simpler of them, and
// would double the cases of every proof that it enters.
static fr_size smaller(fr_size x, fr_size y) {
  if (!fr_size_is_known(x) || !fr_size_is_known(y))
    return fr_size_is_known(x) ? x : y;
  int64_t one = fr_size_weight(x), other = fr_size_weight(y);
  if (x.terms.ptr == y.terms.ptr || one + other == 1)
    return fr_size_min(x, y);
  // A large constant is a type's limit, which no guard could satisfy.
  enum { SMALL = 4096 };
  if (!one || !other)
    return ((one ? y : x).constant <= SMALL) == !one ? x : y;
  return one < other ? x : y;
}

fr_range fr_range_mul(fr_range x, fr_range y) {
  fr_exact a = times(x.least, y.least), b = times(x.least, y.most);
  fr_exact c = times(x.most, y.least), d = times(x.most, y.most);
  return settled(
      (fr_range){least_of(least_of(a, b), least_of(c, d)), most_of(most_of(a, b), most_of(c, d)),
                 fr_size_add(bound_times(x.above, y.above), bound_times(x.below, y.below)),
                 fr_size_add(bound_times(x.above, y.below), bound_times(x.below, y.above))});
}

static fr_exact divided(fr_exact x, fr_exact y) {
  return x == FR_BEYOND || x == -FR_BEYOND ? x : x / y;
}

fr_range fr_range_div(fr_range x, fr_range y) {
  if (y.least < 0)
    return fr_range_join(fr_range_join(x, fr_range_negate(x)), fr_range_between(0, 0));
  fr_exact low = most_of(y.least, 1), high = most_of(y.most, 1);
  fr_size by = fr_size_of((int64_t)least_of(low, FR_MAX_SIZE));
  return settled((fr_range){x.least < 0 ? divided(x.least, low) : x.least / high,
                            x.most > 0 ? divided(x.most, low) : x.most / high,
                            fr_size_floordiv(x.above, by), fr_size_floordiv(x.below, by)});
}

fr_range fr_range_rem(fr_range x, fr_range y) {
  fr_exact limit = most_of(most_of(y.most, -y.least) - 1, 0);
  fr_size bound = larger(y.above, y.below);
  return settled((fr_range){most_of(least_of(x.least, 0), -limit),
                            least_of(most_of(x.most, 0), limit), smaller(x.above, bound),
                            smaller(x.below, bound)});
}

fr_range fr_range_min(fr_range x, fr_range y) {
  return settled((fr_range){least_of(x.least, y.least), least_of(x.most, y.most),
                            smaller(x.above, y.above), larger(x.below, y.below)});
}

fr_range fr_range_max(fr_range x, fr_range y) {
  return fr_range_negate(fr_range_min(fr_range_negate(x), fr_range_negate(y)));
}

fr_range fr_range_join(fr_range x, fr_range y) {
  return settled((fr_range){least_of(x.least, y.least), most_of(x.most, y.most),
                            larger(x.above, y.above), larger(x.below, y.below)});
}

fr_range fr_range_meet(fr_range x, fr_range y) {
  return settled((fr_range){most_of(x.least, y.least), least_of(x.most, y.most),
                            smaller(x.above, y.above), smaller(x.below, y.below)});
}

// The last of ceil(n / 8) blocks starts no later than n, which n + 7 would hide.
static fr_size one_less(fr_size bound) {
  fr_atom atom;
  if (bound.constant > 0)
    return fr_size_add(bound, fr_size_of(-1));
  if (fr_size_match_atom(bound, &atom) && atom.kind == FR_ATOM_FLOORDIV &&
      atom.x.constant >= atom.y.constant - 1)
    return fr_size_floordiv(fr_size_add(atom.x, fr_size_of(1 - atom.y.constant)), atom.y);
  return bound;
}

fr_range fr_range_below(fr_range x, fr_range limit, bool strictly) {
  return fr_range_meet(x,
                       (fr_range){-FR_BEYOND, limit.most - strictly,
                                  strictly ? one_less(limit.above) : limit.above, FR_SIZE_UNKNOWN});
}

fr_range fr_range_above(fr_range x, fr_range limit, bool strictly) {
  return fr_range_negate(fr_range_below(fr_range_negate(x), fr_range_negate(limit), strictly));
}

fr_range fr_overall_range(MlirType type, const fr_ranges *ranges) {
  fr_range one = fr_range_between(1, 1), overall = ranges->count ? ranges->parts[0] : one;
  for (size_t i = 1; i < ranges->count; i++) {
    // An empty buffer has strides too.
    overall = fr_is_buffer(type)
                  ? fr_range_mul(fr_range_max(overall, one), fr_range_max(ranges->parts[i], one))
                  : fr_range_join(overall, ranges->parts[i]);
  }
  return overall;
}
