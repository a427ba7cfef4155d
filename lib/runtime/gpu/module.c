#include "lib/runtime/gpu/module.h"

#include "lib/runtime/bytes.h"

#include <inttypes.h>
#include <stdlib.h>

// The limit that every supported GPU has.
enum { MAX_BLOCK_THREADS = 1024 };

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

static size_t parameter_count(const fr_artifact_kernel *kernel) {
  return kernel->parameter_count + kernel->can_fail;
}

static size_t parameter_size(const fr_artifact_kernel *kernel, size_t index) {
  return index < kernel->parameter_count ? (size_t)kernel->parameter_sizes[index] : sizeof(void *);
}

static fr_status pack_tensor_map(fr_gpu_device *gpu, const int64_t *slot, void *out) {
  const fr_gpu_vendor *vendor = gpu->library->vendor;
  if (!vendor->encode_tensor_map)
    return fr_status_create(FR_CODE_UNSUPPORTED, "%s has no tensor maps", vendor->name);
  const fr_abi_tensor_map *tensor;
  memcpy((void *)&tensor, slot, sizeof *slot);
  return fr_gpu_status(gpu, "describing a tensor",
                       FR_ON_GPU(gpu, vendor->encode_tensor_map(gpu, tensor, out)));
}

// One buffer, since HIP 5 takes no list of pointers.
static fr_status pack(fr_gpu_device *gpu, const fr_gpu_launch *launch, fr_ready_launch *out) {
  size_t used = 0;
  out->has_tensor_maps = false;
  for (size_t i = 0; i < parameter_count(out->kernel); i++) {
    size_t size = parameter_size(out->kernel, i), offset = fr_round_up(used, size);
    if (offset + size > sizeof out->parameters)
      return fr_status_create(FR_CODE_UNSUPPORTED, "its parameters take more than %d bytes",
                              FR_MOST_PARAMETER_BYTES);
    memset(out->parameters + used, 0, offset - used);
    int64_t value =
        i < out->kernel->parameter_count ? launch->parameters[i] : (int64_t)launch->failure;
    if (size == FR_ABI_TENSOR_MAP_BYTES) {
      FR_TRY(pack_tensor_map(gpu, &value, out->parameters + offset));
      out->has_tensor_maps = true;
    } else {
      memcpy(out->parameters + offset, &value, size);
    }
    used = offset + size;
  }
  out->parameter_bytes = used;
  return FR_OK;
}

static fr_status allow_shared_memory(fr_gpu_device *gpu, loaded_kernel *kernel) {
  const fr_gpu_vendor *vendor = gpu->library->vendor;
  if (vendor->unlock_shared_memory && !kernel->has_all_shared_memory)
    FR_TRY(fr_gpu_status(gpu, "launching it",
                         FR_ON_GPU(gpu, vendor->unlock_shared_memory(gpu, kernel->function))));
  kernel->has_all_shared_memory = true;
  return FR_OK;
}

fr_status fr_prepare_launch(fr_gpu_device *gpu, const fr_gpu_launch *launch, fr_ready_launch *out) {
  loaded_kernel *kernel = &launch->module->kernels[launch->kernel];
  out->function = kernel->function;
  out->kernel = &launch->code->kernels[launch->kernel];
  for (int i = 0; i < FR_ABI_GEOMETRY_SIZE; i++)
    out->geometry[i] = (unsigned)launch->geometry[i];
  fr_status status = check_geometry(gpu, launch->geometry);
  if (!status)
    status = pack(gpu, launch, out);
  if (!status && out->geometry[FR_ABI_SHARED_BYTES])
    status = allow_shared_memory(gpu, kernel);
  return status ? fr_status_prefix(status, "kernel %s", out->kernel->name) : FR_OK;
}

size_t fr_launch_bytes(const fr_ready_launch *launch) {
  return fr_round_up(offsetof(fr_ready_launch, parameters) + launch->parameter_bytes,
                     _Alignof(fr_ready_launch));
}

void fr_describe_launch(const fr_gpu_device *gpu, fr_ready_launch *launch, fr_kernel_node *out) {
  out->function = launch->function;
  memcpy(out->geometry, launch->geometry, sizeof out->geometry);
  // Only the driver knows where a tensor map goes: ptxas aligns it in the constant bank, in which
  // the parameters start at an offset.
  out->values = launch->has_tensor_maps ? out->lists : NULL;
  out->options = launch->parameter_bytes && !out->values ? out->lists : NULL;
  void *const options[] = {(void *)1, launch->parameters, (void *)2, &launch->parameter_bytes,
                           gpu->library->vendor->end_of_launch_options};
  memcpy((void *)out->lists, (const void *)options, sizeof options);
  for (size_t i = 0, used = 0; out->values && i < parameter_count(launch->kernel); i++) {
    size_t size = parameter_size(launch->kernel, i), offset = fr_round_up(used, size);
    out->values[i] = launch->parameters + offset;
    used = offset + size;
  }
}

fr_status fr_submit_launch(const fr_queue *queue, fr_ready_launch *launch) {
  fr_gpu_device *gpu = queue->gpu;
  const fr_gpu_api *api = &gpu->library->api;
  fr_kernel_node node;
  fr_describe_launch(gpu, launch, &node);
  const unsigned *n = node.geometry;
  int code = FR_ON_GPU(gpu, api->launch(node.function, n[0], n[1], n[2], n[3], n[4], n[5], n[6],
                                        queue->stream, node.values, node.options));
  if (!code && gpu->waits_after_launch && !queue->is_captured)
    code = FR_ON_GPU(gpu, api->stream_wait(queue->stream));
  fr_status status = fr_gpu_status(gpu, "launching it", code);
  if (code <= 0 || (fr_gpu_is_fault(code) && !gpu->waits_after_launch))
    return status;
  return fr_status_prefix(status, "kernel %s", launch->kernel->name);
}

fr_status fr_queue_launch(const fr_queue *queue, const fr_gpu_launch *launch) {
  fr_ready_launch ready;
  FR_TRY(fr_prepare_launch(queue->gpu, launch, &ready));
  return fr_submit_launch(queue, &ready);
}
