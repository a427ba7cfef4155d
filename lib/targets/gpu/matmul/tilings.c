// The table of tile choices.
//
// It follows what is usual in CUTLASS and Triton for each kind of GPU, and has not been tuned.
#include "lib/targets/gpu/matmul/tilings.h"

#include <string.h>

// clang-format off
const fr_tiling fr_tilings[] = {
    // set       gathers lines       depth warps  stages use                 tiles rows
    {FR_ISA_WGMMA, false, {128, 256}, 64, {8, 1}, 4, FR_FOR_KNOWN_SIZES, 128, 0},
    {FR_ISA_WGMMA, false, {128, 128}, 64, {8, 1}, 3, FR_FOR_ANY_SIZES,    64, 0},
    {FR_ISA_WGMMA, false, {128, 256}, 64, {8, 1}, 3, FR_ON_REQUEST,        0, 0},
    {FR_ISA_WGMMA, false, {128, 128}, 64, {8, 1}, 5, FR_ON_REQUEST,        0, 0},
    {FR_ISA_WGMMA, false, { 64, 256}, 64, {4, 1}, 4, FR_ON_REQUEST,        0, 0},
    {FR_ISA_WGMMA, false, { 64, 128}, 64, {4, 1}, 4, FR_FOR_KNOWN_SIZES,  48, 0},

    {FR_ISA_MMA,   false, {128, 256}, 64, {2, 4}, 3, FR_FOR_KNOWN_SIZES, 256, 0},
    {FR_ISA_MMA,   false, {128, 256}, 32, {2, 4}, 4, FR_ON_REQUEST,        0, 0},
    {FR_ISA_MMA,   false, {128, 128}, 32, {2, 2}, 4, FR_FOR_ANY_SIZES,    96, 0},
    {FR_ISA_MMA,   false, {128, 128}, 64, {2, 4}, 3, FR_ON_REQUEST,        0, 0},
    {FR_ISA_MMA,   false, { 64, 128}, 32, {2, 2}, 4, FR_ON_REQUEST,        0, 0},
    {FR_ISA_MMA,   false, { 16,  64}, 64, {1, 4}, 4, FR_FOR_KNOWN_SIZES,   0, 32},
    {FR_ISA_MMA,   false, { 64,  64}, 64, {2, 2}, 3, FR_FOR_ANY_SIZES,     0, 0},
    {FR_ISA_MMA,   true,  {128, 128}, 32, {2, 4}, 2, FR_FOR_KNOWN_SIZES,  96, 0},
    {FR_ISA_MMA,   true,  { 64,  64}, 32, {2, 2}, 2, FR_FOR_ANY_SIZES,     0, 0},

    {FR_ISA_MFMA,  false, {256, 128}, 32, {4, 2}, 2, FR_ON_REQUEST,        0, 0},
    {FR_ISA_MFMA,  false, {128, 128}, 32, {2, 2}, 2, FR_FOR_ANY_SIZES,    96, 0},
    {FR_ISA_MFMA,  false, {128, 128}, 64, {2, 2}, 2, FR_ON_REQUEST,        0, 0},
    {FR_ISA_MFMA,  false, { 16,  64}, 64, {1, 4}, 2, FR_FOR_KNOWN_SIZES,   0, 32},
    {FR_ISA_MFMA,  false, { 64,  64}, 64, {2, 2}, 2, FR_FOR_ANY_SIZES,     0, 0},
    {FR_ISA_MFMA,  true,  { 64,  64}, 32, {2, 2}, 2, FR_FOR_ANY_SIZES,     0, 0},
};
// clang-format on
const size_t fr_tiling_count = FR_COUNT(fr_tilings);

const char *fr_isa_name(fr_matrix_isa isa) {
  return isa == FR_ISA_WGMMA ? "wgmma" : isa == FR_ISA_MMA ? "mma" : "mfma";
}

const char *fr_tiling_name(fr_arena *arena, const fr_tiling *t) {
  const char *set = fr_isa_name(t->isa);
  return fr_arena_format(arena, "%s-%dx%dx%d-w%dx%d-s%d%s", set, (int)t->lines[0], (int)t->lines[1],
                         (int)t->depth, (int)t->warps[0], (int)t->warps[1], (int)t->stages,
                         t->gathers ? "-gather" : "");
}

bool fr_tiling_runs_on(const fr_tiling *t, const fr_gpu *gpu) {
  int64_t half = (int64_t)fr_dtype_size(FR_FLOAT16);
  return t->isa & gpu->matrix_isas && (t->isa != FR_ISA_WGMMA || gpu->uses_wgmma) &&
         (t->lines[0] + t->lines[1]) * t->depth * t->stages * half <= gpu->shared_bytes;
}

const fr_tiling *fr_tiling_named(fr_arena *arena, const char *name) {
  for (size_t i = 0; i < fr_tiling_count; i++)
    if (strcmp(name, fr_tiling_name(arena, &fr_tilings[i])) == 0)
      return &fr_tilings[i];
  return NULL;
}
