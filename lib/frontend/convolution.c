// Convolution, as the product of a weight with the windows of its input.
#include "lib/frontend/windows.h"

#include <inttypes.h>
#include <string.h>

// With fewer outputs in a group, as in a depthwise convolution, vectors run along the positions.
enum { FEWEST_FOR_MATMUL = 4 };

typedef struct convolution {
  fr_graph *g;
  fr_sliding sliding;
  fr_size groups;
} convolution;

// `shape` with some more sizes at its end.
static fr_shape extended(fr_shape shape, const fr_size *sizes, size_t count) {
  memcpy(shape.sizes + shape.rank, sizes, count * sizeof *sizes);
  shape.rank += count;
  return shape;
}

#define SIZES(...)                                                                                 \
  extended((fr_shape){0}, (fr_size[]){__VA_ARGS__}, FR_COUNT(((fr_size[]){__VA_ARGS__})))

static MlirValue reshaped(const convolution *c, MlirValue x, fr_shape sizes) {
  return fr_reshape_to(c->g, x, &sizes);
}

static fr_size require_equal(const convolution *c, fr_size x, fr_size y, const char *message) {
  fr_inference inf = fr_checker(c->g);
  if (!c->g->error)
    fr_adopt(c->g, &inf, fr_require_equal(&inf, &x, y, "%s", message));
  return x;
}

static fr_size in_each_group(const convolution *c, fr_size channels) {
  fr_size each = fr_size_floordiv(channels, c->groups);
  require_equal(c, channels, fr_size_mul(each, c->groups),
                fr_format(c->g->context, "{0} channels do not divide into %" PRId64 " groups",
                          c->groups.constant));
  return each;
}

// Moves `count` axes from `from` to `to`, which is where the first of them ends up.
static MlirValue move_axes(const convolution *c, MlirValue x, size_t from, size_t count,
                           size_t to) {
  int64_t order[FR_MAX_RANK] = {0};
  size_t rank = fr_shape_or_scalar(x).rank, other = 0;
  for (size_t axis = 0; axis < rank; axis++) {
    bool is_moved = axis >= to && axis < to + count;
    other += !is_moved && other == from ? count : 0;
    order[axis] = (int64_t)(is_moved ? from + axis - to : other++);
  }
  return fr_permute(c->g, x, order);
}

// [batch, channels, positions..., window...]
static MlirValue windows_of(const convolution *c, MlirValue x) {
  MlirValue zero = fr_number_like(c->g, fr_size_of(0), x);
  return fr_add_windows(c->g, fr_pad_for_windows(c->g, x, &c->sliding, zero), &c->sliding);
}

// `patches` is [batch, groups, 1, positions..., inputs, window...] once its axes are moved.
static MlirValue sum_of_products(const convolution *c, MlirValue windows, MlirValue weight,
                                 fr_size outputs) {
  fr_graph *g = c->g;
  size_t count = c->sliding.count;
  fr_shape whole = fr_shape_of(windows), filter = fr_shape_of(weight);
  fr_dtype wide = fr_dtype_is_half(whole.dtype) ? FR_FLOAT32 : whole.dtype;
  fr_shape grouped = SIZES(whole.sizes[0], c->groups, fr_size_of(1), filter.sizes[1]);
  MlirValue patches = reshaped(c, windows, extended(grouped, whole.sizes + 2, 2 * count));
  patches = fr_cast_to(g, move_axes(c, patches, 3, 1, 3 + count), wide);

  fr_shape spread = SIZES(c->groups, outputs);
  for (size_t i = 0; i < count; i++)
    spread.sizes[spread.rank++] = fr_size_of(1);
  weight = fr_cast_to(g, reshaped(c, weight, extended(spread, filter.sizes + 1, 1 + count)), wide);
  MlirValue products = fr_add(g, "multiply", FR_VALUES(patches, weight), FR_NO_ATTRS, NULL);
  return fr_cast_to(g, fr_reduce_last(g, "sum", products, 1 + count), whole.dtype);
}

