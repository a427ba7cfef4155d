// Runs a kernel: one block after another, and in a block one warp at a time, so that a launch
// always does the same.
#ifndef FERRULE_SIM_MACHINE_LAUNCH_H
#define FERRULE_SIM_MACHINE_LAUNCH_H

#include "lib/sim/ptx/program.h"

// clang-format off
#define SIM_COUNTERS(X)                                                                            \
  X(launches)                                                                                      \
  X(warp_instructions)                                                                             \
  X(thread_instructions)                                                                           \
  X(global_loads)                                                                                  \
  X(global_stores)                                                                                 \
  X(sectors)                                                                                       \
  X(ideal_sectors)                                                                                 \
  X(minimum_sectors)                                                                               \
  X(shared_accesses)                                                                               \
  X(bank_conflicts)                                                                                \
  X(tensor_instructions)
// clang-format on

typedef struct sim_counters {
#define SIM_COUNTER_FIELD(name) uint64_t name;
  SIM_COUNTERS(SIM_COUNTER_FIELD)
} sim_counters;

typedef struct sim_launch {
  const sim_program *program;
  const sim_function *kernel;
  int device;
  uint32_t grid[3], block[3], dynamic_shared_bytes;
  uint8_t *parameters;
  uint64_t instruction_limit; // of warp instructions, or 0
} sim_launch;

typedef enum sim_fault {
  SIM_NO_FAULT,
  SIM_BAD_ADDRESS,
  SIM_MISALIGNED,
  SIM_BAD_INSTRUCTION,
  SIM_STACK_OVERFLOW,
  SIM_ASSERTION,
  SIM_TIMEOUT,
  SIM_HOST_EXHAUSTED,
  SIM_FAILED, // a trap, or something that hardware would let pass
} sim_fault;

// Stops at the first finding, and describes it in `finding`, which holds SIM_TEXT_SIZE bytes.
sim_fault sim_run_launch(const sim_launch *launch, sim_counters *counters, char *finding);

#endif
