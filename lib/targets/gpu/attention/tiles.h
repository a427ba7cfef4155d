// A block of attention on tensor cores, while its code is being emitted.
#ifndef FERRULE_TARGETS_GPU_ATTENTION_TILES_H
#define FERRULE_TARGETS_GPU_ATTENTION_TILES_H

#include "lib/targets/gpu/attention/attention.h"

// Of a fragment of the left factor. Widths are padded to a multiple of it.
enum { FR_FRAGMENT_SIDE = 16 };

typedef struct fr_attending {
  fr_tiled_attention t;
  fr_score_form form;
  int64_t depth, width; // padded
  size_t down;          // fragments of queries to a warp
  size_t run, rows;     // of a fragment of sums: a lane's elements in a row, and its rows

  MlirValue memory, thread, first_query, end;
  fr_warp warp;
  fr_spot corner;          // of the warp's queries in their tile
  fr_spot own;             // of the lane's first score
  MlirValue *held_queries; // by depth and then by row; NULL if they are read each time

  // The sums by fragments, row by row; then the peak and the total of each of the lane's rows.
  fr_carried state;
  MlirValue *peaks, *totals;
} fr_attending;

static inline size_t fr_fragments_in(const fr_attending *k, int64_t columns) {
  return (size_t)(columns / k->t.mma->lines[FR_RHS]);
}

// products.c. `stage` is the offset of the keys and values that have arrived.

// Reads the queries into registers, if that pays.
void fr_hold_queries(fr_emitter *e, fr_attending *k);
// The warp's queries times the keys, as fragments of sums, row by row.
MlirValue *fr_multiply_keys(fr_emitter *e, const fr_attending *k, MlirValue stage);
void fr_add_values(fr_emitter *e, const fr_attending *k, MlirValue stage, const MlirValue *weights);

// weights.c

// Where element `element` of the fragment at (`down`, `across`) is, from the lane's first.
fr_place fr_sum_place(const fr_attending *k, size_t down, size_t across, size_t element);
// Multiplies each of the lane's rows of the sums by its factor.
void fr_scale_sums(fr_builder *b, const fr_attending *k, const MlirValue *factors);
// Turns the products into weights, and updates the state. The counter of `e` is the first key.
void fr_weigh_products(fr_emitter *e, const fr_attending *k, bool is_masked, MlirValue *products);

#endif
