// What each op means, in SMT-LIB. An op that is not modelled gives any value of its type, which
// can only make a claim harder to prove.
#include "dialects/kernel/layouts.h"
#include "lib/ir/size_terms.h"
#include "lib/passes/widths/obligations.h"

#include <string.h>

#define TERM(...) fr_arena_format(q->arena, __VA_ARGS__)

static void append(fr_query *q, const char *text) { fr_append_text(q->arena, &q->text, text); }

void fr_query_assert(fr_query *q, const char *term) { append(q, TERM("(assert %s)\n", term)); }

static const char *number(fr_query *q, fr_exact value) {
  unsigned long long magnitude = (unsigned long long)(value < 0 ? -value : value);
  return value < 0 ? TERM("(- %llu)", magnitude) : TERM("%llu", magnitude);
}

static const char *between(fr_query *q, const char *term, fr_exact least, fr_exact most) {
  return TERM("(<= %s %s %s)", number(q, least), term, number(q, most));
}

const char *fr_smt_in_width(fr_query *q, const char *term, MlirType width) {
  return between(q, term, fr_width_least(width), fr_width_most(width));
}

static bool is_condition(MlirValue value) { return !fr_width_of(fr_type(value)).ptr; }

static const char *declare(fr_query *q, MlirValue value) {
  const char *name = TERM("x%zu", q->name_count++);
  append(q, TERM("(declare-const %s %s)\n", name, is_condition(value) ? "Bool" : "Int"));
  return name;
}

static const char *any_between(fr_query *q, MlirValue value, fr_exact least, fr_exact most) {
  const char *name = declare(q, value);
  fr_query_assert(q, between(q, name, least, most));
  return name;
}

static const char *any_of_type(fr_query *q, MlirValue value) {
  MlirType width = fr_width_of(fr_type(value));
  if (!width.ptr)
    return declare(q, value);
  return any_between(q, value, fr_is_buffer(fr_type(value)) ? 0 : fr_width_least(width),
                     fr_width_most(width));
}

static const char *named(fr_query *q, MlirValue value, const char *term) {
  const char *name = TERM("x%zu", q->name_count++);
  append(q, TERM("(define-fun %s () %s %s)\n", name, is_condition(value) ? "Bool" : "Int", term));
  return name;
}

// `term` where `condition` holds, and anything elsewhere.
static const char *only_if(fr_query *q, MlirValue value, const char *condition, const char *term) {
  return named(q, value, TERM("(ite %s %s %s)", condition, term, any_of_type(q, value)));
}

static const char *argument_term(fr_query *q, fr_frame *frame, MlirValue value, size_t part) {
  MlirOperation owner = fr_owner_of(value);
  size_t index = (size_t)mlirBlockArgumentGetArgNumber(value);
  bool is_entry = mlirBlockArgumentGetOwner(value).ptr == fr_body(owner, 0).ptr;
  if (is_entry && frame->caller && (fr_op_is(owner, "kernel.func") || fr_op_is(owner, "func.func")))
    return fr_smt_term(q, frame->caller, fr_operand(frame->site, index), part);
  bool is_for = fr_op_is(owner, "scf.for") && index == 0 && !fr_get_attr(owner, "unsignedCmp").ptr;
  if (!is_for && !fr_is_kernel_loop(owner))
    return any_of_type(q, value);
  const char *first = is_for ? fr_smt_term(q, frame, fr_operand(owner, 0), 0) : "0";
  const char *end = fr_smt_term(q, frame, fr_operand(owner, is_for ? 1 : index), 0);
  const char *counter = declare(q, value);
  fr_query_assert(q, TERM("(and (<= %s %s) (< %s %s))", first, counter, counter, end));
  return counter;
}

static const char *bound_term(fr_query *q, fr_frame *frame, MlirOperation fits, fr_size bound) {
  const char *sum = number(q, bound.constant);
  for (size_t t = 0; t < fr_size_term_count(bound); t++) {
    const char *product = number(q, fr_size_coefficient(bound, t));
    for (size_t f = 0; f < fr_size_degree(bound, t); f++) {
      fr_atom atom = fr_size_atom(bound, t, f);
      bool is_symbol = atom.kind == FR_ATOM_SYMBOL;
      const char *x = is_symbol
                          ? fr_smt_term(q, frame, fr_operand(fits, fr_guard_operand(atom.attr)), 0)
                          : bound_term(q, frame, fits, atom.x);
      const char *y = is_symbol ? x : bound_term(q, frame, fits, atom.y);
      const char *factor =
          is_symbol                       ? TERM("(abs %s)", x)
          : atom.kind == FR_ATOM_FLOORDIV ? TERM("(div %s %s)", x, y)
          : atom.kind == FR_ATOM_GROUP
              ? x
              : TERM("(ite (%c %s %s) %s %s)", atom.kind == FR_ATOM_MIN ? '<' : '>', x, y, x, y);
      product = TERM("(* %s %s)", product, factor);
    }
    sum = TERM("(+ %s %s)", sum, product);
  }
  return sum;
}

