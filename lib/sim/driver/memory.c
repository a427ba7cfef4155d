// Allocations, pools, and questions about pointers.
#include "lib/sim/driver/state.h"

#include <stdlib.h>
#include <string.h>

uint64_t sim_free_bytes(CUcontext context) {
  return sim.memory_size - sim_bytes_in_use(context->ordinal);
}

static CUresult allocate(CUcontext context, size_t size, sim_allocation **made) {
  // Queued work may free some.
  if (size > sim_free_bytes(context))
    sim_finish_context(context);
  if (size > sim_free_bytes(context))
    return SIM_REFUSE(CUDA_ERROR_OUT_OF_MEMORY, "%zu bytes are wanted, and %llu are free", size,
                      (unsigned long long)sim_free_bytes(context));
  return (*made = sim_allocate(context->ordinal, size)) ? CUDA_SUCCESS : SIM_NO_HOST_MEMORY;
}

static CUresult find_for_freeing(uint64_t address, bool on_host, sim_allocation **found) {
  *found = sim_find_allocation(address);
  if (*found && (*found)->address == address && !(*found)->in_module && !(*found)->released &&
      ((*found)->device == SIM_HOST) == on_host)
    return CUDA_SUCCESS;
  char place[160];
  sim_describe_address(address, place, sizeof place);
  return SIM_REFUSE(CUDA_ERROR_INVALID_VALUE, "%s cannot be freed%s", place,
                    *found && (*found)->released ? " twice" : " by this call");
}

SIM_EXPORT CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  if (available)
    *available = sim_free_bytes(sim_current_context());
  if (total)
    *total = sim.memory_size;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t size) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(pointer && size, "the result is null, or the size is 0");
  SIM_TRY(sim_forbid_during_captures(false));
  sim_allocation *made;
  SIM_TRY(allocate(sim_current_context(), size, &made));
  *pointer = made->address;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuMemFree_v2(CUdeviceptr pointer) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  if (!pointer)
    return CUDA_SUCCESS;
  SIM_TRY(sim_forbid_during_captures(false));
  sim_allocation *found;
  SIM_TRY(find_for_freeing(pointer, false, &found));
  CUcontext owner = &sim.devices[found->device];
  // The driver waits for the device, unless the memory is from a pool.
  if (!found->pooled)
    sim_finish_context(owner);
  sim_free(found);
  return sim_check_fault(owner);
}

static CUresult allocate_on_host(void **pointer, size_t size) {
  SIM_REQUIRE(pointer && size, "the result is null, or the size is 0");
  SIM_TRY(sim_forbid_during_captures(false));
  sim_allocation *made = sim_allocate(SIM_HOST, size);
  if (!made)
    return SIM_NO_HOST_MEMORY;
  *pointer = made->data;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuMemAllocHost_v2(void **pointer, size_t size) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  return allocate_on_host(pointer, size);
}

SIM_EXPORT CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_REQUIRE(flags < 8, "a flag is unknown");
  return allocate_on_host(pointer, size);
}

SIM_EXPORT CUresult cuMemFreeHost(void *pointer) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  if (!pointer)
    return CUDA_SUCCESS;
  SIM_TRY(sim_forbid_during_captures(false));
  sim_allocation *found;
  SIM_TRY(find_for_freeing((uintptr_t)pointer, true, &found));
  sim_finish_context(sim_current_context());
  sim_free(found);
  return sim_check_fault(sim_current_context());
}

static CUresult check_pools(void) {
  return sim.has_pools ? CUDA_SUCCESS
                       : SIM_REFUSE(CUDA_ERROR_NOT_SUPPORTED, "the device has no memory pools");
}

static CUresult create_pool(CUdevice device, CUmemoryPool *pool) {
  SIM_TRY(check_pools());
  *pool = sim_create_object(SIM_POOL, &sim.devices[device], sizeof **pool);
  return *pool ? CUDA_SUCCESS : SIM_NO_HOST_MEMORY;
}

SIM_EXPORT CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(pool && properties, "an argument is null");
  sim_pool_properties wanted;
  memcpy(&wanted, properties, sizeof wanted);
  SIM_REQUIRE(wanted.allocation_type == CU_MEM_ALLOCATION_TYPE_PINNED &&
                  wanted.location_type == CU_MEM_LOCATION_TYPE_DEVICE,
              "a pool must be of pinned memory on a device");
  SIM_TRY(sim_check_device(wanted.device));
  return create_pool(wanted.device, pool);
}

SIM_EXPORT CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(pool, "the result is null");
  SIM_TRY(sim_check_device(device));
  if (!sim.devices[device].default_pool)
    SIM_TRY(create_pool(device, &sim.devices[device].default_pool));
  *pool = sim.devices[device].default_pool;
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_TRY(sim_check_handle(pool, SIM_POOL));
  SIM_REQUIRE(pool != pool->object.context->default_pool, "a default pool cannot be destroyed");
  sim_destroy_object(&pool->object);
  return CUDA_SUCCESS;
}

// A pool keeps nothing that was freed, so that every use after a free is caught. That leaves these
// two with only their arguments to check.
SIM_EXPORT CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                                          void *value) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(value && attribute && attribute <= CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
              "the value is null, or attribute %u is not simulated", attribute);
  return sim_check_handle(pool, SIM_POOL);
}

