// A dialect for saturating fixed-point arithmetic on tensors. docs/tutorial.md walks through it.
#include <ferrule/plugin.h>

#include <math.h>

// The type. !fixed.q<8> is a 32-bit integer that counts 256ths.

static const char *verify_q(MlirContext context, const MlirAttribute *parameters, size_t count) {
  if (count != 1 || !mlirAttributeIsAInteger(parameters[0]))
    return "takes one parameter, the number of fraction bits";
  long long bits = mlirIntegerAttrGetValueInt(parameters[0]);
  return bits >= 1 && bits <= 30 ? NULL
                                 : fr_format(context, "has 1 to 30 fraction bits, not %lld", bits);
}

static const fr_param_def q_type = {
    .name = "q", .summary = "32 bits, of which this many are a fraction.", .verify = verify_q};

static bool is_fixed(MlirType type) {
  return mlirTypeIsARankedTensor(type) && fr_type_is(fr_element_type(type), &q_type);
}

static int fraction_bits(MlirValue x) {
  return (int)mlirIntegerAttrGetValueInt(fr_type_parameter(fr_element_type(fr_type(x)), 0));
}

// The ops.

static bool verify_fixed(MlirOperation op, MlirValue x) {
  return is_fixed(fr_type(x)) ||
         fr_op_error(op, "needs a tensor of !fixed.q, not %s", fr_type_text(fr_type(x)));
}

static bool verify_arithmetic(MlirOperation op) { return verify_fixed(op, fr_result(op, 0)); }

static bool verify_quantize(MlirOperation op) {
  MlirType floats = mlirF32TypeGet(mlirOperationGetContext(op));
  if (!verify_arithmetic(op))
    return false;
  floats = fr_type_like(fr_type(fr_result(op, 0)), floats);
  return mlirTypeEqual(fr_type(fr_operand(op, 0)), floats) ||
         fr_op_error(op, "its operand must be %s", fr_type_text(floats));
}

static const char *infer_dequantize(fr_values in, MlirAttribute attributes, MlirType *results) {
  MlirType type = fr_type(in.items[0]);
  if (!is_fixed(type))
    return "needs a tensor of !fixed.q";
  results[0] = fr_type_like(type, mlirF32TypeGet(mlirAttributeGetContext(attributes)));
  return NULL;
}

static double factor_of(MlirOperation scale) {
  return mlirFloatAttrGetValueDouble(fr_get_attr(scale, "factor"));
}

static bool verify_scale(MlirOperation op) {
  if (!verify_arithmetic(op))
    return false;
  double steps = ldexp(factor_of(op), fraction_bits(fr_operand(op, 0)));
  return (steps == floor(steps) && fabs(steps) <= INT32_MAX) ||
         fr_op_error(op, "%s cannot hold %g exactly",
                     fr_type_text(fr_element_type(fr_type(fr_operand(op, 0)))), factor_of(op));
}

static fr_folded fold_scale(MlirOperation op, const MlirAttribute *constants) {
  (void)constants;
  return factor_of(op) == 1 ? (fr_folded){.value = fr_operand(op, 0)} : (fr_folded){0};
}

#define BINARY(op_name, text)                                                                      \
  {.name = (op_name),                                                                              \
   .summary = (text),                                                                              \
   .operands = "x, y",                                                                             \
   .results = "result",                                                                            \
   .traits = FR_PURE | FR_COMMUTATIVE,                                                             \
   .syntax = "$x, $y : type($x, $y, $result)",                                                     \
   .verify = verify_arithmetic}

static const fr_op_def ops[] = {
    BINARY("add", "The sum, saturated."),
    BINARY("mul", "The product, rounded with halves up, and saturated."),
    {.name = "scale",
     .summary = "The product with a constant that the type holds exactly.",
     .operands = "x",
     .results = "result",
     .attributes = "factor: float",
     .traits = FR_PURE,
     .syntax = "$x by $factor : type($x, $result)",
     .verify = verify_scale,
     .fold = fold_scale},
    {.name = "quantize",
     .summary = "The nearest fixed-point number, saturated. NaN gives 0.",
     .operands = "x",
     .results = "result",
     .traits = FR_PURE,
     .syntax = "$x : type($x) to type($result)",
     .verify = verify_quantize},
    {.name = "dequantize",
     .summary = "The nearest float.",
     .operands = "x",
     .results = "result",
     .traits = FR_PURE,
     .syntax = "$x : type($x)",
     .infer = infer_dequantize},
};

