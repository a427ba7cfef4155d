// ferrule-compile: compiles a .mlir file to a .fer artifact, or shows a stage on the way.
#include "ferrule/plugin.h"
#include "ferrule/tools.h"
#include "lib/report/report.h"
#include "lib/tools/command_line.h"
#include "lib/tools/files.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: ferrule-compile IN.mlir -o OUT.fer [options]\n"
    "\n"
    "Compiles each public function of IN (text or bytecode; - is standard input) to an entry "
    "point.\n"
    "\n"
    "  -o, --output FILE    where to write; text goes to standard output by default\n"
    "  --target NAME        cpu (this machine, the default), an LLVM CPU name such as haswell, a\n"
    "                       GPU's such as sm_86 or gfx942, or one CPU and any GPUs, with commas\n"
    "  --emit STAGE         instead of an artifact: graph, kernel, gpu, llvm, asm, widths (each\n"
    "                       kernel's index width, and why) or loops (what is re-rolled)\n"
    "  --report FILE        write an HTML page: the graph, its kernels, the IR after each pass\n"
    "  --index-width WIDTH  auto (the default), 64, or 32, which refuses what does not fit\n"
    "  --narrow-bits BITS   what 32 stands for, to test with small tensors: 8, 16 or 32\n"
    "  --no-fusion          a kernel for each op\n"
    "  --load-plugin FILE   add a plugin's dialects, ops and passes; may be repeated\n"
    "  --no-reroll          leave unrolled loops as they are\n"
    "  --help, --version\n";

typedef struct request {
  const char *input, *output, *report;
  fr_compile_options options;
} request;

static fr_status read_stage(const char *name, fr_emit_kind *out) {
  static const char *const stages[] = {[FR_EMIT_GRAPH] = "graph", [FR_EMIT_KERNEL] = "kernel",
                                       [FR_EMIT_GPU] = "gpu",     [FR_EMIT_LLVM] = "llvm",
                                       [FR_EMIT_ASM] = "asm",     [FR_EMIT_WIDTHS] = "widths",
                                       [FR_EMIT_LOOPS] = "loops"};
  for (size_t i = FR_EMIT_GRAPH; i < FR_COUNT(stages); i++)
    if (strcmp(name, stages[i]) == 0) {
      *out = (fr_emit_kind)i;
      return FR_OK;
    }
  return fr_status_create(FR_CODE_ARGUMENT,
                          "--emit takes graph, kernel, gpu, llvm, asm, widths or loops, not '%s'",
                          name);
}

static fr_status read_bits(const char *text, int *out) {
  char *end;
  long bits = strtol(text, &end, 10);
  *out = (int)bits;
  return !*end && (bits == 8 || bits == 16 || bits == 32)
             ? FR_OK
             : fr_status_create(FR_CODE_ARGUMENT, "--narrow-bits takes 8, 16 or 32, not '%s'",
                                text);
}

// Leaves `input` NULL if the call was answered already.
static fr_status read_arguments(int argc, char **argv, request *r) {
  static const struct option options[] = {
      {"output", required_argument, NULL, 'o'},      {"target", required_argument, NULL, 't'},
      {"emit", required_argument, NULL, 'e'},        {"index-width", required_argument, NULL, 'w'},
      {"narrow-bits", required_argument, NULL, 'b'}, {"no-fusion", no_argument, NULL, 'n'},
      {"load-plugin", required_argument, NULL, 'p'}, {"no-reroll", no_argument, NULL, 'r'},
      {"report", required_argument, NULL, 'R'},      {"help", no_argument, NULL, 'h'},
      {"version", no_argument, NULL, 'v'},           {0}};
  for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
    switch (option) {
    case 'o':
      r->output = optarg;
      break;
    case 't':
      r->options.target = optarg;
      break;
    case 'e':
      FR_TRY(read_stage(optarg, &r->options.emit));
      break;
    case 'w':
      r->options.index_width = optarg;
      break;
    case 'b':
      FR_TRY(read_bits(optarg, &r->options.narrow_bits));
      break;
    case 'n':
      r->options.no_fusion = true;
      break;
    case 'p':
      FR_TRY(fr_load_plugin(optarg));
      break;
    case 'r':
      r->options.no_reroll = true;
      break;
    case 'R':
      r->report = optarg;
      break;
    case 'h':
    case 'v':
      fputs(option == 'h' ? usage : "ferrule-compile " FERRULE_VERSION "\n", stdout);
      return FR_OK;
    case ':':
      return fr_status_create(FR_CODE_ARGUMENT, "%s needs a value", argv[optind - 1]);
    default:
      // Within a run of short options, optind has not moved on yet.
      if (optopt && strncmp(argv[optind - 1], "--", 2) != 0)
        return fr_status_create(FR_CODE_ARGUMENT, "unknown option -%c; see --help", optopt);
      return fr_status_create(FR_CODE_ARGUMENT, "unknown option %s; see --help", argv[optind - 1]);
    }
  }
  if (optind + 1 != argc)
    return fr_status_create(FR_CODE_ARGUMENT, "give one input file; see --help");
  if (!r->output && !r->report && r->options.emit == FR_EMIT_ARTIFACT)
    return fr_status_create(FR_CODE_ARGUMENT,
                            "give the artifact's name with -o, or a stage to print with --emit");
  r->input = argv[optind];
  return FR_OK;
}

// A compilation that fails gets its page too, which shows how far it came.
static fr_status write_report(const request *r, MlirModule module) {
  char *html;
  size_t size;
  fr_status failure;
  fr_status status = fr_compile_report(module, &r->options, r->input, &html, &size, &failure);
  if (!status)
    status = fr_write_output(r->report, html, size);
  free(html);
  fr_status_destroy(status ? failure : FR_OK);
  return status ? status : failure;
}

static fr_status write_result(const request *r, MlirModule module) {
  void *bytes;
  size_t size;
  FR_TRY(fr_compile(module, &r->options, &bytes, &size));
  fr_status status = fr_write_output(r->output, bytes, size);
  free(bytes);
  return status;
}

static fr_status compile(const request *r) {
  FR_TRY(fr_initialize());
  MlirModule module = {0};
  MlirContext context = fr_context_create();
  fr_status status = fr_read_input(context, r->input, &module);
  if (!status && r->report)
    status = write_report(r, module);
  if (!status && (r->output || r->options.emit != FR_EMIT_ARTIFACT))
    status = write_result(r, module);
  if (module.ptr)
    mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return status;
}

int fr_compile_main(int argc, char **argv) {
  request r = {.options.struct_size = sizeof r.options};
  fr_status status = read_arguments(argc, argv, &r);
  if (!status && r.input)
    status = compile(&r);
  return fr_finish_tool(&(fr_command_line){argc, argv}, status);
}
