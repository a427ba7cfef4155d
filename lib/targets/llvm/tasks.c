// A kernel.grid becomes a function that runs a range of its tasks, numbered in row-major order.
#include "lib/targets/llvm/to_llvm.h"

#include <mlir-c/Dialect/LLVM.h>

enum { CALL, PARAMETERS, BEGIN, END, SCRATCH };

typedef struct outliner {
  fr_arena *arena;
  MlirOperation grid;
  fr_builder launcher, tasks;
  fr_value_list captured;
  fr_map inside;
} outliner;

// `value` as the tasks see it. Constants are copied, so that LLVM can fold them.
static MlirValue capture(outliner *o, MlirValue value) {
  MlirValue known = {fr_map_get(&o->inside, value.ptr)};
  if (known.ptr)
    return known;
  if (fr_op_is(fr_definer(value), "arith.constant"))
    return fr_result(fr_clone_mapped(&o->tasks, o->arena, &o->inside, fr_definer(value)), 0);
  // The load is given its address once all the captured types are known.
  known = fr_emit(&o->tasks, "llvm.load", fr_type(value),
                  FR_VALUES(fr_argument(o->tasks.block, PARAMETERS)));
  FR_PUSH(o->arena, o->captured, value);
  fr_map_put(o->arena, &o->inside, value.ptr, known.ptr);
  return known;
}

static MlirValue field_address(fr_builder *b, MlirValue record, MlirType type, size_t field) {
  MlirAttribute path = mlirDenseI32ArrayGet(b->context, 2, (int32_t[]){0, (int32_t)field});
  return fr_emit_with(b, "llvm.getelementptr", fr_llvm_pointer(b), FR_VALUES(record),
                      FR_ATTRS({"rawConstantIndices", path}, {"elem_type", mlirTypeAttrGet(type)}));
}

// Gives the launcher's record of the captured values.
static MlirValue pass_captured(outliner *o) {
  MlirType *types = FR_NEW(o->arena, MlirType, o->captured.count);
  for (size_t i = 0; i < o->captured.count; i++)
    types[i] = fr_type(o->captured.items[i]);
  MlirType type =
      mlirLLVMStructTypeLiteralGet(o->launcher.context, (intptr_t)o->captured.count, types, false);
  MlirValue record = fr_llvm_alloca(&o->launcher, type, 1);
  for (size_t i = 0; i < o->captured.count; i++) {
    MlirValue address = field_address(&o->launcher, record, type, i);
    fr_create(&o->launcher, "llvm.store",
              (fr_op_spec){.operands = FR_VALUES(o->captured.items[i], address)});
    MlirOperation load = fr_definer(fr_mapped(&o->inside, o->captured.items[i]));
    fr_builder b = fr_builder_before(load);
    mlirOperationSetOperand(load, 0, field_address(&b, fr_operand(load, 0), type, i));
  }
  return record;
}

// Gives the bytes of scratch that a task needs.
static int64_t rewire_body(outliner *o) {
  int64_t scratch_bytes = 0;
  fr_op_list ops = fr_collect_ops(o->arena, o->grid, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    for (size_t j = 0; j < fr_operand_count(op); j++)
      if (!fr_is_defined_inside(fr_operand(op, j), o->grid))
        mlirOperationSetOperand(op, (intptr_t)j, capture(o, fr_operand(op, j)));
    if (!fr_op_is(op, "llvm.mlir.zero") || !fr_get_attr(op, FR_ATTR_SCRATCH_BYTES).ptr)
      continue;
    fr_builder b = fr_builder_before(op);
    MlirValue address =
        fr_llvm_offset(&b, fr_argument(o->tasks.block, SCRATCH), mlirIntegerTypeGet(b.context, 8),
                       fr_const_i64(&b, scratch_bytes));
    scratch_bytes +=
        (fr_get_int(op, FR_ATTR_SCRATCH_BYTES) + FR_ABI_ALIGNMENT - 1) & -FR_ABI_ALIGNMENT;
    fr_replace(&b, op, FR_VALUES(address));
  }
  return scratch_bytes;
}

// Divides once for each run of the last counter, not for each task.
static fr_builder open_task_loops(fr_builder *b, const MlirValue *extents, size_t rank,
                                  MlirValue *counters) {
  MlirValue begin = fr_argument(b->block, BEGIN), end = fr_argument(b->block, END),
            one = fr_const_i64(b, 1);
  fr_builder at = *b;
  if (rank > 1) {
    MlirValue last = extents[rank - 1], first_run = fr_index_div(b, begin, last);
    MlirValue last_run = fr_index_div(b, fr_index_sub(b, end, one), last);
    fr_loop runs = fr_for(b, first_run, fr_index_add(b, last_run, one), one, FR_NO_VALUES);
    at = runs.body;
    MlirValue rest = runs.index, start = fr_index_mul(&at, rest, last);
    for (size_t i = rank - 1; i-- > 1;) {
      counters[i] = fr_index_rem(&at, rest, extents[i]);
      rest = fr_index_div(&at, rest, extents[i]);
    }
    counters[0] = rest;
    begin = fr_index_sub(&at, fr_index_max(&at, begin, start), start);
    end = fr_index_min(&at, fr_index_sub(&at, end, start), last);
  }
  if (!rank)
    return at;
  fr_loop loop = fr_for(&at, begin, end, one, FR_NO_VALUES);
  counters[rank - 1] = loop.index;
  return loop.body;
}

