// Winograd's F(2, 3) along the first axis of a window: two rows of outputs from four products, not
// six. With d the four input rows and g the three rows of weights:
//
//   m0 = (d0 - d2) g0                     m2 = (d1 - d2) (g1 - g0 - g2) / 2
//   m1 = (d1 + d2) (g0 + g1 + g2) / 2     m3 = (d1 - d3) (-g2)
//   y0 = m0 + m1 + m2                     y1 = m3 + m1 - m2
//
// Each output still depends on its own window alone. Doing the same along a second axis would save
// a further third of the products, but take a third more memory for weights, and round worse.
#include "dialects/graph/constants.h"
#include "lib/passes/graph/convolutions.h"

// Below these, the two transforms take longer than the products that they save.
enum { FEWEST_CHANNELS = 32, FEWEST_ROWS = 4 };

enum { BATCH, PAIR, PART, COLUMN, CHANNEL, RANK };

bool fr_suits_winograd(const fr_convolution_match *c) {
  const fr_size *sizes = c->whole.sizes, fewest = fr_size_of(FEWEST_CHANNELS);
  return c->count == 2 && c->whole.dtype == FR_FLOAT32 && fr_size_is(sizes[4], 3) &&
         fr_graph_int_at(c->windows, "strides", 0) == 1 &&
         fr_graph_int_at(c->windows, "dilations", 0) == 1 && fr_size_is_constant(sizes[2]) &&
         sizes[2].constant >= FEWEST_ROWS && fr_size_proven_le(fewest, sizes[1]) &&
         fr_size_proven_le(fewest, c->outputs);
}

static MlirValue apply(fr_builder *b, const char *name, fr_values operands) {
  return fr_result(fr_graph_build(b, name, (fr_graph_spec){.operands = operands}, NULL), 0);
}

static MlirValue numbers(fr_builder *b, const fr_shape *shape, const float *values) {
  MlirType type = fr_shape_type(b->context, shape);
  MlirAttribute dense = mlirDenseElementsAttrFloatGet(fr_dense_type(b->context, shape),
                                                      (intptr_t)fr_foldable_count(shape), values);
  return fr_result(fr_graph_materialize(b, dense, type), 0);
}

// One for each part, to broadcast against the axes after that.
static MlirValue by_part(fr_builder *b, int64_t count, const float *values) {
  fr_shape shape = {FR_FLOAT32, .rank = 3,
                    .sizes = {fr_size_of(count), fr_size_of(1), fr_size_of(1)}};
  return numbers(b, &shape, values);
}

// `count` indices of one axis, from `start` on.
static MlirValue take(fr_builder *b, MlirValue x, size_t axis, int64_t start, int64_t step,
                      fr_size count) {
  fr_shape shape = fr_shape_of(x);
  fr_size starts[FR_MAX_RANK] = {0};
  int64_t steps[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < shape.rank; i++)
    steps[i] = i == axis ? step : 1;
  starts[axis] = fr_size_of(start);
  shape.sizes[axis] = count;
  return fr_emit_with(b, "graph.slice", fr_shape_type(b->context, &shape), FR_VALUES(x),
                      FR_ATTRS({"starts", fr_sizes_attr(b->context, starts, shape.rank)},
                               {"steps", fr_ints_attr(b->context, steps, shape.rank)}));
}

static MlirValue with_spare_row(fr_builder *b, MlirValue x) {
  fr_shape shape = fr_shape_of(x);
  fr_size none[FR_MAX_RANK] = {0}, high[FR_MAX_RANK] = {[PAIR] = fr_size_of(1)};
  shape.sizes[PAIR] = fr_size_add(shape.sizes[PAIR], high[PAIR]);
  MlirAttribute zero = mlirFloatAttrDoubleGet(b->context, mlirF32TypeGet(b->context), 0);
  MlirValue fill = fr_graph_scalar(b, zero, shape.device);
  return fr_emit_with(b, "graph.pad", fr_shape_type(b->context, &shape), FR_VALUES(x, fill),
                      FR_ATTRS({"low", fr_sizes_attr(b->context, none, shape.rank)},
                               {"high", fr_sizes_attr(b->context, high, shape.rank)}));
}

