// Runs a grid a block at a time, with a fibre for each thread. A thread runs until it needs others,
// and a wave until all of it is at a barrier, so a missing barrier gives wrong values every time.

// The checked longjmp refuses to move between stacks.
#undef _FORTIFY_SOURCE
#include "test/hip/double.h"

#include <assert.h>
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { MAX_THREADS = 1024, STACK_BYTES = (512 << 10) + 4096 + 256 };
enum { GENERIC_SPACE = 0, GLOBAL_SPACE = 1, SHARED_SPACE = 3 };

typedef enum thread_state { READY, AT_PERMUTE, AT_BARRIER, FINISHED } thread_state;

typedef struct thread {
  jmp_buf resume; // unlike swapcontext, it makes no system call
  hip_region stack;
  thread_state state;
  uint32_t id[3], site, source_lane, sent, received;
  hip_factors factors;
  float products[MFMA_ELEMENTS];
} thread;

static thread threads[MAX_THREADS], *self;
static jmp_buf scheduler;

static struct {
  const hip_kernel *kernel;
  const void *arguments;
  uint32_t block[3];
  hip_region recent[4]; // allocations
  size_t misses;
  hip_error fault;
  // Of the wave's latest exchange.
  hip_factors factors[MFMA_LANES];
  size_t active_lanes;
} launch;

static void pause_at(thread_state state, uint32_t site) {
  self->state = state;
  self->site = site;
  if (!_setjmp(self->resume))
    _longjmp(scheduler, 1);
}

static void run_fibre(void) {
  for (;;) {
    launch.kernel->run_thread(launch.arguments);
    pause_at(FINISHED, 0);
  }
}

static void start_fibre(thread *t) {
  if (!t->stack.start)
    t->stack = (hip_region){mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                            STACK_BYTES, NULL};
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = t->stack.start, .ss_size = STACK_BYTES};
  makecontext(&context, run_fibre, 0);
  setcontext(&context);
}

static bool has_started[MAX_THREADS];

static void resume(thread *t) {
  self = t;
  if (_setjmp(scheduler))
    return;
  if (has_started[self - threads])
    _longjmp(self->resume, 1);
  has_started[self - threads] = true;
  start_fibre(self);
}

uint32_t hip_thread_id(uint32_t axis) { return self->id[axis]; }
uint32_t hip_block_id(uint32_t axis) { return launch.block[axis]; }
void hip_barrier(uint32_t site) { pause_at(AT_BARRIER, site); }

static uint32_t own_lane(void) { return (size_t)(self - threads) % launch.kernel->wave_size; }

uint32_t hip_count_lower_lanes(uint32_t half, uint32_t mask, uint32_t base) {
  uint64_t lower = (UINT64_C(1) << own_lane()) - 1;
  return base + (uint32_t)__builtin_popcount(mask & (uint32_t)(lower >> 32 * half));
}

uint32_t hip_permute(uint32_t site, uint32_t byte_address, uint32_t value) {
  self->source_lane = byte_address / 4 % launch.kernel->wave_size;
  self->sent = value;
  pause_at(AT_PERMUTE, site);
  return self->received;
}

// Only the mode of three masks, which works within each group of 32 lanes.
uint32_t hip_swizzle(uint32_t site, uint32_t value, uint32_t pattern) {
  assert(pattern < 0x8000);
  uint32_t lane = own_lane(), within = ((lane & pattern) | pattern >> 5) ^ pattern >> 10;
  return hip_permute(site, 4 * ((lane & 32) | (within & 31)), value);
}

uint32_t hip_read_lane(uint32_t site, uint32_t value, uint32_t lane) {
  return hip_permute(site, 4 * lane, value);
}

static bool is_shared(const void *address, size_t size) {
  for (size_t i = 0; i < launch.kernel->shared_count; i++)
    if (hip_region_holds(&launch.kernel->shared[i], address, size))
      return true;
  return false;
}

static bool is_global(const void *address, size_t size) {
  const size_t count = sizeof launch.recent / sizeof *launch.recent;
  for (size_t i = 0; i < count; i++)
    if (hip_region_holds(&launch.recent[i], address, size))
      return true;
  const hip_region *region = hip_find_allocation(address, size);
  if (!region || region->device != launch.kernel->device)
    return false;
  launch.recent[launch.misses++ % count] = *region;
  return true;
}

