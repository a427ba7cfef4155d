#include "lib/sim/ptx/parser.h"

#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void sim_reject(sim_parser *p, const char *format, ...) {
  int used = snprintf(p->error, SIM_TEXT_SIZE, "PTX line %" PRIu32 ": ",
                      p->statement_line ? p->statement_line : p->token.line);
  va_list values;
  va_start(values, format);
  vsnprintf(p->error + used, SIM_TEXT_SIZE - (size_t)used, format, values);
  va_end(values);
  if (p->result == SIM_LOADED)
    p->result = SIM_MALFORMED;
  longjmp(p->escape, 1);
}

void sim_expected(sim_parser *p, const char *what) {
  if (p->token.kind == SIM_END)
    sim_reject(p, "expected %s, but the text ends", what);
  sim_reject(p, "expected %s, found '%s%s'", what, p->token.kind == SIM_DIRECTIVE ? "." : "",
             p->token.text);
}

sim_name *sim_intern(sim_parser *p, const char *text, size_t length) {
  uint32_t hash = 0;
  for (size_t i = 0; i < length; i++)
    hash = hash * 31 + (uint8_t)text[i];
  sim_name **bucket = &p->names[hash % SIM_NAME_BUCKETS];
  for (sim_name *name = *bucket; name; name = name->next)
    if (!strncmp(name->text, text, length) && !name->text[length])
      return name;
  sim_name *name = FR_NEW(&p->scratch, sim_name, 1);
  name->text = memcpy(FR_NEW(&p->scratch, char, length + 1), text, length);
  name->next = *bucket;
  return *bucket = name;
}

// Unlike those of <ctype.h>, these ignore the locale.
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_word_character(char c) {
  return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$';
}

static void skip_space(sim_parser *p) {
  for (const char *at = p->cursor;; p->cursor = at) {
    if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
      p->line += *at++ == '\n';
    } else if (at[0] == '/' && at[1] == '/') {
      at += strcspn(at, "\n");
    } else if (at[0] == '/' && at[1] == '*') {
      const char *end = strstr(at + 2, "*/");
      p->token.line = p->line;
      if (!end)
        sim_reject(p, "a comment does not end");
      while (at < end + 2)
        p->line += *at++ == '\n';
    } else {
      return;
    }
  }
}

static uint64_t read_digits(sim_parser *p, unsigned base) {
  const char *start = p->cursor;
  uint64_t value = 0;
  for (; is_word_character(*p->cursor) && *p->cursor != 'U'; p->cursor++) {
    unsigned digit = is_digit(*p->cursor) ? *p->cursor - '0' : (*p->cursor | 32) - 'a' + 10;
    if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
        __builtin_add_overflow(value, digit, &value))
      sim_reject(p, "a number is malformed or too large");
  }
  if (p->cursor == start)
    sim_reject(p, "a number has no digits");
  p->cursor += *p->cursor == 'U';
  return value;
}

static sim_literal read_decimal_float(sim_parser *p) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain)
    sim_reject(p, "there is no memory left");
  char *end;
  double value = strtod_l(p->cursor, &end, plain);
  freelocale(plain);
  p->cursor = end;
  sim_literal literal = {.float_bits = 64};
  memcpy(&literal.value, &value, sizeof value);
  return literal;
}

static sim_literal read_number(sim_parser *p) {
  const char *at = p->cursor;
  int prefix = at[0] == '0' ? at[1] | 32 : 0;
  if (prefix == 'x' || prefix == 'b' || prefix == 'f' || prefix == 'd') {
    p->cursor += 2;
    sim_literal literal = {read_digits(p, prefix == 'b' ? 2 : 16), 0};
    literal.float_bits = prefix == 'f' ? 32 : prefix == 'd' ? 64 : 0;
    if (literal.float_bits && p->cursor - at != 2 + literal.float_bits / 4)
      sim_reject(p, "a hexadecimal float needs %d digits", literal.float_bits / 4);
    return literal;
  }
  char after = at[strspn(at, "0123456789")];
  if (after == '.' || (after | 32) == 'e')
    return read_decimal_float(p);
  return (sim_literal){read_digits(p, at[0] == '0' ? 8 : 10), 0};
}

