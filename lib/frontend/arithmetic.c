// Elementwise functions, reductions and matmul, with NumPy's promotion and axes.
#include "dialects/graph/elementwise.h"
#include "lib/frontend/graph_state.h"

#include <string.h>

// A cast needs a dtype as well, so it has a call of its own.
static bool is_function(const fr_op_def *def) {
  return fr_elementwise_of(def) && strcmp(def->name, "cast") != 0;
}

bool fr_graph_elementwise_at(size_t index, fr_elementwise_info *out) {
  for (size_t i = 0; i < fr_elementwise_ops.count; i++) {
    const fr_op_def *def = &fr_elementwise_ops.items[i];
    if (is_function(def) && index-- == 0) {
      *out = (fr_elementwise_info){def->name, def->summary, fr_elementwise_of(def)->arity};
      return true;
    }
  }
  return false;
}

static MlirValue apply(fr_graph *g, const char *name, fr_values operands) {
  return fr_add(g, name, operands, FR_NO_ATTRS, NULL);
}

static bool all_weak(const fr_term *terms, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!terms[i].weak)
      return false;
  return true;
}

// Their common dtype is float64, which would make close values equal. A negative one instead
// compares as 0 does with 1, and the others as unsigned.
static MlirValue compare_signed_with_uint64(fr_graph *g, const char *name, const fr_term *terms) {
  size_t with_sign = fr_dtype_is(terms[1].dtype, FR_KIND_SIGNED);
  fr_device_ref device = fr_common_device(terms, 2);
  MlirValue values[2], stand_ins[2];
  for (size_t i = 0; i < 2; i++) {
    values[i] = fr_cast_to(g, terms[i].value, FR_UINT64);
    stand_ins[i] = fr_convert(g, fr_term_for_size(fr_size_of(i != with_sign)), FR_UINT64, device);
  }
  MlirValue usual = apply(g, name, (fr_values){values, 2});
  MlirValue if_negative = apply(g, name, (fr_values){stand_ins, 2});
  MlirValue negative = apply(g, "signbit", FR_VALUES(terms[with_sign].value));
  return apply(g, "where", FR_VALUES(negative, if_negative, usual));
}

static MlirValue promote_and_apply(fr_graph *g, const fr_op_def *def, const fr_term *terms,
                                   size_t count) {
  const fr_elementwise *row = fr_elementwise_of(def);
  size_t first = strcmp(def->name, "where") == 0; // its condition stays out
  fr_dtype dtype = fr_common_dtype(terms + first, count - first);
  if (row->gives_bool && dtype == FR_FLOAT64 && count == 2 &&
      fr_dtype_is(terms[0].dtype, FR_KIND_INTEGER) && fr_dtype_is(terms[1].dtype, FR_KIND_INTEGER))
    return compare_signed_with_uint64(g, def->name, terms);
  if (row->op.accepts == FR_KIND_FLOAT && !fr_dtype_is(dtype, FR_KIND_FLOAT))
    dtype = all_weak(terms, count) ? FR_FLOAT64 : FR_FLOAT32;
  // A tensor's condition makes a tensor of two scalars.
  if (first && all_weak(terms + 1, 2) && !terms->weak)
    dtype = fr_default_dtype(&(fr_term){.dtype = dtype, .weak = true});

  fr_device_ref device = fr_common_device(terms, count);
  MlirValue operands[FR_MAX_ARITY];
  for (size_t i = 0; i < count; i++)
    operands[i] = fr_convert(g, terms[i], i < first ? FR_BOOL : dtype, device);
  return apply(g, def->name, (fr_values){operands, count});
}

