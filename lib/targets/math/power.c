// Powers of floats and of integers.
#include "lib/targets/math/functions.h"

// exp(y log(a)), for a that is not negative.
static fr_term pow_of_magnitude(fr_term a, fr_term y) {
  fr_wide logarithm = fr_math_log_wide(a);
  fr_wide product = exact_product(y, logarithm.high);
  // Far out of range the low part is large or NaN, and must not disturb a zero or an infinity.
  fr_term in_range = less(magnitude(product.high), num(format_of(a)->bias));
  product.low = choose(in_range, mad(y, logarithm.low, product.low), num(0));
  fr_term always_one = bit_or(equal(y, num(0)), equal(a, num(1)));
  return choose(always_one, num(1), fr_math_exp_wide(product, 0));
}

fr_term fr_math_pow(fr_term x, fr_term y) {
  fr_term result = pow_of_magnitude(magnitude(x), y);
  fr_term half = mul(y, num(0.5));
  fr_term odd = equal(magnitude(sub(half, nearest(half))), num(0.5));
  fr_term fractional = fr_term_compare(FR_FNE, nearest(y), y);
  fr_term finite_negative = bit_and(less(x, num(0)), greater(x, num(-INFINITY)));
  result = choose(odd, with_sign(result, x), result);
  return choose(bit_and(finite_negative, fractional), num(NAN), result);
}

fr_term fr_math_rsqrt(fr_term x) { return divide(num(1), root(x)); }

enum { EXPONENT, BASE, PRODUCT, SQUARING_TERMS };

static fr_term has_bits_left(const fr_term *state, const void *unused) {
  (void)unused;
  return is_nonzero(state[EXPONENT]);
}

static void square_and_multiply(fr_term *state, const void *unused) {
  (void)unused;
  state[PRODUCT] =
      mul_int(state[PRODUCT], choose(is_odd(state[EXPONENT]), state[BASE], integer(1)));
  state[BASE] = mul_int(state[BASE], state[BASE]);
  state[EXPONENT] = shift_right(state[EXPONENT], 1);
}

fr_term fr_math_integer_pow(fr_term base, fr_term exponent) {
  // A negative power is zero, except of 1 and -1, for which only its parity counts.
  fr_term negative = has_top_bit(exponent);
  fr_term not_unit = is_nonzero(bit_and(add_int(base, integer(1)), integer(~INT64_C(2))));
  fr_term state[SQUARING_TERMS] = {
      [EXPONENT] = choose(negative, bit_and(exponent, integer(1)), exponent),
      [BASE] = base,
      [PRODUCT] = fr_term_like(integer(1), base),
  };
  fr_term_while_any(has_bits_left, state, SQUARING_TERMS, square_and_multiply, NULL);
  return choose(bit_and(negative, not_unit), integer(0), state[PRODUCT]);
}
