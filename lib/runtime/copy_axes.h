// The loops of a copy between two strided tensors.
#ifndef FERRULE_RUNTIME_COPY_AXES_H
#define FERRULE_RUNTIME_COPY_AXES_H

#include "ferrule/runtime.h"

typedef struct fr_copy_axis {
  int64_t size, to, from; // the strides are in bytes
} fr_copy_axis;

// Innermost first, with neighbours merged where both sides allow and no axis of size 1. Returns
// their number.
int fr_copy_axes(const fr_tensor *destination, const fr_tensor *source,
                 fr_copy_axis axes[FR_MAX_RANK]);

#endif
