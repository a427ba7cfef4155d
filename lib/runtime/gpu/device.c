#include "lib/runtime/gpu/device.h"

#include <stdlib.h>
#include <string.h>

enum { PINNED = 1, ON_DEVICE = 1, RELEASE_THRESHOLD = 4, RELAXED = 2 };

bool fr_gpu_is_fault(int code) {
  return code == FR_GPU_FAULTED || code == 214 || code == 226 || code == 700 || code == 702 ||
         code == 710 || (code >= 714 && code <= 719) || code == 721 || code == 810 || code == 911;
}

static void exchange_capture_mode(const fr_gpu_device *gpu, int *mode) {
  if (gpu->library->api.exchange_capture_mode)
    (void)gpu->library->api.exchange_capture_mode(mode);
}

// Unless the thread's mode is relaxed, to allocate or to wait would spoil a capture that another
// library has begun, on any stream.
int fr_gpu_enter(fr_gpu_device *gpu, fr_gpu_visit *visit) {
  if (fr_gpu_is_forked())
    return FR_GPU_FORKED;
  int code = gpu->fault ? FR_GPU_FAULTED : gpu->library->vendor->enter(gpu, &visit->previous_gpu);
  visit->capture_mode = RELAXED;
  if (!code)
    exchange_capture_mode(gpu, &visit->capture_mode);
  return code;
}

void fr_gpu_leave(fr_gpu_device *gpu, fr_gpu_visit *visit, int code) {
  exchange_capture_mode(gpu, &visit->capture_mode);
  gpu->library->vendor->leave(gpu, visit->previous_gpu, code);
}

static fr_status report_fault(fr_gpu_device *gpu, int code) {
  if (code == FR_GPU_FAULTED)
    return fr_status_create(FR_CODE_DEVICE,
                            "gpu:%d is unusable until the process restarts, after an earlier "
                            "fault: %s",
                            gpu->index, gpu->fault);
  fr_text cause = {0};
  gpu->library->vendor->explain(gpu->library, code, &cause);
  if (cause.failed) {
    fr_text_release(&cause);
    return fr_status_out_of_memory();
  }
  fr_status status = fr_status_create(
      FR_CODE_DEVICE,
      "a kernel faulted on gpu:%d: %s\nthe GPU is unusable until the process restarts%s",
      gpu->index, cause.data,
      gpu->waits_after_launch ? "" : "; run with FERRULE_SYNC=1 to see the kernel and its line");
  char *none = NULL;
  if (!atomic_compare_exchange_strong(&gpu->fault, &none, cause.data))
    fr_text_release(&cause);
  return status;
}

fr_status fr_gpu_status(fr_gpu_device *gpu, const char *what, int code) {
  if (!code)
    return FR_OK;
  if (code == FR_GPU_FORKED)
    return fr_status_create(FR_CODE_DEVICE,
                            "gpu:%d cannot be used after a fork, since the parent had started its "
                            "driver; fork before the first use of a GPU, or use the 'spawn' start "
                            "method",
                            gpu->index);
  if (fr_gpu_is_fault(code))
    return report_fault(gpu, code);
  return fr_status_prefix(fr_library_failure(gpu->library, what, code), "gpu:%d", gpu->index);
}

// A pool of our own, since the default one is shared with other libraries and gives its memory
// back at every synchronisation. Without one, plain allocation serves.
static void *create_pool(fr_gpu_device *gpu) {
  const fr_gpu_api *api = &gpu->library->api;
  fr_pool_properties properties = {
      .allocation_type = PINNED, .location_type = ON_DEVICE, .location_id = gpu->info.ordinal};
  void *pool;
  if (!gpu->library->has_pools || FR_ON_GPU(gpu, api->pool_create(&pool, &properties)))
    return NULL;
  uint64_t keep = UINT64_MAX;
  (void)FR_ON_GPU(gpu, api->pool_set(pool, RELEASE_THRESHOLD, &keep));
  return pool;
}

static void destroy_queue(fr_queue *queue) {
  const fr_gpu_api *api = &queue->gpu->library->api;
  if (queue->pool)
    (void)FR_ON_GPU(queue->gpu, api->pool_destroy(queue->pool));
  (void)FR_ON_GPU(queue->gpu, api->stream_destroy(queue->stream));
  free(queue);
}

static fr_status create_queue(fr_gpu_device *gpu) {
  fr_queue *queue = calloc(1, sizeof *queue);
  if (!queue)
    return fr_status_out_of_memory();
  queue->gpu = gpu;
  // With no flags it keeps in order with the default stream, where PyTorch and CuPy work.
  fr_status status = FR_GPU_CALL(gpu, "opening it", stream_create(&queue->stream, 0));
  if (status) {
    free(queue);
    return status;
  }
  queue->pool = create_pool(gpu);
  fr_queue *none = NULL;
  if (!atomic_compare_exchange_strong(&gpu->queue, &none, queue))
    destroy_queue(queue);
  return FR_OK;
}

fr_status fr_gpu_queue(int64_t index, const fr_queue **out) {
  fr_gpu_device *gpu;
  FR_TRY(fr_gpu_find(index, &gpu));
  if (!gpu->queue)
    FR_TRY(create_queue(gpu));
  *out = gpu->queue;
  return FR_OK;
}

fr_status fr_queue_order(const fr_queue *later, const fr_queue *earlier) {
  static const char what[] = "ordering two streams";
  if (later->gpu == earlier->gpu && later->stream == earlier->stream)
    return FR_OK;
  if (later->is_captured)
    return fr_queue_wait(earlier);
  void *event = NULL;
  FR_TRY(FR_GPU_CALL(earlier->gpu, what, event_create(&event, FR_EVENT_NO_TIMING)));
  fr_status status = FR_GPU_CALL(earlier->gpu, what, event_record(event, earlier->stream));
  if (!status)
    status = FR_GPU_CALL(later->gpu, what, stream_follow(later->stream, event, 0));
  fr_status_destroy(FR_GPU_CALL(earlier->gpu, what, event_destroy(event)));
  return status;
}

fr_status fr_queue_wait(const fr_queue *queue) {
  return FR_GPU_CALL(queue->gpu, "waiting", stream_wait(queue->stream));
}

fr_status fr_queue_adopt(const fr_queue *own, void *stream, fr_queue *out) {
  int state = 0;
  // The default stream, which is 0 or, in CUDA, also 1, cannot be captured.
  if ((uintptr_t)stream > 1 && own->gpu->library->api.stream_is_capturing)
    FR_TRY(FR_GPU_CALL(own->gpu, "examining a stream", stream_is_capturing(stream, &state)));
  *out = (fr_queue){own->gpu, stream, own->pool, state != 0};
  return FR_OK;
}

fr_status fr_gpu_stream(int32_t index, void **stream) {
  const fr_queue *queue;
  FR_TRY(fr_gpu_queue(index, &queue));
  *stream = queue->stream;
  return FR_OK;
}
