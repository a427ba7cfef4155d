// What the compiler would generate, written by hand. sample_model.c has the signatures.
#include "lib/runtime/abi.h"
#include "test/unit/runtime/support/sample_model.h"

#define ENTRY(name) FR_API void name(fr_abi_call *call)

typedef struct operands {
  const void *a, *b;
  void *out;
  int64_t size;
} operands;

static void add_range(fr_abi_call *call, const void *parameters, int64_t begin, int64_t end,
                      void *scratch) {
  (void)call, (void)scratch;
  const operands *p = parameters;
  for (int64_t i = begin; i < end; i++)
    ((float *)p->out)[i] = ((const float *)p->a)[i] + ((const float *)p->b)[i];
}

static void add_into(fr_abi_call *call, const void *a, const void *b, void *out, int64_t count) {
  operands p = {a, b, out, 0};
  call->launch(call, add_range, &p, count, 4, 0, SITE_FUNCTION);
}

ENTRY(sample_add) {
  const int64_t *sizes = call->argument_sizes[0];
  void *out = call->output(call, 0, sizes);
  add_into(call, call->arguments[0], call->arguments[1], out, sizes[0] * sizes[1]);
}

ENTRY(sample_accumulate) {
  const int64_t *sizes = call->argument_sizes[0];
  add_into(call, call->arguments[0], call->arguments[1], call->arguments[0], sizes[0] * sizes[1]);
}

// Results pass through scratch memory, so that threads which shared it would disturb each other.
static void gather_range(fr_abi_call *call, const void *parameters, int64_t begin, int64_t end,
                         void *scratch) {
  const operands *p = parameters;
  volatile float *staged = (float *)scratch + (GATHER_SCRATCH / sizeof(float)) - 1;
  for (int64_t i = begin; i < end; i++) {
    int64_t index = ((const int64_t *)p->b)[i];
    if (index < 0 || index >= p->size) {
      call->kernel_fail(call, SITE_INDEX, index, p->size, i, index);
      continue;
    }
    *staged = ((const float *)p->a)[index];
    ((float *)p->out)[i] = *staged;
  }
}

ENTRY(sample_gather) {
  int64_t size = call->argument_sizes[0][0];
  if (size == 0)
    call->fail(call, SITE_EMPTY, size, 0, 0, 0);
  void *out = call->output(call, 0, call->argument_sizes[1]);
  operands p = {call->arguments[0], call->arguments[1], out, size};
  call->launch(call, gather_range, &p, call->argument_sizes[1][0], 100, GATHER_SCRATCH, SITE_INDEX);
}

ENTRY(sample_arange) {
  const int64_t *count = call->arguments[0];
  int64_t *out = call->output(call, 0, count);
  for (int64_t i = 0; i < *count; i++)
    out[i] = i;
}

// Returns the address of a temporary of each size.
ENTRY(sample_allocate) {
  const int64_t *bytes = call->arguments[0];
  int64_t *out = call->output(call, 0, call->argument_sizes[0]);
  for (int64_t i = 0; i < call->argument_sizes[0][0]; i++) {
    char *memory = call->allocate(call, bytes[i], SITE_FUNCTION);
    if (bytes[i])
      memory[0] = memory[bytes[i] - 1] = 1;
    out[i] = (int64_t)memory;
  }
}

static void spin_range(fr_abi_call *call, const void *parameters, int64_t begin, int64_t end,
                       void *scratch) {
  (void)call, (void)parameters, (void)scratch;
  for (volatile int64_t i = begin; i < end; i++)
    continue;
}

// Launches that many tasks, for ever.
ENTRY(sample_spin) {
  for (;; call->poll(call))
    call->launch(call, spin_range, NULL, *(const int64_t *)call->arguments[0], 20, 0,
                 SITE_FUNCTION);
}

static void copy_vector(fr_abi_call *call, int64_t element_bytes) {
  const char *in = call->arguments[0];
  char *out = call->output(call, 0, call->argument_sizes[0]);
  for (int64_t i = 0; i < call->argument_sizes[0][0] * element_bytes; i++)
    out[i] = in[i];
}

ENTRY(sample_copy1) { copy_vector(call, 1); }
ENTRY(sample_copy2) { copy_vector(call, 2); }
ENTRY(sample_copy4) { copy_vector(call, 4); }
ENTRY(sample_copy8) { copy_vector(call, 8); }

// state = scale + shift, in the one launch that a run of `init` adds to the count.
ENTRY(sample_init) {
  const float *scale = call->weights[0];
  if (scale[0] < 0)
    call->fail(call, SITE_EMPTY, -1, 0, 0, 0);
  add_into(call, scale, call->weights[1], call->state[1], WEIGHT_SIZE);
}

// x + state + shift, so that a state which is older or newer than the weights shows.
ENTRY(sample_layer) {
  const float *x = call->arguments[0];
  float *out = call->output(call, 0, call->argument_sizes[0]);
  for (int i = 0; i < WEIGHT_SIZE; i++)
    out[i] = x[i] + ((const float *)call->state[1])[i] + ((const float *)call->weights[1])[i];
}
