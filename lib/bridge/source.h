// Parsing from memory under a file's name, which MLIR's C API cannot do.
#ifndef FERRULE_BRIDGE_SOURCE_H
#define FERRULE_BRIDGE_SOURCE_H

#include "ferrule/status.h"

#include <mlir-c/IR.h>
#include <stdbool.h>

FR_BEGIN_DECLS

// Text or bytecode. Null, with an error emitted, if it does not parse or verify.
MlirModule fr_parse_source(MlirContext context, MlirStringRef source, const char *file,
                           bool verify);

FR_END_DECLS
#endif
