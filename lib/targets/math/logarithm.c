// Logarithms and the inverse hyperbolic functions.
#include "lib/targets/math/functions.h"

// A positive finite number as 2^exponent (1 + offset), with 1 + offset within sqrt(2) of 1.
typedef struct decomposed {
  fr_term exponent, offset;
} decomposed;

static decomposed decompose_normal(const fr_float_format *f, fr_term x) {
  int64_t unit = INT64_C(1) << f->fraction_bits;
  int64_t root_half = ((f->bias - 1) * unit) + (int64_t)((M_SQRT2 - 1) * (double)unit);
  fr_term shifted = sub_int(bits_of(x), integer(root_half));
  fr_term significand = add_int(bit_and(shifted, integer(unit - 1)), integer(root_half));

  // Through i32, as AVX2 has neither a signed shift of i64 nor a conversion from it.
  MlirType element = fr_element_type(fr_term_type(x));
  fr_term top = shifted;
  if (f->bits > 32) {
    MlirType i32 = mlirIntegerTypeGet(mlirTypeGetContext(element), 32);
    top = fr_term_cast("arith.trunci", shift_right(shifted, f->bits - 32), i32);
  }
  fr_term exponent = fr_term_binary("arith.shrsi", top, integer(f->fraction_bits + 32 - f->bits));
  return (decomposed){fr_term_cast("arith.sitofp", exponent, element),
                      sub(float_of(significand), num(1))};
}

static decomposed decompose(const fr_float_format *f, fr_term x) {
  fr_term subnormal = less(x, num(two_to(1 - f->bias)));
  decomposed d = decompose_normal(f, choose(subnormal, mul(x, num(two_to(f->fraction_bits))), x));
  d.exponent = choose(subnormal, sub(d.exponent, num(f->fraction_bits)), d.exponent);
  return d;
}

// `result` where x is positive and finite; elsewhere the logarithm of x to any base.
static fr_term with_special_cases(fr_term x, fr_term result) {
  result = choose(less(x, num(INFINITY)), result, x);
  result = choose(less(x, num(0)), num(NAN), result);
  return choose(equal(x, num(0)), num(-INFINITY), result);
}

// log(1 + offset) - offset
static fr_term log_tail(const fr_float_format *f, fr_term offset) {
  return mul(mul(offset, offset), polynomial(&f->log1p, offset));
}

fr_term fr_math_log(fr_term x) {
  const fr_float_format *f = format_of(x);
  decomposed d = decompose(f, x);
  fr_term near_one = mad(mul(d.offset, d.offset), polynomial(&f->log1p, d.offset), d.offset);
  return with_special_cases(x, mad(d.exponent, num(f->ln2.high), near_one));
}

// The logarithm to the base in which 2 and e have the given logarithms. The small terms are summed
// first, so that whole powers of the base come out exact.
static fr_term log_in_base(fr_term x, fr_split_constant of_two, fr_split_constant of_e) {
  const fr_float_format *f = format_of(x);
  decomposed d = decompose(f, x);
  fr_term sum = mad(d.exponent, num(of_two.middle), mul(d.offset, num(of_e.middle)));
  sum = mad(log_tail(f, d.offset), num(of_e.high), sum);
  sum = mad(d.offset, num(of_e.high), sum);
  return with_special_cases(x, mad(d.exponent, num(of_two.high), sum));
}

fr_term fr_math_log2(fr_term x) {
  return log_in_base(x, (fr_split_constant){.high = 1}, format_of(x)->log2_e);
}

fr_term fr_math_log10(fr_term x) {
  return log_in_base(x, format_of(x)->log10_2, format_of(x)->log10_e);
}

fr_term fr_math_log1p(fr_term x) {
  const fr_float_format *f = format_of(x);
  // The sum's error is inexact only for x so large that it has no effect.
  fr_wide sum = exact_ordered_sum(num(1), x);
  decomposed d = decompose_normal(f, sum.high);
  fr_term near_one = add(d.offset, add(log_tail(f, d.offset), divide(sum.low, sum.high)));
  fr_term result = with_special_cases(sum.high, mad(d.exponent, num(f->ln2.high), near_one));
  return choose(equal(sum.high, num(1)), x, result);
}

// log(1 + t) = 2 atanh(s), where s = t / (2 + t). The series in s converges so fast that only its
// first two terms need twice the precision.
fr_wide fr_math_log_wide(fr_term x) {
  const fr_float_format *f = format_of(x);
  decomposed d = decompose(f, x);
  fr_wide divisor = exact_ordered_sum(num(2), d.offset);
  fr_term inverse = divide(num(1), divisor.high);
  fr_term s = mul(d.offset, inverse);
  fr_term s_low = mul(mad(neg(s), divisor.low, mad(neg(s), divisor.high, d.offset)), inverse);

  fr_wide square = exact_product(s, s);
  fr_wide cube = exact_product(square.high, s);
  cube.low = mad(square.low, s, cube.low);
  fr_wide second = exact_product(cube.high, num(f->two_thirds.high));
  fr_term low = mad(cube.high, num(f->two_thirds.middle), second.low);
  low = mad(cube.low, num(f->two_thirds.high), low);
  // s_low counts by the slope of the series, 2 / (1 - s^2).
  low = mad(s_low, mad(mad(square.high, square.high, square.high), num(2), num(2)), low);
  low = mad(mul(cube.high, square.high), polynomial(&f->log_ratio, square.high), low);

  fr_wide whole = exact_product(d.exponent, num(f->ln2.high));
  fr_wide series = exact_ordered_sum(add(s, s), second.high);
  fr_wide total = exact_ordered_sum(whole.high, series.high);
  low = add(add(low, series.low), add(total.low, mad(d.exponent, num(f->ln2.middle), whole.low)));
  total = exact_ordered_sum(total.high, low);
  return (fr_wide){with_special_cases(x, total.high), total.low};
}

// log(1 + t), where 1 + t tends to 2 a and is not to be trusted once a^2 might overflow.
static fr_term log1p_or_log_of_twice(fr_term t, fr_term a) {
  const fr_float_format *f = format_of(a);
  fr_term large = greater(a, num(two_to(f->fraction_bits + 2)));
  fr_term result = fr_math_log1p(choose(large, a, t));
  return choose(large, add(result, num(f->ln2.high)), result);
}

fr_term fr_math_asinh(fr_term x) {
  fr_term a = magnitude(x);
  fr_term t = mad(a, divide(a, add(num(1), root(mad(a, a, num(1))))), a);
  return with_sign(log1p_or_log_of_twice(t, a), x);
}

fr_term fr_math_acosh(fr_term x) {
  fr_term above_one = sub(x, num(1));
  fr_term t = add(above_one, root(mad(x, x, num(-1))));
  return choose(less(x, num(1)), num(NAN), log1p_or_log_of_twice(t, x));
}

fr_term fr_math_atanh(fr_term x) {
  fr_term a = magnitude(x);
  return with_sign(mul(fr_math_log1p(divide(add(a, a), sub(num(1), a))), num(0.5)), x);
}
