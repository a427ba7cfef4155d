// cvt, between any two of the integer and floating-point types.
#include "lib/sim/instructions/floats.h"
#include "lib/sim/instructions/lanewise.h"

#include <math.h>

static uint64_t clamp(__int128 value, sim_type type) {
  bool is_signed = type.kind == SIM_SIGNED;
  __int128 beyond = (__int128)1 << (type.bits - is_signed), least = is_signed ? -beyond : 0;
  return (uint64_t)(value >= beyond ? beyond - 1 : value < least ? least : value);
}

static __int128 integer_value(uint64_t bits, sim_type type) {
  bits = sim_extend(bits, type);
  return type.kind == SIM_SIGNED ? (__int128)(int64_t)bits : (__int128)bits;
}

// Of a conversion, .ftz affects only the f32 side.
static unsigned flags_for(const sim_instruction *in, sim_type type) {
  return type.format == SIM_F32 ? in->flags : in->flags & ~(unsigned)SIM_FTZ;
}

static double float_source(const sim_instruction *in, uint64_t bits) {
  double value = sim_float_input(bits, in->source_type.format, flags_for(in, in->source_type));
  if (!(in->flags & SIM_TO_INTEGRAL))
    return value;
  return in->rounding == SIM_NEAREST_EVEN  ? nearbyint(value)
         : in->rounding == SIM_TOWARD_ZERO ? trunc(value)
         : in->rounding == SIM_DOWNWARD    ? floor(value)
                                           : ceil(value);
}

static uint64_t float_to_integer(const sim_instruction *in, uint64_t bits) {
  double value = float_source(in, bits);
  if (isnan(value)) {
    bool wide = in->source_type.format == SIM_F64 || in->type.bits == 64;
    return sim_extend((uint64_t)wide << (in->type.bits - 1), in->type);
  }
  if (fabs(value) < 0x1p63)
    return clamp((int64_t)value, in->type);
  return clamp((__int128)fmin(fmax(value, -0x1p64), 0x1p64), in->type);
}

static uint64_t integer_to_float(const sim_instruction *in, uint64_t bits) {
  __int128 value = integer_value(bits, in->source_type);
  bits = sim_round_scaled(value < 0, (uint64_t)(value < 0 ? -value : value), 0, in->type.format,
                          in->rounding);
  return sim_float_output(bits, in->type.format, flags_for(in, in->type));
}

static uint64_t float_to_float(const sim_instruction *in, uint64_t bits) {
  double value = float_source(in, bits);
  // e4m3 has no infinity for saturation to start from.
  if (in->type.format == SIM_E4M3 && fabs(value) > 448)
    value = copysign(448, value);
  return sim_float_output(sim_round(value, in->type.format, in->rounding), in->type.format,
                          flags_for(in, in->type));
}

static uint64_t to_pair(const sim_instruction *in, uint64_t a, uint64_t b) {
  bool paired = in->source_type.pair;
  return float_to_float(in, paired ? a >> in->source_type.bits / 2 : a) << in->type.bits / 2 |
         float_to_float(in, paired ? a : b);
}

SIM_LANEWISE(resize, sim_extend(sim_extend(a, in->source_type), type))
SIM_EACH_ACTIVE(saturate, clamp(integer_value(a, in->source_type), type))
SIM_EACH_ACTIVE(run_float_to_integer, float_to_integer(in, a))
SIM_EACH_ACTIVE(run_integer_to_float, integer_to_float(in, a))
SIM_EACH_ACTIVE(run_float_to_float, float_to_float(in, a))
SIM_EACH_ACTIVE(run_to_pair, to_pair(in, a, b))
SIM_LANEWISE(widen_bf16, a << 16)

static void take_rounding(sim_statement *s, sim_type to, sim_type from) {
  sim_instruction *in = s->in;
  int rounding = -1;
  if (from.kind == SIM_FLOAT) {
    rounding = to.kind == SIM_FLOAT ? sim_take_any(s, "rni rzi rmi rpi")
                                    : sim_take_one(s, "rni rzi rmi rpi");
    in->flags |= rounding >= 0 ? SIM_TO_INTEGRAL : 0;
  }
  if (rounding < 0 && to.kind == SIM_FLOAT) {
    bool narrows = from.kind != SIM_FLOAT || to.format == SIM_TF32 ||
                   sim_format_bits(to.format) < sim_format_bits(from.format);
    rounding = (narrows ? sim_take_one : sim_take_any)(s, "rn rz rm rp rna");
  }
  in->rounding = (uint8_t)(rounding < 0 ? 0 : rounding);
}

static void decode_cvt(sim_statement *s) {
  sim_instruction *in = s->in;
  sim_type to = in->type = sim_take_type(s, SIM_INTEGER | SIM_FLOAT);
  sim_type from = in->source_type = sim_take_type(s, SIM_INTEGER | SIM_FLOAT);
  bool floats = to.kind == SIM_FLOAT && from.kind == SIM_FLOAT;
  if (((to.pair || from.pair) && !floats) || (from.pair && !to.pair))
    sim_invalid(s, "unknown instruction: there is no such conversion");
  if (to.format >= SIM_E4M3 || from.format >= SIM_E4M3)
    sim_require(s, 89, 78);
  take_rounding(s, to, from);
  in->flags |= sim_take(s, "sat") ? SIM_SATURATE : 0;
  in->flags |= (to.kind | from.kind) & SIM_FLOAT && sim_take(s, "ftz") ? SIM_FTZ : 0;
  in->flags |= floats && sim_take(s, "relu") ? SIM_RELU : 0;
  in->flags |= floats && sim_take(s, "satfinite") ? SIM_SATFINITE : 0;

  sim_take_operand(s, to, SIM_WRITE | SIM_MAY_BE_WIDER);
  sim_take_operand(s, from, SIM_MAY_BE_WIDER);
  if (to.pair && !from.pair)
    sim_take_operand(s, from, SIM_READ);

  if (to.pair)
    in->run = run_to_pair;
  else if (floats)
    in->run = to.format == SIM_F32 && from.format == SIM_BF16 && !in->flags ? widen_bf16
                                                                            : run_float_to_float;
  else if (from.kind == SIM_FLOAT)
    in->run = run_float_to_integer;
  else
    in->run = to.kind == SIM_FLOAT ? run_integer_to_float : in->flags ? saturate : resize;
}

const sim_opcode sim_conversion_opcodes[] = {{"cvt", decode_cvt, 0}, {0}};
