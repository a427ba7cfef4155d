// Cutting the loops at the top of a kernel into tasks for threads. How they are cut depends on the
// sizes alone, so results do not change with the number of threads.
#include "lib/targets/cpu/schedule.h"

enum {
  TASK_ELEMENTS = 4096,
  TRANSPOSED_ELEMENTS = 32, // the cache lines that such a task gathers from serve the next too
  WORTH_SPLITTING = 32768,  // elements of a reduction
  MAX_PARTIALS = 512,       // as many as fit on the stack, since a call stops only between tasks
};

fr_emitter *fr_open_grid(fr_emitter *e, fr_values extents, MlirValue cost) {
  MlirValue operands[FR_MAX_RANK + 1];
  for (size_t i = 0; i < extents.count; i++)
    operands[i] = extents.items[i];
  operands[extents.count] = cost;
  return fr_nested_emitter(e,
                           fr_kernel_loop(&e->b, "kernel.grid", extents.count,
                                          (fr_op_spec){.operands = {operands, extents.count + 1}}));
}

MlirValue fr_task_cost(fr_builder *b, double cycles, fr_values counts) {
  MlirType f32 = mlirF32TypeGet(b->context);
  MlirValue cost = {0};
  for (size_t i = 0; i < counts.count; i++) {
    int64_t constant;
    if (fr_match_int(counts.items[i], &constant)) {
      cycles *= (double)constant;
      continue;
    }
    MlirValue count = fr_emit(b, "arith.sitofp", f32, FR_VALUES(fr_as_i64(b, counts.items[i])));
    cost = cost.ptr ? fr_binary(b, "arith.mulf", cost, count) : count;
  }
  MlirValue factor = fr_const_float(b, f32, cycles);
  return cost.ptr ? fr_binary(b, "arith.mulf", cost, factor) : factor;
}

// The estimate takes a typical size for the extents that are known only now.
static MlirValue cost_of_rows(fr_emitter *e, MlirOperation op, double cycles, MlirValue rows) {
  fr_value_list counts = {0};
  FR_PUSH(e->arena, counts, rows);
  FR_FOR_EACH_OP(inner, fr_body(op, 0)) {
    if (!fr_is_kernel_loop(inner))
      continue;
    for (size_t i = 0; i < fr_operand_count(inner); i++) {
      int64_t constant;
      MlirValue extent = fr_operand(inner, i);
      if (fr_match_index(extent, &constant) || fr_is_defined_inside(extent, op))
        continue;
      FR_PUSH(e->arena, counts, fr_uniform_index(e, extent));
      cycles /= FR_TYPICAL_EXTENT;
    }
    break; // the loops of a row are about equally long
  }
  return fr_task_cost(&e->b, cycles, (fr_values){counts.items, counts.count});
}

// A counter along which something that the lanes gather lies side by side; SIZE_MAX if none.
static size_t find_transposed_counter(fr_emitter *e, MlirOperation op, const fr_estimate *lanes) {
  MlirBlock body = fr_body(op, 0);
  for (size_t i = 0; lanes->has_gathers && i < fr_argument_count(body); i++) {
    fr_estimate other = fr_estimate_body(e->arena, e->cpu, op, fr_argument(body, i));
    FR_FOR_EACH_OP(inner, body) {
      fr_access access;
      if (fr_match_access(inner, &access) && fr_stride_in(&other, access.offset) == 1 &&
          fr_stride_in(lanes, access.offset) != 1 && fr_stride_in(lanes, access.offset) != 0)
        return i;
    }
  }
  return SIZE_MAX;
}

