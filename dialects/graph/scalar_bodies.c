// One element of each elementwise op that is more than a single arith or math op.
//
// The code has no branches, and both sides of a select are computed, so no op may trap or give
// poison even where its result is not chosen.
#include "dialects/graph/elementwise.h"

#include <math.h>

static bool is_float(const fr_scalar *x) { return fr_dtype_is(x->dtype, FR_KIND_FLOAT); }
static bool is_signed(const fr_scalar *x) { return fr_dtype_is(x->dtype, FR_KIND_SIGNED); }

static MlirValue int_like(fr_builder *b, MlirValue x, int64_t value) {
  return fr_const_int(b, fr_type(x), value);
}
static MlirValue float_like(fr_builder *b, MlirValue x, double value) {
  return fr_const_float(b, fr_type(x), value);
}
static MlirValue test_int(fr_builder *b, MlirValue x, fr_int_predicate predicate, int64_t value) {
  return fr_cmpi(b, predicate, x, int_like(b, x, value));
}
static MlirValue test_float(fr_builder *b, MlirValue x, fr_float_predicate predicate,
                            double value) {
  return fr_cmpf(b, predicate, x, float_like(b, x, value));
}
static MlirValue truth_like(fr_builder *b, MlirValue x, bool value) {
  return fr_const_int(b, fr_type_like(fr_type(x), mlirIntegerTypeGet(b->context, 1)), value);
}

MlirValue fr_emit_identity(fr_builder *b, const fr_scalar *in) {
  (void)b;
  return in->value;
}

MlirValue fr_emit_where(fr_builder *b, const fr_scalar *in) {
  return fr_select(b, in[0].value, in[1].value, in[2].value);
}

MlirValue fr_emit_negative(fr_builder *b, const fr_scalar *in) {
  return fr_binary(b, "arith.subi", int_like(b, in->value, 0), in->value);
}

MlirValue fr_emit_abs(fr_builder *b, const fr_scalar *in) {
  return is_signed(in) ? fr_binary(b, "arith.maxsi", in->value, fr_emit_negative(b, in))
                       : in->value;
}

MlirValue fr_emit_invert(fr_builder *b, const fr_scalar *in) {
  return fr_binary(b, "arith.xori", in->value, int_like(b, in->value, -1));
}

MlirValue fr_emit_sign(fr_builder *b, const fr_scalar *in) {
  MlirValue x = in->value;
  if (is_float(in)) {
    MlirValue unit = fr_binary(b, "math.copysign", float_like(b, x, 1), x);
    MlirValue magnitude = fr_unary(b, "math.absf", x); // +0 for either zero, and NaN for NaN
    return fr_select(b, test_float(b, magnitude, FR_FGT, 0), unit, magnitude);
  }
  MlirValue capped =
      fr_binary(b, is_signed(in) ? "arith.minsi" : "arith.minui", x, int_like(b, x, 1));
  return is_signed(in) ? fr_binary(b, "arith.maxsi", capped, int_like(b, x, -1)) : capped;
}

// Division.

// 1 in place of the divisors that can trap: 0, and -1 under the least integer.
static MlirValue safe_divisor(fr_builder *b, const fr_scalar *y) {
  MlirValue one = int_like(b, y->value, 1);
  if (!is_signed(y))
    return fr_binary(b, "arith.maxui", y->value, one);
  MlirValue traps = fr_cmpi(b, FR_ULE, fr_binary(b, "arith.addi", y->value, one), one);
  return fr_select(b, traps, one, y->value);
}

static MlirValue integer_quotient(fr_builder *b, const fr_scalar *in) {
  MlirValue x = in[0].value, y = in[1].value, safe = safe_divisor(b, &in[1]);
  MlirValue quotient = fr_binary(b, is_signed(in) ? "arith.divsi" : "arith.divui", x, safe);
  // For those two divisors the answer is the product.
  MlirValue product = fr_binary(b, "arith.muli", x, y);
  return fr_select(b, fr_cmpi(b, FR_EQ, safe, y), quotient, product);
}

MlirValue fr_emit_integer_fmod(fr_builder *b, const fr_scalar *in) {
  return fr_binary(b, is_signed(in) ? "arith.remsi" : "arith.remui", in[0].value,
                   safe_divisor(b, &in[1]));
}

// Whether rounding the quotient down differs from truncating it, given what truncation leaves.
static MlirValue rounds_further(fr_builder *b, const fr_scalar *in, MlirValue left) {
  MlirValue y = in[1].value;
  MlirValue inexact = is_float(in) ? test_float(b, left, FR_FNE, 0) : test_int(b, left, FR_NE, 0);
  MlirValue left_below =
      is_float(in) ? test_float(b, left, FR_FLT, 0) : test_int(b, left, FR_SLT, 0);
  MlirValue y_below = is_float(in) ? test_float(b, y, FR_FLT, 0) : test_int(b, y, FR_SLT, 0);
  return fr_binary(b, "arith.andi", inexact, fr_binary(b, "arith.xori", left_below, y_below));
}

