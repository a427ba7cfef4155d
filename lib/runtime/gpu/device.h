// The GPUs of this process, and calling their drivers.
//
// A GPU lives until the process ends, and nothing runs at exit. What is made on first use is
// published by compare-and-swap, and no lock is ever held across a driver's call.
#ifndef FERRULE_RUNTIME_GPU_DEVICE_H
#define FERRULE_RUNTIME_GPU_DEVICE_H

#include "lib/runtime/gpu/shelf.h"
#include "lib/runtime/gpu/vendor.h"

#include <stdatomic.h>

// Where work goes: a stream of a GPU, and the pool that its memory comes from.
typedef struct fr_queue {
  fr_gpu_device *gpu;
  void *stream;
  void *pool;       // NULL where the driver has none
  bool is_captured; // a caller is recording what is queued into a graph
} fr_queue;

struct fr_gpu_device {
  fr_gpu_info info; // its strings are those below
  char name[256], architecture[32], uuid[48];
  int32_t index;
  const fr_gpu_library *library;
  int handle;     // the driver's name for it
  int capability; // CUDA's, as 86
  bool waits_after_launch, uses_graphs;

  _Atomic(void *) context;
  _Atomic(fr_queue *) queue;
  _Atomic(char *) fault; // the first error that the context cannot recover from
  _Atomic(struct fr_gpu_module *) copy_module;
  _Atomic(struct fr_loan *) loans;
  _Atomic(struct fr_gpu_memory *) put_off; // released while its borrower was capturing
  fr_shelf workspaces;                     // by stream
  fr_shelf spares;                         // the memory of released buffers, by size
};

// discovery.c

// Fails, saying why there is no such GPU. Makes no context.
fr_status fr_gpu_find(int64_t index, fr_gpu_device **out);
// A line for each driver without GPUs and each GPU that was left out; perhaps "".
const char *fr_gpu_search_notes(void);
// Whether this process was forked from one that had started a driver.
bool fr_gpu_is_forked(void);

// device.c

// The runtime's own queue on that GPU.
fr_status fr_gpu_queue(int64_t index, const fr_queue **out);
// What is queued on `later` from now on waits for what is on `earlier` now. They share a library.
// For a captured `later`, it is the host that waits.
fr_status fr_queue_order(const fr_queue *later, const fr_queue *earlier);
fr_status fr_queue_wait(const fr_queue *queue);
// The queue for another library's stream.
fr_status fr_queue_adopt(const fr_queue *own, void *stream, fr_queue *out);

// The thread's state before it entered a GPU.
typedef struct fr_gpu_visit {
  int previous_gpu, capture_mode;
} fr_gpu_visit;

int fr_gpu_enter(fr_gpu_device *gpu, fr_gpu_visit *visit);
void fr_gpu_leave(fr_gpu_device *gpu, fr_gpu_visit *visit, int code);
// The status for an error code, where `what` is the task that failed. It remembers a fault.
fr_status fr_gpu_status(fr_gpu_device *gpu, const char *what, int code);
// Whether the error comes from a kernel that ran, perhaps long ago.
bool fr_gpu_is_fault(int code);

// The error code of `call`, made with the GPU current.
#define FR_ON_GPU(gpu, call)                                                                       \
  __extension__({                                                                                  \
    fr_gpu_visit gpu_visit;                                                                        \
    int gpu_code = fr_gpu_enter(gpu, &gpu_visit);                                                  \
    if (!gpu_code) {                                                                               \
      gpu_code = (call);                                                                           \
      fr_gpu_leave(gpu, &gpu_visit, gpu_code);                                                     \
    }                                                                                              \
    gpu_code;                                                                                      \
  })

// The status of a call such as `stream_wait(stream)` to the shared table.
#define FR_GPU_CALL(gpu, what, call)                                                               \
  fr_gpu_status(gpu, what, FR_ON_GPU(gpu, (gpu)->library->api.call))

#endif
