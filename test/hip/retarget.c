// Turns a code object's LLVM IR into code for this machine. AMD's intrinsics become calls into
// threads.c, and so does a check before each access. Address spaces can stay: CPUs ignore them.
#include "test/hip/double.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/Support.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHARED_SPACE = 3, PRIVATE_SPACE = 5, SHARED_GAP = 1024 };

typedef struct rewriter {
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
  LLVMTypeRef i32, pointer;
  uint32_t sites;
} rewriter;

static const char *name_of(LLVMValueRef value) { return LLVMGetValueName2(value, &(size_t){0}); }

static LLVMValueRef number(const rewriter *r, uint64_t value) {
  return LLVMConstInt(r->i32, value, false);
}

static LLVMValueRef host_address(const rewriter *r, uintptr_t address, LLVMTypeRef type) {
  return LLVMConstIntToPtr(LLVMConstInt(LLVMInt64TypeInContext(r->context), address, false), type);
}

static LLVMValueRef call_host(const rewriter *r, uintptr_t function, LLVMTypeRef result,
                              LLVMValueRef *arguments, unsigned count) {
  LLVMTypeRef types[4];
  for (unsigned i = 0; i < count; i++)
    types[i] = LLVMTypeOf(arguments[i]);
  return LLVMBuildCall2(r->builder, LLVMFunctionType(result, types, count, false),
                        host_address(r, function, r->pointer), arguments, count, "");
}

static void replace(LLVMValueRef instruction, LLVMValueRef with) {
  LLVMReplaceAllUsesWith(instruction, with);
  LLVMInstructionEraseFromParent(instruction);
}

static void rewrite_mfma(rewriter *r, LLVMValueRef call, bool is_bf16) {
  LLVMValueRef arguments[4] = {number(r, ++r->sites), number(r, is_bf16)};
  for (unsigned i = 0; i < 2; i++)
    arguments[2 + i] = LLVMBuildBitCast(r->builder, LLVMGetOperand(call, i),
                                        LLVMInt64TypeInContext(r->context), "");
  LLVMValueRef address = call_host(r, (uintptr_t)hip_mfma, r->pointer, arguments, 4);
  LLVMValueRef products = LLVMBuildLoad2(r->builder, LLVMTypeOf(call), address, "");
  LLVMSetAlignment(products, sizeof(float));
  replace(call, LLVMBuildFAdd(r->builder, LLVMGetOperand(call, 2), products, ""));
}

// Of a value of any type, 32 bits at a time.
static void rewrite_read_lane(rewriter *r, LLVMValueRef call) {
  LLVMBuilderRef b = r->builder;
  unsigned width =
      (unsigned)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(r->module), LLVMTypeOf(call));
  LLVMTypeRef type = LLVMIntTypeInContext(r->context, width);
  LLVMValueRef own = LLVMBuildBitCast(b, LLVMGetOperand(call, 0), type, "");
  LLVMValueRef read = LLVMConstNull(type);
  for (unsigned at = 0; at < width; at += 32) {
    LLVMValueRef shift = LLVMConstInt(type, at, false);
    LLVMValueRef word = LLVMBuildIntCast2(b, LLVMBuildLShr(b, own, shift, ""), r->i32, false, "");
    LLVMValueRef arguments[] = {number(r, ++r->sites), word, LLVMGetOperand(call, 1)};
    word = call_host(r, (uintptr_t)hip_read_lane, r->i32, arguments, 3);
    word = LLVMBuildShl(b, LLVMBuildIntCast2(b, word, type, false, ""), shift, "");
    read = LLVMBuildOr(b, read, word, "");
  }
  replace(call, LLVMBuildBitCast(b, read, LLVMTypeOf(call), ""));
}

