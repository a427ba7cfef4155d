#ifndef FERRULE_RUNTIME_CPU_COPY_H
#define FERRULE_RUNTIME_CPU_COPY_H

#include "ferrule/runtime.h"

// The CPU driver's `copy`, for any strides and alignment.
fr_status fr_cpu_copy(const fr_tensor *destination, const fr_tensor *source);

#endif
