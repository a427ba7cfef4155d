// What only AMD's code needs.
#ifndef FERRULE_TARGETS_AMDGPU_H
#define FERRULE_TARGETS_AMDGPU_H

#include "lib/targets/codegen.h"
#include "lib/targets/gpu/target.h"

// Like fr_llvm_emit on optimised code, but a library is a linked code object.
fr_status fr_amdgpu_emit(const fr_gpu *gpu, fr_llvm_unit *unit, fr_code_form form, void **bytes,
                         size_t *size);

#endif
