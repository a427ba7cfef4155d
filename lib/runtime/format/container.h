// The outer layout of a .fer file: a header, the program (a manifest, then code images), and
// perhaps weights.
#ifndef FERRULE_RUNTIME_FORMAT_CONTAINER_H
#define FERRULE_RUNTIME_FORMAT_CONTAINER_H

#include "ferrule/status.h"
#include "lib/runtime/bytes.h"

#include <stdbool.h>

// Every release keeps `magic` and `version` where they are.
typedef struct fr_container_header {
  char magic[8];
  uint64_t version;
  uint64_t manifest_size, program_size, weights_size; // the first two are multiples of 64
  uint64_t program_checksum, weights_checksum;
  uint64_t header_checksum; // of the fields above
} fr_container_header;

typedef struct fr_container {
  fr_bytes program;
  size_t manifest_size;
  fr_bytes weights;
} fr_container;

// `weights` are the pieces of that section.
fr_container_header fr_container_describe(fr_bytes program, size_t manifest_size,
                                          const fr_bytes *weights, size_t piece_count);
// *out points into `file`.
fr_status fr_container_open(fr_bytes file, bool verify_weights, fr_container *out);

#endif
