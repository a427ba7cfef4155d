// What a download or an editor may leave in place of a file of any kind.
#ifndef FERRULE_RUNTIME_FORMAT_MISHAPS_H
#define FERRULE_RUNTIME_FORMAT_MISHAPS_H

#include "lib/runtime/bytes.h"

// What the file is; NULL if it is none of those.
static inline const char *fr_mishap(fr_bytes file) {
  if (fr_bytes_start_with(file, "version https://git-lfs"))
    return "a Git LFS pointer, not the file itself; run 'git lfs pull'";
  if (fr_bytes_start_with(file, "\xff\xfe") || fr_bytes_start_with(file, "\xfe\xff"))
    return "text in UTF-16; save it as UTF-8";
  if (fr_bytes_start_with(file, "<"))
    return "a web page, which a failed download may leave";
  return NULL;
}

#endif
