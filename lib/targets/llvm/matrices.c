// The ops of a warp's tensor cores, as LLVM's intrinsics.
#include "lib/targets/llvm/matrices.h"
#include "dialects/kernel/layouts.h"

#include <mlir-c/Dialect/LLVM.h>

enum { MOST_WORDS = 4 };

MlirValue fr_in_space(fr_builder *b, MlirValue pointer, unsigned space) {
  return fr_emit(b, "llvm.addrspacecast", mlirLLVMPointerTypeGet(b->context, space),
                 FR_VALUES(pointer));
}

static MlirValue address_in(fr_builder *b, MlirOperation op, fr_values operands, size_t buffer,
                            unsigned space) {
  return fr_in_space(b, fr_llvm_element(b, op, operands, buffer), space);
}

void fr_unpack_lanes(fr_builder *b, MlirValue vector, MlirValue *lanes) {
  MlirType type = fr_type(vector);
  for (int64_t i = 0; i < mlirShapedTypeGetDimSize(type, 0); i++) {
    MlirValue place = fr_const_i64(b, i);
    lanes[i] = fr_emit(b, "llvm.extractelement", fr_element_type(type), FR_VALUES(vector, place));
  }
}

MlirType fr_struct_of(MlirType field, size_t count) {
  fr_arena arena = {0};
  MlirType *fields = FR_NEW(&arena, MlirType, count);
  for (size_t i = 0; i < count; i++)
    fields[i] = field;
  MlirType type =
      mlirLLVMStructTypeLiteralGet(mlirTypeGetContext(field), (intptr_t)count, fields, false);
  fr_arena_release(&arena);
  return type;
}

MlirValue fr_pack_fields(fr_builder *b, MlirValue fields, int64_t first, MlirType vector) {
  MlirValue lanes[MOST_WORDS];
  int64_t count = mlirShapedTypeGetDimSize(vector, 0);
  for (int64_t i = 0; i < count; i++)
    lanes[i] = fr_llvm_field(b, fields, first + i, fr_element_type(vector));
  return fr_emit(b, "vector.from_elements", vector, (fr_values){lanes, (size_t)count});
}

// NVIDIA's intrinsics give a struct where the op gives a vector.
static bool replace_with_fields(fr_builder *b, MlirOperation op, const char *intrinsic,
                                fr_values operands) {
  MlirType type = fr_type(fr_result(op, 0));
  MlirType fields = fr_struct_of(fr_element_type(type), (size_t)mlirShapedTypeGetDimSize(type, 0));
  MlirValue result = fr_call_intrinsic(b, intrinsic, fields, operands);
  MlirValue vector = fr_pack_fields(b, result, 0, type);
  fr_replace(b, op, FR_VALUES(vector));
  return true;
}

static MlirValue as_lanes_of(fr_builder *b, MlirValue value, MlirType element, int64_t count) {
  return fr_emit(b, "llvm.bitcast", mlirVectorTypeGet(1, &count, element), FR_VALUES(value));
}

static MlirValue nvidia_word(fr_builder *b, MlirValue word, fr_dtype dtype) {
  if (dtype != FR_FLOAT32)
    return dtype == FR_FLOAT16 ? as_lanes_of(b, word, mlirF16TypeGet(b->context), 2) : word;
  // The instruction would cut the digits off, and so shrink every product.
  MlirValue single = fr_emit(b, "llvm.bitcast", mlirF32TypeGet(b->context), FR_VALUES(word));
  return fr_call_intrinsic(b, "llvm.nvvm.f2tf32.rna", fr_type(word), FR_VALUES(single));
}

static bool convert_mfma(fr_builder *b, MlirOperation op, fr_values operands, const fr_mma *mma) {
  MlirType half =
      mma->dtype == FR_FLOAT16 ? mlirF16TypeGet(b->context) : mlirIntegerTypeGet(b->context, 16);
  int64_t count = fr_element_count(mma->factors[FR_LHS]);
  // In this order the sums run along rows, as their layout says.
  MlirValue first = as_lanes_of(b, operands.items[FR_RHS], half, count);
  MlirValue second = as_lanes_of(b, operands.items[FR_LHS], half, count);
  MlirValue none = fr_const_i32(b, 0), sums = operands.items[2];
  sums = fr_call_intrinsic(b, mma->intrinsic, fr_type(sums),
                           FR_VALUES(first, second, sums, none, none, none));
  fr_replace(b, op, FR_VALUES(sums));
  return true;
}

