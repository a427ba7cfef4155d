// What one run of generated code does on GPUs.
#ifndef FERRULE_RUNTIME_GPU_SERVICES_H
#define FERRULE_RUNTIME_GPU_SERVICES_H

#include "lib/runtime/execution.h"

// The functions of abi.h.
void *fr_serve_gpu_allocate(fr_abi_call *call, int64_t device, int64_t bytes, int64_t site);
void fr_serve_gpu_launch(fr_abi_call *call, int64_t device, int64_t kernel, const int64_t *geometry,
                         const int64_t *parameters, int64_t site);
void fr_serve_transfer(fr_abi_call *call, void *to, int64_t to_device, const void *from,
                       int64_t from_device, int64_t bytes, int64_t site);

// Puts the execution's work on that GPU on a caller's stream. It comes before any other use.
fr_status fr_execution_adopt_stream(fr_execution *execution, int64_t device, void *stream);
// Whether the caller is capturing that stream.
bool fr_execution_is_captured(const fr_execution *execution);
// Only if so: keeps `buffer`, which may be NULL, as long as the model.
fr_status fr_execution_hold(fr_execution *execution, fr_buffer *buffer);
// Announces the use of memory that is ordered on the runtime's own stream. A caller's stream then
// waits for that, and at the end is waited for.
fr_status fr_execution_join_streams(fr_execution *execution);

// Memory on the GPU of `like`, for a dense copy of it, until the execution ends.
fr_status fr_execution_stage_on_gpu(fr_execution *execution, const fr_tensor *like, void **out);
// Between tensors on one GPU.
fr_status fr_execution_copy_on_gpu(fr_execution *execution, const fr_tensor *destination,
                                   const fr_tensor *source);

// Queues all launches, waits for the kernels that can fail, and reports the failure of any.
fr_status fr_execution_check_gpus(fr_execution *execution);
fr_status fr_execution_wait_for_gpus(fr_execution *execution);
// Ends the life of the temporaries, in stream order.
void fr_execution_leave_gpus(fr_execution *execution);

#endif
