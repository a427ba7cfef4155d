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

// A launch that has been checked, with its parameters as the kernel reads them.
typedef struct fr_ready_launch {
  void *function;
  const fr_artifact_kernel *kernel;
  bool has_tensor_maps;
  int64_t site; // for its owner to set
  unsigned geometry[FR_ABI_GEOMETRY_SIZE];
  size_t parameter_bytes;
  _Alignas(16) char parameters[FR_MOST_PARAMETER_BYTES]; // a copy may leave out the unused end
} fr_ready_launch;

// Without that end. It is a multiple of the alignment.
size_t fr_launch_bytes(const fr_ready_launch *launch);
// *out points into itself and into `launch`.
void fr_describe_launch(const fr_gpu_device *gpu, fr_ready_launch *launch, fr_kernel_node *out);

// An error names the kernel, unless it is a fault that an earlier one may have caused.
fr_status fr_prepare_launch(fr_gpu_device *gpu, const fr_gpu_launch *launch, fr_ready_launch *out);
fr_status fr_submit_launch(const fr_queue *queue, fr_ready_launch *launch);
// Both steps.
fr_status fr_queue_launch(const fr_queue *queue, const fr_gpu_launch *launch);

#endif
