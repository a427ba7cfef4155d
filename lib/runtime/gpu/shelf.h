// A few things that are kept for reuse. Whoever takes one has it to itself. All zero is empty.
#ifndef FERRULE_RUNTIME_GPU_SHELF_H
#define FERRULE_RUNTIME_GPU_SHELF_H

#include <stddef.h>
#include <stdint.h>

enum { FR_SHELF_PLACES = 32 };

typedef struct fr_shelf {
  size_t count;
  struct fr_shelved {
    uint64_t key;
    void *item;
  } places[FR_SHELF_PLACES]; // the oldest first
} fr_shelf;

// The newest item with that key, or NULL.
void *fr_shelf_take(fr_shelf *shelf, uint64_t key);
// NULL once it is empty.
void *fr_shelf_take_any(fr_shelf *shelf);
// Gives NULL, or the item that had to go, which the caller destroys.
void *fr_shelf_put(fr_shelf *shelf, uint64_t key, void *item);

#endif
