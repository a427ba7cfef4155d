// Graphs: chains of launches, copies and fills, captured from one stream or added one by one.
#include "lib/sim/driver/state.h"

#include <stdlib.h>
#include <string.h>

// A node is a piece of work. In an executable graph, its number is that of the node that it copies.
struct CUgraph_st {
  sim_object object;
  sim_work *first, *last;
  // While it is being captured:
  CUstream stream;
  uint64_t thread;
  CUstreamCaptureMode mode;
  bool invalidated;
};

static uint64_t nodes_made;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUgraph next_capture(sim_object *object) {
  while (object && !(object->kind == SIM_GRAPH && ((CUgraph)object)->stream))
    object = object->next;
  return (CUgraph)object;
}

#define EACH_CAPTURE(graph)                                                                        \
  for (CUgraph graph = next_capture(sim.objects); (graph);                                         \
       (graph) = next_capture((graph)->object.next))

static CUresult invalidate(CUgraph graph, CUresult result, const char *reason) {
  graph->invalidated = true;
  return SIM_REFUSE(result, "%s", reason);
}

CUresult sim_forbid_in_capture(CUstream stream) {
  return stream->capture
             ? invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                          "this call cannot be captured, or its capture is not simulated")
             : CUDA_SUCCESS;
}

static bool forbids_unsafe_calls(CUgraph graph) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
    return false;
  if (graph->thread == sim_this_thread())
    return graph->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  return graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
         thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult sim_forbid_during_captures(bool synchronises) {
  EACH_CAPTURE(graph) {
    bool forbidden =
        synchronises ? graph->object.context == sim_current_context() : forbids_unsafe_calls(graph);
    if (forbidden)
      return invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                        "this call is not allowed while a stream is being captured");
  }
  return CUDA_SUCCESS;
}

CUresult sim_check_legacy_stream(CUcontext context) {
  EACH_CAPTURE(graph) {
    if (graph->object.context == context && graph->stream->blocking)
      return invalidate(
          graph, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
          "the legacy stream would wait for a blocking stream that is being captured");
  }
  return CUDA_SUCCESS;
}

static void append(CUgraph graph, sim_work *node) {
  *(graph->first ? &graph->last->next : &graph->first) = node;
  graph->last = node;
}

static CUresult check_valid(CUgraph graph) {
  return graph->invalidated ? SIM_REFUSE(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
                                         "an earlier call has invalidated the capture")
                            : CUDA_SUCCESS;
}

CUresult sim_capture(CUgraph graph, sim_work *work) {
  work->number = ++nodes_made;
  append(graph, work);
  return check_valid(graph);
}

void sim_release_graph(CUgraph graph) {
  for (sim_work *node = graph->first, *next; node; node = next) {
    next = node->next;
    free(node);
  }
  graph->first = NULL;
}

static CUresult end_capture(CUstream stream, CUgraph *ended) {
  CUgraph graph = stream->capture;
  stream->capture = NULL;
  graph->stream = NULL;
  CUresult result = check_valid(graph);
  if (result || !ended)
    sim_destroy_object(&graph->object);
  else
    *ended = graph;
  return result;
}

void sim_abandon_capture(CUstream stream) {
  if (stream->capture)
    end_capture(stream, NULL);
}

SIM_EXPORT CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "the mode is unknown");
  if ((uintptr_t)stream <= SIM_LEGACY_STREAM)
    return SIM_REFUSE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "the legacy stream cannot be captured");
  SIM_TRY(sim_find_stream(&stream));
  if (stream->capture)
    return SIM_REFUSE(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
  CUgraph graph = sim_create_object(SIM_GRAPH, stream->object.context, sizeof *graph);
  if (!graph)
    return SIM_NO_HOST_MEMORY;
  graph->stream = stream;
  graph->thread = sim_this_thread();
  graph->mode = mode;
  stream->capture = graph;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(graph, "the result is null");
  SIM_TRY(sim_find_stream(&stream));
  *graph = NULL;
  if (!stream->capture)
    return SIM_REFUSE(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
  if (stream->capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      stream->capture->thread != sim_this_thread())
    return SIM_REFUSE(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  return end_capture(stream, graph);
}

SIM_EXPORT CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(status, "the result is null");
  SIM_TRY(sim_find_stream(&stream));
  *status = !stream->capture               ? CU_STREAM_CAPTURE_STATUS_NONE
            : stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                           : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

static CUresult destroy(void *handle, sim_object_kind kind) {
  SIM_TRY(sim_check_handle(handle, kind));
  sim_destroy_object(handle);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "the mode is null or unknown");
  CUstreamCaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(graph && !flags, "the result is null, or the flags are not 0");
  *graph = sim_create_object(SIM_GRAPH, sim_current_context(), sizeof **graph);
  return *graph ? CUDA_SUCCESS : SIM_NO_HOST_MEMORY;
}

static CUresult prepare_node(CUgraph graph, const CUDA_KERNEL_NODE_PARAMS_v1 *parameters,
                             sim_work **node) {
  sim_launch_request request;
  memcpy(&request, parameters, sizeof request);
  return sim_prepare_launch(&request, graph->object.context, node);
}

SIM_EXPORT CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph,
                                         const CUgraphNode *dependencies, size_t count,
                                         const CUDA_KERNEL_NODE_PARAMS_v1 *parameters) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_check_handle(graph, SIM_GRAPH));
  SIM_REQUIRE(node && parameters, "an argument is null");
  SIM_REQUIRE(graph->first
                  ? count == 1 && dependencies && (uintptr_t)*dependencies == graph->last->number
                  : count == 0,
              "only a chain is simulated: a node must depend on the last one, and on no other");
  sim_work *work;
  SIM_TRY(prepare_node(graph, parameters, &work));
  SIM_TRY(sim_capture(graph, work));
  *node = (CUgraphNode)(uintptr_t)work->number;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuGraphDestroy(CUgraph graph) {
  SIM_ENTER(SIM_NEEDS_INIT);
  return destroy(graph, SIM_GRAPH);
}

