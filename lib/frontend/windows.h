// What convolution and pooling share.
#ifndef FERRULE_FRONTEND_WINDOWS_H
#define FERRULE_FRONTEND_WINDOWS_H

#include "ferrule/windows.h"
#include "lib/frontend/graph_state.h"

// Windows over some axes, taken apart.
typedef struct fr_sliding {
  size_t count;
  int64_t axes[FR_MAX_RANK], strides[FR_MAX_RANK], dilations[FR_MAX_RANK];
  fr_size sizes[FR_MAX_RANK], before[FR_MAX_RANK], after[FR_MAX_RANK];
} fr_sliding;

// Over the last axes of a tensor of `rank`.
bool fr_read_windows(fr_graph *g, const fr_window *windows, size_t count, size_t rank,
                     fr_sliding *out);
// From the first element of a window to its last.
fr_size fr_window_span(const fr_sliding *sliding, size_t index);
// A number as a scalar with the dtype and the device of `like`.
MlirValue fr_number_like(fr_graph *g, fr_size number, MlirValue like);
MlirValue fr_pad_for_windows(fr_graph *g, MlirValue x, const fr_sliding *sliding, MlirValue fill);
// Of a tensor that is padded already.
MlirValue fr_add_windows(fr_graph *g, MlirValue x, const fr_sliding *sliding);
// Reduces the last `count` axes with graph.`name`.
MlirValue fr_reduce_last(fr_graph *g, const char *name, MlirValue x, size_t count);

#endif
