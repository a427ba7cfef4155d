// LLVM ends the process when it is given a chip that it does not know, so names are checked here.
#include "lib/targets/gpu/target.h"
#include "ferrule/diagnostics.h"
#include "lib/bridge/subtarget.h"
#include "lib/targets/gpu/attention/tilings.h"
#include "lib/targets/gpu/matmul/tilings.h"

#include <llvm-c/Target.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static void initialize_llvm(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
}

static fr_status unknown(const char *name) {
  return fr_status_create(FR_CODE_ARGUMENT,
                          "unknown GPU '%s': use a name such as sm_80, sm_90a or sm_120 for "
                          "NVIDIA, or gfx90a, gfx942 or gfx1100 for AMD",
                          name);
}

static void note_feature(const char *feature, void *data) {
  fr_gpu *gpu = data;
  if (strcmp(feature, "wavefrontsize64") == 0)
    gpu->warp_size = 64;
  if (strcmp(feature, "gfx90a-insts") == 0)
    gpu->matrix_isas = FR_ISA_MFMA;
}

static bool ask_llvm(fr_gpu *gpu) {
  return fr_each_cpu_feature(gpu->triple, gpu->chip, "", note_feature, gpu);
}

static fr_status describe_nvidia(fr_arena *arena, const char *number, fr_gpu *gpu) {
  size_t digits = strspn(number, "0123456789");
  const char *suffix = number + digits;
  if (digits < 2 || digits > 3 || *number == '0' ||
      (*suffix && strcmp(suffix, "a") != 0 && strcmp(suffix, "f") != 0))
    return unknown(gpu->name);
  long capability = strtol(number, NULL, 10);
  if (capability < 80)
    return fr_status_create(FR_CODE_UNSUPPORTED,
                            "the GPU '%s' is too old: Ferrule needs sm_80 (Ampere) or later",
                            gpu->name);
  // Suffixes began with sm_90a.
  if (*suffix && capability < 90)
    return unknown(gpu->name);
  gpu->vendor = FR_GPU_NVIDIA;
  gpu->triple = "nvptx64-nvidia-cuda";
  gpu->static_shared_bytes = 48 << 10;
  gpu->private_bytes = 512 << 10;
  // Plain PTX also runs on later GPUs, which may have no more than sm_86.
  bool is_hopper = strcmp(number, "90a") == 0;
  gpu->shared_bytes = (is_hopper ? 227 : 99) << 10;
  gpu->matrix_isas = FR_ISA_MMA | (is_hopper ? FR_ISA_WGMMA : 0);
  if (ask_llvm(gpu))
    return FR_OK;
  // A driver compiles plain PTX for any later GPU.
  static const long families[] = {120, 100, 90, 80};
  size_t i = 0;
  while (i + 1 < FR_COUNT(families) && families[i] > capability)
    i++;
  gpu->chip = fr_arena_format(arena, "sm_%ld", families[i]);
  return FR_OK;
}

static fr_status describe_amd(const char *number, fr_gpu *gpu) {
  gpu->vendor = FR_GPU_AMD;
  gpu->triple = "amdgcn-amd-amdhsa";
  gpu->static_shared_bytes = gpu->shared_bytes = 64 << 10;
  // The generic targets, such as gfx11-generic, need a later version of the code object.
  if (number[strspn(number, "0123456789abcdef")] || !ask_llvm(gpu))
    return unknown(gpu->name);
  if (strtol(number, NULL, 16) < 0x900)
    return fr_status_create(FR_CODE_UNSUPPORTED,
                            "the GPU '%s' is too old: Ferrule needs gfx900 (Vega) or later",
                            gpu->name);
  enum { WAVE_PRIVATE_BYTES = 8191 << 10 };
  gpu->private_bytes = WAVE_PRIVATE_BYTES / gpu->warp_size;
  return FR_OK;
}

static fr_status read_switch(const char *name, bool *out) {
  const char *text = getenv(name);
  *out = text && strcmp(text, "1") == 0;
  if (text && *text && !*out && strcmp(text, "0") != 0)
    return fr_status_create(FR_CODE_ARGUMENT, "%s is '%s', but must be 0 or 1", name, text);
  return FR_OK;
}

static fr_status unknown_tiling(const char *setting, const char *name) {
  return fr_status_create(
      FR_CODE_ARGUMENT,
      "%s is '%s', which is no tiling; ferrule-opt --gpu-print-tilings lists them", setting, name);
}

static fr_status read_settings(fr_arena *arena, fr_gpu *gpu) {
  FR_TRY(read_switch("FERRULE_WGMMA", &gpu->uses_wgmma));
  FR_TRY(read_switch("FERRULE_TF32", &gpu->uses_tf32));
  static const char matmul[] = "FERRULE_MATMUL_TILING", attention[] = "FERRULE_ATTENTION_TILING";
  const char *name = getenv(matmul);
  if (name && *name && !(gpu->tiling = fr_tiling_named(arena, name)))
    return unknown_tiling(matmul, name);
  name = getenv(attention);
  if (name && *name && !(gpu->attention_tiling = fr_attention_tiling_named(arena, name)))
    return unknown_tiling(attention, name);
  return FR_OK;
}

fr_status fr_describe_gpu(fr_arena *arena, const char *name, fr_gpu *out) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_llvm);

  *out = (fr_gpu){.name = name, .chip = name, .warp_size = 32};
  FR_TRY(read_settings(arena, out));
  if (strncmp(name, "sm_", 3) == 0)
    return describe_nvidia(arena, name + 3, out);
  return strncmp(name, "gfx", 3) == 0 ? describe_amd(name + 3, out) : unknown(name);
}

bool fr_gpu_from_options(fr_arena *arena, MlirOperation op, const fr_options *options,
                         fr_gpu *out) {
  fr_status status = fr_describe_gpu(arena, fr_option_string(options, "target"), out);
  if (!status)
    return true;
  fr_error_at(mlirOperationGetLocation(op), "%s", fr_status_message(status));
  fr_status_destroy(status);
  return false;
}
