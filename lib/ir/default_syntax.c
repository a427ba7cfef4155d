// The syntax of an op whose row has none:
//
//   %a, %b [^next] name = value, flag {other} : operand types -> result types region(%x: type)
//   {...}
//
// Every part that would be empty is left out, and the arrow with either list of types.
#include "lib/ir/arena.h"
#include "lib/ir/op_layout.h"

typedef FR_ARRAY(fr_use) use_list;

static bool parse_uses(const fr_op_layout *layout, fr_parser *parser, fr_arena *scratch,
                       use_list *uses) {
  fr_use use;
  if (layout->operands.max == 0 || !fr_accept_use(parser, &use))
    return true;
  FR_PUSH(scratch, *uses, use);
  while (fr_accept(parser, ",")) {
    if (!fr_parse_use(parser, &use))
      return false;
    FR_PUSH(scratch, *uses, use);
  }
  return true;
}

static bool parse_successors(const fr_op_layout *layout, fr_parser *parser) {
  if (!layout->successors.max || !fr_accept(parser, "["))
    return true;
  do {
    if (!fr_parse_successor(parser))
      return false;
  } while (fr_accept(parser, ","));
  return fr_parse(parser, "]");
}

static const fr_attr_slot *accept_attribute_name(const fr_op_layout *layout, fr_parser *parser) {
  for (size_t i = 0; i < layout->row.attribute_count; i++)
    if (fr_accept(parser, layout->attributes[i].name))
      return &layout->attributes[i];
  return NULL;
}

// Where a word could only be an attribute's name, says so rather than "expected ':'".
static bool refuse_other_word(const fr_op_layout *layout, fr_parser *parser) {
  const char *word;
  if (!fr_accept_identifier(parser, &word))
    return true;
  MlirContext context = fr_parser_context(parser);
  const char *known = layout->row.attribute_count ? layout->attributes[0].name : "none";
  for (size_t i = 1; i < layout->row.attribute_count; i++)
    known = fr_format(context, "%s, %s", known, layout->attributes[i].name);
  return fr_parser_error(parser, "has no attribute '%s'; it has %s", word, known);
}

static bool parse_attributes(const fr_op_layout *layout, fr_parser *parser, bool types_follow) {
  const fr_attr_slot *slot = accept_attribute_name(layout, parser);
  if (!slot)
    return !types_follow || refuse_other_word(layout, parser);
  for (;;) {
    MlirAttribute value = mlirUnitAttrGet(fr_parser_context(parser));
    if (slot->kind->parse && !(fr_parse(parser, "=") && slot->kind->parse(parser, &value)))
      return false;
    fr_parser_add_attribute(parser, slot->name, value);
    if (!fr_accept(parser, ","))
      return true;
    slot = accept_attribute_name(layout, parser);
    if (!slot)
      return refuse_other_word(layout, parser) &&
             fr_parser_error(parser, "expected the name of an attribute");
  }
}

static bool parse_results(fr_parser *parser) {
  do {
    MlirType type;
    if (!fr_parse_type(parser, &type))
      return false;
    fr_parser_add_result(parser, type);
  } while (fr_accept(parser, ","));
  return true;
}

static bool parse_types(fr_parser *parser, const use_list *uses) {
  if (uses->count == 0)
    return !fr_accept(parser, ":") || parse_results(parser);
  if (!fr_parse(parser, ":"))
    return false;
  for (size_t i = 0; i < uses->count; i++) {
    MlirType type;
    if (i && !fr_accept(parser, ","))
      return fr_parser_error(parser, "has %zu operands, but only %zu of their types", uses->count,
                             i);
    if (!fr_parse_type(parser, &type) || !fr_resolve_use(parser, uses->items[i], type))
      return false;
  }
  if (fr_accept(parser, ","))
    return fr_parser_error(parser, "has more operand types than operands");
  return !fr_accept(parser, "->") || parse_results(parser);
}

bool fr_parse_region_with_arguments(fr_parser *parser) {
  if (fr_accept(parser, "(") && !fr_accept(parser, ")")) {
    do {
      if (!fr_parse_typed_region_argument(parser))
        return false;
    } while (fr_accept(parser, ","));
    if (!fr_parse(parser, ")"))
      return false;
  }
  return fr_parse_region(parser);
}

static bool parse_regions(const fr_slots *regions, fr_parser *parser) {
  for (size_t i = 0; i < regions->max; i++) {
    const char *name = fr_slot_name(regions, i);
    if (!fr_accept(parser, name))
      return i >= regions->min || fr_parser_error(parser, "expected the region '%s'", name);
    if (!fr_parse_region_with_arguments(parser))
      return false;
  }
  return true;
}

