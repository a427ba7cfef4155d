// What a NumPy index selects, as the steps that reach it: a slice, a reshape that adds and drops
// axes of size 1, and then, if there are index tensors, a transpose and a gather.
#ifndef FERRULE_FRONTEND_SELECTION_H
#define FERRULE_FRONTEND_SELECTION_H

#include "lib/frontend/graph_state.h"

typedef struct fr_selection {
  fr_size starts[FR_MAX_RANK];
  int64_t steps[FR_MAX_RANK];
  fr_shape window; // the slice
  bool whole;      // the slice is the tensor itself
  fr_shape view;   // after the reshape

  int64_t permutation[FR_MAX_RANK];
  size_t axis; // the first that the tensors index, after the transpose
  MlirValue tensors[FR_MAX_RANK];
  size_t tensor_count;
} fr_selection;

// Builds the checks and the index tensors. `update` is the shape of what is assigned, or NULL.
bool fr_select_indices(fr_graph *g, const fr_shape *x, const fr_index *indices, size_t count,
                       const fr_shape *update, fr_selection *out);
// The mask, if `indices` is just one, of rank 1 or more, and fits `x`; else null.
MlirValue fr_sole_mask(fr_graph *g, const fr_shape *x, const fr_index *indices, size_t count);

#endif
