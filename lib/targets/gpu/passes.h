// The passes that prepare target-neutral kernels for a GPU.
#ifndef FERRULE_TARGETS_GPU_PASSES_H
#define FERRULE_TARGETS_GPU_PASSES_H

#include "ferrule/pass.h"

extern const fr_pass_def fr_gpu_upload_constants, fr_gpu_log_prints, fr_gpu_mask_after_checks,
    fr_gpu_schedule, fr_gpu_print_tilings, fr_expand_dots;

#endif
