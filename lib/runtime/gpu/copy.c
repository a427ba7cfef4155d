#include "lib/runtime/gpu/memory.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/copy_axes.h"
#include "lib/runtime/cpu/copy.h"
#include "lib/runtime/gpu/module.h"
#include "lib/runtime/overlap.h"
#include "lib/runtime/tensor.h"

static fr_status transfer_through_host(const fr_queue *to_queue, void *to,
                                       const fr_queue *from_queue, const void *from, size_t bytes) {
  fr_buffer *host;
  FR_TRY(fr_buffer_create(FR_HOST, bytes, &host));
  fr_status status = fr_queue_transfer(NULL, host->data, from_queue, from, bytes);
  if (!status)
    status = fr_queue_transfer(to_queue, to, NULL, host->data, bytes);
  fr_buffer_release(host);
  return status;
}

static fr_status transfer_between_gpus(const fr_queue *to_queue, void *to,
                                       const fr_queue *from_queue, const void *from, size_t bytes) {
  fr_gpu_device *gpu = to_queue->gpu;
  if (gpu == from_queue->gpu)
    return FR_GPU_CALL(gpu, "copying", copy(to, from, bytes, to_queue->stream));
  if (gpu->library != from_queue->gpu->library)
    return transfer_through_host(to_queue, to, from_queue, from, bytes);
  FR_TRY(fr_queue_order(to_queue, from_queue));
  int code = FR_ON_GPU(gpu, gpu->library->vendor->copy_from_peer(gpu, to, from_queue->gpu, from,
                                                                 bytes, to_queue->stream));
  FR_TRY(fr_gpu_status(gpu, "copying from another GPU", code));
  // The source must not be changed or freed before it is read.
  return fr_queue_order(from_queue, to_queue);
}

// A scalar travels as the value of a fill, which leaves nothing to wait for.
static fr_status upload_scalar(const fr_queue *queue, char *to, const char *from, size_t bytes) {
  size_t step = ((uintptr_t)to | bytes) % sizeof(unsigned) ? 1 : sizeof(unsigned);
  const fr_gpu_api *api = &queue->gpu->library->api;
  int code = 0;
  for (size_t at = 0; at < bytes && !code; at += step) {
    unsigned value = (unsigned)fr_load_unsigned(from + at, step);
    code =
        FR_ON_GPU(queue->gpu, step == 1 ? api->fill(to + at, (unsigned char)value, 1, queue->stream)
                                        : api->fill_words(to + at, value, 1, queue->stream));
  }
  return fr_gpu_status(queue->gpu, "copying to it", code);
}

fr_status fr_queue_transfer(const fr_queue *to_queue, void *to, const fr_queue *from_queue,
                            const void *from, size_t bytes) {
  if (bytes == 0)
    return FR_OK;
  if (!to_queue && !from_queue) {
    memcpy(to, from, bytes);
    return FR_OK;
  }
  bool is_scalar = !from_queue && bytes <= sizeof(double);
  if (((to_queue && to_queue->is_captured) || (from_queue && from_queue->is_captured)) &&
      !is_scalar && !(to_queue && from_queue && to_queue->gpu == from_queue->gpu))
    return fr_status_create(FR_CODE_UNSUPPORTED,
                            "the stream is being captured, but the call copies between devices, "
                            "which a replay would not repeat; keep its tensors on one GPU, and let "
                            "no size or branch depend on their values");
  if (to_queue && from_queue)
    return transfer_between_gpus(to_queue, to, from_queue, from, bytes);
  if (is_scalar)
    return upload_scalar(to_queue, to, from, bytes);
  const fr_queue *queue = to_queue ? to_queue : from_queue;
  if (to_queue)
    FR_TRY(FR_GPU_CALL(queue->gpu, "copying to it", upload(to, from, bytes, queue->stream)));
  else
    FR_TRY(FR_GPU_CALL(queue->gpu, "copying from it", download(to, from, bytes, queue->stream)));
  // Even an upload waits: the driver reads pinned memory only when the copy's turn comes.
  return fr_queue_wait(queue);
}

// A tensor's whole extent in host memory.
typedef struct mirror {
  fr_tensor tensor; // with a buffer to release
  char *device_start;
  size_t bytes;
} mirror;

static fr_status create_mirror(const fr_queue *queue, const fr_tensor *tensor, bool download,
                               mirror *out) {
  fr_extent extent = fr_tensor_extent(tensor);
  size_t offset = (uintptr_t)tensor->data - extent.begin;
  *out = (mirror){*tensor, (char *)tensor->data - offset, extent.end - extent.begin};
  out->tensor.device = FR_HOST;
  FR_TRY(fr_buffer_create(FR_HOST, out->bytes, &out->tensor.buffer));
  char *start = out->tensor.buffer->data;
  out->tensor.data = start + offset;
  return download ? fr_queue_transfer(NULL, start, queue, out->device_start, out->bytes) : FR_OK;
}

