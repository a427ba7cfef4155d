#include "lib/ir/limits.h"
#include "lib/runtime/bytes.h"
#include "lib/runtime/format/mishaps.h"

#include <ctype.h>

// Sizes may nest 2000 deep. A region takes far more stack than they do.
enum { MAX_BRACKETS = 2100, MAX_BRACES = 256, MAX_RESULT_DIGITS = 6 };

typedef struct scanner {
  const char *start, *at, *end, *file;
  char open[MAX_BRACKETS];
  size_t depth, braces;
} scanner;

static char peek(const scanner *s, ptrdiff_t offset) {
  return offset >= s->start - s->at && offset < s->end - s->at ? s->at[offset] : (char)0;
}

static fr_status refuse(const scanner *s, const char *rule, int limit) {
  size_t line = 1, column = 1;
  for (const char *at = s->start; at < s->at; at++) {
    line += *at == '\n';
    column = *at == '\n' ? 1 : column + 1;
  }
  return fr_status_create(FR_CODE_FORMAT, "%s:%zu:%zu: %s at most %d", s->file, line, column, rule,
                          limit);
}

// Stops on the closing character.
static void skip_until(scanner *s, char closer) {
  while (s->at + 1 < s->end) {
    s->at++;
    if (*s->at == closer || *s->at == '\n' || *s->at == '\r')
      return;
    s->at += closer == '"' && *s->at == '\\' && s->at + 1 < s->end;
  }
}

static fr_status open_bracket(scanner *s) {
  s->braces += *s->at == '{';
  if (s->braces > MAX_BRACES)
    return refuse(s, "this is nested too deeply: the depth of braces is", MAX_BRACES);
  if (s->depth == MAX_BRACKETS)
    return refuse(s, "this is nested too deeply: the depth of brackets is", MAX_BRACKETS);
  s->open[s->depth++] = *s->at;
  return FR_OK;
}

// A `<` that is still open by then was a comparison.
static void close_bracket(scanner *s) {
  while (s->depth && s->open[s->depth - 1] == '<')
    s->depth--;
  if (s->depth)
    s->braces -= s->open[--s->depth] == '{';
}

// MLIR makes room for as many results as `%name#N` implies, before it looks at the op.
static fr_status check_result_number(const scanner *s) {
  ptrdiff_t digits = 0, before = -1;
  while (isdigit((unsigned char)peek(s, digits + 1)))
    digits++;
  if (digits <= MAX_RESULT_DIGITS)
    return FR_OK;
  while (isspace((unsigned char)peek(s, before)))
    before--;
  return strchr("=,(<[{", peek(s, before))
             ? FR_OK
             : refuse(s, "no op has so many results: a result's number is", 999999);
}

static fr_status scan(scanner *s) {
  for (; s->at < s->end; s->at++) {
    char c = *s->at;
    if (c == '"')
      skip_until(s, '"');
    else if (c == '/' && peek(s, 1) == '/')
      skip_until(s, '\n');
    else if (c == '(' || c == '[' || c == '{' || c == '<')
      FR_TRY(open_bracket(s));
    else if (c == ')' || c == ']' || c == '}')
      close_bracket(s);
    else if (c == '>' && peek(s, -1) != '-' && s->depth && s->open[s->depth - 1] == '<')
      s->depth--;
    else if (c == '#')
      FR_TRY(check_result_number(s));
  }
  return FR_OK;
}

fr_status fr_screen_text(const char *text, size_t size, const char *file, size_t *skipped) {
  fr_bytes all = {text, size};
  *skipped = size - fr_without_byte_order_mark(all).size;
  if (fr_mishap(all))
    return fr_status_create(FR_CODE_FORMAT, "%s: this is %s", file, fr_mishap(all));
  if (!size || fr_bytes_start_with(all, "ML\xefR"))
    return FR_OK;
  scanner s = {.start = text + *skipped, .at = text + *skipped, .end = text + size, .file = file};
  return scan(&s);
}
