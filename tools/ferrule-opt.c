// Runs passes on IR: mlir-opt, with Ferrule's dialects and passes beside upstream's.
#include "ferrule/compiler.h"
#include "ferrule/tools.h"

#include <stdio.h>

int main(int argc, char **argv) {
  fr_status status = fr_initialize();
  if (status) {
    fprintf(stderr, "ferrule-opt: %s\n", fr_status_message(status));
    fr_status_destroy(status);
    return 1;
  }
  return fr_opt_main(argc, argv);
}
