#include "lib/runtime/gpu/services.h"

#include "lib/runtime/gpu/memory.h"
#include "lib/runtime/gpu/module.h"
#include "lib/runtime/tensor.h"

// What queueing a kernel costs the host.
enum { LAUNCH_CYCLES = 10000 };

typedef struct temporary {
  struct temporary *next;
  void *memory;
} temporary;

// An execution's dealings with one GPU. It lives in the workspace.
typedef struct fr_gpu_use {
  struct fr_gpu_use *next;
  fr_queue queue;
  const fr_queue *own;
  bool joined; // the queue is the caller's, and has touched what the runtime's own orders
  temporary *temporaries;
  void *failure; // an fr_failure on the GPU, once a kernel needs it
  bool may_have_failed;
} fr_gpu_use;

static fr_status use_gpu(fr_execution *execution, int64_t device, fr_gpu_use **out) {
  for (*out = execution->gpus; *out; *out = (*out)->next)
    if ((*out)->queue.gpu->index == device)
      return FR_OK;
  const fr_queue *own;
  FR_TRY(fr_gpu_queue(device, &own));
  void *memory;
  FR_TRY(fr_workspace_allocate(execution->workspace, sizeof(fr_gpu_use), &memory));
  *out = memory;
  **out = (fr_gpu_use){.next = execution->gpus, .queue = *own, .own = own};
  execution->gpus = *out;
  return FR_OK;
}

static fr_status add_temporary(fr_execution *execution, fr_gpu_use *use, size_t bytes, void **out) {
  void *link;
  FR_TRY(fr_workspace_allocate(execution->workspace, sizeof(temporary), &link));
  FR_TRY(fr_queue_allocate(&use->queue, bytes, out));
  *(temporary *)link = (temporary){use->temporaries, *out};
  use->temporaries = link;
  return FR_OK;
}

static fr_status allocate(fr_execution *execution, int64_t device, size_t bytes, void **out) {
  fr_gpu_use *use;
  FR_TRY(use_gpu(execution, device, &use));
  return add_temporary(execution, use, bytes, out);
}

void *fr_serve_gpu_allocate(fr_abi_call *call, int64_t device, int64_t bytes, int64_t site) {
  fr_execution *execution = (fr_execution *)call;
  size_t size = fr_execution_checked_bytes(execution, site, bytes);
  void *memory = NULL;
  fr_execution_require(execution, site, allocate(execution, device, size, &memory));
  return memory;
}

static fr_status prepare_failure(fr_execution *execution, fr_gpu_use *use) {
  if (!use->failure) {
    FR_TRY(add_temporary(execution, use, sizeof(fr_failure), &use->failure));
    FR_TRY(FR_GPU_CALL(use->queue.gpu, "clearing memory",
                       fill(use->failure, 0, sizeof(fr_failure), use->queue.stream)));
  }
  use->may_have_failed = true;
  return FR_OK;
}

static fr_status prepare_launch(fr_execution *execution, int64_t device, fr_gpu_launch *launch,
                                fr_gpu_use **use) {
  FR_TRY(use_gpu(execution, device, use));
  if (launch->kernel >= launch->code->kernel_count)
    return fr_status_create(FR_CODE_INTERNAL, "the compiled code launched a stray kernel");
  fr_execution_expect(execution, (*use)->queue.gpu->waits_after_launch ? INT64_MAX : LAUNCH_CYCLES);
  FR_TRY(fr_gpu_program_module(execution->program, device, &launch->module));
  if (launch->code->kernels[launch->kernel].can_fail)
    FR_TRY(prepare_failure(execution, *use));
  launch->failure = (*use)->failure;
  return FR_OK;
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
  fr_execution_require(execution, site, prepare_launch(execution, device, &launch, &use));
  const fr_gpu_device *gpu = use->queue.gpu;
  fr_status status = fr_queue_launch(&use->queue, &launch);
  // A fault belongs to this line only if every launch is waited for.
  fr_execution_require(execution, gpu->fault && !gpu->waits_after_launch ? -1 : site, status);
  execution->launches++;
}

fr_status fr_execution_check_gpus(fr_execution *execution) {
  for (fr_gpu_use *use = execution->gpus; use; use = use->next) {
    if (!use->may_have_failed)
      continue;
    use->may_have_failed = false;
    fr_execution_expect(execution, INT64_MAX);
    fr_failure failure;
    FR_TRY(fr_queue_transfer(NULL, &failure, &use->queue, use->failure, sizeof failure));
    if (failure.site-- != 0)
      return fr_site_report(execution->artifact, &failure);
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
  if (!to_queue)
    fr_execution_require(execution, -1, fr_execution_check_gpus(execution));
  fr_execution_require(execution, site, fr_queue_transfer(to_queue, to, from_queue, from, size));
}

fr_status fr_execution_adopt_stream(fr_execution *execution, int64_t device, void *stream) {
  fr_gpu_use *use;
  FR_TRY(use_gpu(execution, device, &use));
  use->queue.stream = stream;
  return FR_OK;
}

fr_status fr_execution_join_streams(fr_execution *execution) {
  for (fr_gpu_use *use = execution->gpus; use; use = use->next) {
    use->joined = use->queue.stream != use->own->stream;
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
  return fr_queue_copy(&use->queue, destination, source);
}

fr_status fr_execution_wait_for_gpus(fr_execution *execution) {
  for (const fr_gpu_use *use = execution->gpus; use; use = use->next)
    FR_TRY(fr_queue_wait(&use->queue));
  return FR_OK;
}

void fr_execution_leave_gpus(fr_execution *execution) {
  for (const fr_gpu_use *use = execution->gpus; use; use = use->next) {
    for (const temporary *each = use->temporaries; each; each = each->next)
      fr_queue_free(&use->queue, each->memory);
    // It fails only where the GPU is unusable, which the next use reports.
    if (use->joined)
      fr_status_destroy(fr_queue_order(use->own, &use->queue));
  }
}
