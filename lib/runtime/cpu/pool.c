// One job runs at a time. Its tasks are dealt into a contiguous share for each thread, so that a
// thread meets the same data from one kernel to the next. A thread that finishes its share takes
// from the others', so the caller never waits for a worker that is slow to wake.
#include "lib/runtime/cpu/pool.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/cpu/limits.h"
#include "lib/runtime/cpu/thread.h"
#include "lib/runtime/driver.h"

#include <pthread.h>
#include <stdalign.h>

enum {
  CACHE_LINE = 128,    // x86 fetches lines in pairs
  FAN_OUT = 4,         // how many others each thread wakes
  CHUNK_CYCLES = 4096, // the least work that repays claiming it
  CHUNKS_PER_SHARE = 16,
};

// A worker's `signal`.
enum { IDLE, CALLED, ASLEEP };
// The pool's `door`: two flags, and above them the number of workers inside.
enum { OPEN = 1, CALLER_ASLEEP = 2, ONE_WORKER = 4 };

// Seat 0 is the caller's.
typedef struct seat {
  alignas(CACHE_LINE) _Atomic int64_t next; // the unclaimed tasks of the share are [next, end)
  int64_t end;
  alignas(CACHE_LINE) atomic_uint signal;
  fr_buffer *scratch;
} seat;

static struct {
  atomic_int size; // 0 until chosen
  atomic_bool taken;
  // Written by the caller that has taken the pool, while no worker is inside.
  int workers;
  int participants;
  int64_t least_chunk;
  uint64_t float_mode;
  fr_job job;
  alignas(CACHE_LINE) atomic_uint door;
  seat seats[FR_MAX_THREADS];
} pool;

// The child has none of the workers, and may have another affinity; it starts afresh.
static void forget_workers(void) {
  pool.size = 0;
  pool.taken = false;
  pool.door = 0;
  pool.workers = 0;
}

__attribute__((constructor)) static void watch_for_fork(void) {
  pthread_atfork(NULL, NULL, forget_workers);
}

fr_status fr_thread_count(int *count) {
  *count = atomic_load_explicit(&pool.size, memory_order_relaxed);
  if (*count)
    return FR_OK;
  FR_TRY(fr_choose_thread_count(count));
  pool.size = *count;
  return FR_OK;
}

fr_status fr_scratch_reserve(fr_buffer **scratch, size_t bytes) {
  if (*scratch && (*scratch)->size >= bytes)
    return FR_OK;
  fr_buffer *old = *scratch;
  *scratch = NULL;
  fr_buffer_release(old);
  return fr_cpu_driver.allocate(FR_HOST, fr_round_up(bytes, 1 << 16), FR_LIFETIME_LONG, scratch);
}

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
  value = value < low ? low : value;
  return value > high ? high : value;
}

// Chunks shrink as the share does: few claims at first, fine balancing at the end.
static void drain_share(seat *share, void *scratch) {
  int64_t begin = atomic_load_explicit(&share->next, memory_order_relaxed);
  while (begin < share->end) {
    int64_t left = share->end - begin;
    int64_t end = begin + clamp(left / 3, pool.least_chunk, left);
    if (atomic_compare_exchange_weak(&share->next, &begin, end)) {
      pool.job.run(pool.job.context, begin, end, scratch);
      begin = end;
    }
  }
}

static void call_workers_after(int index) {
  for (int i = (index * FAN_OUT) + 1; i <= (index + 1) * FAN_OUT && i < pool.participants; i++)
    if (atomic_exchange(&pool.seats[i].signal, CALLED) == ASLEEP)
      fr_futex_wake(&pool.seats[i].signal);
}

static void drain_shares(int index, void *scratch) {
  for (int i = 0; i < pool.participants; i++)
    drain_share(&pool.seats[(index + i) % pool.participants], scratch);
}

