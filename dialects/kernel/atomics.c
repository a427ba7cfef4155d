// Atomic updates of one element. They order no other access.
#include "dialects/kernel/language.h"
#include "dialects/kernel/ops.h"

#include <string.h>

static const struct {
  const char *name;
  bool takes_floats;
} kinds[] = {
    [FR_ATOMIC_ADD] = {"add", true},
    [FR_ATOMIC_MIN] = {"min", true},
    [FR_ATOMIC_MAX] = {"max", true},
    [FR_ATOMIC_AND] = {"and", false},
    [FR_ATOMIC_OR] = {"or", false},
    [FR_ATOMIC_XOR] = {"xor", false},
    [FR_ATOMIC_EXCHANGE] = {"exchange", true},
    [FR_ATOMIC_COMPARE_EXCHANGE] = {"compare_exchange", false},
};

fr_atomic_kind fr_atomic_kind_of(MlirOperation atomic) {
  const char *name = fr_string_of_attr(fr_get_attr(atomic, "kind"));
  size_t kind = 0;
  while (kind < FR_COUNT(kinds) && strcmp(name, kinds[kind].name) != 0)
    kind++;
  return (fr_atomic_kind)kind;
}

static size_t value_count(MlirOperation atomic) {
  return fr_atomic_kind_of(atomic) == FR_ATOMIC_COMPARE_EXCHANGE ? 2 : 1;
}

bool fr_match_position(MlirOperation op, fr_access *out) {
  if (!fr_op_is(op, "kernel.atomic"))
    return fr_match_access(op, out);
  *out = (fr_access){.buffer = fr_operand(op, 0),
                     .first_index = 1,
                     .index_count = fr_operand_count(op) - 1 - value_count(op)};
  if (out->index_count == 1)
    out->offset = fr_operand(op, 1);
  return true;
}

MlirValue fr_run_only_if(MlirOperation atomic, MlirValue condition) {
  fr_builder b = fr_builder_before(atomic);
  MlirValue old = fr_result(atomic, 0);
  fr_branch branch = fr_if_else(&b, condition, FR_TYPES(fr_type(old)));
  mlirValueReplaceAllUsesOfWith(old, fr_result(branch.op, 0));
  fr_yield(&branch.then, FR_VALUES(old));
  mlirOperationMoveBefore(atomic, mlirBlockGetTerminator(branch.then.block));
  fr_yield(&branch.otherwise, FR_VALUES(fr_operand(atomic, fr_operand_count(atomic) - 1)));
  return fr_result(branch.op, 0);
}

static bool verify_atomic(MlirOperation op) {
  size_t kind = fr_atomic_kind_of(op);
  MlirType buffer = fr_type(fr_operand(op, 0));
  if (kind == FR_COUNT(kinds))
    return fr_op_error(op, "its kind is add, min, max, and, or, xor, exchange or compare_exchange");
  if (!fr_is_buffer(buffer) || fr_operand_count(op) <= value_count(op))
    return fr_op_error(op, "takes a buffer, a position and %s",
                       value_count(op) == 1 ? "a value" : "two values");
  fr_access atomic;
  fr_match_position(op, &atomic);
  fr_buffer_layout layout = fr_layout_of(buffer);
  bool takes_floats = kinds[kind].takes_floats;
  if (fr_dtype_size(layout.dtype) < 4 ||
      (!takes_floats && fr_dtype_is(layout.dtype, FR_KIND_FLOAT)))
    return fr_op_error(op, "an atomic %s needs %s of 32 or 64 bits, not %s", kinds[kind].name,
                       takes_floats ? "numbers" : "integers", fr_dtype_name(layout.dtype));
  if (atomic.index_count != layout.rank && atomic.index_count != 1)
    return fr_op_error(op, "a buffer of rank %zu is given %zu indices", layout.rank,
                       atomic.index_count);
  MlirType element = fr_storage_type(mlirOperationGetContext(op), layout.dtype);
  bool agrees = mlirTypeEqual(fr_type(fr_result(op, 0)), element);
  for (size_t i = 1 + atomic.index_count; i < fr_operand_count(op); i++)
    agrees &= mlirTypeEqual(fr_type(fr_operand(op, i)), element);
  if (!agrees)
    return fr_op_error(op, "its values and its result must be %s", fr_type_text(element));
  return fr_verify_index_operands(op, 1, atomic.index_count) && fr_verify_inside(op, "kernel.func");
}

static const fr_op_def ops[] = {
    {.name = "atomic",
     .summary = "Updates an element in one step, and gives it as it was.",
     .operands = "buffer, indices_and_values...",
     .results = "old",
     .attributes = "kind: keyword",
     .verify = verify_atomic},
};

const fr_op_table fr_kernel_atomic_ops = FR_OP_TABLE(ops);
