// The range of an op's result from those of its operands, and what conditions say of ranges.
//
// A rebind keeps its number, so it has no range of its own: it is looked through everywhere.
#include "dialects/kernel/layouts.h"
#include "lib/passes/widths/ranges.h"
#include "lib/passes/widths/widths.h"

#include <string.h>

// What was computed before a condition became known is computed again, this many ops deep.
enum { REVISITED = 3 };

fr_ranges *fr_new_ranges(fr_analysis *a, size_t count) {
  fr_ranges *ranges = fr_arena_alloc(a->arena, sizeof *ranges + count * sizeof(fr_range));
  ranges->count = count;
  return ranges;
}

const fr_ranges *fr_one_range(fr_analysis *a, fr_range range) {
  fr_ranges *ranges = fr_new_ranges(a, 1);
  ranges->parts[0] = range;
  return ranges;
}

const fr_ranges *fr_any_of_type(fr_analysis *a, MlirType type) {
  fr_range any = fr_range_of_width(fr_width_of(type));
  if (!fr_is_buffer(type) && !fr_is_index_list(type))
    return fr_one_range(a, any);
  fr_ranges *ranges = fr_new_ranges(a, fr_part_count(type));
  for (size_t i = 0; i < ranges->count; i++) {
    int64_t size = fr_is_buffer(type) ? fr_layout_of(type).sizes[i] : FR_DYNAMIC;
    ranges->parts[i] = size != FR_DYNAMIC   ? fr_range_between(size, size)
                       : fr_is_buffer(type) ? fr_range_between(0, any.most)
                                            : any;
  }
  return ranges;
}

const fr_ranges *fr_join_ranges(fr_analysis *a, const fr_ranges *x, const fr_ranges *y) {
  if (!x || x == y)
    return y;
  fr_ranges *joined = fr_new_ranges(a, x->count);
  for (size_t i = 0; i < x->count; i++)
    joined->parts[i] = fr_range_join(x->parts[i], y->parts[i]);
  return joined;
}

static const fr_ranges *transfer(fr_analysis *a, MlirOperation op, int depth);

// The mask of a select or an access says something of one lane, and nothing of the others.
static bool reads_other_lanes(MlirOperation op) {
  return fr_op_is(op, "vector.shuffle") || fr_op_is(op, "vector.extract");
}

static const fr_ranges *ranges_at_depth(fr_analysis *a, MlirValue value, int depth) {
  value = fr_without_rebinds(value);
  const fr_ranges *known = fr_map_get(&a->values, value.ptr);
  known = known ? known : fr_any_of_type(a, fr_type(value));
  MlirOperation op = fr_definer(value);
  if (!depth || !a->assumptions.count || !op.ptr || !fr_operand_count(op) ||
      fr_result_count(op) != 1 || mlirOperationGetNumRegions(op) || fr_op_is(op, "arith.select") ||
      reads_other_lanes(op))
    return known;
  const fr_ranges *again = transfer(a, op, depth - 1);
  fr_ranges *both = fr_new_ranges(a, known->count);
  for (size_t i = 0; i < known->count; i++)
    both->parts[i] = fr_range_meet(known->parts[i], again->parts[i]);
  return both;
}

const fr_ranges *fr_current_ranges(fr_analysis *a, MlirValue value) {
  return ranges_at_depth(a, value, REVISITED);
}

static fr_range subtract(fr_range x, fr_range y) { return fr_range_add(x, fr_range_negate(y)); }

static fr_range power_of_two(fr_range exponent) {
  if (exponent.most > 62)
    return fr_range_between(1, FR_BEYOND);
  return fr_range_between((fr_exact)1 << exponent.least, (fr_exact)1 << exponent.most);
}
static fr_range shift_left(fr_range x, fr_range y) { return fr_range_mul(x, power_of_two(y)); }
static fr_range shift_right(fr_range x, fr_range y) { return fr_range_div(x, power_of_two(y)); }
static fr_range common_bits(fr_range x, fr_range y) {
  return fr_range_join(fr_range_min(x, y), fr_range_between(0, 0));
}

