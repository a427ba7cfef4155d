// Attention: a parallel loop around a softmax reduction whose scores ignore one counter, the
// column.
//
// The keys are taken a block at a time. A running peak and total stand in for the whole row of
// scores, and the sums so far are scaled down whenever the peak rises.
#ifndef FERRULE_TARGETS_CPU_ATTENTION_H
#define FERRULE_TARGETS_CPU_ATTENTION_H

#include "lib/passes/kernel/launches.h"
#include "lib/targets/cpu/matmul.h"

typedef struct fr_attention {
  MlirOperation parallel, reduce;
  MlirValue score, value, key_counter, column_counter;
  size_t column;
  int64_t width; // the column's extent
  unsigned lanes;

  // The rest is set if the score comes from a product of a query and a key.
  MlirOperation dot;
  int64_t depth;
  size_t query; // a counter that neither keys nor values follow; SIZE_MAX if there is none
  MlirValue query_element, key_element;
} fr_attention;

// attention.c
bool fr_match_attention(fr_arena *arena, const fr_cpu *cpu, MlirOperation parallel,
                        fr_attention *out);
bool fr_depends_on(fr_arena *arena, MlirValue value, MlirValue source);

// Each is a scalar, or has a lane for each query.
typedef struct fr_running_softmax {
  MlirValue peak, total;
} fr_running_softmax;

fr_running_softmax fr_empty_softmax(fr_builder *b, MlirType type);
// NaN is passed over, and shows in the total instead.
MlirValue fr_higher(fr_builder *b, MlirValue score, MlirValue peak);
// Gives the factor for the sums so far, by which it has scaled the total, and the new shift.
MlirValue fr_raise_peak(fr_builder *b, fr_running_softmax *state, MlirValue peak, MlirValue *shift);
MlirValue fr_attention_scratch(fr_builder *b, const fr_attention *a, int64_t count);
// The length of a row of sums in scratch memory.
int64_t fr_padded_width(const fr_attention *a);
// The rest of the loop's body, for the row of results at `offset`, each times `scale` if not null.
void fr_emit_attention_results(fr_emitter *e, const fr_attention *a, MlirValue sums,
                               MlirValue offset, MlirValue scale);
// A task for each position of the counters but the column, with `block` queries to a position.
// Binds the counters other than the query's, and gives the first query in *first.
fr_emitter *fr_open_attention_grid(fr_emitter *e, const fr_attention *a, int64_t block,
                                   double cycles_per_key, MlirValue *first);

// attention_rows.c: a task for each query.
void fr_attend_by_rows(fr_emitter *e, const fr_attention *a);
// attention_tiles.c: a task for each panel of queries.
void fr_attend_by_tiles(fr_emitter *e, const fr_attention *a);

#endif
