// The schedule of a recurrence: a task takes one block of rows through all the steps, while their
// state stays in its cache. Each loop inside gets tiles or lanes of its own.
#include "lib/targets/cpu/schedule.h"

#include <stdlib.h>

enum {
  STEP_CYCLES = 200, // the least that a block takes for a step
  STEPS_AHEAD = 2,
};

// Of the start of each row's part, with the other counters at 0.
static void prefetch(fr_emitter *ahead, MlirOperation stage, MlirOperation op,
                     const fr_access *access) {
  fr_emitter *e = fr_nested_emitter(ahead, ahead->b);
  MlirValue zero = fr_const_index(&e->b, 0);
  for (MlirOperation loop = op; loop.ptr != stage.ptr;) {
    loop = mlirOperationGetParentOperation(loop);
    if (!fr_is_kernel_loop(loop))
      return;
    for (size_t i = 0; i < fr_operand_count(loop); i++)
      fr_bind_uniform(e, fr_argument(fr_body(loop, 0), i), zero);
  }
  MlirValue row = fr_operand_count(stage) ? fr_argument(fr_body(stage, 0), 0) : (MlirValue){0};
  fr_estimate along_rows = fr_estimate_body(e->arena, e->cpu, stage, row);
  int64_t stride = fr_stride_in(&along_rows, access->offset);
  if (stride) {
    int64_t line =
        FR_CACHE_LINE / (int64_t)fr_dtype_size(fr_layout_of(fr_type(access->buffer)).dtype);
    MlirValue step = fr_const_index(&e->b, stride > 0 && stride < line ? line / stride : 1);
    MlirValue end = fr_index_add(&e->b, fr_uniform_index(e, fr_operand(stage, 0)), step);
    fr_loop rows =
        fr_for(&e->b, zero, fr_index_sub(&e->b, end, fr_const_index(&e->b, 1)), step, FR_NO_VALUES);
    e = fr_nested_emitter(e, rows.body);
    fr_bind_uniform(e, row, rows.index);
  }
  MlirValue buffer = fr_lanes_of(e, access->buffer).first;
  fr_prefetch(&e->b, buffer, fr_uniform_index(e, access->offset), false);
  fr_close_loops(ahead, e, FR_NOTHING_CARRIED);
}

// A block's parts of successive slices lie too far apart for the CPU to foresee.
static void prefetch_slices(fr_emitter *step, MlirOperation ordered) {
  MlirValue counter = fr_argument(fr_body(ordered, 0), fr_operand_count(ordered) - 1);
  fr_estimate along_steps = fr_estimate_body(step->arena, step->cpu, ordered, counter);
  fr_emitter *ahead = fr_nested_emitter(step, step->b);
  fr_bind_uniform(
      ahead, counter,
      fr_index_add(&step->b, fr_counter_of(step), fr_const_index(&step->b, STEPS_AHEAD)));
  FR_FOR_EACH_OP(stage, fr_body(ordered, 0)) {
    fr_op_list ops = fr_collect_ops(step->arena, stage, NULL);
    for (size_t i = 0; fr_op_is(stage, "kernel.parallel") && i < ops.count; i++) {
      fr_access access;
      if (!fr_match_access(ops.items[i], &access) || fr_is_defined_inside(access.buffer, stage))
        continue;
      int64_t stride = fr_stride_in(&along_steps, access.offset);
      if (stride == FR_STRIDE_UNKNOWN ||
          (stride != FR_STRIDE_IRREGULAR && llabs(stride) > FR_CACHE_LINE))
        prefetch(ahead, stage, ops.items[i], &access);
    }
  }
}

static void emit_stage(fr_emitter *e, MlirOperation op) {
  if (fr_emit_matmul(e, op))
    return;
  fr_estimate estimate;
  size_t in_lanes = fr_choose_lanes(e->arena, e->cpu, op, 0, &estimate);
  MlirBlock body = fr_body(op, 0);
  fr_emitter *inner = fr_nested_emitter(e, e->b);
  for (size_t i = 0; i < fr_argument_count(body); i++)
    if (i != in_lanes)
      inner = fr_open_span(inner, fr_argument(body, i), fr_whole_counter(inner, op, i),
                           FR_NOTHING_CARRIED);
  if (in_lanes == SIZE_MAX) {
    fr_emit_block(inner, body);
  } else {
    // From cache, latency is what takes the time, so more vectors go side by side.
    estimate.code_size /= 2;
    fr_span all = fr_whole_counter(inner, op, in_lanes);
    fr_emit_in_lanes(inner, op, in_lanes, &estimate, all.begin, all.end);
  }
  fr_close_loops(e, inner, FR_NOTHING_CARRIED);
}

static void emit_stages(fr_emitter *e, MlirBlock block) {
  FR_FOR_EACH_OP(op, block) {
    e->b.loc = mlirOperationGetLocation(op);
    if (fr_op_is(op, "kernel.parallel")) {
      emit_stage(e, op);
    } else if (fr_op_is(op, "kernel.ordered")) {
      fr_emitter *step = fr_open_counters(e, op, fr_operand_count(op), FR_NOTHING_CARRIED);
      if (fr_operand_count(op))
        prefetch_slices(step, op);
      emit_stages(step, fr_body(op, 0));
      fr_close_loops(e, step, FR_NOTHING_CARRIED);
    } else {
      fr_emit_op(e, op);
    }
  }
}

bool fr_spread_recurrence(fr_emitter *e, MlirOperation op) {
  if (!fr_get_attr(op, FR_ATTR_ROW_BLOCKS).ptr)
    return false;
  MlirBlock body = fr_body(op, 0);
  size_t rank = fr_argument_count(body);
  MlirValue extents[FR_MAX_RANK];
  for (size_t i = 0; i < rank; i++)
    extents[i] = fr_uniform_index(e, fr_operand(op, i));
  fr_value_list steps = {0};
  fr_op_list loops = fr_collect_ops(e->arena, op, "kernel.ordered");
  for (size_t i = 0; loops.count && i < fr_operand_count(loops.items[0]); i++)
    FR_PUSH(e->arena, steps, fr_uniform_index(e, fr_operand(loops.items[0], i)));
  MlirValue cost = fr_task_cost(&e->b, STEP_CYCLES, (fr_values){steps.items, steps.count});
  fr_emitter *task = fr_open_grid(e, (fr_values){extents, rank}, cost);
  for (size_t i = 0; i < rank; i++)
    fr_bind_uniform(task, fr_argument(body, i), fr_argument(task->b.block, i));
  emit_stages(task, body);
  return true;
}
