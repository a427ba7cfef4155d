// Comparisons and selections.
#include "lib/sim/instructions/floats.h"
#include "lib/sim/instructions/lanewise.h"

#include <math.h>

// A comparison's `mode` is the set of outcomes for which it holds.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
// How its result joins a further predicate, in `elements`.
enum { ALONE, AND, OR, XOR };

#define COMPARE_LANES(value_type, value_of)                                                        \
  for (int lane = 0; lane < SIM_LANES; lane++) {                                                   \
    value_type x = value_of(a[lane]), y = value_of(b[lane]);                                       \
    less |= (uint32_t)(x < y) << lane;                                                             \
    equal |= (uint32_t)(x == y) << lane;                                                           \
    greater |= (uint32_t)(x > y) << lane;                                                          \
  }

// `shift` picks a half of a pair. The sources are operands 2 to 4.
static uint32_t compare(const sim_warp *warp, const sim_instruction *in, unsigned shift) {
  const uint64_t *a = sim_row_of(warp, in->operands[2]), *b = sim_row_of(warp, in->operands[3]);
  const sim_type type = in->source_type;
  uint32_t less = 0, equal = 0, greater = 0;
  if (type.kind != SIM_FLOAT && type.bits <= 32) {
    uint32_t flip = (uint32_t)(type.kind != SIM_SIGNED) << 31;
#define NARROW_KEY(bits_) (int32_t)((uint32_t)(bits_) << (32 - type.bits) ^ flip)
    COMPARE_LANES(int32_t, NARROW_KEY)
  } else if (type.kind != SIM_FLOAT) {
    uint64_t flip = (uint64_t)(type.kind == SIM_SIGNED) << 63;
#define WIDE_KEY(bits) ((bits) ^ flip)
    COMPARE_LANES(uint64_t, WIDE_KEY)
  } else if (type.format == SIM_F32 && !in->flags) {
    COMPARE_LANES(float, sim_f32)
  } else {
#define FLOAT_KEY(bits) sim_float_input((bits) >> shift, type.format, in->flags)
    COMPARE_LANES(double, FLOAT_KEY)
  }
  return (in->mode & LESS ? less : 0) | (in->mode & EQUAL ? equal : 0) |
         (in->mode & GREATER ? greater : 0) |
         (in->mode & UNORDERED ? ~(less | equal | greater) : 0);
}

static uint32_t join(const sim_warp *warp, const sim_instruction *in, uint32_t result) {
  uint32_t other = sim_predicate_of(warp, in->operands[4]);
  uint32_t joined[] = {result, result & other, result | other, result ^ other};
  return joined[in->elements];
}

static void run_setp(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint32_t first = compare(warp, in, 0);
  uint32_t second = join(warp, in, in->source_type.pair ? compare(warp, in, 16) : ~first);
  sim_set_predicate(warp, in->operands[0], join(warp, in, first), mask);
  sim_set_predicate(warp, in->operands[1], second, mask);
}

static void run_set(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  bool pair = in->source_type.pair;
  uint32_t low = join(warp, in, compare(warp, in, 0));
  uint32_t high = pair ? join(warp, in, compare(warp, in, 16)) : 0;
  uint64_t truth = in->type.kind == SIM_FLOAT ? sim_round(1, in->type.format, SIM_NEAREST_EVEN)
                   : pair                     ? UINT16_MAX
                                              : UINT32_MAX;
  SIM_EACH_LANE(lane, mask) {
    sim_row_of(warp, in->operands[0])[lane] = (low >> lane & 1) * truth | (high >> lane & 1) * truth
                                                                              << 16;
  }
}

