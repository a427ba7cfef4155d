// A loop that stores along one counter and loads along another works in square tiles. Threads read
// a tile in the order of the loads, and take it from shared memory in the order of the stores.
#include "lib/targets/gpu/schedule.h"

#include <math.h>

enum {
  SIDE = 32,
  PITCH = SIDE + 1, // so that a column of the tile is in 32 banks
  SHORTEST = 8,
  MOST_TILES = 4,
};

typedef struct transpose {
  const fr_gpu_loop *loop;
  size_t counters[2]; // along which the loads lie, and the stores
  MlirOperation loads[MOST_TILES];
  MlirValue tiles[MOST_TILES], starts[2];
  size_t count;
} transpose;

enum { LOADING, STORING };

// Whether it can be computed out of turn.
static bool is_arithmetic(MlirValue value, MlirOperation loop, int *budget) {
  MlirOperation op = fr_definer(value);
  if (!op.ptr || !fr_is_inside(op, loop))
    return true;
  if (fr_op_is(op, "kernel.load") || (*budget)-- < 0)
    return false;
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (!is_arithmetic(fr_operand(op, i), loop, budget))
      return false;
  return true;
}

static void find_loads(transpose *t, const fr_estimate *storing, size_t counter) {
  const fr_gpu_loop *loop = t->loop;
  fr_estimate loading = fr_strides_along(loop->arena, loop->op, counter);
  t->counters[LOADING] = counter;
  for (size_t i = 0; i < loop->accesses.count && t->count < MOST_TILES; i++) {
    fr_access access = fr_access_of(loop->accesses.items[i]);
    int64_t across = fr_stride_in(storing, access.offset);
    int budget = 256;
    if (!access.stored.ptr && fr_stride_in(&loading, access.offset) == 1 &&
        (across > 1 || across < -1) && !fr_is_stored(loop, access.buffer) &&
        is_arithmetic(access.offset, loop->op, &budget) &&
        (!access.mask.ptr || is_arithmetic(access.mask, loop->op, &budget)))
      t->loads[t->count++] = loop->accesses.items[i];
  }
}

// Opens a thread's share of the tile, with x along the counter of `side`. *place is in the tile.
static fr_emitter *open_side(const transpose *t, const fr_launched *blocks, size_t side,
                             MlirValue *place) {
  fr_builder *b = &blocks->body->b;
  MlirValue end = fr_const_index(b, SIDE), step = fr_const_index(b, FR_BLOCK_THREADS / SIDE);
  fr_emitter *e = fr_open_steps(blocks->body, fr_const_index(b, 0), end, step, FR_NOTHING_CARRIED);
  b = &e->b;
  MlirValue within[2], inside = {0};
  within[side] = blocks->x;
  within[!side] =
      fr_index_min(b, fr_index_add(b, fr_counter_of(e), blocks->y), fr_const_index(b, SIDE - 1));
  for (size_t i = 0; i < 2; i++) {
    MlirValue position = fr_index_add(b, t->starts[i], within[i]);
    MlirValue extent = fr_uniform_index(e, fr_operand(t->loop->op, t->counters[i]));
    fr_bind_uniform(e, fr_argument(fr_body(t->loop->op, 0), t->counters[i]), position);
    if (fr_extent_or(extent, 1) % SIDE)
      inside = fr_both(b, inside, fr_cmpi(b, FR_SLT, position, extent));
  }
  *place = fr_index_add(b, fr_index_scale(b, within[STORING], PITCH), within[LOADING]);
  return fr_open_if(e, inside);
}

// Half floats wait as their bits.
static MlirType tile_type(MlirOperation load) {
  MlirType type = fr_type(fr_result(load, 0));
  bool is_half = mlirTypeIsAF16(type) || mlirTypeIsABF16(type);
  return is_half ? mlirIntegerTypeGet(mlirTypeGetContext(type), 16) : type;
}

static void emit_tiles(fr_emitter *e, transpose *t) {
  MlirOperation op = t->loop->op;
  fr_box box = {0};
  for (size_t i = 0; i < t->loop->rank; i++)
    if (i != t->counters[LOADING] && i != t->counters[STORING])
      fr_box_add_counter(e, &box, op, i);
  for (size_t i = 0; i < 2; i++) {
    fr_box side = {0};
    fr_box_add_counter(e, &side, op, t->counters[i]);
    fr_box_add(e, &box, (MlirValue){0}, fr_index_ceildiv(&e->b, side.extents[0], SIDE));
  }
  MlirValue count = fr_box_count(&e->b, &box), width = fr_const_index(&e->b, SIDE);
  fr_launched blocks = fr_open_blocks(e, count, (MlirValue){0}, width,
                                      fr_const_index(&e->b, FR_BLOCK_THREADS / SIDE));
  fr_builder *b = &blocks.body->b;
  MlirValue positions[FR_MAX_RANK + 1], place, none = {0};
  fr_enter_box(blocks.body, &box, blocks.number, positions);
  for (size_t i = 0; i < 2; i++)
    t->starts[i] = fr_index_scale(b, positions[box.rank - 2 + i], SIDE);
  for (size_t i = 0; i < t->count; i++)
    t->tiles[i] = fr_emit_memory(b, "kernel.shared", tile_type(t->loads[i]), (int64_t)SIDE * PITCH);

  fr_emitter *side = open_side(t, &blocks, LOADING, &place);
  for (size_t i = 0; i < t->count; i++) {
    MlirValue value = fr_in_all_lanes(side, fr_result(t->loads[i], 0));
    fr_kernel_store(&side->b, fr_bitcast(&side->b, value, tile_type(t->loads[i])), t->tiles[i],
                    place, none);
  }
  fr_close_loops(blocks.body, side, FR_NOTHING_CARRIED);
  fr_emit_barrier(b);
  side = open_side(t, &blocks, STORING, &place);
  for (size_t i = 0; i < t->count; i++) {
    MlirValue result = fr_result(t->loads[i], 0);
    MlirValue value = fr_kernel_load(&side->b, tile_type(t->loads[i]), t->tiles[i], place, none);
    fr_bind_uniform(side, result, fr_bitcast(&side->b, value, fr_type(result)));
  }
  fr_emit_block(side, fr_body(op, 0));
  fr_close_loops(blocks.body, side, FR_NOTHING_CARRIED);
  fr_close_blocks(&blocks);
}

bool fr_schedule_transpose(fr_emitter *e, const fr_gpu_loop *loop) {
  if (loop->rank < 2)
    return false;
  FR_FOR_EACH_OP(op, fr_body(loop->op, 0)) {
    if (mlirOperationGetNumRegions(op))
      return false;
  }
  fr_op_list stores = {0};
  for (size_t i = 0; i < loop->accesses.count; i++)
    if (fr_access_of(loop->accesses.items[i]).stored.ptr)
      FR_PUSH(e->arena, stores, loop->accesses.items[i]);
  size_t stored_along = fr_fastest_counter(e->arena, stores, loop->op);
  transpose t = {.loop = loop, .counters[STORING] = stored_along};
  fr_estimate storing = fr_strides_along(e->arena, loop->op, stored_along);
  if (!isfinite(storing.cycles) ||
      fr_extent_or(fr_operand(loop->op, stored_along), SHORTEST) < SHORTEST)
    return false;
  for (size_t i = 0; i < loop->rank && !t.count; i++)
    if (i != stored_along && fr_extent_or(fr_operand(loop->op, i), SHORTEST) >= SHORTEST)
      find_loads(&t, &storing, i);
  if (t.count)
    emit_tiles(e, &t);
  return t.count;
}
