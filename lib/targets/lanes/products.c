// Recognising a matrix product in a kernel, and choosing its register tile.
#include "lib/targets/lanes/products.h"

#include <math.h>

enum { FEWEST_COLUMNS = 4 }; // below this, the lanes are better spent on the sum

MlirValue fr_column_counter(const fr_product *product) {
  return fr_argument(fr_body(product->parallel, 0), product->column);
}

MlirValue fr_depth_counter(const fr_product *product) {
  return fr_argument(fr_body(product->reduce, 0), 0);
}

static bool has_effect(MlirOperation op) {
  return fr_op_is(op, "kernel.store") || fr_op_is(op, "kernel.check") ||
         mlirOperationGetNumRegions(op);
}

// The factors are computed apart from the rest, so nothing before the sum may have an effect.
static MlirOperation find_sum(MlirOperation parallel) {
  MlirOperation sum = {0}, none = {0};
  FR_FOR_EACH_OP(op, fr_body(parallel, 0)) {
    if (!sum.ptr && fr_op_is(op, "kernel.reduce"))
      sum = op;
    else if (sum.ptr ? mlirOperationGetNumRegions(op) != 0 : has_effect(op))
      return none;
  }
  if (!sum.ptr || fr_operand_count(sum) != 1 || fr_reduction_of(sum)->combine != FR_COMBINE_ADD ||
      fr_is_defined_inside(fr_operand(sum, 0), parallel) ||
      !fr_op_is(fr_definer(fr_reduced_value(sum)), "arith.mulf"))
    return none;
  FR_FOR_EACH_OP(op, fr_body(sum, 0)) {
    if (has_effect(op))
      return none;
  }
  return sum;
}

void fr_choose_tile(const fr_cpu *cpu, fr_product *product) {
  product->lanes = cpu->vector_bytes / (unsigned)fr_dtype_size(product->dtype);
  product->vectors = cpu->vector_registers / 8;
  int64_t columns;
  if (fr_match_index(fr_operand(product->parallel, product->column), &columns) &&
      columns < (int64_t)product->vectors * product->lanes)
    product->vectors = ((unsigned)columns + product->lanes - 1) / product->lanes;
  // Beside the sums, the registers hold a row of the panel and one element of the left factor.
  unsigned rows = (cpu->vector_registers - product->vectors - 1) / product->vectors;
  product->tile_rows = rows < FR_MOST_TILE_ROWS ? rows : FR_MOST_TILE_ROWS;
  product->panel_width = (int64_t)product->vectors * product->lanes;
}

static bool match(fr_arena *arena, const fr_cpu *cpu, MlirOperation parallel, bool narrow,
                  fr_product *out) {
  *out = (fr_product){.parallel = parallel, .reduce = find_sum(parallel), .column = SIZE_MAX};
  MlirBlock body = fr_body(parallel, 0);
  if (!out->reduce.ptr || fr_argument_count(body) == FR_MAX_RANK)
    return false;
  MlirOperation multiply = fr_definer(fr_reduced_value(out->reduce));
  out->lhs = fr_operand(multiply, 0);
  out->rhs = fr_operand(multiply, 1);
  for (size_t i = 0; i < fr_argument_count(body); i++) {
    fr_estimate estimate = fr_estimate_body(arena, cpu, parallel, fr_argument(body, i));
    int64_t extent;
    bool is_narrow = fr_match_index(fr_operand(parallel, i), &extent) && extent < FEWEST_COLUMNS;
    if (!isfinite(estimate.cycles))
      return false;
    out->is_row[i] = !fr_stride_in(&estimate, out->rhs);
    if (!out->is_row[i] && !fr_stride_in(&estimate, out->lhs) && is_narrow == narrow) {
      out->column = i;
      out->along_columns = estimate;
    }
  }
  if (out->column == SIZE_MAX)
    return false;
  out->along_depth = fr_estimate_body(arena, cpu, out->reduce, fr_depth_counter(out));
  out->dtype = fr_dtype_of_type(fr_type(out->lhs));
  return true;
}

bool fr_match_product(fr_arena *arena, const fr_cpu *cpu, MlirOperation parallel, fr_product *out) {
  if (!match(arena, cpu, parallel, false, out))
    return false;
  if (cpu)
    fr_choose_tile(cpu, out);
  return true;
}

bool fr_match_narrow_product(fr_arena *arena, const fr_cpu *cpu, MlirOperation parallel,
                             fr_product *out) {
  bool matched = match(arena, cpu, parallel, true, out);
  out->panel_width = 1;
  return matched;
}
