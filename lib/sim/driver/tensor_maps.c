#include "lib/sim/driver/state.h"
#include "lib/sim/machine/tensor_map.h"

#include <string.h>

enum { PIECE = 16, LONGEST_BOX = 256, LONGEST_STEP = 8 };

static CUresult describe_elements(sim_tensor_map *map, CUtensorMapDataType type, bool fills_nan) {
  static const uint8_t sizes[] = {
      [CU_TENSOR_MAP_DATA_TYPE_UINT8] = 1,   [CU_TENSOR_MAP_DATA_TYPE_UINT16] = 2,
      [CU_TENSOR_MAP_DATA_TYPE_UINT32] = 4,  [CU_TENSOR_MAP_DATA_TYPE_INT32] = 4,
      [CU_TENSOR_MAP_DATA_TYPE_UINT64] = 8,  [CU_TENSOR_MAP_DATA_TYPE_INT64] = 8,
      [CU_TENSOR_MAP_DATA_TYPE_FLOAT16] = 2, [CU_TENSOR_MAP_DATA_TYPE_FLOAT32] = 4,
      [CU_TENSOR_MAP_DATA_TYPE_FLOAT64] = 8, [CU_TENSOR_MAP_DATA_TYPE_BFLOAT16] = 2};
  // The others convert or unpack what they copy, and the NaN fill is not a plain NaN.
  if (type >= sizeof sizes || fills_nan)
    return SIM_REFUSE(CUDA_ERROR_NOT_SUPPORTED, "data type %u%s is not simulated", type,
                      fills_nan ? " with NaN fill" : "");
  map->element_bytes = sizes[type];
  return CUDA_SUCCESS;
}

static CUresult describe_axis(sim_tensor_map *map, unsigned axis, uint64_t size, uint64_t stride,
                              uint32_t box, uint32_t step) {
  SIM_REQUIRE(size && size <= UINT64_C(1) << 32, "size %u must be from 1 to 2^32", axis);
  SIM_REQUIRE(!axis || (stride % PIECE == 0 && stride < UINT64_C(1) << 40),
              "the stride of axis %u must be a multiple of 16 bytes, and below 2^40", axis);
  SIM_REQUIRE(box && box <= LONGEST_BOX, "the box's extent %u must be from 1 to 256", axis);
  SIM_REQUIRE(step && step <= LONGEST_STEP, "element stride %u must be from 1 to 8", axis);
  map->last[axis] = (uint32_t)(size - 1);
  map->strides[axis] = stride;
  map->steps[axis] = axis ? (uint16_t)step : 1;
  map->box[axis] = (uint16_t)((box + map->steps[axis] - 1) / map->steps[axis]);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuTensorMapEncodeTiled(CUtensorMap *encoded, CUtensorMapDataType type,
                                           uint32_t rank, void *address, const uint64_t *sizes,
                                           const uint64_t *strides, const uint32_t *box,
                                           const uint32_t *steps, CUtensorMapInterleave interleave,
                                           CUtensorMapSwizzle swizzle,
                                           CUtensorMapL2promotion promotion,
                                           CUtensorMapFloatOOBfill fill) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(encoded && (uintptr_t)encoded % SIM_TENSOR_MAP_ALIGNMENT == 0,
              "the tensor map must be aligned to 64 bytes");
  SIM_REQUIRE(rank && rank <= SIM_MOST_RANK, "the rank must be from 1 to 5");
  SIM_REQUIRE(sizes && (strides || rank == 1) && box && steps, "an array is null");
  SIM_REQUIRE((uintptr_t)address % PIECE == 0, "the tensor must be aligned to 16 bytes");
  SIM_REQUIRE(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "the L2 promotion is unknown");
  if (sim_current_context()->architecture < 90)
    return SIM_REFUSE(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need sm_90 or later");
  if (interleave || swizzle > CU_TENSOR_MAP_SWIZZLE_128B)
    return SIM_REFUSE(CUDA_ERROR_NOT_SUPPORTED, "this interleaving or swizzle is not simulated");

  sim_tensor_map map = {.address = (uintptr_t)address,
                        .rank = (uint8_t)rank,
                        .swizzle_bytes = swizzle ? (uint8_t)(PIECE << swizzle) : 0};
  SIM_TRY(describe_elements(&map, type, fill));
  for (unsigned axis = 0; axis < rank; axis++)
    SIM_TRY(describe_axis(&map, axis, sizes[axis], axis ? strides[axis - 1] : map.element_bytes,
                          box[axis], steps[axis]));
  unsigned row = box[0] * map.element_bytes;
  SIM_REQUIRE(row % PIECE == 0 && (!swizzle || row <= map.swizzle_bytes),
              "a row of the box has %u bytes: it must have a multiple of 16, and fit the swizzle",
              row);
  if (row < map.swizzle_bytes)
    return SIM_REFUSE(CUDA_ERROR_NOT_SUPPORTED, "a box narrower than its swizzle is not simulated");
  map.checksum = sim_tensor_map_checksum(&map);
  memcpy(encoded, &map, sizeof map);
  return CUDA_SUCCESS;
}
