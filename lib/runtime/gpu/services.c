#include "lib/runtime/gpu/services.h"

#include "lib/runtime/gpu/captures.h"
#include "lib/runtime/gpu/memory.h"
#include "lib/runtime/tensor.h"

// What queueing a kernel costs the host.
enum { LAUNCH_CYCLES = 10000 };

// An execution's dealings with one GPU. It lives in the host's workspace.
typedef struct fr_gpu_use {
  struct fr_gpu_use *next;
  fr_queue queue;
  const fr_queue *own;
  bool joined; // the queue is the caller's, and has touched what the runtime's own orders
  fr_gpu_workspace *workspace;
  fr_stream_capture *capture; // NULL unless the queue is captured
  bool may_have_failed;
} fr_gpu_use;

static fr_status begin_use(fr_execution *execution, const fr_queue *own, const fr_queue *queue,
                           fr_gpu_use **out) {
  void *memory;
  FR_TRY(fr_workspace_allocate(execution->workspace, sizeof(fr_gpu_use), &memory));
  fr_gpu_use *use = memory;
  *use = (fr_gpu_use){.next = execution->gpus, .queue = *queue, .own = own};
  FR_TRY(queue->is_captured ? fr_stream_capture_begin(own, &use->capture)
                            : fr_gpu_workspace_enter(queue, &use->workspace));
  if (use->capture)
    use->workspace = use->capture->workspace;
  *out = execution->gpus = use;
  return FR_OK;
}

static fr_gpu_use *find_captured(const fr_execution *execution) {
  fr_gpu_use *use = execution->gpus;
  while (use && !use->capture)
    use = use->next;
  return use;
}

static fr_status use_gpu(fr_execution *execution, int64_t device, fr_gpu_use **out) {
  for (*out = execution->gpus; *out; *out = (*out)->next)
    if ((*out)->queue.gpu->index == device)
      return FR_OK;
  const fr_queue *own;
  FR_TRY(fr_gpu_queue(device, &own));
  if (find_captured(execution))
    return fr_status_create(FR_CODE_UNSUPPORTED,
                            "the stream is being captured, but the call also uses gpu:%d, whose "
                            "work a replay would not repeat",
                            own->gpu->index);
  return begin_use(execution, own, own, out);
}

// Queues the launches that are held back. It comes before anything else that the stream is given.
static fr_status submit(const fr_execution *execution, const fr_gpu_use *use) {
  if (!use->workspace->batch.count)
    return FR_OK;
  int64_t site = -1;
  fr_shelf *graphs = use->capture ? NULL : &execution->program->history->graphs;
  fr_status status = fr_batch_submit(&use->workspace->batch, &use->queue, graphs, &site);
  return status ? fr_site_locate(execution->artifact, site, status) : FR_OK;
}

static fr_status submit_all(const fr_execution *execution) {
  for (const fr_gpu_use *use = execution->gpus; use; use = use->next)
    FR_TRY(submit(execution, use));
  return FR_OK;
}

static fr_status allocate(fr_execution *execution, int64_t device, size_t bytes, void **out) {
  fr_gpu_use *use;
  FR_TRY(use_gpu(execution, device, &use));
  FR_TRY(fr_gpu_workspace_allocate(use->workspace, bytes, out));
  // The two differ in a capture, where memory must be there before any replay.
  return fr_queue_order(&use->queue, &use->workspace->queue);
}

void *fr_serve_gpu_allocate(fr_abi_call *call, int64_t device, int64_t bytes, int64_t site) {
  fr_execution *execution = (fr_execution *)call;
  size_t size = fr_execution_checked_bytes(execution, site, bytes);
  void *memory = NULL;
  fr_execution_require(execution, site, allocate(execution, device, size, &memory));
  return memory;
}

static fr_status prepare_failure(fr_gpu_use *use) {
  if (!use->workspace->failure) {
    FR_TRY(fr_gpu_workspace_clear_failure(use->workspace));
    FR_TRY(fr_queue_order(&use->queue, &use->workspace->queue));
  }
  use->may_have_failed = true;
  return FR_OK;
}

static fr_status hold_launch(fr_execution *execution, fr_gpu_use *use, fr_gpu_launch *launch,
                             int64_t site) {
  fr_gpu_device *gpu = use->queue.gpu;
  if (launch->kernel >= launch->code->kernel_count)
    return fr_status_create(FR_CODE_INTERNAL, "the compiled code launched a stray kernel");
  fr_execution_expect(execution, gpu->waits_after_launch ? INT64_MAX : LAUNCH_CYCLES);
  FR_TRY(fr_gpu_program_module(execution->program, gpu->index, &launch->module));
  if (launch->code->kernels[launch->kernel].can_fail)
    FR_TRY(prepare_failure(use));
  launch->failure = use->workspace->failure;
  return fr_batch_add(&use->workspace->batch, gpu, launch, site);
}

void fr_serve_gpu_launch(fr_abi_call *call, int64_t device, int64_t kernel, const int64_t *geometry,
                         const int64_t *parameters, int64_t site) {
  fr_execution *execution = (fr_execution *)call;
  const int64_t *grid = geometry + FR_ABI_GRID;
  if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0)
    return;
  fr_gpu_launch launch = {NULL, execution->program->code, (size_t)kernel, geometry, parameters,
                          NULL};
  fr_gpu_use *use;
  fr_execution_require(execution, site, use_gpu(execution, device, &use));
  fr_execution_require(execution, site, hold_launch(execution, use, &launch, site));
  const fr_gpu_device *gpu = use->queue.gpu;
  if (!gpu->uses_graphs || gpu->waits_after_launch || fr_batch_is_full(&use->workspace->batch))
    fr_execution_require(execution, -1, submit(execution, use));
  execution->launches++;
}

