// Atomics and printing in the LLVM dialect.
#include "dialects/kernel/language.h"
#include "lib/targets/llvm/to_llvm.h"

#include <string.h>

// LLVM::AtomicBinOp and LLVM::AtomicOrdering, which have no names in C.
enum {
  XCHG = 0,
  ADD = 1,
  AND = 3,
  OR = 5,
  XOR = 6,
  MAX = 7,
  MIN = 8,
  UMAX = 9,
  UMIN = 10,
  FADD = 11,
  FMAXIMUM = 19,
  FMINIMUM = 20,
  MONOTONIC = 2,
};

static int64_t binary_op(fr_atomic_kind kind, fr_dtype dtype) {
  static const int64_t ops[][3] = {[FR_ATOMIC_ADD] = {ADD, ADD, FADD},
                                   [FR_ATOMIC_MIN] = {MIN, UMIN, FMINIMUM},
                                   [FR_ATOMIC_MAX] = {MAX, UMAX, FMAXIMUM},
                                   [FR_ATOMIC_AND] = {AND, AND},
                                   [FR_ATOMIC_OR] = {OR, OR},
                                   [FR_ATOMIC_XOR] = {XOR, XOR},
                                   [FR_ATOMIC_EXCHANGE] = {XCHG, XCHG, XCHG}};
  return ops[kind][fr_dtype_is(dtype, FR_KIND_FLOAT) ? 2 : fr_dtype_is(dtype, FR_KIND_UNSIGNED)];
}

static bool convert_atomic(fr_builder *b, MlirOperation op, fr_values operands,
                           fr_converter *converter) {
  (void)converter;
  fr_dtype dtype = fr_layout_of(fr_type(fr_operand(op, 0))).dtype;
  MlirValue value = operands.items[operands.count - 1], old;
  MlirValue offset = fr_resize(b, operands.items[1], fr_type(fr_operand(op, 1)), fr_i64(b));
  MlirValue base = fr_buffer_address(b, operands.items[0]);
  MlirValue address = fr_llvm_offset(b, base, fr_type(value), offset);
  MlirAttribute relaxed = fr_int_attr(b->context, MONOTONIC);
  MlirAttribute alignment = fr_int_attr(b->context, (int64_t)fr_dtype_size(dtype));
  if (fr_atomic_kind_of(op) == FR_ATOMIC_COMPARE_EXCHANGE) {
    MlirType pair = mlirTypeParseGet(
        b->context,
        fr_str(fr_format(b->context, "!llvm.struct<(%s, i1)>", fr_type_text(fr_type(value)))));
    old = fr_emit_with(b, "llvm.cmpxchg", pair, FR_VALUES(address, operands.items[2], value),
                       FR_ATTRS({"success_ordering", relaxed}, {"failure_ordering", relaxed},
                                {"alignment", alignment}));
    old = fr_llvm_field(b, old, 0, fr_type(value));
  } else {
    MlirAttribute kind = fr_int_attr(b->context, binary_op(fr_atomic_kind_of(op), dtype));
    old = fr_emit_with(b, "llvm.atomicrmw", fr_type(value), FR_VALUES(address, value),
                       FR_ATTRS({"bin_op", kind}, {"ordering", relaxed}, {"alignment", alignment}));
  }
  fr_replace(b, op, FR_VALUES(old));
  return true;
}

// The runtime learns each value's type from its field: see `print` in abi.h.
static const char *typed_format(fr_arena *arena, MlirOperation print) {
  const char *at = fr_string_of_attr(fr_get_attr(print, "format"));
  char *typed = FR_NEW(arena, char, 2 * strlen(at) + 1), *end = typed;
  for (size_t field = 0; (*end = *at); at++, end++) {
    if (*at != '{')
      continue;
    if (at[1] == '{') {
      *++end = *++at;
      continue;
    }
    fr_dtype dtype = fr_dtype_or_index(fr_type(fr_operand(print, field++)));
    if (at[1] == '}')
      *++end = *(dtype == FR_BOOL      ? "b"
                 : dtype == FR_FLOAT32 ? "s"
                 : dtype == FR_FLOAT64 ? "r"
                                       : "d");
  }
  return typed;
}

static bool is_unsigned_field(const char *format, size_t field) {
  for (const char *at = format; (at = strchr(at, '{')); at++) {
    if (at[1] == '{')
      at++;
    else if (!field--)
      return at[1] == 'u';
  }
  return false;
}

static MlirValue as_slot(fr_builder *b, MlirValue value, bool is_unsigned) {
  MlirType type = fr_type(value);
  if (mlirTypeIsAF32(type))
    return fr_emit(b, "arith.extf", mlirF64TypeGet(b->context), FR_VALUES(value));
  if (mlirTypeIsAF64(type) || mlirIntegerTypeGetWidth(type) == 64)
    return value;
  is_unsigned |= mlirIntegerTypeGetWidth(type) == 1;
  return fr_emit(b, is_unsigned ? "arith.extui" : "arith.extsi", fr_i64(b), FR_VALUES(value));
}

// The values are on the stack of whichever thread comes here, and only for this call.
static bool convert_print(fr_builder *b, MlirOperation op, fr_values operands,
                          fr_converter *converter) {
  fr_lowering *l = fr_converter_data(converter);
  const char *format = typed_format(l->arena, op);
  MlirValue stack = fr_emit(b, "llvm.intr.stacksave", fr_llvm_pointer(b), FR_NO_VALUES);
  MlirValue slots = fr_emit_with(b, "llvm.alloca", fr_llvm_pointer(b),
                                 FR_VALUES(fr_const_i64(b, (int64_t)operands.count + 1)),
                                 FR_ATTRS({"elem_type", mlirTypeAttrGet(fr_i64(b))}));
  for (size_t i = 0; i < operands.count; i++) {
    MlirValue slot = fr_llvm_offset(b, slots, fr_i64(b), fr_const_i64(b, (int64_t)i));
    MlirValue value = as_slot(b, operands.items[i], is_unsigned_field(format, i));
    fr_create(b, "llvm.store", (fr_op_spec){.operands = FR_VALUES(value, slot)});
  }
  MlirValue site = fr_site(l, b, FR_CODE_ARGUMENT, format);
  fr_call_runtime(b, offsetof(fr_abi_call, print), FR_VALUES(site, slots), (MlirType){0});
  fr_create(b, "llvm.intr.stackrestore", (fr_op_spec){.operands = FR_VALUES(stack)});
  fr_erase(b, op);
  return true;
}

static bool convert_announce(fr_builder *b, MlirOperation op, fr_values operands,
                             fr_converter *converter) {
  MlirValue site = fr_site(fr_converter_data(converter), b, FR_CODE_MEMORY,
                           fr_string_of_attr(fr_get_attr(op, "kernel")));
  fr_call_runtime(b, offsetof(fr_abi_call, announce),
                  FR_VALUES(site, operands.items[0], operands.items[1]), (MlirType){0});
  fr_erase(b, op);
  return true;
}

static const fr_conversion_rule rules[] = {{"kernel.announce", convert_announce},
                                           {"kernel.atomic", convert_atomic},
                                           {"kernel.print", convert_print}};

const fr_conversion_rules fr_effects_to_llvm = FR_RULES(rules);
