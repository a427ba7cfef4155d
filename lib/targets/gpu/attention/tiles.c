// Attention on tensor cores. A block takes a tile of queries, of which each warp has whole rows.
//
// Keys and values come through two stages of shared memory. A warp's scores stay in its registers:
// they become weights there, and then the left factor of the second product. Tiles of keys that no
// query of the block can see are skipped, and those that all can see are not masked.
#include "lib/targets/gpu/attention/attention.h"

#include <math.h>

enum {
  SIDE = 16,          // of a fragment of the left factor; widths are padded to it
  RESULT_PADDING = 8, // so that a warp's rows of results begin in different banks
  RESULT_LANES = 4,
  HALF_BYTES = 2,
};
enum { QUERIES, KEYS, VALUES };

typedef struct block {
  fr_tiled_attention t;
  fr_score_form form;
  fr_feed feeds[3];
  int64_t depth, width; // padded
  size_t down;          // fragments of queries to a warp
  size_t run, rows;     // of a fragment of sums: a lane's elements in a row, and its rows

  MlirValue memory, thread, first_query, end;
  fr_warp warp;
  fr_spot corner;          // of the warp's queries in their tile
  fr_spot own;             // of the lane's first score
  MlirValue *held_queries; // by depth and then by row; NULL if they are read each time

  // The sums by fragments, row by row; then the peak and the total of each of the lane's rows.
  fr_carried state;
  MlirValue *peaks, *totals;
} block;

static int64_t padded(int64_t width) { return (width + SIDE - 1) / SIDE * SIDE; }

int64_t fr_attention_shared_bytes(const fr_attention *a, const fr_attention_tiling *tiling) {
  int64_t depth = padded(a->depth), width = padded(a->width);
  int64_t factors = ((tiling->queries * depth) + (2 * tiling->keys * (depth + width))) * HALF_BYTES;
  int64_t results = tiling->queries * (width + RESULT_PADDING) * (int64_t)sizeof(float);
  return factors > results ? factors : results;
}

static int64_t stage_size(const block *k) { return k->t.tiling->keys * (k->depth + k->width); }

static int64_t thread_count(const block *k) {
  return k->t.tiling->warps * k->t.loop->gpu->warp_size;
}

static size_t fragments_in(const block *k, int64_t columns) {
  return (size_t)(columns / k->t.mma->lines[FR_RHS]);
}

// The lines are `counter` of the loop `lines`, and the depth is the counter of `sum`.
static fr_feed plan_feed(fr_emitter *e, const block *k, MlirValue element, MlirOperation lines,
                         size_t counter, MlirOperation sum) {
  fr_gpu_loop loads = fr_loads_behind(k->t.loop, element);
  fr_feed feed = {.element = element, .depth_counter = fr_argument(fr_body(sum, 0), 0)};
  feed.depth = fr_uniform_index(e, fr_operand(sum, 0));
  fr_box_add_counter(e, &feed.lines, lines, counter);
  feed.runs_along_depth = fr_traffic(e->arena, loads.accesses, sum, 0) <
                          fr_traffic(e->arena, loads.accesses, lines, counter);
  feed.run = feed.runs_along_depth ? fr_aligned_lanes(e, &loads, sum, 0, NULL)
                                   : fr_aligned_lanes(e, &loads, lines, counter, NULL);
  fr_plan_feed(&feed, k->t.mma);
  return feed;
}

static void open_feed(fr_emitter *e, block *k, size_t which, int64_t lines, int64_t depth,
                      int64_t start) {
  fr_feed *feed = &k->feeds[which];
  fr_tile tile = fr_plan_tile(k->t.mma, lines, depth, !feed->runs_along_depth);
  tile.memory = k->memory;
  tile.start = fr_const_index(&e->b, start);
  fr_open_feed(e, feed, tile, which == QUERIES ? k->first_query : fr_const_index(&e->b, 0),
               k->thread, thread_count(k));
}

// A feed advances along its depth, so that of the keys has them as its depth. As a factor, they are
// the lines.
static fr_tile factor_in(fr_builder *b, const block *k, size_t which, MlirValue stage) {
  fr_tile tile = k->feeds[which].tile;
  tile.start = fr_index_add(b, stage, tile.start);
  tile.is_transposed ^= which == KEYS;
  return tile;
}

static void start_fetches(fr_builder *b, block *k, MlirValue first_key, MlirValue stage) {
  for (size_t which = KEYS; which <= VALUES; which++)
    fr_start_fetch(b, &k->feeds[which], first_key, k->end, stage);
  fr_commit_copies(b, k->t.mma);
}

static void finish_fetches(fr_builder *b, const block *k, MlirValue stage) {
  for (size_t which = KEYS; which <= VALUES; which++)
    fr_finish_fetch(b, &k->feeds[which], stage);
}

