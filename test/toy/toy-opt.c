#include "ferrule/tools.h"
#include "toy.h"

#include <stdio.h>

int main(int argc, char **argv) {
  fr_status status = toy_register();
  if (status) {
    fprintf(stderr, "toy-opt: %s\n", fr_status_message(status));
    fr_status_destroy(status);
    return 1;
  }
  return fr_opt_main(argc, argv);
}
