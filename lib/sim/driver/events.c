#include "lib/sim/driver/state.h"

#include <stdlib.h>
#include <time.h>

struct CUevent_st {
  sim_object object;
  bool timed;
  sim_mark mark;
  uint64_t reached; // the number of the last record that has run
  struct timespec time;
};

// The event may have been recorded again, or destroyed.
static CUresult run_record(const sim_work *work, CUcontext context) {
  (void)context;
  for (sim_object *object = sim.objects; object; object = object->next) {
    CUevent event = (CUevent)object;
    if (object->kind == SIM_EVENT && event->mark.work == work->number) {
      event->reached = work->number;
      clock_gettime(CLOCK_MONOTONIC, &event->time);
    }
  }
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuEventCreate(CUevent *event, unsigned flags) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(event && flags < 8, "the result is null, or a flag is unknown");
  if (!(*event = sim_create_object(SIM_EVENT, sim_current_context(), sizeof **event)))
    return SIM_NO_HOST_MEMORY;
  (*event)->timed = !(flags & CU_EVENT_DISABLE_TIMING);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuEventDestroy_v2(CUevent event) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_check_handle(event, SIM_EVENT));
  sim_destroy_object(&event->object);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuEventRecord(CUevent event, CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_check_handle(event, SIM_EVENT));
  SIM_TRY(sim_find_stream(&stream));
  if (event->object.context != stream->object.context)
    return SIM_REFUSE(CUDA_ERROR_INVALID_HANDLE,
                      "the event and the stream are of different contexts");
  SIM_TRY(sim_forbid_in_capture(stream));
  sim_work *work = sim_new_work(run_record, 0);
  if (!work)
    return SIM_NO_HOST_MEMORY;
  SIM_TRY(sim_enqueue(stream, work));
  event->mark = (sim_mark){stream->object.id, stream->last->number};
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(!flags, "the flags must be 0");
  SIM_TRY(sim_check_handle(event, SIM_EVENT));
  SIM_TRY(sim_find_stream(&stream));
  return sim_enqueue_wait(stream, event->mark);
}

SIM_EXPORT CUresult cuEventSynchronize(CUevent event) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(sim_check_handle(event, SIM_EVENT));
  sim_run_to(event->mark);
  return sim_check_fault(event->object.context);
}

SIM_EXPORT CUresult cuEventQuery(CUevent event) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(sim_check_handle(event, SIM_EVENT));
  bool ran = sim_run_to(event->mark);
  SIM_TRY(sim_check_fault(event->object.context));
  return ran ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult check_time(CUevent event) {
  SIM_TRY(sim_check_handle(event, SIM_EVENT));
  SIM_TRY(sim_check_fault(event->object.context));
  if (!event->timed || !event->mark.work)
    return SIM_REFUSE(CUDA_ERROR_INVALID_HANDLE, "an event has no timing, or was never recorded");
  return event->reached == event->mark.work
             ? CUDA_SUCCESS
             : SIM_REFUSE(CUDA_ERROR_NOT_READY, "an event has not been reached");
}

// This is how long the simulation took, which says nothing about a GPU.
SIM_EXPORT CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(milliseconds, "the result is null");
  SIM_TRY(check_time(start));
  SIM_TRY(check_time(end));
  *milliseconds = (float)((double)(end->time.tv_sec - start->time.tv_sec) * 1e3 +
                          (double)(end->time.tv_nsec - start->time.tv_nsec) / 1e6);
  return CUDA_SUCCESS;
}
