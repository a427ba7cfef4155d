// Building graph ops by name, for callers that nothing has checked: passes and added ops.
#include "dialects/graph/added_ops.h"
#include "dialects/graph/constants.h"
#include "dialects/graph/elementwise.h"
#include "ferrule/graph_ops.h"
#include "lib/frontend/graph_state.h"
#include "lib/ir/inspect.h"
#include "lib/ir/op_layout.h"

#include <math.h>

// NULL if graph.`name` is an op with one result and no regions, and takes such inputs.
static const char *fault_of_inputs(MlirContext context, const char *name, size_t operands,
                                   fr_attrs attrs) {
  const char *full_name = fr_format(context, "graph.%s", name);
  const fr_bridge_op *row = fr_bridge_find_op(context, full_name);
  if (!row) {
    // The op may be newer than the context.
    fr_status_destroy(fr_load_dialects(context, "graph"));
    row = fr_bridge_find_op(context, full_name);
  }
  if (!row)
    return "there is no such op";
  const fr_op_layout *layout = fr_layout_of(row);
  if (!layout->results.max || layout->regions.min)
    return "only an op with a result and no regions can be built by name";
  for (size_t i = 0; i < attrs.count; i++) {
    size_t k = 0;
    while (k < row->attribute_count &&
           !mlirStringRefEqual(fr_str(row->attribute_names[k]), fr_str(attrs.items[i].name)))
      k++;
    if (k == row->attribute_count)
      return fr_format(context, "has no attribute '%s'", attrs.items[i].name);
  }
  return fr_check_op_inputs(layout, operands, fr_dictionary_attr(context, attrs));
}

const char *fr_read_result_shape(MlirContext context, const fr_tensor_type *type, fr_shape *out) {
  if (!fr_dtype_name(type->dtype) || type->rank > FR_MAX_RANK)
    return "its result needs a dtype and a rank of at most 16";
  *out = (fr_shape){type->dtype, type->device, .rank = type->rank};
  for (size_t i = 0; i < type->rank; i++) {
    out->sizes[i] = fr_size_of(type->sizes[i].value);
    if (type->sizes[i].text && !fr_size_from_text(context, type->sizes[i].text, &out->sizes[i]))
      return fr_format(context, FR_NOT_A_SIZE, type->sizes[i].text);
  }
  return fr_shape_problem(context, out);
}

MlirValue fr_graph_emit_as(fr_builder *b, const char *name, const fr_tensor_type *result,
                           fr_values in, fr_attrs attrs) {
  for (size_t i = 0; i < in.count; i++)
    if (!in.items[i].ptr)
      return (MlirValue){0};
  fr_shape shape;
  const char *fault = fault_of_inputs(b->context, name, in.count, attrs);
  for (size_t i = 0; !fault && i < in.count; i++)
    fault = fr_type_problem(fr_type(in.items[i]));
  if (!fault && result)
    fault = fr_read_result_shape(b->context, result, &shape);
  if (fault)
    return fr_graph_refuse(b, FR_CODE_ARGUMENT, "graph.%s: %s", name, fault);
  fr_inference inf = {0};
  MlirOperation op =
      fr_graph_build(b, name, (fr_graph_spec){in, attrs, .results = result ? &shape : NULL}, &inf);
  return op.ptr ? fr_result(op, 0)
                : fr_graph_refuse(b, inf.code, "graph.%s: %s", name, inf.problem);
}

MlirValue fr_graph_emit(fr_builder *b, const char *name, fr_values in, fr_attrs attrs) {
  return fr_graph_emit_as(b, name, NULL, in, attrs);
}

static bool holds_integer(fr_dtype dtype, double value) {
  bool is_signed = fr_dtype_is(dtype, FR_KIND_SIGNED);
  double past = dtype == FR_BOOL ? 2 : ldexp(1, 8 * (int)fr_dtype_size(dtype) - is_signed);
  return value == trunc(value) && value < past && value >= (is_signed ? -past : 0);
}

MlirValue fr_graph_emit_scalar(fr_builder *b, MlirValue like, double value) {
  if (!like.ptr)
    return like;
  const char *fault = fr_type_problem(fr_type(like));
  if (fault)
    return fr_graph_refuse(b, FR_CODE_ARGUMENT, "%s", fault);
  fr_shape shape = fr_shape_of(like);
  MlirType type = fr_type_of_dtype(b->context, shape.dtype);
  if (fr_dtype_is(shape.dtype, FR_KIND_FLOAT))
    return fr_graph_scalar(b, mlirFloatAttrDoubleGet(b->context, type, value), shape.device);
  if (!holds_integer(shape.dtype, value))
    return fr_graph_refuse(b, FR_CODE_DTYPE, "%s cannot hold %.17g", fr_dtype_name(shape.dtype),
                           value);
  int64_t bits = value < 0 ? (int64_t)value : (int64_t)(uint64_t)value;
  return fr_graph_scalar(b, mlirIntegerAttrGet(type, bits), shape.device);
}

bool fr_graph_read_type(MlirValue value, fr_tensor_type *out) {
  if (!value.ptr || fr_type_problem(fr_type(value)))
    return false;
  fr_shape shape = fr_shape_of(value);
  *out = (fr_tensor_type){shape.dtype, shape.device, .rank = shape.rank};
  for (size_t i = 0; i < shape.rank; i++)
    out->sizes[i] = fr_dim_of(mlirValueGetContext(value), shape.sizes[i]);
  return true;
}

MlirContext fr_graph_context(const fr_graph *g) { return g->context; }

fr_status fr_graph_apply(fr_graph *g, const char *name, const fr_value *operands, size_t count,
                         fr_attrs attrs, fr_value *out) {
  const fr_op_def *def = name ? fr_added_op_named(name) : NULL;
  fr_call_begin(g, def ? def->name : "apply");
  const char *fault = def ? fault_of_inputs(g->context, name, count, attrs)
                          : fr_format(g->context, "no plugin added an op '%s'", name ? name : "");
  if (fault)
    fr_call_fail(g, FR_CODE_ARGUMENT, "%s", fault);
  if (g->error || !fr_check_list(g, operands, count))
    return fr_call_return(g, (MlirValue){0}, out);
  if (fr_elementwise_of(def))
    return fr_graph_elementwise(g, name, operands, count, out);

  MlirValue *in = FR_NEW(&g->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    in[i] = fr_read_tensor(g, operands[i]);
  return fr_call_return(g, fr_add(g, name, (fr_values){in, count}, attrs, NULL), out);
}
