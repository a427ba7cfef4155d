// Choosing, applying and checking the widths of indices.
#ifndef FERRULE_PASSES_WIDTHS_H
#define FERRULE_PASSES_WIDTHS_H

#include "lib/passes/widths/ranges.h"

// On an scf.for that the pass narrowed: its counter stands for an exact integer.
#define FR_ATTR_EXACT "kernel.exact"

// retype.c
// Whether `type` is an index, or a vector, list or buffer of them, whose width is still open.
bool fr_is_unbound(MlirType type);
// The ids of the gpu dialect have no other type than `index`.
bool fr_is_hardware_id(MlirOperation op);
// Whether all its index operands and results have one width.
bool fr_is_pointwise(MlirOperation op);
// Whether the pass knows how to give the op's operands and results other widths.
bool fr_is_retypable(MlirOperation op);
// The type that operand `index` must have; null if any width serves.
MlirType fr_expected_type(const fr_call_graph *graph, MlirOperation op, size_t index);
MlirType fr_declared_result(const fr_callee *function, size_t index);
// Gives each open width 64 bits or, for the values, comparisons and accesses in `narrow`, `bits`,
// and rebinds wherever two widths meet.
void fr_apply_widths(fr_arena *arena, MlirOperation module, const fr_map *narrow, unsigned bits);

// verify.c
// The width that `op` takes a number to fit, where its operands' types do not say so; else null.
MlirType fr_claimed_width(MlirOperation op);
fr_op_list fr_find_unproven(fr_analysis *a);
const char *fr_exact_text(MlirContext context, fr_exact number);

// narrowings.c
void fr_check_narrowings(fr_arena *arena, MlirOperation module);

// choose.c
typedef struct fr_choice {
  size_t narrow_count, wide_count;
  MlirOperation first_wide;
} fr_choice;

fr_choice fr_choose_widths(fr_analysis *a, const fr_callee *function, unsigned bits,
                           fr_map *narrow);
// The offsets of the bytes that an access touches.
fr_range fr_byte_range(const fr_analysis *a, MlirOperation op, const fr_access *access);

// needs.c
typedef struct fr_needs {
  fr_guard_plan guard; // only its bounds, which are in the kernel's own symbols
  bool is_too_large;   // one of its buffers never fits
  fr_range largest_offset;
} fr_needs;

// With `bits` 0, it finds only the largest offset.
fr_needs fr_find_needs(fr_analysis *a, const fr_callee *kernel, unsigned bits);
const char *fr_explain_offset(const fr_analysis *a, const fr_callee *kernel, const fr_needs *needs);
const char *fr_explain_guard(const fr_analysis *a, const fr_callee *kernel, const fr_needs *needs,
                             unsigned bits);

#endif
