// Building a run's scan. Its body is a copy of the first step.
#include "dialects/graph/constants.h"
#include "lib/passes/reroll/reroll.h"
#include "lib/passes/reroll/views.h"

#include <inttypes.h>

// A sequence of the scan: `source` cut along `axis` into a block for each step.
typedef struct blocks {
  MlirValue source;
  size_t axis;
  fr_size origin; // of the first step's block
  int64_t stride;
  MlirValue block; // in the body
} blocks;

typedef struct emitter {
  const fr_run *run;
  const fr_outputs *outputs;
  fr_arena *arena;
  fr_builder outside, body;
  bool reverse;
  fr_value_list operands;
  FR_ARRAY(int64_t) in_axes;
  FR_ARRAY(blocks) cut;
  fr_value_list counters; // in the body; one for each device
  MlirOperation *copies;  // of each column
} emitter;

// `sequence` has the first step's entry first, or last if the scan is reversed.
static MlirValue add_sequence(emitter *e, MlirValue sequence, size_t axis) {
  fr_shape entry = fr_without_axis(fr_shape_of(sequence), axis);
  FR_PUSH(e->arena, e->operands, sequence);
  FR_PUSH(e->arena, e->in_axes, (int64_t)axis);
  return mlirBlockAddArgument(e->body.block, fr_shape_type(e->body.context, &entry), e->body.loc);
}

static MlirValue flipped(emitter *e, MlirValue sequence, size_t axis) {
  int64_t steps = e->run->steps;
  return fr_build_range(&e->outside, sequence, axis, fr_size_of(steps - 1), -1, steps);
}

static MlirValue iota(fr_builder *b, fr_size count, fr_device_ref device) {
  fr_shape shape = {FR_INT64, device, 1, {count}};
  return fr_emit(b, "graph.iota", fr_shape_type(b->context, &shape), FR_NO_VALUES);
}

// The number of the step.
static MlirValue counter(emitter *e, fr_device_ref device) {
  for (size_t i = 0; i < e->counters.count; i++)
    if (fr_same_device(fr_shape_of(e->counters.items[i]).device, device))
      return e->counters.items[i];
  MlirValue numbers = iota(&e->outside, fr_size_of(e->run->steps), device);
  MlirValue number = add_sequence(e, e->reverse ? flipped(e, numbers, 0) : numbers, 0);
  FR_PUSH(e->arena, e->counters, number);
  return number;
}

static MlirValue size_scalar(fr_builder *b, fr_size value, fr_device_ref device) {
  fr_shape scalar = {.dtype = FR_INT64, .device = device};
  return fr_emit_with(b, "graph.size", fr_shape_type(b->context, &scalar), FR_NO_VALUES,
                      FR_ATTRS({"value", fr_sizes_attr(b->context, &value, 1)}));
}

static MlirValue multiply_add(fr_builder *b, MlirValue x, int64_t factor, MlirValue addend) {
  MlirValue scale = size_scalar(b, fr_size_of(factor), fr_shape_of(x).device);
  MlirValue product = fr_build_value(b, "multiply", FR_VALUES(x, scale), FR_NO_ATTRS, NULL);
  return fr_build_value(b, "add", FR_VALUES(product, addend), FR_NO_ATTRS, NULL);
}

// The positions along `axis` that the window of `op`, which moves, has in this step.
static MlirValue window_positions(emitter *e, MlirOperation op, const fr_motion *motion,
                                  size_t axis, const fr_shape *window) {
  MlirValue first = size_scalar(&e->body, fr_graph_size_at(op, "starts", axis), window->device);
  MlirValue start =
      multiply_add(&e->body, counter(e, window->device), motion->strides[axis], first);
  return multiply_add(&e->body, iota(&e->body, window->sizes[axis], window->device),
                      fr_graph_int_at(op, "steps", axis), start);
}

// A slice, taken apart.
typedef struct window {
  fr_shape shape;
  fr_size starts[FR_MAX_RANK];
  int64_t steps[FR_MAX_RANK];
} window;

static window window_of(MlirOperation slice) {
  window w = {.shape = fr_shape_of(fr_result(slice, 0))};
  for (size_t axis = 0; axis < w.shape.rank; axis++) {
    w.starts[axis] = fr_graph_size_at(slice, "starts", axis);
    w.steps[axis] = fr_graph_int_at(slice, "steps", axis);
  }
  return w;
}

