// Loops and branches as tensors of the plan.
//
// Each result has a slot: memory that is there before the op starts. A carry's first value goes
// into its slot like the operand of an update, without a copy if nothing else needs it, and a
// region leaves its results in the slots as a function does in its mutable arguments.
#include "dialects/graph/control.h"
#include "lib/ir/inspect.h"
#include "lib/ir/size_terms.h"
#include "lib/passes/fusion/plan.h"

#include <string.h>

typedef struct describer {
  fr_plan *plan;
  fr_control *control;
  MlirOperation op;
  fr_tensor_plan **slots;
  MlirValue *first_values; // null for a slot that starts empty
} describer;

static fr_tensor_plan *tensor_of(const describer *d, MlirValue value) {
  return fr_map_get(&d->plan->by_value, value.ptr);
}

// It stands for `value` from now on, unless that is null; then it has the shape of `operand`.
static fr_tensor_plan *add(const describer *d, fr_region *region, fr_op_role role, MlirValue value,
                           fr_tensor_plan *operand) {
  fr_tensor_plan *tensor = fr_add_tensor(d->plan, region, value);
  tensor->op = d->op;
  tensor->role = role;
  tensor->control = d->control;
  if (operand && !value.ptr)
    tensor->shape = operand->shape;
  if (operand)
    FR_PUSH(d->plan->arena, tensor->operands, operand);
  fr_derive_from_operands(tensor);
  return tensor;
}

static MlirValue updated_by_branches(MlirOperation cond, size_t result);

// The tensor whose memory `value` would take over; null if it is not made by an update.
static MlirValue overwritten_by(MlirValue value) {
  MlirOperation op = fr_definer(value);
  if (fr_op_is(op, "graph.update_slice") || fr_op_is(op, "graph.scatter"))
    return fr_operand(op, 0);
  if (!op.ptr || !fr_is_control(op))
    return (MlirValue){0};
  size_t result = (size_t)mlirOpResultGetResultNumber(value);
  if (fr_op_is(op, "graph.cond"))
    return updated_by_branches(op, result);
  return result < fr_carry_count(op) ? fr_operand(op, result) : (MlirValue){0};
}

// The outer tensor that some branch updates into this result; null if there is none.
static MlirValue updated_by_branches(MlirOperation cond, size_t result) {
  for (size_t branch = 0; branch < 2; branch++) {
    MlirValue last = fr_operand(fr_yield_of(cond, branch), result), value = last;
    while (value.ptr && fr_is_defined_inside(value, cond))
      value = overwritten_by(value);
    if (value.ptr && value.ptr != last.ptr &&
        mlirTypeEqual(fr_type(value), fr_type(fr_result(cond, result))))
      return value;
  }
  return (MlirValue){0};
}

static void add_slots(describer *d, fr_region *outer) {
  fr_plan *plan = d->plan;
  size_t count = fr_result_count(d->op);
  d->slots = FR_NEW(plan->arena, fr_tensor_plan *, count);
  d->first_values = FR_NEW(plan->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++) {
    MlirValue first = overwritten_by(fr_result(d->op, i));
    for (size_t j = 0; fr_op_is(d->op, "graph.cond") && j < i; j++)
      first = first.ptr == d->first_values[j].ptr ? (MlirValue){0} : first;
    d->first_values[i] = first;
    d->slots[i] =
        add(d, outer, FR_ROLE_SLOT, fr_result(d->op, i), first.ptr ? tensor_of(d, first) : NULL);
  }
}

static void add_stack(const describer *d, fr_region *region, size_t result) {
  fr_tensor_plan *stack = add(d, region, FR_ROLE_STACK, (MlirValue){0}, d->slots[result]);
  stack->axis = fr_stacked_axis(d->op, result);
  FR_PUSH(d->plan->arena, stack->operands, tensor_of(d, fr_operand(region->terminator, result)));
}

static bool describe_region(const describer *d, size_t index) {
  fr_plan *plan = d->plan;
  fr_region *region = &d->control->regions[index];
  MlirBlock block = fr_body(d->op, index);
  bool is_cond = fr_op_is(d->op, "graph.cond");
  size_t carries = is_cond ? fr_result_count(d->op) : fr_carry_count(d->op);
  region->control = d->control;
  region->first = plan->tensors.count;

  fr_tensor_plan **carried = FR_NEW(plan->arena, fr_tensor_plan *, carries);
  for (size_t i = 0; i < carries; i++)
    carried[i] = add(d, region, FR_ROLE_CARRIED,
                     is_cond ? d->first_values[i] : fr_argument(block, i), d->slots[i]);
  for (size_t i = carries; i < fr_argument_count(block); i++)
    add(d, region, FR_ROLE_STEP, fr_argument(block, i), tensor_of(d, fr_operand(d->op, i)))->axis =
        fr_sliced_axis(d->op, i);
  if (!fr_describe_block(plan, region, block))
    return false;

  bool is_condition = !is_cond && index != fr_step_region(d->op);
  for (size_t i = 0; i < carries; i++) {
    fr_tensor_plan *next =
        is_condition ? carried[i] : tensor_of(d, fr_operand(region->terminator, i));
    fr_add_result(plan, region, (fr_result_plan){next, carried[i]});
  }
  if (is_condition) {
    d->control->predicate = tensor_of(d, fr_operand(region->terminator, 0));
    fr_add_result(plan, region, (fr_result_plan){.tensor = d->control->predicate});
  }
  for (size_t i = carries; i < fr_result_count(d->op); i++)
    add_stack(d, region, i);
  region->end = plan->tensors.count;
  for (size_t i = 0; is_cond && i < carries; i++)
    if (d->first_values[i].ptr)
      fr_map_put(plan->arena, &plan->by_value, d->first_values[i].ptr,
                 d->slots[i]->operands.items[0]);
  return true;
}

static int64_t depth_of(const fr_region *region) {
  return region->control ? 1 + depth_of(region->control->start->region) : 0;
}

bool fr_describe_control(fr_plan *plan, fr_region *region, MlirOperation op) {
  fr_control *control = FR_NEW(plan->arena, fr_control, 1);
  describer d = {.plan = plan, .control = control, .op = op};
  add_slots(&d, region);
  if (fr_op_is(op, "graph.cond"))
    control->predicate = tensor_of(&d, fr_operand(op, 0));
  if (fr_op_is(op, "graph.scan"))
    control->step =
        fr_size_index(plan->context, FR_FIRST_STEP + depth_of(region), fr_scan_length(op));
  control->start = add(&d, region, FR_ROLE_CONTROL, (MlirValue){0}, control->predicate);
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++)
    if (!describe_region(&d, (size_t)i))
      return false;
  control->end = plan->tensors.count;
  for (size_t i = 0; i < fr_result_count(op); i++)
    add(&d, region, FR_ROLE_CARRIED, fr_result(op, i), d.slots[i]);
  return true;
}

size_t fr_needed_until(const fr_tensor_plan *tensor, const fr_region *reader, size_t position) {
  for (; reader != tensor->region; reader = reader->control->start->region)
    position = reader->control->end;
  return position;
}

void fr_position_in_sequence(const fr_tensor_plan *tensor, size_t rank, const fr_size *position,
                             fr_size *out) {
  size_t axis = tensor->axis;
  fr_size step = tensor->control->step;
  if (fr_scan_is_reversed(tensor->op))
    step = fr_size_sub(fr_size_sub(fr_scan_length(tensor->op), fr_size_of(1)), step);
  memcpy(out, position, axis * sizeof *out);
  out[axis] = step;
  memcpy(out + axis + 1, position + axis, (rank - axis) * sizeof *out);
}
