// Creating, replacing and erasing ops.
#include "lib/ir/inspect.h"
#include "lib/ir/op_layout.h"

#include <mlir-c/Support.h>

fr_builder fr_builder_before(MlirOperation op) {
  fr_builder b = fr_builder_at_end(mlirOperationGetBlock(op), mlirOperationGetLocation(op));
  b.before = op;
  return b;
}

fr_builder fr_builder_after(MlirOperation op) {
  fr_builder b = fr_builder_before(op);
  b.before = mlirOperationGetNextInBlock(op);
  return b;
}

fr_builder fr_builder_at_end(MlirBlock block, MlirLocation loc) {
  return (fr_builder){.context = mlirLocationGetContext(loc), .loc = loc, .block = block};
}

fr_builder fr_builder_in_new_block(const fr_builder *b, MlirOperation op, size_t index,
                                   fr_types arguments) {
  fr_builder inside = *b;
  inside.block = mlirBlockCreate(0, NULL, NULL);
  inside.before = (MlirOperation){NULL};
  for (size_t i = 0; i < arguments.count; i++)
    mlirBlockAddArgument(inside.block, arguments.items[i], b->loc);
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op, (intptr_t)index), inside.block);
  return inside;
}

static void insert(fr_builder *b, MlirOperation op) {
  // MLIR sometimes asks for a constant first, and places it later.
  if (!b->block.ptr)
    return;
  if (!b->rewriter.ptr) {
    mlirBlockInsertOwnedOperationBefore(b->block, b->before, op);
    return;
  }
  if (b->before.ptr)
    mlirRewriterBaseSetInsertionPointBefore(b->rewriter, b->before);
  else
    mlirRewriterBaseSetInsertionPointToEnd(b->rewriter, b->block);
  mlirRewriterBaseInsert(b->rewriter, op);
}

static MlirOperationState state_of(const fr_builder *b, const char *name, fr_op_spec spec) {
  MlirOperationState state = mlirOperationStateGet(fr_str(name), b->loc);
  if (spec.operands.count)
    mlirOperationStateAddOperands(&state, (intptr_t)spec.operands.count, spec.operands.items);
  if (spec.results.count)
    mlirOperationStateAddResults(&state, (intptr_t)spec.results.count, spec.results.items);
  for (size_t i = 0; i < spec.attrs.count; i++) {
    fr_attr attr = spec.attrs.items[i];
    if (!attr.value.ptr)
      continue;
    MlirNamedAttribute named = {mlirIdentifierGet(b->context, fr_str(attr.name)), attr.value};
    mlirOperationStateAddAttributes(&state, 1, &named);
  }
  for (size_t i = 0; i < spec.regions; i++) {
    MlirRegion region = mlirRegionCreate();
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
  }
  return state;
}

MlirOperation fr_create(fr_builder *b, const char *name, fr_op_spec spec) {
  return fr_create_jump(b, name, spec, FR_EMPTY(fr_blocks));
}

MlirOperation fr_create_jump(fr_builder *b, const char *name, fr_op_spec spec,
                             fr_blocks successors) {
  MlirOperationState state = state_of(b, name, spec);
  if (successors.count)
    mlirOperationStateAddSuccessors(&state, (intptr_t)successors.count, successors.items);
  MlirOperation op = mlirOperationCreate(&state);
  insert(b, op);
  return op;
}

static MlirOperation create_by_row(fr_builder *b, const fr_op_layout *layout, fr_op_spec spec) {
  MlirType results[layout->results.min + 1]; // C has no empty arrays
  const char *fault = layout->row.def->infer
                          ? fr_infer_results(layout, spec.operands,
                                             fr_dictionary_attr(b->context, spec.attrs), results)
                          : "its row has no `infer`";
  if (fault) {
    fr_error_at(b->loc, "%s: %s", layout->row.full_name, fault);
    return (MlirOperation){0};
  }
  spec.results = (fr_types){results, layout->results.min};
  return fr_create(b, layout->row.full_name, spec);
}

static MlirOperation create_by_interface(fr_builder *b, const char *name, fr_op_spec spec) {
  MlirOperationState state = state_of(b, name, spec);
  mlirOperationStateEnableResultTypeInference(&state);
  MlirOperation op = mlirOperationCreate(&state);
  if (op.ptr)
    insert(b, op);
  else
    fr_error_at(b->loc, "%s: cannot infer its types", name);
  return op;
}

MlirValue fr_emit_inferred(fr_builder *b, const char *name, fr_values in, fr_attrs attrs) {
  for (size_t i = 0; i < in.count; i++)
    if (!in.items[i].ptr)
      return (MlirValue){0};
  const fr_bridge_op *row = fr_bridge_find_op(b->context, name);
  fr_op_spec spec = {.operands = in, .attrs = attrs};
  MlirOperation op =
      row ? create_by_row(b, fr_layout_of(row), spec) : create_by_interface(b, name, spec);
  return op.ptr && fr_result_count(op) ? fr_result(op, 0) : (MlirValue){0};
}

MlirValue fr_emit(fr_builder *b, const char *name, MlirType type, fr_values in) {
  return fr_emit_with(b, name, type, in, FR_NO_ATTRS);
}

MlirValue fr_emit_with(fr_builder *b, const char *name, MlirType type, fr_values in,
                       fr_attrs attrs) {
  fr_op_spec spec = {.operands = in, .results = {&type, 1}, .attrs = attrs};
  return fr_result(fr_create(b, name, spec), 0);
}

MlirValue fr_unary(fr_builder *b, const char *name, MlirValue x) {
  return fr_emit(b, name, fr_type(x), FR_VALUES(x));
}

MlirValue fr_binary(fr_builder *b, const char *name, MlirValue x, MlirValue y) {
  return fr_emit(b, name, fr_type(x), FR_VALUES(x, y));
}

static void step_over(fr_builder *b, MlirOperation op) {
  if (b->before.ptr == op.ptr)
    b->before = mlirOperationGetNextInBlock(op);
}

void fr_replace(fr_builder *b, MlirOperation op, fr_values with) {
  step_over(b, op);
  if (b->rewriter.ptr) {
    mlirRewriterBaseReplaceOpWithValues(b->rewriter, op, (intptr_t)with.count, with.items);
    return;
  }
  for (size_t i = 0; i < with.count; i++)
    mlirValueReplaceAllUsesOfWith(fr_result(op, i), with.items[i]);
  mlirOperationDestroy(op);
}

void fr_erase(fr_builder *b, MlirOperation op) {
  step_over(b, op);
  if (b->rewriter.ptr)
    mlirRewriterBaseEraseOp(b->rewriter, op);
  else
    mlirOperationDestroy(op);
}
