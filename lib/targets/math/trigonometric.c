// The circular functions and their inverses.
#include "lib/targets/math/functions.h"

// An angle as n pi / 2 + r: the terms r and rounder + n, of which only n mod 4 matters.
enum { REST, QUARTERS, ANGLE_TERMS };

// The long reduction's state: the angle over a power of the digits' base, and the turns so far.
enum { SCALED, TURNS_HIGH, TURNS_LOW, LONG_TERMS };

static fr_term fraction(fr_term x) { return sub(x, nearest(x)); }

// turns + x, less whole turns. Dropping them before the parts are rebalanced keeps the error
// proportional to what is left, however much has cancelled.
static fr_wide add_turns(fr_wide turns, fr_term x) {
  fr_wide sum = exact_sum(turns.high, fraction(x));
  return exact_sum(fraction(sum.high), add(sum.low, turns.low));
}

static void multiply_by_digit(fr_term *state, fr_term digit, const void *format) {
  const fr_float_format *f = format;
  int precision = f->fraction_bits + 1;
  fr_wide product = exact_product(state[SCALED], digit);
  fr_wide turns = {state[TURNS_HIGH], state[TURNS_LOW]};
  turns = add_turns(add_turns(turns, product.high), product.low);
  state[TURNS_HIGH] = turns.high;
  state[TURNS_LOW] = turns.low;
  // What no longer matters becomes zero, rather than a slow subnormal.
  fr_term spent = less(state[SCALED], num(two_to(-2 * precision)));
  state[SCALED] = choose(spent, num(0), mul(state[SCALED], num(two_to(-precision))));
}

typedef struct long_reduction {
  fr_term angle, needed;
} long_reduction;

// Multiplies the angle by 1 / (2 pi) digit by digit, keeping the fraction.
static void reduce_long(fr_term *reduced, const void *data) {
  const long_reduction *job = data;
  const fr_float_format *f = format_of(job->angle);
  fr_term zero = fr_term_like(num(0), job->angle);
  fr_term state[LONG_TERMS] = {job->angle, zero, zero};
  fr_term_for_each(f->turn_digits.items, f->turn_digits.count, state, LONG_TERMS, multiply_by_digit,
                   f);

  fr_term quarters = mad(state[TURNS_HIGH], num(4), num(rounder(f)));
  fr_term high = mad(state[TURNS_HIGH], num(4), sub(num(rounder(f)), quarters));
  fr_term low = mad(high, num(f->half_pi.middle), mul(state[TURNS_LOW], num(4 * f->half_pi.high)));
  reduced[REST] = choose(job->needed, mad(high, num(f->half_pi.high), low), reduced[REST]);
  reduced[QUARTERS] = choose(job->needed, quarters, reduced[QUARTERS]);
}

// |x| as quarters pi / 2 + r, with the sine and cosine of r.
typedef struct circle_point {
  fr_term quarters; // an integer
  fr_term sin, cos;
} circle_point;

static circle_point locate(fr_term x) {
  const fr_float_format *f = format_of(x);
  fr_term a = magnitude(x);
  fr_term reduced[ANGLE_TERMS];
  reduced[QUARTERS] = mad(a, num(M_2_PI), num(rounder(f)));
  fr_term n = sub(reduced[QUARTERS], num(rounder(f)));
  fr_term rest = mad(n, num(-f->half_pi.high), a);
  rest = mad(n, num(-f->half_pi.middle), rest);
  reduced[REST] = mad(n, num(-f->half_pi.low), rest);

  // Beyond this the error in n could take r out of the polynomials' range.
  long_reduction job = {a, greater(a, num(two_to(f->fraction_bits - 4)))};
  fr_term_if_any(job.needed, reduced, ANGLE_TERMS, reduce_long, &job);
  return (circle_point){bits_of(reduced[QUARTERS]), odd_series(&f->sin, reduced[REST]),
                        even_series(&f->cos, reduced[REST])};
}

// Negates x where the lowest bit of `flag` is set.
static fr_term negate_if(fr_term x, fr_term flag) {
  return float_of(bit_xor(bits_of(x), shift_left(flag, format_of(x)->bits - 1)));
}

static fr_term sign_flag(fr_term x) { return shift_right(bits_of(x), format_of(x)->bits - 1); }

static fr_term sine_at(circle_point p) {
  return negate_if(choose(is_odd(p.quarters), p.cos, p.sin), shift_right(p.quarters, 1));
}

fr_term fr_math_sin(fr_term x) { return negate_if(sine_at(locate(x)), sign_flag(x)); }

fr_term fr_math_cos(fr_term x) {
  circle_point p = locate(x);
  p.quarters = add_int(p.quarters, integer(1));
  return sine_at(p);
}

fr_term fr_math_tan(fr_term x) {
  circle_point p = locate(x);
  fr_term odd = is_odd(p.quarters);
  fr_term ratio = divide(choose(odd, neg(p.cos), p.sin), choose(odd, p.sin, p.cos));
  return negate_if(ratio, sign_flag(x));
}

// quarters pi / 2 - angle, for 1 or 2 quarters.
static fr_term quarters_minus(int quarters, fr_term angle) {
  fr_split_constant half_pi = format_of(angle)->half_pi;
  return sub(num(quarters * half_pi.high), sub(angle, num(quarters * half_pi.middle)));
}

// asin |x| where `direct`, else acos |x|: whichever is the better conditioned.
typedef struct arc {
  fr_term direct, angle;
} arc;

static arc shorter_arc(fr_term x) {
  fr_term a = magnitude(x);
  fr_term direct = less(a, num(0.5));
  // acos(a) = 2 asin(sqrt((1 - a) / 2))
  fr_term square = choose(direct, mul(a, a), mad(a, num(-0.5), num(0.5)));
  fr_term lead = choose(direct, a, mul(root(square), num(2)));
  return (arc){direct, mad(mul(square, polynomial(&format_of(x)->asin, square)), lead, lead)};
}

fr_term fr_math_asin(fr_term x) {
  arc a = shorter_arc(x);
  return with_sign(choose(a.direct, a.angle, quarters_minus(1, a.angle)), x);
}

fr_term fr_math_acos(fr_term x) {
  arc a = shorter_arc(x);
  fr_term outer = choose(less(x, num(0)), quarters_minus(2, a.angle), a.angle);
  return choose(a.direct, quarters_minus(1, with_sign(a.angle, x)), outer);
}

// The angle of a line whose slope is `ratio`, at most 1, or where `steep` its inverse.
static fr_term angle_of_slope(fr_term ratio, fr_term steep) {
  fr_term angle = odd_series(&format_of(ratio)->atan, ratio);
  return choose(steep, quarters_minus(1, angle), angle);
}

fr_term fr_math_atan(fr_term x) {
  fr_term a = magnitude(x);
  fr_term steep = greater(a, num(1));
  return with_sign(angle_of_slope(choose(steep, divide(num(1), a), a), steep), x);
}

fr_term fr_math_atan2(fr_term y, fr_term x) {
  fr_term rise = magnitude(y);
  fr_term run = magnitude(x);
  fr_term steep = greater(rise, run);
  fr_term ratio = divide(choose(steep, run, rise), choose(steep, rise, run));
  // Two infinities lie on a diagonal, and two zeros on the x axis.
  ratio = choose(equal(rise, run), choose(equal(rise, num(0)), rise, num(1)), ratio);
  fr_term angle = angle_of_slope(ratio, steep);
  return with_sign(choose(has_top_bit(bits_of(x)), quarters_minus(2, angle), angle), y);
}
