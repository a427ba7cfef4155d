// The ways to cut attention into blocks for tensor cores.
#ifndef FERRULE_TARGETS_GPU_ATTENTION_TILINGS_H
#define FERRULE_TARGETS_GPU_ATTENTION_TILINGS_H

#include "dialects/kernel/layouts.h"
#include "lib/targets/gpu/target.h"

typedef struct fr_attention_tiling {
  fr_matrix_isa isa;
  int64_t queries, keys, warps;
  int64_t widest; // of a head whose sums the registers can hold
  enum { FR_IF_NAMED, FR_FOR_MANY_BLOCKS, FR_FOR_ANY_BLOCKS } use;
} fr_attention_tiling;

extern const fr_attention_tiling fr_attention_tilings[];
extern const size_t fr_attention_tiling_count;

// Such as "attention-mma-128x64-w8".
const char *fr_attention_tiling_name(fr_arena *arena, const fr_attention_tiling *tiling);
bool fr_attention_tiling_runs_on(const fr_attention_tiling *tiling, const fr_gpu *gpu);
// NULL if none has that name.
const fr_attention_tiling *fr_attention_tiling_named(fr_arena *arena, const char *name);

#endif
