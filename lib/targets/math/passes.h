// Passes that keep generated code free of calls to libm and to the compiler's run-time library.
#ifndef FERRULE_TARGETS_MATH_PASSES_H
#define FERRULE_TARGETS_MATH_PASSES_H

#include "ferrule/pass.h"

// What they emit relies on each op rounding as written: add no fast-math flags afterwards.
extern const fr_pass_def fr_expand_math;
extern const fr_pass_def fr_expand_half_floats;

// Whether an op of the math or LLVM dialect gives one f32, and has the fast-math flag `afn`.
bool fr_may_approximate(MlirOperation op);

#endif
