// Instructions by which the lanes of a warp exchange values. The member mask is the last operand.
#include "lib/sim/instructions/lanewise.h"

enum { UP, DOWN, BUTTERFLY, INDEX };
// What a lane gets from one that takes no part is undefined. This is a NaN, and no likely integer.
#define UNDEFINED_VALUE UINT32_C(0x7fffdead)

static uint32_t members_of(const sim_warp *warp, const sim_instruction *in, uint32_t lane,
                           uint32_t mask) {
  return (uint32_t)sim_row_of(warp, in->operands[in->operand_count - 1])[lane] & mask;
}

static void take_members(sim_statement *s, sim_handler *run) {
  sim_take_one(s, "sync");
  sim_take_operand(s, SIM_B32, SIM_READ);
  s->in->flow = SIM_COLLECTIVE;
  s->in->run = run;
}

static void run_shuffle(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const uint64_t *values = sim_row_of(warp, in->operands[2]);
  const uint64_t *picks = sim_row_of(warp, in->operands[3]);
  const uint64_t *limits = sim_row_of(warp, in->operands[4]);
  sim_row results;
  uint32_t in_range = 0;
  SIM_EACH_LANE(lane, mask) {
    int own = (int)lane, pick = picks[lane] & 31, segment = limits[lane] >> 8 & 31;
    int limit = (own & segment) | (int)(limits[lane] & 31 & ~segment);
    int source = in->mode == UP          ? own - pick
                 : in->mode == DOWN      ? own + pick
                 : in->mode == BUTTERFLY ? own ^ pick
                                         : (own & segment) | (pick & ~segment);
    bool valid = in->mode == UP ? source >= limit : source <= limit;
    source = valid ? source : own;
    results[lane] =
        members_of(warp, in, lane, mask) >> source & 1 ? values[source] : UNDEFINED_VALUE;
    in_range |= (uint32_t)valid << lane;
  }
  sim_set_row(warp, in->operands[0], results, mask);
  sim_set_predicate(warp, in->operands[1], in_range, mask);
}

static void decode_shuffle(sim_statement *s) {
  s->in->mode = (uint8_t)sim_take_one(s, "up down bfly idx");
  sim_take_one(s, "b32");
  sim_take_destinations(s, SIM_B32);
  for (int i = 0; i < 3; i++)
    sim_take_operand(s, SIM_B32, SIM_READ);
  take_members(s, run_shuffle);
}

enum { ALL, ANY, UNIFORM, BALLOT };

static void run_vote(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint32_t votes = sim_predicate_of(warp, in->operands[1]);
  SIM_EACH_LANE(lane, mask) {
    uint32_t members = members_of(warp, in, lane, mask), ayes = votes & members;
    bool results[] = {ayes == members, ayes, !ayes || ayes == members};
    if (in->mode == BALLOT)
      sim_row_of(warp, in->operands[0])[lane] = ayes;
    else
      sim_set_predicate(warp, in->operands[0], -(uint32_t)results[in->mode], 1u << lane);
  }
}

static void decode_vote(sim_statement *s) {
  s->in->mode = (uint8_t)sim_take_one(s, "all any uni ballot");
  sim_take_one(s, s->in->mode == BALLOT ? "b32" : "pred");
  sim_take_operand(s, s->in->mode == BALLOT ? SIM_B32 : SIM_PRED, SIM_WRITE);
  sim_take_operand(s, SIM_PRED, SIM_READ);
  take_members(s, run_vote);
}

static void run_match(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const uint64_t *values = sim_row_of(warp, in->operands[2]);
  sim_row results;
  uint32_t unanimous = 0;
  SIM_EACH_LANE(lane, mask) {
    uint32_t members = members_of(warp, in, lane, mask), same = 0;
    SIM_EACH_LANE(other, members) {
      same |= (uint32_t)!sim_low_bits(values[lane] ^ values[other], in->type.bits) << other;
    }
    unanimous |= (uint32_t)(same == members) << lane;
    results[lane] = in->mode == ANY || same == members ? same : 0;
  }
  sim_set_row(warp, in->operands[0], results, mask);
  sim_set_predicate(warp, in->operands[1], unanimous, mask);
}

static void decode_match(sim_statement *s) {
  s->in->mode = (uint8_t)sim_take_one(s, "all any");
  s->in->type = sim_take_one(s, "b32 b64") ? SIM_B64 : SIM_B32;
  sim_take_destinations(s, SIM_B32);
  sim_take_operand(s, s->in->type, SIM_READ);
  take_members(s, run_match);
}

static void run_redux(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const uint64_t *values = sim_row_of(warp, in->operands[1]);
  sim_row results;
  SIM_EACH_LANE(lane, mask) {
    int64_t a = (int64_t)sim_extend(values[lane], in->type);
    SIM_EACH_LANE(other, members_of(warp, in, lane, mask) & ~(1u << lane)) {
      int64_t b = (int64_t)sim_extend(values[other], in->type);
      int64_t combined[] = {a + b, a < b ? a : b, a < b ? b : a, a & b, a | b, a ^ b};
      a = combined[in->mode];
    }
    results[lane] = (uint64_t)a;
  }
  sim_set_row(warp, in->operands[0], results, mask);
}

static void decode_redux(sim_statement *s) {
  sim_require(s, 80, 70);
  s->in->mode = (uint8_t)sim_take_one(s, "add min max and or xor");
  sim_take_uniform(s, SIM_TYPE(sim_take_one(s, "s32 u32 b32") ? SIM_UNSIGNED : SIM_SIGNED, 32), 1);
  take_members(s, run_redux);
}

static void run_elect(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  SIM_EACH_LANE(lane, mask) {
    uint32_t leader = sim_first_lane(members_of(warp, in, lane, mask) | 1u << lane);
    sim_row_of(warp, in->operands[0])[lane] = leader;
    sim_set_predicate(warp, in->operands[1], 1u << leader, 1u << lane);
  }
}

static void decode_elect(sim_statement *s) {
  sim_require(s, 90, 80);
  sim_take_destinations(s, SIM_B32);
  take_members(s, run_elect);
}

SIM_LANEWISE(run_activemask, mask)

static void decode_activemask(sim_statement *s) {
  sim_take_one(s, "b32");
  sim_take_operand(s, SIM_B32, SIM_WRITE);
  s->in->run = run_activemask;
}

const sim_opcode sim_collective_opcodes[] = {
    {"shfl", decode_shuffle, 0},
    {"vote", decode_vote, 0},
    {"match", decode_match, 0},
    {"redux", decode_redux, 0},
    {"elect", decode_elect, 0},
    {"activemask", decode_activemask, 0},
    {0},
};
