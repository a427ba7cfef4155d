// What the `main` functions of the tools share.
#ifndef FERRULE_TOOLS_COMMAND_LINE_H
#define FERRULE_TOOLS_COMMAND_LINE_H

#include "ferrule/status.h"

#include <stdbool.h>

// argv[0] is the tool, and argv[argc] is NULL. As in LLVM's tools, options have one dash or two.
typedef struct fr_command_line {
  int argc;
  char **argv;
} fr_command_line;

bool fr_has_flag(const fr_command_line *line, const char *name);
// Also removes it.
bool fr_take_flag(fr_command_line *line, const char *name);
// Removes the first `--name=VALUE` or `--name VALUE`. *value is NULL if there is none.
fr_status fr_take_option(fr_command_line *line, const char *name, const char **value);
// Removes each --load-plugin, and loads its plugin.
fr_status fr_take_plugins(fr_command_line *line);

bool fr_wants_help(const fr_command_line *line);
// Prints the help or the version if the line asks for one, and says whether it did.
bool fr_answer_help(const fr_command_line *line, const char *usage, const char *help);
// Prints and destroys `status`, and checks that standard output was written. Gives the exit status.
int fr_finish_tool(const fr_command_line *line, fr_status status);

#endif
