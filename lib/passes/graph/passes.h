// The passes on the graph dialect. They run on a module, and leave alone the functions that have
// no tensors.
#ifndef FERRULE_PASSES_GRAPH_H
#define FERRULE_PASSES_GRAPH_H

#include "ferrule/pass.h"
#include "lib/ir/inspect.h"

extern const fr_pass_def fr_graph_inline, fr_graph_bind_sizes, fr_graph_expand_custom,
    fr_graph_fold;
extern const fr_pass_def fr_graph_flatten_joins, fr_reroll_loops, fr_graph_channels_last,
    fr_graph_find_attention;

// On the module, with `reroll-loops{report=true}`: each run that was rolled or left alone.
#define FR_ATTR_LOOP_REPORT "graph.loop_report"

// Both end with NULL.
extern const fr_pass_def *const fr_graph_passes[];
extern const fr_pipeline_def *const fr_graph_pipelines[];

// Whether `op` is a func.func with a tensor in its signature or a graph op in its body.
bool fr_is_graph_function(MlirOperation op);
// Emits an error if inlining would make the module too long, or its calls nest too deeply.
bool fr_check_op_count(MlirOperation module);
// What --graph-fold does to one, which has a body.
void fr_fold_function(MlirOperation function);

#endif
