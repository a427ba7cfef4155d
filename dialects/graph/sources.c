// Ops that make tensors from nothing or from another device, and ops that define and check sizes.
#include "dialects/graph/constants.h"
#include "dialects/graph/ops.h"

#include <string.h>

static bool infer_constant(fr_inference *inf) {
  MlirAttribute value = fr_infer_attr(inf, "value");
  if (!mlirAttributeIsADenseElements(value))
    return fr_reject(inf, FR_CODE_ARGUMENT, "'value' must be a dense attribute");
  MlirType type = mlirAttributeGetType(value);
  const char *problem = fr_type_problem(type);
  if (problem)
    return fr_reject(inf, FR_CODE_DTYPE, "%s", problem);
  fr_shape shape = fr_shape_of_type(type);
  if (!mlirTypeEqual(type, fr_dense_type(inf->context, &shape)))
    return fr_reject(inf, FR_CODE_DTYPE, "'value' must have type %s, not %s",
                     fr_type_text(fr_dense_type(inf->context, &shape)), fr_type_text(type));
  if (!fr_shape_is_static(inf->out))
    return fr_reject(inf, FR_CODE_SHAPE, "the result must have static sizes");
  shape.device = inf->out->device;
  *inf->out = shape;
  return true;
}

static fr_folded fold_constant(MlirOperation op, const MlirAttribute *constants) {
  (void)constants;
  return (fr_folded){.constant = fr_get_attr(op, "value")};
}

static bool infer_name(fr_inference *inf, const char *attribute) {
  return *fr_string_of_attr(fr_infer_attr(inf, attribute)) ||
         fr_reject(inf, FR_CODE_ARGUMENT, "'%s' must not be empty", attribute);
}

static bool infer_weight(fr_inference *inf) {
  return infer_name(inf, "name") &&
         (fr_shape_is_static(inf->out) ||
          fr_reject(inf, FR_CODE_SHAPE, "a weight has static sizes, unlike %s",
                    fr_shape_text(inf->context, inf->out)));
}

static bool infer_iota(fr_inference *inf) {
  if (inf->out->rank != 1 || inf->out->dtype != FR_INT64)
    return fr_reject(inf, FR_CODE_SHAPE, "the result must be int64 of rank 1, not %s",
                     fr_shape_text(inf->context, inf->out));
  return fr_require_declared_sizes(inf, inf->out);
}

static bool infer_size(fr_inference *inf) {
  fr_size value;
  inf->out->dtype = FR_INT64;
  inf->out->rank = 0;
  return fr_infer_sizes(inf, "value", 1, &value);
}

static fr_folded fold_size(MlirOperation op, const MlirAttribute *constants) {
  (void)constants;
  fr_size value = fr_graph_size_attr(op, "value");
  if (!fr_size_is_constant(value))
    return (fr_folded){0};
  MlirType type = fr_dense_type(mlirOperationGetContext(op), &(fr_shape){.dtype = FR_INT64});
  return (fr_folded){.constant = mlirDenseElementsAttrInt64SplatGet(type, value.constant)};
}

static bool infer_nonzero(fr_inference *inf) {
  if (!infer_name(inf, "symbol"))
    return false;
  if (!inf->in->rank)
    return fr_reject(inf, FR_CODE_SHAPE, "the operand needs at least one axis");
  fr_size count = fr_size_symbol(inf->context, fr_string_of_attr(fr_infer_attr(inf, "symbol")));
  if (inf->out->rank && fr_size_is_known(inf->out->sizes[0]) &&
      !fr_size_same(inf->out->sizes[0], count))
    return fr_reject(inf, FR_CODE_SHAPE, "axis 0 of the result must have size %s",
                     fr_size_text(inf->context, count));
  *inf->out = (fr_shape){FR_INT64, .rank = 2, .sizes = {count, fr_size_of((int64_t)inf->in->rank)}};
  return true;
}

static bool infer_bind_size(fr_inference *inf) {
  return infer_name(inf, "symbol") &&
         (!inf->in->rank || fr_reject(inf, FR_CODE_SHAPE, "the operand must have rank 0"));
}

static bool is_word(MlirAttribute keyword, const char *word) {
  return strcmp(fr_string_of_attr(keyword), word) == 0;
}

