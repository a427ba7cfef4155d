// The rows of the elementwise ops, and the scalar code behind them.
#ifndef FERRULE_DIALECTS_GRAPH_ELEMENTWISE_H
#define FERRULE_DIALECTS_GRAPH_ELEMENTWISE_H

#include "dialects/graph/ops.h"

typedef MlirValue fr_scalar_body(fr_builder *b, const fr_scalar *in);

// An operand that leaves the other unchanged.
typedef enum fr_neutral {
  FR_NO_NEUTRAL,
  FR_NEUTRAL_ZERO,       // for floats, +0 alone
  FR_NEUTRAL_MINUS_ZERO, // for floats, -0 alone
  FR_NEUTRAL_ONE,
  FR_NEUTRAL_INTEGER_ONE,
  FR_NEUTRAL_ALL_ONES,
} fr_neutral;

typedef struct fr_elementwise {
  fr_graph_op op;
  size_t arity;
  // The scalar body is the one op named for the operands' kind, and otherwise `body`.
  const char *on_float, *on_signed, *on_unsigned, *on_bool;
  fr_scalar_body *body;
  unsigned cost;    // 0 means 1
  bool gives_bool;  // else the operands' dtype
  bool contracts;   // may become part of a fused multiply-add
  bool approximate; // its last bit depends on who computes it, so constants are not folded

  fr_neutral neutral;  // on the right; on either side if the op is commutative
  bool idempotent;     // f(x, x) is x, or f(f(x)) is f(x)
  bool involution;     // f(f(x)) is x
  bool keeps_integers; // f(x) is x for an integer
} fr_elementwise;

static inline const fr_elementwise *fr_elementwise_of(const fr_op_def *def) {
  return def && ((const fr_graph_op *)def->data)->elementwise ? def->data : NULL;
}

// The rule for operands of one dtype.
bool fr_infer_uniform(fr_inference *inf);

// One element, for any row but that of cast.
MlirValue fr_emit_elementwise_row(fr_builder *b, const fr_elementwise *row, const fr_scalar *in);

// elementwise_folds.c
fr_folded fr_fold_elementwise(MlirOperation op, const MlirAttribute *constants);
bool fr_simplify_elementwise(fr_builder *b, MlirOperation op);
// evaluate.c: the result of `op` on these constants, as a dense attribute; null if it is left.
MlirAttribute fr_evaluate_elementwise(MlirOperation op, const MlirAttribute *constants);

// scalar_bodies.c
fr_scalar_body fr_emit_negative, fr_emit_abs, fr_emit_sign, fr_emit_identity, fr_emit_invert,
    fr_emit_floor_divide, fr_emit_trunc_divide, fr_emit_remainder, fr_emit_integer_fmod,
    fr_emit_integer_pow, fr_emit_rsqrt, fr_emit_hypot, fr_emit_signbit, fr_emit_isnan,
    fr_emit_isinf, fr_emit_isfinite, fr_emit_equal, fr_emit_not_equal, fr_emit_less,
    fr_emit_less_equal, fr_emit_greater, fr_emit_greater_equal, fr_emit_left_shift,
    fr_emit_right_shift, fr_emit_where;

#endif
