// What only AMD's code needs.
#ifndef FERRULE_TARGETS_AMDGPU_H
#define FERRULE_TARGETS_AMDGPU_H

#include "lib/targets/codegen.h"
#include "lib/targets/gpu/target.h"

// Like fr_llvm_emit on optimised code, but a library is a linked code object.
fr_status fr_amdgpu_emit(const fr_gpu *gpu, fr_llvm_unit *unit, fr_code_form form, void **bytes,
                         size_t *size);

// Links into memory that the caller frees. False if there is no comgr, or it cannot: it may be
// older than the chip, or have no folder for its temporary files.
bool fr_comgr_link(const fr_gpu *gpu, const void *object, size_t object_size, void **bytes,
                   size_t *size);

#endif
