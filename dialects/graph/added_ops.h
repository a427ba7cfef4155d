// The ops that fr_register_graph_op has added to the dialect.
#ifndef FERRULE_DIALECTS_GRAPH_ADDED_OPS_H
#define FERRULE_DIALECTS_GRAPH_ADDED_OPS_H

#include "dialects/graph/inference.h"

// NULL if none has that name.
const fr_op_def *fr_added_op_named(const char *name);
// Whether `op` is an added one that stands for other graph ops.
bool fr_graph_is_composite(MlirOperation op);
// Builds those ops before it, and gives a value of its result's type. Null after an error.
MlirValue fr_expand_composite(MlirOperation op);
// Whether this thread runs a lowering only to learn its type, and will discard what it builds.
bool fr_lowering_is_on_trial(void);

#endif
