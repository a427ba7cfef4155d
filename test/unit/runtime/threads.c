#include "lib/runtime/cpu/pool.h"
#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_model.h"

#include <fenv.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

// Enough for workers to wake other workers.
enum { THREADS = 7, CALLERS = 3, ELEMENTS = 20000 };

static fr_model *functions;
static fr_model *layer;
static atomic_bool stop;

static size_t threads_alive(void) {
  glob_t tasks;
  EXPECT(glob("/proc/self/task/*", 0, NULL, &tasks) == 0);
  size_t count = tasks.gl_pathc;
  globfree(&tasks);
  return count;
}

static void small_work_starts_no_thread(void) {
  size_t before = threads_alive();
  fr_tensor y;
  fr_tensor x = view_of((float[]){1}, 30, 30, 0, 0);
  EXPECT_OK(CALL(functions, "add", &y, x, x));
  fr_buffer_release(y.buffer);
  EXPECT(threads_alive() == before);
}

// Returns only once every thread of the pool is inside.
static void meet(void *barrier, int64_t begin, int64_t end, void *scratch) {
  volatile float tiny = 1e-20F;
  EXPECT(end == begin + 1 && 1 + tiny > 1); // the caller rounds upward
  *(int64_t *)scratch = begin;
  pthread_barrier_wait(barrier);
  EXPECT(*(volatile int64_t *)scratch == begin);
}

static void all_threads_take_part(void) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, THREADS);
  int64_t scratch;
  fesetround(FE_UPWARD);
  EXPECT_OK(fr_pool_run(&(fr_job){meet, &barrier, THREADS, INT64_MAX, sizeof scratch}, &scratch));
  fesetround(FE_TONEAREST);
  pthread_barrier_destroy(&barrier);
}

static void count_visits(void *visits, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  EXPECT(begin < end);
  for (int64_t i = begin; i < end; i++)
    ((char *)visits)[i]++;
}

static void each_task_runs_once(void) {
  for (int round = 0; round < 1000; round++) {
    char visits[512] = {0};
    int64_t tasks = 1 + random_below(500);
    EXPECT_OK(fr_pool_run(&(fr_job){count_visits, visits, tasks, 1L << random_below(30), 0}, NULL));
    for (int64_t i = 0; i < (int64_t)sizeof visits; i++)
      EXPECT(visits[i] == (i < tasks));
    if (round % 100 == 0)
      usleep(2000); // lets the workers fall asleep
  }
}

static void gather_in_parallel(void) {
  float table[ELEMENTS];
  int64_t indices[ELEMENTS];
  for (int i = 0; i < ELEMENTS; i++) {
    table[i] = (float)i;
    indices[i] = i;
  }
  fr_tensor y;
  fr_tensor arguments[] = {vector_of(FR_FLOAT32, table, ELEMENTS),
                           vector_of(FR_INT64, indices, ELEMENTS)};
  EXPECT_OK(call_entry(functions, "gather", arguments, 2, &y, NULL));
  EXPECT(take_floats(y, table, ELEMENTS));
  arguments[0].sizes[0] = 2500;
  EXPECT_ERROR(call_entry(functions, "gather", arguments, 2, &y, NULL), "index 2500 of 2500");
}

static const float zeros[WEIGHT_SIZE];
static const float ones[WEIGHT_SIZE] = {1, 1, 1};

static void bind(const char *name, const float *values) {
  fr_tensor value = vector_of(FR_FLOAT32, values, WEIGHT_SIZE);
  EXPECT_OK(fr_model_bind_weight(layer, name, &value));
}

// 1 would be the state of one binding with the weights of another.
static void apply_layer(void) {
  fr_tensor y;
  EXPECT_OK(CALL(layer, NULL, &y, vector_of(FR_FLOAT32, zeros, WEIGHT_SIZE)));
  float value = *(float *)y.data;
  EXPECT(value == 0 || value == 2);
  EXPECT_FLOATS(y, value, value, value);
}

static void *keep_calling(void *unused) {
  do {
    gather_in_parallel();
    for (int i = 0; i < 100; i++) {
      if (i % 10 == 0)
        bind("shift", i % 20 ? ones : zeros);
      apply_layer();
    }
  } while (!stop);
  return unused;
}

static void a_child_works(void) {
  pid_t child = fork();
  EXPECT(child >= 0);
  if (child == 0) {
    alarm(60);
    apply_layer();
    gather_in_parallel();
    all_threads_take_part();
    _exit(0);
  }
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

// ThreadSanitizer cannot follow a child that starts threads.
static bool can_fork(void) {
#ifdef __has_feature
#if __has_feature(thread_sanitizer)
  return false;
#endif
#endif
  return true;
}

static void callers_share_models_while_the_process_forks(void) {
  bind("scale", zeros);
  bind("shift", zeros);
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; i++)
    EXPECT(pthread_create(&callers[i], NULL, keep_calling, NULL) == 0);
  for (int round = 0; round < 20; round++) {
    gather_in_parallel();
    if (can_fork())
      a_child_works();
  }
  stop = true;
  for (int i = 0; i < CALLERS; i++)
    pthread_join(callers[i], NULL);
}

int main(void) {
  char count[] = {'0' + THREADS, '\0'};
  setenv("FERRULE_NUM_THREADS", count, true);
  EXPECT_OK(load_sample(sample_functions(), &functions));
  EXPECT_OK(load_sample(sample_weighted(), &layer));
  small_work_starts_no_thread();
  each_task_runs_once();
  all_threads_take_part();
  callers_share_models_while_the_process_forks();
  all_threads_take_part();
  fr_model_destroy(functions);
  fr_model_destroy(layer);
  return 0;
}
