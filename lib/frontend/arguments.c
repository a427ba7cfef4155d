// Validating what callers pass: handles, sizes, types and axes.
#include "lib/frontend/graph_state.h"

#include <inttypes.h>

fr_term fr_read_term(fr_graph *g, fr_value handle) {
  const fr_term *term = fr_find_term(g, handle);
  if (!term)
    fr_call_fail(g, FR_CODE_ARGUMENT, "an operand is not a value of graph '%s'", g->name);
  else if (term->is_gone)
    fr_call_fail(g, FR_CODE_ARGUMENT,
                 "an operand was made inside a loop or a branch, and exists only there; return it "
                 "from there as a carry or a result");
  return term && !term->is_gone ? *term : fr_term_for((MlirValue){0});
}

MlirValue fr_read_tensor(fr_graph *g, fr_value handle) {
  fr_term term = fr_read_term(g, handle);
  return fr_convert(g, term, fr_default_dtype(&term), (fr_device_ref){0});
}

static fr_size parse_size(fr_graph *g, fr_dim dim) {
  if (!dim.text) {
    if (dim.value == INT64_MIN)
      fr_call_fail(g, FR_CODE_SHAPE, "%" PRId64 " is too large for a size", dim.value);
    return fr_size_of(g->error ? 0 : dim.value);
  }
  const void *key = fr_string_attr(g->context, dim.text).ptr;
  const fr_size *earlier = fr_map_get(&g->parsed_sizes, key);
  if (earlier)
    return *earlier;
  fr_size size;
  if (!fr_size_from_text(g->context, dim.text, &size)) {
    fr_call_fail(g, FR_CODE_ARGUMENT, FR_NOT_A_SIZE, dim.text);
    return fr_size_of(0);
  }
  fr_map_put(&g->arena, &g->parsed_sizes, key, fr_arena_copy(&g->arena, &size, sizeof size));
  return size;
}

fr_size fr_read_size(fr_graph *g, fr_dim dim) {
  fr_size size = parse_size(g, dim);
  const char *undefined = fr_facts_undefined(&g->facts, size);
  if (undefined)
    fr_call_fail(g, FR_CODE_SHAPE, "no input's size and no earlier op defines symbol '%s'",
                 undefined);
  if (!fr_size_is_known(size))
    fr_call_fail(g, FR_CODE_SHAPE, "only an input's size can be '?'");
  return g->error ? fr_size_of(0) : size;
}

bool fr_check_rank(fr_graph *g, size_t rank) {
  return rank <= FR_MAX_RANK ||
         fr_call_fail(g, FR_CODE_SHAPE, "a tensor has at most %d axes, not %zu", FR_MAX_RANK, rank);
}

bool fr_check_list(fr_graph *g, const void *items, size_t count) {
  return items || !count || fr_call_fail(g, FR_CODE_ARGUMENT, "a list of %zu is NULL", count);
}

bool fr_read_sizes(fr_graph *g, const fr_dim *dims, size_t count, fr_size *out) {
  if (!fr_check_rank(g, count) || !fr_check_list(g, dims, count))
    return false;
  for (size_t i = 0; i < count; i++)
    out[i] = fr_read_size(g, dims[i]);
  return !g->error;
}

bool fr_read_dtype(fr_graph *g, fr_dtype dtype) {
  return fr_dtype_name(dtype) || fr_call_fail(g, FR_CODE_DTYPE, "%d is not a dtype", (int)dtype);
}

bool fr_read_device(fr_graph *g, fr_device_ref device) {
  bool valid = device.kind == FR_DEVICE_GPU ? device.index >= 0
                                            : device.kind == FR_DEVICE_CPU && device.index == 0;
  return valid || fr_call_fail(g, FR_CODE_DEVICE, "there is no device of kind %d and index %d",
                               (int)device.kind, device.index);
}

bool fr_read_type(fr_graph *g, const fr_tensor_type *type, bool is_input, fr_shape *out) {
  *out = (fr_shape){.dtype = FR_FLOAT32};
  if (!fr_read_dtype(g, type->dtype) || !fr_read_device(g, type->device) ||
      !fr_check_rank(g, type->rank))
    return false;
  *out = (fr_shape){type->dtype, type->device, .rank = type->rank};
  for (size_t i = 0; i < type->rank; i++)
    out->sizes[i] = is_input ? parse_size(g, type->sizes[i]) : fr_read_size(g, type->sizes[i]);
  const char *problem = fr_shape_problem(g->context, out);
  return problem ? fr_call_fail(g, FR_CODE_SHAPE, "%s", problem) : !g->error;
}

size_t fr_read_axis(fr_graph *g, int64_t axis, size_t rank) {
  size_t from_zero = (size_t)axis + (axis < 0 ? rank : 0);
  if (from_zero < rank)
    return from_zero;
  fr_call_fail(g, FR_CODE_SHAPE, "axis %" PRId64 " is out of range for rank %zu", axis, rank);
  return 0;
}

bool fr_read_axes(fr_graph *g, const int64_t *axes, size_t count, size_t rank, bool *chosen) {
  if (!fr_check_list(g, axes, count))
    return false;
  for (size_t i = 0; !g->error && i < count; i++) {
    size_t axis = fr_read_axis(g, axes[i], rank);
    if (chosen[axis])
      fr_call_fail(g, FR_CODE_SHAPE, "axis %zu is given twice", axis);
    chosen[axis] = true;
  }
  return !g->error;
}

fr_status fr_graph_axis(fr_graph *g, const char *op, int64_t axis, size_t rank, size_t *out) {
  g->op = op ? op : "axis";
  *out = fr_read_axis(g, axis, rank);
  return fr_call_end(g);
}
