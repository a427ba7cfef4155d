// Ops that need no other thread gather into a loop over the threads. What a later such stretch
// needs is computed once for the block, computed again, or kept in an array.
#include "lib/targets/cpu/lockstep.h"

#include <string.h>

static const MlirValue no_mask;

fr_stretch *fr_open_stretch(fr_lockstep *l) {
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

MlirValue fr_thread_array(fr_lockstep *l, MlirType type) {
  fr_dtype dtype = fr_dtype_of_type(fr_element_type(kept_type(type)));
  if (!dtype && !l->failed)
    l->failed = !fr_op_error(l->blocks, "on a CPU, a thread cannot keep its own %s past a barrier",
                             fr_type_text(type));
  MlirType array =
      fr_flat_buffer_type(l->top.context, dtype ? dtype : FR_BOOL, l->capacity * lanes_of(type));
  return fr_emit(&l->top, "kernel.scratch", array, FR_NO_VALUES);
}

void fr_keep(fr_builder *b, MlirValue value, MlirValue array, MlirValue thread) {
  MlirValue offset = fr_index_scale(b, thread, lanes_of(fr_type(value)));
  fr_kernel_store(b, fr_rebind(b, value, kept_type(fr_type(value))), array, offset, no_mask);
}

MlirValue fr_fetch(fr_builder *b, MlirType type, MlirValue array, MlirValue thread) {
  MlirValue offset = fr_index_scale(b, thread, lanes_of(type));
  return fr_rebind(b, fr_kernel_load(b, kept_type(type), array, offset, no_mask), type);
}

MlirValue fr_home_of(fr_lockstep *l, MlirValue original) {
  MlirValue home = {fr_map_get(&l->homes, original.ptr)};
  if (home.ptr)
    return home;
  home = fr_thread_array(l, fr_type(original));
  fr_map_put(l->arena, &l->homes, original.ptr, home.ptr);
  const fr_stretch *maker = fr_map_get(&l->made, original.ptr);
  if (maker) {
    MlirValue value = fr_mapped(&maker->values, original);
    fr_builder b = fr_builder_after(fr_definer(value));
    fr_keep(&b, value, home, maker->thread);
  }
  return home;
}

// Values and plain ops.

bool fr_is_uniform_in_block(const fr_lockstep *l, MlirValue original) {
  return !fr_is_defined_inside(original, l->blocks) || fr_map_get(&l->uniform, original.ptr);
}

static void copy_to_stretch(fr_lockstep *l, MlirOperation op);

MlirValue fr_value_in_stretch(fr_lockstep *l, MlirValue original) {
  fr_stretch *s = fr_open_stretch(l);
  if (fr_map_get(&s->values, original.ptr))
    return fr_mapped(&s->values, original);
  if (fr_map_get(&l->repeated, original.ptr)) {
    copy_to_stretch(l, fr_definer(original));
    return fr_mapped(&s->values, original);
  }
  MlirValue value = fr_is_uniform_in_block(l, original)
                        ? fr_mapped(&l->uniform, original)
                        : fr_fetch(&s->b, fr_type(original), fr_home_of(l, original), s->thread);
  fr_map_put(l->arena, &s->values, original.ptr, value.ptr);
  return value;
}

static void copy_to_stretch(fr_lockstep *l, MlirOperation op) {
  fr_op_list ops = fr_collect_ops(l->arena, op, NULL);
  FR_PUSH(l->arena, ops, op);
  for (size_t i = 0; i < ops.count; i++)
    for (size_t j = 0; j < fr_operand_count(ops.items[i]); j++)
      if (!fr_is_defined_inside(fr_operand(ops.items[i], j), op))
        fr_value_in_stretch(l, fr_operand(ops.items[i], j));
  fr_stretch *s = fr_open_stretch(l);
  fr_clone_mapped(&s->b, l->arena, &s->values, op);
}

bool fr_only_computes(MlirOperation op) {
  const char *name = fr_op_name(op);
  const fr_op_def *def = fr_op_def_of(op);
  return def ? def->traits & (FR_PURE | FR_MAY_FAIL)
             : strncmp(name, "arith.", 6) == 0 || strncmp(name, "math.", 5) == 0;
}

void fr_emit_in_stretch(fr_lockstep *l, MlirOperation op) {
  bool once = fr_only_computes(op), again = once && fr_result_count(op) == 1;
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    MlirValue operand = fr_operand(op, i);
    once &= fr_is_uniform_in_block(l, operand);
    again &= fr_is_uniform_in_block(l, operand) || fr_map_get(&l->repeated, operand.ptr) ||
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
