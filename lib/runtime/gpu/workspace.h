// What a call needs on a GPU besides its operands. One call after another on a stream reuses it,
// whatever the model.
#ifndef FERRULE_RUNTIME_GPU_WORKSPACE_H
#define FERRULE_RUNTIME_GPU_WORKSPACE_H

#include "lib/runtime/gpu/batch.h"

typedef struct fr_gpu_workspace {
  fr_queue queue; // in whose order its memory is used
  fr_batch batch;
  void *failure; // an fr_failure on the GPU, zero between calls; NULL until a kernel needs it

  void *last_use; // an event, unless the stream is the runtime's own
  struct fr_gpu_block *first, **unused;
  size_t capacity;
} fr_gpu_workspace;

fr_status fr_gpu_workspace_enter(const fr_queue *queue, fr_gpu_workspace **out);
// All that uses its memory must have been queued.
void fr_gpu_workspace_leave(fr_gpu_workspace *workspace);
// Instead of leaving it.
void fr_gpu_workspace_destroy(fr_gpu_workspace *workspace);
// Destroys those that no call is using.
void fr_release_gpu_workspaces(fr_gpu_device *gpu);

// Valid until the workspace is left.
fr_status fr_gpu_workspace_allocate(fr_gpu_workspace *workspace, size_t bytes, void **out);
// Makes the failure record if there is none, and zeroes it.
fr_status fr_gpu_workspace_clear_failure(fr_gpu_workspace *workspace);

#endif