static fr_status copy_on_host(const fr_queue *queue, const fr_tensor *destination,
                              const fr_tensor *source) {
  mirror to = {0}, from = {0};
  fr_status status = create_mirror(queue, source, true, &from);
  if (!status)
    status = create_mirror(queue, destination, !fr_tensor_is_dense(destination), &to);
  if (!status)
    status = fr_cpu_copy(&to.tensor, &from.tensor);
  if (!status)
    status = fr_queue_transfer(queue, to.device_start, NULL, to.tensor.buffer->data, to.bytes);
  fr_buffer_release(to.tensor.buffer);
  fr_buffer_release(from.tensor.buffer);
  return status;
}

// The parameters of the vendor's copy kernel. A thread moves one unit, which is an element or,
// where those are misaligned, a part of one.
typedef struct copy_parameters {
  int64_t to, from, count, unit;
  fr_copy_axis axes[FR_MAX_RANK + 1]; // innermost first
} copy_parameters;

enum { COPY_THREADS = 256, COPY_PARAMETERS = sizeof(copy_parameters) / sizeof(int64_t) };

static copy_parameters plan_copy(const fr_tensor *destination, const fr_tensor *source) {
  copy_parameters p = {.to = (int64_t)destination->data, .from = (int64_t)source->data};
  fr_copy_axis axes[FR_MAX_RANK];
  int count = fr_copy_axes(destination, source, axes);
  int64_t element = (int64_t)fr_dtype_size(source->dtype);
  int64_t offsets = p.to | p.from | element;
  for (int i = 0; i < count; i++)
    offsets |= axes[i].to | axes[i].from;
  p.unit = offsets & -offsets;
  p.count = (int64_t)fr_tensor_bytes(source) / p.unit;
  int used = 0;
  if (p.unit < element || count == 0)
    p.axes[used++] = (fr_copy_axis){element / p.unit, p.unit, p.unit};
  memcpy(p.axes + used, axes, (size_t)count * sizeof *axes);
  return p;
}

static fr_status copy_by_kernel(const fr_queue *queue, const fr_tensor *destination,
                                const fr_tensor *source) {
  fr_gpu_device *gpu = queue->gpu;
  int64_t sizes[COPY_PARAMETERS];
  for (size_t i = 0; i < COPY_PARAMETERS; i++)
    sizes[i] = sizeof(int64_t);
  fr_artifact_kernel kernel = {"ferrule_strided_copy", -1,    sizes,
                               COPY_PARAMETERS,        false, gpu->index};
  fr_artifact_gpu code = {
      .image = gpu->library->vendor->copy_kernel, .kernels = &kernel, .kernel_count = 1};
  FR_TRY(fr_gpu_module_load(gpu, &code, &gpu->copy_module));
  copy_parameters parameters = plan_copy(destination, source);
  int64_t slots[COPY_PARAMETERS];
  memcpy(slots, &parameters, sizeof slots);
  int64_t blocks = (parameters.count + COPY_THREADS - 1) / COPY_THREADS;
  int64_t geometry[FR_ABI_GEOMETRY_SIZE] = {blocks, 1, 1, COPY_THREADS, 1, 1, 0};
  return fr_queue_launch(queue,
                         &(fr_gpu_launch){gpu->copy_module, &code, 0, geometry, slots, NULL});
}

fr_status fr_queue_copy(const fr_queue *queue, const fr_tensor *destination,
                        const fr_tensor *source) {
  size_t bytes = fr_tensor_bytes(source);
  if (bytes == 0 || (fr_tensor_is_dense(destination) && fr_tensor_is_dense(source)))
    return fr_queue_transfer(queue, destination->data, queue, source->data, bytes);
  return queue->gpu->library->vendor->copy_kernel ? copy_by_kernel(queue, destination, source)
                                                  : copy_on_host(queue, destination, source);
}

static fr_status queue_of(const fr_tensor *tensor, const fr_queue **out) {
  *out = NULL;
  if (tensor->device.kind == FR_DEVICE_CPU)
    return FR_OK;
  FR_TRY(fr_gpu_queue(tensor->device.index, out));
  return fr_check_gpu_memory(tensor);
}

// Each side deals with its own strides, and dense bytes travel between them.
static fr_status copy_by_way_of(fr_device_ref device, const fr_tensor *destination,
                                const fr_tensor *source) {
  fr_tensor dense;
  FR_TRY(fr_tensor_clone(source, device, &dense));
  fr_status status = fr_tensor_copy(destination, &dense);
  fr_buffer_release(dense.buffer);
  return status;
}

fr_status fr_gpu_copy(const fr_tensor *destination, const fr_tensor *source) {
  size_t bytes = fr_tensor_bytes(source);
  if (bytes == 0)
    return FR_OK;
  const fr_queue *to, *from;
  FR_TRY(fr_status_prefix(queue_of(destination, &to), "the destination of a copy"));
  FR_TRY(fr_status_prefix(queue_of(source, &from), "the source of a copy"));
  if (to && to == from)
    return fr_queue_copy(to, destination, source);
  if (!fr_tensor_is_dense(source))
    return copy_by_way_of(source->device, destination, source);
  if (!fr_tensor_is_dense(destination))
    return copy_by_way_of(destination->device, destination, source);
  return fr_queue_transfer(to, destination->data, from, source->data, bytes);
}
