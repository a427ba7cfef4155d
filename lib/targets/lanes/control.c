// Branches and counted loops for all lanes at once. A branch masks the lanes that do not take it.
#include "lib/targets/lanes/lanes.h"

static void yield_in_lanes(fr_emitter *body, MlirBlock original) {
  MlirOperation yield = mlirBlockGetTerminator(original);
  MlirValue *values = FR_NEW(body->arena, MlirValue, fr_operand_count(yield));
  for (size_t i = 0; i < fr_operand_count(yield); i++)
    values[i] = fr_in_all_lanes(body, fr_operand(yield, i));
  fr_yield(&body->b, (fr_values){values, fr_operand_count(yield)});
}

static MlirValue zero_of(fr_builder *b, MlirType type) {
  return mlirTypeIsAFloat(fr_element_type(type)) ? fr_const_float(b, type, 0)
                                                 : fr_const_int(b, type, 0);
}

// It is skipped if no lane takes it, which makes it safe to run once what all lanes share.
static MlirOperation emit_arm(fr_emitter *e, MlirOperation op, size_t arm, MlirValue taken) {
  fr_builder *b = &e->b;
  size_t count = fr_result_count(op);
  MlirType *types = FR_NEW(e->arena, MlirType, count);
  MlirValue *zeros = FR_NEW(e->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++) {
    types[i] = fr_lanes_type(fr_type(fr_result(op, i)), e->lanes);
    zeros[i] = zero_of(b, types[i]);
  }
  bool varies = mlirTypeIsAVector(fr_type(taken));
  MlirValue mask = varies ? fr_both(b, taken, e->mask) : e->mask;
  fr_branch branch =
      fr_if_else(b, varies ? fr_across_lanes(b, "or", mask) : taken, (fr_types){types, count});
  fr_emitter *body = fr_nested_emitter(e, branch.then);
  body->mask = mask;
  fr_emit_block(body, fr_body(op, arm));
  yield_in_lanes(body, fr_body(op, arm));
  fr_yield(&branch.otherwise, (fr_values){zeros, count});
  return branch.op;
}

static void emit_if(fr_emitter *e, MlirOperation op) {
  fr_builder *b = &e->b;
  fr_lanes condition = fr_lanes_of(e, fr_operand(op, 0));
  MlirValue holds = condition.vector.ptr ? condition.vector : condition.first;
  MlirOperation then = emit_arm(e, op, 0, holds);
  if (!fr_body(op, 1).ptr)
    return;
  MlirValue fails = fr_binary(b, "arith.xori", holds, fr_const_int(b, fr_type(holds), 1));
  MlirOperation otherwise = emit_arm(e, op, 1, fails);
  for (size_t i = 0; i < fr_result_count(op); i++)
    fr_bind_all_lanes(e, fr_result(op, i),
                      fr_select(b, holds, fr_result(then, i), fr_result(otherwise, i)));
}

// Its bounds are the same in all lanes.
static void emit_for(fr_emitter *e, MlirOperation op) {
  size_t count = fr_result_count(op);
  MlirValue bounds[3], *initial = FR_NEW(e->arena, MlirValue, count);
  for (size_t i = 0; i < 3; i++)
    bounds[i] = fr_uniform_index(e, fr_operand(op, i));
  for (size_t i = 0; i < count; i++)
    initial[i] = fr_in_all_lanes(e, fr_operand(op, 3 + i));
  fr_loop loop = fr_for(&e->b, bounds[0], bounds[1], bounds[2], (fr_values){initial, count});
  fr_emitter *body = fr_nested_emitter(e, loop.body);
  MlirBlock original = fr_body(op, 0);
  fr_bind_uniform(body, fr_argument(original, 0), loop.index);
  for (size_t i = 0; i < count; i++) {
    fr_bind_all_lanes(body, fr_argument(original, 1 + i), fr_loop_carried(&loop, i));
    fr_bind_all_lanes(e, fr_result(op, i), fr_result(loop.op, i));
  }
  fr_emit_block(body, original);
  yield_in_lanes(body, original);
}

bool fr_emit_control_in_lanes(fr_emitter *e, MlirOperation op) {
  bool is_branch = fr_op_is(op, "scf.if");
  if (e->lanes == 1 || (!is_branch && !fr_op_is(op, "scf.for")))
    return false;
  (is_branch ? emit_if : emit_for)(e, op);
  return true;
}
