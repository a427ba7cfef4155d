// Whole files in and out.
#ifndef FERRULE_RUNTIME_FILE_H
#define FERRULE_RUNTIME_FILE_H

#include "ferrule/runtime.h"
#include "lib/runtime/bytes.h"

#include <stdlib.h>

static inline const char *fr_temporary_folder(void) {
  const char *folder = secure_getenv("TMPDIR");
  return folder && *folder ? folder : "/tmp";
}

// With its last slash.
static inline int fr_folder_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

// Maps a regular file read-only; reads anything else, such as a pipe, to its end.
fr_status fr_file_map(const char *path, fr_buffer **out);
// Takes `part` of a mapped file out of the resident set. It can still be read.
void fr_file_evict(const fr_buffer *file, fr_bytes part);
// An aligned, read-only copy of `part`, which is evicted. A large copy is mapped from a nameless
// temporary file, if there is disk to spare, so that it can be evicted in its turn.
fr_status fr_file_copy_part(const fr_buffer *file, fr_bytes part, fr_buffer **out);
// Writes the pieces end to end. Readers of a regular file see the old contents or the new.
// Exported for libferrule alone.
FR_API fr_status fr_file_replace(const char *path, const fr_bytes *pieces, size_t count);
// On failure errno says why.
bool fr_file_write_all(int descriptor, const fr_bytes *pieces, size_t count);

#endif
