// Numbers in a kernel language follow the graph dialect's rules, by running its scalar code.
// Arithmetic on `index` stays in `index` where it can, so that the width pass may narrow it.
#include "dialects/graph/elementwise.h"
#include "lib/passes/fusion/emit.h"
#include "lib/passes/kernel/expand.h"

#include <string.h>

static MlirValue as_i64(fr_builder *b, MlirValue value) {
  return mlirTypeIsAIndex(fr_type(value)) ? fr_rebind(b, value, mlirIntegerTypeGet(b->context, 64))
                                          : value;
}

// True only if `value` cannot be negative.
static bool is_natural(MlirValue value, int depth) {
  static const char *const keeps[] = {"arith.addi",  "arith.muli",  "arith.divsi",
                                      "arith.remsi", "arith.minsi", "arith.maxsi",
                                      "arith.andi",  "arith.xori",  "arith.shrsi"};
  MlirOperation owner = fr_owner_of(value);
  int64_t constant;
  if (fr_match_int(value, &constant))
    return constant >= 0;
  if (fr_op_is(owner, "kernel.dim") || (!fr_definer(value).ptr && fr_is_kernel_loop(owner)))
    return true;
  if (depth && fr_op_is(owner, "scf.for") && value.ptr == fr_argument(fr_body(owner, 0), 0).ptr)
    return is_natural(fr_operand(owner, 0), depth - 1);
  for (size_t i = 0; depth && i < FR_COUNT(keeps); i++)
    if (fr_op_is(owner, keeps[i]))
      return is_natural(fr_operand(owner, 0), depth - 1) &&
             is_natural(fr_operand(owner, 1), depth - 1);
  return false;
}

// A size about which as much can be proven as about `value`.
static fr_size stand_in(MlirValue value) {
  enum { DEPTH = 8 };
  int64_t constant;
  if (fr_match_int(value, &constant))
    return fr_size_of(constant);
  return is_natural(value, DEPTH) ? fr_size_symbol(mlirValueGetContext(value), "natural")
                                  : FR_SIZE_UNKNOWN;
}

static MlirValue index_quotient(fr_builder *b, MlirValue x, MlirValue y) {
  fr_atom atom = {.kind = FR_ATOM_FLOORDIV, .x = stand_in(x), .y = stand_in(y)};
  return fr_emit_atom(b, atom, x, y);
}

static MlirValue index_remainder(fr_builder *b, MlirValue x, MlirValue y) {
  fr_size zero = fr_size_of(0);
  if (!fr_size_proven_le(zero, stand_in(x)) || !fr_size_proven_le(zero, stand_in(y)))
    return fr_emit_remainder(b, (fr_scalar[]){{x, FR_INT64}, {y, FR_INT64}});
  return fr_binary(b, "arith.remsi", x, fr_index_max(b, y, fr_const_index(b, 1)));
}

// Null if the function's own scalar code serves.
static MlirValue apply_to_indices(fr_builder *b, const char *name, const fr_scalar *in) {
  int64_t count = -1;
  if (strcmp(name, "floor_divide") == 0)
    return index_quotient(b, in[0].value, in[1].value);
  if (strcmp(name, "remainder") == 0)
    return index_remainder(b, in[0].value, in[1].value);
  if (!strstr(name, "_shift") || !fr_match_int(in[1].value, &count) || count < 0 || count > 31)
    return (MlirValue){0};
  return strstr(name, "left") ? fr_index_scale(b, in[0].value, INT64_C(1) << count)
                              : fr_binary(b, "arith.shrsi", in[0].value, in[1].value);
}

// Their scalar code depends on the width.
static bool needs_64_bits(const char *name) {
  return strstr(name, "_shift") || strstr(name, "pow") || strstr(name, "trunc_divide");
}

