// The call interface between the runtime and generated code.
//
// Stored artifacts were compiled against these layouts: fields may be added at the end, and
// nothing else may change. Every field is 8 bytes wide on every target.
#ifndef FERRULE_RUNTIME_ABI_H
#define FERRULE_RUNTIME_ABI_H

#include <stdint.h>

// Memory from `allocate`, `output` (unless the caller supplied it), `state` and kernel scratch.
#define FR_ABI_ALIGNMENT 64
#define FR_ABI_FAILURE_VALUES 4

typedef struct fr_abi_call fr_abi_call;

// Runs tasks [begin, end) of a launch. `scratch` belongs to the running thread.
typedef void (*fr_abi_kernel)(fr_abi_call *call, const void *parameters, int64_t begin, int64_t end,
                              void *scratch);

// An entry point, or the `init` function, which has no arguments and no outputs.
typedef void (*fr_abi_entry)(fr_abi_call *call);

// `site` indexes the artifact's table of source locations and messages.
//
// Generated host code owns nothing, so it has no error paths: when `allocate`, `output` or
// `launch` fails, and always in `fail`, the runtime leaves the entry point by longjmp.
struct fr_abi_call {
  // Dense, row-major, aligned to the element size, and already checked against the signature.
  void *const *arguments;
  const int64_t *const *argument_sizes;
  void *const *weights; // in the order of the artifact's weight table
  void *const *state;   // in the order of its state table; written by `init` alone

  // Temporary memory, valid until the call ends. `bytes` may be 0.
  void *(*allocate)(fr_abi_call *call, int64_t bytes, int64_t site);
  // The memory of result `index`, which has these sizes. Called once for each result.
  void *(*output)(fr_abi_call *call, int64_t index, const int64_t *sizes);
  // Runs all `tasks` (perhaps 0), in any order and on any threads, and waits for them.
  // `task_cost` is a rough count of cycles for one task, at least 1.
  void (*launch)(fr_abi_call *call, fr_abi_kernel kernel, const void *parameters, int64_t tasks,
                 int64_t task_cost, int64_t scratch_bytes, int64_t site);
  // A failed check in host code. The site's message refers to the values as {0} to {3}, or as
  // {0u} to {3u} where they are unsigned.
  void (*fail)(fr_abi_call *call, int64_t site, int64_t v0, int64_t v1, int64_t v2, int64_t v3);
  // A failed check in a kernel, from any thread. Returns; the launch fails once it has ended.
  void (*kernel_fail)(fr_abi_call *call, int64_t site, int64_t v0, int64_t v1, int64_t v2,
                      int64_t v3);
};

#endif