static void load_queries(fr_builder *b, const block *k, int64_t depth, MlirValue *out) {
  fr_load_fragments(b, &k->warp, FR_LHS, &k->feeds[QUERIES].tile, fr_spot_plus(k->corner, 0, depth),
                    k->down, out);
}

static fr_spot at_depth(fr_builder *b, int64_t depth) {
  MlirValue zero = fr_const_index(b, 0);
  return fr_spot_plus((fr_spot){zero, zero, {0, 0}}, 0, depth);
}

static MlirValue *emit_products(fr_emitter *e, const block *k, MlirValue stage) {
  fr_builder *b = &e->b;
  size_t across = fragments_in(k, k->t.tiling->keys);
  MlirValue *products = FR_NEW(e->arena, MlirValue, k->down * across);
  MlirValue *keys = FR_NEW(e->arena, MlirValue, across + k->down), *queries = keys + across;
  MlirValue zero = fr_const_float(b, fr_sums_type(b->context, k->t.mma), 0);
  for (size_t i = 0; i < k->down * across; i++)
    products[i] = zero;
  fr_tile tile = factor_in(b, k, KEYS, stage);
  for (int64_t depth = 0; depth < k->depth; depth += SIDE) {
    if (k->held_queries)
      queries = k->held_queries + ((size_t)depth / SIDE * k->down);
    else
      load_queries(b, k, depth, queries);
    fr_load_fragments(b, &k->warp, FR_RHS, &tile, at_depth(b, depth), across, keys);
    fr_multiply_fragments(b, k->t.mma, (fr_values){queries, k->down}, (fr_values){keys, across},
                          products);
  }
  return products;
}

// Past the end it repeats the last, so that a mask is read within bounds.
static MlirValue within(fr_builder *b, MlirValue position, MlirValue count, int64_t tile) {
  return fr_is_multiple(count, tile) ? position : fr_index_min(b, position, fr_plus(b, count, -1));
}

// `e` has the query bound. The score lacks the form's scale.
static MlirValue emit_score(fr_emitter *e, const block *k, MlirValue product, MlirValue key,
                            bool is_masked) {
  const fr_attention *a = k->t.a;
  e = fr_nested_emitter(e, e->b);
  fr_builder *b = &e->b;
  bool is_ragged = is_masked && !fr_is_multiple(k->t.keys, k->t.tiling->keys);
  fr_bind_uniform(e, a->key_counter,
                  is_ragged ? within(b, key, k->t.keys, k->t.tiling->keys) : key);
  fr_bind_uniform(e, k->form.scaled.ptr ? k->form.scaled : fr_result(a->dot, 0), product);
  const fr_horizon *horizon = &k->form.horizon;
  if (horizon->test.ptr && !is_masked)
    fr_bind_uniform(e, horizon->test, fr_const_int(b, fr_type(horizon->test), horizon->shows_when));
  MlirValue score = fr_in_all_lanes(e, a->score);
  if (!is_ragged)
    return score;
  MlirValue exists = fr_cmpi(b, FR_SLT, key, k->t.keys);
  return fr_select(b, exists, score, fr_const_float(b, fr_type(score), -INFINITY));
}

// The weights are about to be rounded to half floats, so the GPU's own exponential will do.
static MlirValue weight_of(fr_builder *b, const block *k, MlirValue score, MlirValue shift) {
  MlirValue gap = fr_binary(b, "arith.subf", score, shift);
  MlirValue scale = fr_const_float(b, fr_type(gap), k->form.scale * M_LOG2E);
  MlirAttribute roughly = mlirAttributeParseGet(b->context, fr_str("#arith.fastmath<afn>"));
  return fr_emit_with(b, "math.exp2", fr_type(gap),
                      FR_VALUES(fr_binary(b, "arith.mulf", gap, scale)),
                      FR_ATTRS({"fastmath", roughly}));
}

// Where element `element` of the fragment at (`down`, `across`) is, from the lane's first.
static fr_place place_of(const block *k, size_t down, size_t across, size_t element) {
  fr_place place = fr_element_place(k->t.mma->sums, (int64_t)element);
  place.row += (int32_t)(down * SIDE);
  place.column += (int32_t)((int64_t)across * k->t.mma->lines[FR_RHS]);
  return place;
}

