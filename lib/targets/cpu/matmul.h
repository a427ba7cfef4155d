// Matrix products on a CPU: tiles of registers over packed panels.
#ifndef FERRULE_TARGETS_CPU_MATMUL_H
#define FERRULE_TARGETS_CPU_MATMUL_H

#include "lib/targets/cpu/schedule.h"
#include "lib/targets/lanes/products.h"

// On a load of the right factor whose memory is in panels of this many columns, each
// [depth][width].
#define FR_ATTR_PANEL_WIDTH "cpu.panel_width"

// On such a load of scales: how many terms of the sum share one row of a panel.
#define FR_ATTR_GROUP_DEPTH "cpu.group_depth"

// A right factor as `widening(stored) * scale`. The ops are null where it has no such step.
typedef struct fr_factor {
  MlirValue stored;
  MlirOperation widening, scaling;
  size_t scale; // an operand of `scaling`
} fr_factor;

// factors.c
fr_factor fr_split_factor(MlirValue rhs);
// How many terms in a row share `scale`, counting from the first of `depth`.
int64_t fr_group_depth(MlirValue scale, const fr_product *product, int64_t depth);

// A matrix in memory, for a tile. The numbers are indices, and count elements.
typedef struct fr_tile_operand {
  MlirValue buffer, offset, row_stride, column_stride;
} fr_tile_operand;

typedef struct fr_tile_call {
  fr_tile_operand lhs;
  fr_tile_operand panel; // without strides
  fr_tile_operand sums;  // without a column stride
  MlirValue rows, depth;
  MlirValue continues;    // an i1: add to what `sums` holds
  MlirValue upcoming;     // an offset in the panel's buffer: what to bring into cache meanwhile
  unsigned possible_rows; // bit n: `rows` may be n

  const char *widening;   // the op that makes floats of the panel's elements, or NULL
  bool is_in_pairs;       // both factors are bf16, and one instruction takes two terms
  int64_t group_depth;    // 0 without scales
  fr_tile_operand scales; // without strides; from depth 0 on
  MlirValue first_depth;  // with scales
} fr_tile_call;

// tiles.c
// Calls the function that multiplies one tile, which it adds to the module if need be.
void fr_call_tile(fr_builder *b, const fr_product *product, const fr_tile_call *call);

// The part of a product that a task is at.
typedef struct fr_block {
  MlirValue first_column, columns, panels;
  MlirValue first_depth, depth;
  int64_t most_depth;
} fr_block;

// matmul.c
// The length of part `index` when `whole` is cut into parts of `most`; *first is where it starts.
MlirValue fr_part_of(fr_builder *b, MlirValue whole, int64_t most, MlirValue index,
                     MlirValue *first);

// packing.c
// `value` with `counter` running from `first` along the lanes. Half floats come as their bits.
MlirValue fr_along_lanes(fr_emitter *e, MlirValue value, MlirValue counter, MlirValue first,
                         MlirValue mask, unsigned lanes);
// Into `to`: panels of `most_depth` rows. Columns past the end hold anything finite.
void fr_pack_panels(fr_emitter *e, const fr_product *product, const fr_block *block, MlirValue to);
// One row of the left factor, with the row counters bound.
void fr_pack_row(fr_emitter *e, const fr_product *product, const fr_block *block, MlirValue to,
                 MlirValue offset);

#endif
