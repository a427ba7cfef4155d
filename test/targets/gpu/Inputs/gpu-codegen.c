// gpu-codegen FILE TARGET dialect|llvm|asm|image: compiles the gpu.module in FILE to standard
// output.
#include "ferrule/compiler.h"
#include "lib/compiler/bug_report.h"
#include "lib/targets/gpu/codegen.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const fr_pipeline_def lowering = {
    .flag = "test-lower-gpu-module",
    .summary = "",
    .options = (const fr_option_def[]){FR_GPU_TARGET_OPTION(""), {0}},
    .build = fr_add_gpu_lowering,
};

static fr_status parse(MlirContext context, const char *path, MlirModule *module) {
  FILE *file = fopen(path, "r");
  assert(file);
  char *text = NULL;
  size_t capacity = 0;
  ssize_t size = getdelim(&text, &capacity, '\0', file);
  assert(size > 0);
  fclose(file);
  fr_status status = fr_parse_module(context, text, (size_t)size, path, module);
  free(text);
  return status;
}

static fr_status compile(fr_arena *arena, MlirModule module, const char *target, const char *form,
                         void **bytes, size_t *size) {
  MlirOperation root = mlirModuleGetOperation(module);
  FR_TRY(fr_run_passes(
      root,
      fr_arena_format(arena, "expand-math,expand-half-floats,%s{target=%s}", lowering.flag, target),
      true, NULL));
  if (strcmp(form, "dialect") == 0)
    return fr_print_module(root, (char **)bytes, size);
  fr_gpu gpu;
  FR_TRY(fr_describe_gpu(arena, target, &gpu));
  return fr_gpu_generate_code(arena, &gpu, mlirBlockGetFirstOperation(fr_body(root, 0)),
                              strcmp(form, "llvm") == 0  ? FR_FORM_LLVM
                              : strcmp(form, "asm") == 0 ? FR_FORM_ASSEMBLY
                                                         : FR_FORM_LIBRARY,
                              bytes, size);
}

int main(int argc, char **argv) {
  assert(argc == 4);
  fr_arena arena = {0};
  void *bytes = NULL;
  size_t size = 0;
  fr_status status = fr_initialize();
  status = status ? status : fr_register_pipeline(&lowering);
  MlirContext context = fr_context_create();
  MlirModule module = {0};
  status = status ? status : parse(context, argv[1], &module);
  status = status ? status : compile(&arena, module, argv[2], argv[3], &bytes, &size);
  if (module.ptr)
    mlirModuleDestroy(module);
  mlirContextDestroy(context);
  fr_arena_release(&arena);
  if (status) {
    fprintf(stderr, "%s\n", fr_status_message(status));
    fr_status_destroy(status);
    return 1;
  }
  size_t written = fwrite(bytes, 1, size, stdout);
  free(bytes);
  return written != size;
}
