// Attention on tensor cores. A block takes a tile of queries, of which each warp has whole rows.
//
// Keys and values come through two stages of shared memory. A warp's scores stay in its registers:
// they become weights there, and then the left factor of the second product. Tiles of keys that no
// query of the block can see are skipped, and those that all can see are not masked.
#include "lib/targets/gpu/attention/tiles.h"

#include <math.h>

enum {
  RESULT_PADDING = 8, // so that a warp's rows of results begin in different banks
  RESULT_LANES = 4,
  HALF_BYTES = 2,
};

int64_t fr_attention_shared_bytes(const fr_attention *a, const fr_attention_tiling *tiling) {
  int64_t depth = fr_next_multiple(a->depth, FR_FRAGMENT_SIDE),
          width = fr_next_multiple(a->width, FR_FRAGMENT_SIDE);
  int64_t factors = ((tiling->queries * depth) + (2 * tiling->keys * (depth + width))) * HALF_BYTES;
  int64_t results = tiling->queries * (width + RESULT_PADDING) * (int64_t)sizeof(float);
  return factors > results ? factors : results;
}

static int64_t stage_size(const fr_attending *k) {
  return k->t.tiling->keys * (k->depth + k->width);
}

static int64_t thread_count(const fr_attending *k) {
  return k->t.tiling->warps * k->t.loop->gpu->warp_size;
}

static void open_feed(fr_emitter *e, fr_attending *k, size_t which, int64_t lines, int64_t depth,
                      int64_t start) {
  fr_feed *feed = &k->t.feeds[which];
  fr_tile tile = fr_plan_tile(k->t.mma, lines, depth, !feed->runs_along_depth);
  tile.memory = k->memory;
  tile.start = fr_const_index(&e->b, start);
  fr_open_feed(e, feed, tile, which == FR_QUERIES ? k->first_query : fr_const_index(&e->b, 0),
               k->thread, thread_count(k));
}

static void start_fetches(fr_builder *b, fr_attending *k, MlirValue first_key, MlirValue stage) {
  for (size_t which = FR_KEYS; which <= FR_VALUE_ROWS; which++)
    fr_start_fetch(b, &k->t.feeds[which], first_key, k->end, stage);
  fr_commit_copies(b, k->t.mma);
}

static void finish_fetches(fr_builder *b, const fr_attending *k, MlirValue stage) {
  for (size_t which = FR_KEYS; which <= FR_VALUE_ROWS; which++)
    fr_finish_fetch(b, &k->t.feeds[which], stage);
}

// The barrier also frees the other stage, which the last step read.
static void take_keys(fr_emitter *e, fr_attending *k, MlirValue begin, MlirValue end,
                      bool is_masked) {
  int64_t keys = k->t.tiling->keys;
  fr_emitter *step = fr_open_steps(e, begin, end, fr_const_index(&e->b, keys), k->state);
  fr_builder *b = &step->b;
  MlirValue parity = fr_modulo(b, fr_over(b, fr_counter_of(step), keys), 2);
  MlirValue stage = fr_index_scale(b, parity, stage_size(k));
  MlirValue other = fr_index_sub(b, fr_const_index(b, stage_size(k)), stage);
  fr_wait_for_copies(b, k->t.mma, 0);
  if (k->t.tiling->isa == FR_ISA_WGMMA)
    fr_create(b, "kernel.fence_tiles", (fr_op_spec){0});
  fr_emit_barrier(b);
  start_fetches(b, k, fr_plus(b, fr_counter_of(step), keys), other);
  MlirValue *products = fr_multiply_keys(step, k, stage);
  fr_weigh_products(step, k, is_masked, products);
  fr_add_values(step, k, stage, products);
  finish_fetches(b, k, other);
  fr_close_loops(e, step, k->state);
}

static void bring_first_tiles(fr_emitter *e, fr_attending *k) {
  fr_builder *b = &e->b;
  const fr_attention_tiling *tiling = k->t.tiling;
  open_feed(e, k, FR_KEYS, k->depth, tiling->keys, 0);
  open_feed(e, k, FR_VALUE_ROWS, k->width, tiling->keys, tiling->keys * k->depth);
  open_feed(e, k, FR_QUERIES, tiling->queries, k->depth, 2 * stage_size(k));
  MlirValue zero = fr_const_index(b, 0);
  fr_start_fetch(b, &k->t.feeds[FR_QUERIES], zero, k->t.feeds[FR_QUERIES].depth, zero);
  fr_finish_fetch(b, &k->t.feeds[FR_QUERIES], zero);
  start_fetches(b, k, zero, zero);
  finish_fetches(b, k, zero);
  fr_hold_queries(e, k);
}

