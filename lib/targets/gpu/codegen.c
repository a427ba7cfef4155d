#include "lib/targets/gpu/codegen.h"
#include "ferrule/diagnostics.h"
#include "lib/targets/amdgpu/amdgpu.h"
#include "lib/targets/nvptx/nvptx.h"

#include <inttypes.h>
#include <llvm-c/Core.h>

enum { SHARED_SPACE = 3 };

void fr_add_gpu_lowering(fr_pipeline *pipeline, const fr_options *options) {
  fr_pipeline_add(pipeline, "gpu.module(convert-math-to-llvm)");
  fr_pipeline_add_with(pipeline, fr_gpu_legalize.flag, options);
  fr_pipeline_add(pipeline, "gpu.module(convert-scf-to-cf)");
  fr_arena arena = {0};
  fr_gpu gpu;
  fr_status status = fr_describe_gpu(&arena, fr_option_string(options, "target"), &gpu);
  // A bad name is for gpu-legalize to report, at the module's location.
  if (status)
    fr_status_destroy(status);
  else if (gpu.vendor == FR_GPU_NVIDIA)
    fr_pipeline_add(pipeline, "gpu.module(convert-gpu-to-nvvm,reconcile-unrealized-casts)");
  else
    fr_pipeline_add(pipeline, fr_arena_format(&arena,
                                              "gpu.module(convert-gpu-to-rocdl{chipset=%s "
                                              "runtime=HIP},reconcile-unrealized-casts)",
                                              gpu.chip));
  fr_arena_release(&arena);
}

// The schedules have vectorised and tiled already. What is left is to keep a thread's arrays in
// registers, for which their loops must be unrolled, to find the memory that each pointer is in,
// and to tidy up.
static const char optimisations[] =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,scalarize-masked-mem-intrin,infer-"
    "address-spaces,simplifycfg,"
    "loop-mssa(loop-rotate,licm),loop(indvars,loop-unroll-full),sroa,early-cse,"
    "instcombine<no-verify-fixpoint>,simplifycfg)";

static bool is_used_in(LLVMValueRef value, LLVMValueRef function) {
  for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (LLVMIsAInstruction(user)
            ? LLVMGetBasicBlockParent(LLVMGetInstructionParent(user)) == function
            : LLVMIsAConstantExpr(user) && is_used_in(user, function))
      return true;
  }
  return false;
}

static int64_t shared_bytes_of(LLVMModuleRef module, LLVMValueRef function) {
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(module);
  uint64_t total = 0;
  for (LLVMValueRef g = LLVMGetFirstGlobal(module); g; g = LLVMGetNextGlobal(g))
    if (LLVMGetPointerAddressSpace(LLVMTypeOf(g)) == SHARED_SPACE && is_used_in(g, function))
      total += LLVMABISizeOfType(layout, LLVMGlobalGetValueType(g));
  return (int64_t)total;
}

static int64_t private_bytes_of(LLVMModuleRef module, LLVMValueRef function) {
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(module);
  LLVMBasicBlockRef entry = LLVMGetFirstBasicBlock(function);
  uint64_t total = 0;
  for (LLVMValueRef i = entry ? LLVMGetFirstInstruction(entry) : NULL; i;
       i = LLVMGetNextInstruction(i))
    if (LLVMIsAAllocaInst(i) && LLVMIsAConstantInt(LLVMGetOperand(i, 0)))
      total += LLVMABISizeOfType(layout, LLVMGetAllocatedType(i)) *
               LLVMConstIntGetZExtValue(LLVMGetOperand(i, 0));
  return (int64_t)total;
}

static bool check_bytes(const fr_gpu *gpu, MlirOperation kernel, const char *memory, int64_t bytes,
                        int64_t limit) {
  if (bytes > limit)
    fr_error_at(mlirOperationGetLocation(kernel),
                "this kernel needs %" PRId64 " bytes of %s, but %s allows %" PRId64, bytes, memory,
                gpu->name, limit);
  return bytes <= limit;
}

static bool check_function(const fr_gpu *gpu, MlirOperation op, LLVMModuleRef module) {
  const char *name = fr_string_of_attr(fr_get_attr(op, "sym_name"));
  LLVMValueRef function = LLVMGetNamedFunction(module, name);
  if (LLVMIsDeclaration(function) && LLVMGetFirstUse(function)) {
    fr_error_at(mlirOperationGetLocation(op),
                "'%s' is not defined, and code for a GPU is linked with no library", name);
    return false;
  }
  return check_bytes(gpu, op, "shared memory", shared_bytes_of(module, function),
                     gpu->static_shared_bytes) &&
         check_bytes(gpu, op, "scratch memory for each thread", private_bytes_of(module, function),
                     gpu->private_bytes);
}

// A driver would find these faults only when it loads the image, and could not say where they are.
// The first is enough, as a kernel's variants would repeat it.
static fr_status check_functions(const fr_gpu *gpu, MlirOperation source, LLVMModuleRef module) {
  fr_capture *capture = fr_capture_begin(mlirOperationGetContext(source));
  FR_FOR_EACH_OP(op, fr_body(source, 0)) {
    if (fr_op_is(op, "llvm.func") && !check_function(gpu, op, module))
      break;
  }
  return fr_capture_end(capture, FR_CODE_UNSUPPORTED);
}

static fr_status compile(const fr_gpu *gpu, fr_llvm_unit *unit, fr_code_form form, void **bytes,
                         size_t *size) {
  FR_TRY(fr_llvm_optimise(unit, optimisations));
  if (gpu->vendor == FR_GPU_AMD)
    return fr_amdgpu_emit(gpu, unit, form, bytes, size);
  // With no +ptx feature LLVM takes the first version of PTX that has the chip, which the most
  // drivers accept.
  return fr_llvm_emit(unit, form == FR_FORM_LIBRARY ? FR_FORM_ASSEMBLY : form, bytes, size);
}

fr_status fr_gpu_generate_code(fr_arena *arena, const fr_gpu *gpu, MlirOperation module,
                               fr_code_form form, void **bytes, size_t *size) {
  if (gpu->vendor == FR_GPU_NVIDIA)
    fr_nvptx_pass_tensor_maps(arena, module);
  if (gpu->vendor == FR_GPU_NVIDIA && form != FR_FORM_LLVM)
    fr_nvptx_attach_lines(arena, module);
  fr_llvm_unit unit;
  fr_status status = fr_llvm_translate(module, gpu->triple, gpu->chip, "", &unit);
  if (!status)
    status = check_functions(gpu, module, unit.module);
  if (!status)
    status = compile(gpu, &unit, form, bytes, size);
  fr_llvm_release(&unit);
  return status;
}
