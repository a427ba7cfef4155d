// A graph that verifies must compile, so any later failure is Ferrule's own.
#ifndef FERRULE_COMPILER_BUG_REPORT_H
#define FERRULE_COMPILER_BUG_REPORT_H

#include "ferrule/status.h"

#include <mlir-c/IR.h>

// Takes `failure`, and gives an FR_CODE_INTERNAL status that names the stage and a file from which
// `ferrule-opt --run-reproducer` runs `passes` on `module` again.
fr_status fr_report_bug(fr_status failure, const char *stage, MlirOperation module,
                        const char *passes);

// The text ends with a NUL that *size does not count.
fr_status fr_print_module(MlirOperation module, char **text, size_t *size);
// For reading only: large constants are left out.
fr_status fr_print_module_briefly(MlirOperation module, char **text, size_t *size);

#endif
