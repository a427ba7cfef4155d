// Floating-point arithmetic. Approximate instructions give the rounded true value, which is within
// what the manual allows but not the hardware's last bits.
#include "lib/sim/instructions/arithmetic.h"
#include "lib/sim/instructions/floats.h"

#include <fenv.h>
#include <math.h>

enum { COPYSIGN = SIM_FIRST_FLOAT_ONLY, SQRT, RCP, RSQRT, EX2, LG2, SIN, COS, TANH };

static double evaluate(int operation, double a, double b, double c) {
  switch (operation) {
  case SIM_ADD:
    return a + b;
  case SIM_SUB:
    return a - b;
  case SIM_MUL:
    return a * b;
  case SIM_MAD:
    return fma(a, b, c);
  case SIM_DIV:
    return a / b;
  case SQRT:
    return sqrt(a);
  case RCP:
    return 1 / a;
  case RSQRT:
    return 1 / sqrt(a);
  case EX2:
    return exp2(a);
  case LG2:
    return log2(a);
  case SIN:
    return sin(a);
  case COS:
    return cos(a);
  default:
    return tanh(a);
  }
}

static double evaluate_directed(const sim_instruction *in, double a, double b, double c) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  // Volatile, to keep the arithmetic between the two changes of mode.
  volatile double values[] = {a, b, c};
  fesetround(modes[in->rounding]);
  values[0] = evaluate(in->mode, values[0], values[1], values[2]);
  fesetround(FE_TONEAREST);
  return values[0];
}

static double extreme(const sim_instruction *in, double a, double b) {
  bool flip = in->flags & SIM_XORSIGN && !signbit(a) != !signbit(b);
  if (in->flags & SIM_ABSOLUTE) {
    a = fabs(a);
    b = fabs(b);
  }
  bool less = a < b || (a == b && signbit(a));
  double result = less == (in->mode == SIM_MIN) ? a : b;
  if (isnan(a) || isnan(b))
    result = in->flags & SIM_KEEP_NAN ? NAN : isnan(a) ? b : a;
  return flip ? -result : result;
}

static uint64_t compute_element(const sim_instruction *in, uint64_t x, uint64_t y, uint64_t z) {
  sim_format format = in->type.format;
  uint64_t sign = UINT64_C(1) << (sim_format_bits(format) - 1), bits;
  double a = sim_float_input(x, in->source_type.format, in->flags),
         b = sim_float_input(y, in->mode == SIM_MAD ? in->source_type.format : format, in->flags),
         c = sim_float_input(z, format, in->flags);
  if (in->mode == SIM_NEG || in->mode == SIM_ABS) {
    bits = in->mode == SIM_NEG ? x ^ sign : x & ~sign;
  } else if (in->mode == COPYSIGN) {
    bits = (x & sign) | (y & ~sign);
  } else if (in->mode == SIM_MIN || in->mode == SIM_MAX) {
    a = extreme(in, a, b);
    bits = sim_round(in->operand_count == 4 ? extreme(in, a, c) : a, format, SIM_NEAREST_EVEN);
  } else if (format == SIM_F64) {
    bits =
        sim_f64_bits(in->rounding ? evaluate_directed(in, a, b, c) : evaluate(in->mode, a, b, c));
  } else if (in->mode == SIM_MAD) {
    bits = sim_round_fused(a, b, c, format, in->rounding);
  } else if (in->mode == SIM_ADD || in->mode == SIM_SUB) {
    bits = sim_round_fused(a, 1, in->mode == SIM_ADD ? b : -b, format, in->rounding);
  } else {
    // A double has enough bits that products, quotients and roots can be rounded twice.
    bits = sim_round(evaluate(in->mode, a, b, c), format, in->rounding);
  }
  return sim_float_output(bits, format, in->flags);
}

static uint64_t compute(const sim_instruction *in, uint64_t a, uint64_t b, uint64_t c) {
  uint64_t low = compute_element(in, a, b, c);
  if (!in->type.pair)
    return low;
  unsigned half = in->type.bits / 2u;
  return sim_low_bits(low, half) | compute_element(in, a >> half, b >> half, c >> half) << half;
}

SIM_EACH_ACTIVE(run_general, compute(in, a, b, c))

// The commonest forms, in the host's own arithmetic.

static inline uint64_t extreme_f32(uint64_t a, uint64_t b, bool greatest, bool keep_nan) {
  float x = sim_f32(a), y = sim_f32(b);
  uint64_t zeros = greatest ? a & b : a | b;
  if (x != x || y != y)
    return keep_nan ? INT32_MAX : sim_f32_bits(x != x ? y : x);
  return x == y ? zeros : (x > y) == greatest ? a : b;
}

SIM_LANEWISE(add_f32, sim_f32_bits(sim_f32(a) + sim_f32(b)))
SIM_LANEWISE(sub_f32, sim_f32_bits(sim_f32(a) - sim_f32(b)))
SIM_LANEWISE(mul_f32, sim_f32_bits(sim_f32(a) * sim_f32(b)))
SIM_LANEWISE(div_f32, sim_f32_bits(sim_f32(a) / sim_f32(b)))
SIM_LANEWISE(min_f32, extreme_f32(a, b, false, in->flags))
SIM_LANEWISE(max_f32, extreme_f32(a, b, true, in->flags))
SIM_LANEWISE(neg_f32, a ^ UINT32_C(1) << 31)
SIM_LANEWISE(abs_f32, a &INT32_MAX)
SIM_EACH_ACTIVE(fma_f32, sim_f32_bits(fmaf(sim_f32(a), sim_f32(b), sim_f32(c))))
SIM_LANEWISE(add_f64, sim_f64_bits(sim_f64(a) + sim_f64(b)))
SIM_LANEWISE(sub_f64, sim_f64_bits(sim_f64(a) - sim_f64(b)))
SIM_LANEWISE(mul_f64, sim_f64_bits(sim_f64(a) * sim_f64(b)))
SIM_EACH_ACTIVE(fma_f64, sim_f64_bits(fma(sim_f64(a), sim_f64(b), sim_f64(c))))

