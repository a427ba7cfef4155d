// The inside of a symbolic size, for code that bounds, prints or computes one.
//
// A size is its `constant` plus its terms. A term is a coefficient times one or more atoms.
#ifndef FERRULE_IR_SIZE_TERMS_H
#define FERRULE_IR_SIZE_TERMS_H

#include "lib/ir/size.h"

typedef enum fr_atom_kind {
  FR_ATOM_SYMBOL,
  FR_ATOM_INDEX, // the variable numbered x, which lies in [0, y)
  FR_ATOM_FLOORDIV,
  FR_ATOM_MIN,
  FR_ATOM_MAX,
  FR_ATOM_GROUP, // x, kept whole because multiplying it out would take too many terms
} fr_atom_kind;

typedef struct fr_atom {
  MlirAttribute attr; // its identity; for a symbol, the name
  fr_atom_kind kind;
  fr_size x, y;
} fr_atom;

// The number of atoms in its text, itself included.
int64_t fr_atom_weight(fr_atom atom);
// The sum of its atoms' weights.
int64_t fr_size_weight(fr_size x);

size_t fr_size_term_count(fr_size x);
int64_t fr_size_coefficient(fr_size x, size_t term);
size_t fr_size_degree(fr_size x, size_t term);
fr_atom fr_size_atom(fr_size x, size_t term, size_t factor);
fr_size fr_size_term(fr_size x, size_t term);
// Whether `x` is one atom plus a constant.
bool fr_size_match_atom(fr_size x, fr_atom *out);

fr_size fr_size_of_atom(MlirAttribute atom);
// The atom as it stands, unsimplified. One of `x` and `y` is not constant.
fr_size fr_size_new_atom(fr_atom_kind kind, fr_size x, fr_size y);
// A loop counter or a checked index. Proofs use its range, so they hold only where it has a value.
fr_size fr_size_index(MlirContext context, int64_t number, fr_size extent);

// Splits `x` as *factor * atom + *rest, where no term of *rest has `atom` as a factor.
void fr_size_factor_out(fr_size x, MlirAttribute atom, fr_size *factor, fr_size *rest);
// The quotient of two terms, or unknown if it is not exact.
fr_size fr_size_divide_term(fr_size term, fr_size divisor);

// Calls `visit` for each symbol and index in `x`, at any depth, until it returns false.
// `nested` says that it is inside another atom. An index's extent is not visited.
bool fr_size_each_leaf(fr_size x, bool (*visit)(fr_atom leaf, bool nested, void *data), void *data);

int64_t fr_gcd(int64_t x, int64_t y);

#endif
