// Which loops of a row its team shares, and what they need from each other.
#include "lib/targets/gpu/teams.h"

#include <string.h>

enum {
  MOST_KEPT = 4,
  DEEPEST = 16,
  MOST_SCRATCH_BYTES = 36 << 10, // the rest of shared memory is for exchanges
};

static bool is_harmless_twice(MlirOperation op) {
  const fr_op_def *def = fr_op_def_of(op);
  return !def || def->traits & (FR_PURE | FR_READS) || fr_op_is(op, "kernel.check") ||
         fr_op_is(op, "kernel.rebind") || fr_op_is(op, "kernel.prefetch");
}

// Whether a member that has no position can run it too, with its accesses turned off.
static bool is_plain(MlirOperation loop) {
  FR_FOR_EACH_OP(op, fr_body(loop, 0)) {
    if (mlirOperationGetNumRegions(op) || !(is_harmless_twice(op) || fr_op_is(op, "kernel.store") ||
                                            fr_op_is(op, "kernel.prefix_sum")))
      return false;
  }
  return true;
}

static bool has_own_places(const fr_gpu_loop *loop, MlirOperation ordered, MlirValue offset) {
  if (fr_get_attr(ordered, FR_KERNEL_DISJOINT).ptr || fr_operand_count(ordered) != 1)
    return fr_get_attr(ordered, FR_KERNEL_DISJOINT).ptr;
  fr_estimate estimate = fr_strides_along(loop->arena, ordered, 0);
  int64_t stride = fr_stride_in(&estimate, offset);
  return stride && stride != FR_STRIDE_IRREGULAR;
}

// Whether it is a kernel.ordered whose positions depend on each other through prefix sums alone.
static bool is_scan(const fr_gpu_loop *loop, MlirOperation op) {
  if (!fr_op_is(op, "kernel.ordered") || !is_plain(op))
    return false;
  bool has_sum = false;
  FR_FOR_EACH_OP(inner, fr_body(op, 0)) {
    fr_access access = fr_access_of(inner);
    has_sum |= fr_op_is(inner, "kernel.prefix_sum");
    if (access.stored.ptr ? !has_own_places(loop, op, access.offset)
                          : access.buffer.ptr && fr_is_stored(loop, access.buffer))
      return false;
  }
  return has_sum;
}

