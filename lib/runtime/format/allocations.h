// Allocations that are freed together. Their sizes come from files, so they can fail.
#ifndef FERRULE_RUNTIME_FORMAT_ALLOCATIONS_H
#define FERRULE_RUNTIME_FORMAT_ALLOCATIONS_H

#include <stddef.h>

// All zero is empty.
typedef struct fr_allocations {
  struct fr_allocation *newest;
} fr_allocations;

// Zeroed. NULL only without memory, even if `count` is 0.
void *fr_allocations_add(fr_allocations *owner, size_t count, size_t size);
void fr_allocations_release(fr_allocations *owner);

#endif
