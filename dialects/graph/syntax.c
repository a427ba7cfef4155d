// The syntax of the ops that have sizes among their attributes, and of constants. It follows the
// default syntax, but writes sizes as bare expressions.
#include "dialects/graph/ops.h"
#include "lib/ir/op_layout.h"

typedef struct operands {
  fr_use first, second;
  size_t count;
} operands;

static bool parse_operands(fr_parser *parser, operands *out) {
  if (!fr_parse_use(parser, &out->first))
    return false;
  out->count = fr_accept(parser, ",") ? 2 : 1;
  return out->count == 1 || fr_parse_use(parser, &out->second);
}

static void print_operands(fr_printer *printer, MlirOperation op) {
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    fr_print(printer, i ? ", " : " ");
    fr_print_value(printer, fr_operand(op, i));
  }
}

static bool parse_types(fr_parser *parser, const operands *in) {
  MlirType type;
  if (!fr_parse_other_attributes(parser, false) || !fr_parse(parser, ":"))
    return false;
  for (size_t i = 0; i < in->count; i++)
    if (!fr_parse_type(parser, &type) ||
        !fr_resolve_use(parser, i ? in->second : in->first, type) ||
        !fr_parse(parser, i + 1 < in->count ? "," : "->"))
      return false;
  if (!fr_parse_type(parser, &type))
    return false;
  fr_parser_add_result(parser, type);
  return true;
}

static void print_types(fr_printer *printer, MlirOperation op) {
  fr_print_other_attributes(printer, op, false);
  fr_print(printer, " : ");
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    fr_print_type(printer, fr_type(fr_operand(op, i)));
    fr_print(printer, i + 1 < fr_operand_count(op) ? ", " : " -> ");
  }
  fr_print_type(printer, fr_type(fr_result(op, 0)));
}

static bool parse_size(fr_parser *parser, const char *name) {
  fr_size size;
  if (!fr_size_parse(parser, &size))
    return false;
  fr_parser_add_attribute(parser, name, fr_sizes_attr(fr_parser_context(parser), &size, 1));
  return true;
}

static bool parse_size_list(fr_parser *parser, const char *name) {
  MlirAttribute sizes;
  if (!fr_parse(parser, name) || !fr_parse(parser, "=") || !fr_parse(parser, "[") ||
      !fr_sizes_parse(parser, "]", &sizes))
    return false;
  fr_parser_add_attribute(parser, name, sizes);
  return true;
}

static void print_size_list(fr_printer *printer, MlirOperation op, const char *name) {
  fr_print(printer, " %s = [", name);
  fr_sizes_print(printer, fr_get_attr(op, name));
  fr_print(printer, "]");
}

static bool parse_value(fr_parser *parser, const char *name, const char *kind) {
  MlirAttribute value;
  if (!fr_attr_kind_named(kind)->parse(parser, &value))
    return false;
  fr_parser_add_attribute(parser, name, value);
  return true;
}

static bool parse_named(fr_parser *parser, const char *name, const char *kind) {
  return fr_parse(parser, name) && fr_parse(parser, "=") && parse_value(parser, name, kind);
}

static void print_named(fr_printer *printer, MlirOperation op, const char *name, const char *kind) {
  fr_print(printer, ", %s = ", name);
  fr_attr_kind_named(kind)->print(printer, fr_get_attr(op, name));
}

// %x starts = [0, past], steps = [1, 1] : type -> type
bool fr_parse_slice(fr_parser *parser) {
  operands in;
  return parse_operands(parser, &in) && parse_size_list(parser, "starts") &&
         fr_parse(parser, ",") && parse_named(parser, "steps", "ints") && parse_types(parser, &in);
}

void fr_print_slice(fr_printer *printer, MlirOperation op) {
  print_operands(printer, op);
  print_size_list(printer, op, "starts");
  print_named(printer, op, "steps", "ints");
  print_types(printer, op);
}

// %x, %fill low = [0, 1], high = [n, 1] : type, type -> type
bool fr_parse_pad(fr_parser *parser) {
  operands in;
  return parse_operands(parser, &in) && parse_size_list(parser, "low") && fr_parse(parser, ",") &&
         parse_size_list(parser, "high") && parse_types(parser, &in);
}

void fr_print_pad(fr_printer *printer, MlirOperation op) {
  print_operands(printer, op);
  print_size_list(printer, op, "low");
  fr_print(printer, ",");
  print_size_list(printer, op, "high");
  print_types(printer, op);
}

// value = n + 1 : type
bool fr_parse_size(fr_parser *parser) {
  return fr_parse(parser, "value") && fr_parse(parser, "=") && parse_size(parser, "value") &&
         parse_types(parser, &(operands){0});
}

void fr_print_size(fr_printer *printer, MlirOperation op) {
  fr_print(printer, " value = ");
  fr_sizes_print(printer, fr_get_attr(op, "value"));
  print_types(printer, op);
}

// seq le 4096, message = "...", error = index
bool fr_parse_check(fr_parser *parser) {
  return parse_size(parser, "lhs") && parse_value(parser, "predicate", "keyword") &&
         parse_size(parser, "rhs") && fr_parse(parser, ",") &&
         parse_named(parser, "message", "string") &&
         (!fr_accept(parser, ",") || parse_named(parser, "error", "keyword")) &&
         fr_parse_other_attributes(parser, false);
}

void fr_print_check(fr_printer *printer, MlirOperation op) {
  fr_print(printer, " ");
  fr_sizes_print(printer, fr_get_attr(op, "lhs"));
  fr_print(printer, " %s ", fr_string_of_attr(fr_get_attr(op, "predicate")));
  fr_sizes_print(printer, fr_get_attr(op, "rhs"));
  print_named(printer, op, "message", "string");
  if (fr_get_attr(op, "error").ptr)
    print_named(printer, op, "error", "keyword");
  fr_print_other_attributes(printer, op, false);
}

// dense<...> : type, then `-> type` if the result's differs, as it does on a GPU
bool fr_parse_constant(fr_parser *parser) {
  MlirAttribute value;
  if (!fr_parse_other_attributes(parser, false) || !fr_parse_attribute(parser, &value))
    return false;
  if (!mlirAttributeIsADenseElements(value))
    return fr_parser_error(parser, "expected a dense attribute");
  MlirType type = mlirAttributeGetType(value);
  if (fr_accept(parser, "->") && !fr_parse_type(parser, &type))
    return false;
  fr_parser_add_attribute(parser, "value", value);
  fr_parser_add_result(parser, type);
  return true;
}

void fr_print_constant(fr_printer *printer, MlirOperation op) {
  MlirAttribute value = fr_get_attr(op, "value");
  fr_print_other_attributes(printer, op, false);
  fr_print(printer, " ");
  fr_print_attribute(printer, value);
  if (!mlirTypeEqual(mlirAttributeGetType(value), fr_type(fr_result(op, 0)))) {
    fr_print(printer, " -> ");
    fr_print_type(printer, fr_type(fr_result(op, 0)));
  }
}
