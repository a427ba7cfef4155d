#include "lib/ir/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Many arenas serve one op, so chunks start small.
enum { FIRST_CHUNK_BYTES = 512, MOST_CHUNK_BYTES = 32 << 10 };

struct fr_arena_chunk {
  struct fr_arena_chunk *next;
  size_t size;
  max_align_t data[];
};

void *fr_arena_alloc(fr_arena *arena, size_t bytes) {
  bytes = (bytes + sizeof(max_align_t) - 1) / sizeof(max_align_t) * sizeof(max_align_t);
  if (!arena->chunks || bytes > arena->chunks->size - arena->used) {
    size_t size = arena->chunks ? 4 * arena->chunks->size : FIRST_CHUNK_BYTES;
    size = size < MOST_CHUNK_BYTES ? size : MOST_CHUNK_BYTES;
    size = size > bytes ? size : bytes;
    struct fr_arena_chunk *chunk = calloc(1, sizeof *chunk + size);
    if (!chunk) {
      fputs("ferrule: out of memory in the compiler\n", stderr);
      abort();
    }
    chunk->next = arena->chunks;
    chunk->size = size;
    *arena = (fr_arena){.chunks = chunk};
  }
  void *memory = (char *)arena->chunks->data + arena->used;
  arena->used += bytes;
  return memory;
}

void *fr_arena_copy(fr_arena *arena, const void *data, size_t bytes) {
  void *copy = fr_arena_alloc(arena, bytes);
  return bytes ? memcpy(copy, data, bytes) : copy;
}

char *fr_arena_format(fr_arena *arena, const char *format, ...) {
  va_list args;
  va_start(args, format);
  size_t bytes = (size_t)vsnprintf(NULL, 0, format, args) + 1;
  va_end(args);
  char *text = fr_arena_alloc(arena, bytes);
  va_start(args, format);
  vsnprintf(text, bytes, format, args);
  va_end(args);
  return text;
}

void fr_arena_release(fr_arena *arena) {
  while (arena->chunks) {
    struct fr_arena_chunk *next = arena->chunks->next;
    free(arena->chunks);
    arena->chunks = next;
  }
  arena->used = 0;
}

void fr_array_reserve(fr_arena *arena, void *items, size_t *capacity, size_t count, size_t size) {
  if (count <= *capacity)
    return;
  void *old;
  memcpy((void *)&old, items, sizeof old);
  void *grown = fr_arena_alloc(arena, 2 * count * size);
  if (old)
    memcpy(grown, old, *capacity * size);
  memcpy(items, (const void *)&grown, sizeof grown);
  *capacity = 2 * count;
}

void fr_append_text(fr_arena *arena, fr_characters *text, const char *more) {
  for (; *more; more++)
    FR_PUSH(arena, *text, *more);
}

struct fr_map_entry {
  const void *key;
  const void *value;
};

static struct fr_map_entry *find_entry(const fr_map *map, const void *key) {
  size_t at = (size_t)(((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
  for (;; at++) {
    struct fr_map_entry *entry = &map->entries[at & (map->capacity - 1)];
    if (entry->key == key || !entry->key)
      return entry;
  }
}

void *fr_map_get(const fr_map *map, const void *key) {
  return map->count ? (void *)find_entry(map, key)->value : NULL;
}

void fr_map_put(fr_arena *arena, fr_map *map, const void *key, const void *value) {
  if (2 * map->count >= map->capacity) {
    fr_map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 8;
    map->entries = FR_NEW(arena, struct fr_map_entry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
      if (old.entries[i].key)
        *find_entry(map, old.entries[i].key) = old.entries[i];
  }
  struct fr_map_entry *entry = find_entry(map, key);
  map->count += !entry->key;
  *entry = (struct fr_map_entry){key, value};
}
