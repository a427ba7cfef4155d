// Swizzled matrices in shared memory.
#include "lib/targets/gpu/fragments.h"

enum { BANKS_BYTES = 128, WIDEST_ACCESS = 16 };

static int64_t log2_of(int64_t power) { return __builtin_ctzll((uint64_t)power); }

// What one row gives to a pass over the banks, when a warp reads a fragment.
static int64_t bytes_read_together(const fr_mma *mma, bool is_transposed) {
  if (mma->isa == FR_ISA_MFMA)
    return fr_fragment_run(mma->factors[FR_LHS]) * (int64_t)fr_dtype_size(mma->dtype);
  return is_transposed && mma->dtype == FR_FLOAT32 ? 2 * WIDEST_ACCESS : WIDEST_ACCESS;
}

fr_tile fr_plan_tile(const fr_mma *mma, int64_t lines, int64_t depth, bool is_transposed) {
  fr_tile tile = {.rows = is_transposed ? depth : lines,
                  .columns = is_transposed ? lines : depth,
                  .is_transposed = is_transposed};
  int64_t size = (int64_t)fr_dtype_size(mma->dtype), all_banks = BANKS_BYTES / size;
  int64_t unit = bytes_read_together(mma, is_transposed) / size;
  for (tile.panel = all_banks; tile.columns % tile.panel;)
    tile.panel /= 2;
  if (tile.panel > unit)
    tile.swizzle =
        (fr_swizzle){log2_of(tile.panel / unit), log2_of(unit), log2_of(all_banks / unit)};
  return tile;
}

MlirValue fr_emit_tile_memory(fr_builder *b, const fr_gpu *gpu, fr_dtype dtype, int64_t count) {
  MlirAttribute dynamic = gpu->shared_bytes > gpu->static_shared_bytes ? mlirUnitAttrGet(b->context)
                                                                       : mlirAttributeGetNull();
  return fr_emit_with(b, "kernel.shared", fr_flat_buffer_type(b->context, dtype, count),
                      FR_NO_VALUES, FR_ATTRS({"dynamic", dynamic}));
}

fr_spot fr_spot_plus(fr_spot spot, int64_t rows, int64_t columns) {
  spot.plus.row += (int32_t)rows;
  spot.plus.column += (int32_t)columns;
  return spot;
}

static MlirValue unswizzled(fr_builder *b, const fr_tile *tile, MlirValue row, MlirValue column) {
  if (tile->panel < tile->columns) {
    MlirValue panels = fr_index_scale(b, fr_over(b, column, tile->panel), tile->rows);
    row = fr_index_add(b, row, panels);
    column = fr_modulo(b, column, tile->panel);
  }
  return fr_index_add(b, fr_index_scale(b, row, tile->panel), column);
}

MlirValue fr_tile_offset(fr_builder *b, const fr_tile *tile, fr_spot spot) {
  int64_t known = (spot.plus.row + spot.plus.column / tile->panel * tile->rows) * tile->panel +
                  spot.plus.column % tile->panel;
  MlirValue offset = unswizzled(b, tile, spot.row, spot.column);
  fr_swizzle swizzle = tile->swizzle;
  if (swizzle.bits) {
    // The swizzle repeats, so a few swizzled offsets serve for a whole tile.
    int64_t within = known % ((int64_t)1 << (swizzle.base + swizzle.shift + swizzle.bits));
    MlirValue plain = fr_plus(b, offset, within);
    offset = fr_emit_with(b, "kernel.swizzle", fr_type(plain), FR_VALUES(plain),
                          FR_ATTRS({"layout", fr_swizzle_attr(b->context, swizzle)}));
    known -= within;
  }
  return fr_plus(b, tile->start.ptr ? fr_index_add(b, offset, tile->start) : offset, known);
}

static int64_t lane_count(MlirType type) {
  return mlirTypeIsAVector(type) ? mlirShapedTypeGetDimSize(type, 0) : 1;
}

// How many of the lanes stay side by side.
static int64_t piece_of(const fr_tile *tile, MlirType type) {
  int64_t lanes = lane_count(type), unit = (int64_t)1 << tile->swizzle.base;
  return tile->swizzle.bits && unit < lanes ? unit : lanes;
}

void fr_store_in_tile(fr_builder *b, const fr_tile *tile, fr_spot spot, MlirValue value) {
  int64_t lanes = lane_count(fr_type(value));
  if (piece_of(tile, fr_type(value)) == lanes) {
    fr_store_aligned(b, value, tile->memory, fr_tile_offset(b, tile, spot));
    return;
  }
  fr_store_in_tile(b, tile, spot, fr_half_of(b, value, false));
  fr_store_in_tile(b, tile, fr_spot_plus(spot, 0, lanes / 2), fr_half_of(b, value, true));
}

MlirValue fr_load_from_tile(fr_builder *b, const fr_tile *tile, fr_spot spot, MlirType type) {
  int64_t lanes = lane_count(type), picks[WIDEST_ACCESS];
  if (piece_of(tile, type) == lanes)
    return fr_load_aligned(b, type, tile->memory, fr_tile_offset(b, tile, spot));
  MlirType half = fr_lanes_type(fr_element_type(type), (unsigned)lanes / 2);
  MlirValue lower = fr_load_from_tile(b, tile, spot, half);
  MlirValue upper = fr_load_from_tile(b, tile, fr_spot_plus(spot, 0, lanes / 2), half);
  for (int64_t i = 0; i < lanes; i++)
    picks[i] = i;
  return fr_shuffle_lanes(b, lower, upper, picks, (unsigned)lanes);
}
