// Recognising the forms of a product's factors: narrow weights, and a convolution's windows.
#include "lib/ir/size_terms.h"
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
    period = fr_gcd(period, period_of(fr_operand(op, i), counter, reach - 1));
  return period;
}

int64_t fr_group_depth(MlirValue scale, const fr_product *product, int64_t depth) {
  enum { REACH = 12 };
  int64_t period = period_of(scale, fr_depth_counter(product), REACH);
  return period ? period : depth;
}

static bool divides_depth(MlirOperation op, const fr_product *product, int64_t *divisor) {
  return fr_op_is(op, "arith.divsi") && fr_operand(op, 0).ptr == fr_depth_counter(product).ptr &&
         fr_match_index(fr_operand(op, 1), divisor) && *divisor > 0;
}

static void collect_divisions(fr_arena *arena, const fr_product *product, MlirValue value,
                              fr_map *seen, fr_runs *runs) {
  MlirOperation op = fr_definer(value);
  int64_t divisor;
  if (!op.ptr || !fr_stride_in(&product->along_depth, value) || fr_map_get(seen, op.ptr))
    return;
  fr_map_put(arena, seen, op.ptr, op.ptr);
  if (divides_depth(op, product, &divisor)) {
    runs->length = fr_gcd(runs->length, divisor);
    FR_PUSH(arena, runs->divisions, op);
  }
  for (size_t i = 0; i < fr_operand_count(op); i++)
    collect_divisions(arena, product, fr_operand(op, i), seen, runs);
}

fr_runs fr_find_runs(fr_arena *arena, const fr_product *product) {
  fr_runs runs = {0};
  collect_divisions(arena, product, product->lhs, &(fr_map){0}, &runs);
  return runs;
}

int64_t fr_stride_in_run(fr_arena *arena, const fr_product *product, const fr_runs *runs,
                         MlirValue index) {
  fr_estimate within = fr_estimate_with_fixed(arena, NULL, product->reduce,
                                              fr_depth_counter(product), runs->divisions);
  return fr_stride_in(&within, index);
}

void fr_bind_run(fr_emitter *e, const fr_runs *runs, MlirValue term) {
  for (size_t i = 0; i < runs->divisions.count; i++) {
    MlirOperation op = runs->divisions.items[i];
    MlirValue divisor = fr_uniform_index(e, fr_operand(op, 1));
    fr_bind_uniform(e, fr_result(op, 0), fr_index_div(&e->b, term, divisor));
  }
}
