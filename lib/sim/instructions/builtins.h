// The functions that the driver provides to kernels.
#ifndef FERRULE_SIM_INSTRUCTIONS_BUILTINS_H
#define FERRULE_SIM_INSTRUCTIONS_BUILTINS_H

#include "lib/sim/machine/block.h"

// Prints to the standard output, and returns how many values it read.
uint32_t sim_vprintf(sim_warp *warp, uint32_t lane, uint64_t format, uint64_t values);
_Noreturn void sim_fail_assertion(sim_warp *warp, uint32_t lane, uint64_t message, uint64_t file,
                                  uint32_t line);

#endif
