#include "lib/compiler/hooks.h"
#include "lib/bridge/passes.h"

#include <string.h>

const char *fr_flag_of_pass(fr_arena *arena, const char *pass) {
  while (pass[strcspn(pass, "({")] == '(')
    pass += strcspn(pass, "(") + 1;
  return fr_arena_format(arena, "%.*s", (int)strcspn(pass, "{),"), pass);
}

typedef struct pass_list {
  fr_arena arena;
  FR_ARRAY(const char *) passes;
} pass_list;

static void add_pass(const char *pass, void *data) {
  pass_list *list = data;
  FR_PUSH(&list->arena, list->passes, fr_arena_format(&list->arena, "%s", pass));
}

fr_status fr_run_passes_with_hooks(MlirOperation module, const char *passes,
                                   const fr_pass_hooks *hooks, const char **failed_pass) {
  pass_list list = {0};
  fr_status status = fr_bridge_split_passes(passes, add_pass, &list);
  for (size_t i = 0; !status && i < list.passes.count; i++) {
    const char *pass = list.passes.items[i];
    if (hooks->before)
      pass = hooks->before(hooks->data, pass, module);
    if (pass)
      status = fr_run_passes(module, pass, hooks->verify_each, failed_pass);
    if (pass && !status && hooks->after)
      hooks->after(hooks->data, pass, module);
  }
  fr_arena_release(&list.arena);
  return status;
}
