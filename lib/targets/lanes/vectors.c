// Builders for the vector dialect.
#include "lib/targets/lanes/lanes.h"

enum { MAX_LANES = 128 };

MlirType fr_lanes_type(MlirType element, unsigned lanes) {
  return lanes == 1 ? element : mlirVectorTypeGet(1, (int64_t[]){lanes}, element);
}

static unsigned lanes_in(MlirValue vector) {
  return (unsigned)mlirShapedTypeGetDimSize(fr_type(vector), 0);
}

MlirValue fr_splat(fr_builder *b, MlirValue scalar, unsigned lanes) {
  if (lanes == 1)
    return scalar;
  MlirType type = fr_lanes_type(fr_type(scalar), lanes);
  MlirOperation definer = fr_definer(scalar);
  if (!fr_op_is(definer, "arith.constant"))
    return fr_emit(b, "vector.broadcast", type, FR_VALUES(scalar));
  MlirAttribute value = mlirDenseElementsAttrSplatGet(type, fr_get_attr(definer, "value"));
  return fr_emit_with(b, "arith.constant", type, FR_NO_VALUES, FR_ATTRS({"value", value}));
}

MlirValue fr_lane_numbers(fr_builder *b, MlirType element, unsigned lanes) {
  MlirAttribute numbers[MAX_LANES];
  for (unsigned i = 0; i < lanes; i++)
    numbers[i] = mlirIntegerAttrGet(element, i);
  MlirType type = fr_lanes_type(element, lanes);
  return fr_emit_with(b, "arith.constant", type, FR_NO_VALUES,
                      FR_ATTRS({"value", mlirDenseElementsAttrGet(type, lanes, numbers)}));
}

MlirValue fr_both(fr_builder *b, MlirValue x, MlirValue y) {
  return !x.ptr ? y : !y.ptr ? x : fr_binary(b, "arith.andi", x, y);
}

MlirValue fr_as_i64(fr_builder *b, MlirValue index) {
  return fr_rebind(b, index, fr_type_like(fr_type(index), mlirIntegerTypeGet(b->context, 64)));
}

MlirValue fr_first_lanes(fr_builder *b, MlirValue count, unsigned lanes) {
  MlirType i32 = mlirIntegerTypeGet(b->context, 32);
  count = fr_index_min(b, count, fr_const_index(b, lanes));
  MlirValue narrow = fr_emit(b, "arith.trunci", i32, FR_VALUES(fr_as_i64(b, count)));
  MlirValue limit = fr_splat(b, narrow, lanes);
  return fr_cmpi(b, FR_SLT, fr_lane_numbers(b, i32, lanes), limit);
}

MlirValue fr_shuffle_lanes(fr_builder *b, MlirValue x, MlirValue y, const int64_t *picks,
                           unsigned count) {
  MlirType type = mlirVectorTypeGet(1, (int64_t[]){count}, fr_element_type(fr_type(x)));
  return fr_emit_with(b, "vector.shuffle", type, FR_VALUES(x, y),
                      FR_ATTRS({"mask", mlirDenseI64ArrayGet(b->context, count, picks)}));
}

MlirValue fr_half_of(fr_builder *b, MlirValue vector, bool upper) {
  int64_t picks[MAX_LANES / 2];
  unsigned half = lanes_in(vector) / 2;
  for (unsigned i = 0; i < half; i++)
    picks[i] = i + (upper ? half : 0);
  return fr_shuffle_lanes(b, vector, vector, picks, half);
}

MlirValue fr_lane_at(fr_builder *b, MlirValue vector, int64_t lane) {
  MlirAttribute position = mlirDenseI64ArrayGet(b->context, 1, &lane);
  return fr_emit_with(b, "vector.extract", fr_element_type(fr_type(vector)), FR_VALUES(vector),
                      FR_ATTRS({"static_position", position}));
}

MlirValue fr_across_lanes(fr_builder *b, const char *kind, MlirValue vector) {
  MlirAttribute attr =
      mlirAttributeParseGet(b->context, fr_str(fr_format(b->context, "#vector.kind<%s>", kind)));
  return fr_emit_with(b, "vector.reduction", fr_element_type(fr_type(vector)), FR_VALUES(vector),
                      FR_ATTRS({"kind", attr}));
}

// Swaps the off-diagonal blocks of each square, for squares of 2, 4, 8... on a side.
void fr_transpose_vectors(fr_builder *b, MlirValue *rows, unsigned count) {
  for (unsigned block = 1; block < count; block *= 2) {
    int64_t upper[MAX_LANES], lower[MAX_LANES];
    for (unsigned lane = 0; lane < count; lane++) {
      upper[lane] = lane & block ? count + lane - block : lane;
      lower[lane] = lane & block ? count + lane : lane + block;
    }
    for (unsigned row = 0; row < count; row++) {
      if (row & block)
        continue;
      MlirValue x = rows[row], y = rows[row + block];
      rows[row] = fr_shuffle_lanes(b, x, y, upper, count);
      rows[row + block] = fr_shuffle_lanes(b, x, y, lower, count);
    }
  }
}
