// Writing out what a kernel language leaves implicit.
#ifndef FERRULE_PASSES_KERNEL_EXPAND_H
#define FERRULE_PASSES_KERNEL_EXPAND_H

#include "dialects/kernel/declarations.h"
#include "dialects/kernel/language.h"
#include "lib/passes/kernel/launches.h"

// expand_scalars.c: replaces `op` if it is a kernel.apply, kernel.cast or kernel.shuffle.
void fr_expand_scalar_op(MlirOperation op);

// expand_checks.c: for declared functions. They emit an error for what can never pass.
bool fr_check_arguments(fr_arena *arena, const fr_callee *function);
bool fr_check_launch_geometry(fr_arena *arena, MlirOperation kernel);
void fr_check_indices(fr_arena *arena, MlirOperation kernel);

#endif
