// What only NVIDIA's code needs.
#ifndef FERRULE_TARGETS_NVPTX_H
#define FERRULE_TARGETS_NVPTX_H

#include "lib/ir/arena.h"

#include <mlir-c/IR.h>

// Gives the locations in a lowered gpu.module the scopes that make them .file and .loc lines.
void fr_nvptx_attach_lines(fr_arena *arena, MlirOperation module);
// Makes its kernels take their tensor maps by value, and use them where they are.
void fr_nvptx_pass_tensor_maps(fr_arena *arena, MlirOperation module);

#endif