SIM_EXPORT CUresult cuGraphExecDestroy(CUgraphExec executable) {
  SIM_ENTER(SIM_NEEDS_INIT);
  return destroy(executable, SIM_EXECUTABLE);
}

SIM_EXPORT CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(count, "the count is null");
  SIM_TRY(sim_check_handle(graph, SIM_GRAPH));
  size_t found = 0;
  for (const sim_work *node = graph->first; node && (!nodes || found < *count);
       node = node->next, found++)
    if (nodes)
      nodes[found] = (CUgraphNode)(uintptr_t)node->number;
  for (size_t i = found; nodes && i < *count; i++)
    nodes[i] = NULL;
  *count = found;
  return CUDA_SUCCESS;
}

static sim_work *copy_of(const sim_work *work) {
  sim_work *copy = sim_new_work(work->run, work->data_size);
  if (copy) {
    memcpy(copy, work, sizeof *work + work->data_size);
    copy->next = NULL;
  }
  return copy;
}

static CUresult copy_nodes(CUgraph to, CUgraph from) {
  for (const sim_work *node = from->first; node; node = node->next) {
    sim_work *copy = copy_of(node);
    if (!copy) {
      sim_release_graph(to);
      return SIM_NO_HOST_MEMORY;
    }
    append(to, copy);
  }
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                                unsigned long long flags) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(executable && !flags, "the result is null, or a flag is not simulated");
  SIM_TRY(sim_check_handle(graph, SIM_GRAPH));
  CUgraph made = sim_create_object(SIM_EXECUTABLE, graph->object.context, sizeof *made);
  *executable = (CUgraphExec)made;
  return made ? copy_nodes(made, graph) : SIM_NO_HOST_MEMORY;
}

SIM_EXPORT CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_check_handle(executable, SIM_EXECUTABLE));
  SIM_TRY(sim_find_stream(&stream));
  SIM_TRY(sim_forbid_in_capture(stream));
  CUgraph graph = (CUgraph)executable;
  SIM_REQUIRE(graph->object.context == stream->object.context, "the stream is of another context");
  for (const sim_work *node = graph->first; node; node = node->next)
    if (node->module && !sim_object_lives(node->module))
      return SIM_REFUSE(CUDA_ERROR_INVALID_HANDLE, "the module of one of its kernels is unloaded");
  for (const sim_work *node = graph->first; node; node = node->next) {
    sim_work *copy = copy_of(node);
    SIM_TRY(copy ? sim_enqueue(stream, copy) : SIM_NO_HOST_MEMORY);
  }
  return sim.launch_blocking ? sim_finish_stream(stream) : CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                                   const CUDA_KERNEL_NODE_PARAMS_v1 *parameters) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_check_handle(executable, SIM_EXECUTABLE));
  CUgraph graph = (CUgraph)executable;
  sim_work **link = &graph->first, *changed;
  while (*link && (*link)->number != (uintptr_t)node)
    link = &(*link)->next;
  SIM_REQUIRE(parameters && *link && (*link)->module, "the node is not a kernel of this graph");
  SIM_TRY(prepare_node(graph, parameters, &changed));
  changed->number = (*link)->number;
  if (!(changed->next = (*link)->next))
    graph->last = changed;
  free(*link);
  *link = changed;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode *culprit,
                                      CUgraphExecUpdateResult *outcome) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_check_handle(executable, SIM_EXECUTABLE));
  SIM_TRY(sim_check_handle(graph, SIM_GRAPH));
  CUgraph updated = (CUgraph)executable;
  SIM_REQUIRE(culprit && outcome && updated->object.context == graph->object.context,
              "a result is null, or the graphs are of different contexts");
  const sim_work *old = updated->first, *node = graph->first;
  for (; old && node && old->run == node->run; node = node->next)
    old = old->next;
  *culprit = old && node ? (CUgraphNode)(uintptr_t)node->number : NULL;
  *outcome = old && node   ? CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED
             : old || node ? CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED
                           : CU_GRAPH_EXEC_UPDATE_SUCCESS;
  if (*outcome)
    return SIM_REFUSE(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
                      "the graphs' nodes differ in number or kind");
  struct CUgraph_st copies = {0};
  SIM_TRY(copy_nodes(&copies, graph));
  old = updated->first;
  for (sim_work *copy = copies.first; copy && old; copy = copy->next, old = old->next)
    copy->number = old->number;
  sim_release_graph(updated);
  updated->first = copies.first;
  updated->last = copies.last;
  return CUDA_SUCCESS;
}
