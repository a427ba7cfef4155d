// Calls that make tensors and sizes: weights, constants, ranges, and sizes that depend on data.
#include "dialects/graph/constants.h"
#include "lib/frontend/graph_state.h"

#include <math.h>
#include <stdlib.h>

// Weights and constants are the function's, so that they outlast the region that first needs them.
static MlirValue add_source(fr_graph *g, const char *name, fr_attr attr, const fr_shape *shape) {
  MlirBlock current = g->builder.block;
  g->builder.block = fr_body(g->function, 0);
  MlirValue value = fr_add(g, name, FR_NO_VALUES, (fr_attrs){&attr, 1}, shape);
  g->builder.block = current;
  return value;
}

fr_status fr_graph_weight(fr_graph *g, const char *name, const fr_tensor_type *type,
                          fr_value *out) {
  fr_call_begin(g, "weight");
  fr_shape shape;
  fr_read_type(g, type, false, &shape);
  MlirAttribute key = fr_string_attr(g->context, name ? name : "");
  MlirValue weight = add_source(g, "weight", (fr_attr){"name", key}, &shape);
  MlirType earlier = {fr_map_get(&g->weights, key.ptr)};
  if (weight.ptr && !earlier.ptr) {
    fr_map_put(&g->arena, &g->weights, key.ptr, fr_type(weight).ptr);
  } else if (weight.ptr && !mlirTypeEqual(earlier, fr_type(weight))) {
    fr_call_fail(g, FR_CODE_ARGUMENT, "weight '%s' is %s here, but %s elsewhere", name,
                 fr_type_text(fr_type(weight)), fr_type_text(earlier));
  }
  return fr_call_return(g, weight, out);
}

// MLIR packs these into bits, and takes them as ints. Null without memory.
static MlirAttribute dense_bools(MlirType type, const unsigned char *bytes, size_t count) {
  int *truths = calloc(count + 1, sizeof *truths);
  if (!truths)
    return (MlirAttribute){0};
  for (size_t i = 0; i < count; i++)
    truths[i] = bytes[i] != 0;
  MlirAttribute dense = mlirDenseElementsAttrBoolGet(type, (intptr_t)count, truths);
  free(truths);
  return dense;
}

static MlirValue add_constant(fr_graph *g, const fr_shape *shape, const void *data, size_t bytes) {
  if (!fr_shape_is_static(shape)) {
    fr_call_fail(g, FR_CODE_SHAPE, "a constant has static sizes, unlike %s",
                 fr_shape_text(g->context, shape));
    return (MlirValue){0};
  }
  size_t needed = (size_t)fr_shape_count(shape).constant * fr_dtype_size(shape->dtype);
  if (bytes != needed)
    fr_call_fail(g, FR_CODE_ARGUMENT, "%s takes %zu bytes, not %zu",
                 fr_shape_text(g->context, shape), needed, bytes);
  if (g->error || !fr_check_list(g, data, bytes))
    return (MlirValue){0};
  MlirType type = fr_dense_type(g->context, shape);
  MlirAttribute dense = shape->dtype == FR_BOOL
                            ? dense_bools(type, data, bytes)
                            : mlirDenseElementsAttrRawBufferGet(type, bytes, data);
  if (!dense.ptr)
    fr_call_fail(g, FR_CODE_MEMORY, "out of memory for %zu bytes", bytes);
  return add_source(g, "constant", (fr_attr){"value", dense}, shape);
}

fr_status fr_graph_constant(fr_graph *g, const fr_tensor_type *type, const void *data, size_t bytes,
                            fr_value *out) {
  fr_call_begin(g, "constant");
  fr_shape shape;
  bool valid = fr_read_type(g, type, false, &shape);
  return fr_call_return(g, valid ? add_constant(g, &shape, data, bytes) : (MlirValue){0}, out);
}

fr_status fr_graph_full(fr_graph *g, const fr_tensor_type *type, fr_value fill, fr_value *out) {
  fr_call_begin(g, "full");
  fr_term term = fr_read_term(g, fill);
  fr_tensor_type complete = *type;
  if (!complete.dtype)
    complete.dtype = fr_default_dtype(&term);
  fr_shape shape;
  fr_read_type(g, &complete, false, &shape);
  MlirValue value = fr_convert(g, term, shape.dtype, shape.device);
  value = fr_add(g, "broadcast", FR_VALUES(value), FR_NO_ATTRS, &shape);
  return fr_call_return(g, value, out);
}

