// Which values of a function are narrow: those that are proven to fit, with all that they are
// computed from or merged with.
#include "lib/passes/widths/widths.h"

typedef struct chooser {
  fr_analysis *a;
  const fr_callee *function;
  unsigned bits;
  fr_map *narrow;
  fr_choice choice;
} chooser;

fr_range fr_byte_range(const fr_analysis *a, MlirOperation op, const fr_access *access) {
  const fr_op_facts *facts = fr_facts_at(a, op);
  fr_range offset =
      (facts->accessed ? facts->accessed : facts->operands[access->first_index])->parts[0];
  MlirValue value = access->stored.ptr || !fr_result_count(op) ? access->stored : fr_result(op, 0);
  bool is_run =
      value.ptr && mlirTypeIsAVector(fr_type(value)) && !mlirTypeIsAVector(fr_type(access->offset));
  fr_exact size = (fr_exact)fr_dtype_size(fr_layout_of(fr_type(access->buffer)).dtype);
  fr_exact last = size * (is_run ? mlirShapedTypeGetDimSize(fr_type(value), 0) : 1) - 1;
  return fr_range_add(fr_range_mul(offset, fr_range_between(size, size)),
                      fr_range_between(0, last));
}

static bool fits(const chooser *c, fr_range range) {
  return fr_range_fits(c->a, c->function, range, c->bits);
}
static bool value_fits(const chooser *c, MlirValue value) {
  return fits(c, fr_defined_range(c->a, value));
}
static bool operand_fits(const chooser *c, MlirOperation op, size_t index) {
  return fits(c, fr_operand_range(c->a, op, index));
}

// `key` is a value, or an op whose operands are to agree.
static void decide(chooser *c, MlirOperation op, const void *key, bool is_narrow) {
  if (is_narrow)
    fr_map_put(c->a->arena, c->narrow, key, key);
  if (!is_narrow && !c->choice.wide_count)
    c->choice.first_wide = op;
  c->choice.narrow_count += is_narrow;
  c->choice.wide_count += !is_narrow;
}

static void decide_value(chooser *c, MlirOperation op, MlirValue value, bool may_be_narrow) {
  if (fr_is_unbound(fr_type(value)))
    decide(c, op, value.ptr, may_be_narrow && value_fits(c, value));
}

static bool index_operands_fit(const chooser *c, MlirOperation op, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (fr_is_unbound(fr_type(fr_operand(op, i))) && !operand_fits(c, op, i))
      return false;
  return true;
}

static bool yield_fits(const chooser *c, MlirOperation op, size_t region, size_t index) {
  return operand_fits(c, mlirBlockGetTerminator(fr_body(op, region)), index);
}

static void decide_for(chooser *c, MlirOperation op) {
  MlirBlock body = fr_body(op, 0);
  decide_value(c, op, fr_argument(body, 0),
               index_operands_fit(c, op, 3) && fits(c, fr_facts_at(c->a, op)->increment));
  for (size_t i = 0; i < fr_result_count(op); i++) {
    if (!fr_is_unbound(fr_type(fr_result(op, i))))
      continue;
    bool is_narrow =
        operand_fits(c, op, i + 3) && yield_fits(c, op, 0, i) && value_fits(c, fr_result(op, i));
    decide(c, op, fr_argument(body, i + 1).ptr, is_narrow);
    decide(c, op, fr_result(op, i).ptr, is_narrow);
  }
}

static bool may_be_narrow(const chooser *c, MlirOperation op, size_t result) {
  if (fr_op_is(op, "scf.if"))
    return yield_fits(c, op, 0, result) && yield_fits(c, op, 1, result);
  if (fr_op_is(op, "arith.shli") || fr_op_is(op, "arith.shrsi") || fr_op_is(op, "arith.shrui"))
    if (fr_operand_range(c->a, op, 1).most >= c->bits)
      return false;
  // What a callee returns, or a loop without a count, is not followed.
  if (fr_callee_name(op) || mlirOperationGetNumRegions(op))
    return false;
  return !fr_is_pointwise(op) || index_operands_fit(c, op, fr_operand_count(op));
}

static void decide_op(chooser *c, MlirOperation op) {
  fr_access access;
  if (fr_op_is(op, "scf.for")) {
    decide_for(c, op);
    return;
  }
  if (fr_is_kernel_loop(op)) {
    MlirBlock body = fr_body(op, 0);
    bool is_narrow = index_operands_fit(c, op, fr_argument_count(body));
    for (size_t i = 0; i < fr_argument_count(body); i++)
      if (fr_is_unbound(fr_type(fr_argument(body, i))))
        decide(c, op, fr_argument(body, i).ptr, is_narrow);
  } else if (fr_op_is(op, "arith.cmpi") && fr_is_unbound(fr_type(fr_operand(op, 0)))) {
    decide(c, op, op.ptr, index_operands_fit(c, op, 2));
  } else if (fr_match_access(op, &access) && fr_is_unbound(fr_type(access.offset))) {
    decide(c, op, op.ptr,
           operand_fits(c, op, access.first_index) && fits(c, fr_byte_range(c->a, op, &access)));
  }
  for (size_t i = 0; i < fr_result_count(op); i++)
    if (fr_is_unbound(fr_type(fr_result(op, i))))
      decide_value(c, op, fr_result(op, i), may_be_narrow(c, op, i));
}

// The caller's side of the rebind must be provable where it stands.
static bool every_caller_fits(const chooser *c, size_t parameter) {
  MlirType width = mlirIntegerTypeGet(c->a->context, c->bits);
  for (size_t s = 0; s < c->function->sites.count; s++) {
    MlirOperation site = c->function->sites.items[s];
    const fr_callee *caller = fr_function_around(&c->a->calls, site);
    if (!caller || !fr_operand_fits(c->a, caller, site, parameter, width))
      return false;
  }
  return true;
}

fr_choice fr_choose_widths(fr_analysis *a, const fr_callee *function, unsigned bits,
                           fr_map *narrow) {
  chooser c = {a, function, bits, narrow, {0}};
  MlirBlock body = fr_body(function->op, 0);
  fr_analyse(a, function);
  for (size_t i = 0; i < fr_argument_count(body); i++)
    if (fr_is_unbound(fr_type(fr_argument(body, i))))
      decide_value(&c, function->op, fr_argument(body, i), every_caller_fits(&c, i));
  fr_op_list ops = fr_collect_ops(a->arena, function->op, NULL);
  for (size_t i = 0; i < ops.count; i++)
    decide_op(&c, ops.items[i]);
  return c.choice;
}
