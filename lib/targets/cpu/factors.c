// Recognising right factors that are stored in fewer bits than they are multiplied in.
#include "lib/targets/cpu/matmul.h"

static bool is_widening(MlirOperation op) {
  if (!fr_op_is(op, "arith.extf") && !fr_op_is(op, "arith.sitofp") && !fr_op_is(op, "arith.uitofp"))
    return false;
  MlirType from = fr_type(fr_operand(op, 0));
  return !mlirTypeIsAInteger(from) || mlirIntegerTypeGetWidth(from) == 8;
}

fr_factor fr_split_factor(MlirValue rhs) {
  MlirOperation op = fr_definer(rhs);
  if (is_widening(op))
    return (fr_factor){.stored = fr_operand(op, 0), .widening = op};
  // Scales may be widened too, from half floats.
  for (size_t i = 0; fr_op_is(op, "arith.mulf") && i < 2; i++) {
    MlirOperation widening = fr_producer(op, i);
    if (is_widening(widening) && !fr_op_is(widening, "arith.extf"))
      return (fr_factor){fr_operand(widening, 0), widening, op, 1 - i};
  }
  return (fr_factor){.stored = rhs};
}

static int64_t common_divisor(int64_t x, int64_t y) { return y ? common_divisor(y, x % y) : x; }

// 0 if `value` never changes with the counter.
static int64_t period_of(MlirValue value, MlirValue counter, int reach) {
  MlirOperation op = fr_definer(value);
  if (value.ptr == counter.ptr || !reach)
    return 1;
  int64_t period = 0;
  if (fr_op_is(op, "arith.divsi") && fr_operand(op, 0).ptr == counter.ptr &&
      fr_match_index(fr_operand(op, 1), &period) && period > 0)
    return period;
  period = 0;
  for (size_t i = 0; op.ptr && period != 1 && i < fr_operand_count(op); i++)
    period = common_divisor(period, period_of(fr_operand(op, i), counter, reach - 1));
  return period;
}

int64_t fr_group_depth(MlirValue scale, const fr_product *product, int64_t depth) {
  enum { REACH = 12 };
  int64_t period = period_of(scale, fr_depth_counter(product), REACH);
  return period ? period : depth;
}
