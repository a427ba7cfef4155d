// The innermost loops of a matrix product, which keep a tile of sums in registers.
#ifndef FERRULE_TARGETS_CPU_TILES_H
#define FERRULE_TARGETS_CPU_TILES_H

#include "lib/targets/lanes/products.h"

// What the functions for tiles differ in, besides their register tile and their rows.
typedef struct fr_tile_kind {
  const char *widening; // the op that makes floats of the panels' elements, or NULL
  bool is_in_pairs;     // both factors are bf16, and one instruction takes two terms
  int64_t group_depth;  // how many terms share a row of scales; 0 without scales
  unsigned unroll;      // terms in one step of the loop; see fr_tile_unroll
  bool is_ragged;       // the depth may not be a multiple of that
  // How many tiles in a row share the work of fetching the upcoming panels from memory. 0 if the
  // panels are in cache.
  unsigned fetchers;
} fr_tile_kind;

// The numbers are indices, and count elements.
typedef struct fr_tile_operand {
  MlirValue buffer, offset;
  MlirValue stride; // to the next row of the left factor or the sums; else to the next panel
} fr_tile_operand;

// Multiplies some rows of the left factor by several panels.
typedef struct fr_tile_call {
  fr_tile_kind kind;
  fr_tile_operand lhs, panels, sums;
  MlirValue lhs_column_stride;
  MlirValue later_rows[FR_MOST_TILE_ROWS - 1]; // offsets, if the left factor has no stride
  MlirValue rows, panel_count, depth;
  MlirValue continues;    // an i1: add to what `sums` holds
  MlirValue upcoming;     // with fetchers: how far beyond each panel this tile's share lies
  unsigned possible_rows; // bit n: `rows` may be n
  fr_tile_operand scales; // from depth 0 on
  MlirValue first_depth;  // with scales
} fr_tile_call;

// For sums of about `depth` terms.
unsigned fr_tile_unroll(const fr_product *product, int64_t depth);
// As `possible_rows`, for a matrix with that many rows or, if negative, with any number.
unsigned fr_tile_heights(const fr_product *product, int64_t rows);
// Adds the function to the module if need be.
void fr_call_tile(fr_builder *b, const fr_product *product, const fr_tile_call *call);

#endif