static const struct binary_op {
  const char *name;
  fr_range (*apply)(fr_range x, fr_range y);
  bool needs_naturals; // with a negative operand, its result would depend on the width
} binary_ops[] = {
    {"arith.addi", fr_range_add, false},      {"arith.muli", fr_range_mul, false},
    {"arith.subi", subtract, false},          {"arith.minsi", fr_range_min, false},
    {"arith.maxsi", fr_range_max, false},     {"kernel.product", fr_range_mul, false},
    {"arith.divsi", fr_range_div, false},     {"arith.remsi", fr_range_rem, false},
    {"arith.divui", fr_range_div, true},      {"arith.remui", fr_range_rem, true},
    {"arith.minui", fr_range_min, true},      {"arith.maxui", fr_range_max, true},
    {"arith.shli", shift_left, true},         {"arith.shrsi", shift_right, true},
    {"arith.shrui", shift_right, true},       {"arith.andi", common_bits, true},
    {"vector.shuffle", fr_range_join, false},
};

static fr_range scalar_range(fr_analysis *a, MlirValue value, int depth) {
  return ranges_at_depth(a, value, depth)->parts[0];
}

fr_range fr_constant_range(MlirOperation constant) {
  MlirAttribute value = fr_get_attr(constant, "value");
  int64_t least = INT64_MAX, most = INT64_MIN;
  if (fr_match_int(fr_result(constant, 0), &least))
    return fr_range_between(least, least);
  if (!mlirAttributeIsADenseElements(value) ||
      mlirShapedTypeGetRank(mlirAttributeGetType(value)) != 1)
    return fr_range_of_width(fr_width_of(fr_type(fr_result(constant, 0))));
  int64_t count = mlirDenseElementsAttrIsSplat(value) ? 1 : mlirElementsAttrGetNumElements(value);
  for (uint64_t i = 0; i < (uint64_t)count; i++) {
    int64_t lane = mlirIntegerAttrGetValueInt(mlirElementsAttrGetValue(value, 1, &i));
    least = lane < least ? lane : least;
    most = lane > most ? lane : most;
  }
  return fr_range_between(least, most);
}

fr_range fr_hardware_id_range(MlirOperation op) {
  MlirAttribute bound = fr_get_attr(op, "upper_bound");
  bool is_count = strstr(fr_op_name(op), "_dim") || strstr(fr_op_name(op), "_size") ||
                  strstr(fr_op_name(op), "num_");
  bool is_in_block =
      fr_op_is(op, "gpu.thread_id") || fr_op_is(op, "gpu.block_dim") || fr_op_is(op, "gpu.lane_id");
  fr_exact most = bound.ptr                       ? mlirIntegerAttrGetValueInt(bound)
                  : is_in_block                   ? 1024
                  : fr_op_is(op, "gpu.global_id") ? (fr_exact)INT32_MAX * 1024
                                                  : INT32_MAX;
  return fr_range_between(is_count, most - !is_count);
}

// The number that `op` stands for, before any wrapping. False if there is no telling.
static bool exact_result(fr_analysis *a, MlirOperation op, int depth, fr_range *out) {
  if (fr_op_is(op, "arith.constant") || fr_is_hardware_id(op)) {
    *out = fr_op_is(op, "arith.constant") ? fr_constant_range(op) : fr_hardware_id_range(op);
    return true;
  }
  if (!fr_operand_count(op))
    return false;
  MlirValue first = fr_operand(op, 0);
  if (fr_op_is(op, "arith.extui") && !fr_width_of(fr_type(first)).ptr) {
    *out = fr_range_between(0, 1);
    return fr_dtype_of_type(fr_element_type(fr_type(first))) == FR_BOOL;
  }
  if (!fr_width_of(fr_type(first)).ptr)
    return false;
  if (fr_op_is(op, "kernel.dim") || fr_op_is(op, "kernel.extract")) {
    *out = ranges_at_depth(a, first, depth)->parts[fr_part_taken(op)];
    return true;
  }
  if (fr_op_is(op, "kernel.swizzle")) {
    fr_range offset = scalar_range(a, first, depth);
    fr_exact flips = fr_swizzle_mask(fr_swizzle_of(fr_get_attr(op, "layout")));
    *out = fr_range_join(fr_range_add(offset, fr_range_between(0, flips)), fr_range_between(0, 0));
    return offset.least >= 0;
  }
  if (fr_keeps_number(op)) {
    *out = scalar_range(a, first, depth);
    if (fr_op_is(op, "arith.extui") && out->least < 0)
      *out = fr_range_between(0, 2 * fr_width_most(fr_width_of(fr_type(first))) + 1);
    return true;
  }
  for (size_t i = 0; i < FR_COUNT(binary_ops); i++) {
    if (!fr_op_is(op, binary_ops[i].name))
      continue;
    fr_range x = scalar_range(a, first, depth), y = scalar_range(a, fr_operand(op, 1), depth);
    if (binary_ops[i].needs_naturals && (x.least < 0 || y.least < 0))
      return false;
    *out = binary_ops[i].apply(x, y);
    return true;
  }
  return false;
}

