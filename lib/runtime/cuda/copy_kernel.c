// Written out, since strided tensors are copied where there is no compiler and no model.
#include "lib/runtime/cuda/copy_kernel.h"

#include "ferrule/dtype.h"

_Static_assert(FR_MAX_RANK == 16, "EACH_AXIS lists one axis more than a tensor can have");

// clang-format off
#define EACH_AXIS(X) \
  X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)

#define PARAMETERS(n) ",\n.param .u64 size" #n ", .param .u64 to" #n ", .param .u64 from" #n

// Takes the position along axis n out of %index. Once that is 0, so are all further positions.
#define STEP(n) \
  "ld.param.u64 %size, [size" #n "];\n" \
  "div.u64 %outer, %index, %size;\n" \
  "mul.lo.u64 %size, %outer, %size;\n" \
  "sub.u64 %position, %index, %size;\n" \
  "ld.param.u64 %stride, [to" #n "];\n" \
  "mad.lo.u64 %to, %position, %stride, %to;\n" \
  "ld.param.u64 %stride, [from" #n "];\n" \
  "mad.lo.u64 %from, %position, %stride, %from;\n" \
  "mov.u64 %index, %outer;\n" \
  "setp.eq.u64 %p, %index, 0;\n" \
  "@%p bra MOVE;\n"

#define MOVE(bytes, type, value) \
  "setp.eq.u64 %p, %size, " #bytes ";\n" \
  "@%p ld.global." type " " value ", [%from];\n" \
  "@%p st.global." type " [%to], " value ";\n"

const char fr_cuda_copy_kernel[] =
  ".version 7.0\n"
  ".target sm_80\n"
  ".address_size 64\n"
  ".visible .entry ferrule_strided_copy(\n"
  ".param .u64 to, .param .u64 from, .param .u64 count, .param .u64 unit"
  EACH_AXIS(PARAMETERS) ")\n"
  "{\n"
  ".reg .pred %p;\n"
  ".reg .b32 %block, %threads, %thread, %narrow;\n"
  ".reg .b64 %index, %outer, %position, %size, %stride, %to, %from, %wide;\n"
  "mov.u32 %block, %ctaid.x;\n"
  "mov.u32 %threads, %ntid.x;\n"
  "mov.u32 %thread, %tid.x;\n"
  "cvt.u64.u32 %index, %thread;\n"
  "mad.wide.u32 %index, %block, %threads, %index;\n"
  "ld.param.u64 %size, [count];\n"
  "setp.ge.u64 %p, %index, %size;\n"
  "@%p bra DONE;\n"
  "ld.param.u64 %to, [to];\n"
  "ld.param.u64 %from, [from];\n"
  "cvta.to.global.u64 %to, %to;\n"
  "cvta.to.global.u64 %from, %from;\n"
  EACH_AXIS(STEP)
  "MOVE:\n"
  "ld.param.u64 %size, [unit];\n"
  MOVE(1, "u8", "%narrow")
  MOVE(2, "u16", "%narrow")
  MOVE(4, "u32", "%narrow")
  MOVE(8, "u64", "%wide")
  "DONE:\n"
  "ret;\n"
  "}\n";
// clang-format on