SIM_EXPORT CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept) {
  SIM_ENTER(SIM_NEEDS_INIT);
  (void)kept;
  return sim_check_handle(pool, SIM_POOL);
}

static CUresult run_allocation(const sim_work *work, CUcontext context) {
  (void)context;
  sim_allocation *allocation = sim_find_allocation(work->address);
  if (allocation)
    allocation->pending = false;
  return CUDA_SUCCESS;
}

static CUresult run_free(const sim_work *work, CUcontext context) {
  (void)context;
  sim_allocation *allocation = sim_find_allocation(work->address);
  if (allocation)
    sim_free(allocation);
  return CUDA_SUCCESS;
}

static CUresult enqueue_for(CUstream stream, const sim_allocation *allocation,
                            CUresult (*run)(const sim_work *, CUcontext)) {
  sim_work *work = sim_new_work(run, 0);
  if (!work)
    return SIM_NO_HOST_MEMORY;
  work->address = allocation->address;
  work->always_runs = true;
  return sim_enqueue(stream, work);
}

static CUresult allocate_in_order(CUdeviceptr *pointer, size_t size, CUcontext owner,
                                  CUstream stream) {
  SIM_TRY(check_pools());
  SIM_REQUIRE(pointer, "the result is null");
  *pointer = 0;
  if (!size)
    return CUDA_SUCCESS;
  SIM_TRY(sim_forbid_in_capture(stream));
  SIM_TRY(sim_forbid_during_captures(false));
  sim_allocation *made;
  SIM_TRY(allocate(owner, size, &made));
  made->pending = made->pooled = true;
  *pointer = made->address;
  return enqueue_for(stream, made, run_allocation);
}

SIM_EXPORT CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t size, CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_find_stream(&stream));
  return allocate_in_order(pointer, size, stream->object.context, stream);
}

SIM_EXPORT CUresult cuMemAllocFromPoolAsync(CUdeviceptr *pointer, size_t size, CUmemoryPool pool,
                                            CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(sim_check_handle(pool, SIM_POOL));
  SIM_TRY(sim_find_stream(&stream));
  return allocate_in_order(pointer, size, pool->object.context, stream);
}

SIM_EXPORT CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  SIM_TRY(check_pools());
  SIM_TRY(sim_find_stream(&stream));
  if (!pointer)
    return CUDA_SUCCESS;
  SIM_TRY(sim_forbid_in_capture(stream));
  SIM_TRY(sim_forbid_during_captures(false));
  sim_allocation *found;
  SIM_TRY(find_for_freeing(pointer, false, &found));
  found->released = true;
  return enqueue_for(stream, found, run_free);
}

static CUresult run_reuse(const sim_work *work, CUcontext context) {
  (void)context;
  sim_allocation *allocation = sim_find_allocation(work->address);
  if (allocation && allocation->written)
    memset(allocation->written, 0, (allocation->size / 32 + 1) * sizeof *allocation->written);
  return CUDA_SUCCESS;
}

unsigned fr_sim_reuse(void *memory, void *stream) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  CUstream found_stream = stream;
  SIM_TRY(sim_find_stream(&found_stream));
  sim_allocation *found;
  SIM_TRY(find_for_freeing((uintptr_t)memory, false, &found));
  return enqueue_for(found_stream, found, run_reuse);
}

// Memory that the driver does not know has zeros, and no valid ordinal.
static CUresult get_attribute(void *value, CUpointer_attribute attribute, const sim_allocation *a) {
  SIM_REQUIRE(value, "the result is null");
  int device = !a ? -2 : a->device == SIM_HOST ? 0 : a->device;
  if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
    *(CUcontext *)value = a && !a->pooled ? &sim.devices[device] : NULL;
  else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
    *(unsigned *)value = !a ? 0 : a->device == SIM_HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
    *(unsigned *)value = 0;
  else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
    *(int *)value = device;
  else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
    *(CUdeviceptr *)value = a ? a->address : 0;
  else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
    *(size_t *)value = a ? a->size : 0;
  else
    return SIM_REFUSE(CUDA_ERROR_INVALID_VALUE, "attribute %u is not simulated", attribute);
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute,
                                          CUdeviceptr pointer) {
  SIM_ENTER(SIM_NEEDS_INIT);
  const sim_allocation *found = sim_find_allocation(pointer);
  SIM_REQUIRE(found, "the driver did not allocate this memory");
  return get_attribute(value, attribute, found);
}

SIM_EXPORT CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes,
                                           void **values, CUdeviceptr pointer) {
  SIM_ENTER(SIM_NEEDS_INIT);
  SIM_REQUIRE(count && attributes && values, "no attribute is asked for");
  for (unsigned i = 0; i < count; i++)
    SIM_TRY(get_attribute(values[i], attributes[i], sim_find_allocation(pointer)));
  return CUDA_SUCCESS;
}

SIM_EXPORT CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr pointer) {
  SIM_ENTER(SIM_NEEDS_CONTEXT);
  const sim_allocation *found = sim_find_allocation(pointer);
  if (!found)
    return SIM_REFUSE(CUDA_ERROR_NOT_FOUND, "the driver did not allocate this memory");
  if (base)
    *base = found->address;
  if (size)
    *size = found->size;
  return CUDA_SUCCESS;
}
