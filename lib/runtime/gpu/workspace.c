#include "lib/runtime/gpu/workspace.h"

#include "lib/runtime/gpu/memory.h"
#include "lib/runtime/site.h"

#include <stdlib.h>

// A call that needs more than this part of the GPU's memory is long, and can afford to allocate.
enum { KEPT_SHARE = 16 };

// A call's requests take the blocks in order, so a repeated call gets the same addresses.
typedef struct fr_gpu_block {
  struct fr_gpu_block *next;
  void *memory;
  size_t bytes;
} fr_gpu_block;

static size_t most_kept(const fr_gpu_workspace *workspace) {
  return workspace->queue.gpu->info.memory_bytes / KEPT_SHARE;
}

static void release_blocks(fr_gpu_workspace *workspace) {
  while (workspace->first) {
    fr_gpu_block *first = workspace->first;
    workspace->first = first->next;
    if (first->memory)
      fr_queue_free(&workspace->queue, first->memory);
    free(first);
  }
  workspace->capacity = 0;
}

static fr_status follow_last_use(const fr_gpu_workspace *workspace) {
  const fr_queue *queue = &workspace->queue;
  return workspace->last_use ? FR_GPU_CALL(queue->gpu, "ordering two streams",
                                           stream_follow(queue->stream, workspace->last_use, 0))
                             : FR_OK;
}

void fr_gpu_workspace_destroy(fr_gpu_workspace *workspace) {
  if (!workspace)
    return;
  // A caller's stream may be gone by now.
  fr_gpu_device *gpu = workspace->queue.gpu;
  workspace->queue = *gpu->queue;
  fr_status_destroy(follow_last_use(workspace));
  release_blocks(workspace);
  if (workspace->failure)
    fr_queue_free(&workspace->queue, workspace->failure);
  if (workspace->last_use)
    (void)FR_ON_GPU(gpu, gpu->library->api.event_destroy(workspace->last_use));
  free(workspace->batch.launches);
  free(workspace);
}

void fr_release_gpu_workspaces(fr_gpu_device *gpu) {
  for (fr_gpu_workspace *idle; (idle = fr_shelf_take_any(&gpu->workspaces));)
    fr_gpu_workspace_destroy(idle);
}

// Equal handles need not be one stream: it may be each thread's own, or have been made anew.
fr_status fr_gpu_workspace_enter(const fr_queue *queue, fr_gpu_workspace **out) {
  fr_gpu_workspace *workspace = fr_shelf_take(&queue->gpu->workspaces, (uintptr_t)queue->stream);
  if (!workspace && !(workspace = calloc(1, sizeof *workspace)))
    return fr_status_out_of_memory();
  workspace->queue = *queue;
  workspace->unused = &workspace->first;
  fr_status status = follow_last_use(workspace);
  if (status)
    fr_gpu_workspace_destroy(workspace);
  else
    *out = workspace;
  return status;
}

static int note_last_use(fr_gpu_workspace *workspace) {
  const fr_gpu_api *api = &workspace->queue.gpu->library->api;
  int code = workspace->last_use ? 0 : api->event_create(&workspace->last_use, FR_EVENT_NO_TIMING);
  return code ? code : api->event_record(workspace->last_use, workspace->queue.stream);
}

void fr_gpu_workspace_leave(fr_gpu_workspace *workspace) {
  const fr_queue *queue = &workspace->queue;
  fr_gpu_device *gpu = queue->gpu;
  if (workspace->capacity > most_kept(workspace))
    release_blocks(workspace);
  bool needs_event =
      queue->stream != gpu->queue->stream && (workspace->first || workspace->failure);
  if (needs_event && FR_ON_GPU(gpu, note_last_use(workspace)))
    fr_status_destroy(fr_queue_wait(queue));
  fr_gpu_workspace_destroy(fr_shelf_put(&gpu->workspaces, (uintptr_t)queue->stream, workspace));
}

static fr_status enlarge(fr_gpu_workspace *workspace, fr_gpu_block *block, size_t bytes) {
  // What has grown once may go on growing, as with the position in decoding.
  if (block->memory && bytes < most_kept(workspace) / 2)
    bytes *= 2;
  if (block->memory)
    fr_queue_free(&workspace->queue, block->memory);
  workspace->capacity -= block->bytes;
  *block = (fr_gpu_block){.next = block->next};
  void *memory;
  FR_TRY(fr_queue_allocate(&workspace->queue, bytes, &memory));
  *block = (fr_gpu_block){block->next, memory, bytes};
  workspace->capacity += bytes;
  return FR_OK;
}

fr_status fr_gpu_workspace_allocate(fr_gpu_workspace *workspace, size_t bytes, void **out) {
  if (!*workspace->unused && !(*workspace->unused = calloc(1, sizeof(fr_gpu_block))))
    return fr_status_out_of_memory();
  fr_gpu_block *block = *workspace->unused;
  if (block->memory && block->bytes >= bytes)
    fr_queue_reuse(&workspace->queue, block->memory);
  else
    FR_TRY(enlarge(workspace, block, bytes));
  workspace->unused = &block->next;
  *out = block->memory;
  return FR_OK;
}

fr_status fr_gpu_workspace_clear_failure(fr_gpu_workspace *workspace) {
  const fr_queue *queue = &workspace->queue;
  void *record = workspace->failure;
  if (!record)
    FR_TRY(fr_queue_allocate(queue, sizeof(fr_failure), &record));
  workspace->failure = record;
  return FR_GPU_CALL(queue->gpu, "clearing memory",
                     fill(record, 0, sizeof(fr_failure), queue->stream));
}
