// kernel.dot and kernel.tile_positions.
#ifndef FERRULE_DIALECTS_KERNEL_DOTS_H
#define FERRULE_DIALECTS_KERNEL_DOTS_H

#include "dialects/kernel/kernel.h"

extern const fr_op_table fr_kernel_dot_ops;

// The operand of a kernel.dot at which its sums begin.
enum { FR_DOT_SUMS = 2 };

#endif
