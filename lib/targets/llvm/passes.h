// The conversion of scheduled kernels and their host functions to the LLVM dialect.
#ifndef FERRULE_TARGETS_LLVM_PASSES_H
#define FERRULE_TARGETS_LLVM_PASSES_H

#include "ferrule/pass.h"

// On a store of a vector in a kernel.grid: it may bypass the caches.
#define FR_ATTR_STREAMING "cpu.streaming"

extern const fr_pass_def fr_kernel_to_llvm, fr_cpu_return_on_failure;

// Module attributes in which the conversion to LLVM leaves what the artifact must describe.
#define FR_ATTR_ENTRIES "ferrule.entries"
#define FR_ATTR_GPU_KERNELS "ferrule.gpu_kernels"
#define FR_ATTR_INIT "ferrule.init"
#define FR_ATTR_SITES "ferrule.sites"
#define FR_ATTR_STATE "ferrule.state"
#define FR_ATTR_STATE_DEVICES "ferrule.state_devices"
#define FR_ATTR_WEIGHTS "ferrule.weights"

#endif