#ifdef __x86_64__
__attribute__((target("avx2,fma")))
SIM_LANEWISE(fma_f32_avx2, sim_f32_bits(fmaf(sim_f32(a), sim_f32(b), sim_f32(c))))
#endif

    static sim_handler *choose_handler(const sim_instruction *in, size_t operands) {
  static sim_handler *const fast[][SIM_FIRST_FLOAT_ONLY] = {
      [SIM_F32] = {add_f32, sub_f32, mul_f32, fma_f32, div_f32, min_f32, max_f32, neg_f32, abs_f32},
      [SIM_F64] = {add_f64, sub_f64, mul_f64, fma_f64},
  };
  if (in->type.format > SIM_F64 || in->type.pair || in->mode >= SIM_FIRST_FLOAT_ONLY ||
      in->rounding || in->flags & ~SIM_KEEP_NAN || (operands == 4 && in->mode != SIM_MAD))
    return run_general;
  sim_handler *handler = fast[in->type.format][in->mode];
#ifdef __x86_64__
  if (handler == fma_f32 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return fma_f32_avx2;
#endif
  return handler ? handler : run_general;
}

static void take_rounding(sim_statement *s) {
  int operation = s->variant;
  if (operation >= RSQRT) {
    sim_take_one(s, "approx");
    return;
  }
  bool may_approximate = operation == SIM_DIV || operation == SQRT || operation == RCP;
  if (may_approximate && sim_take_any(s, operation == SIM_DIV ? "approx full" : "approx") >= 0)
    return;
  if (may_approximate || operation == SIM_MAD) {
    s->in->rounding = (uint8_t)sim_take_one(s, "rn rz rm rp");
  } else if (operation < SIM_MAD) {
    int rounding = sim_take_any(s, "rn rz rm rp");
    s->in->rounding = (uint8_t)(rounding < 0 ? 0 : rounding);
  }
}

static unsigned take_flags(sim_statement *s) {
  unsigned flags = sim_take(s, "ftz") ? SIM_FTZ : 0;
  if (s->variant <= SIM_MAD)
    flags |= sim_take(s, "sat") ? SIM_SATURATE : sim_take(s, "relu") ? SIM_RELU : 0;
  if (s->variant == SIM_MIN || s->variant == SIM_MAX) {
    flags |= sim_take(s, "NaN") ? SIM_KEEP_NAN : 0;
    flags |= sim_take(s, "xorsign") ? SIM_XORSIGN : 0;
    flags |= sim_take(s, "abs") ? SIM_ABSOLUTE : 0;
  }
  return flags;
}

// An f32 sum, of which every source but the last is f16 or bf16.
static void take_mixed_operands(sim_statement *s, sim_type type, int sources) {
  sim_require(s, 100, 86);
  s->in->source_type =
      (sim_type){SIM_FLOAT, 16, sim_take_one(s, "f16 bf16") ? SIM_BF16 : SIM_F16, false};
  sim_take_uniform(s, type, 0);
  while (sources--)
    sim_take_operand(s, sources ? s->in->source_type : type, SIM_READ);
  s->in->run = run_general;
}

void sim_decode_float_arithmetic(sim_statement *s) {
  sim_instruction *in = s->in;
  int operation = s->variant;
  sim_type type = sim_take_type(s, SIM_FLOAT);
  if (type.format > SIM_BF16)
    sim_invalid(s, "unknown instruction: there is no arithmetic on this type");
  if (type.format == SIM_BF16)
    sim_require(s, operation < SIM_MAD || operation >= EX2 ? 90 : 80, 70);
  if (type.format == SIM_F32 && type.pair)
    sim_require(s, 100, 86);
  in->mode = (uint8_t)operation;
  take_rounding(s);
  in->flags = (uint16_t)take_flags(s);
  int sources = operation == SIM_MAD ? 3 : operation < SIM_NEG || operation == COPYSIGN ? 2 : 1;
  if ((operation == SIM_MIN || operation == SIM_MAX) && s->arguments.count == 4) {
    sim_require(s, 100, 88);
    sources = 3;
  }
  if (type.format == SIM_F32 && !type.pair && operation <= SIM_MAD && operation != SIM_MUL &&
      sim_has_type(s, SIM_FLOAT)) {
    take_mixed_operands(s, type, sources);
    return;
  }
  in->source_type = type;
  sim_take_uniform(s, type, sources);
  in->run = choose_handler(in, s->operands.count);
}

const sim_opcode sim_float_opcodes[] = {
    {"fma", sim_decode_float_arithmetic, SIM_MAD},
    {"copysign", sim_decode_float_arithmetic, COPYSIGN},
    {"sqrt", sim_decode_float_arithmetic, SQRT},
    {"rcp", sim_decode_float_arithmetic, RCP},
    {"rsqrt", sim_decode_float_arithmetic, RSQRT},
    {"ex2", sim_decode_float_arithmetic, EX2},
    {"lg2", sim_decode_float_arithmetic, LG2},
    {"sin", sim_decode_float_arithmetic, SIN},
    {"cos", sim_decode_float_arithmetic, COS},
    {"tanh", sim_decode_float_arithmetic, TANH},
    {0},
};
