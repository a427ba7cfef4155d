// A softmax reduction as three plain ones, for a target that has no schedule of its own for it.
#include "lib/passes/kernel/launches.h"

#include <math.h>

// A copy of the loop whose builder is before its yield.
static fr_builder copy_as(fr_arena *arena, fr_builder *b, MlirOperation reduce, const char *kind) {
  MlirOperation copy = fr_clone_mapped(b, arena, &(fr_map){0}, reduce);
  fr_set_attr(copy, "kind", fr_string_attr(b->context, kind));
  fr_set_attr(copy, "or_zero", mlirAttributeGetNull());
  return fr_builder_before(mlirBlockGetTerminator(fr_body(copy, 0)));
}

static MlirValue yield_instead(fr_builder *body, MlirValue value) {
  mlirOperationSetOperands(body->before, 1, &value);
  return fr_result(mlirOperationGetParentOperation(body->before), 0);
}

static MlirValue weight_in(fr_builder *body, MlirValue shift) {
  return fr_unary(body, "math.exp",
                  fr_binary(body, "arith.subf", fr_operand(body->before, 0), shift));
}

MlirValue fr_softmax_shift(fr_builder *b, MlirValue peak) {
  MlirValue is_lowest = fr_cmpf(b, FR_FEQ, peak, fr_const_float(b, fr_type(peak), -INFINITY));
  return fr_select(b, is_lowest, fr_const_float(b, fr_type(peak), 0), peak);
}

MlirValue fr_softmax_divisor(fr_builder *b, MlirOperation reduce, MlirValue total,
                             MlirValue count) {
  MlirType type = fr_type(total);
  MlirValue gives_zero = fr_get_attr(reduce, "or_zero").ptr
                             ? fr_cmpf(b, FR_FEQ, total, fr_const_float(b, type, 0))
                             : fr_cmpi(b, FR_SLE, count, fr_const_int(b, fr_type(count), 0));
  return fr_select(b, gives_zero, fr_const_float(b, type, 1), total);
}

static void expand(fr_arena *arena, MlirOperation reduce) {
  if (fr_reduction_of(reduce)->combine != FR_COMBINE_SOFTMAX)
    return;
  fr_builder b = fr_builder_before(reduce);
  fr_builder body = copy_as(arena, &b, reduce, "max");
  MlirValue shift = fr_softmax_shift(&b, yield_instead(&body, fr_operand(body.before, 0)));
  body = copy_as(arena, &b, reduce, "add");
  MlirValue total = yield_instead(&body, weight_in(&body, shift));
  body = copy_as(arena, &b, reduce, "add");
  MlirValue weight = weight_in(&body, shift);
  MlirValue sum =
      yield_instead(&body, fr_binary(&body, "arith.mulf", weight, fr_operand(body.before, 1)));
  MlirValue count = fr_const_index(&b, 1);
  for (size_t i = 0; i < fr_operand_count(reduce); i++)
    count = fr_index_min(&b, count, fr_to_index(&b, fr_operand(reduce, i)));
  MlirValue divisor = fr_softmax_divisor(&b, reduce, total, count);
  fr_replace(&b, reduce, FR_VALUES(fr_binary(&b, "arith.divf", sum, divisor)));
}

void fr_expand_softmax_sums(fr_arena *arena, MlirOperation root) {
  fr_op_list loops = fr_collect_ops(arena, root, "kernel.reduce");
  for (size_t i = loops.count; i-- > 0;)
    expand(arena, loops.items[i]);
  if (fr_op_is(root, "kernel.reduce"))
    expand(arena, root);
}
