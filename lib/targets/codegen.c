#include "lib/targets/codegen.h"
#include "ferrule/diagnostics.h"
#include "lib/bridge/lld.h"

#include <errno.h>
#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/Target/LLVMIR.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Without a handler, LLVM prints an error and exits.
static void keep_first_error(LLVMDiagnosticInfoRef diagnostic, void *data) {
  fr_llvm_unit *unit = data;
  if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError && !unit->error)
    unit->error = LLVMGetDiagInfoDescription(diagnostic);
}

fr_status fr_llvm_translate(MlirOperation module, const char *triple, const char *processor,
                            const char *features, fr_llvm_unit *unit) {
  *unit = (fr_llvm_unit){.context = LLVMContextCreate()};
  LLVMContextSetDiagnosticHandler(unit->context, keep_first_error, unit);
  fr_capture *capture = fr_capture_begin(mlirOperationGetContext(module));
  unit->module = mlirTranslateModuleToLLVMIR(module, unit->context);
  FR_TRY(fr_capture_end(capture, FR_CODE_INTERNAL));
  if (!unit->module)
    return fr_status_create(FR_CODE_INTERNAL, "the module does not translate to LLVM IR");

  LLVMTargetRef target;
  if (LLVMGetTargetFromTriple(triple, &target, NULL))
    return fr_status_create(FR_CODE_UNSUPPORTED, "this LLVM has no back end for %s", triple);
  unit->machine =
      LLVMCreateTargetMachine(target, triple, processor, features, LLVMCodeGenLevelDefault,
                              LLVMRelocPIC, LLVMCodeModelSmall);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(unit->machine);
  LLVMSetTarget(unit->module, triple);
  LLVMSetModuleDataLayout(unit->module, layout);
  LLVMDisposeTargetData(layout);
  return FR_OK;
}

void fr_llvm_release(fr_llvm_unit *unit) {
  if (unit->machine)
    LLVMDisposeTargetMachine(unit->machine);
  if (unit->module)
    LLVMDisposeModule(unit->module);
  LLVMContextDispose(unit->context);
  LLVMDisposeMessage(unit->error);
}

fr_status fr_llvm_optimise(fr_llvm_unit *unit, const char *passes) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(unit->module, passes, unit->machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (!error)
    return FR_OK;
  char *message = LLVMGetErrorMessage(error);
  fr_status status = fr_status_create(FR_CODE_INTERNAL, "LLVM cannot optimise: %s", message);
  LLVMDisposeErrorMessage(message);
  return status;
}

fr_status fr_copy_code(const void *code, size_t count, void **bytes, size_t *size) {
  char *copy = malloc(count + 1);
  if (!copy)
    return fr_status_create(FR_CODE_MEMORY, "out of memory for %zu bytes of code", count);
  memcpy(copy, code, count);
  copy[count] = '\0';
  *bytes = copy;
  *size = count;
  return FR_OK;
}

fr_status fr_llvm_emit(fr_llvm_unit *unit, fr_code_form form, void **bytes, size_t *size) {
  char *text = NULL;
  LLVMMemoryBufferRef buffer = NULL;
  fr_status status;
  if (form == FR_FORM_LLVM) {
    text = LLVMPrintModuleToString(unit->module);
    status = fr_copy_code(text, strlen(text), bytes, size);
  } else if (LLVMTargetMachineEmitToMemoryBuffer(
                 unit->machine, unit->module,
                 form == FR_FORM_ASSEMBLY ? LLVMAssemblyFile : LLVMObjectFile, &text, &buffer) ||
             unit->error) {
    status = fr_status_create(FR_CODE_INTERNAL, "LLVM cannot generate code: %s",
                              text ? text : unit->error);
  } else {
    status = fr_copy_code(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer), bytes, size);
  }
  LLVMDisposeMemoryBuffer(buffer);
  LLVMDisposeMessage(text);
  return status;
}

// The linker reads files, but this one needs no folder that can be written to.
fr_status fr_link_object(const void *object, size_t object_size, void **bytes, size_t *size) {
  int file = memfd_create("ferrule.o", MFD_CLOEXEC);
  char path[32];
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  const char *arguments[] = {"--no-undefined", "-z", "noexecstack", path};
  fr_status status =
      file >= 0 && write(file, object, object_size) == (ssize_t)object_size
          ? fr_link_shared(arguments, FR_COUNT(arguments), bytes, size)
          : fr_status_create(FR_CODE_IO, "cannot hand code to the linker: %s", strerror(errno));
  if (file >= 0)
    close(file);
  return status;
}