static MlirValue convolve(convolution *c, MlirValue x, MlirValue weight) {
  fr_graph *g = c->g;
  size_t count = c->sliding.count;
  fr_shape input = fr_shape_of(x), filter = fr_shape_of(weight);
  memcpy(c->sliding.sizes, filter.sizes + 2, count * sizeof(fr_size));
  fr_size outputs = in_each_group(c, filter.sizes[0]);
  require_equal(c, input.sizes[1], fr_size_mul(filter.sizes[1], c->groups),
                "the input has {0} channels, but the weight is for {1}");
  MlirValue windows = windows_of(c, x);
  if (g->error)
    return windows;

  fr_shape whole = fr_shape_of(windows);
  fr_shape result = extended(SIZES(input.sizes[0], filter.sizes[0]), whole.sizes + 2, count);
  if (fr_size_proven_lt(outputs, fr_size_of(FEWEST_FOR_MATMUL)))
    return reshaped(c, sum_of_products(c, windows, weight, outputs), result);
  fr_size depth = fr_size_product(filter.sizes + 1, 1 + count);
  fr_size positions = fr_size_product(whole.sizes + 2, count);
  MlirValue columns = reshaped(c, move_axes(c, windows, 2 + count, count, 2),
                               SIZES(input.sizes[0], c->groups, depth, positions));
  MlirValue rows = reshaped(c, weight, SIZES(c->groups, outputs, depth));
  return reshaped(c, fr_add(g, "matmul", FR_VALUES(rows, columns), FR_NO_ATTRS, NULL), result);
}

static MlirValue add_sliced(const convolution *c, const char *name, fr_values operands,
                            const fr_size *starts, const int64_t *steps, const fr_shape *result) {
  size_t rank = c->sliding.count + 2;
  return fr_add(c->g, name, operands,
                FR_ATTRS({"starts", fr_sizes_attr(c->g->context, starts, rank)},
                         {"steps", fr_ints_attr(c->g->context, steps, rank)}),
                result);
}

// [channels, outputs / groups, window...] to [outputs, channels / groups, flipped window...]
static MlirValue transposed_weight(const convolution *c, MlirValue weight) {
  size_t count = c->sliding.count;
  fr_shape filter = fr_shape_of(weight);
  fr_size starts[FR_MAX_RANK] = {0};
  int64_t steps[FR_MAX_RANK] = {1, 1};
  for (size_t axis = 2; axis < filter.rank; axis++) {
    starts[axis] = fr_size_sub(filter.sizes[axis], fr_size_of(1));
    steps[axis] = -1;
  }
  weight = add_sliced(c, "slice", FR_VALUES(weight), starts, steps, &filter);
  fr_size inputs = in_each_group(c, filter.sizes[0]);
  weight = reshaped(c, weight, extended(SIZES(c->groups, inputs), filter.sizes + 1, 1 + count));
  fr_shape swapped = SIZES(fr_size_mul(c->groups, filter.sizes[1]), inputs);
  return reshaped(c, move_axes(c, weight, 2, 1, 1), extended(swapped, filter.sizes + 2, count));
}

// A plain convolution over `x` with its elements a stride apart, among zeros.
static MlirValue convolve_transposed(convolution *c, MlirValue x, MlirValue weight) {
  fr_graph *g = c->g;
  fr_sliding *s = &c->sliding;
  fr_shape filter = fr_shape_of(weight), room = fr_shape_of(x), used = room;
  memcpy(s->sizes, filter.sizes + 2, s->count * sizeof(fr_size));
  require_equal(c, room.sizes[1], filter.sizes[0],
                "the input has {0} channels, but the weight is for {1}");
  fr_size zero = fr_size_of(0), one = fr_size_of(1);
  fr_size placed[FR_MAX_RANK] = {0}, skipped[FR_MAX_RANK] = {0};
  int64_t strides[FR_MAX_RANK] = {1, 1}, ones[FR_MAX_RANK] = {1, 1};
  fr_inference inf = fr_checker(g);
  for (size_t i = 0, axis = 2; i < s->count && !g->error; i++, axis++) {
    fr_size margin = fr_size_sub(fr_window_span(s, i), one);
    fr_size gaps = fr_size_mul(fr_size_sub(room.sizes[axis], one), fr_size_of(s->strides[i]));
    fr_size full = fr_size_add(fr_size_add(gaps, one), margin);
    fr_size size = fr_size_sub(full, fr_size_add(s->before[i], s->after[i]));
    fr_adopt(g, &inf,
             fr_require_le(&inf, FR_CODE_SHAPE, one, size,
                           "the padding leaves {1} elements on axis %zu", axis));
    fr_size added = fr_size_max(fr_size_sub(zero, s->before[i]), zero);
    placed[axis] = fr_size_add(margin, added);
    skipped[axis] = fr_size_add(s->before[i], added);
    used.sizes[axis] = fr_size_add(size, margin);
    room.sizes[axis] = fr_size_add(fr_size_add(full, placed[axis]),
                                   fr_size_max(fr_size_sub(zero, s->after[i]), zero));
    strides[axis] = s->strides[i];
    ones[axis] = s->strides[i] = 1;
    s->before[i] = s->after[i] = zero;
  }
  MlirValue zeros = fr_broadcast_value(g, fr_number_like(g, zero, x), &room);
  x = add_sliced(c, "update_slice", FR_VALUES(zeros, x), placed, strides, NULL);
  x = add_sliced(c, "slice", FR_VALUES(x), skipped, ones, &used);
  weight = transposed_weight(c, weight);
  return g->error ? x : convolve(c, x, weight);
}

