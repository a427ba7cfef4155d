#include "lib/sim/machine/access.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void sim_begin_access(sim_access *access, const sim_warp *warp, sim_space space, sim_operand base,
                      int64_t offset, uint32_t mask, uint32_t size) {
  const uint64_t *row = sim_row_of(warp, base);
  uint64_t kept = base.bits == 32 ? UINT32_MAX : UINT64_MAX;
  for (int lane = 0; lane < SIM_LANES; lane++)
    access->addresses[lane] = (row[lane] + (uint64_t)offset) & kept;
  access->space = space;
  access->mask = mask;
  access->size = size;
  access->reads = access->writes = access->atomic = access->in_flight = access->uncounted = false;
  access->values = NULL;
}

static const char *verb_of(const sim_access *access) {
  return !access->writes ? "read" : access->reads ? "atomic update" : "write";
}

static _Noreturn void report_global(sim_warp *warp, const sim_access *access, uint32_t lane,
                                    sim_fault fault, const char *problem, const char *more) {
  char place[160];
  sim_describe_address(access->addresses[lane], place, sizeof place);
  sim_report(warp, lane, fault, "%s %s of %u bytes of global memory at %s%s", problem,
             verb_of(access), access->size, place, more);
}

static sim_allocation *find_global(sim_warp *warp, const sim_access *access, uint32_t lane) {
  sim_allocation *found = sim_find_allocation(access->addresses[lane]);
  if (!found || !sim_holds(found, access->addresses[lane], access->size))
    report_global(warp, access, lane, SIM_BAD_ADDRESS, "out-of-bounds", "");
  const char *reason = found->device != SIM_HOST && found->device != warp->block->launch->device
                           ? ", which is on another device"
                       : found->pending ? ", whose stream has not yet reached its allocation"
                       : found->read_only && access->writes ? ", which is constant"
                                                            : NULL;
  if (reason)
    report_global(warp, access, lane, SIM_BAD_ADDRESS, "illegal", reason);
  if (!found->touched[access->writes])
    sim_start_touching(warp, found, access->writes);
  return found;
}

static void resolve_global(sim_warp *warp, sim_access *access, uint32_t mask) {
  const uint32_t size = access->size, ones = (uint32_t)((UINT64_C(1) << size) - 1);
  const bool reads = access->reads, writes = access->writes;
  sim_allocation *allocation = NULL;
  uint64_t distinct = 0;
  SIM_EACH_LANE(lane, mask) {
    uint64_t address = access->addresses[lane];
    if (!allocation || !sim_holds(allocation, address, size))
      allocation = find_global(warp, access, lane);
    if (address & (size - 1))
      report_global(warp, access, lane, SIM_MISALIGNED, "misaligned", "");
    uint64_t offset = address - allocation->address, word = offset / 32;
    uint32_t bits = ones << offset % 32;
    if (allocation->written) {
      if (reads && ~allocation->written[word] & bits)
        report_global(warp, access, lane, SIM_FAILED, "uninitialised", "");
      if (writes)
        allocation->written[word] |= bits;
    }
    uint32_t *touched = &allocation->touched[writes][word], fresh = bits & ~*touched;
    distinct += fresh == bits ? size : fresh ? (uint32_t)__builtin_popcount(fresh) : 0;
    *touched |= bits;
    access->bytes[lane] = allocation->data + offset;
  }
  warp->block->distinct_bytes[writes] += distinct;
  if (!access->uncounted)
    sim_count_sectors(warp->block, access, mask);
}

static const sim_shared_region *nearest_region(const sim_block *block, uint64_t address) {
  const sim_shared_region *region = block->regions, *last = region + block->region_count - 1;
  if (last > region && !last->size)
    last--;
  while (region < last && address >= (region->address + region->size + region[1].address) / 2)
    region++;
  return region;
}

sim_phrase sim_shared_place(const sim_block *block, uint64_t address) {
  const sim_shared_region *region = nearest_region(block, address);
  sim_phrase place;
  snprintf(place.text, sizeof place.text, "offset %" PRId64 " of %.200s, which has %u bytes",
           (int64_t)(address - region->address), region->name, region->size);
  return place;
}

static bool region_holds(const sim_shared_region *region, uint64_t address, uint32_t size) {
  uint64_t offset = address - region->address;
  return offset < region->size && size <= region->size - offset;
}

static void check_shared_bounds(sim_warp *warp, uint32_t lane, uint64_t address, uint32_t size,
                                const char *verb) {
  if (!region_holds(nearest_region(warp->block, address), address, size))
    sim_report(warp, lane, SIM_BAD_ADDRESS, "out-of-bounds %s of %u bytes of shared memory at %s",
               verb, size, sim_shared_place(warp->block, address).text);
}

