#include "lib/tools/command_line.h"
#include "ferrule/plugin.h"
#include "lib/bridge/drivers.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

// The position of the first option of that name, or 0. *rest is "" or starts with "=".
static int find_option(const fr_command_line *line, const char *name, const char **rest) {
  for (int i = 1; i < line->argc && strcmp(line->argv[i], "--") != 0; i++) {
    const char *word = line->argv[i];
    size_t dashes = strspn(word, "-");
    if (!dashes || dashes > 2 || strncmp(word + dashes, name, strlen(name)) != 0)
      continue;
    *rest = word + dashes + strlen(name);
    if (!**rest || **rest == '=')
      return i;
  }
  return 0;
}

bool fr_has_flag(const fr_command_line *line, const char *name) {
  const char *rest;
  return find_option(line, name, &rest) && strcmp(rest, "=false") != 0;
}

static void remove_words(fr_command_line *line, int at, int count) {
  line->argc -= count;
  for (int i = at; i <= line->argc; i++)
    line->argv[i] = line->argv[i + count];
}

bool fr_take_flag(fr_command_line *line, const char *name) {
  const char *rest;
  int at = find_option(line, name, &rest);
  if (!at || *rest)
    return false;
  remove_words(line, at, 1);
  return true;
}

fr_status fr_take_option(fr_command_line *line, const char *name, const char **value) {
  const char *rest;
  int at = find_option(line, name, &rest);
  *value = NULL;
  if (!at)
    return FR_OK;
  *value = *rest ? rest + 1 : line->argv[at + 1];
  if (!*value)
    return fr_status_create(FR_CODE_ARGUMENT, "--%s needs a value", name);
  remove_words(line, at, *rest ? 1 : 2);
  return FR_OK;
}

fr_status fr_take_plugins(fr_command_line *line) {
  for (;;) {
    const char *path;
    FR_TRY(fr_take_option(line, "load-plugin", &path));
    if (!path)
      return FR_OK;
    FR_TRY(fr_load_plugin(path));
  }
}

static const char *tool_name(const fr_command_line *line) {
  const char *slash = strrchr(line->argv[0], '/');
  return slash ? slash + 1 : line->argv[0];
}

bool fr_wants_help(const fr_command_line *line) {
  return fr_has_flag(line, "help") || fr_has_flag(line, "h");
}

bool fr_answer_help(const fr_command_line *line, const char *usage, const char *help) {
  if (fr_wants_help(line))
    printf("usage: %s %s\n\n%s", tool_name(line), usage, help);
  else if (fr_has_flag(line, "version"))
    printf("%s (Ferrule " FERRULE_VERSION ", MLIR %s)\n", tool_name(line),
           fr_bridge_mlir_version());
  else
    return false;
  return true;
}

int fr_finish_tool(const fr_command_line *line, fr_status status) {
  if (!status && (fflush(stdout) != 0 || ferror(stdout)))
    status = fr_status_create(FR_CODE_IO, "cannot write standard output: %s", strerror(errno));
  if (!status)
    return 0;
  fprintf(stderr, "%s: %s\n", tool_name(line), fr_status_message(status));
  fr_status_destroy(status);
  return 1;
}
