// A CPU, as schedules and code generation see it.
#ifndef FERRULE_TARGETS_CPU_H
#define FERRULE_TARGETS_CPU_H

#include "ferrule/pass.h"
#include "lib/ir/arena.h"
#include "lib/targets/codegen.h"

typedef struct fr_cpu {
  const char *architecture, *triple, *name;
  const char *adjustments; // for LLVM: features that differ from those of `name`
  FR_ARRAY(const char *) features;
  unsigned vector_bytes, vector_registers;
  bool has_mask_registers;
  int64_t l2_bytes;
} fr_cpu;

// `target` is "cpu" for this machine, or an LLVM CPU name.
fr_status fr_describe_cpu(fr_arena *arena, const char *target, fr_cpu *out);
bool fr_cpu_has(const fr_cpu *cpu, const char *feature);
// From a pass's `target` option. False, with an error at `op`, if it names no CPU that serves.
bool fr_cpu_from_options(fr_arena *arena, MlirOperation op, const fr_options *options, fr_cpu *out);

#define FR_CPU_TARGET_OPTION                                                                       \
  {"target", "cpu for this machine, or an LLVM CPU name", FR_OPTION_STRING, "cpu"}

extern const fr_pass_def fr_cpu_block_rows, fr_cpu_pack_weights, fr_cpu_lower_blocks,
    fr_cpu_schedule, fr_cpu_kernel_to_llvm, fr_cpu_return_on_failure;

// `module` is in the LLVM dialect. Text ends with a NUL that *size does not count.
fr_status fr_cpu_generate_code(const fr_cpu *cpu, MlirOperation module, fr_code_form form,
                               void **bytes, size_t *size);

// Module attributes in which the conversion to LLVM leaves what the artifact must describe.
#define FR_ATTR_ENTRIES "ferrule.entries"
#define FR_ATTR_GPU_KERNELS "ferrule.gpu_kernels"
#define FR_ATTR_INIT "ferrule.init"
#define FR_ATTR_SITES "ferrule.sites"
#define FR_ATTR_STATE "ferrule.state"
#define FR_ATTR_STATE_DEVICES "ferrule.state_devices"
#define FR_ATTR_WEIGHTS "ferrule.weights"

#endif
