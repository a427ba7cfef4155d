// Sizes as text.
#include "ferrule/diagnostics.h"
#include "lib/ir/size_terms.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 2000 };

static const struct {
  const char *name;
  fr_size (*apply)(fr_size x, fr_size y);
} functions[] = {
    {"floordiv", fr_size_floordiv},
    {"mod", fr_size_mod},
    {"min", fr_size_min},
    {"max", fr_size_max},
};

static bool parse_sum(fr_parser *parser, int depth, fr_size *out);

static bool parse_call(fr_parser *parser, int depth, const char *name, fr_size *out) {
  fr_size x, y;
  for (size_t i = 0; i < FR_COUNT(functions); i++) {
    if (strcmp(name, functions[i].name) != 0)
      continue;
    if (!parse_sum(parser, depth, &x) || !fr_parse(parser, ",") || !parse_sum(parser, depth, &y))
      return false;
    *out = functions[i].apply(x, y);
    return fr_parse(parser, ")");
  }
  return fr_parser_error(parser, "sizes have no function '%s', only floordiv, mod, min and max",
                         name);
}

static bool parse_factor(fr_parser *parser, int depth, fr_size *out) {
  *out = fr_size_of(0);
  if (++depth > MAX_NESTING)
    return fr_parser_error(parser, "a size is nested more than %d deep", MAX_NESTING);
  if (fr_accept(parser, "-")) {
    bool parsed = parse_factor(parser, depth, out);
    *out = fr_size_mul(*out, fr_size_of(-1));
    return parsed;
  }
  if (fr_accept_int(parser, &out->constant))
    return true;
  if (fr_accept(parser, "("))
    return parse_sum(parser, depth, out) && fr_parse(parser, ")");

  const char *name;
  if (fr_accept_identifier(parser, &name)) {
    if (fr_accept(parser, "("))
      return parse_call(parser, depth, name, out);
  } else if (!fr_accept_string(parser, &name) || !*name) {
    return fr_parser_error(parser, "expected a size: a number, a symbol or an expression");
  }
  *out = fr_size_symbol(fr_parser_context(parser), name);
  return true;
}

static bool parse_product(fr_parser *parser, int depth, fr_size *out) {
  if (!parse_factor(parser, depth, out))
    return false;
  for (fr_size factor; fr_accept(parser, "*"); *out = fr_size_mul(*out, factor))
    if (!parse_factor(parser, depth, &factor))
      return false;
  return true;
}

static bool parse_sum(fr_parser *parser, int depth, fr_size *out) {
  if (!parse_product(parser, depth, out))
    return false;
  for (;;) {
    bool minus = fr_accept(parser, "-");
    if (!minus && !fr_accept(parser, "+"))
      return true;
    fr_size term;
    if (!parse_product(parser, depth, &term))
      return false;
    // Not fr_size_sub, which may rewrite: printed text must parse back to the same size.
    *out = fr_size_add(*out, fr_size_mul(term, fr_size_of(minus ? -1 : 1)));
  }
}

bool fr_size_parse(fr_parser *parser, fr_size *out) {
  *out = FR_SIZE_UNKNOWN;
  if (fr_accept(parser, "?"))
    return true;
  if (!parse_sum(parser, 0, out))
    return false;
  return fr_size_is_known(*out) || fr_parser_error(parser, "this size is too large or too complex");
}

static void print_symbol(FILE *out, const char *name) {
  static const char word[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  if (!name[strspn(name, word)] && (name[0] < '0' || name[0] > '9')) {
    fputs(name, out);
    return;
  }
  fputc('"', out);
  for (const unsigned char *c = (const unsigned char *)name; *c; c++)
    fprintf(out, *c < ' ' || *c == '"' || *c == '\\' ? "\\%02X" : "%c", *c);
  fputc('"', out);
}

static void print_size(FILE *out, fr_size x);

static void print_atom(FILE *out, fr_atom atom) {
  static const char *const opening[] = {[FR_ATOM_INDEX] = "index(",
                                        [FR_ATOM_FLOORDIV] = "floordiv(",
                                        [FR_ATOM_MIN] = "min(",
                                        [FR_ATOM_MAX] = "max(",
                                        [FR_ATOM_GROUP] = "("};
  if (atom.kind == FR_ATOM_SYMBOL) {
    print_symbol(out, fr_string_of_attr(atom.attr));
    return;
  }
  fputs(opening[atom.kind], out);
  print_size(out, atom.x);
  if (atom.kind != FR_ATOM_GROUP) {
    fputs(", ", out);
    print_size(out, atom.y);
  }
  fputc(')', out);
}

static void print_size(FILE *out, fr_size x) {
  for (size_t t = 0; t < fr_size_term_count(x); t++) {
    int64_t coefficient = fr_size_coefficient(x, t);
    fputs(coefficient < 0 ? t ? " - " : "-" : t ? " + " : "", out);
    if (imaxabs(coefficient) != 1)
      fprintf(out, "%jd * ", imaxabs(coefficient));
    for (size_t f = 0; f < fr_size_degree(x, t); f++) {
      fputs(f ? " * " : "", out);
      print_atom(out, fr_size_atom(x, t, f));
    }
  }
  if (!x.terms.ptr)
    fprintf(out, "%" PRId64, x.constant);
  else if (x.constant)
    fprintf(out, " %c %jd", x.constant < 0 ? '-' : '+', imaxabs(x.constant));
}

const char *fr_size_text(MlirContext context, fr_size x) {
  char *text = NULL;
  size_t length;
  FILE *out = fr_size_is_known(x) ? open_memstream(&text, &length) : NULL;
  if (!out)
    return "?";
  print_size(out, x);
  fclose(out);
  const char *interned = fr_format(context, "%s", text);
  free(text);
  return interned;
}
