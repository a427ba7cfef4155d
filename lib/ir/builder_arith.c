// Shorthands for the ops of arith and scf.
#include "ferrule/builder.h"
#include "lib/ir/arena.h"

static MlirValue constant(fr_builder *b, MlirType type, MlirAttribute element) {
  MlirAttribute value =
      mlirTypeIsAShaped(type) ? mlirDenseElementsAttrSplatGet(type, element) : element;
  return fr_emit_with(b, "arith.constant", type, FR_NO_VALUES, FR_ATTRS({"value", value}));
}

// MLIR expects a value that the type can hold.
static int64_t cut_to_width(MlirType type, int64_t value) {
  if (!mlirTypeIsAInteger(type))
    return value;
  unsigned width = mlirIntegerTypeGetWidth(type);
  if (width == 0 || width >= 64)
    return value;
  return (int64_t)((uint64_t)value & ((UINT64_C(1) << width) - 1));
}

MlirValue fr_const_int(fr_builder *b, MlirType type, int64_t value) {
  MlirType element = fr_element_type(type);
  return constant(b, type, mlirIntegerAttrGet(element, cut_to_width(element, value)));
}

MlirValue fr_const_float(fr_builder *b, MlirType type, double value) {
  return constant(b, type, mlirFloatAttrDoubleGet(b->context, fr_element_type(type), value));
}

MlirValue fr_const_index(fr_builder *b, int64_t value) {
  return fr_const_int(b, mlirIndexTypeGet(b->context), value);
}

static MlirValue compare(fr_builder *b, const char *name, int64_t predicate, MlirValue x,
                         MlirValue y) {
  MlirType type = fr_type_like(fr_type(x), mlirIntegerTypeGet(b->context, 1));
  return fr_emit_with(b, name, type, FR_VALUES(x, y),
                      FR_ATTRS({"predicate", fr_int_attr(b->context, predicate)}));
}

MlirValue fr_cmpi(fr_builder *b, fr_int_predicate predicate, MlirValue x, MlirValue y) {
  return compare(b, "arith.cmpi", predicate, x, y);
}

MlirValue fr_cmpf(fr_builder *b, fr_float_predicate predicate, MlirValue x, MlirValue y) {
  return compare(b, "arith.cmpf", predicate, x, y);
}

MlirValue fr_select(fr_builder *b, MlirValue condition, MlirValue x, MlirValue y) {
  return fr_emit(b, "arith.select", fr_type(x), FR_VALUES(condition, x, y));
}

fr_loop fr_for(fr_builder *b, MlirValue begin, MlirValue end, MlirValue step, fr_values initial) {
  fr_arena scratch = {0};
  MlirValue *operands = FR_NEW(&scratch, MlirValue, 3 + initial.count);
  MlirType *arguments = FR_NEW(&scratch, MlirType, 1 + initial.count);
  operands[0] = begin;
  operands[1] = end;
  operands[2] = step;
  arguments[0] = fr_type(begin);
  for (size_t i = 0; i < initial.count; i++) {
    operands[3 + i] = initial.items[i];
    arguments[1 + i] = fr_type(initial.items[i]);
  }
  fr_loop loop;
  loop.op = fr_create(b, "scf.for",
                      (fr_op_spec){.operands = {operands, 3 + initial.count},
                                   .results = {arguments + 1, initial.count},
                                   .regions = 1});
  loop.body = fr_builder_in_new_block(b, loop.op, 0, (fr_types){arguments, 1 + initial.count});
  loop.index = fr_argument(loop.body.block, 0);
  fr_arena_release(&scratch);
  return loop;
}

MlirValue fr_loop_carried(const fr_loop *loop, size_t index) {
  return fr_argument(fr_body(loop->op, 0), 1 + index);
}

static fr_branch begin_branch(fr_builder *b, MlirValue condition, fr_types results) {
  fr_op_spec spec = {.operands = {&condition, 1}, .results = results, .regions = 2};
  fr_branch branch = {.op = fr_create(b, "scf.if", spec)};
  branch.then = fr_builder_in_new_block(b, branch.op, 0, FR_NO_TYPES);
  return branch;
}

fr_branch fr_if(fr_builder *b, MlirValue condition) {
  return begin_branch(b, condition, FR_NO_TYPES);
}

fr_branch fr_if_else(fr_builder *b, MlirValue condition, fr_types results) {
  fr_branch branch = begin_branch(b, condition, results);
  branch.otherwise = fr_builder_in_new_block(b, branch.op, 1, FR_NO_TYPES);
  return branch;
}

void fr_yield(fr_builder *b, fr_values values) {
  fr_create(b, "scf.yield", (fr_op_spec){.operands = values});
}
