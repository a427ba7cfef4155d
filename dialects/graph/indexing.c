// Reading and writing at positions that tensors hold.
#include "dialects/graph/ops.h"

#include <string.h>

// The sizes of x[..., i0, i1, ...], where the indices are the operands from `first`.
static bool infer_selection(fr_inference *inf, size_t first, fr_shape *out) {
  const fr_shape *x = inf->in;
  size_t axis, count = inf->in_count - first;
  if (!fr_infer_axis(inf, &axis))
    return false;
  if (!count || axis + count > x->rank)
    return fr_reject(inf, FR_CODE_SHAPE, "needs 1 to %zu index tensors from axis %zu, not %zu",
                     x->rank - axis, axis, count);

  fr_shape indices = {0};
  for (size_t i = first; i < inf->in_count; i++) {
    if (!fr_dtype_is(inf->in[i].dtype, FR_KIND_INTEGER))
      return fr_reject(inf, FR_CODE_DTYPE, "indices must be integers, not %s",
                       fr_dtype_name(inf->in[i].dtype));
    if (!fr_broadcast_with(inf, &indices, &inf->in[i]))
      return false;
  }
  *out = *x;
  out->rank = x->rank - count + indices.rank;
  if (out->rank > FR_MAX_RANK)
    return fr_reject(inf, FR_CODE_SHAPE, "the selection has more than %d axes", FR_MAX_RANK);
  memcpy(out->sizes + axis, indices.sizes, indices.rank * sizeof(fr_size));
  memcpy(out->sizes + axis + indices.rank, x->sizes + axis + count,
         (x->rank - axis - count) * sizeof(fr_size));
  const char *problem = fr_shape_problem(inf->context, out);
  return !problem || fr_reject(inf, FR_CODE_SHAPE, "%s", problem);
}

static bool infer_gather(fr_inference *inf) { return infer_selection(inf, 1, inf->out); }

static bool infer_scatter(fr_inference *inf) {
  const fr_shape *x = &inf->in[0], *updates = &inf->in[1];
  const char *mode = fr_string_of_attr(fr_infer_attr(inf, "mode"));
  bool adds = strcmp(mode, "add") == 0;
  if (!adds && strcmp(mode, "set") != 0)
    return fr_reject(inf, FR_CODE_ARGUMENT, "'mode' must be set or add");
  if (adds && x->dtype == FR_BOOL)
    return fr_reject(inf, FR_CODE_DTYPE, "cannot add to bool");
  if (updates->dtype != x->dtype)
    return fr_reject(inf, FR_CODE_DTYPE, "the updates are %s, but the tensor is %s",
                     fr_dtype_name(updates->dtype), fr_dtype_name(x->dtype));
  fr_shape selection;
  *inf->out = *x;
  return infer_selection(inf, 2, &selection) && fr_broadcast_to(inf, updates, &selection);
}

static const fr_op_def ops[] = {
    {.name = "gather",
     .summary = "Indexes consecutive axes with tensors, which broadcast together.",
     .operands = "x, indices...",
     .results = "result",
     .attributes = "axis: int",
     .traits = FR_MAY_FAIL,
     FR_GRAPH_RULE(infer_gather)},
    {.name = "scatter",
     .summary = "A copy in which the elements that gather would read are set or added to.",
     .operands = "x, updates, indices...",
     .results = "result",
     .attributes = "axis: int, mode: keyword",
     .traits = FR_MAY_FAIL,
     FR_GRAPH_RULE(infer_scatter)},
};

const fr_op_table fr_indexing_ops = FR_OP_TABLE(ops);
