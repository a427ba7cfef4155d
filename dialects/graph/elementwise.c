// The elementwise ops. Their operands broadcast, and each row says how to compute one element.
#include "dialects/graph/elementwise.h"

static bool broadcast_operands(fr_inference *inf, fr_dtype dtype) {
  *inf->out = inf->in[0];
  inf->out->dtype = dtype;
  for (size_t i = 1; i < inf->in_count; i++)
    if (!fr_broadcast_with(inf, inf->out, &inf->in[i]))
      return false;
  return true;
}

bool fr_infer_uniform(fr_inference *inf) {
  bool gives_bool = fr_elementwise_of(inf->def)->gives_bool;
  return fr_infer_same_dtype(inf, 0) &&
         broadcast_operands(inf, gives_bool ? FR_BOOL : inf->in->dtype);
}

static bool infer_where(fr_inference *inf) {
  if (inf->in->dtype != FR_BOOL)
    return fr_reject(inf, FR_CODE_DTYPE, "the condition must be bool, not %s",
                     fr_dtype_name(inf->in->dtype));
  return fr_infer_same_dtype(inf, 1) && broadcast_operands(inf, inf->in[1].dtype);
}

static bool infer_cast(fr_inference *inf) { return broadcast_operands(inf, inf->out->dtype); }

#define ROW(op_name, text, names, count, more_traits, rule, kinds, ...)                            \
  {                                                                                                \
    .name = (op_name), .summary = (text), .operands = (names), .results = "result",                \
    .traits = FR_PURE | (more_traits), .verify = fr_graph_verify, .fold = fr_fold_elementwise,     \
    .canonicalize = fr_simplify_elementwise, .data = &(const fr_elementwise) {                     \
      .op = {rule, kinds, .elementwise = true}, .arity = (count), __VA_ARGS__                      \
    }                                                                                              \
  }
#define UNARY(name, text, ...) ROW(name, text, "x", 1, 0, fr_infer_uniform, __VA_ARGS__)
#define BINARY(name, text, ...) ROW(name, text, "x, y", 2, 0, fr_infer_uniform, __VA_ARGS__)
#define COMMUTATIVE(name, text, ...)                                                               \
  ROW(name, text, "x, y", 2, FR_COMMUTATIVE, fr_infer_uniform, __VA_ARGS__)

#define TRANSCENDENTAL(name, text, instructions)                                                   \
  UNARY(name, text, FR_KIND_FLOAT, .on_float = "math." name, .cost = (instructions),               \
        .approximate = true)
#define ROUNDING(name, text, op)                                                                   \
  UNARY(name, text, FR_KIND_ANY, .on_float = (op), .body = fr_emit_identity, .idempotent = true,   \
        .keeps_integers = true)
#define TEST(arity, name, text, emit)                                                              \
  arity(name, text, FR_KIND_ANY, .body = (emit), .gives_bool = true)
#define ON_INTEGERS(op) .on_signed = (op), .on_unsigned = (op)
#define BITS (FR_KIND_INTEGER | FR_KIND_BOOL)

