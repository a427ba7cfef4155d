// The mbarrier instructions. Operand 0 is the result, and operand 1 the barrier's address.
#include "lib/sim/instructions/lanewise.h"
#include "lib/sim/machine/asynchronous.h"

enum { INIT, INVAL, EXPECT, COMPLETE, ARRIVE, DROP, TEST, TRY };
enum { EXPECTS_BYTES = 1 };

static uint64_t address_in(const sim_warp *warp, const sim_instruction *in, uint32_t lane) {
  return sim_address_in(warp, in->operands[1], in->offset, lane);
}

static void run_update(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  SIM_EACH_LANE(lane, mask) {
    uint32_t value = (uint32_t)sim_row_of(warp, in->operands[2])[lane];
    if (in->mode == INIT) {
      sim_init_mbarrier(warp, lane, address_in(warp, in, lane), value);
      continue;
    }
    sim_mbarrier *barrier = sim_find_mbarrier(warp, lane, address_in(warp, in, lane));
    if (in->mode == INVAL)
      sim_invalidate_mbarrier(warp, lane, barrier);
    else if (in->mode < ARRIVE || in->flags & EXPECTS_BYTES)
      sim_expect_bytes(warp, lane, barrier, in->mode == COMPLETE ? -(int64_t)value : value);
    if (in->mode >= ARRIVE)
      sim_row_of(warp, in->operands[0])[lane] =
          sim_arrive(warp, lane, barrier, in->flags & EXPECTS_BYTES ? 1 : value, in->mode == DROP);
  }
}

// The state that an arrival returns is its phase, so it serves as a parity too.
static void run_wait(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const uint64_t *parities = sim_row_of(warp, in->operands[2]);
  uint32_t over = 0, tested = sim_first_lane(mask);
  SIM_EACH_LANE(lane, mask) {
    uint64_t address = address_in(warp, in, lane);
    if (lane != tested && address == address_in(warp, in, tested) &&
        parities[lane] == parities[tested]) {
      over |= (over >> tested & 1) << lane;
      continue;
    }
    sim_mbarrier *barrier = sim_find_mbarrier(warp, tested = lane, address);
    over |= (uint32_t)sim_test_phase(warp, lane, barrier, (uint32_t)parities[lane]) << lane;
  }
  sim_set_predicate(warp, in->operands[0], over, mask);
}

static void decode_mbarrier(sim_statement *s) {
  sim_instruction *in = s->in;
  int mode =
      sim_take_one(s, "init inval expect_tx complete_tx arrive arrive_drop test_wait try_wait");
  bool arrives = mode == ARRIVE || mode == DROP, waits = mode >= TEST;
  in->mode = (uint8_t)mode;
  in->flags = arrives && sim_take(s, "expect_tx") ? EXPECTS_BYTES : 0;
  bool needs_hopper = in->flags || mode == EXPECT || mode == COMPLETE || mode == TRY;
  sim_require(s, needs_hopper ? 90 : 80, 70);
  sim_take_any(s, "relaxed acquire release");
  sim_take_any(s, "cta cluster");
  sim_take_one(s, "b64");

  sim_note_access(s, SIM_SHARED, 8);

  if (arrives || waits)
    sim_take_operand(s, waits ? SIM_PRED : SIM_B64, SIM_WRITE);
  else
    sim_push_operand(s, (sim_operand){0});
  in->offset = sim_take_shared_address(s, sim_take_space(s));
  if (arrives && !in->flags && !sim_take(s, "noComplete") && !sim_peek_argument(s))
    sim_push_constant(s, 1);
  else if (mode != INVAL)
    sim_take_operand(s, waits && !sim_take(s, "parity") ? SIM_B64 : SIM_B32, SIM_READ);
  if (mode == TRY && sim_peek_argument(s))
    sim_take_operand(s, SIM_B32, SIM_READ);
  in->flow = waits ? SIM_CONTROL : SIM_STRAIGHT;
  in->run = waits ? run_wait : run_update;
}

const sim_opcode sim_mbarrier_opcodes[] = {{"mbarrier", decode_mbarrier, 0}, {0}};
