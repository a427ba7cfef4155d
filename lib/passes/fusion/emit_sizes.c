// Computing symbolic sizes in the host function, each once.
#include "lib/passes/fusion/emit.h"

static MlirValue emit_floor_division(fr_builder *b, fr_atom atom, MlirValue x, MlirValue y) {
  fr_size zero_size = fr_size_of(0);
  bool is_positive = fr_size_proven_lt(zero_size, atom.y);
  bool are_natural = fr_size_proven_le(zero_size, atom.x) && fr_size_proven_le(zero_size, atom.y);
  // Signed even so: the range analysis may not see that the operands are natural numbers.
  if (is_positive && are_natural)
    return fr_binary(b, "arith.divsi", x, y);

  MlirValue zero = fr_const_index(b, 0);
  MlirValue one = fr_const_index(b, 1);
  MlirValue by_zero = is_positive ? (MlirValue){0} : fr_cmpi(b, FR_EQ, y, zero);
  if (are_natural) {
    MlirValue quotient = fr_binary(b, "arith.divsi", x, fr_index_max(b, y, one));
    return fr_select(b, by_zero, zero, quotient);
  }
  MlirValue divisor = is_positive ? y : fr_select(b, by_zero, one, y);
  MlirValue truncated = fr_binary(b, "arith.divsi", x, divisor);
  MlirValue remainder = fr_binary(b, "arith.remsi", x, divisor);
  MlirValue rounded_up = fr_cmpi(b, FR_SLT, remainder, zero);
  if (!is_positive) {
    MlirValue is_negative = fr_cmpi(b, FR_SLT, divisor, zero);
    MlirValue is_above = fr_cmpi(b, FR_SGT, remainder, zero);
    rounded_up = fr_select(b, is_negative, is_above, rounded_up);
  }
  MlirValue quotient = fr_select(b, rounded_up, fr_index_sub(b, truncated, one), truncated);
  return is_positive ? quotient : fr_select(b, by_zero, zero, quotient);
}

MlirValue fr_emit_atom(fr_builder *b, fr_atom atom, MlirValue x, MlirValue y) {
  switch (atom.kind) {
  case FR_ATOM_FLOORDIV:
    return emit_floor_division(b, atom, x, y);
  case FR_ATOM_MIN:
    return fr_index_min(b, x, y);
  case FR_ATOM_MAX:
    return fr_index_max(b, x, y);
  default:
    return x;
  }
}

static MlirValue remembered(const fr_host *host, MlirAttribute key) {
  MlirValue value = {0};
  for (; host && !value.ptr; host = host->outer)
    value.ptr = fr_map_get(&host->sizes, key.ptr);
  return value;
}

static MlirValue remember(fr_host *host, MlirAttribute key, MlirValue value) {
  fr_map_put(host->plan->arena, &host->sizes, key.ptr, value.ptr);
  return value;
}

bool fr_is_symbol_defined(const fr_host *host, const char *name) {
  return remembered(host, fr_string_attr(host->plan->context, name)).ptr;
}

void fr_define_symbol(fr_host *host, const char *name, MlirValue value) {
  remember(host, fr_string_attr(host->plan->context, name), value);
}

void fr_define_step(fr_host *host, fr_size step, MlirValue value) {
  fr_atom atom;
  if (fr_size_match_atom(step, &atom))
    remember(host, atom.attr, value);
}

static MlirValue host_atom(fr_host *host, fr_atom atom) {
  MlirValue known = remembered(host, atom.attr);
  if (known.ptr)
    return known;
  MlirValue x = fr_host_size(host, atom.x);
  MlirValue y = fr_host_size(host, atom.y);
  return remember(host, atom.attr, fr_emit_atom(&host->prologue, atom, x, y));
}

// The constant factor comes last, so that the memory plan sees sizes that differ only in it.
static MlirValue host_term(fr_host *host, fr_size term) {
  fr_builder *b = &host->prologue;
  int64_t coefficient = fr_size_coefficient(term, 0);
  if (coefficient != 1) {
    MlirValue atoms = fr_host_size(host, fr_size_divide_term(term, fr_size_of(coefficient)));
    return fr_checked_product(b, atoms, fr_host_size(host, fr_size_of(coefficient)));
  }
  MlirValue product = host_atom(host, fr_size_atom(term, 0, 0));
  for (size_t f = 1; f < fr_size_degree(term, 0); f++)
    product = fr_checked_product(b, product, host_atom(host, fr_size_atom(term, 0, f)));
  return product;
}

MlirValue fr_host_size(fr_host *host, fr_size size) {
  MlirAttribute key = fr_size_to_attr(host->plan->context, size);
  MlirValue value = remembered(host, key);
  size_t terms = fr_size_term_count(size);
  if (value.ptr)
    return value;
  if (!terms)
    return remember(host, key, fr_const_index(&host->prologue, size.constant));
  if (terms == 1 && !size.constant)
    return remember(host, key, host_term(host, size));

  value = fr_host_size(host, fr_size_term(size, 0));
  for (size_t t = 1; t < terms; t++)
    value = fr_index_add(&host->prologue, value, fr_host_size(host, fr_size_term(size, t)));
  if (size.constant)
    value = fr_index_add(&host->prologue, value, fr_host_size(host, fr_size_of(size.constant)));
  return remember(host, key, value);
}
