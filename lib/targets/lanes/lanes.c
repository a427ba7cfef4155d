// Values that are equal in all lanes stay scalar, and indices that step evenly stay a start and a
// stride, so that a load can tell a broadcast, a plain vector and a gather apart.
#include "lib/targets/lanes/lanes.h"
#include "dialects/kernel/language.h"

#include <string.h>

fr_emitter *fr_nested_emitter(fr_emitter *outer, fr_builder b) {
  fr_emitter *e = fr_arena_copy(outer->arena, outer, sizeof *outer);
  e->b = b;
  e->outer = outer;
  e->values = (fr_map){0};
  return e;
}

void fr_bind(fr_emitter *e, MlirValue original, fr_lanes value) {
  fr_map_put(e->arena, &e->values, original.ptr, fr_arena_copy(e->arena, &value, sizeof value));
}

void fr_bind_uniform(fr_emitter *e, MlirValue original, MlirValue value) {
  fr_bind(e, original, (fr_lanes){.first = value});
}

void fr_bind_all_lanes(fr_emitter *e, MlirValue original, MlirValue value) {
  fr_bind(e, original, e->lanes == 1 ? (fr_lanes){.first = value} : (fr_lanes){.vector = value});
}

void fr_bind_positions(fr_emitter *e, MlirValue counter, MlirValue first, unsigned lanes) {
  fr_lanes positions = {.first = first};
  if (lanes > 1) {
    e->lanes = lanes;
    positions.stride = fr_const_index(&e->b, 1);
  }
  if (counter.ptr)
    fr_bind(e, counter, positions);
}

static const fr_lanes *find(const fr_emitter *e, MlirValue original) {
  const fr_lanes *found = NULL;
  for (; e && !found; e = e->outer)
    found = fr_map_get(&e->values, original.ptr);
  return found;
}

fr_lanes fr_lanes_of(fr_emitter *e, MlirValue original) {
  if (!find(e, original))
    fr_emit_op(e, fr_definer(original));
  return *find(e, original);
}

static bool is_uniform(fr_lanes value) { return value.first.ptr && !value.stride.ptr; }

MlirValue fr_uniform_index(fr_emitter *e, MlirValue original) {
  return fr_to_index(&e->b, fr_lanes_of(e, original).first);
}

MlirValue fr_spread(fr_emitter *e, fr_lanes value) {
  if (value.vector.ptr)
    return value.vector;
  fr_builder *b = &e->b;
  MlirValue start = fr_splat(b, value.first, e->lanes);
  if (!value.stride.ptr)
    return start;
  MlirValue steps = fr_lane_numbers(b, fr_type(value.first), e->lanes);
  int64_t stride;
  if (!fr_match_int(value.stride, &stride) || stride != 1)
    steps = fr_binary(b, "arith.muli", steps, fr_splat(b, value.stride, e->lanes));
  return fr_binary(b, "arith.addi", start, steps);
}

// Narrowings that the user wrote were checked before; lanes that are not in use may hold anything.
static MlirValue with_original_type(fr_builder *b, MlirValue value, MlirValue original) {
  MlirType element = fr_type(original), type = fr_type(value);
  if (mlirTypeEqual(type, element))
    return value;
  MlirType wanted = mlirTypeIsAVector(element) ? element : fr_type_like(type, element);
  if (mlirTypeIsAInteger(element) && mlirIntegerTypeIsSignless(element) &&
      fr_is_narrowing(type, wanted))
    return fr_emit(b, "arith.trunci", wanted, FR_VALUES(fr_as_i64(b, value)));
  return fr_rebind(b, value, wanted);
}

MlirValue fr_in_all_lanes(fr_emitter *e, MlirValue original) {
  fr_lanes value = fr_lanes_of(e, original);
  if (is_uniform(value))
    return fr_splat(&e->b, with_original_type(&e->b, value.first, original), e->lanes);
  return with_original_type(&e->b, fr_spread(e, value), original);
}

static fr_lanes as_index(fr_emitter *e, MlirValue original) {
  fr_lanes value = fr_lanes_of(e, original);
  MlirValue *held = value.vector.ptr ? &value.vector : &value.first;
  if (!fr_is_buffer(fr_type(*held)))
    *held = fr_to_index(&e->b, *held);
  return value;
}

static fr_lanes emit_index_arithmetic(fr_emitter *e, MlirOperation op) {
  fr_builder *b = &e->b;
  fr_lanes x = as_index(e, fr_operand(op, 0));
  fr_lanes y = as_index(e, fr_operand(op, 1));
  bool is_product = fr_op_is(op, "arith.muli");
  if (x.vector.ptr || y.vector.ptr || (is_product && x.stride.ptr && y.stride.ptr)) {
    MlirValue spread = fr_spread(e, x);
    return (fr_lanes){.vector = fr_binary(b, fr_op_name(op), spread, fr_spread(e, y))};
  }
  if (is_product) {
    fr_lanes product = {.first = fr_index_mul(b, x.first, y.first)};
    if (x.stride.ptr || y.stride.ptr)
      product.stride =
          x.stride.ptr ? fr_index_mul(b, x.stride, y.first) : fr_index_mul(b, x.first, y.stride);
    return product;
  }
  MlirValue (*combine)(fr_builder *, MlirValue, MlirValue) =
      fr_op_is(op, "arith.addi") ? fr_index_add : fr_index_sub;
  fr_lanes sum = {.first = combine(b, x.first, y.first), .stride = x.stride};
  if (y.stride.ptr)
    sum.stride = combine(b, x.stride.ptr ? x.stride : fr_const_index(b, 0), y.stride);
  return sum;
}

