// Builders for the LLVM dialect.
#include "dialects/kernel/layouts.h"
#include "lib/targets/llvm/to_llvm.h"

#include <mlir-c/Dialect/LLVM.h>

MlirType fr_llvm_pointer(const fr_builder *b) { return mlirLLVMPointerTypeGet(b->context, 0); }
MlirType fr_i64(const fr_builder *b) { return mlirIntegerTypeGet(b->context, 64); }
MlirValue fr_const_i64(fr_builder *b, int64_t value) { return fr_const_int(b, fr_i64(b), value); }
MlirValue fr_const_i32(fr_builder *b, int64_t value) {
  return fr_const_int(b, mlirIntegerTypeGet(b->context, 32), value);
}

static MlirType signless(MlirType width) {
  return mlirIntegerTypeGet(mlirTypeGetContext(width), fr_width_bits(width));
}

MlirType fr_llvm_type(MlirType type, void *unused) {
  (void)unused;
  MlirContext context = mlirTypeGetContext(type);
  if (fr_type_is(type, &fr_kernel_tensor_map_def))
    return mlirLLVMPointerTypeGet(context, 0);
  if (fr_is_index_list(type))
    return mlirLLVMArrayTypeGet(signless(fr_width_of(type)), (unsigned)fr_index_list_length(type));
  if (!fr_is_buffer(type))
    return fr_width_of(type).ptr ? fr_with_width(type, signless(fr_width_of(type))) : type;

  fr_buffer_layout layout = fr_layout_of(type);
  MlirType fields[FR_MAX_RANK + 1] = {mlirLLVMPointerTypeGet(context, 0)};
  intptr_t count = 1;
  for (size_t d = 0; d < layout.rank; d++)
    if (layout.sizes[d] == FR_DYNAMIC)
      fields[count++] = signless(layout.width);
  return mlirLLVMStructTypeLiteralGet(context, count, fields, false);
}

MlirValue fr_llvm_offset(fr_builder *b, MlirValue pointer, MlirType element, MlirValue offset) {
  MlirAttribute dynamic = mlirDenseI32ArrayGet(b->context, 1, (int32_t[]){INT32_MIN});
  return fr_emit_with(
      b, "llvm.getelementptr", fr_type_like(fr_type(offset), fr_llvm_pointer(b)),
      FR_VALUES(pointer, offset),
      FR_ATTRS({"rawConstantIndices", dynamic}, {"elem_type", mlirTypeAttrGet(element)}));
}

MlirValue fr_llvm_load_slot(fr_builder *b, MlirType type, MlirValue array, int64_t index) {
  MlirValue slot = index ? fr_llvm_offset(b, array, fr_i64(b), fr_const_i64(b, index)) : array;
  return fr_emit(b, "llvm.load", type, FR_VALUES(slot));
}

static MlirBlock entry_block(const fr_builder *b) {
  MlirOperation op = mlirBlockGetParentOperation(b->block);
  while (!fr_op_is(op, "llvm.func"))
    op = mlirOperationGetParentOperation(op);
  return fr_body(op, 0);
}

MlirValue fr_llvm_alloca(fr_builder *b, MlirType type, int64_t count) {
  fr_builder top = *b;
  top.block = entry_block(b);
  top.before = mlirBlockGetFirstOperation(top.block);
  return fr_emit_with(&top, "llvm.alloca", fr_llvm_pointer(b), FR_VALUES(fr_const_i64(&top, count)),
                      FR_ATTRS({"elem_type", mlirTypeAttrGet(type)}));
}

static MlirAttribute position_attr(const fr_builder *b, int64_t index) {
  return mlirDenseI64ArrayGet(b->context, 1, &index);
}

MlirValue fr_llvm_aggregate(fr_builder *b, MlirType type, fr_values fields) {
  MlirValue aggregate = fr_emit(b, "llvm.mlir.poison", type, FR_NO_VALUES);
  for (size_t i = 0; i < fields.count; i++)
    aggregate = fr_emit_with(b, "llvm.insertvalue", type, FR_VALUES(aggregate, fields.items[i]),
                             FR_ATTRS({"position", position_attr(b, (int64_t)i)}));
  return aggregate;
}

