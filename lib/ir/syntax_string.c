// Reads a syntax string, and refuses one whose text would not parse back to the same op.
#include "lib/ir/syntax_string.h"

#include <ctype.h>
#include <string.h>

typedef struct reader {
  fr_arena *arena;
  const fr_op_layout *layout;
  const char *at;
  const char *fault;
  fr_map named, typed; // the names of the parts that were written, and that were given a type
} reader;

#define FAULT(r, ...) ((r)->fault = fr_arena_format((r)->arena, __VA_ARGS__), false)

static const char *const nouns[] = {"operand", "result", "region", "successor", "attribute"};

const fr_slots *fr_slots_of(const fr_op_layout *layout, fr_part_kind kind) {
  const fr_slots *all[] = {&layout->operands, &layout->results, &layout->regions,
                           &layout->successors};
  return all[kind];
}

// False past the row's last part of that kind.
static bool part_at(const fr_op_layout *layout, fr_part_kind kind, size_t index, fr_op_part *out) {
  if (kind == FR_PART_ATTRIBUTE) {
    if (index < layout->row.attribute_count)
      *out = (fr_op_part){kind, index, layout->attributes[index].optional,
                          layout->attributes[index].name};
    return index < layout->row.attribute_count;
  }
  const fr_slots *slots = fr_slots_of(layout, kind);
  if (index < slots->name_count)
    *out = (fr_op_part){kind, index, fr_slot_varies(slots, index), slots->names[index]};
  return index < slots->name_count;
}

#define FOR_EACH_PART(part, layout)                                                                \
  for (fr_part_kind kind = FR_PART_OPERAND; kind <= FR_PART_ATTRIBUTE; kind++)                     \
    for (size_t index = 0; part_at(layout, kind, index, &(part)); index++)

static bool skip_spaces(reader *r) {
  const char *start = r->at;
  while (isspace((unsigned char)*r->at))
    r->at++;
  return r->at != start;
}

static bool accept(reader *r, const char *text) {
  bool found = strncmp(r->at, text, strlen(text)) == 0;
  r->at += found ? strlen(text) : 0;
  return found;
}

static const char *read_word(reader *r) {
  const char *start = r->at;
  while (isalnum((unsigned char)*r->at) || *r->at == '_')
    r->at++;
  return fr_arena_format(r->arena, "%.*s", (int)(r->at - start), start);
}

// Reads the name after a dollar sign into the element's parts.
static bool read_part(reader *r, fr_syntax_element *element) {
  const char *name = read_word(r);
  size_t matches = 0;
  fr_op_part part;
  FOR_EACH_PART(part, r->layout) {
    if (strcmp(part.name, name) == 0 && !matches++)
      FR_PUSH(r->arena, element->parts, part);
  }
  if (!matches)
    return FAULT(r, "the row has nothing named '%s'", name);
  return matches == 1 || FAULT(r, "the row has several things named '%s'", name);
}

static bool read_value(reader *r, fr_syntax_element *element) {
  element->kind = FR_ELEMENT_PART;
  if (!read_part(r, element))
    return false;
  const fr_op_part *part = element->parts.items;
  if (part->kind == FR_PART_RESULT)
    return FAULT(r, "a result is written only as type($%s)", part->name);
  if (fr_map_get(&r->named, part->name))
    return FAULT(r, "$%s is written twice", part->name);
  // The parser adds these to the op as it meets them.
  bool is_ordered = part->kind == FR_PART_REGION || part->kind == FR_PART_SUCCESSOR;
  const char *before =
      is_ordered && part->index ? fr_slots_of(r->layout, part->kind)->names[part->index - 1] : NULL;
  if (before && !fr_map_get(&r->named, before))
    return FAULT(r, "$%s must come after $%s, as in the row", part->name, before);
  fr_map_put(r->arena, &r->named, part->name, part->name);
  return true;
}

