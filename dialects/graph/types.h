// Making and checking the types and attributes of the graph dialect.
#ifndef FERRULE_DIALECTS_GRAPH_TYPES_H
#define FERRULE_DIALECTS_GRAPH_TYPES_H

#include "dialects/graph/graph.h"
#include "lib/runtime/device_ref.h"

// #graph.sizes: a tensor's encoding, and the form of every size in an op's attributes.
extern const fr_param_def fr_sizes_def;

// `count` is at most FR_MAX_RANK.
MlirAttribute fr_sizes_attr(MlirContext context, const fr_size *sizes, size_t count);
size_t fr_sizes_count(MlirAttribute sizes);
fr_size fr_sizes_at(MlirAttribute sizes, size_t index);
fr_device_ref fr_sizes_device(MlirAttribute sizes);
// Sizes separated by commas, up to and including `close`.
bool fr_sizes_parse(fr_parser *parser, const char *close, MlirAttribute *out);
void fr_sizes_print(fr_printer *printer, MlirAttribute sizes);

MlirAttribute fr_ints_attr(MlirContext context, const int64_t *values, size_t count);
size_t fr_ints_count(MlirAttribute ints);
int64_t fr_ints_at(MlirAttribute ints, size_t index);

// These two give NULL if graph ops accept their argument, and else the reason.
const char *fr_type_problem(MlirType type);
const char *fr_shape_problem(MlirContext context, const fr_shape *shape);

// `type` has no problem.
fr_shape fr_shape_of_type(MlirType type);
bool fr_shape_is_known(const fr_shape *shape);
bool fr_shape_is_static(const fr_shape *shape);
// The number of elements.
fr_size fr_shape_count(const fr_shape *shape);

static inline bool fr_dtype_is_half(fr_dtype dtype) {
  return dtype == FR_FLOAT16 || dtype == FR_BFLOAT16;
}

// For messages: "float32[batch, 10]" and "gpu:0". They live as long as the context.
const char *fr_shape_text(MlirContext context, const fr_shape *shape);
const char *fr_device_text(MlirContext context, fr_device_ref device);

#endif
