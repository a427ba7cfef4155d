// Proving that a size is not negative: atoms are replaced by their bounds, one at a time, until
// only symbols remain.
#include "lib/ir/size_terms.h"

// Each minimum or maximum doubles the cases, so a proof gives up after this many steps.
enum { PROOF_STEPS = 200 };

static fr_size negated(fr_size x) { return fr_size_mul(x, fr_size_of(-1)); }

static bool symbols_not_negative(fr_size x) {
  __int128 least = x.constant;
  for (size_t t = 0; t < fr_size_term_count(x); t++) {
    int64_t coefficient = fr_size_coefficient(x, t);
    if (coefficient < 0 && (fr_size_degree(x, t) > 1 || least < 0))
      return false;
    if (coefficient < 0)
      least += (__int128)coefficient * FR_MAX_SIZE;
  }
  return least >= 0;
}

// The atom to replace next. Replacing the outermost first lets it cancel against what it holds.
static bool pick_atom(fr_size x, fr_atom *out) {
  int64_t best = -1;
  for (size_t t = 0; t < fr_size_term_count(x); t++)
    for (size_t f = 0; f < fr_size_degree(x, t); f++) {
      fr_atom atom = fr_size_atom(x, t, f);
      int64_t rank = fr_atom_weight(atom) + (atom.kind == FR_ATOM_INDEX ? 0 : 1);
      if (atom.kind == FR_ATOM_INDEX && !fr_size_is_constant(atom.y))
        rank = INT64_MAX; // its extent may bring in any other atom
      if (atom.kind != FR_ATOM_SYMBOL && rank > best) {
        best = rank;
        *out = atom;
      }
    }
  return best >= 0;
}

static bool not_negative(fr_size x, int *steps);

// factor * atom + rest, with `atom` the one being replaced.
typedef struct linear_form {
  fr_size factor, rest;
  int *steps;
} linear_form;

static bool holds_at(const linear_form *form, fr_size value) {
  return not_negative(fr_size_add(fr_size_mul(form->factor, value), form->rest), form->steps);
}

static bool holds_for_quotient(const linear_form *form, fr_atom atom, bool rising) {
  if (fr_size_is_constant(atom.y)) {
    // y * (x / y) lies in [x - y + 1, x], and a multiple of y above -y is not negative.
    fr_size rest = fr_size_add(fr_size_mul(form->rest, atom.y), fr_size_of(atom.y.constant - 1));
    linear_form scaled = {form->factor, rest, form->steps};
    fr_size slack = fr_size_of(rising ? 1 - atom.y.constant : 0);
    if (holds_at(&scaled, fr_size_add(atom.x, slack)))
      return true;
  }
  return not_negative(atom.x, form->steps) && not_negative(atom.y, form->steps) &&
         holds_at(form, rising ? fr_size_of(0) : atom.x);
}

static bool not_negative(fr_size x, int *steps) {
  if (!x.terms.ptr)
    return x.constant >= 0;
  fr_atom atom = {0};
  if (!pick_atom(x, &atom))
    return symbols_not_negative(x);
  if (--*steps < 0)
    return false;

  linear_form form = {.steps = steps};
  fr_size_factor_out(x, atom.attr, &form.factor, &form.rest);
  if (atom.kind == FR_ATOM_GROUP)
    return holds_at(&form, atom.x);

  bool rising = not_negative(form.factor, steps);
  bool falling = !rising && not_negative(negated(form.factor), steps);
  if (atom.kind == FR_ATOM_MIN || atom.kind == FR_ATOM_MAX) {
    // Either side bounds a minimum from above; otherwise both cases must hold.
    if (atom.kind == FR_ATOM_MIN ? falling : rising)
      return holds_at(&form, atom.x) || holds_at(&form, atom.y);
    return holds_at(&form, atom.x) && holds_at(&form, atom.y);
  }
  if (!rising && !falling)
    return false;
  if (atom.kind == FR_ATOM_FLOORDIV)
    return holds_for_quotient(&form, atom, rising);
  return holds_at(&form, rising ? fr_size_of(0) : fr_size_add(atom.y, fr_size_of(-1)));
}

bool fr_size_proven_le(fr_size x, fr_size y) {
  if (fr_size_is_constant(x) && fr_size_is_constant(y))
    return x.constant <= y.constant;
  int steps = PROOF_STEPS;
  return not_negative(fr_size_add(y, negated(x)), &steps);
}

bool fr_size_proven_lt(fr_size x, fr_size y) {
  return fr_size_proven_le(fr_size_add(x, fr_size_of(1)), y);
}

bool fr_size_proven_different(fr_size x, fr_size y) {
  return fr_size_proven_lt(x, y) || fr_size_proven_lt(y, x);
}
