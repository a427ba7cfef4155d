// gpu-schedule: turn the target-neutral kernels that are on a GPU into blocks of threads.
//
// In:  what kernel-place and gpu-mask-after-checks leave.
// Out: such a kernel computes sizes and chooses among variants, which the host will do, around
//      kernel.blocks whose loops are scf ops. Memory between its launches is a parameter.
#include "lib/targets/gpu/schedule.h"
#include "dialects/kernel/layouts.h"
#include "lib/targets/gpu/attention/attention.h"
#include "lib/targets/gpu/passes.h"

#include <string.h>

typedef struct scheduler {
  fr_arena *arena;
  fr_gpu gpu;
  fr_map workspaces; // by host function, device, type and place among a kernel's own
} scheduler;

void fr_schedule_untiled(fr_emitter *e, const fr_gpu_loop *loop) {
  if (!fr_schedule_rows(e, loop) && !fr_schedule_transpose(e, loop))
    fr_schedule_threads(e, loop);
}

static bool can_run_on_host(MlirOperation op) {
  const fr_op_def *def = fr_op_def_of(op);
  if (def)
    return def->traits & FR_PURE || fr_op_is(op, "kernel.scratch") ||
           fr_op_is(op, "kernel.check") || fr_op_is(op, "kernel.rebind");
  return !mlirOperationGetNumRegions(op) && strncmp(fr_op_name(op), "gpu.", strlen("gpu.")) != 0;
}

// What touches memory outside a parallel loop becomes the one position of such a loop.
static void gather_into_loop(MlirOperation kernel) {
  MlirBlock body = fr_body(kernel, 0);
  MlirOperation first = mlirBlockGetFirstOperation(body);
  while (first.ptr && (can_run_on_host(first) || fr_op_is(first, "kernel.parallel")))
    first = mlirOperationGetNextInBlock(first);
  if (!first.ptr)
    return;
  fr_builder b = fr_builder_before(first);
  MlirBlock inside = fr_kernel_loop(&b, "kernel.parallel", 0, (fr_op_spec){0}).block;
  for (MlirOperation op = first, next; op.ptr; op = next) {
    next = mlirOperationGetNextInBlock(op);
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(inside, op);
  }
}

// A CPU's tasks may run in any order, which is all that a parallel loop asks.
static void unschedule_grids(fr_arena *arena, MlirOperation kernel) {
  fr_op_list grids = fr_collect_ops(arena, kernel, "kernel.grid");
  for (size_t i = 0; i < grids.count; i++) {
    fr_builder b = fr_builder_before(grids.items[i]);
    fr_values extents = fr_operands_of(arena, grids.items[i]);
    extents.count--;
    MlirOperation loop =
        fr_create(&b, "kernel.parallel", (fr_op_spec){.operands = extents, .regions = 1});
    mlirRegionTakeBody(mlirOperationGetRegion(loop, 0), mlirOperationGetRegion(grids.items[i], 0));
    mlirOperationDestroy(grids.items[i]);
  }
}

