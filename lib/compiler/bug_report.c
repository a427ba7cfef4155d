#include "lib/compiler/bug_report.h"
#include "lib/ir/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void append(MlirStringRef text, void *file) { fwrite(text.data, 1, text.length, file); }

static void print_to(FILE *file, MlirOperation module, bool located) {
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, located, false);
  mlirOperationPrintWithFlags(module, flags, append, file);
  mlirOpPrintingFlagsDestroy(flags);
}

fr_status fr_print_module(MlirOperation module, char **text, size_t *size) {
  FILE *file = open_memstream(text, size);
  if (file)
    print_to(file, module, false);
  return file && fclose(file) == 0 ? FR_OK
                                   : fr_status_create(FR_CODE_MEMORY, "out of memory for IR text");
}

// NULL if no file could be written.
static const char *write_reproducer(fr_arena *arena, MlirOperation module, const char *passes) {
  const char *folder = getenv("TMPDIR");
  char *path = fr_arena_format(arena, "%s/ferrule-reproducer-XXXXXX.mlir",
                               folder && *folder ? folder : P_tmpdir);
  int descriptor = mkstemps(path, sizeof ".mlir" - 1);
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
  if (!file) {
    if (descriptor >= 0)
      close(descriptor);
    return NULL;
  }
  print_to(file, module, true);
  fprintf(file,
          "\n{-#\n  external_resources: {\n    mlir_reproducer: {\n"
          "      pipeline: \"builtin.module(%s)\",\n      verify_each: true\n    }\n  }\n#-}\n",
          passes);
  return fclose(file) == 0 ? path : NULL;
}

fr_status fr_report_bug(fr_status failure, const char *stage, MlirOperation module,
                        const char *passes) {
  fr_arena arena = {0};
  const char *path = write_reproducer(&arena, module, passes);
  fr_status status = fr_status_create(
      FR_CODE_INTERNAL, "%s\nThis is a bug in Ferrule, in %s, and no fault of your program.",
      fr_status_message(failure), stage);
  if (path)
    status = fr_status_note(
        status, "please report it with this file: ferrule-opt --run-reproducer %s", path);
  fr_status_destroy(failure);
  fr_arena_release(&arena);
  return status;
}
