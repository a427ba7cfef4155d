#include "lib/compiler/bug_report.h"
#include "ferrule/plugin.h"
#include "lib/ir/arena.h"
#include "lib/runtime/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void append(MlirStringRef text, void *file) { fwrite(text.data, 1, text.length, file); }

typedef enum detail { PLAIN, LOCATED, BRIEF } detail;

static void print_to(FILE *file, MlirOperation module, detail how) {
  enum { MOST_ELEMENTS_IF_BRIEF = 64 };
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, how == LOCATED, false);
  if (how == BRIEF)
    mlirOpPrintingFlagsElideLargeElementsAttrs(flags, MOST_ELEMENTS_IF_BRIEF);
  mlirOperationPrintWithFlags(module, flags, append, file);
  mlirOpPrintingFlagsDestroy(flags);
}

static fr_status print_to_text(MlirOperation module, detail how, char **text, size_t *size) {
  FILE *file = open_memstream(text, size);
  if (file)
    print_to(file, module, how);
  return file && fclose(file) == 0 ? FR_OK
                                   : fr_status_create(FR_CODE_MEMORY, "out of memory for IR text");
}

fr_status fr_print_module(MlirOperation module, char **text, size_t *size) {
  return print_to_text(module, PLAIN, text, size);
}

fr_status fr_print_module_briefly(MlirOperation module, char **text, size_t *size) {
  return print_to_text(module, BRIEF, text, size);
}

// NULL if no file could be written.
static const char *write_reproducer(fr_arena *arena, MlirOperation module, const char *passes) {
  char *path = fr_arena_format(arena, "%s/ferrule-reproducer-XXXXXX.mlir", fr_temporary_folder());
  int descriptor = mkstemps(path, sizeof ".mlir" - 1);
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
  if (!file) {
    if (descriptor >= 0)
      close(descriptor);
    return NULL;
  }
  print_to(file, module, LOCATED);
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
  const char *plugin;
  for (size_t i = 0; (plugin = fr_plugin_path(i)); i++)
    status = fr_status_note(status, "or it is one in a plugin: add --load-plugin=%s", plugin);
  fr_status_destroy(failure);
  fr_arena_release(&arena);
  return status;
}