static const char *guard_term(fr_query *q, fr_frame *frame, MlirOperation fits) {
  MlirAttribute bounds = fr_get_attr(fits, "bounds");
  const char *all = "true", *limit = number(q, (fr_exact)1 << (fr_get_int(fits, "bits") - 1));
  for (size_t i = 0; i < fr_attr_parameter_count(bounds); i++)
    all = TERM("(and %s (< %s %s))", all, bound_term(q, frame, fits, fr_kernel_size_at(bounds, i)),
               limit);
  return all;
}

static const char *comparison_term(fr_query *q, MlirOperation op, const char *x, const char *y) {
  static const char *const relations[] = {"=",  "distinct", "<",  "<=", ">",
                                          ">=", "<",        "<=", ">",  ">="};
  int64_t predicate = fr_get_int(op, "predicate");
  if (predicate >= FR_ULT) {
    const char *span =
        TERM("(* 2 %s)", number(q, fr_width_most(fr_width_of(fr_type(fr_operand(op, 0)))) + 1));
    x = TERM("(ite (< %s 0) (+ %s %s) %s)", x, x, span, x);
    y = TERM("(ite (< %s 0) (+ %s %s) %s)", y, y, span, y);
  }
  return TERM("(%s %s %s)", relations[predicate], x, y);
}

// NULL for an op that is not modelled.
static const char *binary_term(fr_query *q, MlirOperation op, const char *x, const char *y) {
  MlirValue result = fr_result(op, 0);
  const char *name = fr_op_name(op) + strlen("arith.");
  if (fr_op_is(op, "arith.cmpi"))
    return is_condition(fr_operand(op, 0)) ? NULL : named(q, result, comparison_term(q, op, x, y));
  if (is_condition(result))
    return fr_op_is(op, "arith.andi") || fr_op_is(op, "arith.ori") || fr_op_is(op, "arith.xori")
               ? named(q, result, TERM("(%.*s %s %s)", (int)strlen(name) - 1, name, x, y))
               : NULL;
  if (fr_may_overflow(op) || fr_op_is(op, "kernel.product")) {
    const char *term = TERM("(%c %s %s)",
                            fr_op_is(op, "arith.addi")   ? '+'
                            : fr_op_is(op, "arith.subi") ? '-'
                                                         : '*',
                            x, y);
    bool wraps = fr_may_overflow(op) && !fr_is_index_arithmetic(op);
    return wraps ? only_if(q, result, fr_smt_in_width(q, term, fr_width_of(fr_type(result))), term)
                 : named(q, result, term);
  }
  const char *quotient = TERM("(ite (>= %s 0) (div %s %s) (- (div (- %s) %s)))", x, x, y, x, y);
  const char *term = strncmp(name, "min", 3) == 0   ? TERM("(ite (< %s %s) %s %s)", x, y, x, y)
                     : strncmp(name, "max", 3) == 0 ? TERM("(ite (> %s %s) %s %s)", x, y, x, y)
                     : strncmp(name, "div", 3) == 0 ? quotient
                     : strncmp(name, "rem", 3) == 0
                         ? TERM("(ite (>= %s 0) (mod %s %s) (- (mod (- %s) %s)))", x, x, y, x, y)
                         : NULL;
  if (!term || strcmp(name + 3, "si") == 0)
    return term ? named(q, result, term) : NULL;
  return only_if(q, result, TERM("(and (>= %s 0) (>= %s 0))", x, y), term);
}

static const char *constant_term(fr_query *q, MlirOperation op) {
  MlirValue result = fr_result(op, 0);
  int64_t truth;
  if (is_condition(result))
    return !fr_match_int(result, &truth) ? NULL : truth ? "true" : "false";
  fr_range lanes =
      fr_op_is(op, "arith.constant") ? fr_constant_range(op) : fr_hardware_id_range(op);
  return lanes.least == lanes.most ? number(q, lanes.least)
                                   : any_between(q, result, lanes.least, lanes.most);
}

static bool is_integer_or_bool(MlirValue value) {
  return !is_condition(value) || fr_dtype_of_type(fr_element_type(fr_type(value))) == FR_BOOL;
}

