#include "lib/runtime/buffer.h"

#include "lib/runtime/driver.h"

#include <stdlib.h>
#include <sys/mman.h>

fr_status fr_buffer_create(fr_device_ref device, size_t bytes, fr_buffer **out) {
  *out = NULL;
  const fr_driver *driver;
  FR_TRY(fr_driver_find(device, &driver));
  return driver->allocate(device, bytes, FR_LIFETIME_SHORT, out);
}

fr_status fr_buffer_wrap(fr_device_ref device, void *data, size_t bytes,
                         void (*release)(void *context), void *context, fr_buffer **out) {
  *out = NULL;
  const fr_driver *driver;
  FR_TRY(fr_driver_find(device, &driver));
  return driver->wrap(device, data, bytes, release, context, out);
}

static void unmap(void *context) {
  const fr_buffer *buffer = context;
  munmap(buffer->data, buffer->size);
}

fr_status fr_buffer_adopt_mapping(void *data, size_t size, fr_buffer **out) {
  fr_status status = fr_buffer_wrap(FR_HOST, data, size, unmap, NULL, out);
  if (*out)
    (*out)->context = *out;
  else
    munmap(data, size);
  return status;
}

fr_buffer *fr_buffer_retain(fr_buffer *buffer) {
  if (buffer)
    atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
  return buffer;
}

void fr_buffer_release(fr_buffer *buffer) {
  if (!buffer)
    return;
  // The only owner has nobody to race with, and skips the locked instruction.
  if (atomic_load_explicit(&buffer->references, memory_order_acquire) != 1 &&
      atomic_fetch_sub_explicit(&buffer->references, 1, memory_order_acq_rel) != 1)
    return;
  if (buffer->release)
    buffer->release(buffer->context);
  free(buffer);
}

void *fr_buffer_data(const fr_buffer *buffer) { return buffer->data; }

size_t fr_buffer_size(const fr_buffer *buffer) { return buffer->size; }
