// Loads, stores and atomics. The address is operand 0. Memory is sequentially consistent, so
// orderings, scopes, fences and cache hints change nothing.
#include "lib/sim/instructions/floats.h"
#include "lib/sim/instructions/lanewise.h"
#include "lib/sim/machine/access.h"

#include <math.h>

enum { STRONG = 1 };

static uint32_t access_size(const sim_instruction *in) { return in->elements * in->type.bits / 8u; }

static void begin(sim_access *access, const sim_warp *warp, const sim_instruction *in,
                  uint32_t mask) {
  sim_begin_access(access, warp, in->space, in->operands[0], in->offset, mask, access_size(in));
  access->atomic = in->flags & STRONG;
}

// These spell out each size, so that no copy is a call.
static inline uint64_t read_bytes(const uint8_t *bytes, unsigned size) {
  uint64_t wide;
  uint32_t word;
  uint16_t half;
  switch (size) {
  case 8:
    memcpy(&wide, bytes, 8);
    return wide;
  case 4:
    memcpy(&word, bytes, 4);
    return word;
  case 2:
    memcpy(&half, bytes, 2);
    return half;
  default:
    return *bytes;
  }
}

static inline void write_bytes(uint8_t *bytes, uint64_t value, unsigned size) {
  switch (size) {
  case 8:
    memcpy(bytes, &value, 8);
    break;
  case 4:
    memcpy(bytes, &value, 4);
    break;
  case 2:
    memcpy(bytes, &value, 2);
    break;
  default:
    *bytes = (uint8_t)value;
  }
}

static void run_load(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  sim_access access;
  begin(&access, warp, in, mask);
  access.reads = true;
  sim_resolve(warp, &access);
  const sim_type type = in->type;
  const unsigned size = type.bits / 8u;
  for (unsigned i = 0; i < in->elements; i++) {
    uint64_t *row = sim_row_of(warp, in->operands[1 + i]);
    SIM_EACH_LANE(lane, mask) {
      row[lane] = sim_extend(read_bytes(access.bytes[lane] + i * size, size), type);
    }
  }
}

// For an address that is the same in every lane, as that of a kernel's parameter is.
static void run_uniform_load(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint32_t first = sim_first_lane(mask);
  run_load(warp, in, 1u << first);
  for (unsigned i = 0; i < in->elements; i++) {
    sim_row values;
    for (int lane = 0; lane < SIM_LANES; lane++)
      values[lane] = sim_row_of(warp, in->operands[1 + i])[first];
    sim_set_row(warp, in->operands[1 + i], values, mask);
  }
}

static void run_store(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint8_t values[SIM_LANES][SIM_WIDEST_ACCESS];
  const unsigned size = in->type.bits / 8u;
  for (unsigned i = 0; i < in->elements; i++) {
    const uint64_t *row = sim_row_of(warp, in->operands[1 + i]);
    SIM_EACH_LANE(lane, mask) { write_bytes(&values[lane][i * size], row[lane], size); }
  }
  sim_access access;
  begin(&access, warp, in, mask);
  access.writes = true;
  access.values = values;
  sim_resolve(warp, &access);
  const unsigned piece = access.size < 8 ? access.size : 8;
  for (unsigned at = 0; at < access.size; at += piece)
    SIM_EACH_LANE(lane, mask) {
      write_bytes(access.bytes[lane] + at, read_bytes(&values[lane][at], piece), piece);
    }
}

// Returns whether the access is other than weak.
static bool take_ordering(sim_statement *s) {
  sim_take_any(s, "cta cluster gpu sys");
  sim_take(s, "mmio");
  return sim_take_any(s, "weak volatile relaxed acquire release acq_rel") > 0;
}

// Returns whether a cache policy follows the operands.
static bool take_cache_hints(sim_statement *s) {
  sim_take_any(s, "ca cg cs lu cv wb wt");
  sim_take_any(s, "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
                  "L1::no_allocate");
  sim_take_any(s, "L2::evict_normal L2::evict_first L2::evict_last");
  sim_take_any(s, "L2::64B L2::128B L2::256B");
  return sim_take(s, "L2::cache_hint");
}

