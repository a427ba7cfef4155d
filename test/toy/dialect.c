#include "toy.h"

#include <inttypes.h>

static const char *verify_num(MlirContext context, const MlirAttribute *parameters, size_t count) {
  if (count != 1 || !mlirAttributeIsAInteger(parameters[0]))
    return "needs one parameter, a width";
  int64_t width = mlirIntegerAttrGetValueInt(parameters[0]);
  return width > 0 ? NULL : fr_format(context, "width %" PRId64 " is not positive", width);
}

// !toy.grid<2x?xf32>
static bool parse_grid(fr_parser *parser) {
  int64_t sizes[FR_MAX_RANK];
  size_t rank;
  MlirType element;
  if (!fr_parse(parser, "<") || !fr_parse_dimensions(parser, sizes, &rank) ||
      !fr_parse_type(parser, &element))
    return false;
  MlirContext context = fr_parser_context(parser);
  fr_parser_add_parameter(parser, mlirDenseI64ArrayGet(context, (intptr_t)rank, sizes));
  fr_parser_add_parameter(parser, mlirTypeAttrGet(element));
  return fr_parse(parser, ">");
}

static void print_grid(fr_printer *printer, const MlirAttribute *parameters, size_t count) {
  fr_print(printer, "<");
  for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(parameters[0]); i++) {
    int64_t size = mlirDenseI64ArrayGetElement(parameters[0], i);
    if (mlirShapedTypeIsDynamicSize(size))
      fr_print(printer, "?x");
    else
      fr_print(printer, "%" PRId64 "x", size);
  }
  fr_print_type(printer, mlirTypeAttrGetValue(parameters[count - 1]));
  fr_print(printer, ">");
}

const fr_param_def toy_num_type = {.name = "num", .verify = verify_num};
static const fr_param_def grid_type = {.name = "grid", .parse = parse_grid, .print = print_grid};
static const fr_param_def token_type = {.name = "token"};
const fr_param_def toy_tags_attr = {.name = "tags"};

static MlirOperation make_constant(fr_builder *b, MlirAttribute value, MlirType type) {
  return fr_definer(
      fr_emit_with(b, "toy.constant", type, FR_NO_VALUES, FR_ATTRS({"value", value})));
}

static bool verify_same_types(MlirOperation op) {
  MlirType lhs = fr_type(fr_operand(op, 0)), rhs = fr_type(fr_operand(op, 1));
  return mlirTypeEqual(lhs, rhs) ||
         fr_op_error(op, "types differ: %s and %s", fr_type_text(lhs), fr_type_text(rhs));
}

static fr_folded fold_add(MlirOperation op, const MlirAttribute *constants) {
  if (!constants[1].ptr)
    return (fr_folded){0};
  uint64_t rhs = (uint64_t)mlirIntegerAttrGetValueInt(constants[1]);
  if (!constants[0].ptr)
    return rhs == 0 ? (fr_folded){.value = fr_operand(op, 0)} : (fr_folded){0};
  uint64_t sum = (uint64_t)mlirIntegerAttrGetValueInt(constants[0]) + rhs;
  return (fr_folded){.constant = fr_int_attr(mlirOperationGetContext(op), (int64_t)sum)};
}

// neg(neg(x)) -> x
static bool cancel_negations(fr_builder *b, MlirOperation op) {
  MlirOperation inner = fr_producer(op, 0);
  if (!fr_op_is(inner, "toy.neg"))
    return false;
  fr_replace(b, op, FR_VALUES(fr_operand(inner, 0)));
  return true;
}

// toy.let %value : type as %name { ... }
static bool parse_let(fr_parser *parser) {
  fr_use value;
  MlirType type;
  return fr_parse_use(parser, &value) && fr_parse(parser, ":") && fr_parse_type(parser, &type) &&
         fr_resolve_use(parser, value, type) && fr_parse(parser, "as") &&
         fr_parse_region_argument(parser, type) && fr_parse_other_attributes(parser, true) &&
         fr_parse_region(parser);
}

static void print_let(fr_printer *printer, MlirOperation op) {
  fr_print(printer, " ");
  fr_print_value(printer, fr_operand(op, 0));
  fr_print(printer, " : ");
  fr_print_type(printer, fr_type(fr_operand(op, 0)));
  fr_print(printer, " as ");
  fr_print_value(printer, fr_argument(fr_body(op, 0), 0));
  fr_print_other_attributes(printer, op, true);
  fr_print(printer, " ");
  fr_print_region(printer, mlirOperationGetRegion(op, 0));
}