// Turns one of the lane's rows of `products` into `weights`, which has all elements of each
// fragment in turn. Gives the factor for the row's sums so far.
static MlirValue weigh_row(fr_emitter *e, const block *k, size_t row, bool is_masked,
                           const MlirValue *products, MlirValue *weights) {
  fr_builder *b = &e->b;
  size_t down = row / k->rows, first = row % k->rows * k->run, count = k->rows * k->run;
  size_t across = fragments_in(k, k->t.tiling->keys);
  MlirValue query = fr_plus(b, k->own.row, place_of(k, down, 0, first).row), peak = k->peaks[row];
  query = within(b, fr_index_add(b, k->first_query, query), k->t.queries, k->t.tiling->queries);
  MlirValue first_key = fr_index_add(b, fr_counter_of(e), k->own.column);
  fr_emitter *at = fr_nested_emitter(e, *b);
  fr_bind_uniform(at, fr_argument(fr_body(k->t.a->parallel, 0), k->t.a->query), query);
  for (size_t i = 0; i < across * k->run; i++) {
    size_t fragment = i / k->run, element = first + (i % k->run);
    MlirValue key = fr_plus(b, first_key, place_of(k, down, fragment, element).column);
    MlirValue product = fr_lane_at(b, products[fragment], (int64_t)element);
    MlirValue score = weights[(fragment * count) + element] =
        emit_score(at, k, product, key, is_masked);
    peak = fr_binary(b, "arith.maxnumf", peak, score);
  }
  peak = fr_across_row(b, k->t.mma, "arith.maxnumf", peak);
  MlirValue shift = fr_softmax_shift(b, peak), factor = weight_of(b, k, k->peaks[row], shift);
  k->peaks[row] = peak;
  k->totals[row] = fr_binary(b, "arith.mulf", k->totals[row], factor);
  for (size_t i = 0; i < across * k->run; i++) {
    MlirValue *weight = &weights[(i / k->run * count) + first + (i % k->run)];
    *weight = weight_of(b, k, *weight, shift);
    k->totals[row] = fr_binary(b, "arith.addf", k->totals[row], *weight);
  }
  return factor;
}

static MlirValue as_fragment(fr_builder *b, const block *k, const MlirValue *elements) {
  return fr_emit(b, "vector.from_elements", fr_sums_type(b->context, k->t.mma),
                 (fr_values){elements, k->rows * k->run});
}

// Multiplies each of the lane's rows of the sums by its factor.
static void scale_sums(fr_builder *b, const block *k, const MlirValue *factors) {
  size_t across = fragments_in(k, k->width);
  for (size_t down = 0; down < k->down; down++) {
    MlirValue elements[1 << FR_MOST_ELEMENT_BITS], *sums = k->state.items + (down * across);
    for (size_t i = 0; i < k->rows * k->run; i++)
      elements[i] = factors[(down * k->rows) + (i / k->run)];
    MlirValue spread = as_fragment(b, k, elements);
    for (size_t i = 0; i < across; i++)
      sums[i] = fr_binary(b, "arith.mulf", sums[i], spread);
  }
}

static void weigh(fr_emitter *e, const block *k, bool is_masked, MlirValue *products) {
  size_t across = fragments_in(k, k->t.tiling->keys), count = k->rows * k->run;
  MlirValue *factors = FR_NEW(e->arena, MlirValue, k->down * k->rows);
  MlirValue *weights = FR_NEW(e->arena, MlirValue, across * count);
  for (size_t down = 0; down < k->down; down++, products += across) {
    for (size_t row = down * k->rows; row < (down + 1) * k->rows; row++)
      factors[row] = weigh_row(e, k, row, is_masked, products, weights);
    for (size_t i = 0; i < across; i++)
      products[i] = as_fragment(&e->b, k, weights + (i * count));
  }
  scale_sums(&e->b, k, factors);
}

static void add_values(fr_emitter *e, const block *k, MlirValue stage, const MlirValue *weights) {
  fr_builder *b = &e->b;
  size_t across = fragments_in(k, k->width), pitch = fragments_in(k, k->t.tiling->keys);
  MlirValue *values = FR_NEW(e->arena, MlirValue, across + k->down), *left = values + across;
  fr_tile tile = factor_in(b, k, VALUES, stage);
  for (int64_t key = 0; key < k->t.tiling->keys; key += SIDE) {
    for (size_t down = 0; down < k->down; down++)
      left[down] = fr_sums_as_lhs(b, k->t.mma, weights + (down * pitch) + fragments_in(k, key));
    fr_load_fragments(b, &k->warp, FR_RHS, &tile, at_depth(b, key), across, values);
    fr_multiply_fragments(b, k->t.mma, (fr_values){left, k->down}, (fr_values){values, across},
                          k->state.items);
  }
}