static void fault(hip_error error, const thread *t, const char *what) {
  launch.fault = hip_fail(error, "%s in %s, block (%u, %u, %u), thread (%u, %u, %u)", what,
                          launch.kernel->name, launch.block[0], launch.block[1], launch.block[2],
                          t->id[0], t->id[1], t->id[2]);
}

void hip_check_access(const void *address, uint32_t size, uint32_t alignment, uint32_t space) {
  bool is_inside = (space != GLOBAL_SPACE && is_shared(address, size)) ||
                   (space == GENERIC_SPACE && hip_region_holds(&self->stack, address, size)) ||
                   (space != SHARED_SPACE && is_global(address, size));
  if (is_inside && ((uintptr_t)address & (alignment - 1)) == 0)
    return;
  fault(hipErrorIllegalAddress, self, is_inside ? "misaligned access" : "access out of bounds");
  _longjmp(scheduler, 1);
}

const float *hip_mfma(uint32_t site, uint32_t is_bf16, uint64_t a, uint64_t b) {
  self->factors = (hip_factors){a, b};
  pause_at(AT_PERMUTE, site);
  if (launch.active_lanes != MFMA_LANES) {
    fault(hipErrorLaunchFailure, self, "MFMA without a whole wave");
    _longjmp(scheduler, 1);
  }
  hip_multiply_wave(launch.factors, is_bf16, own_lane(), self->products);
  return self->products;
}

// Lanes that have parted meet again in the order of the code. One that is elsewhere reads as 0.
static bool exchange(thread *wave, size_t lanes) {
  uint32_t site = UINT32_MAX;
  for (size_t i = 0; i < lanes; i++)
    if (wave[i].state == AT_PERMUTE && wave[i].site < site)
      site = wave[i].site;
  for (size_t i = 0; i < lanes; i++) {
    size_t source = wave[i].source_lane;
    bool is_active =
        source < lanes && wave[source].state == AT_PERMUTE && wave[source].site == site;
    wave[i].received = is_active ? wave[source].sent : 0;
  }
  launch.active_lanes = 0;
  for (size_t i = 0; i < lanes; i++)
    if (wave[i].state == AT_PERMUTE && wave[i].site == site) {
      wave[i].state = READY;
      launch.factors[launch.active_lanes++] = wave[i].factors;
    }
  return site != UINT32_MAX;
}

static void run_wave(thread *wave, size_t lanes) {
  do {
    for (size_t i = 0; i < lanes && !launch.fault; i++)
      if (wave[i].state == READY)
        resume(&wave[i]);
  } while (!launch.fault && exchange(wave, lanes));
}

static void run_block(size_t count) {
  const hip_kernel *kernel = launch.kernel;
  for (size_t i = 0; i < kernel->shared_count; i++)
    memset(kernel->shared[i].start, UNWRITTEN, kernel->shared[i].size);
  do {
    for (size_t i = 0; i < count; i++)
      threads[i].state = READY;
    for (size_t i = 0; i < count; i += kernel->wave_size)
      run_wave(&threads[i], count - i < kernel->wave_size ? count - i : kernel->wave_size);
    for (size_t i = 0; i < count && !launch.fault; i++)
      if (threads[i].state != threads->state || threads[i].site != threads->site)
        fault(hipErrorLaunchFailure, &threads[i], "divergent barrier");
  } while (!launch.fault && threads->state == AT_BARRIER);
}

hip_error hip_run_grid(const hip_kernel *kernel, const unsigned grid[3], const unsigned block[3],
                       const void *arguments) {
  launch = (__typeof__(launch)){.kernel = kernel, .arguments = arguments};
  uint32_t count = block[0] * block[1] * block[2], *at = launch.block;
  for (uint32_t i = 0; i < count; i++) {
    const uint32_t id[] = {i % block[0], i / block[0] % block[1], i / block[0] / block[1]};
    memcpy(threads[i].id, id, sizeof id);
  }
  for (at[2] = 0; at[2] < grid[2] && !launch.fault; at[2]++)
    for (at[1] = 0; at[1] < grid[1] && !launch.fault; at[1]++)
      for (at[0] = 0; at[0] < grid[0] && !launch.fault; at[0]++)
        run_block(count);
  // The fibres were left in the middle of the kernel.
  if (launch.fault)
    memset(has_started, 0, sizeof has_started);
  return launch.fault;
}
