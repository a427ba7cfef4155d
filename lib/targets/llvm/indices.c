// Rebinds, index lists, checks and guards in the LLVM dialect.
#include "lib/ir/size_terms.h"
#include "lib/targets/llvm/to_llvm.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

static MlirValue replace_with(fr_builder *b, MlirOperation op, MlirValue value) {
  fr_replace(b, op, FR_VALUES(value));
  return value;
}

// Index `at` of a converted list, or size `at` of a converted buffer, as an integer of `type`.
static MlirValue part_of(fr_builder *b, MlirValue converted, MlirType original, size_t at,
                         MlirType type) {
  int64_t field = (int64_t)at;
  if (fr_is_buffer(original)) {
    fr_buffer_layout layout = fr_layout_of(original);
    if (layout.sizes[at] != FR_DYNAMIC)
      return fr_const_int(b, type, layout.sizes[at]);
    field = 1;
    for (size_t d = 0; d < at; d++)
      field += layout.sizes[d] == FR_DYNAMIC;
  }
  MlirValue part = fr_llvm_field(b, converted, field, fr_llvm_type(fr_width_of(original), NULL));
  return fr_resize(b, part, original, type);
}

static bool convert_rebind(fr_builder *b, MlirOperation op, fr_values operands,
                           fr_converter *converter) {
  MlirType from = fr_type(fr_operand(op, 0)), to = fr_type(fr_result(op, 0));
  MlirType type = fr_convert_type(converter, to),
           width = fr_convert_type(converter, fr_width_of(to));
  MlirValue source = operands.items[0], fields[FR_MAX_RANK + 1];
  if (!fr_is_buffer(to) && !fr_is_index_list(to))
    return replace_with(b, op, fr_resize(b, source, from, type)).ptr;

  size_t count = 0;
  if (fr_is_buffer(to))
    fields[count++] = fr_llvm_field(b, source, 0, fr_llvm_pointer(b));
  for (size_t i = 0; i < fr_part_count(to); i++)
    if (!fr_is_buffer(to) || fr_layout_of(to).sizes[i] == FR_DYNAMIC)
      fields[count++] = part_of(b, source, from, i, width);
  return replace_with(b, op, fr_llvm_aggregate(b, type, (fr_values){fields, count})).ptr;
}

static bool convert_pack(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  MlirType list = fr_type(fr_result(op, 0)), width = fr_convert_type(converter, fr_width_of(list));
  MlirValue fields[FR_MAX_RANK];
  for (size_t i = 0; i < operands.count; i++)
    fields[i] = fr_resize(b, operands.items[i], fr_type(fr_operand(op, i)), width);
  MlirValue packed =
      fr_llvm_aggregate(b, fr_convert_type(converter, list), (fr_values){fields, operands.count});
  return replace_with(b, op, packed).ptr;
}

static bool convert_part(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  size_t at = fr_part_taken(op);
  MlirType type = fr_convert_type(converter, fr_type(fr_result(op, 0)));
  return replace_with(b, op, part_of(b, operands.items[0], fr_type(fr_operand(op, 0)), at, type))
      .ptr;
}

static void fail_if(fr_lowering *l, fr_builder *b, MlirValue failed, fr_code code,
                    const char *message, const MlirValue *values, size_t count) {
  fr_builder then = fr_if(b, failed).then;
  MlirValue arguments[1 + FR_ABI_FAILURE_VALUES] = {fr_site(l, &then, code, message)};
  for (size_t i = 0; i < FR_ABI_FAILURE_VALUES; i++)
    arguments[1 + i] = i < count ? values[i] : fr_const_i64(&then, 0);
  if (fr_enclosing(mlirBlockGetParentOperation(then.block), "kernel.blocks").ptr) {
    fr_record_failure(&then, arguments);
    fr_yield(&then, FR_NO_VALUES);
    return;
  }
  bool in_task = fr_enclosing(mlirBlockGetParentOperation(then.block), "kernel.grid").ptr;
  size_t member = in_task ? offsetof(fr_abi_call, kernel_fail) : offsetof(fr_abi_call, fail);
  MlirOperation call =
      fr_call_runtime(&then, member, (fr_values){arguments, FR_COUNT(arguments)}, (MlirType){0});
  fr_set_attr(call, FR_ATTR_ENDS_FUNCTION, mlirUnitAttrGet(b->context));
  fr_yield(&then, FR_NO_VALUES);
}

static bool convert_check(fr_builder *b, MlirOperation op, fr_values operands,
                          fr_converter *converter) {
  MlirValue values[FR_ABI_FAILURE_VALUES], holds = operands.items[0];
  for (size_t i = 1; i < operands.count; i++)
    values[i - 1] = fr_resize(b, operands.items[i], fr_type(fr_operand(op, i)), fr_i64(b));
  MlirValue failed = fr_binary(b, "arith.xori", holds, fr_const_int(b, fr_type(holds), 1));
  bool is_index = strcmp(fr_string_of_attr(fr_get_attr(op, "error")), "index") == 0;
  fail_if(fr_converter_data(converter), b, failed, is_index ? FR_CODE_INDEX : FR_CODE_SHAPE,
          fr_string_of_attr(fr_get_attr(op, "message")), values, operands.count - 1);
  fr_erase(b, op);
  return true;
}

