// Listing the tilings that a GPU can run, for those who tune them.
#include "lib/targets/gpu/attention/tilings.h"
#include "lib/targets/gpu/matmul/tilings.h"
#include "lib/targets/gpu/passes.h"

#include <stdio.h>

static bool run(MlirOperation module, const fr_options *options) {
  fr_arena arena = {0};
  fr_gpu gpu;
  bool is_known = fr_gpu_from_options(&arena, module, options, &gpu);
  for (size_t i = 0; is_known && i < fr_tiling_count; i++)
    if (fr_tiling_runs_on(&fr_tilings[i], &gpu))
      puts(fr_tiling_name(&arena, &fr_tilings[i]));
  for (size_t i = 0; is_known && i < fr_attention_tiling_count; i++)
    if (fr_attention_tiling_runs_on(&fr_attention_tilings[i], &gpu))
      puts(fr_attention_tiling_name(&arena, &fr_attention_tilings[i]));
  fr_arena_release(&arena);
  return is_known && fflush(stdout) == 0;
}

const fr_pass_def fr_gpu_print_tilings = {
    .flag = "gpu-print-tilings",
    .summary = "Print the names of a GPU's tilings for products and for attention, one on a line",
    .options = (const fr_option_def[]){FR_GPU_TARGET_OPTION("sm_80"), {0}},
    .run = run,
};
