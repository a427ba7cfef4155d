// gpu-upload-constants: copy the constants that kernels read to their GPU once, not in every call.
//
// In:  placed host functions, after kernel-hoist-init.
// Out: a kernel.constant on a GPU is a kernel.state there, which the init function fills first.
#include "lib/passes/kernel/launches.h"
#include "lib/targets/gpu/passes.h"

static MlirValue emit_state(fr_builder *b, MlirOperation constant, int64_t index) {
  return fr_emit_with(b, "kernel.state", fr_type(fr_result(constant, 0)), FR_NO_VALUES,
                      FR_ATTRS({"index", fr_int_attr(b->context, index)},
                               {FR_KERNEL_DEVICE, fr_get_attr(constant, FR_KERNEL_DEVICE)}));
}

static void upload(MlirOperation module, MlirOperation constant, int64_t index) {
  fr_builder init = fr_init_builder(module, mlirOperationGetLocation(constant));
  init.before = mlirBlockGetFirstOperation(init.block);
  MlirType type = fr_type(fr_result(constant, 0));
  fr_buffer_layout layout = fr_layout_of(type);
  MlirValue on_host = fr_emit_with(&init, "kernel.constant", type, FR_NO_VALUES,
                                   FR_ATTRS({"value", fr_get_attr(constant, "value")}));
  MlirValue state = emit_state(&init, constant, index), zero = fr_const_index(&init, 0);
  MlirValue count = fr_const_index(&init, fr_static_count(&layout));
  fr_set_attr(fr_kernel_transfer(&init, state, zero, on_host, zero, count), "to_device",
              fr_get_attr(constant, FR_KERNEL_DEVICE));

  fr_builder b = fr_builder_before(constant);
  fr_replace(&b, constant, FR_VALUES(emit_state(&b, constant, index)));
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  int64_t next = 0;
  fr_op_list states = fr_collect_ops(&arena, module, "kernel.state");
  for (size_t i = 0; i < states.count; i++)
    if (fr_get_int(states.items[i], "index") >= next)
      next = fr_get_int(states.items[i], "index") + 1;
  fr_op_list constants = fr_collect_ops(&arena, module, "kernel.constant");
  for (size_t i = 0; i < constants.count; i++)
    if (fr_device_of(constants.items[i]) != FR_ON_HOST)
      upload(module, constants.items[i], next++);
  fr_arena_release(&arena);
  return true;
}

const fr_pass_def fr_gpu_upload_constants = {
    .flag = "gpu-upload-constants",
    .summary = "Copy constants to their GPU in the init function",
    .depends = "kernel, arith, func",
    .run = run,
};
