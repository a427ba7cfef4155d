// expand_half_floats.c: convert to and from bf16 and f16 without a run-time library.
//
// In:  bf16 values that only constants, arith.bitcast, arith.extf and arith.truncf make or use.
// Out: no bf16 value but the operands of intrinsics. f16 is converted only to and from f32, which
// processors have instructions
//      for. Every narrowing rounds once, to nearest even. Code for a GPU keeps arith.truncf from
//      f32 to bf16: those back ends have an instruction for it, or write it out themselves.
#include "ferrule/diagnostics.h"
#include "lib/ir/inspect.h"
#include "lib/targets/math/passes.h"
#include "lib/targets/math/term.h"

static fr_dtype dtype_of(MlirValue value) {
  return fr_dtype_of_type(fr_element_type(fr_type(value)));
}

static bool is_bf16(MlirValue value) { return dtype_of(value) == FR_BFLOAT16; }

static bool runs_on_gpu(MlirOperation op) {
  return fr_enclosing(op, "kernel.blocks").ptr || fr_enclosing(op, "gpu.module").ptr;
}

static bool is_native_truncation(MlirOperation op) {
  return fr_op_is(op, "arith.truncf") && dtype_of(fr_operand(op, 0)) == FR_FLOAT32 &&
         !fr_get_attr(op, "roundingmode").ptr && runs_on_gpu(op);
}

static fr_term cast(const char *name, fr_term x, fr_dtype dtype) {
  return fr_term_cast(name, x, fr_type_of_dtype(mlirTypeGetContext(fr_term_type(x)), dtype));
}

// f64 to f32, choosing the odd neighbour of an inexact value. That is never a tie of a narrower
// type, so rounding it again gives what rounding the f64 would have.
static fr_term round_to_odd(fr_term x) {
  fr_term rounded = cast("arith.truncf", x, FR_FLOAT32);
  fr_term back = cast("arith.extf", rounded, FR_FLOAT64);
  fr_term went_out = cast("arith.extui", greater(magnitude(back), magnitude(x)), FR_INT32);
  fr_term inexact = cast("arith.extui", fr_term_compare(FR_FNE, back, x), FR_INT32);
  return float_of(bit_or(sub_int(bits_of(rounded), went_out), inexact));
}

static fr_term f32_to_bf16_bits(fr_term x) {
  fr_term bits = bits_of(x);
  fr_term lowest_kept = bit_and(shift_right(bits, 16), integer(1));
  fr_term rounded = add_int(add_int(bits, integer(0x7fff)), lowest_kept);
  // Rounding could carry a NaN into zero, and cutting could leave an infinity.
  fr_term quiet = bit_or(bits, integer(0x400000));
  fr_term result = choose(fr_term_compare(FR_UNORDERED, x, x), quiet, rounded);
  return cast("arith.trunci", shift_right(result, 16), FR_INT16);
}

// A bf16 constant, such as the folding of a cast leaves, as an i16 one.
static MlirValue constant_bits(fr_builder *b, MlirAttribute value) {
  MlirType type = fr_type_like(mlirAttributeGetType(value), mlirIntegerTypeGet(b->context, 16));
  if (mlirAttributeIsAFloat(value)) {
    union {
      float value;
      uint32_t bits;
    } single = {(float)mlirFloatAttrGetValueDouble(value)};
    return fr_const_int(b, type, single.bits >> 16);
  }
  size_t count = mlirDenseElementsAttrIsSplat(value) ? 1 : mlirElementsAttrGetNumElements(value);
  MlirAttribute bits = mlirDenseElementsAttrRawBufferGet(type, count * sizeof(uint16_t),
                                                         mlirDenseElementsAttrGetRawData(value));
  return fr_emit_with(b, "arith.constant", type, FR_NO_VALUES, FR_ATTRS({"value", bits}));
}

// Reads through the bitcast or constant that made `half`, which thus falls out of use.
static fr_term bits_of_half(fr_formula *formula, MlirValue half) {
  MlirOperation source = fr_definer(half);
  if (fr_op_is(source, "arith.bitcast"))
    return bits_of_half(formula, fr_operand(source, 0));
  if (fr_op_is(source, "arith.constant") && is_bf16(half)) {
    MlirAttribute value = fr_get_attr(source, "value");
    if (mlirAttributeIsAFloat(value) || mlirAttributeIsADenseElements(value))
      return fr_term_of(formula, constant_bits(formula->region, value));
  }
  fr_term term = fr_term_of(formula, half);
  return mlirTypeIsAFloat(fr_element_type(fr_type(half))) ? bits_of(term) : term;
}

