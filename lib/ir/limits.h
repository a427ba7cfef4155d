// The limits on a program, which docs/limits.md states.
#ifndef FERRULE_IR_LIMITS_H
#define FERRULE_IR_LIMITS_H

#include "ferrule/status.h"

#include <stddef.h>

enum { FR_MAX_OPS = 2000000 };

// Refuses text that would exhaust the stack or the memory of MLIR's parser, or that is not UTF-8 by
// its byte order mark. Bytecode passes. *skipped is the size of a mark that is to be left out.
fr_status fr_screen_text(const char *text, size_t size, const char *file, size_t *skipped);

#endif
