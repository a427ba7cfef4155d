// cpu-lower-blocks: turn blocks of threads into loops that cpu-schedule takes.
//
// In:  what kernel-normalize leaves.
// Out: on the host, no kernel.blocks, kernel.shared, gpu.barrier or gpu.shuffle. The grid is a
//      kernel.parallel, in which each stretch between two barriers is a loop over the threads.
#include "dialects/kernel/layouts.h"
#include "lib/passes/kernel/launches.h"
#include "lib/targets/cpu/cpu.h"
#include "lib/targets/cpu/lockstep.h"

static MlirValue thread_number(fr_builder *b, MlirOperation blocks) {
  MlirValue number = fr_const_index(b, 0);
  for (size_t i = FR_BLOCKS_RANK; i-- > FR_THREAD_X;) {
    number = fr_index_mul(b, number, fr_operand(blocks, i));
    number = fr_index_add(b, number, fr_argument(fr_body(blocks, 0), i));
  }
  return number;
}

static bool has_vector_access(MlirValue buffer) {
  FR_FOR_EACH_USE(use, buffer) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (mlirTypeIsAVector(
            fr_type(fr_result_count(user) ? fr_result(user, 0) : fr_operand(user, 0))))
      return true;
  }
  return false;
}

// One array holds all threads' own. Their elements alternate where they can, to suit the lanes.
static bool share_scratch(fr_lockstep *l, MlirOperation scratch) {
  MlirValue own = fr_result(scratch, 0);
  fr_buffer_layout layout = fr_layout_of(fr_type(own));
  int64_t count = fr_static_count(&layout);
  if (count > FR_MAX_SIZE / l->capacity)
    return fr_op_error(scratch, "is too large for each thread to have one");
  MlirType type = fr_flat_buffer_type(l->top.context, layout.dtype, count * l->capacity);
  MlirValue all = fr_emit(&l->top, "kernel.scratch", type, FR_NO_VALUES);
  bool alternates = !has_vector_access(own);
  for (MlirOpOperand use; (use = mlirValueGetFirstUse(own)).ptr;) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    size_t position = mlirOpOperandGetOperandNumber(use);
    fr_builder b = fr_builder_before(user);
    if (fr_op_is(user, "kernel.dim")) {
      MlirValue size = fr_kernel_dim(&b, own, fr_part_taken(user));
      fr_replace(&b, user, FR_VALUES(fr_rebind(&b, size, fr_type(fr_result(user, 0)))));
      continue;
    }
    fr_access access;
    if (!fr_op_is(user, "kernel.atomic") &&
        !(fr_match_access(user, &access) && !mlirTypeIsAVector(fr_type(access.offset))))
      return fr_op_error(user, "on a CPU, a thread's scratch memory takes only plain accesses");
    MlirValue offset = fr_to_index(&b, fr_operand(user, position + 1));
    MlirValue thread = thread_number(&b, l->blocks);
    offset = fr_index_scale(&b, offset, alternates ? l->capacity : 1);
    offset = fr_index_add(&b, offset, fr_index_scale(&b, thread, alternates ? 1 : count));
    mlirOperationSetOperand(user, (intptr_t)position, all);
    mlirOperationSetOperand(user, (intptr_t)position + 1, offset);
  }
  mlirOperationDestroy(scratch);
  return true;
}

static bool hoist_memory(fr_lockstep *l) {
  fr_op_list scratch = fr_collect_ops(l->arena, l->blocks, "kernel.scratch");
  for (size_t i = 0; i < scratch.count; i++)
    if (!share_scratch(l, scratch.items[i]))
      return false;
  fr_op_list shared = fr_collect_ops(l->arena, l->blocks, "kernel.shared");
  for (size_t i = 0; i < shared.count; i++) {
    fr_builder b = fr_builder_before(shared.items[i]);
    MlirType type = fr_type(fr_result(shared.items[i], 0));
    fr_replace(&b, shared.items[i],
               FR_VALUES(fr_emit(&l->top, "kernel.scratch", type, FR_NO_VALUES)));
  }
  return true;
}