// From [batch, rows, columns, channels] to the four differences of each pair of output rows.
static MlirValue transform_input(fr_builder *b, MlirValue x, fr_size pairs) {
  fr_shape from = fr_shape_of(x);
  fr_shape shape = {from.dtype,
                    from.device,
                    RANK,
                    {from.sizes[0], pairs, fr_size_of(1), from.sizes[2], from.sizes[3]}};
  MlirValue d[4];
  for (int64_t i = 0; i < 4; i++)
    d[i] = fr_with_shape(b, take(b, x, PAIR, i, 2, pairs), &shape);
  MlirValue part = by_part(b, 4, (float[]){0, 1, 2, 3});
  MlirValue is_first = apply(b, "equal", FR_VALUES(part, by_part(b, 1, (float[]){0})));
  MlirValue is_last = apply(b, "equal", FR_VALUES(part, by_part(b, 1, (float[]){3})));
  MlirValue upper = apply(b, "where", FR_VALUES(is_first, d[0], d[1]));
  MlirValue lower = apply(b, "where", FR_VALUES(is_last, d[3], d[2]));
  lower = apply(b, "multiply", FR_VALUES(lower, by_part(b, 4, (float[]){-1, 1, -1, -1})));
  return apply(b, "add", FR_VALUES(upper, lower));
}

// From [3 * depth, outputs] to [4, 1 * depth, outputs], where the depth is that of one row.
static MlirValue transform_weights(fr_builder *b, MlirValue weights) {
  static const float mixture[] = {1, 0, 0, 0.5F, 0.5F, 0.5F, -0.5F, 0.5F, -0.5F, 0, 0, -1};
  fr_shape whole = fr_shape_of(weights), shape = whole;
  fr_size depth = fr_size_of(whole.sizes[0].constant / 3);
  shape.sizes[0] = fr_size_of(4);
  shape.sizes[1] = fr_size_of(3);
  MlirValue factors = numbers(b, &shape, mixture);
  shape.sizes[0] = fr_size_of(3);
  shape.sizes[1] = fr_size_mul(depth, whole.sizes[1]);
  MlirValue mixed = apply(b, "matmul", FR_VALUES(factors, fr_with_shape(b, weights, &shape)));
  shape = (fr_shape){whole.dtype, whole.device, 3, {fr_size_of(4), depth, whole.sizes[1]}};
  return fr_with_shape(b, mixed, &shape);
}

static MlirValue transform_output(fr_builder *b, MlirValue m) {
  fr_size one = fr_size_of(1);
  MlirValue ends = take(b, m, PART, 0, 3, fr_size_of(2)), second = take(b, m, PART, 1, 1, one);
  MlirValue third = take(b, m, PART, 2, 1, one);
  third = apply(b, "multiply", FR_VALUES(third, by_part(b, 2, (float[]){1, -1})));
  MlirValue y = apply(b, "add", FR_VALUES(ends, second));
  y = apply(b, "add", FR_VALUES(y, third));
  fr_shape from = fr_shape_of(y);
  fr_size rows = fr_size_add(from.sizes[PAIR], from.sizes[PAIR]);
  fr_shape shape = {from.dtype,
                    from.device,
                    RANK - 1,
                    {from.sizes[BATCH], rows, from.sizes[COLUMN], from.sizes[CHANNEL]}};
  return fr_with_shape(b, y, &shape);
}

MlirValue fr_winograd(fr_builder *b, const fr_convolution_match *c, MlirValue x,
                      MlirValue weights) {
  fr_size rows = c->whole.sizes[2];
  if (rows.constant % 2)
    x = with_spare_row(b, x);
  x = transform_input(b, x, fr_size_of((rows.constant + 1) / 2));
  x = fr_rows_of_windows(b, c, x, 1);
  weights = transform_weights(b, weights);
  MlirValue y = transform_output(b, apply(b, "matmul", FR_VALUES(x, weights)));
  return rows.constant % 2 ? take(b, y, PAIR, 0, 1, rows) : y;
}
