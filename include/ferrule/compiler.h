// From a module to an artifact. Part of libferrule.
#ifndef FERRULE_COMPILER_H
#define FERRULE_COMPILER_H

#include "ferrule/status.h"

#include <mlir-c/IR.h>

FR_BEGIN_DECLS

// Registers Ferrule's dialects, passes and pipelines. Call it before fr_context_create; further
// calls, from any thread, do nothing.
FR_API fr_status fr_initialize(void);

typedef enum fr_emit_kind {
  FR_EMIT_ARTIFACT = 0, // the bytes of a .fer file, without weights
  FR_EMIT_GRAPH,        // simplified graph IR
  FR_EMIT_KERNEL,       // fused, target-neutral kernels
  FR_EMIT_GPU,          // kernels scheduled for a GPU
  FR_EMIT_LLVM,         // LLVM IR: the GPU's, if there is any
  FR_EMIT_ASM,          // assembly, likewise
  FR_EMIT_WIDTHS,       // for each kernel, its index width and the reason
  FR_EMIT_LOOPS,        // each repeated run of ops, and why it was not re-rolled if it was not
} fr_emit_kind;

// All zero is the default. Set `struct_size` to sizeof(fr_compile_options), so that later
// releases can add fields.
typedef struct fr_compile_options {
  size_t struct_size;
  // Names, separated by commas: one CPU's at most, such as "haswell", and any GPUs', such as
  // "sm_86" or "gfx942". Where none is given, it is this machine's; "cpu" says the same. If a GPU
  // is named, a module that uses none runs on gpu:0 as a whole.
  const char *target;
  fr_emit_kind emit;
  bool no_fusion;          // a kernel for each op
  const char *index_width; // "auto" (or NULL), "64" or "32"
  int narrow_bits;         // what "32" stands for: 8, 16 or 32; 0 means 32
  bool no_reroll;          // unrolled loops stay unrolled
  // Asked before each pass. Once it gives true, the compilation ends with FR_CODE_STOPPED. May be
  // NULL.
  bool (*should_stop)(void *context);
  void *context;
} fr_compile_options;

// Each public function of `module` becomes an entry point. `module` stays unchanged; no other
// thread may use its context meanwhile. `options` may be NULL. The caller frees *bytes with
// free(); text ends with a NUL that *size does not count.
FR_API fr_status fr_compile(MlirModule module, const fr_compile_options *options, void **bytes,
                            size_t *size);

FR_END_DECLS
#endif
