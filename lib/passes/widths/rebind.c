#include "lib/passes/kernel/normalize.h"
#include "lib/passes/passes.h"
#include "lib/passes/widths/widths.h"

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_make_offsets_explicit(&arena, module);
  fr_apply_widths(&arena, module, &(fr_map){0}, 32);
  fr_arena_release(&arena);
  return true;
}

const fr_pass_def fr_rebind_index_widths = {
    .flag = "rebind-index-widths",
    .summary = "Give every index, index list and buffer layout one width",
    .depends = "kernel, arith, scf",
    .options = (const fr_option_def[]){FR_WIDTH_OPTIONS, {0}},
    .run = run,
};