static hip_error rewrite_call(rewriter *r, LLVMValueRef call) {
  enum { SITE = -1 };
  // Each function takes `first`, and then the intrinsic's operands.
  const struct {
    const char *name;
    uintptr_t function;
    int first;
  } intrinsics[] = {
      {"workitem.id.x", (uintptr_t)hip_thread_id, 0},
      {"workitem.id.y", (uintptr_t)hip_thread_id, 1},
      {"workitem.id.z", (uintptr_t)hip_thread_id, 2},
      {"workgroup.id.x", (uintptr_t)hip_block_id, 0},
      {"workgroup.id.y", (uintptr_t)hip_block_id, 1},
      {"workgroup.id.z", (uintptr_t)hip_block_id, 2},
      {"mbcnt.lo", (uintptr_t)hip_count_lower_lanes, 0},
      {"mbcnt.hi", (uintptr_t)hip_count_lower_lanes, 1},
      {"s.barrier", (uintptr_t)hip_barrier, SITE},
      {"ds.bpermute", (uintptr_t)hip_permute, SITE},
      {"ds.swizzle", (uintptr_t)hip_swizzle, SITE},
  };
  static const char prefix[] = "llvm.amdgcn.";
  const char *name = name_of(LLVMGetCalledValue(call));
  if (strncmp(name, prefix, strlen(prefix)) != 0)
    return hipSuccess;
  if (strstr(name, ".readlane.")) {
    rewrite_read_lane(r, call);
    return hipSuccess;
  }
  bool is_bf16 = strcmp(name + strlen(prefix), "mfma.f32.16x16x16bf16.1k") == 0;
  if (is_bf16 || strcmp(name + strlen(prefix), "mfma.f32.16x16x16f16") == 0) {
    rewrite_mfma(r, call, is_bf16);
    return hipSuccess;
  }
  for (size_t i = 0; i < sizeof intrinsics / sizeof *intrinsics; i++) {
    if (strcmp(name + strlen(prefix), intrinsics[i].name) != 0)
      continue;
    int first = intrinsics[i].first;
    LLVMValueRef arguments[4] = {number(r, first == SITE ? ++r->sites : (uint32_t)first)};
    unsigned count = LLVMGetNumArgOperands(call);
    for (unsigned j = 0; j < count; j++)
      arguments[j + 1] = LLVMGetOperand(call, j);
    replace(call, call_host(r, intrinsics[i].function, LLVMTypeOf(call), arguments, count + 1));
    return hipSuccess;
  }
  return hip_fail(hipErrorInvalidImage, "the HIP test double lacks %s", name);
}

static void check_access(const rewriter *r, LLVMValueRef access, LLVMValueRef address,
                         LLVMValueRef value) {
  unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(address));
  if (space == PRIVATE_SPACE)
    return;
  uint64_t size = LLVMStoreSizeOfType(LLVMGetModuleDataLayout(r->module), LLVMTypeOf(value));
  LLVMValueRef arguments[] = {address, number(r, size), number(r, LLVMGetAlignment(access)),
                              number(r, space)};
  call_host(r, (uintptr_t)hip_check_access, LLVMVoidTypeInContext(r->context), arguments, 4);
}