bool fr_keeps_number(MlirOperation op) {
  return fr_op_is(op, "vector.broadcast") || fr_op_is(op, "vector.extract") ||
         fr_op_is(op, "arith.extsi") || fr_op_is(op, "arith.extui") || fr_op_is(op, "arith.trunci");
}

static const fr_ranges *select_ranges(fr_analysis *a, MlirOperation op) {
  const fr_ranges *joined = NULL;
  for (size_t arm = 1; arm <= 2; arm++) {
    fr_checkpoint before = fr_checkpoint_of(a);
    fr_assume(a, fr_operand(op, 0), arm == 1);
    joined = fr_join_ranges(a, joined, fr_current_ranges(a, fr_operand(op, arm)));
    fr_forget_since(a, before);
  }
  return joined;
}

static const fr_ranges *made_of_operands(fr_analysis *a, MlirOperation op, int depth) {
  MlirValue result = fr_result(op, 0);
  const fr_ranges *any =
      fr_any_of_type(a, fr_with_width(fr_type(result), mlirIndexTypeGet(a->context)));
  fr_ranges *ranges = fr_new_ranges(a, any->count);
  for (size_t i = 0; i < ranges->count; i++) {
    MlirValue part = fr_known_part(result, i);
    ranges->parts[i] = part.ptr ? scalar_range(a, part, depth) : any->parts[i];
  }
  return ranges;
}

static const fr_ranges *transfer(fr_analysis *a, MlirOperation op, int depth) {
  MlirType type = fr_type(fr_result(op, 0));
  if (fr_op_is(op, "arith.select"))
    return select_ranges(a, op);
  if (fr_is_buffer(type) || fr_is_index_list(type))
    return fr_op_def_of(op) && !fr_op_is(op, "kernel.call") ? made_of_operands(a, op, depth)
                                                            : fr_any_of_type(a, type);
  fr_range range;
  if (!exact_result(a, op, depth, &range))
    return fr_any_of_type(a, type);
  if (fr_op_is(op, "kernel.product"))
    range = fr_range_meet(range, fr_range_between(-FR_MAX_SIZE, FR_MAX_SIZE));
  // Only data wraps around: plain arithmetic on integers of a fixed width, and truncation.
  bool wraps = (fr_may_overflow(op) && !fr_is_index_arithmetic(op)) ||
               fr_op_is(op, "arith.trunci") || fr_op_is(op, "arith.shli");
  return wraps && !fr_width_holds(fr_width_of(type), range.least, range.most)
             ? fr_any_of_type(a, type)
             : fr_one_range(a, range);
}

const fr_ranges *fr_result_ranges(fr_analysis *a, MlirOperation op) {
  return transfer(a, op, REVISITED);
}

fr_checkpoint fr_checkpoint_of(const fr_analysis *a) {
  return (fr_checkpoint){a->assumptions.count, a->guards};
}

void fr_forget_since(fr_analysis *a, fr_checkpoint checkpoint) {
  a->guards = checkpoint.guards;
  while (a->assumptions.count > checkpoint.assumptions) {
    struct fr_assumption last = a->assumptions.items[--a->assumptions.count];
    fr_map_put(a->arena, &a->values, last.value, last.before);
  }
}

