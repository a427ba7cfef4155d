// The process's one pool of threads, which starts when it is first needed.
#ifndef FERRULE_RUNTIME_CPU_POOL_H
#define FERRULE_RUNTIME_CPU_POOL_H

#include "ferrule/runtime.h"

// Work of fewer cycles is not worth another thread.
enum { FR_POOL_THRESHOLD = 32768 };

typedef struct fr_job {
  // Called on disjoint ranges that cover [0, tasks).
  void (*run)(void *context, int64_t begin, int64_t end, void *scratch);
  void *context;
  int64_t tasks;  // at least 1
  int64_t cycles; // a guess for all of them, at least 1
  size_t scratch_bytes;
} fr_job;

// The caller works too, with its own `scratch`, and returns once every task is done.
fr_status fr_pool_run(const fr_job *job, void *scratch);

// Makes *scratch, which may be NULL, a buffer of at least `bytes`.
fr_status fr_scratch_reserve(fr_buffer **scratch, size_t bytes);

#endif
