// The named pipelines from graphs to the LLVM dialect.
#ifndef FERRULE_COMPILER_PIPELINES_H
#define FERRULE_COMPILER_PIPELINES_H

#include "ferrule/pass.h"

extern const fr_pipeline_def fr_lower_to_kernel, fr_lower_to_cpu, fr_lower_to_gpu, fr_lower_to_nvvm,
    fr_lower_to_rocdl;

#endif
