// Toy's ops that have a syntax string, successors or inferred types.
#include "toy.h"

#include <inttypes.h>

// !toy.num<8> widened by 8 is !toy.num<16>.
static const char *infer_widen(fr_values operands, MlirAttribute attributes, MlirType *results) {
  MlirType from = fr_type(operands.items[0]);
  MlirContext context = mlirTypeGetContext(from);
  if (!fr_type_is(from, &toy_num_type))
    return fr_format(context, "%s is no !toy.num", fr_type_text(from));
  int64_t by =
      mlirIntegerAttrGetValueInt(mlirDictionaryAttrGetElementByName(attributes, fr_str("by")));
  if (by < 0 || by > 64)
    return fr_format(context, "cannot widen by %" PRId64, by);
  MlirAttribute width =
      fr_int_attr(context, mlirIntegerAttrGetValueInt(fr_type_parameter(from, 0)) + by);
  results[0] = fr_type_get(context, &toy_num_type, &width, 1);
  return NULL;
}

static const fr_op_def ops[] = {
    {.name = "widen",
     .summary = "A number with more bits.",
     .description = "The new bits are *zero*.",
     .operands = "x",
     .results = "wide",
     .attributes = "by: int",
     .traits = FR_PURE,
     .syntax = "$x by $by : type($x)",
     .infer = infer_widen},
    {.name = "most",
     .operands = "first, others...",
     .results = "result",
     .attributes = "limit?: float, exact?: unit",
     .syntax = "$exact $first(, $others)? (up to $limit)? : type($first, $others, $result)"},
    {.name = "invoke",
     .operands = "arguments...",
     .results = "results...",
     .attributes = "callee: symbol",
     .syntax = "$callee($arguments) : (type($arguments)) (-> type($results))?"},
    {.name = "note", .operands = "values...", .syntax = "($values : type($values))?"},
    {.name = "tag", .results = "r", .attributes = "value: any", .syntax = "$value : type($r)"},
    {.name = "either",
     .operands = "condition",
     .regions = "then, otherwise?",
     .traits = FR_NO_TERMINATOR,
     .syntax = "$condition : type($condition) do $then (else $otherwise)?"},
    {.name = "jump",
     .operands = "arguments...",
     .successors = "target(arguments)",
     .traits = FR_PURE | FR_TERMINATOR,
     .syntax = "$target(($arguments : type($arguments)))?"},
    {.name = "switch",
     .operands = "choice, arguments...",
     .successors = "fallback(arguments), cases...",
     .traits = FR_PURE | FR_TERMINATOR},
};

const fr_op_table toy_declared_ops = FR_OP_TABLE(ops);
