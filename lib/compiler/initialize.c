// Everything that Ferrule registers.
#include "dialects/graph/graph.h"
#include "dialects/kernel/kernel.h"
#include "ferrule/compiler.h"
#include "lib/compiler/pipelines.h"
#include "lib/passes/graph/passes.h"
#include "lib/passes/passes.h"
#include "lib/targets/cpu/cpu.h"
#include "lib/targets/gpu/codegen.h"
#include "lib/targets/gpu/passes.h"
#include "lib/targets/llvm/passes.h"
#include "lib/targets/math/passes.h"

#include <pthread.h>

static const fr_pass_def *const passes[] = {
    &fr_optimize_loops,
    &fr_graph_fuse,
    &fr_merge_equal_kernels,
    &fr_normalize_kernels,
    &fr_hoist_init,
    &fr_plan_memory,
    &fr_announce_kernels,
    &fr_check_kernel_narrowings,
    &fr_rebind_index_widths,
    &fr_verify_index_widths,
    &fr_export_width_obligations,
    &fr_expand_math,
    &fr_expand_half_floats,
    &fr_cpu_block_rows,
    &fr_cpu_pack_weights,
    &fr_cpu_schedule,
    &fr_kernel_to_llvm,
    &fr_cpu_return_on_failure,
    &fr_gpu_legalize,
    &fr_place_kernels,
    &fr_gpu_upload_constants,
    &fr_gpu_mask_after_checks,
    &fr_gpu_schedule,
    &fr_gpu_print_tilings,
    &fr_expand_dots,
    &fr_kernel_expand,
    &fr_cpu_lower_blocks,
    &fr_gpu_log_prints,
};

static const fr_pipeline_def *const pipelines[] = {
    &fr_lower_to_kernel, &fr_lower_to_cpu, &fr_lower_to_gpu, &fr_lower_to_nvvm, &fr_lower_to_rocdl};

static fr_status register_all(void) {
  FR_TRY(fr_register_dialect(&fr_graph_dialect));
  FR_TRY(fr_register_dialect(&fr_kernel_dialect));
  for (size_t i = 0; fr_graph_passes[i]; i++)
    FR_TRY(fr_register_pass(fr_graph_passes[i]));
  for (size_t i = 0; i < FR_COUNT(passes); i++)
    FR_TRY(fr_register_pass(passes[i]));
  for (size_t i = 0; fr_graph_pipelines[i]; i++)
    FR_TRY(fr_register_pipeline(fr_graph_pipelines[i]));
  for (size_t i = 0; i < FR_COUNT(pipelines); i++)
    FR_TRY(fr_register_pipeline(pipelines[i]));
  return FR_OK;
}

static fr_status outcome;
static void initialize_once(void) { outcome = register_all(); }

fr_status fr_initialize(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_once);
  return outcome ? fr_status_create(fr_status_code(outcome), "%s", fr_status_message(outcome))
                 : FR_OK;
}
