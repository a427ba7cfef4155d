// IR as SMT-LIB terms over the integers.
#ifndef FERRULE_PASSES_WIDTHS_OBLIGATIONS_H
#define FERRULE_PASSES_WIDTHS_OBLIGATIONS_H

#include "lib/passes/widths/widths.h"

#include <stdio.h>

typedef struct fr_query {
  fr_arena *arena;
  fr_characters text;
  size_t name_count;
} fr_query;

// One call of a function. Without a caller, its parameters may be anything.
typedef struct fr_frame {
  struct fr_frame *caller;
  MlirOperation site;
  fr_map terms;
} fr_frame;

void fr_query_assert(fr_query *q, const char *term);
// Declares `value` and all that it is computed from. `part` picks a list's index or a buffer's
// size. A vector stands for any one of its lanes, the same in all vectors.
const char *fr_smt_term(fr_query *q, fr_frame *frame, MlirValue value, size_t part);
const char *fr_smt_in_width(fr_query *q, const char *term, MlirType width);

#endif
