// A few long rows would leave most of a GPU idle, so several blocks share each. Blocks cannot wait
// for each other: each reduction is a launch that leaves a partial result for every block, and the
// teams of the later launches merge those, each in the same order.
#include "lib/targets/gpu/teams.h"

typedef struct splitter {
  const fr_row_launch *launch;
  int64_t parts;
  fr_map partials; // from a shared loop to two buffers
} splitter;

static MlirValue only_sum_of(MlirOperation scan) {
  MlirValue sum = {0};
  FR_FOR_EACH_OP(op, fr_body(scan, 0)) {
    if (fr_op_is(op, "kernel.prefix_sum") && sum.ptr)
      return (MlirValue){0};
    sum = fr_op_is(op, "kernel.prefix_sum") ? fr_result(op, 0) : sum;
  }
  return sum;
}

bool fr_can_split_rows(const fr_row_plan *plan) {
  for (size_t i = 0; i < plan->shared_loops.count; i++)
    if (fr_op_is(plan->shared_loops.items[i], "kernel.ordered") &&
        !only_sum_of(plan->shared_loops.items[i]).ptr)
      return false;
  if (plan->needs_barriers)
    return false;
  // The reductions run before all the rest, so nothing that they follow may have stored.
  bool has_stored = false;
  FR_FOR_EACH_OP(op, fr_body(plan->loop->op, 0)) {
    if (has_stored && fr_op_is(op, "kernel.reduce"))
      return false;
    has_stored |= fr_op_is(op, "kernel.parallel");
  }
  return true;
}

// Of the team's first part, counted in values.
static MlirValue first_place(fr_builder *b, const splitter *s, const fr_launched *blocks,
                             const fr_team *team) {
  MlirValue row = fr_index_add(b, fr_index_mul(b, blocks->number, s->launch->slots), team->slot);
  return fr_index_scale(b, row, s->parts);
}

static void merge_reduction(const splitter *s, const fr_launched *blocks, fr_team *team,
                            MlirOperation reduce) {
  fr_emitter *e = blocks->body;
  const MlirValue *buffers = fr_map_get(&s->partials, reduce.ptr);
  fr_partial total = fr_empty_partial(&e->b, reduce, e->lanes), part = total;
  fr_carried carried = fr_carry_partial(reduce, &total);
  MlirValue first = first_place(&e->b, s, blocks, team), end = fr_const_index(&e->b, s->parts);
  if (team->exists.ptr)
    end = fr_select(&e->b, team->exists, end, fr_const_index(&e->b, 0));
  fr_emitter *each = fr_open_steps(e, team->member, end, team->size, carried);
  fr_builder *b = &each->b;
  MlirValue offset = fr_index_scale(b, fr_index_add(b, first, fr_counter_of(each)), e->lanes);
  for (size_t i = 0; i < carried.count; i++)
    part.parts[i] = fr_load_aligned(b, fr_type(part.parts[i]), buffers[i], offset);
  total = fr_merge_partials(b, reduce, total, part);
  fr_close_loops(e, each, carried);
  fr_bind_reduced(e, reduce, fr_merge_team(e, team, reduce, total));
}

static void finish_scan(const splitter *s, const fr_launched *blocks, fr_team *team,
                        MlirOperation scan) {
  fr_emitter *e = blocks->body;
  const MlirValue *buffers = fr_map_get(&s->partials, scan.ptr);
  MlirType type = fr_type(only_sum_of(scan));
  MlirValue own = fr_empty_sum(&e->b, type), first = first_place(&e->b, s, blocks, team), before;
  fr_carried carried = {&own, 1};
  fr_emitter *each = fr_open_steps(e, team->member, blocks->part, team->size, carried);
  MlirValue offset = fr_index_add(&each->b, first, fr_counter_of(each));
  own =
      fr_emit_sum(&each->b, own, fr_kernel_load(&each->b, type, buffers[0], offset, team->exists));
  fr_close_loops(e, each, carried);
  fr_scan_team(e, team, own, &before);
  fr_emit_scan(e, team, scan, (fr_scan_part){blocks->part, s->parts, before});
}

static void store_partial(splitter *s, fr_emitter *host, const fr_launched *blocks, fr_team *team,
                          MlirOperation loop) {
  fr_emitter *e = blocks->body;
  fr_partial own = {0};
  if (fr_result_count(loop))
    own = fr_merge_team(e, team, loop, fr_emit_share(e, team, loop));
  else
    own.parts[0] = fr_emit_scan(e, team, loop, (fr_scan_part){blocks->part, s->parts, {0}});

  MlirValue *buffers = FR_NEW(e->arena, MlirValue, 2);
  fr_map_put(e->arena, &s->partials, loop.ptr, buffers);
  int64_t count = fr_extent_or(s->launch->block_count, 0) * fr_extent_or(s->launch->slots, 0) *
                  s->parts * e->lanes;
  fr_builder before = fr_builder_before(mlirBlockGetFirstOperation(host->b.block));
  fr_emitter *leader = fr_open_leader(e, team, team->member);
  fr_builder *b = &leader->b;
  MlirValue place = fr_index_add(b, first_place(b, s, blocks, team), blocks->part);
  MlirValue offset = fr_index_scale(b, place, e->lanes);
  for (size_t i = 0; i < 2 && own.parts[i].ptr; i++) {
    buffers[i] = fr_emit_memory(&before, "kernel.scratch", fr_type(own.parts[i]), count);
    fr_store_aligned(b, own.parts[i], buffers[i], offset);
  }
  fr_close_loops(e, leader, FR_NOTHING_CARRIED);
}

// Up to the partial results of `until` or, if that is null, all that is left.
static void emit_launch(splitter *s, fr_emitter *host, MlirOperation until, int64_t parts) {
  fr_team team;
  fr_launched blocks = fr_open_teams(host, s->launch, parts, &team);
  team.kept_steps = 0;
  FR_FOR_EACH_OP(op, fr_body(team.plan->loop->op, 0)) {
    blocks.body->b.loc = mlirOperationGetLocation(op);
    if (op.ptr == until.ptr) {
      store_partial(s, host, &blocks, &team, op);
      break;
    }
    if (fr_op_is(op, "kernel.reduce"))
      merge_reduction(s, &blocks, &team, op);
    else if (fr_op_is(op, "kernel.ordered") && !until.ptr)
      finish_scan(s, &blocks, &team, op);
    else if (fr_result_count(op) || !until.ptr)
      fr_emit_op(blocks.body, op);
  }
  fr_close_blocks(&blocks);
}

void fr_emit_split_rows(fr_emitter *e, const fr_row_launch *launch, int64_t parts) {
  splitter s = {.launch = launch, .parts = parts};
  const fr_op_list *loops = &launch->team.plan->shared_loops;
  bool only_reduces = true;
  for (size_t i = 0; i < loops->count; i++) {
    only_reduces &= fr_op_is(loops->items[i], "kernel.reduce");
    if (!fr_op_is(loops->items[i], "kernel.parallel"))
      emit_launch(&s, e, loops->items[i], parts);
  }
  emit_launch(&s, e, (MlirOperation){0}, only_reduces ? 1 : parts);
}