static bool infer_check(fr_inference *inf) {
  MlirAttribute predicate = fr_infer_attr(inf, "predicate"), error = fr_infer_attr(inf, "error");
  if (!is_word(predicate, "eq") && !is_word(predicate, "le"))
    return fr_reject(inf, FR_CODE_ARGUMENT, "the predicate must be eq or le");
  if (error.ptr && !is_word(error, "shape") && !is_word(error, "index"))
    return fr_reject(inf, FR_CODE_ARGUMENT, "'error' must be shape or index");
  fr_requirement requirement = {.relation = is_word(predicate, "eq") ? FR_IS_EQUAL : FR_IS_AT_MOST,
                                .code = error.ptr && is_word(error, "index") ? FR_CODE_INDEX
                                                                             : FR_CODE_SHAPE,
                                .message = fr_string_of_attr(fr_infer_attr(inf, "message"))};
  if (!fr_fill_message(inf->context, requirement.message, FR_SIZE_UNKNOWN, FR_SIZE_UNKNOWN))
    return fr_reject(inf, FR_CODE_ARGUMENT, "in the message, '{' must begin {0}, {1} or {{");
  return fr_infer_sizes(inf, "lhs", 1, &requirement.lhs) &&
         fr_infer_sizes(inf, "rhs", 1, &requirement.rhs) && fr_require(inf, &requirement);
}

static bool infer_transfer(fr_inference *inf) {
  fr_device_ref device = inf->out->device;
  *inf->out = *inf->in;
  inf->out->device = device;
  return true;
}

static fr_folded fold_transfer(MlirOperation op, const MlirAttribute *constants) {
  MlirValue x = fr_operand(op, 0);
  if (mlirTypeEqual(fr_type(x), fr_type(fr_result(op, 0))))
    return (fr_folded){.value = x};
  // A number then becomes part of the kernels that use it.
  return constants[0].ptr && !fr_shape_of(x).rank ? (fr_folded){.constant = constants[0]}
                                                  : (fr_folded){0};
}

static bool erase_proven_check(fr_builder *b, MlirOperation op) {
  fr_inference inf = {0};
  if (!fr_graph_infer(&inf, op, false) || inf.unproven)
    return false;
  fr_erase(b, op);
  return true;
}

// The last three have no trait: they stay where they are.
static const fr_op_def ops[] = {
    {.name = "constant",
     .summary = "The elements of a dense attribute.",
     .results = "result",
     .attributes = "value: any",
     .traits = FR_CONSTANT,
     .description = "Written `graph.constant dense<[1, 2]> : tensor<2xi32>`.",
     .parse = fr_parse_constant,
     .print = fr_print_constant,
     .fold = fold_constant,
     FR_GRAPH_RULE(infer_constant)},
    {.name = "weight",
     .summary = "A static tensor that is supplied by name when the model is loaded.",
     .results = "result",
     .attributes = "name: string",
     .traits = FR_PURE,
     FR_GRAPH_RULE(infer_weight)},
    {.name = "iota",
     .summary = "The integers from 0, as many as the result type says.",
     .results = "result",
     .traits = FR_PURE,
     FR_GRAPH_RULE(infer_iota)},
    {.name = "size",
     .summary = "The value of a size expression, as a scalar.",
     .results = "result",
     .attributes = "value: any",
     .traits = FR_PURE,
     .description = "Written `graph.size value = n - 1 : tensor<i64>`.",
     .parse = fr_parse_size,
     .print = fr_print_size,
     .fold = fold_size,
     FR_GRAPH_RULE(infer_size)},
    {.name = "transfer",
     .summary = "A copy on the device that the result type names.",
     .operands = "x",
     .results = "result",
     .traits = FR_PURE,
     .fold = fold_transfer,
     FR_GRAPH_RULE(infer_transfer, .changes_device = true)},
    {.name = "nonzero",
     .summary = "The positions of the elements that are not zero; defines their number.",
     .operands = "x",
     .results = "positions",
     .attributes = "symbol: string",
     FR_GRAPH_RULE(infer_nonzero)},
    {.name = "bind_size",
     .summary = "Defines a symbol as the value of an integer scalar.",
     .operands = "scalar",
     .attributes = "symbol: string",
     FR_GRAPH_RULE(infer_bind_size, .accepts = FR_KIND_INTEGER)},
    {.name = "check",
     .summary = "Fails at run time unless two sizes are equal, or in order.",
     .attributes = "lhs: any, predicate: keyword, rhs: any, message: string, error?: keyword",
     .description = "Written `graph.check n le 4096, message = \"...\", error = index`.",
     .parse = fr_parse_check,
     .print = fr_print_check,
     .canonicalize = erase_proven_check,
     FR_GRAPH_RULE(infer_check)},
};

const fr_op_table fr_source_ops = FR_OP_TABLE(ops);
