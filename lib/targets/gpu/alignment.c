// A GPU faults on a wide access that is not aligned to its size. Every buffer starts aligned, so
// it is enough that the offset is a multiple of the lanes. Where that depends on sizes, the host
// chooses between a wide variant and a plain one.
#include "lib/targets/gpu/schedule.h"

enum { ANY_MULTIPLE = 1 << 10, DEEPEST = 24 };

typedef struct aligner {
  const fr_gpu_loop *loop;
  MlirOperation branch; // around the wide variant, or the loop that is to be scheduled
  fr_map factors;
  fr_value_list conditions; // values from outside it that must be multiples of the lanes
  int64_t lanes;
} aligner;

static int64_t least(int64_t x, int64_t y) { return x < y ? x : y; }

static bool is_product(MlirOperation op) {
  return fr_op_is(op, "arith.muli") || fr_op_is(op, "kernel.product");
}

// Its result is a multiple of whatever its last two operands are both multiples of.
static bool keeps_multiples(MlirOperation op) {
  return fr_op_is(op, "arith.addi") || fr_op_is(op, "arith.subi") || fr_op_is(op, "arith.minsi") ||
         fr_op_is(op, "arith.maxsi") || fr_op_is(op, "arith.select");
}

static int64_t known_factor(aligner *a, MlirValue value, int depth);

static int64_t find_factor(aligner *a, MlirValue value, int depth) {
  MlirOperation op = fr_definer(value);
  const fr_callee *kernel = a->loop->kernel;
  int64_t constant;
  if (fr_match_int(value, &constant))
    return constant % ANY_MULTIPLE ? (constant % ANY_MULTIPLE) & -(constant % ANY_MULTIPLE)
                                   : ANY_MULTIPLE;
  if (is_product(op) || keeps_multiples(op)) {
    int64_t x = known_factor(a, fr_operand(op, fr_operand_count(op) - 2), depth);
    int64_t y = known_factor(a, fr_operand(op, fr_operand_count(op) - 1), depth);
    return is_product(op) ? least(x * y, ANY_MULTIPLE) : least(x, y);
  }
  if (op.ptr || fr_owner_of(value).ptr != kernel->op.ptr || !kernel->sites.count)
    return 1;
  int64_t factor = ANY_MULTIPLE;
  size_t number = (size_t)mlirBlockArgumentGetArgNumber(value);
  for (size_t s = 0; s < kernel->sites.count; s++)
    factor = least(factor, known_factor(a, fr_operand(kernel->sites.items[s], number), depth));
  return factor;
}

// A power of two that divides `value`.
static int64_t known_factor(aligner *a, MlirValue value, int depth) {
  value = fr_without_rebinds(value);
  const int64_t *known = fr_map_get(&a->factors, value.ptr);
  if (known || !depth)
    return known ? *known : 1;
  int64_t factor = find_factor(a, value, depth - 1);
  fr_map_put(a->loop->arena, &a->factors, value.ptr,
             fr_arena_copy(a->loop->arena, &factor, sizeof factor));
  return factor;
}

static void add_condition(aligner *a, MlirValue value) {
  for (size_t i = 0; i < a->conditions.count; i++)
    if (a->conditions.items[i].ptr == value.ptr)
      return;
  FR_PUSH(a->loop->arena, a->conditions, value);
}

// False if no condition on the host could make it one.
static bool require_multiple(aligner *a, MlirValue value, int depth) {
  value = fr_without_rebinds(value);
  MlirOperation op = fr_definer(value);
  if (known_factor(a, value, DEEPEST) >= a->lanes)
    return true;
  if (!depth || fr_op_is(op, "arith.constant"))
    return false;
  if (!fr_is_defined_inside(value, a->branch)) {
    add_condition(a, value);
    return true;
  }
  if (!is_product(op) && !keeps_multiples(op))
    return false;
  size_t before = a->conditions.count, last = fr_operand_count(op) - 1;
  bool holds = require_multiple(a, fr_operand(op, last), depth - 1);
  if (holds == is_product(op))
    return holds;
  if (is_product(op))
    a->conditions.count = before;
  return require_multiple(a, fr_operand(op, last - 1), depth - 1);
}

static bool is_wide_and_unmarked(MlirOperation op) {
  fr_access access;
  return fr_match_access(op, &access) && !fr_get_attr(op, FR_KERNEL_ALIGNED).ptr &&
         mlirTypeIsAVector(fr_type(access.stored.ptr ? access.stored : fr_result(op, 0)));
}

