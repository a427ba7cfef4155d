// Functions that declare their parameters: names, symbolic sizes, and which are read-only.
#ifndef FERRULE_DIALECTS_KERNEL_DECLARATIONS_H
#define FERRULE_DIALECTS_KERNEL_DECLARATIONS_H

#include "dialects/graph/graph.h"
#include "lib/ir/arena.h"

// Further attributes of a parameter. A result is written before it is read.
#define FR_KERNEL_READ_ONLY "kernel.read_only"
#define FR_KERNEL_RESULT "kernel.result"
// On a declared kernel: each access is to check its indices.
#define FR_KERNEL_CHECK_BOUNDS "kernel.check_bounds"

// Whether the kernel or host function has a FR_KERNEL_NAME, and so is checked as below.
bool fr_is_declared(MlirOperation function);
bool fr_parameter_has(MlirOperation function, size_t parameter, const char *attribute);
// For messages: the name of the parameter or the allocation under `buffer`.
const char *fr_buffer_name(MlirValue buffer);

// Two sizes that must be equal. In `message`, {0} and {1} stand for them.
typedef struct fr_size_demand {
  fr_size given, wanted;
  const char *message;
} fr_size_demand;
typedef FR_ARRAY(fr_size_demand) fr_size_demands;

// Compares the buffer parameters of `function` with `given`, which has an entry for each
// parameter. Adds what only a run can decide to `open`. Gives NULL, or what can never suit.
const char *fr_match_parameters(fr_arena *arena, MlirOperation function, const fr_shape *given,
                                fr_size_demands *open);
// The dtype and sizes of `buffer`, with a symbol for each dynamic size that `number` makes unique.
fr_shape fr_anonymous_shape(MlirValue buffer, size_t number);

// These emit an error and return false.
bool fr_verify_declarations(MlirOperation function);
bool fr_verify_declared_call(MlirOperation call, MlirOperation callee);

#endif
