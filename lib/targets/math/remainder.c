// The exact remainder of floats, by long division with digits nearly as wide as the significand.
#include "lib/targets/math/functions.h"

typedef struct divisor {
  fr_term value; // not negative
  fr_term small; // value times the power of two that puts it in [2, 4) ulp of 1
} divisor;

static fr_term is_unfinished(const fr_term *rest, const void *data) {
  const divisor *d = data;
  return not_less(*rest, d->value);
}

// Subtracts a multiple of the divisor, scaled up if need be to keep the quotient an exact integer.
static void divide_once(fr_term *rest, const void *data) {
  const divisor *d = data;
  const fr_float_format *f = format_of(*rest);
  int64_t exponent_mask = (int64_t)((2 * f->bias) + 1) << f->fraction_bits;
  fr_term leading_bit = float_of(bit_and(bits_of(*rest), integer(exponent_mask)));
  fr_term step = at_least(mul(leading_bit, d->small), d->value);
  fr_term quotient = fr_term_unary("math.trunc", divide(*rest, step));
  // The division may have rounded up to the next integer.
  fr_term next = mad(neg(quotient), step, *rest);
  next = choose(less(next, num(0)), add(next, step), next);
  *rest = choose(is_unfinished(rest, d), next, *rest);
}

fr_term fr_math_fmod(fr_term x, fr_term y) {
  const fr_float_format *f = format_of(x);
  int64_t unit = INT64_C(1) << f->fraction_bits;
  divisor d = {.value = magnitude(y)};
  fr_term normal = choose(less(d.value, num(1)), mul(d.value, num((double)unit)), d.value);
  d.small = float_of(bit_or(bit_and(bits_of(normal), integer(unit - 1)),
                            integer((f->bias + 1 - f->fraction_bits) * unit)));

  // A lane that could never finish starts as NaN, which is both its result and finished.
  fr_term rest = magnitude(x);
  rest = choose(bit_and(less(rest, num(INFINITY)), greater(d.value, num(0))), rest, num(NAN));
  fr_term_while_any(is_unfinished, &rest, 1, divide_once, &d);
  return with_sign(rest, x);
}
