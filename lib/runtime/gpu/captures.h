// A call on a stream that its caller is capturing. The caller's graph may be replayed at any time,
// so the memory that the call used stays as long as the model.
#ifndef FERRULE_RUNTIME_GPU_CAPTURES_H
#define FERRULE_RUNTIME_GPU_CAPTURES_H

#include "lib/runtime/gpu/workspace.h"

typedef struct fr_stream_capture {
  struct fr_stream_capture *next;
  fr_gpu_workspace *workspace; // on the runtime's own stream
  struct fr_held_buffer *buffers;
} fr_stream_capture;

// What a model keeps from its calls.
typedef struct fr_gpu_history {
  fr_shelf graphs;
  _Atomic(fr_stream_capture *) captures;
} fr_gpu_history;

fr_status fr_stream_capture_begin(const fr_queue *own, fr_stream_capture **out);
// Retains `buffer`, which may be NULL.
fr_status fr_stream_capture_hold(fr_stream_capture *capture, fr_buffer *buffer);
// Hands it to the model.
void fr_stream_capture_end(fr_stream_capture *capture, fr_gpu_history *history);
// Accepts NULL.
void fr_gpu_history_destroy(fr_gpu_history *history);

#endif
