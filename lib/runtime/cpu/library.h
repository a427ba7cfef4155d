// Loads an artifact's host code with the system's dynamic loader.
#ifndef FERRULE_RUNTIME_CPU_LIBRARY_H
#define FERRULE_RUNTIME_CPU_LIBRARY_H

#include "ferrule/status.h"
#include "lib/runtime/abi.h"
#include "lib/runtime/bytes.h"

typedef struct fr_library fr_library;

fr_status fr_library_open(fr_bytes shared_object, fr_library **out);
fr_status fr_library_find(fr_library *library, const char *symbol, fr_abi_entry *out);
// Accepts NULL.
void fr_library_close(fr_library *library);

#endif
