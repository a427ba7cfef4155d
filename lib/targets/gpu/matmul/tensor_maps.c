// Describing a factor to the tensor memory accelerator. That takes a plain load whose offset is a
// sum of counters times strides, with 16 bytes dividing all but the first.
#include "lib/targets/gpu/matmul/matmul.h"

#define LONGEST_AXIS (INT32_MAX - 4096) // coordinates, which run some tiles past it, have 32 bits
#define LONGEST_STRIDE (INT64_C(1) << 38)

enum { DEEPEST = 32, NOT_AFFINE = 2 };

// Its degree as a polynomial in the loop's counters, or in `counter` alone if that is not null.
static int degree_of(MlirOperation loop, MlirValue value, MlirValue counter, int depth) {
  value = fr_without_rebinds(value);
  MlirOperation op = fr_definer(value);
  if (!fr_is_defined_inside(value, loop) || fr_op_is(op, "arith.constant"))
    return 0;
  if (!op.ptr)
    return !counter.ptr || value.ptr == counter.ptr;
  if (!depth || !fr_is_index_arithmetic(op))
    return NOT_AFFINE;
  int x = degree_of(loop, fr_operand(op, 0), counter, depth - 1);
  int y = x < NOT_AFFINE ? degree_of(loop, fr_operand(op, 1), counter, depth - 1) : 0;
  return fr_op_is(op, "arith.muli") ? x + y : x > y ? x : y;
}

// With `counter`, which may be null, at 1 and the others at 0.
static MlirValue offset_at(fr_emitter *e, const fr_matmul *m, MlirValue offset, MlirValue counter) {
  fr_emitter *at = fr_nested_emitter(e, e->b);
  for (size_t i = 0; i <= m->loop->rank; i++) {
    MlirValue each =
        i < m->loop->rank ? fr_argument(fr_body(m->loop->op, 0), i) : fr_depth_counter(&m->product);
    fr_bind_uniform(at, each, fr_const_index(&at->b, each.ptr == counter.ptr));
  }
  return fr_uniform_index(at, offset);
}

static bool find_axes(const fr_matmul *m, const fr_feed *feed, fr_box *axes) {
  fr_access load = fr_access_of(feed->copied);
  if (!load.buffer.ptr || load.mask.ptr || feed->lines.rank != 1 ||
      fr_is_defined_inside(load.buffer, m->loop->op) ||
      degree_of(m->loop->op, load.offset, (MlirValue){0}, DEEPEST) >= NOT_AFFINE)
    return false;
  size_t line = feed->runs_along_depth;
  *axes = (fr_box){.rank = 2};
  axes->counters[line] = feed->lines.counters[0];
  axes->extents[line] = feed->lines.extents[0];
  axes->counters[!line] = feed->depth_counter;
  axes->extents[!line] = feed->depth;
  for (size_t i = 0; i < m->batches.rank; i++) {
    if (!degree_of(m->loop->op, load.offset, m->batches.counters[i], DEEPEST))
      continue;
    axes->counters[axes->rank] = m->batches.counters[i];
    axes->extents[axes->rank++] = m->batches.extents[i];
  }
  return axes->rank <= FR_MOST_MAP_RANK;
}

bool fr_plan_tensor_map(fr_emitter *e, fr_tiled *t, size_t side, MlirValue *condition) {
  fr_builder *b = &e->b;
  fr_tensor_map *map = &t->maps[side];
  if (t->mma->dtype == FR_FLOAT32 || !find_axes(&t->matmul, &t->feeds[side], &map->axes))
    return false;
  MlirValue offset = fr_access_of(t->feeds[side].copied).offset;
  map->offset = offset_at(e, &t->matmul, offset, (MlirValue){0});
  for (size_t i = 0; i < map->axes.rank; i++) {
    MlirValue next = offset_at(e, &t->matmul, offset, map->axes.counters[i]);
    map->strides[i] = fr_index_sub(b, next, map->offset);
    if (!fr_require_at_most(b, map->axes.extents[i], LONGEST_AXIS, condition) ||
        !fr_require_at_least(b, map->strides[i], 1, condition) ||
        !fr_require_at_most(b, map->strides[i], i ? LONGEST_STRIDE : 1, condition))
      return false;
  }
  return true;
}

void fr_emit_tensor_map(fr_emitter *e, fr_tiled *t, size_t side) {
  fr_builder *b = &e->b;
  fr_tensor_map *map = &t->maps[side];
  MlirValue buffer = fr_lanes_of(e, fr_access_of(t->feeds[side].copied).buffer).first;
  MlirValue operands[2 * FR_MOST_MAP_RANK + 1] = {buffer, map->offset};
  size_t count = 2;
  for (size_t i = 0; i < map->axes.rank; i++)
    operands[count++] = map->axes.extents[i];
  for (size_t i = 1; i < map->axes.rank; i++)
    operands[count++] = map->strides[i];
  int64_t rows = t->feeds[side].runs_along_depth ? t->tiling.lines[side] : t->tiling.depth;
  map->value = fr_emit_with(b, "kernel.tensor_map",
                            fr_type_get(b->context, &fr_kernel_tensor_map_def, NULL, 0),
                            (fr_values){operands, count},
                            FR_ATTRS({"rows", fr_int_attr(b->context, rows)},
                                     {"layout", fr_swizzle_attr(b->context, FR_BOX_SWIZZLE)}));
}
