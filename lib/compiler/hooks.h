// Watching or changing a compilation pass by pass, for the tools that explain one.
#ifndef FERRULE_COMPILER_HOOKS_H
#define FERRULE_COMPILER_HOOKS_H

#include "ferrule/compiler.h"
#include "lib/ir/arena.h"

// A pass is text that runs it alone, such as "func.func(cse)" or "graph-fuse{fuse=true}".
typedef struct fr_pass_hooks {
  // What to run in its place, or NULL for nothing. May be NULL.
  const char *(*before)(void *data, const char *pass, MlirOperation module);
  // Called for what ran and succeeded. May be NULL.
  void (*after)(void *data, const char *pass, MlirOperation module);
  void *data;
  bool verify_each;
} fr_pass_hooks;

// "cse" and "graph-fuse", for the examples above.
const char *fr_flag_of_pass(fr_arena *arena, const char *pass);

fr_status fr_run_passes_with_hooks(MlirOperation module, const char *passes,
                                   const fr_pass_hooks *hooks, const char **failed_pass);

// Like fr_compile, but a failure leaves no bug report behind. With several GPU targets, the later
// passes are seen once for each.
fr_status fr_compile_with_hooks(MlirModule module, const fr_compile_options *options,
                                const fr_pass_hooks *hooks, void **bytes, size_t *size);

#endif
