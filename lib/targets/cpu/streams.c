// Hints about memory, added to the tasks of a grid once they are emitted.
#include "lib/targets/cpu/schedule.h"
#include "lib/targets/llvm/passes.h"

enum {
  // An output as large as a last-level cache would be gone from it before anything read it.
  STREAMED_BYTES = 32 << 20,
  SHORTEST_STREAMED_RUN = 1024, // elements; a line that is written in two ways is slow
  BUSY_LOOP = 16,               // cycles for each vector, which leave time to fetch
};

static int64_t element_size(const fr_access *access) {
  return (int64_t)fr_dtype_size(fr_layout_of(fr_type(access->buffer)).dtype);
}

// 0 unless `op` accesses a whole vector of consecutive elements of one of the kernel's parameters.
static int64_t plain_lanes(MlirOperation op, fr_access *access) {
  if (!fr_match_access(op, access) || fr_op_is(op, "kernel.prefetch") || access->mask.ptr ||
      mlirTypeIsAVector(fr_type(access->offset)) ||
      fr_definer(fr_buffer_source(access->buffer)).ptr)
    return 0;
  MlirType type = fr_type(access->stored.ptr ? access->stored : fr_result(op, 0));
  return mlirTypeIsAVector(type) ? mlirShapedTypeGetDimSize(type, 0) : 0;
}

static bool is_read(MlirValue buffer) {
  FR_FOR_EACH_USE(use, buffer) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (fr_is_alias(user) ? is_read(fr_result(user, 0)) : fr_op_is(user, "kernel.load"))
      return true;
  }
  return false;
}

// Null if it is known to hold, and *may_hold is false if it is known not to.
static MlirValue at_least(fr_builder *b, MlirValue count, int64_t least, bool *may_hold) {
  int64_t constant;
  if (fr_match_int(count, &constant)) {
    *may_hold &= constant >= least;
    return (MlirValue){0};
  }
  // As an index, `least` might be all that keeps the kernel's indices wide.
  MlirValue wide = fr_as_i64(b, count);
  return fr_cmpi(b, FR_SGE, wide, fr_const_int(b, fr_type(wide), least));
}

void fr_stream_large_outputs(fr_emitter *e, MlirOperation grid, MlirValue rows, MlirValue run) {
  fr_op_list stores = fr_collect_ops(e->arena, grid, "kernel.store");
  for (size_t i = 0; i < stores.count; i++) {
    MlirOperation store = stores.items[i];
    fr_access access;
    int64_t lanes = plain_lanes(store, &access);
    if (lanes * element_size(&access) < (int64_t)e->cpu->vector_bytes ||
        is_read(fr_buffer_source(access.buffer)))
      continue;
    fr_builder b = fr_builder_before(grid);
    bool may_stream = true;
    MlirValue is_long = at_least(&b, run, SHORTEST_STREAMED_RUN, &may_stream);
    MlirValue is_large = at_least(&b, fr_index_mul(&b, rows, run),
                                  STREAMED_BYTES / element_size(&access), &may_stream);
    if (!may_stream)
      continue;
    MlirValue streams = fr_both(&b, is_long, is_large);
    if (streams.ptr) {
      b = fr_builder_before(store);
      fr_branch branch = fr_if_else(&b, streams, FR_NO_TYPES);
      fr_clone_mapped(&branch.otherwise, e->arena, &(fr_map){0}, store);
      fr_yield(&branch.otherwise, FR_NO_VALUES);
      mlirOperationRemoveFromParent(store);
      mlirBlockAppendOwnedOperation(branch.then.block, store);
      fr_yield(&branch.then, FR_NO_VALUES);
    }
    fr_set_attr(store, FR_ATTR_STREAMING, mlirUnitAttrGet(b.context));
  }
}

// The loop itself, unless it takes a long sum in stretches: then the one that steps through each.
static MlirOperation stepping_loop(MlirOperation loop) {
  MlirValue counter = fr_argument(fr_body(loop, 0), 0);
  FR_FOR_EACH_OP(op, fr_body(loop, 0)) {
    if (fr_op_is(op, "scf.for") && fr_operand(op, 0).ptr == counter.ptr)
      return op;
  }
  return loop;
}

static void prefetch_one_row_on(fr_emitter *e, MlirOperation loop) {
  fr_builder b = fr_builder_before(loop);
  MlirValue length = fr_index_sub(&b, fr_operand(loop, 1), fr_operand(loop, 0));
  loop = stepping_loop(loop);
  FR_FOR_EACH_OP(op, fr_body(loop, 0)) {
    fr_access access;
    int64_t lanes = plain_lanes(op, &access);
    if (!lanes || !fr_is_defined_inside(access.offset, loop) ||
        fr_without_rebinds(access.offset).ptr == fr_argument(fr_body(loop, 0), 0).ptr)
      continue;
    fr_buffer_layout layout = fr_layout_of(fr_type(access.buffer));
    int64_t count = fr_static_count(&layout), size = element_size(&access);
    b = fr_builder_before(op);
    for (int64_t at = 0; at < lanes && (count == FR_DYNAMIC || count * size > e->cpu->l2_bytes);
         at += FR_CACHE_LINE / size) {
      MlirValue ahead = fr_index_add(&b, length, fr_const_index(&b, at));
      fr_prefetch(&b, access.buffer, fr_index_add(&b, access.offset, ahead), false);
    }
  }
}

// As the end of a row is, after its whole vectors.
static bool is_masked(MlirOperation loop) {
  FR_FOR_EACH_OP(op, fr_body(loop, 0)) {
    fr_access access;
    if (plain_lanes(op, &access))
      return false;
  }
  return true;
}

void fr_prefetch_next_rows(fr_emitter *e, MlirOperation grid) {
  MlirOperation busiest = {0};
  double most = BUSY_LOOP;
  size_t loops = 0;
  FR_FOR_EACH_OP(op, fr_body(grid, 0)) {
    if (!fr_op_is(op, "scf.for") || !mlirTypeIsAIndex(fr_type(fr_operand(op, 0))))
      continue;
    loops++;
    MlirOperation steps = stepping_loop(op);
    double cycles = fr_estimate_body(e->arena, e->cpu, steps, (MlirValue){0}).cycles;
    if (cycles > most && !is_masked(steps)) {
      most = cycles;
      busiest = op;
    }
  }
  if (busiest.ptr && loops > 1)
    prefetch_one_row_on(e, busiest);
}
