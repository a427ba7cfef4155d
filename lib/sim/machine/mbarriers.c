// Barriers in shared memory, which count arrivals and the bytes of copies.
#include "lib/sim/machine/asynchronous.h"

enum { MOST_COUNT = (1 << 20) - 1 };

// Something that will happen to a barrier when it is waited for.
typedef struct completion {
  const sim_instruction *origin;
  uint32_t address, size;
  bool counts_bytes, arrives;
} completion;

struct sim_mbarrier {
  uint32_t address; // 0 while it is unused
  uint32_t phase, expected, pending;
  int64_t bytes;
  sim_clock gathering, released;
  FR_ARRAY(completion) completions;
  size_t completed;
  sim_mbarrier *next;
};

static sim_mbarrier *barrier_at(const sim_block *block, uint64_t address) {
  sim_mbarrier *barrier = block->mbarriers;
  while (barrier && barrier->address != address)
    barrier = barrier->next;
  return barrier;
}

void sim_init_mbarrier(sim_warp *warp, uint32_t lane, uint64_t address, uint32_t count) {
  sim_block *block = warp->block;
  sim_resolve_one(warp, lane, SIM_SHARED, address, 8, true);
  if (!count || count > MOST_COUNT)
    sim_report(warp, lane, SIM_BAD_INSTRUCTION, "an mbarrier cannot expect %u arrivals", count);
  sim_mbarrier *barrier = barrier_at(block, address);
  if (barrier)
    sim_invalidate_mbarrier(warp, lane, barrier);
  if (!(barrier = barrier_at(block, 0))) {
    barrier = FR_NEW(&block->arena, sim_mbarrier, 1);
    barrier->next = block->mbarriers;
    block->mbarriers = barrier;
  }
  *barrier = (sim_mbarrier){.address = (uint32_t)address,
                            .expected = count,
                            .pending = count,
                            .completions = barrier->completions,
                            .next = barrier->next};
}

sim_mbarrier *sim_find_mbarrier(sim_warp *warp, uint32_t lane, uint64_t address) {
  sim_mbarrier *barrier = address ? barrier_at(warp->block, address) : NULL;
  if (!barrier)
    sim_report(warp, lane, SIM_FAILED,
               "uninitialised mbarrier at %s (a barrier may be missing after mbarrier.init)",
               sim_shared_place(warp->block, address).text);
  sim_record_read(warp, lane, barrier->address, 8, SIM_ATOMIC);
  return barrier;
}

static const completion *unfinished_bulk_copy(const sim_mbarrier *barrier) {
  for (size_t i = barrier->completed; i < barrier->completions.count; i++)
    if (barrier->completions.items[i].counts_bytes)
      return &barrier->completions.items[i];
  return NULL;
}

void sim_invalidate_mbarrier(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier) {
  const completion *copy = unfinished_bulk_copy(barrier);
  if (copy)
    sim_report(warp, lane, SIM_FAILED,
               "missing wait: the copy at %s has yet to signal this mbarrier",
               sim_place_of(warp->block, copy->origin).text);
  barrier->address = 0;
  barrier->completed = barrier->completions.count = 0;
}

static void note_change(sim_block *block, sim_mbarrier *barrier) {
  block->failed_waits = 0;
  if (barrier->pending || barrier->bytes)
    return;
  barrier->phase++;
  barrier->pending = barrier->expected;
  barrier->released = barrier->gathering;
}

void sim_expect_bytes(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, int64_t bytes) {
  barrier->bytes += bytes;
  if (barrier->bytes > MOST_COUNT || barrier->bytes < -MOST_COUNT)
    sim_report(warp, lane, SIM_FAILED, "an mbarrier cannot expect %lld bytes",
               (long long)barrier->bytes);
  note_change(warp->block, barrier);
}

static void count_arrivals(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, uint32_t count) {
  if (!count || count > barrier->pending)
    sim_report(warp, lane, SIM_FAILED,
               "%u threads arrive at an mbarrier whose phase lacks %u (a wait may be missing)",
               count, barrier->pending);
  barrier->pending -= count;
  note_change(warp->block, barrier);
}

uint32_t sim_arrive(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, uint32_t count,
                    bool drops) {
  uint32_t phase = barrier->phase;
  sim_publish(warp, &barrier->gathering);
  barrier->expected -= drops ? count : 0;
  count_arrivals(warp, lane, barrier, count);
  return phase;
}

static void attach(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, completion later) {
  if (barrier->completions.count > MOST_COUNT)
    sim_report(warp, lane, SIM_FAILED,
               "missing wait: too many copies have yet to signal an mbarrier");
  warp->block->failed_waits = 0;
  FR_PUSH(&warp->block->arena, barrier->completions, later);
}

void sim_attach_copy(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, uint32_t address,
                     uint32_t size) {
  attach(warp, lane, barrier, (completion){warp->current, address, size, .counts_bytes = true});
}

void sim_arrive_after_copies(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, bool counted) {
  for (sim_flight f; sim_take_flight(warp, lane, SIM_COPIES, &f);)
    attach(warp, lane, barrier,
           (completion){.origin = f.origin, .address = f.address, .size = f.size});
  attach(warp, lane, barrier, (completion){.origin = warp->current, .arrives = true});
  barrier->pending += !counted;
}

static void complete_next(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier) {
  completion next = barrier->completions.items[barrier->completed++];
  if (barrier->completed == barrier->completions.count)
    barrier->completed = barrier->completions.count = 0;
  if (next.size)
    sim_record_landing(warp->block, SIM_COPY_ENGINE * SIM_LANES, next.address, next.size, true);
  barrier->gathering.of_warp[SIM_COPY_ENGINE] = ++warp->block->now;
  if (next.counts_bytes)
    sim_expect_bytes(warp, lane, barrier, -(int64_t)next.size);
  if (next.arrives)
    count_arrivals(warp, lane, barrier, 1);
}

bool sim_test_phase(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, uint32_t parity) {
  // Copies that the phase does not need stay in flight.
  while (!((barrier->phase ^ parity) & 1) && barrier->completions.count)
    complete_next(warp, lane, barrier);
  if ((barrier->phase ^ parity) & 1) {
    sim_observe(warp, &barrier->released);
    return true;
  }
  if (!sim_yield(warp))
    sim_report(warp, lane, SIM_FAILED,
               "deadlock: phase %u of the mbarrier at %s, lacks %u arrivals and %lld bytes",
               barrier->phase, sim_shared_place(warp->block, barrier->address).text,
               barrier->pending, (long long)barrier->bytes);
  return false;
}

void sim_finish_mbarriers(sim_block *block) {
  for (sim_mbarrier *barrier = block->mbarriers; barrier; barrier = barrier->next) {
    const completion *copy = unfinished_bulk_copy(barrier);
    if (copy) {
      block->warps->current = copy->origin;
      sim_report(block->warps, 0, SIM_FAILED,
                 "missing wait: the block ends while this still writes its shared memory");
    }
    sim_invalidate_mbarrier(block->warps, 0, barrier);
  }
}
