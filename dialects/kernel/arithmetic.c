// Builders for index arithmetic that fold constants as they go.
#include "dialects/kernel/kernel.h"

#include <string.h>

MlirValue fr_rebind(fr_builder *b, MlirValue value, MlirType type) {
  if (mlirTypeEqual(fr_type(value), type))
    return value;
  int64_t constant;
  if ((mlirTypeIsAIndex(type) || (mlirTypeIsAInteger(type) && mlirIntegerTypeIsSignless(type))) &&
      fr_match_int(value, &constant) && fr_width_holds(type, constant, constant))
    return fr_const_int(b, type, constant);
  return fr_emit(b, "kernel.rebind", type, FR_VALUES(value));
}

MlirValue fr_to_index(fr_builder *b, MlirValue value) {
  return fr_rebind(b, value, fr_with_width(fr_type(value), mlirIndexTypeGet(b->context)));
}

MlirValue fr_const_bool(fr_builder *b, bool truth) {
  return fr_const_int(b, mlirIntegerTypeGet(b->context, 1), truth);
}

MlirValue fr_without_rebinds(MlirValue value) {
  while (fr_op_is(fr_definer(value), "kernel.rebind"))
    value = fr_operand(fr_definer(value), 0);
  return value;
}

bool fr_match_index(MlirValue value, int64_t *out) {
  return fr_match_int(fr_without_rebinds(value), out);
}

static bool is_constant(MlirValue value, int64_t wanted) {
  int64_t constant;
  return fr_match_int(value, &constant) && constant == wanted;
}

MlirValue fr_index_add(fr_builder *b, MlirValue x, MlirValue y) {
  int64_t p, q, sum;
  if (fr_match_int(x, &p) && fr_match_int(y, &q) && !__builtin_add_overflow(p, q, &sum))
    return fr_const_int(b, fr_type(x), sum);
  return is_constant(x, 0) ? y : is_constant(y, 0) ? x : fr_binary(b, "arith.addi", x, y);
}

MlirValue fr_plus(fr_builder *b, MlirValue x, int64_t y) {
  return y ? fr_index_add(b, x, fr_const_int(b, fr_type(x), y)) : x;
}

MlirValue fr_index_sub(fr_builder *b, MlirValue x, MlirValue y) {
  int64_t p, q, difference;
  if (fr_match_int(x, &p) && fr_match_int(y, &q) && !__builtin_sub_overflow(p, q, &difference))
    return fr_const_int(b, fr_type(x), difference);
  MlirOperation sum = fr_definer(x);
  if (fr_op_is(sum, "arith.addi") && fr_operand(sum, 0).ptr == y.ptr)
    return fr_operand(sum, 1);
  return is_constant(y, 0) ? x : fr_binary(b, "arith.subi", x, y);
}

// Null unless the product needs no multiplication.
static MlirValue fold_product(fr_builder *b, MlirValue x, MlirValue y) {
  int64_t p, q, product;
  if (fr_match_int(x, &p) && fr_match_int(y, &q) && !__builtin_mul_overflow(p, q, &product) &&
      product >= -FR_MAX_SIZE && product <= FR_MAX_SIZE)
    return fr_const_int(b, fr_type(x), product);
  if (is_constant(x, 1) || is_constant(y, 0))
    return y;
  return is_constant(y, 1) || is_constant(x, 0) ? x : (MlirValue){0};
}

MlirValue fr_index_mul(fr_builder *b, MlirValue x, MlirValue y) {
  MlirValue folded = fold_product(b, x, y);
  return folded.ptr ? folded : fr_binary(b, "arith.muli", x, y);
}

MlirValue fr_checked_product(fr_builder *b, MlirValue x, MlirValue y) {
  MlirValue folded = fold_product(b, x, y);
  return folded.ptr ? folded : fr_binary(b, "kernel.product", x, y);
}

MlirValue fr_index_scale(fr_builder *b, MlirValue x, int64_t factor) {
  return factor == 1 ? x : fr_index_mul(b, x, fr_const_int(b, fr_type(x), factor));
}

MlirValue fr_index_min(fr_builder *b, MlirValue x, MlirValue y) {
  int64_t p, q;
  if (fr_match_int(x, &p) && fr_match_int(y, &q))
    return p < q ? x : y;
  return x.ptr == y.ptr ? x : fr_binary(b, "arith.minsi", x, y);
}

MlirValue fr_index_max(fr_builder *b, MlirValue x, MlirValue y) {
  int64_t p, q;
  if (fr_match_int(x, &p) && fr_match_int(y, &q))
    return p > q ? x : y;
  return x.ptr == y.ptr ? x : fr_binary(b, "arith.maxsi", x, y);
}

MlirValue fr_index_div(fr_builder *b, MlirValue x, MlirValue y) {
  int64_t p, q;
  if (fr_match_int(x, &p) && fr_match_int(y, &q) && q > 0)
    return fr_const_int(b, fr_type(x), p / q);
  return is_constant(y, 1) ? x : fr_binary(b, "arith.divui", x, y);
}

MlirValue fr_index_rem(fr_builder *b, MlirValue x, MlirValue y) {
  int64_t p, q;
  if (fr_match_int(x, &p) && fr_match_int(y, &q) && q > 0)
    return fr_const_int(b, fr_type(x), p % q);
  return fr_binary(b, "arith.remui", x, y);
}

MlirValue fr_index_ceildiv(fr_builder *b, MlirValue x, int64_t y) {
  MlirValue raised = fr_index_add(b, x, fr_const_int(b, fr_type(x), y - 1));
  return fr_index_div(b, raised, fr_const_int(b, fr_type(x), y));
}

bool fr_may_overflow(MlirOperation op) {
  return fr_op_is(op, "arith.addi") || fr_op_is(op, "arith.muli") || fr_op_is(op, "arith.subi");
}

bool fr_is_index_arithmetic(MlirOperation op) {
  if (!fr_may_overflow(op))
    return false;
  MlirAttribute flags = fr_get_attr(op, "overflowFlags");
  return mlirTypeIsAIndex(fr_element_type(fr_type(fr_result(op, 0)))) ||
         (flags.ptr && strstr(fr_attr_text(flags), "nsw"));
}
