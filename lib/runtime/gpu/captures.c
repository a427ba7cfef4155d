#include "lib/runtime/gpu/captures.h"

#include <stdlib.h>

typedef struct fr_held_buffer {
  struct fr_held_buffer *next;
  fr_buffer *buffer;
} fr_held_buffer;

fr_status fr_stream_capture_begin(const fr_queue *own, fr_stream_capture **out) {
  fr_stream_capture *capture = calloc(1, sizeof *capture);
  fr_gpu_workspace *workspace = calloc(1, sizeof *workspace);
  if (!capture || !workspace) {
    free(capture);
    free(workspace);
    return fr_status_out_of_memory();
  }
  *workspace = (fr_gpu_workspace){.queue = *own, .unused = &workspace->first};
  capture->workspace = workspace;
  *out = capture;
  return FR_OK;
}

fr_status fr_stream_capture_hold(fr_stream_capture *capture, fr_buffer *buffer) {
  if (!buffer)
    return FR_OK;
  fr_held_buffer *held = malloc(sizeof *held);
  if (!held)
    return fr_status_out_of_memory();
  *held = (fr_held_buffer){capture->buffers, fr_buffer_retain(buffer)};
  capture->buffers = held;
  return FR_OK;
}

void fr_stream_capture_end(fr_stream_capture *capture, fr_gpu_history *history) {
  capture->next = history->captures;
  while (!atomic_compare_exchange_weak(&history->captures, &capture->next, capture)) {
  }
}

void fr_gpu_history_destroy(fr_gpu_history *history) {
  if (!history)
    return;
  fr_release_graphs(&history->graphs);
  for (fr_stream_capture *capture = history->captures, *next; capture; capture = next) {
    next = capture->next;
    // Replays are on streams that we know nothing of.
    fr_status_destroy(FR_GPU_CALL(capture->workspace->queue.gpu, "waiting", device_wait()));
    while (capture->buffers) {
      fr_held_buffer *held = capture->buffers;
      capture->buffers = held->next;
      fr_buffer_release(held->buffer);
      free(held);
    }
    fr_gpu_workspace_destroy(capture->workspace);
    free(capture);
  }
  free(history);
}
