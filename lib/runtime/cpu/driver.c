// Host memory.
#include "lib/runtime/driver.h"

#include "lib/runtime/abi.h"
#include "lib/runtime/buffer.h"
#include "lib/runtime/cpu/copy.h"
#include "lib/runtime/cpu/limits.h"
#include "lib/runtime/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t huge_page = (size_t)2 << 20;
// Reading the limit takes a few system calls, which only a large request repays.
static const size_t checked_against_limit = (size_t)256 << 20;

static char *align_pointer(char *pointer, size_t alignment) {
  return pointer + (-(uintptr_t)pointer % alignment);
}

static fr_status no_memory(size_t bytes) {
  return fr_status_create(FR_CODE_MEMORY, "out of memory: cannot allocate %zu bytes", bytes);
}

// Mapped directly, so that it starts on a huge page and goes back to the system when released.
static fr_status allocate_pages(size_t bytes, fr_buffer **out) {
  size_t size = fr_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
  char *start =
      mmap(NULL, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    return no_memory(bytes);
  char *data = align_pointer(start, huge_page);
  if (data != start)
    munmap(start, (size_t)(data - start));
  munmap(data + size, huge_page - (size_t)(data - start));
  madvise(data, size, MADV_HUGEPAGE);
  return fr_buffer_adopt_mapping(data, size, out);
}

// The header and the data share one malloc, which is several times faster than an aligned one.
static fr_status allocate_from_heap(size_t bytes, fr_buffer **out) {
  fr_buffer *buffer = malloc(sizeof *buffer + FR_ABI_ALIGNMENT + bytes);
  if (!buffer)
    return no_memory(bytes);
  char *data = align_pointer((char *)(buffer + 1), FR_ABI_ALIGNMENT);
  *buffer = (fr_buffer){.references = 1, .data = data, .size = bytes};
  if (bytes >= 2 * huge_page) {
    char *first_page = align_pointer(data, huge_page);
    size_t pages = (bytes - (size_t)(first_page - data)) / huge_page;
    madvise(first_page, pages * huge_page, MADV_HUGEPAGE);
  }
  *out = buffer;
  return FR_OK;
}

static fr_status allocate(fr_device_ref device, size_t bytes, fr_lifetime lifetime,
                          fr_buffer **out) {
  (void)device;
  *out = NULL;
  // Linux may grant more than there is, and kill the process when it is touched.
  uint64_t limit = bytes >= checked_against_limit ? fr_memory_limit() : UINT64_MAX;
  if (bytes > limit)
    return fr_status_create(FR_CODE_MEMORY,
                            "out of memory: cannot allocate %zu bytes; this process can have at "
                            "most %" PRIu64,
                            bytes, limit);
  if (lifetime == FR_LIFETIME_LONG && bytes >= huge_page)
    return allocate_pages(bytes, out);
  return allocate_from_heap(bytes, out);
}

static fr_status wrap(fr_device_ref device, void *data, size_t bytes, void (*release)(void *),
                      void *context, fr_buffer **out) {
  (void)device;
  *out = malloc(sizeof **out);
  if (!*out)
    return fr_status_out_of_memory();
  **out = (fr_buffer){1, data, bytes, release, context, false};
  return FR_OK;
}

const fr_driver fr_cpu_driver = {.allocate = allocate, .wrap = wrap, .copy = fr_cpu_copy};
