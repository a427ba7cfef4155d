// What the fuzz targets share.
#ifndef FERRULE_TEST_FUZZ_H
#define FERRULE_TEST_FUZZ_H

#include "ferrule/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(readability-identifier-naming)
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds, const char *what) {
  if (holds)
    return;
  fprintf(stderr, "this does not hold: %s\n", what);
  abort();
}

// Takes `status`. A refusal has words, and does not blame Ferrule.
static inline bool accepted(fr_status status) {
  if (!status)
    return true;
  require(*fr_status_message(status), "an error has a message");
  require(fr_status_code(status) != FR_CODE_INTERNAL, fr_status_message(status));
  fr_status_destroy(status);
  return false;
}

// A copy with nothing readable around it.
static inline fr_buffer *exact_copy(const void *data, size_t size) {
  void *copy = memcpy(malloc(size), data, size);
  fr_buffer *buffer;
  require(accepted(fr_buffer_wrap((fr_device_ref){0}, copy, size, free, copy, &buffer)), "wrapped");
  return buffer;
}

// Every element of a tensor that was read lies inside its buffer.
static inline void require_inside_buffer(const fr_tensor *tensor) {
  __int128 span = (__int128)fr_dtype_size(tensor->dtype);
  for (int32_t i = 0; i < tensor->rank; i++)
    if (tensor->sizes[i] == 0)
      return;
  for (int32_t i = 0; i < tensor->rank; i++)
    span = tensor->strided ? span + ((__int128)(tensor->sizes[i] - 1) * tensor->strides[i])
                           : span * tensor->sizes[i];
  ptrdiff_t start = (char *)tensor->data - (char *)fr_buffer_data(tensor->buffer);
  require(start >= 0 && span > 0 && start + span <= (__int128)fr_buffer_size(tensor->buffer),
          "a tensor lies inside its buffer");
}

#endif
