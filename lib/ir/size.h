// Symbolic sizes: integer polynomials in a canonical form, so that equal ones compare equal.
//
// A polynomial's factors, called atoms, are symbols, floor divisions, minima and maxima.
// x mod y is x - y * floordiv(x, y). Symbols lie in [0, FR_MAX_SIZE]; an expression may be
// negative. Division by zero does not trap, and gives 0 unless it cancels: n * m / m is n.
#ifndef FERRULE_IR_SIZE_H
#define FERRULE_IR_SIZE_H

#include "ferrule/syntax.h"

// A plain value. A constant has a null `terms`; the others live as long as their context.
typedef struct fr_size {
  MlirAttribute terms;
  int64_t constant;
} fr_size;

static inline fr_size fr_size_of(int64_t value) { return (fr_size){.constant = value}; }
fr_size fr_size_symbol(MlirContext context, const char *name);

// What a bare `?` means, and the result of arithmetic that overflows or grows too large.
// Arithmetic on it gives it again, and nothing can be proven about it.
#define FR_SIZE_UNKNOWN fr_size_of(INT64_MIN)
static inline bool fr_size_is_known(fr_size x) { return x.terms.ptr || x.constant != INT64_MIN; }
static inline bool fr_size_is_constant(fr_size x) { return !x.terms.ptr && fr_size_is_known(x); }
static inline bool fr_size_is(fr_size x, int64_t value) {
  return !x.terms.ptr && x.constant == value;
}
// The same expression; two unknown sizes count as the same.
static inline bool fr_size_same(fr_size x, fr_size y) {
  return x.terms.ptr == y.terms.ptr && x.constant == y.constant;
}
// The name if `x` is one plain symbol, else NULL.
const char *fr_size_symbol_name(fr_size x);
// The names that Ferrule makes up start with an underscore.
static inline bool fr_size_is_users_symbol(fr_size x) {
  const char *name = fr_size_symbol_name(x);
  return name && *name != '_';
}

fr_size fr_size_add(fr_size x, fr_size y);
fr_size fr_size_sub(fr_size x, fr_size y);
// As fr_size_sub, but it only subtracts terms, and leaves minima as they are.
fr_size fr_size_difference(fr_size x, fr_size y);
fr_size fr_size_mul(fr_size x, fr_size y);
fr_size fr_size_floordiv(fr_size x, fr_size y);
fr_size fr_size_ceildiv(fr_size x, fr_size y); // y is positive
fr_size fr_size_mod(fr_size x, fr_size y);
fr_size fr_size_min(fr_size x, fr_size y);
fr_size fr_size_max(fr_size x, fr_size y);
fr_size fr_size_product(const fr_size *sizes, size_t count);

// True only if it holds for all values of the symbols. False means "not proven".
bool fr_size_proven_le(fr_size x, fr_size y);
bool fr_size_proven_lt(fr_size x, fr_size y);
bool fr_size_proven_different(fr_size x, fr_size y);

// Calls `visit` with the name of each symbol in `x`, until it returns false. Says if none did.
bool fr_size_each_symbol(fr_size x, bool (*visit)(const char *name, void *data), void *data);
// `x` with each symbol replaced by what `replace` gives for it.
fr_size fr_size_substitute(fr_size x, fr_size (*replace)(fr_size symbol, void *data), void *data);

// As an attribute, for use as a parameter of another. An unknown size is kept too.
MlirAttribute fr_size_to_attr(MlirContext context, fr_size x);
fr_size fr_size_from_attr(MlirAttribute attr);

// `2 * batch + floordiv(n, 4) - min("my size", 3)`; also mod, max, parentheses and `?`.
bool fr_size_parse(fr_parser *parser, fr_size *out);
// In that syntax. Lives as long as the context.
const char *fr_size_text(MlirContext context, fr_size x);

#endif
