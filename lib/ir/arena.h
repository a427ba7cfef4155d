// Memory that one owner frees at once, and the containers that live in it.
#ifndef FERRULE_IR_ARENA_H
#define FERRULE_IR_ARENA_H

#include "ferrule/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// All zero is an empty arena.
typedef struct fr_arena {
  struct fr_arena_chunk *chunks;
  size_t used;
} fr_arena;

// Zeroed, and aligned for any type. Like MLIR's own allocations, it never returns NULL.
void *fr_arena_alloc(fr_arena *arena, size_t bytes) __attribute__((returns_nonnull));
void *fr_arena_copy(fr_arena *arena, const void *data, size_t bytes);
char *fr_arena_format(fr_arena *arena, const char *format, ...) FR_PRINTF(2, 3);
void fr_arena_release(fr_arena *arena);

#define FR_NEW(arena, type, count) ((type *)fr_arena_alloc(arena, sizeof(type) * (count)))

// A growing array; all zero is empty. Pushing may move the items.
#define FR_ARRAY(type)                                                                             \
  struct {                                                                                         \
    type *items;                                                                                   \
    size_t count, capacity;                                                                        \
  }

// `items` is the address of the array's pointer.
void fr_array_reserve(fr_arena *arena, void *items, size_t *capacity, size_t count, size_t size);

// The item is evaluated after room is made, and must not itself push to the same array.
#define FR_PUSH(arena, array, ...)                                                                 \
  do {                                                                                             \
    fr_array_reserve(arena, (void *)&(array).items, &(array).capacity, (array).count + 1,          \
                     sizeof(__typeof__(*(array).items)));                                          \
    (array).items[(array).count] = (__VA_ARGS__);                                                  \
    (array).count++;                                                                               \
  } while (0)

// Not NUL-terminated.
typedef FR_ARRAY(char) fr_characters;
void fr_append_text(fr_arena *arena, fr_characters *text, const char *more);

// A hash map between pointers, such as the `ptr` of MLIR handles. All zero is empty.
typedef struct fr_map {
  struct fr_map_entry *entries;
  size_t count, capacity;
} fr_map;

// NULL if absent.
void *fr_map_get(const fr_map *map, const void *key);
// `key` is not NULL.
void fr_map_put(fr_arena *arena, fr_map *map, const void *key, const void *value);

#endif
