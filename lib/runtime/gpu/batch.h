// Launches that are held back, so that a run of them can go to the driver as one graph.
//
// Host code runs in every call, and so decides the kernels, their grids and their parameters anew.
// The second time that a stream gets the same kernels in the same order, they become a graph. From
// then on only the nodes that differ are updated.
#ifndef FERRULE_RUNTIME_GPU_BATCH_H
#define FERRULE_RUNTIME_GPU_BATCH_H

#include "lib/runtime/gpu/module.h"

// All zero is empty. The owner frees `launches`.
typedef struct fr_batch {
  char *launches; // each an fr_ready_launch
  size_t bytes, capacity, count;
} fr_batch;

fr_status fr_batch_add(fr_batch *batch, fr_gpu_device *gpu, const fr_gpu_launch *launch,
                       int64_t site);
// Whether the GPU should not be kept waiting for more.
bool fr_batch_is_full(const fr_batch *batch);
// Queues the launches and empties the batch. With `graphs` NULL they go one by one. On failure,
// *site is that of the launch to blame, or -1.
fr_status fr_batch_submit(fr_batch *batch, const fr_queue *queue, fr_shelf *graphs, int64_t *site);
void fr_release_graphs(fr_shelf *graphs);

#endif
