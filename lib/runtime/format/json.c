#include "lib/runtime/format/json.h"

#include <string.h>

enum { MAX_DEPTH = 64 };

typedef struct parser {
  fr_allocations *owner;
  const char *start, *at, *end;
} parser;

static fr_status expected(const parser *p, const char *what) {
  return fr_status_create(FR_CODE_FORMAT, "bad JSON at byte %td: expected %s", p->at - p->start,
                          what);
}

static bool next_is_one_of(const parser *p, const char *characters) {
  return p->at < p->end && *p->at && strchr(characters, *p->at);
}

static void skip_all(parser *p, const char *characters) {
  while (next_is_one_of(p, characters))
    p->at++;
}

static void skip_space(parser *p) { skip_all(p, " \t\r\n"); }

static bool take(parser *p, const char *word) {
  size_t size = strlen(word);
  if ((size_t)(p->end - p->at) < size || memcmp(p->at, word, size) != 0)
    return false;
  p->at += size;
  return true;
}

static bool take_code_unit(parser *p, uint32_t *unit) {
  *unit = 0;
  for (int i = 0; i < 4; i++) {
    if (!next_is_one_of(p, "0123456789abcdefABCDEF"))
      return false;
    char digit = *p->at++;
    *unit = (*unit * 16) + (uint32_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
  }
  return true;
}

// Reads what follows "\u".
static bool take_code_point(parser *p, uint32_t *point) {
  if (!take_code_unit(p, point))
    return false;
  if (*point >> 10 != 0xd800 >> 10)
    return true;
  uint32_t low;
  if (!take(p, "\\u") || !take_code_unit(p, &low) || low >> 10 != 0xdc00 >> 10)
    return false;
  *point = 0x10000 + ((*point & 0x3ff) << 10) + (low & 0x3ff);
  return true;
}

// U+0000 takes the two-byte form, so that it does not end the string.
static char *put_utf8(char *out, uint32_t point) {
  if (point && point < 0x80) {
    *out++ = (char)point;
    return out;
  }
  int trailing = 1 + (point >= 0x800) + (point >= 0x10000);
  *out++ = (char)((0xff80U >> trailing) | (point >> (6 * trailing)));
  while (trailing--)
    *out++ = (char)(0x80 | ((point >> (6 * trailing)) & 0x3f));
  return out;
}

static fr_status parse_string(parser *p, const char **string) {
  static const char escapes[] = "\"\\/bfnrt";
  static const char meanings[] = "\"\\/\b\f\n\r\t";
  if (!take(p, "\""))
    return expected(p, "a string");
  size_t length = 0;
  size_t available = (size_t)(p->end - p->at);
  while (length < available && p->at[length] != '"')
    length += p->at[length] == '\\' ? 2 : 1;
  char *out = fr_allocations_add(p->owner, length + 1, 1);
  if (!out)
    return fr_status_out_of_memory();
  *string = out;
  while (!take(p, "\"")) {
    uint32_t point;
    if (p->at == p->end || (unsigned char)*p->at < ' ')
      return expected(p, "a closing quote");
    if (!take(p, "\\"))
      *out++ = *p->at++;
    else if (next_is_one_of(p, escapes))
      *out++ = meanings[strchr(escapes, *p->at++) - escapes];
    else if (take(p, "u") && take_code_point(p, &point))
      out = put_utf8(out, point);
    else
      return expected(p, "an escape sequence");
  }
  return FR_OK;
}

static fr_status parse_number(parser *p, fr_json *value) {
  int sign = take(p, "-") ? -1 : 1;
  if (!next_is_one_of(p, "0123456789"))
    return expected(p, "a value");
  bool overflow = false;
  while (next_is_one_of(p, "0123456789")) {
    overflow |= __builtin_mul_overflow(value->integer, 10, &value->integer);
    overflow |= __builtin_add_overflow(value->integer, sign * (*p->at - '0'), &value->integer);
    p->at++;
  }
  value->kind = overflow || next_is_one_of(p, ".eE") ? FR_JSON_OTHER_NUMBER : FR_JSON_INTEGER;
  if (next_is_one_of(p, ".eE"))
    skip_all(p, "0123456789.eE+-");
  return FR_OK;
}

static fr_status parse_value(parser *p, int depth, fr_json *value);

static fr_status parse_children(parser *p, int depth, fr_json_kind kind, fr_json *parent) {
  parent->kind = kind;
  const char *closer = kind == FR_JSON_OBJECT ? "}" : "]";
  const fr_json **link = &parent->first;
  for (skip_space(p); !take(p, closer); parent->count++) {
    if (parent->count && !take(p, ","))
      return expected(p, "a comma or a closing bracket");
    fr_json *child = fr_allocations_add(p->owner, 1, sizeof *child);
    if (!child)
      return fr_status_out_of_memory();
    if (kind == FR_JSON_OBJECT) {
      skip_space(p);
      FR_TRY(parse_string(p, &child->key));
      skip_space(p);
      if (!take(p, ":"))
        return expected(p, "a colon");
    }
    FR_TRY(parse_value(p, depth + 1, child));
    skip_space(p);
    *link = child;
    link = &child->next;
  }
  return FR_OK;
}

static fr_status parse_value(parser *p, int depth, fr_json *value) {
  if (depth > MAX_DEPTH)
    return fr_status_create(FR_CODE_FORMAT, "bad JSON at byte %td: it may nest at most %d deep",
                            p->at - p->start, MAX_DEPTH);
  skip_space(p);
  if (take(p, "{"))
    return parse_children(p, depth, FR_JSON_OBJECT, value);
  if (take(p, "["))
    return parse_children(p, depth, FR_JSON_ARRAY, value);
  if (next_is_one_of(p, "\"")) {
    value->kind = FR_JSON_STRING;
    return parse_string(p, &value->string);
  }
  value->integer = take(p, "true");
  if (value->integer || take(p, "false")) {
    value->kind = FR_JSON_BOOL;
    return FR_OK;
  }
  return take(p, "null") ? FR_OK : parse_number(p, value);
}

fr_status fr_json_parse(fr_allocations *owner, const char *text, size_t size, const fr_json **out) {
  parser p = {owner, text, text, text + size};
  fr_json *root = fr_allocations_add(owner, 1, sizeof *root);
  if (!root)
    return fr_status_out_of_memory();
  *out = root;
  FR_TRY(parse_value(&p, 0, root));
  skip_space(&p);
  return p.at == p.end ? FR_OK : expected(&p, "the end");
}

const fr_json *fr_json_member(const fr_json *object, const char *key, fr_json_kind kind) {
  if (!object || object->kind != FR_JSON_OBJECT)
    return NULL;
  for (const fr_json *member = object->first; member; member = member->next)
    if (strcmp(member->key, key) == 0)
      return member->kind == kind ? member : NULL;
  return NULL;
}

void fr_json_write_string(fr_text *text, const char *string) {
  fr_text_append(text, "\"", 1);
  for (const char *at = string; at && *at; at++) {
    if (*at == '"' || *at == '\\')
      fr_text_format(text, "\\%c", *at);
    else if ((unsigned char)*at < ' ')
      fr_text_format(text, "\\u%04x", (unsigned)*at);
    else
      fr_text_append(text, at, 1);
  }
  fr_text_append(text, "\"", 1);
}
