// What is known about sizes at one point of a function: the symbols that have been defined, and
// the checks that have passed.
#ifndef FERRULE_DIALECTS_GRAPH_FACTS_H
#define FERRULE_DIALECTS_GRAPH_FACTS_H

#include "lib/ir/arena.h"
#include "lib/ir/size.h"

typedef struct fr_definition {
  const char *name;
  size_t number;  // among all definitions
  bool has_ended; // with the region that it was in
} fr_definition;

// An entry of `least`, as it was before a change.
typedef struct fr_former_bound {
  const void *terms;
  const int64_t *least;
} fr_former_bound;

// All but `arena` start as zero. Names are interned, as fr_string_of_attr gives them.
typedef struct fr_facts {
  fr_arena *arena;
  fr_map defined;            // name -> its fr_definition
  size_t next_symbol;        // the number in the next generated name
  fr_map least;              // the terms of a size -> the least constant that makes it >= 0
  FR_ARRAY(fr_size) checked; // each is >= 0
  FR_ARRAY(fr_definition *) definitions;
  FR_ARRAY(fr_former_bound) former;
} fr_facts;

// What is learnt in a region holds only there. Its symbols end with it, but their names stay taken.
typedef struct fr_facts_mark {
  size_t checked, definitions, former;
} fr_facts_mark;

fr_facts_mark fr_facts_enter(const fr_facts *facts);
void fr_facts_leave(fr_facts *facts, fr_facts_mark mark);
// For a region that was discarded: its symbols may be defined again.
void fr_facts_release_names(fr_facts *facts, fr_facts_mark mark);
// Whether some symbol in `size` was defined after `mark`.
bool fr_facts_is_newer(const fr_facts *facts, fr_facts_mark mark, fr_size size);

void fr_facts_add(fr_facts *facts, fr_size lesser, fr_size greater);
// Like fr_size_proven_le, with the help of any one fact.
bool fr_facts_prove_le(fr_facts *facts, fr_size x, fr_size y);

// False if `symbol`, a plain one, was defined already.
bool fr_facts_define(fr_facts *facts, fr_size symbol);
void fr_facts_undefine(fr_facts *facts, fr_size symbol);
// A generated symbol that is not yet defined.
fr_size fr_facts_fresh_symbol(fr_facts *facts, MlirContext context);
// The name of some symbol in `size` that is not defined; NULL if all are.
const char *fr_facts_undefined(const fr_facts *facts, fr_size size);

#endif