static bool read_type(reader *r, fr_syntax_element *element) {
  element->kind = FR_ELEMENT_TYPE;
  bool has_fixed_part = false;
  do {
    skip_spaces(r);
    if (!accept(r, "$"))
      return FAULT(r, "type(...) takes names such as $x");
    if (!read_part(r, element))
      return false;
    const fr_op_part *part = &element->parts.items[element->parts.count - 1];
    if (part->kind > FR_PART_RESULT)
      return FAULT(r, "%s '%s' has no type", nouns[part->kind], part->name);
    if (fr_map_get(&r->typed, part->name))
      return FAULT(r, "the type of $%s is written twice", part->name);
    if (part->kind == FR_PART_OPERAND && !fr_map_get(&r->named, part->name))
      return FAULT(r, "$%s must come before its type", part->name);
    fr_map_put(r->arena, &r->typed, part->name, part->name);
    has_fixed_part |= !part->varies;
    skip_spaces(r);
  } while (accept(r, ","));
  for (size_t i = 0; element->parts.count > 1 && i < element->parts.count; i++) {
    const fr_op_part *part = &element->parts.items[i];
    if (part->varies && (part->kind == FR_PART_RESULT || !has_fixed_part))
      return FAULT(r, "$%s needs a type(...) of its own", part->name);
  }
  return accept(r, ")") || FAULT(r, "type( is not closed");
}

static bool read_token(reader *r, fr_syntax_element *element) {
  static const char *const punctuation[] = {"->", "...", "(", ")", "[", "]", "<", ">", ",",
                                            ":",  "=",   "+", "-", "*", "/", "?", "|"};
  element->kind = FR_ELEMENT_TOKEN;
  for (size_t i = 0; i < FR_COUNT(punctuation); i++)
    if (accept(r, element->token = punctuation[i]))
      return true;
  const char *start = r->at;
  element->token = read_word(r);
  return fr_is_identifier(element->token) || FAULT(r, "'%c' cannot be part of it", *start);
}

// The ")?" that closes the parenthesis at `open`; NULL if that one stands for itself.
static const char *end_of_group(const char *open) {
  size_t depth = 0;
  for (const char *at = open; *open == '(' && *at; at++) {
    depth += *at == '(';
    if (*at == ')' && !--depth)
      return at[1] == '?' ? at : NULL;
  }
  return NULL;
}

static bool is_flag(const reader *r, const fr_op_part *part) {
  return part->kind == FR_PART_ATTRIBUTE && !r->layout->attributes[part->index].kind->parse;
}

static bool read_elements(reader *r, const char *end, bool in_group, fr_syntax *out);

static bool read_group(reader *r, const char *end, fr_syntax_element *element) {
  element->kind = FR_ELEMENT_GROUP;
  r->at++;
  if (!read_elements(r, end, true, &element->group))
    return false;
  r->at = end + strlen(")?");
  for (size_t i = 0; i < element->group.count; i++) {
    const fr_syntax_element *inner = &element->group.items[i];
    for (size_t k = 0; k < inner->parts.count; k++) {
      fr_op_part part = inner->parts.items[k];
      if (!part.varies)
        return FAULT(r, "$%s is always there, so it cannot be in (...)?", part.name);
      if (!element->parts.count)
        FR_PUSH(r->arena, element->parts, part);
      if (part.name != element->parts.items->name)
        return FAULT(r, "(...)? cannot hold both $%s and $%s", element->parts.items->name,
                     part.name);
    }
  }
  if (!element->parts.count)
    return FAULT(r, "(...)? needs an optional or variadic name inside");
  fr_syntax_element *first = element->group.items;
  first->spaced = element->spaced;
  return first->kind == FR_ELEMENT_TOKEN ||
         (first->kind == FR_ELEMENT_PART && first->parts.items->kind == FR_PART_OPERAND) ||
         FAULT(r, "(...)? must start with a word, punctuation or an operand");
}

static bool read_element(reader *r, bool in_group, fr_syntax_element *element) {
  const char *group_end = end_of_group(r->at);
  if (group_end)
    return in_group ? FAULT(r, "(...)? cannot be nested") : read_group(r, group_end, element);
  if (!(accept(r, "$")       ? read_value(r, element)
        : accept(r, "type(") ? read_type(r, element)
                             : read_token(r, element)))
    return false;
  // The parser can see for itself whether an operand or a flag is there, but not the others.
  const fr_op_part *part = element->parts.items;
  return in_group || !part || !part->varies || part->kind == FR_PART_OPERAND || is_flag(r, part) ||
         FAULT(r, "$%s may be absent, so it must be in (...)?", part->name);
}

static bool read_elements(reader *r, const char *end, bool in_group, fr_syntax *out) {
  for (bool spaced = skip_spaces(r); r->at < end; spaced = skip_spaces(r)) {
    fr_syntax_element element = {.spaced = spaced};
    if (!read_element(r, in_group, &element))
      return false;
    FR_PUSH(r->arena, *out, element);
  }
  return true;
}

