#include "lib/sim/instructions/floats.h"

#include <math.h>

// tf32 lies in the upper bits of an f32.
static const struct layout {
  int exponent, fraction, padding;
} layouts[] = {
    [SIM_F32] = {8, 23, 0}, [SIM_F64] = {11, 52, 0},  [SIM_F16] = {5, 10, 0},
    [SIM_BF16] = {8, 7, 0}, [SIM_TF32] = {8, 10, 13}, [SIM_E4M3] = {4, 3, 0},
    [SIM_E5M2] = {5, 2, 0},
};

unsigned sim_format_bits(sim_format format) {
  const struct layout *l = &layouts[format];
  return (unsigned)(1 + l->exponent + l->fraction + l->padding);
}

static uint64_t sign_bit(sim_format format) { return UINT64_C(1) << (sim_format_bits(format) - 1); }
static int bias_of(sim_format format) { return (1 << (layouts[format].exponent - 1)) - 1; }

// The smallest magnitude that is not finite, without padding. e4m3 has no infinity: this is its
// NaN.
static uint64_t first_beyond(sim_format format) {
  const struct layout *l = &layouts[format];
  return format == SIM_E4M3 ? 0x7f : ((UINT64_C(1) << l->exponent) - 1) << l->fraction;
}

double sim_float_value(uint64_t bits, sim_format format) {
  if (format == SIM_F64)
    return sim_f64(bits);
  if (format == SIM_F32 || format == SIM_BF16 || format == SIM_TF32)
    return sim_f32(format == SIM_BF16 ? bits << 16 : format == SIM_TF32 ? bits >> 13 << 13 : bits);
  uint64_t magnitude = bits & (sign_bit(format) - 1);
  double value;
  if (magnitude >= first_beyond(format)) {
    value = magnitude == first_beyond(format) && format != SIM_E4M3 ? INFINITY : NAN;
  } else {
    int fraction = layouts[format].fraction, field = (int)(magnitude >> fraction);
    int steps = field ? field - 1 : 0, exponent = steps + 1 - bias_of(format) - fraction;
    value = (double)(int)(magnitude - ((uint64_t)steps << fraction)) *
            sim_f64((uint64_t)(1023 + exponent) << 52);
  }
  return bits & sign_bit(format) ? -value : value;
}

static uint64_t flush(uint64_t bits, sim_format format) {
  const struct layout *l = &layouts[format];
  bool normal = (bits & (sign_bit(format) - 1)) >> (l->fraction + l->padding);
  return normal ? bits : bits & sign_bit(format);
}

double sim_float_input(uint64_t bits, sim_format format, unsigned flags) {
  return sim_float_value(flags & SIM_FTZ ? flush(bits, format) : bits, format);
}

uint64_t sim_round_scaled(bool negative, uint64_t magnitude, int exponent, sim_format format,
                          sim_rounding rounding) {
  const struct layout *l = &layouts[format];
  uint64_t sign = negative ? sign_bit(format) : 0;
  if (!magnitude)
    return sign;
  int zeros = __builtin_clzll(magnitude), field = exponent + 63 - zeros + bias_of(format);
  magnitude <<= zeros;
  int dropped = 63 - l->fraction + (field < 1 ? 1 - field : 0);
  uint64_t kept = dropped < 64 ? magnitude >> dropped : 0, half = UINT64_C(1) << 63;
  uint64_t rest = dropped <= 64 ? magnitude << (64 - dropped) : 1;
  bool outward = rounding == (negative ? SIM_DOWNWARD : SIM_UPWARD);
  bool nearest = rounding == SIM_NEAREST_EVEN || rounding == SIM_NEAREST_AWAY;
  if (nearest)
    kept += rest > half || (rest == half && (kept & 1 || rounding == SIM_NEAREST_AWAY));
  else
    kept += outward && rest;
  // The leading bit of `kept`, and any carry, add to the exponent.
  uint64_t bits = ((uint64_t)(field < 1 ? 0 : field - 1) << l->fraction) + kept;
  if (bits >= first_beyond(format))
    bits = first_beyond(format) - !(nearest || outward);
  return sign | bits << l->padding;
}

uint64_t sim_round(double value, sim_format format, sim_rounding rounding) {
  uint64_t bits = sim_f64_bits(value), hidden = UINT64_C(1) << 52;
  if (format == SIM_F64)
    return bits;
  if (isnan(value))
    return (sign_bit(format) - 1) >> layouts[format].padding << layouts[format].padding;
  int field = (int)(bits >> 52 & 0x7ff);
  return sim_round_scaled(bits >> 63, (bits & (hidden - 1)) | (field ? hidden : 0), field - 1075,
                          format, isinf(value) ? SIM_NEAREST_EVEN : rounding);
}

uint64_t sim_float_output(uint64_t bits, sim_format format, unsigned flags) {
  if (flags & SIM_FTZ)
    bits = flush(bits, format);
  if (!(flags & (SIM_SATURATE | SIM_RELU | SIM_SATFINITE)))
    return bits;
  double value = sim_float_value(bits, format);
  if (flags & SIM_SATURATE)
    return value > 1 ? sim_round(1, format, SIM_NEAREST_EVEN) : value > 0 ? bits : 0;
  if (flags & SIM_RELU && value <= 0)
    return 0;
  return flags & SIM_SATFINITE && isinf(value) ? bits - (UINT64_C(1) << layouts[format].padding)
                                               : bits;
}

// The operands are of a format no wider than f32, so their product is exact. The sum is rounded to
// odd, which a second rounding cannot tell from the exact one.
uint64_t sim_round_fused(double a, double b, double c, sim_format format, sim_rounding rounding) {
  double product = a * b, sum = product + c;
  if (sum == 0 && rounding == SIM_DOWNWARD)
    return sim_round(-(-product - c), format, rounding);
  double part = sum - product, error = (product - (sum - part)) + (c - part);
  uint64_t bits = sim_f64_bits(sum);
  if (isfinite(sum) && error != 0 && !(bits & 1))
    bits = (error > 0) == (sum > 0) ? bits + 1 : bits - 1;
  return sim_round(sim_f64(bits), format, rounding);
}
