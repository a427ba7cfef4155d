#include "lib/runtime/execution.h"

#include "lib/runtime/cpu/pool.h"
#include "lib/runtime/cpu/thread.h"
#include "lib/runtime/gpu/services.h"
#include "lib/runtime/print.h"
#include "lib/runtime/profile.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
  // Some tens of microseconds: well above the cost of giving up and retaking an interpreter's lock.
  LONG_WORK_CYCLES = 100000,
  LOOP_STEP_CYCLES = 10,
  // A longer range of tasks is run in pieces, so that it can be stopped.
  UNBROKEN_CYCLES = 100000000,
  SHORT_PIECE_CYCLES = 200000,
  NANOSECONDS_BETWEEN_QUESTIONS = 100000000,
};

static _Atomic uint64_t launch_count;

uint64_t fr_launch_count(void) { return launch_count; }

void fr_execution_abandon(fr_execution *execution, fr_status status) {
  execution->status = status;
  siglongjmp(execution->exit, 1);
}

static void ask_whether_to_stop(fr_execution *execution) {
  const fr_call_options *options = execution->options;
  if (!options->should_stop || execution->stopping)
    return;
  int64_t now = fr_nanoseconds();
  if (now < execution->next_question)
    return;
  if (execution->next_question)
    execution->stopping = options->should_stop(options->context);
  execution->next_question = now + NANOSECONDS_BETWEEN_QUESTIONS;
}

void fr_execution_expect(fr_execution *execution, int64_t cycles) {
  execution->cycles_until_pause -= cycles;
  if (execution->cycles_until_pause >= 0)
    return;
  execution->cycles_until_pause = LONG_WORK_CYCLES;
  if (!execution->is_long && execution->options->before_long_work)
    execution->options->before_long_work(execution->options->context);
  execution->is_long = true;
  ask_whether_to_stop(execution);
}

static fr_status stopped(void) { return fr_status_create(FR_CODE_STOPPED, "the call was stopped"); }

static void poll(fr_abi_call *call) {
  fr_execution *execution = (fr_execution *)call;
  fr_execution_expect(execution, LOOP_STEP_CYCLES);
  if (execution->stopping)
    fr_execution_abandon(execution, stopped());
}

void fr_execution_require(fr_execution *execution, int64_t site, fr_status status) {
  if (status)
    fr_execution_abandon(execution, fr_site_locate(execution->artifact, site, status));
}

size_t fr_execution_checked_bytes(fr_execution *execution, int64_t site, int64_t bytes) {
  if (bytes < 0)
    fr_execution_require(
        execution, site,
        fr_status_create(FR_CODE_MEMORY, "out of memory: a size overflows 63 bits"));
  return (size_t)bytes;
}

static void *allocate(fr_abi_call *call, int64_t bytes, int64_t site) {
  fr_execution *execution = (fr_execution *)call;
  size_t size = fr_execution_checked_bytes(execution, site, bytes);
  void *memory = NULL;
  fr_execution_require(execution, site, fr_workspace_allocate(execution->workspace, size, &memory));
  return memory;
}

static void fail(fr_abi_call *call, int64_t site, int64_t v0, int64_t v1, int64_t v2, int64_t v3) {
  fr_execution *execution = (fr_execution *)call;
  fr_failure failure = {site, {v0, v1, v2, v3}};
  fr_execution_abandon(execution, fr_site_report(execution->artifact, &failure));
}

static void kernel_fail(fr_abi_call *call, int64_t site, int64_t v0, int64_t v1, int64_t v2,
                        int64_t v3) {
  fr_code_context *context = (fr_code_context *)call;
  if (!context->failed)
    context->failure = (fr_failure){site, {v0, v1, v2, v3}};
  context->failed = true;
}

static void print(fr_abi_call *call, int64_t site, const int64_t *values) {
  fr_print_values(((fr_code_context *)call)->sites[site].message, values);
}

static fr_status end_profiled_launch(fr_execution *execution) {
  fr_status status = fr_execution_wait_for_gpus(execution);
  fr_profile_end_launch(execution->options->profile);
  return status;
}

static void announce(fr_abi_call *call, int64_t site, double operations, double bytes) {
  fr_execution *execution = (fr_execution *)call;
  fr_profile *profile = execution->options->profile;
  if (!profile)
    return;
  fr_execution_require(execution, -1, end_profiled_launch(execution));
  fr_execution_require(
      execution, site,
      fr_profile_begin_launch(profile, &execution->artifact->sites[site], operations, bytes));
}

typedef struct pooled_launch {
  fr_execution *execution;
  pthread_t caller;
  fr_abi_kernel kernel;
  const void *parameters;
  int64_t unbroken_tasks;
  pthread_mutex_t failure_lock;
  int64_t failed_range; // the first task of the range whose failure the host context holds
} pooled_launch;

