// A call on a stream that its caller is capturing. The caller's graph may be replayed at any time,
// so the memory that the call used stays as long as the model.
#ifndef FERRULE_RUNTIME_GPU_CAPTURES_H
#define FERRULE_RUNTIME_GPU_CAPTURES_H

#include "lib/runtime/gpu/workspace.h"

typedef struct fr_capture {
  struct fr_capture *next;
  fr_gpu_workspace *workspace; // on the runtime's own stream
  struct fr_held_buffer *buffers;
} fr_capture;

// What a model keeps from its calls.
typedef struct fr_gpu_history {
  fr_shelf graphs;
  _Atomic(fr_capture *) captures;
} fr_gpu_history;

fr_status fr_capture_begin(const fr_queue *own, fr_capture **out);
// Retains `buffer`, which may be NULL.
fr_status fr_capture_hold(fr_capture *capture, fr_buffer *buffer);
// Hands it to the model.
void fr_capture_end(fr_capture *capture, fr_gpu_history *history);
// Accepts NULL.
void fr_gpu_history_destroy(fr_gpu_history *history);

#endif
