#include "dialects/graph/constants.h"

MlirAttribute fr_constant_of(MlirValue value) {
  MlirOperation op = fr_definer(value);
  return fr_op_is(op, "graph.constant") ? fr_get_attr(op, "value") : (MlirAttribute){0};
}

MlirAttribute fr_splat_of(MlirValue value) {
  if (fr_op_is(fr_definer(value), "graph.broadcast"))
    value = fr_operand(fr_definer(value), 0);
  MlirAttribute dense = fr_constant_of(value);
  bool splat = dense.ptr && mlirDenseElementsAttrIsSplat(dense);
  return splat ? mlirDenseElementsAttrGetSplatValue(dense) : (MlirAttribute){0};
}

MlirAttribute fr_dense_element(MlirAttribute dense, size_t index) {
  if (mlirDenseElementsAttrIsSplat(dense))
    return mlirDenseElementsAttrGetSplatValue(dense);
  MlirType type = mlirAttributeGetType(dense);
  uint64_t position[FR_MAX_RANK];
  intptr_t rank = mlirShapedTypeGetRank(type);
  for (intptr_t axis = rank - 1; axis >= 0; axis--) {
    size_t size = (size_t)mlirShapedTypeGetDimSize(type, axis);
    position[axis] = index % size;
    index /= size;
  }
  return mlirElementsAttrGetValue(dense, rank, position);
}

int64_t fr_element_bits(MlirAttribute element, fr_dtype dtype) {
  if (dtype == FR_BOOL)
    return mlirBoolAttrGetValue(element);
  return fr_dtype_is(dtype, FR_KIND_UNSIGNED) ? (int64_t)mlirIntegerAttrGetValueUInt(element)
                                              : mlirIntegerAttrGetValueInt(element);
}

MlirValue fr_graph_emit_constant(fr_builder *b, MlirAttribute dense, size_t index) {
  MlirAttribute element = fr_dense_element(dense, index);
  fr_dtype dtype = fr_dtype_of_type(mlirAttributeGetType(element));
  MlirType type = fr_compute_type(b->context, dtype);
  if (fr_dtype_is_half(dtype))
    return fr_const_float(b, type, mlirFloatAttrGetValueDouble(element));
  if (fr_dtype_is(dtype, FR_KIND_FLOAT))
    return fr_emit_with(b, "arith.constant", type, FR_NO_VALUES, FR_ATTRS({"value", element}));
  return fr_const_int(b, type, fr_element_bits(element, dtype));
}

MlirType fr_dense_type(MlirContext context, const fr_shape *shape) {
  fr_shape plain = *shape;
  plain.device = (fr_device_ref){0};
  return fr_shape_type(context, &plain);
}

size_t fr_foldable_count(const fr_shape *shape) {
  if (!fr_shape_is_static(shape))
    return 0;
  int64_t count = fr_shape_count(shape).constant;
  return count <= FR_FOLD_LIMIT ? (size_t)count : 0;
}

MlirOperation fr_graph_materialize(fr_builder *b, MlirAttribute dense, MlirType type) {
  if (!mlirAttributeIsADenseElements(dense))
    return (MlirOperation){0};
  return fr_create(b, "graph.constant",
                   (fr_op_spec){.results = FR_TYPES(type), .attrs = FR_ATTRS({"value", dense})});
}

MlirValue fr_graph_scalar(fr_builder *b, MlirAttribute element, fr_device_ref device) {
  fr_shape shape = {.dtype = fr_dtype_of_type(mlirAttributeGetType(element)), .device = device};
  MlirAttribute dense = mlirDenseElementsAttrSplatGet(fr_dense_type(b->context, &shape), element);
  return fr_result(fr_graph_materialize(b, dense, fr_shape_type(b->context, &shape)), 0);
}