static void decode_comparison(sim_statement *s) {
  // Without UNORDERED, these are the conditions in the order that they are listed below.
  static const uint8_t outcomes[] = {EQUAL,        LESS | GREATER, LESS,
                                     LESS | EQUAL, GREATER,        GREATER | EQUAL};
  sim_instruction *in = s->in;
  bool to_predicate = s->variant;
  if (!to_predicate)
    in->type = sim_take_type(s, SIM_INTEGER | SIM_FLOAT);
  sim_type type = in->source_type = sim_take_type(s, SIM_DATA);
  if (type.bits > 64 || type.bits < 16 || in->type.bits > 32 || (type.pair && type.bits != 32) ||
      (type.pair && type.kind != SIM_FLOAT))
    sim_invalid(s, "unknown instruction: this type cannot be compared");
  if (type.kind == SIM_FLOAT) {
    int index = sim_take_one(s, "eq ne lt le gt ge equ neu ltu leu gtu geu num nan");
    in->mode = index < 12    ? outcomes[index % 6] | (index < 6 ? 0 : UNORDERED)
               : index == 12 ? LESS | EQUAL | GREATER
                             : UNORDERED;
    in->flags = sim_take(s, "ftz") ? SIM_FTZ : 0;
  } else {
    int index = sim_take_one(s, type.kind == SIM_BITS     ? "eq ne"
                                : type.kind == SIM_SIGNED ? "eq ne lt le gt ge"
                                                          : "eq ne lt le gt ge lo ls hi hs");
    in->mode = outcomes[index < 6 ? index : index - 4];
  }
  in->elements = (uint16_t)(1 + sim_take_any(s, "and or xor"));
  sim_take_destinations(s, to_predicate ? SIM_PRED : in->type);
  sim_take_operand(s, type, SIM_READ);
  sim_take_operand(s, type, SIM_READ);
  if (in->elements != ALONE)
    sim_take_operand(s, SIM_PRED, SIM_READ);
  in->run = to_predicate ? run_setp : run_set;
}

static void run_selp(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const uint64_t *a = sim_row_of(warp, in->operands[1]), *b = sim_row_of(warp, in->operands[2]);
  uint32_t first = sim_predicate_of(warp, in->operands[3]);
  sim_row results;
  for (int lane = 0; lane < SIM_LANES; lane++)
    results[lane] = b[lane] ^ ((a[lane] ^ b[lane]) & -(uint64_t)(first >> lane & 1));
  sim_set_row(warp, in->operands[0], results, mask);
}

static void decode_selp(sim_statement *s) {
  sim_take_uniform(s, sim_take_type(s, SIM_DATA), 2);
  sim_take_operand(s, SIM_PRED, SIM_READ);
  s->in->run = run_selp;
}

static bool is_not_negative(const sim_instruction *in, uint64_t c) {
  return in->source_type.kind == SIM_FLOAT ? sim_float_input(c, SIM_F32, in->flags) >= 0
                                           : (int32_t)c >= 0;
}

SIM_EACH_ACTIVE(run_slct, is_not_negative(in, c) ? a : b)

static void decode_slct(sim_statement *s) {
  sim_take_uniform(s, sim_take_type(s, SIM_DATA), 2);
  s->in->source_type.kind = sim_take_one(s, "s32 f32") ? SIM_FLOAT : SIM_SIGNED;
  s->in->flags = sim_take(s, "ftz") ? SIM_FTZ : 0;
  sim_take_operand(s, SIM_TYPE(s->in->source_type.kind, 32), SIM_READ);
  s->in->run = run_slct;
}

static void run_testp(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint32_t result = 0;
  SIM_EACH_LANE(lane, mask) {
    uint64_t bits = sim_row_of(warp, in->operands[1])[lane];
    double value = sim_float_value(bits, in->type.format);
    bool subnormal = value != 0 && sim_float_input(bits, in->type.format, SIM_FTZ) == 0;
    bool classes[] = {
        isfinite(value), isinf(value), !isnan(value), isnan(value), isfinite(value) && !subnormal,
        subnormal};
    result |= (uint32_t)classes[in->mode] << lane;
  }
  sim_set_predicate(warp, in->operands[0], result, mask);
}

static void decode_testp(sim_statement *s) {
  s->in->mode = (uint8_t)sim_take_one(s, "finite infinite number notanumber normal subnormal");
  s->in->type = sim_take_type(s, SIM_FLOAT);
  sim_take_operand(s, SIM_PRED, SIM_WRITE);
  sim_take_operand(s, s->in->type, SIM_READ);
  s->in->run = run_testp;
}

const sim_opcode sim_comparison_opcodes[] = {
    {"setp", decode_comparison, true}, {"set", decode_comparison, false}, {"selp", decode_selp, 0},
    {"slct", decode_slct, 0},          {"testp", decode_testp, 0},        {0},
};
