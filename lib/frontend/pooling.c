// Pooling, as a reduction over windows.
#include "lib/frontend/windows.h"

#include <math.h>

static MlirValue apply(fr_graph *g, const char *name, MlirValue x, MlirValue y) {
  return fr_add(g, name, FR_VALUES(x, y), FR_NO_ATTRS, NULL);
}

static MlirValue with_number(fr_graph *g, const char *name, MlirValue x, fr_size number) {
  return apply(g, name, x, fr_number_like(g, number, x));
}

// Adds the padding that lets a last window, which starts before the given one, run past that.
static void round_counts_up(fr_sliding *s, const fr_shape *x) {
  for (size_t i = 0; i < s->count; i++) {
    fr_size stride = fr_size_of(s->strides[i]), span = fr_window_span(s, i);
    fr_size end = fr_size_add(x->sizes[s->axes[i]], s->before[i]);
    fr_size last = fr_size_ceildiv(fr_size_sub(fr_size_add(end, s->after[i]), span), stride);
    last = fr_size_min(last, fr_size_floordiv(fr_size_sub(end, fr_size_of(1)), stride));
    last = fr_size_max(last, fr_size_of(0));
    fr_size needed = fr_size_sub(fr_size_add(fr_size_mul(last, stride), span), end);
    // Less than a stride is added, so a window that is too large stays an error.
    fr_size most = fr_size_add(s->after[i], fr_size_of(s->strides[i] - 1));
    s->after[i] = fr_size_max(s->after[i], fr_size_min(needed, most));
  }
}

static MlirValue lowest_like(fr_graph *g, const fr_shape *x) {
  fr_term lowest = {.dtype = FR_INT64, .weak = true};
  if (fr_dtype_is(x->dtype, FR_KIND_FLOAT))
    lowest = (fr_term){.dtype = FR_FLOAT64, .weak = true, .real = -INFINITY};
  else if (fr_dtype_is(x->dtype, FR_KIND_SIGNED))
    lowest.bits = UINT64_MAX << (8 * fr_dtype_size(x->dtype) - 1);
  return fr_convert(g, lowest, x->dtype, x->device);
}

// Where the windows along one axis start, shaped to broadcast against `pooled`.
static MlirValue window_starts(fr_graph *g, const fr_sliding *s, size_t i, const fr_shape *pooled) {
  fr_shape along = {FR_INT64, pooled->device, 1, .sizes = {pooled->sizes[s->axes[i]]}};
  MlirValue starts = fr_add(g, "iota", FR_NO_VALUES, FR_NO_ATTRS, &along);
  starts = with_number(g, "multiply", starts, fr_size_of(s->strides[i]));
  for (; along.rank < s->count - i; along.rank++)
    along.sizes[along.rank] = fr_size_of(1);
  return fr_reshape_to(g, with_number(g, "subtract", starts, s->before[i]), &along);
}

// From positions within a window to positions within `x`.
static MlirValue positions_in_input(fr_graph *g, MlirValue chosen, const fr_sliding *s,
                                    const fr_shape *x) {
  fr_shape pooled = fr_shape_or_scalar(chosen);
  MlirValue position = fr_number_like(g, fr_size_of(0), chosen);
  for (size_t i = 0; i < s->count && !g->error; i++) {
    fr_size dilation = fr_size_of(s->dilations[i]);
    fr_size later = fr_size_product(s->sizes + i + 1, s->count - i - 1);
    MlirValue step = with_number(g, "trunc_divide", chosen, later);
    chosen = apply(g, "subtract", chosen, with_number(g, "multiply", step, later));
    MlirValue starts = window_starts(g, s, i, &pooled);
    MlirValue own = apply(g, "add", starts, with_number(g, "multiply", step, dilation));
    // Padding wins only where all the elements are the lowest too; then the first of them counts.
    if (!fr_size_is(s->before[i], 0))
      own = apply(g, "maximum", own, with_number(g, "remainder", starts, dilation));
    position = apply(g, "add", with_number(g, "multiply", position, x->sizes[s->axes[i]]), own);
  }
  return s->count ? position : chosen;
}

static MlirValue sum_windows(fr_graph *g, MlirValue x, const fr_sliding *s) {
  x = fr_pad_for_windows(g, x, s, fr_number_like(g, fr_size_of(0), x));
  return fr_reduce_last(g, "sum", fr_add_windows(g, x, s), s->count);
}

// How many elements each window averages. `given` has the padding from before any rounding up.
static MlirValue count_elements(fr_graph *g, MlirValue x, const fr_sliding *given, fr_sliding s,
                                bool counts_padding) {
  fr_shape whole = fr_shape_or_scalar(x), counted = {.rank = s.count};
  bool are_all_full = true;
  for (size_t i = 0; i < s.count; i++) {
    counted.sizes[i] = whole.sizes[s.axes[i]];
    s.axes[i] = (int64_t)i;
    if (counts_padding) {
      counted.sizes[i] = fr_size_add(counted.sizes[i], fr_size_add(s.before[i], given->after[i]));
      s.before[i] = fr_size_of(0);
      s.after[i] = fr_size_sub(s.after[i], given->after[i]);
    }
    are_all_full &= fr_size_is(s.before[i], 0) && fr_size_is(s.after[i], 0);
  }
  if (are_all_full)
    return fr_number_like(g, fr_size_product(s.sizes, s.count), x);
  return sum_windows(g, fr_broadcast_value(g, fr_number_like(g, fr_size_of(1), x), &counted), &s);
}

static MlirValue average(fr_graph *g, MlirValue x, const fr_sliding *given, const fr_sliding *s,
                         bool counts_padding) {
  fr_dtype dtype = fr_shape_of(x).dtype;
  x = fr_cast_to(g, x, dtype == FR_FLOAT64 ? FR_FLOAT64 : FR_FLOAT32);
  MlirValue sums = sum_windows(g, x, s);
  MlirValue means = apply(g, "divide", sums, count_elements(g, x, given, *s, counts_padding));
  return fr_dtype_is(dtype, FR_KIND_FLOAT) ? fr_cast_to(g, means, dtype) : means;
}

fr_status fr_graph_pool(fr_graph *g, fr_pooling kind, fr_value x, const fr_window *windows,
                        size_t count, bool round_up, fr_value *out) {
  fr_call_begin(g, "pool");
  MlirValue value = fr_read_tensor(g, x);
  fr_shape shape = fr_shape_or_scalar(value);
  if ((size_t)kind > FR_POOL_MEAN_UNPADDED)
    fr_call_fail(g, FR_CODE_ARGUMENT, "%d is not a kind of pooling", (int)kind);
  fr_sliding given;
  if (!fr_read_windows(g, windows, count, shape.rank, &given))
    return fr_call_return(g, (MlirValue){0}, out);
  fr_sliding s = given;
  if (round_up)
    round_counts_up(&s, &shape);
  if (kind == FR_POOL_MEAN || kind == FR_POOL_MEAN_UNPADDED)
    return fr_call_return(g, average(g, value, &given, &s, kind == FR_POOL_MEAN), out);

  value = fr_add_windows(g, fr_pad_for_windows(g, value, &s, lowest_like(g, &shape)), &s);
  value = fr_reduce_last(g, kind == FR_POOL_MAX ? "max" : "argmax", value, count);
  return fr_call_return(g, kind == FR_POOL_MAX ? value : positions_in_input(g, value, &s, &shape),
                        out);
}