static const fr_op_table table = FR_OP_TABLE(ops);
static const fr_op_table *const tables[] = {&table, NULL};
static const fr_param_def *const types[] = {&q_type, NULL};
static const fr_dialect_def dialect = {.name = "fixed",
                                       .summary = "Saturating fixed-point arithmetic on tensors.",
                                       .ops = tables,
                                       .types = types,
                                       .inlinable = true};

// The conversion to the graph dialect, where the numbers are plain int32.

static MlirValue cast(fr_builder *b, MlirValue x, fr_dtype dtype) {
  fr_tensor_type type;
  if (!fr_graph_read_type(x, &type))
    return (MlirValue){0};
  type.dtype = dtype;
  return fr_graph_emit_as(b, "cast", &type, FR_VALUES(x), FR_NO_ATTRS);
}

static MlirValue with_scalar(fr_builder *b, const char *name, MlirValue x, double value) {
  return fr_graph_emit(b, name, FR_VALUES(x, fr_graph_emit_scalar(b, x, value)), FR_NO_ATTRS);
}

static MlirValue saturate(fr_builder *b, MlirValue wide) {
  wide = with_scalar(b, "minimum", with_scalar(b, "maximum", wide, INT32_MIN), INT32_MAX);
  return cast(b, wide, FR_INT32);
}

// A product has twice the fraction bits of its factors.
static MlirValue rescale(fr_builder *b, MlirValue product, int bits) {
  MlirValue rounded = with_scalar(b, "add", product, ldexp(1, bits - 1));
  return saturate(b, with_scalar(b, "bitwise_right_shift", rounded, bits));
}

static MlirValue lowered(fr_builder *b, MlirOperation op, fr_values in) {
  if (fr_op_is(op, "fixed.quantize")) {
    MlirValue steps = with_scalar(b, "multiply", in.items[0], 1 << fraction_bits(fr_result(op, 0)));
    return cast(b, fr_graph_emit(b, "round", FR_VALUES(steps), FR_NO_ATTRS), FR_INT32);
  }
  int bits = fraction_bits(fr_operand(op, 0));
  if (fr_op_is(op, "fixed.dequantize"))
    return with_scalar(b, "multiply", cast(b, in.items[0], FR_FLOAT32), ldexp(1, -bits));
  MlirValue x = cast(b, in.items[0], FR_INT64);
  if (fr_op_is(op, "fixed.scale"))
    return rescale(b, with_scalar(b, "multiply", x, ldexp(factor_of(op), bits)), bits);
  MlirValue y = cast(b, in.items[1], FR_INT64);
  if (fr_op_is(op, "fixed.add"))
    return saturate(b, fr_graph_emit(b, "add", FR_VALUES(x, y), FR_NO_ATTRS));
  return rescale(b, fr_graph_emit(b, "multiply", FR_VALUES(x, y), FR_NO_ATTRS), bits);
}

static bool lower_op(fr_builder *b, MlirOperation op, fr_values in, fr_converter *converter) {
  (void)converter;
  MlirValue result = lowered(b, op, in);
  if (result.ptr)
    fr_replace(b, op, FR_VALUES(result));
  return result.ptr;
}

static MlirType convert_type(MlirType type, void *data) {
  (void)data;
  return is_fixed(type) ? fr_type_like(type, mlirIntegerTypeGet(mlirTypeGetContext(type), 32))
                        : type;
}

static bool lower_module(MlirOperation module, const fr_options *options) {
  (void)options;
  static const fr_conversion_rule rules[] = {{"fixed.add", lower_op},
                                             {"fixed.mul", lower_op},
                                             {"fixed.scale", lower_op},
                                             {"fixed.quantize", lower_op},
                                             {"fixed.dequantize", lower_op}};
  return fr_apply_conversion(module, &(fr_conversion){.legal = "graph",
                                                      .illegal = "fixed",
                                                      .convert_type = convert_type,
                                                      .convert_control_flow = true,
                                                      .rules = rules,
                                                      .rule_count = FR_COUNT(rules)});
}

static const fr_pass_def to_graph = {.flag = "fixed-to-graph",
                                     .summary = "Compute fixed-point ops with integer graph ops.",
                                     .depends = "graph",
                                     .run = lower_module};

static fr_status load(void) {
  FR_TRY(fr_register_dialect(&dialect));
  return fr_register_pass_at(&to_graph, FR_POINT_INPUT);
}

FR_PLUGIN(load);
