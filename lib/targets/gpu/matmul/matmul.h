// The schedules of a matrix product: on tensor cores, and without them.
#ifndef FERRULE_TARGETS_GPU_MATMUL_H
#define FERRULE_TARGETS_GPU_MATMUL_H

#include "lib/targets/gpu/fragments.h"
#include "lib/targets/gpu/matmul/tilings.h"
#include "lib/targets/lanes/products.h"

// The left factor, whose lines are the rows of the result, or the right one.
typedef struct fr_factor {
  MlirValue element;
  fr_box lines;
  MlirValue count;
  size_t last_counter; // of the loop; SIZE_MAX if there is one line
  fr_gpu_loop loads;   // the loop, with only the accesses that the element comes from
  bool runs_along_depth;
} fr_factor;

typedef struct fr_matmul {
  const fr_gpu_loop *loop;
  fr_product product;
  fr_box batches;
  fr_factor factors[2];
  MlirValue depth;
} fr_matmul;

// plain.c
void fr_emit_plain_matmul(fr_emitter *e, const fr_matmul *matmul);

// variants.c
// NULL if the GPU's tensor cores cannot take these factors as they are.
const fr_mma *fr_mma_for_matmul(const fr_matmul *matmul);
// The depth is at least 1.
void fr_emit_tensor_matmul(fr_emitter *e, const fr_matmul *matmul, const fr_mma *mma);

// A factor as the tensor memory accelerator sees it. The first axis is contiguous.
typedef struct fr_tensor_map {
  fr_box axes;
  MlirValue offset, strides[FR_MOST_MAP_RANK], value;
} fr_tensor_map;

// One launch of it.
typedef struct fr_tiled {
  fr_matmul matmul;
  const fr_mma *mma;
  fr_feed feeds[2];
  // The kernel's accesses after the sum take `wide_lanes` at once where `is_wide` holds.
  unsigned lanes, wide_lanes;
  MlirValue is_wide;

  fr_tiling tiling;
  fr_tensor_map maps[2];     // for wgmma
  MlirValue tiles[2], parts; // how many, along each side and along the depth

  // In a block.
  MlirValue thread, first[2], begin, end, memory;
  fr_warp warp;
  MlirValue corner[2]; // of the warp's share of the tile
  size_t fragments[2]; // in that share, down and across
  fr_carried sums;     // row by row
} fr_tiled;

// blocks.c
int64_t fr_tiling_threads(const fr_tiled *t);
// `is_bounded` promises FR_MOST_BLOCKS tiles at most.
void fr_emit_tiles(fr_emitter *e, fr_tiled *t, bool is_bounded);

// sums.c
// The tile of one side's factor, in the first stage.
fr_tile fr_factor_tile(fr_builder *b, const fr_tiled *t, size_t side);
// In elements.
int64_t fr_stage_size(const fr_tiled *t);
// Afterwards no copy is under way, and no thread reads the memory.
void fr_emit_sums(fr_emitter *e, fr_tiled *t);

// warpgroup_sums.c
// The same with wgmma.
void fr_emit_warpgroup_sums(fr_emitter *e, fr_tiled *t);

// tensor_maps.c
// False if that factor, which has full runs, can never have one. Else it may add to `condition`.
bool fr_plan_tensor_map(fr_emitter *e, fr_tiled *t, size_t side, MlirValue *condition);
void fr_emit_tensor_map(fr_emitter *e, fr_tiled *t, size_t side);

// results.c
// The rest of the kernel, for the block's sums.
void fr_emit_results(fr_emitter *e, const fr_tiled *t);
// What that needs of shared memory, in bytes.
int64_t fr_result_bytes(const fr_tiled *t);
// Where the depth is split, the sums of each part wait in `partials`, a tile after another.
void fr_store_partials(fr_builder *b, const fr_tiled *t, MlirValue partials, MlirValue tile);
// The rest of the kernel, for one of `slabs` shares of the sums of `t->parts` tiles from `tile` on.
void fr_merge_parts(fr_emitter *e, const fr_tiled *t, MlirValue partials, MlirValue tile,
                    MlirValue slab, int64_t slabs);

#endif
