// The ops of sm_90a's tensor cores, which four warps run together, and of the tensor memory
// accelerator that feeds them. Both work on while the threads do.
#include "dialects/kernel/language.h"
#include "dialects/kernel/layouts.h"
#include "dialects/kernel/ops.h"

const fr_param_def fr_kernel_tensor_map_def = {
    .name = "tensor_map",
    .summary = "A tensor in a GPU's memory, as the tensor memory accelerator knows it.",
};

static bool verify_layout(MlirOperation op) {
  MlirAttribute wanted = fr_swizzle_attr(mlirOperationGetContext(op), FR_BOX_SWIZZLE);
  return mlirAttributeEqual(fr_get_attr(op, "layout"), wanted) ||
         fr_op_error(op, "its layout must be %s", fr_attr_text(wanted));
}

size_t fr_map_rank(MlirOperation map) { return fr_operand_count(map) / 2; }

static bool verify_map(MlirOperation op) {
  MlirType buffer = fr_type(fr_operand(op, 0));
  if (!fr_is_buffer(buffer) || fr_dtype_size(fr_layout_of(buffer).dtype) != 2 ||
      !fr_type_is(fr_type(fr_result(op, 0)), &fr_kernel_tensor_map_def))
    return fr_op_error(op, "takes a buffer of 16-bit elements, and gives a !kernel.tensor_map");
  if (fr_operand_count(op) % 2 == 0 || fr_map_rank(op) < 2 || fr_map_rank(op) > FR_MOST_MAP_RANK)
    return fr_op_error(op, "takes 2 to %d sizes, and a stride for each but the first",
                       FR_MOST_MAP_RANK);
  int64_t rows = mlirIntegerAttrGetValueInt(fr_get_attr(op, "rows"));
  if (rows < 1 || rows > FR_MOST_BOX_ROWS)
    return fr_op_error(op, "a box has from 1 to %d rows", FR_MOST_BOX_ROWS);
  for (MlirOperation outer = op; (outer = mlirOperationGetParentOperation(outer)).ptr;)
    if (fr_is_kernel_loop(outer))
      return fr_op_error(op, "belongs outside the loops of a kernel, where the host runs it");
  return verify_layout(op) && fr_verify_index_operands(op, 1, fr_operand_count(op) - 1) &&
         fr_verify_inside(op, "kernel.func");
}

// Operand 0 is a mask, and the next two are the place of an mbarrier.
static bool verify_masked(MlirOperation op) {
  return (fr_dtype_of_type(fr_type(fr_operand(op, 0))) == FR_BOOL ||
          fr_op_error(op, "its mask must be i1")) &&
         fr_verify_shared_place(op, 1);
}

static bool verify_copy_box(MlirOperation op) {
  MlirOperation map = fr_producer(op, FR_BOX_MAP);
  size_t count = fr_operand_count(op) - FR_BOX_MAP - 1;
  if (!fr_op_is(map, "kernel.tensor_map") || fr_map_rank(map) != count)
    return fr_op_error(op, "needs a kernel.tensor_map, and a coordinate for each of its sizes");
  return verify_masked(op) && fr_verify_shared_place(op, FR_BOX_TO) &&
         fr_verify_index_operands(op, FR_BOX_MAP + 1, count);
}

static bool verify_await(MlirOperation op) {
  return fr_verify_shared_place(op, 0) && fr_verify_index_operands(op, 2, 1);
}

// The operands from `first` on are fragments of sums, and so are the results.
static bool verify_sums(MlirOperation op, size_t first) {
  enum { MOST_FRAGMENTS = 32 };
  MlirType type = fr_sums_type(mlirOperationGetContext(op), fr_find_mma(FR_ISA_MMA, FR_FLOAT16));
  size_t count = fr_result_count(op);
  bool agrees = count == fr_operand_count(op) - first && count <= MOST_FRAGMENTS;
  for (size_t i = 0; agrees && i < count; i++)
    agrees = mlirTypeEqual(fr_type(fr_operand(op, first + i)), type) &&
             mlirTypeEqual(fr_type(fr_result(op, i)), type);
  return agrees || fr_op_error(op, "takes and gives the same number of %s, at most %d",
                               fr_type_text(type), MOST_FRAGMENTS);
}

