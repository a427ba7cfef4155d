// What every entry point shares: the lock, handles, and the reasons for errors.
#include "lib/sim/driver/state.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

sim_driver sim;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t owner;
static uint64_t objects_made, threads_seen;
static _Thread_local uint64_t this_thread;
static _Thread_local const char *running_call;
static _Thread_local char explanation[SIM_TEXT_SIZE + 64];

const char *fr_sim_finding(void) { return explanation; }

void sim_explain(const char *format, ...) {
  int used = snprintf(explanation, sizeof explanation, "%s: ", running_call);
  va_list values;
  va_start(values, format);
  vsnprintf(explanation + used, sizeof explanation - (size_t)used, format, values);
  va_end(values);
}

CUresult sim_check_fault(CUcontext context) {
  if (context->fault)
    snprintf(explanation, sizeof explanation, "%s", context->finding);
  return context->fault;
}

static CUresult check_need(sim_need need) {
  if (need >= SIM_NEEDS_INIT)
    SIM_TRY(sim_check_initialised());
  if (need < SIM_NEEDS_CONTEXT)
    return CUDA_SUCCESS;
  CUcontext context = sim_current_context();
  if (!context)
    return SIM_REFUSE(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  SIM_TRY(sim_check_context(context));
  return sim_check_fault(context);
}

sim_call sim_enter(const char *name, sim_need need) {
  running_call = name;
  // The lock may have been held when the process forked.
  pid_t self = getpid(), first = 0;
  if (!atomic_compare_exchange_strong(&owner, &first, self) && first != self)
    return (sim_call){
        SIM_REFUSE(CUDA_ERROR_NOT_INITIALIZED, "the driver cannot be used after a fork"), false};
  pthread_mutex_lock(&lock);
  sim_count_call(name);
  return (sim_call){check_need(need), true};
}

void sim_leave(const sim_call *call) {
  if (call->locked)
    pthread_mutex_unlock(&lock);
}

void *sim_create_object(sim_object_kind kind, CUcontext context, size_t size) {
  sim_object *object = calloc(1, size);
  if (object) {
    *object = (sim_object){kind, context, ++objects_made, sim.objects};
    sim.objects = object;
  }
  return object;
}

CUresult sim_check_handle(const void *handle, sim_object_kind kind) {
  static const char *const names[] = {"stream", "event",           "pool", "module", "function",
                                      "graph",  "executable graph"};
  for (const sim_object *object = sim.objects; object; object = object->next)
    if (object == handle && object->kind == kind)
      return CUDA_SUCCESS;
  return SIM_REFUSE(CUDA_ERROR_INVALID_HANDLE, "the %s does not exist, or no longer does",
                    names[kind]);
}

bool sim_object_lives(uint64_t id) {
  const sim_object *object = sim.objects;
  while (object && object->id != id)
    object = object->next;
  return object;
}

uint64_t sim_this_thread(void) {
  return this_thread ? this_thread : (this_thread = ++threads_seen);
}

void sim_destroy_object(sim_object *object) {
  sim_object **link = &sim.objects;
  while (*link != object)
    link = &(*link)->next;
  *link = object->next;
  if (object->kind == SIM_MODULE)
    sim_release_program(&((CUmodule)object)->program);
  if (object->kind == SIM_GRAPH || object->kind == SIM_EXECUTABLE)
    sim_release_graph((CUgraph)object);
  free(object);
}

static CUresult describe_error(CUresult error, bool by_name, const char **text) {
#define ERROR_ROW(name, value, meaning) {name, #name, meaning},
  static const struct {
    CUresult error;
    const char *name, *meaning;
  } rows[] = {SIM_ERRORS(ERROR_ROW)};
  if (!text)
    return CUDA_ERROR_INVALID_VALUE;
  *text = NULL;
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
    if (rows[i].error == error)
      *text = by_name ? rows[i].name : rows[i].meaning;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

SIM_EXPORT CUresult cuGetErrorName(CUresult error, const char **name) {
  return describe_error(error, true, name);
}

SIM_EXPORT CUresult cuGetErrorString(CUresult error, const char **text) {
  return describe_error(error, false, text);
}
