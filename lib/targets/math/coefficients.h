// All that differs between f32 and f64 in the maths library.
#ifndef FERRULE_TARGETS_MATH_COEFFICIENTS_H
#define FERRULE_TARGETS_MATH_COEFFICIENTS_H

// A polynomial starts with its constant term.
typedef struct fr_coefficients {
  int count;
  double items[24];
} fr_coefficients;

// A real number as a sum of floats, each the rounded error of those before it.
typedef struct fr_split_constant {
  double high, middle, low;
} fr_split_constant;

typedef struct fr_float_format {
  int bits;
  int fraction_bits;
  int bias;
  double erf_limit; // from here on erf rounds to 1

  fr_split_constant ln2, log2_e, log10_e, log10_2, half_pi, two_thirds;

  // Each is the P of its formula.
  fr_coefficients exp;       // exp(x) = 1 + x P(x)                           |x| <= ln(2) / 2
  fr_coefficients expm1;     // exp(x) = 1 + x + x^2 P(x)                     |x| <= ln(2) / 2
  fr_coefficients x_coth;    // x coth(x) = 1 + x^2 P(x^2)                    |x| <= ln(2) / 4
  fr_coefficients sinh;      // sinh(x) = x + x^3 P(x^2)                      |x| <= 1
  fr_coefficients log1p;     // log(1 + x) = x + x^2 P(x)                     1/2 <= (1 + x)^2 <= 2
  fr_coefficients log_ratio; // 2 atanh(x) = 2 x + 2 x^3 / 3 + x^5 P(x^2)     |x| <= 3 - sqrt(8)
  fr_coefficients sin;       // sin(x) = x + x^3 P(x^2)                       |x| <= 0.81
  fr_coefficients cos;       // cos(x) = 1 + x^2 P(x^2)                       |x| <= 0.81
  fr_coefficients asin;      // asin(x) = x + x^3 P(x^2)                      |x| <= 1/2
  fr_coefficients atan;      // atan(x) = x + x^3 P(x^2)                      |x| <= 1

  // 4 (1 - erfc(x)^(1/4)) = x top(x) / bottom(x), for 0 <= x <= erf_limit.
  fr_coefficients erf_top, erf_bottom;
  // 1 / (2 pi) is the sum of items[k] / B^k, where B = 2^(fraction_bits + 1).
  fr_coefficients turn_digits;
} fr_float_format;

extern const fr_float_format fr_format_f32;
extern const fr_float_format fr_format_f64;

#endif
