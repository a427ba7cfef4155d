// What kernels print. Numbers look as they do in Python.
#include "lib/runtime/print.h"

#include "lib/runtime/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// With the fewest digits that read back as the same number.
static void append_shortest(fr_text *text, double value, bool is_single) {
  char digits[32];
  int decimals = 0;
  for (; decimals < 17; decimals++) {
    snprintf(digits, sizeof digits, "%.*e", decimals, value);
    if (is_single ? strtof(digits, NULL) == (float)value : strtod(digits, NULL) == value)
      break;
  }
  int exponent = (int)strtol(strchr(digits, 'e') + 1, NULL, 10);
  if (exponent < -4 || exponent >= 16)
    fr_text_format(text, "%s", digits);
  else
    fr_text_format(text, "%.*f", decimals > exponent ? decimals - exponent : 1,
                   strtod(digits, NULL));
}

static void append_float(fr_text *text, const char *style, int64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  char *kind = NULL;
  int precision = *style == '.' ? (int)strtol(style + 1, &kind, 10) : 0;
  if (!isfinite(value))
    fr_text_format(text, "%s", isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
  else if (kind)
    fr_text_format(text, *kind == 'e' ? "%.*e" : *kind == 'f' ? "%.*f" : "%.*g", precision, value);
  else
    append_shortest(text, value, *style == 's');
}

static void append_field(fr_text *text, const char *style, int64_t value) {
  if (*style == 'd')
    fr_text_format(text, "%" PRId64, value);
  else if (*style == 'u')
    fr_text_format(text, "%" PRIu64, (uint64_t)value);
  else if (*style == 'b')
    fr_text_format(text, "%s", value ? "True" : "False");
  else
    append_float(text, style, value);
}

void fr_print_values(const char *format, const int64_t *values) {
  fr_text text = {0};
  for (const char *at = format; *at; at++) {
    const char *end = *at == '{' && at[1] != '{' ? strchr(at, '}') : NULL;
    if (end)
      append_field(&text, at + 1, *values++);
    else
      fr_text_append(&text, at, 1);
    at = end ? end : at + (*at == '{' && at[1] == '{');
  }
  if (text.size && !text.failed) {
    fwrite(text.data, 1, text.size, stdout);
    fflush(stdout);
  }
  fr_text_release(&text);
}
