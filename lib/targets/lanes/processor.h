// A CPU, as schedules and code generation see it.
#ifndef FERRULE_TARGETS_LANES_PROCESSOR_H
#define FERRULE_TARGETS_LANES_PROCESSOR_H

#include "lib/ir/arena.h"

typedef struct fr_cpu {
  const char *architecture, *triple, *name;
  const char *adjustments; // for LLVM: features that differ from those of `name`
  FR_ARRAY(const char *) features;
  unsigned vector_bytes, vector_registers;
  bool has_mask_registers;
  int64_t l2_bytes;
} fr_cpu;

#endif
