// joins.c: make a tensor that is built piece by piece in one step.
//
// In:  graph functions after --graph-fold.
// Out: the same values, still folded. A concat that grows, or a long chain of updates side by side,
//      is one concat of all the pieces, so that each is copied once. A slice of a recent piece
//      reads that piece.
#include "dialects/graph/inference.h"
#include "lib/passes/graph/passes.h"

enum { MAX_SEARCHED_PARTS = 32, MIN_UPDATES = 8 };

static bool is_concat_along(MlirOperation op, int64_t axis) {
  return fr_op_is(op, "graph.concat") && fr_get_int(op, "axis") == axis;
}

// The op that has the only use of `op`'s result, if it is in the same block.
static MlirOperation only_user(MlirOperation op) {
  MlirOpOperand use = mlirValueGetFirstUse(fr_result(op, 0));
  if (!use.ptr || mlirOpOperandGetNextUse(use).ptr)
    return (MlirOperation){0};
  MlirOperation user = mlirOpOperandGetOwner(use);
  return mlirBlockEqual(mlirOperationGetBlock(user), mlirOperationGetBlock(op))
             ? user
             : (MlirOperation){0};
}

// The part of `concat` that holds all of the window from `starts`, which it makes relative to that.
static MlirValue part_holding(MlirOperation concat, MlirOperation slice, fr_size *starts) {
  size_t axis = (size_t)fr_get_int(concat, "axis");
  fr_size span = fr_size_add(fr_shape_of(fr_result(slice, 0)).sizes[axis], fr_size_of(-1));
  span = fr_size_mul(span, fr_size_of(fr_graph_int_at(slice, "steps", axis)));
  fr_size first = starts[axis], zero = fr_size_of(0);
  for (size_t i = 0; i < fr_operand_count(concat); i++) {
    fr_size length = fr_shape_of(fr_operand(concat, i)).sizes[axis];
    fr_size last = fr_size_add(first, span);
    if (fr_size_proven_le(zero, first) && fr_size_proven_le(zero, last) &&
        fr_size_proven_lt(first, length) && fr_size_proven_lt(last, length)) {
      starts[axis] = first;
      return fr_operand(concat, i);
    }
    first = fr_size_sub(first, length);
  }
  return (MlirValue){0};
}

static bool slice_the_part(MlirOperation slice) {
  MlirValue source = fr_operand(slice, 0);
  if (!fr_op_is(fr_definer(source), "graph.concat"))
    return false;
  size_t rank = fr_graph_int_count(slice, "steps"), searched = 0;
  fr_size starts[FR_MAX_RANK];
  for (size_t axis = 0; axis < rank; axis++)
    starts[axis] = fr_graph_size_at(slice, "starts", axis);
  for (MlirOperation op = fr_definer(source); fr_op_is(op, "graph.concat");
       op = fr_definer(source)) {
    searched += fr_operand_count(op);
    MlirValue part =
        searched <= MAX_SEARCHED_PARTS ? part_holding(op, slice, starts) : (MlirValue){0};
    if (!part.ptr)
      break;
    source = part;
  }
  fr_builder b = fr_builder_before(slice);
  return !mlirValueEqual(source, fr_operand(slice, 0)) &&
         fr_graph_rebuild(&b, slice, "slice", FR_VALUES(source),
                          FR_ATTRS({"starts", fr_sizes_attr(b.context, starts, rank)},
                                   {"steps", fr_get_attr(slice, "steps")}));
}

static bool flatten_concat(fr_arena *arena, MlirOperation concat) {
  int64_t axis = fr_get_int(concat, "axis");
  if (is_concat_along(only_user(concat), axis))
    return false;
  fr_value_list pending = {0}, parts = {0};
  fr_op_list absorbed = {0}; // users first; the first is `concat`
  FR_PUSH(arena, pending, fr_result(concat, 0));
  while (pending.count) {
    MlirValue value = pending.items[--pending.count];
    MlirOperation op = fr_definer(value);
    if (absorbed.count && !(is_concat_along(op, axis) && only_user(op).ptr)) {
      FR_PUSH(arena, parts, value);
      continue;
    }
    FR_PUSH(arena, absorbed, op);
    for (size_t i = fr_operand_count(op); i--;)
      FR_PUSH(arena, pending, fr_operand(op, i));
  }
  mlirOperationSetOperands(concat, (intptr_t)parts.count, parts.items);
  for (size_t i = 1; i < absorbed.count; i++)
    mlirOperationDestroy(absorbed.items[i]);
  return absorbed.count > 1;
}

// The update that only `update` builds on; null if there is none.
static MlirOperation update_before(MlirOperation update) {
  MlirOperation before = fr_producer(update, 0);
  return fr_op_is(before, "graph.update_slice") && only_user(before).ptr ? before
                                                                         : (MlirOperation){0};
}