static void spread_rows(fr_emitter *e, MlirOperation op, const fr_estimate *estimate) {
  MlirBlock body = fr_body(op, 0);
  size_t rank = fr_argument_count(body);
  MlirValue extents[FR_MAX_RANK];
  for (size_t i = 0; i < rank; i++)
    extents[i] = fr_uniform_index(e, fr_operand(op, i));
  MlirValue cost = cost_of_rows(e, op, estimate->cycles, fr_const_index(&e->b, 1));
  fr_emitter *task = fr_open_grid(e, (fr_values){extents, rank}, cost);
  for (size_t i = 0; i < rank; i++)
    fr_bind_uniform(task, fr_argument(body, i), fr_argument(task->b.block, i));
  fr_emit_block(task, body);
  if (rank)
    fr_prefetch_next_rows(e, mlirBlockGetParentOperation(task->b.block));
}

static void spread_lanes(fr_emitter *e, MlirOperation op, size_t counter,
                         const fr_estimate *estimate) {
  MlirBlock body = fr_body(op, 0);
  size_t transposed = find_transposed_counter(e, op, estimate), order[FR_MAX_RANK], rank = 0;
  int64_t chunk = estimate->has_loops      ? (int64_t)estimate->lanes * fr_choose_unroll(estimate)
                  : transposed != SIZE_MAX ? TRANSPOSED_ELEMENTS
                                           : TASK_ELEMENTS;
  MlirValue length = fr_uniform_index(e, fr_operand(op, counter));
  int64_t count = 0;
  bool is_static = fr_match_int(length, &count), is_one_chunk = is_static && count <= chunk;
  for (size_t i = 0; i < fr_argument_count(body); i++)
    if (i != counter && i != transposed)
      order[rank++] = i;
  if (!is_one_chunk)
    order[rank++] = counter;
  if (transposed != SIZE_MAX)
    order[rank++] = transposed;

  MlirValue extents[FR_MAX_RANK], rows = fr_const_index(&e->b, 1);
  for (size_t i = 0; i < rank; i++) {
    extents[i] = order[i] == counter ? fr_index_ceildiv(&e->b, length, chunk)
                                     : fr_uniform_index(e, fr_operand(op, order[i]));
    rows = order[i] == counter ? rows : fr_index_mul(&e->b, rows, extents[i]);
  }
  MlirValue most = fr_index_min(&e->b, length, fr_const_index(&e->b, chunk));
  MlirValue cost =
      cost_of_rows(e, op, estimate->cycles + 1, fr_index_ceildiv(&e->b, most, estimate->lanes));
  fr_emitter *task = fr_open_grid(e, (fr_values){extents, rank}, cost);

  fr_builder *b = &task->b;
  MlirValue begin = fr_const_index(b, 0), end = length;
  for (size_t i = 0; i < rank; i++) {
    if (order[i] != counter) {
      fr_bind_uniform(task, fr_argument(body, order[i]), fr_argument(b->block, i));
      continue;
    }
    MlirValue own = fr_part_of(b, length, chunk, fr_argument(b->block, i), &begin);
    end = fr_index_add(b, begin, own);
  }
  // Narrow vectors need more steps side by side, to hide the latency of a function such as exp.
  fr_estimate unrolled = *estimate;
  if (!estimate->has_loops && !e->cpu->has_mask_registers)
    unrolled.code_size /= 3;
  fr_emit_in_lanes(task, op, counter, &unrolled, begin, end);
  if (!estimate->has_loops && transposed == SIZE_MAX)
    fr_stream_large_outputs(e, mlirBlockGetParentOperation(b->block), rows, length);
}

static bool is_worth_splitting(MlirOperation op) {
  if (!fr_op_is(op, "kernel.parallel") && !fr_op_is(op, "kernel.reduce"))
    return false;
  double count = 1;
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    int64_t extent;
    count *= fr_match_index(fr_operand(op, i), &extent) ? (double)extent : 2 * WORTH_SPLITTING;
  }
  return count > WORTH_SPLITTING;
}