static bool verify_let(MlirOperation op) {
  return fr_argument_count(fr_body(op, 0)) == 1 || fr_op_error(op, "its body takes one argument");
}

// toy.routine @name { ... }
static bool parse_routine(fr_parser *parser) {
  const char *name;
  if (!fr_parse_symbol_name(parser, &name))
    return false;
  fr_parser_add_attribute(parser, "sym_name", fr_string_attr(fr_parser_context(parser), name));
  return fr_parse_other_attributes(parser, true) && fr_parse_region(parser);
}

static void print_routine(fr_printer *printer, MlirOperation op) {
  fr_print(printer, " ");
  fr_print_symbol_name(printer, fr_string_of_attr(fr_get_attr(op, "sym_name")));
  fr_print_other_attributes(printer, op, true);
  fr_print(printer, " ");
  fr_print_region(printer, mlirOperationGetRegion(op, 0));
}

static bool verify_callee(MlirOperation op, struct fr_symbols *symbols) {
  MlirAttribute callee = fr_get_attr(op, "callee");
  return fr_op_is(fr_lookup_symbol(symbols, op, callee), "toy.routine") ||
         fr_op_error(op, "%s is no routine", fr_attr_text(callee));
}

static const fr_op_def arithmetic[] = {
    {.name = "constant", .results = "result", .attributes = "value: int", .traits = FR_CONSTANT},
    {.name = "add",
     .operands = "lhs, rhs",
     .results = "sum",
     .traits = FR_PURE | FR_COMMUTATIVE,
     .verify = verify_same_types,
     .fold = fold_add},
    {.name = "neg",
     .operands = "x",
     .results = "result",
     .traits = FR_PURE,
     .canonicalize = cancel_negations},
    {.name = "div", .operands = "lhs, rhs", .results = "quotient", .traits = FR_MAY_FAIL},
    {.name = "new", .results = "cell", .traits = FR_ALLOCATES},
    {.name = "load", .operands = "cell", .results = "value", .traits = FR_READS},
    {.name = "store", .operands = "cell, value?", .traits = FR_WRITES},
};

static const fr_op_def structure[] = {
    {.name = "any",
     .operands = "inputs...",
     .results = "outputs...",
     .regions = "first, others...",
     .traits = FR_NO_TERMINATOR},
    {.name = "op",
     .operands = "inputs...",
     .results = "outputs...",
     .attributes = "n?: int, axes?: ints, on?: bool, fast?: unit, text?: string, mode?: keyword,"
                   "scale?: float, to?: symbol, of?: type, list?: array, extra?: any"},
    {.name = "scope",
     .operands = "inputs...",
     .results = "outputs...",
     .regions = "body",
     .traits = FR_PURE | FR_RECURSIVE},
    {.name = "yield", .operands = "values...", .traits = FR_PURE | FR_TERMINATOR},
    {.name = "let",
     .operands = "value",
     .regions = "body",
     .traits = FR_NO_TERMINATOR,
     .parse = parse_let,
     .print = print_let,
     .verify = verify_let},
    {.name = "routine",
     .regions = "body",
     .attributes = "sym_name: string",
     .traits = FR_SYMBOL | FR_ISOLATED | FR_NO_TERMINATOR,
     .parse = parse_routine,
     .print = print_routine},
    {.name = "run", .attributes = "callee: symbol", .verify_symbols = verify_callee},
};

static const fr_op_table arithmetic_table = FR_OP_TABLE(arithmetic);
static const fr_op_table structure_table = FR_OP_TABLE(structure);

const fr_dialect_def toy_dialect = {
    .name = "toy",
    .summary = "Exercises the API for dialects.",
    .depends = "func",
    .ops =
        (const fr_op_table *const[]){&arithmetic_table, &structure_table, &toy_declared_ops, NULL},
    .types = (const fr_param_def *const[]){&toy_num_type, &grid_type, &token_type, NULL},
    .attributes = (const fr_param_def *const[]){&toy_tags_attr, NULL},
    .materialize_constant = make_constant,
    .inlinable = true,
};
