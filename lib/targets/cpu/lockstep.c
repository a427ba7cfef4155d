// A barrier or a shuffle ends a stretch. A branch or a loop that holds one runs once for the block,
// with a mask of the threads that take it, so threads may leave early or differ from warp to warp.
#include "lib/targets/cpu/lockstep.h"

#include <string.h>

static const MlirValue no_mask;

static void end_stretch(fr_lockstep *l) { l->open = NULL; }

static void share_home(fr_lockstep *l, MlirValue original, MlirValue with) {
  fr_map_put(l->arena, &l->homes, original.ptr, fr_home_of(l, with).ptr);
}

// Each thread gives the operands of `op`, from `first` on, to the values that `target` names.
static void pass_on(fr_lockstep *l, MlirOperation op, size_t first, MlirOperation results_of,
                    MlirBlock arguments_of) {
  size_t count = fr_operand_count(op) - first;
  MlirValue *values = FR_NEW(l->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    values[i] = fr_value_in_stretch(l, fr_operand(op, first + i));
  for (size_t i = 0; i < count; i++) {
    MlirValue target = results_of.ptr ? fr_result(results_of, i) : fr_argument(arguments_of, i);
    fr_keep(&l->open->b, values[i], fr_home_of(l, target), l->open->thread);
  }
}

static void pass_to_results(fr_lockstep *l, MlirOperation op, size_t first, MlirOperation owner) {
  pass_on(l, op, first, owner, (MlirBlock){0});
}

static void pass_to_arguments(fr_lockstep *l, MlirOperation op, MlirBlock block) {
  pass_on(l, op, 0, (MlirOperation){0}, block);
}

// Masks.

// The threads that are here and, unless it is null, for which `condition` is `truth`.
static MlirValue new_mask(fr_lockstep *l, MlirValue condition, bool truth) {
  MlirValue outer = l->mask, mask = fr_thread_array(l, mlirIntegerTypeGet(l->b.context, 1));
  if (outer.ptr) {
    end_stretch(l);
    l->mask = no_mask;
    fr_stretch *all = fr_open_stretch(l);
    fr_keep(&all->b, fr_const_bool(&all->b, false), mask, all->thread);
    end_stretch(l);
    l->mask = outer;
  }
  fr_stretch *s = fr_open_stretch(l);
  MlirValue holds = condition.ptr ? fr_value_in_stretch(l, condition) : fr_const_bool(&s->b, true);
  fr_keep(&s->b, truth ? holds : fr_binary(&s->b, "arith.xori", holds, fr_const_bool(&s->b, true)),
          mask, s->thread);
  return mask;
}

static MlirValue has_threads(fr_lockstep *l, MlirValue mask) {
  end_stretch(l);
  MlirType i32 = mlirIntegerTypeGet(l->b.context, 32);
  fr_builder b = fr_kernel_loop(
      &l->b, "kernel.reduce", 1,
      (fr_op_spec){.operands = FR_VALUES(l->thread_count),
                   .results = FR_TYPES(i32),
                   .attrs = FR_ATTRS({"kind", fr_string_attr(l->b.context, "add")})});
  MlirValue is_here = fr_fetch(&b, mlirIntegerTypeGet(b.context, 1), mask, fr_argument(b.block, 0));
  MlirValue one = fr_emit(&b, "arith.extui", i32, FR_VALUES(is_here));
  fr_create(&b, "kernel.yield", (fr_op_spec){.operands = FR_VALUES(one)});
  MlirValue count = fr_result(mlirBlockGetParentOperation(b.block), 0);
  return fr_cmpi(&l->b, FR_NE, count, fr_const_int(&l->b, i32, 0));
}

// Control flow.

typedef struct place {
  fr_builder b;
  MlirValue mask;
} place;

// Gives the place to go back to.
static place move_to(fr_lockstep *l, place next) {
  place before = {l->b, l->mask};
  end_stretch(l);
  l->b = next.b;
  l->mask = next.mask;
  return before;
}

static void leave_for(fr_lockstep *l, place outer) {
  fr_yield(&l->b, FR_NO_VALUES);
  move_to(l, outer);
}

static void emit_if(fr_lockstep *l, MlirOperation op) {
  MlirValue condition = fr_operand(op, 0);
  for (size_t arm = 0; arm < 2 && fr_body(op, arm).ptr; arm++) {
    MlirValue mask = l->mask, is_taken;
    if (fr_is_uniform_in_block(l, condition)) {
      is_taken =
          fr_cmpi(&l->b, FR_EQ, fr_mapped(&l->uniform, condition), fr_const_bool(&l->b, !arm));
    } else {
      mask = new_mask(l, condition, !arm);
      is_taken = has_threads(l, mask);
    }
    place outer = move_to(l, (place){fr_if(&l->b, is_taken).then, mask});
    fr_run_in_lockstep(l, fr_body(op, arm));
    pass_to_results(l, mlirBlockGetTerminator(fr_body(op, arm)), 0, op);
    leave_for(l, outer);
  }
}

static void emit_while(fr_lockstep *l, MlirOperation op) {
  MlirBlock before = fr_body(op, 0), after = fr_body(op, 1);
  MlirOperation condition = mlirBlockGetTerminator(before);
  for (size_t i = 0; i < fr_result_count(op); i++)
    share_home(l, fr_argument(after, i), fr_result(op, i));
  pass_to_arguments(l, op, before);
  MlirValue mask = new_mask(l, no_mask, true);
  MlirOperation loop = fr_create(&l->b, "scf.while", (fr_op_spec){.regions = 2});

  place outer = move_to(l, (place){fr_builder_in_new_block(&l->b, loop, 0, FR_NO_TYPES), mask});
  fr_run_in_lockstep(l, before);
  MlirValue goes_on = fr_value_in_stretch(l, fr_operand(condition, 0));
  pass_to_results(l, condition, 1, op);
  fr_keep(&l->open->b, goes_on, mask, l->open->thread);
  fr_create(&l->b, "scf.condition", (fr_op_spec){.operands = FR_VALUES(has_threads(l, mask))});

  move_to(l, (place){fr_builder_in_new_block(&l->b, loop, 1, FR_NO_TYPES), mask});
  fr_run_in_lockstep(l, after);
  pass_to_arguments(l, mlirBlockGetTerminator(after), before);
  leave_for(l, outer);
}

// A loop whose bounds differ from thread to thread: the mask drops each thread at its end.
static void emit_ragged_for(fr_lockstep *l, MlirOperation op) {
  MlirBlock body = fr_body(op, 0);
  MlirValue counter = fr_argument(body, 0), first = fr_value_in_stretch(l, fr_operand(op, 0));
  fr_keep(&l->open->b, first, fr_home_of(l, counter), l->open->thread);
  MlirValue mask = new_mask(l, no_mask, true);
  MlirOperation loop = fr_create(&l->b, "scf.while", (fr_op_spec){.regions = 2});

  place outer = move_to(l, (place){fr_builder_in_new_block(&l->b, loop, 0, FR_NO_TYPES), mask});
  MlirValue now = fr_value_in_stretch(l, counter), end = fr_value_in_stretch(l, fr_operand(op, 1));
  fr_int_predicate below = fr_get_attr(op, "unsignedCmp").ptr ? FR_ULT : FR_SLT;
  fr_keep(&l->open->b, fr_cmpi(&l->open->b, below, now, end), mask, l->open->thread);
  fr_create(&l->b, "scf.condition", (fr_op_spec){.operands = FR_VALUES(has_threads(l, mask))});

  move_to(l, (place){fr_builder_in_new_block(&l->b, loop, 1, FR_NO_TYPES), mask});
  fr_run_in_lockstep(l, body);
  now = fr_value_in_stretch(l, counter);
  MlirValue step = fr_value_in_stretch(l, fr_operand(op, 2));
  pass_to_results(l, mlirBlockGetTerminator(body), 0, op);
  fr_keep(&l->open->b, fr_binary(&l->open->b, "arith.addi", now, step), fr_home_of(l, counter),
          l->open->thread);
  leave_for(l, outer);
}

static void emit_for(fr_lockstep *l, MlirOperation op) {
  MlirBlock body = fr_body(op, 0);
  for (size_t i = 0; i < fr_result_count(op); i++)
    share_home(l, fr_argument(body, i + 1), fr_result(op, i));
  pass_to_results(l, op, 3, op);
  MlirValue bounds[3];
  for (size_t i = 0; i < 3; i++) {
    if (!fr_is_uniform_in_block(l, fr_operand(op, i)) || fr_get_attr(op, "unsignedCmp").ptr) {
      emit_ragged_for(l, op);
      return;
    }
    bounds[i] = fr_mapped(&l->uniform, fr_operand(op, i));
  }
  fr_loop loop = fr_for(&l->b, bounds[0], bounds[1], bounds[2], FR_NO_VALUES);
  fr_map_put(l->arena, &l->uniform, fr_argument(body, 0).ptr, loop.index.ptr);
  place outer = move_to(l, (place){loop.body, l->mask});
  fr_run_in_lockstep(l, body);
  pass_to_results(l, mlirBlockGetTerminator(body), 0, op);
  leave_for(l, outer);
}

static MlirValue source_lane(fr_builder *b, MlirOperation shuffle, MlirValue lane,
                             MlirValue offset) {
  const char *mode = fr_attr_text(fr_get_attr(shuffle, "mode"));
  if (strstr(mode, "idx"))
    return offset;
  return fr_binary(b,
                   strstr(mode, "xor")  ? "arith.xori"
                   : strstr(mode, "up") ? "arith.subi"
                                        : "arith.addi",
                   lane, offset);
}

static bool is_defined_before(MlirValue value, MlirOperation op) {
  MlirOperation definer = fr_definer(value);
  return !definer.ptr || mlirOperationGetBlock(definer).ptr != mlirOperationGetBlock(op).ptr ||
         mlirOperationIsBeforeInBlock(definer, op);
}

// Shuffles in a row, as of a vector's lanes, wait for the other threads only once.
static void publish_from(fr_lockstep *l, MlirOperation first) {
  for (MlirOperation op = first; op.ptr; op = mlirOperationGetNextInBlock(op)) {
    if (fr_only_computes(op))
      continue;
    if (!fr_op_is(op, "gpu.shuffle") || !is_defined_before(fr_operand(op, 0), first))
      break;
    MlirValue own = fr_value_in_stretch(l, fr_operand(op, 0)),
              all = fr_thread_array(l, fr_type(own));
    fr_keep(&l->open->b, own, all, l->open->thread);
    fr_map_put(l->arena, &l->homes, op.ptr, all.ptr);
  }
  end_stretch(l);
}

// A lane that has no source keeps its own value.
static void emit_shuffle(fr_lockstep *l, MlirOperation op) {
  if (!fr_map_get(&l->homes, op.ptr))
    publish_from(l, op);
  MlirType type = fr_type(fr_result(op, 0));
  MlirValue all = {fr_map_get(&l->homes, op.ptr)};
  fr_stretch *s = fr_open_stretch(l);
  fr_builder *b = &s->b;
  MlirValue offset = fr_to_index(b, fr_value_in_stretch(l, fr_operand(op, 1)));
  MlirValue width = fr_to_index(b, fr_value_in_stretch(l, fr_operand(op, 2)));
  MlirValue lane = fr_index_rem(b, s->thread, fr_const_index(b, FR_SHUFFLE_LANES));
  MlirValue source = source_lane(b, op, lane, offset);
  MlirValue other = fr_index_add(b, fr_index_sub(b, s->thread, lane), source);
  MlirValue in_warp = fr_cmpi(b, FR_ULT, source, width);
  MlirValue in_block = fr_cmpi(b, FR_ULT, other, l->thread_count);
  MlirValue exists = fr_binary(b, "arith.andi", in_warp, in_block);
  MlirValue results[] = {fr_fetch(b, type, all, fr_select(b, exists, other, s->thread)), exists};
  for (size_t i = 0; i < 2; i++) {
    fr_map_put(l->arena, &s->values, fr_result(op, i).ptr, results[i].ptr);
    fr_map_put(l->arena, &l->made, fr_result(op, i).ptr, s);
  }
}

static bool needs_other_threads(fr_arena *arena, MlirOperation op) {
  return fr_collect_ops(arena, op, "gpu.barrier").count ||
         fr_collect_ops(arena, op, "gpu.shuffle").count;
}

bool fr_run_in_lockstep(fr_lockstep *l, MlirBlock block) {
  MlirOperation terminator = mlirBlockGetTerminator(block);
  FR_FOR_EACH_OP(op, block) {
    if (op.ptr == terminator.ptr)
      break;
    if (fr_op_is(op, "gpu.barrier"))
      end_stretch(l);
    else if (fr_op_is(op, "gpu.shuffle"))
      emit_shuffle(l, op);
    else if (!needs_other_threads(l->arena, op))
      fr_emit_in_stretch(l, op);
    else if (fr_op_is(op, "scf.if"))
      emit_if(l, op);
    else if (fr_op_is(op, "scf.for"))
      emit_for(l, op);
    else if (fr_op_is(op, "scf.while"))
      emit_while(l, op);
    else if (!l->failed)
      l->failed = !fr_op_error(op, "cannot hold a barrier or a shuffle: use scf.if, for or while");
  }
  return !l->failed;
}