// x86 would call a library that not every system has, or flush subnormal numbers.
static uint32_t round_to_bf16(uint32_t bits) {
  bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return (is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// x86's back end calls __truncsfbf2 by itself for other uses of bf16, such as a conversion from an
// integer. The result is in the low bits of a float's register.
static float truncate_to_bf16(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  bits = round_to_bf16(bits);
  memcpy(&value, &bits, sizeof bits);
  return value;
}

static LLVMValueRef bf16_bits(const rewriter *r, LLVMValueRef single) {
  LLVMValueRef bits = LLVMBuildBitCast(r->builder, single, r->i32, "");
  LLVMValueRef rounded = call_host(r, (uintptr_t)round_to_bf16, r->i32, &bits, 1);
  return LLVMBuildTrunc(r->builder, rounded, LLVMInt16TypeInContext(r->context), "");
}

static void rewrite_truncation(const rewriter *r, LLVMValueRef truncation) {
  LLVMTypeRef type = LLVMTypeOf(truncation);
  bool is_vector = LLVMGetTypeKind(type) == LLVMVectorTypeKind;
  if (LLVMGetTypeKind(is_vector ? LLVMGetElementType(type) : type) != LLVMBFloatTypeKind)
    return;
  LLVMValueRef from = LLVMGetOperand(truncation, 0);
  unsigned lanes = is_vector ? LLVMGetVectorSize(type) : 0;
  LLVMValueRef bits = is_vector
                          ? LLVMGetPoison(LLVMVectorType(LLVMInt16TypeInContext(r->context), lanes))
                          : bf16_bits(r, from);
  for (unsigned i = 0; i < lanes; i++) {
    LLVMValueRef lane = bf16_bits(r, LLVMBuildExtractElement(r->builder, from, number(r, i), ""));
    bits = LLVMBuildInsertElement(r->builder, bits, lane, number(r, i), "");
  }
  replace(truncation, LLVMBuildBitCast(r->builder, bits, type, ""));
}

static hip_error rewrite_instruction(rewriter *r, LLVMValueRef at) {
  LLVMPositionBuilderBefore(r->builder, at);
  switch (LLVMGetInstructionOpcode(at)) {
  case LLVMCall:
    return rewrite_call(r, at);
  case LLVMLoad:
    check_access(r, at, LLVMGetOperand(at, 0), at);
    break;
  case LLVMStore:
    check_access(r, at, LLVMGetOperand(at, 1), LLVMGetOperand(at, 0));
    break;
  case LLVMAtomicRMW:
  case LLVMAtomicCmpXchg:
    check_access(r, at, LLVMGetOperand(at, 0), LLVMGetOperand(at, 1));
    break;
  case LLVMFPTrunc:
    rewrite_truncation(r, at);
    break;
  case LLVMFence:
    LLVMInstructionEraseFromParent(at);
    break;
  default:
    break;
  }
  return hipSuccess;
}

static void add_attribute(const rewriter *r, LLVMValueRef function, const char *key, char *value) {
  LLVMAddAttributeAtIndex(
      function, LLVMAttributeFunctionIndex,
      LLVMCreateStringAttribute(r->context, key, strlen(key), value, strlen(value)));
  LLVMDisposeMessage(value);
}

static hip_error rewrite_function(rewriter *r, LLVMValueRef function) {
  LLVMSetFunctionCallConv(function, LLVMCCallConv);
  add_attribute(r, function, "target-cpu", LLVMGetHostCPUName());
  add_attribute(r, function, "target-features", LLVMGetHostCPUFeatures());
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b)) {
    for (LLVMValueRef at = LLVMGetFirstInstruction(b), next; at; at = next) {
      next = LLVMGetNextInstruction(at);
      hip_error error = rewrite_instruction(r, at);
      if (error)
        return error;
    }
  }
  return hipSuccess;
}

// The entry takes each argument from where the metadata says that it is.
static hip_error add_entry(const rewriter *r, const hip_kernel *kernel, const char *name) {
  LLVMValueRef function = LLVMGetNamedFunction(r->module, kernel->name);
  if (!function || LLVMCountParams(function) != kernel->argument_count)
    return hip_fail(hipErrorInvalidImage, "the IR of %s contradicts its metadata", kernel->name);
  LLVMTypeRef pointer = r->pointer;
  LLVMValueRef entry = LLVMAddFunction(
      r->module, name, LLVMFunctionType(LLVMVoidTypeInContext(r->context), &pointer, 1, false));
  add_attribute(r, entry, "target-cpu", LLVMGetHostCPUName());
  add_attribute(r, entry, "target-features", LLVMGetHostCPUFeatures());
  LLVMPositionBuilderAtEnd(r->builder, LLVMAppendBasicBlockInContext(r->context, entry, ""));
  LLVMValueRef values[MAX_ARGUMENTS];
  for (unsigned i = 0; i < kernel->argument_count; i++) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(function, i));
    LLVMValueRef offset = number(r, kernel->arguments[i].offset);
    LLVMValueRef address = LLVMBuildGEP2(r->builder, LLVMInt8TypeInContext(r->context),
                                         LLVMGetParam(entry, 0), &offset, 1, "");
    values[i] = LLVMBuildLoad2(r->builder, type, address, "");
    LLVMSetAlignment(values[i], 1);
  }
  LLVMBuildCall2(r->builder, LLVMGlobalGetValueType(function), function, values,
                 kernel->argument_count, "");
  LLVMBuildRetVoid(r->builder);
  return hipSuccess;
}

static void mark_users(hip_module *module, LLVMValueRef value, hip_region region) {
  for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (!LLVMIsAInstruction(user)) {
      mark_users(module, user, region);
      continue;
    }
    const char *name = name_of(LLVMGetBasicBlockParent(LLVMGetInstructionParent(user)));
    for (hip_kernel *k = module->kernels; k < module->kernels + module->kernel_count; k++)
      if (strcmp(k->name, name) == 0 && k->shared_count < MAX_SHARED_ARRAYS &&
          (!k->shared_count || k->shared[k->shared_count - 1].start != region.start))
        k->shared[k->shared_count++] = region;
  }
}

