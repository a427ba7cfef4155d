// Attention: a parallel loop around a softmax reduction whose scores ignore one counter, the
// column.
//
// The keys are taken a block at a time. A running peak and total stand in for the whole row of
// scores, and the sums so far are scaled down whenever the peak rises.
#ifndef FERRULE_TARGETS_LANES_ATTENTION_H
#define FERRULE_TARGETS_LANES_ATTENTION_H

#include "lib/passes/kernel/launches.h"
#include "lib/targets/lanes/lanes.h"

typedef struct fr_attention {
  MlirOperation parallel, reduce;
  MlirValue score, value, key_counter, column_counter;
  size_t column;
  int64_t width;  // the column's extent
  unsigned lanes; // of a CPU's register

  // The rest is set if the score comes from a product of a query and a key.
  MlirOperation dot;
  int64_t depth;
  size_t query; // a counter that neither keys nor values follow; SIZE_MAX if there is none
  MlirValue query_element, key_element;
} fr_attention;

// `cpu` is NULL for a GPU.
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
// exp(score - shift), for a score that is not above the peak behind `shift`.
MlirValue fr_weight_of(fr_builder *b, MlirValue score, MlirValue shift);
// Gives the factor for the sums so far, by which it has scaled the total, and the new shift.
MlirValue fr_raise_peak(fr_builder *b, fr_running_softmax *state, MlirValue peak, MlirValue *shift);

#endif