MlirValue fr_llvm_field(fr_builder *b, MlirValue aggregate, int64_t index, MlirType type) {
  return fr_emit_with(b, "llvm.extractvalue", type, FR_VALUES(aggregate),
                      FR_ATTRS({"position", position_attr(b, index)}));
}

MlirValue fr_llvm_address_of(fr_builder *b, const char *symbol) {
  return fr_emit_with(
      b, "llvm.mlir.addressof", fr_llvm_pointer(b), FR_NO_VALUES,
      FR_ATTRS({"global_name", mlirFlatSymbolRefAttrGet(b->context, fr_str(symbol))}));
}

MlirValue fr_resize(fr_builder *b, MlirValue value, MlirType original, MlirType type) {
  unsigned from = fr_width_bits(fr_width_of(fr_type(value))), to = fr_width_bits(fr_width_of(type));
  if (from == to)
    return value;
  const char *widen = fr_width_is_unsigned(fr_width_of(original)) ? "arith.extui" : "arith.extsi";
  return fr_emit(b, from < to ? widen : "arith.trunci", type, FR_VALUES(value));
}

MlirOperation fr_llvm_function(fr_builder *b, const char *name, fr_types parameters,
                               bool is_exported) {
  MlirType type = mlirLLVMFunctionTypeGet(mlirLLVMVoidTypeGet(b->context),
                                          (intptr_t)parameters.count, parameters.items, false);
  MlirAttribute linkage = mlirLLVMLinkageAttrGet(b->context, is_exported ? MlirLLVMLinkageExternal
                                                                         : MlirLLVMLinkageInternal);
  return fr_create(
      b, "llvm.func",
      (fr_op_spec){.attrs = FR_ATTRS({"sym_name", fr_string_attr(b->context, name)},
                                     {"function_type", mlirTypeAttrGet(type)}, {"linkage", linkage},
                                     {"no_unwind", mlirUnitAttrGet(b->context)}),
                   .regions = 1});
}

MlirOperation fr_llvm_call(fr_builder *b, const char *symbol, fr_values operands, MlirType result) {
  MlirAttribute callee =
      symbol ? mlirFlatSymbolRefAttrGet(b->context, fr_str(symbol)) : mlirAttributeGetNull();
  MlirAttribute segments =
      mlirDenseI32ArrayGet(b->context, 2, (int32_t[]){(int32_t)operands.count, 0});
  return fr_create(
      b, "llvm.call",
      (fr_op_spec){.operands = operands,
                   .results = {&result, result.ptr != NULL},
                   .attrs =
                       FR_ATTRS({"callee", callee}, {"operandSegmentSizes", segments},
                                {"op_bundle_sizes", mlirDenseI32ArrayGet(b->context, 0, NULL)})});
}

MlirValue fr_call_intrinsic(fr_builder *b, const char *name, MlirType result, fr_values operands) {
  MlirAttribute segments =
      mlirDenseI32ArrayGet(b->context, 2, (int32_t[]){(int32_t)operands.count, 0});
  MlirOperation call =
      fr_create(b, "llvm.call_intrinsic",
                (fr_op_spec){.operands = operands,
                             .results = {&result, result.ptr != NULL},
                             .attrs = FR_ATTRS(
                                 {"intrin", fr_string_attr(b->context, name)},
                                 {"operandSegmentSizes", segments},
                                 {"op_bundle_sizes", mlirDenseI32ArrayGet(b->context, 0, NULL)})});
  return result.ptr ? fr_result(call, 0) : (MlirValue){0};
}

MlirValue fr_call_context(const fr_builder *b) { return fr_argument(entry_block(b), 0); }

MlirValue fr_context_member(fr_builder *b, size_t offset) {
  return fr_llvm_load_slot(b, fr_llvm_pointer(b), fr_call_context(b),
                           (int64_t)(offset / sizeof(int64_t)));
}

MlirOperation fr_call_runtime(fr_builder *b, size_t member, fr_values arguments, MlirType result) {
  enum { MOST_ARGUMENTS = 6 };
  MlirValue operands[MOST_ARGUMENTS + 2] = {fr_context_member(b, member), fr_call_context(b)};
  for (size_t i = 0; i < arguments.count; i++)
    operands[i + 2] = arguments.items[i];
  return fr_llvm_call(b, NULL, (fr_values){operands, arguments.count + 2}, result);
}
