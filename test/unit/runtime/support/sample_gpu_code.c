// Host code for a GPU, written by hand. sample_gpu_model.c has the kernels and the signatures.
#include "lib/runtime/abi.h"
#include "test/unit/runtime/support/sample_gpu_model.h"

#define ENTRY(name) FR_API void name(fr_abi_call *call)

enum { THREADS = 32 };

static void launch_over(fr_abi_call *call, int64_t kernel, int64_t count,
                        const int64_t *parameters) {
  int64_t geometry[FR_ABI_GEOMETRY_SIZE] = {(count + THREADS - 1) / THREADS, 1, 1, THREADS, 1, 1};
  call->gpu_launch(call, 0, kernel, geometry, parameters, SITE_FUNCTION);
}

static void add_into(fr_abi_call *call, const void *a, const void *b, void *out, int64_t count) {
  if (((uintptr_t)a | (uintptr_t)b | (uintptr_t)out) % FR_ABI_GPU_OPERAND_ALIGNMENT)
    call->fail(call, SITE_EMPTY, -1, 0, 0, 0);
  launch_over(call, KERNEL_ADD, count, (int64_t[]){count, (int64_t)a, (int64_t)b, (int64_t)out});
}

ENTRY(gpu_add) {
  const int64_t *sizes = call->argument_sizes[0];
  void *out = call->output(call, 0, sizes);
  add_into(call, call->arguments[0], call->arguments[1], out, sizes[0] * sizes[1]);
}

ENTRY(gpu_accumulate) {
  const int64_t *sizes = call->argument_sizes[0];
  add_into(call, call->arguments[0], call->arguments[1], call->arguments[0], sizes[0] * sizes[1]);
}

// Reads twice as far as it may, and then launches a kernel that is not to blame.
ENTRY(gpu_overrun) {
  const int64_t *sizes = call->argument_sizes[0];
  int64_t count = sizes[0] * sizes[1];
  void *out = call->gpu_allocate(call, 0, count * 8, SITE_FUNCTION);
  add_into(call, call->arguments[0], call->arguments[0], out, 2 * count);
  launch_over(call, KERNEL_IDLE, 1, NULL);
}

ENTRY(gpu_gather) {
  int64_t count = call->argument_sizes[1][0];
  void *out = call->output(call, 0, &count);
  launch_over(call, KERNEL_GATHER, count,
              (int64_t[]){count, (int64_t)call->arguments[0], (int64_t)call->arguments[1],
                          (int64_t)out, call->argument_sizes[0][0]});
}

ENTRY(gpu_idle) { call->gpu_launch(call, 0, KERNEL_IDLE, call->arguments[0], NULL, SITE_FUNCTION); }

ENTRY(gpu_init) { add_into(call, call->weights[0], call->weights[1], call->state[1], WEIGHT_SIZE); }

// x + scale + shift, from the host to the host, by way of the second GPU.
ENTRY(gpu_layer) {
  int64_t bytes = WEIGHT_SIZE * sizeof(float);
  void *x = call->gpu_allocate(call, 0, bytes, SITE_FUNCTION);
  void *peer = call->gpu_allocate(call, 1, bytes, SITE_FUNCTION);
  call->transfer(call, x, 0, call->arguments[0], FR_ABI_HOST, bytes, SITE_FUNCTION);
  add_into(call, x, call->state[1], x, WEIGHT_SIZE);
  call->transfer(call, peer, 1, x, 0, bytes, SITE_FUNCTION);
  void *out = call->output(call, 0, call->argument_sizes[0]);
  call->transfer(call, out, FR_ABI_HOST, peer, 1, bytes, SITE_FUNCTION);
}
