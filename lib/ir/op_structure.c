// Checks an op against its row, so that its own callbacks need not.
#include "lib/ir/op_layout.h"

static bool verify_count(MlirOperation op, const fr_slots *slots, size_t count, const char *noun) {
  if (count >= slots->min && count <= slots->max)
    return true;
  bool too_few = count < slots->min;
  size_t limit = too_few ? slots->min : slots->max;
  const char *bound = "";
  if (slots->min != slots->max)
    bound = too_few ? "at least " : "at most ";
  return fr_op_error(op, "needs %s%zu %s%s, but has %zu", bound, limit, noun, limit == 1 ? "" : "s",
                     count);
}

static bool verify_attribute(MlirOperation op, const fr_attr_slot *slot) {
  MlirAttribute value = fr_get_attr(op, slot->name);
  if (!value.ptr)
    return slot->optional || fr_op_error(op, "needs attribute '%s', which is %s", slot->name,
                                         slot->kind->description);
  return slot->kind->holds(value) ||
         fr_op_error(op, "attribute '%s' must be %s, but is %s", slot->name,
                     slot->kind->description, fr_attr_text(value));
}

static bool verify_region(const fr_op_layout *layout, MlirOperation op, size_t index) {
  const char *name = fr_slot_name(&layout->regions, index);
  MlirBlock entry = fr_body(op, index);
  if (!entry.ptr)
    return fr_op_error(op, "region '%s' has no block", name);
  if ((layout->row.def->traits & FR_NO_TERMINATOR) && mlirBlockGetNextInRegion(entry).ptr)
    return fr_op_error(op, "region '%s' has more than one block", name);
  return true;
}

bool fr_verify_structure(const fr_bridge_op *row, MlirOperation op) {
  const fr_op_layout *layout = fr_layout_of(row);
  size_t regions = (size_t)mlirOperationGetNumRegions(op);
  if (!verify_count(op, &layout->operands, fr_operand_count(op), "operand") ||
      !verify_count(op, &layout->results, fr_result_count(op), "result") ||
      !verify_count(op, &layout->regions, regions, "region") ||
      !verify_count(op, &(fr_slots){0}, (size_t)mlirOperationGetNumSuccessors(op), "successor"))
    return false;
  for (size_t i = 0; i < row->attribute_count; i++)
    if (!verify_attribute(op, &layout->attributes[i]))
      return false;
  for (size_t i = 0; i < regions; i++)
    if (!verify_region(layout, op, i))
      return false;
  return true;
}
