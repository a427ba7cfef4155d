// Finds races and uninitialised reads in shared memory.
//
// Two accesses race if they are by different threads, one writes, and no synchronisation lies
// between them. That does not depend on the order in which the warps happened to run. Each granule
// remembers its last write and two of its readers, which is enough to find every race in a kernel
// that synchronises whole blocks.
#include "lib/sim/machine/access.h"

#include <string.h>

void sim_publish(sim_warp *warp, sim_clock *clock) {
  for (int i = 0; i < SIM_AGENTS; i++)
    if (warp->seen.of_warp[i] > clock->of_warp[i])
      clock->of_warp[i] = warp->seen.of_warp[i];
  clock->of_warp[warp->index] = ++warp->block->now;
}

void sim_observe(sim_warp *warp, const sim_clock *clock) {
  for (int i = 0; i < SIM_AGENTS; i++)
    if (clock->of_warp[i] > warp->seen.of_warp[i])
      warp->seen.of_warp[i] = clock->of_warp[i];
}

void sim_order_lanes(sim_warp *warp, uint32_t lanes) {
  uint32_t now = ++warp->block->now;
  if (!(warp->live & ~lanes)) {
    warp->seen.of_warp[warp->index] = now;
    return;
  }
  SIM_EACH_LANE(a, lanes) {
    SIM_EACH_LANE(b, lanes) { warp->met[a][b] = now; }
  }
}

static inline bool conflicts(const sim_warp *warp, sim_record earlier, sim_record later) {
  if (earlier.kind == SIM_IN_FLIGHT)
    return earlier.time >= warp->block->started;
  if (earlier.time < warp->block->settled || earlier.thread == later.thread ||
      (earlier.kind == SIM_ATOMIC && later.kind == SIM_ATOMIC))
    return false;
  uint32_t other = earlier.thread / SIM_LANES;
  return earlier.time >= warp->seen.of_warp[other] &&
         (other != warp->index ||
          earlier.time >= warp->met[later.thread % SIM_LANES][earlier.thread % SIM_LANES]);
}

static _Noreturn void report_race(sim_warp *warp, uint32_t lane, const sim_cell *cell,
                                  const char *verb, const sim_record *earlier) {
  const sim_block *block = warp->block;
  uint64_t address = (uint64_t)(cell - block->cells) << block->granule_shift;
  bool in_flight = earlier->kind == SIM_IN_FLIGHT;
  sim_report(
      warp, lane, SIM_FAILED, "%s: this %s at %s, follows %s %s by %s at %s with no %s between",
      in_flight ? "missing wait" : "shared-memory race", verb,
      sim_shared_place(block, address).text, in_flight ? "an asynchronous" : "a",
      earlier == &cell->write ? "write" : "read", sim_thread_name(block, earlier->thread).text,
      sim_place_of(block, &block->code[earlier->pc]).text, in_flight ? "wait" : "barrier");
}

static inline sim_record record_now(const sim_warp *warp, uint32_t lane, sim_record_kind kind) {
  uint32_t agent =
      warp->current->role == SIM_WARPGROUP_PRODUCT ? sim_warpgroup_agent(warp) : warp->index;
  return (sim_record){warp->block->now, agent * SIM_LANES + lane, kind,
                      (uint32_t)(warp->current - warp->block->code)};
}

static inline bool is_past(const sim_block *block, sim_record record) {
  return record.time < (record.kind == SIM_IN_FLIGHT ? block->started : block->settled);
}

// Keeps the first reader, and the latest other one, of another warp if there is any.
static inline void remember_read(const sim_block *block, sim_record *reads, sim_record read) {
  bool urgent = read.kind == SIM_IN_FLIGHT;
  if (is_past(block, reads[0]) ||
      (reads[0].thread == read.thread && (urgent || reads[0].kind != SIM_IN_FLIGHT)))
    reads[0] = read;
  else if (urgent || is_past(block, reads[1]) ||
           (reads[1].kind != SIM_IN_FLIGHT &&
            (read.thread / SIM_LANES != reads[0].thread / SIM_LANES ||
             reads[1].thread / SIM_LANES == reads[0].thread / SIM_LANES)))
    reads[1] = read;
}

void sim_record_read(sim_warp *warp, uint32_t lane, uint32_t address, uint32_t size,
                     sim_record_kind kind) {
  const sim_block *block = warp->block;
  sim_record read = record_now(warp, lane, kind);
  sim_cell *cell = &block->cells[address >> block->granule_shift];
  const sim_cell *last = &block->cells[(address + size - 1) >> block->granule_shift];
  for (; cell <= last; cell++) {
    if (cell->write.time < block->started)
      sim_report(warp, lane, SIM_FAILED,
                 "uninitialised read of %u bytes of shared memory at %s (a barrier may be missing)",
                 size, sim_shared_place(block, address).text);
    if (cell->write.kind != SIM_AGREED && conflicts(warp, cell->write, read))
      report_race(warp, lane, cell, "read", &cell->write);
    remember_read(block, cell->reads, read);
  }
}

void sim_record_write(sim_warp *warp, uint32_t lane, uint32_t address, uint32_t size,
                      sim_record_kind kind, const uint8_t *value) {
  const sim_block *block = warp->block;
  sim_record write = record_now(warp, lane, kind);
  sim_cell *cell = &block->cells[address >> block->granule_shift];
  const sim_cell *last = &block->cells[(address + size - 1) >> block->granule_shift];
  for (; cell <= last; cell++) {
    bool agreed = conflicts(warp, cell->write, write);
    if (agreed && (!value || cell->write.kind == SIM_IN_FLIGHT ||
                   memcmp(block->shared + address, value, size) != 0))
      report_race(warp, lane, cell, "write", &cell->write);
    for (int i = 0; i < 2 && !agreed; i++)
      if (conflicts(warp, cell->reads[i], write))
        report_race(warp, lane, cell, "write", &cell->reads[i]);
    cell->write = write;
    if (agreed)
      cell->write.kind = SIM_AGREED;
  }
}

void sim_check_proxy_fence(sim_warp *warp, uint32_t lane, uint32_t address, uint32_t size) {
  const sim_block *block = warp->block;
  for (uint32_t at = address; at < address + size; at += 1u << block->granule_shift) {
    sim_record write = block->cells[at >> block->granule_shift].write;
    const sim_instruction *writer = &block->code[write.pc];
    // Kernels that are right on hardware have no fence between cp.async and wgmma.
    if (write.time >= block->proxy_fenced && write.thread / SIM_LANES != SIM_COPY_ENGINE &&
        writer->role != SIM_THREAD_COPY)
      sim_report(warp, lane, SIM_FAILED,
                 "missing fence: this reads %s, with no fence.proxy.async since the write at %s",
                 sim_shared_place(block, at).text, sim_place_of(block, writer).text);
  }
}

static void land(const sim_block *block, sim_record *record, uint32_t thread) {
  *record = (sim_record){block->now, thread, SIM_PLAIN, record->pc};
}

void sim_record_landing(sim_block *block, uint32_t thread, uint32_t address, uint32_t size,
                        bool writes) {
  sim_cell *cell = &block->cells[address >> block->granule_shift];
  const sim_cell *last = &block->cells[(address + size - 1) >> block->granule_shift];
  for (; cell <= last; cell++) {
    if (writes)
      land(block, &cell->write, thread);
    for (int i = 0; i < 2 && !writes; i++)
      if (cell->reads[i].kind == SIM_IN_FLIGHT && cell->reads[i].thread == thread)
        land(block, &cell->reads[i], thread);
  }
}