// Whether the window of `high` begins where that of `low` ends along `axis`, and is the same along
// the other axes.
static bool adjoins(MlirOperation low, MlirOperation high, size_t axis) {
  fr_shape first = fr_shape_of(fr_operand(low, 1)), second = fr_shape_of(fr_operand(high, 1));
  for (size_t i = 0; i < first.rank; i++) {
    fr_size gap =
        fr_size_sub(fr_graph_size_at(high, "starts", i), fr_graph_size_at(low, "starts", i));
    if (fr_graph_int_at(low, "steps", i) != 1 || fr_graph_int_at(high, "steps", i) != 1 ||
        !fr_size_same(gap, i == axis ? first.sizes[i] : fr_size_of(0)) ||
        (i != axis && !fr_size_same(first.sizes[i], second.sizes[i])))
      return false;
  }
  return true;
}

// How many of `updates`, the latest first, lie side by side.
static size_t count_adjoining(const MlirOperation *updates, size_t count, size_t axis,
                              bool rising) {
  size_t found = 1;
  while (found < count && adjoins(updates[found - !rising], updates[found - rising], axis))
    found++;
  return found;
}

static void merge_updates(fr_arena *arena, const MlirOperation *updates, size_t count, size_t axis,
                          bool rising) {
  MlirValue *parts = FR_NEW(arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    parts[i] = fr_operand(updates[rising ? count - 1 - i : i], 1);
  fr_builder b = fr_builder_before(updates[0]);
  fr_graph_spec spec = {{parts, count},
                        .attrs = FR_ATTRS({"axis", fr_int_attr(b.context, (int64_t)axis)})};
  mlirOperationSetOperand(updates[0], 1, fr_result(fr_graph_build(&b, "concat", spec, NULL), 0));
  mlirOperationSetOperand(updates[0], 0, fr_operand(updates[count - 1], 0));
  fr_set_attr(updates[0], "starts", fr_get_attr(updates[rising ? count - 1 : 0], "starts"));
  for (size_t i = 1; i < count; i++)
    mlirOperationDestroy(updates[i]);
}

// Merges the first few of `updates`, if it can, and says how many it has dealt with.
static size_t merge_latest_updates(fr_arena *arena, const MlirOperation *updates, size_t count) {
  for (size_t axis = 0; axis < fr_graph_int_count(updates[0], "steps"); axis++)
    for (int rising = 0; rising < 2; rising++) {
      size_t found = count_adjoining(updates, count, axis, rising);
      if (found >= MIN_UPDATES) {
        merge_updates(arena, updates, found, axis, rising);
        return found;
      }
    }
  return 1;
}

static bool flatten_updates(fr_arena *arena, MlirOperation last) {
  MlirOperation next = only_user(last);
  if (fr_op_is(next, "graph.update_slice") && update_before(next).ptr == last.ptr)
    return false;
  fr_op_list chain = {0};
  for (MlirOperation op = last; op.ptr; op = update_before(op))
    FR_PUSH(arena, chain, op);
  bool changed = false;
  for (size_t i = 0, merged; i < chain.count; i += merged) {
    merged = merge_latest_updates(arena, chain.items + i, chain.count - i);
    changed |= merged > 1;
  }
  return changed;
}

static bool slice_the_parts(MlirOperation module) {
  fr_arena arena = {0};
  fr_op_list slices = fr_collect_ops(&arena, module, "graph.slice");
  bool changed = false;
  for (size_t i = 0; i < slices.count; i++)
    changed |= slice_the_part(slices.items[i]);
  fr_arena_release(&arena);
  return changed;
}

// Each rewrite erases only ops that come before its own.
static bool flatten_each(MlirOperation module, const char *name,
                         bool (*flatten)(fr_arena *arena, MlirOperation op)) {
  fr_arena arena = {0};
  fr_op_list ops = fr_collect_ops(&arena, module, name);
  bool changed = false;
  for (size_t i = 0; i < ops.count; i++)
    changed |= flatten(&arena, ops.items[i]);
  fr_arena_release(&arena);
  return changed;
}

static bool flatten_joins(MlirOperation module, const fr_options *options) {
  (void)options;
  bool needs_folding = slice_the_parts(module);
  // Merged rows may lie side by side in turn.
  while (flatten_each(module, "graph.update_slice", flatten_updates))
    needs_folding = true;
  if (needs_folding)
    fr_graph_fold.run(module, NULL);
  flatten_each(module, "graph.concat", flatten_concat);
  return true;
}

const fr_pass_def fr_graph_flatten_joins = {
    .flag = "graph-flatten-joins",
    .summary = "Make one concat of a growing concat, or of many updates side by side.",
    .depends = "graph",
    .run = flatten_joins,
};
