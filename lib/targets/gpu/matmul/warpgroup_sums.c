// The main loop of a product on sm_90a. The stages and their tiles are those of sums.c.
//
// One thread has the tensor memory accelerator fill a stage, whose mbarrier ends a phase when the
// last byte is there. Each warpgroup starts its product on that stage and then waits for the one
// before, so that the tensor cores always have work. After a barrier that earlier stage is free.
#include "lib/targets/gpu/matmul/matmul.h"

enum { WARPGROUP_THREADS = 128, WARPGROUP_ROWS = 64 };

typedef struct ring {
  fr_tiled *t;
  MlirValue phases, is_leader, steps;
} ring;

static MlirValue start_of(fr_builder *b, const fr_tiled *t, const fr_tile *tile, MlirValue stage) {
  return fr_index_add(b, fr_index_scale(b, stage, fr_stage_size(t)), tile->start);
}

// A box for each panel of the tile.
static void copy_tile(fr_emitter *e, const ring *r, size_t side, MlirValue mask, MlirValue stage,
                      MlirValue depth) {
  fr_builder *b = &e->b;
  const fr_tiled *t = r->t;
  const fr_tensor_map *map = &t->maps[side];
  fr_tile tile = fr_factor_tile(b, t, side);
  MlirValue operands[FR_BOX_MAP + 1 + FR_MOST_MAP_RANK] = {mask, r->phases, stage, t->memory};
  MlirValue *coordinates = operands + FR_BOX_MAP + 1, start = start_of(b, t, &tile, stage);
  operands[FR_BOX_MAP] = map->value;
  coordinates[1] = tile.is_transposed ? depth : t->first[side];
  for (size_t i = 2; i < map->axes.rank; i++)
    coordinates[i] = fr_uniform_index(e, map->axes.counters[i]);
  for (int64_t column = 0; column < tile.columns; column += tile.panel) {
    operands[FR_BOX_TO + 1] = fr_plus(b, start, column * tile.rows);
    coordinates[0] = fr_plus(b, tile.is_transposed ? t->first[side] : depth, column);
    fr_create(b, "kernel.copy_box",
              (fr_op_spec){.operands = {operands, FR_BOX_MAP + 1 + map->axes.rank}});
  }
}

// No copy starts that no step will wait for: it could land after the block has ended.
static void fill_stage(fr_emitter *e, const ring *r, MlirValue step) {
  fr_builder *b = &e->b;
  const fr_tiled *t = r->t;
  MlirValue mask = fr_both(b, r->is_leader, fr_cmpi(b, FR_SLT, step, r->steps));
  MlirValue stage = fr_modulo(b, step, t->tiling.stages);
  int64_t bytes = fr_stage_size(t) * (int64_t)fr_dtype_size(t->mma->dtype);
  fr_create(b, "kernel.expect_bytes",
            (fr_op_spec){.operands = FR_VALUES(mask, r->phases, stage),
                         .attrs = FR_ATTRS({"bytes", fr_int_attr(b->context, bytes)})});
  MlirValue depth = fr_index_add(b, t->begin, fr_index_scale(b, step, t->tiling.depth));
  for (size_t side = 0; side < 2; side++)
    copy_tile(e, r, side, mask, stage, depth);
}

static void start_product(fr_emitter *e, const fr_tiled *t, MlirValue stage) {
  fr_builder *b = &e->b;
  MlirValue starts[2];
  MlirAttribute transposed[2];
  for (size_t side = 0; side < 2; side++) {
    fr_tile tile = fr_factor_tile(b, t, side);
    starts[side] = start_of(b, t, &tile, stage);
    transposed[side] = tile.is_transposed ? mlirUnitAttrGet(b->context) : mlirAttributeGetNull();
  }
  // A warpgroup's lines are 64 rows of the one panel or, if transposed, a panel of 64 columns.
  MlirValue group = fr_over(b, t->thread, WARPGROUP_THREADS);
  starts[FR_LHS] =
      fr_index_add(b, starts[FR_LHS], fr_index_scale(b, group, WARPGROUP_ROWS * t->tiling.depth));
  fr_update_sums(e, "kernel.warpgroup_mma",
                 FR_VALUES(t->memory, starts[FR_LHS], t->memory, starts[FR_RHS]), t->sums,
                 FR_ATTRS({"element", mlirTypeAttrGet(fr_type_of_dtype(b->context, t->mma->dtype))},
                          {"layout", fr_swizzle_attr(b->context, fr_factor_tile(b, t, 0).swizzle)},
                          {"transposed_lhs", transposed[FR_LHS]},
                          {"transposed_rhs", transposed[FR_RHS]}));
}

static void wait_for_products(fr_emitter *e, int64_t pending, fr_carried sums) {
  fr_update_sums(e, "kernel.wait_mma", FR_NO_VALUES, sums,
                 FR_ATTRS({"pending", fr_int_attr(e->b.context, pending)}));
  fr_emit_barrier(&e->b);
}

void fr_emit_warpgroup_sums(fr_emitter *e, fr_tiled *t) {
  fr_builder *b = &e->b;
  int64_t stages = t->tiling.stages;
  MlirValue zero = fr_const_index(b, 0);
  ring r = {t, .phases = fr_emit_tile_memory(b, t->matmul.loop->gpu, FR_INT64, stages)};
  r.is_leader = fr_cmpi(b, FR_EQ, t->thread, zero);
  MlirValue depth = fr_index_max(b, fr_index_sub(b, t->end, t->begin), zero);
  r.steps = fr_index_ceildiv(b, depth, t->tiling.depth);
  for (int64_t i = 0; i < stages; i++) {
    MlirValue stage = fr_const_index(b, i);
    fr_create(b, "kernel.init_phases",
              (fr_op_spec){.operands = FR_VALUES(r.is_leader, r.phases, stage)});
  }
  fr_emit_barrier(b);
  for (int64_t i = 0; i < stages - 1; i++)
    fill_stage(e, &r, fr_const_index(b, i));

  fr_emitter *each = fr_open_steps(e, zero, r.steps, fr_const_index(b, 1), t->sums);
  b = &each->b;
  MlirValue step = fr_counter_of(each), stage = fr_modulo(b, step, stages);
  MlirValue parity = fr_modulo(b, fr_over(b, step, stages), 2);
  fr_create(b, "kernel.await_phase", (fr_op_spec){.operands = FR_VALUES(r.phases, stage, parity)});
  start_product(each, t, stage);
  wait_for_products(each, 1, FR_NOTHING_CARRIED);
  fill_stage(each, &r, fr_plus(b, step, stages - 1));
  fr_close_loops(e, each, t->sums);
  wait_for_products(e, 0, t->sums);
}
