#include "lib/compiler/targets.h"
#include "dialects/graph/inference.h"
#include "ferrule/runtime.h"
#include "lib/passes/graph/passes.h"
#include "lib/passes/kernel/launches.h"
#include "lib/passes/passes.h"

#include <stdlib.h>
#include <string.h>

// No verifier has seen the types of arguments; graph-bind-sizes will.
static bool is_gpu_tensor(MlirValue value) {
  return !fr_type_problem(fr_type(value)) && fr_shape_of(value).device.kind == FR_DEVICE_GPU;
}

static bool names_a_gpu(fr_arena *arena, MlirOperation module) {
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    if (!fr_is_graph_function(function) || !fr_body(function, 0).ptr)
      continue;
    for (size_t i = 0; i < fr_argument_count(fr_body(function, 0)); i++)
      if (is_gpu_tensor(fr_argument(fr_body(function, 0), i)))
        return true;
    fr_op_list ops = fr_collect_ops(arena, function, NULL);
    for (size_t i = 0; i < ops.count; i++)
      if (fr_graph_op_of(ops.items[i]) && fr_result_count(ops.items[i]) &&
          is_gpu_tensor(fr_result(ops.items[i], 0)))
        return true;
  }
  return fr_find_gpus(arena, module).count;
}

static fr_status add_gpu(fr_arena *arena, const char *name, fr_targets *targets) {
  fr_gpu gpu;
  FR_TRY(fr_describe_gpu(arena, name, &gpu));
  for (size_t i = 0; i < targets->gpus.count; i++)
    if (strcmp(targets->gpus.items[i].chip, gpu.chip) == 0)
      return FR_OK;
  FR_PUSH(arena, targets->gpus, gpu);
  return FR_OK;
}

fr_status fr_read_targets(fr_arena *arena, const char *names, MlirOperation source,
                          fr_targets *out) {
  *out = (fr_targets){0};
  for (char *rest = fr_arena_format(arena, "%s", names); rest;) {
    const char *name = strsep(&rest, ",");
    // The name goes into the text of a pipeline.
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")])
      return fr_status_create(FR_CODE_ARGUMENT, "unknown target '%s'", *name ? name : names);
    if (fr_is_gpu_target(name))
      FR_TRY(add_gpu(arena, name, out));
    else if (out->cpu_name)
      return fr_status_create(FR_CODE_ARGUMENT, "an artifact is for one CPU, not both %s and %s",
                              out->cpu_name, name);
    else
      out->cpu_name = name;
  }
  out->cpu_name = out->cpu_name ? out->cpu_name : "cpu";
  out->offloads = out->gpus.count && !names_a_gpu(arena, source);
  return fr_describe_cpu(arena, out->cpu_name, &out->cpu);
}

// One program serves all the GPUs that a module uses. PTX runs on later chips, unless its name has
// a suffix.
static const char *common_architecture(fr_arena *arena, const char *x, const char *y) {
  const size_t prefix = strlen("sm_");
  if (!x || strcmp(x, y) == 0)
    return y;
  if (strncmp(x, "sm_", prefix) != 0 || strncmp(y, "sm_", prefix) != 0)
    return NULL;
  long one = strtol(x + prefix, NULL, 10), other = strtol(y + prefix, NULL, 10);
  return fr_arena_format(arena, "sm_%ld", one < other ? one : other);
}

static fr_status blame(const fr_gpu_use *use, fr_status problem) {
  fr_capture *capture = fr_capture_begin(mlirOperationGetContext(use->op));
  fr_error_at(mlirOperationGetLocation(use->op),
              "this is on gpu:%d, and no target names a GPU to compile for, such as sm_86: %s",
              use->index, fr_status_message(problem));
  fr_status_destroy(problem);
  return fr_capture_end(capture, FR_CODE_DEVICE);
}

fr_status fr_settle_gpus(fr_arena *arena, MlirOperation module, fr_targets *targets) {
  fr_gpu_uses uses = fr_find_gpus(arena, module);
  if (!uses.count && !targets->offloads)
    targets->gpus.count = 0;
  if (!uses.count || targets->gpus.count)
    return FR_OK;
  const char *name = NULL;
  for (size_t i = 0; i < uses.count; i++) {
    const fr_gpu_info *info;
    fr_status status = fr_gpu_describe(uses.items[i].index, &info);
    const char *common = status ? NULL : common_architecture(arena, name, info->architecture);
    if (!status && !common)
      status = fr_status_create(FR_CODE_DEVICE, "one model cannot use both a %s and a %s", name,
                                info->architecture);
    if (status)
      return blame(&uses.items[i], status);
    name = common;
  }
  return add_gpu(arena, name, targets);
}
