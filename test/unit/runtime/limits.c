#include "lib/runtime/cpu/limits.h"
#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_model.h"

#include <sched.h>
#include <sys/stat.h>

static void write_text(const char *path, const char *text) {
  char folder[256];
  for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
    snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
    mkdir(folder, 0700);
  }
  write_file(path, text, strlen(text));
}

static void cgroup_v2_limits_are_inherited(void) {
  write_text("member", "0::/pod/app\n");
  write_text("v2/pod/app/cpu.max", "max 100000\n");
  write_text("v2/pod/app/memory.max", "max\n");
  fr_cgroup_limits limits = fr_read_cgroup_limits("member", "v2");
  EXPECT(limits.cpus == INT64_MAX && limits.memory_bytes == INT64_MAX);
  write_text("v2/pod/cpu.max", "250000 100000\n");
  write_text("v2/memory.max", "4096\n");
  limits = fr_read_cgroup_limits("member", "v2");
  EXPECT(limits.cpus == 3 && limits.memory_bytes == 4096);
}

static void cgroup_v1_limits_are_found_in_a_container(void) {
  write_text("member", "junk\n5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n1:name=systemd:/\n");
  write_text("v1/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write_text("v1/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT(fr_read_cgroup_limits("member", "v1").cpus == INT64_MAX);
  write_text("v1/cpu,cpuacct/cpu.cfs_quota_us", "20000\n");
  write_text("v1/memory/memory.limit_in_bytes", "8192\n");
  fr_cgroup_limits limits = fr_read_cgroup_limits("member", "v1");
  EXPECT(limits.cpus == 1 && limits.memory_bytes == 8192);
  EXPECT(fr_read_cgroup_limits("absent", "v1").cpus == INT64_MAX);
}

static void the_thread_count_follows_the_environment(void) {
  const char *bad[] = {"0", "-2", "four", "2x", "1.5", "99999999999999999999"};
  for (size_t i = 0; i < FR_COUNT(bad); i++) {
    setenv("FERRULE_NUM_THREADS", bad[i], true);
    fr_model *model;
    EXPECT_ERROR(load_sample(sample_weighted(), &model), "FERRULE_NUM_THREADS is '");
  }
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  EXPECT(sched_setaffinity(0, sizeof one, &one) == 0);
  int count;
  setenv("FERRULE_NUM_THREADS", "", true);
  EXPECT_OK(fr_choose_thread_count(&count));
  EXPECT(count == 1);
  setenv("FERRULE_NUM_THREADS", "7", true);
  EXPECT_OK(fr_thread_count(&count));
  EXPECT(count == 7);
}

int main(void) {
  enter_temporary_folder();
  cgroup_v2_limits_are_inherited();
  cgroup_v1_limits_are_found_in_a_container();
  the_thread_count_follows_the_environment();
  return 0;
}