void fr_spread_parallel(fr_emitter *e, MlirOperation op) {
  MlirBlock body = fr_body(op, 0);
  if (!fr_argument_count(body)) {
    // With a single row, threads can share only the loops inside it.
    FR_FOR_EACH_OP(inner, body) {
      if (is_worth_splitting(inner)) {
        fr_spread_block(e, body, (MlirOperation){0});
        return;
      }
    }
  }
  fr_estimate estimate;
  size_t counter = fr_choose_lanes(e->arena, e->cpu, op, 0, &estimate);
  if (counter == SIZE_MAX)
    spread_rows(e, op, &estimate);
  else
    spread_lanes(e, op, counter, &estimate);
}

// Each task reduces a range of the first counter; the launching thread merges their results.
static void spread_reduce(fr_emitter *e, MlirOperation op) {
  fr_builder *b = &e->b;
  size_t rank = fr_operand_count(op);
  MlirValue counts[FR_MAX_RANK] = {0}, zero = fr_const_index(b, 0), one = fr_const_index(b, 1),
            none = {0};
  MlirValue inner_count = one;
  for (size_t i = 0; i < rank; i++) {
    counts[i] = fr_index_max(b, fr_uniform_index(e, fr_operand(op, i)), zero);
    inner_count = i ? fr_index_mul(b, inner_count, counts[i]) : one;
  }
  MlirValue length = counts[0];
  MlirValue least =
      fr_index_div(b, fr_const_index(b, WORTH_SPLITTING), fr_index_max(b, inner_count, one));
  MlirValue share =
      fr_index_max(b, fr_index_ceildiv(b, length, MAX_PARTIALS), fr_index_max(b, least, one));
  MlirValue raised = fr_index_add(b, length, fr_index_sub(b, share, one));
  MlirValue tasks =
      fr_index_min(b, fr_index_div(b, raised, share), fr_const_index(b, MAX_PARTIALS));

  fr_partial total = fr_empty_partial(b, op, 1);
  fr_carried carried = fr_carry_partial(op, &total);
  MlirValue partials[2] = {0};
  for (size_t i = 0; i < carried.count; i++)
    partials[i] = fr_scratch(b, fr_dtype_of_type(fr_type(total.parts[i])), MAX_PARTIALS);
  fr_estimate estimate;
  fr_choose_lanes(e->arena, e->cpu, op, rank - 1, &estimate);
  counts[0] = fr_index_min(b, share, length);
  MlirValue cost =
      fr_task_cost(b, (estimate.cycles + 1) / estimate.lanes, (fr_values){counts, rank});

  fr_emitter *task = fr_open_grid(e, FR_VALUES(tasks), cost);
  fr_span range = {.begin = fr_index_mul(&task->b, fr_counter_of(task), share), .lanes = 1};
  range.end = fr_index_min(&task->b, fr_index_add(&task->b, range.begin, share), length);
  fr_partial own = fr_emit_partial(task, op, &range);
  for (size_t i = 0; i < carried.count; i++)
    fr_kernel_store(&task->b, own.parts[i], partials[i], fr_counter_of(task), none);

  fr_emitter *merge = fr_open_span(e, none, (fr_span){zero, tasks, 1, false}, carried);
  for (size_t i = 0; i < carried.count; i++)
    own.parts[i] =
        fr_kernel_load(&merge->b, fr_type(own.parts[i]), partials[i], fr_counter_of(merge), none);
  total = fr_merge_partials(&merge->b, op, total, own);
  fr_close_loops(e, merge, carried);
  fr_bind_reduced(e, op, total);
}

void fr_spread_block(fr_emitter *e, MlirBlock block, MlirOperation end) {
  FR_FOR_EACH_OP(op, block) {
    if (op.ptr == end.ptr)
      break;
    e->b.loc = mlirOperationGetLocation(op);
    if (fr_op_is(op, "kernel.reduce") && is_worth_splitting(op))
      spread_reduce(e, op);
    else if (!fr_op_is(op, "kernel.parallel"))
      fr_emit_op(e, op);
    else if (!fr_spread_attention(e, op) && !fr_spread_recurrence(e, op) &&
             !fr_spread_matmul(e, op))
      fr_spread_parallel(e, op);
  }
}
