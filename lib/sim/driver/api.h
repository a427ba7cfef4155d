// The types and constants of the CUDA Driver API, as far as the simulator needs them.
//
// With SIM_AGAINST_TOOLKIT they come from the toolkit's cuda.h instead and are compared with these,
// and so the compiler checks each function here against its prototype there.
#ifndef FERRULE_SIM_DRIVER_API_H
#define FERRULE_SIM_DRIVER_API_H

#include "lib/sim/sim.h"

#include <stdint.h>

#define SIM_ERRORS(X)                                                                              \
  X(CUDA_SUCCESS, 0, "no error")                                                                   \
  X(CUDA_ERROR_INVALID_VALUE, 1, "invalid argument")                                               \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2, "out of memory")                                                  \
  X(CUDA_ERROR_NOT_INITIALIZED, 3, "the driver is not initialised")                                \
  X(CUDA_ERROR_NO_DEVICE, 100, "no device was found")                                              \
  X(CUDA_ERROR_INVALID_DEVICE, 101, "invalid device ordinal")                                      \
  X(CUDA_ERROR_INVALID_IMAGE, 200, "invalid kernel image")                                         \
  X(CUDA_ERROR_INVALID_CONTEXT, 201, "invalid context")                                            \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209, "no kernel image suits the device")                         \
  X(CUDA_ERROR_INVALID_PTX, 218, "the PTX could not be compiled")                                  \
  X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222, "the PTX is newer than the driver")                   \
  X(CUDA_ERROR_INVALID_HANDLE, 400, "invalid handle")                                              \
  X(CUDA_ERROR_ILLEGAL_STATE, 401, "the operation is not allowed in this state")                   \
  X(CUDA_ERROR_NOT_FOUND, 500, "no such symbol")                                                   \
  X(CUDA_ERROR_NOT_READY, 600, "the work is not finished")                                         \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700, "a kernel accessed an illegal address")                       \
  X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701, "the launch needs too many resources")                \
  X(CUDA_ERROR_LAUNCH_TIMEOUT, 702, "the launch timed out")                                        \
  X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709, "the context is destroyed")                              \
  X(CUDA_ERROR_ASSERT, 710, "an assertion failed in a kernel")                                     \
  X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714, "a kernel's stack overflowed")                           \
  X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715, "a kernel executed an illegal instruction")               \
  X(CUDA_ERROR_MISALIGNED_ADDRESS, 716, "a kernel accessed a misaligned address")                  \
  X(CUDA_ERROR_LAUNCH_FAILED, 719, "a kernel failed")                                              \
  X(CUDA_ERROR_NOT_SUPPORTED, 801, "the operation is not supported")                               \
  X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900, "not allowed during a capture")                    \
  X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901, "the capture has failed")                          \
  X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906, "the legacy stream depends on a capture")             \
  X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908, "the capture is another thread's")                \
  X(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, 910, "the graph cannot be updated")