static const fr_op_def ops[] = {
    COMMUTATIVE("add", "The sum; on bool, or.", FR_KIND_ANY, .on_float = "arith.addf",
                ON_INTEGERS("arith.addi"), .on_bool = "arith.ori", .contracts = true,
                .neutral = FR_NEUTRAL_MINUS_ZERO),
    BINARY("subtract", "The difference.", FR_KIND_NUMBER, .on_float = "arith.subf",
           ON_INTEGERS("arith.subi"), .contracts = true, .neutral = FR_NEUTRAL_ZERO),
    COMMUTATIVE("multiply", "The product; on bool, and.", FR_KIND_ANY, .on_float = "arith.mulf",
                ON_INTEGERS("arith.muli"), .on_bool = "arith.andi", .contracts = true,
                .neutral = FR_NEUTRAL_ONE),
    BINARY("divide", "The quotient.", FR_KIND_FLOAT, .on_float = "arith.divf", .cost = 5,
           .neutral = FR_NEUTRAL_ONE),
    BINARY("floor_divide", "The quotient, rounded down. An integer divided by 0 gives 0.",
           FR_KIND_NUMBER, .body = fr_emit_floor_divide, .cost = 50,
           .neutral = FR_NEUTRAL_INTEGER_ONE),
    BINARY("trunc_divide", "The quotient, rounded towards zero. An integer divided by 0 gives 0.",
           FR_KIND_NUMBER, .body = fr_emit_trunc_divide, .cost = 40,
           .neutral = FR_NEUTRAL_INTEGER_ONE),
    BINARY("remainder", "What floor_divide leaves; it has the sign of the divisor.", FR_KIND_NUMBER,
           .body = fr_emit_remainder, .cost = 45),
    BINARY("fmod", "What trunc_divide leaves; it has the sign of the dividend.", FR_KIND_NUMBER,
           .on_float = "arith.remf", .body = fr_emit_integer_fmod, .cost = 40),
    BINARY("pow", "The first to the power of the second.", FR_KIND_NUMBER, .on_float = "math.powf",
           .body = fr_emit_integer_pow, .cost = 60, .approximate = true, .neutral = FR_NEUTRAL_ONE),
    COMMUTATIVE("maximum", "The greater, or NaN if either is.", FR_KIND_ANY,
                .on_float = "arith.maximumf", .on_signed = "arith.maxsi",
                .on_unsigned = "arith.maxui", .on_bool = "arith.ori", .cost = 2,
                .idempotent = true),
    COMMUTATIVE("minimum", "The lesser, or NaN if either is.", FR_KIND_ANY,
                .on_float = "arith.minimumf", .on_signed = "arith.minsi",
                .on_unsigned = "arith.minui", .on_bool = "arith.andi", .cost = 2,
                .idempotent = true),
    UNARY("negative", "The negation.", FR_KIND_NUMBER, .on_float = "arith.negf",
          .body = fr_emit_negative, .involution = true),
    UNARY("abs", "The absolute value.", FR_KIND_ANY, .on_float = "math.absf", .body = fr_emit_abs,
          .idempotent = true),
    UNARY("sign", "-1, 0 or 1; NaN for NaN.", FR_KIND_NUMBER, .body = fr_emit_sign, .cost = 4,
          .idempotent = true),

    UNARY("sqrt", "The square root.", FR_KIND_FLOAT, .on_float = "math.sqrt", .cost = 6),
    UNARY("rsqrt", "One over the square root.", FR_KIND_FLOAT, .body = fr_emit_rsqrt, .cost = 11),
    COMMUTATIVE("hypot", "The square root of the sum of squares, without overflow.", FR_KIND_FLOAT,
                .body = fr_emit_hypot, .cost = 25),
    TRANSCENDENTAL("exp", "e to the power of x.", 15),
    TRANSCENDENTAL("expm1", "exp(x) - 1, accurate near 0.", 20),
    TRANSCENDENTAL("log", "The natural logarithm.", 20),
    TRANSCENDENTAL("log1p", "log(1 + x), accurate near 0.", 25),
    TRANSCENDENTAL("log2", "The logarithm to base 2.", 20),
    TRANSCENDENTAL("log10", "The logarithm to base 10.", 20),
    TRANSCENDENTAL("erf", "The error function.", 25),
    TRANSCENDENTAL("sin", "The sine.", 30),
    TRANSCENDENTAL("cos", "The cosine.", 30),
    TRANSCENDENTAL("tan", "The tangent.", 40),
    TRANSCENDENTAL("asin", "The inverse sine.", 30),
    TRANSCENDENTAL("acos", "The inverse cosine.", 30),
    TRANSCENDENTAL("atan", "The inverse tangent.", 25),
    TRANSCENDENTAL("sinh", "The hyperbolic sine.", 30),
    TRANSCENDENTAL("cosh", "The hyperbolic cosine.", 25),
    TRANSCENDENTAL("tanh", "The hyperbolic tangent.", 20),
    TRANSCENDENTAL("asinh", "The inverse hyperbolic sine.", 40),
    TRANSCENDENTAL("acosh", "The inverse hyperbolic cosine.", 40),
    TRANSCENDENTAL("atanh", "The inverse hyperbolic tangent.", 35),
    BINARY("atan2", "The angle of the point whose y is the first and x the second.", FR_KIND_FLOAT,
           .on_float = "math.atan2", .cost = 35, .approximate = true),

    BINARY("copysign", "The first with the sign of the second.", FR_KIND_FLOAT,
           .on_float = "math.copysign", .idempotent = true),
    ROUNDING("floor", "Rounded down.", "math.floor"),
    ROUNDING("ceil", "Rounded up.", "math.ceil"),
    ROUNDING("trunc", "Rounded towards zero.", "math.trunc"),
    ROUNDING("round", "Rounded to the nearest integer, and halves to the even one.",
             "math.roundeven"),

    TEST(UNARY, "signbit", "Whether the sign bit is set.", fr_emit_signbit),
    TEST(UNARY, "isnan", "Whether it is NaN.", fr_emit_isnan),
    TEST(UNARY, "isinf", "Whether it is infinite.", fr_emit_isinf),
    TEST(UNARY, "isfinite", "Whether it is neither NaN nor infinite.", fr_emit_isfinite),
    TEST(COMMUTATIVE, "equal", "Whether x == y.", fr_emit_equal),
    TEST(COMMUTATIVE, "not_equal", "Whether x != y.", fr_emit_not_equal),
    TEST(BINARY, "less", "Whether x < y.", fr_emit_less),
    TEST(BINARY, "less_equal", "Whether x <= y.", fr_emit_less_equal),
    TEST(BINARY, "greater", "Whether x > y.", fr_emit_greater),
    TEST(BINARY, "greater_equal", "Whether x >= y.", fr_emit_greater_equal),

    COMMUTATIVE("bitwise_and", "The bits set in both.", BITS, ON_INTEGERS("arith.andi"),
                .on_bool = "arith.andi", .neutral = FR_NEUTRAL_ALL_ONES, .idempotent = true),
    COMMUTATIVE("bitwise_or", "The bits set in either.", BITS, ON_INTEGERS("arith.ori"),
                .on_bool = "arith.ori", .neutral = FR_NEUTRAL_ZERO, .idempotent = true),
    COMMUTATIVE("bitwise_xor", "The bits set in exactly one.", BITS, ON_INTEGERS("arith.xori"),
                .on_bool = "arith.xori", .neutral = FR_NEUTRAL_ZERO),
    UNARY("bitwise_invert", "Each bit flipped.", BITS, .body = fr_emit_invert, .involution = true),
    BINARY("bitwise_left_shift", "Shifted left; 0 if the count is negative or the width or more.",
           FR_KIND_INTEGER, .body = fr_emit_left_shift, .cost = 3, .neutral = FR_NEUTRAL_ZERO),
    BINARY("bitwise_right_shift", "Shifted right, keeping the sign, by any count.", FR_KIND_INTEGER,
           .body = fr_emit_right_shift, .cost = 3, .neutral = FR_NEUTRAL_ZERO),

    ROW("where", "x where the condition holds, else y.", "condition, x, y", 3, 0, infer_where, 0,
        .body = fr_emit_where),
    // The one row without a body: it depends on the result's dtype.
    ROW("cast", "Converted to the result's dtype. Floats saturate to integers, and NaN gives 0.",
        "x", 1, 0, infer_cast, 0, .cost = 2),
};

