// Builders for launches, for counting through boxes, and for the memory that threads share.
#include "lib/targets/gpu/schedule.h"

void fr_box_add(fr_emitter *e, fr_box *box, MlirValue counter, MlirValue extent) {
  box->counters[box->rank] = counter;
  box->extents[box->rank++] = fr_index_max(&e->b, extent, fr_const_index(&e->b, 0));
}

void fr_box_add_counter(fr_emitter *e, fr_box *box, MlirOperation loop, size_t counter) {
  fr_box_add(e, box, fr_argument(fr_body(loop, 0), counter),
             fr_uniform_index(e, fr_operand(loop, counter)));
}

fr_box fr_box_of(fr_emitter *e, MlirOperation loop, size_t fastest, unsigned lanes) {
  fr_box box = {.lanes = lanes};
  for (size_t i = 0; i < fr_operand_count(loop); i++)
    if (i != fastest)
      fr_box_add_counter(e, &box, loop, i);
  if (fastest < fr_operand_count(loop)) {
    fr_box_add_counter(e, &box, loop, fastest);
    MlirValue *last = &box.extents[box.rank - 1];
    *last = fr_index_div(&e->b, *last, fr_const_index(&e->b, lanes));
  }
  return box;
}

MlirValue fr_box_count(fr_builder *b, const fr_box *box) {
  MlirValue count = fr_const_index(b, 1);
  for (size_t i = 0; i < box->rank; i++)
    count = fr_index_mul(b, count, box->extents[i]);
  return count;
}

void fr_enter_box(fr_emitter *e, const fr_box *box, MlirValue number, MlirValue *positions) {
  fr_builder *b = &e->b;
  bool is_loose = false;
  for (size_t i = box->rank; i-- > 0;) {
    MlirValue position = number, extent = box->extents[i];
    if (i) {
      // Code for an empty box never runs, but it is compiled.
      if (fr_extent_or(extent, 1) == 0)
        extent = fr_const_index(b, 1);
      position =
          fr_extent_or(extent, 0) == 1 ? fr_const_index(b, 0) : fr_index_rem(b, number, extent);
      number = fr_index_div(b, number, extent);
      is_loose |= fr_extent_or(extent, 0) == 0;
    } else if (is_loose) {
      // It changes nothing, but a range analysis cannot bound a quotient of two unknowns.
      position = fr_kept_below(b, position, extent);
    }
    if (positions)
      positions[i] = position;
    unsigned lanes = i + 1 == box->rank && box->lanes > 1 ? box->lanes : 1;
    fr_bind_positions(e, box->counters[i], fr_index_scale(b, position, lanes), lanes);
  }
}

void fr_enter_run(fr_emitter *e, const fr_box *box, MlirValue number, unsigned lanes) {
  MlirValue positions[FR_MAX_RANK + 1];
  fr_enter_box(e, box, number, positions);
  if (lanes > 1)
    fr_bind_positions(e, box->counters[box->rank - 1], positions[box->rank - 1], lanes);
}

static fr_emitter *open_arm(fr_emitter *e, fr_builder arm) {
  arm.before = fr_create(&arm, "scf.yield", (fr_op_spec){0});
  return fr_nested_emitter(e, arm);
}

fr_emitter *fr_open_choice(fr_emitter *e, MlirValue condition, fr_emitter **otherwise) {
  *otherwise = NULL;
  if (!condition.ptr)
    return e;
  fr_branch branch = fr_if_else(&e->b, condition, FR_NO_TYPES);
  *otherwise = open_arm(e, branch.otherwise);
  return open_arm(e, branch.then);
}

fr_emitter *fr_open_if(fr_emitter *e, MlirValue condition) {
  return fr_nested_emitter(e, condition.ptr ? fr_if(&e->b, condition).then : e->b);
}

static MlirValue counter_or_zero(fr_builder *b, size_t counter) {
  MlirValue extent = fr_operand(mlirBlockGetParentOperation(b->block), counter);
  return fr_extent_or(extent, 0) == 1 ? fr_const_index(b, 0) : fr_argument(b->block, counter);
}

