// The graph dialect: tensors as values, with symbolic sizes.
#include "dialects/graph/added_ops.h"
#include "dialects/graph/constants.h"
#include "dialects/graph/ops.h"

#include <string.h>

static const fr_op_table *const tables[] = {
    &fr_source_ops,  &fr_view_ops,   &fr_elementwise_ops, &fr_reduction_ops, &fr_indexing_ops,
    &fr_control_ops, &fr_window_ops, &fr_sorting_ops,     &fr_custom_ops,    NULL};

const fr_op_def *fr_graph_op_named(const char *name) {
  for (const fr_op_table *const *table = tables; *table; table++)
    for (size_t i = 0; i < (*table)->count; i++) {
      const fr_op_def *def = &(*table)->items[i];
      if (def->name[0] == name[0] && strcmp(def->name, name) == 0)
        return def;
    }
  return fr_added_op_named(name);
}

const fr_op_def *fr_graph_op_of(MlirOperation op) {
  const fr_op_def *def = fr_op_def_of(op);
  return def && def->verify == fr_graph_verify ? def : NULL;
}

static bool is_bound(MlirValue value) {
  fr_shape shape = fr_shape_of(value);
  return fr_shape_is_known(&shape) &&
         mlirTypeEqual(fr_type(value), fr_shape_type(mlirValueGetContext(value), &shape));
}

bool fr_graph_is_bound(MlirOperation op) {
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (!is_bound(fr_operand(op, i)))
      return false;
  return is_bound(fr_result(op, 0));
}

fr_folded fr_fold_to(MlirOperation op, MlirValue value) {
  bool same = mlirTypeEqual(fr_type(value), fr_type(fr_result(op, 0))) && is_bound(value);
  return same ? (fr_folded){.value = value} : (fr_folded){0};
}

static const char *describe(const fr_op_def *def) {
  const fr_graph_op *row = def->data;
  switch (row ? row->accepts : 0) {
  case FR_KIND_FLOAT:
    return "For floats.";
  case FR_KIND_INTEGER:
    return "For integers.";
  case FR_KIND_NUMBER:
    return "For integers and floats.";
  case FR_KIND_INTEGER | FR_KIND_BOOL:
    return "For integers and bool.";
  default:
    return NULL;
  }
}

const fr_dialect_def fr_graph_dialect = {
    .name = "graph",
    .summary = "Tensors as values, with symbolic sizes.",
    .depends = "arith,math,func", // constant folding runs the ops' scalar bodies
    .ops = tables,
    .attributes = (const fr_param_def *const[]){&fr_sizes_def, NULL},
    .materialize_constant = fr_graph_materialize,
    .inlinable = true,
    .describe = describe,
};
