// Compiles what verifies. That may be refused, but Ferrule must neither crash nor blame itself.
#include "ferrule/compiler.h"
#include "test/fuzz/modules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *const targets[] = {"haswell", "znver4", "neoverse-n1", "sm_90a", "gfx942"};
  MlirModule module;
  if (!parse_input(data, size, &module))
    return -1;
  fr_compile_options options = {.struct_size = sizeof options,
                                .target = targets[size % FR_COUNT(targets)],
                                .emit = FR_EMIT_ASM};
  void *code;
  size_t code_size;
  if (accepted(fr_compile(module, &options, &code, &code_size)))
    free(code);
  mlirModuleDestroy(module);
  return 0;
}