static void run_range(void *pointer, int64_t begin, int64_t end, void *scratch) {
  pooled_launch *pooled = pointer;
  fr_code_context *host = &pooled->execution->context;
  fr_code_context context = {.abi = host->abi, .sites = host->sites};
  for (int64_t at = begin, next; at < end && !context.failed && !pooled->execution->stopping;
       at = next) {
    next = end - at > pooled->unbroken_tasks ? at + pooled->unbroken_tasks : end;
    pooled->kernel(&context.abi, pooled->parameters, at, next, scratch);
    if (pooled->execution->after_piece)
      pooled->execution->after_piece(pooled->execution->piece_context);
    if (pooled->unbroken_tasks < INT64_MAX && pthread_equal(pthread_self(), pooled->caller))
      ask_whether_to_stop(pooled->execution);
  }
  if (!context.failed)
    return;
  pthread_mutex_lock(&pooled->failure_lock);
  if (begin < pooled->failed_range) {
    pooled->failed_range = begin;
    host->failed = true;
    host->failure = context.failure;
  }
  pthread_mutex_unlock(&pooled->failure_lock);
}

static void launch(fr_abi_call *call, fr_abi_kernel kernel, const void *parameters, int64_t tasks,
                   int64_t task_cost, int64_t scratch_bytes, int64_t site) {
  fr_execution *execution = (fr_execution *)call;
  if (tasks <= 0)
    return;
  int64_t cycles;
  if (task_cost < 0 || __builtin_mul_overflow(tasks, task_cost ? task_cost : 1, &cycles))
    cycles = INT64_MAX;
  fr_execution_expect(execution, cycles);
  size_t bytes = fr_execution_checked_bytes(execution, site, scratch_bytes);
  void *scratch = NULL;
  if (bytes)
    fr_execution_require(execution, site,
                         fr_workspace_scratch(execution->workspace, bytes, &scratch));

  execution->launches++;
  if (cycles < FR_POOL_THRESHOLD) {
    kernel(call, parameters, 0, tasks, scratch);
  } else {
    int64_t piece = execution->after_piece ? SHORT_PIECE_CYCLES : UNBROKEN_CYCLES;
    pooled_launch pooled = {.execution = execution,
                            .caller = pthread_self(),
                            .kernel = kernel,
                            .parameters = parameters,
                            .unbroken_tasks =
                                cycles > piece ? (piece / (cycles / tasks)) + 1 : INT64_MAX,
                            .failure_lock = PTHREAD_MUTEX_INITIALIZER,
                            .failed_range = INT64_MAX};
    fr_job job = {run_range, &pooled, tasks, cycles, bytes};
    fr_execution_require(execution, site, fr_pool_run(&job, scratch));
    if (execution->stopping)
      fr_execution_abandon(execution, stopped());
  }
  if (execution->context.failed)
    fr_execution_abandon(execution,
                         fr_site_report(execution->artifact, &execution->context.failure));
}

fr_status fr_execution_begin(fr_execution *execution, const fr_artifact *artifact,
                             const fr_gpu_program *program, const fr_call_options *options) {
  execution->context.abi = (fr_abi_call){.allocate = allocate,
                                         .launch = launch,
                                         .fail = fail,
                                         .kernel_fail = kernel_fail,
                                         .gpu_allocate = fr_serve_gpu_allocate,
                                         .gpu_launch = fr_serve_gpu_launch,
                                         .transfer = fr_serve_transfer,
                                         .print = print,
                                         .announce = announce,
                                         .poll = poll};
  execution->context.sites = artifact->sites;
  execution->program = program;
  execution->gpus = NULL;
  execution->artifact = artifact;
  execution->options = options;
  execution->cycles_until_pause = LONG_WORK_CYCLES;
  execution->is_long = false;
  execution->next_question = 0;
  atomic_init(&execution->stopping, false);
  execution->after_piece = NULL;
  execution->launches = 0;
  return fr_workspace_enter(&execution->workspace);
}

fr_status fr_execution_outcome(const fr_execution *execution, fr_status status) {
  return !status && execution->stopping ? stopped() : status;
}

void fr_execution_end(fr_execution *execution) {
  if (execution->launches)
    atomic_fetch_add_explicit(&launch_count, execution->launches, memory_order_relaxed);
  if (execution->gpus)
    fr_execution_leave_gpus(execution);
  fr_workspace_leave(execution->workspace);
  if (execution->is_long && execution->options->after_long_work)
    execution->options->after_long_work(execution->options->context);
}

fr_status fr_execution_run(fr_execution *execution, fr_abi_entry function) {
  execution->context.failed = false;
  execution->status = FR_OK;
  if (sigsetjmp(execution->exit, 0) == 0)
    function(&execution->context.abi);
  if (execution->options->profile && execution->status)
    fr_profile_end_launch(execution->options->profile);
  else if (execution->options->profile)
    execution->status = end_profiled_launch(execution);
  return execution->gpus && !execution->status ? fr_execution_check_gpus(execution)
                                               : execution->status;
}
