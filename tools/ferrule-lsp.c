// A language server that knows Ferrule's dialects.
#include "ferrule/tools.h"

int main(int argc, char **argv) { return fr_lsp_main(argc, argv); }
