// Index arithmetic with a constant, and conditions on sizes that fold where the sizes are known.
#include "lib/targets/gpu/schedule.h"

MlirValue fr_over(fr_builder *b, MlirValue x, int64_t y) {
  return fr_index_div(b, x, fr_const_index(b, y));
}

MlirValue fr_modulo(fr_builder *b, MlirValue x, int64_t y) {
  return y == 1 ? fr_const_index(b, 0) : fr_index_rem(b, x, fr_const_index(b, y));
}

MlirValue fr_run_within(fr_builder *b, MlirValue position, MlirValue count, int64_t run) {
  MlirValue last = fr_index_sub(b, count, fr_const_index(b, run));
  return fr_index_min(b, position, fr_index_max(b, last, fr_const_index(b, 0)));
}

MlirValue fr_kept_below(fr_builder *b, MlirValue x, MlirValue count) {
  return fr_run_within(b, x, count, 1);
}

bool fr_is_multiple(MlirValue extent, int64_t step) {
  int64_t constant = fr_extent_or(extent, 0);
  return constant && constant % step == 0;
}

static bool require(fr_builder *b, MlirValue value, fr_int_predicate predicate, int64_t limit,
                    MlirValue *condition) {
  int64_t constant;
  if (fr_match_index(value, &constant))
    return predicate == FR_SGE ? constant >= limit : constant <= limit;
  *condition = fr_both(b, *condition, fr_cmpi(b, predicate, value, fr_const_index(b, limit)));
  return true;
}

bool fr_require_at_least(fr_builder *b, MlirValue value, int64_t limit, MlirValue *condition) {
  return require(b, value, FR_SGE, limit, condition);
}

bool fr_require_at_most(fr_builder *b, MlirValue value, int64_t limit, MlirValue *condition) {
  return require(b, value, FR_SLE, limit, condition);
}
