// The canonical form of sizes, and the ring operations on it.
//
// `terms` is an array of terms, sorted by their atoms. A term is [coefficient, atom...], with its
// atoms sorted. An atom is a symbol's name, or [kind + weight * WEIGHT_UNIT, x, y].
#include "lib/ir/arena.h"
#include "lib/ir/size_terms.h"

#include <string.h>

enum {
  MAX_PRODUCT_TERMS = 64,
  MAX_DEGREE = 2 * FR_MAX_RANK,
  MAX_WEIGHT = 1000, // bounds every walk over an atom
  WEIGHT_UNIT = 8,
};

static MlirAttribute item(MlirAttribute array, size_t index) {
  return mlirArrayAttrGetElement(array, (intptr_t)index);
}
static size_t length(MlirAttribute array) { return (size_t)mlirArrayAttrGetNumElements(array); }
static int64_t integer_at(MlirAttribute array, size_t index) {
  return mlirIntegerAttrGetValueInt(item(array, index));
}
static MlirAttribute array_of(const MlirAttribute *items, size_t count) {
  return mlirArrayAttrGet(mlirAttributeGetContext(items[0]), (intptr_t)count, items);
}

MlirAttribute fr_size_to_attr(MlirContext context, fr_size x) {
  MlirAttribute constant = fr_int_attr(context, x.constant);
  return x.terms.ptr ? array_of((MlirAttribute[]){x.terms, constant}, 2) : constant;
}

fr_size fr_size_from_attr(MlirAttribute attr) {
  if (mlirAttributeIsAInteger(attr))
    return fr_size_of(mlirIntegerAttrGetValueInt(attr));
  return (fr_size){item(attr, 0), integer_at(attr, 1)};
}

size_t fr_size_term_count(fr_size x) { return x.terms.ptr ? length(x.terms) : 0; }
int64_t fr_size_coefficient(fr_size x, size_t term) { return integer_at(item(x.terms, term), 0); }
size_t fr_size_degree(fr_size x, size_t term) { return length(item(x.terms, term)) - 1; }

fr_atom fr_size_atom(fr_size x, size_t term, size_t factor) {
  MlirAttribute attr = item(item(x.terms, term), factor + 1);
  if (mlirAttributeIsAString(attr))
    return (fr_atom){.attr = attr, .kind = FR_ATOM_SYMBOL};
  return (fr_atom){attr, (fr_atom_kind)(integer_at(attr, 0) % WEIGHT_UNIT),
                   fr_size_from_attr(item(attr, 1)), fr_size_from_attr(item(attr, 2))};
}

fr_size fr_size_term(fr_size x, size_t term) {
  MlirAttribute only = item(x.terms, term);
  return (fr_size){.terms = array_of(&only, 1)};
}

bool fr_size_match_atom(fr_size x, fr_atom *out) {
  if (fr_size_term_count(x) != 1 || fr_size_degree(x, 0) != 1 || fr_size_coefficient(x, 0) != 1)
    return false;
  *out = fr_size_atom(x, 0, 0);
  return true;
}

fr_size fr_size_of_atom(MlirAttribute atom) {
  MlirAttribute one = fr_int_attr(mlirAttributeGetContext(atom), 1);
  MlirAttribute term = array_of((MlirAttribute[]){one, atom}, 2);
  return (fr_size){.terms = array_of(&term, 1)};
}

fr_size fr_size_symbol(MlirContext context, const char *name) {
  return fr_size_of_atom(fr_string_attr(context, name));
}

const char *fr_size_symbol_name(fr_size x) {
  fr_atom atom;
  bool plain = x.constant == 0 && fr_size_match_atom(x, &atom) && atom.kind == FR_ATOM_SYMBOL;
  return plain ? fr_string_of_attr(atom.attr) : NULL;
}

int64_t fr_atom_weight(fr_atom atom) {
  return atom.kind == FR_ATOM_SYMBOL ? 1 : integer_at(atom.attr, 0) / WEIGHT_UNIT;
}

int64_t fr_size_weight(fr_size x) {
  int64_t weight = 0;
  for (size_t t = 0; t < fr_size_term_count(x); t++)
    for (size_t f = 0; f < fr_size_degree(x, t); f++)
      weight += fr_atom_weight(fr_size_atom(x, t, f));
  return weight;
}

static fr_size make_atom(MlirContext context, fr_atom_kind kind, int64_t weight, fr_size x,
                         fr_size y) {
  if (!fr_size_is_known(x) || !fr_size_is_known(y) || weight > MAX_WEIGHT)
    return FR_SIZE_UNKNOWN;
  MlirAttribute parts[] = {fr_int_attr(context, kind + weight * WEIGHT_UNIT),
                           fr_size_to_attr(context, x), fr_size_to_attr(context, y)};
  return fr_size_of_atom(array_of(parts, 3));
}

