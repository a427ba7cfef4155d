// Reading and making the dense attributes of graph.constant.
#ifndef FERRULE_DIALECTS_GRAPH_CONSTANTS_H
#define FERRULE_DIALECTS_GRAPH_CONSTANTS_H

#include "dialects/graph/types.h"

// Folds make no constant with more elements, unless all are equal.
#define FR_FOLD_LIMIT 64

// The value of a graph.constant; null for anything else.
MlirAttribute fr_constant_of(MlirValue value);
// The one element, as an integer or float attribute, that fills a constant or its broadcast.
// Null if there is none.
MlirAttribute fr_splat_of(MlirValue value);
// The element at a row-major position.
MlirAttribute fr_dense_element(MlirAttribute dense, size_t index);
// The bits of an integer element of `dtype`, extended by its signedness.
int64_t fr_element_bits(MlirAttribute element, fr_dtype dtype);

// The type of a dense attribute with the static sizes of `shape`. It has no device.
MlirType fr_dense_type(MlirContext context, const fr_shape *shape);
// The number of elements of `shape` if it is static and 1 to FR_FOLD_LIMIT; else 0.
size_t fr_foldable_count(const fr_shape *shape);

MlirOperation fr_graph_materialize(fr_builder *b, MlirAttribute dense, MlirType type);
// A graph.constant of rank 0.
MlirValue fr_graph_scalar(fr_builder *b, MlirAttribute element, fr_device_ref device);

#endif
