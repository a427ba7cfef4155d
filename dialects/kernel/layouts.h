// Layouts for tensor cores: which lane holds an element of a matrix, and where it waits in shared
// memory. An instruction is known by its layouts alone, so one schedule serves all of them.
#ifndef FERRULE_DIALECTS_KERNEL_LAYOUTS_H
#define FERRULE_DIALECTS_KERNEL_LAYOUTS_H

#include "dialects/kernel/kernel.h"

extern const fr_param_def fr_kernel_fragment_def, fr_kernel_swizzle_def, fr_kernel_tensor_map_def;
extern const fr_op_table fr_kernel_matrix_ops, fr_kernel_warpgroup_ops;

enum { FR_MOST_LANE_BITS = 6, FR_MOST_ELEMENT_BITS = 3 };

typedef struct fr_place {
  int32_t row, column;
} fr_place;

// A small matrix in the registers of a warp. Each bit that is set in a lane's number, and in the
// number of one of its elements, adds a step to that element's place.
typedef struct fr_fragment {
  unsigned lane_bits, element_bits;
  fr_place lanes[FR_MOST_LANE_BITS], elements[FR_MOST_ELEMENT_BITS];
} fr_fragment;

MlirAttribute fr_fragment_attr(MlirContext context, const fr_fragment *fragment);
// Where lane 0 has this element.
fr_place fr_element_place(const fr_fragment *fragment, int64_t element);
static inline int64_t fr_element_count(const fr_fragment *fragment) {
  return (int64_t)1 << fragment->element_bits;
}
// How many of a lane's elements lie side by side in a row.
int64_t fr_fragment_run(const fr_fragment *fragment);

// An offset's `bits` bits from `base` on are flipped by those that lie `shift` higher. Rows that
// would begin in one bank of shared memory then begin in different ones.
typedef struct fr_swizzle {
  int64_t bits, base, shift;
} fr_swizzle;

MlirAttribute fr_swizzle_attr(MlirContext context, fr_swizzle swizzle);
fr_swizzle fr_swizzle_of(MlirAttribute attr);
// The bits that may be flipped.
static inline int64_t fr_swizzle_mask(fr_swizzle swizzle) {
  return (((int64_t)1 << swizzle.bits) - 1) << swizzle.base;
}

typedef enum fr_matrix_isa {
  FR_ISA_MMA = 1 << 0,   // sm_80 and later
  FR_ISA_WGMMA = 1 << 1, // sm_90a
  FR_ISA_MFMA = 1 << 2,  // gfx90a and later CDNA
} fr_matrix_isa;

enum { FR_LHS, FR_RHS };

// An instruction that adds lhs (rows by depth) times the transpose of rhs (columns by depth) to
// float32 sums. The factors are vectors of i32, with two half floats in each.
typedef struct fr_mma {
  fr_matrix_isa isa;
  fr_dtype dtype;   // float32 is rounded to tf32
  int64_t lines[2]; // rows, columns
  int64_t depth;
  const fr_fragment *factors[2], *sums;
  const char *intrinsic;
} fr_mma;

// NULL if there is none. `isas` is a union of fr_matrix_isa.
const fr_mma *fr_find_mma(unsigned isas, fr_dtype dtype);
// That of a kernel.mma; NULL if no instruction has its layouts.
const fr_mma *fr_mma_of(MlirOperation op);
MlirType fr_factor_type(MlirContext context, const fr_mma *mma, size_t side);
MlirType fr_sums_type(MlirContext context, const fr_mma *mma);
// What a GPU must have to run `op`; 0 for an op that any can run.
fr_matrix_isa fr_isa_needed_by(MlirOperation op);

// The operands of a kernel.copy_async.
enum { FR_COPY_TO, FR_COPY_FROM = 2, FR_COPY_MASK = 4 };
// Those of a kernel.copy_box, and of a kernel.warpgroup_mma.
enum { FR_BOX_TO = 3, FR_BOX_MAP = 5 };
enum { FR_WARPGROUP_SUMS = 4 };

// A box is what the tensor memory accelerator copies, and a warpgroup multiplies: rows of 128
// bytes.
enum { FR_BOX_COLUMNS = 64, FR_MOST_BOX_ROWS = 256, FR_MOST_MAP_RANK = 5 };
#define FR_BOX_SWIZZLE ((fr_swizzle){3, 3, 3})
// Of a kernel.tensor_map.
size_t fr_map_rank(MlirOperation map);

#endif