static void help(seat *own) {
  int index = (int)(own - pool.seats);
  if (index >= pool.participants) // called for an earlier, larger job
    return;
  call_workers_after(index);
  // Without scratch memory this worker leaves its share to the others.
  fr_status status = fr_scratch_reserve(&own->scratch, pool.job.scratch_bytes);
  if (!status) {
    fr_set_float_mode(pool.float_mode);
    drain_shares(index, own->scratch->data);
  }
  fr_status_destroy(status);
}

static void wait_for_call(seat *own) {
  unsigned idle = IDLE;
  if (!fr_spin_until(&own->signal, CALLED) &&
      atomic_compare_exchange_strong(&own->signal, &idle, ASLEEP))
    while (own->signal == ASLEEP)
      fr_futex_wait(&own->signal, ASLEEP);
  own->signal = IDLE;
}

static void *work(void *own) {
  for (;;) {
    wait_for_call(own);
    if (atomic_fetch_add(&pool.door, ONE_WORKER) & OPEN)
      help(own);
    if (atomic_fetch_sub(&pool.door, ONE_WORKER) == (ONE_WORKER | CALLER_ASLEEP))
      fr_futex_wake(&pool.door);
  }
  return NULL;
}

// Returns how many threads there are to use, which is fewer if the system refuses more.
static int start_workers(int threads) {
  for (; pool.workers + 1 < threads; pool.workers++) {
    seat *own = &pool.seats[pool.workers + 1];
    own->signal = IDLE;
    if (!fr_start_thread(work, own))
      return pool.workers + 1;
  }
  return threads;
}

static void close_door(void) {
  atomic_fetch_and(&pool.door, ~(unsigned)OPEN);
  if (fr_spin_until(&pool.door, 0))
    return;
  unsigned door = atomic_fetch_or(&pool.door, CALLER_ASLEEP) | CALLER_ASLEEP;
  for (; door != CALLER_ASLEEP; door = pool.door)
    fr_futex_wait(&pool.door, door);
  atomic_fetch_and(&pool.door, ~(unsigned)CALLER_ASLEEP);
}

// Runs the tasks from `begin` on. The caller has taken the pool.
static void share_out(const fr_job *job, int64_t begin, int threads, void *scratch) {
  pool.participants = start_workers(threads);
  pool.job = *job;
  pool.float_mode = fr_float_mode();
  int64_t share = (job->tasks - begin) / pool.participants;
  int64_t larger_shares = (job->tasks - begin) % pool.participants;
  int64_t task_cycles = clamp(job->cycles / job->tasks, 1, CHUNK_CYCLES);
  pool.least_chunk = clamp(share / CHUNKS_PER_SHARE, CHUNK_CYCLES / task_cycles, INT64_MAX);
  for (int i = 0; i < pool.participants; i++) {
    atomic_store_explicit(&pool.seats[i].next, begin, memory_order_relaxed);
    begin += share + (i < larger_shares);
    pool.seats[i].end = begin;
  }
  atomic_fetch_or(&pool.door, OPEN);
  call_workers_after(0);
  drain_shares(0, scratch);
  close_door();
}

fr_status fr_pool_run(const fr_job *job, void *scratch) {
  int threads;
  FR_TRY(fr_thread_count(&threads));
  threads = (int)clamp(clamp(job->cycles / (FR_POOL_THRESHOLD / 2), 1, threads), 1, job->tasks);
  // While another caller has the pool, this one works alone and keeps asking for it.
  int64_t step = threads == 1 ? job->tasks : (job->tasks / CHUNKS_PER_SHARE) + 1;
  for (int64_t begin = 0; begin < job->tasks;) {
    if (threads > 1 && !atomic_exchange(&pool.taken, true)) {
      share_out(job, begin, threads, scratch);
      atomic_store_explicit(&pool.taken, false, memory_order_release);
      break;
    }
    int64_t end = begin + clamp(step, 1, job->tasks - begin);
    job->run(job->context, begin, end, scratch);
    begin = end;
  }
  return FR_OK;
}
