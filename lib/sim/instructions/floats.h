// Values of every floating-point format, held in doubles, and exact rounding back.
#ifndef FERRULE_SIM_INSTRUCTIONS_FLOATS_H
#define FERRULE_SIM_INSTRUCTIONS_FLOATS_H

#include "lib/sim/ptx/program.h"

#include <string.h>

// The `flags` of floating-point instructions.
enum {
  SIM_FTZ = 1 << 0,
  SIM_SATURATE = 1 << 1,
  SIM_RELU = 1 << 2,
  SIM_SATFINITE = 1 << 3,
  SIM_KEEP_NAN = 1 << 4,
  SIM_XORSIGN = 1 << 5,
  SIM_ABSOLUTE = 1 << 6,
  SIM_TO_INTEGRAL = 1 << 7,
};

static inline float sim_f32(uint64_t bits) {
  uint32_t low = (uint32_t)bits;
  float value;
  memcpy(&value, &low, sizeof value);
  return value;
}

static inline double sim_f64(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Arithmetic gives one NaN, whatever went in.
static inline uint64_t sim_f32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return value == value ? bits : INT32_MAX;
}

static inline uint64_t sim_f64_bits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

unsigned sim_format_bits(sim_format format);
double sim_float_value(uint64_t bits, sim_format format);
// The value, with a subnormal one taken as zero if `flags` has SIM_FTZ.
double sim_float_input(uint64_t bits, sim_format format, unsigned flags);
uint64_t sim_round(double value, sim_format format, sim_rounding rounding);
// Rounds magnitude * 2^exponent.
uint64_t sim_round_scaled(bool negative, uint64_t magnitude, int exponent, sim_format format,
                          sim_rounding rounding);
// Applies SIM_FTZ, SIM_SATURATE, SIM_RELU and SIM_SATFINITE to a rounded result.
uint64_t sim_float_output(uint64_t bits, sim_format format, unsigned flags);
// a * b + c, rounded once.
uint64_t sim_round_fused(double a, double b, double c, sim_format format, sim_rounding rounding);

#endif
