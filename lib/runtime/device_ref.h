#ifndef FERRULE_RUNTIME_DEVICE_REF_H
#define FERRULE_RUNTIME_DEVICE_REF_H

#include "ferrule/dtype.h"

static inline bool fr_same_device(fr_device_ref a, fr_device_ref b) {
  return a.kind == b.kind && a.index == b.index;
}

#endif
