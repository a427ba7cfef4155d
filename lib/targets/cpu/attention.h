// Attention on a CPU.
#ifndef FERRULE_TARGETS_CPU_ATTENTION_H
#define FERRULE_TARGETS_CPU_ATTENTION_H

#include "lib/targets/cpu/matmul.h"
#include "lib/targets/lanes/attention.h"

// attention.c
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
