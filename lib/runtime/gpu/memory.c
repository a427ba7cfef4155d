#include "lib/runtime/gpu/memory.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/gpu/hand_over.h"
#include "lib/runtime/gpu/workspace.h"
#include "lib/runtime/tensor.h"

#include <stdlib.h>

// Borrowed memory whose last reference has gone. Its owner would reuse it at once, so it is kept
// until the work that was queued by then has ended.
typedef struct fr_loan {
  struct fr_loan *next;
  size_t bytes;
  void (*release)(void *context);
  void *context;
} fr_loan;

// Past either, we wait for the GPU and so can return them all.
enum { MAX_LOANS = 64, MAX_LOANED_BYTES = 256 << 20 };

// Memory of ours whose buffer has gone.
typedef struct fr_gpu_memory {
  struct fr_gpu_memory *next;
  void *data;
  size_t bytes;
  void *borrower;
} fr_gpu_memory;

// A released buffer of up to this part of the GPU's memory is kept for the next of its size.
enum { SPARE_SHARE = 512 };

typedef struct gpu_buffer {
  fr_buffer buffer; // first, as it is what gets freed
  const fr_queue *queue;
  fr_loan *loan;       // NULL if the memory is ours
  atomic_bool is_lent; // to a stream that ours does not wait for
  void *borrower;      // NULL, or such a stream that it was handed over to
} gpu_buffer;

static void return_loans(fr_loan *loans) {
  while (loans) {
    fr_loan *next = loans->next;
    if (loans->release)
      loans->release(loans->context);
    free(loans);
    loans = next;
  }
}

static fr_status wait_and_return_loans(const fr_queue *queue) {
  fr_loan *loans = atomic_exchange(&queue->gpu->loans, NULL);
  fr_status status = fr_queue_wait(queue);
  return_loans(loans);
  return status;
}

static void end_loan(const fr_queue *queue, fr_loan *loan) {
  fr_gpu_device *gpu = queue->gpu;
  loan->next = atomic_exchange(&gpu->loans, NULL);
  size_t count = 1, bytes = loan->bytes;
  fr_loan *last = loan;
  for (; last->next; last = last->next, count++)
    bytes += last->next->bytes;
  const fr_gpu_api *api = &gpu->library->api;
  bool must_wait = count > MAX_LOANS || bytes > MAX_LOANED_BYTES;
  int code = FR_ON_GPU(gpu, (must_wait ? api->stream_wait : api->stream_query)(queue->stream));
  if (code == FR_GPU_NOT_READY) {
    while (!atomic_compare_exchange_weak(&gpu->loans, &last->next, loan)) {
    }
    return;
  }
  fr_status_destroy(fr_gpu_status(gpu, "waiting", code));
  return_loans(loan);
}

static int try_to_allocate(const fr_queue *queue, size_t bytes, void **out) {
  const fr_gpu_api *api = &queue->gpu->library->api;
  return FR_ON_GPU(queue->gpu, queue->pool
                                   ? api->pool_allocate(out, bytes, queue->pool, queue->stream)
                                   : api->allocate(out, bytes));
}

static fr_status out_of_memory(fr_gpu_device *gpu, size_t bytes) {
  size_t left = 0, total = 0;
  FR_TRY(FR_GPU_CALL(gpu, "allocating", memory_left(&left, &total)));
  return fr_status_create(FR_CODE_MEMORY,
                          "out of memory on gpu:%d: cannot allocate %zu bytes, with %zu of %zu "
                          "free; release other buffers, or use smaller tensors",
                          gpu->index, bytes, left, total);
}

static void release_idle_memory(const fr_queue *own) {
  fr_release_gpu_workspaces(own->gpu);
  for (void *spare; (spare = fr_shelf_take_any(&own->gpu->spares));)
    fr_queue_free(own, spare);
}

