// What the files of the kernel dialect share.
#ifndef FERRULE_DIALECTS_KERNEL_OPS_H
#define FERRULE_DIALECTS_KERNEL_OPS_H

#include "dialects/kernel/kernel.h"

extern const fr_param_def fr_kernel_buffer_def, fr_kernel_indices_def, fr_kernel_sizes_def;
extern const fr_op_table fr_kernel_function_ops, fr_kernel_loop_ops, fr_kernel_buffer_ops,
    fr_kernel_access_ops, fr_kernel_index_ops, fr_kernel_device_ops;

// Emits an error unless some ancestor of `op` is named `ancestor`.
bool fr_verify_inside(MlirOperation op, const char *ancestor);
// Emits an error if `op` is inside a kernel.
bool fr_verify_on_host(MlirOperation op);
// Emits an error unless operands [first, first + count) are scalar indices.
bool fr_verify_index_operands(MlirOperation op, size_t first, size_t count);

// matrices.c; they emit errors likewise.
bool fr_verify_in_blocks(MlirOperation op);
// The operand is shared memory, and the next an offset into it.
bool fr_verify_shared_place(MlirOperation op, size_t operand);
bool fr_verify_pending(MlirOperation op);

#endif