// Afterwards its extents and counters have the type `index`, and those of one position are 0.
static void respell_counters(MlirOperation blocks) {
  fr_builder outside = fr_builder_before(blocks);
  MlirBlock body = fr_body(blocks, 0);
  fr_builder inside = fr_builder_before(mlirBlockGetFirstOperation(body));
  for (size_t i = 0; i < FR_BLOCKS_RANK; i++) {
    MlirValue counter = fr_argument(body, i), extent = fr_to_index(&outside, fr_operand(blocks, i));
    MlirType type = fr_type(counter);
    int64_t constant;
    mlirOperationSetOperand(blocks, (intptr_t)i, extent);
    mlirValueSetType(counter, fr_type(extent));
    if (fr_match_int(extent, &constant) && constant == 1) {
      mlirValueReplaceAllUsesOfWith(counter, fr_rebind(&inside, fr_const_index(&inside, 0), type));
    } else if (!mlirTypeIsAIndex(type)) {
      MlirOperation rebind = fr_definer(fr_rebind(&inside, counter, type));
      mlirValueReplaceAllUsesExcept(counter, fr_result(rebind, 0), 1, &rebind);
    }
  }
}

static bool size_block(fr_lockstep *l, fr_builder *b) {
  l->thread_count = fr_const_index(b, 1);
  for (size_t i = FR_THREAD_X; i < FR_BLOCKS_RANK; i++) {
    MlirValue extent = fr_index_max(b, fr_operand(l->blocks, i), fr_const_index(b, 0));
    extent = fr_index_min(b, extent, fr_const_index(b, FR_MOST_THREADS + 1));
    l->thread_count = fr_index_mul(b, l->thread_count, extent);
  }
  const char *rule = fr_format(b->context, "a block has at most %d threads", FR_MOST_THREADS);
  if (fr_match_int(l->thread_count, &l->capacity)) {
    l->capacity = l->capacity ? l->capacity : 1;
    return l->capacity <= FR_MOST_THREADS || fr_op_error(l->blocks, "%s", rule);
  }
  l->capacity = FR_MOST_THREADS;
  MlirValue fits = fr_cmpi(b, FR_SLE, l->thread_count, fr_const_index(b, l->capacity));
  fr_kernel_check(b, fits, "shape", rule, FR_NO_VALUES);
  return true;
}

static bool lower(fr_arena *arena, MlirOperation blocks) {
  MlirBlock body = fr_body(blocks, 0);
  if (!mlirBlockGetFirstOperation(body).ptr) {
    mlirOperationDestroy(blocks);
    return true;
  }
  fr_op_list ops = fr_collect_ops(arena, blocks, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (fr_isa_needed_by(ops.items[i]))
      return fr_op_error(ops.items[i], "a CPU has no such instruction");
  respell_counters(blocks);
  fr_lockstep l = {.arena = arena, .blocks = blocks};
  fr_builder b = fr_builder_before(blocks);
  if (!size_block(&l, &b))
    return false;
  fr_values grid = FR_VALUES(fr_operand(blocks, 2), fr_operand(blocks, 1), fr_operand(blocks, 0));
  l.b = fr_kernel_loop(&b, "kernel.parallel", 3, (fr_op_spec){.operands = grid});
  l.top = fr_builder_before(fr_definer(fr_const_index(&l.b, 0)));
  for (size_t i = 0; i < 3; i++)
    mlirValueReplaceAllUsesOfWith(fr_argument(body, i), fr_argument(l.b.block, 2 - i));
  bool lowered = hoist_memory(&l) && fr_run_in_lockstep(&l, body);
  mlirOperationDestroy(blocks);
  return lowered;
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_op_list launches = fr_collect_ops(&arena, module, "kernel.blocks");
  bool lowered = true;
  for (size_t i = 0; lowered && i < launches.count; i++) {
    MlirOperation kernel = fr_enclosing(launches.items[i], "kernel.func");
    if (fr_device_of(kernel) != FR_ON_HOST)
      continue;
    lowered = lower(&arena, launches.items[i]);
    fr_erase_dead_ops(&arena, kernel);
  }
  fr_arena_release(&arena);
  return lowered;
}

const fr_pass_def fr_cpu_lower_blocks = {
    .flag = "cpu-lower-blocks",
    .summary = "Turn blocks of threads into loops over the threads, from barrier to barrier",
    .depends = "kernel, arith, scf",
    .run = run,
};
