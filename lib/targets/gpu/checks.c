// gpu-mask-after-checks: keep a thread whose check has failed away from memory.
//
// Such a thread cannot stop, because others wait for it at barriers, and a trap would end the
// whole context.
//
// In:  placed kernels.
// Out: in a GPU's loops, each access after a kernel.check is masked by the check's condition if
//      its offset comes from something that the check tested. Other stores still happen, so later
//      kernels find their inputs written.
#include "dialects/kernel/language.h"
#include "lib/passes/kernel/launches.h"
#include "lib/targets/gpu/passes.h"
#include "lib/targets/lanes/lanes.h"

typedef struct masker {
  fr_arena *arena;
  MlirOperation loop; // the outermost around the check
  fr_map verdicts;    // whether a value comes from something that was tested
} masker;

static const char yes, no;

static bool is_computed(MlirOperation op) {
  return op.ptr && !fr_op_is(op, "kernel.load") && !mlirOperationGetNumRegions(op);
}

// Says whether `value` varies within the loop.
static bool note_tested(masker *m, MlirValue value) {
  const char *known = fr_map_get(&m->verdicts, value.ptr);
  if (known || !fr_is_defined_inside(value, m->loop))
    return known == &yes;
  MlirOperation op = fr_definer(value);
  bool varies = !is_computed(op);
  for (size_t i = 0; is_computed(op) && i < fr_operand_count(op); i++)
    varies |= note_tested(m, fr_operand(op, i));
  fr_map_put(m->arena, &m->verdicts, value.ptr, varies ? &yes : &no);
  return varies;
}

static bool comes_from_tested(masker *m, MlirValue value) {
  const char *known = fr_map_get(&m->verdicts, value.ptr);
  if (known || !fr_is_defined_inside(value, m->loop))
    return known == &yes;
  MlirOperation op = fr_owner_of(value);
  // What passes through control flow is not followed.
  bool does = mlirOperationGetNumRegions(op) && op.ptr != m->loop.ptr && !fr_is_kernel_loop(op);
  for (size_t i = 0; !does && op.ptr != m->loop.ptr && i < fr_operand_count(op); i++)
    does = comes_from_tested(m, fr_operand(op, i));
  fr_map_put(m->arena, &m->verdicts, value.ptr, does ? &yes : &no);
  return does;
}

static void add_mask(masker *m, MlirOperation op, const fr_access *access, MlirValue holds) {
  if (fr_op_is(op, "kernel.atomic")) {
    fr_run_only_if(op, holds);
    return;
  }
  fr_builder b = fr_builder_before(op);
  MlirType type = fr_type(access->stored.ptr ? access->stored : fr_result(op, 0));
  if (mlirTypeIsAVector(type))
    holds = fr_emit(&b, "vector.broadcast", fr_type_like(type, fr_type(holds)), FR_VALUES(holds));
  size_t count = fr_operand_count(op) + !access->mask.ptr;
  MlirValue *operands = FR_NEW(m->arena, MlirValue, count);
  for (size_t i = 0; i + 1 < count; i++)
    operands[i] = fr_operand(op, i);
  operands[count - 1] = fr_both(&b, access->mask, holds);
  mlirOperationSetOperands(op, (intptr_t)count, operands);
  fr_set_attr(op, "masked", mlirUnitAttrGet(b.context));
}

static void mask_after(MlirOperation check, MlirOperation loop) {
  fr_arena arena = {0};
  masker m = {.arena = &arena, .loop = loop};
  MlirValue holds = fr_operand(check, 0);
  bool masks_all = !note_tested(&m, holds);
  for (MlirOperation later = mlirOperationGetNextInBlock(check), next; later.ptr; later = next) {
    next = mlirOperationGetNextInBlock(later);
    fr_op_list ops = fr_collect_ops(&arena, later, NULL);
    FR_PUSH(&arena, ops, later);
    for (size_t i = 0; i < ops.count; i++) {
      fr_access access;
      if (fr_match_position(ops.items[i], &access) && !fr_op_is(ops.items[i], "kernel.prefetch") &&
          (masks_all || comes_from_tested(&m, access.offset)))
        add_mask(&m, ops.items[i], &access, holds);
    }
  }
  fr_arena_release(&arena);
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_op_list checks = fr_collect_ops(&arena, module, "kernel.check");
  for (size_t i = 0; i < checks.count; i++) {
    MlirOperation kernel = fr_enclosing(checks.items[i], "kernel.func"), loop = kernel;
    if (!kernel.ptr || fr_device_of(kernel) == FR_ON_HOST)
      continue;
    for (MlirOperation op = checks.items[i]; op.ptr != kernel.ptr;
         op = mlirOperationGetParentOperation(op))
      loop = fr_is_kernel_loop(op) ? op : loop;
    mask_after(checks.items[i], loop);
  }
  fr_arena_release(&arena);
  return true;
}

const fr_pass_def fr_gpu_mask_after_checks = {
    .flag = "gpu-mask-after-checks",
    .summary = "Keep a GPU's thread whose check has failed away from memory",
    .depends = "kernel, arith, vector",
    .run = run,
};
