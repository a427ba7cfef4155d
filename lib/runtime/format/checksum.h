// XXH64 with seed 0, which runs at about the speed of memory on every target.
#ifndef FERRULE_RUNTIME_FORMAT_CHECKSUM_H
#define FERRULE_RUNTIME_FORMAT_CHECKSUM_H

#include "lib/runtime/bytes.h"

// The checksum of the pieces laid end to end.
uint64_t fr_checksum(const fr_bytes *pieces, size_t count);

#endif
