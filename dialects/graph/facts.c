#include "dialects/graph/facts.h"

#include <stdio.h>

// A proof tries only so many of the first facts (the bounds on the inputs) and of the latest, so
// that long functions take linear time. Repeats of any fact are found in `least`.
enum { FACTS_TRIED = 8 };

static void remember(fr_facts *facts, fr_size slack) {
  const int64_t *least = fr_map_get(&facts->least, slack.terms.ptr);
  if (least && *least <= slack.constant)
    return;
  FR_PUSH(facts->arena, facts->former, (fr_former_bound){slack.terms.ptr, least});
  fr_map_put(facts->arena, &facts->least, slack.terms.ptr,
             fr_arena_copy(facts->arena, &slack.constant, sizeof slack.constant));
}

void fr_facts_add(fr_facts *facts, fr_size lesser, fr_size greater) {
  fr_size slack = fr_size_difference(greater, lesser);
  if (!slack.terms.ptr)
    return;
  remember(facts, slack);
  FR_PUSH(facts->arena, facts->checked, slack);
}

bool fr_facts_prove_le(fr_facts *facts, fr_size x, fr_size y) {
  fr_size slack = fr_size_difference(y, x);
  if (!slack.terms.ptr)
    return fr_size_proven_le(x, y);
  const int64_t *least = fr_map_get(&facts->least, slack.terms.ptr);
  if (least && *least <= slack.constant)
    return true;

  bool proven = fr_size_proven_le(fr_size_of(0), slack);
  size_t count = facts->checked.count;
  for (size_t i = 0; !proven && i < count; i++) {
    if (i >= FACTS_TRIED && i + FACTS_TRIED < count)
      i = count - FACTS_TRIED;
    proven = fr_size_proven_le(facts->checked.items[i], slack);
  }
  if (proven)
    remember(facts, slack);
  return proven;
}

bool fr_facts_define(fr_facts *facts, fr_size symbol) {
  const char *name = fr_size_symbol_name(symbol);
  if (fr_map_get(&facts->defined, name))
    return false;
  fr_definition *definition = FR_NEW(facts->arena, fr_definition, 1);
  *definition = (fr_definition){name, facts->definitions.count, false};
  FR_PUSH(facts->arena, facts->definitions, definition);
  fr_map_put(facts->arena, &facts->defined, name, definition);
  return true;
}

void fr_facts_undefine(fr_facts *facts, fr_size symbol) {
  fr_map_put(facts->arena, &facts->defined, fr_size_symbol_name(symbol), NULL);
}

fr_size fr_facts_fresh_symbol(fr_facts *facts, MlirContext context) {
  for (;;) {
    char name[24];
    snprintf(name, sizeof name, "_%zu", facts->next_symbol++);
    fr_size symbol = fr_size_symbol(context, name);
    if (!fr_map_get(&facts->defined, fr_size_symbol_name(symbol)))
      return symbol;
  }
}

typedef struct search {
  const fr_map *defined;
  size_t limit; // definitions from this one on do not count
  const char *missing;
} search;

static bool is_defined(const char *name, void *data) {
  search *state = data;
  const fr_definition *found = fr_map_get(state->defined, name);
  state->missing = found && !found->has_ended && found->number < state->limit ? NULL : name;
  return !state->missing;
}

const char *fr_facts_undefined(const fr_facts *facts, fr_size size) {
  search state = {.defined = &facts->defined, .limit = SIZE_MAX};
  fr_size_each_symbol(size, is_defined, &state);
  return state.missing;
}

bool fr_facts_is_newer(const fr_facts *facts, fr_facts_mark mark, fr_size size) {
  search state = {.defined = &facts->defined, .limit = mark.definitions};
  return !fr_size_each_symbol(size, is_defined, &state);
}

fr_facts_mark fr_facts_enter(const fr_facts *facts) {
  return (fr_facts_mark){facts->checked.count, facts->definitions.count, facts->former.count};
}

void fr_facts_leave(fr_facts *facts, fr_facts_mark mark) {
  facts->checked.count = mark.checked;
  for (size_t i = mark.definitions; i < facts->definitions.count; i++)
    facts->definitions.items[i]->has_ended = true;
  while (facts->former.count > mark.former) {
    fr_former_bound former = facts->former.items[--facts->former.count];
    fr_map_put(facts->arena, &facts->least, former.terms, former.least);
  }
}

void fr_facts_release_names(fr_facts *facts, fr_facts_mark mark) {
  while (facts->definitions.count > mark.definitions) {
    const fr_definition *definition = facts->definitions.items[--facts->definitions.count];
    if (fr_map_get(&facts->defined, definition->name) == definition)
      fr_map_put(facts->arena, &facts->defined, definition->name, NULL);
  }
}
