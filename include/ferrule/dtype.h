// Element types and devices, shared by the compiler and the runtime. Part of libferrule-rt.
#ifndef FERRULE_DTYPE_H
#define FERRULE_DTYPE_H

#include "ferrule/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

FR_BEGIN_DECLS

#define FR_MAX_RANK 16
// No size, and no tensor's element count, is larger. Sums of sizes therefore fit 64 bits.
#define FR_MAX_SIZE (INT64_C(1) << 56)

typedef enum fr_dtype {
  FR_DTYPE_NONE = 0,
  FR_BOOL, // one byte; any value but 0 is true
  FR_INT8,
  FR_INT16,
  FR_INT32,
  FR_INT64,
  FR_UINT8,
  FR_UINT16,
  FR_UINT32,
  FR_UINT64,
  FR_FLOAT16,
  FR_BFLOAT16,
  FR_FLOAT32,
  FR_FLOAT64,
} fr_dtype;

// Bits, so that a set of kinds is their union.
typedef enum fr_dtype_kind {
  FR_KIND_BOOL = 1,
  FR_KIND_SIGNED = 2,
  FR_KIND_UNSIGNED = 4,
  FR_KIND_FLOAT = 8,
  FR_KIND_INTEGER = FR_KIND_SIGNED | FR_KIND_UNSIGNED,
  FR_KIND_NUMBER = FR_KIND_INTEGER | FR_KIND_FLOAT,
  FR_KIND_ANY = FR_KIND_NUMBER | FR_KIND_BOOL,
} fr_dtype_kind;

// NumPy's name: "bool", "int8", "bfloat16". NULL for a value that is no dtype.
FR_API const char *fr_dtype_name(fr_dtype dtype);
// FR_DTYPE_NONE for an unknown name.
FR_API fr_dtype fr_dtype_from_name(const char *name);
// Bytes in one element; 0 for a value that is no dtype.
FR_API size_t fr_dtype_size(fr_dtype dtype);
// Whether `dtype` is of one of `kinds`, a union of fr_dtype_kind.
FR_API bool fr_dtype_is(fr_dtype dtype, unsigned kinds);

typedef enum fr_device_kind { FR_DEVICE_CPU = 0, FR_DEVICE_GPU = 1 } fr_device_kind;

// Names a device without opening it. All zero is the CPU.
typedef struct fr_device_ref {
  fr_device_kind kind;
  int32_t index;
} fr_device_ref;

FR_END_DECLS
#endif