static void begin_state(fr_emitter *e, fr_attending *k) {
  fr_builder *b = &e->b;
  size_t sums = k->down * fr_fragments_in(k, k->width), rows = k->down * k->rows;
  k->state = (fr_carried){FR_NEW(e->arena, MlirValue, sums + (2 * rows)), sums + (2 * rows)};
  k->peaks = k->state.items + sums;
  k->totals = k->peaks + rows;
  MlirValue zeros = fr_const_float(b, fr_sums_type(b->context, k->t.mma), 0);
  for (size_t i = 0; i < sums; i++)
    k->state.items[i] = zeros;
  fr_running_softmax empty = fr_empty_softmax(b, fr_type(k->t.a->score));
  for (size_t i = 0; i < rows; i++) {
    k->peaks[i] = empty.peak;
    k->totals[i] = empty.total;
  }
}

static void emit_sums(fr_emitter *e, fr_attending *k) {
  fr_builder *b = &e->b;
  const fr_attention_tiling *tiling = k->t.tiling;
  const fr_horizon *horizon = &k->form.horizon;
  k->end = fr_visible_keys(e, horizon, fr_plus(b, k->first_query, tiling->queries - 1), k->t.keys);
  MlirValue seen_by_all = fr_visible_keys(e, horizon, k->first_query, k->t.keys);
  seen_by_all = fr_index_scale(b, fr_over(b, seen_by_all, tiling->keys), tiling->keys);
  bring_first_tiles(e, k);
  begin_state(e, k);
  take_keys(e, k, fr_const_index(b, 0), seen_by_all, false);
  if (horizon->test.ptr || !fr_is_multiple(k->t.keys, tiling->keys))
    take_keys(e, k, seen_by_all, k->end, true);
  fr_wait_for_copies(b, k->t.mma, 0);
  fr_emit_barrier(b);
}

static void store_results(fr_builder *b, const fr_attending *k, const fr_tile *tile) {
  for (size_t row = 0; row < k->down * k->rows; row++) {
    MlirValue total = fr_across_row(b, k->t.mma, "arith.addf", k->totals[row]);
    total = fr_softmax_divisor(b, k->t.a->reduce, total, k->t.keys);
    k->totals[row] = fr_binary(b, "arith.divf", fr_const_float(b, fr_type(total), 1), total);
  }
  fr_scale_sums(b, k, k->totals);
  size_t across = fr_fragments_in(k, k->width);
  for (size_t i = 0; i < k->down * across * k->rows; i++) {
    size_t fragment = i / k->rows, row = i % k->rows;
    fr_place place = fr_sum_place(k, fragment / across, fragment % across, row * k->run);
    MlirValue sums = k->state.items[fragment];
    fr_store_in_tile(b, tile, fr_spot_plus(k->own, place.row, place.column),
                     k->rows > 1 ? fr_half_of(b, sums, row) : sums);
  }
}

