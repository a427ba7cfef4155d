#include "lib/runtime/cuda/tensor_maps.h"

#include <string.h>

enum { INVALID_VALUE = 1, NOT_SUPPORTED = 801 };
enum { NO_INTERLEAVE = 0, PROMOTE_TO_128_BYTES = 2, FILL_WITH_ZEROS = 0 };
enum { LAST_FAULTY_VERSION = 13010, SMALL_TENSOR_BYTES = 128 << 10 };

int fr_encode_tensor_map(const fr_gpu_library *library, fr_tensor_map_encoder *encode,
                         const fr_abi_tensor_map *tensor, void *out) {
  if (!encode)
    return NOT_SUPPORTED;
  if ((uint64_t)tensor->rank > FR_ABI_TENSOR_MAP_RANK)
    return INVALID_VALUE;
  uint32_t box[FR_ABI_TENSOR_MAP_RANK] = {0}, steps[FR_ABI_TENSOR_MAP_RANK] = {0};
  uint64_t last_offset = 0;
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    box[axis] = (uint32_t)tensor->box[axis];
    steps[axis] = 1;
    last_offset += (tensor->sizes[axis] - 1) * tensor->strides[axis];
  }
  // The types for 1, 2 and 4 bytes are 0, 1 and 2, and the swizzles of 32, 64 and 128 are 1 to 3.
  int type = (int)(tensor->strides[0] / 2);
  int swizzle = tensor->swizzle_bytes == 128 ? 3 : (int)(tensor->swizzle_bytes / 32);
  _Alignas(FR_ABI_TENSOR_MAP_BYTES) uint64_t map[FR_ABI_TENSOR_MAP_BYTES / sizeof(uint64_t)] = {0};
  int code =
      encode(map, type, (unsigned)tensor->rank, tensor->address, tensor->sizes, tensor->strides + 1,
             box, steps, NO_INTERLEAVE, swizzle, PROMOTE_TO_128_BYTES, FILL_WITH_ZEROS);
  // These drivers set a bit that small tensors must not have. Triton clears it in the same way.
  if (!library->is_simulator && library->version <= LAST_FAULTY_VERSION &&
      last_offset + 1 < SMALL_TENSOR_BYTES)
    map[1] &= ~(UINT64_C(1) << 21);
  memcpy(out, map, sizeof map);
  return code;
}