// floor(x / y) would be wrong where the quotient rounds up to an integer, as 1 / 0.1 does.
static MlirValue float_floor_divide(fr_builder *b, const fr_scalar *in) {
  MlirValue x = in[0].value, y = in[1].value, one = float_like(b, x, 1);
  MlirValue left = fr_binary(b, "arith.remf", x, y);
  MlirValue near = fr_binary(b, "arith.divf", fr_binary(b, "arith.subf", x, left), y);
  MlirValue lower = fr_binary(b, "arith.subf", near, one);
  near = fr_select(b, rounds_further(b, in, left), lower, near);

  MlirValue whole = fr_unary(b, "math.floor", near);
  MlirValue fell_short = test_float(b, fr_binary(b, "arith.subf", near, whole), FR_FGT, 0.5);
  whole = fr_select(b, fell_short, fr_binary(b, "arith.addf", whole, one), whole);

  MlirValue plain = fr_binary(b, "arith.divf", x, y);
  MlirValue signed_whole = fr_binary(b, "math.copysign", whole, plain);
  return fr_select(b, test_float(b, y, FR_FEQ, 0), plain, signed_whole);
}

MlirValue fr_emit_floor_divide(fr_builder *b, const fr_scalar *in) {
  if (is_float(in))
    return float_floor_divide(b, in);
  MlirValue quotient = integer_quotient(b, in);
  if (!is_signed(in))
    return quotient;
  MlirValue further = rounds_further(b, in, fr_emit_integer_fmod(b, in));
  MlirValue lower = fr_binary(b, "arith.subi", quotient, int_like(b, quotient, 1));
  return fr_select(b, further, lower, quotient);
}

MlirValue fr_emit_trunc_divide(fr_builder *b, const fr_scalar *in) {
  if (!is_float(in))
    return integer_quotient(b, in);
  return fr_unary(b, "math.trunc", fr_binary(b, "arith.divf", in[0].value, in[1].value));
}

MlirValue fr_emit_remainder(fr_builder *b, const fr_scalar *in) {
  MlirValue y = in[1].value;
  MlirValue left =
      is_float(in) ? fr_binary(b, "arith.remf", in[0].value, y) : fr_emit_integer_fmod(b, in);
  if (!is_float(in) && !is_signed(in))
    return left;
  MlirValue wrapped = fr_binary(b, is_float(in) ? "arith.addf" : "arith.addi", left, y);
  MlirValue result = fr_select(b, rounds_further(b, in, left), wrapped, left);
  return is_float(in) ? fr_binary(b, "math.copysign", result, y) : result; // for zeros
}

// Powers and roots.

MlirValue fr_emit_integer_pow(fr_builder *b, const fr_scalar *in) {
  MlirValue x = in[0].value, exponent = in[1].value, one = int_like(b, x, 1);
  if (is_signed(in)) {
    // A negative power of 0 divides by zero, which gives 0.
    MlirValue capped = fr_binary(b, "arith.minui", exponent, one);
    MlirValue safe = fr_select(b, test_int(b, x, FR_EQ, 0), capped, exponent);
    return fr_binary(b, "math.ipowi", x, safe);
  }
  // math.ipowi reads its exponent as signed, which half of an unsigned one is not.
  MlirValue square = fr_binary(b, "arith.muli", x, x);
  MlirValue even = fr_binary(b, "math.ipowi", square, fr_binary(b, "arith.shrui", exponent, one));
  MlirValue is_odd = test_int(b, fr_binary(b, "arith.andi", exponent, one), FR_NE, 0);
  return fr_binary(b, "arith.muli", even, fr_select(b, is_odd, x, one));
}

MlirValue fr_emit_rsqrt(fr_builder *b, const fr_scalar *in) {
  MlirValue root = fr_unary(b, "math.sqrt", in->value);
  return fr_binary(b, "arith.divf", float_like(b, root, 1), root);
}

