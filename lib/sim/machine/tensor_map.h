// What cuTensorMapEncodeTiled writes into the 128 opaque bytes of a tensor map.
#ifndef FERRULE_SIM_MACHINE_TENSOR_MAP_H
#define FERRULE_SIM_MACHINE_TENSOR_MAP_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { SIM_MOST_RANK = 5, SIM_TENSOR_MAP_BYTES = 128, SIM_TENSOR_MAP_ALIGNMENT = 64 };

// Axis 0 is the one whose elements are adjacent.
typedef struct sim_tensor_map {
  uint64_t address, strides[SIM_MOST_RANK];
  uint32_t last[SIM_MOST_RANK]; // the size less one
  uint16_t box[SIM_MOST_RANK], steps[SIM_MOST_RANK];

  uint8_t rank, element_bytes, swizzle_bytes, unused[29];
  uint64_t checksum;
} sim_tensor_map;
_Static_assert(sizeof(sim_tensor_map) == SIM_TENSOR_MAP_BYTES, "the size of a CUtensorMap");

static inline uint64_t sim_tensor_map_checksum(const sim_tensor_map *map) {
  uint8_t bytes[offsetof(sim_tensor_map, checksum)];
  memcpy(bytes, map, sizeof bytes);
  uint64_t sum = 1;
  for (size_t i = 0; i < sizeof bytes; i++)
    sum = sum * 0x100000001b3 ^ bytes[i];
  return sum;
}

// Where a byte of shared memory really is, when the 16-byte pieces of each row of `span` bytes are
// permuted. A span of 16 or 0 moves nothing.
static inline uint64_t sim_swizzle(uint64_t address, uint32_t span) {
  return span ? address ^ (address >> 3 & (span - 16)) : address;
}

#endif
