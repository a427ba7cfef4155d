// Loads, stores and transfers in the LLVM dialect.
#include "lib/targets/llvm/to_llvm.h"

MlirValue fr_llvm_element(fr_builder *b, MlirOperation op, fr_values operands, size_t buffer) {
  fr_dtype dtype = fr_layout_of(fr_type(fr_operand(op, buffer))).dtype;
  MlirValue offset = operands.items[buffer + 1];
  MlirType original = fr_type(fr_operand(op, buffer + 1));
  if (fr_width_is_unsigned(fr_width_of(original)))
    offset = fr_resize(b, offset, original, fr_type_like(fr_type(offset), fr_i64(b)));
  MlirValue base = fr_buffer_address(b, operands.items[buffer]);
  return fr_llvm_offset(b, base, mlirIntegerTypeGet(b->context, 8 * (unsigned)fr_dtype_size(dtype)),
                        offset);
}

// Only the element's own alignment is assumed, unless the access says more. The masked intrinsics
// take it as an i32.
static MlirAttribute alignment_of(const fr_builder *b, MlirOperation op, const fr_access *access,
                                  unsigned bits) {
  int64_t size = (int64_t)fr_dtype_size(fr_layout_of(fr_type(access->buffer)).dtype);
  MlirType type = fr_type(access->stored.ptr ? access->stored : fr_result(op, 0));
  if (fr_get_attr(op, FR_KERNEL_ALIGNED).ptr && mlirTypeIsAVector(type)) {
    size *= mlirShapedTypeGetDimSize(type, 0);
    size = size % FR_ABI_GPU_OPERAND_ALIGNMENT ? size & -size : FR_ABI_GPU_OPERAND_ALIGNMENT;
  }
  return mlirIntegerAttrGet(mlirIntegerTypeGet(b->context, bits), size);
}

static MlirValue lane_mask(fr_builder *b, const fr_access *access, fr_values operands,
                           MlirType type) {
  return access->mask.ptr
             ? operands.items[operands.count - 1]
             : fr_const_int(b, fr_type_like(type, mlirIntegerTypeGet(b->context, 1)), 1);
}

// The mask as one i1 if the access is all or nothing, so that it stays one instruction; else null.
static MlirValue whole_mask(MlirOperation op, const fr_access *access, fr_values operands) {
  if (!access->mask.ptr || mlirTypeIsAVector(fr_type(access->offset)))
    return (MlirValue){0};
  MlirValue mask = operands.items[operands.count - 1];
  if (!mlirTypeIsAVector(fr_type(mask)))
    return mask;
  MlirOperation spread = fr_definer(mask);
  // A CPU takes hundreds of cycles over a masked access that points at no page.
  bool gains = fr_get_attr(op, FR_KERNEL_ALIGNED).ptr || fr_enclosing(op, "kernel.grid").ptr;
  bool is_whole = gains && fr_op_is(spread, "vector.broadcast") &&
                  !mlirTypeIsAVector(fr_type(fr_operand(spread, 0)));
  return is_whole ? fr_operand(spread, 0) : (MlirValue){0};
}

static bool is_bool(MlirType type) { return fr_dtype_of_type(fr_element_type(type)) == FR_BOOL; }

static MlirValue emit_load(fr_builder *b, MlirOperation op, const fr_access *access,
                           fr_values operands, MlirValue address, MlirType type) {
  bool is_gather = mlirTypeIsAVector(fr_type(address));
  fr_attrs aligned = FR_ATTRS({"alignment", alignment_of(b, op, access, 64)});
  if (!access->mask.ptr && !is_gather)
    return fr_emit_with(b, "llvm.load", type, FR_VALUES(address), aligned);
  MlirValue mask = whole_mask(op, access, operands);
  MlirValue zero = fr_emit(b, "llvm.mlir.zero", type, FR_NO_VALUES);
  if (!mask.ptr)
    return fr_emit_with(b, is_gather ? "llvm.intr.masked.gather" : "llvm.intr.masked.load", type,
                        FR_VALUES(address, lane_mask(b, access, operands, type), zero),
                        FR_ATTRS({"alignment", alignment_of(b, op, access, 32)}));
  fr_branch branch = fr_if_else(b, mask, FR_TYPES(type));
  fr_yield(&branch.then,
           FR_VALUES(fr_emit_with(&branch.then, "llvm.load", type, FR_VALUES(address), aligned)));
  fr_yield(&branch.otherwise, FR_VALUES(zero));
  return fr_result(branch.op, 0);
}

