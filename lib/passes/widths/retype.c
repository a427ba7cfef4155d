// Giving values the widths that were chosen for them, and rebinding where two widths meet.
#include "lib/passes/kernel/normalize.h"
#include "lib/passes/widths/widths.h"

#include <string.h>

typedef struct retyper {
  fr_arena *arena;
  const fr_map *narrow;
  MlirType narrow_type, wide_type;
  MlirAttribute no_signed_wrap;
} retyper;

bool fr_is_unbound(MlirType type) {
  MlirType width = fr_width_of(type);
  return width.ptr && mlirTypeIsAIndex(width);
}

static bool is_of_dialect(MlirOperation op, const char *prefix) {
  return strncmp(fr_op_name(op), prefix, strlen(prefix)) == 0;
}

bool fr_is_hardware_id(MlirOperation op) {
  return op.ptr && is_of_dialect(op, "gpu.") && !fr_operand_count(op) && fr_result_count(op) == 1 &&
         mlirTypeIsAIndex(fr_type(fr_result(op, 0)));
}

bool fr_is_pointwise(MlirOperation op) {
  return is_of_dialect(op, "arith.") || is_of_dialect(op, "math.") ||
         fr_op_is(op, "vector.broadcast") || fr_op_is(op, "vector.shuffle") ||
         fr_op_is(op, "vector.reduction") ||
         (fr_op_is(op, "vector.extract") && fr_operand_count(op) == 1);
}

bool fr_is_retypable(MlirOperation op) {
  static const char *const control[] = {"scf.for",     "scf.if",    "scf.while", "scf.condition",
                                        "scf.yield",   "func.call", "cf.br",     "cf.cond_br",
                                        "func.return", "func.func"};
  if (fr_op_is(op, "scf.yield"))
    op = mlirOperationGetParentOperation(op);
  for (size_t i = 0; i < FR_COUNT(control); i++)
    if (fr_op_is(op, control[i]))
      return true;
  return fr_is_pointwise(op) || is_of_dialect(op, "kernel.");
}

static MlirType chosen_type(const retyper *r, const void *key, MlirType type) {
  return fr_with_width(type, fr_map_get(r->narrow, key) ? r->narrow_type : r->wide_type);
}

static void retype_value(const retyper *r, MlirValue value) {
  if (fr_is_unbound(fr_type(value)))
    mlirValueSetType(value, chosen_type(r, value.ptr, fr_type(value)));
}

static void retype_constant(const retyper *r, MlirOperation op) {
  MlirAttribute old = fr_get_attr(op, "value");
  MlirType type = fr_type(fr_result(op, 0)), element = fr_element_type(type);
  if (!mlirTypeIsAVector(type)) {
    fr_set_attr(op, "value", mlirIntegerAttrGet(type, mlirIntegerAttrGetValueInt(old)));
    return;
  }
  intptr_t count = (intptr_t)mlirElementsAttrGetNumElements(old);
  MlirAttribute *lanes = FR_NEW(r->arena, MlirAttribute, (size_t)count);
  for (intptr_t i = 0; i < count; i++)
    lanes[i] = mlirIntegerAttrGet(element, (int64_t)mlirDenseElementsAttrGetIndexValue(old, i));
  fr_set_attr(op, "value", mlirDenseElementsAttrGet(type, count, lanes));
}

// Parameters are as the body has them. Results are wide: a caller knows nothing of their range.
static void retype_signature(const retyper *r, MlirOperation function) {
  MlirType old = mlirTypeAttrGetValue(fr_get_attr(function, "function_type"));
  intptr_t inputs = mlirFunctionTypeGetNumInputs(old), results = mlirFunctionTypeGetNumResults(old);
  MlirType *types = FR_NEW(r->arena, MlirType, (size_t)(inputs + results));
  for (intptr_t i = 0; i < inputs + results; i++) {
    MlirType type =
        i < inputs ? mlirFunctionTypeGetInput(old, i) : mlirFunctionTypeGetResult(old, i - inputs);
    if (i < inputs && fr_body(function, 0).ptr)
      type = fr_type(fr_argument(fr_body(function, 0), (size_t)i));
    types[i] = fr_is_unbound(type) ? fr_with_width(type, r->wide_type) : type;
  }
  MlirType type =
      mlirFunctionTypeGet(mlirTypeGetContext(old), inputs, types, results, types + inputs);
  fr_set_attr(function, "function_type", mlirTypeAttrGet(type));
}

static void retype_definitions(const retyper *r, MlirOperation op) {
  bool is_retypable = fr_is_retypable(op);
  for (size_t i = 0; i < fr_result_count(op); i++) {
    MlirValue result = fr_result(op, i);
    MlirType type = fr_type(result);
    if (!fr_is_unbound(type))
      continue;
    if (!is_retypable) {
      fr_rebind_result(result, type, chosen_type(r, result.ptr, type));
      continue;
    }
    retype_value(r, result);
    if (fr_op_is(op, "arith.constant"))
      retype_constant(r, op);
    if (fr_may_overflow(op))
      fr_set_attr(op, "overflowFlags", r->no_signed_wrap);
  }
  if (fr_op_is(op, "scf.for") && fr_map_get(r->narrow, fr_argument(fr_body(op, 0), 0).ptr))
    fr_set_attr(op, FR_ATTR_EXACT, mlirUnitAttrGet(mlirOperationGetContext(op)));
  for (size_t region = 0; is_retypable && region < (size_t)mlirOperationGetNumRegions(op); region++)
    for (MlirBlock block = fr_body(op, region); block.ptr; block = mlirBlockGetNextInRegion(block))
      for (size_t i = 0; i < fr_argument_count(block); i++)
        retype_value(r, fr_argument(block, i));
  if (fr_op_is(op, "func.func"))
    retype_signature(r, op);
}

