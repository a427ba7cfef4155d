// What follows a tile's sums. They pass through shared memory, so that the rest of the kernel runs
// along whole rows with wide accesses, and its code is there once.
#include "lib/targets/gpu/matmul/matmul.h"

enum { PADDING = 8 };

// Where a run of sums is found: in `staged` or else in `partials`.
typedef struct source {
  const fr_tile *staged;
  MlirValue partials, tile;
} source;

// The rows of a tile that are handed on together, and the share of them that this block has.
typedef struct band {
  MlirValue top, slab;
  int64_t rows, slabs;
} band;

// As many warps' rows as fit where the stages were.
static int64_t rows_in_turn(const fr_tiled *t) {
  const fr_tiling *tiling = &t->tiling;
  int64_t bytes = tiling->stages * fr_stage_size(t) * (int64_t)fr_dtype_size(t->mma->dtype);
  int64_t rows = tiling->lines[0];
  while (rows > tiling->lines[0] / tiling->warps[0] &&
         rows * (tiling->lines[1] + PADDING) * (int64_t)sizeof(float) > bytes)
    rows /= 2;
  return rows;
}

int64_t fr_result_bytes(const fr_tiled *t) {
  return rows_in_turn(t) * (t->tiling.lines[1] + PADDING) * (int64_t)sizeof(float);
}

static void store_sums(fr_builder *b, const fr_tiled *t, const fr_tile *tile, MlirValue top) {
  const fr_fragment *fragment = t->mma->sums;
  fr_spot own = fr_lane_spot(b, &t->warp, fragment, (fr_spot){top, t->corner[1], {0}});
  int64_t run = fr_fragment_run(fragment), count = fr_element_count(fragment);
  for (size_t i = 0; i < t->sums.count; i++) {
    fr_spot spot = fr_spot_plus(own, (int64_t)(i / t->fragments[1]) * t->mma->lines[0],
                                (int64_t)(i % t->fragments[1]) * t->mma->lines[1]);
    for (int64_t first = 0; first < count; first += run) {
      fr_place place = fr_element_place(fragment, first);
      MlirValue sums = t->sums.items[i];
      fr_store_in_tile(b, tile, fr_spot_plus(spot, place.row, place.column),
                       run < count ? fr_half_of(b, sums, first) : sums);
    }
  }
}

static fr_tile partial_tile(fr_builder *b, const fr_tiled *t, MlirValue partials, MlirValue tile) {
  int64_t rows = t->tiling.lines[0], columns = t->tiling.lines[1];
  return (fr_tile){.memory = partials,
                   .start = fr_index_scale(b, tile, rows * columns),
                   .rows = rows,
                   .columns = columns,
                   .panel = columns};
}

void fr_store_partials(fr_builder *b, const fr_tiled *t, MlirValue partials, MlirValue tile) {
  fr_tile memory = partial_tile(b, t, partials, tile);
  store_sums(b, t, &memory, t->corner[0]);
}

static MlirValue load_sums(fr_emitter *e, const fr_tiled *t, const source *from, fr_spot spot) {
  fr_builder *b = &e->b;
  MlirType type = fr_lanes_type(mlirF32TypeGet(b->context), e->lanes);
  if (from->staged)
    return fr_load_from_tile(b, from->staged, spot, type);
  fr_tile tile = partial_tile(b, t, from->partials, from->tile);
  MlirValue total = fr_load_from_tile(b, &tile, spot, type), one = fr_const_index(b, 1);
  fr_carried carried = {&total, 1};
  fr_emitter *each = fr_open_steps(e, one, t->parts, one, carried);
  b = &each->b;
  tile = partial_tile(b, t, from->partials, fr_index_add(b, from->tile, fr_counter_of(each)));
  total = fr_binary(b, "arith.addf", total, fr_load_from_tile(b, &tile, spot, type));
  fr_close_loops(e, each, carried);
  return total;
}

