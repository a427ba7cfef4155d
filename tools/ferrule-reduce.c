// Turns a module that goes wrong into the guilty pass and a small test.
#include "ferrule/tools.h"

int main(int argc, char **argv) { return fr_reduce_main(argc, argv); }
