// MLIR's opt driver and language server, with the dialects and passes that were registered from C.
#ifndef FERRULE_BRIDGE_DRIVERS_H
#define FERRULE_BRIDGE_DRIVERS_H

#include "ferrule/status.h"

FR_BEGIN_DECLS

int fr_bridge_run_opt(int argc, char **argv);
int fr_bridge_run_language_server(int argc, char **argv);
// "22.1.0"
const char *fr_bridge_mlir_version(void);

FR_END_DECLS
#endif
