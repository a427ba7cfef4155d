// Comes before every file of the runtime, so that what is built on a new system runs on glibc 2.34.
// From 2.38, _GNU_SOURCE turns strtol and its kin into new symbols, which also read "0b101".
#ifndef FERRULE_RUNTIME_OLD_GLIBC_H
#define FERRULE_RUNTIME_OLD_GLIBC_H

#include <features.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
#undef __GLIBC_USE_C2X_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C23_STRTOL 0
// NOLINTEND(bugprone-reserved-identifier)

#endif