fr_status fr_graph_elementwise(fr_graph *g, const char *name, const fr_value *operands,
                               size_t count, fr_value *out) {
  const fr_op_def *def = name ? fr_graph_op_named(name) : NULL;
  bool exists = def && is_function(def);
  fr_call_begin(g, exists ? name : "elementwise");
  if (!exists)
    fr_call_fail(g, FR_CODE_ARGUMENT, "there is no function '%s'", name ? name : "");
  else if (count != fr_elementwise_of(def)->arity)
    fr_call_fail(g, FR_CODE_ARGUMENT, "takes %zu operands, not %zu", fr_elementwise_of(def)->arity,
                 count);
  if (!exists || count > FR_MAX_ARITY || g->error || !fr_check_list(g, operands, count))
    return fr_call_return(g, (MlirValue){0}, out);

  fr_term terms[FR_MAX_ARITY] = {0};
  for (size_t i = 0; i < count; i++)
    terms[i] = fr_read_term(g, operands[i]);
  fr_term result = fr_term_for(promote_and_apply(g, def, terms, count));
  result.weak = all_weak(terms, count);
  return fr_call_return_term(g, result, out);
}

fr_status fr_graph_cast(fr_graph *g, fr_value x, fr_dtype dtype, fr_value *out) {
  fr_call_begin(g, "cast");
  fr_read_dtype(g, dtype);
  fr_term term = fr_read_term(g, x);
  // Within a kernel a 16-bit float is more precise than its dtype, until a cast rounds it.
  if (!g->error && term.dtype == dtype && fr_dtype_is_half(dtype)) {
    fr_shape same = fr_shape_of(term.value);
    return fr_call_return(g, fr_add(g, "cast", FR_VALUES(term.value), FR_NO_ATTRS, &same), out);
  }
  return fr_call_return(g, fr_convert(g, term, dtype, (fr_device_ref){0}), out);
}

fr_status fr_graph_transfer(fr_graph *g, fr_value x, fr_device_ref device, fr_value *out) {
  fr_call_begin(g, "transfer");
  fr_read_device(g, device);
  fr_term term = fr_read_term(g, x);
  MlirValue value = fr_convert(g, term, fr_default_dtype(&term), device);
  fr_shape shape = fr_shape_or_scalar(value);
  if (fr_same_device(shape.device, device))
    return fr_call_return(g, value, out);
  shape.device = device;
  return fr_call_return(g, fr_add(g, "transfer", FR_VALUES(value), FR_NO_ATTRS, &shape), out);
}

// The operand of a reduction, in `dtype` if that is given.
static MlirValue read_reduced(fr_graph *g, fr_value x, fr_dtype dtype, bool widens) {
  fr_term term = fr_read_term(g, x);
  if (!dtype) {
    dtype = fr_default_dtype(&term);
    if (widens && !fr_dtype_is(dtype, FR_KIND_FLOAT))
      dtype = fr_dtype_is(dtype, FR_KIND_UNSIGNED) ? FR_UINT64 : FR_INT64;
  }
  fr_read_dtype(g, dtype);
  return fr_convert(g, term, dtype, (fr_device_ref){0});
}

static const struct reduction {
  const char *name, *op;
  bool widens, on_bool, or_lowest;
} reductions[] = {
    [FR_REDUCE_SUM] = {"sum", "sum", .widens = true},
    [FR_REDUCE_PROD] = {"prod", "prod", .widens = true},
    [FR_REDUCE_MAX] = {"max", .op = "max"},
    [FR_REDUCE_MIN] = {"min", .op = "min"},
    [FR_REDUCE_ARGMAX] = {"argmax", .op = "argmax"},
    [FR_REDUCE_ARGMIN] = {"argmin", .op = "argmin"},
    [FR_REDUCE_ANY] = {"any", "max", .on_bool = true},
    [FR_REDUCE_ALL] = {"all", "min", .on_bool = true},
    [FR_REDUCE_MAX_OR_LOWEST] = {"max", "max", .or_lowest = true},
};

