// cpu-block-rows: let several rows of a recurrence take each step together.
//
// In:  what kernel-normalize leaves. A recurrence is a kernel.parallel that holds scratch, and
//      parallel loops before, inside and after a kernel.ordered.
// Out: its last counter counts blocks of rows. Each inner loop has a new first counter, for the
//      row in the block, so that it can fill vectors or tiles. The scratch holds the whole block.
//      A loop over whole scratch buffers just grows longer.
#include "lib/targets/cpu/schedule.h"

enum {
  PRODUCT_ROWS = 12,    // two tiles; small blocks leave tasks for every thread
  BLOCK_ELEMENTS = 512, // of the largest scratch: enough to fill vectors, and few enough for L1
  NARROW = 8,           // scratch with fewer elements is laid out with its rows side by side
};

typedef struct recurrence {
  fr_arena *arena;
  MlirOperation op;
  fr_op_list stages, scratches;
  bool has_steps;
  int64_t widest, rows;
} recurrence;

static int64_t count_of(MlirOperation scratch) {
  fr_buffer_layout layout = fr_layout_of(fr_type(fr_result(scratch, 0)));
  return fr_static_count(&layout);
}

static bool has_only_scalar_accesses(MlirValue buffer) {
  FR_FOR_EACH_USE(use, buffer) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    fr_access access;
    if (!fr_match_access(user, &access) || !mlirTypeIsAIndex(fr_type(access.offset)) ||
        mlirTypeIsAVector(
            fr_type(fr_result_count(user) ? fr_result(user, 0) : fr_operand(user, 0))))
      return false;
  }
  return true;
}

static bool has_outer_extents(const recurrence *r, MlirOperation loop) {
  for (size_t i = 0; i < fr_operand_count(loop); i++)
    if (fr_is_defined_inside(fr_operand(loop, i), r->op) ||
        !mlirTypeIsAIndex(fr_type(fr_operand(loop, i))))
      return false;
  return fr_operand_count(loop) < FR_MAX_RANK;
}

static bool match_block(recurrence *r, MlirBlock block, bool is_step) {
  FR_FOR_EACH_OP(op, block) {
    if (fr_op_is(op, "kernel.parallel") && has_outer_extents(r, op)) {
      FR_PUSH(r->arena, r->stages, op);
      r->has_steps |= is_step;
    } else if (!is_step && fr_op_is(op, "kernel.scratch") &&
               has_only_scalar_accesses(fr_result(op, 0))) {
      FR_PUSH(r->arena, r->scratches, op);
      r->widest = count_of(op) > r->widest ? count_of(op) : r->widest;
    } else if (is_step || !fr_op_is(op, "kernel.ordered") || !has_outer_extents(r, op) ||
               !match_block(r, fr_body(op, 0), true)) {
      return false;
    }
  }
  return true;
}

static void choose_rows(recurrence *r, MlirValue extent) {
  bool reduces = fr_collect_ops(r->arena, r->op, "kernel.reduce").count;
  int64_t all;
  r->rows = r->widest < BLOCK_ELEMENTS ? BLOCK_ELEMENTS / r->widest : 1;
  if (r->widest < NARROW)
    r->rows &= -16;
  else if (reduces)
    r->rows = PRODUCT_ROWS;
  if (fr_match_index(extent, &all) && all > 0 && all < r->rows)
    r->rows = all;
}

static void widen_scratch(const recurrence *r, MlirOperation scratch) {
  MlirValue buffer = fr_result(scratch, 0);
  fr_dtype dtype = fr_layout_of(fr_type(buffer)).dtype;
  mlirValueSetType(
      buffer, fr_flat_buffer_type(mlirValueGetContext(buffer), dtype, count_of(scratch) * r->rows));
}

static bool is_own_scratch(const recurrence *r, MlirValue buffer) {
  return fr_op_is(fr_definer(buffer), "kernel.scratch") &&
         mlirOperationGetParentOperation(fr_definer(buffer)).ptr == r->op.ptr;
}

static void move_into_row(const recurrence *r, MlirOperation op, MlirValue row) {
  fr_access access;
  if (!fr_match_access(op, &access) || !is_own_scratch(r, access.buffer))
    return;
  fr_builder b = fr_builder_before(op);
  bool is_narrow = r->widest < NARROW;
  MlirValue outer = is_narrow ? fr_index_scale(&b, access.offset, r->rows)
                              : fr_index_scale(&b, row, count_of(fr_definer(access.buffer)));
  mlirOperationSetOperand(op, (intptr_t)access.first_index,
                          fr_index_add(&b, outer, is_narrow ? row : access.offset));
}

