#include "lib/runtime/snapshot.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/cpu/thread.h"
#include "lib/runtime/driver.h"
#include "lib/runtime/file.h"
#include "lib/runtime/gpu/services.h"
#include "lib/runtime/tensor.h"

#include <pthread.h>
#include <stdlib.h>

enum { MISSING_NAMES_SHOWN = 8, NANOSECONDS_BETWEEN_EVICTIONS = 2000000 };

// One lock serves all models, so that fork can take it. It is never held across generated code,
// a hook or a buffer's release.
static pthread_mutex_t bindings_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t init_ended = PTHREAD_COND_INITIALIZER;
// Counts forks: the thread that was running an `init` does not exist in the child.
static unsigned generation;

static void lock(void) { pthread_mutex_lock(&bindings_lock); }

static void unlock(void) { pthread_mutex_unlock(&bindings_lock); }

static void resume_in_child(void) {
  generation++;
  init_ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  unlock();
}

__attribute__((constructor)) static void watch_for_fork(void) {
  pthread_atfork(lock, unlock, resume_in_child);
}

void fr_snapshot_release(fr_snapshot *snapshot) {
  if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) != 1)
    return;
  for (size_t i = 0; i < snapshot->weight_count; i++)
    fr_buffer_release(snapshot->buffers[i]);
  fr_buffer_release(snapshot->state_buffer);
  for (size_t i = 0; i < snapshot->state_count; i++)
    fr_buffer_release(snapshot->gpu_state[i]);
  fr_allocations_release(&snapshot->memory);
  free(snapshot);
}

void fr_exchange_bindings(fr_model *model, size_t first, fr_binding *bindings, size_t count) {
  lock();
  for (size_t i = 0; i < count; i++) {
    if (!bindings[i].data)
      continue;
    fr_binding old = model->bindings[first + i];
    model->bindings[first + i] = bindings[i];
    bindings[i] = old;
  }
  fr_snapshot *stale = model->prepared;
  model->prepared = NULL;
  unlock();
  fr_snapshot_release(stale);
}

fr_binding fr_read_binding(fr_model *model, size_t weight) {
  lock();
  fr_binding binding = model->bindings[weight];
  fr_buffer_retain(binding.buffer);
  unlock();
  return binding;
}

// NULL without memory.
static fr_snapshot *take_locked(const fr_model *model) {
  const fr_artifact *artifact = &model->artifact;
  size_t count = artifact->weight_count;
  fr_snapshot *snapshot = calloc(1, sizeof *snapshot);
  if (!snapshot)
    return NULL;
  snapshot->references = 1;
  snapshot->generation = generation;
  fr_allocations *memory = &snapshot->memory;
  snapshot->weights = (void **)fr_allocations_add(memory, count, sizeof(void *));
  snapshot->buffers = (fr_buffer **)fr_allocations_add(memory, count, sizeof(fr_buffer *));
  snapshot->extents = fr_allocations_add(memory, count, sizeof(fr_extent));
  snapshot->state = (void **)fr_allocations_add(memory, artifact->state_count, sizeof(void *));
  snapshot->gpu_state =
      (fr_buffer **)fr_allocations_add(memory, artifact->state_count, sizeof(fr_buffer *));
  if (!snapshot->weights || !snapshot->buffers || !snapshot->extents || !snapshot->state ||
      !snapshot->gpu_state) {
    fr_snapshot_release(snapshot);
    return NULL;
  }
  snapshot->weight_count = count;
  snapshot->state_count = artifact->state_count;
  for (size_t i = 0; i < count; i++) {
    fr_tensor weight = fr_tensor_from_spec(&artifact->weights[i], model->bindings[i].data);
    snapshot->weights[i] = weight.data;
    snapshot->buffers[i] = fr_buffer_retain(model->bindings[i].buffer);
    snapshot->extents[i] = fr_tensor_extent(&weight);
  }
  return snapshot;
}

fr_status fr_snapshot_take(fr_model *model, fr_snapshot **out) {
  lock();
  *out = take_locked(model);
  unlock();
  return *out ? FR_OK : fr_status_out_of_memory();
}

static fr_status check_all_bound(const fr_artifact *artifact, const fr_snapshot *snapshot) {
  fr_text text = {0};
  size_t missing = 0;
  for (size_t i = 0; i < artifact->weight_count; i++)
    if (!snapshot->weights[i] && missing++ < MISSING_NAMES_SHOWN)
      fr_text_format(&text, "%s'%s'", missing > 1 ? ", " : "the model is missing weights: ",
                     artifact->weights[i].name);
  if (missing > MISSING_NAMES_SHOWN)
    fr_text_format(&text, " and %zu more", missing - MISSING_NAMES_SHOWN);
  return missing ? fr_text_into_status(&text, FR_CODE_ARGUMENT) : FR_OK;
}

static fr_device_ref state_device(const fr_artifact *artifact, size_t piece) {
  int64_t device = artifact->state_devices ? artifact->state_devices[piece] : FR_ABI_HOST;
  return device == FR_ABI_HOST ? FR_HOST : (fr_device_ref){FR_DEVICE_GPU, (int32_t)device};
}

static size_t host_state_bytes(const fr_artifact *artifact, size_t piece) {
  return state_device(artifact, piece).kind == FR_DEVICE_CPU
             ? fr_round_up((size_t)artifact->state_sizes[piece], FR_ABI_ALIGNMENT)
             : 0;
}