fr_status fr_queue_allocate(const fr_queue *queue, size_t bytes, void **out) {
  fr_gpu_device *gpu = queue->gpu;
  // A pool refuses an absurd size with another error.
  if (bytes > gpu->info.memory_bytes)
    return out_of_memory(gpu, bytes);
  size_t size = bytes ? bytes : 1;
  int code = try_to_allocate(queue, size, out);
  if (code == FR_GPU_OUT_OF_MEMORY) {
    release_idle_memory(gpu->queue);
    FR_TRY(fr_queue_wait(queue));
    FR_TRY(wait_and_return_loans(gpu->queue));
    fr_queue_trim(queue);
    code = try_to_allocate(queue, size, out);
  }
  return code == FR_GPU_OUT_OF_MEMORY ? out_of_memory(gpu, bytes)
                                      : fr_gpu_status(gpu, "allocating", code);
}

// Nobody could act on a failure: after a fault or a fork, and at exit, the memory is lost anyway.
void fr_queue_free(const fr_queue *queue, void *memory) {
  if (queue->pool) {
    fr_status_destroy(FR_GPU_CALL(queue->gpu, "freeing", pool_free(memory, queue->stream)));
    return;
  }
  fr_status_destroy(fr_queue_wait(queue));
  fr_status_destroy(FR_GPU_CALL(queue->gpu, "freeing", free(memory)));
}

void fr_queue_reuse(const fr_queue *queue, void *memory) {
  if (queue->gpu->library->api.simulator_reuse)
    fr_status_destroy(
        FR_GPU_CALL(queue->gpu, "allocating", simulator_reuse(memory, queue->stream)));
}

void fr_queue_trim(const fr_queue *queue) {
  release_idle_memory(queue->gpu->queue);
  if (queue->pool)
    fr_status_destroy(FR_GPU_CALL(queue->gpu, "freeing", pool_trim(queue->pool, 0)));
}

static fr_status check_pointer(fr_gpu_device *gpu, const void *data) {
  int ordinal = -1;
  FR_TRY(fr_gpu_status(gpu, "checking a pointer",
                       FR_ON_GPU(gpu, gpu->library->vendor->locate(gpu, data, &ordinal))));
  if (ordinal == gpu->info.ordinal)
    return FR_OK;
  return fr_status_create(FR_CODE_DEVICE,
                          "it is marked as on gpu:%d, but its memory is %s; copy it there with "
                          "fr_tensor_copy",
                          gpu->index, ordinal < 0 ? "the host's" : "another GPU's");
}

static void keep_or_free(const fr_queue *own, void *data, size_t bytes) {
  if (bytes <= own->gpu->info.memory_bytes / SPARE_SHARE)
    data = fr_shelf_put(&own->gpu->spares, bytes, data);
  if (data)
    fr_queue_free(own, data);
}

// False if the borrower is capturing, so that nothing can wait for it.
static bool take_back(const fr_queue *own, const fr_gpu_memory *memory) {
  fr_queue borrower = {0};
  fr_status status = fr_queue_adopt(own, memory->borrower, &borrower);
  if (borrower.is_captured)
    return false;
  if (!status)
    status = fr_queue_order(own, &borrower);
  if (!status)
    keep_or_free(own, memory->data, memory->bytes);
  fr_status_destroy(status);
  return true;
}

// What cannot be taken back now is tried again with the next.
static void end_hand_over(const fr_queue *own, fr_gpu_memory released) {
  fr_gpu_memory *memory = malloc(sizeof *memory);
  if (!memory)
    return;
  *memory = released;
  memory->next = atomic_exchange(&own->gpu->put_off, NULL);
  for (fr_gpu_memory *next; memory; memory = next) {
    next = memory->next;
    if (take_back(own, memory))
      free(memory);
    else
      while (!atomic_compare_exchange_weak(&own->gpu->put_off, &memory->next, memory)) {
      }
  }
}

static void release_buffer(void *context) {
  gpu_buffer *own = context;
  // The other stream may be gone by now, so it cannot be asked.
  if (own->is_lent)
    fr_status_destroy(FR_GPU_CALL(own->queue->gpu, "waiting", device_wait()));
  if (own->loan)
    end_loan(own->queue, own->loan);
  else if (own->borrower)
    end_hand_over(own->queue,
                  (fr_gpu_memory){NULL, own->buffer.data, own->buffer.size, own->borrower});
  else
    keep_or_free(own->queue, own->buffer.data, own->buffer.size);
}

