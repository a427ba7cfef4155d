#include "lib/runtime/cpu/limits.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

// Field 0 or 1 of a file's first line. Not positive if it is absent, "max" or -1.
static int64_t read_number(const char *folder, const char *name, int field) {
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
    return 0;
  FILE *file = fopen(path, "re");
  if (!file)
    return 0;
  char line[64];
  const char *start = fgets(line, sizeof line, file);
  (void)fclose(file);
  if (start && field)
    start = strchr(line, ' ');
  return start ? strtoll(start, NULL, 10) : 0;
}

static void apply_group(const char *folder, bool unified, fr_cgroup_limits *limits) {
  int64_t quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
  int64_t period = read_number(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
  if (quota > 0 && period > 0)
    limits->cpus = smaller(limits->cpus, ((quota - 1) / period) + 1);
  int64_t memory = read_number(folder, unified ? "memory.max" : "memory.limit_in_bytes", 0);
  if (memory > 0)
    limits->memory_bytes = smaller(limits->memory_bytes, memory);
}

// `line` is "id:controllers:path". A container often has its own group mounted as the root, so
// that the path leads nowhere; walking up to the root covers that too.
static void apply_hierarchy(char *line, const char *mount, fr_cgroup_limits *limits) {
  (void)strsep(&line, ":");
  const char *controllers = strsep(&line, ":");
  char *path = strsep(&line, "\n");
  if (!path || (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "memory")))
    return;
  for (;;) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, path) < (int)sizeof folder)
      apply_group(folder, !*controllers, limits);
    char *slash = strrchr(path, '/');
    if (!slash)
      return;
    *slash = '\0';
  }
}

fr_cgroup_limits fr_read_cgroup_limits(const char *membership, const char *mount) {
  fr_cgroup_limits limits = {INT64_MAX, INT64_MAX};
  FILE *file = fopen(membership, "re");
  if (!file)
    return limits;
  char line[PATH_MAX];
  while (fgets(line, sizeof line, file))
    apply_hierarchy(line, mount, &limits);
  (void)fclose(file);
  return limits;
}

static fr_cgroup_limits own_limits(void) {
  return fr_read_cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
}

static int64_t allowed_cpus(void) {
  cpu_set_t sets[8]; // one set is too small for the kernel on the largest machines
  if (sched_getaffinity(0, sizeof sets, sets) == 0)
    return CPU_COUNT_S(sizeof sets, sets);
  long online = sysconf(_SC_NPROCESSORS_ONLN);
  return online > 0 ? online : 1;
}

fr_status fr_choose_thread_count(int *count) {
  *count = 1;
  const char *setting = getenv("FERRULE_NUM_THREADS");
  if (!setting || !*setting) {
    *count = (int)smaller(smaller(allowed_cpus(), own_limits().cpus), FR_MAX_THREADS);
    return FR_OK;
  }
  char *end;
  long value = strtol(setting, &end, 10);
  if (*end || value < 1 || value > FR_MAX_THREADS)
    return fr_status_create(FR_CODE_ARGUMENT,
                            "FERRULE_NUM_THREADS is '%s', but must be a whole number from 1 to %d",
                            setting, FR_MAX_THREADS);
  *count = (int)value;
  return FR_OK;
}

uint64_t fr_memory_limit(void) {
  struct sysinfo machine;
  if (sysinfo(&machine) != 0)
    return INT64_MAX;
  int64_t memory =
      smaller((int64_t)(machine.totalram * machine.mem_unit), own_limits().memory_bytes);
  return (uint64_t)memory + (machine.totalswap * machine.mem_unit);
}
