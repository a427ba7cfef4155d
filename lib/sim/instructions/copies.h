// What the asynchronous instructions share.
#ifndef FERRULE_SIM_INSTRUCTIONS_COPIES_H
#define FERRULE_SIM_INSTRUCTIONS_COPIES_H

#include "lib/sim/instructions/lanewise.h"
#include "lib/sim/machine/asynchronous.h"

// Decodes commit_group or wait_group, if the statement is one of them.
bool sim_decode_group(sim_statement *s, sim_queue queue);
// Reads or writes the first `count` bytes of an aligned piece of global memory, for one lane.
void sim_copy_prefix(sim_warp *warp, uint32_t lane, uint64_t address, uint8_t *bytes,
                     uint32_t count, bool writes);
// After `cp.async.bulk`.
void sim_decode_bulk_copy(sim_statement *s);

#endif