void fr_assume_aligned(fr_arena *arena, MlirOperation op) {
  fr_op_list ops = fr_collect_ops(arena, op, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (is_wide_and_unmarked(ops.items[i]))
      fr_set_attr(ops.items[i], FR_KERNEL_ALIGNED, mlirUnitAttrGet(mlirOperationGetContext(op)));
}

static bool align_accesses(aligner *a) {
  fr_op_list ops = fr_collect_ops(a->loop->arena, a->branch, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirValue offset = fr_access_of(ops.items[i]).offset;
    if (is_wide_and_unmarked(ops.items[i]) &&
        (mlirTypeIsAVector(fr_type(offset)) || !require_multiple(a, offset, DEEPEST)))
      return false;
  }
  fr_assume_aligned(a->loop->arena, a->branch);
  return true;
}

static MlirValue emit_condition(fr_builder b, const aligner *a) {
  MlirValue all = {0}, lanes = fr_const_index(&b, a->lanes), zero = fr_const_index(&b, 0);
  for (size_t i = 0; i < a->conditions.count; i++) {
    MlirValue rest = fr_binary(&b, "arith.remsi", fr_to_index(&b, a->conditions.items[i]), lanes);
    all = fr_both(&b, all, fr_cmpi(&b, FR_EQ, rest, zero));
  }
  return all;
}

void fr_emit_variants(fr_emitter *e, const fr_gpu_loop *loop, unsigned lanes, fr_variant emit,
                      const void *data) {
  fr_value_list whole = {0};
  if (lanes == 1) {
    emit(e, data, 1, &whole);
    return;
  }
  MlirValue pending = fr_const_int(&e->b, mlirIntegerTypeGet(e->b.context, 1), 1);
  fr_branch branch = fr_if_else(&e->b, pending, FR_NO_TYPES);
  emit(fr_nested_emitter(e, branch.then), data, lanes, &whole);
  aligner a = {.loop = loop, .branch = branch.op, .lanes = lanes};
  bool can_align = align_accesses(&a);
  for (size_t i = 0; can_align && i < whole.count; i++)
    can_align = require_multiple(&a, whole.items[i], DEEPEST);

  if (!can_align) {
    mlirOperationDestroy(branch.op);
    fr_emit_variants(e, loop, lanes / 2, emit, data);
  } else if (!a.conditions.count) {
    FR_FOR_EACH_OP(op, branch.then.block) { mlirOperationMoveBefore(op, branch.op); }
    mlirOperationDestroy(branch.op);
  } else {
    mlirOperationSetOperand(branch.op, 0, emit_condition(fr_builder_before(branch.op), &a));
    fr_yield(&branch.then, FR_NO_VALUES);
    emit(fr_nested_emitter(e, branch.otherwise), data, 1, &whole);
    fr_yield(&branch.otherwise, FR_NO_VALUES);
  }
}

static bool align_runs(aligner *a, MlirOperation along, size_t counter) {
  fr_map_put(a->loop->arena, &a->factors, fr_argument(fr_body(along, 0), counter).ptr, &a->lanes);
  fr_estimate strides = fr_strides_along(a->loop->arena, along, counter);
  for (size_t i = 0; i < a->loop->accesses.count; i++) {
    MlirValue offset = fr_access_of(a->loop->accesses.items[i]).offset;
    if (fr_stride_in(&strides, offset) && !require_multiple(a, offset, DEEPEST))
      return false;
  }
  return require_multiple(a, fr_operand(along, counter), DEEPEST);
}

unsigned fr_aligned_lanes(fr_emitter *e, const fr_gpu_loop *loop, MlirOperation along,
                          size_t counter, MlirValue *condition) {
  unsigned lanes = fr_widest_lanes(loop, along, counter);
  for (; lanes > 1; lanes /= 2) {
    aligner a = {.loop = loop, .branch = loop->op, .lanes = lanes};
    if (!align_runs(&a, along, counter) || (a.conditions.count && !condition))
      continue;
    for (size_t i = 0; i < a.conditions.count; i++)
      a.conditions.items[i] = fr_uniform_index(e, a.conditions.items[i]);
    if (a.conditions.count)
      *condition = fr_both(&e->b, *condition, emit_condition(e->b, &a));
    break;
  }
  return lanes;
}
