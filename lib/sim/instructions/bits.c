// Logic, shifts, and operations on fields of bits.
#include "lib/sim/instructions/lanewise.h"

enum { AND, OR, XOR, NOT, CNOT };

SIM_LANEWISE(run_and, a &b)
SIM_LANEWISE(run_or, a | b)
SIM_LANEWISE(run_xor, a ^ b)
SIM_LANEWISE(run_not, ~a)
SIM_LANEWISE(run_cnot, !sim_low_bits(a, type.bits))

static void run_predicate_logic(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint32_t a = sim_predicate_of(warp, in->operands[1]), b = sim_predicate_of(warp, in->operands[2]);
  uint32_t results[] = {a & b, a | b, a ^ b, ~a, ~a};
  sim_set_predicate(warp, in->operands[0], results[in->mode], mask);
}

static void decode_logic(sim_statement *s) {
  static sim_handler *const handlers[] = {run_and, run_or, run_xor, run_not, run_cnot};
  sim_type type = sim_take_type(s, SIM_BITS | SIM_PREDICATE);
  sim_take_uniform(s, type, s->variant >= NOT ? 1 : 2);
  s->in->mode = (uint8_t)s->variant;
  s->in->run = type.kind == SIM_PREDICATE ? run_predicate_logic : handlers[s->variant];
}