static void emit_runs(fr_emitter *e, const fr_tiled *t, const source *from, band rows,
                      unsigned lanes) {
  fr_builder *b = &e->b;
  int64_t runs = t->tiling.lines[1] / lanes, threads = fr_tiling_threads(t);
  MlirValue first = fr_index_add(b, fr_index_scale(b, rows.slab, threads), t->thread);
  MlirValue end = fr_const_index(b, rows.rows * runs);
  fr_emitter *each =
      fr_open_steps(e, first, end, fr_const_index(b, rows.slabs * threads), FR_NOTHING_CARRIED);
  b = &each->b;
  fr_spot spot = {.row = fr_over(b, fr_counter_of(each), runs)};
  spot.column = fr_index_scale(b, fr_modulo(b, fr_counter_of(each), runs), lanes);
  MlirValue lines[2] = {fr_index_add(b, rows.top, spot.row), spot.column}, exists = {0};
  const fr_factor *factors = t->matmul.factors;
  for (size_t side = 0; side < 2; side++) {
    lines[side] = fr_index_add(b, t->first[side], lines[side]);
    if (!fr_is_multiple(factors[side].count, t->tiling.lines[side]))
      exists = fr_both(b, exists, fr_cmpi(b, FR_SLT, lines[side], factors[side].count));
  }
  fr_emitter *own = fr_open_if(each, exists);
  for (size_t side = 0; side < 2; side++)
    fr_enter_run(own, &factors[side].lines, lines[side], side == FR_RHS ? lanes : 1);
  fr_bind_all_lanes(own, fr_result(t->matmul.product.reduce, 0), load_sums(own, t, from, spot));
  fr_emit_block(own, fr_body(t->matmul.loop->op, 0));
  fr_close_loops(e, own, FR_NOTHING_CARRIED);
}

static void emit_band(fr_emitter *e, const fr_tiled *t, const source *from, band rows) {
  fr_emitter *otherwise, *wide = fr_open_choice(e, t->is_wide, &otherwise);
  emit_runs(wide, t, from, rows, t->wide_lanes);
  if (otherwise)
    emit_runs(otherwise, t, from, rows, t->lanes);
}

void fr_merge_parts(fr_emitter *e, const fr_tiled *t, MlirValue partials, MlirValue tile,
                    MlirValue slab, int64_t slabs) {
  emit_band(e, t, &(source){.partials = partials, .tile = tile},
            (band){fr_const_index(&e->b, 0), slab, t->tiling.lines[0], slabs});
}

void fr_emit_results(fr_emitter *e, const fr_tiled *t) {
  fr_builder *b = &e->b;
  int64_t rows = rows_in_turn(t), columns = t->tiling.lines[1];
  // The padding keeps the stores apart in the banks, and the swizzle loads of 32 bytes.
  fr_tile staged = {.rows = rows, .columns = columns, .panel = columns + PADDING};
  staged.swizzle = (fr_swizzle){.bits = t->wide_lanes > 4, .base = 2, .shift = 3};
  staged.memory =
      fr_emit(b, "kernel.view", fr_flat_buffer_type(b->context, FR_FLOAT32, rows * staged.panel),
              FR_VALUES(t->memory));
  MlirValue zero = fr_const_index(b, 0);
  band turn = {zero, zero, rows, 1};
  fr_emitter *each = fr_nested_emitter(e, *b);
  MlirValue top = fr_modulo(b, t->corner[0], rows), is_mine = {0};
  if (rows < t->tiling.lines[0]) {
    MlirValue end = fr_const_index(b, t->tiling.lines[0]);
    each = fr_open_steps(e, zero, end, fr_const_index(b, rows), FR_NOTHING_CARRIED);
    turn.top = fr_counter_of(each);
    is_mine = fr_cmpi(&each->b, FR_EQ, fr_index_add(&each->b, turn.top, top), t->corner[0]);
  }
  fr_emitter *mine = fr_open_if(each, is_mine);
  store_sums(&mine->b, t, &staged, top);
  fr_close_loops(each, mine, FR_NOTHING_CARRIED);
  fr_emit_barrier(&each->b);
  emit_band(each, t, &(source){.staged = &staged}, turn);
  if (is_mine.ptr)
    fr_emit_barrier(&each->b);
  fr_close_loops(e, each, FR_NOTHING_CARRIED);
}
