// Tensor maps, by which a kernel has sm_90's tensor memory accelerator copy for it.
#ifndef FERRULE_RUNTIME_CUDA_TENSOR_MAPS_H
#define FERRULE_RUNTIME_CUDA_TENSOR_MAPS_H

#include "lib/runtime/gpu/vendor.h"

// cuTensorMapEncodeTiled, from CUDA 12.0.
typedef int fr_tensor_map_encoder(void *map, int type, unsigned rank, void *address,
                                  const uint64_t *sizes, const uint64_t *strides,
                                  const uint32_t *box, const uint32_t *steps, int interleave,
                                  int swizzle, int promotion, int fill);

// Writes FR_ABI_TENSOR_MAP_BYTES, and gives an error code. `encode` may be NULL.
int fr_encode_tensor_map(const fr_gpu_library *library, fr_tensor_map_encoder *encode,
                         const fr_abi_tensor_map *tensor, void *out);

#endif