const fr_op_table fr_elementwise_ops = FR_OP_TABLE(ops);

bool fr_graph_is_elementwise(MlirOperation op) { return fr_elementwise_of(fr_graph_op_of(op)); }

unsigned fr_graph_elementwise_cost(MlirOperation op) {
  unsigned cost = fr_elementwise_of(fr_op_def_of(op))->cost;
  return cost ? cost : 1;
}

static const char *single_op(const fr_elementwise *row, fr_dtype dtype) {
  if (fr_dtype_is(dtype, FR_KIND_FLOAT))
    return row->on_float;
  if (dtype == FR_BOOL)
    return row->on_bool;
  return fr_dtype_is(dtype, FR_KIND_SIGNED) ? row->on_signed : row->on_unsigned;
}

MlirValue fr_graph_emit_elementwise(fr_builder *b, MlirOperation op, const fr_scalar *in) {
  const fr_elementwise *row = fr_elementwise_of(fr_op_def_of(op));
  if (row->op.infer == infer_cast)
    return fr_graph_emit_cast(b, in[0], fr_shape_of(fr_result(op, 0)).dtype);
  return fr_emit_elementwise_row(b, row, in);
}

MlirValue fr_emit_elementwise_row(fr_builder *b, const fr_elementwise *row, const fr_scalar *in) {
  const char *name = single_op(row, in->dtype);
  if (!name)
    return row->body(b, in);

  MlirAttribute fastmath = {0};
  if (row->contracts && fr_dtype_is(in->dtype, FR_KIND_FLOAT))
    fastmath = mlirAttributeParseGet(b->context, fr_str("#arith.fastmath<contract>"));
  MlirValue operands[] = {in[0].value, in[row->arity - 1].value};
  return fr_emit_with(b, name, fr_type(in->value), (fr_values){operands, row->arity},
                      FR_ATTRS({"fastmath", fastmath}));
}
