#ifndef FERRULE_PASSES_KERNEL_IMPORT_H
#define FERRULE_PASSES_KERNEL_IMPORT_H

#include "lib/ir/inspect.h"

// Moves the functions of the module `from` to the end of the module `into`, unless an earlier call
// with this `suffix` has. Each symbol gains the suffix. `from` has one public function, which
// becomes private and is stored in *entry. Gives NULL or, having moved nothing, what is wrong.
const char *fr_import_kernels(MlirOperation into, MlirOperation from, const char *suffix,
                              MlirOperation *entry);

#endif