static MlirValue gather_window(emitter *e, MlirOperation slice, const fr_motion *motion,
                               MlirValue source) {
  window w = window_of(slice), still = w;
  for (size_t axis = 0; axis < w.shape.rank; axis++)
    if (motion->strides[axis]) {
      still.shape.sizes[axis] = fr_shape_of(source).sizes[axis];
      still.starts[axis] = fr_size_of(0);
      still.steps[axis] = 1;
    }
  MlirValue value = fr_build_window(&e->body, source, still.starts, still.steps, still.shape);
  for (size_t axis = 0; axis < w.shape.rank; axis++) {
    if (!motion->strides[axis])
      continue;
    MlirValue positions = window_positions(e, slice, motion, axis, &w.shape);
    value = fr_build_value(&e->body, "gather", FR_VALUES(value, positions),
                           FR_ATTRS({"axis", fr_int_attr(e->body.context, (int64_t)axis)}), NULL);
  }
  return value;
}

static MlirValue block_of(emitter *e, blocks wanted) {
  for (size_t i = 0; i < e->cut.count; i++) {
    const blocks *known = &e->cut.items[i];
    if (mlirValueEqual(known->source, wanted.source) && known->axis == wanted.axis &&
        fr_size_same(known->origin, wanted.origin) && known->stride == wanted.stride)
      return known->block;
  }
  int64_t steps = e->run->steps, width = imaxabs(wanted.stride);
  size_t axis = wanted.axis;
  fr_size low = fr_size_add(wanted.origin, fr_size_of(wanted.stride < 0 ? (1 - steps) * width : 0));
  MlirValue all = fr_build_range(&e->outside, wanted.source, axis, low, 1, steps * width);
  fr_shape block = fr_shape_of(all);
  block.sizes[axis] = fr_size_of(width);
  if (width > 1)
    all = fr_build_reshape(&e->outside, all, fr_with_axis(block, axis, fr_size_of(steps)));
  if (e->reverse != (wanted.stride < 0))
    all = flipped(e, all, axis);
  wanted.block = fr_build_reshape(&e->body, add_sequence(e, all, axis), block);
  FR_PUSH(e->arena, e->cut, wanted);
  return wanted.block;
}

// Whether each step's window lies in its block, and every block in the source.
static bool blocks_fit(const emitter *e, const blocks *cut, const window *w) {
  fr_size count = w->shape.sizes[cut->axis];
  int64_t width = imaxabs(cut->stride), span = (e->run->steps - 1) * cut->stride;
  int64_t first = fr_size_sub(w->starts[cut->axis], cut->origin).constant;
  int64_t last = first + (count.constant - 1) * w->steps[cut->axis];
  if (!fr_size_is_constant(count) || !count.constant || last < 0 || last >= width)
    return false;
  fr_size low = fr_size_add(cut->origin, fr_size_of(span < 0 ? span : 0));
  fr_size high = fr_size_add(low, fr_size_of(e->run->steps * width));
  return count.constant == width ||
         (fr_size_proven_le(fr_size_of(0), low) &&
          fr_size_proven_le(high, fr_shape_of(cut->source).sizes[cut->axis]));
}

// The slice as part of one of the scan's sequences; null if it is none.
static MlirValue window_in_block(emitter *e, MlirOperation slice, const fr_motion *motion) {
  window w = window_of(slice);
  blocks cut = {.source = fr_operand(slice, 0)};
  for (size_t axis = 0; axis < w.shape.rank; axis++) {
    if (motion->strides[axis] && (cut.stride || w.shape.rank == FR_MAX_RANK))
      return (MlirValue){0};
    if (motion->strides[axis]) {
      cut.axis = axis;
      cut.stride = motion->strides[axis];
    }
  }
  // Aligned blocks come first, since the slices of one step can then share them.
  fr_size start = w.starts[cut.axis];
  int64_t width = imaxabs(cut.stride);
  int64_t offsets[] = {fr_size_is_constant(start) ? imaxabs(start.constant) % width : 0, 0,
                       width - 1};
  for (size_t i = 0; i < FR_COUNT(offsets); i++) {
    cut.origin = fr_size_sub(start, fr_size_of(offsets[i]));
    if (blocks_fit(e, &cut, &w)) {
      w.starts[cut.axis] = fr_size_of(offsets[i]);
      return fr_build_window(&e->body, block_of(e, cut), w.starts, w.steps, w.shape);
    }
  }
  return (MlirValue){0};
}