static MlirValue expand_apply(fr_builder *b, MlirOperation op) {
  const char *name = fr_string_of_attr(fr_get_attr(op, "function"));
  MlirType declared = fr_type_attr_of(op, "dtype");
  fr_scalar in[3] = {0};
  for (size_t i = 0; i < fr_operand_count(op); i++)
    in[i] = (fr_scalar){fr_operand(op, i), fr_dtype_or_index(declared)};
  MlirValue value = mlirTypeIsAIndex(declared) ? apply_to_indices(b, name, in) : (MlirValue){0};
  if (value.ptr)
    return value;
  for (size_t i = 0; needs_64_bits(name) && i < fr_operand_count(op); i++)
    in[i].value = as_i64(b, in[i].value);
  value = fr_emit_elementwise_row(b, fr_elementwise_of(fr_graph_op_named(name)), in);
  return fr_rebind(b, value, fr_type(fr_result(op, 0)));
}

static MlirValue expand_cast(fr_builder *b, MlirOperation op) {
  fr_scalar x = {as_i64(b, fr_operand(op, 0)), fr_dtype_or_index(fr_type_attr_of(op, "from"))};
  MlirValue value = fr_graph_emit_cast(b, x, fr_dtype_or_index(fr_type_attr_of(op, "to")));
  return fr_rebind(b, value, fr_type(fr_result(op, 0)));
}

static MlirValue with_bits(fr_builder *b, MlirValue value, unsigned bits) {
  unsigned own = mlirIntegerTypeGetWidth(fr_type(value));
  return own == bits ? value
                     : fr_emit(b, own < bits ? "arith.extui" : "arith.trunci",
                               mlirIntegerTypeGet(b->context, bits), FR_VALUES(value));
}

// Only xor means the same for groups of 32 lanes on GPUs of every warp size.
static MlirValue shuffle_word(fr_builder *b, MlirValue word, MlirValue mask) {
  MlirValue width = fr_const_int(b, fr_type(mask), FR_SHUFFLE_LANES);
  MlirAttribute mode = mlirAttributeParseGet(b->context, fr_str("#gpu<shuffle_mode xor>"));
  fr_op_spec spec = {.operands = FR_VALUES(word, mask, width),
                     .results = FR_TYPES(fr_type(word), mlirIntegerTypeGet(b->context, 1)),
                     .attrs = FR_ATTRS({"mode", mode})};
  return fr_result(fr_create(b, "gpu.shuffle", spec), 0);
}

static MlirValue shuffle_bits(fr_builder *b, MlirValue bits, MlirValue mask) {
  unsigned width = mlirIntegerTypeGetWidth(fr_type(bits));
  MlirValue low = with_bits(b, shuffle_word(b, with_bits(b, bits, 32), mask), width);
  if (width < 64)
    return low;
  MlirValue half = fr_const_int(b, fr_type(bits), 32);
  MlirValue high = with_bits(b, fr_binary(b, "arith.shrui", bits, half), 32);
  high = with_bits(b, shuffle_word(b, high, mask), 64);
  return fr_binary(b, "arith.ori", low, fr_binary(b, "arith.shli", high, half));
}

static MlirValue expand_shuffle(fr_builder *b, MlirOperation op) {
  MlirType i64 = mlirIntegerTypeGet(b->context, 64), type = fr_type(fr_result(op, 0));
  MlirValue value = as_i64(b, fr_operand(op, 0));
  MlirValue mask = with_bits(b, fr_rebind(b, fr_operand(op, 1), i64), 32);
  mask = fr_binary(b, "arith.andi", mask, fr_const_int(b, fr_type(mask), FR_SHUFFLE_LANES - 1));
  if (mlirTypeIsAF32(type))
    return shuffle_word(b, value, mask);
  if (!mlirTypeIsAF64(type))
    return fr_rebind(b, shuffle_bits(b, value, mask), type);
  MlirValue bits = fr_emit(b, "arith.bitcast", i64, FR_VALUES(value));
  return fr_emit(b, "arith.bitcast", type, FR_VALUES(shuffle_bits(b, bits, mask)));
}

void fr_expand_scalar_op(MlirOperation op) {
  MlirValue (*expand)(fr_builder *, MlirOperation) = fr_op_is(op, "kernel.apply")  ? expand_apply
                                                     : fr_op_is(op, "kernel.cast") ? expand_cast
                                                     : fr_op_is(op, "kernel.shuffle")
                                                         ? expand_shuffle
                                                         : NULL;
  if (!expand)
    return;
  fr_builder b = fr_builder_before(op);
  fr_replace(&b, op, FR_VALUES(expand(&b, op)));
}
