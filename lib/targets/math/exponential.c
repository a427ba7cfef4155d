// exp, the hyperbolic functions and erf.
#include "lib/targets/math/functions.h"

// An argument of exp, as n ln(2) + r.
typedef struct reduced {
  fr_term x;      // clamped to where the result has become zero or infinite
  fr_term biased; // rounder + n + 2 bias
  fr_term n;
  double to_binary; // n is the integer nearest to x times this
} reduced;

// Results below 2^-vanishing_exponent round to zero.
static int vanishing_exponent(const fr_float_format *f) { return f->bias + f->fraction_bits; }

static reduced reduce(const fr_float_format *f, fr_term x, double to_binary) {
  x = at_least(x, num(-(vanishing_exponent(f) + 0.5) / to_binary));
  x = at_most(x, num((f->bias + 3) / to_binary));
  fr_term offset = num(rounder(f) + (2 * f->bias));
  fr_term biased = mad(x, num(to_binary), offset);
  return (reduced){x, biased, sub(biased, offset), to_binary};
}

// y 2^(n + shift). That power may not be a float, so it is applied as two. The second has a share
// of n that makes it exactly zero just where the result vanishes: the very negative arguments of a
// masked softmax then meet no subnormal number, which processors are slow to handle.
static fr_term scale(const fr_float_format *f, fr_term y, const reduced *arg, int shift) {
  double share = (f->bias - 0.5) / (vanishing_exponent(f) + 0.01);
  fr_term second = bits_of(mad(arg->x, num(share * arg->to_binary), num(rounder(f) + f->bias)));
  fr_term first = sub_int(bits_of(arg->biased), second);
  if (shift)
    first = add_int(first, integer(shift));
  return mul(mul(y, power_from(f, first)), power_from(f, second));
}

static fr_term minus_n_ln2(const fr_float_format *f, fr_term x, fr_term n) {
  return mad(n, num(-f->ln2.middle), mad(n, num(-f->ln2.high), x));
}

static fr_term exp_near_zero(const fr_float_format *f, fr_term r) {
  return mad(polynomial(&f->exp, r), r, num(1));
}

// exp(r) - 1 - r
static fr_term exp_tail(const fr_float_format *f, fr_term r) {
  return mul(mul(r, r), polynomial(&f->expm1, r));
}

fr_term fr_math_exp(fr_term x) {
  const fr_float_format *f = format_of(x);
  reduced arg = reduce(f, x, f->log2_e.high);
  return scale(f, exp_near_zero(f, minus_n_ln2(f, arg.x, arg.n)), &arg, 0);
}

// It cannot overflow, so the polynomial may take the second power of two: that is then a constant.
fr_term fr_math_exp_of_nonpositive(fr_term x) {
  const fr_float_format *f = format_of(x);
  int shift = f->fraction_bits + 1;
  x = at_least(x, num(-(f->bias + shift) / f->log2_e.high));
  fr_term offset = num(rounder(f) + f->bias + shift);
  fr_term biased = mad(x, num(f->log2_e.high), offset);
  fr_term r = minus_n_ln2(f, x, sub(biased, offset));
  fr_term scaled = mad(scaled_polynomial(&f->exp, r, two_to(-shift)), r, num(two_to(-shift)));
  return mul(scaled, power_from(f, bits_of(biased)));
}

fr_term fr_math_exp2(fr_term x) {
  const fr_float_format *f = format_of(x);
  reduced arg = reduce(f, x, 1);
  return scale(f, exp_near_zero(f, mul(sub(arg.x, arg.n), num(f->ln2.high))), &arg, 0);
}

fr_term fr_math_exp_wide(fr_wide x, int shift) {
  const fr_float_format *f = format_of(x.high);
  reduced arg = reduce(f, x.high, f->log2_e.high);
  fr_term r = mad(arg.n, num(-f->ln2.high), arg.x); // exact
  fr_term r_low = mad(arg.n, num(-f->ln2.middle), x.low);
  fr_wide head = exact_ordered_sum(num(1), r);
  fr_term tail = exp_tail(f, r);
  fr_term rest = add(tail, mad(r_low, add(head.high, tail), head.low));
  return scale(f, add(head.high, rest), &arg, shift);
}

// An integer n near x times `to_binary`, and 2^(n - 1), which has to be a normal float.
typedef struct halved_power {
  fr_term n, power;
} halved_power;

static halved_power nearest_halved_power(const fr_float_format *f, fr_term x, double to_binary) {
  fr_term offset = num(rounder(f) + f->bias - 1);
  fr_term biased = mad(x, num(to_binary), offset);
  return (halved_power){sub(biased, offset), power_from(f, bits_of(biased))};
}

fr_term fr_math_expm1(fr_term x) {
  const fr_float_format *f = format_of(x);
  fr_term clamped = at_least(x, num(-(f->fraction_bits + 3) * f->ln2.high));
  clamped = at_most(clamped, num((f->bias + 1.25) * f->ln2.high));
  halved_power p = nearest_halved_power(f, clamped, f->log2_e.high);
  fr_term r = minus_n_ln2(f, clamped, p.n);
  fr_term half = mad(p.power, add(r, exp_tail(f, r)), sub(p.power, num(0.5)));
  // Halving would lose the sign of a zero and the last bit of a subnormal.
  return choose(less(magnitude(x), num(two_to(-f->fraction_bits - 2))), x, add(half, half));
}

// (exp(a) + sign exp(-a)) / 2, which is finite a little further out than exp(a).
static fr_term mean_of_exps(fr_term a, double sign) {
  fr_term half = fr_math_exp_wide((fr_wide){a, num(0)}, -1);
  return add(half, divide(num(sign / 4), half));
}

fr_term fr_math_cosh(fr_term x) { return mean_of_exps(magnitude(x), 1); }

fr_term fr_math_sinh(fr_term x) {
  fr_term a = magnitude(x);
  fr_term near_zero = odd_series(&format_of(x)->sinh, a);
  return with_sign(choose(less(a, num(1)), near_zero, mean_of_exps(a, -1)), x);
}

// With |x| = n ln(2) / 2 + r and c = r coth(r), exp(2 r) is (c + r) / (c - r). So tanh |x| is
// (w + r) / (w + c), where w = (2^n - 1) (c + r) / 2. As r < c, rounding cannot take it past 1.
fr_term fr_math_tanh(fr_term x) {
  const fr_float_format *f = format_of(x);
  fr_term a = at_most(magnitude(x), num((f->fraction_bits + 16) * f->ln2.high / 2));
  halved_power p = nearest_halved_power(f, a, 2 * f->log2_e.high);
  // The error of the short ln(2) grows with n, but tanh flattens faster.
  fr_term r = mad(p.n, num(-f->ln2.high / 2), a);
  fr_term c = even_series(&f->x_coth, r);
  fr_term weight = sub(p.power, num(0.5));
  fr_term sum = add(c, r);
  return with_sign(divide(mad(weight, sum, r), mad(weight, sum, c)), x);
}

// The fourth root of erfc is far easier to fit than erfc. Each step below squares it, in a form
// that keeps small results accurate and cannot pass 1.
fr_term fr_math_erf(fr_term x) {
  const fr_float_format *f = format_of(x);
  fr_term a = at_most(magnitude(x), num(f->erf_limit));
  fr_term u = divide(mul(polynomial(&f->erf_top, a), a), polynomial(&f->erf_bottom, a));
  u = mad(mul(u, num(-0.125)), u, u);
  u = mad(mul(u, num(-0.25)), u, u);
  return with_sign(u, x);
}
