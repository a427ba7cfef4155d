#ifndef FERRULE_RUNTIME_PRINT_H
#define FERRULE_RUNTIME_PRINT_H

#include <stdint.h>

// Writes `format` to the standard output in one piece. Its fields are those of `print` in abi.h.
void fr_print_values(const char *format, const int64_t *values);

#endif
