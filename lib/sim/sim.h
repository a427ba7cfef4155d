// What libferrule-sim exports besides the CUDA Driver API.
#ifndef FERRULE_SIM_SIM_H
#define FERRULE_SIM_SIM_H

#include <stddef.h>

#define SIM_EXPORT __attribute__((visibility("default")))

// Why this thread's last driver call failed: a kernel's finding, or the rule that the call broke.
// Empty if it has had no failure. Valid until its next one.
SIM_EXPORT const char *fr_sim_finding(void);

// Writes a JSON array with the totals of each kernel that has run, cut to `capacity` bytes with
// the NUL. Returns the capacity that all of it needs. Queued work is not counted until it has run.
SIM_EXPORT size_t fr_sim_counters(char *json, size_t capacity);
SIM_EXPORT void fr_sim_reset_counters(void);
// The same for a JSON object: how often each function of the driver has been called.
SIM_EXPORT size_t fr_sim_calls(char *json, size_t capacity);

// For a caller that hands out an allocation again: from this point of the stream on, none of it
// counts as written. Gives a CUresult.
SIM_EXPORT unsigned fr_sim_reuse(void *memory, void *stream);

#endif
