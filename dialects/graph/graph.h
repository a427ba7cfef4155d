// The graph dialect, as passes and lowerings see it.
#ifndef FERRULE_DIALECTS_GRAPH_H
#define FERRULE_DIALECTS_GRAPH_H

#include "ferrule/dialect.h"
#include "lib/ir/size.h"

extern const fr_dialect_def fr_graph_dialect;

// A tensor type, taken apart. A bare `?` is FR_SIZE_UNKNOWN.
typedef struct fr_shape {
  fr_dtype dtype;
  fr_device_ref device;
  size_t rank;
  fr_size sizes[FR_MAX_RANK];
} fr_shape;

// `value` has a tensor type that the dialect's verifiers accept.
fr_shape fr_shape_of(MlirValue value);
MlirType fr_shape_type(MlirContext context, const fr_shape *shape);

// Entry `index` of an attribute that lists sizes, such as a slice's `starts`.
fr_size fr_graph_size_at(MlirOperation op, const char *attribute, size_t index);
// An attribute that is one size.
fr_size fr_graph_size_attr(MlirOperation op, const char *attribute);
// Entry `index` of an attribute that lists integers, such as `axes`, and their number.
int64_t fr_graph_int_at(MlirOperation op, const char *attribute, size_t index);
size_t fr_graph_int_count(MlirOperation op, const char *attribute);

// The type of an fr_scalar's value.
MlirType fr_compute_type(MlirContext context, fr_dtype dtype);

// Whether `op` is a reshape, a transpose, a slice or a broadcast.
bool fr_graph_is_view(MlirOperation op);
// Whether `op` is a sum, product or extreme over its `axes`, or the position of an extreme.
bool fr_graph_is_reduction(MlirOperation op);
enum { FR_MAX_ARITY = 3 }; // of an elementwise op
// Whether `op` is elementwise: its operands broadcast, and fr_graph_emit_elementwise knows it.
bool fr_graph_is_elementwise(MlirOperation op);
// Emits one element of the result from one of each operand, as straight-line arith and math ops
// that neither trap nor give poison for any input.
MlirValue fr_graph_emit_elementwise(fr_builder *b, MlirOperation op, const fr_scalar *in);
// Roughly how many vector instructions that takes: 1 for add, about 15 for exp.
unsigned fr_graph_elementwise_cost(MlirOperation op);
// The body of graph.cast. To float16 and bfloat16 it rounds, then widens to f32 again.
MlirValue fr_graph_emit_cast(fr_builder *b, fr_scalar x, fr_dtype to);
// Element `index` of a dense attribute, as an arith.constant of its dtype's compute type.
MlirValue fr_graph_emit_constant(fr_builder *b, MlirAttribute dense, size_t index);

#endif
