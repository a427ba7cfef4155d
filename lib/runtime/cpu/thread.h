// What the pool needs from Linux and the processor.
#ifndef FERRULE_RUNTIME_CPU_THREAD_H
#define FERRULE_RUNTIME_CPU_THREAD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// A detached thread that receives none of the process's signals.
bool fr_start_thread(void *(*body)(void *), void *argument);

// On a clock that only goes forward.
int64_t fr_nanoseconds(void);

// Gives up, returning false, after a fraction of a millisecond.
bool fr_spin_until(const atomic_uint *word, unsigned value);
// Sleeps if *word is `value`. May return for no reason.
void fr_futex_wait(atomic_uint *word, unsigned value);
void fr_futex_wake(atomic_uint *word);

// The thread's rounding and flush-to-zero settings. Workers adopt their caller's, or a result
// would depend on which thread computed it.
uint64_t fr_float_mode(void);
void fr_set_float_mode(uint64_t mode);

#endif