// On the host one buffer holds it all, so that small pieces share huge pages.
static fr_status allocate_state(const fr_artifact *artifact, fr_snapshot *snapshot) {
  size_t total = 0;
  for (size_t i = 0; i < artifact->state_count; i++)
    if (__builtin_add_overflow(total, host_state_bytes(artifact, i), &total))
      return fr_status_out_of_memory();
  FR_TRY(fr_cpu_driver.allocate(FR_HOST, total, FR_LIFETIME_LONG, &snapshot->state_buffer));
  char *next = snapshot->state_buffer->data;
  for (size_t i = 0; i < artifact->state_count; i++) {
    fr_device_ref device = state_device(artifact, i);
    if (device.kind == FR_DEVICE_GPU)
      FR_TRY(fr_buffer_create(device, (size_t)artifact->state_sizes[i], &snapshot->gpu_state[i]));
    snapshot->state[i] = snapshot->gpu_state[i] ? snapshot->gpu_state[i]->data : next;
    next += host_state_bytes(artifact, i);
  }
  return FR_OK;
}

// `init` makes packed copies of weights. The originals that are mapped from files leave the
// resident set as it goes, or the process would hold them twice. Those that calls read come back.
typedef struct eviction {
  const fr_snapshot *snapshot;
  _Atomic int64_t due;
} eviction;

static void evict_mapped_weights(const fr_snapshot *snapshot) {
  for (size_t i = 0; i < snapshot->weight_count; i++) {
    const fr_buffer *buffer = snapshot->buffers[i];
    if (buffer && (i == 0 || buffer != snapshot->buffers[i - 1]))
      fr_file_evict(buffer, fr_buffer_bytes(buffer));
  }
}

static void evict_if_due(void *context) {
  eviction *plan = context;
  int64_t start = fr_nanoseconds(), due = plan->due;
  if (start < due || !atomic_compare_exchange_strong(&plan->due, &due, INT64_MAX))
    return;
  evict_mapped_weights(plan->snapshot);
  plan->due = fr_nanoseconds() + NANOSECONDS_BETWEEN_EVICTIONS;
}

static fr_status run_init(const fr_model *model, fr_execution *execution, fr_snapshot *snapshot) {
  FR_TRY(check_all_bound(&model->artifact, snapshot));
  FR_TRY(allocate_state(&model->artifact, snapshot));
  if (!model->init)
    return FR_OK;
  execution->context.abi.weights = snapshot->weights;
  execution->context.abi.state = snapshot->state;
  FR_TRY(fr_execution_join_streams(execution));
  eviction plan = {snapshot, fr_nanoseconds() + NANOSECONDS_BETWEEN_EVICTIONS};
  execution->after_piece = evict_if_due;
  execution->piece_context = &plan;
  fr_status status = fr_execution_run(execution, model->init);
  execution->after_piece = NULL;
  execution->piece_context = NULL;
  FR_TRY(status);
  evict_mapped_weights(snapshot);
  // Calls on any stream will read the state.
  return fr_execution_wait_for_gpus(execution);
}

static fr_snapshot *retain_if_ready_locked(const fr_model *model) {
  if (!model->prepared || !model->prepared->ready)
    return NULL;
  model->prepared->references++;
  return model->prepared;
}

static fr_status prepare_or_wait(fr_model *model, fr_execution *execution, fr_snapshot **out) {
  lock();
  while (model->prepared && !model->prepared->ready && model->prepared->generation == generation)
    pthread_cond_wait(&init_ended, &bindings_lock);
  *out = retain_if_ready_locked(model);
  if (*out) {
    unlock();
    return FR_OK;
  }
  // Any snapshot that this replaces belongs to a thread that was lost in a fork.
  fr_snapshot *snapshot = take_locked(model);
  model->prepared = snapshot;
  if (snapshot)
    snapshot->references++;
  unlock();
  if (!snapshot)
    return fr_status_out_of_memory();

  fr_status status = run_init(model, execution, snapshot);
  lock();
  snapshot->ready = !status;
  if (status && model->prepared == snapshot) {
    model->prepared = NULL;
    snapshot->references--;
  }
  pthread_cond_broadcast(&init_ended);
  unlock();
  if (status)
    fr_snapshot_release(snapshot);
  else
    *out = snapshot;
  return status;
}

fr_status fr_snapshot_prepare(fr_model *model, fr_execution *execution, fr_snapshot **out) {
  *out = NULL;
  if (!model->init && !model->artifact.weight_count && !model->artifact.state_count)
    return FR_OK;
  lock();
  *out = retain_if_ready_locked(model);
  unlock();
  if (*out)
    return FR_OK;
  fr_execution_expect(execution, INT64_MAX);
  return prepare_or_wait(model, execution, out);
}

fr_status fr_model_prepare(fr_model *model) {
  static const fr_call_options no_options;
  fr_execution execution;
  FR_TRY(fr_model_check_devices(model));
  FR_TRY(fr_execution_begin(&execution, &model->artifact, &model->gpu, &no_options));
  fr_snapshot *snapshot;
  fr_status status = fr_snapshot_prepare(model, &execution, &snapshot);
  fr_execution_end(&execution);
  fr_snapshot_release(snapshot);
  return status;
}
