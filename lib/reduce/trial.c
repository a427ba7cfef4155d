// One trial of a module, in a child process that reports through shared memory.
#include "ferrule/dialect.h"
#include "lib/compiler/bug_report.h"
#include "lib/ir/points.h"
#include "lib/reduce/reduce.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// The passes that only make code faster, with the option that turns off those which cannot be
// left out. The unoptimised pipeline is the standard one without them.
static const struct optimization {
  const char *flag, *when_off;
} optimizations[] = {
    {"graph-fold", NULL},          {"graph-fuse", "fuse=false"},
    {"kernel-merge-equal", NULL},  {"cpu-pack-weights", NULL},
    {"kernel-hoist-init", NULL},   {"cse", NULL},
    {"canonicalize", NULL},        {"reroll-loops", NULL},
    {"cpu-block-rows", NULL},      {"graph-optimize-loops", NULL},
    {"graph-flatten-joins", NULL}, {"rebind-index-widths", "policy=64"},
    {"graph-channels-last", NULL}, {"graph-find-attention", NULL},
};

// What the child has got to. If it dies, this says what that means.
typedef struct progress {
  fr_verdict verdict;
  bool is_final;
} progress;

typedef struct trial {
  fr_arena arena;
  const fr_experiment *e;
  MlirModule module;
  size_t trusted, enabled;
  progress *shared;
  FILE *dump; // gets the input of the pass at `dump_step`
  size_t dump_step;
} trial;

typedef struct build {
  trial *t;
  size_t enabled, seen, step;
  bool is_watched;   // a fault in it is the verdict
  bool has_suspects; // the passes are e->passes, of which any may be left out
  const char *last_enabled;
  const void *accused_input; // while the last optimisation to be enabled runs
} build;

static bool is_optional(const build *b, const char *flag, const char **when_off) {
  fr_point point;
  if (b->has_suspects)
    return true;
  if (fr_find_point(flag, &point))
    return b->t->e->kept_plugins < (point == FR_POINT_INPUT ? FR_KEEP_LOWERINGS : FR_KEEP_ALL);
  for (size_t i = 0; i < FR_COUNT(optimizations); i++)
    if (strcmp(flag, optimizations[i].flag) == 0) {
      *when_off = optimizations[i].when_off;
      return true;
    }
  return false;
}

static void append_to_file(MlirStringRef text, void *file) {
  fwrite(text.data, 1, text.length, file);
}

// The same for modules with the same text.
static const void *identity_of(MlirOperation module) {
  char *text = NULL;
  size_t size = 0;
  fr_status_destroy(fr_print_module(module, &text, &size));
  const void *identity =
      mlirStringAttrGet(mlirOperationGetContext(module), mlirStringRefCreate(text, size)).ptr;
  free(text);
  return identity;
}

static const char *before_pass(void *data, const char *pass, MlirOperation module) {
  build *b = data;
  trial *t = b->t;
  const char *when_off = NULL;
  bool may_skip = is_optional(b, fr_flag_of_pass(&t->arena, pass), &when_off);
  if (may_skip && b->seen++ < b->enabled)
    b->last_enabled = fr_arena_format(&t->arena, "%s", pass);
  else if (may_skip)
    // Of two values for an option, the later counts.
    pass = when_off ? fr_arena_format(&t->arena, "%.*s %s}", (int)strlen(pass) - 1, pass, when_off)
                    : NULL;
  if (!pass || !b->is_watched)
    return pass;
  if (may_skip && b->seen == b->enabled)
    b->accused_input = identity_of(module);
  if (t->dump && b->step == t->dump_step) {
    mlirOperationWriteBytecode(module, append_to_file, t->dump);
    _exit(fflush(t->dump));
  }
  t->shared->verdict = (fr_verdict){.outcome = FR_FAILS, .step = b->step++};
  snprintf(t->shared->verdict.pass, sizeof t->shared->verdict.pass, "%s", pass);
  return pass;
}

// Says what it would mean if the child failed or died from here on.
static void expect(trial *t, fr_outcome outcome, const char *subject) {
  t->shared->verdict.outcome = outcome;
  snprintf(t->shared->verdict.message, sizeof t->shared->verdict.message, "%s", subject);
}

static void add_to_message(fr_verdict *verdict, const char *text) {
  size_t used = strlen(verdict->message);
  snprintf(verdict->message + used, sizeof verdict->message - used, "%.*s",
           (int)strcspn(text, "\n"), text);
}

static _Noreturn void conclude(trial *t, const char *text) {
  add_to_message(&t->shared->verdict, text);
  t->shared->is_final = true;
  _exit(0);
}

static void require(trial *t, fr_status status) {
  if (status)
    conclude(t, fr_status_message(status));
}

static _Noreturn void acquit(trial *t) {
  expect(t, FR_SOUND, "");
  conclude(t, "");
}

static void after_pass(void *data, const char *pass, MlirOperation module) {
  (void)pass;
  build *b = data;
  if (b->is_watched)
    b->t->shared->verdict.pass[0] = '\0';
  // A pass that changes nothing is innocent, which spares most trials their compilations.
  if (b->accused_input && b->accused_input == identity_of(module))
    acquit(b->t);
  b->accused_input = NULL;
}

