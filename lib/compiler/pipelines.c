#include "lib/compiler/pipelines.h"
#include "lib/ir/points.h"
#include "lib/passes/passes.h"
#include "lib/targets/cpu/cpu.h"
#include "lib/targets/gpu/codegen.h"

#include <string.h>

static void build_lower_to_kernel(fr_pipeline *pipeline, const fr_options *options) {
  fr_pipeline_add(pipeline, "graph-simplify,reroll-loops");
  fr_pipeline_add_with(pipeline, "graph-optimize-loops", options);
  fr_pipeline_add_with(pipeline, "graph-channels-last", options);
  fr_pipeline_add_with(pipeline, "graph-find-attention", options);
  fr_pipeline_add_with(pipeline, "graph-fuse", options);
  fr_pipeline_add(pipeline, "kernel-expand,kernel-merge-equal");
  fr_pipeline_add_point(pipeline, FR_POINT_KERNEL, options);
}

const fr_pipeline_def fr_lower_to_kernel = {
    .flag = "lower-to-kernel",
    .summary = "Simplify graphs and fuse them into target-neutral kernels",
    .options = fr_fusion_options,
    .build = build_lower_to_kernel,
};

typedef enum step_kind {
  ALWAYS,
  FOR_CPU,  // its target is the CPU, even where the pipeline's is a GPU
  WITH_GPU, // left out where there is none
  PLUGINS,  // the passes at FR_POINT_SCHEDULED
} step_kind;

// From target-neutral kernels to the runtime's interface.
static const struct step {
  const char *flag;
  step_kind kind;
} steps[] = {
    {"kernel-expand", ALWAYS},
    {"kernel-normalize", ALWAYS},
    {"kernel-place", WITH_GPU},
    {"kernel-expand-dots", ALWAYS},
    {"gpu-log-prints", WITH_GPU},
    {"kernel-check-narrowings", ALWAYS},
    {"cpu-block-rows", ALWAYS},
    {"cpu-pack-weights", FOR_CPU},
    {"kernel-hoist-init", ALWAYS},
    {"gpu-upload-constants", WITH_GPU},
    {"kernel-plan-memory", ALWAYS},
    {"kernel-announce", ALWAYS},
    {"cpu-lower-blocks", ALWAYS},
    {"cpu-schedule", FOR_CPU},
    {"gpu-mask-after-checks", WITH_GPU},
    {"gpu-schedule", WITH_GPU},
    {NULL, PLUGINS},
    {"cse", ALWAYS},
    {"rebind-index-widths", ALWAYS},
    {"verify-index-widths", ALWAYS},
    {"expand-math", ALWAYS},
    {"expand-half-floats", ALWAYS},
    {"convert-kernel-to-llvm", ALWAYS},
};

// `host` is NULL without a GPU.
static void add_steps(fr_pipeline *pipeline, const fr_options *options, const char *host) {
  fr_arena arena = {0};
  for (size_t i = 0; i < FR_COUNT(steps); i++) {
    if (steps[i].kind == PLUGINS)
      fr_pipeline_add_point(pipeline, FR_POINT_SCHEDULED, options);
    else if (host && steps[i].kind == FOR_CPU)
      fr_pipeline_add(pipeline, fr_arena_format(&arena, "%s{target=%s}", steps[i].flag, host));
    else if (host || steps[i].kind != WITH_GPU)
      fr_pipeline_add_with(pipeline, steps[i].flag, options);
  }
  fr_arena_release(&arena);
}

static void add_host_lowering(fr_pipeline *pipeline, const fr_options *options) {
  fr_pipeline_add(pipeline, "convert-scf-to-cf,convert-to-llvm,cpu-return-on-failure");
  fr_pipeline_add_point(pipeline, FR_POINT_LLVM, options);
}

static void build_lower_to_cpu(fr_pipeline *pipeline, const fr_options *options) {
  add_steps(pipeline, options, NULL);
  add_host_lowering(pipeline, options);
}

const fr_pipeline_def fr_lower_to_cpu = {
    .flag = "lower-to-cpu",
    .summary =
        "Schedule kernels for a CPU, choose their widths, and lower them to the LLVM dialect",
    .options = (const fr_option_def[]){FR_CPU_TARGET_OPTION, FR_WIDTH_OPTIONS, {0}},
    .build = build_lower_to_cpu,
};

#define GPU_OPTIONS(fallback)                                                                      \
  (const fr_option_def[]) {                                                                        \
    FR_GPU_TARGET_OPTION(fallback),                                                                \
        {"host", "cpu for this machine, or an LLVM CPU name", FR_OPTION_STRING, "cpu"},            \
        FR_OFFLOAD_OPTION, FR_WIDTH_OPTIONS, {0}                                                   \
  }

static void build_lower_to_gpu(fr_pipeline *pipeline, const fr_options *options) {
  const char *host = fr_option_string(options, "host");
  if (strpbrk(host, "{}(),'\" "))
    fr_pipeline_refuse(pipeline, "the host is cpu or an LLVM CPU name");
  else
    add_steps(pipeline, options, host);
}

const fr_pipeline_def fr_lower_to_gpu = {
    .flag = "lower-to-gpu",
    .summary = "Schedule kernels for a GPU, choose their widths, and move them into a gpu.module",
    .options = GPU_OPTIONS("sm_80"),
    .build = build_lower_to_gpu,
};

static void build_for_vendor(fr_pipeline *pipeline, const fr_options *options, const char *prefix,
                             const char *refusal) {
  if (strncmp(fr_option_string(options, "target"), prefix, strlen(prefix)) != 0)
    fr_pipeline_refuse(pipeline, refusal);
  build_lower_to_gpu(pipeline, options);
  fr_add_gpu_lowering(pipeline, options);
  add_host_lowering(pipeline, options);
}

static void build_lower_to_nvvm(fr_pipeline *pipeline, const fr_options *options) {
  build_for_vendor(pipeline, options, "sm_", "--lower-to-nvvm needs a target such as sm_86");
}

static void build_lower_to_rocdl(fr_pipeline *pipeline, const fr_options *options) {
  build_for_vendor(pipeline, options, "gfx", "--lower-to-rocdl needs a target such as gfx942");
}

const fr_pipeline_def fr_lower_to_nvvm = {
    .flag = "lower-to-nvvm",
    .summary = "Lower kernels for an NVIDIA GPU to the NVVM dialect, and their host code to LLVM's",
    .options = GPU_OPTIONS("sm_80"),
    .build = build_lower_to_nvvm,
};

const fr_pipeline_def fr_lower_to_rocdl = {
    .flag = "lower-to-rocdl",
    .summary = "Lower kernels for an AMD GPU to the ROCDL dialect, and their host code to LLVM's",
    .options = GPU_OPTIONS("gfx942"),
    .build = build_lower_to_rocdl,
};
