// Ops on numbers that a kernel language needs and upstream's dialects lack.
#include "dialects/graph/elementwise.h"
#include "dialects/kernel/language.h"
#include "dialects/kernel/ops.h"
#include "lib/ir/inspect.h"

#include <string.h>

MlirType fr_type_attr_of(MlirOperation op, const char *name) {
  return mlirTypeAttrGetValue(fr_get_attr(op, name));
}

fr_dtype fr_dtype_or_index(MlirType type) {
  return mlirTypeIsAIndex(type) ? FR_INT64 : fr_dtype_of_type(type);
}

// Null unless `declared` is a dtype or `index`.
static MlirType computed_in(MlirType declared) {
  fr_dtype dtype = fr_dtype_of_type(declared);
  if (dtype)
    return fr_compute_type(mlirTypeGetContext(declared), dtype);
  return mlirTypeIsAIndex(declared) ? declared : (MlirType){0};
}

static bool verify_type(MlirOperation op, const char *what, MlirValue value, MlirType declared) {
  MlirType wanted = computed_in(declared);
  if (!wanted.ptr)
    return fr_op_error(op, "%s is neither a dtype nor index", fr_type_text(declared));
  return mlirTypeEqual(fr_type(value), wanted) ||
         fr_op_error(op, "%s must be %s, not %s", what, fr_type_text(wanted),
                     fr_type_text(fr_type(value)));
}

static bool verify_apply(MlirOperation op) {
  const char *name = fr_string_of_attr(fr_get_attr(op, "function"));
  const fr_elementwise *row = fr_elementwise_of(fr_graph_op_named(name));
  if (!row || strcmp(name, "cast") == 0)
    return fr_op_error(op, "'%s' is no elementwise function of the graph dialect", name);
  if (fr_operand_count(op) != row->arity)
    return fr_op_error(op, "%s takes %zu arguments, but is given %zu", name, row->arity,
                       fr_operand_count(op));
  MlirType declared = fr_type_attr_of(op, "dtype");
  MlirType bit = mlirIntegerTypeGet(mlirTypeGetContext(declared), 1);
  for (size_t i = 0; i < row->arity; i++)
    if (!verify_type(op, "an operand", fr_operand(op, i),
                     !i && strcmp(name, "where") == 0 ? bit : declared))
      return false;
  fr_dtype dtype = fr_dtype_or_index(declared);
  if (row->op.accepts && !fr_dtype_is(dtype, row->op.accepts))
    return fr_op_error(op, "%s does not take %s", name, fr_dtype_name(dtype));
  return verify_type(op, "the result", fr_result(op, 0), row->gives_bool ? bit : declared);
}

static bool verify_cast(MlirOperation op) {
  return verify_type(op, "the operand", fr_operand(op, 0), fr_type_attr_of(op, "from")) &&
         verify_type(op, "the result", fr_result(op, 0), fr_type_attr_of(op, "to"));
}

static bool verify_shuffle(MlirOperation op) {
  MlirType type = fr_type(fr_result(op, 0));
  return verify_type(op, "the result", fr_result(op, 0), type) &&
         verify_type(op, "the value", fr_operand(op, 0), type) &&
         fr_verify_index_operands(op, 1, 1) && fr_verify_inside(op, "kernel.blocks");
}

static bool is_float_style(const char *style, size_t length) {
  size_t digits = *style == '.' ? strspn(style + 1, "0123456789") : 0;
  return digits >= 1 && digits <= 2 && length == digits + 2 && strchr("efg", style[digits + 1]);
}

static bool verify_print(MlirOperation op) {
  const char *at = fr_string_of_attr(fr_get_attr(op, "format"));
  size_t count = 0;
  while ((at = strchr(at, '{'))) {
    size_t length = strcspn(++at, "}");
    if (*at == '{') {
      at++;
      continue;
    }
    if (count == fr_operand_count(op))
      return fr_op_error(op, "its format has more fields than its %zu values", count);
    MlirValue value = fr_operand(op, count++);
    if (!verify_type(op, "a value", value, fr_type(value)))
      return false;
    bool is_float = mlirTypeIsAFloat(fr_type(value));
    if (!at[length] || (length && !(is_float ? is_float_style(at, length) : !strncmp(at, "u}", 2))))
      return fr_op_error(op, "a field is {}, {u} for an integer, or like {.3f} for a float");
  }
  return count == fr_operand_count(op) ||
         fr_op_error(op, "its format has %zu fields for %zu values", count, fr_operand_count(op));
}

static const fr_op_def ops[] = {
    {.name = "apply",
     .summary = "One element of an elementwise op of the graph dialect.",
     .operands = "operands...",
     .results = "result",
     .attributes = "function: keyword, dtype: type",
     .traits = FR_PURE,
     .verify = verify_apply},
    {.name = "cast",
     .summary = "One element of a graph.cast.",
     .operands = "value",
     .results = "result",
     .attributes = "from: type, to: type",
     .traits = FR_PURE,
     .verify = verify_cast},
    {.name = "shuffle",
     .summary = "The value that another of 32 neighbouring threads has: this lane xor `mask`.",
     .operands = "value, mask",
     .results = "result",
     .verify = verify_shuffle},
    {.name = "print",
     .summary = "Writes text with numbers in it to the standard output.",
     .operands = "values...",
     .attributes = "format: string",
     .verify = verify_print},
};

const fr_op_table fr_kernel_scalar_ops = FR_OP_TABLE(ops);
