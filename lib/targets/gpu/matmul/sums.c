// The main loop of a product on a warp's tensor cores.
//
// The factors' tiles pass through a ring of stages in shared memory. A step multiplies one stage,
// in slices as deep as the instruction, and refills the stage of the step before. Each slice is
// read while the one before it is multiplied, so the step's one barrier comes before its last.
#include "lib/targets/gpu/matmul/matmul.h"

#include <string.h>

int64_t fr_stage_size(const fr_tiled *t) {
  return (t->tiling.lines[0] + t->tiling.lines[1]) * t->tiling.depth;
}

fr_tile fr_factor_tile(fr_builder *b, const fr_tiled *t, size_t side) {
  fr_tile tile = fr_plan_tile(t->mma, t->tiling.lines[side], t->tiling.depth,
                              !t->feeds[side].runs_along_depth);
  tile.memory = t->memory;
  tile.start = fr_const_index(b, side == FR_RHS ? t->tiling.lines[FR_LHS] * t->tiling.depth : 0);
  return tile;
}

static void start_fetches(fr_builder *b, fr_tiled *t, MlirValue begin, MlirValue stage) {
  for (size_t side = 0; side < 2; side++)
    fr_start_fetch(b, &t->feeds[side], begin, t->end, stage);
  fr_commit_copies(b, t->mma);
}

static void finish_fetches(fr_builder *b, const fr_tiled *t, MlirValue stage) {
  for (size_t side = 0; side < 2; side++)
    fr_finish_fetch(b, &t->feeds[side], stage);
}

static void await_next_stage(fr_builder *b, const fr_tiled *t) {
  fr_wait_for_copies(b, t->mma, t->tiling.stages - 2);
  fr_emit_barrier(b);
}

// The fragments of the left factor, then of the right.
static void load_slice(fr_builder *b, const fr_tiled *t, MlirValue stage, int64_t depth,
                       MlirValue *slice) {
  for (size_t side = 0; side < 2; slice += t->fragments[side++]) {
    fr_tile tile = t->feeds[side].tile;
    tile.start = fr_index_add(b, stage, tile.start);
    fr_spot corner = {t->corner[side], fr_const_index(b, 0), {0, (int32_t)depth}};
    fr_load_fragments(b, &t->warp, side, &tile, corner, t->fragments[side], slice);
  }
}

// What the loop carries. Stages are offsets into the memory.
enum { STAGE, EARLIER_STAGE, SLICE };

static void emit_step(fr_emitter *e, fr_tiled *t, MlirValue *state, MlirValue *sums) {
  fr_builder *b = &e->b;
  size_t down = t->fragments[FR_LHS], across = t->fragments[FR_RHS];
  int64_t size = fr_stage_size(t), stages = t->tiling.stages, depth = t->tiling.depth;
  MlirValue begin = fr_counter_of(e), *slice = state + SLICE, stage = state[STAGE];
  MlirValue *next = FR_NEW(e->arena, MlirValue, down + across);
  // The range analysis can follow a remainder, but not a choice.
  MlirValue after = fr_modulo(b, fr_plus(b, stage, size), stages * size);
  for (int64_t k = t->mma->depth; k <= depth; k += t->mma->depth) {
    if (k == depth) {
      finish_fetches(b, t, state[EARLIER_STAGE]);
      await_next_stage(b, t);
    }
    load_slice(b, t, k == depth ? after : stage, k % depth, next);
    if (k == t->mma->depth)
      start_fetches(b, t, fr_plus(b, begin, (stages - 1) * depth), state[EARLIER_STAGE]);
    fr_multiply_fragments(b, t->mma, (fr_values){slice, down}, (fr_values){slice + down, across},
                          sums);
    memcpy(slice, next, (down + across) * sizeof *next);
  }
  state[EARLIER_STAGE] = stage;
  state[STAGE] = after;
}

void fr_emit_sums(fr_emitter *e, fr_tiled *t) {
  fr_builder *b = &e->b;
  const fr_tiling *tiling = &t->tiling;
  for (size_t side = 0; side < 2; side++)
    fr_open_feed(e, &t->feeds[side], fr_factor_tile(b, t, side), t->first[side], t->thread,
                 fr_tiling_threads(t));
  for (int64_t i = 0; i < tiling->stages - 1; i++) {
    MlirValue stage = fr_const_index(b, i * fr_stage_size(t));
    start_fetches(b, t, fr_plus(b, t->begin, i * tiling->depth), stage);
    finish_fetches(b, t, stage);
  }
  await_next_stage(b, t);

  size_t first_sum = SLICE + t->fragments[FR_LHS] + t->fragments[FR_RHS];
  fr_carried state = {FR_NEW(e->arena, MlirValue, first_sum + t->sums.count),
                      first_sum + t->sums.count};
  state.items[STAGE] = fr_const_index(b, 0);
  state.items[EARLIER_STAGE] = fr_const_index(b, (tiling->stages - 1) * fr_stage_size(t));
  load_slice(b, t, state.items[STAGE], 0, state.items + SLICE);
  t->sums.items =
      memcpy(state.items + first_sum, t->sums.items, t->sums.count * sizeof *state.items);
  fr_emitter *step = fr_open_steps(e, t->begin, t->end, fr_const_index(b, tiling->depth), state);
  emit_step(step, t, state.items, t->sums.items);
  fr_close_loops(e, step, state);
  fr_wait_for_copies(b, t->mma, 0);
  fr_emit_barrier(b);
}
