// From an outlined gpu.module to the image that a driver loads.
#ifndef FERRULE_TARGETS_GPU_CODEGEN_H
#define FERRULE_TARGETS_GPU_CODEGEN_H

#include "lib/targets/codegen.h"
#include "lib/targets/gpu/target.h"

extern const fr_pass_def fr_gpu_legalize;

// Adds the passes that take each gpu.module to the LLVM dialect with NVVM or ROCDL, as the `target`
// option requires. They change nothing outside it. expand-math and expand-half-floats come first.
void fr_add_gpu_lowering(fr_pipeline *pipeline, const fr_options *options);

// `module` is a gpu.module that those passes have lowered for `gpu`. The caller frees *bytes. Text,
// which includes PTX, ends with a NUL that *size does not count.
fr_status fr_gpu_generate_code(fr_arena *arena, const fr_gpu *gpu, MlirOperation module,
                               fr_code_form form, void **bytes, size_t *size);

#endif
