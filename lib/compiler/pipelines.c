#include "lib/compiler/pipelines.h"
#include "lib/passes/passes.h"
#include "lib/targets/cpu/cpu.h"

static void build_lower_to_kernel(fr_pipeline *pipeline, const fr_options *options) {
  fr_pipeline_add(pipeline, "graph-simplify");
  fr_pipeline_add_with(pipeline, "graph-fuse", options);
  fr_pipeline_add(pipeline, "kernel-merge-equal");
}

const fr_pipeline_def fr_lower_to_kernel = {
    .flag = "lower-to-kernel",
    .summary = "Simplify graphs and fuse them into target-neutral kernels",
    .options = fr_fusion_options,
    .build = build_lower_to_kernel,
};

static void build_lower_to_cpu(fr_pipeline *pipeline, const fr_options *options) {
  static const char *const passes[] = {"kernel-normalize",
                                       "kernel-check-narrowings",
                                       "cpu-pack-weights",
                                       "kernel-hoist-init",
                                       "kernel-plan-memory",
                                       "cpu-schedule",
                                       "cse",
                                       "rebind-index-widths",
                                       "verify-index-widths",
                                       "expand-math",
                                       "expand-half-floats",
                                       "convert-kernel-to-llvm",
                                       "convert-scf-to-cf",
                                       "convert-to-llvm",
                                       "cpu-return-on-failure"};
  for (size_t i = 0; i < FR_COUNT(passes); i++)
    fr_pipeline_add_with(pipeline, passes[i], options);
}

const fr_pipeline_def fr_lower_to_cpu = {
    .flag = "lower-to-cpu",
    .summary =
        "Schedule kernels for a CPU, choose their widths, and lower them to the LLVM dialect",
    .options = (const fr_option_def[]){FR_CPU_TARGET_OPTION, FR_WIDTH_OPTIONS, {0}},
    .build = build_lower_to_cpu,
};
