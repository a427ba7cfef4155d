// Where buffers come from, and their sizes.
#include "dialects/kernel/ops.h"

#include <inttypes.h>

static bool verify_is_buffer(MlirOperation op, MlirValue value) {
  return fr_is_buffer(fr_type(value)) ||
         fr_op_error(op, "needs a buffer, not %s", fr_type_text(fr_type(value)));
}

// The operands from `first` on are the result's dynamic sizes.
static bool verify_sizes(MlirOperation op, size_t first) {
  if (!verify_is_buffer(op, fr_result(op, 0)))
    return false;
  fr_buffer_layout layout = fr_layout_of(fr_type(fr_result(op, 0)));
  size_t dynamic = 0, given = fr_operand_count(op) - first;
  for (size_t i = 0; i < layout.rank; i++)
    dynamic += layout.sizes[i] == FR_DYNAMIC;
  if (dynamic != given)
    return fr_op_error(op, "its buffer has %zu dynamic sizes, but %zu are given", dynamic, given);
  return fr_verify_index_operands(op, first, given);
}

static bool verify_source(MlirOperation op) { return verify_sizes(op, 0) && fr_verify_on_host(op); }

static bool verify_scratch(MlirOperation op) {
  return verify_sizes(op, 0) && fr_verify_inside(op, "kernel.func");
}

static bool verify_shared(MlirOperation op) {
  return verify_sizes(op, 0) && fr_verify_inside(op, "kernel.blocks");
}

static int64_t static_bytes(MlirValue buffer) {
  fr_buffer_layout layout = fr_layout_of(fr_type(buffer));
  int64_t count = fr_static_count(&layout);
  return count == FR_DYNAMIC ? count : count * (int64_t)fr_dtype_size(layout.dtype);
}

static bool verify_view(MlirOperation op) {
  if (!verify_is_buffer(op, fr_operand(op, 0)) || !verify_sizes(op, 1))
    return false;
  int64_t have = static_bytes(fr_operand(op, 0)), need = static_bytes(fr_result(op, 0));
  return have == FR_DYNAMIC || need <= have ||
         fr_op_error(op, "the view has %" PRId64 " bytes, its source only %" PRId64, need, have);
}

static bool verify_constant(MlirOperation op) {
  if (!verify_source(op))
    return false;
  MlirAttribute value = fr_get_attr(op, "value");
  fr_buffer_layout layout = fr_layout_of(fr_type(fr_result(op, 0)));
  if (!mlirAttributeIsADenseElements(value) ||
      fr_dtype_of_type(fr_element_type(mlirAttributeGetType(value))) != layout.dtype ||
      mlirElementsAttrGetNumElements(value) != fr_static_count(&layout))
    return fr_op_error(op, "needs a dense value with its buffer's dtype and element count");
  // Code reaches its constants by 32-bit offsets.
  return static_bytes(fr_result(op, 0)) <= INT32_MAX ||
         fr_op_error(op, "a constant holds less than 2 GiB; use a kernel.weight");
}

static int64_t axis_of(MlirOperation dim) {
  return mlirIntegerAttrGetValueInt(fr_get_attr(dim, "axis"));
}

static bool verify_dim(MlirOperation op) {
  if (!verify_is_buffer(op, fr_operand(op, 0)))
    return false;
  size_t rank = fr_layout_of(fr_type(fr_operand(op, 0))).rank;
  if (axis_of(op) < 0 || axis_of(op) >= (int64_t)rank)
    return fr_op_error(op, "a buffer of rank %zu has no axis %" PRId64, rank, axis_of(op));
  MlirType result = fr_type(fr_result(op, 0));
  return fr_is_index_scalar(result) ||
         fr_op_error(op, "gives an index, not %s", fr_type_text(result));
}

MlirValue fr_known_dim(MlirValue buffer, size_t axis) {
  buffer = fr_without_rebinds(buffer);
  MlirOperation op = fr_definer(buffer);
  if (!fr_op_is(op, "kernel.alloc") && !fr_op_is(op, "kernel.output") &&
      !fr_op_is(op, "kernel.view"))
    return (MlirValue){0};
  fr_buffer_layout layout = fr_layout_of(fr_type(buffer));
  size_t operand = fr_op_is(op, "kernel.view");
  for (size_t i = 0; i < axis; i++)
    operand += layout.sizes[i] == FR_DYNAMIC;
  return fr_operand(op, operand);
}

