// The op that runs hand-written kernels. Its callee is checked by --graph-expand-custom.
#include "dialects/graph/ops.h"
#include "lib/ir/inspect.h"

static bool infer_custom(fr_inference *inf) {
  if (!inf->out_count)
    return fr_reject(inf, FR_CODE_ARGUMENT, "needs a result");
  fr_device_ref device = inf->out->device;
  for (size_t i = 0; i < inf->in_count + inf->out_count; i++) {
    bool is_operand = i < inf->in_count;
    const fr_shape *shape = is_operand ? &inf->in[i] : &inf->out[i - inf->in_count];
    // The callee may read a scalar on the host, and pass it to its kernels.
    bool is_host_scalar = is_operand && !shape->rank && shape->device.kind == FR_DEVICE_CPU;
    if (!is_host_scalar && !fr_same_device(shape->device, device))
      return fr_reject(inf, FR_CODE_DEVICE, "its tensors are on different devices: %s and %s",
                       fr_device_text(inf->context, shape->device),
                       fr_device_text(inf->context, device));
    if (!is_operand && !fr_require_declared_sizes(inf, shape))
      return false;
  }
  return true;
}

static bool verify_callee(MlirOperation op, struct fr_symbols *symbols) {
  MlirOperation callee = fr_lookup_symbol(symbols, op, fr_get_attr(op, "callee"));
  return (fr_op_is(callee, "func.func") && fr_body(callee, 0).ptr &&
          !fr_is_public_function(callee)) ||
         fr_op_error(op, "%s is not a private func.func with a body",
                     fr_attr_text(fr_get_attr(op, "callee")));
}

static const fr_op_def ops[] = {
    {.name = "custom",
     .summary =
         "Calls a host function of the kernel dialect, and gives the buffers that it writes.",
     .operands = "operands...",
     .results = "results...",
     .attributes = "callee: symbol",
     .traits = FR_MAY_FAIL,
     .verify_symbols = verify_callee,
     FR_GRAPH_RULE(infer_custom, .changes_device = true)},
};

const fr_op_table fr_custom_ops = FR_OP_TABLE(ops);
