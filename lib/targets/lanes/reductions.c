// The partial results of reductions: starting, adding to and merging them.
#include "lib/targets/lanes/lanes.h"

#include <math.h>

static bool is_float(MlirType type) { return mlirTypeIsAFloat(fr_element_type(type)); }

static MlirValue identity(fr_builder *b, const fr_reduce_kind *kind, MlirType type) {
  bool is_max = kind->combine == FR_COMBINE_MAX, is_extreme = kind->combine >= FR_COMBINE_MAX;
  int one = kind->combine == FR_COMBINE_MUL;
  if (is_float(type))
    return fr_const_float(b, type, !is_extreme ? (double)one : is_max ? -INFINITY : INFINITY);
  if (!is_extreme)
    return fr_const_int(b, type, one);
  uint64_t least =
      kind->is_unsigned ? 0 : UINT64_MAX << (mlirIntegerTypeGetWidth(fr_element_type(type)) - 1);
  return fr_const_int(b, type, (int64_t)(is_max ? least : ~least));
}

fr_partial fr_empty_partial(fr_builder *b, MlirOperation reduce, unsigned lanes) {
  const fr_reduce_kind *kind = fr_reduction_of(reduce);
  fr_partial empty = {{identity(b, kind, fr_lanes_type(fr_type(fr_reduced_value(reduce)), lanes))}};
  if (kind->gives_position)
    empty.parts[1] = fr_const_int(b, fr_lanes_type(mlirIntegerTypeGet(b->context, 64), lanes), 0);
  return empty;
}

fr_carried fr_carry_partial(MlirOperation reduce, fr_partial *partial) {
  return (fr_carried){partial->parts, fr_reduction_of(reduce)->gives_position ? 2 : 1};
}

// Whether `x` is strictly further than `y`. NaN is furthest in either direction.
static MlirValue beats(fr_builder *b, const fr_reduce_kind *kind, MlirValue x, MlirValue y) {
  bool is_max = kind->combine == FR_COMBINE_MAX;
  if (!is_float(fr_type(x)))
    return fr_cmpi(b, kind->is_unsigned ? FR_UGT : FR_SGT, is_max ? x : y, is_max ? y : x);
  MlirValue within = fr_cmpf(b, is_max ? FR_FLE : FR_FGE, x, y);
  MlirValue is_stuck = fr_cmpf(b, FR_UNORDERED, y, y);
  MlirValue loses = fr_binary(b, "arith.ori", within, is_stuck);
  return fr_binary(b, "arith.xori", loses, fr_const_int(b, fr_type(loses), 1));
}

static MlirValue combine(fr_builder *b, const fr_reduce_kind *kind, MlirValue x, MlirValue y) {
  bool is_max = kind->combine == FR_COMBINE_MAX;
  if (!is_float(fr_type(x))) {
    static const char *const names[][2] = {[FR_COMBINE_ADD] = {"arith.addi", "arith.addi"},
                                           [FR_COMBINE_MUL] = {"arith.muli", "arith.muli"},
                                           [FR_COMBINE_MAX] = {"arith.maxsi", "arith.maxui"},
                                           [FR_COMBINE_MIN] = {"arith.minsi", "arith.minui"}};
    return fr_binary(b, names[kind->combine][kind->is_unsigned], x, y);
  }
  if (kind->combine == FR_COMBINE_MUL)
    return fr_binary(b, "arith.mulf", x, y);
  if (kind->combine == FR_COMBINE_ADD)
    return fr_binary(b, "arith.addf", x, y);
  // This shape is one instruction, which passes on a NaN in `y`; arith.maximumf is six on x86.
  MlirValue further = fr_select(b, fr_cmpf(b, is_max ? FR_FGT : FR_FLT, x, y), x, y);
  return fr_select(b, fr_cmpf(b, FR_UNORDERED, x, x), x, further);
}

fr_partial fr_choose_partial(fr_builder *b, MlirValue condition, fr_partial x, fr_partial y) {
  for (size_t i = 0; i < 2 && x.parts[i].ptr; i++)
    x.parts[i] = fr_select(b, condition, x.parts[i], y.parts[i]);
  return x;
}

fr_partial fr_merge_partials(fr_builder *b, MlirOperation reduce, fr_partial x, fr_partial y) {
  const fr_reduce_kind *kind = fr_reduction_of(reduce);
  if (!kind->gives_position)
    return (fr_partial){{combine(b, kind, x.parts[0], y.parts[0])}};
  MlirValue x_wins = beats(b, kind, x.parts[0], y.parts[0]);
  MlirValue y_wins = beats(b, kind, y.parts[0], x.parts[0]);
  MlirValue is_earlier = fr_cmpi(b, FR_SLT, x.parts[1], y.parts[1]);
  return fr_choose_partial(
      b, fr_select(b, fr_binary(b, "arith.ori", x_wins, y_wins), x_wins, is_earlier), x, y);
}

fr_partial fr_narrow_partial(fr_builder *b, MlirOperation reduce, fr_partial partial,
                             unsigned lanes, unsigned wanted) {
  for (; lanes > wanted; lanes /= 2) {
    fr_partial halves[2] = {0};
    for (size_t i = 0; i < 2 && partial.parts[i].ptr; i++)
      for (size_t upper = 0; upper < 2; upper++) {
        MlirValue half = fr_half_of(b, partial.parts[i], upper);
        halves[upper].parts[i] = lanes == 2 ? fr_lane_at(b, half, 0) : half;
      }
    partial = fr_merge_partials(b, reduce, halves[0], halves[1]);
  }
  return partial;
}

static MlirValue emit_position(fr_emitter *e, MlirOperation reduce) {
  MlirBlock body = fr_body(reduce, 0);
  fr_lanes position = {.first = fr_const_index(&e->b, 0)};
  for (size_t i = 0; i < fr_argument_count(body); i++) {
    MlirValue before =
        fr_index_mul(&e->b, position.first, fr_uniform_index(e, fr_operand(reduce, i)));
    position = fr_lanes_of(e, fr_argument(body, i));
    position.first = fr_index_add(&e->b, before, position.first);
  }
  return fr_as_i64(&e->b, fr_spread(e, position));
}

fr_partial fr_emit_reduce_step(fr_emitter *e, MlirOperation reduce, fr_partial partial) {
  const fr_reduce_kind *kind = fr_reduction_of(reduce);
  MlirValue reduced = fr_reduced_value(reduce);
  MlirOperation product = fr_definer(reduced);
  fr_emit_block(e, fr_body(reduce, 0));
  if (kind->combine == FR_COMBINE_ADD && fr_op_is(product, "arith.mulf")) {
    MlirValue x = fr_in_all_lanes(e, fr_operand(product, 0));
    MlirValue y = fr_in_all_lanes(e, fr_operand(product, 1));
    return (fr_partial){
        {fr_emit(&e->b, "math.fma", fr_type(x), FR_VALUES(x, y, partial.parts[0]))}};
  }
  MlirValue value = fr_in_all_lanes(e, reduced);
  if (!kind->gives_position)
    return (fr_partial){{combine(&e->b, kind, partial.parts[0], value)}};
  fr_partial own = {{value, emit_position(e, reduce)}};
  return fr_choose_partial(&e->b, beats(&e->b, kind, value, partial.parts[0]), own, partial);
}

void fr_bind_reduced(fr_emitter *e, MlirOperation reduce, fr_partial partial) {
  fr_bind_all_lanes(e, fr_result(reduce, 0),
                    partial.parts[fr_reduction_of(reduce)->gives_position]);
}