#define SIM_CONSTANTS(X)                                                                           \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                                  \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                                        \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 3)                                                        \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 4)                                                        \
  X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6)                                                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7)                                                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)                                            \
  X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                                                             \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                  \
  X(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 41)                                                    \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                              \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                              \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                     \
  X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                                               \
  X(CU_POINTER_ATTRIBUTE_CONTEXT, 1)                                                               \
  X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                           \
  X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                            \
  X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                        \
  X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                                                     \
  X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                                                           \
  X(CU_MEMORYTYPE_HOST, 1)                                                                         \
  X(CU_MEMORYTYPE_DEVICE, 2)                                                                       \
  X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                              \
  X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                                \
  X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                                                          \
  X(CU_STREAM_NON_BLOCKING, 1)                                                                     \
  X(CU_EVENT_DISABLE_TIMING, 2)                                                                    \
  X(CU_JIT_ERROR_LOG_BUFFER, 5)                                                                    \
  X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                                         \
  X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                                    \
  X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                        \
  X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                                         \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                            \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                                              \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                                             \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                                                             \
  X(CU_TENSOR_MAP_DATA_TYPE_INT32, 3)                                                              \
  X(CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                                                             \
  X(CU_TENSOR_MAP_DATA_TYPE_INT64, 5)                                                              \
  X(CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6)                                                            \
  X(CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 7)                                                            \
  X(CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 8)                                                            \
  X(CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 9)                                                           \
  X(CU_TENSOR_MAP_SWIZZLE_128B, 3)                                                                 \
  X(CU_TENSOR_MAP_L2_PROMOTION_L2_256B, 3)                                                         \
  X(CU_STREAM_CAPTURE_MODE_GLOBAL, 0)                                                              \
  X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                                                        \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                                             \
  X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                              \
  X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1)                                                            \
  X(CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2)                                                       \
  X(CU_GRAPH_EXEC_UPDATE_SUCCESS, 0)                                                               \
  X(CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, 2)                                                \
  X(CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, 3)                                               \
  X(CU_LAUNCH_PARAM_END_AS_INT, 0)                                                                 \
  X(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                                                      \
  X(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

#define SIM_SCALARS(X)                                                                             \
  X(CUresult, unsigned)                                                                            \
  X(CUdevice, int)                                                                                 \
  X(CUdeviceptr, unsigned long long)                                                               \
  X(CUdevice_attribute, unsigned)                                                                  \
  X(CUpointer_attribute, unsigned)                                                                 \
  X(CUmemPool_attribute, unsigned)                                                                 \
  X(CUfunction_attribute, unsigned)                                                                \
  X(CUtensorMapDataType, unsigned)                                                                 \
  X(CUtensorMapInterleave, unsigned)                                                               \
  X(CUtensorMapSwizzle, unsigned)                                                                  \
  X(CUtensorMapL2promotion, unsigned)                                                              \
  X(CUtensorMapFloatOOBfill, unsigned)                                                             \
  X(CUstreamCaptureMode, unsigned)                                                                 \
  X(CUstreamCaptureStatus, unsigned)                                                               \
  X(CUgraphExecUpdateResult, unsigned)                                                             \
  X(CUjit_option, unsigned)

enum { SIM_LEGACY_STREAM = 1, SIM_PER_THREAD_STREAM = 2 };

typedef struct sim_pool_properties {
  unsigned allocation_type, handle_types, location_type;
  int device;
} sim_pool_properties;

typedef struct sim_launch_request {
  struct CUfunc_st *function;
  unsigned grid[3], block[3], shared_bytes;
  void **values, **extra;
} sim_launch_request;

#ifdef SIM_AGAINST_TOOLKIT

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cudaTypedefs.h>
#pragma GCC visibility pop
// The first versions of these are the ones that every driver has.
#undef cuGraphExecKernelNodeSetParams
#undef cuGraphExecUpdate
#undef cuGraphAddKernelNode
SIM_EXPORT __typeof__(*(PFN_cuGraphAddKernelNode_v10000)0) cuGraphAddKernelNode;
SIM_EXPORT __typeof__(*(PFN_cuGraphExecKernelNodeSetParams_v10010)0) cuGraphExecKernelNodeSetParams;
SIM_EXPORT __typeof__(*(PFN_cuGraphExecUpdate_v10020)0) cuGraphExecUpdate;
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
SIM_EXPORT __typeof__(cuEventElapsedTime_v2) cuEventElapsedTime;
#endif

#define SIM_CHECK_ERROR(name, value, text) _Static_assert((name) == (value), #name);
#define SIM_CHECK_CONSTANT(name, value) _Static_assert((name) == (value), #name);
#define SIM_CHECK_SCALAR(name, type)                                                               \
  _Static_assert(__builtin_types_compatible_p(name, type), #name);
SIM_ERRORS(SIM_CHECK_ERROR)
SIM_CONSTANTS(SIM_CHECK_CONSTANT)
SIM_SCALARS(SIM_CHECK_SCALAR)
_Static_assert(offsetof(CUmemPoolProps, location.id) == offsetof(sim_pool_properties, device) &&
                   offsetof(CUmemPoolProps, location.type) ==
                       offsetof(sim_pool_properties, location_type),
               "CUmemPoolProps");
_Static_assert(sizeof(CUDA_KERNEL_NODE_PARAMS_v1) == sizeof(sim_launch_request) &&
                   offsetof(CUDA_KERNEL_NODE_PARAMS_v1, sharedMemBytes) ==
                       offsetof(sim_launch_request, shared_bytes) &&
                   offsetof(CUDA_KERNEL_NODE_PARAMS_v1, extra) ==
                       offsetof(sim_launch_request, extra),
               "CUDA_KERNEL_NODE_PARAMS");

#else

#define SIM_DEFINE_ERROR(name, value, text) name = (value),
#define SIM_DEFINE_CONSTANT(name, value) name = (value),
#define SIM_DEFINE_SCALAR(name, type) typedef type name;
enum { SIM_ERRORS(SIM_DEFINE_ERROR) SIM_CONSTANTS(SIM_DEFINE_CONSTANT) };
SIM_SCALARS(SIM_DEFINE_SCALAR)

typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef struct CUtensorMap_st CUtensorMap;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUgraphNode_st *CUgraphNode;
typedef sim_launch_request CUDA_KERNEL_NODE_PARAMS_v1;
typedef sim_pool_properties CUmemPoolProps;
typedef struct CUuuid_st {
  char bytes[16];
} CUuuid;

#endif
#endif
