// Matrix products on a CPU: tiles of registers over packed panels.
#ifndef FERRULE_TARGETS_CPU_MATMUL_H
#define FERRULE_TARGETS_CPU_MATMUL_H

#include "lib/targets/cpu/schedule.h"
#include "lib/targets/cpu/tiles.h"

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

// The left factor of a convolution divides the depth counter, to find a place in its window.
// Within each run of terms those quotients stay the same.
typedef struct fr_runs {
  int64_t length; // 0 if there is no such division
  fr_op_list divisions;
} fr_runs;

// factors.c
fr_factor fr_split_factor(MlirValue rhs);
// How many terms in a row share `scale`, counting from the first of `depth`.
int64_t fr_group_depth(MlirValue scale, const fr_product *product, int64_t depth);
fr_runs fr_find_runs(fr_arena *arena, const fr_product *product);
// Like fr_stride_in along the depth, but within one run.
int64_t fr_stride_in_run(fr_arena *arena, const fr_product *product, const fr_runs *runs,
                         MlirValue index);
// Gives the quotients the values that they have at `term`.
void fr_bind_run(fr_emitter *e, const fr_runs *runs, MlirValue term);

typedef struct fr_matmul {
  fr_product product;             // in pairs, its factors are those before widening
  MlirValue rows, columns, depth; // of the whole product
  int64_t task_rows, task_columns, most_depth;
  bool is_one_stretch;
  unsigned epilogue_vectors; // computed side by side
  unsigned possible_rows;
  fr_tile_kind kind;
  MlirOperation packed; // the load of the right factor, if that is in panels already
  MlirOperation scales; // that of the panels' scales, if they have any
  fr_runs runs;
  fr_access lhs;   // if the left factor can be read where it is
  bool is_uneven;  // its rows are not all the same distance apart
  size_t only_row; // otherwise the row counter; SIZE_MAX if there is none
} fr_matmul;

static inline size_t fr_matmul_rank(const fr_matmul *m) {
  return fr_operand_count(m->product.parallel);
}

// matmul_plan.c
// False unless `op` is a matrix product. One that `is_nested` runs inside another loop's task.
bool fr_plan_matmul(fr_emitter *e, MlirOperation op, bool is_nested, fr_matmul *out);

// The part of a product that a task is at.
typedef struct fr_block {
  MlirValue first_column, columns, panels;
  MlirValue first_depth, depth;
  int64_t most_depth;
} fr_block;

// packing.c
// `value` with `counter` running from `first` along the lanes. Half floats come as their bits.
MlirValue fr_along_lanes(fr_emitter *e, MlirValue value, MlirValue counter, MlirValue first,
                         MlirValue mask, unsigned lanes);
// Into `to`: panels of `most_depth` rows. Columns past the end hold anything finite.
void fr_pack_panels(fr_emitter *e, const fr_product *product, const fr_block *block, MlirValue to);
// One row of the left factor, with the row counters bound. It may write a vector too many.
void fr_pack_row(fr_emitter *e, const fr_matmul *m, const fr_block *block, fr_tile_operand row);

#endif
