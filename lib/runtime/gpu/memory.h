// Memory on a GPU, and copies to and from it.
#ifndef FERRULE_RUNTIME_GPU_MEMORY_H
#define FERRULE_RUNTIME_GPU_MEMORY_H

#include "lib/runtime/driver.h"
#include "lib/runtime/gpu/device.h"

// memory.c

// Both take effect in the queue's order. `bytes` may be 0.
fr_status fr_queue_allocate(const fr_queue *queue, size_t bytes, void **out);
void fr_queue_free(const fr_queue *queue, void *memory);
// Tells the simulator that the contents no longer count as written.
void fr_queue_reuse(const fr_queue *queue, void *memory);
// Gives what no call or buffer is using back to the driver.
void fr_queue_trim(const fr_queue *queue);
// Fails for a tensor that is marked as on a GPU, but whose memory is elsewhere.
fr_status fr_check_gpu_memory(const fr_tensor *tensor);

// copy.c

// A NULL queue stands for the host. The copy is ordered on both queues, and
// is done with host memory on return.
fr_status fr_queue_transfer(const fr_queue *to_queue, void *to, const fr_queue *from_queue,
                            const void *from, size_t bytes);
// Between tensors on the queue's GPU, with any strides.
fr_status fr_queue_copy(const fr_queue *queue, const fr_tensor *destination,
                        const fr_tensor *source);
// The GPU driver's `copy`.
fr_status fr_gpu_copy(const fr_tensor *destination, const fr_tensor *source);

#endif
