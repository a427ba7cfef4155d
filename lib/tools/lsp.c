// ferrule-lsp: MLIR's language server, with Ferrule's dialects and those of plugins.
#include "ferrule/compiler.h"
#include "ferrule/tools.h"
#include "lib/bridge/drivers.h"
#include "lib/tools/command_line.h"

static const char help[] =
    "A language server for .mlir files. An editor starts it, and talks to it over standard input\n"
    "and output.\n"
    "\n"
    "  --load-plugin=FILE   add a plugin's dialects and ops; may be repeated\n"
    "  --log=LEVEL          what to write to standard error: error, info or verbose\n"
    "  --help, --version\n";

int fr_lsp_main(int argc, char **argv) {
  fr_command_line line = {argc, argv};
  fr_status status = fr_initialize();
  if (!status)
    status = fr_take_plugins(&line);
  return status || fr_answer_help(&line, "[options]", help)
             ? fr_finish_tool(&line, status)
             : fr_bridge_run_language_server(line.argc, line.argv);
}
