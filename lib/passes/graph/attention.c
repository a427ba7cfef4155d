// graph-find-attention: recognise attention from its composition.
//
// In:  what --graph-simplify leaves.
// Out: a product whose left factor is a softmax of scores that come from another
//      product is a graph.softmax_matmul. Fusion then stores neither the scores nor the weights.
//      On a GPU it needs half floats or few queries: plain products serve the rest better.
#include "dialects/graph/constants.h"
#include "dialects/graph/inference.h"
#include "lib/passes/graph/passes.h"

#include <math.h>

enum { WIDEST_HEAD = 512, LONGEST_CHAIN = 16, WIDEST_TILED_HEAD = 256, MOST_UNTILED_QUERIES = 7 };

typedef struct softmax {
  MlirValue scores;
  bool guards_peak, guards_total; // against a row that is all -inf
} softmax;

static size_t use_count(MlirValue value) {
  size_t count = 0;
  FR_FOR_EACH_USE(use, value) { count++; }
  return count;
}

// The op that gives `value`, if it has that name and `value` that many uses; 0 allows any number.
static MlirOperation made_by(MlirValue value, const char *name, size_t uses) {
  MlirOperation op = fr_definer(value);
  return fr_op_is(op, name) && (!uses || use_count(value) == uses) ? op : (MlirOperation){0};
}

static bool is_filled_with(MlirValue value, double number) {
  MlirAttribute element = fr_splat_of(value);
  return element.ptr && mlirAttributeIsAFloat(element) &&
         mlirFloatAttrGetValueDouble(element) == number;
}

static bool tests_for(MlirValue condition, MlirValue x, double number) {
  MlirOperation test = fr_definer(condition);
  if (fr_op_is(test, "graph.equal"))
    return fr_operand(test, 0).ptr == x.ptr && is_filled_with(fr_operand(test, 1), number);
  return isinf(number) && fr_op_is(test, "graph.isinf") && fr_operand(test, 0).ptr == x.ptr;
}

// Looks through where(x == special, stand_in, x), and says whether that is there.
static bool skip_guard(MlirValue *value, double special, double stand_in) {
  MlirOperation choice = made_by(*value, "graph.where", 0);
  if (!choice.ptr || !is_filled_with(fr_operand(choice, 1), stand_in) ||
      !tests_for(fr_operand(choice, 0), fr_operand(choice, 2), special))
    return false;
  *value = fr_operand(choice, 2);
  return true;
}

// Whether `kept` is that reduction of each row of `rows`, with the axis kept.
static bool reduces_rows(MlirValue kept, const char *name, MlirValue rows) {
  fr_shape shape = fr_shape_of(rows);
  shape.sizes[shape.rank - 1] = fr_size_of(1);
  MlirOperation reshape = made_by(kept, "graph.reshape", 0);
  MlirOperation op = reshape.ptr ? made_by(fr_operand(reshape, 0), name, 1) : reshape;
  return op.ptr && fr_operand(op, 0).ptr == rows.ptr && fr_graph_int_count(op, "axes") == 1 &&
         fr_graph_int_at(op, "axes", 0) == (int64_t)shape.rank - 1 &&
         mlirTypeEqual(fr_type(kept), fr_shape_type(mlirValueGetContext(kept), &shape));
}

// Null unless `weights` is x / total or x * (1 / total).
static MlirValue divisor_of(MlirValue weights) {
  if (made_by(weights, "graph.divide", 1).ptr)
    return fr_operand(fr_definer(weights), 1);
  MlirOperation product = made_by(weights, "graph.multiply", 1);
  MlirOperation inverse =
      product.ptr ? made_by(fr_operand(product, 1), "graph.divide", 1) : product;
  return inverse.ptr && is_filled_with(fr_operand(inverse, 0), 1) ? fr_operand(inverse, 1)
                                                                  : (MlirValue){0};
}

static bool match_softmax(MlirValue weights, softmax *out) {
  MlirValue total = divisor_of(weights);
  if (!total.ptr || use_count(total) != 1)
    return false;
  MlirValue powers = fr_operand(fr_definer(weights), 0);
  MlirOperation power = made_by(powers, "graph.exp", 2);
  MlirOperation shift = power.ptr ? made_by(fr_operand(power, 0), "graph.subtract", 1) : power;
  if (!shift.ptr || fr_shape_of(powers).rank < 2)
    return false;
  MlirValue peak = fr_operand(shift, 1);
  out->scores = fr_operand(shift, 0);
  out->guards_total = skip_guard(&total, 0, 1);
  out->guards_peak = skip_guard(&peak, -INFINITY, 0);
  return mlirTypeEqual(fr_type(out->scores), fr_type(weights)) && use_count(out->scores) == 2 &&
         use_count(total) == 1U + out->guards_total && reduces_rows(total, "graph.sum", powers) &&
         reduces_rows(peak, "graph.max", out->scores);
}

static bool is_head(fr_size width) {
  return fr_size_is_constant(width) && width.constant > 1 && width.constant <= WIDEST_HEAD;
}

