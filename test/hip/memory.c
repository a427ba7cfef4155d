// Allocations and copies.
#include "test/hip/double.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *allocations; // a tree of hip_region

static int compare(const void *left, const void *right) {
  const hip_region *a = left, *b = right;
  if ((uintptr_t)a->start + a->size <= (uintptr_t)b->start)
    return -1;
  return (uintptr_t)b->start + b->size <= (uintptr_t)a->start;
}

static hip_region *allocation_at(const void *address) {
  hip_region *const *node = tfind(&(hip_region){(char *)address, 1, NULL}, &allocations, compare);
  return node ? *node : NULL;
}

const hip_region *hip_find_allocation(const void *start, size_t size) {
  const hip_region *region = allocation_at(start);
  return region && hip_region_holds(region, start, size) ? region : NULL;
}

static size_t free_bytes_of(const hip_device *device) {
  return ((size_t)1 << DEVICE_BYTES_LOG2) - device->used_bytes;
}

static hip_error allocate(void **out, size_t size, hip_device *device) {
  enum { ALIGNMENT = 256, MOST_FILLED = 16 << 20 };
  HIP_ENTER();
  *out = NULL;
  if (!size)
    return hipSuccess;
  // The gap holds the record, and keeps a small overrun out of the next allocation.
  void *block;
  if (size > free_bytes_of(device) || posix_memalign(&block, ALIGNMENT, ALIGNMENT + size))
    return hip_fail(hipErrorOutOfMemory, "out of memory");
  hip_region *region = block;
  *region = (hip_region){(char *)block + ALIGNMENT, size, device};
  memset(region->start, UNWRITTEN, size < MOST_FILLED ? size : MOST_FILLED);
  tsearch(region, &allocations, compare);
  device->used_bytes += size;
  *out = region->start;
  return hipSuccess;
}

HIP_API hipMalloc(void **out, size_t size) { return allocate(out, size, hip_current_device()); }

HIP_API hipFree(void *memory) {
  HIP_ENTER();
  if (!memory)
    return hipSuccess;
  hip_region *region = allocation_at(memory);
  if (!region || region->start != memory)
    return hip_fail(hipErrorInvalidValue, "%p is not the start of an allocation", memory);
  tdelete(region, &allocations, compare);
  region->device->used_bytes -= region->size;
  free(region);
  return hipSuccess;
}

HIP_API hipMemGetInfo(size_t *available, size_t *total) {
  HIP_ENTER();
  *available = free_bytes_of(hip_current_device());
  *total = (size_t)1 << DEVICE_BYTES_LOG2;
  return hipSuccess;
}

// A null device is the host.
static bool is_on(const hip_device *device, const void *start, size_t size) {
  const hip_region *region = hip_find_allocation(start, size);
  return device ? region && region->device == device : !allocation_at(start);
}

static hip_error copy(void *to, const hip_device *to_device, const void *from,
                      const hip_device *from_device, size_t size) {
  HIP_ENTER();
  if (!size)
    return hipSuccess;
  if (!is_on(to_device, to, size) || !is_on(from_device, from, size))
    return hip_fail(hipErrorInvalidValue,
                    "the %s of a copy of %zu bytes is not where it is said to be",
                    is_on(to_device, to, size) ? "source" : "destination", size);
  memmove(to, from, size);
  return hipSuccess;
}

HIP_API hipMemcpyHtoDAsync(void *to, const void *from, size_t size, void *stream) {
  return copy(to, hip_device_of(stream), from, NULL, size);
}

HIP_API hipMemcpyDtoHAsync(void *to, const void *from, size_t size, void *stream) {
  return copy(to, NULL, from, hip_device_of(stream), size);
}

HIP_API hipMemcpyDtoDAsync(void *to, const void *from, size_t size, void *stream) {
  return copy(to, hip_device_of(stream), from, hip_device_of(stream), size);
}

HIP_API hipMemcpyPeerAsync(void *to, int to_ordinal, const void *from, int from_ordinal,
                           size_t size, void *stream) {
  (void)stream;
  if (!hip_device_at(to_ordinal) || !hip_device_at(from_ordinal))
    return hip_fail(hipErrorInvalidDevice, "no device %d or %d", to_ordinal, from_ordinal);
  return copy(to, hip_device_at(to_ordinal), from, hip_device_at(from_ordinal), size);
}

static hip_error fill(char *to, const void *value, size_t width, size_t count, void *stream) {
  HIP_ENTER();
  if (count && (!is_on(hip_device_of(stream), to, width * count) || (uintptr_t)to % width))
    return hip_fail(hipErrorInvalidValue, "the device has no %zu words of %zu bytes at %p", count,
                    width, (void *)to);
  for (size_t i = 0; i < count; i++)
    memcpy(to + i * width, value, width);
  return hipSuccess;
}

HIP_API hipMemsetD8Async(void *to, unsigned char value, size_t count, void *stream) {
  return fill(to, &value, sizeof value, count, stream);
}

HIP_API hipMemsetD32Async(void *to, int value, size_t count, void *stream) {
  return fill(to, &value, sizeof value, count, stream);
}

typedef struct pointer_attributes {
  int type, device;
  const void *device_pointer, *host_pointer;
  int is_managed;
  unsigned flags;
} pointer_attributes;

// Version 6 renumbered the types, and stopped refusing the host's ordinary memory.
HIP_API hipPointerGetAttributes(pointer_attributes *out, const void *pointer) {
  HIP_ENTER();
  const hip_region *region = allocation_at(pointer);
  if (region)
    *out = (pointer_attributes){.type = HIP_MAJOR >= 6 ? 2 : 1,
                                .device = hip_ordinal_of(region->device),
                                .device_pointer = pointer};
  else if (HIP_MAJOR >= 6)
    *out = (pointer_attributes){.device = -2};
  else
    return hip_fail(hipErrorInvalidValue, "invalid argument");
  return hipSuccess;
}

#if HIP_MAJOR >= 6
typedef struct pool_properties {
  int allocation_type, handle_types, location_type, ordinal;
} pool_properties;

HIP_API hipMemPoolCreate(void **pool, const pool_properties *properties) {
  enum { PINNED = 1, ON_DEVICE = 1 };
  *pool = hip_device_at(properties->ordinal);
  return *pool && properties->allocation_type == PINNED && properties->location_type == ON_DEVICE
             ? hipSuccess
             : hip_fail(hipErrorInvalidValue, "a pool is pinned, and on a device");
}

static hip_error check_pool(const void *pool) {
  return pool ? hipSuccess : hip_fail(hipErrorInvalidValue, "no pool");
}

HIP_API hipMemPoolDestroy(void *pool) { return check_pool(pool); }

HIP_API hipMemPoolSetAttribute(void *pool, int attribute, void *value) {
  return attribute && value ? check_pool(pool) : hip_fail(hipErrorInvalidValue, "no attribute");
}

HIP_API hipMemPoolTrimTo(void *pool, size_t size) {
  (void)size;
  return check_pool(pool);
}

HIP_API hipMallocFromPoolAsync(void **out, size_t size, void *pool, void *stream) {
  (void)stream;
  return check_pool(pool) ? hipErrorInvalidValue : allocate(out, size, pool);
}

HIP_API hipFreeAsync(void *memory, void *stream) {
  (void)stream;
  return hipFree(memory);
}
#endif
