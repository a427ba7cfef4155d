// graph-channels-last: give the CPU's convolutions the layout that its tiles read in place.
//
// In:  what --graph-simplify leaves.
// Out: a convolution with constant weights and one group is a product of the input's windows,
//      with the channels last, and the weights, which are then packed once. The ops after it keep
//      that order of axes for as long as they can, so that nothing is transposed between layers.
#include "lib/passes/graph/convolutions.h"

enum { FEWEST_OUTPUTS = 16 }; // fewer would leave lanes empty, so the positions run along them

static bool has_sizes(MlirValue value, size_t rank, const fr_size *sizes) {
  fr_shape shape = fr_shape_of(value);
  for (size_t i = 0; i < rank; i++)
    if (shape.rank != rank || !fr_size_same(shape.sizes[i], sizes[i]))
      return false;
  return true;
}

// weights [1, outputs, depth] @ columns [batch, 1, depth, positions], as the front end writes it.
static bool match(MlirOperation product, fr_convolution_match *c) {
  MlirOperation turn = fr_producer(product, 1);
  turn = fr_op_is(turn, "graph.reshape") ? fr_producer(turn, 0) : turn;
  if (!fr_op_is(turn, "graph.transpose") || !fr_op_is(fr_producer(turn, 0), "graph.windows"))
    return false;
  *c = (fr_convolution_match){.product = product, .windows = fr_producer(turn, 0)};
  c->whole = fr_shape_of(fr_result(c->windows, 0));
  size_t count = c->count = fr_graph_int_count(c->windows, "axes");
  bool matches = c->whole.rank == 2 + 2 * count && count && c->whole.device.kind == FR_DEVICE_CPU &&
                 fr_dtype_is(c->whole.dtype, FR_KIND_FLOAT);
  for (size_t i = 0; matches && i < c->whole.rank; i++) {
    size_t expected = i < 2 ? i : i < 2 + count ? i + count : i - count;
    matches = fr_graph_int_at(turn, "permutation", i) == (int64_t)expected &&
              (i >= count || fr_graph_int_at(c->windows, "axes", i) == (int64_t)i + 2);
  }
  if (!matches)
    return false;
  const fr_size *sizes = c->whole.sizes, one = fr_size_of(1);
  c->depth = fr_size_mul(sizes[1], fr_size_product(sizes + 2 + count, count));
  c->outputs = fr_shape_of(fr_operand(product, 0)).sizes[1];
  return has_sizes(fr_operand(product, 0), 3, (fr_size[]){one, c->outputs, c->depth}) &&
         has_sizes(fr_operand(product, 1), 4,
                   (fr_size[]){sizes[0], one, c->depth, fr_size_product(sizes + 2, count)}) &&
         fr_size_is_constant(c->depth) && c->depth.constant > 0 &&
         fr_size_is_constant(c->outputs) && c->outputs.constant >= FEWEST_OUTPUTS;
}

// The order that takes axis `from` to `to`, and keeps that of the others.
static const int64_t *moving(int64_t *order, size_t rank, size_t from, size_t to) {
  for (size_t i = 0, other = 0; i < rank; i++) {
    other += i != to && other == from;
    order[i] = (int64_t)(i == to ? from : other++);
  }
  return order;
}

MlirValue fr_rows_of_windows(fr_builder *b, const fr_convolution_match *c, MlirValue x,
                             size_t first) {
  fr_shape shape = fr_shape_of(x);
  size_t count = c->count - first, channels = shape.rank - 1;
  int64_t order[FR_MAX_RANK] = {0}, axes[FR_MAX_RANK] = {0};
  int64_t strides[FR_MAX_RANK] = {0}, dilations[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < count; i++) {
    axes[i] = (int64_t)(channels - count + i);
    strides[i] = fr_graph_int_at(c->windows, "strides", first + i);
    dilations[i] = fr_graph_int_at(c->windows, "dilations", first + i);
    shape.sizes[axes[i]] = c->whole.sizes[2 + first + i];
    shape.sizes[shape.rank++] = c->whole.sizes[2 + c->count + first + i];
  }
  x = fr_emit_with(b, "graph.windows", fr_shape_type(b->context, &shape), FR_VALUES(x),
                   FR_ATTRS({"axes", fr_ints_attr(b->context, axes, count)},
                            {"strides", fr_ints_attr(b->context, strides, count)},
                            {"dilations", fr_ints_attr(b->context, dilations, count)}));
  x = fr_transposed(b, x, moving(order, shape.rank, channels, shape.rank - 1));
  shape.sizes[channels] = fr_size_product(shape.sizes + channels, 1 + count);
  shape.rank = channels + 1;
  return fr_with_shape(b, x, &shape);
}

