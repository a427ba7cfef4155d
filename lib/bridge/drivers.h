// MLIR's opt driver and language server, with the dialects and passes that were registered from C.
#ifndef FERRULE_BRIDGE_DRIVERS_H
#define FERRULE_BRIDGE_DRIVERS_H

#include "ferrule/status.h"

#include <stddef.h>

FR_BEGIN_DECLS

// Sees the input before MLIR does. It may refuse it, or have its first bytes left out.
typedef fr_status fr_bridge_screen(const char *text, size_t size, const char *file,
                                   size_t *skipped);
int fr_bridge_run_opt(int argc, char **argv, fr_bridge_screen *screen);
int fr_bridge_run_language_server(int argc, char **argv);
// "22.1.0"
const char *fr_bridge_mlir_version(void);

FR_END_DECLS
#endif