// The barrier also frees the other stage, which the last step read.
static void take_keys(fr_emitter *e, block *k, MlirValue begin, MlirValue end, bool is_masked) {
  int64_t keys = k->t.tiling->keys;
  fr_emitter *step = fr_open_steps(e, begin, end, fr_const_index(&e->b, keys), k->state);
  fr_builder *b = &step->b;
  MlirValue parity = fr_modulo(b, fr_over(b, fr_counter_of(step), keys), 2);
  MlirValue stage = fr_index_scale(b, parity, stage_size(k));
  MlirValue other = fr_index_sub(b, fr_const_index(b, stage_size(k)), stage);
  fr_wait_for_copies(b, k->t.mma, 0);
  fr_emit_barrier(b);
  start_fetches(b, k, fr_plus(b, fr_counter_of(step), keys), other);
  MlirValue *products = emit_products(step, k, stage);
  weigh(step, k, is_masked, products);
  add_values(step, k, stage, products);
  finish_fetches(b, k, other);
  fr_close_loops(e, step, k->state);
}

static void bring_first_tiles(fr_emitter *e, block *k) {
  fr_builder *b = &e->b;
  const fr_attention_tiling *tiling = k->t.tiling;
  open_feed(e, k, KEYS, k->depth, tiling->keys, 0);
  open_feed(e, k, VALUES, k->width, tiling->keys, tiling->keys * k->depth);
  open_feed(e, k, QUERIES, tiling->queries, k->depth, 2 * stage_size(k));
  MlirValue zero = fr_const_index(b, 0);
  fr_start_fetch(b, &k->feeds[QUERIES], zero, k->feeds[QUERIES].depth, zero);
  fr_finish_fetch(b, &k->feeds[QUERIES], zero);
  start_fetches(b, k, zero, zero);
  finish_fetches(b, k, zero);

  enum { MOST_HELD_FRAGMENTS = 8 };
  size_t count = k->down * (size_t)k->depth / SIDE;
  if (count > MOST_HELD_FRAGMENTS)
    return;
  fr_wait_for_copies(b, k->t.mma, 0);
  fr_emit_barrier(b);
  k->held_queries = FR_NEW(e->arena, MlirValue, count);
  for (int64_t depth = 0; depth < k->depth; depth += SIDE)
    load_queries(b, k, depth, k->held_queries + ((size_t)depth / SIDE * k->down));
}

static void begin_state(fr_emitter *e, block *k) {
  fr_builder *b = &e->b;
  size_t sums = k->down * fragments_in(k, k->width), rows = k->down * k->rows;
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

static void emit_sums(fr_emitter *e, block *k) {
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

static void store_results(fr_builder *b, const block *k, const fr_tile *tile) {
  for (size_t row = 0; row < k->down * k->rows; row++) {
    MlirValue total = fr_across_row(b, k->t.mma, "arith.addf", k->totals[row]);
    total = fr_softmax_divisor(b, k->t.a->reduce, total, k->t.keys);
    k->totals[row] = fr_binary(b, "arith.divf", fr_const_float(b, fr_type(total), 1), total);
  }
  scale_sums(b, k, k->totals);
  size_t across = fragments_in(k, k->width);
  for (size_t i = 0; i < k->down * across * k->rows; i++) {
    size_t fragment = i / k->rows, row = i % k->rows;
    fr_place place = place_of(k, fragment / across, fragment % across, row * k->run);
    MlirValue sums = k->state.items[fragment];
    fr_store_in_tile(b, tile, fr_spot_plus(k->own, place.row, place.column),
                     k->rows > 1 ? fr_half_of(b, sums, row) : sums);
  }
}

// They pass through shared memory, so that the rest of the kernel runs along whole rows.
static void emit_results(fr_emitter *e, const block *k, unsigned lanes) {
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

static void enter_block(fr_emitter *e, block *k, const fr_box *box, MlirValue number) {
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
  MlirValue row = fr_index_scale(b, fr_over(b, k->thread, gpu->warp_size), (int64_t)k->down * SIDE);
  k->corner = (fr_spot){row, zero, {0, 0}};
  k->own = fr_lane_spot(b, &k->warp, k->t.mma->sums, k->corner);
}

void fr_emit_attention_tiles(fr_emitter *e, const fr_tiled_attention *t) {
  const fr_attention *a = t->a;
  fr_builder *b = &e->b;
  block k = {.t = *t,
             .form = fr_describe_score(e->arena, a),
             .depth = padded(a->depth),
             .width = padded(a->width)};
  k.down = (size_t)(t->tiling->queries / t->tiling->warps / SIDE);
  k.run = (size_t)fr_fragment_run(t->mma->sums);
  k.rows = (size_t)fr_element_count(t->mma->sums) / k.run;
  k.feeds[QUERIES] = plan_feed(e, &k, a->query_element, a->parallel, a->query, a->dot);
  k.feeds[KEYS] = plan_feed(e, &k, a->key_element, a->dot, 0, a->reduce);
  k.feeds[VALUES] = plan_feed(e, &k, a->value, a->parallel, a->column, a->reduce);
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