// [window and channels, outputs]
static MlirValue columns_of_weights(fr_builder *b, const fr_convolution_match *c) {
  fr_shape shape = {c->whole.dtype, c->whole.device, 3, {c->outputs, c->whole.sizes[1]}};
  shape.sizes[2] = fr_size_product(c->whole.sizes + 2 + c->count, c->count);
  MlirValue weights = fr_with_shape(b, fr_operand(c->product, 0), &shape);
  weights = fr_transposed(b, weights, (int64_t[]){2, 1, 0});
  shape = (fr_shape){shape.dtype, shape.device, 2, {c->depth, c->outputs}};
  return fr_with_shape(b, weights, &shape);
}

static void rewrite(fr_layouts *layouts, const fr_convolution_match *c) {
  fr_builder b = fr_builder_before(c->product);
  size_t rank = 2 + c->count;
  int64_t order[FR_MAX_RANK] = {0};
  MlirValue x = fr_transposed(&b, fr_operand(c->windows, 0), moving(order, rank, 1, rank - 1));
  MlirValue weights = columns_of_weights(&b, c), result;
  if (fr_suits_winograd(c)) {
    result = fr_winograd(&b, c, x, weights);
  } else {
    fr_graph_spec factors = {.operands = FR_VALUES(fr_rows_of_windows(&b, c, x, 0), weights)};
    result = fr_result(fr_graph_build(&b, "matmul", factors, NULL), 0);
  }
  result = fr_transposed_later(layouts, &b, result, moving(order, rank, rank - 1, 1));
  fr_shape original = fr_shape_of(fr_result(c->product, 0));
  fr_replace(&b, c->product, FR_VALUES(fr_with_shape(&b, result, &original)));
}

// The front end's reshape after a product undoes that of `rewrite`.
static void merge_reshapes(MlirOperation op) {
  if (!fr_op_is(op, "graph.reshape") || !fr_op_is(fr_producer(op, 0), "graph.reshape"))
    return;
  mlirOperationSetOperand(op, 0, fr_operand(fr_producer(op, 0), 0));
}

static bool rewrite_convolutions(fr_layouts *layouts, MlirBlock block) {
  fr_map constant = {0};
  bool changed = false;
  FR_FOR_EACH_OP(op, block) {
    bool is_constant = fr_operand_count(op)
                           ? !mlirOperationGetNumRegions(op)
                           : fr_op_is(op, "graph.weight") || fr_op_is(op, "graph.constant");
    for (size_t i = 0; is_constant && i < fr_operand_count(op); i++)
      is_constant = fr_map_get(&constant, fr_operand(op, i).ptr);
    fr_convolution_match c;
    if (is_constant && fr_result_count(op) == 1) {
      fr_map_put(&layouts->arena, &constant, fr_result(op, 0).ptr, op.ptr);
    } else if (fr_op_is(op, "graph.matmul") && fr_map_get(&constant, fr_operand(op, 0).ptr) &&
               match(op, &c)) {
      rewrite(layouts, &c);
      changed = true;
    }
  }
  return changed;
}

static bool run(MlirOperation module, const fr_options *options) {
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    if (!fr_option_bool(options, "fuse") || !fr_is_graph_function(function) ||
        !fr_body(function, 0).ptr)
      continue;
    fr_layouts layouts = {0};
    if (rewrite_convolutions(&layouts, fr_body(function, 0))) {
      FR_FOR_EACH_OP(op, fr_body(function, 0)) {
        merge_reshapes(op);
        fr_put_off_transpose(&layouts, op);
      }
      fr_fold_function(function);
    }
    fr_arena_release(&layouts.arena);
  }
  return true;
}

const fr_pass_def fr_graph_channels_last = {
    .flag = "graph-channels-last",
    .summary = "Run the CPU's convolutions, and the ops between them, with the channels last",
    .depends = "graph",
    .options =
        (const fr_option_def[]){{"fuse", "If false, do nothing", FR_OPTION_BOOL, "true"}, {0}},
    .run = run,
};
