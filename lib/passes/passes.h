// The target-neutral passes from graphs to kernels, and on kernels.
#ifndef FERRULE_PASSES_PASSES_H
#define FERRULE_PASSES_PASSES_H

#include "ferrule/pass.h"

extern const fr_option_def fr_fusion_options[];
extern const fr_pass_def fr_optimize_loops;
extern const fr_pass_def fr_graph_fuse;
extern const fr_pass_def fr_kernel_expand;
extern const fr_pass_def fr_merge_equal_kernels;
extern const fr_pass_def fr_normalize_kernels;
extern const fr_pass_def fr_place_kernels;
extern const fr_pass_def fr_hoist_init;
extern const fr_pass_def fr_plan_memory;
extern const fr_pass_def fr_announce_kernels;
extern const fr_pass_def fr_check_kernel_narrowings;
extern const fr_pass_def fr_rebind_index_widths;
extern const fr_pass_def fr_verify_index_widths;
extern const fr_pass_def fr_export_width_obligations;

// By its name alone, such as sm_90a or gfx942.
bool fr_is_gpu_target(const char *target);

#define FR_OFFLOAD_OPTION                                                                          \
  {"offload", "Put everything on gpu:0 if nothing names a GPU", FR_OPTION_BOOL, "true"}

#define FR_WIDTH_OPTIONS                                                                           \
  {"policy",                                                                                       \
   "auto: 32 bits where they are proven and pay; 64; or 32, which refuses what does not fit",      \
   FR_OPTION_STRING, "auto"},                                                                      \
      {"narrow-bits",                                                                              \
       "What 32 stands for: 8, 16 or 32. The first two let small tensors cross the limit",         \
       FR_OPTION_INT, "32"},                                                                       \
      {"explain", "Remark on each kernel's width, and why", FR_OPTION_BOOL, "false"}

// On the module: for each kernel, its width and the reason.
#define FR_ATTR_WIDTH_REPORT "kernel.width_report"

// On a math.exp: its operand is at most 0, or NaN.
#define FR_ATTR_NONPOSITIVE "kernel.nonpositive"

#endif
