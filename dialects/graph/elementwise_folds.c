// Identities of elementwise ops. Apart from those for pow, each is exact for every value, NaN,
// infinities and signed zeros included.
#include "dialects/graph/constants.h"
#include "dialects/graph/elementwise.h"

#include <math.h>

static fr_dtype dtype_of(MlirValue value) {
  return fr_dtype_of_type(fr_element_type(fr_type(value)));
}

static bool is_neutral(fr_neutral neutral, MlirValue value) {
  MlirAttribute element = neutral ? fr_splat_of(value) : (MlirAttribute){0};
  if (!element.ptr)
    return false;
  fr_dtype dtype = dtype_of(value);
  bool wants_zero = neutral == FR_NEUTRAL_ZERO || neutral == FR_NEUTRAL_MINUS_ZERO;
  if (fr_dtype_is(dtype, FR_KIND_FLOAT)) {
    double number = mlirFloatAttrGetValueDouble(element);
    if (wants_zero)
      return number == 0 && !signbit(number) == (neutral == FR_NEUTRAL_ZERO);
    return neutral == FR_NEUTRAL_ONE && number == 1;
  }
  uint64_t bits = (uint64_t)fr_element_bits(element, dtype);
  if (neutral == FR_NEUTRAL_ALL_ONES && dtype != FR_BOOL)
    return ~bits << (64 - 8 * fr_dtype_size(dtype)) == 0;
  return bits == !wants_zero;
}

// Inside a kernel a 16-bit float has the precision of a float32, unless it comes from one of these.
static bool is_rounded(MlirValue value) {
  MlirOperation op = fr_definer(value);
  return !fr_dtype_is_half(dtype_of(value)) || !op.ptr || fr_op_is(op, "graph.cast") ||
         fr_op_is(op, "graph.constant") || fr_op_is(op, "graph.weight");
}

static MlirValue chosen_branch(MlirOperation where) {
  MlirAttribute condition = fr_splat_of(fr_operand(where, 0));
  if (condition.ptr)
    return fr_operand(where, mlirBoolAttrGetValue(condition) ? 1 : 2);
  return mlirValueEqual(fr_operand(where, 1), fr_operand(where, 2)) ? fr_operand(where, 1)
                                                                    : (MlirValue){0};
}

// An existing value that the result is, or is a broadcast of; null if there is none.
static MlirValue passed_through(MlirOperation op) {
  const fr_op_def *def = fr_op_def_of(op);
  const fr_elementwise *row = fr_elementwise_of(def);
  MlirValue x = fr_operand(op, 0), none = {0};
  if (row->arity == 3)
    return fr_op_is(op, "graph.where") ? chosen_branch(op) : none;
  if (row->arity == 2) {
    MlirValue y = fr_operand(op, 1);
    if (is_neutral(row->neutral, y) || (row->idempotent && mlirValueEqual(x, y)))
      return x;
    return def->traits & FR_COMMUTATIVE && is_neutral(row->neutral, x) ? y : none;
  }
  if (fr_op_is(op, "graph.cast"))
    return dtype_of(x) == dtype_of(fr_result(op, 0)) && is_rounded(x) ? x : none;
  bool repeated = fr_op_def_of(fr_definer(x)) == def;
  if (repeated && row->involution)
    return fr_operand(fr_definer(x), 0);
  bool whole = row->keeps_integers && !fr_dtype_is(dtype_of(x), FR_KIND_FLOAT);
  return whole || (repeated && row->idempotent) ? x : none;
}

fr_folded fr_fold_elementwise(MlirOperation op, const MlirAttribute *constants) {
  MlirValue same = passed_through(op);
  fr_folded folded = same.ptr ? fr_fold_to(op, same) : (fr_folded){0};
  if (!folded.value.ptr)
    folded.constant = fr_evaluate_elementwise(op, constants);
  return folded;
}

static bool rebuild_with(fr_builder *b, MlirOperation op, size_t index, MlirValue operand) {
  MlirValue operands[3];
  for (size_t i = 0; i < fr_operand_count(op); i++)
    operands[i] = i == index ? operand : fr_operand(op, i);
  return fr_graph_is_bound(op) &&
         fr_graph_rebuild(b, op, fr_op_def_of(op)->name,
                          (fr_values){operands, fr_operand_count(op)}, FR_NO_ATTRS);
}

// The op broadcasts by itself, so one that the other operands make up for is dropped.
static bool drop_broadcast(fr_builder *b, MlirOperation op) {
  for (size_t i = 0; fr_operand_count(op) > 1 && i < fr_operand_count(op); i++) {
    MlirOperation inner = fr_producer(op, i);
    if (fr_op_is(inner, "graph.broadcast") && rebuild_with(b, op, i, fr_operand(inner, 0)))
      return true;
  }
  return false;
}

