#include "lib/runtime/cpu/thread.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
  // Spans the serial work between two kernels, and the trip through Python between two calls.
  SPIN_NANOSECONDS = 300000,
  // After this long, the thread that is awaited may need this very CPU.
  YIELD_NANOSECONDS = 20000,
  SPINS_PER_CLOCK_READING = 32,
};

#ifdef __x86_64__
static void relax(void) { __builtin_ia32_pause(); }

// The low six bits only record exceptions.
uint64_t fr_float_mode(void) { return __builtin_ia32_stmxcsr() & ~0x3fU; }

static void write_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#else
static void relax(void) { __asm__ volatile("isb"); }

uint64_t fr_float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static void write_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

void fr_set_float_mode(uint64_t mode) {
  if (mode != fr_float_mode())
    write_float_mode(mode);
}

bool fr_start_thread(void *(*body)(void *), void *argument) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  // Faults stay unblocked, so that a crash handler sees them.
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  sigdelset(&blocked, SIGILL);
  sigdelset(&blocked, SIGFPE);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  pthread_t thread;
  bool started = pthread_create(&thread, NULL, body, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (started) {
    pthread_setname_np(thread, "ferrule-worker");
    pthread_detach(thread);
  }
  return started;
}

int64_t fr_nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (time.tv_sec * 1000000000) + time.tv_nsec;
}

bool fr_spin_until(const atomic_uint *word, unsigned value) {
  for (int64_t start = 0;;) {
    for (int i = 0; i < SPINS_PER_CLOCK_READING; i++) {
      if (atomic_load_explicit(word, memory_order_acquire) == value)
        return true;
      relax();
    }
    int64_t time = fr_nanoseconds();
    start = start ? start : time;
    if (time - start > SPIN_NANOSECONDS)
      return false;
    if (time - start > YIELD_NANOSECONDS)
      sched_yield();
  }
}

void fr_futex_wait(atomic_uint *word, unsigned value) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

void fr_futex_wake(atomic_uint *word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
