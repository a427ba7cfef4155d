// Constant folding of elementwise ops.
//
// The op's scalar body is emitted on the constants and folded by the arith and math dialects, so
// there is no second definition that could disagree with compiled code.
#include "dialects/graph/constants.h"
#include "dialects/graph/elementwise.h"
#include "ferrule/pass.h"

// The position in `dense` that broadcasts to position `index` of `result`.
static size_t source_index(MlirAttribute dense, const fr_shape *result, size_t index) {
  MlirType type = mlirAttributeGetType(dense);
  size_t source = 0, stride = 1, axis = result->rank;
  for (intptr_t own = mlirShapedTypeGetRank(type) - 1; own >= 0; own--) {
    size_t size = (size_t)mlirShapedTypeGetDimSize(type, own);
    source += index % size * stride;
    stride *= size;
    index /= (size_t)result->sizes[--axis].constant;
  }
  return source;
}

// The element of `dtype` that `value` folded to; null if it did not. The arith dialect leaves
// conversions that round, so those are done here.
static MlirAttribute element_from(MlirValue value, fr_dtype dtype) {
  MlirOperation op = fr_definer(value);
  MlirContext context = mlirValueGetContext(value);
  MlirType type = fr_type_of_dtype(context, dtype);
  if (fr_op_is(op, "arith.extf") && fr_dtype_is_half(dtype))
    op = fr_producer(op, 0);
  if (fr_op_is(op, "arith.truncf"))
    op = fr_producer(op, 0);
  if (!fr_op_is(op, "arith.constant"))
    return (MlirAttribute){0};
  MlirAttribute number = fr_get_attr(op, "value");
  if (mlirTypeEqual(mlirAttributeGetType(number), type))
    return number;
  if (fr_dtype_is(dtype, FR_KIND_FLOAT))
    return mlirFloatAttrDoubleGet(context, type, mlirFloatAttrGetValueDouble(number));
  return mlirIntegerAttrGet(type, mlirIntegerAttrGetValueInt(number));
}

static bool compute(MlirOperation op, const MlirAttribute *constants, const fr_shape *result,
                    size_t count, MlirAttribute *elements) {
  MlirModule scratch = mlirModuleCreateEmpty(mlirOperationGetLocation(op));
  fr_builder b = fr_builder_at_end(mlirModuleGetBody(scratch), mlirOperationGetLocation(op));
  MlirValue values[FR_FOLD_LIMIT];
  for (size_t i = 0; i < count; i++) {
    fr_scalar in[FR_MAX_ARITY];
    for (size_t k = 0; k < fr_operand_count(op); k++)
      in[k] = (fr_scalar){
          fr_graph_emit_constant(&b, constants[k], source_index(constants[k], result, i)),
          fr_dtype_of_type(fr_element_type(fr_type(fr_operand(op, k))))};
    values[i] = fr_graph_emit_elementwise(&b, op, in);
  }
  // A terminator keeps the values alive.
  MlirOperation holder = fr_create(&b, "func.return", (fr_op_spec){.operands = {values, count}});
  bool folded = fr_apply_rules(mlirModuleGetOperation(scratch), (fr_rules){0});
  for (size_t i = 0; folded && i < count; i++) {
    elements[i] = element_from(fr_operand(holder, i), result->dtype);
    folded = elements[i].ptr != NULL;
  }
  mlirModuleDestroy(scratch);
  return folded;
}

MlirAttribute fr_evaluate_elementwise(MlirOperation op, const MlirAttribute *constants) {
  bool splat = true;
  for (size_t k = 0; k < fr_operand_count(op); k++) {
    if (!constants[k].ptr)
      return (MlirAttribute){0};
    splat &= mlirDenseElementsAttrIsSplat(constants[k]);
  }
  fr_shape result = fr_shape_of(fr_result(op, 0));
  if (!fr_shape_is_static(&result) || fr_size_is(fr_shape_count(&result), 0) ||
      (fr_elementwise_of(fr_op_def_of(op))->approximate &&
       fr_dtype_is(result.dtype, FR_KIND_FLOAT)))
    return (MlirAttribute){0};

  MlirAttribute elements[FR_FOLD_LIMIT];
  size_t count = splat ? 1 : fr_foldable_count(&result);
  if (!count || !compute(op, constants, &result, count, elements))
    return (MlirAttribute){0};
  return mlirDenseElementsAttrGet(fr_dense_type(mlirOperationGetContext(op), &result),
                                  (intptr_t)count, elements);
}
