// The variants of a product on tensor cores: how wide its accesses are, and which tiling it gets.
// What depends on symbolic sizes is a choice that the host makes.
#include "lib/targets/gpu/matmul/matmul.h"

enum { SHALLOWEST = 8 };

const fr_mma *fr_mma_for_matmul(const fr_matmul *m) {
  static const fr_dtype dtypes[] = {FR_BFLOAT16, FR_FLOAT16, FR_FLOAT32};
  const fr_gpu *gpu = m->loop->gpu;
  if (fr_extent_or(m->depth, SHALLOWEST) < SHALLOWEST)
    return NULL;
  for (size_t i = 0; i < FR_COUNT(dtypes); i++)
    if (fr_is_exactly(m->product.lhs, dtypes[i]) && fr_is_exactly(m->product.rhs, dtypes[i]) &&
        (dtypes[i] != FR_FLOAT32 || gpu->uses_tf32))
      return fr_find_mma(gpu->matrix_isas, dtypes[i]);
  return NULL;
}

static void plan_feed(fr_emitter *e, fr_tiled *t, size_t side, MlirValue *condition) {
  const fr_matmul *m = &t->matmul;
  const fr_factor *f = &m->factors[side];
  unsigned run = f->runs_along_depth
                     ? fr_aligned_lanes(e, &f->loads, m->product.reduce, 0, condition)
                     : fr_aligned_lanes(e, &f->loads, m->loop->op, f->last_counter, condition);
  t->feeds[side] = (fr_feed){.element = f->element,
                             .depth_counter = fr_depth_counter(&m->product),
                             .lines = f->lines,
                             .depth = m->depth,
                             .runs_along_depth = f->runs_along_depth,
                             .run = run};
  fr_plan_feed(&t->feeds[side], t->mma);
}

// Threads run along the columns of the result, so a result that is stored transposed has its
// factors exchanged.
static void plan_results(fr_emitter *e, fr_tiled *t) {
  fr_matmul *m = &t->matmul;
  fr_gpu_loop rest = fr_accesses_outside(m->loop, m->product.reduce);
  fr_factor left = m->factors[FR_LHS];
  if (left.last_counter != SIZE_MAX &&
      fr_traffic(e->arena, rest.accesses, rest.op, left.last_counter) <
          fr_traffic(e->arena, rest.accesses, rest.op, m->product.column)) {
    m->factors[FR_LHS] = m->factors[FR_RHS];
    m->factors[FR_RHS] = left;
  }
  size_t column = m->factors[FR_RHS].last_counter;
  t->lanes = fr_aligned_lanes(e, &rest, rest.op, column, NULL);
  t->wide_lanes = fr_aligned_lanes(e, &rest, rest.op, column, &t->is_wide);
}

static bool can_use(const fr_tiled *t, const fr_tiling *tiling) {
  bool gathers = false;
  for (size_t side = 0; side < 2; side++)
    gathers |= t->feeds[side].run < fr_full_run(t->mma);
  return fr_tiling_runs_on(tiling, t->matmul.loop->gpu) && tiling->gathers == gathers;
}

// A box has rows along one axis, so the other counters of the rows become batches.
static void keep_last_counter(fr_tiled *t, size_t side) {
  fr_factor *f = &t->matmul.factors[side];
  fr_box *batches = &t->matmul.batches, *lines = &f->lines;
  if (lines->rank < 2)
    return;
  for (size_t i = 0; i + 1 < lines->rank; i++, batches->rank++) {
    batches->counters[batches->rank] = lines->counters[i];
    batches->extents[batches->rank] = lines->extents[i];
  }
  f->count = lines->extents[lines->rank - 1];
  t->feeds[side].lines = *lines =
      (fr_box){.rank = 1, .counters = {lines->counters[lines->rank - 1]}, .extents = {f->count}};
}

static MlirValue count_tiles(fr_builder *b, fr_tiled *t, const fr_tiling *tiling) {
  t->tiling = *tiling;
  t->tiling.depth = tiling->depth * 2 / (int64_t)fr_dtype_size(t->mma->dtype);
  MlirValue count = fr_box_count(b, &t->matmul.batches);
  for (size_t side = 0; side < 2; side++) {
    t->tiles[side] = fr_index_ceildiv(b, t->matmul.factors[side].count, tiling->lines[side]);
    count = fr_index_mul(b, count, t->tiles[side]);
  }
  return count;
}

// False if it never does. A large tile must be more than half full, and many must be needed.
static bool suits(fr_builder *b, const fr_tiled *t, MlirValue count, MlirValue *condition) {
  const fr_tiling *tiling = &t->tiling;
  const fr_factor *factors = t->matmul.factors;
  if (tiling->most_rows &&
      !fr_require_at_most(b, factors[FR_LHS].count, tiling->most_rows, condition))
    return false;
  for (size_t side = 0; tiling->fewest_tiles && side < 2; side++)
    if (!fr_require_at_least(b, factors[side].count, tiling->lines[side] / 2 + 1, condition))
      return false;
  return !tiling->fewest_tiles || (fr_require_at_least(b, count, tiling->fewest_tiles, condition) &&
                                   fr_require_at_most(b, count, FR_MOST_BLOCKS, condition));
}

// Gives the emitter for the sizes that it leaves to later tilings; NULL if there are none.
static fr_emitter *try_tiling(fr_emitter *e, fr_tiled t, const fr_tiling *tiling,
                              bool is_requested) {
  if (!can_use(&t, tiling))
    return e;
  for (size_t side = 0; tiling->isa == FR_ISA_WGMMA && side < 2; side++)
    keep_last_counter(&t, side);
  MlirValue count = count_tiles(&e->b, &t, tiling), condition = {0};
  if (is_requested ? !fr_require_at_most(&e->b, count, FR_MOST_BLOCKS, &condition)
                   : tiling->use == FR_ON_REQUEST || !suits(&e->b, &t, count, &condition) ||
                         (condition.ptr && tiling->use != FR_FOR_ANY_SIZES))
    return e;
  for (size_t side = 0; tiling->isa == FR_ISA_WGMMA && side < 2; side++)
    if (!fr_plan_tensor_map(e, &t, side, &condition))
      return e;
  fr_emitter *otherwise, *chosen = fr_open_choice(e, condition, &otherwise);
  fr_emit_tiles(chosen, &t, is_requested || tiling->fewest_tiles);
  return otherwise;
}

static void emit_tilings(fr_emitter *e, const fr_tiled *t) {
  const fr_tiling *requested = t->matmul.loop->gpu->tiling;
  if (requested)
    e = try_tiling(e, *t, requested, true);
  for (size_t i = 0; e && i < fr_tiling_count; i++)
    e = try_tiling(e, *t, &fr_tilings[i], false);
}

void fr_emit_tensor_matmul(fr_emitter *e, const fr_matmul *matmul, const fr_mma *mma) {
  fr_tiled t = {.matmul = *matmul, .mma = mma};
  plan_results(e, &t);
  MlirValue are_aligned = {0};
  for (size_t side = 0; side < 2; side++)
    plan_feed(e, &t, side, &are_aligned);
  fr_emitter *otherwise, *aligned = fr_open_choice(e, are_aligned, &otherwise);
  emit_tilings(aligned, &t);
  if (!otherwise)
    return;
  for (size_t side = 0; side < 2; side++)
    plan_feed(otherwise, &t, side, NULL);
  emit_tilings(otherwise, &t);
}
