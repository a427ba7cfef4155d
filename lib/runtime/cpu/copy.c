#include "lib/runtime/cpu/copy.h"

#include "lib/runtime/copy_axes.h"
#include "lib/runtime/tensor.h"

#include <stdlib.h>
#include <string.h>

// Columns of a transposing copy that are done together, so that their cache lines stay in L1.
enum { STRIP = 32 };

typedef fr_copy_axis axis;

// Innermost first, and at least two.
typedef struct loop_nest {
  axis axes[FR_MAX_RANK];
  int count;
  int64_t element;
  bool transposes;
} loop_nest;

// Inlined so that the memcpy becomes one load and one store.
__attribute__((always_inline)) static inline void copy_elements(char *to, const char *from,
                                                                axis row, size_t element) {
  for (int64_t i = 0; i < row.size; i++)
    memcpy(to + (i * row.to), from + (i * row.from), element);
}

static void copy_row(char *to, const char *from, axis row, int64_t element) {
  if (row.to == element && row.from == element)
    memcpy(to, from, (size_t)(row.size * element));
  else if (element == 1)
    copy_elements(to, from, row, 1);
  else if (element == 2)
    copy_elements(to, from, row, 2);
  else if (element == 4)
    copy_elements(to, from, row, 4);
  else
    copy_elements(to, from, row, 8);
}

static void copy_plane(const loop_nest *nest, char *to, const char *from) {
  axis columns = nest->axes[0];
  axis rows = nest->axes[1];
  int64_t width = nest->transposes ? STRIP : columns.size;
  for (int64_t start = 0; start < columns.size; start += width) {
    axis strip = columns;
    strip.size = columns.size - start < width ? columns.size - start : width;
    for (int64_t i = 0; i < rows.size; i++)
      copy_row(to + (i * rows.to) + (start * columns.to),
               from + (i * rows.from) + (start * columns.from), strip, nest->element);
  }
}

static void copy_axes(const loop_nest *nest, int outermost, char *to, const char *from) {
  if (outermost == 1) {
    copy_plane(nest, to, from);
    return;
  }
  axis outer = nest->axes[outermost];
  for (int64_t i = 0; i < outer.size; i++)
    copy_axes(nest, outermost - 1, to + (i * outer.to), from + (i * outer.from));
}

// Moves the axis along which either side is densest next to the innermost.
static void find_transposition(loop_nest *nest) {
  for (int i = 1; i < nest->count; i++) {
    axis candidate = nest->axes[i];
    if ((llabs(candidate.from) == nest->element && llabs(nest->axes[0].from) > nest->element) ||
        (llabs(candidate.to) == nest->element && llabs(nest->axes[0].to) > nest->element)) {
      nest->axes[i] = nest->axes[1];
      nest->axes[1] = candidate;
      nest->transposes = true;
      return;
    }
  }
}

fr_status fr_cpu_copy(const fr_tensor *destination, const fr_tensor *source) {
  if (fr_tensor_bytes(source) == 0)
    return FR_OK;
  loop_nest nest = {.element = (int64_t)fr_dtype_size(source->dtype)};
  nest.count = fr_copy_axes(destination, source, nest.axes);
  find_transposition(&nest);
  while (nest.count < 2)
    nest.axes[nest.count++] = (axis){1, 0, 0};
  copy_axes(&nest, nest.count - 1, destination->data, source->data);
  return FR_OK;
}
