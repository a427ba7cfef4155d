// The target-neutral passes from graphs to kernels, and on kernels.
#ifndef FERRULE_PASSES_PASSES_H
#define FERRULE_PASSES_PASSES_H

#include "ferrule/pass.h"

extern const fr_option_def fr_fusion_options[];
extern const fr_pass_def fr_graph_fuse;
extern const fr_pass_def fr_merge_equal_kernels;
extern const fr_pass_def fr_normalize_kernels;
extern const fr_pass_def fr_hoist_init;
extern const fr_pass_def fr_plan_memory;

#endif
