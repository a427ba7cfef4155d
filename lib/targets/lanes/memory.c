// Loads, stores and checks for all lanes at once.
#include "lib/targets/lanes/lanes.h"

static MlirValue all_masks(fr_emitter *e, MlirValue original) {
  fr_lanes own = original.ptr ? fr_lanes_of(e, original) : (fr_lanes){0};
  MlirValue shared = fr_both(&e->b, own.first, e->active);
  shared = shared.ptr ? fr_splat(&e->b, shared, e->lanes) : shared;
  return fr_both(&e->b, fr_both(&e->b, own.vector, shared), e->mask);
}

// Half floats travel as their bits, so that no library is needed to convert them.
static MlirType type_in_memory(fr_builder *b, MlirType type) {
  MlirType element = fr_element_type(type);
  bool is_half = mlirTypeIsAF16(element) || mlirTypeIsABF16(element);
  return is_half ? fr_type_like(type, mlirIntegerTypeGet(b->context, 16)) : type;
}

MlirValue fr_bitcast(fr_builder *b, MlirValue value, MlirType type) {
  return mlirTypeEqual(fr_type(value), type) ? value
                                             : fr_emit(b, "arith.bitcast", type, FR_VALUES(value));
}

MlirValue fr_load_lanes(fr_builder *b, MlirType type, MlirValue buffer, MlirValue offset,
                        MlirValue mask) {
  return fr_bitcast(b, fr_kernel_load(b, type_in_memory(b, type), buffer, offset, mask), type);
}

// One value for all lanes. It is not read if no lane wants it.
static MlirValue load_uniform(fr_emitter *e, MlirType type, MlirValue buffer, MlirValue offset,
                              MlirValue original_mask) {
  MlirValue mask = original_mask.ptr ? fr_lanes_of(e, original_mask).first : original_mask;
  mask = fr_both(&e->b, mask, e->active);
  return fr_load_lanes(&e->b, type, buffer, fr_to_index(&e->b, offset), mask);
}

// A half float that all lanes share becomes its bits before it is repeated.
MlirValue fr_stored_bits(fr_emitter *e, MlirValue original) {
  MlirType type = type_in_memory(&e->b, fr_type(original));
  if (mlirTypeEqual(type, fr_type(original)))
    return fr_in_all_lanes(e, original);
  fr_lanes half = fr_lanes_of(e, original);
  if (half.vector.ptr)
    return fr_bitcast(&e->b, half.vector, fr_lanes_type(type, e->lanes));
  return fr_splat(&e->b, fr_bitcast(&e->b, half.first, type), e->lanes);
}

void fr_emit_access(fr_emitter *e, MlirOperation op, const fr_access *access) {
  fr_builder *b = &e->b;
  MlirValue buffer = fr_lanes_of(e, access->buffer).first;
  fr_lanes position = fr_lanes_of(e, access->offset);
  if (!access->stored.ptr && !fr_result_count(op))
    return; // a prefetch in scalar code says nothing about the schedule's needs

  bool is_one_place = position.first.ptr && !position.stride.ptr;
  if (!access->stored.ptr && is_one_place &&
      !(access->mask.ptr && fr_lanes_of(e, access->mask).vector.ptr)) {
    MlirValue result = fr_result(op, 0);
    fr_bind_uniform(e, result,
                    load_uniform(e, fr_type(result), buffer, position.first, access->mask));
    return;
  }

  int64_t stride = 0;
  bool is_plain = e->lanes == 1 ||
                  (position.stride.ptr && fr_match_int(position.stride, &stride) && stride == 1);
  MlirValue offset = fr_to_index(b, is_plain ? position.first : fr_spread(e, position));
  MlirValue mask = all_masks(e, access->mask);
  if (access->stored.ptr) {
    fr_kernel_store(b, fr_stored_bits(e, access->stored), buffer, offset, mask);
    return;
  }
  MlirType type = fr_lanes_type(fr_type(fr_result(op, 0)), e->lanes);
  fr_bind_all_lanes(e, fr_result(op, 0), fr_load_lanes(b, type, buffer, offset, mask));
}

// Reports the values of the first lane that fails.
void fr_emit_lane_check(fr_emitter *e, MlirOperation op) {
  MlirValue holds = fr_in_all_lanes(e, fr_operand(op, 0));
  MlirValue fails = fr_binary(&e->b, "arith.xori", holds, fr_const_int(&e->b, fr_type(holds), 1));
  if (e->mask.ptr)
    fails = fr_binary(&e->b, "arith.andi", fails, e->mask);
  fr_branch branch = fr_if(&e->b, fr_across_lanes(&e->b, "or", fails));

  fr_emitter *failed = fr_nested_emitter(e, branch.then);
  fr_builder *b = &failed->b;
  MlirValue numbers = fr_lane_numbers(b, mlirIntegerTypeGet(b->context, 32), e->lanes);
  MlirValue candidates = fr_select(b, fails, numbers, fr_const_int(b, fr_type(numbers), e->lanes));
  MlirValue first = fr_splat(b, fr_across_lanes(b, "minsi", candidates), e->lanes);
  MlirValue is_first = fr_cmpi(b, FR_EQ, numbers, first);
  MlirValue operands[5] = {fr_const_bool(b, false)};
  for (size_t i = 1; i < fr_operand_count(op); i++) {
    fr_lanes shown = fr_lanes_of(failed, fr_operand(op, i));
    operands[i] = shown.first;
    if (shown.first.ptr && !shown.stride.ptr)
      continue;
    MlirValue all = fr_as_i64(b, fr_spread(failed, shown));
    MlirValue only = fr_select(b, is_first, all, fr_const_int(b, fr_type(all), 0));
    operands[i] = fr_across_lanes(b, "or", only);
  }
  fr_create(b, "kernel.check",
            (fr_op_spec){.operands = {operands, fr_operand_count(op)},
                         .attrs = fr_attrs_of(e->arena, op)});
  fr_yield(b, FR_NO_VALUES);
}
