// From the LLVM dialect to a shared library.
#include "lib/bridge/lld.h"
#include "lib/targets/cpu/cpu.h"

#include <errno.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/Target/LLVMIR.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The code is vectorised already; default<O2> takes twice as long and makes it no faster.
static const char optimisations[] =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm))";

static fr_status copy_out(const void *data, size_t count, void **bytes, size_t *size) {
  char *copy = malloc(count + 1);
  if (!copy)
    return fr_status_create(FR_CODE_MEMORY, "out of memory for %zu bytes of code", count);
  memcpy(copy, data, count);
  copy[count] = '\0';
  *bytes = copy;
  *size = count;
  return FR_OK;
}

// The linker reads files, but this one needs no folder that can be written to.
static fr_status link_object(fr_arena *arena, LLVMMemoryBufferRef object, void **bytes,
                             size_t *size) {
  int file = memfd_create("ferrule.o", MFD_CLOEXEC);
  size_t length = LLVMGetBufferSize(object);
  const char *arguments[] = {"--no-undefined", "-z", "noexecstack",
                             fr_arena_format(arena, "/proc/self/fd/%d", file)};
  fr_status status =
      file >= 0 && write(file, LLVMGetBufferStart(object), length) == (ssize_t)length
          ? fr_link_shared(arguments, FR_COUNT(arguments), bytes, size)
          : fr_status_create(FR_CODE_IO, "cannot hand code to the linker: %s", strerror(errno));
  if (file >= 0)
    close(file);
  return status;
}

static fr_status emit(fr_arena *arena, LLVMTargetMachineRef machine, LLVMModuleRef module,
                      fr_code_form form, void **bytes, size_t *size) {
  char *text = NULL;
  LLVMMemoryBufferRef buffer = NULL;
  fr_status status;
  if (form == FR_FORM_LLVM) {
    text = LLVMPrintModuleToString(module);
    status = copy_out(text, strlen(text), bytes, size);
  } else if (LLVMTargetMachineEmitToMemoryBuffer(
                 machine, module, form == FR_FORM_ASSEMBLY ? LLVMAssemblyFile : LLVMObjectFile,
                 &text, &buffer)) {
    status = fr_status_create(FR_CODE_INTERNAL, "LLVM cannot generate code: %s", text);
  } else if (form == FR_FORM_ASSEMBLY) {
    status = copy_out(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer), bytes, size);
  } else {
    status = link_object(arena, buffer, bytes, size);
  }
  LLVMDisposeMemoryBuffer(buffer);
  LLVMDisposeMessage(text);
  return status;
}

static fr_status optimise(LLVMTargetMachineRef machine, LLVMModuleRef module) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(module, optimisations, machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (!error)
    return FR_OK;
  char *message = LLVMGetErrorMessage(error);
  fr_status status = fr_status_create(FR_CODE_INTERNAL, "LLVM cannot optimise: %s", message);
  LLVMDisposeErrorMessage(message);
  return status;
}

static fr_status compile(fr_arena *arena, const fr_cpu *cpu, LLVMModuleRef module,
                         fr_code_form form, void **bytes, size_t *size) {
  LLVMTargetRef target;
  if (LLVMGetTargetFromTriple(cpu->triple, &target, NULL))
    return fr_status_create(FR_CODE_UNSUPPORTED, "this LLVM has no back end for %s", cpu->triple);
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachine(target, cpu->triple, cpu->name, cpu->adjustments,
                              LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  LLVMSetTarget(module, cpu->triple);
  LLVMSetModuleDataLayout(module, layout);
  LLVMDisposeTargetData(layout);
  fr_status status = optimise(machine, module);
  if (!status)
    status = emit(arena, machine, module, form, bytes, size);
  LLVMDisposeTargetMachine(machine);
  return status;
}

fr_status fr_cpu_generate_code(fr_arena *arena, const fr_cpu *cpu, MlirOperation module,
                               fr_code_form form, void **bytes, size_t *size) {
  LLVMContextRef context = LLVMContextCreate();
  fr_capture *capture = fr_capture_begin(mlirOperationGetContext(module));
  LLVMModuleRef translated = mlirTranslateModuleToLLVMIR(module, context);
  fr_status status = fr_capture_end(capture, FR_CODE_INTERNAL);
  if (!status)
    status = translated
                 ? compile(arena, cpu, translated, form, bytes, size)
                 : fr_status_create(FR_CODE_INTERNAL, "the module does not translate to LLVM IR");
  if (translated)
    LLVMDisposeModule(translated);
  LLVMContextDispose(context);
  return status;
}