static const char *read_string(sim_parser *p) {
  const char *at = p->cursor + 1, *end = at;
  for (; *end != '"'; end += *end == '\\' && end[1] ? 2 : 1)
    if (!*end || *end == '\n')
      sim_reject(p, "a string does not end");
  char *text = FR_NEW(&p->scratch, char, (size_t)(end - at) + 1), *out = text;
  static const char letters[] = "btnfr", meanings[] = "\b\t\n\f\r";
  while (at < end) {
    char c = *at++;
    if (c == '\\' && is_digit(*at)) {
      unsigned code = 0;
      for (int i = 0; i < 3 && is_digit(*at); i++)
        code = code * 8 + (unsigned)(*at++ - '0');
      c = (char)code;
    } else if (c == '\\') {
      const char *letter = strchr(letters, c = *at++);
      if (letter)
        c = meanings[letter - letters];
    }
    *out++ = c;
  }
  p->cursor = end + 1;
  return text;
}

static sim_token read_token(sim_parser *p) {
  skip_space(p);
  const char *start = p->cursor;
  sim_token token = {.kind = SIM_PUNCTUATION, .line = p->token.line = p->line};
  if (!*start)
    return (sim_token){.kind = SIM_END, .text = "", .line = p->line};
  if (*start == '"')
    return (sim_token){.kind = SIM_STRING, .text = read_string(p), .line = p->line};
  if (is_digit(*start)) {
    token.kind = SIM_NUMBER;
    token.literal = read_number(p);
  } else if (is_word_character(*start) || *start == '%' || *start == '.') {
    token.kind = *start == '.' ? SIM_DIRECTIVE : SIM_WORD;
    const char *at = start + 1;
    while (is_word_character(*at) || (token.kind == SIM_DIRECTIVE && at[0] == ':' && at[1] == ':'))
      at += *at == ':' ? 2 : 1;
    p->cursor = at;
    start += token.kind == SIM_DIRECTIVE;
  } else if (*start < ' ' || *start > '~') {
    sim_reject(p, "the byte 0x%02x is not PTX text", (uint8_t)*start);
  } else {
    p->cursor++;
  }
  token.name = sim_intern(p, start, (size_t)(p->cursor - start));
  token.text = token.name->text;
  return token;
}

sim_token sim_advance(sim_parser *p) {
  sim_token token = p->token;
  p->token = read_token(p);
  return token;
}

bool sim_at(const sim_parser *p, const char *spelling) {
  bool directive = *spelling == '.';
  return (p->token.kind == SIM_DIRECTIVE) == directive && p->token.kind != SIM_STRING &&
         !strcmp(p->token.text, spelling + directive);
}

bool sim_accept(sim_parser *p, const char *spelling) {
  if (!sim_at(p, spelling))
    return false;
  sim_advance(p);
  return true;
}

void sim_expect(sim_parser *p, const char *spelling) {
  if (!sim_accept(p, spelling))
    sim_expected(p, fr_arena_format(&p->scratch, "'%s'", spelling));
}

sim_name *sim_expect_word(sim_parser *p) {
  if (p->token.kind != SIM_WORD)
    sim_expected(p, "a name");
  return sim_advance(p).name;
}

sim_literal sim_expect_literal(sim_parser *p) {
  bool negative = sim_accept(p, "-");
  if (p->token.kind != SIM_NUMBER)
    sim_expected(p, "a number");
  sim_literal literal = sim_advance(p).literal;
  if (negative && literal.float_bits)
    literal.value ^= UINT64_C(1) << (literal.float_bits - 1);
  else if (negative)
    literal.value = -literal.value;
  return literal;
}

uint64_t sim_expect_count(sim_parser *p, uint64_t most) {
  if (p->token.kind != SIM_NUMBER || p->token.literal.float_bits || p->token.literal.value > most)
    sim_expected(p, fr_arena_format(&p->scratch, "an integer up to %" PRIu64, most));
  return sim_advance(p).literal.value;
}