bool fr_parse_default_op(const fr_bridge_op *row, fr_parser *parser) {
  const fr_op_layout *layout = fr_layout_of(row);
  fr_arena scratch = {0};
  use_list uses = {0};
  bool parsed = parse_uses(layout, parser, &scratch, &uses) && parse_successors(layout, parser) &&
                parse_attributes(layout, parser, uses.count || layout->results.min) &&
                fr_parse_other_attributes(parser, false) && parse_types(parser, &uses) &&
                parse_regions(&layout->regions, parser);
  fr_arena_release(&scratch);
  return parsed;
}

// Counts them in *count. Says whether the last value would swallow a type.
static bool print_attributes(const fr_op_layout *layout, fr_printer *printer, MlirOperation op,
                             size_t *count) {
  bool is_open = false;
  for (size_t i = 0; i < layout->row.attribute_count; i++) {
    const fr_attr_slot *slot = &layout->attributes[i];
    MlirAttribute value = fr_get_attr(op, slot->name);
    if (!value.ptr)
      continue;
    fr_print(printer, "%s%s", (*count)++ ? ", " : " ", slot->name);
    if (slot->kind->print) {
      fr_print(printer, " = ");
      slot->kind->print(printer, value);
    }
    is_open = fr_swallows_type(slot->kind, value);
  }
  return is_open;
}

bool fr_swallows_type(const fr_attr_kind *kind, MlirAttribute attr) {
  if (kind->parse != fr_parse_attribute)
    return false;
  if (mlirAttributeIsAString(attr) || mlirAttributeIsAOpaque(attr))
    return true;
  return !fr_bridge_owns_attr(attr) &&
         !mlirStringRefEqual(mlirDialectGetNamespace(mlirAttributeGetDialect(attr)),
                             fr_str("builtin"));
}

static void print_successors(fr_printer *printer, MlirOperation op) {
  intptr_t count = mlirOperationGetNumSuccessors(op);
  for (intptr_t i = 0; i < count; i++) {
    fr_print(printer, i ? ", " : " [");
    fr_print_successor(printer, mlirOperationGetSuccessor(op, i));
  }
  if (count)
    fr_print(printer, "]");
}

static void print_types(fr_printer *printer, MlirOperation op) {
  size_t operands = fr_operand_count(op);
  for (size_t i = 0; i < operands; i++) {
    fr_print(printer, i ? ", " : " : ");
    fr_print_type(printer, fr_type(fr_operand(op, i)));
  }
  const char *opening = operands ? " -> " : " : ";
  for (size_t i = 0; i < fr_result_count(op); i++) {
    fr_print(printer, "%s", i ? ", " : opening);
    fr_print_type(printer, fr_type(fr_result(op, i)));
  }
}

void fr_print_region_with_arguments(fr_printer *printer, MlirOperation op, size_t index) {
  MlirBlock entry = fr_body(op, index);
  size_t arguments = entry.ptr ? fr_argument_count(entry) : 0;
  for (size_t i = 0; i < arguments; i++) {
    fr_print(printer, i ? ", " : "(");
    fr_print_region_argument(printer, fr_argument(entry, i));
  }
  if (arguments)
    fr_print(printer, ") ");
  fr_print_region(printer, mlirOperationGetRegion(op, (intptr_t)index));
}

static void print_regions(const fr_slots *regions, fr_printer *printer, MlirOperation op) {
  for (size_t i = 0; i < (size_t)mlirOperationGetNumRegions(op); i++) {
    bool has_arguments = fr_body(op, i).ptr && fr_argument_count(fr_body(op, i));
    fr_print(printer, " %s%s", fr_slot_name(regions, i), has_arguments ? "" : " ");
    fr_print_region_with_arguments(printer, op, i);
  }
}

// Whether, with nothing after its name, the op would take the start of the next op as its own.
static bool swallows_next_op(const fr_op_layout *layout, MlirOperation op) {
  if (fr_operand_count(op) || fr_result_count(op) || mlirOperationGetNumRegions(op))
    return false;
  return (layout->operands.max || layout->row.attribute_count) &&
         !(layout->row.def->traits & FR_TERMINATOR);
}

void fr_print_default_op(const fr_bridge_op *row, fr_printer *printer, MlirOperation op) {
  const fr_op_layout *layout = fr_layout_of(row);
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    fr_print(printer, i ? ", " : " ");
    fr_print_value(printer, fr_operand(op, i));
  }
  print_successors(printer, op);
  size_t declared = 0;
  bool is_open = print_attributes(layout, printer, op, &declared);
  bool has_types = fr_operand_count(op) || fr_result_count(op);
  if (declared < (size_t)mlirOperationGetNumAttributes(op))
    fr_print_other_attributes(printer, op, false);
  else if (declared ? has_types && is_open : swallows_next_op(layout, op))
    fr_print(printer, " {}");
  print_types(printer, op);
  print_regions(&layout->regions, printer, op);
}
