// The artifact of a module that --lower-to-cpu has lowered.
#ifndef FERRULE_COMPILER_DESCRIBE_H
#define FERRULE_COMPILER_DESCRIBE_H

#include "lib/runtime/artifact.h"
#include "lib/targets/cpu/cpu.h"

// Everything but the code. It borrows from `arena` and from the module's context.
fr_artifact fr_describe_artifact(fr_arena *arena, const fr_cpu *cpu, MlirOperation module);

#endif
