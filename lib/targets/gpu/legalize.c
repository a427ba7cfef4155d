// legalize.c: make a gpu.module fit for upstream's conversions and for LLVM's back ends.
//
// In:  a gpu.module after convert-math-to-llvm.
// Out: the same kernels. Maths that the conversions would send to libdevice or ocml calls an LLVM
//      intrinsic by name. For AMD, stack memory is in its own address space. Kernels and loops
//      carry the hints that keep the back ends from spilling registers.
// What would make LLVM end the process, or a driver refuse the image, is an error here.
#include "ferrule/diagnostics.h"
#include "lib/ir/inspect.h"
#include "lib/targets/gpu/codegen.h"
#include "lib/targets/llvm/to_llvm.h"
#include "lib/targets/math/passes.h"

#include <ctype.h>
#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

enum { AMD_PRIVATE_SPACE = 5 };

// Both back ends compute these as IEEE 754 asks.
static const struct {
  const char *op, *intrinsic;
} exact_maths[] = {
    {"llvm.intr.fabs", "llvm.fabs"},   {"llvm.intr.copysign", "llvm.copysign"},
    {"llvm.intr.sqrt", "llvm.sqrt"},   {"llvm.intr.fma", "llvm.fma"},
    {"llvm.intr.floor", "llvm.floor"}, {"llvm.intr.ceil", "llvm.ceil"},
    {"llvm.intr.round", "llvm.round"}, {"llvm.intr.roundeven", "llvm.roundeven"},
    {"arith.maxnumf", "llvm.maxnum"},  {"arith.minnumf", "llvm.minnum"},
};

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool needs_library(const char *name) {
  static const char *const prefixes[] = {
      "math.",          "arith.remf",     "llvm.frem",      "llvm.intr.exp", "llvm.intr.log",
      "llvm.intr.pow",  "llvm.intr.sin",  "llvm.intr.cos",  "llvm.intr.tan", "llvm.intr.asin",
      "llvm.intr.acos", "llvm.intr.atan", "llvm.intr.lrint"};
  for (size_t i = 0; i < FR_COUNT(prefixes); i++)
    if (starts_with(name, prefixes[i]))
      return true;
  return false;
}

static void call_intrinsic(fr_arena *arena, MlirOperation op, const char *intrinsic) {
  fr_builder b = fr_builder_before(op);
  MlirValue result =
      fr_call_intrinsic(&b, intrinsic, fr_type(fr_result(op, 0)), fr_operands_of(arena, op));
  fr_replace(&b, op, FR_VALUES(result));
}

static void allocate_privately(fr_arena *arena, MlirOperation alloca) {
  MlirType pointer = fr_type(fr_result(alloca, 0));
  if (mlirLLVMPointerTypeGetAddressSpace(pointer) == AMD_PRIVATE_SPACE)
    return;
  fr_builder b = fr_builder_before(alloca);
  MlirValue memory =
      fr_emit_with(&b, "llvm.alloca", mlirLLVMPointerTypeGet(b.context, AMD_PRIVATE_SPACE),
                   fr_operands_of(arena, alloca), fr_attrs_of(arena, alloca));
  MlirValue generic = fr_emit(&b, "llvm.addrspacecast", pointer, FR_VALUES(memory));
  fr_replace(&b, alloca, FR_VALUES(generic));
}

static bool check_name(MlirOperation op, const char *name) {
  static const char *const reserved_by_ptx[] = {"_", "A7", "WARP_SZ", "function_name",
                                                "inlined_at"};
  bool is_valid = *name && !isdigit((unsigned char)*name) &&
                  !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                     "0123456789_")];
  for (size_t i = 0; i < FR_COUNT(reserved_by_ptx); i++)
    is_valid &= strcmp(name, reserved_by_ptx[i]) != 0;
  return is_valid ||
         fr_op_error(op,
                     "'%s' cannot be a name on a GPU: use letters, digits and underscores, "
                     "and no word that PTX reserves",
                     name);
}