// NULL unless the tensor has a buffer on a GPU.
static gpu_buffer *gpu_buffer_of(const fr_tensor *tensor) {
  fr_buffer *buffer = tensor->buffer;
  return buffer && buffer->release == release_buffer ? (gpu_buffer *)buffer : NULL;
}

fr_status fr_check_gpu_memory(const fr_tensor *tensor) {
  const gpu_buffer *own = gpu_buffer_of(tensor);
  if (tensor->device.kind == FR_DEVICE_CPU ||
      (own && own->queue->gpu->index == tensor->device.index) || fr_tensor_bytes(tensor) == 0)
    return FR_OK;
  fr_gpu_device *gpu;
  FR_TRY(fr_gpu_find(tensor->device.index, &gpu));
  return check_pointer(gpu, tensor->data);
}

// NULL without memory.
static fr_buffer *create_buffer(const fr_queue *queue, void *data, size_t bytes, fr_loan *loan) {
  gpu_buffer *own = malloc(sizeof *own);
  if (!own)
    return NULL;
  *own = (gpu_buffer){{1, data, bytes, release_buffer, own, false}, queue, loan, false, NULL};
  return &own->buffer;
}

static fr_status allocate(fr_device_ref device, size_t bytes, fr_lifetime lifetime,
                          fr_buffer **out) {
  (void)lifetime;
  const fr_queue *queue;
  FR_TRY(fr_gpu_queue(device.index, &queue));
  void *data = fr_shelf_take(&queue->gpu->spares, bytes);
  if (data)
    fr_queue_reuse(queue, data);
  else
    FR_TRY(fr_queue_allocate(queue, bytes, &data));
  *out = create_buffer(queue, data, bytes, NULL);
  if (*out)
    return FR_OK;
  fr_queue_free(queue, data);
  return fr_status_out_of_memory();
}

static fr_status wrap(fr_device_ref device, void *data, size_t bytes, void (*release)(void *),
                      void *context, fr_buffer **out) {
  const fr_queue *queue;
  FR_TRY(fr_gpu_queue(device.index, &queue));
  if (bytes)
    FR_TRY(fr_status_prefix(check_pointer(queue->gpu, data), "a borrowed buffer"));
  fr_loan *loan = malloc(sizeof *loan);
  *out = loan ? create_buffer(queue, data, bytes, loan) : NULL;
  if (!loan || !*out) {
    free(loan);
    return fr_status_out_of_memory();
  }
  *loan = (fr_loan){NULL, bytes, release, context};
  return FR_OK;
}

static fr_status synchronize(fr_device_ref device) {
  const fr_queue *queue;
  FR_TRY(fr_gpu_queue(device.index, &queue));
  return wait_and_return_loans(queue);
}

const fr_driver fr_gpu_driver = {
    .allocate = allocate, .wrap = wrap, .copy = fr_gpu_copy, .synchronize = synchronize};

// Ours waits for the default stream, which is 0 or, in CUDA, also 1.
static bool follows(const fr_queue *own, const void *stream) {
  return (uintptr_t)stream <= 1 || stream == own->stream;
}

fr_status fr_tensor_lend(const fr_tensor *tensor, void *stream) {
  if (tensor->device.kind == FR_DEVICE_CPU)
    return FR_OK;
  const fr_queue *own;
  fr_queue borrower;
  FR_TRY(fr_gpu_queue(tensor->device.index, &own));
  FR_TRY(fr_queue_adopt(own, stream, &borrower));
  FR_TRY(fr_queue_order(&borrower, own));
  if (!follows(own, stream) && gpu_buffer_of(tensor))
    gpu_buffer_of(tensor)->is_lent = true;
  return FR_OK;
}

void fr_tensor_hand_over(const fr_tensor *tensor, void *stream) {
  gpu_buffer *buffer = gpu_buffer_of(tensor);
  if (buffer && !follows(buffer->queue, stream))
    buffer->borrower = stream;
}
