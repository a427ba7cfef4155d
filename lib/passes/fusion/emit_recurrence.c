// The kernel of a whole scan:
//
//   parallel (rows) { scratch for the locals; load the carries; ordered (steps) { stages }; store }
#include "dialects/graph/control.h"
#include "lib/passes/fusion/recurrence.h"

static bool emit_stages(fr_kernel_writer *w, const fr_recurrence *r, MlirBlock row, fr_builder *b,
                        size_t first, size_t end) {
  for (size_t i = first; i < end; i++) {
    const fr_stage *stage = &r->stages.items[i];
    for (size_t axis = 0; axis < r->rank; axis++)
      if (stage->rows[axis])
        stage->rows[axis]->value = fr_argument(row, axis);
    if (!fr_merge_loops(w->host->plan, stage->group))
      return false;
    b->loc = mlirOperationGetLocation(stage->group->destination->op);
    fr_emit_group_in(w, b, stage->group, stage->group->destination->round.storage->flat);
  }
  return true;
}

// Meanwhile each local's scratch passes for a value of the host that is a parameter already.
static MlirValue *swap_in_scratch(fr_kernel_writer *w, const fr_recurrence *r, fr_builder *b) {
  fr_arena *arena = w->host->plan->arena;
  MlirValue *memory = FR_NEW(arena, MlirValue, r->locals.count);
  for (size_t i = 0; i < r->locals.count; i++) {
    fr_storage *storage = r->locals.items[i]->storage;
    MlirType type =
        fr_flat_buffer_type(b->context, storage->first->shape.dtype, r->locals.items[i]->count);
    memory[i] = storage->flat;
    storage->flat = fr_emit(b, "kernel.scratch", type, FR_NO_VALUES);
    fr_map_put(arena, &w->parameters, storage->flat.ptr, storage->flat.ptr);
  }
  return memory;
}

static MlirValue first_written(const fr_recurrence *r) {
  for (size_t i = 0; i < r->stages.count; i++) {
    const fr_storage *storage = r->stages.items[i].group->destination->round.storage;
    if (!fr_local_of(r, storage))
      return storage->flat;
  }
  return (MlirValue){0};
}

bool fr_emit_recurrence(fr_host *host, const fr_recurrence *r) {
  MlirValue destination = first_written(r), extents[FR_MAX_RANK];
  if (!destination.ptr)
    return true;
  fr_kernel_writer w = fr_begin_kernel(host, "scan", destination);
  for (size_t i = 0; i < r->rank; i++)
    extents[i] = fr_emit_index(&w, NULL, r->extents[i]);
  MlirValue length = fr_emit_index(&w, NULL, fr_scan_length(r->control->start->op));
  fr_builder row = fr_kernel_loop(&w.top, "kernel.parallel", r->rank,
                                  (fr_op_spec){.operands = {extents, r->rank}});
  w.top.before = mlirBlockGetParentOperation(row.block);
  MlirValue *memory = swap_in_scratch(&w, r, &row);
  if (!emit_stages(&w, r, row.block, &row, 0, r->first_in_step))
    return false;

  fr_builder step =
      fr_kernel_loop(&row, "kernel.ordered", 1, (fr_op_spec){.operands = FR_VALUES(length)});
  w.step = (fr_variable){.index = r->control->step, .value = fr_argument(step.block, 0)};
  if (!emit_stages(&w, r, row.block, &step, r->first_in_step, r->end_of_step) ||
      !emit_stages(&w, r, row.block, &row, r->end_of_step, r->stages.count))
    return false;
  for (size_t i = 0; i < r->locals.count; i++)
    r->locals.items[i]->storage->flat = memory[i];
  fr_launch_kernel(&w);
  return true;
}
