// Finding the guilty pass, and shrinking a module for as long as that pass stays guilty.
#include "lib/reduce/reduce.h"

#include <ctype.h>
#include <string.h>

static fr_verdict try_all(const fr_experiment *e, MlirModule module) {
  return fr_try(e, module, 0, FR_ALL_OPTIMIZATIONS);
}

fr_verdict fr_diagnose(fr_experiment *e, MlirModule module) {
  fr_verdict verdict = try_all(e, module);
  while (verdict.outcome == FR_UNJUDGED && e->kept_plugins < FR_KEEP_ALL) {
    e->kept_plugins++;
    verdict = try_all(e, module);
  }
  // `optimizations` becomes the number that it takes to go wrong.
  for (size_t count = 1; verdict.outcome == FR_MISCOMPILES && count < verdict.optimizations;
       count++) {
    fr_verdict earlier = fr_try(e, module, 0, count);
    if (earlier.outcome == FR_MISCOMPILES) {
      verdict = earlier;
      verdict.optimizations = count;
    }
  }
  return verdict;
}

// Whether two messages are alike but for their numbers, which shrinking changes.
static bool are_alike(const char *x, const char *y) {
  for (;; x++, y++) {
    while (isdigit((unsigned char)*x))
      x++;
    while (isdigit((unsigned char)*y))
      y++;
    if (*x != *y || !*x)
      return *x == *y;
  }
}

typedef struct search {
  fr_experiment *e;
  MlirModule module;   // the least so far
  fr_verdict *verdict; // its own
  // Whether the whole pipeline must give the wrong answer too, and not only the part up to the
  // guilty pass. That is slower, and seldom differs.
  bool is_strict;
} search;

static bool has_same_fault(const search *s, MlirModule module) {
  fr_verdict *verdict = s->verdict;
  bool is_wrong = verdict->outcome == FR_MISCOMPILES;
  size_t guilty = verdict->optimizations;
  fr_verdict found =
      is_wrong ? fr_try(s->e, module, guilty ? guilty - 1 : 0, guilty) : try_all(s->e, module);
  if (found.outcome != verdict->outcome || strcmp(found.pass, verdict->pass) != 0 ||
      (!is_wrong && !are_alike(found.message, verdict->message)) ||
      (s->is_strict && try_all(s->e, module).outcome != FR_MISCOMPILES))
    return false;
  *verdict = found;
  verdict->optimizations = guilty;
  return true;
}

// Takes `candidate`, and keeps it if it has the same fault.
static bool offer(search *s, MlirModule candidate) {
  bool is_kept = has_same_fault(s, candidate);
  mlirModuleDestroy(is_kept ? s->module : candidate);
  if (is_kept)
    s->module = candidate;
  return is_kept;
}

static MlirModule copy_of(MlirModule module) {
  return mlirModuleFromOperation(mlirOperationClone(mlirModuleGetOperation(module)));
}

static size_t count_places(const fr_edit *edit, MlirModule module) {
  fr_arena arena = {0};
  size_t count = edit->count(&arena, mlirModuleGetOperation(module));
  fr_arena_release(&arena);
  return count;
}

static bool try_edit(search *s, const fr_edit *edit, size_t begin, size_t end) {
  fr_arena arena = {0};
  MlirModule copy = copy_of(s->module);
  bool is_edited = edit->apply(&arena, mlirModuleGetOperation(copy), begin, end);
  fr_arena_release(&arena);
  if (!is_edited)
    mlirModuleDestroy(copy);
  return is_edited && offer(s, copy);
}

// Delta debugging: ever shorter runs of places, from the back so that earlier ones keep their
// numbers.
static bool apply_everywhere(search *s, const fr_edit *edit) {
  bool changed = false;
  for (size_t run = count_places(edit, s->module); run; run = run > 1 ? (run + 1) / 2 : 0)
    for (size_t end = count_places(edit, s->module); end;) {
      size_t begin = end > run ? end - run : 0;
      changed |= try_edit(s, edit, begin, end);
      end = begin;
    }
  return changed;
}

static void minimize(search *s) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const fr_edit *edit = fr_edits; edit->apply; edit++)
      changed |= apply_everywhere(s, edit);
  }
}

// The test that comes of this compares whole pipelines, and a later pass may hide a smaller fault.
static void shrink_miscompile(search *s) {
  MlirModule original = copy_of(s->module);
  fr_verdict first = *s->verdict;
  minimize(s);
  s->is_strict = try_all(s->e, s->module).outcome != FR_MISCOMPILES;
  mlirModuleDestroy(s->is_strict ? s->module : original);
  if (!s->is_strict)
    return;
  s->module = original;
  *s->verdict = first;
  minimize(s);
}

static void shrink_failure(search *s) {
  minimize(s);
  MlirModule input = {0};
  if (*s->verdict->pass)
    input = fr_module_before(s->e, s->module, s->verdict->step);
  if (!input.ptr)
    return;
  const char *all = s->e->passes;
  s->e->passes = s->verdict->pass;
  if (offer(s, input))
    minimize(s);
  else
    s->e->passes = all;
}

void fr_shrink(fr_experiment *e, MlirModule *module, fr_verdict *verdict) {
  search s = {.e = e, .module = *module, .verdict = verdict};
  e->runs = verdict->outcome == FR_MISCOMPILES;
  (e->runs ? shrink_miscompile : shrink_failure)(&s);
  *module = s.module;
}
