// Builtin types and attributes, and how dtypes map to them.
#include "ferrule/builder.h"

MlirAttribute fr_int_attr(MlirContext context, int64_t value) {
  return mlirIntegerAttrGet(mlirIntegerTypeGet(context, 64), value);
}

MlirAttribute fr_float_attr(MlirContext context, double value) {
  return mlirFloatAttrDoubleGet(context, mlirF64TypeGet(context), value);
}

MlirAttribute fr_string_attr(MlirContext context, const char *text) {
  return mlirStringAttrGet(context, fr_str(text));
}

MlirType fr_type_like(MlirType type, MlirType element) {
  bool is_vector = mlirTypeIsAVector(type);
  if (!is_vector && !mlirTypeIsARankedTensor(type))
    return element;
  intptr_t rank = mlirShapedTypeGetRank(type);
  int64_t sizes[rank + 1]; // C has no empty arrays
  bool scalable[rank + 1];
  for (intptr_t i = 0; i < rank; i++) {
    sizes[i] = mlirShapedTypeGetDimSize(type, i);
    scalable[i] = is_vector && mlirVectorTypeIsDimScalable(type, i);
  }
  return is_vector
             ? mlirVectorTypeGetScalable(rank, sizes, scalable, element)
             : mlirRankedTensorTypeGet(rank, sizes, element, mlirRankedTensorTypeGetEncoding(type));
}

MlirType fr_element_type(MlirType type) {
  return mlirTypeIsAShaped(type) ? mlirShapedTypeGetElementType(type) : type;
}

MlirType fr_type_of_dtype(MlirContext context, fr_dtype dtype) {
  unsigned width = 8 * (unsigned)fr_dtype_size(dtype);
  if (fr_dtype_is(dtype, FR_KIND_SIGNED))
    return mlirIntegerTypeGet(context, width);
  if (fr_dtype_is(dtype, FR_KIND_UNSIGNED))
    return mlirIntegerTypeUnsignedGet(context, width);
  switch (dtype) {
  case FR_BOOL:
    return mlirIntegerTypeGet(context, 1);
  case FR_FLOAT16:
    return mlirF16TypeGet(context);
  case FR_BFLOAT16:
    return mlirBF16TypeGet(context);
  case FR_FLOAT32:
    return mlirF32TypeGet(context);
  case FR_FLOAT64:
    return mlirF64TypeGet(context);
  default:
    return (MlirType){NULL};
  }
}

static fr_dtype dtype_of_integer(MlirType type) {
  bool is_unsigned = mlirIntegerTypeIsUnsigned(type);
  switch (mlirIntegerTypeGetWidth(type)) {
  case 1:
    return mlirIntegerTypeIsSignless(type) ? FR_BOOL : FR_DTYPE_NONE;
  case 8:
    return is_unsigned ? FR_UINT8 : FR_INT8;
  case 16:
    return is_unsigned ? FR_UINT16 : FR_INT16;
  case 32:
    return is_unsigned ? FR_UINT32 : FR_INT32;
  case 64:
    return is_unsigned ? FR_UINT64 : FR_INT64;
  default:
    return FR_DTYPE_NONE;
  }
}

fr_dtype fr_dtype_of_type(MlirType type) {
  if (!type.ptr)
    return FR_DTYPE_NONE;
  if (mlirTypeIsAF32(type))
    return FR_FLOAT32;
  if (mlirTypeIsAInteger(type))
    return dtype_of_integer(type);
  if (mlirTypeIsAF64(type))
    return FR_FLOAT64;
  if (mlirTypeIsABF16(type))
    return FR_BFLOAT16;
  return mlirTypeIsAF16(type) ? FR_FLOAT16 : FR_DTYPE_NONE;
}
