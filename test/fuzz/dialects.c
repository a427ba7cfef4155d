// Parses and verifies text in the graph and kernel dialects. What verifies must print, parse back
// and print the same again.
#include "ferrule/compiler.h"
#include "ferrule/dialect.h"
#include "test/fuzz/fuzz.h"

// A context keeps every type and attribute that it has seen, and takes long to make.
enum { INPUTS_PER_CONTEXT = 2000 };

static MlirContext current_context(void) {
  static MlirContext context;
  static size_t inputs;
  if (inputs++ % INPUTS_PER_CONTEXT == 0) {
    require(accepted(fr_initialize()), "Ferrule starts");
    if (context.ptr)
      mlirContextDestroy(context);
    context = fr_context_create();
  }
  return context;
}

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
  // Bytecode is read by MLIR alone.
  if (size >= 4 && memcmp(data, "ML\xefR", 4) == 0)
    return -1;
  MlirContext context = current_context();
  MlirModule module;
  if (!accepted(fr_parse_module(context, (const char *)data, size, "input.mlir", &module)))
    return 0;
  char *first = print(module);
  fr_status status = fr_parse_module(context, first, strlen(first), "printed.mlir", &module);
  require(!status, status ? fr_status_message(status) : "");
  char *second = print(module);
  require(strcmp(first, second) == 0, "printed IR parses back to the same");
  free(first);
  free(second);
  return 0;
}
