#include "lib/sim/machine/asynchronous.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  // Hardware keeps the first kilobyte too.
  FIRST_SHARED_ADDRESS = 1024,
  // Left between variables to catch overruns. It is a whole number of rows of banks.
  SHARED_GAP = 256,
  RECURSION_BYTES = 4096,
};

static uint32_t add_region(sim_block *block, const char *name, uint32_t size, uint32_t alignment) {
  uint32_t address = (block->shared_size + alignment - 1) & -alignment;
  block->regions[block->region_count++] = (sim_shared_region){name, address, size};
  block->shared_size = address + size + SHARED_GAP;
  return address;
}

static void lay_out_shared(sim_block *block) {
  const sim_function *kernel = block->launch->kernel;
  const sim_shared_variable *variables = block->launch->program->shared.items;
  block->shared_size = FIRST_SHARED_ADDRESS;
  uint32_t dynamic_alignment = 16;
  for (size_t i = 0; i < kernel->shared_variables.count; i++) {
    uint32_t index = kernel->shared_variables.items[i];
    const sim_shared_variable *v = &variables[index];
    if (!v->dynamic)
      block->shared_addresses[index][0] = add_region(block, v->name, v->size, v->alignment);
    else if (v->alignment > dynamic_alignment)
      dynamic_alignment = v->alignment;
  }
  uint32_t dynamic = add_region(block, "the dynamic shared memory",
                                block->launch->dynamic_shared_bytes, dynamic_alignment);
  for (size_t i = 0; i < kernel->shared_variables.count; i++) {
    uint32_t index = kernel->shared_variables.items[i];
    uint64_t *row = block->shared_addresses[index];
    for (int lane = 0; lane < SIM_LANES; lane++)
      row[lane] = variables[index].dynamic ? dynamic : row[0];
  }
}

static void set_specials(sim_warp *warp) {
  const sim_launch *launch = warp->block->launch;
  sim_row *specials = warp->specials;
  for (uint32_t lane = 0; lane < SIM_LANES; lane++) {
    uint32_t rest = warp->index * SIM_LANES + lane, own = 1u << lane;
    for (int axis = 0; axis < 3; rest /= launch->block[axis++]) {
      specials[SIM_TID + axis][lane] = rest % launch->block[axis];
      specials[SIM_NTID + axis][lane] = launch->block[axis];
      specials[SIM_NCTAID + axis][lane] = launch->grid[axis];
    }
    specials[SIM_LANEID][lane] = lane;
    specials[SIM_WARPID][lane] = warp->index;
    specials[SIM_LANEMASK_EQ][lane] = own;
    specials[SIM_LANEMASK_LT][lane] = own - 1;
    specials[SIM_LANEMASK_LE][lane] = own | (own - 1);
    specials[SIM_LANEMASK_GT][lane] = ~(own | (own - 1));
    specials[SIM_LANEMASK_GE][lane] = ~(own - 1);
    specials[SIM_DYNAMIC_SHARED_SIZE][lane] = launch->dynamic_shared_bytes;
  }
}

static size_t cell_count(const sim_block *block) {
  return (block->shared_size >> block->granule_shift) + 1;
}

// False if the host has no memory for it.
static bool prepare(sim_block *block) {
  const sim_launch *launch = block->launch;
  const sim_function *kernel = launch->kernel;
  block->code = launch->program->code.items;
  block->threads = launch->block[0] * launch->block[1] * launch->block[2];
  block->warp_count = (block->threads + SIM_LANES - 1) / SIM_LANES;
  bool calls = kernel->callees.count || kernel->calls_indirectly;
  block->stack_size = kernel->stack_size + (calls ? RECURSION_BYTES : 0);
  block->granule_shift = (uint32_t)__builtin_ctz(kernel->narrowest_shared_access);
  block->warps = calloc(block->warp_count, sizeof *block->warps);
  block->regions = calloc(kernel->shared_variables.count + 1, sizeof *block->regions);
  block->shared_addresses = calloc(launch->program->shared.count + 1, sizeof(sim_row));
  if (!block->warps || !block->regions || !block->shared_addresses)
    return false;
  lay_out_shared(block);
  block->shared = calloc(block->shared_size, 1);
  block->cells = calloc(cell_count(block), sizeof *block->cells);
  for (uint32_t i = 0; i < block->warp_count; i++) {
    sim_warp *warp = &block->warps[i];
    warp->block = block;
    warp->index = i;
    warp->banks[SIM_CONSTANTS] = (sim_row *)launch->program->constants.items;
    warp->banks[SIM_SPECIALS] = warp->specials;
    warp->banks[SIM_SHARED_ADDRESSES] = block->shared_addresses;
    set_specials(warp);
    if (!(warp->stacks = calloc((size_t)2 * SIM_LANES, block->stack_size)))
      return false;
  }
  return block->shared && block->cells;
}

static void release(sim_block *block) {
  for (uint32_t i = 0; block->warps && i < block->warp_count; i++) {
    sim_release_frames(&block->warps[i]);
    free(block->warps[i].stacks);
  }
  free(block->warps);
  free(block->regions);
  free(block->shared_addresses);
  free(block->shared);
  free(block->cells);
  fr_arena_release(&block->arena);
  free(block);
}

