// Asynchronous work that is committed and waited for in groups.
#include "lib/sim/machine/asynchronous.h"

#include <string.h>

enum { MOST_FLIGHTS = 1 << 16 };

void sim_add_to_group(sim_warp *warp, uint32_t lane, sim_queue queue, uint32_t address,
                      uint32_t size) {
  sim_groups *groups = &warp->groups[queue];
  if (groups->flights.count == MOST_FLIGHTS)
    sim_report(warp, lane, SIM_FAILED, "missing wait: %d asynchronous operations are in flight",
               MOST_FLIGHTS);
  FR_PUSH(&warp->block->arena, groups->flights,
          (sim_flight){warp->current, lane, groups->committed[lane], address, size});
}

void sim_commit_group(sim_warp *warp, sim_queue queue, uint32_t mask) {
  SIM_EACH_LANE(lane, mask) { warp->groups[queue].committed[lane]++; }
}

// Lands the flights of the lanes in `mask`, but for those in each lane's `newest` committed groups.
static void land_groups(sim_warp *warp, sim_queue queue, uint32_t mask, uint32_t newest) {
  sim_groups *groups = &warp->groups[queue];
  uint32_t agent = queue == SIM_PRODUCTS ? sim_warpgroup_agent(warp) : warp->index;
  size_t kept = 0;
  for (size_t i = 0; i < groups->flights.count; i++) {
    sim_flight f = groups->flights.items[i];
    if (mask >> f.lane & 1 && groups->committed[f.lane] - f.group > newest)
      sim_record_landing(warp->block, agent * SIM_LANES + f.lane, f.address, f.size,
                         queue == SIM_COPIES);
    else
      groups->flights.items[kept++] = f;
  }
  groups->flights.count = kept;
}

static uint32_t products_committed(const sim_warp *warp) {
  return warp->groups[SIM_PRODUCTS].committed[0];
}

// A product is the work of four warps, so a wait by any one of them covers the reads of all.
static void wait_for_products(sim_warp *warp, uint32_t newest) {
  sim_block *block = warp->block;
  if (products_committed(warp) - warp->landed_products <= newest)
    return;
  uint32_t wanted = products_committed(warp) - newest, first = warp->index & -SIM_WARPGROUP_WARPS;
  uint32_t end = first + SIM_WARPGROUP_WARPS < block->warp_count ? first + SIM_WARPGROUP_WARPS
                                                                 : block->warp_count;
  for (uint32_t i = first; i < end; i++)
    if (products_committed(&block->warps[i]) < wanted) {
      if (!sim_yield(warp))
        sim_report(warp, 0, SIM_FAILED,
                   "deadlock: warp %u never commits the wgmma that this waits for", i);
      return;
    }
  for (uint32_t i = first; i < end; i++)
    land_groups(&block->warps[i], SIM_PRODUCTS, 1, products_committed(&block->warps[i]) - wanted);
  warp->landed_products = wanted;
  warp->seen.of_warp[sim_warpgroup_agent(warp)] = ++block->now;
  block->failed_waits = 0;
}

void sim_wait_for_groups(sim_warp *warp, sim_queue queue, uint32_t mask, uint32_t newest) {
  if (queue == SIM_PRODUCTS)
    wait_for_products(warp, newest);
  else
    land_groups(warp, queue, mask, newest);
}

bool sim_take_flight(sim_warp *warp, uint32_t lane, sim_queue queue, sim_flight *taken) {
  sim_groups *groups = &warp->groups[queue];
  for (size_t i = groups->flights.count; i-- > 0;)
    if (groups->flights.items[i].lane == lane) {
      *taken = groups->flights.items[i];
      groups->flights.items[i] = groups->flights.items[--groups->flights.count];
      return true;
    }
  return false;
}

void sim_hold_register(sim_warp *warp, sim_operand operand) {
  if (warp->frame != warp->outermost || !operand.index)
    return;
  if (!warp->register_groups)
    warp->register_groups = FR_NEW(&warp->block->arena, uint32_t, warp->frame->function->registers);
  warp->register_groups[operand.index] = warp->needed_products = products_committed(warp) + 1;
}

void sim_check_held_registers(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint32_t *groups = warp->register_groups;
  if (warp->frame != warp->outermost || in->role == SIM_WARPGROUP_PRODUCT)
    return;
  // Compilers rename accumulators with moves, which the assembler removes.
  if (in->role == SIM_MOVE && in->operands[1].bank == SIM_REGISTERS && in->operands[0].index) {
    groups[in->operands[0].index] = groups[in->operands[1].index];
    return;
  }
  for (unsigned i = 0; i < in->operand_count; i++)
    if (in->operands[i].bank == SIM_REGISTERS &&
        groups[in->operands[i].index] > warp->landed_products)
      sim_report(warp, sim_first_lane(mask), SIM_FAILED,
                 "missing wait: this uses the accumulator of a wgmma that is still in flight");
}

void sim_finish_groups(sim_warp *warp) {
  for (int queue = 0; queue < SIM_QUEUES; queue++) {
    sim_groups *groups = &warp->groups[queue];
    // A copy into the memory of a block that has ended is dropped, but these would read another's.
    if (groups->flights.count && queue != SIM_COPIES) {
      warp->current = groups->flights.items->origin;
      sim_report(warp, groups->flights.items->lane, SIM_FAILED,
                 "missing wait: the block ends while this still reads its shared memory");
    }
    groups->flights.count = 0;
  }
  warp->fenced_products = false;
  warp->landed_products = products_committed(warp);
}
