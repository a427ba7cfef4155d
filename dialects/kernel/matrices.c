// The ops of tensor cores that a warp runs, and the copies that feed them.
#include "dialects/kernel/layouts.h"
#include "dialects/kernel/ops.h"

#include <inttypes.h>

bool fr_verify_in_blocks(MlirOperation op) { return fr_verify_inside(op, "kernel.blocks"); }

bool fr_verify_shared_place(MlirOperation op, size_t operand) {
  return (fr_op_is(fr_definer(fr_buffer_source(fr_operand(op, operand))), "kernel.shared") ||
          fr_op_error(op, "operand %zu must be the memory of a kernel.shared", operand)) &&
         fr_verify_index_operands(op, operand + 1, 1);
}

bool fr_verify_pending(MlirOperation op) {
  enum { MOST_PENDING = 7 };
  return ((uint64_t)mlirIntegerAttrGetValueInt(fr_get_attr(op, "pending")) <= MOST_PENDING ||
          fr_op_error(op, "from 0 to %d groups can stay pending", MOST_PENDING)) &&
         fr_verify_in_blocks(op);
}

static bool verify_swizzle(MlirOperation op) {
  if (!fr_attr_is(fr_get_attr(op, "layout"), &fr_kernel_swizzle_def) ||
      !fr_is_index_scalar(fr_type(fr_result(op, 0))))
    return fr_op_error(op, "takes a #kernel.swizzle as its layout, and gives an index");
  return fr_verify_index_operands(op, 0, 1);
}

static bool verify_mma(MlirOperation op) {
  const fr_mma *mma = fr_mma_of(op);
  if (!mma)
    return fr_op_error(op, "no instruction has these layouts for %s",
                       fr_attr_text(fr_get_attr(op, "element")));
  MlirContext context = mlirOperationGetContext(op);
  MlirType types[] = {fr_factor_type(context, mma, FR_LHS), fr_factor_type(context, mma, FR_RHS),
                      fr_sums_type(context, mma)};
  bool agrees = mlirTypeEqual(fr_type(fr_result(op, 0)), types[2]);
  for (size_t i = 0; i < FR_COUNT(types); i++)
    agrees &= mlirTypeEqual(fr_type(fr_operand(op, i)), types[i]);
  if (!agrees)
    return fr_op_error(op, "these layouts take %s and %s, and add to %s", fr_type_text(types[0]),
                       fr_type_text(types[1]), fr_type_text(types[2]));
  return fr_verify_in_blocks(op);
}

static bool verify_load_matrices(MlirOperation op) {
  MlirType i32 = mlirIntegerTypeGet(mlirOperationGetContext(op), 32);
  for (int64_t count = 2; count <= 4; count += 2)
    if (mlirTypeEqual(fr_type(fr_result(op, 0)), mlirVectorTypeGet(1, &count, i32)))
      return fr_verify_shared_place(op, 0);
  return fr_op_error(op, "gives vector<2xi32> or vector<4xi32>");
}

static bool verify_copy(MlirOperation op) {
  int64_t bytes = mlirIntegerAttrGetValueInt(fr_get_attr(op, "bytes"));
  if (bytes != 4 && bytes != 8 && bytes != 16)
    return fr_op_error(op, "copies 4, 8 or 16 bytes, not %" PRId64, bytes);
  if (!fr_is_buffer(fr_type(fr_operand(op, FR_COPY_FROM))) ||
      (fr_operand_count(op) > FR_COPY_MASK &&
       fr_dtype_of_type(fr_type(fr_operand(op, FR_COPY_MASK))) != FR_BOOL))
    return fr_op_error(op, "copies from a buffer, and its mask is an i1");
  return fr_verify_shared_place(op, FR_COPY_TO) &&
         fr_verify_index_operands(op, FR_COPY_FROM + 1, 1);
}

static const fr_op_def ops[] = {
    {.name = "swizzle",
     .summary = "Where an offset of 0 or more lies in swizzled memory.",
     .operands = "offset",
     .results = "swizzled",
     .attributes = "layout: any",
     .traits = FR_PURE,
     .verify = verify_swizzle},
    {.name = "mma",
     .summary = "A whole warp adds lhs times the transpose of rhs to the sums, on tensor cores.",
     .description = "The layouts, each a `#kernel.fragment`, select the instruction. A factor's "
                    "elements are packed into i32 words; f32 ones are rounded to tf32.",
     .operands = "x, y, before",
     .results = "after",
     .attributes = "element: type, lhs: any, rhs: any, sums: any",
     .verify = verify_mma},
    {.name = "load_matrices",
     .summary = "A whole warp reads a matrix of 8 rows of 16 bytes for each word of the result.",
     .description = "Lane `8 * i + r` has the offset of row `r` of matrix `i`. Lane `4 * r + c` "
                    "gets word `c` of row `r`, after the 16-bit elements are `transposed`.",
     .operands = "shared, offset",
     .results = "words",
     .attributes = "transposed?: unit",
     .verify = verify_load_matrices},
    {.name = "copy_async",
     .summary = "Starts an aligned copy to shared memory: of zeros, where the mask is false.",
     .operands = "shared, to, buffer, from, mask?",
     .attributes = "bytes: int",
     .verify = verify_copy},
    {.name = "commit_copies",
     .summary = "Makes a group of the copies that this thread has started since the last one.",
     .verify = fr_verify_in_blocks},
    {.name = "wait_copies",
     .summary = "Waits for all but this thread's latest `pending` groups of copies.",
     .attributes = "pending: int",
     .verify = fr_verify_pending},
};

const fr_op_table fr_kernel_matrix_ops = FR_OP_TABLE(ops);

fr_matrix_isa fr_isa_needed_by(MlirOperation op) {
  const fr_op_def *def = fr_op_def_of(op);
  if (fr_op_is(op, "kernel.mma"))
    return fr_mma_of(op)->isa;
  for (size_t i = 0; i < FR_COUNT(ops); i++)
    if (def == &ops[i] && !(def->traits & FR_PURE))
      return FR_ISA_MMA;
  for (size_t i = 0; i < fr_kernel_warpgroup_ops.count; i++)
    if (def == &fr_kernel_warpgroup_ops.items[i])
      return FR_ISA_WGMMA;
  return 0;
}
