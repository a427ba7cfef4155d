// cpu-schedule: turn target-neutral kernels into tasks of vector code.
//
// In:  what kernel-normalize leaves.
// Out: each kernel's loops are kernel.grid, scf and vector ops, on indices of type `index`.
#include "lib/targets/cpu/attention.h"

static void schedule(const fr_cpu *cpu, MlirOperation kernel) {
  fr_arena arena = {0};
  MlirBlock body = fr_body(kernel, 0);
  FR_FOR_EACH_OP(op, body) {
    if (!fr_match_attention(&arena, cpu, op, &(fr_attention){0}))
      fr_expand_softmax_sums(&arena, op);
  }
  fr_op_list originals = {0};
  FR_FOR_EACH_OP(op, body) { FR_PUSH(&arena, originals, op); }

  fr_emitter e = {.b = fr_builder_at_end(body, mlirOperationGetLocation(kernel)),
                  .arena = &arena,
                  .cpu = cpu,
                  .lanes = 1};
  for (size_t i = 0; i < fr_argument_count(body); i++)
    fr_bind_uniform(&e, fr_argument(body, i), fr_argument(body, i));
  MlirOperation first_new = fr_definer(fr_const_index(&e.b, 0));
  fr_spread_block(&e, body, first_new);
  for (size_t i = originals.count; i-- > 0;)
    mlirOperationDestroy(originals.items[i]);
  fr_erase_dead_ops(&arena, kernel);
  fr_arena_release(&arena);
}

static bool is_structured(fr_arena *arena, MlirOperation kernel) {
  fr_op_list ops = fr_collect_ops(arena, kernel, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (mlirOperationGetNumSuccessors(ops.items[i]))
      return fr_op_error(ops.items[i], "a kernel's control flow must be structured, as in scf");
  return true;
}

static bool is_wholly_scheduled(fr_arena *arena, MlirOperation kernel) {
  fr_op_list ops = fr_collect_ops(arena, kernel, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (fr_is_kernel_loop(ops.items[i]) && !fr_op_is(ops.items[i], "kernel.grid"))
      return fr_op_error(ops.items[i],
                         "a kernel with a kernel.grid is scheduled already, and loops with scf");
  return true;
}

static bool run(MlirOperation module, const fr_options *options) {
  fr_arena arena = {0};
  fr_cpu cpu;
  bool scheduled = fr_cpu_from_options(&arena, module, options, &cpu);
  fr_op_list kernels = fr_collect_ops(&arena, module, "kernel.func");
  for (size_t i = 0; scheduled && i < kernels.count; i++) {
    if (fr_device_of(kernels.items[i]) != FR_ON_HOST)
      continue;
    bool has_grid = fr_collect_ops(&arena, kernels.items[i], "kernel.grid").count;
    scheduled = is_structured(&arena, kernels.items[i]) &&
                (!has_grid || is_wholly_scheduled(&arena, kernels.items[i]));
    if (scheduled && !has_grid)
      schedule(&cpu, kernels.items[i]);
  }
  fr_arena_release(&arena);
  return scheduled;
}

const fr_pass_def fr_cpu_schedule = {
    .flag = "cpu-schedule",
    .summary = "Turn target-neutral kernels into tasks of vector code",
    .depends = "kernel, arith, func, llvm, math, scf, vector",
    .options = (const fr_option_def[]){FR_CPU_TARGET_OPTION, {0}},
    .run = run,
};
