// The CPU target: finding one by name, its passes, and generating its code.
#ifndef FERRULE_TARGETS_CPU_H
#define FERRULE_TARGETS_CPU_H

#include "ferrule/pass.h"
#include "lib/targets/codegen.h"
#include "lib/targets/lanes/processor.h"

// `target` is "cpu" for this machine, or an LLVM CPU name.
fr_status fr_describe_cpu(fr_arena *arena, const char *target, fr_cpu *out);
bool fr_cpu_has(const fr_cpu *cpu, const char *feature);
// From a pass's `target` option. False, with an error at `op`, if it names no CPU that serves.
bool fr_cpu_from_options(fr_arena *arena, MlirOperation op, const fr_options *options, fr_cpu *out);

#define FR_CPU_TARGET_OPTION                                                                       \
  {"target", "cpu for this machine, or an LLVM CPU name", FR_OPTION_STRING, "cpu"}

extern const fr_pass_def fr_cpu_block_rows, fr_cpu_pack_weights, fr_cpu_lower_blocks,
    fr_cpu_schedule;

// `module` is in the LLVM dialect. Text ends with a NUL that *size does not count.
fr_status fr_cpu_generate_code(const fr_cpu *cpu, MlirOperation module, fr_code_form form,
                               void **bytes, size_t *size);

#endif
