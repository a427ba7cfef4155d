// Runs a warp. Each lane has its own place in the code; those at the lowest rank run together.
#include "lib/sim/machine/asynchronous.h"

#include <stdlib.h>
#include <string.h>

// How many branches a warp takes before it looks whether to let others run.
enum { BRANCHES_PER_TURN = 256, FRAME_ALIGNMENT = 64, MOST_FAILED_WAITS = 1 << 17 };

static void enter_frame(sim_warp *warp, sim_frame *frame) {
  warp->frame = frame;
  warp->banks[SIM_REGISTERS] = frame ? frame->registers : NULL;
}

// Frames and their registers are kept for the next call at the same depth.
static sim_frame *reuse_frame(sim_warp *warp, uint32_t registers, uint32_t lane) {
  sim_frame **kept = warp->frame ? &warp->frame->spare : &warp->outermost;
  if (!*kept)
    *kept = calloc(1, sizeof **kept);
  sim_frame *frame = *kept;
  if (frame && frame->register_capacity < registers) {
    free(frame->registers);
    frame->registers = calloc(registers, sizeof(sim_row));
    frame->register_capacity = frame->registers ? registers : 0;
  }
  if (!frame || !frame->registers)
    sim_report(warp, lane, SIM_HOST_EXHAUSTED, "the host has no memory for the registers");
  return frame;
}

sim_frame *sim_push_frame(sim_warp *warp, const sim_function *function, uint32_t mask) {
  sim_frame *caller = warp->frame;
  uint32_t stack_size = warp->block->stack_size, depth = caller ? caller->depth + 1 : 0;
  uint32_t base = caller ? (caller->stack_top + FRAME_ALIGNMENT - 1) & -FRAME_ALIGNMENT : 0;
  if (depth > SIM_MOST_CALL_DEPTH || base + function->frame_size > stack_size)
    sim_report(warp, sim_first_lane(mask), SIM_STACK_OVERFLOW, "stack overflow in a call of %s",
               function->name);
  sim_frame *frame = reuse_frame(warp, function->registers, sim_first_lane(mask));
  frame->caller = caller;
  frame->function = function;
  frame->depth = depth;
  frame->stack_base = base;
  frame->stack_top = base + function->frame_size;
  frame->entered = frame->live = frame->ready = mask;
  frame->parked = 0;
  for (int lane = 0; lane < SIM_LANES; lane++)
    frame->pcs[lane] = function->entry;
  for (size_t i = 0; i < function->frame_slots.count; i++) {
    sim_slot slot = function->frame_slots.items[i];
    for (int lane = 0; lane < SIM_LANES; lane++)
      frame->registers[slot.address_register][lane] = SIM_LOCAL_BASE + base + slot.offset;
  }
  SIM_EACH_LANE(lane, function->frame_size ? mask : 0) {
    memset(sim_stack_of(warp, lane) + stack_size + base, 0, function->frame_size);
  }
  enter_frame(warp, frame);
  return frame;
}

static void pop_frame(sim_warp *warp) {
  const sim_frame *frame = warp->frame;
  enter_frame(warp, frame->caller);
  if (!frame->caller || !frame->function->results.count)
    return;
  sim_slot result = frame->function->results.items[0];
  uint32_t stack_size = warp->block->stack_size;
  SIM_EACH_LANE(lane, frame->entered) {
    uint8_t *stack = sim_stack_of(warp, lane);
    uint8_t *to = stack + frame->caller->stack_base + frame->call->offset;
    memcpy(to, stack + frame->stack_base + result.offset, result.size);
    memset(to + stack_size, 1, result.size);
  }
}

void sim_release_frames(sim_warp *warp) {
  for (sim_frame *frame = warp->outermost, *spare; frame; frame = spare) {
    spare = frame->spare;
    free(frame->registers);
    free(frame);
  }
}

// Lanes that are at one place, and may run until they reach the rank of other lanes.
typedef struct group {
  uint32_t lanes, pc, rank_limit;
} group;

static uint32_t lanes_at(const sim_frame *frame, uint32_t pc) {
  uint32_t lanes = 0;
  for (int lane = 0; lane < SIM_LANES; lane++)
    lanes |= (uint32_t)(frame->pcs[lane] == pc) << lane;
  return lanes;
}

static void move_lanes(sim_frame *frame, uint32_t lanes, uint32_t pc) {
  for (int lane = 0; lane < SIM_LANES; lane++)
    frame->pcs[lane] = lanes >> lane & 1 ? pc : frame->pcs[lane];
}

static group lowest_group(const sim_frame *frame, const sim_instruction *code) {
  group best = {.rank_limit = UINT32_MAX};
  uint32_t best_rank = UINT32_MAX;
  for (uint32_t left = frame->ready; left;) {
    uint32_t pc = frame->pcs[sim_first_lane(left)], lanes = lanes_at(frame, pc) & left;
    left &= ~lanes;
    if (code[pc].rank < best_rank) {
      best = (group){lanes, pc, best_rank};
      best_rank = code[pc].rank;
    } else if (code[pc].rank < best.rank_limit) {
      best.rank_limit = code[pc].rank;
    }
  }
  return best;
}

