#include "lib/sim/instructions/builtins.h"

#include "lib/sim/instructions/floats.h"
#include "lib/sim/machine/access.h"

#include <stdio.h>

static char read_character(sim_warp *warp, uint32_t lane, uint64_t address) {
  return (char)*sim_resolve_one(warp, lane, SIM_GENERIC, address, 1, false);
}

static sim_phrase read_text(sim_warp *warp, uint32_t lane, uint64_t address) {
  sim_phrase phrase = {""};
  for (size_t i = 0; i + 1 < sizeof phrase.text; i++)
    if (!(phrase.text[i] = read_character(warp, lane, address + i)))
      break;
  return phrase;
}

static uint64_t next_value(sim_warp *warp, uint32_t lane, uint64_t *values, uint32_t size) {
  uint64_t value = 0, address = (*values + size - 1) & -(uint64_t)size;
  memcpy(&value, sim_resolve_one(warp, lane, SIM_GENERIC, address, size, false), size);
  *values = address + size;
  return value;
}

// Prints the conversion whose '%' was just read. The host's printf is given only a format that was
// checked here, with a value of the type that it names.
static void print_conversion(sim_warp *warp, uint32_t lane, uint64_t *format, uint64_t *values) {
  char spec[48] = "%", c;
  size_t length = 1, digits = 0;
  while ((c = read_character(warp, lane, (*format)++)) && strchr("-+ #.0123456789*", c)) {
    digits = c >= '0' ? digits + 1 : c == '*' ? digits + 4 : 0;
    if (length > 24 || digits > 4)
      sim_report(warp, lane, SIM_FAILED, "a conversion in printf's format is too long");
    if (c == '*')
      length +=
          (size_t)snprintf(spec + length, 8, "%d", (int)next_value(warp, lane, values, 4) % 10000);
    else
      spec[length++] = c;
  }
  int shorts = 0;
  bool wide = false;
  for (; c && strchr("hlzjt", c); c = read_character(warp, lane, (*format)++)) {
    shorts += c == 'h';
    wide |= c != 'h';
  }
  if (!c || !strchr("diouxXcspeEfFgGaA", c))
    sim_report(warp, lane, SIM_FAILED, "printf's format has an unknown conversion");
  bool integer = strchr("diouxX", c);
  snprintf(spec + length, 4, "%s%c",
           !integer ? ""
           : wide   ? "ll"
                    : &"hh"[shorts > 1 ? 0 : 2 - shorts],
           c);
  uint64_t value = next_value(warp, lane, values, c == 'c' || (integer && !wide) ? 4 : 8);
  if (c == 's')
    printf(spec, value ? read_text(warp, lane, value).text : "(null)");
  else if (c == 'p')
    printf(spec, (void *)(uintptr_t)value);
  else if (integer && wide)
    printf(spec, (long long)value);
  else if (integer || c == 'c')
    printf(spec, (int)value);
  else
    printf(spec, sim_f64(value));
}

uint32_t sim_vprintf(sim_warp *warp, uint32_t lane, uint64_t format, uint64_t values) {
  uint32_t count = 0;
  for (char c; (c = read_character(warp, lane, format++));) {
    if (c == '%' && read_character(warp, lane, format) != '%') {
      print_conversion(warp, lane, &format, &values);
      count++;
    } else {
      format += c == '%';
      putchar(c);
    }
  }
  fflush(stdout);
  return count;
}

void sim_fail_assertion(sim_warp *warp, uint32_t lane, uint64_t message, uint64_t file,
                        uint32_t line) {
  sim_phrase what = read_text(warp, lane, message), where = read_text(warp, lane, file);
  sim_report(warp, lane, SIM_ASSERTION, "the assertion '%s' at %s:%u failed", what.text, where.text,
             line);
}
