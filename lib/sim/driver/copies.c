// Copies and fills. A range is checked when it is queued, and again when its turn comes.
#include "lib/sim/driver/state.h"

#include <stdio.h>
#include <string.h>

// A pageable source is staged before the call returns. For a large one, the driver waits instead.
enum { MOST_STAGED_BYTES = 16 << 20 };

static CUresult check_range(uint64_t address, uint64_t size, const char *role) {
  const sim_allocation *found = sim_find_allocation(address);
  if (found && sim_holds(found, address, size))
    return CUDA_SUCCESS;
  char place[160];
  sim_describe_address(address, place, sizeof place);
  return SIM_REFUSE(CUDA_ERROR_INVALID_VALUE, "the %s, %llu bytes at %s, is out of bounds", role,
                    (unsigned long long)size, place);
}

static CUresult check_host_range(const void *pointer, uint64_t size, const char *role) {
  uint64_t address = (uintptr_t)pointer;
  SIM_REQUIRE(address && address < SIM_SHARED_BASE, "the %s is not host memory", role);
  return sim_find_allocation(address) ? check_range(address, size, role) : CUDA_SUCCESS;
}

// NULL, with the context's finding set, if the memory is not there at this point of the stream.
static sim_allocation *find_live(CUcontext context, uint64_t address, uint64_t size) {
  sim_allocation *found = sim_find_allocation(address);
  if (found && !found->pending && sim_holds(found, address, size))
    return found;
  char place[160];
  sim_describe_address(address, place, sizeof place);
  snprintf(context->finding, sizeof context->finding, "a copy or fill reached %s%s", place,
           found ? ", whose stream has not yet reached its allocation" : "");
  return NULL;
}

static CUresult run_copy(const sim_work *work, CUcontext context) {
  uint64_t to = work->copy.to, from = work->copy.from, size = work->copy.size;
  sim_allocation pageable = {.address = to, .data = (uint8_t *)(uintptr_t)to};
  sim_allocation staged = {.address = from};
  staged.data = work->data_size ? (uint8_t *)work->data : (uint8_t *)(uintptr_t)from;
  sim_allocation *target = work->copy.to_pageable ? &pageable : find_live(context, to, size);
  const sim_allocation *source =
      work->copy.from_pageable ? &staged : find_live(context, from, size);
  if (!target || !source)
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  sim_copy(target, to - target->address, source, from - source->address, size);
  return CUDA_SUCCESS;
}

static CUresult enqueue_copy(uint64_t to, uint64_t from, size_t size, CUstream stream, bool waits) {
  bool from_pageable = !sim_find_allocation(from);
  // A graph reads its source each time that it runs.
  bool stages = from_pageable && !stream->capture;
  waits |= stages && size > MOST_STAGED_BYTES;
  sim_work *work = sim_new_work(run_copy, stages && !waits ? size : 0);
  if (!work)
    return SIM_NO_HOST_MEMORY;
  work->copy.to = to;
  work->copy.from = from;
  work->copy.size = size;
  work->copy.to_pageable = !sim_find_allocation(to);
  work->copy.from_pageable = from_pageable;
  if (work->data_size)
    memcpy(work->data, (const void *)(uintptr_t)from, size);
  SIM_TRY(sim_enqueue(stream, work));
  return waits ? sim_finish_stream(stream) : CUDA_SUCCESS;
}

static CUresult upload(CUdeviceptr to, const void *from, size_t size, CUstream stream, bool waits) {
  SIM_TRY(sim_find_stream(&stream));
  if (!size)
    return CUDA_SUCCESS;
  SIM_TRY(check_range(to, size, "destination"));
  SIM_TRY(check_host_range(from, size, "source"));
  return enqueue_copy(to, (uintptr_t)from, size, stream, waits);
}

static CUresult download(void *to, CUdeviceptr from, size_t size, CUstream stream, bool waits) {
  SIM_TRY(sim_find_stream(&stream));
  if (!size)
    return CUDA_SUCCESS;
  SIM_TRY(check_host_range(to, size, "destination"));
  SIM_TRY(check_range(from, size, "source"));
  return enqueue_copy((uintptr_t)to, from, size, stream, waits);
}

static CUresult copy_on_devices(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  SIM_TRY(sim_find_stream(&stream));
  if (!size)
    return CUDA_SUCCESS;
  SIM_TRY(check_range(to, size, "destination"));
  SIM_TRY(check_range(from, size, "source"));
  SIM_REQUIRE(to == from || (to > from ? to - from : from - to) >= size,
              "the source and the destination overlap");
  return enqueue_copy(to, from, size, stream, false);
}

SIM_EXPORT CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return upload(to, from, size, NULL, true);
}

SIM_EXPORT CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size,
                                         CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return upload(to, from, size, stream, false);
}

SIM_EXPORT CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return download(to, from, size, NULL, true);
}

SIM_EXPORT CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return download(to, from, size, stream, false);
}

SIM_EXPORT CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return copy_on_devices(to, from, size, NULL);
}

SIM_EXPORT CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size,
                                         CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return copy_on_devices(to, from, size, stream);
}

static CUresult check_owner(CUdeviceptr pointer, CUcontext context, const char *role) {
  SIM_TRY(sim_check_context(context));
  const sim_allocation *found = sim_find_allocation(pointer);
  SIM_REQUIRE(!found || found->device == context->ordinal, "the %s is not in its context", role);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                                      CUcontext from_context, size_t size, CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(check_owner(to, to_context, "destination"));
  SIM_TRY(check_owner(from, from_context, "source"));
  return copy_on_devices(to, from, size, stream);
}

static CUresult run_fill(const sim_work *work, CUcontext context) {
  uint64_t size = work->fill.count * work->fill.width;
  sim_allocation *target = find_live(context, work->fill.to, size);
  if (!target)
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  uint64_t offset = work->fill.to - target->address;
  if (work->fill.width == 1)
    memset(target->data + offset, (int)work->fill.value, size);
  else
    for (uint64_t done = 0; done < size; done += sizeof work->fill.value)
      memcpy(target->data + offset + done, &work->fill.value, sizeof work->fill.value);
  sim_mark_written(target, offset, size);
  return CUDA_SUCCESS;
}

static CUresult fill(CUdeviceptr to, uint32_t value, uint32_t width, size_t count,
                     CUstream stream) {
  SIM_TRY(sim_find_stream(&stream));
  if (!count)
    return CUDA_SUCCESS;
  SIM_REQUIRE(to % width == 0 && count <= SIZE_MAX / width, "the range is misaligned or too long");
  SIM_TRY(check_range(to, count * width, "destination"));
  sim_work *work = sim_new_work(run_fill, 0);
  if (!work)
    return SIM_NO_HOST_MEMORY;
  work->fill.to = to;
  work->fill.count = count;
  work->fill.value = value;
  work->fill.width = width;
  return sim_enqueue(stream, work);
}

SIM_EXPORT CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return fill(to, value, 1, count, NULL);
}

SIM_EXPORT CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count,
                                    CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return fill(to, value, 1, count, stream);
}

SIM_EXPORT CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count,
                                     CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return fill(to, value, 4, count, stream);
}
