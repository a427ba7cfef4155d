// Recognising attention, and its running softmax.
#include "lib/targets/lanes/attention.h"
#include "lib/passes/passes.h"

#include <math.h>

enum { WIDEST = 1024 };

static bool depends(fr_arena *arena, MlirValue value, MlirValue source, fr_map *seen) {
  MlirOperation op = fr_definer(value);
  if (value.ptr == source.ptr)
    return true;
  if (!op.ptr || fr_map_get(seen, op.ptr))
    return false;
  fr_map_put(arena, seen, op.ptr, op.ptr);
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (depends(arena, fr_operand(op, i), source, seen))
      return true;
  return fr_op_is(op, "kernel.reduce") && depends(arena, fr_reduced_value(op), source, seen);
}

bool fr_depends_on(fr_arena *arena, MlirValue value, MlirValue source) {
  return depends(arena, value, source, &(fr_map){0});
}

static bool only_computes(MlirOperation op) {
  const fr_op_def *def = fr_op_def_of(op);
  return !mlirOperationGetNumRegions(op) &&
         (!def || def->traits & (FR_PURE | FR_READS) || fr_op_is(op, "kernel.rebind"));
}

// False if the block has an effect before its first reduction, or a loop or branch after it.
static bool find_reduce(MlirBlock block, bool may_store_after, MlirOperation *found) {
  FR_FOR_EACH_OP(op, block) {
    if (!found->ptr && fr_op_is(op, "kernel.reduce") && fr_operand_count(op) == 1)
      *found = op;
    else if (found->ptr && may_store_after ? mlirOperationGetNumRegions(op) != 0
                                           : !only_computes(op))
      return false;
  }
  return true;
}

static bool has_width(MlirValue extent, int64_t *width) {
  return fr_match_index(extent, width) && *width > 0 && *width <= WIDEST;
}

static int64_t typical_extent(MlirOperation loop, size_t counter) {
  int64_t extent;
  return fr_match_index(fr_operand(loop, counter), &extent) ? extent : FR_TYPICAL_EXTENT;
}

static bool match_dot(fr_arena *arena, fr_attention *a) {
  MlirOperation product = fr_definer(fr_reduced_value(a->dot)), inner = {0};
  if (fr_reduction_of(a->dot)->combine != FR_COMBINE_ADD || !fr_op_is(product, "arith.mulf") ||
      !mlirTypeEqual(fr_type(fr_result(a->dot, 0)), fr_type(a->score)) ||
      !has_width(fr_operand(a->dot, 0), &a->depth) ||
      !find_reduce(fr_body(a->dot, 0), false, &inner) || inner.ptr ||
      fr_depends_on(arena, a->value, fr_result(a->dot, 0)))
    return false;
  size_t key = !fr_depends_on(arena, fr_operand(product, 0), a->key_counter);
  a->key_element = fr_operand(product, key);
  a->query_element = fr_operand(product, !key);
  if (fr_depends_on(arena, a->query_element, a->key_counter))
    return true;
  for (size_t i = 0; i < fr_operand_count(a->parallel); i++) {
    MlirValue counter = fr_argument(fr_body(a->parallel, 0), i);
    // Heads may share their keys too. The longest counter fills a tile best.
    if (!fr_depends_on(arena, a->key_element, counter) &&
        !fr_depends_on(arena, a->value, counter) &&
        (a->query == SIZE_MAX ||
         typical_extent(a->parallel, i) >= typical_extent(a->parallel, a->query)))
      a->query = i;
  }
  a->query = a->query == a->column ? SIZE_MAX : a->query;
  return true;
}

bool fr_match_attention(fr_arena *arena, const fr_cpu *cpu, MlirOperation parallel,
                        fr_attention *out) {
  fr_attention a = {.parallel = parallel, .query = SIZE_MAX};
  if (!fr_op_is(parallel, "kernel.parallel") ||
      !find_reduce(fr_body(parallel, 0), true, &a.reduce) || !a.reduce.ptr ||
      fr_reduction_of(a.reduce)->combine != FR_COMBINE_SOFTMAX ||
      fr_is_defined_inside(fr_operand(a.reduce, 0), parallel) ||
      !find_reduce(fr_body(a.reduce, 0), false, &a.dot))
    return false;
  a.score = fr_reduced_value(a.reduce);
  a.value = fr_operand(mlirBlockGetTerminator(fr_body(a.reduce, 0)), 1);
  a.key_counter = fr_argument(fr_body(a.reduce, 0), 0);
  if (cpu)
    a.lanes = cpu->vector_bytes / (unsigned)fr_dtype_size(fr_dtype_of_type(fr_type(a.score)));
  for (size_t i = 0; i < fr_operand_count(parallel); i++) {
    MlirValue counter = fr_argument(fr_body(parallel, 0), i);
    int64_t width;
    if (!isfinite(fr_estimate_body(arena, cpu, parallel, counter).cycles))
      return false;
    if (fr_depends_on(arena, a.score, counter) || !has_width(fr_operand(parallel, i), &width))
      continue;
    a.column = i;
    a.column_counter = counter;
    a.width = width;
  }
  bool matches = a.column_counter.ptr && (!a.dot.ptr || match_dot(arena, &a));
  *out = a;
  return matches;
}

fr_running_softmax fr_empty_softmax(fr_builder *b, MlirType type) {
  MlirValue peak = fr_const_float(b, type, -INFINITY);
  return (fr_running_softmax){peak, fr_const_float(b, type, 0)};
}

MlirValue fr_higher(fr_builder *b, MlirValue score, MlirValue peak) {
  return fr_select(b, fr_cmpf(b, FR_FGT, score, peak), score, peak);
}

MlirValue fr_weight_of(fr_builder *b, MlirValue score, MlirValue shift) {
  MlirValue difference = fr_binary(b, "arith.subf", score, shift);
  return fr_emit_with(b, "math.exp", fr_type(score), FR_VALUES(difference),
                      FR_ATTRS({FR_ATTR_NONPOSITIVE, mlirUnitAttrGet(b->context)}));
}

MlirValue fr_raise_peak(fr_builder *b, fr_running_softmax *state, MlirValue peak,
                        MlirValue *shift) {
  *shift = fr_softmax_shift(b, peak);
  MlirValue factor = fr_weight_of(b, state->peak, *shift);
  *state = (fr_running_softmax){peak, fr_binary(b, "arith.mulf", state->total, factor)};
  return factor;
}
