// What the choice of widths needs to know about a target.
#include "lib/passes/passes.h"

#include <string.h>

bool fr_is_gpu_target(const char *target) {
  return strncmp(target, "sm_", 3) == 0 || strncmp(target, "gfx", 3) == 0;
}
