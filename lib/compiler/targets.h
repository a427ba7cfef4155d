// What a compilation generates code for.
#ifndef FERRULE_COMPILER_TARGETS_H
#define FERRULE_COMPILER_TARGETS_H

#include "lib/targets/cpu/cpu.h"
#include "lib/targets/gpu/target.h"

typedef struct fr_targets {
  const char *cpu_name;
  fr_cpu cpu;
  FR_ARRAY(fr_gpu) gpus; // each gets a program of its own
  bool offloads;         // the module names no GPU, but is to run on one
} fr_targets;

// `names` has at most one CPU's and any GPUs', separated by commas.
fr_status fr_read_targets(fr_arena *arena, const char *names, MlirOperation source,
                          fr_targets *out);
// Once `module` is fused: drops the GPUs if nothing runs on one, or else takes this machine's if
// none was named.
fr_status fr_settle_gpus(fr_arena *arena, MlirOperation module, fr_targets *targets);

#endif
