// A model's GPU code: choosing among its targets, and loading it on the GPUs that run it.
#ifndef FERRULE_RUNTIME_GPU_PROGRAM_H
#define FERRULE_RUNTIME_GPU_PROGRAM_H

#include "lib/runtime/artifact.h"

// All zero serves a model that uses no GPU.
typedef struct fr_gpu_program {
  const fr_artifact_gpu *code;
  // Why the model cannot run here. It still loads, so that it can be inspected and saved.
  fr_status obstacle;
  _Atomic(struct fr_gpu_module *) *modules; // for each GPU
  int32_t module_count;
  struct fr_gpu_history *history;
} fr_gpu_program;

// Replaces *artifact, which must then stay where it is, by the alternative that suits this
// machine best. The caller closes *out, even on failure.
fr_status fr_gpu_program_open(fr_artifact *artifact, fr_gpu_program *out);
void fr_gpu_program_close(fr_gpu_program *program);
// Loads the code on that GPU, if it is not there yet.
fr_status fr_gpu_program_module(const fr_gpu_program *program, int64_t device,
                                struct fr_gpu_module **out);

#endif