// An order that does not depend on addresses, so that the same input always prints the same.
static int compare_attrs(MlirAttribute a, MlirAttribute b);

static int compare_items(MlirAttribute a, MlirAttribute b, size_t first) {
  if (length(a) != length(b))
    return length(a) > length(b) ? -1 : 1;
  int order = 0;
  for (size_t i = first; !order && i < length(a); i++)
    order = compare_attrs(item(a, i), item(b, i));
  return order;
}

static int compare_attrs(MlirAttribute a, MlirAttribute b) {
  if (a.ptr == b.ptr)
    return 0;
  int class_a = mlirAttributeIsAString(a) ? 0 : mlirAttributeIsAArray(a) ? 1 : 2;
  int class_b = mlirAttributeIsAString(b) ? 0 : mlirAttributeIsAArray(b) ? 1 : 2;
  if (class_a != class_b)
    return class_a - class_b;
  if (class_a == 0)
    return strcmp(fr_string_of_attr(a), fr_string_of_attr(b));
  if (class_a == 1)
    return compare_items(a, b, 0);
  return mlirIntegerAttrGetValueInt(a) < mlirIntegerAttrGetValueInt(b) ? -1 : 1;
}

fr_size fr_size_new_atom(fr_atom_kind kind, fr_size x, fr_size y) {
  if (!fr_size_is_known(x) || !fr_size_is_known(y))
    return FR_SIZE_UNKNOWN;
  MlirContext context = mlirAttributeGetContext(x.terms.ptr ? x.terms : y.terms);
  bool swap = (kind == FR_ATOM_MIN || kind == FR_ATOM_MAX) &&
              compare_attrs(fr_size_to_attr(context, x), fr_size_to_attr(context, y)) > 0;
  return make_atom(context, kind, 1 + fr_size_weight(x) + fr_size_weight(y), swap ? y : x,
                   swap ? x : y);
}

fr_size fr_size_index(MlirContext context, int64_t number, fr_size extent) {
  return make_atom(context, FR_ATOM_INDEX, 1, fr_size_of(number), extent);
}

static bool checked_add(int64_t a, int64_t b, int64_t *out) {
  return !__builtin_add_overflow(a, b, out) && *out != INT64_MIN;
}
static bool checked_mul(int64_t a, int64_t b, int64_t *out) {
  return !__builtin_mul_overflow(a, b, out) && *out != INT64_MIN;
}

static MlirAttribute with_coefficient(MlirAttribute term, int64_t coefficient) {
  MlirAttribute parts[MAX_DEGREE + 1];
  parts[0] = fr_int_attr(mlirAttributeGetContext(term), coefficient);
  for (size_t i = 1; i < length(term); i++)
    parts[i] = item(term, i);
  return array_of(parts, length(term));
}

// Merges two sorted lists of terms into `sum`. False on overflow.
static bool merge_terms(MlirAttribute x, MlirAttribute y, MlirAttribute *sum, size_t *count) {
  size_t i = 0, j = 0;
  while (i < length(x) || j < length(y)) {
    int order = i == length(x) ? 1 : j == length(y) ? -1 : compare_items(item(x, i), item(y, j), 1);
    if (order) {
      sum[(*count)++] = order < 0 ? item(x, i++) : item(y, j++);
      continue;
    }
    MlirAttribute term = item(x, i++);
    int64_t coefficient;
    if (!checked_add(integer_at(term, 0), integer_at(item(y, j++), 0), &coefficient))
      return false;
    if (coefficient)
      sum[(*count)++] = with_coefficient(term, coefficient);
  }
  return true;
}

fr_size fr_size_add(fr_size x, fr_size y) {
  fr_size sum = {.terms = x.terms.ptr ? x.terms : y.terms};
  if (!fr_size_is_known(x) || !fr_size_is_known(y) ||
      !checked_add(x.constant, y.constant, &sum.constant))
    return FR_SIZE_UNKNOWN;
  if (!x.terms.ptr || !y.terms.ptr)
    return sum;

  MlirAttribute few[MAX_PRODUCT_TERMS];
  fr_arena arena = {0};
  size_t most = length(x.terms) + length(y.terms), count = 0;
  MlirAttribute *terms = most <= FR_COUNT(few) ? few : FR_NEW(&arena, MlirAttribute, most);
  if (merge_terms(x.terms, y.terms, terms, &count))
    sum.terms = count ? array_of(terms, count) : (MlirAttribute){0};
  else
    sum = FR_SIZE_UNKNOWN;
  fr_arena_release(&arena);
  return sum;
}

