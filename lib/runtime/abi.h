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

// A device is a GPU's index, or this.
#define FR_ABI_HOST (-1)
// All memory on a GPU.
#define FR_ABI_GPU_OPERAND_ALIGNMENT 16

// The elements of a GPU launch's `geometry`.
enum {
  FR_ABI_GRID = 0,         // x, y, z
  FR_ABI_BLOCK = 3,        // x, y, z
  FR_ABI_SHARED_BYTES = 6, // of dynamic shared memory
  FR_ABI_GEOMETRY_SIZE
};

// A kernel's parameter of this size is a tensor map. Its slot points to an fr_abi_tensor_map.
#define FR_ABI_TENSOR_MAP_BYTES 128
#define FR_ABI_TENSOR_MAP_RANK 5

// The first axis is contiguous, and its stride is the size of an element.
typedef struct fr_abi_tensor_map {
  void *address;
  int64_t rank, swizzle_bytes;
  uint64_t sizes[FR_ABI_TENSOR_MAP_RANK], strides[FR_ABI_TENSOR_MAP_RANK]; // strides in bytes
  uint64_t box[FR_ABI_TENSOR_MAP_RANK];
} fr_abi_tensor_map;

typedef struct fr_abi_call fr_abi_call;

// Runs tasks [begin, end) of a launch. `scratch` belongs to the running thread.
typedef void (*fr_abi_kernel)(fr_abi_call *call, const void *parameters, int64_t begin, int64_t end,
                              void *scratch);

// An entry point, or the `init` function, which has no arguments and no outputs.
typedef void (*fr_abi_entry)(fr_abi_call *call);

// `site` indexes the artifact's table of source locations and messages.
//
// Generated host code owns nothing, so it has no error paths: when one of these functions
// fails, and always in `fail`, the runtime leaves the entry point by longjmp.
struct fr_abi_call {
  // Dense, row-major, aligned to the element size, and already checked against the signature.
  // What is on a GPU comes as a device pointer.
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

  // Like `allocate`, on a GPU.
  void *(*gpu_allocate)(fr_abi_call *call, int64_t device, int64_t bytes, int64_t site);
  // Queues a kernel of the artifact's GPU image. An empty grid is not launched, and one past the
  // device's limits is an error. `parameters` has a slot for each, with the value in its low bytes.
  void (*gpu_launch)(fr_abi_call *call, int64_t device, int64_t kernel, const int64_t *geometry,
                     const int64_t *parameters, int64_t site);
  // Copies after the work queued so far. On return a host source may be changed and a host
  // destination is written; a check that failed on the source's device is raised first.
  void (*transfer)(fr_abi_call *call, void *to, int64_t to_device, const void *from,
                   int64_t from_device, int64_t bytes, int64_t site);

  // Writes the site's message to the standard output, from any thread. Each field takes the next
  // value: {d} signed, {u} unsigned, {b} a bool, or a double's bits for {r}, for {s} if it was a
  // float, and for {.3f}, {.3e} or {.3g}.
  void (*print)(fr_abi_call *call, int64_t site, const int64_t *values);
  // For profiles: the kernel that the site's message names is about to be launched.
  void (*announce)(fr_abi_call *call, int64_t site, double operations, double bytes);
  // In each step of a loop in host code. Leaves the entry point if its caller wants it to stop.
  void (*poll)(fr_abi_call *call);
};

#endif
