// A tool's input and output. "-" is standard input or output, and so is a NULL output.
#ifndef FERRULE_TOOLS_FILES_H
#define FERRULE_TOOLS_FILES_H

#include "ferrule/dialect.h"

// Text or bytecode. The caller destroys *out.
fr_status fr_read_input(MlirContext context, const char *path, MlirModule *out);
// A regular file appears whole or not at all.
fr_status fr_write_output(const char *path, const void *bytes, size_t size);

#endif
