// Products of tiles in shared memory, for kernel languages. The result is spread over the block's
// threads, in a way that is the target's to choose.
#include "dialects/kernel/dots.h"
#include "dialects/graph/types.h"
#include "dialects/kernel/language.h"
#include "dialects/kernel/ops.h"
#include "lib/ir/inspect.h"

#include <inttypes.h>

enum { LONGEST_SIDE = 1 << 14 };

static bool verify_sides(MlirOperation op, const char *const *names, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (fr_get_int(op, names[i]) < 1 || fr_get_int(op, names[i]) > LONGEST_SIDE)
      return fr_op_error(op, "%s must be from 1 to %d", names[i], LONGEST_SIDE);
  return fr_verify_in_blocks(op);
}

static bool verify_share(MlirOperation op, size_t share) {
  int64_t elements = fr_get_int(op, "rows") * fr_get_int(op, "columns");
  return (share && elements % (int64_t)share == 0) ||
         fr_op_error(op, "threads with %zu elements each cannot share a tile of %" PRId64, share,
                     elements);
}

static const char *const sides[] = {"rows", "columns", "depth"};

static bool verify_factor(MlirOperation op, size_t side) {
  MlirValue factor = fr_operand(op, side);
  if (!fr_op_is(fr_definer(fr_buffer_source(factor)), "kernel.shared"))
    return fr_op_error(op, "operand %zu must be the memory of a kernel.shared", side);
  fr_buffer_layout layout = fr_layout_of(fr_type(factor));
  int64_t count = fr_get_int(op, sides[side]) * fr_get_int(op, "depth");
  if (fr_static_count(&layout) != count)
    return fr_op_error(op, "operand %zu must have %" PRId64 " elements", side, count);
  return ((fr_dtype_is_half(layout.dtype) || layout.dtype == FR_FLOAT32) &&
          layout.dtype == fr_layout_of(fr_type(fr_operand(op, 0))).dtype) ||
         fr_op_error(op, "its factors must both be f16, bf16 or f32");
}

static bool verify_dot(MlirOperation op) {
  size_t share = fr_result_count(op);
  if (!verify_sides(op, sides, 3) || !verify_share(op, share) || !verify_factor(op, 0) ||
      !verify_factor(op, 1))
    return false;
  bool agrees = fr_operand_count(op) == FR_DOT_SUMS + share;
  for (size_t i = 0; agrees && i < share; i++)
    agrees = mlirTypeIsAF32(fr_type(fr_operand(op, FR_DOT_SUMS + i))) &&
             mlirTypeIsAF32(fr_type(fr_result(op, i)));
  return agrees || fr_op_error(op, "takes and gives the same number of f32 sums");
}

static bool verify_positions(MlirOperation op) {
  bool agrees = fr_result_count(op) % 2 == 0;
  for (size_t i = 0; i < fr_result_count(op); i++)
    agrees &= mlirTypeIsAIndex(fr_type(fr_result(op, i)));
  return (agrees || fr_op_error(op, "gives as many rows as columns, of type index")) &&
         verify_sides(op, sides, 2) && verify_share(op, fr_result_count(op) / 2);
}

static const fr_op_def ops[] = {
    {.name = "dot",
     .summary = "A whole block adds the product of two tiles in shared memory to its sums.",
     .description = "`lhs` is rows by depth and `rhs` is depth by columns, unless transposed. Each "
                    "thread has an equal share of the sums, at its `kernel.tile_positions`.",
     .operands = "lhs, rhs, before...",
     .results = "after...",
     .attributes =
         "rows: int, columns: int, depth: int, lhs_transposed?: unit, rhs_transposed?: unit",
     .verify = verify_dot},
    {.name = "tile_positions",
     .summary = "The rows, and then the columns, of this thread's share of a kernel.dot's sums.",
     .results = "positions...",
     .attributes = "rows: int, columns: int",
     .verify = verify_positions},
};

const fr_op_table fr_kernel_dot_ops = FR_OP_TABLE(ops);
