// What LLVM knows about a CPU, which its C API does not tell.
#ifndef FERRULE_BRIDGE_SUBTARGET_H
#define FERRULE_BRIDGE_SUBTARGET_H

#include "ferrule/status.h"

#include <stdbool.h>

FR_BEGIN_DECLS

// Calls `visit` with each feature that `cpu` has once `features` ("+a,-b") are applied. False if
// the triple's target, which must be initialised, has no such CPU.
bool fr_each_cpu_feature(const char *triple, const char *cpu, const char *features,
                         void (*visit)(const char *feature, void *data), void *data);

FR_END_DECLS
#endif
