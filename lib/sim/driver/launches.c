#include "lib/sim/driver/state.h"

#include <stdlib.h>
#include <string.h>

static CUresult run_launch(const sim_work *work, CUcontext context) {
  static const CUresult results[] = {
      [SIM_NO_FAULT] = CUDA_SUCCESS,
      [SIM_BAD_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
      [SIM_MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS,
      [SIM_BAD_INSTRUCTION] = CUDA_ERROR_ILLEGAL_INSTRUCTION,
      [SIM_STACK_OVERFLOW] = CUDA_ERROR_HARDWARE_STACK_ERROR,
      [SIM_ASSERTION] = CUDA_ERROR_ASSERT,
      [SIM_TIMEOUT] = CUDA_ERROR_LAUNCH_TIMEOUT,
      [SIM_HOST_EXHAUSTED] = CUDA_ERROR_LAUNCH_FAILED,
      [SIM_FAILED] = CUDA_ERROR_LAUNCH_FAILED,
  };
  sim_launch launch = work->launch;
  launch.parameters = (uint8_t *)work->data;
  sim_counters counters;
  sim_fault fault = sim_run_launch(&launch, &counters, context->finding);
  sim_add_counters(&launch, &counters);
  return results[fault];
}

static CUresult check_geometry(CUfunction function, const sim_launch *launch) {
  const sim_function *kernel = function->kernel;
  const uint32_t *grid = launch->grid, *block = launch->block, *required = kernel->required_threads;
  SIM_REQUIRE(grid[0] && grid[1] && grid[2] && grid[0] <= INT32_MAX && grid[1] <= UINT16_MAX &&
                  grid[2] <= UINT16_MAX,
              "a grid of (%u, %u, %u) is empty or over the limit of (%d, %d, %d)", grid[0], grid[1],
              grid[2], INT32_MAX, UINT16_MAX, UINT16_MAX);
  uint64_t threads = (uint64_t)block[0] * block[1];
  threads *= threads <= SIM_MOST_THREADS ? block[2] : 1;
  SIM_REQUIRE(threads && threads <= SIM_MOST_THREADS && block[2] <= SIM_DEEPEST_BLOCK,
              "a block of (%u, %u, %u) is empty or over the limit of %d threads, %d of them deep",
              block[0], block[1], block[2], SIM_MOST_THREADS, SIM_DEEPEST_BLOCK);
  SIM_REQUIRE(!required[0] || !memcmp(required, block, sizeof launch->block),
              "%s requires a block of (%u, %u, %u), not (%u, %u, %u)", kernel->name, required[0],
              required[1], required[2], block[0], block[1], block[2]);
  SIM_REQUIRE(!kernel->most_threads || threads <= kernel->most_threads,
              "%s allows %u threads in a block, not %u", kernel->name, kernel->most_threads,
              (unsigned)threads);
  SIM_REQUIRE(
      launch->dynamic_shared_bytes <= function->dynamic_shared_limit,
      "%s may have %u bytes of dynamic shared memory, not %u; cuFuncSetAttribute raises that",
      kernel->name, function->dynamic_shared_limit, launch->dynamic_shared_bytes);
  return CUDA_SUCCESS;
}

static CUresult copy_packed(const sim_function *kernel, void **extra, uint8_t *parameters) {
  const void *buffer = NULL;
  const size_t *size = NULL;
  for (; (uintptr_t)*extra != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
    uintptr_t key = (uintptr_t)*extra;
    SIM_REQUIRE(key <= CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, "`extra` has an unknown key");
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
      buffer = extra[1];
    else
      size = extra[1];
  }
  SIM_REQUIRE(!kernel->is_overaligned,
              "ptxas decides where a parameter of %s goes, as it is aligned to more than 16 bytes; "
              "give a list of pointers",
              kernel->name);
  size_t given = buffer && size ? *size : 0;
  if (given != kernel->parameter_bytes)
    return SIM_REFUSE(given > kernel->parameter_bytes ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                                                      : CUDA_ERROR_INVALID_VALUE,
                      "%s takes %u bytes of parameters, but %zu are given", kernel->name,
                      kernel->parameter_bytes, given);
  if (given)
    memcpy(parameters, buffer, given);
  return CUDA_SUCCESS;
}

static CUresult copy_parameters(const sim_function *kernel, void **values, void **extra,
                                uint8_t *parameters) {
  SIM_REQUIRE(!values || !extra, "parameters are given in two ways");
  if (extra)
    return copy_packed(kernel, extra, parameters);
  for (size_t i = 0; i < kernel->parameters.count; i++) {
    SIM_REQUIRE(values && values[i], "parameter %zu of %s is not given", i, kernel->name);
    sim_slot slot = kernel->parameters.items[i];
    memcpy(parameters + slot.offset, values[i], slot.size);
  }
  return CUDA_SUCCESS;
}

CUresult sim_prepare_launch(const sim_launch_request *request, CUcontext context, sim_work **work) {
  CUfunction function = request->function;
  SIM_TRY(sim_check_handle(function, SIM_KERNEL));
  if (function->object.context != context)
    return SIM_REFUSE(CUDA_ERROR_INVALID_HANDLE, "the function is not of the current context");
  sim_launch launch = {.program = &function->module->program,
                       .kernel = function->kernel,
                       .device = context->ordinal,
                       .dynamic_shared_bytes = request->shared_bytes,
                       .instruction_limit = sim.instruction_limit};
  memcpy(launch.grid, request->grid, sizeof launch.grid);
  memcpy(launch.block, request->block, sizeof launch.block);
  SIM_TRY(check_geometry(function, &launch));
  if (!(*work = sim_new_work(run_launch, launch.kernel->parameter_bytes)))
    return SIM_NO_HOST_MEMORY;
  (*work)->launch = launch;
  (*work)->module = function->module->object.id;
  CUresult result = copy_parameters(launch.kernel, request->values, request->extra, (*work)->data);
  if (result)
    free(*work);
  return result;
}

SIM_EXPORT CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **values, void **extra) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_find_stream(&stream));
  if (stream->object.context != sim_current_context())
    return SIM_REFUSE(CUDA_ERROR_INVALID_HANDLE, "the stream is not of the current context");
  sim_launch_request request = {
      function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, values, extra};
  sim_work *work;
  SIM_TRY(sim_prepare_launch(&request, sim_current_context(), &work));
  SIM_TRY(sim_enqueue(stream, work));
  return sim.launch_blocking && !stream->capture ? sim_finish_stream(stream) : CUDA_SUCCESS;
}
