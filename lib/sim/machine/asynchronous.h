// Copies and matrix products that go on after their instruction.
//
// Their data moves at once, but the shared memory and the registers that they use are in flight
// until a wait that covers them, and to touch those is a finding. So a missing wait shows in every
// run, whatever the timing.
#ifndef FERRULE_SIM_MACHINE_ASYNCHRONOUS_H
#define FERRULE_SIM_MACHINE_ASYNCHRONOUS_H

#include "lib/sim/machine/access.h"

// groups.c

// Adds a range of shared memory, which the caller has put in flight, to a lane's open group.
void sim_add_to_group(sim_warp *warp, uint32_t lane, sim_queue queue, uint32_t address,
                      uint32_t size);
void sim_commit_group(sim_warp *warp, sim_queue queue, uint32_t mask);
// Lands all but the `newest` committed groups of each lane. A wait for products may yield.
void sim_wait_for_groups(sim_warp *warp, sim_queue queue, uint32_t mask, uint32_t newest);
// Takes any one of the lane's flights out of the queue. False if it has none.
bool sim_take_flight(sim_warp *warp, uint32_t lane, sim_queue queue, sim_flight *taken);
// Puts a register in flight with the open group of matrix products.
void sim_hold_register(sim_warp *warp, sim_operand operand);
// For the scheduler, before each instruction while any register is held.
void sim_check_held_registers(sim_warp *warp, const sim_instruction *in, uint32_t mask);
// Reports what must not outlive the block, and forgets the rest.
void sim_finish_groups(sim_warp *warp);

// mbarriers.c

typedef struct sim_mbarrier sim_mbarrier;

void sim_init_mbarrier(sim_warp *warp, uint32_t lane, uint64_t address, uint32_t count);
sim_mbarrier *sim_find_mbarrier(sim_warp *warp, uint32_t lane, uint64_t address);
void sim_invalidate_mbarrier(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier);
void sim_expect_bytes(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, int64_t bytes);
// Returns the phase of the arrival.
uint32_t sim_arrive(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, uint32_t count,
                    bool drops);
// Makes a bulk copy into shared memory count its bytes on the barrier, once that is waited for.
void sim_attach_copy(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, uint32_t address,
                     uint32_t size);
// Makes the lane arrive when its cp.async copies so far have landed.
void sim_arrive_after_copies(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, bool counted);
// Whether the phase with this parity is over. If it is not, the warp gives up its turn.
bool sim_test_phase(sim_warp *warp, uint32_t lane, sim_mbarrier *barrier, uint32_t parity);
void sim_finish_mbarriers(sim_block *block);

#endif
