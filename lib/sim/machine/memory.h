// The address space that all simulated devices share, and the allocations in it.
#ifndef FERRULE_SIM_MACHINE_MEMORY_H
#define FERRULE_SIM_MACHINE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Where each state space lies among generic addresses. Parameter, local and global addresses are
// generic as they are. No host can dereference a global one, and none is ever used twice.
#define SIM_FUNCTION_BASE UINT64_C(0x10000000)
#define SIM_PARAM_BASE UINT64_C(0x20000000)
#define SIM_LOCAL_BASE UINT64_C(0x40000000)
#define SIM_SHARED_BASE (UINT64_C(1) << 53)
#define SIM_GLOBAL_BASE (UINT64_C(1) << 54)
#define SIM_WINDOW_SIZE UINT64_C(0x10000000)

enum { SIM_HOST = -1 };

typedef struct sim_allocation {
  uint64_t address, size;
  int device; // SIM_HOST for page-locked host memory, whose address is that of `data`
  uint8_t *data;
  // A bit for each byte, or NULL on the host, whose writes cannot be seen.
  uint32_t *written;
  // A stream-ordered allocation is pending until its stream reaches it.
  bool pending, pooled, released, read_only, in_module;
  // For the running launch: a bit for each byte that it has loaded, and stored.
  uint32_t *touched[2];
  struct sim_allocation *next_touched;
} sim_allocation;

// NULL if the host has no memory for it.
sim_allocation *sim_allocate(int device, uint64_t size);
void sim_free(sim_allocation *allocation);
// The allocation that holds `address`, or NULL.
sim_allocation *sim_find_allocation(uint64_t address);
// Any one of the device's allocations, or NULL.
sim_allocation *sim_any_allocation(int device);
uint64_t sim_bytes_in_use(int device);
// Says how `address` relates to the nearest allocation, live or lately freed.
void sim_describe_address(uint64_t address, char *text, size_t capacity);

static inline bool sim_holds(const sim_allocation *allocation, uint64_t address, uint64_t size) {
  uint64_t offset = address - allocation->address;
  return offset <= allocation->size && size <= allocation->size - offset;
}

void sim_mark_written(sim_allocation *allocation, uint64_t offset, uint64_t size);
// Copies bytes together with whether they were ever written.
void sim_copy(sim_allocation *to, uint64_t to_offset, const sim_allocation *from,
              uint64_t from_offset, uint64_t size);

#endif
