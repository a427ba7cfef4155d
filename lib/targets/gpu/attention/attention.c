// Choosing attention's schedule, and the table of its tilings.
#include "lib/targets/gpu/attention/tiles.h"
#include "lib/targets/gpu/matmul/tilings.h"

#include <string.h>

enum {
  FEWEST_QUERIES = 8, // fewer would leave most of a tile empty
  ENOUGH_BLOCKS = 128,
  WIDEST_HEAD = 256,
};

// In order of preference. It follows FlashAttention-2, and has not been tuned.
// clang-format off
const fr_attention_tiling fr_attention_tilings[] = {
    // set       queries keys warps widest use
    {FR_ISA_WGMMA, 128, 128, 8, 128, FR_FOR_MANY_BLOCKS},
    {FR_ISA_WGMMA, 128,  64, 8, 128, FR_IF_NAMED},
    {FR_ISA_WGMMA,  64,  64, 4, 128, FR_FOR_ANY_BLOCKS},
    {FR_ISA_MMA,   128,  64, 4,  64, FR_FOR_MANY_BLOCKS},
    {FR_ISA_MMA,   128,  64, 8, 128, FR_FOR_MANY_BLOCKS},
    {FR_ISA_MMA,   128,  32, 4, 128, FR_IF_NAMED},
    {FR_ISA_MMA,   128,  32, 8, 128, FR_IF_NAMED},
    {FR_ISA_MMA,    64,  64, 4, 128, FR_FOR_ANY_BLOCKS},
    {FR_ISA_MMA,    64,  32, 4, 256, FR_FOR_ANY_BLOCKS},
    {FR_ISA_MMA,    64,  16, 4, 512, FR_FOR_ANY_BLOCKS},
    {FR_ISA_MFMA,  128,  32, 4, 128, FR_IF_NAMED},
    {FR_ISA_MFMA,   64,  32, 4, 128, FR_FOR_ANY_BLOCKS},
    {FR_ISA_MFMA,   32,  16, 2, 256, FR_FOR_ANY_BLOCKS},
};
// clang-format on
const size_t fr_attention_tiling_count = FR_COUNT(fr_attention_tilings);

const char *fr_attention_tiling_name(fr_arena *arena, const fr_attention_tiling *t) {
  return fr_arena_format(arena, "attention-%s-%dx%d-w%d", fr_isa_name(t->isa), (int)t->queries,
                         (int)t->keys, (int)t->warps);
}

bool fr_attention_tiling_runs_on(const fr_attention_tiling *tiling, const fr_gpu *gpu) {
  return tiling->isa & gpu->matrix_isas && (tiling->isa != FR_ISA_WGMMA || gpu->uses_wgmma);
}

const fr_attention_tiling *fr_attention_tiling_named(fr_arena *arena, const char *name) {
  for (size_t i = 0; i < fr_attention_tiling_count; i++)
    if (strcmp(name, fr_attention_tiling_name(arena, &fr_attention_tilings[i])) == 0)
      return &fr_attention_tilings[i];
  return NULL;
}

bool fr_has_static_sizes(const fr_tiled_attention *t) {
  return fr_positions_or(t->loop->op, 0) && fr_positions_or(t->a->reduce, 0);
}

static const fr_mma *find_mma(const fr_gpu *gpu, const fr_attention *a) {
  static const fr_dtype dtypes[] = {FR_BFLOAT16, FR_FLOAT16};
  for (size_t i = 0; a->query != SIZE_MAX && i < FR_COUNT(dtypes); i++)
    if (fr_is_exactly(a->query_element, dtypes[i]) && fr_is_exactly(a->key_element, dtypes[i]) &&
        fr_is_exactly(a->value, dtypes[i]))
      return fr_find_mma(gpu->matrix_isas, dtypes[i]);
  return NULL;
}

// The lines are `counter` of the loop `lines`, and the depth is the counter of `sum`.
static fr_feed plan_feed(fr_emitter *e, const fr_tiled_attention *t, MlirValue element,
                         MlirOperation lines, size_t counter, MlirOperation sum) {
  fr_gpu_loop loads = fr_loads_behind(t->loop, element);
  fr_feed feed = {.element = element, .depth_counter = fr_argument(fr_body(sum, 0), 0)};
  feed.depth = fr_uniform_index(e, fr_operand(sum, 0));
  fr_box_add_counter(e, &feed.lines, lines, counter);
  feed.runs_along_depth = fr_traffic(e->arena, loads.accesses, sum, 0) <
                          fr_traffic(e->arena, loads.accesses, lines, counter);
  feed.run = feed.runs_along_depth ? fr_aligned_lanes(e, &loads, sum, 0, NULL)
                                   : fr_aligned_lanes(e, &loads, lines, counter, NULL);
  fr_plan_feed(&feed, t->mma);
  return feed;
}

