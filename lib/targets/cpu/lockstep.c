// Ops that need no other thread gather into stretches. A branch or a loop that holds a barrier or a
// shuffle runs once for the block, with a mask of the threads that take it, so threads may leave
// early or differ from warp to warp. What a later stretch needs waits in an array.
#include "lib/targets/cpu/lockstep.h"

#include <string.h>

static const MlirValue no_mask;

static fr_stretch *stretch(fr_lockstep *l) {
  if (l->open)
    return l->open;
  fr_stretch *s = l->open = FR_NEW(l->arena, fr_stretch, 1);
  MlirValue extents[3], counters[3];
  size_t rank = 0;
  for (size_t i = FR_BLOCKS_RANK; i-- > FR_THREAD_X;) {
    int64_t constant;
    if (fr_match_int(fr_operand(l->blocks, i), &constant) && constant == 1 && i != FR_THREAD_X)
      continue;
    counters[rank] = fr_argument(fr_body(l->blocks, 0), i);
    extents[rank++] = fr_operand(l->blocks, i);
  }
  s->b = fr_kernel_loop(&l->b, "kernel.parallel", rank, (fr_op_spec){.operands = {extents, rank}});
  s->loop = mlirBlockGetParentOperation(s->b.block);
  s->thread = fr_const_index(&s->b, 0);
  for (size_t i = 0; i < FR_BLOCKS_RANK; i++)
    fr_map_put(l->arena, &s->values, fr_argument(fr_body(l->blocks, 0), i).ptr, s->thread.ptr);
  for (size_t i = 0; i < rank; i++) {
    MlirValue counter = fr_argument(s->b.block, i);
    fr_map_put(l->arena, &s->values, counters[i].ptr, counter.ptr);
    s->thread = fr_index_add(&s->b, fr_index_mul(&s->b, s->thread, extents[i]), counter);
  }
  if (l->mask.ptr) {
    MlirType bit = mlirIntegerTypeGet(s->b.context, 1);
    fr_builder then = fr_if(&s->b, fr_kernel_load(&s->b, bit, l->mask, s->thread, no_mask)).then;
    s->b = fr_builder_before(fr_create(&then, "scf.yield", (fr_op_spec){0}));
  }
  return s;
}

static void end_stretch(fr_lockstep *l) { l->open = NULL; }

// Arrays with a value for each thread.

static int64_t lanes_of(MlirType type) {
  return mlirTypeIsAVector(type) ? mlirShapedTypeGetDimSize(type, 0) : 1;
}

static MlirType kept_type(MlirType type) {
  MlirType width = fr_width_of(type);
  return width.ptr ? fr_with_width(
                         type, mlirIntegerTypeGet(mlirTypeGetContext(type), fr_width_bits(width)))
                   : type;
}

static MlirValue new_array(fr_lockstep *l, MlirType type) {
  fr_dtype dtype = fr_dtype_of_type(fr_element_type(kept_type(type)));
  if (!dtype && !l->failed)
    l->failed = !fr_op_error(l->blocks, "on a CPU, a thread cannot keep its own %s past a barrier",
                             fr_type_text(type));
  MlirType array =
      fr_flat_buffer_type(l->top.context, dtype ? dtype : FR_BOOL, l->capacity * lanes_of(type));
  return fr_emit(&l->top, "kernel.scratch", array, FR_NO_VALUES);
}

static void keep(fr_builder *b, MlirValue value, MlirValue array, MlirValue thread) {
  MlirValue offset = fr_index_scale(b, thread, lanes_of(fr_type(value)));
  fr_kernel_store(b, fr_rebind(b, value, kept_type(fr_type(value))), array, offset, no_mask);
}

static MlirValue fetch(fr_builder *b, MlirType type, MlirValue array, MlirValue thread) {
  MlirValue offset = fr_index_scale(b, thread, lanes_of(type));
  return fr_rebind(b, fr_kernel_load(b, kept_type(type), array, offset, no_mask), type);
}

static MlirValue home_of(fr_lockstep *l, MlirValue original) {
  MlirValue home = {fr_map_get(&l->homes, original.ptr)};
  if (home.ptr)
    return home;
  home = new_array(l, fr_type(original));
  fr_map_put(l->arena, &l->homes, original.ptr, home.ptr);
  const fr_stretch *maker = fr_map_get(&l->made, original.ptr);
  if (maker) {
    MlirValue value = fr_mapped(&maker->values, original);
    fr_builder b = fr_builder_after(fr_definer(value));
    keep(&b, value, home, maker->thread);
  }
  return home;
}

