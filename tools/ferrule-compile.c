// Compiles a .mlir file to a .fer artifact, or shows a stage on the way.
#include "ferrule/tools.h"

int main(int argc, char **argv) { return fr_compile_main(argc, argv); }
