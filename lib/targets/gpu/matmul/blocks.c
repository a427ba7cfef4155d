// The launches of a product on tensor cores. A block takes a tile of the result, and each of its
// warps a rectangle of that. Too few tiles would leave most of a GPU idle, so then several blocks
// share the depth of each, and a second launch adds their sums up, in order.
#include "lib/targets/gpu/matmul/matmul.h"

enum {
  BAND_TILES = 8,     // blocks that run together share rows and columns in the second cache
  SPLIT_BLOCKS = 192, // the most that a split gives
  SHALLOWEST_PART = 512,
  MERGED_BY_A_THREAD = 8,
};

int64_t fr_tiling_threads(const fr_tiled *t) {
  return t->tiling.warps[0] * t->tiling.warps[1] * t->matmul.loop->gpu->warp_size;
}

// Tiles are numbered down the columns of a band of rows, and then band by band.
static void enter_tile(fr_emitter *e, fr_tiled *t, MlirValue number) {
  fr_builder *b = &e->b;
  fr_box box = t->matmul.batches;
  fr_box_add(e, &box, (MlirValue){0}, fr_index_mul(b, t->tiles[0], t->tiles[1]));
  MlirValue positions[FR_MAX_RANK + 1], one = fr_const_index(b, 1);
  fr_enter_box(e, &box, number, positions);
  number = positions[box.rank - 1];
  MlirValue band_size = fr_index_scale(b, fr_index_max(b, t->tiles[1], one), BAND_TILES);
  MlirValue top = fr_index_scale(b, fr_index_div(b, number, band_size), BAND_TILES);
  MlirValue within = fr_index_rem(b, number, band_size), height = fr_const_index(b, BAND_TILES);
  if (fr_extent_or(t->tiles[0], INT64_MAX) < BAND_TILES)
    height = t->tiles[0];
  else if (!fr_is_multiple(t->tiles[0], BAND_TILES))
    height = fr_index_max(b, fr_index_min(b, fr_index_sub(b, t->tiles[0], top), height), one);
  MlirValue place[2] = {fr_index_add(b, top, fr_index_rem(b, within, height))};
  place[1] = fr_index_div(b, within, height);
  for (size_t side = 0; side < 2; side++)
    t->first[side] =
        fr_index_scale(b, fr_kept_below(b, place[side], t->tiles[side]), t->tiling.lines[side]);
}

static void enter_part(fr_builder *b, fr_tiled *t, MlirValue part) {
  t->begin = fr_const_index(b, 0);
  t->end = t->matmul.depth;
  if (fr_extent_or(t->parts, 0) == 1)
    return;
  MlirValue steps = fr_index_ceildiv(b, t->end, t->tiling.depth);
  steps = fr_index_div(b, fr_index_add(b, steps, fr_plus(b, t->parts, -1)), t->parts);
  MlirValue length = fr_index_scale(b, steps, t->tiling.depth);
  t->begin = fr_index_min(b, fr_index_mul(b, part, length), t->end);
  t->end = fr_index_min(b, fr_index_add(b, t->begin, length), t->end);
}

static void enter_warp(fr_emitter *e, fr_tiled *t) {
  fr_builder *b = &e->b;
  int64_t lanes = t->matmul.loop->gpu->warp_size;
  t->warp = (fr_warp){t->mma, fr_modulo(b, t->thread, lanes)};
  MlirValue warp = fr_over(b, t->thread, lanes), place[2];
  place[0] = fr_over(b, warp, t->tiling.warps[1]);
  place[1] = fr_modulo(b, warp, t->tiling.warps[1]);
  for (size_t side = 0; side < 2; side++) {
    int64_t lines = t->tiling.lines[side] / t->tiling.warps[side];
    t->corner[side] = fr_index_scale(b, place[side], lines);
    t->fragments[side] = (size_t)(lines / t->mma->lines[side]);
  }
  t->sums.count = t->fragments[0] * t->fragments[1];
  t->sums.items = FR_NEW(e->arena, MlirValue, t->sums.count);
  MlirValue zero = fr_const_float(b, fr_sums_type(b->context, t->mma), 0);
  for (size_t i = 0; i < t->sums.count; i++)
    t->sums.items[i] = zero;
}

