// The ops that serve kernel languages: scalar functions, shuffles, printing and atomics.
#ifndef FERRULE_DIALECTS_KERNEL_LANGUAGE_H
#define FERRULE_DIALECTS_KERNEL_LANGUAGE_H

#include "dialects/kernel/kernel.h"

// What hand-written kernels may count on, whatever the target.
enum { FR_MOST_THREADS = 1024, FR_SHUFFLE_LANES = 32 };

extern const fr_op_table fr_kernel_scalar_ops, fr_kernel_atomic_ops;

// The type that an attribute of `op` holds.
MlirType fr_type_attr_of(MlirOperation op, const char *name);
// `index` counts as int64.
fr_dtype fr_dtype_or_index(MlirType type);

typedef enum fr_atomic_kind {
  FR_ATOMIC_ADD,
  FR_ATOMIC_MIN,
  FR_ATOMIC_MAX,
  FR_ATOMIC_AND,
  FR_ATOMIC_OR,
  FR_ATOMIC_XOR,
  FR_ATOMIC_EXCHANGE,
  FR_ATOMIC_COMPARE_EXCHANGE, // takes the expected value before the new one
} fr_atomic_kind;

fr_atomic_kind fr_atomic_kind_of(MlirOperation atomic);
// Like fr_match_access, and also takes a kernel.atomic, whose values follow its indices.
bool fr_match_position(MlirOperation op, fr_access *out);
// Makes a kernel.atomic do nothing unless `condition` holds. Gives what now stands for its result.
MlirValue fr_run_only_if(MlirOperation atomic, MlirValue condition);

#endif