// Lays the arrays out with gaps between them. Without `module->shared`, only measures them.
static size_t place_shared_arrays(const rewriter *r, hip_module *module) {
  size_t end = SHARED_GAP;
  for (LLVMValueRef g = LLVMGetFirstGlobal(r->module); g; g = LLVMGetNextGlobal(g)) {
    if (LLVMGetPointerAddressSpace(LLVMTypeOf(g)) != SHARED_SPACE)
      continue;
    size_t size = LLVMABISizeOfType(LLVMGetModuleDataLayout(r->module), LLVMGlobalGetValueType(g));
    if (module->shared) {
      hip_region region = {module->shared + end, size, NULL};
      mark_users(module, g, region);
      LLVMReplaceAllUsesWith(g, host_address(r, (uintptr_t)region.start, LLVMTypeOf(g)));
    }
    end += (size / SHARED_GAP + 2) * SHARED_GAP;
  }
  return end;
}

static hip_error rewrite_module(rewriter *r, hip_module *module) {
  module->shared = aligned_alloc(SHARED_GAP, place_shared_arrays(r, module));
  place_shared_arrays(r, module);
  hip_error error = hipSuccess;
  for (LLVMValueRef f = LLVMGetFirstFunction(r->module); f && !error; f = LLVMGetNextFunction(f))
    if (!LLVMIsDeclaration(f))
      error = rewrite_function(r, f);
  for (size_t i = 0; i < module->kernel_count && !error; i++) {
    char name[32];
    (void)snprintf(name, sizeof name, "entry.%zu", i);
    error = add_entry(r, &module->kernels[i], name);
  }
  char *triple = LLVMGetDefaultTargetTriple();
  LLVMSetTarget(r->module, triple);
  LLVMSetDataLayout(r->module, "");
  LLVMDisposeMessage(triple);
  return error;
}

static void initialize_llvm(void) {
  LLVMLinkInMCJIT();
  LLVMAddSymbol("__truncsfbf2", (void *)truncate_to_bf16);
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
}

hip_error hip_compile_for_host(hip_module *module) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize_llvm);
  rewriter r = {.context = LLVMContextCreate()};
  module->context = r.context;
  LLVMMemoryBufferRef bitcode =
      LLVMCreateMemoryBufferWithMemoryRange(module->bitcode, module->bitcode_size, "", false);
  bool is_damaged = LLVMParseBitcodeInContext2(r.context, bitcode, &r.module);
  LLVMDisposeMemoryBuffer(bitcode);
  if (is_damaged)
    return hip_fail(hipErrorInvalidImage, "the bitcode is damaged");

  r.builder = LLVMCreateBuilderInContext(r.context);
  r.i32 = LLVMInt32TypeInContext(r.context);
  r.pointer = LLVMPointerTypeInContext(r.context, 0);
  hip_error error = rewrite_module(&r, module);
  LLVMDisposeBuilder(r.builder);
  if (error)
    return error;

  // Unoptimised: a test compiles more than it runs.
  struct LLVMMCJITCompilerOptions options;
  LLVMInitializeMCJITCompilerOptions(&options, sizeof options);
  LLVMExecutionEngineRef engine;
  char *message;
  if (LLVMCreateMCJITCompilerForModule(&engine, r.module, &options, sizeof options, &message)) {
    error = hip_fail(hipErrorInvalidImage, "%s", message);
    LLVMDisposeMessage(message);
    return error;
  }
  module->engine = engine;
  for (size_t i = 0; i < module->kernel_count; i++) {
    char name[32];
    (void)snprintf(name, sizeof name, "entry.%zu", i);
    uint64_t address = LLVMGetFunctionAddress(engine, name);
    memcpy((void *)&module->kernels[i].run_thread, &address, sizeof address);
  }
  return hipSuccess;
}

void hip_release_code(hip_module *module) {
  if (module->engine)
    LLVMDisposeExecutionEngine(module->engine);
  if (module->context)
    LLVMContextDispose(module->context);
  free(module->shared);
}
