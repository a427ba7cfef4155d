#include "lib/runtime/format/allocations.h"

#include <stdlib.h>

struct fr_allocation {
  struct fr_allocation *older;
  max_align_t data[];
};

void *fr_allocations_add(fr_allocations *owner, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) ||
      __builtin_add_overflow(bytes, sizeof(struct fr_allocation), &bytes))
    return NULL;
  struct fr_allocation *allocation = calloc(1, bytes);
  if (!allocation)
    return NULL;
  allocation->older = owner->newest;
  owner->newest = allocation;
  return allocation->data;
}

void fr_allocations_release(fr_allocations *owner) {
  while (owner->newest) {
    struct fr_allocation *older = owner->newest->older;
    free(owner->newest);
    owner->newest = older;
  }
}