// start + i * step for each i below `count`, computed in the dtype of `start`.
static MlirValue add_range(fr_graph *g, fr_size count, fr_term start, fr_term step, fr_dtype dtype,
                           fr_device_ref device) {
  if (!fr_size_is_known(count))
    fr_call_fail(g, FR_CODE_SHAPE, "the range has too many elements");
  fr_read_dtype(g, dtype);
  fr_read_device(g, device);
  MlirValue range = fr_add(g, "iota", FR_NO_VALUES, FR_NO_ATTRS,
                           &(fr_shape){FR_INT64, device, 1, .sizes = {count}});
  range = fr_cast_to(g, range, start.dtype);
  if (step.dtype == FR_FLOAT64 || step.bits != 1)
    range = fr_add(g, "multiply", FR_VALUES(range, fr_convert(g, step, step.dtype, device)),
                   FR_NO_ATTRS, NULL);
  if (start.bits || start.symbolic.terms.ptr)
    range = fr_add(g, "add", FR_VALUES(range, fr_convert(g, start, start.dtype, device)),
                   FR_NO_ATTRS, NULL);
  return fr_cast_to(g, range, dtype);
}

fr_status fr_graph_arange(fr_graph *g, fr_dim start, fr_dim stop, int64_t step, fr_dtype dtype,
                          fr_device_ref device, fr_value *out) {
  fr_call_begin(g, "arange");
  fr_size first = fr_read_size(g, start), end = fr_read_size(g, stop);
  if (!step)
    fr_call_fail(g, FR_CODE_ARGUMENT, "the step must not be 0");
  fr_size count = fr_count_steps(g, first, end, step);
  MlirValue range = add_range(g, count, fr_term_for_size(first), fr_term_for_size(fr_size_of(step)),
                              dtype ? dtype : FR_INT64, device);
  return fr_call_return(g, range, out);
}

fr_status fr_graph_arange_float(fr_graph *g, double start, double stop, double step, fr_dtype dtype,
                                fr_device_ref device, fr_value *out) {
  fr_call_begin(g, "arange");
  if (!isfinite(start) || !isfinite(stop) || !isfinite(step) || step == 0)
    fr_call_fail(g, FR_CODE_ARGUMENT, "cannot count from %g to %g in steps of %g", start, stop,
                 step);
  double steps = fmax(ceil((stop - start) / step), 0);
  fr_size count = steps <= (double)FR_MAX_SIZE ? fr_size_of((int64_t)steps) : FR_SIZE_UNKNOWN;
  MlirValue range =
      add_range(g, count, (fr_term){.dtype = FR_FLOAT64, .real = start},
                (fr_term){.dtype = FR_FLOAT64, .real = step}, dtype ? dtype : FR_FLOAT32, device);
  return fr_call_return(g, range, out);
}

static MlirAttribute name_of(fr_graph *g, fr_size symbol) {
  return fr_string_attr(g->context, fr_size_symbol_name(symbol));
}

MlirValue fr_add_nonzero(fr_graph *g, MlirValue x, const char *symbol) {
  MlirAttribute name = name_of(g, fr_add_symbol(g, symbol));
  return fr_add(g, "nonzero", FR_VALUES(x), FR_ATTRS({"symbol", name}), NULL);
}

fr_status fr_graph_nonzero(fr_graph *g, fr_value x, const char *symbol, fr_value *out) {
  fr_call_begin(g, "nonzero");
  return fr_call_return(g, fr_add_nonzero(g, fr_read_tensor(g, x), symbol), out);
}

fr_status fr_graph_bind_size(fr_graph *g, fr_value scalar, const char *symbol, fr_dim *out) {
  fr_call_begin(g, "bind_size");
  MlirValue value = fr_read_tensor(g, scalar);
  fr_size size = fr_add_symbol(g, symbol);
  fr_add_op(g, "bind_size",
            (fr_graph_spec){FR_VALUES(value), .attrs = FR_ATTRS({"symbol", name_of(g, size)})});
  *out = g->error ? (fr_dim){0} : fr_dim_of(g->context, size);
  return fr_call_end(g);
}