static MlirValue weight_gradient(convolution *c, MlirValue x, MlirValue gradient) {
  fr_graph *g = c->g;
  size_t count = c->sliding.count;
  fr_shape input = fr_shape_of(x), given = fr_shape_of(gradient);
  fr_size inputs = in_each_group(c, input.sizes[1]), outputs = in_each_group(c, given.sizes[1]);
  MlirValue windows = windows_of(c, x);
  fr_shape whole = fr_shape_or_scalar(windows);
  for (size_t axis = 0; axis < given.rank; axis += axis ? 1 : 2)
    require_equal(c, given.sizes[axis], whole.sizes[axis],
                  fr_format(g->context,
                            "axis %zu of the gradient has size {0}, and of the result {1}", axis));
  if (g->error)
    return windows;

  // Both factors have the batch and the positions last, along which their vectors are read.
  fr_size depth = fr_size_mul(whole.sizes[0], fr_size_product(whole.sizes + 2, count));
  fr_size width = fr_size_mul(inputs, fr_size_product(c->sliding.sizes, count));
  windows = move_axes(c, move_axes(c, windows, 2 + count, count, 2), 0, 1, 1 + count);
  MlirValue columns = move_axes(c, reshaped(c, windows, SIZES(c->groups, width, depth)), 2, 1, 1);
  MlirValue rows = reshaped(c, move_axes(c, gradient, 1, 1, 0), SIZES(c->groups, outputs, depth));
  return reshaped(c, fr_add(g, "matmul", FR_VALUES(rows, columns), FR_NO_ATTRS, NULL),
                  extended(SIZES(given.sizes[1], inputs), c->sliding.sizes, count));
}

fr_status fr_graph_convolution(fr_graph *g, fr_convolution kind, fr_value x, fr_value y,
                               const fr_window *windows, size_t count, int64_t groups,
                               fr_value *out) {
  static MlirValue (*const kinds[])(convolution *, MlirValue,
                                    MlirValue) = {convolve, convolve_transposed, weight_gradient};
  fr_call_begin(g, "convolution");
  fr_term terms[2];
  terms[0] = fr_read_term(g, x);
  terms[1] = fr_read_term(g, y);
  fr_dtype dtype = fr_common_dtype(terms, 2);
  MlirValue input = fr_convert(g, terms[0], dtype, (fr_device_ref){0});
  MlirValue other = fr_convert(g, terms[1], dtype, (fr_device_ref){0});
  size_t rank = fr_shape_or_scalar(input).rank, other_rank = fr_shape_or_scalar(other).rank;
  if ((size_t)kind >= FR_COUNT(kinds)) {
    fr_call_fail(g, FR_CODE_ARGUMENT, "%d is not a kind of convolution", (int)kind);
    return fr_call_return(g, (MlirValue){0}, out);
  }
  if (groups < 1)
    fr_call_fail(g, FR_CODE_ARGUMENT, "there cannot be %" PRId64 " groups", groups);
  if (dtype == FR_BOOL)
    fr_call_fail(g, FR_CODE_DTYPE, "takes integers or floats, not bool");
  if (rank != count + 2 || other_rank != rank)
    fr_call_fail(g, FR_CODE_SHAPE,
                 "sliding over %zu axes needs two tensors of rank %zu, not %zu and %zu", count,
                 count + 2, rank, other_rank);
  convolution c = {g, .groups = fr_size_of(groups)};
  bool valid = fr_read_windows(g, windows, count, rank, &c.sliding) && fr_check_rank(g, 2 * rank);
  return fr_call_return(g, valid ? kinds[kind](&c, input, other) : (MlirValue){0}, out);
}
