// What a buffer that a kernel takes is, and how large, in the terms of the graph.
#include "dialects/graph/types.h"
#include "lib/passes/kernel/launches.h"
#include "lib/report/report.h"

// The result of its function that `buffer` is; SIZE_MAX if none.
static size_t result_index(MlirValue buffer) {
  FR_FOR_EACH_USE(use, buffer) {
    if (fr_op_is(mlirOpOperandGetOwner(use), "func.return"))
      return mlirOpOperandGetOperandNumber(use);
  }
  return SIZE_MAX;
}

static bool is_argument(MlirValue value) {
  return !fr_definer(value).ptr && fr_op_is(fr_owner_of(value), "func.func");
}

// Null unless `buffer` is an argument or a result with symbolic sizes.
static MlirAttribute declared_sizes(MlirValue buffer) {
  if (is_argument(buffer))
    return fr_signature_attr(fr_owner_of(buffer), "arg_attrs",
                             (size_t)mlirBlockArgumentGetArgNumber(buffer), "kernel.sizes");
  size_t index = result_index(buffer);
  return index == SIZE_MAX ? (MlirAttribute){0}
                           : fr_signature_attr(fr_enclosing(fr_owner_of(buffer), "func.func"),
                                               "res_attrs", index, "kernel.sizes");
}

// The graph op whose result a temporary holds; NULL if there is no telling.
static const fr_node *tenant_of(const fr_record *r, MlirValue buffer) {
  MlirOperation alloc = fr_definer(buffer);
  const fr_node *node = fr_op_is(alloc, "kernel.alloc") ? fr_origin_of(r, alloc) : NULL;
  if (!node || fr_result_count(node->op) != 1 || result_index(buffer) != SIZE_MAX)
    return NULL;
  fr_buffer_layout layout = fr_layout_of(fr_type(buffer));
  fr_shape tensor = fr_shape_of(node->value);
  int64_t count = fr_static_count(&layout);
  return tensor.dtype == layout.dtype &&
                 (count == FR_DYNAMIC || fr_size_is(fr_shape_count(&tensor), count))
             ? node
             : NULL;
}

static fr_shape shape_of_buffer(const fr_record *r, MlirValue buffer);

// An index of the host function, in the symbols of its signature; unknown if it is not simple.
static fr_size size_of_index(const fr_record *r, MlirValue index) {
  int64_t constant;
  if (fr_match_index(index, &constant))
    return fr_size_of(constant);
  MlirOperation op = fr_definer(index);
  if (fr_op_is(op, "kernel.dim") && is_argument(fr_operand(op, 0)))
    return shape_of_buffer(r, fr_operand(op, 0)).sizes[fr_part_taken(op)];
  bool is_sum = fr_op_is(op, "arith.addi");
  if (!is_sum && !fr_op_is(op, "kernel.product") && !fr_op_is(op, "arith.muli"))
    return FR_SIZE_UNKNOWN;
  return (is_sum ? fr_size_add : fr_size_mul)(size_of_index(r, fr_operand(op, 0)),
                                              size_of_index(r, fr_operand(op, 1)));
}

static fr_size size_along(const fr_record *r, MlirValue buffer, size_t axis) {
  int64_t fixed = fr_layout_of(fr_type(buffer)).sizes[axis];
  MlirAttribute declared = declared_sizes(buffer);
  if (fixed != FR_DYNAMIC || declared.ptr)
    return declared.ptr ? fr_kernel_size_at(declared, axis) : fr_size_of(fixed);
  MlirValue given = fr_known_dim(buffer, axis);
  return given.ptr ? size_of_index(r, given) : FR_SIZE_UNKNOWN;
}

static fr_shape shape_of_buffer(const fr_record *r, MlirValue buffer) {
  const fr_node *tenant = tenant_of(r, buffer);
  if (tenant)
    return fr_shape_of(tenant->value);
  fr_buffer_layout layout = fr_layout_of(fr_type(buffer));
  fr_shape shape = {.dtype = layout.dtype, .rank = layout.rank};
  for (size_t i = 0; i < layout.rank; i++)
    shape.sizes[i] = size_along(r, buffer, i);
  return shape;
}

static const char *origin_text(fr_record *r, MlirValue buffer) {
  MlirOperation op = fr_definer(buffer);
  if (is_argument(buffer))
    return fr_argument_label(r, fr_owner_of(buffer), (size_t)mlirBlockArgumentGetArgNumber(buffer));
  if (result_index(buffer) != SIZE_MAX)
    return fr_arena_format(&r->arena, "result %zu", result_index(buffer));
  if (tenant_of(r, buffer))
    return fr_arena_format(&r->arena, "temporary for %s", tenant_of(r, buffer)->label);
  return fr_op_is(op, "kernel.weight") || fr_op_is(op, "kernel.constant") ||
                 fr_op_is(op, "kernel.state")
             ? fr_op_label(r, op)
             : "temporary";
}

fr_kernel_buffer fr_report_buffer(fr_record *r, MlirValue buffer, bool is_written) {
  MlirContext context = mlirValueGetContext(buffer);
  MlirValue source = fr_buffer_source(buffer);
  fr_shape shape = shape_of_buffer(r, source);
  fr_size bytes =
      fr_size_mul(fr_shape_count(&shape), fr_size_of((int64_t)fr_dtype_size(shape.dtype)));
  return (fr_kernel_buffer){origin_text(r, source), fr_shape_text(context, &shape),
                            fr_size_text(context, bytes), is_written};
}