static bool is_integer_division(MlirOperation op) {
  const char *name = fr_op_name(op);
  return (strstr(name, "div") || strstr(name, "rem")) && name[strlen(name) - 1] == 'i';
}

static void emit_pointwise(fr_emitter *e, MlirOperation op) {
  size_t count = fr_operand_count(op), results = fr_result_count(op);
  MlirValue *operands = FR_NEW(e->arena, MlirValue, count);
  MlirType *types = FR_NEW(e->arena, MlirType, results);
  for (size_t i = 0; i < count; i++)
    operands[i] = fr_in_all_lanes(e, fr_operand(op, i));
  if (e->mask.ptr && is_integer_division(op) && !is_uniform(fr_lanes_of(e, fr_operand(op, 1))))
    operands[1] =
        fr_select(&e->b, e->mask, operands[1], fr_const_int(&e->b, fr_type(operands[1]), 1));
  for (size_t i = 0; i < results; i++)
    types[i] = fr_lanes_type(fr_type(fr_result(op, i)), e->lanes);
  MlirOperation copy = fr_create(&e->b, fr_op_name(op),
                                 (fr_op_spec){.operands = {operands, count},
                                              .results = {types, results},
                                              .attrs = fr_attrs_of(e->arena, op)});
  for (size_t i = 0; i < results; i++)
    fr_bind_all_lanes(e, fr_result(op, i), fr_result(copy, i));
}

static MlirOperation copy_scalar_op(fr_emitter *e, MlirOperation op) {
  size_t count = fr_operand_count(op);
  MlirValue *operands = FR_NEW(e->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    operands[i] =
        with_original_type(&e->b, fr_lanes_of(e, fr_operand(op, i)).first, fr_operand(op, i));
  fr_op_spec spec = {.operands = {operands, count},
                     .results = fr_result_types_of(e->arena, op),
                     .attrs = fr_attrs_of(e->arena, op),
                     .regions = (size_t)mlirOperationGetNumRegions(op)};
  MlirOperation copy = fr_create(&e->b, fr_op_name(op), spec);
  for (size_t i = 0; i < spec.results.count; i++)
    fr_bind_uniform(e, fr_result(op, i), fr_result(copy, i));

  for (size_t r = 0; r < spec.regions; r++) {
    MlirBlock block = fr_body(op, r);
    if (!block.ptr)
      continue;
    fr_emitter *inner = fr_nested_emitter(e, fr_builder_in_new_block(&e->b, copy, r, FR_NO_TYPES));
    for (size_t i = 0; i < fr_argument_count(block); i++) {
      MlirValue argument = fr_argument(block, i);
      fr_bind_uniform(inner, argument,
                      mlirBlockAddArgument(inner->b.block, fr_type(argument), e->b.loc));
    }
    fr_emit_block(inner, block);
    if (mlirBlockGetTerminator(block).ptr)
      copy_scalar_op(inner, mlirBlockGetTerminator(block));
  }
  return copy;
}

static bool has_uniform_operands(fr_emitter *e, MlirOperation op) {
  bool uniform = true;
  for (size_t i = 0; i < fr_operand_count(op); i++)
    uniform &= is_uniform(fr_lanes_of(e, fr_operand(op, i)));
  return uniform;
}

static void emit_if_active(fr_emitter *e, MlirOperation op) {
  fr_emitter *then = fr_nested_emitter(e, fr_if(&e->b, e->active).then);
  then->active = (MlirValue){0};
  fr_emit_plainly(then, op);
  fr_yield(&then->b, FR_NO_VALUES);
}

void fr_emit_plainly(fr_emitter *e, MlirOperation op) {
  bool uniform = has_uniform_operands(e, op);
  if (fr_emit_control_in_lanes(e, op))
    return;
  fr_access access;
  if (fr_op_is(op, "kernel.rebind"))
    fr_bind(e, fr_result(op, 0), as_index(e, fr_operand(op, 0)));
  else if (fr_is_index_arithmetic(op))
    fr_bind(e, fr_result(op, 0), emit_index_arithmetic(e, op));
  else if (fr_match_access(op, &access))
    fr_emit_access(e, op, &access);
  else if (e->active.ptr && fr_op_is(op, "kernel.check"))
    emit_if_active(e, op);
  else if (e->active.ptr && fr_op_is(op, "kernel.atomic"))
    fr_bind_uniform(e, fr_result(op, 0), fr_run_only_if(copy_scalar_op(e, op), e->active));
  else if (fr_op_is(op, "kernel.reduce"))
    fr_bind_reduced(e, op, fr_emit_partial(e, op, NULL));
  else if (fr_op_is(op, "kernel.parallel"))
    fr_emit_parallel(e, op);
  else if (fr_op_is(op, "kernel.ordered"))
    fr_emit_ordered(e, op);
  else if (uniform)
    copy_scalar_op(e, op);
  else if (fr_op_is(op, "kernel.check"))
    fr_emit_lane_check(e, op);
  else
    emit_pointwise(e, op);
}

void fr_emit_op(fr_emitter *e, MlirOperation op) {
  MlirLocation outer = e->b.loc;
  e->b.loc = mlirOperationGetLocation(op);
  if (!e->intercept || !e->intercept(e, op))
    fr_emit_plainly(e, op);
  e->b.loc = outer;
}

void fr_emit_block(fr_emitter *e, MlirBlock block) {
  MlirOperation terminator = mlirBlockGetTerminator(block);
  FR_FOR_EACH_OP(op, block) {
    if (op.ptr != terminator.ptr && !(fr_result_count(op) && find(e, fr_result(op, 0))))
      fr_emit_op(e, op);
  }
}