// Whether the stage treats all the elements of some scratch buffers alike, wherever they are.
static bool is_flat(const recurrence *r, MlirOperation stage) {
  int64_t extent;
  if (r->widest < NARROW || fr_operand_count(stage) != 1 ||
      !fr_match_index(fr_operand(stage, 0), &extent))
    return false;
  MlirValue counter = fr_argument(fr_body(stage, 0), 0);
  FR_FOR_EACH_OP(op, fr_body(stage, 0)) {
    fr_access access = {0};
    if (mlirOperationGetNumRegions(op) ||
        (fr_match_access(op, &access) &&
         (access.offset.ptr != counter.ptr || !is_own_scratch(r, access.buffer) ||
          count_of(fr_definer(access.buffer)) != extent)))
      return false;
    for (size_t i = 0; i < fr_operand_count(op); i++) {
      MlirValue operand = fr_operand(op, i);
      bool is_counter = operand.ptr == counter.ptr ||
                        (!fr_definer(operand).ptr && fr_owner_of(operand).ptr == r->op.ptr);
      if (is_counter && !(access.buffer.ptr && i == access.first_index))
        return false;
    }
  }
  return true;
}

static void add_row_counter(const recurrence *r, MlirOperation stage, MlirValue first,
                            MlirValue rows) {
  MlirValue extents[FR_MAX_RANK] = {rows};
  size_t rank = fr_operand_count(stage);
  for (size_t i = 0; i < rank; i++)
    extents[i + 1] = fr_operand(stage, i);
  mlirOperationSetOperands(stage, (intptr_t)rank + 1, extents);
  MlirBlock body = fr_body(stage, 0);
  MlirValue row = mlirBlockInsertArgument(body, 0, fr_type(rows), mlirOperationGetLocation(stage));

  fr_op_list ops = fr_collect_ops(r->arena, stage, NULL);
  fr_builder b = fr_builder_at_end(body, mlirOperationGetLocation(stage));
  b.before = mlirBlockGetFirstOperation(body);
  MlirValue counter = fr_argument(fr_body(r->op, 0), fr_operand_count(r->op) - 1);
  MlirValue among_all = fr_index_add(&b, first, row);
  for (size_t i = 0; i < ops.count; i++) {
    for (size_t j = 0; j < fr_operand_count(ops.items[i]); j++)
      if (fr_operand(ops.items[i], j).ptr == counter.ptr)
        mlirOperationSetOperand(ops.items[i], (intptr_t)j, among_all);
    move_into_row(r, ops.items[i], row);
  }
}

static void block_rows(recurrence *r) {
  size_t last = fr_operand_count(r->op) - 1;
  fr_builder outside = fr_builder_before(r->op);
  MlirValue all = fr_index_max(&outside, fr_operand(r->op, last), fr_const_index(&outside, 0));
  choose_rows(r, all);
  fr_builder b = fr_builder_before(mlirBlockGetFirstOperation(fr_body(r->op, 0)));
  MlirValue first = fr_index_scale(&b, fr_argument(b.block, last), r->rows);
  MlirValue rows = fr_const_index(&outside, r->rows);
  int64_t count;
  if (!fr_match_index(all, &count) || count % r->rows)
    rows = fr_index_min(&b, fr_index_sub(&b, all, first), rows);
  mlirOperationSetOperand(r->op, (intptr_t)last, fr_index_ceildiv(&outside, all, r->rows));
  for (size_t i = 0; i < r->stages.count; i++) {
    MlirOperation stage = r->stages.items[i];
    if (is_flat(r, stage))
      mlirOperationSetOperand(stage, 0, fr_index_mul(&b, rows, fr_operand(stage, 0)));
    else
      add_row_counter(r, stage, first, rows);
  }
  for (size_t i = 0; i < r->scratches.count; i++)
    widen_scratch(r, r->scratches.items[i]);
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  FR_FOR_EACH_OP(kernel, fr_body(module, 0)) {
    if (!fr_op_is(kernel, "kernel.func") || fr_device_of(kernel) != FR_ON_HOST)
      continue;
    FR_FOR_EACH_OP(op, fr_body(kernel, 0)) {
      recurrence r = {&arena, op, .widest = 1};
      if (!fr_op_is(op, "kernel.parallel") || fr_get_attr(op, FR_ATTR_ROW_BLOCKS).ptr ||
          !has_outer_extents(&r, op) || !match_block(&r, fr_body(op, 0), false) || !r.has_steps)
        continue;
      fr_set_attr(op, FR_ATTR_ROW_BLOCKS, mlirUnitAttrGet(mlirOperationGetContext(op)));
      if (fr_operand_count(op))
        block_rows(&r);
    }
  }
  fr_arena_release(&arena);
  return true;
}

const fr_pass_def fr_cpu_block_rows = {
    .flag = "cpu-block-rows",
    .summary = "Let several rows of a recurrence take each step together",
    .depends = "kernel, arith",
    .run = run,
};
