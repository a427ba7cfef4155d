// What differs between the CUDA Driver API and HIP's module API. HIP copies most of CUDA's
// functions, constants and error codes, so one table serves both, and the code above it is shared.
#ifndef FERRULE_RUNTIME_GPU_VENDOR_H
#define FERRULE_RUNTIME_GPU_VENDOR_H

#include "lib/runtime/abi.h"
#include "lib/runtime/artifact.h"
#include "lib/runtime/text.h"

// The field, CUDA's name, HIP's name, and the parameters. Each returns an error code.
#define FR_GPU_FUNCTIONS(X)                                                                        \
  X(init, cuInit, hipInit, unsigned)                                                               \
  X(version, cuDriverGetVersion, hipRuntimeGetVersion, int *)                                      \
  X(device_count, cuDeviceGetCount, hipGetDeviceCount, int *)                                      \
  X(device_get, cuDeviceGet, hipDeviceGet, int *, int)                                             \
  X(device_name, cuDeviceGetName, hipDeviceGetName, char *, int, int)                              \
  X(device_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, size_t *, int)                          \
  X(device_wait, cuCtxSynchronize, hipDeviceSynchronize, void)                                     \
  X(stream_create, cuStreamCreate, hipStreamCreateWithFlags, void **, unsigned)                    \
  X(stream_destroy, cuStreamDestroy_v2, hipStreamDestroy, void *)                                  \
  X(stream_wait, cuStreamSynchronize, hipStreamSynchronize, void *)                                \
  X(stream_query, cuStreamQuery, hipStreamQuery, void *)                                           \
  X(stream_follow, cuStreamWaitEvent, hipStreamWaitEvent, void *, void *, unsigned)                \
  X(event_create, cuEventCreate, hipEventCreateWithFlags, void **, unsigned)                       \
  X(event_record, cuEventRecord, hipEventRecord, void *, void *)                                   \
  X(event_destroy, cuEventDestroy_v2, hipEventDestroy, void *)                                     \
  X(memory_left, cuMemGetInfo_v2, hipMemGetInfo, size_t *, size_t *)                               \
  X(allocate, cuMemAlloc_v2, hipMalloc, void **, size_t)                                           \
  X(free, cuMemFree_v2, hipFree, void *)                                                           \
  X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, void *, const void *, size_t, void *)        \
  X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void *, const void *, size_t, void *)      \
  X(copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, void *, const void *, size_t, void *)          \
  X(fill, cuMemsetD8Async, hipMemsetD8Async, void *, unsigned char, size_t, void *)                \
  X(fill_words, cuMemsetD32Async, hipMemsetD32Async, void *, unsigned, size_t, void *)             \
  X(module_unload, cuModuleUnload, hipModuleUnload, void *)                                        \
  X(module_find, cuModuleGetFunction, hipModuleGetFunction, void **, void *, const char *)         \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, unsigned, void *, void **, void **)

// Older drivers lack these.
#define FR_GPU_POOL_FUNCTIONS(X)                                                                   \
  X(pool_create, cuMemPoolCreate, hipMemPoolCreate, void **, const fr_pool_properties *)           \
  X(pool_destroy, cuMemPoolDestroy, hipMemPoolDestroy, void *)                                     \
  X(pool_set, cuMemPoolSetAttribute, hipMemPoolSetAttribute, void *, int, void *)                  \
  X(pool_trim, cuMemPoolTrimTo, hipMemPoolTrimTo, void *, size_t)                                  \
  X(pool_allocate, cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, void **, size_t, void *,       \
    void *)                                                                                        \
  X(pool_free, cuMemFreeAsync, hipFreeAsync, void *, void *)

// For callers that capture their streams. Older drivers lack these too.
#define FR_GPU_CAPTURE_FUNCTIONS(X)                                                                \
  X(stream_is_capturing, cuStreamIsCapturing, hipStreamIsCapturing, void *, int *)                 \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode,  \
    int *)

// Bound for CUDA alone, where they came with 11.4. The bare names are the first versions.
#define FR_GPU_GRAPH_FUNCTIONS(X)                                                                  \
  X(graph_create, cuGraphCreate, none, void **, unsigned)                                          \
  X(graph_add, cuGraphAddKernelNode, none, void **, void *, void **, size_t,                       \
    const fr_kernel_node *)                                                                        \
  X(graph_instantiate, cuGraphInstantiateWithFlags, none, void **, void *, unsigned long long)     \
  X(graph_destroy, cuGraphDestroy, none, void *)                                                   \
  X(executable_update, cuGraphExecKernelNodeSetParams, none, void *, void *,                       \
    const fr_kernel_node *)                                                                        \
  X(executable_launch, cuGraphLaunch, none, void *, void *)                                        \
  X(executable_destroy, cuGraphExecDestroy, none, void *)

// The most that every supported GPU takes.
enum { FR_MOST_PARAMETER_BYTES = 4096 };