static void schedule_loop(fr_emitter *e, const fr_gpu *gpu, const fr_callee *kernel,
                          MlirOperation op) {
  fr_gpu_loop loop = {e->arena, gpu, kernel, op, fr_operand_count(op), {0}};
  if (!fr_positions_or(op, 1))
    return;
  fr_op_list ops = fr_collect_ops(e->arena, op, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (fr_access_of(ops.items[i]).buffer.ptr && !fr_op_is(ops.items[i], "kernel.prefetch"))
      FR_PUSH(e->arena, loop.accesses, ops.items[i]);
  if (!fr_schedule_attention(e, &loop) && !fr_schedule_matmul(e, &loop))
    fr_schedule_untiled(e, &loop);
}

static void schedule(const fr_gpu *gpu, const fr_callee *kernel) {
  fr_arena arena = {0};
  unschedule_grids(&arena, kernel->op);
  gather_into_loop(kernel->op);
  MlirBlock body = fr_body(kernel->op, 0);
  fr_op_list originals = {0};
  FR_FOR_EACH_OP(op, body) {
    if (!fr_match_attention(&arena, NULL, op, &(fr_attention){0}))
      fr_expand_softmax_sums(&arena, op);
    FR_PUSH(&arena, originals, op);
  }

  fr_emitter e = {.b = fr_builder_at_end(body, mlirOperationGetLocation(kernel->op)),
                  .arena = &arena,
                  .lanes = 1};
  for (size_t i = 0; i < fr_argument_count(body); i++)
    fr_bind_uniform(&e, fr_argument(body, i), fr_argument(body, i));
  for (size_t i = 0; i < originals.count; i++) {
    e.b.loc = mlirOperationGetLocation(originals.items[i]);
    if (fr_op_is(originals.items[i], "kernel.parallel"))
      schedule_loop(&e, gpu, kernel, originals.items[i]);
    else
      fr_emit_op(&e, originals.items[i]);
  }
  for (size_t i = originals.count; i-- > 0;)
    mlirOperationDestroy(originals.items[i]);
  fr_erase_dead_ops(&arena, kernel->op);
  fr_arena_release(&arena);
}

// Launches run in order, so the kernels of a function can all use the same memory.
static MlirValue workspace_for(scheduler *s, MlirOperation site, MlirOperation scratch,
                               size_t place) {
  MlirOperation function = fr_enclosing(site, "func.func");
  MlirAttribute device = fr_get_attr(fr_enclosing(scratch, "kernel.func"), FR_KERNEL_DEVICE);
  MlirType type = fr_type(fr_result(scratch, 0));
  const char *key = fr_format(mlirOperationGetContext(site), "%p %p %p %zu", function.ptr,
                              device.ptr, type.ptr, place);
  MlirValue memory = {fr_map_get(&s->workspaces, key)};
  if (!memory.ptr) {
    fr_builder b = fr_builder_before(mlirBlockGetFirstOperation(fr_body(function, 0)));
    b.loc = mlirOperationGetLocation(site);
    memory =
        fr_emit_with(&b, "kernel.alloc", type, FR_NO_VALUES, FR_ATTRS({FR_KERNEL_DEVICE, device}));
    fr_map_put(s->arena, &s->workspaces, key, memory.ptr);
  }
  return memory;
}

// Allocated in the kernel, it would be allocated again in each turn of a loop on the host.
static void pass_scratch_in(scheduler *s, const fr_callee *kernel) {
  fr_op_list all = fr_collect_ops(s->arena, kernel->op, "kernel.scratch");
  for (size_t i = 0, place = 0; i < all.count; i++) {
    MlirOperation scratch = all.items[i];
    if (fr_enclosing(scratch, "kernel.blocks").ptr)
      continue;
    for (size_t n = 0; n < kernel->sites.count; n++) {
      MlirOperation site = kernel->sites.items[n];
      fr_value_list operands = {0};
      for (size_t j = 0; j < fr_operand_count(site); j++)
        FR_PUSH(s->arena, operands, fr_operand(site, j));
      FR_PUSH(s->arena, operands, workspace_for(s, site, scratch, place));
      mlirOperationSetOperands(site, (intptr_t)operands.count, operands.items);
    }
    place++;
    fr_builder b = fr_builder_before(scratch);
    MlirValue parameter =
        mlirBlockAddArgument(fr_body(kernel->op, 0), fr_type(fr_result(scratch, 0)), b.loc);
    fr_replace(&b, scratch, FR_VALUES(parameter));
  }
}

static bool check_op(const fr_gpu *gpu, MlirOperation op, bool is_scheduled) {
  bool is_in_blocks = fr_enclosing(op, "kernel.blocks").ptr;
  if (mlirOperationGetNumSuccessors(op))
    return fr_op_error(op, "a kernel's control flow must be structured, as in scf");
  if (fr_isa_needed_by(op) & ~gpu->matrix_isas)
    return fr_op_error(op, "%s has no such instruction", gpu->name);
  if (fr_get_attr(op, "dynamic").ptr && gpu->shared_bytes == gpu->static_shared_bytes)
    return fr_op_error(op, "all the shared memory of %s is static", gpu->name);
  if (!is_in_blocks && strncmp(fr_op_name(op), "gpu.", strlen("gpu.")) == 0)
    return fr_op_error(op, "must be inside a kernel.blocks");
  if (is_scheduled && fr_is_kernel_loop(op) && !fr_op_is(op, "kernel.blocks"))
    return fr_op_error(op,
                       "a kernel with a kernel.blocks is scheduled already, and loops with scf");
  return !is_scheduled || is_in_blocks || !fr_access_of(op).buffer.ptr ||
         fr_op_error(op, "outside kernel.blocks it would run on the host, where a GPU's memory "
                         "cannot be reached");
}

// The emitter of lanes does the same for the kernels that it schedules.
static void move_bf16_as_bits(MlirOperation op) {
  bool is_load = fr_op_is(op, "kernel.load");
  if (!is_load && !fr_op_is(op, "kernel.store"))
    return;
  MlirValue value = is_load ? fr_result(op, 0) : fr_operand(op, 0);
  MlirType type = fr_type(value);
  if (!mlirTypeIsABF16(fr_element_type(type)))
    return;
  fr_builder b = is_load ? fr_builder_after(op) : fr_builder_before(op);
  MlirType bits = fr_type_like(type, mlirIntegerTypeGet(b.context, 16));
  if (!is_load) {
    mlirOperationSetOperand(op, 0, fr_emit(&b, "arith.bitcast", bits, FR_VALUES(value)));
    return;
  }
  mlirValueSetType(value, bits);
  MlirOperation cast = fr_definer(fr_emit(&b, "arith.bitcast", type, FR_VALUES(value)));
  mlirValueReplaceAllUsesExcept(value, fr_result(cast, 0), 1, &cast);
}

static bool schedule_kernel(scheduler *s, const fr_callee *kernel) {
  bool is_scheduled = fr_collect_ops(s->arena, kernel->op, "kernel.blocks").count;
  fr_op_list ops = fr_collect_ops(s->arena, kernel->op, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (!check_op(&s->gpu, ops.items[i], is_scheduled))
      return false;
  for (size_t i = 0; is_scheduled && i < ops.count; i++)
    move_bf16_as_bits(ops.items[i]);
  if (!is_scheduled)
    schedule(&s->gpu, kernel);
  pass_scratch_in(s, kernel);
  return true;
}

static bool run(MlirOperation module, const fr_options *options) {
  fr_arena arena = {0};
  scheduler s = {.arena = &arena};
  bool scheduled = fr_gpu_from_options(&arena, module, options, &s.gpu);
  fr_call_graph graph = fr_find_calls(&arena, module);
  for (size_t i = 0; scheduled && i < graph.callees.count; i++) {
    const fr_callee *kernel = graph.callees.items[i];
    if (fr_op_is(kernel->op, "kernel.func") && fr_device_of(kernel->op) != FR_ON_HOST)
      scheduled = schedule_kernel(&s, kernel);
  }
  fr_arena_release(&arena);
  return scheduled;
}

const fr_pass_def fr_gpu_schedule = {
    .flag = "gpu-schedule",
    .summary = "Turn the target-neutral kernels that are on a GPU into blocks of threads",
    .depends = "kernel, arith, func, gpu, math, scf, vector",
    .options = (const fr_option_def[]){FR_GPU_TARGET_OPTION("sm_80"), {0}},
    .run = run,
};
