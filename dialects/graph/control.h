// Reading and building graph.scan, graph.while and graph.cond.
//
// Each region is one block that ends with graph.yield, and may use outer values and symbols. A
// loop's operands, block arguments, yielded values and results all start with its carries.
#ifndef FERRULE_DIALECTS_GRAPH_CONTROL_H
#define FERRULE_DIALECTS_GRAPH_CONTROL_H

#include "dialects/graph/inference.h"

bool fr_is_control(MlirOperation op);
// 0 for a graph.cond.
size_t fr_carry_count(MlirOperation op);
// The graph.yield of region `index`.
MlirOperation fr_yield_of(MlirOperation op, size_t index);
// The region that gives a loop's next carries.
size_t fr_step_region(MlirOperation loop);

fr_size fr_scan_length(MlirOperation scan);
bool fr_scan_is_reversed(MlirOperation scan);
// The axis along which an operand is sliced, or a result stacked. Both come after the carries.
size_t fr_sliced_axis(MlirOperation scan, size_t operand);
size_t fr_stacked_axis(MlirOperation scan, size_t result);

fr_shape fr_without_axis(fr_shape shape, size_t axis);
fr_shape fr_with_axis(fr_shape shape, size_t axis, fr_size size);

// The builders take blocks that are in no region yet, and check nothing. Make a block with
// mlirBlockCreate, fill it through fr_builder_at_end, and end it with fr_build_yield.
void fr_build_yield(fr_builder *b, fr_values values);

typedef struct fr_scan_spec {
  fr_values operands; // the carries' first values, then at least one sequence
  size_t carries;
  const int64_t *in_axes, *out_axes; // one for each sequence, and for each stacked output
  bool reverse;
  MlirBlock body;
} fr_scan_spec;

MlirOperation fr_build_scan(fr_builder *b, const fr_scan_spec *spec);
MlirOperation fr_build_while(fr_builder *b, fr_values initial, MlirBlock condition, MlirBlock body);
MlirOperation fr_build_cond(fr_builder *b, MlirValue predicate, MlirBlock then,
                            MlirBlock otherwise);
// An op like `op`, before it, that takes over its regions.
MlirOperation fr_with_regions_of(MlirOperation op, fr_values operands, fr_types results);

// The rules, for those who check a region while it is open. Each is false once it has rejected.

// `count` sequences, of which `lengths` has the lengths.
bool fr_require_one_length(fr_inference *inf, const fr_size *lengths, size_t count);
bool fr_require_predicate(fr_inference *inf, const fr_shape *predicate);
bool fr_require_carry(fr_inference *inf, size_t index, const fr_shape *next, const fr_shape *first);
bool fr_require_branch(fr_inference *inf, size_t index, const fr_shape *otherwise,
                       const fr_shape *then);
// Of a verified op. Gives each argument of region `index` its inferred type.
bool fr_bind_region_arguments(fr_inference *inf, MlirOperation op, size_t index);
// Of a verified op. What its region `index` requires of the sizes that it yields.
bool fr_require_yield(fr_inference *inf, MlirOperation op, size_t index);

#endif
