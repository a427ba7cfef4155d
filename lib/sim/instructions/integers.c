// Integer arithmetic.
#include "lib/sim/instructions/arithmetic.h"

enum { LOW, HIGH, WIDE };
enum { CARRY_IN = 1, CARRY_OUT = 2, RELU = 4, SATURATE = 8 };
enum { REMAINDER = SIM_FIRST_FLOAT_ONLY, SAD };

static inline uint64_t wide_product(uint64_t a, uint64_t b, sim_type type) {
  return sim_extend(a, type) * sim_extend(b, type);
}

static inline uint64_t high_product(uint64_t a, uint64_t b, sim_type type) {
  if (type.bits < 64)
    return wide_product(a, b, type) >> type.bits;
  return type.kind == SIM_SIGNED ? (uint64_t)((__int128)(int64_t)a * (int64_t)b >> 64)
                                 : (uint64_t)((unsigned __int128)a * b >> 64);
}

static inline bool is_less(uint64_t a, uint64_t b, sim_type type) {
  uint64_t flip = (uint64_t)(type.kind == SIM_SIGNED) << 63;
  return (a << (64 - type.bits) ^ flip) < (b << (64 - type.bits) ^ flip);
}

// The manual leaves division by zero open. All ones is unlikely to pass for a right answer.
static uint64_t divide(uint64_t a, uint64_t b, sim_type type, bool remainder) {
  a = sim_extend(a, type);
  b = sim_extend(b, type);
  if (!b)
    return UINT64_MAX;
  if (type.kind != SIM_SIGNED)
    return remainder ? a % b : a / b;
  if (b == UINT64_MAX)
    return remainder ? 0 : -a;
  return (uint64_t)(remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
}

static uint64_t rare_element(const sim_instruction *in, uint64_t a, uint64_t b, sim_type type) {
  if (in->mode == SIM_MIN || in->mode == SIM_MAX) {
    uint64_t chosen = is_less(a, b, type) == (in->mode == SIM_MIN) ? a : b;
    return in->flags & RELU && is_less(chosen, 0, type) ? 0 : chosen;
  }
  int64_t x = (int64_t)sim_extend(a, type), y = (int64_t)sim_extend(b, type);
  int64_t sum = in->mode == SIM_ADD ? x + y : x - y;
  return (uint64_t)(sum > INT32_MAX ? INT32_MAX : sum < INT32_MIN ? INT32_MIN : sum);
}

// Saturating, clamped and paired forms.
static uint64_t rare(const sim_instruction *in, uint64_t a, uint64_t b) {
  if (!in->type.pair)
    return rare_element(in, a, b, in->type);
  sim_type half = SIM_TYPE(in->type.kind, 16);
  return (uint16_t)rare_element(in, a, b, half) | rare_element(in, a >> 16, b >> 16, half) << 16;
}

SIM_LANEWISE(add, a + b)
SIM_LANEWISE(subtract, a - b)
SIM_LANEWISE(negate, -a)
SIM_LANEWISE(absolute, is_less(a, 0, type) ? -a : a)
SIM_LANEWISE(minimum, is_less(a, b, type) ? a : b)
SIM_LANEWISE(maximum, is_less(a, b, type) ? b : a)
// A plain product has zero for its addend.
SIM_LANEWISE(multiply_low_32, (uint64_t)(uint32_t)a *(uint32_t)b + c)
SIM_LANEWISE(multiply_low, a *b + c)
SIM_LANEWISE(multiply_high, high_product(a, b, type) + c)
SIM_LANEWISE(multiply_wide, wide_product(a, b, type) + c)
SIM_LANEWISE(add_distance, c + (is_less(a, b, type) ? b - a : a - b))
SIM_EACH_ACTIVE(quotient_of, divide(a, b, type, false))
SIM_EACH_ACTIVE(remainder_of, divide(a, b, type, true))
SIM_EACH_ACTIVE(run_rare, rare(in, a, b))

static void run_with_carry(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  unsigned bits = in->type.bits;
  SIM_EACH_LANE(lane, mask) {
    uint64_t a = sim_row_of(warp, in->operands[1])[lane],
             b = sim_row_of(warp, in->operands[2])[lane];
    if (in->mode == SIM_MAD) {
      a = in->elements == HIGH ? high_product(a, b, in->type) : a * b;
      b = sim_row_of(warp, in->operands[3])[lane];
    }
    unsigned __int128 sum = sim_low_bits(a, bits), other = sim_low_bits(b, bits);
    other += in->flags & CARRY_IN && warp->carry >> lane & 1;
    sum = in->mode == SIM_SUB ? sum - other : sum + other;
    sim_row_of(warp, in->operands[0])[lane] = (uint64_t)sum;
    if (in->flags & CARRY_OUT)
      warp->carry = (warp->carry & ~(1u << lane)) | (uint32_t)(sum >> bits & 1) << lane;
  }
}

static void decode_product(sim_statement *s, sim_type type) {
  sim_instruction *in = s->in;
  int part = sim_take_one(s, type.bits < 64 && !in->flags ? "lo hi wide" : "lo hi");
  sim_type result = SIM_TYPE(type.kind, part == WIDE ? type.bits * 2 : type.bits);
  in->type = type;
  in->elements = (uint16_t)part;
  sim_take_operand(s, result, SIM_WRITE);
  sim_take_operand(s, type, SIM_READ);
  sim_take_operand(s, type, SIM_READ);
  if (s->variant == SIM_MAD)
    sim_take_operand(s, result, SIM_READ);
  in->run = part == WIDE      ? multiply_wide
            : part == HIGH    ? multiply_high
            : type.bits == 64 ? multiply_low
                              : multiply_low_32;
}

static void decode_integer(sim_statement *s) {
  static sim_handler *const handlers[] = {
      [SIM_ADD] = add,     [SIM_SUB] = subtract, [SIM_DIV] = quotient_of,    [SIM_MIN] = minimum,
      [SIM_MAX] = maximum, [SIM_NEG] = negate,   [REMAINDER] = remainder_of, [SIM_ABS] = absolute,
      [SAD] = add_distance};
  sim_instruction *in = s->in;
  int operation = in->mode = (uint8_t)s->variant;
  bool unary = operation == SIM_NEG || operation == SIM_ABS;
  bool extreme = operation == SIM_MIN || operation == SIM_MAX;
  sim_type type = sim_take_type(s, unary ? SIM_SIGNED : SIM_INTEGER);
  if (type.pair && !extreme && operation != SIM_ADD)
    sim_invalid(s, "unknown instruction: it has no paired form");
  if (operation <= SIM_MAD && operation != SIM_MUL && sim_take(s, "cc"))
    in->flags |= CARRY_OUT;
  if (extreme && sim_take(s, "relu"))
    in->flags |= RELU;
  if (operation <= SIM_SUB && type.bits == 32 && sim_take(s, "sat"))
    in->flags |= SATURATE;

  if (operation == SIM_MUL || operation == SIM_MAD) {
    decode_product(s, type);
  } else {
    sim_take_uniform(s, type, unary ? 1 : operation == SAD ? 3 : 2);
    in->run = type.pair || in->flags ? run_rare : handlers[operation];
  }
  if (in->flags & (CARRY_IN | CARRY_OUT))
    in->run = run_with_carry;
}

static void decode_arithmetic(sim_statement *s) {
  if (sim_has_type(s, SIM_FLOAT))
    sim_decode_float_arithmetic(s);
  else
    decode_integer(s);
}

static void decode_with_carry(sim_statement *s) {
  s->in->flags = CARRY_IN;
  decode_integer(s);
}

static uint64_t product_24(const sim_instruction *in, uint64_t a, uint64_t b) {
  return wide_product(a, b, SIM_TYPE(in->type.kind, 24)) >> (in->mode == HIGH ? 16 : 0);
}

SIM_EACH_ACTIVE(multiply_24, product_24(in, a, b) + c)

static void decode_product_24(sim_statement *s) {
  s->in->mode = (uint8_t)sim_take_one(s, "lo hi");
  sim_take_uniform(s, sim_take_type(s, SIM_INTEGER), s->variant);
  s->in->run = multiply_24;
}

static uint64_t dot(const sim_instruction *in, uint64_t a, uint64_t b, uint64_t sum) {
  sim_type left = SIM_TYPE(in->type.kind, 32 / in->elements);
  b >>= in->mode == HIGH ? 16 : 0;
  for (unsigned i = 0; i < in->elements; i++)
    sum += sim_extend(a >> i * left.bits, left) *
           sim_extend(b >> i * 8, SIM_TYPE(in->source_type.kind, 8));
  return sum;
}

SIM_EACH_ACTIVE(run_dot, dot(in, a, b, c))

static void decode_dot(sim_statement *s) {
  s->in->elements = (uint16_t)s->variant;
  s->in->mode = s->variant == 2 ? (uint8_t)sim_take_one(s, "lo hi") : LOW;
  sim_type left = sim_take_type(s, SIM_INTEGER);
  s->in->source_type = sim_take_type(s, SIM_INTEGER);
  sim_take_uniform(s, left, 3);
  s->in->run = run_dot;
}

const sim_opcode sim_integer_opcodes[] = {
    {"add", decode_arithmetic, SIM_ADD},
    {"sub", decode_arithmetic, SIM_SUB},
    {"mul", decode_arithmetic, SIM_MUL},
    {"mad", decode_arithmetic, SIM_MAD},
    {"div", decode_arithmetic, SIM_DIV},
    {"rem", decode_integer, REMAINDER},
    {"min", decode_arithmetic, SIM_MIN},
    {"max", decode_arithmetic, SIM_MAX},
    {"neg", decode_arithmetic, SIM_NEG},
    {"abs", decode_arithmetic, SIM_ABS},
    {"addc", decode_with_carry, SIM_ADD},
    {"subc", decode_with_carry, SIM_SUB},
    {"madc", decode_with_carry, SIM_MAD},
    {"sad", decode_integer, SAD},
    {"mul24", decode_product_24, 2},
    {"mad24", decode_product_24, 3},
    {"dp4a", decode_dot, 4},
    {"dp2a", decode_dot, 2},
    {0},
};