static bool bypasses_caches(const outliner *o) {
  fr_op_list stores = fr_collect_ops(o->arena, o->grid, "llvm.store");
  for (size_t i = 0; i < stores.count; i++)
    if (fr_get_attr(stores.items[i], "nontemporal").ptr)
      return true;
  return false;
}

static void move_body(outliner *o, const MlirValue *extents, size_t rank) {
  enum { SEQUENTIALLY_CONSISTENT = 7 };
  bool needs_fence = bypasses_caches(o);
  MlirBlock body = fr_body(o->grid, 0);
  MlirValue counters[FR_MAX_RANK];
  fr_builder b = open_task_loops(&o->tasks, extents, rank, counters);
  for (size_t i = 0; i < rank; i++) {
    MlirValue counter = fr_argument(body, i);
    mlirValueReplaceAllUsesOfWith(counter,
                                  fr_resize(&b, counters[i], fr_i64(&b), fr_type(counter)));
  }
  FR_FOR_EACH_OP(op, body) {
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(b.block, op);
  }
  for (; b.block.ptr != o->tasks.block.ptr;
       b.block = mlirOperationGetBlock(mlirBlockGetParentOperation(b.block)))
    fr_yield(&b, FR_NO_VALUES);
  if (needs_fence) // or another thread might not see those stores
    fr_create(&b, "llvm.fence",
              (fr_op_spec){.attrs = FR_ATTRS(
                               {"ordering", fr_int_attr(b.context, SEQUENTIALLY_CONSISTENT)})});
  fr_create(&b, "llvm.return", (fr_op_spec){0});
}

static MlirValue whole_cycles(fr_builder *b, MlirValue cost) {
  MlirValue most = fr_const_float(b, fr_type(cost), 1e12),
            least = fr_const_float(b, fr_type(cost), 1);
  cost = fr_select(b, fr_cmpf(b, FR_FLT, cost, most), cost, most);
  cost = fr_select(b, fr_cmpf(b, FR_FGT, cost, least), cost, least);
  return fr_emit(b, "arith.fptosi", fr_i64(b), FR_VALUES(cost));
}

void fr_outline_grid(fr_lowering *l, MlirOperation grid) {
  outliner o = {.arena = l->arena, .grid = grid, .launcher = fr_builder_before(grid)};
  fr_builder *b = &o.launcher;
  MlirOperation launcher = fr_enclosing(grid, "llvm.func");
  const char *name =
      fr_format(b->context, "tasks.%zu.%s", l->symbol_count++, fr_symbol_name(launcher));
  MlirType pointer = fr_llvm_pointer(b), i64 = fr_i64(b);
  fr_types signature = FR_TYPES(pointer, pointer, i64, i64, pointer);
  fr_builder module = fr_builder_before(launcher);
  o.tasks =
      fr_builder_in_new_block(b, fr_llvm_function(&module, name, signature, false), 0, signature);
  fr_map_put(o.arena, &o.inside, fr_call_context(b).ptr, fr_argument(o.tasks.block, CALL).ptr);

  size_t rank = fr_operand_count(grid) - 1;
  MlirValue extents[FR_MAX_RANK], zero = fr_const_i64(b, 0), count = fr_const_i64(b, 1);
  for (size_t i = 0; i < rank; i++) {
    MlirValue extent = fr_resize(b, fr_operand(grid, i), fr_type(fr_operand(grid, i)), i64);
    count = fr_index_mul(b, count, fr_index_max(b, extent, zero));
    extents[i] = i ? capture(&o, extent) : extent;
  }
  int64_t scratch_bytes = rewire_body(&o);
  MlirValue record = pass_captured(&o);
  move_body(&o, extents, rank);

  MlirValue function = fr_llvm_address_of(b, name), cost = whole_cycles(b, fr_operand(grid, rank));
  MlirValue scratch = fr_const_i64(b, scratch_bytes), site = fr_site(l, b, FR_CODE_MEMORY, "");
  fr_call_runtime(b, offsetof(fr_abi_call, launch),
                  FR_VALUES(function, record, count, cost, scratch, site), (MlirType){0});
  mlirOperationDestroy(grid);
}

static bool end_functions(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_op_list calls = fr_collect_ops(&arena, module, "llvm.call");
  for (size_t i = 0; i < calls.count; i++) {
    if (!mlirOperationRemoveDiscardableAttributeByName(calls.items[i],
                                                       fr_str(FR_ATTR_ENDS_FUNCTION)))
      continue;
    MlirOperation branch = mlirBlockGetTerminator(mlirOperationGetBlock(calls.items[i]));
    fr_builder b = fr_builder_before(branch);
    fr_create(&b, "llvm.return", (fr_op_spec){0});
    mlirOperationDestroy(branch);
  }
  fr_arena_release(&arena);
  return true;
}

// Structured control flow cannot leave early, so this waits until it has become branches.
const fr_pass_def fr_cpu_return_on_failure = {
    .flag = "cpu-return-on-failure",
    .summary = "Return after each failed check, once control flow is in the LLVM dialect",
    .depends = "llvm",
    .run = end_functions,
};