static fr_folded fold_dim(MlirOperation op, const MlirAttribute *constants) {
  (void)constants;
  MlirType type = fr_type(fr_result(op, 0));
  int64_t size = fr_layout_of(fr_type(fr_operand(op, 0))).sizes[axis_of(op)];
  if (!mlirTypeIsAIndex(type))
    return (fr_folded){0};
  if (size != FR_DYNAMIC)
    return (fr_folded){.constant = mlirIntegerAttrGet(type, size)};
  MlirValue known = fr_known_dim(fr_operand(op, 0), (size_t)axis_of(op));
  return (fr_folded){.value =
                         known.ptr && mlirTypeIsAIndex(fr_type(known)) ? known : (MlirValue){0}};
}

static const fr_op_def ops[] = {
    {.name = "alloc",
     .summary = "Uninitialised memory that lasts until the call ends, or longer if it is returned. "
                "If it is transient, it lasts only until the op runs again.",
     .operands = "sizes...",
     .results = "buffer",
     .attributes = "transient?: unit",
     .traits = FR_ALLOCATES,
     .verify = verify_source},
    {.name = "output",
     .summary = "The memory of a result: the caller's, or newly allocated.",
     .operands = "sizes...",
     .results = "buffer",
     .attributes = "index: int",
     .verify = verify_source},
    {.name = "weight",
     .summary = "Read-only memory that is bound by name when the model is loaded.",
     .results = "buffer",
     .attributes = "name: string",
     .traits = FR_PURE,
     .verify = verify_source},
    {.name = "state",
     .summary = "Memory that the init function fills from the weights.",
     .results = "buffer",
     .attributes = "index: int",
     .traits = FR_PURE,
     .verify = verify_source},
    {.name = "constant",
     .summary = "Read-only memory that is part of the code.",
     .results = "buffer",
     .attributes = "value: any",
     .traits = FR_PURE,
     .verify = verify_constant},
    {.name = "scratch",
     .summary = "Uninitialised memory of a task or a thread or, outside those, of a launch.",
     .results = "buffer",
     .traits = FR_ALLOCATES,
     .verify = verify_scratch},
    {.name = "shared",
     .summary = "Uninitialised memory that the threads of a block share.",
     .description = "`dynamic` memory is asked for at the launch, which on an NVIDIA GPU allows "
                    "more of it. It is aligned to 1024 bytes.",
     .results = "buffer",
     .attributes = "dynamic?: unit",
     .traits = FR_ALLOCATES,
     .verify = verify_shared},
    {.name = "view",
     .summary = "The start of a buffer's memory, with another dtype and other sizes.",
     .operands = "source, sizes...",
     .results = "buffer",
     .traits = FR_PURE,
     .verify = verify_view},
    {.name = "dim",
     .summary = "A buffer's size along an axis.",
     .operands = "buffer",
     .results = "size",
     .attributes = "axis: int",
     .traits = FR_PURE,
     .verify = verify_dim,
     .fold = fold_dim},
};

const fr_op_table fr_kernel_buffer_ops = FR_OP_TABLE(ops);

MlirValue fr_kernel_dim(fr_builder *b, MlirValue buffer, size_t axis) {
  int64_t size = fr_layout_of(fr_type(buffer)).sizes[axis];
  if (size != FR_DYNAMIC)
    return fr_const_index(b, size);
  MlirValue known = fr_known_dim(buffer, axis);
  if (known.ptr)
    return fr_to_index(b, known);
  return fr_emit_with(b, "kernel.dim", mlirIndexTypeGet(b->context), FR_VALUES(buffer),
                      FR_ATTRS({"axis", fr_int_attr(b->context, (int64_t)axis)}));
}

bool fr_is_alias(MlirOperation op) {
  return fr_op_is(op, "kernel.view") || fr_op_is(op, "kernel.rebind");
}

MlirValue fr_buffer_source(MlirValue buffer) {
  while (fr_is_alias(fr_definer(buffer)))
    buffer = fr_operand(fr_definer(buffer), 0);
  return buffer;
}