// The results pass through the memory of the stages.
static MlirValue emit_memory(fr_builder *b, const fr_tiled *t) {
  int64_t stages = t->tiling.stages * fr_stage_size(t);
  int64_t results = fr_result_bytes(t) / (int64_t)fr_dtype_size(t->mma->dtype);
  return fr_emit_tile_memory(b, t->matmul.loop->gpu, t->mma->dtype,
                             stages > results ? stages : results);
}

static MlirValue count_parts(fr_builder *b, const fr_tiled *t, MlirValue tiles) {
  MlirValue one = fr_const_index(b, 1);
  if (t->tiling.fewest_tiles || fr_extent_or(tiles, 0) > SPLIT_BLOCKS / 2 ||
      fr_extent_or(t->matmul.depth, INT64_MAX) / SHALLOWEST_PART < 2)
    return one;
  MlirValue most = fr_const_index(b, SPLIT_BLOCKS);
  most = fr_index_div(b, most, fr_index_max(b, tiles, one));
  return fr_index_max(b, fr_index_min(b, most, fr_over(b, t->matmul.depth, SHALLOWEST_PART)), one);
}

static MlirValue first_partial(fr_builder *b, const fr_tiled *t, MlirValue number) {
  MlirValue few = fr_kept_below(b, number, fr_const_index(b, SPLIT_BLOCKS));
  return fr_index_mul(b, few, t->parts);
}

static void emit_merge(fr_emitter *e, fr_tiled *t, MlirValue tiles, MlirValue partials) {
  fr_builder *b = &e->b;
  int64_t slabs =
      t->tiling.lines[0] * t->tiling.lines[1] / fr_tiling_threads(t) / MERGED_BY_A_THREAD;
  slabs = slabs ? slabs : 1;
  MlirValue parts = fr_const_index(b, slabs), threads = fr_const_index(b, fr_tiling_threads(t));
  fr_launched blocks = fr_open_few_blocks(e, tiles, parts, threads, fr_const_index(b, 1));
  t->thread = blocks.x;
  enter_tile(blocks.body, t, blocks.number);
  MlirValue first = first_partial(&blocks.body->b, t, blocks.number);
  fr_merge_parts(blocks.body, t, partials, first, blocks.part, slabs);
  fr_assume_aligned(e->arena, blocks.op);
}

void fr_emit_tiles(fr_emitter *e, fr_tiled *t, bool is_bounded) {
  fr_builder *b = &e->b;
  MlirValue tiles = fr_index_mul(b, fr_box_count(b, &t->matmul.batches), t->tiles[0]);
  tiles = fr_index_mul(b, tiles, t->tiles[1]);
  t->parts = count_parts(b, t, tiles);
  MlirValue is_split = {0}, partials = {0};
  if (fr_require_at_least(b, t->parts, 2, &is_split)) {
    int64_t count = fr_extent_or(fr_index_mul(b, tiles, t->parts), SPLIT_BLOCKS);
    partials = fr_emit_memory(b, "kernel.scratch", mlirF32TypeGet(b->context),
                              count * t->tiling.lines[0] * t->tiling.lines[1]);
  }
  bool has_warpgroups = t->tiling.isa == FR_ISA_WGMMA;
  for (size_t side = 0; has_warpgroups && side < 2; side++)
    fr_emit_tensor_map(e, t, side);
  MlirValue threads = fr_const_index(b, fr_tiling_threads(t));
  fr_launched blocks = (is_bounded ? fr_open_few_blocks : fr_open_blocks)(
      e, tiles, t->parts, threads, fr_const_index(b, 1));
  fr_emitter *body = blocks.body, *whole = body;
  t->thread = blocks.x;
  t->memory = emit_memory(&body->b, t);
  enter_tile(body, t, blocks.number);
  enter_part(&body->b, t, blocks.part);
  enter_warp(body, t);
  (has_warpgroups ? fr_emit_warpgroup_sums : fr_emit_sums)(body, t);
  if (partials.ptr) {
    b = &fr_open_choice(body, is_split, &whole)->b;
    fr_store_partials(b, t, partials,
                      fr_index_add(b, first_partial(b, t, blocks.number), blocks.part));
  }
  if (whole)
    fr_emit_results(whole, t);
  fr_close_blocks(&blocks);
  fr_assume_aligned(e->arena, blocks.op);
  if (partials.ptr)
    emit_merge(fr_open_choice(e, is_split, &whole), t, tiles, partials);
}
