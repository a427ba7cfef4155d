// Checks an op against its row, so that its own callbacks need not.
#include "lib/ir/inspect.h"
#include "lib/ir/syntax_string.h"

// Like the two after it, gives NULL or what is wrong.
static const char *check_count(MlirContext context, const fr_slots *slots, size_t count,
                               const char *noun) {
  if (count >= slots->min && count <= slots->max)
    return NULL;
  bool too_few = count < slots->min;
  size_t limit = too_few ? slots->min : slots->max;
  const char *bound = "";
  if (slots->min != slots->max)
    bound = too_few ? "at least " : "at most ";
  return fr_format(context, "needs %s%zu %s%s, but has %zu", bound, limit, noun,
                   limit == 1 ? "" : "s", count);
}

static const char *check_attribute(MlirContext context, const fr_attr_slot *slot,
                                   MlirAttribute value) {
  if (!value.ptr)
    return slot->optional ? NULL
                          : fr_format(context, "needs attribute '%s', which is %s", slot->name,
                                      slot->kind->description);
  return slot->kind->holds(value)
             ? NULL
             : fr_format(context, "attribute '%s' must be %s, but is %s", slot->name,
                         slot->kind->description, fr_attr_text(value));
}

const char *fr_check_op_inputs(const fr_op_layout *layout, size_t operands,
                               MlirAttribute attributes) {
  MlirContext context = mlirAttributeGetContext(attributes);
  const char *fault = check_count(context, &layout->operands, operands, "operand");
  for (size_t i = 0; !fault && i < layout->row.attribute_count; i++) {
    const fr_attr_slot *slot = &layout->attributes[i];
    fault = check_attribute(context, slot,
                            mlirDictionaryAttrGetElementByName(attributes, fr_str(slot->name)));
  }
  return fault;
}

const char *fr_infer_results(const fr_op_layout *layout, fr_values operands,
                             MlirAttribute attributes, MlirType *results) {
  for (size_t i = 0; i < layout->results.min; i++)
    results[i] = (MlirType){0};
  const char *fault = fr_check_op_inputs(layout, operands.count, attributes);
  if (!fault)
    fault = layout->row.def->infer(operands, attributes, results);
  for (size_t i = 0; !fault && i < layout->results.min; i++)
    if (!results[i].ptr)
      fault = "`infer` left a result without a type";
  return fault;
}

static bool unless_faulty(MlirOperation op, const char *fault) {
  return !fault || fr_op_error(op, "%s", fault);
}

static bool verify_count(MlirOperation op, const fr_slots *slots, intptr_t count,
                         const char *noun) {
  return ((size_t)count >= slots->min && (size_t)count <= slots->max) ||
         unless_faulty(op, check_count(mlirOperationGetContext(op), slots, (size_t)count, noun));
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

static bool verify_inferred(const fr_op_layout *layout, MlirOperation op) {
  fr_arena scratch = {0};
  MlirType *results = FR_NEW(&scratch, MlirType, layout->results.min);
  MlirAttribute attributes =
      fr_dictionary_attr(mlirOperationGetContext(op), fr_attrs_of(&scratch, op));
  bool valid = unless_faulty(
      op, fr_infer_results(layout, fr_operands_of(&scratch, op), attributes, results));
  for (size_t i = 0; valid && i < layout->results.min; i++)
    if (!mlirTypeEqual(results[i], fr_type(fr_result(op, i))))
      valid = fr_op_error(op, "result '%s' must be %s, but is %s", layout->results.names[i],
                          fr_type_text(results[i]), fr_type_text(fr_type(fr_result(op, i))));
  fr_arena_release(&scratch);
  return valid;
}

bool fr_verify_structure(const fr_bridge_op *row, MlirOperation op) {
  const fr_op_layout *layout = fr_layout_of(row);
  intptr_t regions = mlirOperationGetNumRegions(op);
  if (!verify_count(op, &layout->operands, mlirOperationGetNumOperands(op), "operand") ||
      !verify_count(op, &layout->results, mlirOperationGetNumResults(op), "result") ||
      !verify_count(op, &layout->regions, regions, "region") ||
      !verify_count(op, &layout->successors, mlirOperationGetNumSuccessors(op), "successor"))
    return false;
  for (size_t i = 0; i < row->attribute_count; i++) {
    const fr_attr_slot *slot = &layout->attributes[i];
    if (!unless_faulty(
            op, check_attribute(mlirOperationGetContext(op), slot, fr_get_attr(op, slot->name))))
      return false;
  }
  for (size_t i = 0; i < (size_t)regions; i++)
    if (!verify_region(layout, op, i))
      return false;
  return (!layout->syntax || fr_verify_shared_types(layout, op)) &&
         (!row->def->infer || verify_inferred(layout, op));
}
