// Streams run their work as late as the API allows, so that a missing synchronisation shows.
#include "lib/sim/driver/state.h"

#include <stdlib.h>

// Hardware's queues fill up too. This also bounds the memory that waiting work holds.
enum { LONGEST_BACKLOG = 1024 };

static uint64_t work_queued;

#define EACH_STREAM(stream)                                                                        \
  for (CUstream stream = next_stream(sim.objects); (stream);                                       \
       (stream) = next_stream((stream)->object.next))

static CUstream next_stream(sim_object *object) {
  while (object && object->kind != SIM_STREAM)
    object = object->next;
  return (CUstream)object;
}

static CUresult create_stream(bool blocking, CUstream *stream) {
  if (!(*stream = sim_create_object(SIM_STREAM, sim_current_context(), sizeof **stream)))
    return SIM_NO_HOST_MEMORY;
  (*stream)->blocking = blocking;
  return CUDA_SUCCESS;
}

static CUresult find_per_thread_stream(CUstream *found) {
  EACH_STREAM(stream) {
    if (stream->thread == sim_this_thread() && stream->object.context == sim_current_context()) {
      *found = stream;
      return CUDA_SUCCESS;
    }
  }
  SIM_TRY(create_stream(true, found));
  (*found)->thread = sim_this_thread();
  return CUDA_SUCCESS;
}

CUresult sim_find_stream(CUstream *stream) {
  CUcontext context = sim_current_context();
  if ((uintptr_t)*stream == SIM_PER_THREAD_STREAM)
    return find_per_thread_stream(stream);
  if ((uintptr_t)*stream > SIM_LEGACY_STREAM) {
    SIM_TRY(sim_check_handle(*stream, SIM_STREAM));
    return sim_check_fault((*stream)->object.context);
  }
  SIM_TRY(sim_check_legacy_stream(context));
  if (!context->legacy_stream)
    SIM_TRY(create_stream(false, &context->legacy_stream));
  *stream = context->legacy_stream;
  return CUDA_SUCCESS;
}

sim_work *sim_new_work(CUresult (*run)(const sim_work *, CUcontext), size_t data_size) {
  sim_work *work = calloc(1, sizeof *work + data_size);
  if (work) {
    work->run = run;
    work->data_size = data_size;
  }
  return work;
}

static void append(CUstream stream, sim_work *work) {
  work->number = ++work_queued;
  *(stream->first ? &stream->last->next : &stream->first) = work;
  stream->last = work;
}

static bool run_stream(CUstream stream, uint64_t through) {
  CUcontext context = stream->object.context;
  bool ran = false;
  for (; stream->first && stream->first->number <= through; ran = true) {
    sim_work *work = stream->first;
    stream->first = work->next;
    CUresult result =
        !context->fault || work->always_runs ? work->run(work, context) : CUDA_SUCCESS;
    if (result)
      context->fault = result;
    free(work);
  }
  return ran;
}

bool sim_run_to(sim_mark mark) {
  EACH_STREAM(stream) {
    if (stream->object.id == mark.stream)
      return run_stream(stream, mark.work);
  }
  return false;
}

static CUresult run_wait(const sim_work *work, CUcontext context) {
  (void)context;
  sim_run_to(work->awaited);
  return CUDA_SUCCESS;
}

static CUresult append_wait(CUstream stream, sim_mark mark) {
  sim_work *work = sim_new_work(run_wait, 0);
  if (!work)
    return SIM_NO_HOST_MEMORY;
  work->awaited = mark;
  work->always_runs = true;
  append(stream, work);
  return CUDA_SUCCESS;
}

// The legacy stream and the blocking streams of its context wait for each other.
static CUresult order_with_legacy(CUstream stream) {
  CUcontext context = stream->object.context;
  EACH_STREAM(other) {
    bool ordered = stream == context->legacy_stream
                       ? other->blocking && other->object.context == context
                       : stream->blocking && other == context->legacy_stream;
    if (ordered && other->first)
      SIM_TRY(append_wait(stream, (sim_mark){other->object.id, other->last->number}));
  }
  return CUDA_SUCCESS;
}

CUresult sim_enqueue(CUstream stream, sim_work *work) {
  if (stream->capture)
    return sim_capture(stream->capture, work);
  CUresult result = order_with_legacy(stream);
  if (result) {
    free(work);
    return result;
  }
  append(stream, work);
  if (work_queued > LONGEST_BACKLOG)
    run_stream(stream, work_queued - LONGEST_BACKLOG);
  return CUDA_SUCCESS;
}

CUresult sim_enqueue_wait(CUstream stream, sim_mark mark) {
  SIM_TRY(sim_forbid_in_capture(stream));
  SIM_TRY(order_with_legacy(stream));
  return append_wait(stream, mark);
}

static CUresult run_all(CUstream stream, bool *ran) {
  SIM_TRY(sim_forbid_in_capture(stream));
  SIM_TRY(sim_forbid_during_captures(false));
  if (stream == stream->object.context->legacy_stream)
    SIM_TRY(order_with_legacy(stream));
  *ran = run_stream(stream, work_queued);
  return sim_check_fault(stream->object.context);
}

CUresult sim_finish_stream(CUstream stream) { return run_all(stream, &(bool){false}); }

// The stream whose work was queued last goes first: of the orders allowed, that is the least like
// the one in which a careless caller imagines it.
void sim_finish_context(CUcontext context) {
  for (;;) {
    CUstream latest = NULL;
    EACH_STREAM(stream) {
      if (stream->object.context == context && stream->first &&
          (!latest || stream->last->number > latest->last->number))
        latest = stream;
    }
    if (!latest)
      return;
    run_stream(latest, work_queued);
  }
}

SIM_EXPORT CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING,
              "the result is null, or a flag is unknown");
  return create_stream(!flags, stream);
}

SIM_EXPORT CUresult cuStreamDestroy_v2(CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_check_handle(stream, SIM_STREAM));
  run_stream(stream, work_queued);
  sim_abandon_capture(stream);
  sim_destroy_object(&stream->object);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuStreamSynchronize(CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_find_stream(&stream));
  return sim_finish_stream(stream);
}

// A query finds the work unfinished once, so that both a caller's paths are taken.
SIM_EXPORT CUresult cuStreamQuery(CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_find_stream(&stream));
  bool ran;
  SIM_TRY(run_all(stream, &ran));
  return ran ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}
