// Parses and verifies text in the graph and kernel dialects. What verifies must print, parse back
// and print the same again.
#include "test/fuzz/modules.h"

static void append(MlirStringRef text, void *file) { fwrite(text.data, 1, text.length, file); }

// Takes `module`. The caller frees the text.
static char *print(MlirModule module) {
  char *text;
  size_t size;
  FILE *file = open_memstream(&text, &size);
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsAssumeVerified(flags);
  mlirOperationPrintWithFlags(mlirModuleGetOperation(module), flags, append, file);
  mlirOpPrintingFlagsDestroy(flags);
  fclose(file);
  mlirModuleDestroy(module);
  return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  MlirModule module;
  if (!parse_input(data, size, &module))
    return 0;
  MlirContext context = mlirModuleGetContext(module);
  char *first = print(module);
  fr_status status = fr_parse_module(context, first, strlen(first), "printed.mlir", &module);
  require(!status, status ? fr_status_message(status) : "");
  char *second = print(module);
  require(strcmp(first, second) == 0, "printed IR parses back to the same");
  free(first);
  free(second);
  return 0;
}
