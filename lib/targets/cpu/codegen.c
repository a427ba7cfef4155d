// From the LLVM dialect to a shared library.
#include "lib/targets/cpu/cpu.h"

#include <stdlib.h>

// The code is vectorised already; default<O2> takes twice as long and makes it no faster.
static const char optimisations[] =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm))";

static fr_status compile(fr_llvm_unit *unit, fr_code_form form, void **bytes, size_t *size) {
  FR_TRY(fr_llvm_optimise(unit, optimisations));
  if (form != FR_FORM_LIBRARY)
    return fr_llvm_emit(unit, form, bytes, size);
  void *object;
  size_t object_size;
  FR_TRY(fr_llvm_emit(unit, form, &object, &object_size));
  fr_status status = fr_link_object(object, object_size, bytes, size);
  free(object);
  return status;
}

fr_status fr_cpu_generate_code(const fr_cpu *cpu, MlirOperation module, fr_code_form form,
                               void **bytes, size_t *size) {
  fr_llvm_unit unit;
  fr_status status = fr_llvm_translate(module, cpu->triple, cpu->name, cpu->adjustments, &unit);
  if (!status)
    status = compile(&unit, form, bytes, size);
  fr_llvm_release(&unit);
  return status;
}