static bool verify_element(MlirOperation op) {
  fr_dtype dtype = fr_dtype_of_type(fr_type_attr_of(op, "element"));
  if ((dtype != FR_FLOAT16 && dtype != FR_BFLOAT16) || !fr_result_count(op))
    return fr_op_error(op, "multiplies f16 or bf16, for 8 columns at least");
  return verify_layout(op);
}

static bool verify_product(MlirOperation op) {
  return verify_element(op) && verify_sums(op, FR_WARPGROUP_SUMS) &&
         fr_verify_shared_place(op, 0) && fr_verify_shared_place(op, 2);
}

static bool verify_held_product(MlirOperation op) {
  enum { MOST_FRAGMENTS = 16 };
  const fr_mma *mma = fr_find_mma(FR_ISA_MMA, FR_FLOAT16);
  MlirType type = fr_factor_type(mlirOperationGetContext(op), mma, FR_LHS);
  size_t end = 2;
  while (end < fr_operand_count(op) && mlirTypeEqual(fr_type(fr_operand(op, end)), type))
    end++;
  if (end == 2 || end > 2 + MOST_FRAGMENTS)
    return fr_op_error(op, "its left factor is 1 to %d of %s", MOST_FRAGMENTS, fr_type_text(type));
  return verify_element(op) && verify_sums(op, end) && fr_verify_shared_place(op, 0);
}

static bool verify_wait(MlirOperation op) { return verify_sums(op, 0) && fr_verify_pending(op); }

static const fr_op_def ops[] = {
    {.name = "tensor_map",
     .summary = "Describes a tensor that starts at an offset in a buffer, for `kernel.copy_box`.",
     .description = "The first axis is contiguous. The offset and the strides count elements, and "
                    "are multiples of 8. A box has 64 elements in each of its `rows`.",
     .operands = "buffer, offset, sizes_and_strides...",
     .results = "map",
     .attributes = "rows: int, layout: any",
     .verify = verify_map},
    {.name = "init_phases",
     .summary = "Makes 8 bytes of shared memory an mbarrier, each of whose phases has one arrival.",
     .operands = "mask, phases, offset",
     .verify = verify_masked},
    {.name = "expect_bytes",
     .summary = "Arrives at an mbarrier, whose phase ends once so many bytes have been copied.",
     .operands = "mask, phases, offset",
     .attributes = "bytes: int",
     .verify = verify_masked},
    {.name = "copy_box",
     .summary = "Starts copying a box to shared memory, with zeros for what is outside the tensor.",
     .description = "The bytes count towards the mbarrier's phase. Coordinates fit 32 bits.",
     .operands = "mask, phases, offset, shared, to, map, coordinates...",
     .verify = verify_copy_box},
    {.name = "await_phase",
     .summary = "Waits until the mbarrier's even (0) or odd (1) phase has ended.",
     .operands = "phases, offset, parity",
     .verify = verify_await},
    {.name = "warpgroup_mma",
     .summary = "Four warps start a group that adds a product of depth 64 to 64 rows of sums.",
     .description =
         "A warp has 16 rows, and each operand of sums is 8 columns in the layout of `kernel.mma`. "
         "The factors are boxes that start at multiples of 1024 bytes: one with a row for each "
         "line or, if transposed, one with a row for each depth and 64 lines.",
     .operands = "lhs, lhs_offset, rhs, rhs_offset, before...",
     .results = "after...",
     .attributes = "element: type, layout: any, transposed_lhs?: unit, transposed_rhs?: unit",
     .verify = verify_product},
    {.name = "warpgroup_mma_held",
     .summary = "The same with a left factor in registers: a `kernel.mma`'s for each 16 of depth.",
     .description = "The right factor is transposed: boxes with a row for each depth.",
     .operands = "rhs, rhs_offset, lhs_and_before...",
     .results = "after...",
     .attributes = "element: type, layout: any",
     .verify = verify_held_product},
    {.name = "fence_tiles",
     .summary = "Lets a warpgroup's products read what this thread has put in shared memory.",
     .verify = fr_verify_in_blocks},
    {.name = "wait_mma",
     .summary = "Waits for all but the latest `pending` such groups. Sums are read through it.",
     .operands = "before...",
     .results = "after...",
     .attributes = "pending: int",
     .verify = verify_wait},
};

const fr_op_table fr_kernel_warpgroup_ops = FR_OP_TABLE(ops);