static bool check_complete(reader *r) {
  fr_op_part part;
  FOR_EACH_PART(part, r->layout) {
    if (kind != FR_PART_RESULT && !fr_map_get(&r->named, part.name))
      return FAULT(r, "it lacks %s $%s", nouns[kind], part.name);
    if (kind == FR_PART_OPERAND && !fr_map_get(&r->typed, part.name))
      return FAULT(r, "it lacks type($%s)", part.name);
    if (kind == FR_PART_RESULT && !fr_map_get(&r->typed, part.name) && !r->layout->row.def->infer)
      return FAULT(r, "it lacks type($%s), and the row has no `infer`", part.name);
  }
  return true;
}

// NULL unless the element starts with a token.
static const char *first_token(const fr_syntax_element *element) {
  return element->kind == FR_ELEMENT_GROUP ? element->group.items->token : element->token;
}

static bool starts_with_operand(const fr_syntax_element *element) {
  if (element->kind == FR_ELEMENT_GROUP)
    element = element->group.items;
  return element->kind == FR_ELEMENT_PART && element->parts.items->kind == FR_PART_OPERAND;
}

static bool may_be_absent(const fr_syntax_element *element) {
  return element->kind == FR_ELEMENT_GROUP || (element->parts.count && fr_lists_types(element));
}

// Whether the element takes a comma that follows it as the sign of a further item.
static bool ends_in_list(const reader *r, const fr_syntax_element *element) {
  if (element->kind == FR_ELEMENT_GROUP)
    element = &element->group.items[element->group.count - 1];
  const fr_op_part *part = element->parts.items;
  if (!part || !part->varies || part->kind == FR_PART_ATTRIBUTE ||
      (element->kind == FR_ELEMENT_TYPE && part->kind == FR_PART_OPERAND))
    return false;
  return fr_slots_of(r->layout, part->kind)->max == SIZE_MAX;
}

static bool check_neighbours(reader *r, const fr_syntax_element *x, const fr_syntax_element *y) {
  const char *own = first_token(x), *next = first_token(y);
  if (next && strcmp(next, ",") == 0 && ends_in_list(r, x))
    return FAULT(r, "a comma cannot follow the list $%s", x->parts.items->name);
  bool alike =
      own && next ? strcmp(own, next) == 0 : starts_with_operand(x) && starts_with_operand(y);
  return !may_be_absent(x) || !alike ||
         FAULT(r, "$%s may be absent, so what follows it must start differently",
               x->parts.items->name);
}

static bool check_unambiguous(reader *r, const fr_syntax *syntax) {
  for (size_t i = 0; i < syntax->count; i++) {
    if (!check_unambiguous(r, &syntax->items[i].group))
      return false;
    for (size_t next = i + 1; next < syntax->count; next++) {
      if (!check_neighbours(r, &syntax->items[i], &syntax->items[next]))
        return false;
      if (!may_be_absent(&syntax->items[next]))
        break;
    }
  }
  return true;
}

// Before the types or the regions, as is MLIR's custom. After an operand that may be absent, it
// also serves to mark the end of the op.
static void place_other_attributes(reader *r, fr_syntax *syntax) {
  size_t at = syntax->count;
  for (size_t i = syntax->count; i-- > 0;) {
    const fr_syntax_element *element = &syntax->items[i];
    const char *token = first_token(element);
    if (at < syntax->count && starts_with_operand(element))
      break;
    if (starts_with_operand(element) && may_be_absent(element))
      break;
    if ((token && strcmp(token, ":") == 0) ||
        (element->parts.count && element->parts.items->kind == FR_PART_REGION))
      at = i;
  }
  FR_PUSH(r->arena, *syntax, (fr_syntax_element){0});
  memmove(&syntax->items[at + 1], &syntax->items[at],
          (syntax->count - 1 - at) * sizeof *syntax->items);
  syntax->items[at] = (fr_syntax_element){.kind = FR_ELEMENT_OTHERS};
}

const char *fr_read_syntax_string(fr_arena *arena, const fr_op_layout *layout,
                                  const fr_syntax **out) {
  const char *text = layout->row.def->syntax;
  // An op's name is followed by a space, unless by a parenthesis that stands for itself.
  if (*text != '(' || end_of_group(text))
    text = fr_arena_format(arena, " %s", text);
  reader r = {.arena = arena, .layout = layout, .at = text};
  fr_syntax *syntax = FR_NEW(arena, fr_syntax, 1);
  if (read_elements(&r, text + strlen(text), false, syntax) && check_complete(&r) &&
      check_unambiguous(&r, syntax))
    place_other_attributes(&r, syntax);
  *out = syntax;
  return r.fault;
}