static void resolve_shared(sim_warp *warp, sim_access *access, uint32_t mask) {
  sim_block *block = warp->block;
  const uint32_t size = access->size;
  const sim_record_kind kind = access->in_flight ? SIM_IN_FLIGHT
                               : access->atomic  ? SIM_ATOMIC
                                                 : SIM_PLAIN;
  const sim_shared_region *region = block->regions;
  SIM_EACH_LANE(lane, mask) {
    uint64_t address = access->addresses[lane];
    if (!region_holds(region, address, size)) {
      check_shared_bounds(warp, lane, address, size, verb_of(access));
      region = nearest_region(block, address);
    }
    if (address & (size - 1))
      sim_report(warp, lane, SIM_MISALIGNED, "misaligned %s of %u bytes of shared memory at %s",
                 verb_of(access), size, sim_shared_place(block, address).text);
    if (access->reads)
      sim_record_read(warp, lane, (uint32_t)address, size, kind);
    if (access->writes)
      sim_record_write(warp, lane, (uint32_t)address, size, kind,
                       access->values ? access->values[lane] : NULL);
    access->bytes[lane] = block->shared + address;
    // The next lane's value is compared with this one.
    if (access->values)
      memcpy(access->bytes[lane], access->values[lane], size);
  }
  if (!access->uncounted)
    sim_count_bank_conflicts(block, access->addresses, mask, size);
}

void sim_start_flight(sim_warp *warp, uint32_t lane, uint64_t address, uint32_t size, bool writes) {
  check_shared_bounds(warp, lane, address, size, writes ? "write" : "read");
  if (writes) {
    sim_record_write(warp, lane, (uint32_t)address, size, SIM_IN_FLIGHT, NULL);
    return;
  }
  sim_record_read(warp, lane, (uint32_t)address, size, SIM_IN_FLIGHT);
  sim_check_proxy_fence(warp, lane, (uint32_t)address, size);
}

static void check_private(sim_warp *warp, const sim_access *access, uint32_t lane, uint64_t offset,
                          uint32_t limit, const char *memory) {
  bool outside = offset >= limit || access->size > limit - offset;
  if (outside || offset & (access->size - 1))
    sim_report(warp, lane, outside ? SIM_BAD_ADDRESS : SIM_MISALIGNED,
               "%s %s of %u bytes at offset %" PRId64 " of the %u bytes of %s",
               outside ? "out-of-bounds" : "misaligned", verb_of(access), access->size,
               (int64_t)offset, limit, memory);
}

static void resolve_local(sim_warp *warp, sim_access *access, uint32_t mask) {
  SIM_EACH_LANE(lane, mask) {
    uint64_t offset = access->addresses[lane] - SIM_LOCAL_BASE;
    check_private(warp, access, lane, offset, warp->frame->stack_top, "local memory");
    uint8_t *bytes = access->bytes[lane] = sim_stack_of(warp, lane) + offset;
    uint8_t *written = bytes + warp->block->stack_size;
    // Compilers copy a structure with its padding, so one written byte is enough.
    if (access->reads && !memchr(written, 1, access->size))
      sim_report(warp, lane, SIM_FAILED,
                 "uninitialised read of %u bytes at offset %" PRIu64 " of local memory",
                 access->size, offset);
    if (access->writes)
      memset(written, 1, access->size);
  }
}

static void resolve_parameters(sim_warp *warp, sim_access *access, uint32_t mask) {
  const sim_launch *launch = warp->block->launch;
  SIM_EACH_LANE(lane, mask) {
    uint64_t offset = access->addresses[lane] - SIM_PARAM_BASE;
    check_private(warp, access, lane, offset, launch->kernel->parameter_bytes, "parameters");
    if (access->writes)
      sim_report(warp, lane, SIM_BAD_ADDRESS, "illegal write to a kernel's parameter");
    access->bytes[lane] = launch->parameters + offset;
  }
}

static uint32_t lanes_within(const sim_access *access, uint64_t window) {
  uint32_t lanes = 0;
  for (int lane = 0; lane < SIM_LANES; lane++)
    lanes |= (uint32_t)(access->addresses[lane] - window < SIM_WINDOW_SIZE) << lane;
  return lanes & access->mask;
}

void sim_resolve(sim_warp *warp, sim_access *access) {
  uint32_t mask = access->mask, shared = 0, local = 0, parameters = 0;
  if (access->space == SIM_SHARED) {
    shared = mask;
  } else if (access->space == SIM_LOCAL) {
    local = mask;
  } else if (access->space == SIM_PARAM) {
    local = lanes_within(access, SIM_LOCAL_BASE);
    parameters = mask & ~local;
  } else if (access->space == SIM_GENERIC) {
    shared = lanes_within(access, SIM_SHARED_BASE);
    local = lanes_within(access, SIM_LOCAL_BASE);
    parameters = lanes_within(access, SIM_PARAM_BASE);
    SIM_EACH_LANE(lane, shared) { access->addresses[lane] -= SIM_SHARED_BASE; }
  }
  uint32_t global = mask & ~(shared | local | parameters);
  if (global)
    resolve_global(warp, access, global);
  if (shared)
    resolve_shared(warp, access, shared);
  if (local)
    resolve_local(warp, access, local);
  if (parameters)
    resolve_parameters(warp, access, parameters);
  warp->polled |= access->atomic && access->reads;
}

uint8_t *sim_resolve_one(sim_warp *warp, uint32_t lane, sim_space space, uint64_t address,
                         uint32_t size, bool writes) {
  sim_access access = {.space = space,
                       .mask = 1u << lane,
                       .size = size,
                       .reads = !writes,
                       .writes = writes,
                       .uncounted = true};
  access.addresses[lane] = address;
  sim_resolve(warp, &access);
  return access.bytes[lane];
}