MlirValue fr_llvm_multiply(fr_builder *b, MlirValue x, MlirValue y, MlirValue *overflowed) {
  MlirType fields[] = {fr_type(x), mlirIntegerTypeGet(b->context, 1)};
  MlirValue pair =
      fr_emit(b, "llvm.intr.smul.with.overflow",
              mlirLLVMStructTypeLiteralGet(b->context, 2, fields, false), FR_VALUES(x, y));
  *overflowed = fr_llvm_field(b, pair, 1, fields[1]);
  return fr_llvm_field(b, pair, 0, fields[0]);
}

static bool convert_product(fr_builder *b, MlirOperation op, fr_values operands,
                            fr_converter *converter) {
  MlirValue overflowed,
      product = fr_llvm_multiply(b, operands.items[0], operands.items[1], &overflowed);
  MlirValue shifted = fr_binary(b, "arith.addi", product, fr_const_i64(b, FR_MAX_SIZE));
  MlirValue is_large = fr_cmpi(b, FR_UGT, shifted, fr_const_i64(b, 2 * FR_MAX_SIZE));
  fail_if(fr_converter_data(converter), b, fr_binary(b, "arith.ori", overflowed, is_large),
          FR_CODE_SHAPE, "a size is too large: {0} times {1} is past 2^56", operands.items, 2);
  return replace_with(b, op, product).ptr;
}

typedef struct guard {
  fr_builder *b;
  MlirOperation op;
  fr_values operands;
} guard;

static MlirValue emit_magnitude(const guard *g, size_t operand) {
  MlirType original = fr_type(fr_operand(g->op, operand));
  MlirValue value = g->operands.items[operand];
  bool is_unsigned = fr_width_is_unsigned(fr_width_of(original));
  value = fr_emit(g->b, is_unsigned ? "arith.uitofp" : "arith.sitofp",
                  mlirF64TypeGet(g->b->context), FR_VALUES(value));
  return fr_unary(g->b, "math.absf", value);
}

// Doubles are exact as far as the limit, and cannot wrap around beyond it.
static MlirValue emit_bound(const guard *g, fr_size bound);

static MlirValue emit_factor(const guard *g, fr_atom atom) {
  if (atom.kind == FR_ATOM_SYMBOL)
    return emit_magnitude(g, fr_guard_operand(atom.attr));
  MlirValue x = emit_bound(g, atom.x);
  MlirValue y = emit_bound(g, atom.y);
  if (atom.kind == FR_ATOM_FLOORDIV)
    return fr_unary(g->b, "math.floor", fr_binary(g->b, "arith.divf", x, y));
  if (atom.kind == FR_ATOM_GROUP)
    return x;
  return fr_select(g->b, fr_cmpf(g->b, atom.kind == FR_ATOM_MIN ? FR_FLT : FR_FGT, x, y), x, y);
}

static MlirValue emit_bound(const guard *g, fr_size bound) {
  MlirType f64 = mlirF64TypeGet(g->b->context);
  MlirValue sum = fr_const_float(g->b, f64, (double)bound.constant);
  for (size_t t = 0; t < fr_size_term_count(bound); t++) {
    MlirValue product = fr_const_float(g->b, f64, (double)fr_size_coefficient(bound, t));
    for (size_t f = 0; f < fr_size_degree(bound, t); f++)
      product = fr_binary(g->b, "arith.mulf", product, emit_factor(g, fr_size_atom(bound, t, f)));
    sum = fr_binary(g->b, "arith.addf", sum, product);
  }
  return sum;
}

static bool convert_fits(fr_builder *b, MlirOperation op, fr_values operands,
                         fr_converter *converter) {
  (void)converter;
  guard g = {b, op, operands};
  MlirAttribute bounds = fr_get_attr(op, "bounds");
  MlirValue limit = fr_const_float(b, mlirF64TypeGet(b->context),
                                   (double)(UINT64_C(1) << (fr_get_int(op, "bits") - 1)));
  MlirValue all = fr_const_int(b, fr_type(fr_result(op, 0)), 1);
  for (size_t i = 0; i < fr_attr_parameter_count(bounds); i++) {
    MlirValue bound = emit_bound(&g, fr_kernel_size_at(bounds, i));
    all = fr_binary(b, "arith.andi", all, fr_cmpf(b, FR_FLT, bound, limit));
  }
  return replace_with(b, op, all).ptr;
}

static const fr_conversion_rule rules[] = {
    {"kernel.rebind", convert_rebind}, {"kernel.pack", convert_pack},
    {"kernel.extract", convert_part},  {"kernel.dim", convert_part},
    {"kernel.check", convert_check},   {"kernel.product", convert_product},
    {"kernel.fits", convert_fits},
};

const fr_conversion_rules fr_indices_to_llvm = FR_RULES(rules);
