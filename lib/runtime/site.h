// Errors at the user's source line.
#ifndef FERRULE_RUNTIME_SITE_H
#define FERRULE_RUNTIME_SITE_H

#include "lib/runtime/abi.h"
#include "lib/runtime/artifact.h"

// A check that failed in generated code.
typedef struct fr_failure {
  int64_t site;
  int64_t values[FR_ABI_FAILURE_VALUES];
} fr_failure;

fr_status fr_site_report(const fr_artifact *artifact, const fr_failure *failure);
// Takes `status` and returns it with the site's location in front, if it has one.
fr_status fr_site_locate(const fr_artifact *artifact, int64_t site, fr_status status);

#endif