MlirValue fr_emit_hypot(fr_builder *b, const fr_scalar *in) {
  // Operands whose squares would leave the range are scaled by a power of two, which is exact.
  double limit = in->dtype == FR_FLOAT64 ? 0x1p500 : 0x1p50;
  double factor = in->dtype == FR_FLOAT64 ? 0x1p600 : 0x1p90;
  MlirValue x = fr_unary(b, "math.absf", in[0].value), y = fr_unary(b, "math.absf", in[1].value);
  MlirValue larger = fr_select(b, fr_cmpf(b, FR_FGT, x, y), x, y);
  MlirValue is_large = test_float(b, larger, FR_FGT, limit);
  MlirValue is_small = test_float(b, larger, FR_FLT, 1 / limit);
  MlirValue one = float_like(b, x, 1), up = float_like(b, x, factor);
  MlirValue down = float_like(b, x, 1 / factor);
  MlirValue scale = fr_select(b, is_large, down, fr_select(b, is_small, up, one));
  MlirValue unscale = fr_select(b, is_large, up, fr_select(b, is_small, down, one));

  MlirValue scaled_x = fr_binary(b, "arith.mulf", x, scale);
  MlirValue scaled_y = fr_binary(b, "arith.mulf", y, scale);
  MlirValue xx = fr_binary(b, "arith.mulf", scaled_x, scaled_x);
  MlirValue yy = fr_binary(b, "arith.mulf", scaled_y, scaled_y);
  MlirValue root = fr_unary(b, "math.sqrt", fr_binary(b, "arith.addf", xx, yy));
  MlirValue length = fr_binary(b, "arith.mulf", root, unscale);

  // An infinite side wins even over NaN.
  length = fr_select(b, test_float(b, x, FR_FEQ, INFINITY), x, length);
  return fr_select(b, test_float(b, y, FR_FEQ, INFINITY), y, length);
}

// Tests.

MlirValue fr_emit_signbit(fr_builder *b, const fr_scalar *in) {
  MlirValue x = in->value;
  if (!is_float(in))
    return is_signed(in) ? test_int(b, x, FR_SLT, 0) : truth_like(b, x, false);
  return test_float(b, fr_binary(b, "math.copysign", float_like(b, x, 1), x), FR_FLT, 0);
}

MlirValue fr_emit_isnan(fr_builder *b, const fr_scalar *in) {
  return is_float(in) ? fr_cmpf(b, FR_UNORDERED, in->value, in->value)
                      : truth_like(b, in->value, false);
}

MlirValue fr_emit_isinf(fr_builder *b, const fr_scalar *in) {
  return is_float(in) ? test_float(b, fr_unary(b, "math.absf", in->value), FR_FEQ, INFINITY)
                      : truth_like(b, in->value, false);
}

MlirValue fr_emit_isfinite(fr_builder *b, const fr_scalar *in) {
  return is_float(in) ? test_float(b, fr_unary(b, "math.absf", in->value), FR_FLT, INFINITY)
                      : truth_like(b, in->value, true);
}

static MlirValue compare(fr_builder *b, const fr_scalar *in, fr_float_predicate on_float,
                         fr_int_predicate on_signed, fr_int_predicate on_unsigned) {
  if (is_float(in))
    return fr_cmpf(b, on_float, in[0].value, in[1].value);
  return fr_cmpi(b, is_signed(in) ? on_signed : on_unsigned, in[0].value, in[1].value);
}

MlirValue fr_emit_equal(fr_builder *b, const fr_scalar *in) {
  return compare(b, in, FR_FEQ, FR_EQ, FR_EQ);
}
MlirValue fr_emit_not_equal(fr_builder *b, const fr_scalar *in) {
  return compare(b, in, FR_FNE, FR_NE, FR_NE);
}
MlirValue fr_emit_less(fr_builder *b, const fr_scalar *in) {
  return compare(b, in, FR_FLT, FR_SLT, FR_ULT);
}
MlirValue fr_emit_less_equal(fr_builder *b, const fr_scalar *in) {
  return compare(b, in, FR_FLE, FR_SLE, FR_ULE);
}
MlirValue fr_emit_greater(fr_builder *b, const fr_scalar *in) {
  return compare(b, in, FR_FGT, FR_SGT, FR_UGT);
}
MlirValue fr_emit_greater_equal(fr_builder *b, const fr_scalar *in) {
  return compare(b, in, FR_FGE, FR_SGE, FR_UGE);
}

// Shifts. The count is read as unsigned, so a negative one is too large.

static MlirValue shift(fr_builder *b, const char *name, const fr_scalar *in, bool keeps_sign) {
  MlirValue x = in[0].value, count = in[1].value;
  MlirValue most = int_like(b, x, 8 * (int64_t)fr_dtype_size(in->dtype) - 1);
  MlirValue shifted = fr_binary(b, name, x, fr_binary(b, "arith.minui", count, most));
  if (keeps_sign)
    return shifted;
  MlirValue fits = fr_cmpi(b, FR_ULE, count, most);
  return fr_select(b, fits, shifted, int_like(b, x, 0));
}

MlirValue fr_emit_left_shift(fr_builder *b, const fr_scalar *in) {
  return shift(b, "arith.shli", in, false);
}

MlirValue fr_emit_right_shift(fr_builder *b, const fr_scalar *in) {
  return shift(b, is_signed(in) ? "arith.shrsi" : "arith.shrui", in, is_signed(in));
}