// They pass through shared memory, so that the rest of the kernel runs along whole rows.
static void emit_results(fr_emitter *e, const fr_attending *k, unsigned lanes) {
  const fr_attention *a = k->t.a;
  fr_builder *b = &e->b;
  int64_t queries = k->t.tiling->queries, pitch = k->width + RESULT_PADDING,
          runs = a->width / lanes;
  fr_tile tile = {.rows = queries, .columns = pitch, .panel = pitch};
  tile.memory =
      fr_emit(b, "kernel.view", fr_flat_buffer_type(b->context, FR_FLOAT32, queries * pitch),
              FR_VALUES(k->memory));
  store_results(b, k, &tile);
  fr_emit_barrier(b);
  MlirValue rows =
      fr_index_min(b, fr_index_sub(b, k->t.queries, k->first_query), fr_const_index(b, queries));
  fr_emitter *each = fr_open_steps(e, k->thread, fr_index_scale(b, rows, runs),
                                   fr_const_index(b, thread_count(k)), FR_NOTHING_CARRIED);
  b = &each->b;
  fr_spot spot = {.row = fr_over(b, fr_counter_of(each), runs)};
  spot.column = fr_index_scale(b, fr_modulo(b, fr_counter_of(each), runs), lanes);
  fr_bind_uniform(each, fr_argument(fr_body(a->parallel, 0), a->query),
                  fr_index_add(b, k->first_query, spot.row));
  fr_bind_positions(each, a->column_counter, spot.column, lanes);
  fr_bind_all_lanes(each, fr_result(a->reduce, 0),
                    fr_load_from_tile(b, &tile, spot, fr_lanes_type(fr_type(a->score), lanes)));
  fr_emit_block(each, fr_body(a->parallel, 0));
  fr_close_loops(e, each, FR_NOTHING_CARRIED);
}

static unsigned result_lanes(fr_emitter *e, const fr_tiled_attention *t) {
  fr_gpu_loop rest = fr_accesses_outside(t->loop, t->a->reduce);
  unsigned lanes = fr_aligned_lanes(e, &rest, rest.op, t->a->column, NULL);
  return lanes < RESULT_LANES ? lanes : RESULT_LANES;
}

static void enter_block(fr_emitter *e, fr_attending *k, const fr_box *box, MlirValue number) {
  fr_builder *b = &e->b;
  const fr_gpu *gpu = k->t.loop->gpu;
  MlirValue positions[FR_MAX_RANK + 1];
  fr_enter_box(e, box, number, positions);
  // Late queries see the most keys, so their blocks start first.
  MlirValue tile =
      fr_index_sub(b, fr_plus(b, box->extents[box->rank - 1], -1), positions[box->rank - 1]);
  MlirValue zero = fr_const_index(b, 0);
  k->first_query = fr_index_scale(b, fr_index_max(b, tile, zero), k->t.tiling->queries);
  k->memory = fr_emit_tile_memory(b, gpu, k->t.mma->dtype,
                                  fr_attention_shared_bytes(k->t.a, k->t.tiling) / HALF_BYTES);
  k->warp = (fr_warp){k->t.mma, fr_modulo(b, k->thread, gpu->warp_size)};
  MlirValue row =
      fr_index_scale(b, fr_over(b, k->thread, gpu->warp_size), (int64_t)k->down * FR_FRAGMENT_SIDE);
  k->corner = (fr_spot){row, zero, {0, 0}};
  k->own = fr_lane_spot(b, &k->warp, k->t.mma->sums, k->corner);
}

void fr_emit_attention_tiles(fr_emitter *e, const fr_tiled_attention *t) {
  const fr_attention *a = t->a;
  fr_builder *b = &e->b;
  fr_attending k = {.t = *t,
                    .form = fr_describe_score(e->arena, a),
                    .depth = fr_next_multiple(a->depth, FR_FRAGMENT_SIDE),
                    .width = fr_next_multiple(a->width, FR_FRAGMENT_SIDE)};
  k.down = (size_t)(t->tiling->queries / t->tiling->warps / FR_FRAGMENT_SIDE);
  k.run = (size_t)fr_fragment_run(t->mma->sums);
  k.rows = (size_t)fr_element_count(t->mma->sums) / k.run;
  unsigned lanes = result_lanes(e, t);

  fr_box box = {0};
  for (size_t i = 0; i < t->loop->rank; i++)
    if (i != a->column && i != a->query)
      fr_box_add_counter(e, &box, a->parallel, i);
  fr_box_add(e, &box, (MlirValue){0}, fr_index_ceildiv(b, t->queries, t->tiling->queries));
  MlirValue count = fr_box_count(b, &box), threads = fr_const_index(b, thread_count(&k));
  fr_launched blocks = fr_open_blocks(e, count, (MlirValue){0}, threads, fr_const_index(b, 1));
  k.thread = blocks.x;
  enter_block(blocks.body, &k, &box, blocks.number);
  emit_sums(blocks.body, &k);
  emit_results(blocks.body, &k, lanes);
  fr_close_blocks(&blocks);
  fr_assume_aligned(e->arena, blocks.op);
}
