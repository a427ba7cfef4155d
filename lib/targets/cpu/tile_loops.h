// The inside of a tile's function.
#ifndef FERRULE_TARGETS_CPU_TILE_LOOPS_H
#define FERRULE_TARGETS_CPU_TILE_LOOPS_H

#include "lib/targets/cpu/tiles.h"

enum {
  FR_TILE_LHS,
  FR_TILE_LHS_OFFSET,
  FR_TILE_LHS_ROW_STRIDE,
  FR_TILE_LHS_COLUMN_STRIDE,
  FR_TILE_PANELS,
  FR_TILE_PANEL_OFFSET,
  FR_TILE_PANEL_STRIDE,
  FR_TILE_SUMS,
  FR_TILE_SUMS_OFFSET,
  FR_TILE_SUMS_STRIDE,
  FR_TILE_ROWS,
  FR_TILE_PANEL_COUNT,
  FR_TILE_DEPTH,
  FR_TILE_CONTINUES,
  FR_TILE_UPCOMING,
  FR_TILE_SCALES,
  FR_TILE_SCALES_OFFSET,
  FR_TILE_SCALES_STRIDE,
  FR_TILE_FIRST_DEPTH,
  FR_TILE_LATER_ROWS,
  FR_TILE_VALUE_COUNT = FR_TILE_LATER_ROWS + FR_MOST_TILE_ROWS - 1,
};

// `in` has the values above, as buffers and i64; those that `kind` does not need may be null.
void fr_emit_tile(fr_builder *b, const fr_product *product, const fr_tile_kind *kind,
                  const MlirValue *in, unsigned rows);

#endif
