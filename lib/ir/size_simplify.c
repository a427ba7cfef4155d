// The operations on sizes that make atoms, simplified where ranges allow; and walks over atoms.
#include "lib/ir/size_terms.h"

fr_size fr_size_difference(fr_size x, fr_size y) {
  return fr_size_add(x, fr_size_mul(y, fr_size_of(-1)));
}

fr_size fr_size_sub(fr_size x, fr_size y) {
  // n - min(n, 1) is max(n - 1, 0): x[1:] and x[:-1] get the same size, and one that stays small
  // when it is sliced again.
  fr_atom atom;
  if (x.terms.ptr && fr_size_match_atom(y, &atom) && atom.kind == FR_ATOM_MIN &&
      (x.terms.ptr == atom.x.terms.ptr || x.terms.ptr == atom.y.terms.ptr)) {
    x = fr_size_difference(x, fr_size_of(y.constant));
    return fr_size_max(fr_size_difference(x, atom.x), fr_size_difference(x, atom.y));
  }
  return fr_size_difference(x, y);
}

static int64_t floor_divide(int64_t x, int64_t y) {
  return y ? x / y - (x % y != 0 && (x < 0) != (y < 0)) : 0;
}

int64_t fr_gcd(int64_t x, int64_t y) { return y ? fr_gcd(y, x % y) : x < 0 ? -x : x; }

// Takes out of *x what the first term of `y` divides, and returns that many times `y`.
static fr_size take_multiples(fr_size *x, fr_size y) {
  fr_size lead = y.terms.ptr ? fr_size_term(y, 0) : y;
  fr_size quotient = fr_size_of(y.terms.ptr ? 0 : floor_divide(x->constant, y.constant));
  for (size_t t = 0; t < fr_size_term_count(*x); t++) {
    fr_size part = fr_size_divide_term(fr_size_term(*x, t), lead);
    if (fr_size_is_known(part))
      quotient = fr_size_add(quotient, part);
  }
  *x = fr_size_difference(*x, fr_size_mul(quotient, y));
  return quotient;
}

static bool is_remainder(fr_size x, fr_size y) {
  return fr_size_is(x, 0) || (fr_size_proven_le(fr_size_of(0), x) && fr_size_proven_lt(x, y));
}

fr_size fr_size_floordiv(fr_size x, fr_size y) {
  if (!fr_size_is_known(x) || !fr_size_is_known(y))
    return FR_SIZE_UNKNOWN;
  if (!y.terms.ptr && (!x.terms.ptr || y.constant == 0))
    return fr_size_of(floor_divide(x.constant, y.constant));
  if (!y.terms.ptr && y.constant < 0)
    return fr_size_floordiv(fr_size_difference(fr_size_of(0), x), fr_size_of(-y.constant));

  fr_size rest = x;
  fr_size quotient = take_multiples(&rest, y);
  if (is_remainder(rest, y))
    return quotient;
  if (y.terms.ptr)
    return fr_size_new_atom(FR_ATOM_FLOORDIV, x, y);

  // (64 * h + d) / 128 is h / 2 when d < 64.
  for (size_t t = 0; t < fr_size_term_count(rest); t++) {
    int64_t common = fr_gcd(fr_size_coefficient(rest, t), y.constant);
    if (common == 1)
      continue;
    fr_size low = rest;
    fr_size high = take_multiples(&low, fr_size_of(common));
    if (is_remainder(low, fr_size_of(common)))
      return fr_size_add(quotient, fr_size_floordiv(high, fr_size_of(y.constant / common)));
  }
  return fr_size_add(quotient, fr_size_new_atom(FR_ATOM_FLOORDIV, rest, y));
}

fr_size fr_size_ceildiv(fr_size x, fr_size y) {
  return fr_size_floordiv(fr_size_add(x, fr_size_add(y, fr_size_of(-1))), y);
}

fr_size fr_size_mod(fr_size x, fr_size y) {
  return fr_size_difference(x, fr_size_mul(y, fr_size_floordiv(x, y)));
}

