// expand_math.c: write out the maths functions that LLVM would turn into library calls.
//
// In:  the ops of the table below, on scalars or vectors of one dimension.
// Out: arith and scf ops, reductions and broadcasts of vectors, and only those math ops that every
//      target has an instruction for. No memory is used, and no lane depends on another.
//      In a GPU's threads, an exp2 that may be approximate is left for its instruction.
#include "ferrule/diagnostics.h"
#include "lib/ir/inspect.h"
#include "lib/passes/passes.h"
#include "lib/targets/math/functions.h"
#include "lib/targets/math/passes.h"

#include <string.h>

typedef struct expansion {
  const char *op;
  fr_term (*unary)(fr_term x);
  fr_term (*binary)(fr_term x, fr_term y);
} expansion;

static const expansion expansions[] = {
    {"math.exp", .unary = fr_math_exp},     {"math.exp2", .unary = fr_math_exp2},
    {"math.expm1", .unary = fr_math_expm1}, {"math.log", .unary = fr_math_log},
    {"math.log2", .unary = fr_math_log2},   {"math.log10", .unary = fr_math_log10},
    {"math.log1p", .unary = fr_math_log1p}, {"math.erf", .unary = fr_math_erf},
    {"math.sin", .unary = fr_math_sin},     {"math.cos", .unary = fr_math_cos},
    {"math.tan", .unary = fr_math_tan},     {"math.asin", .unary = fr_math_asin},
    {"math.acos", .unary = fr_math_acos},   {"math.atan", .unary = fr_math_atan},
    {"math.sinh", .unary = fr_math_sinh},   {"math.cosh", .unary = fr_math_cosh},
    {"math.tanh", .unary = fr_math_tanh},   {"math.asinh", .unary = fr_math_asinh},
    {"math.acosh", .unary = fr_math_acosh}, {"math.atanh", .unary = fr_math_atanh},
    {"math.rsqrt", .unary = fr_math_rsqrt}, {"math.atan2", .binary = fr_math_atan2},
    {"math.powf", .binary = fr_math_pow},   {"math.ipowi", .binary = fr_math_integer_pow},
    {"arith.remf", .binary = fr_math_fmod},
};

static const expansion *find_expansion(MlirOperation op) {
  static const expansion bounded_exp = {"math.exp", .unary = fr_math_exp_of_nonpositive};
  if (fr_op_is(op, bounded_exp.op) && fr_get_attr(op, FR_ATTR_NONPOSITIVE).ptr)
    return &bounded_exp;
  const char *name = fr_op_name(op);
  for (size_t i = 0; i < sizeof expansions / sizeof *expansions; i++) {
    if (strcmp(name, expansions[i].op) == 0)
      return &expansions[i];
  }
  return NULL;
}

// The ops' own verifiers have already told floats from integers.
static bool is_supported(MlirType type) {
  if (mlirTypeIsAVector(type) && mlirShapedTypeGetRank(type) == 1)
    type = fr_element_type(type);
  if (mlirTypeIsAInteger(type))
    return mlirIntegerTypeGetWidth(type) >= 8 && mlirIntegerTypeGetWidth(type) <= 64;
  return mlirTypeIsAF32(type) || mlirTypeIsAF64(type);
}

bool fr_may_approximate(MlirOperation op) {
  MlirAttribute flags =
      fr_get_attr(op, fr_get_attr(op, "fastmath").ptr ? "fastmath" : "fastmathFlags");
  return flags.ptr && mlirTypeIsAF32(fr_type(fr_result(op, 0))) &&
         strstr(fr_attr_text(flags), "afn");
}

static bool has_gpu_instruction(MlirOperation op) {
  return fr_op_is(op, "math.exp2") && fr_may_approximate(op) &&
         fr_enclosing(op, "kernel.blocks").ptr;
}

static MlirWalkResult expand(MlirOperation op, void *succeeded) {
  const expansion *row = find_expansion(op);
  if (!row || has_gpu_instruction(op))
    return MlirWalkResultAdvance;
  MlirType type = fr_type(fr_result(op, 0));
  if (!is_supported(type)) {
    *(bool *)succeeded =
        fr_op_error(op, "can expand only scalars and 1-D vectors of f32, f64 and i8 to i64, not %s",
                    fr_type_text(type));
    return MlirWalkResultAdvance;
  }

  fr_builder b = fr_builder_before(op);
  fr_formula formula = {.region = &b};
  fr_term x = fr_term_of(&formula, fr_operand(op, 0));
  fr_term result =
      row->unary ? row->unary(x) : row->binary(x, fr_term_of(&formula, fr_operand(op, 1)));
  MlirValue value = fr_term_value(result);
  fr_replace(&b, op, FR_VALUES(value));
  fr_arena_release(&formula.arena);
  return MlirWalkResultAdvance;
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  bool succeeded = true;
  mlirOperationWalk(module, expand, &succeeded, MlirWalkPostOrder);
  return succeeded;
}

const fr_pass_def fr_expand_math = {
    .flag = "expand-math",
    .summary = "Write out exp, log, sin, pow and the like as arithmetic that calls no library",
    .depends = "arith,math,scf,vector",
    .run = run,
};
