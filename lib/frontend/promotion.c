// Type promotion, and weak scalars.
#include "dialects/graph/constants.h"
#include "lib/frontend/graph_state.h"

#include <inttypes.h>

// bool, integer, float
static int category_of(fr_dtype dtype) {
  return dtype == FR_BOOL ? 0 : fr_dtype_is(dtype, FR_KIND_INTEGER) ? 1 : 2;
}

fr_dtype fr_dtype_promote(fr_dtype x, fr_dtype y) {
  if (!fr_dtype_name(x) || !fr_dtype_name(y))
    return FR_DTYPE_NONE;
  if (x == y || category_of(x) != category_of(y))
    return category_of(x) > category_of(y) ? x : y;
  if (fr_dtype_is_half(x) && fr_dtype_is_half(y))
    return FR_FLOAT32;
  if (fr_dtype_is(x, FR_KIND_UNSIGNED) == fr_dtype_is(y, FR_KIND_UNSIGNED))
    return fr_dtype_size(x) > fr_dtype_size(y) ? x : y;

  fr_dtype with_sign = fr_dtype_is(x, FR_KIND_SIGNED) ? x : y;
  fr_dtype without = with_sign == x ? y : x;
  while (with_sign != FR_INT64 && fr_dtype_size(with_sign) <= fr_dtype_size(without))
    with_sign++;
  return without == FR_UINT64 ? FR_FLOAT64 : with_sign;
}

fr_term fr_term_for(MlirValue value) {
  if (!value.ptr)
    return (fr_term){.dtype = FR_FLOAT32};
  return (fr_term){value, .dtype = fr_dtype_of_type(fr_element_type(fr_type(value)))};
}

fr_term fr_term_for_size(fr_size size) {
  return (fr_term){
      .dtype = FR_INT64, .weak = true, .bits = (uint64_t)size.constant, .symbolic = size};
}

static fr_dtype widest_of_its_kind(fr_dtype dtype) {
  if (dtype == FR_BOOL || dtype == FR_UINT64)
    return dtype;
  return fr_dtype_is(dtype, FR_KIND_FLOAT) ? FR_FLOAT64 : FR_INT64;
}

static fr_dtype default_of_its_kind(fr_dtype dtype) {
  return fr_dtype_is(dtype, FR_KIND_FLOAT) ? FR_FLOAT32 : widest_of_its_kind(dtype);
}

fr_dtype fr_default_dtype(const fr_term *term) {
  return term->weak ? default_of_its_kind(term->dtype) : term->dtype;
}

fr_dtype fr_common_dtype(const fr_term *terms, size_t count) {
  // Floats go first: int64 with uint64 is float64, but both with a float are that float.
  fr_dtype strong = FR_DTYPE_NONE, weak = FR_BOOL;
  for (int category = 2; category >= 0; category--)
    for (size_t i = 0; i < count; i++) {
      fr_dtype dtype = terms[i].dtype;
      if (category_of(dtype) != category)
        continue;
      if (!terms[i].weak)
        strong = strong ? fr_dtype_promote(strong, dtype) : dtype;
      else if (category > category_of(weak) ||
               (category == category_of(weak) && dtype == FR_UINT64))
        weak = widest_of_its_kind(dtype);
    }
  if (!strong)
    return weak;
  return category_of(weak) > category_of(strong) ? default_of_its_kind(weak) : strong;
}

fr_device_ref fr_common_device(const fr_term *terms, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (terms[i].value.ptr && fr_shape_of(terms[i].value).device.kind == FR_DEVICE_GPU)
      return fr_shape_of(terms[i].value).device;
  return (fr_device_ref){0};
}

MlirValue fr_cast_to(fr_graph *g, MlirValue x, fr_dtype dtype) {
  if (g->error || fr_term_for(x).dtype == dtype)
    return x;
  fr_shape result = fr_shape_of(x);
  result.dtype = dtype;
  return fr_add(g, "cast", FR_VALUES(x), FR_NO_ATTRS, &result);
}

static uint64_t greatest_of(fr_dtype dtype) {
  return UINT64_MAX >> (64 - 8 * fr_dtype_size(dtype) + fr_dtype_is(dtype, FR_KIND_SIGNED));
}

static int64_t least_of(fr_dtype dtype) {
  return fr_dtype_is(dtype, FR_KIND_SIGNED) ? -(int64_t)greatest_of(dtype) - 1 : 0;
}

static bool is_negative(fr_term term) { return term.dtype == FR_INT64 && (int64_t)term.bits < 0; }