// Whether a cast keeps every value, and its kind too, so that a further cast acts the same.
static bool only_widens(fr_dtype from, fr_dtype to) {
  if (from == FR_BOOL)
    return true;
  bool same_kind = fr_dtype_is(from, FR_KIND_FLOAT) == fr_dtype_is(to, FR_KIND_FLOAT);
  bool loses_sign = fr_dtype_is(from, FR_KIND_SIGNED) && fr_dtype_is(to, FR_KIND_UNSIGNED);
  return same_kind && !loses_sign && fr_dtype_size(to) > fr_dtype_size(from);
}

static bool merge_casts(fr_builder *b, MlirOperation op) {
  MlirOperation inner = fr_producer(op, 0);
  return fr_op_is(inner, "graph.cast") &&
         only_widens(dtype_of(fr_operand(inner, 0)), dtype_of(fr_operand(op, 0))) &&
         rebuild_with(b, op, 0, fr_operand(inner, 0));
}

// The second operand's value, if it is a constant and the result has the first one's type.
static bool match_constant_rhs(MlirOperation op, double *out) {
  MlirAttribute element = fr_splat_of(fr_operand(op, 1));
  if (!element.ptr || !fr_fold_to(op, fr_operand(op, 0)).value.ptr)
    return false;
  fr_dtype dtype = dtype_of(fr_operand(op, 1));
  *out = fr_dtype_is(dtype, FR_KIND_FLOAT) ? mlirFloatAttrGetValueDouble(element)
                                           : (double)fr_element_bits(element, dtype);
  return true;
}

static MlirValue number_like(fr_builder *b, MlirValue x, double value) {
  MlirType type = fr_element_type(fr_type(x));
  MlirAttribute element = mlirTypeIsAFloat(type) ? mlirFloatAttrDoubleGet(b->context, type, value)
                                                 : mlirIntegerAttrGet(type, (int64_t)value);
  return fr_graph_scalar(b, element, fr_shape_of(x).device);
}

static MlirValue power_of(fr_builder *b, MlirValue x, double exponent) {
  MlirType type = fr_type(x);
  bool is_float = fr_dtype_is(dtype_of(x), FR_KIND_FLOAT);
  if (exponent == 0)
    return fr_emit(b, "graph.broadcast", type, FR_VALUES(number_like(b, x, 1)));
  if (exponent == 2 || exponent == 3 || exponent == 4) {
    MlirValue square = fr_binary(b, "graph.multiply", x, x);
    return exponent == 2 ? square
                         : fr_binary(b, "graph.multiply", square, exponent == 3 ? x : square);
  }
  if (is_float && exponent == -1)
    return fr_emit(b, "graph.divide", type, FR_VALUES(number_like(b, x, 1), x));
  // As in NumPy, whose x ** 0.5 is a square root even for -0 and -inf.
  return exponent == 0.5 ? fr_unary(b, "graph.sqrt", x) : (MlirValue){0};
}

static MlirValue quotient_of(fr_builder *b, MlirValue x, double divisor) {
  // Even float16 holds the reciprocal of a power of two in this range.
  int exponent;
  if (fabs(frexp(divisor, &exponent)) != 0.5 || exponent < -13 || exponent > 15)
    return (MlirValue){0};
  return fr_binary(b, "graph.multiply", x, number_like(b, x, 1 / divisor));
}

static bool reduce_strength(fr_builder *b, MlirOperation op,
                            MlirValue (*cheaper)(fr_builder *b, MlirValue x, double constant)) {
  double constant;
  if (!match_constant_rhs(op, &constant))
    return false;
  MlirValue replacement = cheaper(b, fr_operand(op, 0), constant);
  if (replacement.ptr)
    fr_replace(b, op, FR_VALUES(replacement));
  return replacement.ptr != NULL;
}

bool fr_simplify_elementwise(fr_builder *b, MlirOperation op) {
  MlirValue same = passed_through(op);
  if (same.ptr && fr_graph_is_bound(op) &&
      fr_graph_rebuild(b, op, "broadcast", FR_VALUES(same), FR_NO_ATTRS))
    return true;
  return drop_broadcast(b, op) || (fr_op_is(op, "graph.cast") && merge_casts(b, op)) ||
         (fr_op_is(op, "graph.pow") && reduce_strength(b, op, power_of)) ||
         (fr_op_is(op, "graph.divide") && reduce_strength(b, op, quotient_of));
}