// CUDA_KERNEL_NODE_PARAMS_v1, and then what `values` or `options` points to.
typedef struct fr_kernel_node {
  void *function;
  unsigned geometry[FR_ABI_GEOMETRY_SIZE];
  void **values, **options;
  void *lists[FR_MOST_PARAMETER_BYTES / sizeof(int32_t)];
} fr_kernel_node;

enum { FR_EVENT_NO_TIMING = 2 };

// CUmemPoolProps and hipMemPoolProps.
typedef struct fr_pool_properties {
  int allocation_type, handle_types;
  int location_type, location_id;
  unsigned char unused[72];
} fr_pool_properties;

#define FR_GPU_FIELD(field, cuda, hip, ...) int (*field)(__VA_ARGS__);
typedef struct fr_gpu_api {
  FR_GPU_FUNCTIONS(FR_GPU_FIELD)
  FR_GPU_POOL_FUNCTIONS(FR_GPU_FIELD)
  FR_GPU_CAPTURE_FUNCTIONS(FR_GPU_FIELD)
  FR_GPU_GRAPH_FUNCTIONS(FR_GPU_FIELD)
  int (*simulator_reuse)(void *memory, void *stream); // NULL on hardware
} fr_gpu_api;

// The error codes that shared code tells apart. The negative ones are ours.
enum {
  FR_GPU_FORKED = -2,
  FR_GPU_FAULTED = -1,
  FR_GPU_OUT_OF_MEMORY = 2,
  FR_GPU_NO_DEVICE = 100,
  FR_GPU_NOT_READY = 600,
};

typedef struct fr_gpu_device fr_gpu_device;

// A vendor's library, loaded and initialised.
typedef struct fr_gpu_library {
  const struct fr_gpu_vendor *vendor;
  void *handle;
  fr_gpu_api api;
  bool has_pools, has_graphs, is_simulator;
  int version;
  char version_text[32];
  void *own; // the functions that only this vendor has, from malloc
} fr_gpu_library;

// Functions that give an int give an error code. Those from `locate` on need the GPU entered.
typedef struct fr_gpu_vendor {
  const char *name;               // "CUDA" or "HIP"
  const char *visibility_setting; // the variable that hides devices
  void *end_of_launch_options;
  // PTX, or NULL where the runtime has no kernels of its own.
  const char *copy_kernel;

  // Loads and initialises the library, or says why it cannot. The version stays 0 if it finds no
  // GPU. FR_CODE_ARGUMENT is for a bad setting, which ends the search.
  fr_status (*open)(fr_gpu_library *library);
  // Appends the error's name and description.
  void (*explain)(const fr_gpu_library *library, int code, fr_text *text);
  // Fills in the architecture and the UUID. Fails if Ferrule has no code for such a GPU.
  fr_status (*identify)(fr_gpu_device *gpu);
  // Fails, with the reason, unless the image runs there. A higher *merit is a better match.
  fr_status (*accepts)(const fr_gpu_device *gpu, const fr_artifact_gpu *code, int *merit);
  // The most blocks along `axis`, where each has `threads` along it.
  int64_t (*grid_limit)(int axis, int64_t threads);

  // Make the GPU current in this thread, and restore what was. `code` is the outcome in between.
  int (*enter)(fr_gpu_device *gpu, int *previous);
  void (*leave)(fr_gpu_device *gpu, int previous, int code);

  // The ordinal of the GPU that owns the memory; this one's for managed memory; -1 for the host's.
  int (*locate)(fr_gpu_device *gpu, const void *pointer, int *ordinal);
  int (*load)(fr_gpu_device *gpu, const void *image, void **module, fr_text *log);
  // Lets a function have all the dynamic shared memory that there is. May be NULL.
  int (*unlock_shared_memory)(fr_gpu_device *gpu, void *function);
  // Writes FR_ABI_TENSOR_MAP_BYTES. May be NULL.
  int (*encode_tensor_map)(fr_gpu_device *gpu, const fr_abi_tensor_map *tensor, void *out);
  // `stream` is that of the entered GPU, which holds `to`.
  int (*copy_from_peer)(fr_gpu_device *gpu, void *to, fr_gpu_device *peer, const void *from,
                        size_t bytes, void *stream);
} fr_gpu_vendor;

extern const fr_gpu_vendor fr_cuda_vendor, fr_hip_vendor;

// Stores a symbol's address in the function pointer at `field`. If there is none it stores NULL,
// and keeps the first such name in *missing.
void fr_bind_symbol(void *handle, const char *name, void *field, const char **missing);
// Starts a library whose functions are bound, and reads its version.
int fr_start_library(fr_gpu_library *library);
// "`what` failed: " and the explanation.
fr_status fr_library_failure(const fr_gpu_library *library, const char *what, int code);
fr_status fr_wrong_target(const fr_gpu_device *gpu, const fr_artifact_gpu *code);
// "GPU-" and the usual groups of digits.
void fr_set_uuid(fr_gpu_device *gpu, const unsigned char bytes[16]);

#endif
