// The state of the block that is running, as instructions see it.
#ifndef FERRULE_SIM_MACHINE_BLOCK_H
#define FERRULE_SIM_MACHINE_BLOCK_H

#include "lib/sim/machine/launch.h"

#include <setjmp.h>

enum { SIM_MOST_WARPS = 32, SIM_BARRIERS = 16, SIM_MOST_CALL_DEPTH = 256 };
// Two kinds of access are recorded as those of further warps: the writes of copies that signal an
// mbarrier, and the reads of each warpgroup's products.
enum {
  SIM_WARPGROUP_WARPS = 4,
  SIM_COPY_ENGINE = SIM_MOST_WARPS,
  SIM_FIRST_WARPGROUP,
  SIM_AGENTS = SIM_FIRST_WARPGROUP + SIM_MOST_WARPS / SIM_WARPGROUP_WARPS
};

// Visits the lanes of `mask` in rising order.
#define SIM_EACH_LANE(lane, mask)                                                                  \
  for (uint32_t lane##_left = (mask), lane;                                                        \
       lane##_left && ((lane) = (uint32_t)__builtin_ctz(lane##_left), 1);                          \
       lane##_left &= lane##_left - 1)

static inline uint32_t sim_first_lane(uint32_t mask) { return (uint32_t)__builtin_ctz(mask); }

// One call of a function by some of a warp's lanes. The others wait until it has returned.
typedef struct sim_frame {
  struct sim_frame *caller, *spare;
  const sim_function *function;
  const sim_instruction *call;
  sim_row *registers;
  uint32_t register_capacity, depth;
  uint32_t stack_base, stack_top;
  // Lanes that entered, that have not returned, that can run, and that wait for other lanes.
  uint32_t entered, live, ready, parked;
  uint32_t pcs[SIM_LANES];
} sim_frame;

// For each warp, a time: what that warp did before then is known to have happened.
typedef struct sim_clock {
  uint32_t of_warp[SIM_AGENTS];
} sim_clock;

// cp.async, cp.async.bulk and wgmma each count their own groups.
typedef enum sim_queue { SIM_COPIES, SIM_BULK_STORES, SIM_PRODUCTS, SIM_QUEUES } sim_queue;

// Shared memory that an asynchronous instruction is using.
typedef struct sim_flight {
  const sim_instruction *origin;
  uint32_t lane, group, address, size;
} sim_flight;

typedef struct sim_groups {
  uint32_t committed[SIM_LANES];
  FR_ARRAY(sim_flight) flights;
} sim_groups;

typedef struct sim_block sim_block;

struct sim_warp {
  sim_row *banks[SIM_BANKS];
  sim_block *block;
  const sim_instruction *current;
  sim_frame *frame, *outermost;
  uint32_t index, live, carry;
  // It has read something that another thread may change, so it may be waiting for that.
  bool polled;
  // It is waiting, and its turn is over. A collective instruction that sets this runs again.
  bool yields;
  uint32_t turn;
  // A lane's stack, then a byte for each of its bytes that says whether it was written.
  uint8_t *stacks;
  sim_clock seen;
  // When each pair of lanes last met at a barrier of only part of the warp.
  uint32_t met[SIM_LANES][SIM_LANES];
  sim_groups groups[SIM_QUEUES];
  // For each of the kernel's registers, how many groups of products must land before it is free.
  uint32_t *register_groups;
  uint32_t landed_products, needed_products;
  bool fenced_products;
  sim_row specials[SIM_SPECIAL_COUNT];
};

typedef struct sim_barrier {
  uint32_t arrived, expected, true_count, false_count;
  uint32_t present[SIM_MOST_WARPS], waiting[SIM_MOST_WARPS];
  const sim_instruction *first;
  uint32_t first_thread;
  sim_clock clock;
} sim_barrier;

typedef struct sim_shared_region {
  const char *name;
  uint32_t address, size;
} sim_shared_region;

// The last accesses to one granule of shared memory.
typedef struct sim_record {
  uint32_t time;
  uint32_t thread : 11, kind : 2, pc : SIM_PC_BITS;
} sim_record;

typedef struct sim_cell {
  sim_record write, reads[2];
} sim_cell;

struct sim_block {
  const sim_launch *launch;
  const sim_instruction *code;
  sim_counters counters;
  uint32_t id[3], threads, warp_count;
  sim_warp *warps;
  sim_barrier barriers[SIM_BARRIERS];
  uint32_t stack_size;

  uint8_t *shared;
  uint32_t shared_size, region_count;
  sim_shared_region *regions;
  sim_row *shared_addresses;
  // A granule is as large as the kernel's narrowest access.
  sim_cell *cells;
  uint32_t granule_shift;
  // Time moves on at each synchronisation. All before `settled` is visible to every thread.
  uint32_t now, started, settled;
  uint32_t proxy_fenced; // when fence.proxy.async last ran
  struct sim_mbarrier *mbarriers;
  uint32_t failed_waits;
  fr_arena arena;

  sim_allocation *touched;
  uint64_t distinct_bytes[2];

  jmp_buf escape;
  sim_fault fault;
  char *finding;
};

static inline uint64_t *sim_row_of(const sim_warp *warp, sim_operand operand) {
  return warp->banks[operand.bank][operand.index];
}

static inline uint32_t sim_predicate_of(const sim_warp *warp, sim_operand operand) {
  return (uint32_t)*sim_row_of(warp, operand) ^ -(uint32_t)operand.negated;
}

static inline void sim_set_predicate(sim_warp *warp, sim_operand operand, uint32_t value,
                                     uint32_t mask) {
  uint64_t *row = sim_row_of(warp, operand);
  *row = (*row & ~mask) | (value & mask);
}

static inline uint64_t sim_address_in(const sim_warp *warp, sim_operand base, int64_t offset,
                                      uint32_t lane) {
  return (sim_row_of(warp, base)[lane] + (uint64_t)offset) &
         (base.bits == 32 ? UINT32_MAX : UINT64_MAX);
}

static inline uint32_t sim_warpgroup_agent(const sim_warp *warp) {
  return SIM_FIRST_WARPGROUP + warp->index / SIM_WARPGROUP_WARPS;
}

static inline uint8_t *sim_stack_of(const sim_warp *warp, uint32_t lane) {
  return warp->stacks + (size_t)2 * warp->block->stack_size * lane;
}

// findings.c

// Ends the launch, blaming one thread at the warp's current instruction.
_Noreturn void sim_report(sim_warp *warp, uint32_t lane, sim_fault fault, const char *format, ...)
    FR_PRINTF(4, 5);
typedef struct sim_phrase {
  char text[512];
} sim_phrase;
// "file:line:column", or the line in the PTX where the source is not known.
sim_phrase sim_place_of(const sim_block *block, const sim_instruction *in);
// "thread (x, y, z)"
sim_phrase sim_thread_name(const sim_block *block, uint32_t thread);

// scheduler.c

// Starts a call of `function` by the lanes of `mask`.
sim_frame *sim_push_frame(sim_warp *warp, const sim_function *function, uint32_t mask);
// Runs until no lane can, or until others should have a turn. False if nothing could run.
bool sim_run_warp(sim_warp *warp);
// Ends the turn of a warp that waits for others. False once so many waits have failed, with nothing
// changing in between, that the block must be hanging.
bool sim_yield(sim_warp *warp);
void sim_release_frames(sim_warp *warp);

#endif
