// ferrule-reduce: its options, and the lit test that it writes.
#include "lib/reduce/reduce.h"
#include "ferrule/plugin.h"
#include "ferrule/tools.h"
#include "lib/bridge/passes.h"
#include "lib/compiler/bug_report.h"
#include "lib/tools/command_line.h"
#include "lib/tools/files.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Finds the first pass that crashes, fails or gives a wrong answer on IN (text or bytecode; -\n"
    "is standard input), and writes the least module that shows it, as a lit test. Answers are\n"
    "compared with those of the unoptimised pipeline.\n"
    "\n"
    "  -o FILE              where to write; standard output by default\n"
    "  --load-plugin FILE   add a plugin's dialects, ops and passes; may be repeated\n"
    "  --passes TEXT        suspect these, such as cse,my-pass, and not the standard pipeline\n"
    "  --target NAME        as for ferrule-compile\n"
    "  --check              write nothing; the exit status says whether anything is wrong\n"
    "  --no-run             look for crashes and failures only\n"
    "  --timeout SECONDS    a trial that takes longer has hung (default: 60)\n"
    "\n"
    "Arguments and weights are random, unless they are given:\n"
    "  --data FILE          a safetensors file with some of them, by name\n"
    "  --size N             the size that a symbol stands for (default: 19)\n"
    "  --seed N             default: 0\n"
    "  --tolerance X        how far floats may differ, as a share of the largest (default: 5e-2,\n"
    "                       1e-3 and 1e-9 for 16, 32 and 64 bits)\n"
    "  --help, --version\n";

typedef struct request {
  fr_arena arena;
  fr_command_line line;
  fr_experiment e;
  const char *input, *output;
  bool only_checks;
  fr_safetensors *data;
  FR_ARRAY(const char *) repeated; // the options that the test must give again
} request;

static void repeat(request *r, const char *name, const char *value) {
  if (value)
    FR_PUSH(&r->arena, r->repeated, fr_arena_format(&r->arena, "--%s=%s", name, value));
}

// Leaves *out as it is if the option is not there.
static fr_status take_number(request *r, const char *name, bool is_whole, double *out) {
  const char *text;
  FR_TRY(fr_take_option(&r->line, name, &text));
  repeat(r, name, text);
  if (!text)
    return FR_OK;
  char *end;
  *out = strtod(text, &end);
  if (*text && !*end && *out >= 0 && *out <= UINT32_MAX && (!is_whole || *out == floor(*out)))
    return FR_OK;
  return fr_status_create(FR_CODE_ARGUMENT, "--%s takes a %snumber from 0 to 2^32 - 1, not '%s'",
                          name, is_whole ? "whole " : "", text);
}

static fr_status take_inputs(request *r) {
  double size = 19, seed = 0, timeout = 60;
  r->e.tolerance = -1;
  FR_TRY(take_number(r, "size", true, &size));
  FR_TRY(take_number(r, "seed", true, &seed));
  FR_TRY(take_number(r, "timeout", true, &timeout));
  FR_TRY(take_number(r, "tolerance", false, &r->e.tolerance));
  r->e.size = (int64_t)size;
  r->e.seed = (uint64_t)seed;
  r->e.timeout = (unsigned)timeout;
  const char *path;
  FR_TRY(fr_take_option(&r->line, "data", &path));
  if (!path)
    return FR_OK;
  FR_TRY(fr_safetensors_open(path, &r->data));
  r->e.data = r->data;
  char *absolute = realpath(path, NULL);
  repeat(r, "data", absolute ? absolute : path);
  free(absolute);
  return FR_OK;
}

static void ignore_pass(const char *pass, void *data) { (void)pass, (void)data; }

static fr_status read_arguments(request *r) {
  r->only_checks = fr_take_flag(&r->line, "check");
  r->e.runs = !fr_take_flag(&r->line, "no-run");
  FR_TRY(fr_take_option(&r->line, "o", &r->output));
  FR_TRY(fr_take_option(&r->line, "passes", &r->e.passes));
  FR_TRY(fr_take_option(&r->line, "target", &r->e.compile.target));
  repeat(r, "target", r->e.compile.target);
  FR_TRY(take_inputs(r));
  for (int i = 1; i < r->line.argc; i++)
    if (r->line.argv[i][0] == '-' && r->line.argv[i][1])
      return fr_status_create(FR_CODE_ARGUMENT, "unknown or repeated option %s; see --help",
                              r->line.argv[i]);
  if (r->line.argc != 2)
    return fr_status_create(FR_CODE_ARGUMENT, "give one input file; see --help");
  r->input = r->line.argv[1];
  return r->e.passes ? fr_bridge_split_passes(r->e.passes, ignore_pass, NULL) : FR_OK;
}