static bool has_same_matrices(MlirValue x, MlirValue y) {
  fr_shape one = fr_shape_of(x), other = fr_shape_of(y);
  return one.rank >= 2 && other.rank >= 2 &&
         fr_size_same(one.sizes[one.rank - 1], other.sizes[other.rank - 1]) &&
         fr_size_same(one.sizes[one.rank - 2], other.sizes[other.rank - 2]);
}

// Null if there is none.
static MlirOperation product_behind(MlirValue scores, int depth) {
  MlirOperation op = fr_definer(scores);
  if (fr_op_is(op, "graph.matmul")) {
    fr_shape queries = fr_shape_of(fr_operand(op, 0));
    return is_head(queries.sizes[queries.rank - 1]) ? op : (MlirOperation){0};
  }
  MlirOperation found = {0};
  if (!depth || !op.ptr || !(fr_graph_is_elementwise(op) || fr_op_is(op, "graph.reshape")))
    return found;
  for (size_t i = 0; !found.ptr && i < fr_operand_count(op); i++)
    if (use_count(fr_operand(op, i)) == 1 && has_same_matrices(fr_operand(op, i), scores))
      found = product_behind(fr_operand(op, i), depth - 1);
  return found;
}

static fr_dtype dtype_before_widening(MlirValue x) {
  static const char *const views[] = {"graph.reshape", "graph.transpose", "graph.slice",
                                      "graph.broadcast"};
  MlirOperation op = fr_definer(x);
  for (size_t i = 0; i < FR_COUNT(views); i++)
    if (fr_op_is(op, views[i]))
      return dtype_before_widening(fr_operand(op, 0));
  return fr_shape_of(fr_op_is(op, "graph.cast") ? fr_operand(op, 0) : x).dtype;
}

static bool suits_gpu(MlirOperation first, MlirOperation second) {
  fr_shape queries = fr_shape_of(fr_operand(first, 0)), values = fr_shape_of(fr_operand(second, 1));
  fr_size count = queries.sizes[queries.rank - 2];
  if (fr_size_is_constant(count) && count.constant <= MOST_UNTILED_QUERIES)
    return true;
  fr_dtype dtype = dtype_before_widening(fr_operand(second, 1));
  return fr_dtype_is_half(dtype) && values.dtype == FR_FLOAT32 &&
         dtype_before_widening(fr_operand(first, 0)) == dtype &&
         dtype_before_widening(fr_operand(first, 1)) == dtype &&
         queries.sizes[queries.rank - 1].constant <= WIDEST_TILED_HEAD &&
         values.sizes[values.rank - 1].constant <= WIDEST_TILED_HEAD;
}

static bool rewrite(MlirOperation product, bool offloads) {
  MlirValue factor = fr_operand(product, 0), weights = factor;
  MlirOperation reshape = made_by(factor, "graph.reshape", 1);
  if (reshape.ptr && has_same_matrices(factor, fr_operand(reshape, 0)))
    weights = fr_operand(reshape, 0);
  fr_shape result = fr_shape_of(fr_result(product, 0));
  softmax found;
  if (!is_head(result.sizes[result.rank - 1]) || !match_softmax(weights, &found))
    return false;
  MlirOperation first = product_behind(found.scores, LONGEST_CHAIN);
  if (!first.ptr ||
      ((offloads || result.device.kind != FR_DEVICE_CPU) && !suits_gpu(first, product)))
    return false;
  fr_builder b = fr_builder_before(product);
  if (weights.ptr != factor.ptr)
    found.scores = fr_emit(&b, "graph.reshape", fr_type(factor), FR_VALUES(found.scores));
  MlirAttribute or_zero =
      found.guards_peak && found.guards_total ? mlirUnitAttrGet(b.context) : mlirAttributeGetNull();
  MlirValue mixed =
      fr_emit_with(&b, "graph.softmax_matmul", fr_type(fr_result(product, 0)),
                   FR_VALUES(found.scores, fr_operand(product, 1)), FR_ATTRS({"or_zero", or_zero}));
  fr_replace(&b, product, FR_VALUES(mixed));
  return true;
}

static bool run(MlirOperation module, const fr_options *options) {
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    if (!fr_option_bool(options, "fuse") || !fr_is_graph_function(function) ||
        !fr_body(function, 0).ptr)
      continue;
    bool changed = false;
    FR_FOR_EACH_OP(op, fr_body(function, 0)) {
      changed |= fr_op_is(op, "graph.matmul") && rewrite(op, fr_option_bool(options, "offload"));
    }
    if (changed)
      fr_fold_function(function);
  }
  return true;
}

const fr_pass_def fr_graph_find_attention = {
    .flag = "graph-find-attention",
    .summary = "Recognise attention, so that it becomes one kernel",
    .depends = "graph",
    .options = (const fr_option_def[]){{"fuse", "If false, do nothing", FR_OPTION_BOOL, "true"},
                                       {"offload", "Everything will be put on a GPU",
                                        FR_OPTION_BOOL, "false"},
                                       {0}},
    .run = run,
};
