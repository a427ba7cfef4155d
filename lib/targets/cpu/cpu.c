#include "lib/targets/cpu/cpu.h"
#include "lib/bridge/subtarget.h"
#include "lib/passes/passes.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static const struct {
  const char *name, *triple;
} architectures[] = {
    {"x86_64", "x86_64-unknown-linux-gnu"},
    {"aarch64", "aarch64-unknown-linux-gnu"},
};

static void initialize_llvm(void) {
#define INITIALIZE(target)                                                                         \
  LLVMInitialize##target##TargetInfo();                                                            \
  LLVMInitialize##target##Target();                                                                \
  LLVMInitialize##target##TargetMC();                                                              \
  LLVMInitialize##target##AsmPrinter()
  INITIALIZE(X86);
  INITIALIZE(AArch64);
}

bool fr_cpu_has(const fr_cpu *cpu, const char *feature) {
  for (size_t i = 0; i < cpu->features.count; i++)
    if (strcmp(cpu->features.items[i], feature) == 0)
      return true;
  return false;
}

typedef struct feature_list {
  fr_arena *arena;
  fr_cpu *cpu;
} feature_list;

static void add_feature(const char *feature, void *data) {
  feature_list *list = data;
  FR_PUSH(list->arena, list->cpu->features, feature);
}

static const char *take_message(fr_arena *arena, char *message) {
  const char *copy = fr_arena_format(arena, "%s", message);
  LLVMDisposeMessage(message);
  return copy;
}

static fr_status describe_vectors(fr_cpu *cpu) {
  if (fr_cpu_has(cpu, "neon")) {
    cpu->vector_bytes = 16;
    cpu->vector_registers = 32;
    return FR_OK;
  }
  if (!fr_cpu_has(cpu, "avx2") || !fr_cpu_has(cpu, "fma") || !fr_cpu_has(cpu, "f16c"))
    return fr_status_create(FR_CODE_UNSUPPORTED,
                            "the CPU '%s' is too old: Ferrule needs AVX2, FMA and F16C, or NEON",
                            cpu->name);
  cpu->has_mask_registers =
      fr_cpu_has(cpu, "avx512vl") && fr_cpu_has(cpu, "avx512bw") && fr_cpu_has(cpu, "avx512dq");
  cpu->vector_bytes = cpu->has_mask_registers ? 64 : 32;
  cpu->vector_registers = cpu->has_mask_registers ? 32 : 16;
  return FR_OK;
}

fr_status fr_describe_cpu(fr_arena *arena, const char *target, fr_cpu *out) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_llvm);

  *out = (fr_cpu){.name = target, .adjustments = ""};
  const char *host_triple = NULL;
  if (strcmp(target, "cpu") == 0) {
    host_triple = take_message(arena, LLVMGetDefaultTargetTriple());
    out->name = take_message(arena, LLVMGetHostCPUName());
    out->adjustments = take_message(arena, LLVMGetHostCPUFeatures());
    out->l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  }
  for (size_t i = 0; i < FR_COUNT(architectures); i++) {
    out->architecture = architectures[i].name;
    out->triple = architectures[i].triple;
    if ((host_triple && strncmp(host_triple, out->architecture, strlen(out->architecture)) != 0) ||
        !fr_each_cpu_feature(out->triple, out->name, out->adjustments, add_feature,
                             &(feature_list){arena, out}))
      continue;
    FR_TRY(describe_vectors(out));
    if (out->l2_bytes <= 0)
      out->l2_bytes = out->has_mask_registers ? 1 << 20 : 512 << 10;
    return FR_OK;
  }
  if (fr_is_gpu_target(target))
    return fr_status_create(FR_CODE_ARGUMENT, "'%s' is a GPU, but a CPU is needed here", target);
  return fr_status_create(
      FR_CODE_ARGUMENT,
      "unknown target '%s': use cpu, or LLVM's name for an x86-64 or AArch64 "
      "CPU, such as haswell, znver4 or neoverse-n1, or a GPU's, such as sm_86 or gfx942",
      out->name);
}

bool fr_cpu_from_options(fr_arena *arena, MlirOperation op, const fr_options *options,
                         fr_cpu *out) {
  fr_status status = fr_describe_cpu(arena, fr_option_string(options, "target"), out);
  if (!status)
    return true;
  fr_error_at(mlirOperationGetLocation(op), "%s", fr_status_message(status));
  fr_status_destroy(status);
  return false;
}