typedef struct artifact {
  void *bytes;
  size_t size;
} artifact;

static artifact compile(build *b) {
  trial *t = b->t;
  fr_pass_hooks hooks = {before_pass, after_pass, b,
                         b->is_watched && t->enabled == FR_ALL_OPTIMIZATIONS};
  MlirModule module = t->module;
  build unoptimized = {.t = t};
  if (t->e->passes) {
    module = mlirModuleFromOperation(mlirOperationClone(mlirModuleGetOperation(module)));
    b->has_suspects = true;
    require(t,
            fr_run_passes_with_hooks(mlirModuleGetOperation(module), t->e->passes, &hooks, NULL));
    if (!t->e->runs)
      acquit(t);
    expect(t, FR_UNJUDGED,
           "answers cannot be compared, since the passes' input or output does not compile: ");
    hooks.data = &unoptimized;
  }
  artifact made;
  require(t, fr_compile_with_hooks(module, &t->e->compile, &hooks, &made.bytes, &made.size));
  return made;
}

static fr_answers run(trial *t, artifact code) {
  fr_model *model;
  fr_answers answers = {0};
  require(t, fr_model_load_memory(code.bytes, code.size, 0, &model));
  require(t, fr_compute_answers(&t->arena, t->e, model, &answers));
  return answers;
}

static _Noreturn void judge(trial *t) {
  fr_verdict *verdict = &t->shared->verdict;
  expect(t, FR_UNJUDGED, "the module is not valid: ");
  require(t, fr_verify(mlirModuleGetOperation(t->module)));
  expect(t, FR_UNJUDGED, "compilation does not start: ");
  build suspect = {.t = t, .enabled = t->enabled, .is_watched = true};
  artifact code = compile(&suspect);
  verdict->optimizations = suspect.seen;
  if (!t->e->runs)
    acquit(t);

  expect(t, FR_UNJUDGED,
         "there is no answer to compare with, since the unoptimised pipeline fails: ");
  artifact trusted_code = compile(&(build){.t = t, .enabled = t->trusted});
  expect(t, FR_UNJUDGED,
         "there is no answer to compare with, since the unoptimised code does not run: ");
  fr_answers expected = run(t, trusted_code);

  snprintf(verdict->pass, sizeof verdict->pass, "%s",
           suspect.last_enabled ? suspect.last_enabled : "");
  expect(t, FR_MISCOMPILES, "the code does not run: ");
  fr_answers given = run(t, code);
  expect(t, FR_MISCOMPILES, "");
  const char *difference = fr_compare_answers(&t->arena, t->e, &given, &expected);
  if (difference)
    conclude(t, difference);
  acquit(t);
}

static _Noreturn void become_child(trial *t) {
  int nowhere = open("/dev/null", O_WRONLY);
  if (nowhere >= 0) {
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
  }
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  alarm(t->e->timeout);
  judge(t);
}

static void explain_death(fr_verdict *verdict, int status) {
  bool is_signal = WIFSIGNALED(status), is_late = is_signal && WTERMSIG(status) == SIGALRM;
  if (verdict->outcome == FR_FAILS)
    verdict->outcome = is_late ? FR_HANGS : FR_CRASHES;
  add_to_message(verdict, is_late     ? "it is still running at the timeout"
                          : is_signal ? strsignal(WTERMSIG(status))
                                      : "it ends the process");
}

static fr_verdict try_in_child(trial *t) {
  fr_verdict verdict = {.outcome = FR_UNJUDGED};
  t->shared =
      mmap(NULL, sizeof *t->shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  fflush(NULL);
  pid_t child = t->shared == MAP_FAILED ? -1 : fork();
  if (child == 0)
    become_child(t);
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
    add_to_message(&verdict, "cannot start a trial: ");
    add_to_message(&verdict, strerror(errno));
  } else {
    verdict = t->shared->verdict;
    if (!t->shared->is_final)
      explain_death(&verdict, status);
  }
  if (t->shared != MAP_FAILED)
    munmap(t->shared, sizeof *t->shared);
  return verdict;
}

fr_verdict fr_try(const fr_experiment *e, MlirModule module, size_t trusted, size_t enabled) {
  return try_in_child(&(trial){.e = e, .module = module, .trusted = trusted, .enabled = enabled});
}

MlirModule fr_module_before(const fr_experiment *e, MlirModule module, size_t step) {
  MlirModule before = {0};
  FILE *dump = tmpfile();
  if (!dump)
    return before;
  try_in_child(&(trial){
      .e = e, .module = module, .enabled = FR_ALL_OPTIMIZATIONS, .dump = dump, .dump_step = step});
  off_t size = lseek(fileno(dump), 0, SEEK_END);
  char *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(dump), 0) : MAP_FAILED;
  if (bytes != MAP_FAILED) {
    fr_status_destroy(fr_parse_module(mlirModuleGetContext(module), bytes, size, "", &before));
    munmap(bytes, size);
  }
  fclose(dump);
  return before;
}