// Waits for `queue`, and clears what it reports.
static fr_status read_failure(fr_execution *execution, const fr_queue *queue,
                              fr_gpu_workspace *workspace) {
  fr_execution_expect(execution, INT64_MAX);
  fr_failure failure;
  FR_TRY(fr_queue_transfer(NULL, &failure, queue, workspace->failure, sizeof failure));
  if (failure.site-- == 0)
    return FR_OK;
  FR_TRY(fr_gpu_workspace_clear_failure(workspace));
  FR_TRY(fr_queue_order(queue, &workspace->queue));
  return fr_site_report(execution->artifact, &failure);
}

// A replay has nobody to report to, so the model's next ordinary call does it.
static fr_status check_replays(fr_execution *execution, const fr_queue *queue) {
  for (const fr_stream_capture *each = execution->program->history->captures; each;
       each = each->next)
    if (each->workspace->failure && each->workspace->queue.gpu == queue->gpu)
      FR_TRY(fr_status_note(read_failure(execution, queue, each->workspace),
                            "this happened earlier, in a replay of a captured call"));
  return FR_OK;
}

fr_status fr_execution_check_gpus(fr_execution *execution) {
  FR_TRY(submit_all(execution));
  for (fr_gpu_use *use = execution->gpus; use; use = use->next) {
    if (!use->may_have_failed || use->capture)
      continue;
    use->may_have_failed = false;
    FR_TRY(read_failure(execution, &use->queue, use->workspace));
    FR_TRY(check_replays(execution, &use->queue));
  }
  return FR_OK;
}

static fr_status queue_on(fr_execution *execution, int64_t device, const fr_queue **out) {
  fr_gpu_use *use = NULL;
  if (device != FR_ABI_HOST)
    FR_TRY(use_gpu(execution, device, &use));
  *out = use ? &use->queue : NULL;
  return FR_OK;
}

void fr_serve_transfer(fr_abi_call *call, void *to, int64_t to_device, const void *from,
                       int64_t from_device, int64_t bytes, int64_t site) {
  fr_execution *execution = (fr_execution *)call;
  size_t size = fr_execution_checked_bytes(execution, site, bytes);
  const fr_queue *to_queue = NULL, *from_queue = NULL;
  fr_execution_require(execution, site, queue_on(execution, to_device, &to_queue));
  fr_execution_require(execution, site, queue_on(execution, from_device, &from_queue));
  fr_execution_expect(execution, to_queue && from_queue ? LAUNCH_CYCLES : INT64_MAX);
  fr_execution_require(execution, -1,
                       to_queue ? submit_all(execution) : fr_execution_check_gpus(execution));
  fr_execution_require(execution, site, fr_queue_transfer(to_queue, to, from_queue, from, size));
}

fr_status fr_execution_adopt_stream(fr_execution *execution, int64_t device, void *stream) {
  const fr_queue *own;
  fr_queue adopted;
  fr_gpu_use *use;
  FR_TRY(fr_gpu_queue(device, &own));
  FR_TRY(fr_queue_adopt(own, stream, &adopted));
  return begin_use(execution, own, &adopted, &use);
}

bool fr_execution_is_captured(const fr_execution *execution) { return find_captured(execution); }

fr_status fr_execution_hold(fr_execution *execution, fr_buffer *buffer) {
  return fr_stream_capture_hold(find_captured(execution)->capture, buffer);
}

fr_status fr_execution_join_streams(fr_execution *execution) {
  for (fr_gpu_use *use = execution->gpus; use; use = use->next) {
    use->joined = use->queue.stream != use->own->stream && !use->capture;
    FR_TRY(fr_queue_order(&use->queue, use->own));
  }
  return FR_OK;
}

fr_status fr_execution_stage_on_gpu(fr_execution *execution, const fr_tensor *like, void **out) {
  return allocate(execution, like->device.index, fr_tensor_bytes(like), out);
}

fr_status fr_execution_copy_on_gpu(fr_execution *execution, const fr_tensor *destination,
                                   const fr_tensor *source) {
  fr_gpu_use *use;
  FR_TRY(use_gpu(execution, source->device.index, &use));
  FR_TRY(submit(execution, use));
  return fr_queue_copy(&use->queue, destination, source);
}

fr_status fr_execution_wait_for_gpus(fr_execution *execution) {
  FR_TRY(submit_all(execution));
  for (const fr_gpu_use *use = execution->gpus; use; use = use->next)
    FR_TRY(fr_queue_wait(&use->queue));
  return FR_OK;
}

// These steps fail only after another error, or where the GPU is unusable, which its next use says.
void fr_execution_leave_gpus(fr_execution *execution) {
  for (const fr_gpu_use *use = execution->gpus; use; use = use->next) {
    fr_status_destroy(submit(execution, use));
    if (use->capture) {
      fr_stream_capture_end(use->capture, execution->program->history);
      continue;
    }
    if (use->may_have_failed)
      fr_status_destroy(fr_gpu_workspace_clear_failure(use->workspace));
    fr_gpu_workspace_leave(use->workspace);
    if (use->joined)
      fr_status_destroy(fr_queue_order(use->own, &use->queue));
  }
}
