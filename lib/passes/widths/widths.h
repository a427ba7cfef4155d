// Choosing, applying and checking the widths of indices.
#ifndef FERRULE_PASSES_WIDTHS_H
#define FERRULE_PASSES_WIDTHS_H

#include "lib/passes/kernel/launches.h"

// retype.c
// Whether `type` is an index, or a vector, list or buffer of them, whose width is still open.
bool fr_is_unbound(MlirType type);
// The ids of the gpu dialect have no other type than `index`.
bool fr_is_hardware_id(MlirOperation op);
// Whether the pass knows how to give the op's operands and results other widths.
bool fr_is_retypable(MlirOperation op);
// The type that operand `index` must have; null if any width serves.
MlirType fr_expected_type(const fr_call_graph *graph, MlirOperation op, size_t index);
// Gives each open width 64 bits or, for the values and comparisons in `narrow`, `bits`, and
// rebinds wherever two widths meet.
void fr_apply_widths(fr_arena *arena, MlirOperation module, const fr_map *narrow, unsigned bits);

// On an scf.for that the pass narrowed: its counter stands for an exact integer.
#define FR_ATTR_EXACT "kernel.exact"

#endif
