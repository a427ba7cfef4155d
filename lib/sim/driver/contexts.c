// Primary contexts, and each thread's stack of current ones.
#include "lib/sim/driver/state.h"

enum { DEEPEST_STACK = 64 };

static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local int depth;

CUcontext sim_current_context(void) { return depth ? stack[depth - 1] : NULL; }

CUresult sim_check_context(CUcontext context) {
  for (int i = 0; i < sim.device_count; i++)
    if (context == &sim.devices[i])
      return context->retained ? CUDA_SUCCESS
                               : SIM_REFUSE(CUDA_ERROR_CONTEXT_IS_DESTROYED,
                                            "the context's last reference was released");
  return SIM_REFUSE(CUDA_ERROR_INVALID_CONTEXT, "there is no such context");
}

SIM_EXPORT CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(context, "the result is null");
  SIM_TRY(sim_check_device(device));
  SIM_TRY(sim_check_fault(&sim.devices[device]));
  *context = &sim.devices[device];
  (*context)->retained++;
  return CUDA_SUCCESS;
}

// All that was made in the context goes with it, its fault too.
static void reset(CUcontext context) {
  sim_finish_context(context);
  for (sim_object *object = sim.objects, *next; object; object = next) {
    next = object->next;
    if (object->context == context && object->kind != SIM_POOL)
      sim_destroy_object(object);
  }
  context->legacy_stream = NULL;
  context->fault = CUDA_SUCCESS;
  for (sim_allocation *left; (left = sim_any_allocation(context->ordinal));)
    sim_free(left);
}

SIM_EXPORT CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(sim_check_device(device));
  CUcontext context = &sim.devices[device];
  if (!context->retained)
    return SIM_REFUSE(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
  if (!--context->retained)
    reset(context);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxPushCurrent_v2(CUcontext context) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(sim_check_context(context));
  SIM_REQUIRE(depth < DEEPEST_STACK, "%d contexts were pushed and not popped", depth);
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  SIM_ENTER(SIM_NEEDS_INIT);
  if (!depth)
    return SIM_REFUSE(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  depth--;
  if (context)
    *context = stack[depth];
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxSetCurrent(CUcontext context) {
  SIM_ENTER(SIM_NEEDS_INIT);
  if (context)
    SIM_TRY(sim_check_context(context));
  depth -= depth > 0;
  if (context)
    stack[depth++] = context;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxGetCurrent(CUcontext *context) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(context, "the result is null");
  *context = sim_current_context();
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxGetDevice(CUdevice *device) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(device, "the result is null");
  *device = sim_current_context()->ordinal;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuCtxSynchronize(void) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_forbid_during_captures(true));
  sim_finish_context(sim_current_context());
  return sim_check_fault(sim_current_context());
}
