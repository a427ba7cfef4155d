// Fragments: reading them from tiles, multiplying them, and going on from their sums.
#include "lib/targets/gpu/fragments.h"

enum { MOST_ELEMENTS = 1 << FR_MOST_ELEMENT_BITS, MATRICES_AT_ONCE = 4, MATRIX_ROW_BITS = 3 };

static bool is_twice(fr_place x, fr_place y) {
  return x.row == 2 * y.row && x.column == 2 * y.column;
}

// Adds the steps for the bits of `lane`. Bits whose steps double are taken together.
static fr_spot add_steps(fr_builder *b, fr_spot spot, MlirValue lane, const fr_place *steps,
                         unsigned count) {
  for (unsigned first = 0, end; first < count; first = end) {
    for (end = first + 1; end < count && is_twice(steps[end], steps[end - 1]);)
      end++;
    MlirValue field = fr_modulo(b, fr_over(b, lane, 1 << first), 1 << (end - first));
    spot.row = fr_index_add(b, spot.row, fr_index_scale(b, field, steps[first].row));
    spot.column = fr_index_add(b, spot.column, fr_index_scale(b, field, steps[first].column));
  }
  return spot;
}

fr_spot fr_lane_spot(fr_builder *b, const fr_warp *warp, const fr_fragment *fragment,
                     fr_spot corner) {
  return add_steps(b, corner, warp->lane, fragment->lanes, fragment->lane_bits);
}

// From a line and a depth to a row and a column.
static fr_spot in_tile(const fr_tile *tile, fr_spot spot) {
  return tile->is_transposed ? (fr_spot){spot.column, spot.row, {spot.plus.column, spot.plus.row}}
                             : spot;
}

static MlirValue as_words(fr_builder *b, const fr_mma *mma, size_t side, MlirValue elements) {
  return fr_emit(b, "vector.bitcast", fr_factor_type(b->context, mma, side), FR_VALUES(elements));
}

static MlirValue load_by_elements(fr_builder *b, const fr_mma *mma, size_t side,
                                  const fr_tile *tile, fr_spot own) {
  const fr_fragment *fragment = mma->factors[side];
  int64_t count = fr_element_count(fragment);
  MlirType bits = mlirIntegerTypeGet(b->context, 8 * (unsigned)fr_dtype_size(mma->dtype));
  MlirType type = fr_lanes_type(bits, (unsigned)count);
  if (!tile->is_transposed && fr_fragment_run(fragment) == count)
    return as_words(b, mma, side, fr_load_from_tile(b, tile, own, type));
  MlirValue elements[MOST_ELEMENTS];
  for (int64_t i = 0; i < count; i++) {
    fr_place place = fr_element_place(fragment, i);
    fr_spot spot = in_tile(tile, fr_spot_plus(own, place.row, place.column));
    elements[i] = fr_load_from_tile(b, tile, spot, bits);
  }
  return as_words(b, mma, side,
                  fr_emit(b, "vector.from_elements", type, (fr_values){elements, (size_t)count}));
}

// Each word of a fragment is one of ldmatrix's matrices. A lane's low bits pick a row of it, and
// the others pick the word and then the fragment.
static void load_by_matrices(fr_builder *b, const fr_warp *warp, size_t side, const fr_tile *tile,
                             fr_spot corner, fr_carried out) {
  const fr_fragment *fragment = warp->mma->factors[side];
  fr_place steps[FR_MOST_LANE_BITS];
  unsigned bits = 0;
  for (; bits < MATRIX_ROW_BITS; bits++)
    steps[bits] = tile->is_transposed ? (fr_place){0, 1 << bits} : (fr_place){1 << bits, 0};
  for (unsigned i = warp->mma->dtype != FR_FLOAT32; i < fragment->element_bits; i++)
    steps[bits++] = fragment->elements[i];
  if (out.count > 1)
    steps[bits++] = (fr_place){(int32_t)warp->mma->lines[side], 0};
  MlirValue offset =
      fr_tile_offset(b, tile, in_tile(tile, add_steps(b, corner, warp->lane, steps, bits)));
  MlirType type = fr_lanes_type(mlirIntegerTypeGet(b->context, 32), 1U << (bits - MATRIX_ROW_BITS));
  MlirAttribute transposed =
      tile->is_transposed ? mlirUnitAttrGet(b->context) : mlirAttributeGetNull();
  MlirValue words = fr_emit_with(b, "kernel.load_matrices", type, FR_VALUES(tile->memory, offset),
                                 FR_ATTRS({"transposed", transposed}));
  for (size_t i = 0; i < out.count; i++)
    out.items[i] = out.count > 1 ? fr_half_of(b, words, i) : words;
}