static MlirType argument_type(MlirBlock block, size_t index) {
  return fr_type(fr_argument(block, index));
}

static MlirType function_type(MlirOperation function) {
  return mlirTypeAttrGetValue(fr_get_attr(function, "function_type"));
}

MlirType fr_declared_result(const fr_callee *function, size_t index) {
  return mlirFunctionTypeGetResult(function_type(function->op), (intptr_t)index);
}

static MlirType successor_type(MlirOperation branch, size_t index) {
  size_t at = fr_op_is(branch, "cf.cond_br");
  for (intptr_t s = 0; index >= at; s++) {
    MlirBlock successor = mlirOperationGetSuccessor(branch, s);
    if (index - at < fr_argument_count(successor))
      return argument_type(successor, index - at);
    at += fr_argument_count(successor);
  }
  return (MlirType){0};
}

MlirType fr_expected_type(const fr_call_graph *graph, MlirOperation op, size_t index) {
  MlirOperation parent = mlirOperationGetParentOperation(op);
  const fr_callee *callee = fr_callee_of(graph, op);
  if (callee)
    return fr_op_is(callee->op, "kernel.func")
               ? argument_type(fr_body(callee->op, 0), index)
               : mlirFunctionTypeGetInput(function_type(callee->op), (intptr_t)index);
  if (fr_op_is(op, "scf.for"))
    return argument_type(fr_body(op, 0), index < 3 ? 0 : index - 2);
  if (fr_op_is(op, "scf.while") ||
      (fr_is_kernel_loop(op) && index < fr_argument_count(fr_body(op, 0))))
    return argument_type(fr_body(op, 0), index);
  if (fr_op_is(op, "scf.yield"))
    return fr_op_is(parent, "scf.while") ? argument_type(fr_body(parent, 0), index)
                                         : fr_type(fr_result(parent, index));
  if (fr_op_is(op, "scf.condition") && index)
    return fr_type(fr_result(parent, index - 1));
  if (fr_op_is(op, "func.return"))
    return mlirFunctionTypeGetResult(function_type(parent), (intptr_t)index);
  if (fr_op_is(op, "cf.br") || fr_op_is(op, "cf.cond_br"))
    return successor_type(op, index);
  return (MlirType){0};
}

// `was_unbound` tells the operands that are indices from those that are data of the same width.
static void rebind_operands(const retyper *r, const fr_call_graph *graph, MlirOperation op,
                            const bool *was_unbound) {
  fr_builder b = fr_builder_before(op);
  bool is_retypable = fr_is_retypable(op);
  fr_access access;
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    MlirValue operand = fr_operand(op, i);
    MlirType own = fr_type(operand),
             wanted = is_retypable ? fr_expected_type(graph, op, i) : (MlirType){0};
    if (!is_retypable && was_unbound[i])
      wanted = fr_with_width(own, mlirIndexTypeGet(b.context));
    else if (was_unbound[i] && (fr_op_is(op, "arith.cmpi") ||
                                (fr_match_access(op, &access) && i == access.first_index)))
      wanted = chosen_type(r, op.ptr, own);
    else if (was_unbound[i] && fr_is_pointwise(op) && fr_width_of(fr_type(fr_result(op, 0))).ptr)
      wanted = fr_with_width(own, fr_width_of(fr_type(fr_result(op, 0))));
    if (wanted.ptr && !mlirTypeEqual(own, wanted))
      mlirOperationSetOperand(op, (intptr_t)i, fr_rebind(&b, operand, wanted));
  }
}

void fr_apply_widths(fr_arena *arena, MlirOperation module, const fr_map *narrow, unsigned bits) {
  MlirContext context = mlirOperationGetContext(module);
  retyper r = {arena, narrow, mlirIntegerTypeGet(context, bits), mlirIntegerTypeGet(context, 64),
               mlirAttributeParseGet(context, fr_str("#arith.overflow<nsw>"))};
  fr_call_graph graph = fr_find_calls(arena, module);
  fr_op_list ops = {0};
  for (size_t f = 0; f < graph.callees.count; f++) {
    fr_op_list inside = fr_collect_ops(arena, graph.callees.items[f]->op, NULL);
    FR_PUSH(arena, ops, graph.callees.items[f]->op);
    for (size_t i = 0; i < inside.count; i++)
      FR_PUSH(arena, ops, inside.items[i]);
  }
  bool **was_unbound = FR_NEW(arena, bool *, ops.count);
  for (size_t i = 0; i < ops.count; i++) {
    was_unbound[i] = FR_NEW(arena, bool, fr_operand_count(ops.items[i]));
    for (size_t j = 0; j < fr_operand_count(ops.items[i]); j++)
      was_unbound[i][j] = fr_is_unbound(fr_type(fr_operand(ops.items[i], j)));
  }

  for (size_t i = 0; i < ops.count; i++)
    retype_definitions(&r, ops.items[i]);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!fr_op_is(op, "kernel.rebind") ||
        !mlirTypeEqual(fr_type(fr_operand(op, 0)), fr_type(fr_result(op, 0)))) {
      rebind_operands(&r, &graph, op, was_unbound[i]);
      continue;
    }
    mlirValueReplaceAllUsesOfWith(fr_result(op, 0), fr_operand(op, 0));
    mlirOperationDestroy(op);
  }
}
