#include "lib/sim/driver/state.h"

#include <stdio.h>
#include <string.h>

static CUresult load(CUmodule *loaded, const char *image, char *error) {
  static const CUresult results[] = {
      [SIM_MALFORMED] = CUDA_ERROR_INVALID_PTX,
      [SIM_TOO_NEW] = CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
      [SIM_OTHER_ARCHITECTURE] = CUDA_ERROR_NO_BINARY_FOR_GPU,
      [SIM_NO_ROOM] = CUDA_ERROR_OUT_OF_MEMORY,
  };
  SIM_REQUIRE(loaded && image, "an argument is null");
  if (!strncmp(image, "\177ELF", 4))
    return SIM_REFUSE(CUDA_ERROR_INVALID_IMAGE, "the simulator runs PTX, not machine code");
  CUcontext context = sim_current_context();
  CUmodule module = sim_create_object(SIM_MODULE, context, sizeof *module);
  if (!module)
    return SIM_NO_HOST_MEMORY;
  sim_target target = {context->ordinal, context->architecture, sim_newest_ptx_version(),
                       sim_free_bytes(context)};
  sim_load_result result = sim_load_program(image, &target, &module->program, error);
  if (result != SIM_LOADED) {
    sim_destroy_object(&module->object);
    return SIM_REFUSE(results[result], "%s", error);
  }
  *loaded = module;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  char error[SIM_TEXT_SIZE];
  return load(module, image, error);
}

SIM_EXPORT CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                                       CUjit_option *options, void **values) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(!count || (options && values), "the options are null");
  char error[SIM_TEXT_SIZE] = "", *log = NULL;
  void **log_size = NULL;
  for (unsigned i = 0; i < count; i++) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
      log = values[i];
    else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
      log_size = &values[i];
  }
  CUresult result = load(module, image, error);
  if (log && log_size && *log_size) {
    snprintf(log, (unsigned)(uintptr_t)*log_size, "%s", error);
    *log_size = (void *)(uintptr_t)strlen(log);
  }
  return result;
}

static CUresult check_module(CUmodule module) {
  SIM_TRY(sim_check_handle(module, SIM_MODULE));
  return module->object.context == sim_current_context()
             ? CUDA_SUCCESS
             : SIM_REFUSE(CUDA_ERROR_INVALID_HANDLE, "the module is of another context");
}

SIM_EXPORT CUresult cuModuleUnload(CUmodule module) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(check_module(module));
  sim_finish_context(module->object.context);
  for (sim_object *object = sim.objects, *next; object; object = next) {
    next = object->next;
    if (object->kind == SIM_KERNEL && ((CUfunction)object)->module == module)
      sim_destroy_object(object);
  }
  sim_destroy_object(&module->object);
  return CUDA_SUCCESS;
}

static CUresult handle_for(CUmodule module, const sim_function *kernel, CUfunction *handle) {
  for (sim_object *object = sim.objects; object; object = object->next)
    if (object->kind == SIM_KERNEL && (*handle = (CUfunction)object)->kernel == kernel)
      return CUDA_SUCCESS;
  if (!(*handle = sim_create_object(SIM_KERNEL, module->object.context, sizeof **handle)))
    return SIM_NO_HOST_MEMORY;
  (*handle)->module = module;
  (*handle)->kernel = kernel;
  if (kernel->static_shared_bytes < SIM_DEFAULT_SHARED_LIMIT)
    (*handle)->dynamic_shared_limit = SIM_DEFAULT_SHARED_LIMIT - kernel->static_shared_bytes;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(function && name, "an argument is null");
  SIM_TRY(check_module(module));
  for (size_t i = 0; i < module->program.functions.count; i++) {
    const sim_function *kernel = module->program.functions.items[i];
    if (kernel->is_kernel && kernel->defined && !strcmp(kernel->name, name))
      return handle_for(module, kernel, function);
  }
  return SIM_REFUSE(CUDA_ERROR_NOT_FOUND, "the module has no kernel '%s'", name);
}

SIM_EXPORT CUresult cuModuleGetGlobal_v2(CUdeviceptr *pointer, size_t *size, CUmodule module,
                                         const char *name) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(name, "the name is null");
  SIM_TRY(check_module(module));
  for (size_t i = 0; i < module->program.globals.count; i++) {
    const sim_global_variable *variable = &module->program.globals.items[i];
    if (strcmp(variable->name, name) != 0)
      continue;
    if (pointer)
      *pointer = variable->allocation->address;
    if (size)
      *size = variable->allocation->size;
    return CUDA_SUCCESS;
  }
  return SIM_REFUSE(CUDA_ERROR_NOT_FOUND, "the module has no variable '%s'", name);
}

SIM_EXPORT CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute,
                                       CUfunction function) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(value, "the result is null");
  SIM_TRY(sim_check_handle(function, SIM_KERNEL));
  const sim_function *kernel = function->kernel;
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
    *value = kernel->most_threads ? (int)kernel->most_threads : SIM_MOST_THREADS;
  else if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
    *value = (int)kernel->static_shared_bytes;
  else if (attribute == CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)
    *value = (int)kernel->frame_size;
  else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    *value = (int)function->dynamic_shared_limit;
  else
    return SIM_REFUSE(CUDA_ERROR_INVALID_VALUE, "attribute %u is not simulated", attribute);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                                       int value) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_check_handle(function, SIM_KERNEL));
  SIM_REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              "attribute %u cannot be set", attribute);
  uint32_t most = sim_most_shared_bytes(function->object.context->architecture);
  uint32_t fixed = function->kernel->static_shared_bytes;
  SIM_REQUIRE(value >= 0 && (uint32_t)value + fixed <= most,
              "%d dynamic and %u static bytes of shared memory are over the device's %u", value,
              fixed, most);
  function->dynamic_shared_limit = (uint32_t)value;
  return CUDA_SUCCESS;
}