static fr_size scale(fr_size x, int64_t factor) {
  if (factor == 0 || factor == 1)
    return factor ? x : fr_size_of(0);
  fr_size scaled = {0};
  if (!checked_mul(x.constant, factor, &scaled.constant))
    return FR_SIZE_UNKNOWN;
  for (size_t t = 0; t < fr_size_term_count(x); t++) {
    int64_t coefficient;
    if (!checked_mul(fr_size_coefficient(x, t), factor, &coefficient))
      return FR_SIZE_UNKNOWN;
    MlirAttribute term = with_coefficient(item(x.terms, t), coefficient);
    scaled = fr_size_add(scaled, (fr_size){.terms = array_of(&term, 1)});
  }
  return scaled;
}

static fr_size multiply_terms(MlirAttribute a, MlirAttribute b) {
  int64_t coefficient;
  if (!checked_mul(integer_at(a, 0), integer_at(b, 0), &coefficient))
    return FR_SIZE_UNKNOWN;
  MlirAttribute parts[MAX_DEGREE + 1] = {fr_int_attr(mlirAttributeGetContext(a), coefficient)};
  size_t count = 1, i = 1, j = 1;
  while (i < length(a) || j < length(b)) {
    bool from_a = j == length(b) || (i < length(a) && compare_attrs(item(a, i), item(b, j)) <= 0);
    parts[count++] = from_a ? item(a, i++) : item(b, j++);
  }
  MlirAttribute term = array_of(parts, count);
  return (fr_size){.terms = array_of(&term, 1)};
}

fr_size fr_size_mul(fr_size x, fr_size y) {
  if (!fr_size_is_known(x) || !fr_size_is_known(y))
    return FR_SIZE_UNKNOWN;
  if (!x.terms.ptr || !y.terms.ptr)
    return x.terms.ptr ? scale(x, y.constant) : scale(y, x.constant);
  // The first term has the highest degree.
  if (length(x.terms) * length(y.terms) > MAX_PRODUCT_TERMS ||
      fr_size_degree(x, 0) + fr_size_degree(y, 0) > MAX_DEGREE)
    return fr_size_mul(fr_size_new_atom(FR_ATOM_GROUP, x, fr_size_of(0)),
                       fr_size_new_atom(FR_ATOM_GROUP, y, fr_size_of(0)));

  fr_size product =
      fr_size_add(scale(x, y.constant), scale((fr_size){.terms = y.terms}, x.constant));
  for (size_t i = 0; i < length(x.terms); i++)
    for (size_t j = 0; j < length(y.terms); j++)
      product = fr_size_add(product, multiply_terms(item(x.terms, i), item(y.terms, j)));
  return product;
}

fr_size fr_size_product(const fr_size *sizes, size_t count) {
  // An empty tensor has no elements even if its other sizes multiply past 64 bits.
  for (size_t i = 0; i < count; i++)
    if (fr_size_is(sizes[i], 0))
      return sizes[i];
  fr_size product = fr_size_of(1);
  for (size_t i = 0; i < count; i++)
    product = fr_size_mul(product, sizes[i]);
  return product;
}

fr_size fr_size_divide_term(fr_size term, fr_size divisor) {
  MlirAttribute a = item(term.terms, 0);
  int64_t by = divisor.terms.ptr ? fr_size_coefficient(divisor, 0) : divisor.constant;
  size_t degree = divisor.terms.ptr ? fr_size_degree(divisor, 0) : 0;
  if (by == 0 || integer_at(a, 0) % by)
    return FR_SIZE_UNKNOWN;

  int64_t coefficient = integer_at(a, 0) / by;
  MlirAttribute parts[MAX_DEGREE + 1] = {fr_int_attr(mlirAttributeGetContext(a), coefficient)};
  size_t count = 1, cancelled = 0;
  for (size_t i = 1; i < length(a); i++) {
    if (cancelled < degree && item(a, i).ptr == item(item(divisor.terms, 0), cancelled + 1).ptr)
      cancelled++;
    else
      parts[count++] = item(a, i);
  }
  if (cancelled < degree)
    return FR_SIZE_UNKNOWN;
  if (count == 1)
    return fr_size_of(coefficient);
  MlirAttribute quotient = array_of(parts, count);
  return (fr_size){.terms = array_of(&quotient, 1)};
}

void fr_size_factor_out(fr_size x, MlirAttribute atom, fr_size *factor, fr_size *rest) {
  fr_size divisor = fr_size_of_atom(atom);
  *factor = fr_size_of(0);
  *rest = fr_size_of(x.constant);
  for (size_t t = 0; t < fr_size_term_count(x); t++) {
    fr_size term = fr_size_term(x, t);
    fr_size quotient = fr_size_divide_term(term, divisor);
    if (fr_size_is_known(quotient))
      *factor = fr_size_add(*factor, quotient);
    else
      *rest = fr_size_add(*rest, term);
  }
}