static uint64_t look_up_logic(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
  uint64_t result = 0;
  for (int row = 0; row < 8; row++)
    if (table >> row & 1)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

SIM_EACH_ACTIVE(run_lop3, look_up_logic(a, b, c, d))

static void decode_lop3(sim_statement *s) {
  sim_take_one(s, "b32");
  sim_take_uniform(s, SIM_B32, 4);
  s->in->run = run_lop3;
}

// Unlike C's, a shift by the width or more is defined.
SIM_LANEWISE(shift_left, (uint32_t)b < 64 ? a << (uint32_t)b : 0)
SIM_LANEWISE(shift_right, (uint32_t)b < 64 ? sim_low_bits(a, type.bits) >> (uint32_t)b : 0)
SIM_LANEWISE(shift_signed, (uint64_t)(sim_signed(a, type.bits) >> ((uint32_t)b < 64 ? b & 63 : 63)))
SIM_LANEWISE(shift_left_by_constant, a << in->offset)
SIM_LANEWISE(shift_right_by_constant, sim_low_bits(a, type.bits) >> in->offset)

static void decode_shift(sim_statement *s) {
  bool left = s->variant;
  sim_type type = sim_take_type(s, left ? SIM_BITS : SIM_BITS | SIM_INTEGER);
  sim_take_uniform(s, type, 1);
  sim_take_operand(s, SIM_B32, SIM_READ);
  const sim_term *amount = s->arguments.items[2].terms.items;
  bool constant = amount->kind == SIM_LITERAL_TERM && amount->literal.value < 64;
  s->in->offset = (int64_t)amount->literal.value;
  s->in->run = type.kind == SIM_SIGNED ? shift_signed
               : constant              ? (left ? shift_left_by_constant : shift_right_by_constant)
                                       : (left ? shift_left : shift_right);
}

static inline unsigned clamp_or_wrap(const sim_instruction *in, uint64_t amount) {
  return in->flags ? amount & 31 : (uint32_t)amount < 32 ? (uint32_t)amount : 32;
}

SIM_LANEWISE(funnel_left, (b << 32 | (uint32_t)a) << clamp_or_wrap(in, c) >> 32)
SIM_LANEWISE(funnel_right, (b << 32 | (uint32_t)a) >> clamp_or_wrap(in, c))

static void decode_funnel(sim_statement *s) {
  s->in->run = sim_take_one(s, "l r") ? funnel_right : funnel_left;
  s->in->flags = (uint16_t)sim_take_one(s, "clamp wrap");
  sim_take_one(s, "b32");
  sim_take_uniform(s, SIM_B32, 3);
}

static uint64_t ones(uint64_t count) {
  return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static uint64_t make_mask(const sim_instruction *in, uint64_t start, uint64_t length) {
  return ones(clamp_or_wrap(in, length)) << clamp_or_wrap(in, start);
}

static uint64_t extend_field(const sim_instruction *in, uint64_t a, uint64_t length) {
  unsigned bits = clamp_or_wrap(in, length);
  return bits ? sim_extend(a, SIM_TYPE(in->type.kind, bits)) : 0;
}

SIM_EACH_ACTIVE(run_bmsk, make_mask(in, a, b))
SIM_EACH_ACTIVE(run_szext, extend_field(in, a, b))

static void decode_sized_field(sim_statement *s) {
  s->in->flags = (uint16_t)sim_take_one(s, "clamp wrap");
  sim_take_uniform(s, sim_take_type(s, s->variant), 2);
  s->in->run = s->variant == SIM_BITS ? run_bmsk : run_szext;
}

static uint64_t extract(uint64_t a, uint8_t start, uint8_t length, sim_type type) {
  a = sim_extend(a, type);
  if (type.kind == SIM_SIGNED)
    a = (uint64_t)((int64_t)a >> (start < 64 ? start : 63));
  else
    a = start < 64 ? a >> start : 0;
  return length ? sim_extend(a, SIM_TYPE(type.kind, length < 64 ? length : 64)) : 0;
}

static uint64_t insert(uint64_t field, uint64_t into, uint8_t start, uint8_t length) {
  return start < 64 ? (into & ~(ones(length) << start)) | (field & ones(length)) << start : into;
}

SIM_EACH_ACTIVE(run_bfe, extract(a, (uint8_t)b, (uint8_t)c, type))
SIM_EACH_ACTIVE(run_bfi, insert(a, b, (uint8_t)c, (uint8_t)d))

static void decode_field(sim_statement *s) {
  bool inserts = s->variant;
  sim_take_uniform(s, sim_take_type(s, inserts ? SIM_BITS : SIM_INTEGER), inserts ? 2 : 1);
  sim_take_operand(s, SIM_B32, SIM_READ);
  sim_take_operand(s, SIM_B32, SIM_READ);
  s->in->run = inserts ? run_bfi : run_bfe;
}

static unsigned bit_length(uint64_t value) {
  return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

static uint64_t find_highest(const sim_instruction *in, uint64_t a) {
  a = sim_extend(a, in->type);
  unsigned length = bit_length(in->type.kind == SIM_SIGNED && (int64_t)a < 0 ? ~a : a);
  return !length ? UINT32_MAX : in->flags ? in->type.bits - length : length - 1;
}

static uint64_t reverse(uint64_t a, unsigned bits) {
  uint64_t result = 0;
  for (unsigned i = 0; i < bits; i++)
    result = result << 1 | (a >> i & 1);
  return result;
}

SIM_EACH_ACTIVE(run_popc, (uint64_t)__builtin_popcountll(sim_low_bits(a, type.bits)))
SIM_EACH_ACTIVE(run_clz, type.bits - bit_length(sim_low_bits(a, type.bits)))
SIM_EACH_ACTIVE(run_bfind, find_highest(in, a))
SIM_EACH_ACTIVE(run_brev, reverse(a, type.bits))

enum { POPC, CLZ, BFIND, BREV };

static void decode_count(sim_statement *s) {
  static sim_handler *const handlers[] = {run_popc, run_clz, run_bfind, run_brev};
  sim_type type = s->in->type = sim_take_type(s, s->variant == BFIND ? SIM_INTEGER : SIM_BITS);
  if (type.bits != 32 && type.bits != 64)
    sim_invalid(s, "unknown instruction: it needs 32 or 64 bits");
  s->in->flags = s->variant == BFIND && sim_take(s, "shiftamt");
  sim_take_operand(s, s->variant == BREV ? type : SIM_B32, SIM_WRITE);
  sim_take_operand(s, type, SIM_READ);
  s->in->run = handlers[s->variant];
}

static uint64_t permute(const sim_instruction *in, uint64_t a, uint64_t b, uint64_t selectors) {
  static const uint16_t named[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  if (in->mode)
    selectors = named[in->mode - 1][selectors & 3];
  uint64_t bytes = b << 32 | (uint32_t)a, result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    uint64_t byte = (uint8_t)(bytes >> (selectors & 7) * 8);
    result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << i * 8;
  }
  return result;
}

SIM_EACH_ACTIVE(run_prmt, permute(in, a, b, c))

static void decode_prmt(sim_statement *s) {
  s->in->mode = (uint8_t)(1 + sim_take_any(s, "f4e b4e rc8 ecl ecr rc16"));
  sim_take_one(s, "b32");
  sim_take_uniform(s, SIM_B32, 3);
  s->in->run = run_prmt;
}

const sim_opcode sim_bit_opcodes[] = {
    {"and", decode_logic, AND},
    {"or", decode_logic, OR},
    {"xor", decode_logic, XOR},
    {"not", decode_logic, NOT},
    {"cnot", decode_logic, CNOT},
    {"lop3", decode_lop3, 0},
    {"shl", decode_shift, true},
    {"shr", decode_shift, false},
    {"shf", decode_funnel, 0},
    {"bmsk", decode_sized_field, SIM_BITS},
    {"szext", decode_sized_field, SIM_INTEGER},
    {"bfe", decode_field, false},
    {"bfi", decode_field, true},
    {"popc", decode_count, POPC},
    {"clz", decode_count, CLZ},
    {"bfind", decode_count, BFIND},
    {"brev", decode_count, BREV},
    {"prmt", decode_prmt, 0},
    {0},
};