static bool convert_load(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  (void)converter;
  fr_access access;
  if (!fr_match_access(op, &access) || !access.offset.ptr)
    return false;
  MlirType type = fr_type(fr_result(op, 0));
  MlirType stored = is_bool(type) ? fr_type_like(type, mlirIntegerTypeGet(b->context, 8)) : type;
  MlirValue value = emit_load(b, op, &access, operands,
                              fr_llvm_element(b, op, operands, access.first_index - 1), stored);
  if (is_bool(type))
    value = fr_cmpi(b, FR_NE, value, fr_const_int(b, stored, 0));
  fr_replace(b, op, FR_VALUES(value));
  return true;
}

// Only an aligned store can bypass the caches, and a caller's output may have any alignment.
static void store_streaming(fr_builder *b, MlirValue value, MlirValue address, int64_t size) {
  int64_t bytes = size * mlirShapedTypeGetDimSize(fr_type(value), 0), lowest = bytes & -bytes;
  int64_t alignment = lowest < FR_ABI_ALIGNMENT ? lowest : FR_ABI_ALIGNMENT;
  MlirValue number = fr_emit(b, "llvm.ptrtoint", fr_i64(b), FR_VALUES(address));
  MlirValue rest = fr_binary(b, "arith.andi", number, fr_const_i64(b, alignment - 1));
  fr_branch branch = fr_if_else(b, fr_cmpi(b, FR_EQ, rest, fr_const_i64(b, 0)), FR_NO_TYPES);
  fr_create(&branch.then, "llvm.store",
            (fr_op_spec){.operands = FR_VALUES(value, address),
                         .attrs = FR_ATTRS({"alignment", fr_int_attr(b->context, alignment)},
                                           {"nontemporal", mlirUnitAttrGet(b->context)})});
  fr_yield(&branch.then, FR_NO_VALUES);
  // Were it not volatile, LLVM would merge the two stores into a plain one.
  fr_create(&branch.otherwise, "llvm.store",
            (fr_op_spec){.operands = FR_VALUES(value, address),
                         .attrs = FR_ATTRS({"alignment", fr_int_attr(b->context, size)},
                                           {"volatile_", mlirUnitAttrGet(b->context)})});
  fr_yield(&branch.otherwise, FR_NO_VALUES);
}

static bool convert_store(fr_builder *b, MlirOperation op, fr_values operands,
                          fr_converter *converter) {
  (void)converter;
  fr_access access;
  if (!fr_match_access(op, &access) || !access.offset.ptr)
    return false;
  MlirValue value = operands.items[0],
            address = fr_llvm_element(b, op, operands, access.first_index - 1);
  MlirType type = fr_type(value);
  if (is_bool(type))
    value = fr_emit(b, "arith.extui", fr_type_like(type, mlirIntegerTypeGet(b->context, 8)),
                    FR_VALUES(value));
  bool is_scatter = mlirTypeIsAVector(fr_type(address));
  MlirValue whole = whole_mask(op, &access, operands);
  if (is_scatter || (access.mask.ptr && !whole.ptr)) {
    MlirValue mask = lane_mask(b, &access, operands, type);
    fr_create(b, is_scatter ? "llvm.intr.masked.scatter" : "llvm.intr.masked.store",
              (fr_op_spec){.operands = FR_VALUES(value, address, mask),
                           .attrs = FR_ATTRS({"alignment", alignment_of(b, op, &access, 32)})});
  } else if (fr_get_attr(op, FR_ATTR_STREAMING).ptr && mlirTypeIsAVector(type) && !whole.ptr &&
             fr_enclosing(op, "kernel.grid").ptr) {
    store_streaming(b, value, address,
                    (int64_t)fr_dtype_size(fr_layout_of(fr_type(access.buffer)).dtype));
  } else {
    fr_builder at = whole.ptr ? fr_if(b, whole).then : *b;
    fr_create(&at, "llvm.store",
              (fr_op_spec){.operands = FR_VALUES(value, address),
                           .attrs = FR_ATTRS({"alignment", alignment_of(b, op, &access, 64)})});
    if (whole.ptr)
      fr_yield(&at, FR_NO_VALUES);
  }
  fr_erase(b, op);
  return true;
}