fr_launched fr_open_few_blocks(fr_emitter *e, MlirValue count, MlirValue parts, MlirValue x,
                               MlirValue y) {
  MlirValue one = fr_const_index(&e->b, 1);
  MlirValue width = fr_index_min(&e->b, count, fr_const_index(&e->b, FR_MOST_BLOCKS));
  fr_values extents = FR_VALUES(width, parts.ptr ? parts : one, one, x, y, one);
  fr_launched blocks = {0};
  blocks.body = fr_nested_emitter(
      e, fr_kernel_loop(&e->b, "kernel.blocks", FR_BLOCKS_RANK, (fr_op_spec){.operands = extents}));
  fr_builder *b = &blocks.body->b;
  blocks.op = mlirBlockGetParentOperation(b->block);
  blocks.number = counter_or_zero(b, FR_BLOCK_X);
  blocks.part = counter_or_zero(b, FR_BLOCK_X + 1);
  blocks.x = counter_or_zero(b, FR_THREAD_X);
  blocks.y = counter_or_zero(b, FR_THREAD_X + 1);
  return blocks;
}

fr_launched fr_open_blocks(fr_emitter *e, MlirValue count, MlirValue parts, MlirValue x,
                           MlirValue y) {
  fr_launched blocks = fr_open_few_blocks(e, count, parts, x, y);
  blocks.repeats = fr_extent_or(count, INT64_MAX) > FR_MOST_BLOCKS;
  if (blocks.repeats) {
    blocks.body = fr_open_steps(blocks.body, blocks.number, count,
                                fr_operand(blocks.op, FR_BLOCK_X), FR_NOTHING_CARRIED);
    blocks.number = fr_counter_of(blocks.body);
  }
  return blocks;
}

void fr_close_blocks(fr_launched *blocks) {
  if (!blocks->repeats)
    return;
  fr_builder *b = &blocks->body->b;
  // The next turn overwrites what slower threads may still be reading.
  if (fr_collect_ops(blocks->body->arena, mlirBlockGetParentOperation(b->block), "kernel.shared")
          .count)
    fr_emit_barrier(b);
  fr_yield(b, FR_NO_VALUES);
}

void fr_emit_barrier(fr_builder *b) {
  MlirOperation last = b->before.ptr ? (MlirOperation){0} : mlirBlockGetFirstOperation(b->block);
  while (last.ptr && mlirOperationGetNextInBlock(last).ptr)
    last = mlirOperationGetNextInBlock(last);
  if (!fr_op_is(last, "gpu.barrier"))
    fr_create(b, "gpu.barrier", (fr_op_spec){0});
}

MlirValue fr_emit_memory(fr_builder *b, const char *op, MlirType type, int64_t count) {
  fr_dtype dtype = fr_dtype_of_type(fr_element_type(type));
  return fr_emit(b, op, fr_flat_buffer_type(b->context, dtype, count), FR_NO_VALUES);
}

static MlirAttribute alignment_for(const fr_builder *b, MlirType type) {
  return mlirTypeIsAVector(type) ? mlirUnitAttrGet(b->context) : mlirAttributeGetNull();
}

MlirValue fr_load_aligned(fr_builder *b, MlirType type, MlirValue buffer, MlirValue offset) {
  return fr_emit_with(b, "kernel.load", type, FR_VALUES(buffer, offset),
                      FR_ATTRS({FR_KERNEL_ALIGNED, alignment_for(b, type)}));
}

void fr_store_aligned(fr_builder *b, MlirValue value, MlirValue buffer, MlirValue offset) {
  fr_create(b, "kernel.store",
            (fr_op_spec){.operands = FR_VALUES(value, buffer, offset),
                         .attrs = FR_ATTRS({FR_KERNEL_ALIGNED, alignment_for(b, fr_type(value))})});
}
