#include "lib/runtime/gpu/batch.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_LAUNCHES = 512 };

// A run of kernels that a stream has been given.
typedef struct run {
  fr_gpu_device *gpu;
  bool is_refused; // the driver could not make a graph of it
  // The rest is set once it has come again. Updates name the nodes of the original graph.
  void *graph, *executable;
  void **nodes;
  fr_batch last; // what the executable holds
} run;

#define EACH_LAUNCH(launch, batch)                                                                 \
  for (fr_ready_launch * (launch) = launch_at(batch, 0); (launch);                                 \
       (launch) = launch_at(batch, offset_of(batch, launch) + fr_launch_bytes(launch)))

static fr_ready_launch *launch_at(const fr_batch *batch, size_t offset) {
  return offset < batch->bytes ? (fr_ready_launch *)(batch->launches + offset) : NULL;
}

static size_t offset_of(const fr_batch *batch, const fr_ready_launch *launch) {
  return (size_t)((const char *)launch - batch->launches);
}

fr_status fr_batch_add(fr_batch *batch, fr_gpu_device *gpu, const fr_gpu_launch *launch,
                       int64_t site) {
  if (batch->capacity - batch->bytes < sizeof(fr_ready_launch)) {
    size_t capacity = 2 * (batch->capacity + sizeof(fr_ready_launch));
    char *grown = realloc(batch->launches, capacity);
    if (!grown)
      return fr_status_out_of_memory();
    batch->launches = grown;
    batch->capacity = capacity;
  }
  fr_ready_launch *ready = (fr_ready_launch *)(batch->launches + batch->bytes);
  FR_TRY(fr_prepare_launch(gpu, launch, ready));
  ready->site = site;
  batch->bytes += fr_launch_bytes(ready);
  batch->count++;
  return FR_OK;
}

bool fr_batch_is_full(const fr_batch *batch) { return batch->count >= MOST_LAUNCHES; }

static void forget_graph(run *r) {
  const fr_gpu_api *api = &r->gpu->library->api;
  if (r->executable)
    (void)FR_ON_GPU(r->gpu, api->executable_destroy(r->executable));
  if (r->graph)
    (void)FR_ON_GPU(r->gpu, api->graph_destroy(r->graph));
  free((void *)r->nodes);
  free(r->last.launches);
  *r = (run){.gpu = r->gpu};
}

static void destroy_run(run *r) {
  if (r)
    forget_graph(r);
  free(r);
}

void fr_release_graphs(fr_shelf *graphs) {
  for (run *r; (r = fr_shelf_take_any(graphs));)
    destroy_run(r);
}

// Each kernel follows the one before, as on a stream.
static int build_graph(run *r, const fr_batch *batch) {
  const fr_gpu_api *api = &r->gpu->library->api;
  r->nodes = (void **)calloc(batch->count, sizeof *r->nodes);
  r->last = (fr_batch){malloc(batch->bytes), batch->bytes, batch->bytes, batch->count};
  if (!r->nodes || !r->last.launches)
    return FR_GPU_OUT_OF_MEMORY;
  memcpy(r->last.launches, batch->launches, batch->bytes);
  int code = api->graph_create(&r->graph, 0);
  size_t made = 0;
  EACH_LAUNCH(launch, batch) {
    if (code)
      return code;
    fr_kernel_node node;
    fr_describe_launch(r->gpu, launch, &node);
    code = api->graph_add(&r->nodes[made], r->graph, made ? &r->nodes[made - 1] : NULL, made > 0,
                          &node);
    made++;
  }
  return code ? code : api->graph_instantiate(&r->executable, r->graph, 0);
}

// Launches of the executable that are still queued keep what they had.
static int update_graph(run *r, const fr_batch *batch) {
  void **handle = r->nodes;
  EACH_LAUNCH(launch, batch) {
    fr_ready_launch *last = (fr_ready_launch *)(r->last.launches + offset_of(batch, launch));
    if (memcmp(launch->geometry, last->geometry, sizeof launch->geometry) != 0 ||
        memcmp(launch->parameters, last->parameters, launch->parameter_bytes) != 0) {
      fr_kernel_node node;
      fr_describe_launch(r->gpu, launch, &node);
      int code = r->gpu->library->api.executable_update(r->executable, *handle, &node);
      if (code)
        return code;
      memcpy(last, launch, fr_launch_bytes(launch));
    }
    handle++;
  }
  return 0;
}

static uint64_t key_of(const fr_batch *batch, const void *stream) {
  uint64_t key = (uintptr_t)stream;
  EACH_LAUNCH(launch, batch) {
    key = (key ^ (key >> 29) ^ (uintptr_t)launch->function) * UINT64_C(0x9e3779b97f4a7c15);
  }
  return key;
}

static bool has_same_kernels(const fr_batch *batch, const fr_batch *other) {
  if (batch->bytes != other->bytes)
    return false;
  EACH_LAUNCH(launch, batch) {
    if (launch->function != launch_at(other, offset_of(batch, launch))->function)
      return false;
  }
  return true;
}

static int replay(run *r, const fr_batch *batch, void *stream) {
  int code = r->executable ? update_graph(r, batch) : build_graph(r, batch);
  return code ? code : r->gpu->library->api.executable_launch(r->executable, stream);
}

// Says whether the batch has been queued. If not, single launches will meet any error again, and
// can name their kernel.
static bool submit_as_graph(const fr_batch *batch, const fr_queue *queue, fr_shelf *graphs) {
  uint64_t key = key_of(batch, queue->stream);
  run *r = fr_shelf_take(graphs, key);
  bool is_queued = false;
  if (!r) {
    if (!(r = calloc(1, sizeof *r)))
      return false;
    r->gpu = queue->gpu;
  } else if (!r->is_refused && r->gpu == queue->gpu &&
             (!r->executable || has_same_kernels(batch, &r->last))) {
    is_queued = !FR_ON_GPU(r->gpu, replay(r, batch, queue->stream));
    if (!is_queued)
      forget_graph(r);
    r->is_refused = !is_queued;
  }
  destroy_run(fr_shelf_put(graphs, key, r));
  return is_queued;
}

fr_status fr_batch_submit(fr_batch *batch, const fr_queue *queue, fr_shelf *graphs, int64_t *site) {
  fr_batch taken = *batch;
  batch->bytes = batch->count = 0;
  fr_gpu_device *gpu = queue->gpu;
  if (graphs && taken.count > 1 && gpu->uses_graphs && submit_as_graph(&taken, queue, graphs))
    return FR_OK;
  EACH_LAUNCH(launch, &taken) {
    fr_status status = fr_submit_launch(queue, launch);
    // A fault belongs to this line only if every launch is waited for.
    *site = gpu->fault && !gpu->waits_after_launch ? -1 : launch->site;
    FR_TRY(status);
  }
  return FR_OK;
}
