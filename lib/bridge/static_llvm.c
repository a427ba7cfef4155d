// What LLVM's archives call and cannot have. Where they are linked into libferrule, the linker
// sends those calls here.
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)

// glibc 2.34 lacks it.
uint32_t __wrap_arc4random(void) {
  uint32_t value;
  while (getrandom(&value, sizeof value, 0) != sizeof value)
    if (errno != EINTR)
      abort(); // as glibc's does
  return value;
}

// Polly is a package of its own. Only link-time optimisation asks for it, and we link no bitcode.
void __wrap__Z18getPollyPluginInfov(void) { abort(); }

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