static void restart_time(sim_block *block) {
  memset(block->cells, 0, cell_count(block) * sizeof *block->cells);
  for (uint32_t i = 0; i < block->warp_count; i++) {
    block->warps[i].seen = (sim_clock){0};
    memset(block->warps[i].met, 0, sizeof block->warps[i].met);
  }
  block->now = block->proxy_fenced = 0;
}

static void start_block(sim_block *block) {
  // What earlier blocks recorded is simply too old to matter, until time runs out.
  if (block->now > INT32_MAX)
    restart_time(block);
  block->started = block->settled = ++block->now;
  for (int i = 0; i < SIM_BARRIERS; i++)
    block->barriers[i].arrived = 0;
  const sim_function *kernel = block->launch->kernel;
  for (uint32_t i = 0; i < block->warp_count; i++) {
    sim_warp *warp = &block->warps[i];
    uint32_t threads = block->threads - i * SIM_LANES;
    warp->live = threads < SIM_LANES ? (1u << threads) - 1 : SIM_ALL_LANES;
    warp->current = &block->code[kernel->entry];
    for (int axis = 0; axis < 3; axis++)
      for (int lane = 0; lane < SIM_LANES; lane++)
        warp->specials[SIM_CTAID + axis][lane] = block->id[axis];
    sim_push_frame(warp, kernel, warp->live);
  }
}

// Says why a thread that is not at `barrier` never gets there.
static sim_phrase describe_absence(const sim_block *block, const sim_barrier *barrier) {
  sim_phrase reason = {"too few threads come"};
  for (uint32_t thread = 0; thread < block->threads; thread++) {
    const sim_warp *warp = &block->warps[thread / SIM_LANES];
    uint32_t lane = thread % SIM_LANES;
    if (barrier->present[warp->index] >> lane & 1)
      continue;
    snprintf(reason.text, sizeof reason.text, "%.64s %s", sim_thread_name(block, thread).text,
             warp->live >> lane & 1 ? "waits somewhere else" : "has exited without reaching it");
    break;
  }
  return reason;
}

static _Noreturn void report_deadlock(sim_block *block, sim_warp *stuck) {
  for (uint32_t i = 0; i < block->warp_count; i++) {
    sim_warp *warp = &block->warps[i];
    if (!warp->frame || !warp->frame->parked)
      continue;
    uint32_t lane = sim_first_lane(warp->frame->parked);
    warp->current = &block->code[warp->frame->pcs[lane]];
    sim_report(warp, lane, SIM_FAILED,
               "divergent warp: some of the lanes that this instruction waits for never reach it");
  }
  for (const sim_barrier *b = block->barriers; b < block->barriers + SIM_BARRIERS; b++)
    for (uint32_t i = 0; b->arrived && i < block->warp_count; i++) {
      if (!b->waiting[i])
        continue;
      block->warps[i].current = b->first;
      sim_report(&block->warps[i], sim_first_lane(b->waiting[i]), SIM_FAILED,
                 "divergent barrier: %u of %u threads wait here, and %s", b->arrived, b->expected,
                 describe_absence(block, b).text);
    }
  sim_report(stuck, sim_first_lane(stuck->live), SIM_FAILED, "deadlock: no thread can go on");
}

static void run_block(sim_block *block) {
  start_block(block);
  for (;;) {
    bool ran = false;
    sim_warp *unfinished = NULL;
    for (uint32_t i = 0; i < block->warp_count; i++) {
      ran |= sim_run_warp(&block->warps[i]);
      if (block->warps[i].frame)
        unfinished = &block->warps[i];
    }
    if (!unfinished)
      break;
    if (!ran)
      report_deadlock(block, unfinished);
  }
  for (uint32_t i = 0; i < block->warp_count; i++)
    sim_finish_groups(&block->warps[i]);
  sim_finish_mbarriers(block);
}

static void run_grid(sim_block *block) {
  if (setjmp(block->escape))
    return;
  const uint32_t *grid = block->launch->grid;
  uint32_t *id = block->id;
  for (id[2] = 0; id[2] < grid[2]; id[2]++)
    for (id[1] = 0; id[1] < grid[1]; id[1]++)
      for (id[0] = 0; id[0] < grid[0]; id[0]++)
        run_block(block);
}

sim_fault sim_run_launch(const sim_launch *launch, sim_counters *counters, char *finding) {
  snprintf(finding, SIM_TEXT_SIZE, "the host has no memory to run the kernel %s",
           launch->kernel->name);
  *counters = (sim_counters){0};
  sim_block *block = calloc(1, sizeof *block);
  if (!block)
    return SIM_HOST_EXHAUSTED;
  block->launch = launch;
  block->finding = finding;
  block->counters.launches = 1;
  if (prepare(block)) {
    // The caller may flush subnormals or round in another way.
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    run_grid(block);
    fesetenv(&callers);
  } else {
    block->fault = SIM_HOST_EXHAUSTED;
  }
  sim_count_minimum_sectors(block);
  *counters = block->counters;
  sim_fault fault = block->fault;
  release(block);
  return fault;
}
