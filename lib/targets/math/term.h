// Formulas that read like arithmetic: mad(x, add(y, num(1)), z).
//
// A term only describes an op. Ops are made when a value is asked for, operands first and from
// left to right, so calls may nest although C leaves the order of arguments open, and a term that
// nothing uses costs nothing. All terms of a formula have one shape, scalar or vector.
#ifndef FERRULE_TARGETS_MATH_TERM_H
#define FERRULE_TARGETS_MATH_TERM_H

#include "ferrule/builder.h"
#include "lib/ir/arena.h"

// A term's op goes to the region that was open when the term was described.
typedef struct fr_formula {
  fr_arena arena;
  fr_builder *region;
} fr_formula;

// Without a node it is a literal, which takes the type of the operands beside it.
typedef struct fr_term {
  struct fr_term_node *node;
  double real;
  int64_t integer;
} fr_term;

static inline fr_term num(double value) { return (fr_term){.real = value}; }
static inline fr_term integer(int64_t value) { return (fr_term){.integer = value}; }

// The caller releases formula->arena.
fr_term fr_term_of(fr_formula *formula, MlirValue value);
MlirValue fr_term_value(fr_term term);
MlirType fr_term_type(fr_term term);
// `term`, made a constant with the type of `model` if it is a literal.
fr_term fr_term_like(fr_term term, fr_term model);

// The result has the operands' type. At least one operand is not a literal.
fr_term fr_term_unary(const char *name, fr_term x);
fr_term fr_term_binary(const char *name, fr_term x, fr_term y);
// The result has the shape of `x`, and `element`.
fr_term fr_term_cast(const char *name, fr_term x, MlirType element);
fr_term fr_term_fma(fr_term x, fr_term y, fr_term z);
// `predicate` is an fr_float_predicate or an fr_int_predicate, as the operands require.
fr_term fr_term_compare(int predicate, fr_term x, fr_term y);
// One of `x` and `y` is not a literal.
fr_term fr_term_select(fr_term condition, fr_term x, fr_term y);
// A bitcast from floats to integers of the same width, or from i32 or i64 to floats.
fr_term fr_term_reinterpret(fr_term x);

enum { FR_MAX_CARRIED = 4 };

// Changes `state` in place, leaving no literal in it.
typedef void fr_term_update(fr_term *state, const void *data);
typedef fr_term fr_term_test(const fr_term *state, const void *data);
typedef void fr_term_step(fr_term *state, fr_term item, const void *data);

// Control flow, over the `count` terms of `state`. It is shared by all lanes: the callbacks have to
// leave alone the lanes whose condition is false.
void fr_term_if_any(fr_term condition, fr_term *state, size_t count, fr_term_update *update,
                    const void *data);
void fr_term_while_any(fr_term_test *test, fr_term *state, size_t count, fr_term_update *update,
                       const void *data);
// A loop over constants, which reach `step` with the type of state[0].
void fr_term_for_each(const double *items, int item_count, fr_term *state, size_t count,
                      fr_term_step *step, const void *data);

// Floats.

static inline fr_term add(fr_term x, fr_term y) { return fr_term_binary("arith.addf", x, y); }
static inline fr_term sub(fr_term x, fr_term y) { return fr_term_binary("arith.subf", x, y); }
static inline fr_term mul(fr_term x, fr_term y) { return fr_term_binary("arith.mulf", x, y); }
static inline fr_term divide(fr_term x, fr_term y) { return fr_term_binary("arith.divf", x, y); }
// x y + z, rounded once.
static inline fr_term mad(fr_term x, fr_term y, fr_term z) { return fr_term_fma(x, y, z); }
static inline fr_term neg(fr_term x) { return fr_term_unary("arith.negf", x); }
static inline fr_term magnitude(fr_term x) { return fr_term_unary("math.absf", x); }
static inline fr_term root(fr_term x) { return fr_term_unary("math.sqrt", x); }
static inline fr_term nearest(fr_term x) { return fr_term_unary("math.roundeven", x); }
static inline fr_term with_sign(fr_term x, fr_term sign) {
  return fr_term_binary("math.copysign", x, sign);
}

// All false for NaN.
static inline fr_term less(fr_term x, fr_term y) { return fr_term_compare(FR_FLT, x, y); }
static inline fr_term greater(fr_term x, fr_term y) { return fr_term_compare(FR_FGT, x, y); }
static inline fr_term not_less(fr_term x, fr_term y) { return fr_term_compare(FR_FGE, x, y); }
static inline fr_term equal(fr_term x, fr_term y) { return fr_term_compare(FR_FEQ, x, y); }

static inline fr_term choose(fr_term condition, fr_term x, fr_term y) {
  return fr_term_select(condition, x, y);
}
// These keep a NaN in `x`, and are one instruction on x86, unlike arith.minimumf.
static inline fr_term at_most(fr_term x, fr_term limit) { return choose(less(limit, x), limit, x); }
static inline fr_term at_least(fr_term x, fr_term limit) {
  return choose(greater(limit, x), limit, x);
}

// Integers and conditions.

static inline fr_term bits_of(fr_term x) { return fr_term_reinterpret(x); }
static inline fr_term float_of(fr_term bits) { return fr_term_reinterpret(bits); }
static inline fr_term add_int(fr_term x, fr_term y) { return fr_term_binary("arith.addi", x, y); }
static inline fr_term sub_int(fr_term x, fr_term y) { return fr_term_binary("arith.subi", x, y); }
static inline fr_term mul_int(fr_term x, fr_term y) { return fr_term_binary("arith.muli", x, y); }
static inline fr_term bit_and(fr_term x, fr_term y) { return fr_term_binary("arith.andi", x, y); }
static inline fr_term bit_or(fr_term x, fr_term y) { return fr_term_binary("arith.ori", x, y); }
static inline fr_term bit_xor(fr_term x, fr_term y) { return fr_term_binary("arith.xori", x, y); }
static inline fr_term shift_left(fr_term x, int count) {
  return fr_term_binary("arith.shli", x, integer(count));
}
// Fills with zeros.
static inline fr_term shift_right(fr_term x, int count) {
  return fr_term_binary("arith.shrui", x, integer(count));
}
static inline fr_term is_nonzero(fr_term x) { return fr_term_compare(FR_NE, x, integer(0)); }
static inline fr_term is_odd(fr_term x) { return is_nonzero(bit_and(x, integer(1))); }
static inline fr_term has_top_bit(fr_term x) { return fr_term_compare(FR_SLT, x, integer(0)); }

#endif