static MlirValue tabulate(emitter *e, int64_t column, size_t input, size_t views) {
  size_t steps = (size_t)e->run->steps;
  MlirAttribute *elements = FR_NEW(e->arena, MlirAttribute, steps);
  fr_input_slots slots = {0};
  MlirValue scalar = {0};
  bool varies = false;
  for (size_t step = 0; step < steps; step++) {
    fr_list_inputs(e->arena, fr_run_op(e->run, (int64_t)step, column), &slots);
    MlirValue next = fr_peel_views(fr_slot_value(slots.items[input]), views);
    varies |= step && !mlirAttributeEqual(fr_constant_of(next), fr_constant_of(scalar));
    scalar = next;
    elements[e->reverse ? steps - 1 - step : step] = fr_dense_element(fr_constant_of(scalar), 0);
  }
  if (!varies)
    return scalar;
  MlirContext context = e->outside.context;
  fr_shape shape = fr_with_axis(fr_shape_of(scalar), 0, fr_size_of(e->run->steps));
  MlirAttribute dense =
      mlirDenseElementsAttrGet(fr_dense_type(context, &shape), (intptr_t)steps, elements);
  MlirOperation table = fr_graph_materialize(&e->outside, dense, fr_shape_type(context, &shape));
  return add_sequence(e, fr_result(table, 0), 0);
}

// The value that a series had `lag` steps ago.
static MlirValue value_of(const emitter *e, const fr_series *series, int64_t lag) {
  return lag ? fr_argument(e->body.block, series->first_carry + (size_t)lag - 1)
             : fr_result(e->copies[series->column], series->result);
}

// In the body, what `input` of a column is in the first step.
static MlirValue emit_input(emitter *e, int64_t column, size_t input, MlirValue original) {
  const fr_link *link = &e->run->columns[column].links.items[input];
  MlirValue value = fr_peel_views(original, link->views);
  if (link->kind == FR_TABULATED)
    value = tabulate(e, column, input, link->views);
  if (link->kind == FR_PRODUCED)
    value = value_of(e, fr_series_read_by(e->run, e->outputs, column, link),
                     fr_link_lag(e->run, column, link));
  for (size_t i = link->views; i--;) {
    MlirOperation view = fr_definer(fr_peel_views(original, i));
    if (!link->motion.moves || i != link->moving_view) {
      value = fr_copy_view(&e->body, view, value);
      continue;
    }
    bool reads_outside = mlirValueEqual(value, fr_operand(view, 0));
    MlirValue part = reads_outside ? window_in_block(e, view, &link->motion) : (MlirValue){0};
    value = part.ptr ? part : gather_window(e, view, &link->motion, value);
  }
  return value;
}

static MlirOperation scatter_window(emitter *e, MlirOperation update, const fr_motion *motion,
                                    const MlirValue *inputs) {
  size_t axis = 0;
  while (!motion->strides[axis])
    axis++;
  fr_shape part = fr_shape_of(inputs[1]);
  MlirValue positions = window_positions(e, update, motion, axis, &part);
  return fr_definer(fr_build_value(&e->body, "scatter", FR_VALUES(inputs[0], inputs[1], positions),
                                   FR_ATTRS({"axis", fr_int_attr(e->body.context, (int64_t)axis)},
                                            {"mode", fr_string_attr(e->body.context, "set")}),
                                   NULL));
}

static MlirOperation emit_column(emitter *e, int64_t column) {
  MlirOperation op = fr_run_op(e->run, 0, column);
  e->body.loc = mlirOperationGetLocation(op);
  fr_input_slots slots = {0};
  fr_list_inputs(e->arena, op, &slots);
  MlirValue *inputs = FR_NEW(e->arena, MlirValue, slots.count);
  for (size_t i = 0; i < slots.count; i++)
    inputs[i] = emit_input(e, column, i, fr_slot_value(slots.items[i]));
  if (e->run->columns[column].motion.moves)
    return scatter_window(e, op, &e->run->columns[column].motion, inputs);

  MlirOperation copy = mlirOperationClone(op);
  mlirBlockAppendOwnedOperation(e->body.block, copy);
  fr_list_inputs(e->arena, copy, &slots);
  for (size_t i = 0; i < slots.count; i++)
    mlirOperationSetOperand(slots.items[i].owner, (intptr_t)slots.items[i].index, inputs[i]);
  return copy;
}

static MlirValue zeros_like(fr_builder *b, MlirValue value) {
  fr_shape shape = fr_shape_of(value);
  MlirValue zero = size_scalar(b, fr_size_of(0), shape.device);
  fr_shape scalar = {.dtype = shape.dtype, .device = shape.device};
  zero = fr_emit(b, "graph.cast", fr_shape_type(b->context, &scalar), FR_VALUES(zero));
  return fr_emit(b, "graph.broadcast", fr_type(value), FR_VALUES(zero));
}

