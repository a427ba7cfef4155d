#include "dialects/graph/facts.h"

#include <stdio.h>

// A proof tries only so many of the first facts (the bounds on the inputs) and of the latest, so
// that long functions take linear time. Repeats of any fact are found in `least`.
enum { FACTS_TRIED = 8 };

static void remember(fr_facts *facts, fr_size slack) {
  int64_t *least = fr_map_get(&facts->least, slack.terms.ptr);
  if (!least)
    fr_map_put(facts->arena, &facts->least, slack.terms.ptr,
               fr_arena_copy(facts->arena, &slack.constant, sizeof slack.constant));
  else if (slack.constant < *least)
    *least = slack.constant;
}

static fr_size slack_between(fr_size lesser, fr_size greater) {
  return fr_size_add(greater, fr_size_mul(lesser, fr_size_of(-1)));
}

void fr_facts_add(fr_facts *facts, fr_size lesser, fr_size greater) {
  fr_size slack = slack_between(lesser, greater);
  if (!slack.terms.ptr)
    return;
  remember(facts, slack);
  FR_PUSH(facts->arena, facts->checked, slack);
}

bool fr_facts_prove_le(fr_facts *facts, fr_size x, fr_size y) {
  fr_size slack = slack_between(x, y);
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
  bool fresh = !fr_map_get(&facts->defined, name);
  fr_map_put(facts->arena, &facts->defined, name, name);
  return fresh;
}

void fr_facts_undefine(fr_facts *facts, fr_size symbol) {
  fr_map_put(facts->arena, &facts->defined, fr_size_symbol_name(symbol), NULL);
}

fr_size fr_facts_fresh_symbol(fr_facts *facts, MlirContext context) {
  for (;;) {
    char name[24];
    snprintf(name, sizeof name, "_%zu", facts->next_symbol++);
    fr_size symbol = fr_size_symbol(context, name);
    if (fr_facts_undefined(facts, symbol))
      return symbol;
  }
}

typedef struct search {
  const fr_map *defined;
  const char *missing;
} search;

static bool is_defined(const char *name, void *data) {
  search *state = data;
  state->missing = fr_map_get(state->defined, name) ? NULL : name;
  return !state->missing;
}

const char *fr_facts_undefined(const fr_facts *facts, fr_size size) {
  search state = {.defined = &facts->defined};
  fr_size_each_symbol(size, is_defined, &state);
  return state.missing;
}
