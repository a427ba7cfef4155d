// The `main` functions of the tools, for programs that register dialects of their own first.
// Call one, once, from the main thread; each gives the process's exit status.
#ifndef FERRULE_TOOLS_H
#define FERRULE_TOOLS_H

#include "ferrule/status.h"

FR_BEGIN_DECLS

// This one has Ferrule's dialects and passes only after fr_initialize. The others call that.
FR_API int fr_opt_main(int argc, char **argv);
FR_API int fr_compile_main(int argc, char **argv);
FR_API int fr_lsp_main(int argc, char **argv);
FR_API int fr_reduce_main(int argc, char **argv);

FR_END_DECLS
#endif
