// A mutator for formats that are mostly text. Changing bytes seldom gets past a lexer, so most
// changes are to whole words and lines.
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming)
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
// NOLINTEND(readability-identifier-naming)

typedef struct input {
  char *text;
  size_t size, capacity;
  unsigned random;
} input;

typedef struct span {
  size_t begin, end;
} span;

static size_t below(input *in, size_t limit) { return (size_t)rand_r(&in->random) % limit; }

static bool is_in_word(char c) { return isalnum((unsigned char)c) || (c && strchr("_%@$", c)); }
static bool is_in_number(char c) { return isdigit((unsigned char)c); }
static bool is_in_line(char c) { return c != '\n'; }

// A run of such characters; empty if there is none after a random place.
static span pick(input *in, bool (*belongs)(char)) {
  size_t at = below(in, in->size);
  while (at < in->size && !belongs(in->text[at]))
    at++;
  span found = {at, at};
  while (found.begin && belongs(in->text[found.begin - 1]))
    found.begin--;
  while (found.end < in->size && belongs(in->text[found.end]))
    found.end++;
  return found;
}

static void replace(input *in, span old, const char *text, size_t size) {
  char copy[1024];
  size_t kept = in->size - (old.end - old.begin);
  if (size > sizeof copy || kept + size > in->capacity)
    return;
  memcpy(copy, text, size);
  memmove(in->text + old.begin + size, in->text + old.end, in->size - old.end);
  memcpy(in->text + old.begin, copy, size);
  in->size = kept + size;
}

// One of a list that has spaces between them.
static const char *one_of(input *in, const char *list, size_t *size) {
  size_t count = 1;
  for (const char *at = list; *at; at++)
    count += *at == ' ';
  for (size_t skipped = below(in, count); skipped; skipped--)
    list += strcspn(list, " ") + 1;
  *size = strcspn(list, " ");
  return list;
}

static const char *any_number(input *in, size_t *size) {
  // The ends of integer types, and what lies on either side of Ferrule's limits.
  static const char numbers[] = "0 0 1 1 2 3 -1 -2 7 8 9 16 17 32 33 64 65 255 1024 65536 "
                                "2147483647 2147483648 4294967295 4294967296 4611686018427387904 "
                                "9223372036854775807 -9223372036854775808 18446744073709551615";
  return one_of(in, numbers, size);
}

static void change_number(input *in) {
  size_t size;
  const char *number = any_number(in, &size);
  replace(in, pick(in, is_in_number), number, size);
}

// Wherever `old` stands, other than as part of a longer number or of a dtype's name.
static void replace_all(input *in, span old, const char *text, size_t size) {
  char wanted[32];
  size_t length = old.end - old.begin;
  if (!length || length > sizeof wanted)
    return;
  memcpy(wanted, in->text + old.begin, length);
  for (size_t at = in->size - length; at-- > 1;) {
    char before = in->text[at - 1];
    if (at + length < in->size && memcmp(in->text + at, wanted, length) == 0 &&
        (before == 'x' || !is_in_word(before)) && !is_in_number(in->text[at + length]))
      replace(in, (span){at, at + length}, text, size);
  }
}

// Sizes and dtypes recur, and a change to only one of them seldom verifies.
static void change_size_everywhere(input *in) {
  size_t size;
  const char *number = any_number(in, &size);
  replace_all(in, pick(in, is_in_number), number, size);
}

static void change_dtype_everywhere(input *in) {
  static const char dtypes[] = "f32 f32 f32 i32 i64 f64 f16 bf16 i1 i8 i16 ui8 ui32 ui64";
  size_t length, size;
  const char *old = one_of(in, dtypes, &length), *dtype = one_of(in, dtypes, &size);
  const char *found = memmem(in->text, in->size, old, length);
  if (found)
    replace_all(in, (span){(size_t)(found - in->text), (size_t)(found - in->text) + length}, dtype,
                size);
}

// Words that start alike tend to be of one kind: values, types, or ops of a dialect.
static void change_word(input *in) {
  span old = pick(in, is_in_word), other = pick(in, is_in_word);
  for (size_t tries = below(in, 24); tries && old.end > old.begin; tries--)
    if (other.end == other.begin || in->text[other.begin] != in->text[old.begin])
      other = pick(in, is_in_word);
  replace(in, old, in->text + other.begin, other.end - other.begin);
}

static void repeat_line(input *in) {
  span line = pick(in, is_in_line);
  size_t at = pick(in, is_in_line).begin;
  if (line.end < in->size)
    replace(in, (span){at, at}, in->text + line.begin, line.end + 1 - line.begin);
}

// Most lists have commas.
static void resize_list(input *in) {
  size_t begin = below(in, in->size);
  const char *comma = memchr(in->text + begin, ',', in->size - begin);
  if (!comma)
    return;
  begin = (size_t)(comma - in->text);
  size_t end = begin + 1;
  while (end < in->size && !strchr(",)]}>;\n", in->text[end]))
    end++;
  if (below(in, 2))
    replace(in, (span){begin, end}, "", 0);
  else
    replace(in, (span){begin, begin}, comma, end - begin);
}

static void drop_line(input *in) { replace(in, pick(in, is_in_line), "", 0); }

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  static void (*const changes[])(input *) = {change_number,
                                             change_number,
                                             change_word,
                                             change_word,
                                             change_word,
                                             repeat_line,
                                             resize_list,
                                             drop_line,
                                             change_size_everywhere,
                                             change_dtype_everywhere};
  input in = {(char *)data, size, capacity, seed};
  if (!size || size > capacity || below(&in, 3) == 0)
    return LLVMFuzzerMutate(data, size, capacity);
  changes[below(&in, sizeof changes / sizeof *changes)](&in);
  return in.size;
}
