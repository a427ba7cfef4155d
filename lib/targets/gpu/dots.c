// kernel-expand-dots: spread the products of tiles over the threads of their blocks.
//
// In:  placed kernels, as kernel-normalize leaves them.
// Out: no kernel.dot or kernel.tile_positions. A product of half floats whose sizes suit the GPU's
//      tensor cores runs on them, and its factors' memory is swizzled. Any other is a loop.
#include "dialects/kernel/dots.h"
#include "dialects/graph/types.h"
#include "lib/targets/gpu/fragments.h"
#include "lib/targets/gpu/passes.h"

#include <inttypes.h>

// Who holds which sum. It ignores the factors, so all tiles of one size in a kernel agree.
typedef struct spread {
  int64_t lines[2], threads;
  size_t share;
  MlirValue thread;
  const fr_mma *mma; // whose fragments of sums the threads hold; NULL: they take turns along rows
  fr_warp warp;
  MlirValue corner[2]; // of the warp's rectangle
  size_t fragments[2]; // in that rectangle, down and across
} spread;

typedef struct expander {
  fr_arena *arena;
  const fr_gpu *gpu; // NULL on the host
  fr_map swizzles;   // by kernel.shared
} expander;

static bool number_threads(fr_builder *b, MlirOperation op, spread *s) {
  MlirOperation blocks = fr_enclosing(op, "kernel.blocks");
  int64_t wanted = s->lines[0] * s->lines[1] / (int64_t)s->share;
  s->threads = 1;
  s->thread = fr_const_index(b, 0);
  for (size_t i = FR_BLOCKS_RANK; i-- > FR_THREAD_X && s->threads <= wanted;) {
    int64_t extent = fr_extent_or(fr_operand(blocks, i), 0);
    s->threads *= extent <= wanted ? extent : 0;
    if (extent > 1)
      s->thread = fr_index_add(b, fr_index_scale(b, s->thread, extent),
                               fr_to_index(b, fr_argument(fr_body(blocks, 0), i)));
  }
  return s->threads == wanted ||
         fr_op_error(op, "needs a block of constant sizes, with %" PRId64 " threads", wanted);
}

// The squarest rectangles need the fewest loads.
static void spread_over_warps(fr_builder *b, const fr_gpu *gpu, spread *s) {
  const fr_mma *mma = fr_find_mma(gpu->matrix_isas, FR_FLOAT16);
  int64_t warps = s->threads / gpu->warp_size, best = 0, least = INT64_MAX;
  for (int64_t across = 1; mma && s->threads % gpu->warp_size == 0 && across <= warps; across++) {
    int64_t down = warps / across, loads = (s->lines[0] / down) + (s->lines[1] / across);
    if (warps % across == 0 && s->lines[0] % (down * mma->lines[0]) == 0 &&
        s->lines[1] % (across * mma->lines[1]) == 0 && loads < least) {
      best = across;
      least = loads;
    }
  }
  if (!best)
    return;
  s->mma = mma;
  s->warp.lane = fr_modulo(b, s->thread, gpu->warp_size);
  MlirValue warp = fr_over(b, s->thread, gpu->warp_size);
  for (size_t side = 0; side < 2; side++) {
    int64_t lines = s->lines[side] / (side ? best : warps / best);
    s->corner[side] = fr_index_scale(b, (side ? fr_modulo : fr_over)(b, warp, best), lines);
    s->fragments[side] = (size_t)(lines / mma->lines[side]);
  }
}

static bool find_spread(fr_builder *b, const expander *x, MlirOperation op, spread *s) {
  *s = (spread){.lines = {fr_get_int(op, "rows"), fr_get_int(op, "columns")},
                .share = fr_result_count(op) / (fr_op_is(op, "kernel.dot") ? 1 : 2)};
  if (!number_threads(b, op, s))
    return false;
  if (x->gpu)
    spread_over_warps(b, x->gpu, s);
  return true;
}

// The rows of the thread's sums, and then their columns.
static MlirValue *emit_positions(fr_builder *b, fr_arena *arena, const spread *s) {
  MlirValue *rows = FR_NEW(arena, MlirValue, 2 * s->share), *columns = rows + s->share;
  int64_t width = s->lines[1];
  fr_spot own = {0};
  if (s->mma) {
    own = fr_lane_spot(b, &s->warp, s->mma->sums, (fr_spot){s->corner[0], s->corner[1], {0, 0}});
  } else {
    own.row = fr_over(b, s->thread, width);
    own.column = fr_modulo(b, s->thread, width);
  }
  for (size_t i = 0; i < s->share; i++) {
    int64_t first = (int64_t)i * s->threads;
    if (s->mma) {
      size_t count = (size_t)fr_element_count(s->mma->sums), fragment = i / count;
      fr_place place = fr_element_place(s->mma->sums, (int64_t)(i % count));
      rows[i] = fr_plus(b, own.row,
                        place.row + ((int64_t)(fragment / s->fragments[1]) * s->mma->lines[0]));
      columns[i] = fr_plus(
          b, own.column, place.column + ((int64_t)(fragment % s->fragments[1]) * s->mma->lines[1]));
    } else if (first % width == 0) {
      rows[i] = fr_plus(b, own.row, first / width);
      columns[i] = own.column;
    } else {
      rows[i] = fr_over(b, fr_plus(b, s->thread, first), width);
      columns[i] = fr_modulo(b, fr_plus(b, s->thread, first), width);
    }
  }
  return rows;
}

