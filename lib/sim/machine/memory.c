#include "lib/sim/machine/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Unmapped addresses follow each allocation, so that an overrun does not land in the next one.
#define GAP (UINT64_C(1) << 24)
// The driver promises no more, so no allocation has more.
enum { ALIGNMENT = 256, REMEMBERED_FREES = 256 };

typedef struct extent {
  uint64_t address, size;
} extent;

static struct {
  sim_allocation **by_address;
  size_t count, capacity;
  uint64_t used;
  extent freed[REMEMBERED_FREES];
  size_t frees;
} space;

// How many allocations start at or below `address`.
static size_t count_up_to(uint64_t address) {
  size_t low = 0, high = space.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (space.by_address[middle]->address <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool make_room(void) {
  if (space.count < space.capacity)
    return true;
  size_t capacity = 2 * space.capacity + 64;
  sim_allocation **grown = realloc(space.by_address, capacity * sizeof *grown);
  if (!grown)
    return false;
  space.by_address = grown;
  space.capacity = capacity;
  return true;
}

static void destroy(sim_allocation *allocation) {
  free(allocation->data);
  free(allocation->written);
  free(allocation);
}

sim_allocation *sim_allocate(int device, uint64_t size) {
  if (size > UINT64_C(1) << 44 || space.used > SIM_GLOBAL_BASE / 2 || !make_room())
    return NULL;
  sim_allocation *made = calloc(1, sizeof *made);
  if (!made)
    return NULL;
  made->device = device;
  made->size = size;
  if (device == SIM_HOST) {
    made->data = aligned_alloc(ALIGNMENT, (size / ALIGNMENT + 1) * ALIGNMENT);
    made->address = (uintptr_t)made->data;
  } else {
    made->data = calloc(size + 1, 1);
    made->written = calloc(size / 32 + 1, sizeof *made->written);
    made->address = SIM_GLOBAL_BASE + space.used + GAP + ALIGNMENT;
    space.used += (size / GAP + 2) * GAP;
  }
  if (!made->data || (device != SIM_HOST && !made->written)) {
    destroy(made);
    return NULL;
  }
  size_t place = count_up_to(made->address);
  memmove(&space.by_address[place + 1], &space.by_address[place],
          (space.count++ - place) * sizeof *space.by_address);
  space.by_address[place] = made;
  return made;
}

void sim_free(sim_allocation *allocation) {
  size_t after = count_up_to(allocation->address);
  memmove(&space.by_address[after - 1], &space.by_address[after],
          (space.count-- - after) * sizeof *space.by_address);
  if (allocation->device != SIM_HOST)
    space.freed[space.frees++ % REMEMBERED_FREES] = (extent){allocation->address, allocation->size};
  destroy(allocation);
}

sim_allocation *sim_find_allocation(uint64_t address) {
  size_t count = count_up_to(address);
  return count && sim_holds(space.by_address[count - 1], address, 1) ? space.by_address[count - 1]
                                                                     : NULL;
}

sim_allocation *sim_any_allocation(int device) {
  for (size_t i = space.count; i-- > 0;)
    if (space.by_address[i]->device == device)
      return space.by_address[i];
  return NULL;
}

uint64_t sim_bytes_in_use(int device) {
  uint64_t total = 0;
  for (size_t i = 0; i < space.count; i++)
    if (space.by_address[i]->device == device)
      total += space.by_address[i]->size;
  return total;
}

static bool describe_near(uint64_t address, extent near, const char *kind, char *text,
                          size_t capacity) {
  if (!near.address || address + GAP / 2 - near.address >= near.size + GAP)
    return false;
  snprintf(text, capacity, "offset %" PRId64 " of %s of %" PRIu64 " bytes",
           (int64_t)(address - near.address), kind, near.size);
  return true;
}

void sim_describe_address(uint64_t address, char *text, size_t capacity) {
  size_t below = count_up_to(address);
  for (size_t i = below ? below - 1 : 0; i <= below && i < space.count; i++) {
    const sim_allocation *near = space.by_address[i];
    if ((near->device != SIM_HOST || sim_holds(near, address, 0)) &&
        describe_near(address, (extent){near->address, near->size}, "an allocation", text,
                      capacity))
      return;
  }
  for (size_t i = 0; i < REMEMBERED_FREES; i++)
    if (describe_near(address, space.freed[i], "a freed allocation", text, capacity))
      return;
  snprintf(text, capacity, "address 0x%" PRIx64 ", which is %s", address,
           address < SIM_SHARED_BASE ? "not device memory" : "in no allocation");
}

static void set_written(sim_allocation *allocation, uint64_t offset, bool written) {
  uint32_t *word = &allocation->written[offset / 32], bit = UINT32_C(1) << offset % 32;
  *word = written ? *word | bit : *word & ~bit;
}

void sim_mark_written(sim_allocation *allocation, uint64_t offset, uint64_t size) {
  if (!allocation->written)
    return;
  uint64_t end = offset + size;
  for (; offset < end && offset % 32; offset++)
    set_written(allocation, offset, true);
  uint64_t words = (end - offset) / 32;
  memset(&allocation->written[offset / 32], 0xff, words * sizeof *allocation->written);
  for (offset += words * 32; offset < end; offset++)
    set_written(allocation, offset, true);
}

void sim_copy(sim_allocation *to, uint64_t to_offset, const sim_allocation *from,
              uint64_t from_offset, uint64_t size) {
  memmove(to->data + to_offset, from->data + from_offset, size);
  if (!from->written || !to->written) {
    sim_mark_written(to, to_offset, size);
    return;
  }
  for (uint64_t done = 0; done < size;) {
    uint64_t source = from_offset + done, target = to_offset + done;
    if (target % 32 == 0 && size - done >= 32) {
      const uint32_t *words = &from->written[source / 32];
      to->written[target / 32] = (uint32_t)((words[0] | (uint64_t)words[1] << 32) >> source % 32);
      done += 32;
    } else {
      set_written(to, target, from->written[source / 32] >> source % 32 & 1);
      done++;
    }
  }
}