// Whether `x` is at least as far as `y` in the direction of `kind`.
static bool wins(fr_atom_kind kind, fr_size x, fr_size y) {
  return kind == FR_ATOM_MIN ? fr_size_proven_le(x, y) : fr_size_proven_le(y, x);
}

static fr_size extreme(fr_atom_kind kind, fr_size x, fr_size y) {
  if (!fr_size_is_known(x) || !fr_size_is_known(y))
    return FR_SIZE_UNKNOWN;
  if (wins(kind, x, y))
    return x;
  if (wins(kind, y, x))
    return y;
  // max(max(n - 1, 0) - 1, 0) is max(n - 2, 0).
  for (int side = 0; side < 2; side++) {
    fr_size nested = side ? y : x, other = side ? x : y;
    fr_atom atom;
    if (!fr_size_match_atom(nested, &atom) || atom.kind != kind)
      continue;
    fr_size first = fr_size_add(atom.x, fr_size_of(nested.constant));
    fr_size second = fr_size_add(atom.y, fr_size_of(nested.constant));
    if (wins(kind, other, second))
      return extreme(kind, first, other);
    if (wins(kind, other, first))
      return extreme(kind, second, other);
  }
  return fr_size_new_atom(kind, x, y);
}

fr_size fr_size_min(fr_size x, fr_size y) { return extreme(FR_ATOM_MIN, x, y); }
fr_size fr_size_max(fr_size x, fr_size y) { return extreme(FR_ATOM_MAX, x, y); }

typedef bool leaf_visitor(fr_atom leaf, bool nested, void *data);

static bool visit_leaves(fr_size x, bool nested, leaf_visitor *visit, void *data) {
  for (size_t t = 0; t < fr_size_term_count(x); t++)
    for (size_t f = 0; f < fr_size_degree(x, t); f++) {
      fr_atom atom = fr_size_atom(x, t, f);
      bool go_on =
          atom.kind == FR_ATOM_SYMBOL || atom.kind == FR_ATOM_INDEX
              ? visit(atom, nested, data)
              : visit_leaves(atom.x, true, visit, data) && visit_leaves(atom.y, true, visit, data);
      if (!go_on)
        return false;
    }
  return true;
}

bool fr_size_each_leaf(fr_size x, leaf_visitor *visit, void *data) {
  return visit_leaves(x, false, visit, data);
}

typedef struct symbol_visitor {
  bool (*visit)(const char *name, void *data);
  void *data;
} symbol_visitor;

static bool visit_symbol(fr_atom leaf, bool nested, void *data) {
  (void)nested;
  symbol_visitor *visitor = data;
  return leaf.kind != FR_ATOM_SYMBOL || visitor->visit(fr_string_of_attr(leaf.attr), visitor->data);
}

bool fr_size_each_symbol(fr_size x, bool (*visit)(const char *name, void *data), void *data) {
  return fr_size_each_leaf(x, visit_symbol, &(symbol_visitor){visit, data});
}

static fr_size substitute_atom(fr_atom atom, fr_size (*replace)(fr_size, void *), void *data) {
  if (atom.kind == FR_ATOM_SYMBOL)
    return replace(fr_size_of_atom(atom.attr), data);
  if (atom.kind == FR_ATOM_INDEX)
    return fr_size_of_atom(atom.attr);
  fr_size x = fr_size_substitute(atom.x, replace, data);
  fr_size y = fr_size_substitute(atom.y, replace, data);
  if (atom.kind == FR_ATOM_GROUP)
    return x;
  return atom.kind == FR_ATOM_FLOORDIV ? fr_size_floordiv(x, y) : extreme(atom.kind, x, y);
}

fr_size fr_size_substitute(fr_size x, fr_size (*replace)(fr_size symbol, void *data), void *data) {
  fr_size sum = fr_size_of(x.constant);
  for (size_t t = 0; t < fr_size_term_count(x); t++) {
    fr_size product = fr_size_of(fr_size_coefficient(x, t));
    for (size_t f = 0; f < fr_size_degree(x, t); f++)
      product = fr_size_mul(product, substitute_atom(fr_size_atom(x, t, f), replace, data));
    sum = fr_size_add(sum, product);
  }
  return sum;
}
