// Whether valid tensors share memory.
#ifndef FERRULE_RUNTIME_OVERLAP_H
#define FERRULE_RUNTIME_OVERLAP_H

#include "ferrule/runtime.h"

// The addresses [begin, end) that hold all of a tensor; all zero for an empty one.
typedef struct fr_extent {
  uintptr_t begin, end;
} fr_extent;

fr_extent fr_tensor_extent(const fr_tensor *tensor);

static inline bool fr_extents_meet(fr_extent a, fr_extent b) {
  return a.begin < b.end && b.begin < a.end;
}

// Exact for interleaved views, such as two columns of one matrix. The problem is NP-hard, so
// strides that defeat a bounded search count as overlapping.
bool fr_tensors_overlap(const fr_tensor *a, const fr_tensor *b);
// False for whatever slicing, transposing and reshaping make of dense memory.
bool fr_tensor_overlaps_itself(const fr_tensor *tensor);

#endif
