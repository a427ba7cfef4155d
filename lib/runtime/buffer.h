// The inside of a buffer, for the drivers that make them.
#ifndef FERRULE_RUNTIME_BUFFER_H
#define FERRULE_RUNTIME_BUFFER_H

#include "ferrule/runtime.h"
#include "lib/runtime/bytes.h"

#include <stdatomic.h>

#define FR_HOST ((fr_device_ref){FR_DEVICE_CPU, 0})

// Comes from malloc, and is freed after `release`, if any, has run.
struct fr_buffer {
  atomic_size_t references;
  void *data;
  size_t size;
  void (*release)(void *context);
  void *context;
  bool maps_file;
};

// Takes a mapping, even on failure.
fr_status fr_buffer_adopt_mapping(void *data, size_t size, fr_buffer **out);

static inline fr_bytes fr_buffer_bytes(const fr_buffer *buffer) {
  return (fr_bytes){buffer->data, buffer->size};
}

#endif