static fr_dtype dtype_of(MlirOperation dot) {
  return fr_layout_of(fr_type(fr_operand(dot, 0))).dtype;
}

static fr_tile plain_tile(MlirOperation dot, size_t side) {
  int64_t lines = fr_get_int(dot, side ? "columns" : "rows"), depth = fr_get_int(dot, "depth");
  bool is_flipped = fr_get_attr(dot, side ? "rhs_transposed" : "lhs_transposed").ptr;
  fr_tile tile = {.memory = fr_operand(dot, side), .is_transposed = is_flipped != (side == FR_RHS)};
  tile.rows = tile.is_transposed ? depth : lines;
  tile.columns = tile.panel = tile.is_transposed ? lines : depth;
  return tile;
}

static MlirValue load_element(fr_builder *b, MlirOperation dot, size_t side, MlirValue line,
                              MlirValue depth) {
  fr_tile tile = plain_tile(dot, side);
  fr_spot spot = {tile.is_transposed ? depth : line, tile.is_transposed ? line : depth, {0, 0}};
  MlirValue value = fr_load_from_tile(b, &tile, spot, fr_type_of_dtype(b->context, dtype_of(dot)));
  return dtype_of(dot) == FR_FLOAT32
             ? value
             : fr_emit(b, "arith.extf", mlirF32TypeGet(b->context), FR_VALUES(value));
}

static fr_values sums_before(fr_arena *arena, MlirOperation dot) {
  fr_values operands = fr_operands_of(arena, dot);
  return (fr_values){operands.items + FR_DOT_SUMS, operands.count - FR_DOT_SUMS};
}

static void expand_to_loop(fr_builder *b, fr_arena *arena, MlirOperation dot, const spread *s) {
  MlirValue *positions = emit_positions(b, arena, s), *sums = FR_NEW(arena, MlirValue, s->share);
  MlirValue zero = fr_const_index(b, 0), depth = fr_const_index(b, fr_get_int(dot, "depth"));
  fr_loop loop = fr_for(b, zero, depth, fr_const_index(b, 1), sums_before(arena, dot));
  for (size_t i = 0; i < s->share; i++) {
    MlirValue x = load_element(&loop.body, dot, FR_LHS, positions[i], loop.index);
    MlirValue y = load_element(&loop.body, dot, FR_RHS, positions[s->share + i], loop.index);
    sums[i] =
        fr_emit(&loop.body, "math.fma", fr_type(x), FR_VALUES(x, y, fr_loop_carried(&loop, i)));
  }
  fr_yield(&loop.body, (fr_values){sums, s->share});
  for (size_t i = 0; i < s->share; i++)
    sums[i] = fr_result(loop.op, i);
  fr_replace(b, dot, (fr_values){sums, s->share});
}

// False if something uses the memory in a way that a swizzle would break.
static bool collect_accesses(fr_arena *arena, MlirValue memory, fr_op_list *accesses) {
  FR_FOR_EACH_USE(use, memory) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    fr_access access;
    if (fr_match_access(user, &access) && access.offset.ptr &&
        !mlirTypeIsAVector(fr_type(access.stored.ptr ? access.stored : fr_result(user, 0))))
      FR_PUSH(arena, *accesses, user);
    else if (fr_is_alias(user) ? fr_layout_of(fr_type(fr_result(user, 0))).dtype !=
                                         fr_layout_of(fr_type(memory)).dtype ||
                                     !collect_accesses(arena, fr_result(user, 0), accesses)
                               : !fr_op_is(user, "kernel.dot") && !fr_op_is(user, "kernel.dim"))
      return false;
  }
  return true;
}

// Rows stay whole, so that an access out of bounds stays one.
static fr_swizzle swizzle_memory(fr_arena *arena, const fr_mma *mma, const fr_tile *tile) {
  fr_op_list accesses = {0};
  MlirValue memory = fr_buffer_source(tile->memory);
  if (memory.ptr != tile->memory.ptr) {
    fr_buffer_layout whole = fr_layout_of(fr_type(memory));
    if (fr_static_count(&whole) != tile->rows * tile->columns)
      return (fr_swizzle){0};
  }
  fr_tile plan = fr_plan_tile(mma, tile->rows, tile->columns, false);
  fr_swizzle swizzle = plan.swizzle;
  swizzle.shift += __builtin_ctzll((uint64_t)(tile->columns / plan.panel));
  enum { LONGEST_SHIFT = 7 };
  if (!swizzle.bits || swizzle.shift > LONGEST_SHIFT || !collect_accesses(arena, memory, &accesses))
    return (fr_swizzle){0};
  for (size_t i = 0; i < accesses.count; i++) {
    fr_builder b = fr_builder_before(accesses.items[i]);
    fr_access access = fr_access_of(accesses.items[i]);
    MlirValue offset = fr_to_index(&b, access.offset);
    mlirOperationSetOperand(
        accesses.items[i], (intptr_t)access.first_index,
        fr_emit_with(&b, "kernel.swizzle", fr_type(offset), FR_VALUES(offset),
                     FR_ATTRS({"layout", fr_swizzle_attr(b.context, swizzle)})));
  }
  return swizzle;
}

