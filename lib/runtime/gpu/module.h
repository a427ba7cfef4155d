// An image that is loaded on one GPU, and launching its kernels.
#ifndef FERRULE_RUNTIME_GPU_MODULE_H
#define FERRULE_RUNTIME_GPU_MODULE_H

#include "lib/runtime/gpu/device.h"

typedef struct fr_gpu_module fr_gpu_module;

// Fills *slot, unless that has been done. Threads may race.
fr_status fr_gpu_module_load(fr_gpu_device *gpu, const fr_artifact_gpu *code,
                             _Atomic(fr_gpu_module *) *slot);
// Waits for the GPU first. Accepts NULL.
void fr_gpu_module_unload(fr_gpu_module *module);

// As in abi.h, but the grid is not empty.
typedef struct fr_gpu_launch {
  fr_gpu_module *module;
  const fr_artifact_gpu *code;
  size_t kernel;
  const int64_t *geometry, *parameters;
  void *failure; // for a kernel that can fail
} fr_gpu_launch;

// An error names the kernel, unless it is a fault that an earlier one may have caused.
fr_status fr_queue_launch(const fr_queue *queue, const fr_gpu_launch *launch);

#endif
