// Handlers that compute each lane's result from that lane's operands alone.
#ifndef FERRULE_SIM_INSTRUCTIONS_LANEWISE_H
#define FERRULE_SIM_INSTRUCTIONS_LANEWISE_H

#include "lib/sim/machine/block.h"
#include "lib/sim/ptx/statement.h"

#include <string.h>

extern const sim_opcode sim_integer_opcodes[], sim_bit_opcodes[], sim_float_opcodes[],
    sim_comparison_opcodes[], sim_conversion_opcodes[], sim_move_opcodes[], sim_memory_opcodes[],
    sim_control_opcodes[], sim_collective_opcodes[], sim_barrier_opcodes[], sim_copy_opcodes[],
    sim_mbarrier_opcodes[], sim_warp_matrix_opcodes[], sim_warpgroup_matrix_opcodes[];

static inline uint64_t sim_low_bits(uint64_t value, unsigned bits) {
  return value & UINT64_MAX >> (-bits & 63);
}

static inline int64_t sim_signed(uint64_t value, unsigned bits) {
  return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

// A register's value in 64 bits, extended as its type says.
static inline uint64_t sim_extend(uint64_t value, sim_type type) {
  return type.kind == SIM_SIGNED ? (uint64_t)sim_signed(value, type.bits)
                                 : sim_low_bits(value, type.bits);
}

static inline void sim_set_row(sim_warp *warp, sim_operand operand, const uint64_t *values,
                               uint32_t mask) {
  uint64_t *row = sim_row_of(warp, operand);
  if (mask == SIM_ALL_LANES)
    memcpy(row, values, sizeof(sim_row));
  else
    SIM_EACH_LANE(lane, mask) { row[lane] = values[lane]; }
}

#define SIM_EVERY_LANE(lane, mask) for (int(lane) = 0; (lane) < SIM_LANES; (lane)++)

#define SIM_LANE_HANDLER(name, loop, expression)                                                   \
  static void name(sim_warp *warp, const sim_instruction *in, uint32_t mask) {                     \
    const uint64_t *as = sim_row_of(warp, in->operands[1]),                                        \
                   *bs = sim_row_of(warp, in->operands[2]),                                        \
                   *cs = sim_row_of(warp, in->operands[3]),                                        \
                   *ds = sim_row_of(warp, in->operands[4]);                                        \
    const sim_type type = in->type;                                                                \
    sim_row results;                                                                               \
    loop(lane, mask) {                                                                             \
      const uint64_t a = as[lane], b = bs[lane], c = cs[lane], d = ds[lane];                       \
      (void)a, (void)b, (void)c, (void)d, (void)type;                                              \
      results[lane] = (expression);                                                                \
    }                                                                                              \
    sim_set_row(warp, in->operands[0], results, mask);                                             \
  }

// Defines a handler whose destination is `expression` of the sources a, b, c and d, `type` and
// `in`. This one computes idle lanes too, so that the host's compiler can vectorise it.
#define SIM_LANEWISE(name, expression) SIM_LANE_HANDLER(name, SIM_EVERY_LANE, expression)
// The same for an expression that is slow.
#define SIM_EACH_ACTIVE(name, expression) SIM_LANE_HANDLER(name, SIM_EACH_LANE, expression)

#endif
