#include "lib/runtime/gpu/program.h"

#include "lib/runtime/gpu/captures.h"
#include "lib/runtime/gpu/memory.h"
#include "lib/runtime/gpu/module.h"

#include <stdlib.h>

static int64_t lower_gpu(int64_t best, int64_t candidate, int64_t after) {
  return candidate > after && (best < 0 || candidate < best) ? candidate : best;
}

static int64_t next_in_specs(int64_t best, const fr_tensor_spec *specs, size_t count,
                             int64_t after) {
  for (size_t i = 0; i < count; i++)
    if (specs[i].device.kind == FR_DEVICE_GPU)
      best = lower_gpu(best, specs[i].device.index, after);
  return best;
}

// The lowest GPU past `after` that holds an operand, a weight or state, or runs a kernel; else -1.
static int64_t next_gpu(const fr_artifact *artifact, int64_t after) {
  int64_t best = next_in_specs(-1, artifact->weights, artifact->weight_count, after);
  for (size_t i = 0; i < artifact->entry_count; i++) {
    const fr_signature *signature = &artifact->entries[i].signature;
    best = next_in_specs(best, signature->arguments, signature->argument_count, after);
    best = next_in_specs(best, signature->results, signature->result_count, after);
  }
  for (size_t i = 0; artifact->state_devices && i < artifact->state_count; i++)
    best = lower_gpu(best, artifact->state_devices[i], after);
  for (size_t i = 0; i < artifact->gpu.kernel_count; i++)
    best = lower_gpu(best, artifact->gpu.kernels[i].device, after);
  return best;
}

static fr_status check_fit(const fr_artifact_gpu *code, int64_t device, int *merit) {
  fr_gpu_device *gpu;
  FR_TRY(fr_gpu_find(device, &gpu));
  return code->target ? gpu->library->vendor->accepts(gpu, code, merit) : FR_OK;
}

static fr_status check_fit_on_all(const fr_artifact *artifact, int *merit) {
  for (int64_t device = -1; (device = next_gpu(artifact, device)) >= 0;)
    FR_TRY(check_fit(&artifact->gpu, device, merit));
  return FR_OK;
}

static fr_status choose(fr_artifact *artifact) {
  fr_gpu_device *gpu;
  for (int64_t device = -1; (device = next_gpu(artifact, device)) >= 0;)
    FR_TRY(fr_gpu_find(device, &gpu));
  const fr_artifact *best = NULL;
  int best_merit = -1;
  fr_text reasons = {0};
  for (const fr_artifact *each = artifact; each; each = each->alternative) {
    int merit = 0;
    fr_status status = check_fit_on_all(each, &merit);
    if (status) {
      fr_text_format(&reasons, "%s%s", reasons.size ? "\n" : "", fr_status_message(status));
    } else if (merit > best_merit) {
      best = each;
      best_merit = merit;
    }
    fr_status_destroy(status);
  }
  if (!best)
    return fr_text_into_status(&reasons, FR_CODE_UNSUPPORTED);
  fr_text_release(&reasons);
  *artifact = *best;
  return FR_OK;
}

fr_status fr_gpu_program_open(fr_artifact *artifact, fr_gpu_program *out) {
  *out = (fr_gpu_program){.code = &artifact->gpu};
  if (!artifact->gpu.target && next_gpu(artifact, -1) < 0)
    return FR_OK;
  int32_t count;
  FR_TRY(fr_gpu_count(&count));
  if (!(out->history = calloc(1, sizeof *out->history)))
    return fr_status_out_of_memory();
  out->obstacle = choose(artifact);
  if (out->obstacle || !artifact->gpu.target)
    return FR_OK;
  out->modules = calloc((size_t)count, sizeof *out->modules);
  if (!out->modules)
    return fr_status_out_of_memory();
  out->module_count = count;
  fr_gpu_module *module;
  for (int64_t device = -1; (device = next_gpu(artifact, device)) >= 0;)
    FR_TRY(fr_gpu_program_module(out, device, &module));
  return FR_OK;
}

void fr_gpu_program_close(fr_gpu_program *program) {
  fr_gpu_history_destroy(program->history);
  for (int32_t device = 0; device < program->module_count; device++) {
    if (!program->modules[device])
      continue;
    fr_gpu_module_unload(program->modules[device]);
    const fr_queue *queue;
    fr_status status = fr_gpu_queue(device, &queue);
    if (!status)
      fr_queue_trim(queue);
    fr_status_destroy(status);
  }
  free((void *)program->modules);
  fr_status_destroy(program->obstacle);
}

fr_status fr_gpu_program_module(const fr_gpu_program *program, int64_t device,
                                fr_gpu_module **out) {
  *out = device >= 0 && device < program->module_count ? program->modules[device] : NULL;
  if (*out)
    return FR_OK;
  fr_gpu_device *gpu;
  FR_TRY(fr_gpu_find(device, &gpu));
  if (!program->modules)
    return fr_status_create(FR_CODE_INTERNAL, "the model launches a kernel, but has no GPU code");
  int merit;
  FR_TRY(check_fit(program->code, device, &merit));
  FR_TRY(fr_gpu_module_load(gpu, program->code, &program->modules[device]));
  *out = program->modules[device];
  return FR_OK;
}