// Takes the space, the type and the vector's length, which it returns.
static size_t take_shape(sim_statement *s) {
  sim_instruction *in = s->in;
  in->space = sim_take_space(s);
  in->type = sim_take_type(s, SIM_DATA);
  size_t count = (size_t)1 << (1 + sim_take_any(s, "v2 v4 v8")), bytes = count * in->type.bits / 8;
  if (bytes > SIM_WIDEST_ACCESS ||
      (bytes > 16 && in->space != SIM_GLOBAL && in->space != SIM_GENERIC))
    sim_invalid(s, "the vector is too long");
  if (bytes > 16)
    sim_require(s, 100, 88);
  sim_note_access(s, in->space, (uint32_t)bytes);
  // A place for the address, which is not always the first argument.
  sim_push_constant(s, 0);
  return count;
}

static void take_address(sim_statement *s) {
  s->in->offset = sim_take_address(s, s->in->space);
  s->operands.items[0] = s->operands.items[--s->operands.count];
}

// From here on, a 128-bit element is two of 64 bits.
static void set_elements(sim_instruction *in, size_t count) {
  in->elements = (uint16_t)(in->type.bits == 128 ? 2 * count : count);
  in->type.bits = in->type.bits == 128 ? 64 : in->type.bits;
}

static void decode_transfer(sim_statement *s) {
  sim_instruction *in = s->in;
  bool stores = s->variant;
  size_t count = take_shape(s);
  in->flags = take_ordering(s) ? STRONG : 0;
  bool has_policy = take_cache_hints(s);
  if (stores) {
    take_address(s);
    sim_take_vector(s, count, in->type, SIM_MAY_BE_WIDER);
  } else {
    sim_take(s, "nc");
    sim_take_vector(s, count, in->type, SIM_WRITE | SIM_MAY_BE_WIDER);
    take_address(s);
  }
  if (has_policy)
    sim_take_operand(s, SIM_B64, SIM_READ);
  set_elements(in, count);
  bool uniform = in->space == SIM_PARAM && s->operands.items[0].bank == SIM_CONSTANTS &&
                 s->arguments.items[1].terms.items->kind == SIM_SYMBOL_TERM;
  in->run = stores ? run_store : uniform ? run_uniform_load : run_load;
}

enum { ADD, MIN, MAX, AND, OR, XOR, EXCHANGE, SWAP_IF_EQUAL, INCREMENT, DECREMENT };

static uint64_t update_float(const sim_instruction *in, uint64_t old, uint64_t operand,
                             unsigned flags) {
  sim_format format = in->type.format;
  double a = sim_float_input(old, format, flags), b = sim_float_input(operand, format, flags);
  // A sum of two such values can be rounded twice.
  double result = in->mode == ADD ? a + b : in->mode == MIN ? fmin(a, b) : fmax(a, b);
  return sim_float_output(sim_round(result, format, SIM_NEAREST_EVEN), format, flags);
}

static uint64_t update(const sim_instruction *in, uint64_t old, uint64_t b, bool in_shared) {
  sim_type type = in->type;
  if (type.kind == SIM_FLOAT && type.pair)
    return update_float(in, old, b, 0) | update_float(in, old >> 16, b >> 16, 0) << 16;
  // Global memory's adders flush f32 subnormals.
  if (type.kind == SIM_FLOAT)
    return update_float(in, old, b, type.format == SIM_F32 && !in_shared ? SIM_FTZ : 0);
  old = sim_extend(old, type);
  b = sim_extend(b, type);
  bool less = type.kind == SIM_SIGNED ? (int64_t)old < (int64_t)b : old < b;
  switch (in->mode) {
  case ADD:
    return old + b;
  case MIN:
    return less ? old : b;
  case MAX:
    return less ? b : old;
  case AND:
    return old & b;
  case OR:
    return old | b;
  case XOR:
    return old ^ b;
  case INCREMENT:
    return less ? old + 1 : 0;
  case DECREMENT:
    return !old || old > b ? b : old - 1;
  default:
    return b;
  }
}

