// Matrices in shared memory and in a warp's registers, for any schedule that uses tensor cores.
// Everything here follows from the layouts of an fr_mma, whichever GPU has it.
#ifndef FERRULE_TARGETS_GPU_FRAGMENTS_H
#define FERRULE_TARGETS_GPU_FRAGMENTS_H

#include "dialects/kernel/layouts.h"
#include "lib/targets/gpu/schedule.h"

// A place that is known in part: `row + plus.row`, `column + plus.column`. The known part ends up
// in the instruction, and costs no register. In a tile with several panels, `column` and
// `plus.column` must have no bit in common.
typedef struct fr_spot {
  MlirValue row, column;
  fr_place plus;
} fr_spot;

fr_spot fr_spot_plus(fr_spot spot, int64_t rows, int64_t columns);

// tiles.c

// A matrix in shared memory. Its columns are cut into panels, each of which is row-major. With no
// swizzle, and the pitch as the panel, it describes a plain array.
typedef struct fr_tile {
  MlirValue memory;
  MlirValue start; // an index, a multiple of 128 bytes; null for 0
  int64_t rows, columns, panel;
  fr_swizzle swizzle;
  bool is_transposed; // as a factor: its depth runs down the rows, not along them
} fr_tile;

// A factor that is stored, and read as fragments, with no bank conflict. It has no memory yet, and
// takes lines * depth elements.
fr_tile fr_plan_tile(const fr_mma *mma, int64_t lines, int64_t depth, bool is_transposed);
// Up to gpu->shared_bytes for all of a block's, and aligned for any swizzle.
MlirValue fr_emit_tile_memory(fr_builder *b, const fr_gpu *gpu, fr_dtype dtype, int64_t count);
MlirValue fr_tile_offset(fr_builder *b, const fr_tile *tile, fr_spot spot);
// A scalar, or lanes along a row that start at a multiple of their number. Half floats are i16.
void fr_store_in_tile(fr_builder *b, const fr_tile *tile, fr_spot spot, MlirValue value);
MlirValue fr_load_from_tile(fr_builder *b, const fr_tile *tile, fr_spot spot, MlirType type);

// fragments.c

typedef struct fr_warp {
  const fr_mma *mma;
  MlirValue lane;
} fr_warp;

// Where this lane has element 0 of a fragment that starts at `corner`. fr_element_place gives
// what to add for the others.
fr_spot fr_lane_spot(fr_builder *b, const fr_warp *warp, const fr_fragment *fragment,
                     fr_spot corner);
// `count` fragments of one side's factor, one below the other. Whether or not the tile is
// transposed, the row of `corner` is the first line and its column the first depth.
void fr_load_fragments(fr_builder *b, const fr_warp *warp, size_t side, const fr_tile *tile,
                       fr_spot corner, size_t count, MlirValue *out);
// sums[i * across + j] += lhs[i] * rhs[j]. Each is a vector of fr_sums_type.
void fr_multiply_fragments(fr_builder *b, const fr_mma *mma, fr_values lhs, fr_values rhs,
                           MlirValue *sums);
// An op that takes `inputs` and then the sums, and gives the sums.
void fr_update_sums(fr_emitter *e, const char *name, fr_values inputs, fr_carried sums,
                    fr_attrs attrs);
// The left factor's fragment for the next mma->depth columns of sums, which are
// mma->depth / mma->lines[FR_RHS] fragments side by side. For half floats, which it rounds to.
MlirValue fr_sums_as_lhs(fr_builder *b, const fr_mma *mma, const MlirValue *sums);
// The bits of f32 values as half floats.
MlirValue fr_round_to_bits(fr_builder *b, MlirValue value, fr_dtype dtype);
// Combines an f32 with those of the other lanes that hold the same rows of sums, by an op such as
// "arith.addf". All of them get the result.
MlirValue fr_across_row(fr_builder *b, const fr_mma *mma, const char *op, MlirValue value);

// feeds.c

// Whether every value that `element`, an f32 of a kernel, can have is one of `dtype`.
bool fr_is_exactly(MlirValue element, fr_dtype dtype);

// How a block brings the tiles of a matrix, whose elements a kernel computes, to shared memory. Its
// lines stay, and its depth advances. Lines past the last repeat others; past the depth it is 0.
typedef struct fr_feed {
  MlirValue element, depth_counter; // of the kernel that is being scheduled
  fr_box lines;                     // of one position at least
  MlirValue depth;                  // at least 1
  bool runs_along_depth;            // or else along the last counter of `lines`
  unsigned run;                     // from fr_aligned_lanes; fr_plan_feed cuts it to a full run

  // From fr_plan_feed.
  const fr_mma *mma;
  MlirOperation copied; // the load, if the elements go to shared memory without passing registers
  // From fr_open_feed.
  fr_tile tile;
  MlirValue has_work;
  FR_ARRAY(struct fr_fetch) fetches;
} fr_feed;

// The elements in 16 bytes of a tile.
unsigned fr_full_run(const fr_mma *mma);
void fr_plan_feed(fr_feed *feed, const fr_mma *mma);
// `tile` is transposed unless the feed runs along the depth. `threads` is a power of two.
void fr_open_feed(fr_emitter *e, fr_feed *feed, fr_tile tile, MlirValue first_line,
                  MlirValue thread, int64_t threads);
// The tile whose depth is from `begin` on, and below `end`, sets out for `stage`, which is added to
// the tile's start. Work that hides the wait belongs between this and fr_finish_fetch.
void fr_start_fetch(fr_builder *b, fr_feed *feed, MlirValue begin, MlirValue end, MlirValue stage);
void fr_finish_fetch(fr_builder *b, const fr_feed *feed, MlirValue stage);
// Copies arrive in groups. A finished fetch can be read after a commit, a wait that leaves only
// later groups pending, and a barrier. These two emit nothing for a GPU without such copies.
void fr_commit_copies(fr_builder *b, const fr_mma *mma);
void fr_wait_for_copies(fr_builder *b, const fr_mma *mma, int64_t pending);

#endif
