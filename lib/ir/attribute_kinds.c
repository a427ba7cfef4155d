// The kinds of attribute that a row can declare, and their default syntax.
#include "lib/ir/arena.h"
#include "lib/ir/op_layout.h"

#include <inttypes.h>
#include <string.h>

static bool is_int(MlirAttribute attr) {
  if (!mlirAttributeIsAInteger(attr))
    return false;
  MlirType type = mlirAttributeGetType(attr);
  return mlirTypeEqual(type, mlirIntegerTypeGet(mlirTypeGetContext(type), 64));
}

static bool parse_int(fr_parser *parser, MlirAttribute *out) {
  int64_t value;
  if (!fr_parse_int(parser, &value))
    return false;
  *out = fr_int_attr(fr_parser_context(parser), value);
  return true;
}

static void print_int(fr_printer *printer, MlirAttribute attr) {
  fr_print(printer, "%" PRId64, mlirIntegerAttrGetValueInt(attr));
}

static bool parse_int_list(fr_parser *parser, fr_arena *scratch, MlirAttribute *out) {
  FR_ARRAY(int64_t) values = {0};
  if (!fr_parse(parser, "["))
    return false;
  while (!fr_accept(parser, "]")) {
    int64_t value;
    if (values.count && !fr_accept(parser, ","))
      return fr_parser_error(parser, "expected ',' or ']'");
    if (!fr_parse_int(parser, &value))
      return false;
    FR_PUSH(scratch, values, value);
  }
  *out = mlirDenseI64ArrayGet(fr_parser_context(parser), (intptr_t)values.count, values.items);
  return true;
}

static bool parse_ints(fr_parser *parser, MlirAttribute *out) {
  fr_arena scratch = {0};
  bool parsed = parse_int_list(parser, &scratch, out);
  fr_arena_release(&scratch);
  return parsed;
}

static void print_ints(fr_printer *printer, MlirAttribute attr) {
  fr_print(printer, "[");
  for (intptr_t i = 0, count = mlirDenseArrayGetNumElements(attr); i < count; i++)
    fr_print(printer, "%s%" PRId64, i ? ", " : "", mlirDenseI64ArrayGetElement(attr, i));
  fr_print(printer, "]");
}

static bool is_float(MlirAttribute attr) {
  return mlirAttributeIsAFloat(attr) && mlirTypeIsAF64(mlirAttributeGetType(attr));
}

static bool parse_float(fr_parser *parser, MlirAttribute *out) {
  double value;
  if (!fr_parse_float(parser, &value))
    return false;
  *out = fr_float_attr(fr_parser_context(parser), value);
  return true;
}

static void print_float(fr_printer *printer, MlirAttribute attr) {
  fr_print_float(printer, mlirFloatAttrGetValueDouble(attr));
}

// Text that C can read whole: no type of its own, and no NUL inside.
static bool is_string(MlirAttribute attr) {
  return mlirAttributeIsAString(attr) && mlirTypeIsANone(mlirAttributeGetType(attr)) &&
         strlen(fr_string_of_attr(attr)) == mlirStringAttrGetValue(attr).length;
}

static bool parse_string(fr_parser *parser, MlirAttribute *out) {
  const char *text;
  if (!fr_accept_string(parser, &text))
    return fr_parser_error(parser, "expected a string in quotes");
  *out = fr_string_attr(fr_parser_context(parser), text);
  return true;
}

static bool parse_keyword(fr_parser *parser, MlirAttribute *out) {
  const char *word;
  if (!fr_accept_identifier(parser, &word) && !fr_accept_string(parser, &word))
    return fr_parser_error(parser, "expected a keyword");
  *out = fr_string_attr(fr_parser_context(parser), word);
  return true;
}

static void print_keyword(fr_printer *printer, MlirAttribute attr) {
  const char *word = fr_string_of_attr(attr);
  if (fr_is_identifier(word))
    fr_print(printer, "%s", word);
  else
    fr_print_string(printer, word);
}

static bool is_anything(MlirAttribute attr) { return attr.ptr; }

static const fr_attr_kind kinds[] = {
    {"int", "a 64-bit integer", is_int, parse_int, print_int},
    {"ints", "a list of 64-bit integers", mlirAttributeIsADenseI64Array, parse_ints, print_ints},
    {"float", "a 64-bit float", is_float, parse_float, print_float},
    {"bool", "true or false", mlirAttributeIsABool, fr_parse_attribute, fr_print_attribute},
    {"unit", "a flag without a value", mlirAttributeIsAUnit, NULL, NULL},
    {"string", "a string", is_string, parse_string, fr_print_attribute},
    {"keyword", "a keyword", is_string, parse_keyword, print_keyword},
    {"symbol", "a symbol", mlirAttributeIsASymbolRef, fr_parse_attribute, fr_print_attribute},
    {"type", "a type", mlirAttributeIsAType, fr_parse_attribute, fr_print_attribute},
    {"array", "an array", mlirAttributeIsAArray, fr_parse_attribute, fr_print_attribute},
    {"any", "any attribute", is_anything, fr_parse_attribute, fr_print_attribute},
};

const fr_attr_kind *fr_attr_kind_named(const char *name) {
  for (size_t i = 0; i < FR_COUNT(kinds); i++)
    if (strcmp(kinds[i].name, name) == 0)
      return &kinds[i];
  return NULL;
}

static bool parse_parameters(fr_parser *parser) {
  if (!fr_accept(parser, "<") || fr_accept(parser, ">"))
    return true;
  do {
    MlirAttribute parameter;
    if (!fr_parse_attribute(parser, &parameter))
      return false;
    fr_parser_add_parameter(parser, parameter);
  } while (fr_accept(parser, ","));
  return fr_parse(parser, ">");
}

static void print_parameters(fr_printer *printer, const MlirAttribute *parameters, size_t count) {
  for (size_t i = 0; i < count; i++) {
    fr_print(printer, "%s", i ? ", " : "<");
    (is_int(parameters[i]) ? print_int : fr_print_attribute)(printer, parameters[i]);
  }
  if (count)
    fr_print(printer, ">");
}

const fr_param_def fr_default_parameter_syntax = {.parse = parse_parameters,
                                                  .print = print_parameters};
