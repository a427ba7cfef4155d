// The view that convolution and pooling are built on.
#include "dialects/graph/ops.h"

#include <inttypes.h>

static bool read_spacing(fr_inference *inf, const char *name, size_t index, fr_size *out) {
  int64_t spacing = fr_ints_at(fr_infer_attr(inf, name), index);
  *out = fr_size_of(spacing);
  return (spacing > 0 && spacing <= FR_MAX_SIZE) ||
         fr_reject(inf, FR_CODE_ARGUMENT, "%s lie between 1 and 2^56, unlike %" PRId64, name,
                   spacing);
}

// Turns the size of an axis into the number of windows along it.
static bool count_windows(fr_inference *inf, size_t index, size_t axis, fr_size length,
                          fr_size *size) {
  fr_size stride, dilation, one = fr_size_of(1);
  if (!read_spacing(inf, "strides", index, &stride) ||
      !read_spacing(inf, "dilations", index, &dilation))
    return false;
  if (!fr_size_is_known(length))
    return fr_reject(inf, FR_CODE_SHAPE, "the result type must give the sizes of a window");
  fr_size span = fr_size_add(fr_size_mul(fr_size_sub(length, one), dilation), one);
  if (!fr_require_le(inf, FR_CODE_SHAPE, one, length, "a window on axis %zu has {1} elements",
                     axis) ||
      !fr_require_le(inf, FR_CODE_SHAPE, span, *size,
                     "a window spans {0} elements, but axis %zu has only {1}", axis))
    return false;
  *size = fr_size_add(fr_size_floordiv(fr_size_sub(*size, span), stride), one);
  return true;
}

static bool infer_windows(fr_inference *inf) {
  MlirAttribute axes = fr_infer_attr(inf, "axes");
  const fr_shape *x = inf->in;
  fr_shape *result = inf->out;
  size_t count = fr_ints_count(axes);
  if (fr_ints_count(fr_infer_attr(inf, "strides")) != count ||
      fr_ints_count(fr_infer_attr(inf, "dilations")) != count)
    return fr_reject(inf, FR_CODE_SHAPE, "needs a stride and a dilation for each of its %zu axes",
                     count);
  if (result->rank != x->rank + count)
    return fr_reject(inf, FR_CODE_SHAPE, "the result needs %zu axes, not %zu", x->rank + count,
                     result->rank);
  result->dtype = x->dtype;
  for (size_t axis = 0; axis < x->rank; axis++)
    result->sizes[axis] = x->sizes[axis];
  bool seen[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < count; i++) {
    size_t axis = (size_t)fr_ints_at(axes, i);
    if (axis >= x->rank || seen[axis])
      return fr_reject(inf, FR_CODE_SHAPE, "'axes' must be distinct, and below %zu", x->rank);
    seen[axis] = true;
    if (!count_windows(inf, i, axis, result->sizes[x->rank + i], &result->sizes[axis]))
      return false;
  }
  return true;
}

static const fr_op_def ops[] = {
    {.name = "windows",
     .summary = "Sliding windows: along an axis, element k of window i is x[i * stride + k * "
                "dilation].",
     .operands = "x",
     .results = "result",
     .attributes = "axes: ints, strides: ints, dilations: ints",
     .traits = FR_PURE,
     FR_GRAPH_RULE(infer_windows)},
};

const fr_op_table fr_window_ops = FR_OP_TABLE(ops);
