// Moving work across the boundary of a loop, in the graph dialect.
#ifndef FERRULE_PASSES_LOOPS_H
#define FERRULE_PASSES_LOOPS_H

#include "dialects/graph/control.h"
#include "lib/ir/inspect.h"

// stepwise.c: ops that treat each position along some axis by itself.

// An operand that every position needs whole.
#define FR_WHOLE SIZE_MAX

// Whether part of the result along `axis` is the same op on parts of the operands.
bool fr_is_stepwise(MlirOperation op, size_t axis);
// Then the axis of an operand that goes with that of the result, or FR_WHOLE.
size_t fr_operand_axis(MlirOperation op, size_t axis, size_t operand);
// Whether running it once for each position costs about as much as running it once for all.
bool fr_is_worth_stepping(MlirOperation op, size_t axis);
// Whether each step may read `whole` elements again, so as not to store `step` of them.
bool fr_is_worth_rereading(double whole, double step);
// The op on `operands` that are `count` long, or whole. A slice takes all of them along the axis.
MlirValue fr_build_part(fr_builder *b, MlirOperation op, size_t axis, fr_size count,
                        fr_values operands);

// Positions start, start + step, ... along an axis.
typedef struct fr_axis_window {
  size_t axis;
  fr_size start, count;
  int64_t step;
} fr_axis_window;

// A scan that is gaining sequences and outputs. Inside its body, a slice keeps its axis, as 1.
typedef struct fr_growing_scan {
  fr_arena *arena;
  MlirOperation op;
  fr_builder body;
  fr_value_list operands, yielded;
  FR_ARRAY(MlirType) types;
  FR_ARRAY(int64_t) in_axes, out_axes;
} fr_growing_scan;

// windows.c

// Computes a window of a value from windows of what it is made of.
typedef struct fr_narrower {
  fr_arena *arena;
  const fr_map *through; // the ops to compute again; the results of the others are sliced
  fr_builder outside;
  fr_growing_scan *scan; // if given, the window is as long as this, and one step of it is made
  fr_map made;
} fr_narrower;

MlirValue fr_narrow(fr_narrower *n, MlirValue value, fr_axis_window window);
fr_axis_window fr_whole_axis(MlirValue value, size_t axis);
MlirValue fr_reshaped(fr_builder *b, MlirValue value, fr_shape shape);

// `body` starts before the body's yield.
fr_growing_scan fr_grow_scan(fr_arena *arena, MlirOperation op);
// Gives the slice.
MlirValue fr_add_sequence(fr_growing_scan *scan, MlirValue sequence, size_t axis);
// Gives the number of the result.
size_t fr_add_output(fr_growing_scan *scan, MlirValue slice, size_t axis);
// Replaces the op, whose results keep their numbers.
MlirOperation fr_finish_scan(fr_growing_scan *scan);

// The rewrites. Each says whether it changed anything, and may replace the op that it is given.

bool fr_hoist_invariants(fr_arena *arena, MlirOperation control);
bool fr_fuse_producers(fr_arena *arena, MlirOperation scan);
bool fr_fuse_consumers(fr_arena *arena, MlirOperation scan);
bool fr_merge_products(fr_arena *arena, MlirOperation scan);
bool fr_batch_products(fr_arena *arena, MlirOperation scan);

#endif
