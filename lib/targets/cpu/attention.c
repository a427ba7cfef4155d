// What the two schedules of attention share, and the choice between them.
#include "lib/targets/cpu/attention.h"

// Fewer would leave most of a panel's lanes empty.
enum { FEWEST_TILED_QUERIES = 12 };

MlirValue fr_attention_scratch(fr_builder *b, const fr_attention *a, int64_t count) {
  return fr_scratch(b, fr_dtype_of_type(fr_type(a->score)), count);
}

int64_t fr_padded_width(const fr_attention *a) { return fr_next_multiple(a->width, a->lanes); }

void fr_emit_attention_results(fr_emitter *e, const fr_attention *a, MlirValue sums,
                               MlirValue offset, MlirValue scale) {
  fr_span columns = {fr_const_index(&e->b, 0), fr_const_index(&e->b, a->width), a->lanes,
                     a->width % a->lanes != 0};
  fr_emitter *each = fr_open_span(e, a->column_counter, columns, FR_NOTHING_CARRIED);
  fr_builder *b = &each->b;
  MlirValue results = fr_kernel_load(b, fr_lanes_type(fr_type(a->score), a->lanes), sums,
                                     fr_index_add(b, offset, fr_counter_of(each)), (MlirValue){0});
  if (scale.ptr)
    results = fr_binary(b, "arith.mulf", results, fr_splat(b, scale, a->lanes));
  fr_bind_all_lanes(each, fr_result(a->reduce, 0), results);
  fr_emit_block(each, fr_body(a->parallel, 0));
  fr_close_loops(e, each, FR_NOTHING_CARRIED);
}

fr_emitter *fr_open_attention_grid(fr_emitter *e, const fr_attention *a, int64_t block,
                                   double cycles_per_key, MlirValue *first) {
  MlirValue extents[FR_MAX_RANK];
  size_t counters[FR_MAX_RANK], rank = 0;
  for (size_t i = 0; i < fr_operand_count(a->parallel); i++)
    if (i != a->column && i != a->query)
      counters[rank++] = i;
  if (a->query != SIZE_MAX)
    counters[rank++] = a->query;
  for (size_t i = 0; i < rank; i++)
    extents[i] = fr_index_ceildiv(&e->b, fr_uniform_index(e, fr_operand(a->parallel, counters[i])),
                                  counters[i] == a->query ? block : 1);
  MlirValue keys = fr_uniform_index(e, fr_operand(a->reduce, 0));
  MlirValue cost = fr_task_cost(&e->b, cycles_per_key, FR_VALUES(keys));
  fr_emitter *task = fr_open_grid(e, (fr_values){extents, rank}, cost);
  for (size_t i = 0; i < rank; i++) {
    MlirValue position = fr_argument(task->b.block, i);
    if (counters[i] == a->query)
      *first = position = fr_index_scale(&task->b, position, block);
    fr_bind_uniform(task, fr_argument(fr_body(a->parallel, 0), counters[i]), position);
  }
  return task;
}

bool fr_spread_attention(fr_emitter *e, MlirOperation op) {
  fr_attention a;
  if (!fr_match_attention(e->arena, e->cpu, op, &a))
    return false;
  int64_t count = 0;
  if (a.query == SIZE_MAX || fr_match_index(fr_operand(op, a.query), &count)) {
    (count < FEWEST_TILED_QUERIES ? fr_attend_by_rows : fr_attend_by_tiles)(e, &a);
    return true;
  }
  MlirValue queries = fr_uniform_index(e, fr_operand(op, a.query));
  MlirValue are_few = fr_cmpi(&e->b, FR_SLT, queries, fr_const_index(&e->b, FEWEST_TILED_QUERIES));
  fr_branch branch = fr_if_else(&e->b, are_few, FR_NO_TYPES);
  fr_attend_by_rows(fr_nested_emitter(e, branch.then), &a);
  fr_yield(&branch.then, FR_NO_VALUES);
  fr_attend_by_tiles(fr_nested_emitter(e, branch.otherwise), &a);
  fr_yield(&branch.otherwise, FR_NO_VALUES);
  return true;
}