// The lowest lanes may be spinning on a lock that others hold, so each lane gets a turn.
static group next_in_turn(sim_warp *warp) {
  const sim_frame *frame = warp->frame;
  do
    warp->turn = (warp->turn + 1) % SIM_LANES;
  while (!(frame->ready >> warp->turn & 1));
  uint32_t pc = frame->pcs[warp->turn];
  return (group){lanes_at(frame, pc) & frame->ready, pc, UINT32_MAX};
}

static uint32_t named_lanes(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  sim_operand operand = in->operands[in->operand_count - 1];
  const uint64_t *members = sim_row_of(warp, operand);
  if (operand.bank == SIM_CONSTANTS && (uint32_t)*members == SIM_ALL_LANES)
    return SIM_ALL_LANES;
  uint32_t named = 0;
  SIM_EACH_LANE(lane, mask) {
    if (!(members[lane] >> lane & 1))
      sim_report(warp, lane, SIM_BAD_INSTRUCTION, "the thread is not in its own member mask 0x%08x",
                 (uint32_t)members[lane]);
    named |= (uint32_t)members[lane];
  }
  return named;
}

// Runs a collective instruction if all its lanes are here, or else parks those that are. Returns
// whether the group can simply go on.
static bool run_collective(sim_warp *warp, const sim_instruction *in, group g, uint32_t mask) {
  sim_frame *frame = warp->frame;
  uint32_t named = named_lanes(warp, in, mask) & warp->live;
  if (!(named & ~mask)) {
    in->run(warp, in, mask);
    if (warp->yields)
      move_lanes(frame, g.lanes, g.pc);
    return !warp->yields;
  }
  uint32_t joining = 0;
  SIM_EACH_LANE(lane, frame->parked & named) {
    uint32_t pc = frame->pcs[lane];
    if (pc == g.pc || (in->flow == SIM_WARP_BARRIER && warp->block->code[pc].flow == in->flow))
      joining |= 1u << lane;
  }
  move_lanes(frame, g.lanes, g.pc + 1);
  if (named & ~(mask | joining)) {
    move_lanes(frame, mask, g.pc);
    frame->parked |= mask;
    frame->ready &= ~mask;
    return false;
  }
  in->run(warp, in, mask | joining);
  if (warp->yields)
    move_lanes(frame, mask, g.pc);
  else
    SIM_EACH_LANE(lane, joining) { frame->pcs[lane]++; }
  frame->parked &= ~joining;
  frame->ready |= joining;
  return false;
}

// Returns how many branches are left of the turn.
static int run_group(sim_warp *warp, group g, int branches) {
  sim_block *block = warp->block;
  sim_frame *frame = warp->frame;
  const sim_instruction *code = block->code;
  uint64_t steps = 0;
  uint32_t width = (uint32_t)__builtin_popcount(g.lanes);
  bool moved = false;
  do {
    const sim_instruction *in = warp->current = &code[g.pc];
    uint32_t mask = in->guarded ? g.lanes & sim_predicate_of(warp, in->guard) : g.lanes;
    steps++;
    if (warp->needed_products > warp->landed_products && mask)
      sim_check_held_registers(warp, in, mask);
    if (!mask) {
      g.pc++;
    } else if (in->flow == SIM_STRAIGHT) {
      in->run(warp, in, mask);
      g.pc++;
    } else if (in->flow == SIM_BRANCH && mask == g.lanes && !in->detail) {
      g.pc = in->target;
      if (--branches <= 0)
        break;
    } else if (in->flow == SIM_COLLECTIVE || in->flow == SIM_WARP_BARRIER) {
      moved = !run_collective(warp, in, g, mask);
      g.pc++;
    } else {
      move_lanes(frame, g.lanes, g.pc + 1);
      in->run(warp, in, mask);
      moved = true;
      branches--;
    }
  } while (!moved && code[g.pc].rank < g.rank_limit);
  if (!moved)
    move_lanes(frame, g.lanes, g.pc);
  block->counters.warp_instructions += steps;
  block->counters.thread_instructions += steps * width;
  if (warp->yields)
    branches = 0;
  warp->yields = false;
  return branches;
}

bool sim_yield(sim_warp *warp) {
  warp->polled = warp->yields = true;
  return ++warp->block->failed_waits <= MOST_FAILED_WAITS;
}

static void check_limit(sim_warp *warp) {
  const sim_block *block = warp->block;
  uint64_t limit = block->launch->instruction_limit;
  if (limit && block->counters.warp_instructions > limit)
    sim_report(warp, warp->live ? sim_first_lane(warp->live) : 0, SIM_TIMEOUT,
               "timeout: the launch is still running after %llu instructions",
               (unsigned long long)limit);
}

bool sim_run_warp(sim_warp *warp) {
  bool ran = false, take_turns = warp->polled;
  int branches = BRANCHES_PER_TURN;
  warp->polled = false;
  while (warp->frame) {
    if (!warp->frame->live) {
      pop_frame(warp);
      continue;
    }
    if (!warp->frame->ready)
      break;
    group g = take_turns ? next_in_turn(warp) : lowest_group(warp->frame, warp->block->code);
    take_turns = false;
    ran = true;
    branches = run_group(warp, g, branches);
    check_limit(warp);
    if (branches > 0)
      continue;
    if (warp->polled)
      return true;
    branches = BRANCHES_PER_TURN;
  }
  warp->polled = false;
  return ran;
}