// `dtype` is of the scalar's category or a higher one.
static MlirValue make_scalar(fr_graph *g, fr_term term, fr_dtype dtype, fr_device_ref device) {
  MlirType type = fr_type_of_dtype(g->context, dtype);
  MlirAttribute element;
  if (fr_dtype_is(dtype, FR_KIND_FLOAT)) {
    double whole = is_negative(term) ? (double)(int64_t)term.bits : (double)term.bits;
    element =
        mlirFloatAttrDoubleGet(g->context, type, term.dtype == FR_FLOAT64 ? term.real : whole);
  } else if (is_negative(term) ? (int64_t)term.bits >= least_of(dtype)
                               : term.bits <= greatest_of(dtype)) {
    element = mlirIntegerAttrGet(type, (int64_t)term.bits);
  } else {
    fr_call_fail(g, FR_CODE_DTYPE, "%s%" PRIu64 " does not fit %s", is_negative(term) ? "-" : "",
                 is_negative(term) ? -term.bits : term.bits, fr_dtype_name(dtype));
    return (MlirValue){0};
  }
  MlirValue scalar = fr_graph_scalar(&g->builder, element, device);
  FR_PUSH(&g->arena, g->built, fr_definer(scalar));
  return scalar;
}

static MlirValue make_size(fr_graph *g, fr_size size, fr_dtype dtype, fr_device_ref device) {
  if (fr_dtype_is(dtype, FR_KIND_INTEGER) && dtype != FR_INT64) {
    fr_inference inf = fr_checker(g);
    const char *name = fr_dtype_name(dtype);
    fr_adopt(g, &inf,
             fr_require_le(&inf, FR_CODE_SHAPE, fr_size_of(least_of(dtype)), size,
                           "{1} does not fit %s", name) &&
                 (dtype == FR_UINT64 ||
                  fr_require_le(&inf, FR_CODE_SHAPE, size, fr_size_of((int64_t)greatest_of(dtype)),
                                "{0} does not fit %s", name)));
  }
  return fr_add(g, "size", FR_NO_VALUES, FR_ATTRS({"value", fr_sizes_attr(g->context, &size, 1)}),
                &(fr_shape){FR_INT64, .device = device});
}

// A host tensor of rank 0 goes along with operands on a GPU, as in PyTorch.
static MlirValue bring_scalar(fr_graph *g, MlirValue x, fr_device_ref device) {
  if (g->error || device.kind != FR_DEVICE_GPU)
    return x;
  fr_shape shape = fr_shape_of(x);
  if (shape.rank || shape.device.kind != FR_DEVICE_CPU)
    return x;
  shape.device = device;
  return fr_add(g, "transfer", FR_VALUES(x), FR_NO_ATTRS, &shape);
}

MlirValue fr_convert(fr_graph *g, fr_term term, fr_dtype dtype, fr_device_ref device) {
  if (g->error)
    return (MlirValue){0};
  MlirValue value = term.value;
  if (term.symbolic.terms.ptr)
    value = make_size(g, term.symbolic, dtype, device);
  else if (!value.ptr)
    value = make_scalar(g, term, category_of(dtype) < category_of(term.dtype) ? term.dtype : dtype,
                        device);
  return bring_scalar(g, fr_cast_to(g, value, dtype), device);
}

static fr_status add_scalar(fr_graph *g, fr_term term, fr_value *out) {
  fr_call_begin(g, "scalar");
  term.weak = true;
  return fr_call_return_term(g, term, out);
}

fr_status fr_graph_scalar_bool(fr_graph *g, bool value, fr_value *out) {
  return add_scalar(g, (fr_term){.dtype = FR_BOOL, .bits = value}, out);
}

fr_status fr_graph_scalar_int(fr_graph *g, int64_t value, fr_value *out) {
  return add_scalar(g, (fr_term){.dtype = FR_INT64, .bits = (uint64_t)value}, out);
}

fr_status fr_graph_scalar_uint(fr_graph *g, uint64_t value, fr_value *out) {
  return add_scalar(g, (fr_term){.dtype = value > INT64_MAX ? FR_UINT64 : FR_INT64, .bits = value},
                    out);
}

fr_status fr_graph_scalar_float(fr_graph *g, double value, fr_value *out) {
  return add_scalar(g, (fr_term){.dtype = FR_FLOAT64, .real = value}, out);
}

fr_status fr_graph_scalar_size(fr_graph *g, fr_dim value, fr_value *out) {
  fr_call_begin(g, "size");
  return fr_call_return_term(g, fr_term_for_size(fr_read_size(g, value)), out);
}
