// From LLVM IR to a code object that HIP loads.
#include "lib/targets/amdgpu/amdgpu.h"

#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <stdlib.h>
#include <string.h>

enum { GLOBAL_SPACE = 1 };

// LLVM's default, version 6, would need ROCm 6.3.
static void set_code_object_version(fr_llvm_unit *unit) {
  static const char key[] = "amdhsa_code_object_version";
  LLVMValueRef version = LLVMConstInt(LLVMInt32TypeInContext(unit->context), 500, false);
  LLVMAddModuleFlag(unit->module, LLVMModuleFlagBehaviorError, key, strlen(key),
                    LLVMValueAsMetadata(version));
}

// As clang's -fembed-bitcode does, in a section that is not loaded. With it, a tool can inspect the
// kernels of any artifact, or run them without the GPU.
static void embed_bitcode(fr_llvm_unit *unit) {
  LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(unit->module);
  LLVMValueRef bytes = LLVMConstStringInContext2(unit->context, LLVMGetBufferStart(bitcode),
                                                 LLVMGetBufferSize(bitcode), true);
  LLVMDisposeMemoryBuffer(bitcode);
  LLVMValueRef global =
      LLVMAddGlobalInAddressSpace(unit->module, LLVMTypeOf(bytes), "ferrule.bitcode", GLOBAL_SPACE);
  LLVMSetInitializer(global, bytes);
  LLVMSetGlobalConstant(global, true);
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  LLVMSetSection(global, ".llvmbc");
}

fr_status fr_amdgpu_emit(const fr_gpu *gpu, fr_llvm_unit *unit, fr_code_form form, void **bytes,
                         size_t *size) {
  set_code_object_version(unit);
  // Otherwise each kernel asks the driver for a queue, a heap and a buffer for calls to the host.
  FR_TRY(fr_llvm_optimise(unit, "amdgpu-attributor"));
  if (form != FR_FORM_LIBRARY)
    return fr_llvm_emit(unit, form, bytes, size);
  embed_bitcode(unit);
  void *object;
  size_t object_size;
  FR_TRY(fr_llvm_emit(unit, form, &object, &object_size));
  fr_status status = fr_comgr_link(gpu, object, object_size, bytes, size)
                         ? FR_OK
                         : fr_link_object(object, object_size, bytes, size);
  free(object);
  return status;
}
