// A GPU, as schedules and code generation see it.
#ifndef FERRULE_TARGETS_GPU_TARGET_H
#define FERRULE_TARGETS_GPU_TARGET_H

#include "ferrule/pass.h"
#include "lib/ir/arena.h"

typedef enum fr_gpu_vendor { FR_GPU_NVIDIA, FR_GPU_AMD } fr_gpu_vendor;

typedef struct fr_gpu {
  fr_gpu_vendor vendor;
  const char *name; // as it was asked for
  const char *chip; // what LLVM compiles for: `name`, or an older one whose PTX runs there
  const char *triple;
  unsigned warp_size;
  int64_t static_shared_bytes; // the most that a block may declare
  int64_t private_bytes;       // and a thread
  int64_t shared_bytes;        // with dynamic shared memory, on every GPU that runs the code
  unsigned matrix_isas;        // a union of fr_matrix_isa

  // From the environment.
  bool uses_wgmma, uses_tf32;
  const struct fr_tiling *tiling; // for every product that can take it; may be NULL
  const struct fr_attention_tiling *attention_tiling; // likewise
} fr_gpu;

// `name` is NVIDIA's or AMD's, such as sm_90a or gfx942, and is borrowed.
fr_status fr_describe_gpu(fr_arena *arena, const char *name, fr_gpu *out);
// From a pass's `target` option. False, with an error at `op`, if it names no GPU that serves.
bool fr_gpu_from_options(fr_arena *arena, MlirOperation op, const fr_options *options, fr_gpu *out);

#define FR_GPU_TARGET_OPTION(fallback)                                                             \
  {"target", "A GPU's architecture, such as sm_86 or gfx942", FR_OPTION_STRING, fallback}

#endif