static void plan_feeds(fr_emitter *e, fr_tiled_attention *t) {
  const fr_attention *a = t->a;
  t->feeds[FR_QUERIES] = plan_feed(e, t, a->query_element, a->parallel, a->query, a->dot);
  t->feeds[FR_KEYS] = plan_feed(e, t, a->key_element, a->dot, 0, a->reduce);
  t->feeds[FR_VALUE_ROWS] = plan_feed(e, t, a->value, a->parallel, a->column, a->reduce);
}

// Each query, key and value is copied to a row of whole boxes.
static bool suits_warpgroups(const fr_tiled_attention *t) {
  bool suits = t->a->depth % FR_BOX_COLUMNS == 0 && t->a->width % FR_BOX_COLUMNS == 0;
  for (size_t i = 0; i < FR_COUNT(t->feeds); i++)
    suits &= t->feeds[i].copied.ptr && t->feeds[i].runs_along_depth == (i == FR_QUERIES);
  return suits;
}

static bool reads_mask(const fr_tiled_attention *t) {
  return fr_loads_behind(t->loop, t->a->score).accesses.count >
         fr_loads_behind(t->loop, fr_result(t->a->dot, 0)).accesses.count;
}

// With symbolic sizes, the offsets into a mask or into the widest heads need many registers too.
static int64_t width_in_registers(const fr_tiled_attention *t) {
  const fr_attention *a = t->a;
  int64_t width = a->depth > a->width ? a->depth : a->width;
  bool is_crowded = !fr_has_static_sizes(t) && t->mma->isa == FR_ISA_MMA &&
                    (reads_mask(t) || width > WIDEST_HEAD / 2);
  return width > WIDEST_HEAD ? INT64_MAX : is_crowded ? 2 * width : width;
}

static bool can_use(const fr_tiled_attention *t, const fr_attention_tiling *tiling) {
  return fr_attention_tiling_runs_on(tiling, t->loop->gpu) &&
         width_in_registers(t) <= tiling->widest &&
         (tiling->isa != FR_ISA_WGMMA || suits_warpgroups(t)) &&
         fr_attention_shared_bytes(t->a, tiling) <= t->loop->gpu->shared_bytes;
}

// A warp with two fragments of queries has no register left for a bias, or a mask in memory.
static bool has_room_for_score(const fr_tiled_attention *t, const fr_attention_tiling *tiling) {
  return tiling->queries == tiling->warps * FR_FRAGMENT_SIDE ||
         (fr_describe_score(t->loop->arena, t->a).is_bare && !reads_mask(t));
}

static const fr_attention_tiling *choose_tiling(const fr_tiled_attention *t) {
  const fr_attention_tiling *named = t->loop->gpu->attention_tiling;
  if (named && can_use(t, named))
    return named;
  int64_t rows = fr_positions_or(t->loop->op, 0) / t->a->width;
  int64_t queries = fr_extent_or(fr_operand(t->loop->op, t->a->query), 0);
  for (size_t i = 0; i < fr_attention_tiling_count; i++) {
    const fr_attention_tiling *tiling = &fr_attention_tilings[i];
    bool has_many = rows >= ENOUGH_BLOCKS * tiling->queries && 2 * queries > tiling->queries;
    if (can_use(t, tiling) && has_room_for_score(t, tiling) &&
        (tiling->use == FR_FOR_ANY_BLOCKS || (tiling->use == FR_FOR_MANY_BLOCKS && has_many)))
      return tiling;
  }
  return NULL;
}

bool fr_schedule_attention(fr_emitter *e, const fr_gpu_loop *loop) {
  fr_attention a;
  if (!fr_match_attention(e->arena, NULL, loop->op, &a))
    return false;
  fr_tiled_attention t = {.loop = loop, .a = &a, .mma = find_mma(loop->gpu, &a)};
  if (t.mma) {
    plan_feeds(e, &t);
    t.tiling = choose_tiling(&t);
  }
  if (t.tiling) {
    t.queries = fr_uniform_index(e, fr_operand(loop->op, a.query));
    t.keys = fr_uniform_index(e, fr_operand(a.reduce, 0));
  }
  MlirValue is_tiled = {0};
  if (t.tiling && fr_require_at_least(&e->b, t.queries, FEWEST_QUERIES, &is_tiled) &&
      fr_require_at_least(&e->b, t.keys, 1, &is_tiled))
    fr_emit_attention_tiles(fr_open_choice(e, is_tiled, &e), &t);
  if (e)
    fr_emit_attention_rows(e, loop, &a);
  return true;
}
