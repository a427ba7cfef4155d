// Attention on a GPU, as one kernel.
#ifndef FERRULE_TARGETS_GPU_ATTENTION_H
#define FERRULE_TARGETS_GPU_ATTENTION_H

#include "lib/targets/gpu/attention/tilings.h"
#include "lib/targets/gpu/fragments.h"
#include "lib/targets/lanes/attention.h"

enum { FR_QUERIES, FR_KEYS, FR_VALUE_ROWS };

typedef struct fr_tiled_attention {
  const fr_gpu_loop *loop;
  const fr_attention *a;
  const fr_mma *mma;
  fr_feed feeds[3];
  const fr_attention_tiling *tiling;
  MlirValue queries, keys; // at least 1 each
} fr_tiled_attention;

// attention.c

// False, having emitted nothing, unless fr_match_attention takes the loop.
bool fr_schedule_attention(fr_emitter *e, const fr_gpu_loop *loop);
bool fr_has_static_sizes(const fr_tiled_attention *t);

// rows.c

// A block for each query. It serves every size and dtype.
void fr_emit_attention_rows(fr_emitter *e, const fr_gpu_loop *loop, const fr_attention *a);

// tiles.c

int64_t fr_attention_shared_bytes(const fr_attention *a, const fr_attention_tiling *tiling);
void fr_emit_attention_tiles(fr_emitter *e, const fr_tiled_attention *t);

// scores.c

enum { FR_MOST_HORIZON_TERMS = 8 };

// A test in the score that hides every key from some point on, as a causal mask does.
typedef struct fr_horizon {
  MlirValue test;  // null if there is none
  bool shows_when; // its value for a key that is not hidden
  // The first hidden key is the sum of these, and of the query if it `follows_query`.
  bool follows_query;
  int64_t constant;
  size_t term_count;
  struct fr_signed_term {
    MlirValue value;
    int sign;
  } terms[FR_MOST_HORIZON_TERMS];
} fr_horizon;

typedef struct fr_score_form {
  fr_horizon horizon;
  // Null, or the product times `scale`, a positive constant, if the score is that or -inf.
  MlirValue scaled;
  double scale;
  bool is_bare; // the score is the product, perhaps scaled, or -inf
} fr_score_form;

fr_score_form fr_describe_score(fr_arena *arena, const fr_attention *a);
// How many of the first `keys` the horizon leaves to `query`. The other counters are bound.
MlirValue fr_visible_keys(fr_emitter *e, const fr_horizon *horizon, MlirValue query,
                          MlirValue keys);

#endif
