// Sorting along any axis.
#include "lib/frontend/graph_state.h"

fr_status fr_graph_argsort(fr_graph *g, fr_value x, int64_t axis, bool descending,
                           const fr_dim *kept, fr_value *out) {
  fr_call_begin(g, "argsort");
  MlirValue value = fr_read_tensor(g, x);
  size_t rank = fr_shape_or_scalar(value).rank, along = fr_read_axis(g, axis, rank);
  fr_size count = kept ? fr_read_size(g, *kept) : FR_SIZE_UNKNOWN;
  if (g->error)
    return fr_call_return(g, value, out);

  int64_t swap[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < rank; i++)
    swap[i] = (int64_t)(i == along ? rank - 1 : i == rank - 1 ? along : i);
  value = fr_permute(g, value, swap);
  fr_shape result = fr_shape_of(value);
  result.dtype = FR_INT64;
  result.sizes[rank - 1] = count;
  MlirAttribute order = descending ? mlirUnitAttrGet(g->context) : (MlirAttribute){0};
  value = fr_add(g, "argsort", FR_VALUES(value), FR_ATTRS({"descending", order}), &result);
  return fr_call_return(g, fr_permute(g, value, swap), out);
}
