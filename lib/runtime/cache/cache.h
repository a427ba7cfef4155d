// What the cache of compiled code needs before the compiler is loaded. docs/cache.md describes it.
//
// These functions are exported for the Python package alone and are not part of the public API.
#ifndef FERRULE_RUNTIME_CACHE_CACHE_H
#define FERRULE_RUNTIME_CACHE_CACHE_H

#include "lib/runtime/artifact.h"
#include "lib/runtime/bytes.h"

// store.c: values by key, in a folder that any number of processes share. Both calls fail for a
// folder that another user can write to.

// *value points into *entry, which the caller releases. *entry is NULL if the key has no value, or
// a damaged one.
FR_API fr_status fr_cache_get(const char *folder, fr_bytes key, fr_buffer **entry, fr_bytes *value);
// Makes the folder if need be, and removes the least recently used entries to keep it within
// `limit` bytes. An entry that exceeds the limit by itself is not stored.
FR_API fr_status fr_cache_put(const char *folder, uint64_t limit, fr_bytes key, fr_bytes value);

// origin.c: what code depends on, besides its graph. Each gives text that only means something
// when it is compared.

// Empty for a file that is not there.
typedef struct fr_build {
  char text[80];
} fr_build;

FR_API fr_build fr_build_of_file(const char *path);
// `visit` runs under the loader's lock. A build is the one in memory, even if its file has changed.
FR_API void fr_each_loaded_library(void (*visit)(void *data, const char *path, fr_build build),
                                   void *data);
// All that the compiler asks about this machine's CPU. The caller frees *out with free().
FR_API fr_status fr_describe_host(char **out);

// sites.c: `file` is the bytes of an artifact without weights.

typedef struct fr_place {
  const char *file;
  int64_t line, column;
} fr_place;

typedef struct fr_move {
  fr_place from, to;
} fr_move;

FR_API fr_status fr_artifact_has_gpu_code(fr_bytes file, bool *out);
// The artifact as it would be if its source had been at the new places. It has no GPU code, since
// that holds lines of its own. The caller frees *bytes with free().
FR_API fr_status fr_artifact_move_sites(fr_bytes file, const fr_move *moves, size_t count,
                                        void **bytes, size_t *size);

#endif
