// Sliding windows, with padding.
#include "lib/frontend/windows.h"

#include <inttypes.h>

bool fr_read_windows(fr_graph *g, const fr_window *windows, size_t count, size_t rank,
                     fr_sliding *out) {
  *out = (fr_sliding){0};
  if (count > rank)
    return fr_call_fail(g, FR_CODE_SHAPE, "a window of %zu axes does not fit rank %zu", count,
                        rank);
  if (!fr_check_list(g, windows, count) || !fr_check_rank(g, rank + count))
    return false;
  out->count = count;
  for (size_t i = 0; i < count; i++) {
    fr_window window = windows[i];
    if (window.stride < 1 || window.stride > FR_MAX_SIZE || window.dilation < 1 ||
        window.dilation > FR_MAX_SIZE)
      return fr_call_fail(g, FR_CODE_ARGUMENT,
                          "the stride %" PRId64 " and the dilation %" PRId64
                          " must lie between 1 and 2^56",
                          window.stride, window.dilation);
    out->axes[i] = (int64_t)(rank - count + i);
    out->strides[i] = window.stride;
    out->dilations[i] = window.dilation;
    out->sizes[i] = fr_read_size(g, window.size);
    out->before[i] = fr_read_size(g, window.before);
    out->after[i] = fr_read_size(g, window.after);
  }
  return !g->error;
}

fr_size fr_window_span(const fr_sliding *sliding, size_t index) {
  fr_size one = fr_size_of(1), gaps = fr_size_sub(sliding->sizes[index], one);
  return fr_size_add(fr_size_mul(gaps, fr_size_of(sliding->dilations[index])), one);
}

MlirValue fr_number_like(fr_graph *g, fr_size number, MlirValue like) {
  fr_shape shape = fr_shape_or_scalar(like);
  return fr_convert(g, fr_term_for_size(number), shape.dtype, shape.device);
}

MlirValue fr_pad_for_windows(fr_graph *g, MlirValue x, const fr_sliding *sliding, MlirValue fill) {
  fr_size low[FR_MAX_RANK] = {0}, high[FR_MAX_RANK] = {0};
  bool is_padded = false;
  for (size_t i = 0; i < sliding->count; i++) {
    low[sliding->axes[i]] = sliding->before[i];
    high[sliding->axes[i]] = sliding->after[i];
    is_padded |= !fr_size_is(sliding->before[i], 0) || !fr_size_is(sliding->after[i], 0);
  }
  size_t rank = fr_shape_or_scalar(x).rank;
  return !is_padded ? x
                    : fr_add(g, "pad", FR_VALUES(x, fill),
                             FR_ATTRS({"low", fr_sizes_attr(g->context, low, rank)},
                                      {"high", fr_sizes_attr(g->context, high, rank)}),
                             NULL);
}

MlirValue fr_add_windows(fr_graph *g, MlirValue x, const fr_sliding *sliding) {
  fr_shape result = fr_shape_or_scalar(x);
  size_t count = sliding->count;
  if (!fr_check_rank(g, result.rank + count))
    return (MlirValue){0};
  for (size_t i = 0; i < count; i++) {
    result.sizes[sliding->axes[i]] = FR_SIZE_UNKNOWN;
    result.sizes[result.rank++] = sliding->sizes[i];
  }
  return fr_add(g, "windows", FR_VALUES(x),
                FR_ATTRS({"axes", fr_ints_attr(g->context, sliding->axes, count)},
                         {"strides", fr_ints_attr(g->context, sliding->strides, count)},
                         {"dilations", fr_ints_attr(g->context, sliding->dilations, count)}),
                &result);
}

MlirValue fr_reduce_last(fr_graph *g, const char *name, MlirValue x, size_t count) {
  int64_t axes[FR_MAX_RANK] = {0};
  size_t rank = fr_shape_or_scalar(x).rank;
  for (size_t i = 0; i < count; i++)
    axes[i] = (int64_t)(rank - count + i);
  return fr_add(g, name, FR_VALUES(x), FR_ATTRS({"axes", fr_ints_attr(g->context, axes, count)}),
                NULL);
}

fr_status fr_graph_windows(fr_graph *g, fr_value x, const int64_t *axes, const fr_window *windows,
                           size_t count, fr_value *out) {
  fr_call_begin(g, "windows");
  MlirValue value = fr_read_tensor(g, x);
  size_t rank = fr_shape_or_scalar(value).rank;
  fr_sliding sliding;
  if (!fr_read_windows(g, windows, count, rank, &sliding) ||
      !fr_read_axes(g, axes, count, rank, (bool[FR_MAX_RANK]){0}))
    return fr_call_return(g, (MlirValue){0}, out);
  for (size_t i = 0; i < count; i++)
    sliding.axes[i] = (int64_t)fr_read_axis(g, axes[i], rank);
  value = fr_pad_for_windows(g, value, &sliding, fr_number_like(g, fr_size_of(0), value));
  return fr_call_return(g, fr_add_windows(g, value, &sliding), out);
}
