// Offsets and conversions that ops leave implicit become ops, so that analyses see all of them.
#include "dialects/kernel/language.h"
#include "lib/passes/kernel/normalize.h"

static void linearize(MlirOperation op, const fr_access *access) {
  bool is_list = access->offset.ptr && fr_is_index_list(fr_type(access->offset));
  if (access->offset.ptr && !is_list)
    return;
  fr_builder b = fr_builder_before(op);
  MlirValue offset = {0};
  for (size_t d = 0; d < fr_layout_of(fr_type(access->buffer)).rank; d++) {
    MlirValue index =
        is_list ? fr_extract_index(&b, access->offset, d) : fr_operand(op, access->first_index + d);
    index = fr_to_index(&b, index);
    if (d) {
      MlirValue rows = fr_index_mul(&b, offset, fr_kernel_dim(&b, access->buffer, d));
      index = fr_index_add(&b, rows, index);
    }
    offset = index;
  }
  MlirValue operands[4] = {access->stored};
  size_t count = access->first_index;
  operands[count - 1] = access->buffer;
  operands[count++] = offset.ptr ? offset : fr_const_index(&b, 0);
  for (size_t i = access->first_index + access->index_count; i < fr_operand_count(op); i++)
    operands[count++] = fr_operand(op, i);
  mlirOperationSetOperands(op, (intptr_t)count, operands);
}

static void respell_cast(MlirOperation op, bool is_unsigned) {
  fr_builder b = fr_builder_before(op);
  MlirValue value = fr_operand(op, 0);
  MlirType from = fr_type(value), to = fr_type(fr_result(op, 0));
  MlirType wide = fr_type_like(from, mlirIntegerTypeGet(b.context, 64));
  if (mlirTypeIsAIndex(fr_element_type(to))) {
    if (!mlirTypeEqual(from, wide) && (is_unsigned || !fr_width_of(from).ptr))
      value = fr_emit(&b, is_unsigned ? "arith.extui" : "arith.extsi", wide, FR_VALUES(value));
  } else if (!mlirTypeEqual(to, wide) && (is_unsigned || !fr_width_of(to).ptr)) {
    // The bits are wanted, not the number.
    value = fr_rebind(&b, value, wide);
    value = fr_emit(&b, "arith.trunci", to, FR_VALUES(value));
  }
  fr_replace(&b, op, FR_VALUES(fr_rebind(&b, value, to)));
}

// An op that makes a list or a buffer, or takes one apart, may narrow on the way.
static void rebind_implicit(MlirOperation op) {
  fr_builder b = fr_builder_before(op);
  MlirValue result = fr_result(op, 0);
  MlirType wanted = fr_type(result);
  if (fr_op_is(op, "kernel.pack")) {
    for (size_t i = 0; i < fr_operand_count(op); i++)
      if (fr_is_narrowing(fr_type(fr_operand(op, i)), wanted))
        mlirOperationSetOperand(op, (intptr_t)i,
                                fr_rebind(&b, fr_operand(op, i), fr_width_of(wanted)));
  } else if (fr_is_buffer(wanted)) {
    if (fr_width_bits(fr_width_of(wanted)) < 64)
      fr_rebind_result(result, fr_with_width(wanted, mlirIntegerTypeGet(b.context, 64)), wanted);
  } else if (fr_is_narrowing(fr_type(fr_operand(op, 0)), wanted)) {
    fr_rebind_result(result, fr_width_of(fr_type(fr_operand(op, 0))), wanted);
  }
}

void fr_rebind_result(MlirValue result, MlirType own, MlirType seen) {
  if (mlirTypeEqual(own, seen))
    return;
  mlirValueSetType(result, own);
  fr_builder b = fr_builder_after(fr_definer(result));
  MlirOperation rebind = fr_definer(fr_emit(&b, "kernel.rebind", seen, FR_VALUES(result)));
  mlirValueReplaceAllUsesExcept(result, fr_result(rebind, 0), 1, &rebind);
}

bool fr_may_narrow_implicitly(MlirOperation op) {
  const fr_op_def *def = fr_op_def_of(op);
  if (!def || fr_result_count(op) != 1 || fr_op_is(op, "kernel.rebind") ||
      fr_op_is(op, "kernel.call"))
    return false;
  return fr_is_buffer(fr_type(fr_result(op, 0))) || fr_op_is(op, "kernel.pack") ||
         fr_op_is(op, "kernel.extract") || fr_op_is(op, "kernel.dim");
}

void fr_make_offsets_explicit(fr_arena *arena, MlirOperation module) {
  fr_op_list ops = fr_collect_ops(arena, module, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    fr_access access;
    if (fr_match_position(op, &access))
      linearize(op, &access);
    else if (fr_op_is(op, "arith.index_cast") || fr_op_is(op, "arith.index_castui"))
      respell_cast(op, fr_op_is(op, "arith.index_castui"));
    else if (fr_may_narrow_implicitly(op))
      rebind_implicit(op);
  }
}
