// The plain forms that schedules and the width pass work on.
#ifndef FERRULE_PASSES_KERNEL_NORMALIZE_H
#define FERRULE_PASSES_KERNEL_NORMALIZE_H

#include "lib/passes/kernel/launches.h"

// Gives every access one offset, and spells every change of an index's width as a kernel.rebind.
void fr_make_offsets_explicit(fr_arena *arena, MlirOperation module);

// These emit an error for what no target compiles. The second is for when calls are inlined.
bool fr_check_top_level(MlirOperation module);
bool fr_check_function_bodies(fr_arena *arena, MlirOperation module);
// Whether the result of `op`, which is no rebind, may be narrower than what it is made from.
bool fr_may_narrow_implicitly(MlirOperation op);
// An op's `result` takes the type `own`, and its users see it rebound to `seen`.
void fr_rebind_result(MlirValue result, MlirType own, MlirType seen);

#endif
