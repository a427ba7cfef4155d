// From the LLVM dialect to a loaded library, in process.
#include "lib/bridge/lld.h"
#include "ferrule/dialect.h"
#include "test/unit/expect.h"

#include <dlfcn.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <mlir-c/Target/LLVMIR.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/ferrule-lld-XXXXXX";
static char object[64];

static void write_object(void) {
  MlirContext context = fr_context_create();
  MlirModule module =
      mlirModuleCreateParse(context, fr_str("llvm.func @twice(%x: i32) -> i32 {"
                                            "%y = llvm.add %x, %x : i32 llvm.return %y : i32 }"));
  LLVMContextRef llvm = LLVMContextCreate();
  LLVMModuleRef code = mlirTranslateModuleToLLVMIR(mlirModuleGetOperation(module), llvm);
  EXPECT(code && !LLVMInitializeNativeTarget() && !LLVMInitializeNativeAsmPrinter());

  char *triple = LLVMGetDefaultTargetTriple(), *message;
  LLVMTargetRef target;
  EXPECT(!LLVMGetTargetFromTriple(triple, &target, &message));
  LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
      target, triple, "", "", LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelDefault);
  EXPECT(!LLVMTargetMachineEmitToFile(machine, code, object, LLVMObjectFile, &message));
  LLVMDisposeTargetMachine(machine);
  LLVMDisposeMessage(triple);
  LLVMDisposeModule(code);
  LLVMContextDispose(llvm);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
}

static void *link_and_call(void *name) {
  char path[64];
  snprintf(path, sizeof path, "%s/%s.so", folder, (const char *)name);
  for (int i = 0; i < 5; i++) {
    void *bytes = NULL;
    size_t size = 0;
    EXPECT_ERROR(fr_link_shared((const char *[]){object, object}, 2, &bytes, &size),
                 "duplicate symbol: twice");
    EXPECT_OK(fr_link_shared((const char *[]){object, "--no-undefined"}, 2, &bytes, &size));
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    free(bytes);
  }
  void *library = dlopen(path, RTLD_NOW);
  EXPECT(library);
  int (*twice)(int) = (int (*)(int))dlsym(library, "twice");
  EXPECT(twice && twice(21) == 42);
  dlclose(library);
  unlink(path);
  return NULL;
}

int main(void) {
  EXPECT(mkdtemp(folder));
  snprintf(object, sizeof object, "%s/twice.o", folder);
  write_object();

  pthread_t thread;
  EXPECT(pthread_create(&thread, NULL, link_and_call, "thread") == 0);
  link_and_call("main");
  EXPECT(pthread_join(thread, NULL) == 0);

  pid_t child = fork();
  if (child == 0) {
    link_and_call("child");
    _exit(0);
  }
  int ending;
  EXPECT(waitpid(child, &ending, 0) == child && ending == 0);
  unlink(object);
  rmdir(folder);
  return 0;
}