static bool convert_mma(fr_builder *b, MlirOperation op, fr_values operands,
                        fr_converter *converter) {
  (void)converter;
  const fr_mma *mma = fr_mma_of(op);
  if (mma->isa == FR_ISA_MFMA)
    return convert_mfma(b, op, operands, mma);
  MlirValue words[3 * MOST_WORDS] = {0};
  size_t count = 0;
  for (size_t i = 0; i < operands.count; i++) {
    size_t end = count + (size_t)mlirShapedTypeGetDimSize(fr_type(operands.items[i]), 0);
    fr_unpack_lanes(b, operands.items[i], words + count);
    for (; i <= FR_RHS && count < end; count++)
      words[count] = nvidia_word(b, words[count], mma->dtype);
    count = end;
  }
  return replace_with_fields(b, op, mma->intrinsic, (fr_values){words, count});
}

static bool convert_load_matrices(fr_builder *b, MlirOperation op, fr_values operands,
                                  fr_converter *converter) {
  (void)converter;
  const char *intrinsic = fr_format(b->context, "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x%d%s.b16",
                                    (int)mlirShapedTypeGetDimSize(fr_type(fr_result(op, 0)), 0),
                                    fr_get_attr(op, "transposed").ptr ? ".trans" : "");
  MlirValue address = address_in(b, op, operands, 0, FR_SHARED_SPACE);
  return replace_with_fields(b, op, intrinsic, FR_VALUES(address));
}

static bool replace_with_call(fr_builder *b, MlirOperation op, const char *intrinsic,
                              fr_values operands) {
  fr_call_intrinsic(b, intrinsic, (MlirType){0}, operands);
  fr_erase(b, op);
  return true;
}

static bool convert_copy(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  (void)converter;
  int bytes = (int)fr_get_int(op, "bytes");
  bool is_masked = operands.count > FR_COPY_MASK;
  MlirValue arguments[3] = {address_in(b, op, operands, FR_COPY_TO, FR_SHARED_SPACE)};
  arguments[1] = address_in(b, op, operands, FR_COPY_FROM, FR_GLOBAL_SPACE);
  if (is_masked) {
    MlirValue all = fr_const_i32(b, bytes), none = fr_const_i32(b, 0);
    arguments[2] = fr_select(b, operands.items[FR_COPY_MASK], all, none);
  }
  // Only copies of 16 bytes can pass the first cache by.
  return replace_with_call(b, op,
                           fr_format(b->context, "llvm.nvvm.cp.async.%s.shared.global.%d%s",
                                     bytes == 16 ? "cg" : "ca", bytes, is_masked ? ".s" : ""),
                           (fr_values){arguments, 2U + is_masked});
}

static bool convert_commit(fr_builder *b, MlirOperation op, fr_values operands,
                           fr_converter *converter) {
  (void)converter;
  return replace_with_call(b, op, "llvm.nvvm.cp.async.commit.group", operands);
}

static bool convert_wait(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  (void)operands, (void)converter;
  MlirValue pending = fr_const_i32(b, fr_get_int(op, "pending"));
  return replace_with_call(b, op, "llvm.nvvm.cp.async.wait.group", FR_VALUES(pending));
}

static bool convert_swizzle(fr_builder *b, MlirOperation op, fr_values operands,
                            fr_converter *converter) {
  fr_swizzle swizzle = fr_swizzle_of(fr_get_attr(op, "layout"));
  MlirType type = fr_convert_type(converter, fr_type(fr_result(op, 0)));
  MlirValue offset = fr_resize(b, operands.items[0], fr_type(fr_operand(op, 0)), type);
  MlirValue higher = fr_binary(b, "arith.shrui", offset, fr_const_int(b, type, swizzle.shift));
  MlirValue flips =
      fr_binary(b, "arith.andi", higher, fr_const_int(b, type, fr_swizzle_mask(swizzle)));
  MlirValue swizzled = fr_binary(b, "arith.xori", offset, flips);
  fr_replace(b, op, FR_VALUES(swizzled));
  return true;
}

static const fr_conversion_rule rules[] = {
    {"kernel.mma", convert_mma},          {"kernel.load_matrices", convert_load_matrices},
    {"kernel.copy_async", convert_copy},  {"kernel.commit_copies", convert_commit},
    {"kernel.wait_copies", convert_wait}, {"kernel.swizzle", convert_swizzle},
};

const fr_conversion_rules fr_matrices_to_llvm = FR_RULES(rules);
