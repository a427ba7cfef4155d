// Prints an op by its syntax string, and checks that the string can say its types.
#include "lib/ir/syntax_string.h"

typedef struct op_writer {
  fr_printer *printer;
  const fr_op_layout *layout;
  MlirOperation op;
  bool swallows_type;   // the last thing printed would take a `: type` as its own
  bool expects_operand; // an absent operand came since the last thing printed
} op_writer;

// How many operands, results, regions, successors or attributes the name stands for in `op`.
static size_t count_of(MlirOperation op, const fr_op_part *part) {
  static intptr_t (*const counters[])(MlirOperation) = {
      mlirOperationGetNumOperands, mlirOperationGetNumResults, mlirOperationGetNumRegions,
      mlirOperationGetNumSuccessors};
  if (!part->varies)
    return 1;
  return part->kind == FR_PART_ATTRIBUTE ? fr_get_attr(op, part->name).ptr != NULL
                                         : (size_t)counters[part->kind](op) - part->index;
}

static MlirType type_of(MlirOperation op, const fr_op_part *part, size_t item) {
  return fr_type((part->kind == FR_PART_OPERAND ? fr_operand : fr_result)(op, part->index + item));
}

// The part that a type element takes its types from.
static const fr_op_part *typed_part(const fr_syntax_element *element) {
  const fr_op_part *part = element->parts.items;
  while (part->varies && part + 1 < element->parts.items + element->parts.count)
    part++;
  return part;
}

static bool is_absent(MlirOperation op, const fr_syntax_element *element) {
  return element->parts.count && !count_of(op, typed_part(element));
}

static void print_attribute(op_writer *w, const fr_attr_slot *slot) {
  MlirAttribute value = fr_get_attr(w->op, slot->name);
  if (slot->kind->print)
    slot->kind->print(w->printer, value);
  else
    fr_print(w->printer, "%s", slot->name);
  w->swallows_type = fr_swallows_type(slot->kind, value);
}

static void print_items(op_writer *w, const fr_syntax_element *element) {
  const fr_op_part *part = typed_part(element);
  for (size_t i = 0, count = count_of(w->op, part); i < count; i++) {
    size_t index = part->index + i;
    if (i)
      fr_print(w->printer, ", ");
    if (element->kind == FR_ELEMENT_TYPE)
      fr_print_type(w->printer, type_of(w->op, part, i));
    else if (part->kind == FR_PART_OPERAND)
      fr_print_value(w->printer, fr_operand(w->op, index));
    else if (part->kind == FR_PART_REGION)
      fr_print_region_with_arguments(w->printer, w->op, index);
    else if (part->kind == FR_PART_SUCCESSOR)
      fr_print_successor(w->printer, mlirOperationGetSuccessor(w->op, (intptr_t)index));
    else
      print_attribute(w, &w->layout->attributes[index]);
  }
}

// With none to print, empty braces still mark an end that the parser would read past.
static void print_other_attributes(const op_writer *w, const fr_syntax *syntax, size_t at) {
  const fr_op_layout *layout = w->layout;
  size_t declared = 0;
  for (size_t i = 0; i < layout->row.attribute_count; i++)
    declared += fr_get_attr(w->op, layout->attributes[i].name).ptr != NULL;
  bool ends_op = !(layout->row.def->traits & FR_TERMINATOR);
  for (size_t i = at + 1; i < syntax->count; i++)
    ends_op &= is_absent(w->op, &syntax->items[i]);
  if (declared < (size_t)mlirOperationGetNumAttributes(w->op))
    fr_print_other_attributes(w->printer, w->op, layout->regions.max);
  else if (ends_op ? w->expects_operand : w->swallows_type)
    fr_print(w->printer, "%s {}", layout->regions.max ? " attributes" : "");
}

static void print_elements(op_writer *w, const fr_syntax *syntax) {
  for (size_t i = 0; i < syntax->count; i++) {
    const fr_syntax_element *element = &syntax->items[i];
    if (is_absent(w->op, element)) {
      const fr_syntax_element *first = element->group.count ? element->group.items : element;
      w->expects_operand |=
          first->kind == FR_ELEMENT_PART && first->parts.items->kind == FR_PART_OPERAND;
    } else if (element->kind == FR_ELEMENT_OTHERS) {
      print_other_attributes(w, syntax, i);
    } else if (element->kind == FR_ELEMENT_GROUP) {
      print_elements(w, &element->group);
    } else {
      w->swallows_type = w->expects_operand = false;
      if (element->spaced)
        fr_print(w->printer, " ");
      if (element->kind == FR_ELEMENT_TOKEN)
        fr_print(w->printer, "%s", element->token);
      else
        print_items(w, element);
    }
  }
}

void fr_print_by_syntax(const fr_bridge_op *row, fr_printer *printer, MlirOperation op) {
  op_writer w = {.printer = printer, .layout = fr_layout_of(row), .op = op};
  print_elements(&w, w.layout->syntax);
}

static bool verify_one_type(MlirOperation op, const fr_syntax_element *element) {
  const fr_op_part *model = typed_part(element);
  MlirType type = type_of(op, model, 0);
  for (size_t i = 0; i < element->parts.count; i++) {
    const fr_op_part *part = &element->parts.items[i];
    for (size_t k = 0; k < count_of(op, part); k++)
      if (!mlirTypeEqual(type, type_of(op, part, k)))
        return fr_op_error(op, "'%s' and '%s' must have one type, but have %s and %s", model->name,
                           part->name, fr_type_text(type), fr_type_text(type_of(op, part, k)));
  }
  return true;
}

bool fr_verify_shared_types(const fr_op_layout *layout, MlirOperation op) {
  for (size_t i = 0; i < layout->syntax->count; i++) {
    const fr_syntax_element *element = &layout->syntax->items[i];
    if (element->parts.count > 1 && !verify_one_type(op, element))
      return false;
  }
  return true;
}
