// The list of graph passes, and the pipeline that every compilation starts with.
#include "lib/passes/graph/passes.h"

#include "dialects/graph/inference.h"
#include "lib/ir/points.h"

bool fr_is_graph_function(MlirOperation op) {
  if (!fr_op_is(op, "func.func"))
    return false;
  MlirType type = mlirTypeAttrGetValue(fr_get_attr(op, "function_type"));
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(type); i++)
    if (mlirTypeIsATensor(mlirFunctionTypeGetInput(type, i)))
      return true;
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(type); i++)
    if (mlirTypeIsATensor(mlirFunctionTypeGetResult(type, i)))
      return true;
  if (!fr_body(op, 0).ptr)
    return false;
  FR_FOR_EACH_OP(inner, fr_body(op, 0)) {
    if (fr_graph_op_of(inner))
      return true;
  }
  return false;
}

static void build_simplify(fr_pipeline *pipeline, const fr_options *options) {
  fr_pipeline_add_point(pipeline, FR_POINT_INPUT, options);
  fr_pipeline_add(pipeline, "graph-inline,graph-bind-sizes,graph-expand-custom,graph-fold");
  if (fr_pipeline_add_point(pipeline, FR_POINT_GRAPH, options))
    fr_pipeline_add(pipeline, "graph-bind-sizes,graph-expand-custom,graph-fold");
  fr_pipeline_add(pipeline, "graph-flatten-joins");
}

static const fr_pipeline_def simplify = {
    .flag = "graph-simplify",
    .summary = "Inline calls, bind every size, and bring graphs to their canonical form.",
    .build = build_simplify,
};

const fr_pass_def *const fr_graph_passes[] = {
    &fr_graph_inline,        &fr_graph_bind_sizes,     &fr_graph_expand_custom,
    &fr_graph_fold,          &fr_graph_flatten_joins,  &fr_reroll_loops,
    &fr_graph_channels_last, &fr_graph_find_attention, NULL};
const fr_pipeline_def *const fr_graph_pipelines[] = {&simplify, NULL};
