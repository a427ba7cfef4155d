// How much of the machine this process may use.
#ifndef FERRULE_RUNTIME_CPU_LIMITS_H
#define FERRULE_RUNTIME_CPU_LIMITS_H

#include "ferrule/status.h"

#include <stdint.h>

enum { FR_MAX_THREADS = 1024 };

// INT64_MAX where there is no limit.
typedef struct fr_cgroup_limits {
  int64_t cpus, memory_bytes;
} fr_cgroup_limits;

// The tightest limits, v1 or v2, of the groups that the file `membership` lists and of their
// ancestors, in the hierarchies under the folder `mount`.
fr_cgroup_limits fr_read_cgroup_limits(const char *membership, const char *mount);

// FERRULE_NUM_THREADS, or else what the affinity mask and the CPU quota allow.
fr_status fr_choose_thread_count(int *count);
// Memory and swap together.
uint64_t fr_memory_limit(void);

#endif
