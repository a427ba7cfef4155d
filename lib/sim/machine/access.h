// A warp's access to memory: where it goes, whether it is allowed, and what it costs.
#ifndef FERRULE_SIM_MACHINE_ACCESS_H
#define FERRULE_SIM_MACHINE_ACCESS_H

#include "lib/sim/machine/block.h"

enum { SIM_WIDEST_ACCESS = 32 };

typedef struct sim_access {
  sim_space space;
  uint32_t mask;
  uint32_t size; // a power of two, to which each address must be aligned
  bool reads, writes;
  bool atomic;    // or volatile: it does not race with others of its kind
  bool in_flight; // until it is waited for
  bool uncounted; // it is not a warp's request
  sim_row addresses;
  // What a plain store will write, if known: storing the value that is there is no race.
  uint8_t (*values)[SIM_WIDEST_ACCESS];
  uint8_t *bytes[SIM_LANES];
} sim_access;

// access.c

// Describes a plain access at the address in `base` plus `offset`.
void sim_begin_access(sim_access *access, const sim_warp *warp, sim_space space, sim_operand base,
                      int64_t offset, uint32_t mask, uint32_t size);
// Checks, records and counts the access, and sets `bytes` for the caller to carry it out. A store
// of `values` to shared memory is done already.
void sim_resolve(sim_warp *warp, sim_access *access);
// The same for one lane, outside any request.
uint8_t *sim_resolve_one(sim_warp *warp, uint32_t lane, sim_space space, uint64_t address,
                         uint32_t size, bool writes);
// Checks and records an access to shared memory by a bulk copy or a wgmma.
void sim_start_flight(sim_warp *warp, uint32_t lane, uint64_t address, uint32_t size, bool writes);
// "offset N of VARIABLE"
sim_phrase sim_shared_place(const sim_block *block, uint64_t address);

// races.c

typedef enum sim_record_kind {
  SIM_PLAIN,
  SIM_ATOMIC,
  SIM_AGREED,    // several threads wrote the same value
  SIM_IN_FLIGHT, // asynchronous, and not yet waited for
} sim_record_kind;

void sim_record_read(sim_warp *warp, uint32_t lane, uint32_t address, uint32_t size,
                     sim_record_kind kind);
// `value` may be NULL.
void sim_record_write(sim_warp *warp, uint32_t lane, uint32_t address, uint32_t size,
                      sim_record_kind kind, const uint8_t *value);
// Bulk copies and wgmma see what threads have stored only after a fence.proxy.async.
void sim_check_proxy_fence(sim_warp *warp, uint32_t lane, uint32_t address, uint32_t size);
// Turns what is in flight in the range into accesses that `thread` has just made.
void sim_record_landing(sim_block *block, uint32_t thread, uint32_t address, uint32_t size,
                        bool writes);
// Adds what the warp has done and seen to `clock`, or takes it from there.
void sim_publish(sim_warp *warp, sim_clock *clock);
void sim_observe(sim_warp *warp, const sim_clock *clock);
void sim_order_lanes(sim_warp *warp, uint32_t lanes);

// costs.c

void sim_count_sectors(sim_block *block, const sim_access *access, uint32_t mask);
void sim_count_bank_conflicts(sim_block *block, const uint64_t *addresses, uint32_t mask,
                              uint32_t size);
// Starts to note which of the allocation's bytes the launch loads or stores.
void sim_start_touching(sim_warp *warp, sim_allocation *allocation, bool writes);
void sim_count_minimum_sectors(sim_block *block);

#endif
