// ferrule-opt: MLIR's opt driver, with plugins, references, statistics and a short help.
#include "ferrule/tools.h"
#include "lib/bridge/drivers.h"
#include "lib/bridge/passes.h"
#include "lib/ir/limits.h"
#include "lib/tools/command_line.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUMMARY_COLUMN = 36, PAGE_WIDTH = 100 };

static const char own_options[] =
    "Runs passes on MLIR text or bytecode, from FILE or standard input.\n"
    "\n"
    "Ferrule's options:\n"
    "  --load-plugin=FILE                Add a plugin's dialects, ops and passes; may be repeated\n"
    "  --dialect-docs=NAME               Print the reference of a dialect, in Markdown\n"
    "  --help, --version\n";

static const char upstream_options[] =
    "\nAll the options, dialects and passes of mlir-opt are here too; --help-all lists them. "
    "The usual ones:\n"
    "  -o FILE                           Where to write\n"
    "  --canonicalize, --cse, --inline   Upstream's general passes\n"
    "  --pass-pipeline=TEXT              Passes as text, such as 'builtin.module(graph-fold,cse)'\n"
    "  --split-input-file                Treat the parts between lines of // ----- separately\n"
    "  --verify-diagnostics              Compare messages with the input's expected-error lines\n"
    "  --emit-bytecode                   Write bytecode\n"
    "  --mlir-print-ir-after-all         Print the IR after each pass\n"
    "  --mlir-print-debuginfo            Print source locations\n"
    "  --mlir-timing                     Time each pass\n"
    "  --mlir-pass-statistics            Print what the passes counted\n"
    "  --mlir-pass-pipeline-crash-reproducer=FILE\n"
    "                                    On failure, write a file for --run-reproducer\n"
    "  --show-dialects                   List the dialects\n";

// Goes on with a line that has reached `column`, breaking it between words.
static void print_summary(int column, const char *text) {
  for (text = text ? text : ""; *(text += strspn(text, " "));) {
    int length = (int)strcspn(text, " ");
    if (column >= SUMMARY_COLUMN && column + 1 + length > PAGE_WIDTH)
      column = printf("\n") - 1;
    int gap = column < SUMMARY_COLUMN ? SUMMARY_COLUMN - column : 1;
    column += printf("%*s%.*s", gap, "", length, text);
    text += length;
  }
  putchar('\n');
}

static void print_entry(const char *flag, const char *summary, const fr_option_def *options) {
  print_summary(printf("  --%s", flag), summary);
  for (; options && options->name; options++)
    print_summary(printf("      %s=%s", options->name, options->fallback ? options->fallback : ""),
                  options->summary);
}

static void print_passes(void) {
  puts("\nFerrule's pipelines:");
  const fr_pipeline_def *pipeline;
  for (size_t i = 0; (pipeline = fr_bridge_pipeline_at(i)); i++)
    print_entry(pipeline->flag, pipeline->summary, pipeline->options);
  puts("\nFerrule's passes:");
  const fr_pass_def *pass;
  for (size_t i = 0; (pass = fr_bridge_pass_at(i)); i++)
    print_entry(pass->flag, pass->summary, pass->options);
  fputs(upstream_options, stdout);
}

// MLIR's own statistics are compiled out of its release builds, so these are kept apart.
static void print_statistics(void) {
  const fr_pass_def *pass;
  for (size_t i = 0; (pass = fr_bridge_pass_at(i)); i++)
    for (fr_statistic *const *each = pass->statistics; each && *each; each++)
      fprintf(stderr, "%8" PRIu64 " %s: %s - %s\n", fr_count(*each, 0), pass->flag, (*each)->name,
              (*each)->summary ? (*each)->summary : "");
}

static fr_status print_reference(const char *dialect) {
  char *text;
  FR_TRY(fr_dialect_reference(dialect, &text));
  fputs(text, stdout);
  free(text);
  return FR_OK;
}

int fr_opt_main(int argc, char **argv) {
  fr_command_line line = {argc, argv};
  const char *documented = NULL;
  fr_status status = fr_take_plugins(&line);
  if (!status)
    status = fr_take_option(&line, "dialect-docs", &documented);
  if (status || documented)
    return fr_finish_tool(&line, status ? status : print_reference(documented));
  if (fr_answer_help(&line, "[FILE] [--PASS[=\"OPTION=VALUE ...\"] ...] [options]", own_options)) {
    if (fr_wants_help(&line))
      print_passes();
    return fr_finish_tool(&line, FR_OK);
  }
  if (fr_has_flag(&line, "help-all"))
    return fr_bridge_run_opt(2, (char *[]){argv[0], "--help", NULL}, fr_screen_text);

  int code = fr_bridge_run_opt(line.argc, line.argv, fr_screen_text);
  if (fr_has_flag(&line, "mlir-pass-statistics"))
    print_statistics();
  return code;
}
