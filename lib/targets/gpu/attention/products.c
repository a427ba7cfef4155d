// Attention's two products: by each warp, or on sm_90a by four together, which read shared memory
// themselves. The sums have the same layout either way.
#include "lib/targets/gpu/attention/tiles.h"

// A feed advances along its depth, so that of the keys has them as its depth. As a factor, they are
// the lines.
static fr_tile factor_in(fr_builder *b, const fr_attending *k, size_t which, MlirValue stage) {
  fr_tile tile = k->t.feeds[which].tile;
  tile.start = fr_index_add(b, stage, tile.start);
  tile.is_transposed ^= which == FR_KEYS;
  return tile;
}

static void load_queries(fr_builder *b, const fr_attending *k, int64_t depth, MlirValue *out) {
  fr_load_fragments(b, &k->warp, FR_LHS, &k->t.feeds[FR_QUERIES].tile,
                    fr_spot_plus(k->corner, 0, depth), k->down, out);
}

void fr_hold_queries(fr_emitter *e, fr_attending *k) {
  enum { MOST_HELD_FRAGMENTS = 8 };
  fr_builder *b = &e->b;
  size_t count = k->down * (size_t)k->depth / FR_FRAGMENT_SIDE;
  // With symbolic sizes, offsets need some of the registers.
  if (count > MOST_HELD_FRAGMENTS / (fr_has_static_sizes(&k->t) ? 1 : 2) ||
      k->t.tiling->isa == FR_ISA_WGMMA)
    return;
  fr_wait_for_copies(b, k->t.mma, 0);
  fr_emit_barrier(b);
  k->held_queries = FR_NEW(e->arena, MlirValue, count);
  for (int64_t depth = 0; depth < k->depth; depth += FR_FRAGMENT_SIDE)
    load_queries(b, k, depth, k->held_queries + ((size_t)depth / FR_FRAGMENT_SIDE * k->down));
}

static fr_attrs warpgroup_attrs(fr_emitter *e, const fr_attending *k) {
  MlirContext context = e->b.context;
  fr_attrs attrs =
      FR_ATTRS({"element", mlirTypeAttrGet(fr_type_of_dtype(context, k->t.mma->dtype))},
               {"layout", fr_swizzle_attr(context, FR_BOX_SWIZZLE)});
  attrs.items = fr_arena_copy(e->arena, attrs.items, attrs.count * sizeof *attrs.items);
  return attrs;
}

static void wait_for_warpgroup(fr_emitter *e, fr_carried sums) {
  fr_update_sums(e, "kernel.wait_mma", FR_NO_VALUES, sums,
                 FR_ATTRS({"pending", fr_int_attr(e->b.context, 0)}));
}

// A product for each panel of the depth.
static void multiply_in_warpgroup(fr_emitter *e, const fr_attending *k, const fr_tile *keys,
                                  fr_carried products) {
  enum { GROUP_THREADS = 128, GROUP_ROWS = 64 };
  fr_builder *b = &e->b;
  const fr_tile *queries = &k->t.feeds[FR_QUERIES].tile;
  MlirValue own =
      fr_index_scale(b, fr_over(b, k->thread, GROUP_THREADS), GROUP_ROWS * queries->panel);
  own = fr_index_add(b, own, queries->start);
  for (int64_t depth = 0; depth < k->depth; depth += FR_BOX_COLUMNS) {
    MlirValue lhs = fr_plus(b, own, depth * queries->rows);
    MlirValue rhs = fr_plus(b, keys->start, depth * keys->rows);
    fr_update_sums(e, "kernel.warpgroup_mma", FR_VALUES(k->memory, lhs, k->memory, rhs), products,
                   warpgroup_attrs(e, k));
  }
  wait_for_warpgroup(e, products);
}

static void add_in_warpgroup(fr_emitter *e, const fr_attending *k, const fr_tile *values,
                             const MlirValue *weights) {
  fr_value_list inputs = {0};
  FR_PUSH(e->arena, inputs, k->memory);
  FR_PUSH(e->arena, inputs, values->start);
  for (int64_t key = 0; key < k->t.tiling->keys; key += FR_FRAGMENT_SIDE)
    FR_PUSH(e->arena, inputs, fr_sums_as_lhs(&e->b, k->t.mma, weights + fr_fragments_in(k, key)));
  fr_carried sums = {k->state.items, fr_fragments_in(k, k->width)};
  fr_update_sums(e, "kernel.warpgroup_mma_held", (fr_values){inputs.items, inputs.count}, sums,
                 warpgroup_attrs(e, k));
  wait_for_warpgroup(e, sums);
}

static fr_spot at_depth(fr_builder *b, int64_t depth) {
  MlirValue zero = fr_const_index(b, 0);
  return fr_spot_plus((fr_spot){zero, zero, {0, 0}}, 0, depth);
}

MlirValue *fr_multiply_keys(fr_emitter *e, const fr_attending *k, MlirValue stage) {
  fr_builder *b = &e->b;
  size_t across = fr_fragments_in(k, k->t.tiling->keys);
  MlirValue *products = FR_NEW(e->arena, MlirValue, k->down * across);
  MlirValue *keys = FR_NEW(e->arena, MlirValue, across + k->down), *queries = keys + across;
  MlirValue zero = fr_const_float(b, fr_sums_type(b->context, k->t.mma), 0);
  for (size_t i = 0; i < k->down * across; i++)
    products[i] = zero;
  fr_tile tile = factor_in(b, k, FR_KEYS, stage);
  if (k->t.tiling->isa == FR_ISA_WGMMA) {
    multiply_in_warpgroup(e, k, &tile, (fr_carried){products, across});
    return products;
  }
  for (int64_t depth = 0; depth < k->depth; depth += FR_FRAGMENT_SIDE) {
    if (k->held_queries)
      queries = k->held_queries + ((size_t)depth / FR_FRAGMENT_SIDE * k->down);
    else
      load_queries(b, k, depth, queries);
    fr_load_fragments(b, &k->warp, FR_RHS, &tile, at_depth(b, depth), across, keys);
    fr_multiply_fragments(b, k->t.mma, (fr_values){queries, k->down}, (fr_values){keys, across},
                          products);
  }
  return products;
}

void fr_add_values(fr_emitter *e, const fr_attending *k, MlirValue stage,
                   const MlirValue *weights) {
  fr_builder *b = &e->b;
  size_t across = fr_fragments_in(k, k->width), pitch = fr_fragments_in(k, k->t.tiling->keys);
  MlirValue *values = FR_NEW(e->arena, MlirValue, across + k->down), *left = values + across;
  fr_tile tile = factor_in(b, k, FR_VALUE_ROWS, stage);
  if (k->t.tiling->isa == FR_ISA_WGMMA) {
    add_in_warpgroup(e, k, &tile, weights);
    return;
  }
  for (int64_t key = 0; key < k->t.tiling->keys; key += FR_FRAGMENT_SIDE) {
    for (size_t down = 0; down < k->down; down++)
      left[down] = fr_sums_as_lhs(b, k->t.mma, weights + (down * pitch) + fr_fragments_in(k, key));
    fr_load_fragments(b, &k->warp, FR_RHS, &tile, at_depth(b, key), across, values);
    fr_multiply_fragments(b, k->t.mma, (fr_values){left, k->down}, (fr_values){values, across},
                          k->state.items);
  }
}
