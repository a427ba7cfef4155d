// A plugin with graph ops of both kinds.
#include "ferrule/plugin.h"

// x / (1 + |x|)
static MlirValue softsign(fr_builder *b, const fr_scalar *in) {
  MlirValue one = fr_const_float(b, fr_type(in->value), 1);
  MlirValue divisor = fr_binary(b, "arith.addf", one, fr_unary(b, "math.absf", in->value));
  return fr_binary(b, "arith.divf", in->value, divisor);
}

// x * y + z
static MlirValue multiply_add(fr_builder *b, const fr_scalar *in) {
  bool is_float = fr_dtype_is(in->dtype, FR_KIND_FLOAT);
  MlirValue product =
      fr_binary(b, is_float ? "arith.mulf" : "arith.muli", in[0].value, in[1].value);
  return fr_binary(b, is_float ? "arith.addf" : "arith.addi", product, in[2].value);
}

// x / sqrt(sum(x * x) + epsilon), along the last axis.
static MlirValue unit_rows(fr_builder *b, fr_values in, MlirAttribute attributes) {
  MlirValue x = in.items[0];
  fr_tensor_type type;
  if (!fr_graph_read_type(x, &type) || !type.rank)
    return fr_graph_refuse(b, FR_CODE_SHAPE, "a scalar has no rows");
  MlirAttribute epsilon = mlirDictionaryAttrGetElementByName(attributes, fr_str("epsilon"));
  int64_t last = (int64_t)type.rank - 1;
  type.sizes[last] = (fr_dim){.value = 1};

  MlirValue squares = fr_graph_emit(b, "multiply", FR_VALUES(x, x), FR_NO_ATTRS);
  MlirValue sums = fr_graph_emit(b, "sum", FR_VALUES(squares),
                                 FR_ATTRS({"axes", mlirDenseI64ArrayGet(b->context, 1, &last)}));
  sums = fr_graph_emit_as(b, "reshape", &type, FR_VALUES(sums), FR_NO_ATTRS);
  if (epsilon.ptr) {
    MlirValue least = fr_graph_emit_scalar(b, x, mlirFloatAttrGetValueDouble(epsilon));
    sums = fr_graph_emit(b, "add", FR_VALUES(sums, least), FR_NO_ATTRS);
  }
  MlirValue norms = fr_graph_emit(b, "sqrt", FR_VALUES(sums), FR_NO_ATTRS);
  return fr_graph_emit(b, "divide", FR_VALUES(x, norms), FR_NO_ATTRS);
}

// Whatever graph op `op` names, on the same operands.
static MlirValue by_name(fr_builder *b, fr_values in, MlirAttribute attributes) {
  MlirAttribute name = mlirDictionaryAttrGetElementByName(attributes, fr_str("op"));
  bool again = mlirAttributeEqual(name, fr_string_attr(b->context, "by_name"));
  return fr_graph_emit(b, fr_string_of_attr(name), in,
                       again ? FR_ATTRS({"op", name}) : FR_NO_ATTRS);
}

// Only right for floats.
static MlirValue forgets_integers(fr_builder *b, const fr_scalar *in) {
  if (in->dtype == FR_BOOL)
    return fr_const_index(b, 0);
  return fr_dtype_is(in->dtype, FR_KIND_FLOAT) ? in->value : (MlirValue){0};
}

static const char reverse_kernel[] =
    "!line = !kernel.buffer<?xf32>\n"
    "kernel.func @loop(%out: !line, %x: !line) {\n"
    "  %n = kernel.dim %out axis = 0 : !line -> index\n"
    "  %one = arith.constant 1 : index\n"
    "  %last = arith.subi %n, %one : index\n"
    "  kernel.parallel (%i < %n) {\n"
    "    %v = kernel.load %x[%i] : !line -> f32\n"
    "    %j = arith.subi %last, %i : index\n"
    "    kernel.store %v, %out[%j] : f32, !line\n"
    "  }\n"
    "}\n"
    "func.func @reverse(%out: !line {kernel.result}, %x: !line {kernel.read_only}) {\n"
    "  kernel.launch @loop(%out, %x) : !line, !line\n"
    "  return\n"
    "}\n";

// A hand-written kernel: the attribute's, or else the one above.
static MlirValue by_hand(fr_builder *b, fr_values in, MlirAttribute attributes) {
  MlirAttribute text = mlirDictionaryAttrGetElementByName(attributes, fr_str("text"));
  fr_tensor_type type;
  if (!fr_graph_read_type(in.items[0], &type))
    return (MlirValue){0};
  return fr_graph_emit_custom(b, text.ptr ? fr_string_of_attr(text) : reverse_kernel, &type, in);
}

static const fr_graph_op_def ops[] = {
    {.name = "softsign",
     .summary = "x / (1 + |x|).",
     .operands = "x",
     .accepts = FR_KIND_FLOAT,
     .element = softsign,
     .cost = 7},
    {.name = "multiply_add",
     .operands = "x, y, z",
     .accepts = FR_KIND_NUMBER,
     .element = multiply_add},
    {.name = "unit_rows",
     .summary = "Each row divided by its length.",
     .operands = "x",
     .attributes = "epsilon?: float",
     .accepts = FR_KIND_FLOAT,
     .lower = unit_rows},
    {.name = "by_name", .operands = "x...", .attributes = "op: keyword", .lower = by_name},
    {.name = "by_hand", .operands = "x", .attributes = "text?: string", .lower = by_hand},
    {.name = "forgets_integers", .operands = "x", .element = forgets_integers},
};

static fr_status load(void) {
  for (size_t i = 0; i < FR_COUNT(ops); i++)
    FR_TRY(fr_register_graph_op(&ops[i]));
  return FR_OK;
}

FR_PLUGIN(load);
