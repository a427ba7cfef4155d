// Counts the sectors of global memory that requests touch, and conflicts between shared banks.
#include "lib/sim/machine/access.h"

#include <stdlib.h>

enum { SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4 };

// Gathers the distinct addresses of the lanes in rising order, and returns how many there are.
static uint32_t sort_distinct(const uint64_t *addresses, uint32_t mask, uint64_t *sorted) {
  uint32_t count = 0;
  SIM_EACH_LANE(lane, mask) {
    uint64_t address = addresses[lane];
    uint32_t place = count;
    while (place && sorted[place - 1] > address)
      place--;
    if (place && sorted[place - 1] == address)
      continue;
    for (uint64_t *at = &sorted[count++]; at > &sorted[place]; at--)
      *at = at[-1];
    sorted[place] = address;
  }
  return count;
}

static uint64_t sectors_for(uint64_t bytes) { return (bytes + SECTOR_BYTES - 1) / SECTOR_BYTES; }

void sim_count_sectors(sim_block *block, const sim_access *access, uint32_t mask) {
  if (access->space == SIM_CONST)
    return;
  sim_row sorted;
  uint32_t count = sort_distinct(access->addresses, mask, sorted), sectors = 1;
  for (uint32_t i = 1; i < count; i++)
    sectors += sorted[i] / SECTOR_BYTES != sorted[i - 1] / SECTOR_BYTES;
  block->counters.global_stores += access->writes;
  block->counters.global_loads += !access->writes;
  block->counters.sectors += sectors;
  block->counters.ideal_sectors += sectors_for((uint64_t)count * access->size);
}

// How many passes beyond the first one phase of a request takes. Lanes that want the same word
// share a pass. An access wider than a bank is aligned, so its first bank stands for all.
static uint32_t extra_passes(const uint64_t *addresses, uint32_t mask) {
  uint64_t words[BANKS][SIM_LANES];
  uint8_t counts[BANKS] = {0}, most = 1;
  SIM_EACH_LANE(lane, mask) {
    uint64_t word = addresses[lane] / BANK_BYTES, bank = word % BANKS;
    uint8_t known = 0;
    while (known < counts[bank] && words[bank][known] != word)
      known++;
    if (known < counts[bank])
      continue;
    words[bank][counts[bank]++] = word;
    most = counts[bank] > most ? counts[bank] : most;
  }
  return most - 1u;
}

void sim_count_bank_conflicts(sim_block *block, const uint64_t *addresses, uint32_t mask,
                              uint32_t size) {
  // A phase serves as many lanes as one row of banks could satisfy.
  uint32_t lanes = size <= BANK_BYTES ? SIM_LANES : BANKS * BANK_BYTES / size;
  uint32_t phase = (uint32_t)((UINT64_C(1) << lanes) - 1);
  for (uint32_t first = 0; first < SIM_LANES; first += lanes)
    block->counters.bank_conflicts += extra_passes(addresses, mask & phase << first);
  block->counters.shared_accesses++;
}

void sim_start_touching(sim_warp *warp, sim_allocation *allocation, bool writes) {
  allocation->touched[writes] = calloc(allocation->size / 32 + 1, sizeof(uint32_t));
  if (!allocation->touched[writes])
    sim_report(warp, sim_first_lane(warp->live), SIM_HOST_EXHAUSTED, "the host has no memory left");
  if (allocation->touched[!writes])
    return;
  allocation->next_touched = warp->block->touched;
  warp->block->touched = allocation;
}

void sim_count_minimum_sectors(sim_block *block) {
  for (int writes = 0; writes < 2; writes++) {
    block->counters.minimum_sectors += sectors_for(block->distinct_bytes[writes]);
    for (sim_allocation *a = block->touched; a; a = a->next_touched) {
      free(a->touched[writes]);
      a->touched[writes] = NULL;
    }
  }
}
