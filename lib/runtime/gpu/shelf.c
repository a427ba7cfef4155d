#include "lib/runtime/gpu/shelf.h"

#include "lib/runtime/gpu/device.h"

#include <pthread.h>
#include <string.h>

// A forked child, in which it may be held for ever, has no use for a GPU's things.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *remove_at(fr_shelf *shelf, size_t place) {
  void *item = shelf->places[place].item;
  memmove(&shelf->places[place], &shelf->places[place + 1],
          (--shelf->count - place) * sizeof *shelf->places);
  return item;
}

static void *take(fr_shelf *shelf, const uint64_t *key) {
  if (fr_gpu_is_forked())
    return NULL;
  pthread_mutex_lock(&lock);
  size_t after = shelf->count;
  while (after && key && shelf->places[after - 1].key != *key)
    after--;
  void *item = after ? remove_at(shelf, after - 1) : NULL;
  pthread_mutex_unlock(&lock);
  return item;
}

void *fr_shelf_take(fr_shelf *shelf, uint64_t key) { return take(shelf, &key); }

void *fr_shelf_take_any(fr_shelf *shelf) { return take(shelf, NULL); }

void *fr_shelf_put(fr_shelf *shelf, uint64_t key, void *item) {
  if (fr_gpu_is_forked())
    return item;
  pthread_mutex_lock(&lock);
  void *oldest = shelf->count == FR_SHELF_PLACES ? remove_at(shelf, 0) : NULL;
  shelf->places[shelf->count++] = (struct fr_shelved){key, item};
  pthread_mutex_unlock(&lock);
  return oldest;
}
