// Floating-point techniques that the maths functions share.
#ifndef FERRULE_TARGETS_MATH_FLOATS_H
#define FERRULE_TARGETS_MATH_FLOATS_H

#include "lib/targets/math/coefficients.h"
#include "lib/targets/math/term.h"

#include <math.h>

// `x` is f32 or f64.
static inline const fr_float_format *format_of(fr_term x) {
  return mlirTypeIsAF32(fr_element_type(fr_term_type(x))) ? &fr_format_f32 : &fr_format_f64;
}

static inline double two_to(int exponent) { return ldexp(1, exponent); }

// Adding this rounds a small float to an integer n, and leaves n in the sum's lowest bits.
static inline double rounder(const fr_float_format *f) { return 1.5 * two_to(f->fraction_bits); }

// 2^(n - bias), from bits that end in n. For n = 0 it is zero.
static inline fr_term power_from(const fr_float_format *f, fr_term bits) {
  return float_of(shift_left(bits, f->fraction_bits));
}

static inline fr_term scaled_polynomial(const fr_coefficients *c, fr_term x, double factor) {
  fr_term sum = num(c->items[c->count - 1] * factor);
  for (int i = c->count - 2; i >= 0; i--)
    sum = mad(sum, x, num(c->items[i] * factor));
  return sum;
}

static inline fr_term polynomial(const fr_coefficients *c, fr_term x) {
  return scaled_polynomial(c, x, 1);
}

// x + x^3 P(x^2)
static inline fr_term odd_series(const fr_coefficients *c, fr_term x) {
  fr_term square = mul(x, x);
  return mad(mul(square, polynomial(c, square)), x, x);
}

// 1 + x^2 P(x^2)
static inline fr_term even_series(const fr_coefficients *c, fr_term x) {
  fr_term square = mul(x, x);
  return mad(square, polynomial(c, square), num(1));
}

// A number of twice the precision: the sum of the two.
typedef struct fr_wide {
  fr_term high, low;
} fr_wide;

static inline fr_wide exact_product(fr_term x, fr_term y) {
  fr_term high = mul(x, y);
  return (fr_wide){high, mad(x, y, neg(high))};
}

// `large` is zero, or has an exponent no smaller than that of `small`.
static inline fr_wide exact_ordered_sum(fr_term large, fr_term small) {
  fr_term high = add(large, small);
  return (fr_wide){high, sub(small, sub(high, large))};
}

static inline fr_wide exact_sum(fr_term x, fr_term y) {
  fr_term high = add(x, y);
  fr_term y_part = sub(high, x);
  return (fr_wide){high, add(sub(x, sub(high, y_part)), sub(y, y_part))};
}

#endif
