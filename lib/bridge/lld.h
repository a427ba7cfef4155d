// The linker, in process.
#ifndef FERRULE_BRIDGE_LLD_H
#define FERRULE_BRIDGE_LLD_H

#include "ferrule/status.h"

#include <stddef.h>

FR_BEGIN_DECLS

// Does what `ld.lld -shared ARGUMENTS...` does, into memory that the caller frees; a failure
// carries the linker's messages. Any thread may call it, also after a fork. Links take turns, and
// start no threads.
fr_status fr_link_shared(const char *const *arguments, size_t count, void **bytes, size_t *size);

FR_END_DECLS
#endif