static const char *conversion_term(fr_query *q, MlirOperation op, const char *x) {
  MlirValue result = fr_result(op, 0), source = fr_operand(op, 0);
  if (is_condition(source) != is_condition(result))
    return fr_op_is(op, "arith.extui") ? named(q, result, TERM("(ite %s 1 0)", x)) : NULL;
  if (fr_op_is(op, "arith.trunci"))
    return only_if(q, result, fr_smt_in_width(q, x, fr_width_of(fr_type(result))), x);
  if (fr_op_is(op, "arith.extui"))
    return named(
        q, result,
        TERM("(mod %s %s)", x, number(q, 2 * (fr_width_most(fr_width_of(fr_type(source))) + 1))));
  return x;
}

static const char *swizzle_term(fr_query *q, MlirOperation op, const char *x) {
  const char *flips = number(q, fr_swizzle_mask(fr_swizzle_of(fr_get_attr(op, "layout"))));
  const char *name = any_of_type(q, fr_result(op, 0));
  fr_query_assert(q, TERM("(=> (>= %s 0) (<= 0 %s (+ %s %s)))", x, name, x, flips));
  return name;
}

static const char *result_term(fr_query *q, fr_frame *frame, MlirValue value, size_t part) {
  MlirOperation op = fr_definer(value);
  if (fr_op_is(op, "kernel.rebind"))
    return fr_smt_term(q, frame, fr_operand(op, 0), part);
  if (fr_op_is(op, "arith.constant") || fr_is_hardware_id(op))
    return constant_term(q, op);
  if (fr_op_is(op, "kernel.swizzle"))
    return swizzle_term(q, op, fr_smt_term(q, frame, fr_operand(op, 0), 0));
  if (fr_op_is(op, "kernel.fits"))
    return named(q, value, guard_term(q, frame, op));
  if (fr_op_is(op, "kernel.dim") || fr_op_is(op, "kernel.extract"))
    return fr_smt_term(q, frame, fr_operand(op, 0), fr_part_taken(op));
  if (fr_op_is(op, "arith.select") || fr_op_is(op, "scf.if")) {
    size_t index = (size_t)mlirOpResultGetResultNumber(value);
    const char *arms[3] = {fr_smt_term(q, frame, fr_operand(op, 0), 0)};
    for (size_t i = 1; i <= 2; i++)
      arms[i] = fr_smt_term(q, frame,
                            fr_op_is(op, "scf.if")
                                ? fr_operand(mlirBlockGetTerminator(fr_body(op, i - 1)), index)
                                : fr_operand(op, i),
                            part);
    return named(q, value, TERM("(ite %s %s %s)", arms[0], arms[1], arms[2]));
  }
  if (fr_is_buffer(fr_type(value)) || fr_is_index_list(fr_type(value)))
    return fr_known_part(value, part).ptr ? fr_smt_term(q, frame, fr_known_part(value, part), 0)
                                          : NULL;
  if (!fr_operand_count(op) || !is_integer_or_bool(fr_operand(op, 0)) ||
      fr_op_is(op, "vector.extract"))
    return NULL;
  if (fr_is_all_lanes(op))
    return named(
        q, value,
        TERM("(and %s %s)", fr_smt_term(q, frame, fr_operand(op, 0), 0), declare(q, value)));
  if (fr_keeps_number(op))
    return conversion_term(q, op, fr_smt_term(q, frame, fr_operand(op, 0), 0));
  if (fr_operand_count(op) != 2 || fr_result_count(op) != 1 ||
      (strncmp(fr_op_name(op), "arith.", 6) != 0 && !fr_op_is(op, "kernel.product")))
    return NULL;
  const char *x = fr_smt_term(q, frame, fr_operand(op, 0), 0);
  return binary_term(q, op, x, fr_smt_term(q, frame, fr_operand(op, 1), 0));
}

const char *fr_smt_term(fr_query *q, fr_frame *frame, MlirValue value, size_t part) {
  if (fr_is_buffer(fr_type(value)) && fr_layout_of(fr_type(value)).sizes[part] != FR_DYNAMIC)
    return number(q, fr_layout_of(fr_type(value)).sizes[part]);
  const char **parts = fr_map_get(&frame->terms, value.ptr);
  if (!parts) {
    parts = FR_NEW(q->arena, const char *, FR_MAX_RANK);
    fr_map_put(q->arena, &frame->terms, value.ptr, (const void *)parts);
  }
  if (!parts[part])
    parts[part] = fr_definer(value).ptr ? result_term(q, frame, value, part)
                                        : argument_term(q, frame, value, part);
  if (!parts[part])
    parts[part] = any_of_type(q, value);
  return parts[part];
}
