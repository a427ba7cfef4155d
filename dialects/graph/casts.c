// Converting one element between dtypes.
#include "dialects/graph/types.h"

static unsigned bits_of(fr_dtype dtype) {
  return dtype == FR_BOOL ? 1 : 8 * (unsigned)fr_dtype_size(dtype);
}

MlirType fr_compute_type(MlirContext context, fr_dtype dtype) {
  if (!fr_dtype_is(dtype, FR_KIND_FLOAT))
    return mlirIntegerTypeGet(context, bits_of(dtype));
  return dtype == FR_FLOAT64 ? mlirF64TypeGet(context) : mlirF32TypeGet(context);
}

static MlirValue convert(fr_builder *b, const char *name, MlirValue x, MlirType element) {
  if (mlirTypeEqual(fr_element_type(fr_type(x)), element))
    return x;
  return fr_emit(b, name, fr_type_like(fr_type(x), element), FR_VALUES(x));
}

static MlirValue to_bool(fr_builder *b, fr_scalar x) {
  if (fr_dtype_is(x.dtype, FR_KIND_FLOAT))
    return fr_cmpf(b, FR_FNE, x.value, fr_const_float(b, fr_type(x.value), 0));
  return fr_cmpi(b, FR_NE, x.value, fr_const_int(b, fr_type(x.value), 0));
}

static MlirValue to_float(fr_builder *b, fr_scalar x, fr_dtype to) {
  MlirType computed = fr_compute_type(b->context, to);
  MlirValue value = x.value;
  if (!fr_dtype_is(x.dtype, FR_KIND_FLOAT))
    value = convert(b, fr_dtype_is(x.dtype, FR_KIND_SIGNED) ? "arith.sitofp" : "arith.uitofp",
                    value, computed);
  if (to != FR_FLOAT64)
    value = convert(b, "arith.truncf", value, fr_type_of_dtype(b->context, to));
  return convert(b, "arith.extf", value, computed);
}

// The conversion itself is poison out of range, so it gets 0 there, which is also NaN's result.
static MlirValue saturate(fr_builder *b, MlirValue x, fr_dtype to) {
  bool is_signed = fr_dtype_is(to, FR_KIND_SIGNED);
  uint64_t greatest = UINT64_MAX >> (64 - bits_of(to) + is_signed);
  double past = 2 * (double)((greatest >> 1) + 1); // a power of two, so exact as a float
  MlirValue high = fr_const_float(b, fr_type(x), past);
  MlirValue low = fr_const_float(b, fr_type(x), is_signed ? -past : 0);
  MlirValue zero = fr_const_float(b, fr_type(x), 0);

  MlirValue floored = fr_select(b, fr_cmpf(b, FR_FLT, x, low), low, x);
  MlirValue safe = fr_select(b, fr_cmpf(b, FR_FLT, x, high), floored, zero);
  MlirValue result = convert(b, is_signed ? "arith.fptosi" : "arith.fptoui", safe,
                             fr_compute_type(b->context, to));
  MlirValue too_high = fr_cmpf(b, FR_FGE, x, high);
  return fr_select(b, too_high, fr_const_int(b, fr_type(result), (int64_t)greatest), result);
}

MlirValue fr_graph_emit_cast(fr_builder *b, fr_scalar x, fr_dtype to) {
  if (to == FR_BOOL)
    return x.dtype == FR_BOOL ? x.value : to_bool(b, x);
  if (fr_dtype_is(to, FR_KIND_FLOAT))
    return to_float(b, x, to);
  if (fr_dtype_is(x.dtype, FR_KIND_FLOAT))
    return saturate(b, x.value, to);
  const char *widen = fr_dtype_is(x.dtype, FR_KIND_SIGNED) ? "arith.extsi" : "arith.extui";
  return convert(b, bits_of(to) < bits_of(x.dtype) ? "arith.trunci" : widen, x.value,
                 fr_compute_type(b->context, to));
}
