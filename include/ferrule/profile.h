// Where a call's time goes. Part of libferrule-rt.
#ifndef FERRULE_PROFILE_H
#define FERRULE_PROFILE_H

#include "ferrule/runtime.h"

FR_BEGIN_DECLS

// Gathers the launches of the calls that are given it in their options, which must not overlap.
// Such a call waits for each GPU kernel.
typedef struct fr_profile fr_profile;

// The totals of one kernel's launches from one source line.
typedef struct fr_kernel_totals {
  const char *kernel;
  const char *file; // "" if unknown
  int64_t line;
  int64_t launches;
  double seconds;
  // Floating-point operations, and the bytes of the elements read and written. NaN if they depend
  // on data.
  double operations, bytes;
} fr_kernel_totals;

// The caller destroys *out, which is NULL on failure. It may outlive the models.
FR_API fr_status fr_profile_create(fr_profile **out);
// Accepts NULL.
FR_API void fr_profile_destroy(fr_profile *profile);
// In the order of their first launches; NULL past the last. Valid until the profile changes.
FR_API const fr_kernel_totals *fr_profile_kernel(const fr_profile *profile, size_t index);
// A table with the slowest first. The caller frees *text with free().
FR_API fr_status fr_profile_table(const fr_profile *profile, char **text);
// Each launch, in the JSON of Chrome's tracing, which Perfetto opens.
FR_API fr_status fr_profile_save_trace(const fr_profile *profile, const char *path);

FR_END_DECLS
#endif