fr_status fr_graph_reduce(fr_graph *g, fr_reduction kind, fr_value x, const int64_t *axes,
                          size_t count, bool keepdims, fr_dtype dtype, fr_value *out) {
  if ((size_t)kind >= FR_COUNT(reductions)) {
    fr_call_begin(g, "reduce");
    fr_call_fail(g, FR_CODE_ARGUMENT, "%d is not a kind of reduction", (int)kind);
    return fr_call_return(g, (MlirValue){0}, out);
  }
  const struct reduction *reduction = &reductions[kind];
  fr_call_begin(g, reduction->name);
  MlirValue value = read_reduced(g, x, dtype, reduction->widens);
  if (reduction->on_bool)
    value = fr_cast_to(g, value, FR_BOOL);

  fr_shape kept = fr_shape_or_scalar(value);
  bool chosen[FR_MAX_RANK] = {0};
  if (axes)
    fr_read_axes(g, axes, count, kept.rank, chosen);
  int64_t sorted[FR_MAX_RANK] = {0};
  size_t reduced = 0;
  for (size_t axis = 0; axis < kept.rank; axis++)
    if (!axes || chosen[axis]) {
      sorted[reduced++] = (int64_t)axis;
      kept.sizes[axis] = fr_size_of(1);
    }
  MlirAttribute or_lowest = reduction->or_lowest ? mlirUnitAttrGet(g->context) : (MlirAttribute){0};
  value = fr_add(
      g, reduction->op, FR_VALUES(value),
      FR_ATTRS({"axes", fr_ints_attr(g->context, sorted, reduced)}, {"or_lowest", or_lowest}),
      NULL);
  return fr_call_return(g, keepdims ? fr_reshape_to(g, value, &kept) : value, out);
}

fr_status fr_graph_cumulative_sum(fr_graph *g, fr_value x, int64_t axis, fr_dtype dtype,
                                  fr_value *out) {
  fr_call_begin(g, "cumulative_sum");
  MlirValue value = read_reduced(g, x, dtype, true);
  size_t along = fr_read_axis(g, axis, fr_shape_or_scalar(value).rank);
  value = fr_add(g, "cumulative_sum", FR_VALUES(value),
                 FR_ATTRS({"axis", fr_int_attr(g->context, (int64_t)along)}), NULL);
  return fr_call_return(g, value, out);
}

fr_status fr_graph_matmul(fr_graph *g, fr_value x, fr_value y, fr_value *out) {
  fr_call_begin(g, "matmul");
  fr_term terms[2];
  terms[0] = fr_read_term(g, x);
  terms[1] = fr_read_term(g, y);
  fr_shape lhs = fr_shape_or_scalar(terms[0].value), rhs = fr_shape_or_scalar(terms[1].value);
  if (!lhs.rank || !rhs.rank)
    fr_call_fail(g, FR_CODE_SHAPE, "a scalar has no matrix product; use multiply");
  fr_dtype dtype = fr_common_dtype(terms, 2);
  MlirValue left = fr_cast_to(g, terms[0].value, dtype);
  MlirValue right = fr_cast_to(g, terms[1].value, dtype);

  // A vector is one row on the left and one column on the right, and that axis is then dropped.
  fr_size one = fr_size_of(1);
  if (lhs.rank == 1)
    left = fr_reshape_to(g, left, &(fr_shape){.rank = 2, .sizes = {one, lhs.sizes[0]}});
  if (rhs.rank == 1)
    right = fr_reshape_to(g, right, &(fr_shape){.rank = 2, .sizes = {rhs.sizes[0], one}});
  MlirValue product = apply(g, "matmul", FR_VALUES(left, right));
  if (product.ptr && (lhs.rank == 1 || rhs.rank == 1)) {
    fr_shape result = fr_shape_of(product);
    if (lhs.rank == 1)
      result.sizes[result.rank - 2] = result.sizes[result.rank - 1];
    result.rank -= (size_t)(lhs.rank == 1) + (rhs.rank == 1);
    product = fr_reshape_to(g, product, &result);
  }
  return fr_call_return(g, product, out);
}
