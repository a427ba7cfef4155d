// The kernel dialect's table, and the checks that its ops share.
#include "dialects/kernel/dots.h"
#include "dialects/kernel/language.h"
#include "dialects/kernel/layouts.h"
#include "dialects/kernel/ops.h"
#include "lib/ir/inspect.h"

bool fr_verify_inside(MlirOperation op, const char *ancestor) {
  return fr_enclosing(op, ancestor).ptr || fr_op_error(op, "must be inside a %s", ancestor);
}

bool fr_verify_on_host(MlirOperation op) {
  return !fr_enclosing(op, "kernel.func").ptr ||
         fr_op_error(op, "belongs in a host function, not in a kernel");
}

bool fr_verify_index_operands(MlirOperation op, size_t first, size_t count) {
  for (size_t i = first; i < first + count; i++) {
    MlirType type = fr_type(fr_operand(op, i));
    if (!fr_is_index_scalar(type))
      return fr_op_error(op, "operand %zu must be an index or an integer of 8 to 64 bits, not %s",
                         i, fr_type_text(type));
  }
  return true;
}

static MlirOperation materialize_constant(fr_builder *b, MlirAttribute value, MlirType type) {
  if (!mlirTypeIsAIndex(type) && !(mlirTypeIsAInteger(type) && mlirIntegerTypeIsSignless(type)))
    return (MlirOperation){0};
  return fr_definer(fr_const_int(b, type, mlirIntegerAttrGetValueInt(value)));
}

const fr_dialect_def fr_kernel_dialect = {
    .name = "kernel",
    .summary = "Buffers, kernels and their launches.",
    .depends = "arith, func, math, scf",
    .ops = (const fr_op_table *const[]){&fr_kernel_function_ops, &fr_kernel_loop_ops,
                                        &fr_kernel_buffer_ops, &fr_kernel_access_ops,
                                        &fr_kernel_index_ops, &fr_kernel_device_ops,
                                        &fr_kernel_scalar_ops, &fr_kernel_atomic_ops,
                                        &fr_kernel_matrix_ops, &fr_kernel_warpgroup_ops,
                                        &fr_kernel_dot_ops, NULL},
    .types = (const fr_param_def *const[]){&fr_kernel_buffer_def, &fr_kernel_indices_def,
                                           &fr_kernel_tensor_map_def, NULL},
    .attributes = (const fr_param_def *const[]){&fr_kernel_sizes_def, &fr_kernel_fragment_def,
                                                &fr_kernel_swizzle_def, NULL},
    .materialize_constant = materialize_constant,
    .inlinable = true,
};