void fr_load_fragments(fr_builder *b, const fr_warp *warp, size_t side, const fr_tile *tile,
                       fr_spot corner, size_t count, MlirValue *out) {
  const fr_mma *mma = warp->mma;
  // ldmatrix transposes only 16-bit elements.
  if (mma->isa != FR_ISA_MMA || (tile->is_transposed && mma->dtype == FR_FLOAT32)) {
    fr_spot own = fr_lane_spot(b, warp, mma->factors[side], corner);
    for (size_t i = 0; i < count; i++)
      out[i] =
          load_by_elements(b, mma, side, tile, fr_spot_plus(own, (int64_t)i * mma->lines[side], 0));
    return;
  }
  size_t words = (size_t)mlirShapedTypeGetDimSize(fr_factor_type(b->context, mma, side), 0);
  size_t together = count % 2 ? 1 : MATRICES_AT_ONCE / words;
  for (size_t i = 0; i < count; i += together)
    load_by_matrices(b, warp, side, tile, fr_spot_plus(corner, (int64_t)i * mma->lines[side], 0),
                     (fr_carried){out + i, together});
}

void fr_multiply_fragments(fr_builder *b, const fr_mma *mma, fr_values lhs, fr_values rhs,
                           MlirValue *sums) {
  fr_attrs layouts =
      FR_ATTRS({"element", mlirTypeAttrGet(fr_type_of_dtype(b->context, mma->dtype))},
               {"lhs", fr_fragment_attr(b->context, mma->factors[FR_LHS])},
               {"rhs", fr_fragment_attr(b->context, mma->factors[FR_RHS])},
               {"sums", fr_fragment_attr(b->context, mma->sums)});
  for (size_t i = 0; i < lhs.count; i++)
    for (size_t j = 0; j < rhs.count; j++, sums++)
      *sums = fr_emit_with(b, "kernel.mma", fr_type(*sums),
                           FR_VALUES(lhs.items[i], rhs.items[j], *sums), layouts);
}

void fr_update_sums(fr_emitter *e, const char *name, fr_values inputs, fr_carried sums,
                    fr_attrs attrs) {
  MlirValue *operands = FR_NEW(e->arena, MlirValue, inputs.count + sums.count);
  MlirType *types = FR_NEW(e->arena, MlirType, sums.count);
  for (size_t i = 0; i < inputs.count; i++)
    operands[i] = inputs.items[i];
  for (size_t i = 0; i < sums.count; i++)
    types[i] = fr_type(operands[inputs.count + i] = sums.items[i]);
  MlirOperation op = fr_create(&e->b, name,
                               (fr_op_spec){.operands = {operands, inputs.count + sums.count},
                                            .results = {types, sums.count},
                                            .attrs = attrs});
  for (size_t i = 0; i < sums.count; i++)
    sums.items[i] = fr_result(op, i);
}

// For half floats, a factor's layout is that of sums with the next fragment's appended.
MlirValue fr_sums_as_lhs(fr_builder *b, const fr_mma *mma, const MlirValue *sums) {
  int64_t count = fr_element_count(mma->factors[FR_LHS]), picks[MOST_ELEMENTS];
  for (int64_t i = 0; i < count; i++)
    picks[i] = i;
  MlirValue all = count > fr_element_count(mma->sums)
                      ? fr_shuffle_lanes(b, sums[0], sums[1], picks, (unsigned)count)
                      : sums[0];
  return as_words(b, mma, FR_LHS, fr_round_to_bits(b, all, mma->dtype));
}

MlirValue fr_round_to_bits(fr_builder *b, MlirValue value, fr_dtype dtype) {
  MlirType type = fr_type(value);
  MlirValue half = fr_emit(
      b, "arith.truncf", fr_type_like(type, fr_type_of_dtype(b->context, dtype)), FR_VALUES(value));
  return fr_emit(b, "arith.bitcast", fr_type_like(type, mlirIntegerTypeGet(b->context, 16)),
                 FR_VALUES(half));
}

MlirValue fr_across_row(fr_builder *b, const fr_mma *mma, const char *op, MlirValue value) {
  for (unsigned bit = 0; bit < mma->sums->lane_bits; bit++) {
    if (!mma->sums->lanes[bit].column)
      continue;
    MlirValue partner = fr_const_index(b, 1 << bit);
    value =
        fr_binary(b, op, value, fr_shuffle(b, 1 << mma->sums->lane_bits, "xor", value, partner));
  }
  return value;
}
