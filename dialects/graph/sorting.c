// Sorting gives positions; a gather turns them into values.
#include "dialects/graph/ops.h"

static bool infer_argsort(fr_inference *inf) {
  const fr_shape *x = inf->in;
  if (!x->rank)
    return fr_reject(inf, FR_CODE_SHAPE, "a scalar has no axis to sort");
  size_t last = x->rank - 1;
  fr_size kept = inf->out->rank == x->rank ? inf->out->sizes[last] : FR_SIZE_UNKNOWN;
  *inf->out = *x;
  inf->out->dtype = FR_INT64;
  if (!fr_size_is_known(kept))
    return true;
  inf->out->sizes[last] = kept;
  return fr_require_le(inf, FR_CODE_SHAPE, fr_size_of(0), kept, "cannot keep {1} elements") &&
         fr_require_le(inf, FR_CODE_SHAPE, kept, x->sizes[last], "cannot keep {0} of {1} elements");
}

static const fr_op_def ops[] = {
    {.name = "argsort",
     .summary = "The first positions along the last axis in sorted order, which keeps ties as they "
                "were.",
     .operands = "x",
     .results = "result",
     .attributes = "descending?: unit",
     .traits = FR_PURE,
     FR_GRAPH_RULE(infer_argsort)},
};

const fr_op_table fr_sorting_ops = FR_OP_TABLE(ops);
