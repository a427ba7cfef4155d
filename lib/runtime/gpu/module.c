#include "lib/runtime/gpu/module.h"

#include "lib/runtime/bytes.h"

#include <inttypes.h>
#include <stdlib.h>

// The limits that every supported GPU has.
enum { MAX_PARAMETER_BYTES = 4096, MAX_BLOCK_THREADS = 1024 };

typedef struct loaded_kernel {
  void *function;
  atomic_bool has_all_shared_memory;
} loaded_kernel;

struct fr_gpu_module {
  fr_gpu_device *gpu;
  void *handle;
  loaded_kernel kernels[];
};

void fr_gpu_module_unload(fr_gpu_module *module) {
  if (module && module->handle) {
    fr_status_destroy(FR_GPU_CALL(module->gpu, "waiting", device_wait()));
    fr_status_destroy(FR_GPU_CALL(module->gpu, "unloading code", module_unload(module->handle)));
  }
  free(module);
}

static fr_status load_image(fr_gpu_module *module, const fr_artifact_gpu *code) {
  fr_gpu_device *gpu = module->gpu;
  fr_text log = {0};
  void *handle = NULL;
  fr_status status =
      fr_gpu_status(gpu, "loading the model's code",
                    FR_ON_GPU(gpu, gpu->library->vendor->load(gpu, code->image, &handle, &log)));
  if (log.size && !log.failed)
    status = fr_status_note(status, "%s", log.data);
  fr_text_release(&log);
  FR_TRY(status);
  module->handle = handle;
  for (size_t i = 0; i < code->kernel_count; i++) {
    const char *name = code->kernels[i].name;
    status =
        FR_GPU_CALL(gpu, "finding it", module_find(&module->kernels[i].function, handle, name));
    FR_TRY(fr_status_prefix(status, "kernel %s", name));
  }
  return FR_OK;
}

fr_status fr_gpu_module_load(fr_gpu_device *gpu, const fr_artifact_gpu *code,
                             _Atomic(fr_gpu_module *) *slot) {
  if (*slot)
    return FR_OK;
  fr_gpu_module *module = calloc(1, sizeof *module + (code->kernel_count * sizeof(loaded_kernel)));
  if (!module)
    return fr_status_out_of_memory();
  module->gpu = gpu;
  fr_status status = load_image(module, code);
  fr_gpu_module *none = NULL;
  if (status || !atomic_compare_exchange_strong(slot, &none, module))
    fr_gpu_module_unload(module);
  return status;
}

static fr_status check_geometry(const fr_gpu_device *gpu, const int64_t *geometry) {
  const int64_t *grid = geometry + FR_ABI_GRID, *block = geometry + FR_ABI_BLOCK;
  int64_t threads = 1;
  for (int axis = 0; axis < 3; axis++) {
    if (block[axis] < 1 || block[axis] > MAX_BLOCK_THREADS / threads)
      return fr_status_create(FR_CODE_UNSUPPORTED,
                              "its block is %" PRId64 " x %" PRId64 " x %" PRId64
                              ", but must have from 1 to %d threads",
                              block[0], block[1], block[2], MAX_BLOCK_THREADS);
    threads *= block[axis];
    int64_t limit = gpu->library->vendor->grid_limit(axis, block[axis]);
    if (grid[axis] < 0 || grid[axis] > limit)
      return fr_status_create(FR_CODE_UNSUPPORTED,
                              "its grid has %" PRId64 " blocks along %c, but gpu:%d allows at "
                              "most %" PRId64,
                              grid[axis], "xyz"[axis], gpu->index, limit);
  }
  if ((uint64_t)geometry[FR_ABI_SHARED_BYTES] > INT32_MAX)
    return fr_status_create(FR_CODE_UNSUPPORTED, "it asks for %" PRId64 " bytes of shared memory",
                            geometry[FR_ABI_SHARED_BYTES]);
  return FR_OK;
}

typedef struct packed_parameters {
  _Alignas(16) char bytes[MAX_PARAMETER_BYTES];
  size_t size;
} packed_parameters;

// One buffer, since HIP 5 takes no list of pointers.
static fr_status pack(const fr_gpu_launch *launch, packed_parameters *out) {
  const fr_artifact_kernel *kernel = &launch->code->kernels[launch->kernel];
  out->size = 0;
  for (size_t i = 0; i < kernel->parameter_count + kernel->can_fail; i++) {
    bool given = i < kernel->parameter_count;
    size_t size = given ? (size_t)kernel->parameter_sizes[i] : sizeof(void *);
    size_t offset = (out->size + size - 1) & -size;
    if (offset + size > sizeof out->bytes)
      return fr_status_create(FR_CODE_UNSUPPORTED, "its parameters take more than %d bytes",
                              MAX_PARAMETER_BYTES);
    memset(out->bytes + out->size, 0, offset - out->size);
    int64_t value = given ? launch->parameters[i] : (int64_t)launch->failure;
    memcpy(out->bytes + offset, &value, size);
    out->size = offset + size;
  }
  return FR_OK;
}

static int submit(const fr_queue *queue, loaded_kernel *kernel, const int64_t *geometry,
                  packed_parameters *parameters) {
  fr_gpu_device *gpu = queue->gpu;
  const fr_gpu_vendor *vendor = gpu->library->vendor;
  unsigned n[FR_ABI_GEOMETRY_SIZE];
  for (int i = 0; i < FR_ABI_GEOMETRY_SIZE; i++)
    n[i] = (unsigned)geometry[i];
  if (n[FR_ABI_SHARED_BYTES] && vendor->unlock_shared_memory && !kernel->has_all_shared_memory) {
    int code = vendor->unlock_shared_memory(gpu, kernel->function);
    if (code)
      return code;
    kernel->has_all_shared_memory = true;
  }
  void *options[] = {(void *)1, parameters->bytes, (void *)2, &parameters->size,
                     vendor->end_of_launch_options};
  int code = gpu->library->api.launch(kernel->function, n[0], n[1], n[2], n[3], n[4], n[5], n[6],
                                      queue->stream, NULL, parameters->size ? options : NULL);
  return !code && gpu->waits_after_launch ? gpu->library->api.stream_wait(queue->stream) : code;
}

fr_status fr_queue_launch(const fr_queue *queue, const fr_gpu_launch *launch) {
  fr_gpu_device *gpu = queue->gpu;
  packed_parameters parameters;
  fr_status status = check_geometry(gpu, launch->geometry);
  if (!status)
    status = pack(launch, &parameters);
  if (!status) {
    loaded_kernel *kernel = &launch->module->kernels[launch->kernel];
    int code = FR_ON_GPU(gpu, submit(queue, kernel, launch->geometry, &parameters));
    status = fr_gpu_status(gpu, "launching it", code);
    if (code <= 0 || (fr_gpu_is_fault(code) && !gpu->waits_after_launch))
      return status;
  }
  return fr_status_prefix(status, "kernel %s", launch->code->kernels[launch->kernel].name);
}