static fr_tile swizzled_tile(expander *x, const fr_mma *mma, MlirOperation dot, size_t side) {
  fr_tile tile = plain_tile(dot, side);
  const void *key = fr_buffer_source(tile.memory).ptr;
  const fr_swizzle *known = fr_map_get(&x->swizzles, key);
  tile.swizzle = known ? *known : swizzle_memory(x->arena, mma, &tile);
  fr_map_put(x->arena, &x->swizzles, key,
             fr_arena_copy(x->arena, &tile.swizzle, sizeof tile.swizzle));
  return tile;
}

static void expand_to_fragments(fr_builder *b, expander *x, MlirOperation dot, spread *s) {
  const fr_mma *mma = s->warp.mma = fr_find_mma(x->gpu->matrix_isas, dtype_of(dot));
  size_t count = (size_t)fr_element_count(mma->sums);
  MlirValue *sums = FR_NEW(x->arena, MlirValue, s->share / count), *factors[2];
  fr_values before = sums_before(x->arena, dot);
  for (size_t i = 0; i < s->share / count; i++)
    sums[i] = fr_emit(b, "vector.from_elements", fr_sums_type(b->context, mma),
                      (fr_values){before.items + (i * count), count});
  fr_tile tiles[2];
  for (size_t side = 0; side < 2; side++) {
    tiles[side] = swizzled_tile(x, mma, dot, side);
    factors[side] = FR_NEW(x->arena, MlirValue, s->fragments[side]);
  }
  MlirValue zero = fr_const_index(b, 0), *after = FR_NEW(x->arena, MlirValue, s->share);
  for (int64_t depth = 0; depth < fr_get_int(dot, "depth"); depth += mma->depth) {
    for (size_t side = 0; side < 2; side++)
      fr_load_fragments(b, &s->warp, side, &tiles[side],
                        (fr_spot){s->corner[side], zero, {0, (int32_t)depth}}, s->fragments[side],
                        factors[side]);
    fr_multiply_fragments(b, mma, (fr_values){factors[0], s->fragments[0]},
                          (fr_values){factors[1], s->fragments[1]}, sums);
  }
  for (size_t i = 0; i < s->share; i++)
    after[i] = fr_lane_at(b, sums[i / count], (int64_t)(i % count));
  fr_replace(b, dot, (fr_values){after, s->share});
}

// Loops come first, so that their loads are swizzled with the kernel's own accesses.
static bool expand_in(expander *x, MlirOperation kernel) {
  fr_op_list ops = fr_collect_ops(x->arena, kernel, NULL), on_tensor_cores = {0};
  FR_ARRAY(spread) spreads = {0};
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!fr_op_is(op, "kernel.dot") && !fr_op_is(op, "kernel.tile_positions"))
      continue;
    fr_builder b = fr_builder_before(op);
    spread s;
    if (!find_spread(&b, x, op, &s))
      return false;
    if (!fr_op_is(op, "kernel.dot")) {
      fr_replace(&b, op, (fr_values){emit_positions(&b, x->arena, &s), 2 * s.share});
    } else if (s.mma && fr_dtype_is_half(dtype_of(op)) &&
               fr_get_int(op, "depth") % s.mma->depth == 0) {
      FR_PUSH(x->arena, on_tensor_cores, op);
      FR_PUSH(x->arena, spreads, s);
    } else {
      expand_to_loop(&b, x->arena, op, &s);
    }
  }
  for (size_t i = 0; i < spreads.count; i++) {
    fr_builder b = fr_builder_before(on_tensor_cores.items[i]);
    expand_to_fragments(&b, x, on_tensor_cores.items[i], &spreads.items[i]);
  }
  return true;
}

static bool run(MlirOperation module, const fr_options *options) {
  fr_arena arena = {0};
  fr_gpu gpu = {0};
  bool expanded = true;
  FR_FOR_EACH_OP(kernel, fr_body(module, 0)) {
    if (!expanded || !fr_op_is(kernel, "kernel.func"))
      continue;
    expander x = {.arena = &arena, .gpu = fr_device_of(kernel) == FR_ON_HOST ? NULL : &gpu};
    expanded = (!x.gpu || gpu.name || fr_gpu_from_options(&arena, module, options, &gpu)) &&
               expand_in(&x, kernel);
  }
  fr_arena_release(&arena);
  return expanded;
}

const fr_pass_def fr_expand_dots = {
    .flag = "kernel-expand-dots",
    .summary = "Spread products of tiles over a block's threads, and its GPU's tensor cores",
    .depends = "kernel, arith, math, scf, vector",
    .options = (const fr_option_def[]){FR_GPU_TARGET_OPTION("sm_80"), {0}},
    .run = run,
};
