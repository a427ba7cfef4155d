// Barriers of a block, of some of its warps, and of a warp.
#include "lib/sim/instructions/lanewise.h"
#include "lib/sim/machine/access.h"

enum { SYNC, ARRIVE, COUNT, ALL, ANY };
enum { ALIGNED = 1, COUNTED = 2 };
enum { RESULT, NUMBER, THREADS, VOTE };

static void deliver_reduction(sim_warp *warp, const sim_barrier *barrier, uint32_t mask) {
  SIM_EACH_LANE(lane, mask) {
    const sim_instruction *in = &warp->block->code[warp->frame->pcs[lane] - 1];
    if (in->mode == COUNT)
      sim_row_of(warp, in->operands[RESULT])[lane] = barrier->true_count;
    else if (in->mode > COUNT)
      sim_set_predicate(
          warp, in->operands[RESULT],
          -(uint32_t)(in->mode == ALL ? !barrier->false_count : !!barrier->true_count), 1u << lane);
  }
}

// Lanes wait in the frame where they arrived, which others of their warp may since have called
// from.
static void release(sim_warp *warp, const sim_barrier *barrier, uint32_t mask) {
  sim_frame *top = warp->frame;
  for (sim_frame *frame = top; mask; frame = frame->caller) {
    warp->frame = frame;
    warp->banks[SIM_REGISTERS] = frame->registers;
    if (barrier->first->mode >= COUNT)
      deliver_reduction(warp, barrier, mask & frame->live);
    frame->ready |= mask & frame->live;
    mask &= ~frame->live;
  }
  warp->frame = top;
  warp->banks[SIM_REGISTERS] = top->registers;
}

static void complete(sim_block *block, sim_barrier *barrier) {
  uint32_t waiters = 0;
  for (uint32_t i = 0; i < block->warp_count; i++) {
    if (!barrier->waiting[i])
      continue;
    waiters += (uint32_t)__builtin_popcount(barrier->waiting[i]);
    if (barrier->first->flags & COUNTED)
      sim_observe(&block->warps[i], &barrier->clock);
    release(&block->warps[i], barrier, barrier->waiting[i]);
  }
  if (waiters == block->threads)
    block->settled = ++block->now;
  barrier->arrived = block->failed_waits = 0;
}

static sim_barrier *join_barrier(sim_warp *warp, const sim_instruction *in, uint32_t lane) {
  sim_block *block = warp->block;
  uint32_t number = (uint32_t)sim_row_of(warp, in->operands[NUMBER])[lane];
  uint32_t expected = (uint32_t)sim_row_of(warp, in->operands[THREADS])[lane];
  if (number >= SIM_BARRIERS || (in->flags & COUNTED && (!expected || expected % SIM_LANES)))
    sim_report(warp, lane, SIM_BAD_INSTRUCTION,
               "a barrier needs a number below %d and whole warps, not %u and %u threads",
               SIM_BARRIERS, number, expected);
  if (!(in->flags & COUNTED))
    expected = block->threads;
  sim_barrier *barrier = &block->barriers[number];
  if (!barrier->arrived)
    *barrier = (sim_barrier){
        .expected = expected, .first = in, .first_thread = warp->index * SIM_LANES + lane};
  bool same_everywhere = in->flags == ALIGNED && barrier->first->flags == ALIGNED;
  if (expected != barrier->expected || (same_everywhere && barrier->first != in))
    sim_report(warp, lane, SIM_FAILED, "divergent barrier: %s waits at another one, at %s",
               sim_thread_name(block, barrier->first_thread).text,
               sim_place_of(block, barrier->first).text);
  return barrier;
}

static void run_barrier(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  sim_barrier *barrier = join_barrier(warp, in, sim_first_lane(mask));
  uint32_t *present = &barrier->present[warp->index];
  uint32_t votes = sim_predicate_of(warp, in->operands[VOTE]);
  barrier->true_count += (uint32_t)__builtin_popcount(mask & votes);
  barrier->false_count += (uint32_t)__builtin_popcount(mask & ~votes);
  barrier->arrived += (uint32_t)__builtin_popcount(mask);
  *present |= mask;
  if ((in->flags | barrier->first->flags) & COUNTED)
    sim_publish(warp, &barrier->clock);
  // A count is in whole warps, however many of their threads exist.
  if (in->flags & COUNTED && !(warp->live & ~*present))
    barrier->arrived += (uint32_t)__builtin_popcount(~*present);
  if (in->mode != ARRIVE) {
    barrier->waiting[warp->index] |= mask;
    warp->frame->ready &= ~mask;
  }
  if (barrier->arrived >= barrier->expected)
    complete(warp->block, barrier);
}

static void run_warp_barrier(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const uint64_t *members = sim_row_of(warp, in->operands[0]);
  for (uint32_t left = mask; left;) {
    uint32_t lane = sim_first_lane(left), lanes = (uint32_t)members[lane] & mask;
    sim_order_lanes(warp, lanes);
    left &= ~(lanes | 1u << lane);
  }
}

static void decode_barrier(sim_statement *s) {
  sim_instruction *in = s->in;
  if (sim_take(s, "warp")) {
    sim_take_one(s, "sync");
    sim_take_operand(s, SIM_B32, SIM_READ);
    in->flow = SIM_WARP_BARRIER;
    in->run = run_warp_barrier;
    return;
  }
  sim_take(s, "cta");
  in->flags = sim_take(s, "aligned") || s->variant ? ALIGNED : 0;
  in->mode = (uint8_t)sim_take_one(s, "sync arrive red");
  bool reduces = in->mode == COUNT;
  if (reduces) {
    in->mode += sim_take_one(s, "popc and or");
    sim_take_one(s, in->mode == COUNT ? "u32" : "pred");
    sim_take_operand(s, in->mode == COUNT ? SIM_B32 : SIM_PRED, SIM_WRITE);
  } else {
    sim_push_operand(s, (sim_operand){0});
  }
  sim_take_operand(s, SIM_B32, SIM_READ);
  if (in->mode == ARRIVE || s->arguments.count == (reduces ? 4 : 2)) {
    in->flags |= COUNTED;
    sim_take_operand(s, SIM_B32, SIM_READ);
  } else {
    sim_push_constant(s, 0);
  }
  if (reduces)
    sim_take_operand(s, SIM_PRED, SIM_READ);
  in->flow = SIM_CONTROL;
  in->run = run_barrier;
}

const sim_opcode sim_barrier_opcodes[] = {
    {"bar", decode_barrier, true}, {"barrier", decode_barrier, false}, {0}};
