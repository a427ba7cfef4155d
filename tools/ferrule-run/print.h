// What ferrule-run writes to standard output.
#ifndef FERRULE_RUN_PRINT_H
#define FERRULE_RUN_PRINT_H

#include "ferrule/runtime.h"

// The type, then every value of a dense, aligned tensor in nested brackets.
void print_tensor(const fr_tensor *tensor);
void print_signature(const fr_signature *signature);
void print_weights(fr_model *model);

#endif