static void restrict_part(fr_analysis *a, MlirValue value, size_t part, fr_range range, int depth) {
  value = fr_without_rebinds(value);
  const fr_ranges *before = ranges_at_depth(a, value, 0);
  fr_ranges *after = fr_new_ranges(a, before->count);
  memcpy(after->parts, before->parts, before->count * sizeof(fr_range));
  range = after->parts[part] = fr_range_meet(before->parts[part], range);
  FR_PUSH(a->arena, a->assumptions, (struct fr_assumption){value.ptr, before});
  fr_map_put(a->arena, &a->values, value.ptr, after);

  MlirOperation op = fr_definer(value);
  if (fr_op_is(op, "kernel.dim") || fr_op_is(op, "kernel.extract"))
    restrict_part(a, fr_operand(op, 0), fr_part_taken(op), range, 0);
  // past + length <= 1024 bounds both.
  for (size_t i = 0; depth && i < 2 && fr_op_is(op, "arith.addi") && fr_is_index_arithmetic(op);
       i++)
    restrict_part(a, fr_operand(op, i), 0,
                  subtract(range, scalar_range(a, fr_operand(op, 1 - i), 0)), depth - 1);
}

static void assume_comparison(fr_analysis *a, MlirOperation op, bool truth) {
  static const fr_int_predicate opposite[] = {FR_NE,  FR_EQ,  FR_SGE, FR_SGT, FR_SLE,
                                              FR_SLT, FR_UGE, FR_UGT, FR_ULE, FR_ULT};
  fr_int_predicate predicate = (fr_int_predicate)fr_get_int(op, "predicate");
  predicate = truth ? predicate : opposite[predicate];
  bool is_greater =
      predicate == FR_SGT || predicate == FR_SGE || predicate == FR_UGT || predicate == FR_UGE;
  bool strictly =
      predicate == FR_SLT || predicate == FR_SGT || predicate == FR_ULT || predicate == FR_UGT;
  MlirValue low = fr_operand(op, is_greater), high = fr_operand(op, !is_greater);
  if (predicate == FR_NE || !fr_width_of(fr_type(low)).ptr)
    return;
  fr_range x = scalar_range(a, low, REVISITED), y = scalar_range(a, high, REVISITED);
  if (predicate >= FR_ULT) {
    // What is below a natural number, compared without sign, is one too.
    if (y.least < 0)
      return;
    x = fr_range_above(x, fr_range_between(0, 0), false);
  }
  restrict_part(a, low, 0, predicate == FR_EQ ? y : fr_range_below(x, y, strictly), REVISITED);
  restrict_part(a, high, 0, predicate == FR_EQ ? x : fr_range_above(y, x, strictly), REVISITED);
}

static void assume(fr_analysis *a, MlirValue condition, bool truth, int depth) {
  MlirOperation op = fr_definer(condition);
  int64_t constant;
  if (!depth || !op.ptr)
    return;
  if (fr_op_is(op, "arith.cmpi")) {
    assume_comparison(a, op, truth);
  } else if (fr_op_is(op, truth ? "arith.andi" : "arith.ori")) {
    assume(a, fr_operand(op, 0), truth, depth - 1);
    assume(a, fr_operand(op, 1), truth, depth - 1);
  } else if (fr_op_is(op, "arith.xori") && fr_match_int(fr_operand(op, 1), &constant)) {
    assume(a, fr_operand(op, 0), truth != (constant != 0), depth - 1);
  } else if (truth && fr_is_all_lanes(op)) {
    assume(a, fr_operand(op, 0), true, depth - 1);
  } else if (truth && fr_op_is(op, "kernel.fits")) {
    a->guards = fr_arena_copy(a->arena, &(fr_guards){op, a->guards}, sizeof(fr_guards));
  }
}

bool fr_is_all_lanes(MlirOperation op) {
  return fr_op_is(op, "vector.reduction") && strstr(fr_attr_text(fr_get_attr(op, "kind")), "<and>");
}

void fr_assume(fr_analysis *a, MlirValue condition, bool truth) {
  enum { MOST_NESTED = 8 };
  assume(a, condition, truth, MOST_NESTED);
}