static const char *describe(request *r, const fr_verdict *verdict) {
  static const char *const verbs[] = {[FR_CRASHES] = "crashes",
                                      [FR_HANGS] = "hangs",
                                      [FR_FAILS] = "fails",
                                      [FR_MISCOMPILES] = "changes the answer"};
  const char *culprit = *verdict->pass ? fr_arena_format(&r->arena, "the pass --%s",
                                                         fr_flag_of_pass(&r->arena, verdict->pass))
                                       : "compilation";
  return fr_arena_format(&r->arena, "%s %s: %s", culprit, verbs[verdict->outcome],
                         verdict->message);
}

// As one word of a RUN line, where lit acts on percent signs before the shell acts on quotes.
static void write_word(fr_arena *arena, fr_characters *out, const char *word) {
  bool is_plain = !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                     "0123456789-_=./,")];
  fr_append_text(arena, out, is_plain ? " " : " '");
  for (; *word; word++)
    fr_append_text(arena, out,
                   *word == '\''  ? "'\"'\"'"
                   : *word == '%' ? "%%"
                                  : (char[]){*word == '\n' ? ' ' : *word, '\0'});
  fr_append_text(arena, out, is_plain ? "" : "'");
}

static void write_run_line(request *r, const fr_verdict *verdict, fr_characters *out) {
  fr_arena *arena = &r->arena;
  bool is_one_pass = r->e.passes == verdict->pass;
  fr_append_text(arena, out,
                 is_one_pass ? "// RUN: ferrule-opt %s" : "// RUN: ferrule-reduce %s --check");
  const char *plugin;
  for (size_t i = 0; (plugin = fr_plugin_path(i)); i++)
    write_word(arena, out, fr_arena_format(arena, "--load-plugin=%s", plugin));
  if (is_one_pass) {
    write_word(arena, out,
               fr_arena_format(arena, "--pass-pipeline=builtin.module(%s)", r->e.passes));
    return;
  }
  repeat(r, "passes", r->e.passes);
  for (size_t i = 0; i < r->repeated.count; i++)
    write_word(arena, out, r->repeated.items[i]);
  fr_append_text(arena, out, r->e.runs ? "" : " --no-run");
}

static fr_status write_test(request *r, MlirModule module, const fr_verdict *verdict) {
  char *ir;
  size_t size;
  FR_TRY(fr_print_module(mlirModuleGetOperation(module), &ir, &size));
  fr_characters test = {0};
  write_run_line(r, verdict, &test);
  // lit reads no further, so nothing in a message or a name can become a command.
  fr_append_text(&r->arena, &test,
                 fr_arena_format(&r->arena, "\n// END.\n\n// Without a fix, %s\n\n%s",
                                 describe(r, verdict), ir));
  free(ir);
  return fr_write_output(r->output, test.items, test.count);
}

static fr_status reduce(request *r, MlirModule *module) {
  fr_verdict verdict = fr_diagnose(&r->e, *module);
  if (verdict.outcome == FR_UNJUDGED)
    return fr_status_create(FR_CODE_UNSUPPORTED, "no pass is to blame, and %s", verdict.message);
  if (verdict.outcome == FR_SOUND)
    return r->only_checks
               ? FR_OK
               : fr_status_create(FR_CODE_ARGUMENT, "nothing is wrong with %s", r->input);
  if (r->only_checks)
    return fr_status_create(FR_CODE_INTERNAL, "%s", describe(r, &verdict));
  fprintf(stderr, "%s\n", describe(r, &verdict));
  size_t before = fr_count_ops(mlirModuleGetOperation(*module));
  fr_shrink(&r->e, module, &verdict);
  fprintf(stderr, "reduced %zu ops to %zu\n", before,
          fr_count_ops(mlirModuleGetOperation(*module)));
  return write_test(r, *module, &verdict);
}

static fr_status load_and_reduce(request *r) {
  FR_TRY(read_arguments(r));
  MlirModule module = {0};
  MlirContext context = fr_context_create();
  fr_status status = fr_read_input(context, r->input, &module);
  if (!status)
    status = reduce(r, &module);
  if (module.ptr)
    mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return status;
}

int fr_reduce_main(int argc, char **argv) {
  request r = {.line = {argc, argv}, .e.compile.struct_size = sizeof r.e.compile};
  fr_status status = fr_initialize();
  if (!status)
    status = fr_take_plugins(&r.line);
  if (!status && !fr_answer_help(&r.line, "IN.mlir [-o TEST.mlir] [options]", help))
    status = load_and_reduce(&r);
  fr_safetensors_close(r.data);
  fr_arena_release(&r.arena);
  return fr_finish_tool(&r.line, status);
}
