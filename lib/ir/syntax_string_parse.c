// Parses an op by its syntax string.
#include "lib/ir/syntax_string.h"

// What was read for one name of an operand or a result.
typedef struct slot_text {
  FR_ARRAY(fr_use) uses;
  FR_ARRAY(MlirType) types; // one for each value, or one for all
} slot_text;

typedef struct op_text {
  fr_arena arena;
  fr_parser *parser;
  const fr_op_layout *layout;
  slot_text *operands, *results;
} op_text;

static bool goes_on(const op_text *t, const fr_op_part *part) {
  return part->varies && fr_slots_of(t->layout, part->kind)->max == SIZE_MAX &&
         fr_accept(t->parser, ",");
}

static bool parse_uses(op_text *t, const fr_op_part *part, bool is_required) {
  fr_use use;
  if (!(is_required ? fr_parse_use : fr_accept_use)(t->parser, &use))
    return !is_required;
  FR_PUSH(&t->arena, t->operands[part->index].uses, use);
  while (goes_on(t, part)) {
    if (!fr_parse_use(t->parser, &use))
      return false;
    FR_PUSH(&t->arena, t->operands[part->index].uses, use);
  }
  return true;
}

static bool parse_attribute(op_text *t, const fr_attr_slot *slot, bool is_required) {
  MlirAttribute value = mlirUnitAttrGet(fr_parser_context(t->parser));
  if (slot->kind->parse ? !slot->kind->parse(t->parser, &value)
                        : !(is_required ? fr_parse : fr_accept)(t->parser, slot->name))
    return !is_required;
  fr_parser_add_attribute(t->parser, slot->name, value);
  return true;
}

static bool parse_part(op_text *t, const fr_op_part *part, bool is_required) {
  if (part->kind == FR_PART_OPERAND)
    return parse_uses(t, part, is_required);
  if (part->kind == FR_PART_ATTRIBUTE)
    return parse_attribute(t, &t->layout->attributes[part->index], is_required);
  do {
    if (!(part->kind == FR_PART_REGION ? fr_parse_region_with_arguments
                                       : fr_parse_successor)(t->parser))
      return false;
  } while (goes_on(t, part));
  return true;
}

// Reads one type, and gives it to each of the element's parts.
static bool parse_type(op_text *t, const fr_syntax_element *element) {
  MlirType type;
  if (!fr_parse_type(t->parser, &type))
    return false;
  for (size_t i = 0; i < element->parts.count; i++) {
    const fr_op_part *part = &element->parts.items[i];
    slot_text *slot = &(part->kind == FR_PART_OPERAND ? t->operands : t->results)[part->index];
    FR_PUSH(&t->arena, slot->types, type);
  }
  return true;
}

static bool parse_types(op_text *t, const fr_syntax_element *element) {
  const fr_op_part *part = element->parts.items;
  if (fr_lists_types(element) && part->kind == FR_PART_OPERAND) {
    for (size_t i = 0; i < t->operands[part->index].uses.count; i++)
      if ((i && !fr_parse(t->parser, ",")) || !parse_type(t, element))
        return false;
    return true;
  }
  do {
    if (!parse_type(t, element))
      return false;
  } while (fr_lists_types(element) && goes_on(t, part));
  return true;
}

static bool parse_elements(op_text *t, const fr_syntax *syntax, size_t first, bool in_group);

static bool parse_group(op_text *t, const fr_syntax_element *element) {
  const fr_syntax_element *first = element->group.items;
  const fr_op_part *part = element->parts.items;
  const slot_text *operand = part->kind == FR_PART_OPERAND ? &t->operands[part->index] : NULL;
  if (first->kind == FR_ELEMENT_PART)
    return parse_uses(t, part, false) &&
           (!t->operands[part->index].uses.count || parse_elements(t, &element->group, 1, true));
  // Operands that came earlier need their types.
  if (operand && operand->uses.count)
    return parse_elements(t, &element->group, 0, true);
  return !fr_accept(t->parser, first->token) || parse_elements(t, &element->group, 1, true);
}

static bool parse_element(op_text *t, const fr_syntax_element *element, bool in_group) {
  switch (element->kind) {
  case FR_ELEMENT_TOKEN:
    return fr_parse(t->parser, element->token);
  case FR_ELEMENT_PART:
    return parse_part(t, element->parts.items, in_group || !element->parts.items->varies);
  case FR_ELEMENT_TYPE:
    return parse_types(t, element);
  case FR_ELEMENT_GROUP:
    return parse_group(t, element);
  case FR_ELEMENT_OTHERS:
    return fr_parse_other_attributes(t->parser, t->layout->regions.max);
  }
  return false;
}

static bool parse_elements(op_text *t, const fr_syntax *syntax, size_t first, bool in_group) {
  for (size_t i = first; i < syntax->count; i++)
    if (!parse_element(t, &syntax->items[i], in_group))
      return false;
  return true;
}

static bool resolve_operands(op_text *t) {
  for (size_t i = 0; i < t->layout->operands.name_count; i++) {
    const slot_text *slot = &t->operands[i];
    for (size_t k = 0; k < slot->uses.count; k++)
      if (!fr_resolve_use(t->parser, slot->uses.items[k],
                          slot->types.items[slot->types.count > 1 ? k : 0]))
        return false;
  }
  return true;
}

static bool add_results(op_text *t) {
  const fr_slots *results = &t->layout->results;
  MlirType *inferred = NULL;
  for (size_t i = 0; i < results->name_count; i++) {
    const slot_text *slot = &t->results[i];
    for (size_t k = 0; k < slot->types.count; k++)
      fr_parser_add_result(t->parser, slot->types.items[k]);
    if (slot->types.count || fr_slot_varies(results, i))
      continue;
    if (!inferred) {
      inferred = FR_NEW(&t->arena, MlirType, results->min);
      const char *fault = fr_infer_results(t->layout, fr_bridge_parsed_operands(t->parser),
                                           fr_bridge_parsed_attributes(t->parser), inferred);
      if (fault)
        return fr_bridge_parsed_op_error(t->parser, fault);
    }
    fr_parser_add_result(t->parser, inferred[i]);
  }
  return true;
}

bool fr_parse_by_syntax(const fr_bridge_op *row, fr_parser *parser) {
  op_text t = {.parser = parser, .layout = fr_layout_of(row)};
  t.operands = FR_NEW(&t.arena, slot_text, t.layout->operands.name_count);
  t.results = FR_NEW(&t.arena, slot_text, t.layout->results.name_count);
  bool parsed =
      parse_elements(&t, t.layout->syntax, 0, false) && resolve_operands(&t) && add_results(&t);
  fr_arena_release(&t.arena);
  return parsed;
}