static bool convert_prefetch(fr_builder *b, MlirOperation op, fr_values operands,
                             fr_converter *converter) {
  (void)converter;
  fr_access access;
  if (!fr_match_access(op, &access))
    return false;
  if (fr_enclosing(op, "kernel.blocks").ptr) {
    fr_erase(b, op);
    return true;
  }
  MlirType i32 = mlirIntegerTypeGet(b->context, 32);
  int64_t locality = fr_get_attr(op, "distant").ptr ? 2 : 3;
  fr_create(
      b, "llvm.intr.prefetch",
      (fr_op_spec){.operands = FR_VALUES(fr_llvm_element(b, op, operands, access.first_index - 1)),
                   .attrs = FR_ATTRS({"rw", mlirIntegerAttrGet(i32, 0)},
                                     {"hint", mlirIntegerAttrGet(i32, locality)},
                                     {"cache", mlirIntegerAttrGet(i32, 1)})});
  fr_erase(b, op);
  return true;
}

static MlirValue operand_as_i64(fr_builder *b, MlirOperation op, fr_values operands, size_t index) {
  return fr_resize(b, operands.items[index], fr_type(fr_operand(op, index)), fr_i64(b));
}

static bool convert_transfer(fr_builder *b, MlirOperation op, fr_values operands,
                             fr_converter *converter) {
  int64_t size = (int64_t)fr_dtype_size(fr_layout_of(fr_type(fr_operand(op, 0))).dtype);
  MlirValue arguments[6];
  for (size_t end = FR_TRANSFER_TO; end <= FR_TRANSFER_FROM; end += FR_TRANSFER_FROM) {
    MlirValue base = fr_buffer_address(b, operands.items[end]);
    arguments[end] = fr_llvm_offset(b, base, mlirIntegerTypeGet(b->context, 8 * (unsigned)size),
                                    operand_as_i64(b, op, operands, end + 1));
    MlirAttribute device = fr_get_attr(op, end == FR_TRANSFER_TO ? "to_device" : "from_device");
    arguments[end + 1] = fr_const_i64(b, fr_device_of_attr(device));
  }
  arguments[FR_TRANSFER_COUNT] =
      fr_index_scale(b, operand_as_i64(b, op, operands, FR_TRANSFER_COUNT), size);
  arguments[FR_TRANSFER_COUNT + 1] = fr_site(fr_converter_data(converter), b, FR_CODE_DEVICE, "");
  fr_call_runtime(b, offsetof(fr_abi_call, transfer), (fr_values){arguments, FR_COUNT(arguments)},
                  (MlirType){0});
  fr_erase(b, op);
  return true;
}

static const fr_conversion_rule rules[] = {
    {"kernel.load", convert_load},
    {"kernel.store", convert_store},
    {"kernel.prefetch", convert_prefetch},
    {"kernel.transfer", convert_transfer},
};

const fr_conversion_rules fr_accesses_to_llvm = FR_RULES(rules);