// What the first steps read in place of the results of steps before the run.
static void read_first_values(emitter *e, int64_t column, MlirValue *carries) {
  const fr_column *c = &e->run->columns[column];
  fr_input_slots slots = {0};
  for (size_t i = 0; i < c->links.count; i++) {
    const fr_link *link = &c->links.items[i];
    int64_t lag = link->kind == FR_PRODUCED ? fr_link_lag(e->run, column, link) : 0;
    for (int64_t step = 0; step < lag; step++) {
      fr_list_inputs(e->arena, fr_run_op(e->run, step, column), &slots);
      carries[fr_series_read_by(e->run, e->outputs, column, link)->first_carry +
              (size_t)(lag - 1 - step)] = fr_peel_views(fr_slot_value(slots.items[i]), link->views);
    }
  }
}

static void add_carries(emitter *e) {
  MlirValue *first = FR_NEW(e->arena, MlirValue, e->outputs->carries);
  for (int64_t column = 0; column < e->run->period; column++)
    read_first_values(e, column, first);
  for (size_t i = 0; i < e->outputs->series_count; i++) {
    const fr_series *series = &e->outputs->series[i];
    MlirValue example = fr_result(fr_run_op(e->run, 0, series->column), series->result);
    for (size_t carry = series->first_carry; carry < series->first_carry + (size_t)series->lag;
         carry++) {
      // Nothing reads a carry that only brings out the last step's value.
      FR_PUSH(e->arena, e->operands,
              first[carry].ptr ? first[carry] : zeros_like(&e->outside, example));
      mlirBlockAddArgument(e->body.block, fr_type(example), e->body.loc);
    }
  }
}

static void emit_yield(emitter *e) {
  fr_value_list yielded = {0};
  for (size_t i = 0; i < e->outputs->series_count; i++)
    for (int64_t lag = 0; lag < e->outputs->series[i].lag; lag++)
      FR_PUSH(e->arena, yielded, value_of(e, &e->outputs->series[i], lag));
  for (size_t i = 0; i < e->outputs->stacked.count; i++) {
    const fr_output *output = &e->outputs->stacked.items[i];
    MlirValue value = value_of(e, output->series, 0);
    for (size_t view = output->views; view--;)
      value = fr_copy_view(&e->body, fr_definer(fr_peel_views(output->example, view)), value);
    FR_PUSH(e->arena, yielded, value);
  }
  fr_build_yield(&e->body, (fr_values){yielded.items, yielded.count});
}

// Whether most slices move backwards.
static bool runs_backwards(const fr_run *run) {
  int64_t balance = 0;
  for (int64_t column = 0; column < run->period; column++)
    for (size_t i = 0; i < run->columns[column].links.count; i++)
      for (size_t axis = 0; axis < FR_MAX_RANK; axis++) {
        int64_t stride = run->columns[column].links.items[i].motion.strides[axis];
        balance += (stride < 0) - (stride > 0);
      }
  return balance > 0;
}

void fr_roll(const fr_run *run, const fr_outputs *outputs) {
  fr_merge_run_checks(run);
  emitter e = {run, outputs, run->sequence->arena,
               .outside = fr_builder_after(fr_run_op(run, run->steps - 1, run->period - 1)),
               .reverse = runs_backwards(run)};
  e.body = fr_builder_at_end(mlirBlockCreate(0, NULL, NULL), e.outside.loc);
  e.copies = FR_NEW(e.arena, MlirOperation, (size_t)run->period);
  add_carries(&e);
  for (int64_t column = 0; column < run->period; column++)
    e.copies[column] = emit_column(&e, column);
  emit_yield(&e);
  // A scan takes its length from a sequence.
  if (!e.in_axes.count)
    counter(&e, fr_shape_of(fr_operand(mlirBlockGetTerminator(e.body.block), 0)).device);

  int64_t *out_axes = FR_NEW(e.arena, int64_t, outputs->stacked.count);
  for (size_t i = 0; i < outputs->stacked.count; i++)
    out_axes[i] = outputs->stacked.items[i].axis;
  fr_scan_spec spec = {{e.operands.items, e.operands.count},
                       outputs->carries,
                       e.in_axes.items,
                       out_axes,
                       e.reverse,
                       e.body.block};
  fr_rewire_uses(&e.outside, run, outputs, fr_build_scan(&e.outside, &spec));
  for (int64_t i = run->steps * run->period; i--;)
    fr_erase_working_op(run->sequence, run->start + i);
}
