#include "lib/runtime/copy_axes.h"

#include "lib/runtime/tensor.h"

int fr_copy_axes(const fr_tensor *destination, const fr_tensor *source,
                 fr_copy_axis axes[FR_MAX_RANK]) {
  int64_t to[FR_MAX_RANK];
  int64_t from[FR_MAX_RANK];
  fr_tensor_strides(destination, to);
  fr_tensor_strides(source, from);
  int count = 0;
  for (int i = source->rank - 1; i >= 0; i--) {
    if (source->sizes[i] == 1)
      continue;
    fr_copy_axis *inner = count ? &axes[count - 1] : NULL;
    if (inner && to[i] == inner->to * inner->size && from[i] == inner->from * inner->size)
      inner->size *= source->sizes[i];
    else
      axes[count++] = (fr_copy_axis){source->sizes[i], to[i], from[i]};
  }
  return count;
}