// After the address come the results, the operands, and for a swap the new values.
static void run_atomic(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  sim_access access;
  begin(&access, warp, in, mask);
  access.reads = access.writes = true;
  sim_resolve(warp, &access);
  const unsigned count = in->elements, size = in->type.bits / 8u;
  const sim_operand *results = in->operands + 1, *given = results + count;
  const sim_operand *sources = in->mode == SWAP_IF_EQUAL ? given + count : given;
  SIM_EACH_LANE(lane, mask) {
    uint8_t *bytes = access.bytes[lane];
    uint64_t old[SIM_WIDEST_ACCESS];
    bool changes = true, in_shared = access.addresses[lane] < SIM_WINDOW_SIZE;
    for (unsigned i = 0; i < count; i++) {
      old[i] = read_bytes(bytes + i * size, size);
      changes &= in->mode != SWAP_IF_EQUAL ||
                 old[i] == sim_low_bits(sim_row_of(warp, given[i])[lane], in->type.bits);
    }
    for (unsigned i = 0; i < count && changes; i++)
      write_bytes(bytes + i * size,
                  update(in, old[i], sim_row_of(warp, sources[i])[lane], in_shared), size);
    for (unsigned i = 0; i < count; i++)
      sim_row_of(warp, results[i])[lane] = old[i];
  }
}

static void decode_atomic(sim_statement *s) {
  sim_instruction *in = s->in;
  bool returns = s->variant;
  size_t count = take_shape(s);
  take_ordering(s);
  sim_take(s, "noftz");
  bool has_policy = sim_take(s, "L2::cache_hint");
  in->flags = STRONG;
  in->mode = (uint8_t)sim_take_one(
      s, in->type.kind == SIM_FLOAT ? "add min max" : "add min max and or xor exch cas inc dec");
  bool swaps = in->mode == EXCHANGE || in->mode == SWAP_IF_EQUAL;
  if (in->space > SIM_SHARED || in->type.bits < 16 || (in->type.bits == 128 && !swaps) ||
      (swaps && !returns) || (in->type.pair && in->type.bits != 32))
    sim_invalid(s, "unknown instruction: there is no such atomic");
  if (returns)
    sim_take_vector(s, count, in->type, SIM_WRITE);
  for (size_t i = 0; !returns && i < count; i++)
    sim_push_operand(s, (sim_operand){0});
  take_address(s);
  sim_take_vector(s, count, in->type, SIM_READ);
  if (in->mode == SWAP_IF_EQUAL)
    sim_take_vector(s, count, in->type, SIM_READ);
  if (has_policy)
    sim_take_operand(s, SIM_B64, SIM_READ);
  set_elements(in, count);
  in->run = run_atomic;
}

static void run_nothing(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  (void)warp, (void)in, (void)mask;
}

static void run_proxy_fence(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  (void)mask;
  if (in->space != SIM_GLOBAL)
    warp->block->proxy_fenced = ++warp->block->now;
}

static void decode_fence(sim_statement *s) {
  s->in->run = run_nothing;
  if (sim_take(s, "proxy")) {
    s->in->run = sim_take_one(s, "alias async") ? run_proxy_fence : run_nothing;
    s->in->space = sim_take_space(s);
  } else {
    sim_take(s, "mbarrier_init");
    sim_take_any(s, "sc acq_rel acquire release");
    sim_take_one(s, "cta cluster gpu sys gl");
  }
}

static void decode_prefetch(sim_statement *s) {
  sim_take_one(s, "L1 L2 L2::evict_last L2::evict_normal tensormap");
  sim_take_address(s, sim_take_space(s));
  s->in->run = run_nothing;
}

static void decode_createpolicy(sim_statement *s) {
  sim_take_one(s, "fractional");
  while (sim_take_any(s, "L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged") >=
         0)
    ;
  sim_take_one(s, "b64");
  sim_take_operand(s, SIM_B64, SIM_WRITE);
  if (sim_peek_argument(s))
    sim_take_operand(s, SIM_TYPE(SIM_FLOAT, 32), SIM_READ);
  s->in->run = run_nothing;
}

const sim_opcode sim_memory_opcodes[] = {
    {"ld", decode_transfer, false},
    {"ldu", decode_transfer, false},
    {"st", decode_transfer, true},
    {"atom", decode_atomic, true},
    {"red", decode_atomic, false},
    {"fence", decode_fence, 0},
    {"membar", decode_fence, 0},
    {"prefetch", decode_prefetch, 0},
    {"createpolicy", decode_createpolicy, 0},
    {0},
};
