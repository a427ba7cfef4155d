#include "lib/ir/points.h"

#include <stdlib.h>
#include <string.h>

// The list only grows, so readers take no lock.
typedef struct placed_pass {
  const fr_pass_def *def;
  fr_point point;
  struct placed_pass *next;
} placed_pass;

static placed_pass *first_placed;

static const placed_pass *after(const placed_pass *pass) {
  return __atomic_load_n(pass ? &pass->next : &first_placed, __ATOMIC_ACQUIRE);
}

fr_status fr_register_pass_at(const fr_pass_def *pass, fr_point point) {
  if ((unsigned)point > FR_POINT_LLVM)
    return fr_status_create(FR_CODE_ARGUMENT, "%d is no point of the pipelines", (int)point);
  placed_pass *placed = malloc(sizeof *placed), *last = NULL;
  fr_status status = placed ? fr_register_pass(pass)
                            : fr_status_create(FR_CODE_MEMORY, "out of memory for a pass");
  if (status) {
    free(placed);
    return status;
  }
  *placed = (placed_pass){pass, point, NULL};
  for (placed_pass **link = &first_placed;
       !__atomic_compare_exchange_n(link, &last, placed, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
       last = NULL)
    link = &last->next;
  return FR_OK;
}

bool fr_pipeline_add_point(fr_pipeline *pipeline, fr_point point, const fr_options *options) {
  bool any = false;
  for (const placed_pass *pass = after(NULL); pass; pass = after(pass))
    if (pass->point == point) {
      fr_pipeline_add_with(pipeline, pass->def->flag, options);
      any = true;
    }
  return any;
}

const char *fr_passes_at(fr_arena *arena, fr_point point) {
  const char *text = NULL;
  for (const placed_pass *pass = after(NULL); pass; pass = after(pass)) {
    if (pass->point != point)
      continue;
    const char *own = pass->def->flag, *anchor = pass->def->anchor;
    if (anchor && strcmp(anchor, "builtin.module") != 0)
      own = fr_arena_format(arena, "%s(%s)", anchor, own);
    text = text ? fr_arena_format(arena, "%s,%s", text, own) : own;
  }
  return text;
}

bool fr_find_point(const char *flag, fr_point *point) {
  for (const placed_pass *pass = after(NULL); pass; pass = after(pass))
    if (strcmp(pass->def->flag, flag) == 0) {
      if (point)
        *point = pass->point;
      return true;
    }
  return false;
}

bool fr_any_pass_is_at_a_point(void) { return after(NULL) != NULL; }