static void share_home(fr_lockstep *l, MlirValue original, MlirValue with) {
  fr_map_put(l->arena, &l->homes, original.ptr, home_of(l, with).ptr);
}

// Values and plain ops.

static bool is_uniform(const fr_lockstep *l, MlirValue original) {
  return !fr_is_defined_inside(original, l->blocks) || fr_map_get(&l->uniform, original.ptr);
}

static void copy_to_stretch(fr_lockstep *l, MlirOperation op);

static MlirValue value_of(fr_lockstep *l, MlirValue original) {
  fr_stretch *s = stretch(l);
  if (fr_map_get(&s->values, original.ptr))
    return fr_mapped(&s->values, original);
  if (fr_map_get(&l->repeated, original.ptr)) {
    copy_to_stretch(l, fr_definer(original));
    return fr_mapped(&s->values, original);
  }
  MlirValue value = is_uniform(l, original)
                        ? fr_mapped(&l->uniform, original)
                        : fetch(&s->b, fr_type(original), home_of(l, original), s->thread);
  fr_map_put(l->arena, &s->values, original.ptr, value.ptr);
  return value;
}

static void copy_to_stretch(fr_lockstep *l, MlirOperation op) {
  fr_op_list ops = fr_collect_ops(l->arena, op, NULL);
  FR_PUSH(l->arena, ops, op);
  for (size_t i = 0; i < ops.count; i++)
    for (size_t j = 0; j < fr_operand_count(ops.items[i]); j++)
      if (!fr_is_defined_inside(fr_operand(ops.items[i], j), op))
        value_of(l, fr_operand(ops.items[i], j));
  fr_stretch *s = stretch(l);
  fr_clone_mapped(&s->b, l->arena, &s->values, op);
}

static bool only_computes(MlirOperation op) {
  const char *name = fr_op_name(op);
  const fr_op_def *def = fr_op_def_of(op);
  return def ? def->traits & (FR_PURE | FR_MAY_FAIL)
             : strncmp(name, "arith.", 6) == 0 || strncmp(name, "math.", 5) == 0;
}

static void emit_plain(fr_lockstep *l, MlirOperation op) {
  bool once = only_computes(op), again = once && fr_result_count(op) == 1;
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    MlirValue operand = fr_operand(op, i);
    once &= is_uniform(l, operand);
    again &= is_uniform(l, operand) || fr_map_get(&l->repeated, operand.ptr) ||
             fr_owner_of(operand).ptr == l->blocks.ptr;
  }
  if (once) {
    fr_builder b = l->open ? fr_builder_before(l->open->loop) : l->b;
    fr_clone_mapped(&b, l->arena, &l->uniform, op);
  } else if (again && !mlirTypeIsAFloat(fr_type(fr_result(op, 0)))) {
    // An index that is computed from the counters stays a plain step from lane to lane.
    fr_map_put(l->arena, &l->repeated, fr_result(op, 0).ptr, op.ptr);
  } else {
    copy_to_stretch(l, op);
    for (size_t i = 0; i < fr_result_count(op); i++)
      fr_map_put(l->arena, &l->made, fr_result(op, i).ptr, l->open);
  }
}

