// Ops that combine the elements along axes: reductions, the running sum and matmul.
#include "dialects/graph/ops.h"

#include <inttypes.h>

static bool drop_axes(fr_inference *inf, bool needs_an_element) {
  MlirAttribute axes = fr_infer_attr(inf, "axes");
  const fr_shape *x = inf->in;
  bool reduced[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < fr_ints_count(axes); i++) {
    int64_t axis = fr_ints_at(axes, i);
    if ((size_t)axis >= x->rank)
      return fr_reject(inf, FR_CODE_SHAPE, "axis %" PRId64 " is out of range for rank %zu", axis,
                       x->rank);
    if (i && axis <= fr_ints_at(axes, i - 1))
      return fr_reject(inf, FR_CODE_SHAPE, "'axes' must be sorted and distinct");
    if (needs_an_element &&
        !fr_require_le(inf, FR_CODE_SHAPE, fr_size_of(1), x->sizes[axis],
                       "axis %" PRId64 " is empty, so there is no answer", axis))
      return false;
    reduced[axis] = true;
  }
  *inf->out = (fr_shape){.dtype = x->dtype};
  for (size_t axis = 0; axis < x->rank; axis++)
    if (!reduced[axis])
      inf->out->sizes[inf->out->rank++] = x->sizes[axis];
  return true;
}

static bool infer_total(fr_inference *inf) { return drop_axes(inf, false); }

// On bool these are any and all, which have an answer for no elements.
static bool infer_extreme(fr_inference *inf) {
  return drop_axes(inf, inf->in->dtype != FR_BOOL && !fr_infer_attr(inf, "or_lowest").ptr);
}

static bool infer_position(fr_inference *inf) {
  if (!drop_axes(inf, true))
    return false;
  inf->out->dtype = FR_INT64;
  return true;
}

static fr_folded fold_reduction(MlirOperation op, const MlirAttribute *constants) {
  (void)constants;
  return fr_graph_int_count(op, "axes") ? (fr_folded){0} : fr_fold_to(op, fr_operand(op, 0));
}

static bool infer_cumulative(fr_inference *inf) {
  size_t axis;
  *inf->out = inf->in[0];
  return fr_infer_axis(inf, &axis);
}

static bool infer_matmul(fr_inference *inf) {
  fr_shape lhs = inf->in[0], rhs = inf->in[1];
  if (lhs.rank < 2 || rhs.rank < 2)
    return fr_reject(inf, FR_CODE_SHAPE, "both operands need at least two axes");
  lhs.rank -= 2;
  rhs.rank -= 2;
  fr_size rows = lhs.sizes[lhs.rank], inner = lhs.sizes[lhs.rank + 1];
  if (!fr_infer_same_dtype(inf, 0) ||
      !fr_require_equal(inf, &inner, rhs.sizes[rhs.rank],
                        "inner sizes differ: lhs has {0} columns, rhs has {1} rows") ||
      !fr_broadcast_with(inf, &lhs, &rhs))
    return false;
  lhs.sizes[lhs.rank++] = rows;
  lhs.sizes[lhs.rank++] = rhs.sizes[rhs.rank + 1];
  *inf->out = lhs;
  return true;
}

#define REDUCTION_WITH(op_name, text, more)                                                        \
  .name = (op_name), .summary = (text), .operands = "x", .results = "result",                      \
  .attributes = "axes: ints" more, .traits = FR_PURE
#define REDUCTION(name, text) REDUCTION_WITH(name, text, "")

static const fr_op_def ops[] = {
    {REDUCTION("sum", "The sum over some axes."), .fold = fold_reduction,
     FR_GRAPH_RULE(infer_total, .accepts = FR_KIND_NUMBER)},
    {REDUCTION("prod", "The product over some axes."), .fold = fold_reduction,
     FR_GRAPH_RULE(infer_total, .accepts = FR_KIND_NUMBER)},
    {REDUCTION_WITH("max", "The greatest element over some axes; on bool, whether any is true.",
                    ", or_lowest?: unit"),
     .fold = fold_reduction, FR_GRAPH_RULE(infer_extreme)},
    {REDUCTION("min", "The least element over some axes; on bool, whether all are true."),
     .fold = fold_reduction, FR_GRAPH_RULE(infer_extreme)},
    {REDUCTION("argmax", "The row-major position of the first NaN or first greatest element."),
     FR_GRAPH_RULE(infer_position)},
    {REDUCTION("argmin", "The row-major position of the first NaN or first least element."),
     FR_GRAPH_RULE(infer_position)},
    {.name = "cumulative_sum",
     .summary = "The running sum along an axis.",
     .operands = "x",
     .results = "result",
     .attributes = "axis: int",
     .traits = FR_PURE,
     FR_GRAPH_RULE(infer_cumulative, .accepts = FR_KIND_NUMBER)},
    {.name = "matmul",
     .summary = "The matrix product over the last two axes; the others broadcast.",
     .operands = "lhs, rhs",
     .results = "result",
     .traits = FR_PURE,
     FR_GRAPH_RULE(infer_matmul, .accepts = FR_KIND_NUMBER)},
    {.name = "softmax_matmul",
     .summary = "The softmax of each row of the scores, times the values. A row that is all -inf "
                "gives NaN or, with `or_zero`, zeros.",
     .operands = "scores, values",
     .results = "result",
     .attributes = "or_zero?: unit",
     .traits = FR_PURE,
     FR_GRAPH_RULE(infer_matmul, .accepts = FR_KIND_FLOAT)},
};

const fr_op_table fr_reduction_ops = FR_OP_TABLE(ops);

bool fr_graph_is_reduction(MlirOperation op) {
  const fr_op_def *def = fr_op_def_of(op);
  for (size_t i = 0; i < FR_COUNT(ops); i++)
    if (def == &ops[i])
      return fr_get_attr(op, "axes").ptr;
  return false;
}
