// A language server that knows Ferrule's dialects.
#include "ferrule/compiler.h"
#include "ferrule/tools.h"

#include <stdio.h>

int main(int argc, char **argv) {
  fr_status status = fr_initialize();
  if (status) {
    fprintf(stderr, "ferrule-lsp: %s\n", fr_status_message(status));
    fr_status_destroy(status);
    return 1;
  }
  return fr_lsp_main(argc, argv);
}