static bool legalize_op(fr_arena *arena, const fr_gpu *gpu, MlirOperation op) {
  const char *name = fr_op_name(op);
  for (size_t i = 0; i < FR_COUNT(exact_maths); i++)
    if (strcmp(name, exact_maths[i].op) == 0) {
      call_intrinsic(arena, op, exact_maths[i].intrinsic);
      return true;
    }
  bool is_amd = gpu->vendor == FR_GPU_AMD;
  if (fr_op_is(op, "llvm.intr.exp2") && fr_may_approximate(op)) {
    call_intrinsic(arena, op, is_amd ? "llvm.exp2" : "llvm.nvvm.ex2.approx.ftz");
    return true;
  }
  if (needs_library(name))
    return fr_op_error(op, "has no exact instruction on a GPU, and expand-math has not "
                           "written it out");
  if (is_amd ? starts_with(name, "nvvm.") || starts_with(name, "nvgpu.")
             : starts_with(name, "rocdl.") || starts_with(name, "amdgpu."))
    return fr_op_error(op, "belongs to another vendor's GPUs, but the target is %s", gpu->name);
  if (is_amd && fr_op_is(op, "llvm.alloca"))
    allocate_privately(arena, op);
  return true;
}

// Nothing moves across a barrier, so copies of such a loop's body would only cost registers. A
// thread's arrays, though, stay in memory unless the loops over them are unrolled.
static void keep_barrier_loops_rolled(fr_arena *arena, MlirOperation kernel) {
  if (fr_collect_ops(arena, kernel, "llvm.alloca").count)
    return;
  MlirAttribute rolled = mlirAttributeParseGet(
      mlirOperationGetContext(kernel), fr_str("#llvm.loop_annotation<unroll = <disable = true>>"));
  fr_op_list barriers = fr_collect_ops(arena, kernel, "gpu.barrier");
  for (size_t i = 0; i < barriers.count; i++)
    for (MlirOperation loop = barriers.items[i]; (loop = fr_enclosing(loop, "scf.for")).ptr;)
      fr_set_attr(loop, "loop_annotation", rolled);
}

static void set_launch_bounds(const fr_gpu *gpu, MlirOperation kernel) {
  MlirContext context = mlirOperationGetContext(kernel);
  bool has_block_size = fr_get_attr(kernel, "known_block_size").ptr;
  // Upstream's default is 256 threads.
  if (gpu->vendor == FR_GPU_AMD && !has_block_size)
    fr_set_attr(kernel, "rocdl.flat_work_group_size", fr_string_attr(context, "1,1024"));
  // Otherwise ptxas spills registers to fit more blocks on a multiprocessor.
  if (gpu->vendor == FR_GPU_NVIDIA && has_block_size)
    fr_set_attr(kernel, "nvvm.minctasm", mlirIntegerAttrGet(mlirIntegerTypeGet(context, 32), 1));
}

static bool legalize_symbol(fr_arena *arena, const fr_gpu *gpu, MlirOperation op) {
  MlirAttribute name = fr_get_attr(op, "sym_name");
  if (name.ptr && !check_name(op, fr_string_of_attr(name)))
    return false;
  if (fr_op_is(op, "gpu.func")) {
    set_launch_bounds(gpu, op);
    keep_barrier_loops_rolled(arena, op);
  }
  return true;
}

static bool run(MlirOperation module, const fr_options *options) {
  fr_arena arena = {0};
  fr_gpu gpu;
  bool succeeded = fr_gpu_from_options(&arena, module, options, &gpu);
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    succeeded = succeeded && legalize_symbol(&arena, &gpu, op);
  }
  fr_op_list ops = fr_collect_ops(&arena, module, NULL);
  for (size_t i = 0; succeeded && i < ops.count; i++)
    succeeded = legalize_op(&arena, &gpu, ops.items[i]);
  fr_arena_release(&arena);
  return succeeded;
}

const fr_pass_def fr_gpu_legalize = {
    .flag = "gpu-legalize",
    .summary = "Keep a gpu.module clear of vendors' maths libraries, and check it against a GPU",
    .anchor = "gpu.module",
    .depends = "llvm",
    .options = (const fr_option_def[]){FR_GPU_TARGET_OPTION("sm_80"), {0}},
    .run = run,
};
