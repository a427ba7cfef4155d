// The steps through LLVM that every target takes.
#ifndef FERRULE_TARGETS_CODEGEN_H
#define FERRULE_TARGETS_CODEGEN_H

#include "lib/ir/arena.h"

#include <llvm-c/TargetMachine.h>
#include <mlir-c/IR.h>

// A library is what a device loads: a shared library, PTX, or an AMD code object.
typedef enum fr_code_form { FR_FORM_LIBRARY, FR_FORM_LLVM, FR_FORM_ASSEMBLY } fr_code_form;

// A module in a context of its own, so that threads share nothing. It must not move.
typedef struct fr_llvm_unit {
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMTargetMachineRef machine;
  char *error; // the first that a back end reported
} fr_llvm_unit;

// Translates `module`, which is in the LLVM dialect, for a processor that LLVM knows. The caller
// releases `unit`, even on failure.
fr_status fr_llvm_translate(MlirOperation module, const char *triple, const char *processor,
                            const char *features, fr_llvm_unit *unit);
void fr_llvm_release(fr_llvm_unit *unit);

// `passes` is written as for `opt -passes`.
fr_status fr_llvm_optimise(fr_llvm_unit *unit, const char *passes);

// These give memory that the caller frees. It ends with a NUL that *size does not count.

// For FR_FORM_LIBRARY, an object that is yet to be linked.
fr_status fr_llvm_emit(fr_llvm_unit *unit, fr_code_form form, void **bytes, size_t *size);
fr_status fr_copy_code(const void *code, size_t count, void **bytes, size_t *size);

// Links with lld, into memory that the caller frees. An undefined symbol is an error.
fr_status fr_link_object(const void *object, size_t object_size, void **bytes, size_t *size);

#endif
