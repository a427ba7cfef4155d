// An op's syntax string, taken apart when its dialect is registered.
#ifndef FERRULE_IR_SYNTAX_STRING_H
#define FERRULE_IR_SYNTAX_STRING_H

#include "lib/ir/arena.h"
#include "lib/ir/op_layout.h"

typedef enum fr_part_kind {
  FR_PART_OPERAND,
  FR_PART_RESULT,
  FR_PART_REGION,
  FR_PART_SUCCESSOR,
  FR_PART_ATTRIBUTE,
} fr_part_kind;

// One of the names in a row.
typedef struct fr_op_part {
  fr_part_kind kind;
  size_t index;
  bool varies; // it is optional or variadic
  const char *name;
} fr_op_part;

typedef enum fr_element_kind {
  FR_ELEMENT_TOKEN,
  FR_ELEMENT_PART,   // $name
  FR_ELEMENT_TYPE,   // type($name, ...)
  FR_ELEMENT_GROUP,  // ( ... )?
  FR_ELEMENT_OTHERS, // the attributes that the row does not declare
} fr_element_kind;

typedef struct fr_syntax {
  struct fr_syntax_element *items;
  size_t count, capacity;
} fr_syntax;

typedef struct fr_syntax_element {
  fr_element_kind kind;
  bool spaced; // a space comes before it
  const char *token;
  // A group has the one part that it depends on.
  FR_ARRAY(fr_op_part) parts;
  fr_syntax group;
} fr_syntax_element;

// Whether a type element has a type for each value, rather than one for all.
static inline bool fr_lists_types(const fr_syntax_element *element) {
  return element->parts.count == 1 && element->parts.items->varies;
}
// Not for attributes.
const fr_slots *fr_slots_of(const fr_op_layout *layout, fr_part_kind kind);

// Gives NULL, or what is wrong with the row's string.
const char *fr_read_syntax_string(fr_arena *arena, const fr_op_layout *layout,
                                  const fr_syntax **out);

bool fr_parse_by_syntax(const fr_bridge_op *row, fr_parser *parser);
void fr_print_by_syntax(const fr_bridge_op *row, fr_printer *printer, MlirOperation op);
// Values for which the syntax has one type must have one type.
bool fr_verify_shared_types(const fr_op_layout *layout, MlirOperation op);

#endif
