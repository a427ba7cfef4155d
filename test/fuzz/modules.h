// Reading a fuzzer's input as IR.
#ifndef FERRULE_TEST_FUZZ_MODULES_H
#define FERRULE_TEST_FUZZ_MODULES_H

#include "ferrule/compiler.h"
#include "ferrule/dialect.h"
#include "test/fuzz/fuzz.h"

// A context keeps every type and attribute that it has seen, and takes long to make.
enum { INPUTS_PER_CONTEXT = 2000 };

static inline MlirContext current_context(void) {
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

// Whether it verifies. Bytecode is read by MLIR alone, and left out.
static inline bool parse_input(const uint8_t *data, size_t size, MlirModule *module) {
  return (size < 4 || memcmp(data, "ML\xefR", 4) != 0) &&
         accepted(
             fr_parse_module(current_context(), (const char *)data, size, "input.mlir", module));
}

#endif
