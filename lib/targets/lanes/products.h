// Matrix products: a sum of products in which one factor ignores the rows, the other the columns.
#ifndef FERRULE_TARGETS_LANES_PRODUCTS_H
#define FERRULE_TARGETS_LANES_PRODUCTS_H

#include "lib/targets/lanes/lanes.h"

#define FR_MOST_TILE_ROWS 6 // each row takes an address register

typedef struct fr_product {
  MlirOperation parallel, reduce;
  MlirValue lhs, rhs;
  size_t column;            // a counter of `parallel`
  bool is_row[FR_MAX_RANK]; // counters that are neither make batches
  fr_estimate along_columns, along_depth;

  // The register tile: `tile_rows` by `vectors` registers of `lanes` elements.
  fr_dtype dtype;
  unsigned lanes, vectors, tile_rows;
  int64_t panel_width;
} fr_product;

bool fr_match_product(fr_arena *arena, const fr_cpu *cpu, MlirOperation parallel, fr_product *out);
// One with too few columns for a tile. Its lanes run along the depth, so a panel is one column.
bool fr_match_narrow_product(fr_arena *arena, const fr_cpu *cpu, MlirOperation parallel,
                             fr_product *out);
// Sets the register tile of a product that has its dtype and its column.
void fr_choose_tile(const fr_cpu *cpu, fr_product *product);
MlirValue fr_column_counter(const fr_product *product);
MlirValue fr_depth_counter(const fr_product *product);

#endif
