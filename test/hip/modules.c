// Loading code objects, and checking launches against their metadata.
#include "test/hip/double.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void destroy(hip_module *module) {
  hip_release_code(module);
  free(module->kernels);
  free(module);
}

HIP_API hipModuleLoadData(hip_module **out, const void *image) {
  HIP_ENTER();
  hip_device *device = hip_current_device();
  hip_module *module = calloc(1, sizeof *module);
  hip_error error = hip_read_code_object(image, module);
  if (!error && strcmp(module->chip, device->chip) != 0)
    error = hip_fail(hipErrorNoBinaryForGpu, "the code is for %s, but the device is a %s",
                     module->chip, device->chip);
  if (!error)
    error = hip_compile_for_host(module);
  if (error) {
    destroy(module);
    return error;
  }
  for (size_t i = 0; i < module->kernel_count; i++)
    module->kernels[i].device = device;
  *out = module;
  return hipSuccess;
}

HIP_API hipModuleUnload(hip_module *module) {
  HIP_ENTER();
  destroy(module);
  return hipSuccess;
}

HIP_API hipModuleGetFunction(hip_kernel **out, hip_module *module, const char *name) {
  for (size_t i = 0; i < module->kernel_count; i++) {
    *out = &module->kernels[i];
    if (strcmp((*out)->name, name) == 0)
      return hipSuccess;
  }
  *out = NULL;
  return hip_fail(hipErrorNotFound, "the code object has no kernel %s", name);
}

static hip_error check_geometry(const hip_kernel *kernel, const unsigned grid[3],
                                const unsigned block[3]) {
  uint64_t threads = 1;
  for (int axis = 0; axis < 3; axis++) {
    uint64_t span = (uint64_t)grid[axis] * block[axis], required = kernel->required_block[axis];
    threads *= block[axis];
    if (!span || span > UINT32_MAX || threads > kernel->max_threads ||
        (required && block[axis] != required))
      return hip_fail(hipErrorInvalidConfiguration,
                      "%s cannot run %u blocks of %u threads along %c", kernel->name, grid[axis],
                      block[axis], 'x' + axis);
  }
  return hipSuccess;
}

static hip_error unpack(const hip_kernel *kernel, void *const *extra, const char **arguments) {
  enum { BUFFER = 1, BUFFER_SIZE = 2, END = 3 };
  size_t size = 0;
  for (; extra && (uintptr_t)extra[0] != END; extra += 2) {
    if ((uintptr_t)extra[0] == BUFFER)
      *arguments = extra[1];
    else if ((uintptr_t)extra[0] == BUFFER_SIZE)
      size = *(const size_t *)extra[1];
    else
      return hip_fail(hipErrorInvalidValue, "`extra` has the unknown key %p", extra[0]);
  }
  if (size != kernel->argument_bytes || (size && !*arguments))
    return hip_fail(hipErrorInvalidValue, "%s takes %" PRIu64 " bytes of arguments, not %zu",
                    kernel->name, kernel->argument_bytes, size);
  // A pointer that the kernel follows is checked then; one to an empty tensor may be anything.
  for (size_t i = 0; *arguments && i < kernel->argument_count; i++) {
    const void *pointer = NULL;
    if (kernel->arguments[i].is_buffer)
      memcpy((void *)&pointer, *arguments + kernel->arguments[i].offset, sizeof pointer);
    const hip_region *region = hip_find_allocation(pointer, 1);
    if (region && region->device != kernel->device)
      return hip_fail(hipErrorInvalidValue, "argument %zu of %s is on another device", i,
                      kernel->name);
  }
  return hipSuccess;
}

HIP_API hipModuleLaunchKernel(const hip_kernel *kernel, unsigned grid_x, unsigned grid_y,
                              unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_bytes, void *stream, void **parameters,
                              void **extra) {
  HIP_ENTER();
  if (parameters || shared_bytes)
    return hip_fail(hipErrorInvalidValue,
                    "kernelParams and dynamic shared memory are not implemented");
  if (hip_device_of(stream) != kernel->device || hip_current_device() != kernel->device)
    return hip_fail(hipErrorInvalidHandle, "%s was loaded on another device", kernel->name);
  const unsigned grid[] = {grid_x, grid_y, grid_z}, block[] = {block_x, block_y, block_z};
  const char *arguments = NULL;
  hip_error error = check_geometry(kernel, grid, block);
  if (!error)
    error = unpack(kernel, extra, &arguments);
  if (error)
    return error;
  // As on a GPU, a fault shows in later calls.
  error = hip_run_grid(kernel, grid, block, arguments);
  if (error)
    hip_poison(kernel->device, error);
  return hipSuccess;
}