// Each thread gives the operands of `op`, from `first` on, to the values that `target` names.
static void pass_on(fr_lockstep *l, MlirOperation op, size_t first, MlirOperation results_of,
                    MlirBlock arguments_of) {
  size_t count = fr_operand_count(op) - first;
  MlirValue *values = FR_NEW(l->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    values[i] = value_of(l, fr_operand(op, first + i));
  for (size_t i = 0; i < count; i++) {
    MlirValue target = results_of.ptr ? fr_result(results_of, i) : fr_argument(arguments_of, i);
    keep(&l->open->b, values[i], home_of(l, target), l->open->thread);
  }
}

static void pass_to_results(fr_lockstep *l, MlirOperation op, size_t first, MlirOperation owner) {
  pass_on(l, op, first, owner, (MlirBlock){0});
}

static void pass_to_arguments(fr_lockstep *l, MlirOperation op, MlirBlock block) {
  pass_on(l, op, 0, (MlirOperation){0}, block);
}

// Masks.

static MlirValue bit(fr_builder *b, bool value) {
  return fr_const_int(b, mlirIntegerTypeGet(b->context, 1), value);
}

// The threads that are here and, unless it is null, for which `condition` is `truth`.
static MlirValue new_mask(fr_lockstep *l, MlirValue condition, bool truth) {
  MlirValue outer = l->mask, mask = new_array(l, mlirIntegerTypeGet(l->b.context, 1));
  if (outer.ptr) {
    end_stretch(l);
    l->mask = no_mask;
    fr_stretch *all = stretch(l);
    keep(&all->b, bit(&all->b, false), mask, all->thread);
    end_stretch(l);
    l->mask = outer;
  }
  fr_stretch *s = stretch(l);
  MlirValue holds = condition.ptr ? value_of(l, condition) : bit(&s->b, true);
  keep(&s->b, truth ? holds : fr_binary(&s->b, "arith.xori", holds, bit(&s->b, true)), mask,
       s->thread);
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
  MlirValue is_here = fetch(&b, mlirIntegerTypeGet(b.context, 1), mask, fr_argument(b.block, 0));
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
    if (is_uniform(l, condition)) {
      is_taken = fr_cmpi(&l->b, FR_EQ, fr_mapped(&l->uniform, condition), bit(&l->b, !arm));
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
  MlirValue goes_on = value_of(l, fr_operand(condition, 0));
  pass_to_results(l, condition, 1, op);
  keep(&l->open->b, goes_on, mask, l->open->thread);
  fr_create(&l->b, "scf.condition", (fr_op_spec){.operands = FR_VALUES(has_threads(l, mask))});

  move_to(l, (place){fr_builder_in_new_block(&l->b, loop, 1, FR_NO_TYPES), mask});
  fr_run_in_lockstep(l, after);
  pass_to_arguments(l, mlirBlockGetTerminator(after), before);
  leave_for(l, outer);
}

// A loop whose bounds differ from thread to thread: the mask drops each thread at its end.
static void emit_ragged_for(fr_lockstep *l, MlirOperation op) {
  MlirBlock body = fr_body(op, 0);
  MlirValue counter = fr_argument(body, 0), first = value_of(l, fr_operand(op, 0));
  keep(&l->open->b, first, home_of(l, counter), l->open->thread);
  MlirValue mask = new_mask(l, no_mask, true);
  MlirOperation loop = fr_create(&l->b, "scf.while", (fr_op_spec){.regions = 2});

  place outer = move_to(l, (place){fr_builder_in_new_block(&l->b, loop, 0, FR_NO_TYPES), mask});
  MlirValue now = value_of(l, counter), end = value_of(l, fr_operand(op, 1));
  fr_int_predicate below = fr_get_attr(op, "unsignedCmp").ptr ? FR_ULT : FR_SLT;
  keep(&l->open->b, fr_cmpi(&l->open->b, below, now, end), mask, l->open->thread);
  fr_create(&l->b, "scf.condition", (fr_op_spec){.operands = FR_VALUES(has_threads(l, mask))});

  move_to(l, (place){fr_builder_in_new_block(&l->b, loop, 1, FR_NO_TYPES), mask});
  fr_run_in_lockstep(l, body);
  now = value_of(l, counter);
  MlirValue step = value_of(l, fr_operand(op, 2));
  pass_to_results(l, mlirBlockGetTerminator(body), 0, op);
  keep(&l->open->b, fr_binary(&l->open->b, "arith.addi", now, step), home_of(l, counter),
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
    if (!is_uniform(l, fr_operand(op, i)) || fr_get_attr(op, "unsignedCmp").ptr) {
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

// A lane that has no source keeps its own value.
static void emit_shuffle(fr_lockstep *l, MlirOperation op) {
  MlirType type = fr_type(fr_result(op, 0));
  MlirValue all = new_array(l, type), own = value_of(l, fr_operand(op, 0));
  keep(&l->open->b, own, all, l->open->thread);
  end_stretch(l);

  fr_stretch *s = stretch(l);
  fr_builder *b = &s->b;
  MlirValue offset = fr_to_index(b, value_of(l, fr_operand(op, 1)));
  MlirValue width = fr_to_index(b, value_of(l, fr_operand(op, 2)));
  MlirValue lane = fr_index_rem(b, s->thread, fr_const_index(b, FR_SHUFFLE_LANES));
  MlirValue source = source_lane(b, op, lane, offset);
  MlirValue other = fr_index_add(b, fr_index_sub(b, s->thread, lane), source);
  MlirValue in_warp = fr_cmpi(b, FR_ULT, source, width);
  MlirValue in_block = fr_cmpi(b, FR_ULT, other, l->thread_count);
  MlirValue exists = fr_binary(b, "arith.andi", in_warp, in_block);
  MlirValue results[] = {fetch(b, type, all, fr_select(b, exists, other, s->thread)), exists};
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
      emit_plain(l, op);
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