static bool has_loop_to_share(const fr_gpu_loop *loop, MlirOperation op) {
  fr_op_list ops = fr_collect_ops(loop->arena, op, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (fr_is_kernel_loop(ops.items[i]) && !fr_op_is(ops.items[i], "kernel.ordered"))
      return true;
  return false;
}

static bool has_fixed_extents(const fr_gpu_loop *loop, MlirOperation inner) {
  for (size_t i = 0; i < fr_operand_count(inner); i++)
    if (fr_extent_or(fr_operand(inner, i), -1) < 0 &&
        fr_is_defined_inside(fr_operand(inner, i), loop->op))
      return false;
  return true;
}

static bool plan_block(fr_row_plan *plan, MlirBlock block, int64_t *scratch_bytes) {
  const fr_gpu_loop *loop = plan->loop;
  FR_FOR_EACH_OP(op, block) {
    bool is_ordered = fr_op_is(op, "kernel.ordered");
    if (fr_is_kernel_loop(op) &&
        (is_ordered ? is_scan(loop, op) : fr_operand_count(op) || fr_result_count(op))) {
      FR_PUSH(loop->arena, plan->shared_loops, op);
      plan->is_straight &= has_fixed_extents(loop, op);
    } else if (mlirOperationGetNumRegions(op)) {
      plan->is_straight = false;
      for (size_t r = 0; r < (size_t)mlirOperationGetNumRegions(op); r++)
        if ((!is_ordered || has_loop_to_share(loop, op)) && fr_body(op, r).ptr &&
            !plan_block(plan, fr_body(op, r), scratch_bytes))
          return false;
    } else if (fr_op_is(op, "kernel.scratch")) {
      fr_buffer_layout layout = fr_layout_of(fr_type(fr_result(op, 0)));
      *scratch_bytes += fr_static_count(&layout) * (int64_t)fr_dtype_size(layout.dtype);
      plan->is_straight = false;
    } else if (!is_harmless_twice(op) && !fr_op_is(op, "kernel.store") &&
               !fr_op_is(op, "kernel.prefix_sum")) {
      return false;
    }
  }
  return true;
}

bool fr_is_shared_loop(const fr_row_plan *plan, MlirOperation op) {
  for (size_t i = 0; i < plan->shared_loops.count; i++)
    if (plan->shared_loops.items[i].ptr == op.ptr)
      return true;
  return false;
}

bool fr_has_shared_loop(const fr_row_plan *plan, MlirOperation op) {
  for (size_t i = 0; i < plan->shared_loops.count; i++)
    if (fr_is_inside(plan->shared_loops.items[i], op))
      return true;
  return false;
}

size_t fr_shared_counter(const fr_row_plan *plan, MlirOperation loop) {
  bool keeps_order = fr_op_is(loop, "kernel.ordered") ||
                     (fr_result_count(loop) && fr_reduction_of(loop)->gives_position);
  return keeps_order ? fr_operand_count(loop) - 1
                     : fr_fastest_counter(plan->loop->arena, plan->loop->accesses, loop);
}

// Whether the two are equal wherever the counters of their loops are.
static bool is_same_index(MlirValue x, MlirValue y, const MlirOperation loops[2], int depth) {
  int64_t p, q;
  if (x.ptr == y.ptr || (x.ptr == fr_argument(fr_body(loops[0], 0), 0).ptr &&
                         y.ptr == fr_argument(fr_body(loops[1], 0), 0).ptr))
    return true;
  if (fr_match_index(x, &p) && fr_match_index(y, &q))
    return p == q;
  MlirOperation one = fr_definer(x), other = fr_definer(y);
  if (!depth || !one.ptr || !other.ptr || fr_op_name(one) != fr_op_name(other) ||
      !mlirTypeIsAIndex(fr_type(x)) || !mlirTypeIsAIndex(fr_type(y)) ||
      fr_operand_count(one) != 2 || strncmp(fr_op_name(one), "arith.", strlen("arith.")) != 0)
    return false;
  return is_same_index(fr_operand(one, 0), fr_operand(other, 0), loops, depth - 1) &&
         is_same_index(fr_operand(one, 1), fr_operand(other, 1), loops, depth - 1);
}

static MlirType accessed_type(MlirOperation op) {
  return fr_type(fr_result_count(op) ? fr_result(op, 0) : fr_operand(op, 0));
}

static bool is_same_element(MlirOperation x, MlirOperation y) {
  MlirOperation loops[2] = {mlirOperationGetParentOperation(x), mlirOperationGetParentOperation(y)};
  fr_access one = fr_access_of(x), other = fr_access_of(y);
  return one.buffer.ptr == other.buffer.ptr && mlirTypeEqual(accessed_type(x), accessed_type(y)) &&
         is_same_index(fr_operand(loops[0], 0), fr_operand(loops[1], 0), loops, DEEPEST) &&
         is_same_index(one.offset, other.offset, loops, DEEPEST);
}

static bool can_be_revisited(const fr_row_plan *plan, MlirOperation op) {
  MlirOperation loop = mlirOperationGetParentOperation(op);
  fr_access access = fr_access_of(op);
  if (!fr_is_shared_loop(plan, loop) || fr_op_is(loop, "kernel.ordered") ||
      fr_operand_count(loop) != 1 || access.mask.ptr || !is_plain(loop))
    return false;
  fr_estimate estimate = fr_strides_along(plan->loop->arena, loop, 0);
  return fr_stride_in(&estimate, access.offset) != 0;
}

// Whether something outside the revisit may store to its elements, or load what it stores.
static bool is_disturbed(const fr_row_plan *plan, const fr_revisit *revisit) {
  const fr_gpu_loop *loop = plan->loop;
  MlirValue buffer = fr_access_of(revisit->accesses.items[0]).buffer;
  for (size_t i = 0; i < loop->accesses.count; i++) {
    fr_access access = fr_access_of(loop->accesses.items[i]);
    if (fr_map_get(&plan->revisits, loop->accesses.items[i].ptr) != revisit &&
        (access.stored.ptr || revisit->last_store.ptr) && fr_may_alias(loop, access.buffer, buffer))
      return true;
  }
  return false;
}

static void find_revisits(fr_row_plan *plan) {
  const fr_gpu_loop *loop = plan->loop;
  FR_ARRAY(fr_revisit *) all = {0};
  for (size_t i = 0; i < loop->accesses.count; i++) {
    MlirOperation op = loop->accesses.items[i];
    if (!can_be_revisited(plan, op))
      continue;
    size_t found = 0;
    while (found < all.count && !is_same_element(all.items[found]->accesses.items[0], op))
      found++;
    if (found == all.count)
      FR_PUSH(loop->arena, all, FR_NEW(loop->arena, fr_revisit, 1));
    fr_revisit *revisit = all.items[found];
    FR_PUSH(loop->arena, revisit->accesses, op);
    if (!fr_result_count(op))
      revisit->last_store = op;
    fr_map_put(loop->arena, &plan->revisits, op.ptr, revisit);
  }
  for (size_t i = 0, kept = 0; i < all.count && kept < MOST_KEPT; i++) {
    fr_revisit *revisit = all.items[i];
    const fr_op_list *ops = &revisit->accesses;
    revisit->is_kept = mlirOperationGetBlock(ops->items[0]).ptr !=
                           mlirOperationGetBlock(ops->items[ops->count - 1]).ptr &&
                       !is_disturbed(plan, revisit);
    kept += revisit->is_kept;
    plan->keeps_elements |= revisit->is_kept;
  }
}

static MlirOperation op_of_row(const fr_row_plan *plan, MlirOperation op) {
  while (mlirOperationGetParentOperation(op).ptr != plan->loop->op.ptr)
    op = mlirOperationGetParentOperation(op);
  return op;
}

static bool has_conflict(const fr_row_plan *plan) {
  const fr_op_list *all = &plan->loop->accesses;
  for (size_t i = 0; i < all->count; i++) {
    fr_access store = fr_access_of(all->items[i]);
    const fr_revisit *revisit = fr_map_get(&plan->revisits, all->items[i].ptr);
    for (size_t j = 0; store.stored.ptr && j < all->count; j++)
      if (op_of_row(plan, all->items[i]).ptr != op_of_row(plan, all->items[j]).ptr &&
          !(revisit && revisit == fr_map_get(&plan->revisits, all->items[j].ptr)) &&
          fr_may_alias(plan->loop, store.buffer, fr_access_of(all->items[j]).buffer))
        return true;
  }
  return false;
}

bool fr_plan_rows(const fr_gpu_loop *loop, fr_row_plan *plan) {
  *plan = (fr_row_plan){.loop = loop, .is_straight = true};
  int64_t scratch_bytes = 0;
  if (!plan_block(plan, fr_body(loop->op, 0), &scratch_bytes) || !plan->shared_loops.count ||
      scratch_bytes > MOST_SCRATCH_BYTES)
    return false;
  if (plan->is_straight)
    find_revisits(plan);
  plan->needs_barriers = !plan->is_straight || has_conflict(plan);
  return true;
}