// These give the replacement of an op's result, or a term without a node to leave the op alone.

static fr_term expand_extension(fr_formula *formula, MlirValue x, fr_dtype to) {
  fr_term single = {0};
  if (is_bf16(x) && (to == FR_FLOAT32 || to == FR_FLOAT64))
    single = float_of(shift_left(cast("arith.extui", bits_of_half(formula, x), FR_INT32), 16));
  else if (dtype_of(x) == FR_FLOAT16 && to == FR_FLOAT64)
    single = cast("arith.extf", fr_term_of(formula, x), FR_FLOAT32);
  return single.node && to == FR_FLOAT64 ? cast("arith.extf", single, to) : single;
}

static fr_term expand_truncation(fr_formula *formula, MlirValue x, fr_dtype to) {
  fr_dtype from = dtype_of(x);
  fr_term single = fr_term_of(formula, x);
  if (from == FR_FLOAT64)
    single = round_to_odd(single);
  if (to == FR_BFLOAT16 && (from == FR_FLOAT32 || from == FR_FLOAT64) &&
      !runs_on_gpu(formula->region->before))
    return cast("arith.bitcast", f32_to_bf16_bits(single), to);
  bool is_half = to == FR_FLOAT16 || to == FR_BFLOAT16;
  return is_half && from == FR_FLOAT64 ? cast("arith.truncf", single, to) : (fr_term){0};
}

static fr_term expand_bitcast(fr_formula *formula, MlirValue x, fr_dtype to) {
  if (!is_bf16(x) || to == FR_DTYPE_NONE)
    return (fr_term){0};
  fr_term bits = bits_of_half(formula, x);
  return to == FR_INT16 ? bits : cast("arith.bitcast", bits, to);
}

static MlirWalkResult expand(MlirOperation op, void *unused) {
  (void)unused;
  fr_term (*rule)(fr_formula *, MlirValue, fr_dtype) = NULL;
  if (fr_op_is(op, "arith.extf"))
    rule = expand_extension;
  else if (fr_op_is(op, "arith.truncf"))
    rule = expand_truncation;
  else if (fr_op_is(op, "arith.bitcast"))
    rule = expand_bitcast;
  if (!rule)
    return MlirWalkResultAdvance;
  MlirType type = fr_type(fr_result(op, 0));
  // A stated rounding mode, or a tensor, is none of this pass's business.
  if (fr_get_attr(op, "roundingmode").ptr || (mlirTypeIsAShaped(type) && !mlirTypeIsAVector(type)))
    return MlirWalkResultAdvance;

  fr_builder b = fr_builder_before(op);
  fr_formula formula = {.region = &b};
  fr_term result = rule(&formula, fr_operand(op, 0), dtype_of(fr_result(op, 0)));
  if (result.node) {
    MlirValue value = fr_term_value(result);
    fr_replace(&b, op, FR_VALUES(value));
  }
  fr_arena_release(&formula.arena);
  return MlirWalkResultAdvance;
}

static bool touches_bf16(MlirOperation op) {
  bool found = false;
  for (size_t i = 0; i < fr_operand_count(op); i++)
    found |= is_bf16(fr_operand(op, i));
  for (size_t i = 0; i < fr_result_count(op); i++)
    found |= is_bf16(fr_result(op, i));
  return found;
}

static MlirWalkResult remove_bf16(MlirOperation op, void *succeeded) {
  if (!touches_bf16(op) || is_native_truncation(op) || fr_op_is(op, "llvm.call_intrinsic"))
    return MlirWalkResultAdvance;
  if (!fr_op_is(op, "arith.bitcast") && !fr_op_is(op, "arith.constant")) {
    *(bool *)succeeded = fr_op_error(op, "a bf16 value may only be bitcast, extended to f32 or "
                                         "f64, or made by truncating one of those");
    return MlirWalkResultInterrupt;
  }
  // One that is still in use leads to the error above.
  if (mlirOpOperandIsNull(mlirValueGetFirstUse(fr_result(op, 0))))
    mlirOperationDestroy(op);
  return MlirWalkResultAdvance;
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  bool succeeded = true;
  mlirOperationWalk(module, expand, NULL, MlirWalkPostOrder);
  mlirOperationWalk(module, remove_bf16, &succeeded, MlirWalkPostOrder);
  return succeeded;
}

const fr_pass_def fr_expand_half_floats = {
    .flag = "expand-half-floats",
    .summary = "Convert bf16 with integer ops, and f16 only to and from f32",
    .depends = "arith,math",
    .run = run,
};
