// Finding the GPUs, once, when the first is asked for.
#include "lib/runtime/gpu/device.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const fr_gpu_vendor *const vendors[] = {&fr_cuda_vendor, &fr_hip_vendor};

typedef struct search {
  fr_gpu_library libraries[FR_COUNT(vendors)];
  fr_gpu_device **gpus;
  int32_t count;
  bool waits_after_launch, uses_graphs;
  fr_text notes;
  fr_status bad_setting;
} search;

static _Atomic(search *) finished;
static atomic_bool driver_started, forked;

static void resume_in_child(void) { forked = driver_started; }

__attribute__((constructor)) static void watch_for_fork(void) {
  pthread_atfork(NULL, NULL, resume_in_child);
}

bool fr_gpu_is_forked(void) { return atomic_load_explicit(&forked, memory_order_relaxed); }

// Takes `status`.
static void note(search *s, const fr_gpu_vendor *vendor, fr_status status) {
  if (status)
    fr_text_format(&s->notes, "%s%s: %s", s->notes.size ? "\n" : "", vendor->name,
                   fr_status_message(status));
  fr_status_destroy(status);
}

static fr_status describe(const fr_gpu_library *library, int ordinal, fr_gpu_device *gpu) {
  const fr_gpu_api *api = &library->api;
  size_t bytes = 0;
  int code = api->device_get(&gpu->handle, ordinal);
  if (!code)
    code = api->device_name(gpu->name, (int)sizeof gpu->name - 1, gpu->handle);
  if (!code)
    code = api->device_memory(&bytes, gpu->handle);
  if (code)
    return fr_library_failure(library, "describing it", code);
  gpu->library = library;
  gpu->info = (fr_gpu_info){.name = gpu->name,
                            .architecture = gpu->architecture,
                            .uuid = gpu->uuid,
                            .memory_bytes = bytes,
                            .api = library->vendor->name,
                            .driver_version = library->version_text,
                            .ordinal = ordinal,
                            .is_simulated = library->is_simulator};
  return library->vendor->identify(gpu);
}

static fr_status add_gpu(search *s, const fr_gpu_library *library, int ordinal) {
  fr_gpu_device **gpus =
      (fr_gpu_device **)realloc((void *)s->gpus, ((size_t)s->count + 1) * sizeof(fr_gpu_device *));
  if (gpus)
    s->gpus = gpus;
  fr_gpu_device *gpu = gpus ? calloc(1, sizeof *gpu) : NULL;
  fr_status status = gpu ? describe(library, ordinal, gpu) : fr_status_out_of_memory();
  if (status || !gpu) {
    free(gpu);
    return fr_status_prefix(status, "device %d is left out", ordinal);
  }
  gpu->index = s->count;
  gpu->waits_after_launch = s->waits_after_launch;
  gpu->uses_graphs = s->uses_graphs && library->has_graphs;
  gpus[s->count++] = gpu;
  return FR_OK;
}

static fr_status no_devices(const fr_gpu_vendor *vendor) {
  const char *visible = getenv(vendor->visibility_setting);
  if (!visible)
    return fr_status_create(FR_CODE_DEVICE, "the driver finds no GPU; in a container, check that "
                                            "the GPU is passed through");
  return fr_status_create(FR_CODE_DEVICE,
                          "the driver finds no GPU with %s='%s'; correct or unset that",
                          vendor->visibility_setting, visible);
}

static fr_status add_gpus(search *s, fr_gpu_library *library) {
  FR_TRY(library->vendor->open(library));
  int count = 0;
  int code = library->version ? library->api.device_count(&count) : FR_GPU_NO_DEVICE;
  if (code && code != FR_GPU_NO_DEVICE)
    return fr_library_failure(library, "counting the GPUs", code);
  if (code || count == 0)
    return no_devices(library->vendor);
  driver_started = true;
  for (int ordinal = 0; ordinal < count; ordinal++)
    note(s, library->vendor, add_gpu(s, library, ordinal));
  return FR_OK;
}

static bool read_switch(search *s, const char *name, bool fallback) {
  const char *value = getenv(name);
  if (!value || !*value)
    return fallback;
  if (strcmp(value, "0") != 0 && strcmp(value, "1") != 0 && !s->bad_setting)
    s->bad_setting =
        fr_status_create(FR_CODE_ARGUMENT, "%s is '%s', but must be 0 or 1", name, value);
  return *value == '1';
}

static void run_search(search *s) {
  s->waits_after_launch = read_switch(s, "FERRULE_SYNC", false);
  s->uses_graphs = read_switch(s, "FERRULE_CUDA_GRAPHS", true);
  for (size_t i = 0; i < FR_COUNT(vendors) && !s->bad_setting; i++) {
    fr_gpu_library *library = &s->libraries[i];
    library->vendor = vendors[i];
    fr_status status = add_gpus(s, library);
    if (fr_status_code(status) == FR_CODE_ARGUMENT)
      s->bad_setting = status;
    else
      note(s, vendors[i], status);
    if (library->is_simulator)
      break;
  }
}

static void destroy_search(search *s) {
  for (size_t i = 0; i < FR_COUNT(vendors); i++)
    free(s->libraries[i].own);
  for (int32_t i = 0; i < s->count; i++)
    free(s->gpus[i]);
  free((void *)s->gpus);
  fr_text_release(&s->notes);
  fr_status_destroy(s->bad_setting);
  free(s);
}

// NULL without memory.
static const search *search_once(void) {
  search *first = finished;
  if (first)
    return first;
  search *s = calloc(1, sizeof *s);
  if (!s)
    return NULL;
  run_search(s);
  if (atomic_compare_exchange_strong(&finished, &first, s))
    return s;
  destroy_search(s);
  return first;
}

fr_status fr_gpu_count(int32_t *count) {
  const search *s = search_once();
  *count = s ? s->count : 0;
  return s ? fr_status_copy(s->bad_setting) : fr_status_out_of_memory();
}

const char *fr_gpu_search_notes(void) {
  const search *s = search_once();
  return s && s->notes.size && !s->notes.failed ? s->notes.data : "";
}

fr_status fr_gpu_find(int64_t index, fr_gpu_device **out) {
  int32_t count;
  FR_TRY(fr_gpu_count(&count));
  if (index >= 0 && index < count) {
    *out = finished->gpus[index];
    return FR_OK;
  }
  if (count)
    return fr_status_create(FR_CODE_DEVICE,
                            "there is no gpu:%" PRId64 ": the last is gpu:%d; ferrule-query lists "
                            "them",
                            index, count - 1);
  return fr_status_create(FR_CODE_DEVICE,
                          "there is no gpu:%" PRId64 ": no GPU was found. Use the CPU, or set "
                          "FERRULE_SIM=sm_86 for a simulated GPU\n%s",
                          index, fr_gpu_search_notes());
}

fr_status fr_gpu_describe(int32_t index, const fr_gpu_info **out) {
  *out = NULL;
  fr_gpu_device *gpu;
  FR_TRY(fr_gpu_find(index, &gpu));
  *out = &gpu->info;
  return FR_OK;
}
