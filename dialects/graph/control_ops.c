// Reading and building the ops that have regions.
#include "dialects/graph/control.h"
#include "lib/ir/inspect.h"

bool fr_is_control(MlirOperation op) {
  return mlirOperationGetNumRegions(op) && fr_graph_op_of(op);
}

size_t fr_carry_count(MlirOperation op) {
  if (fr_op_is(op, "graph.scan"))
    return fr_operand_count(op) - fr_graph_int_count(op, "in_axes");
  return fr_op_is(op, "graph.while") ? fr_operand_count(op) : 0;
}

MlirOperation fr_yield_of(MlirOperation op, size_t index) {
  return mlirBlockGetTerminator(fr_body(op, index));
}

size_t fr_step_region(MlirOperation loop) { return (size_t)mlirOperationGetNumRegions(loop) - 1; }

size_t fr_sliced_axis(MlirOperation scan, size_t operand) {
  return (size_t)fr_graph_int_at(scan, "in_axes", operand - fr_carry_count(scan));
}

size_t fr_stacked_axis(MlirOperation scan, size_t result) {
  return (size_t)fr_graph_int_at(scan, "out_axes", result - fr_carry_count(scan));
}

fr_size fr_scan_length(MlirOperation scan) {
  size_t first = fr_carry_count(scan);
  return fr_shape_of(fr_operand(scan, first)).sizes[fr_sliced_axis(scan, first)];
}

bool fr_scan_is_reversed(MlirOperation scan) { return fr_get_attr(scan, "reverse").ptr; }

fr_shape fr_without_axis(fr_shape shape, size_t axis) {
  for (shape.rank--; axis < shape.rank; axis++)
    shape.sizes[axis] = shape.sizes[axis + 1];
  return shape;
}

fr_shape fr_with_axis(fr_shape shape, size_t axis, fr_size size) {
  for (size_t d = shape.rank++; d > axis; d--)
    shape.sizes[d] = shape.sizes[d - 1];
  shape.sizes[axis] = size;
  return shape;
}

void fr_build_yield(fr_builder *b, fr_values values) {
  fr_create(b, "graph.yield", (fr_op_spec){.operands = values});
}

static MlirOperation create_with_blocks(fr_builder *b, const char *name, fr_op_spec spec,
                                        const MlirBlock *blocks) {
  MlirOperation op = fr_create(b, name, spec);
  for (size_t i = 0; i < spec.regions; i++)
    mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op, (intptr_t)i), blocks[i]);
  return op;
}

MlirOperation fr_build_scan(fr_builder *b, const fr_scan_spec *spec) {
  fr_arena arena = {0};
  MlirOperation yield = mlirBlockGetTerminator(spec->body);
  size_t carries = spec->carries, count = fr_operand_count(yield);
  fr_size length = fr_shape_of(spec->operands.items[carries]).sizes[spec->in_axes[0]];
  MlirType *types = FR_NEW(&arena, MlirType, count);
  for (size_t i = 0; i < carries; i++)
    types[i] = fr_type(fr_argument(spec->body, i));
  for (size_t i = carries; i < count; i++) {
    fr_shape step = fr_shape_of(fr_operand(yield, i));
    fr_shape stacked = fr_with_axis(step, (size_t)spec->out_axes[i - carries], length);
    types[i] = fr_shape_type(b->context, &stacked);
  }
  fr_attrs attrs =
      FR_ATTRS({"in_axes", fr_ints_attr(b->context, spec->in_axes, spec->operands.count - carries)},
               {"out_axes", fr_ints_attr(b->context, spec->out_axes, count - carries)},
               {"reverse", spec->reverse ? mlirUnitAttrGet(b->context) : (MlirAttribute){0}});
  MlirOperation scan = create_with_blocks(
      b, "graph.scan", (fr_op_spec){spec->operands, {types, count}, attrs, 1}, &spec->body);
  fr_arena_release(&arena);
  return scan;
}

MlirOperation fr_build_while(fr_builder *b, fr_values initial, MlirBlock condition,
                             MlirBlock body) {
  fr_arena arena = {0};
  MlirType *types = FR_NEW(&arena, MlirType, initial.count);
  for (size_t i = 0; i < initial.count; i++)
    types[i] = fr_type(fr_argument(body, i));
  MlirOperation loop = create_with_blocks(
      b, "graph.while", (fr_op_spec){initial, {types, initial.count}, .regions = 2},
      (MlirBlock[]){condition, body});
  fr_arena_release(&arena);
  return loop;
}

MlirOperation fr_build_cond(fr_builder *b, MlirValue predicate, MlirBlock then,
                            MlirBlock otherwise) {
  fr_arena arena = {0};
  MlirOperation yield = mlirBlockGetTerminator(then);
  size_t count = fr_operand_count(yield);
  MlirType *types = FR_NEW(&arena, MlirType, count);
  for (size_t i = 0; i < count; i++)
    types[i] = fr_type(fr_operand(yield, i));
  MlirOperation cond = create_with_blocks(
      b, "graph.cond", (fr_op_spec){FR_VALUES(predicate), {types, count}, .regions = 2},
      (MlirBlock[]){then, otherwise});
  fr_arena_release(&arena);
  return cond;
}

MlirOperation fr_with_regions_of(MlirOperation op, fr_values operands, fr_types results) {
  fr_arena arena = {0};
  fr_builder b = fr_builder_before(op);
  intptr_t regions = mlirOperationGetNumRegions(op);
  MlirOperation successor =
      fr_create(&b, fr_op_name(op),
                (fr_op_spec){operands, results, fr_attrs_of(&arena, op), (size_t)regions});
  for (intptr_t i = 0; i < regions; i++)
    mlirRegionTakeBody(mlirOperationGetRegion(successor, i), mlirOperationGetRegion(op, i));
  fr_arena_release(&arena);
  return successor;
}
