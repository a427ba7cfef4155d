// The ways to cut a matrix product into blocks for tensor cores.
#ifndef FERRULE_TARGETS_GPU_TILINGS_H
#define FERRULE_TARGETS_GPU_TILINGS_H

#include "dialects/kernel/layouts.h"
#include "lib/targets/gpu/target.h"

typedef enum fr_tiling_use {
  FR_ON_REQUEST,
  FR_FOR_KNOWN_SIZES,
  FR_FOR_ANY_SIZES, // each of these adds a variant to a kernel with symbolic sizes
} fr_tiling_use;

typedef struct fr_tiling {
  fr_matrix_isa isa;
  bool gathers;            // for factors that cannot be read 16 bytes at a time
  int64_t lines[2], depth; // the depth is that of half floats
  int64_t warps[2], stages;
  fr_tiling_use use;
  // What a product needs to be given this one; 0 asks nothing.
  int64_t fewest_tiles, most_rows;
} fr_tiling;

// In order of preference. The last for each instruction set asks nothing.
extern const fr_tiling fr_tilings[];
extern const size_t fr_tiling_count;

const char *fr_isa_name(fr_matrix_isa isa);
// Such as "mma-128x128x32-w2x2-s4".
const char *fr_tiling_name(fr_arena *arena, const fr_tiling *tiling);
bool fr_tiling_runs_on(const fr_tiling *tiling, const fr_gpu *gpu);
// NULL if none has that name.
const fr_tiling *fr_tiling_named(fr_arena *arena, const char *name);

#endif
