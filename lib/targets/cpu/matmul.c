// The schedule of a matrix product.
//
// A task takes a block of rows and columns. For each stretch of the depth, the block's panels of
// the right factor sit in L2 while tiles of rows pass over them. Once a tile's sums are complete,
// the rest of the kernel runs on them from L1. Each sum is taken in the order of its terms, or of
// their pairs.
#include "lib/targets/cpu/matmul.h"

enum {
  WORTH_ANOTHER_TILE = 20, // it must spare more than one column in this many
  FEWEST_PACKED_ROWS = 3,  // fewer are multiplied sooner than the right factor is packed
};

typedef struct task {
  const fr_matmul *m;
  fr_block block;
  MlirValue first_row, rows;
  MlirValue panels, lhs, sums; // scratch
  MlirValue is_last;           // stretch of the depth; null if there is only one
} task;

static MlirValue counter_at(const fr_matmul *m, size_t i) {
  return fr_argument(fr_body(m->product.parallel, 0), i);
}

static void bind_row(fr_emitter *e, const fr_matmul *m, MlirValue row) {
  size_t outermost = 0;
  while (outermost < fr_matmul_rank(m) && !m->product.is_row[outermost])
    outermost++;
  for (size_t i = fr_matmul_rank(m); i-- > outermost;) {
    if (!m->product.is_row[i])
      continue;
    MlirValue extent = fr_uniform_index(e, fr_operand(m->product.parallel, i));
    fr_bind_uniform(e, counter_at(m, i), i == outermost ? row : fr_index_rem(&e->b, row, extent));
    if (i != outermost)
      row = fr_index_div(&e->b, row, extent);
  }
}

static fr_emitter *at_lhs_row(fr_emitter *e, const task *t, MlirValue row) {
  fr_emitter *at = fr_nested_emitter(e, e->b);
  bind_row(at, t->m, row);
  fr_bind_uniform(at, fr_depth_counter(&t->m->product), t->block.first_depth);
  fr_bind_run(at, &t->m->runs, t->block.first_depth);
  return at;
}

// How far the left factor's load moves when `counter` does.
static MlirValue lhs_stride(fr_emitter *at, const fr_matmul *m, MlirValue counter) {
  fr_emitter *probe = fr_nested_emitter(at, at->b);
  fr_lanes moving = {fr_lanes_of(at, counter).first, fr_const_index(&at->b, 1), {0}};
  fr_bind(probe, counter, moving);
  MlirValue stride = fr_lanes_of(probe, m->lhs.offset).stride;
  return stride.ptr ? stride : fr_const_index(&at->b, 0);
}

static void find_lhs(fr_emitter *e, const task *t, MlirValue first_row, fr_tile_call *call) {
  const fr_matmul *m = t->m;
  fr_builder *b = &e->b;
  fr_emitter *at = at_lhs_row(e, t, first_row);
  call->lhs.buffer = fr_lanes_of(at, m->lhs.buffer).first;
  call->lhs_column_stride = lhs_stride(at, m, fr_depth_counter(&m->product));
  if (!m->is_uneven)
    call->lhs.stride = m->only_row == SIZE_MAX ? fr_const_index(b, 0)
                                               : lhs_stride(at, m, counter_at(m, m->only_row));
  call->lhs.offset = fr_uniform_index(at, m->lhs.offset);
  for (unsigned r = 1; m->is_uneven && r < m->product.tile_rows; r++) {
    at = at_lhs_row(e, t, fr_index_add(b, first_row, fr_const_index(b, r)));
    call->later_rows[r - 1] = fr_uniform_index(at, m->lhs.offset);
  }
}

static int64_t packed_row_length(const fr_matmul *m) { return m->most_depth + m->product.lanes; }

static void pack_lhs(fr_emitter *e, const task *t, MlirValue first_row, fr_tile_call *call) {
  fr_emitter *row = fr_open_range(e, call->rows, FR_NOTHING_CARRIED);
  bind_row(row, t->m, fr_index_add(&row->b, first_row, fr_counter_of(row)));
  MlirValue start = fr_index_scale(&row->b, fr_counter_of(row), packed_row_length(t->m));
  fr_pack_row(row, t->m, &t->block, (fr_tile_operand){.buffer = t->lhs, .offset = start});
  fr_close_loops(e, row, FR_NOTHING_CARRIED);
  call->lhs = (fr_tile_operand){.buffer = t->lhs, .offset = fr_const_index(&e->b, 0)};
  call->lhs.stride = fr_const_index(&e->b, packed_row_length(t->m));
  call->lhs_column_stride = fr_const_index(&e->b, 1);
}

static void emit_epilogue(fr_emitter *e, const task *t, MlirValue first_row, MlirValue rows,
                          MlirValue sums_offset) {
  const fr_product *product = &t->m->product;
  fr_emitter *row = fr_open_range(e, rows, FR_NOTHING_CARRIED);
  bind_row(row, t->m, fr_index_add(&row->b, first_row, fr_counter_of(row)));
  MlirValue start = fr_index_add(&row->b, sums_offset,
                                 fr_index_scale(&row->b, fr_counter_of(row), t->m->task_columns));
  fr_span spans[2];
  size_t count = fr_cut_spans(row, fr_const_index(&row->b, 0), t->block.columns, product->lanes,
                              t->m->epilogue_vectors, spans);
  for (size_t i = 0; i < count; i++) {
    fr_emitter *body = fr_open_span(row, (MlirValue){0}, spans[i], FR_NOTHING_CARRIED);
    fr_builder *b = &body->b;
    MlirValue column = fr_index_add(b, t->block.first_column, fr_counter_of(body));
    fr_bind_positions(body, fr_column_counter(product), column, spans[i].lanes);
    MlirValue sums =
        fr_kernel_load(b, fr_lanes_type(fr_type(fr_result(product->reduce, 0)), spans[i].lanes),
                       t->sums, fr_index_add(b, start, fr_counter_of(body)), (MlirValue){0});
    fr_bind_all_lanes(body, fr_result(product->reduce, 0), sums);
    fr_emit_block(body, fr_body(product->parallel, 0));
    fr_close_loops(row, body, FR_NOTHING_CARRIED);
  }
  fr_close_loops(e, row, FR_NOTHING_CARRIED);
}

// The task's first panel, from row `first` on, among those of `rows` rows that `load` reads.
static fr_tile_operand packed_panels(fr_emitter *e, const task *t, MlirOperation load,
                                     MlirValue rows, MlirValue first) {
  fr_builder *b = &e->b;
  fr_emitter *origin = fr_nested_emitter(e, e->b);
  MlirValue zero = fr_const_index(b, 0);
  fr_bind_uniform(origin, fr_column_counter(&t->m->product), zero);
  fr_bind_uniform(origin, fr_depth_counter(&t->m->product), zero);
  fr_tile_operand panels = {.buffer = fr_lanes_of(origin, fr_operand(load, 0)).first};
  panels.offset = fr_uniform_index(origin, fr_operand(load, 1));
  panels.offset = fr_index_add(b, panels.offset, fr_index_mul(b, t->block.first_column, rows));
  int64_t width = t->m->product.panel_width;
  panels.offset = fr_index_add(b, panels.offset, fr_index_scale(b, first, width));
  panels.stride = fr_index_scale(b, rows, width);
  return panels;
}

static void find_panels(fr_emitter *e, const task *t, fr_tile_call *call) {
  fr_builder *b = &e->b;
  const fr_matmul *m = t->m;
  MlirValue zero = fr_const_index(b, 0);
  if (m->packed.ptr)
    call->panels = packed_panels(e, t, m->packed, m->depth, t->block.first_depth);
  else
    call->panels = (fr_tile_operand){t->panels, zero,
                                     fr_const_index(b, m->most_depth * m->product.panel_width)};
  if (!m->scales.ptr)
    return;
  MlirValue groups = fr_index_ceildiv(b, m->depth, m->kind.group_depth);
  call->scales = packed_panels(e, t, m->scales, groups, zero);
  call->first_depth = t->block.first_depth;
}

// Packed weights come from memory. While the first tiles run, each fetches a share of the panels
// that will take these ones' place: their next stretch, or the next task's first.
static MlirValue upcoming_share(fr_builder *b, const task *t, MlirValue tile) {
  const fr_matmul *m = t->m;
  int64_t width = m->product.panel_width, fetchers = m->kind.fetchers;
  MlirValue has_more_rows = fr_cmpi(b, FR_SLT, fr_index_add(b, t->first_row, t->rows), m->rows);
  MlirValue ahead = fr_index_scale(b, m->depth, m->task_columns);
  ahead = fr_select(b, has_more_rows, fr_const_index(b, 0), ahead);
  ahead = fr_index_sub(b, ahead, fr_index_scale(b, t->block.first_depth, width));
  if (t->is_last.ptr)
    ahead = fr_select(b, t->is_last, ahead, fr_index_scale(b, t->block.depth, width));
  MlirValue share = fr_index_min(b, tile, fr_const_index(b, fetchers - 1));
  return fr_index_add(b, ahead,
                      fr_index_mul(b, share, fr_index_scale(b, t->block.depth, width / fetchers)));
}

static void skip_panels(fr_builder *b, fr_tile_operand *panels, MlirValue count) {
  if (panels->buffer.ptr)
    panels->offset = fr_index_add(b, panels->offset, fr_index_mul(b, count, panels->stride));
}

// The last panel may be mostly padding. Where that is a good share of the work, it gets a
// narrower tile.
static void call_tiles(fr_builder *b, const task *t, fr_tile_call call) {
  const fr_product *product = &t->m->product;
  fr_product last = *product;
  int64_t columns = 0;
  if (fr_match_int(t->m->columns, &columns) && columns % last.panel_width)
    last.vectors = (unsigned)(columns % last.panel_width + last.lanes - 1) / last.lanes;
  int64_t spared = (int64_t)(product->vectors - last.vectors) * last.lanes;
  if (spared * WORTH_ANOTHER_TILE <= columns) {
    call.panel_count = t->block.panels;
    fr_call_tile(b, product, &call);
    return;
  }
  MlirValue whole = fr_index_div(b, t->block.columns, fr_const_index(b, last.panel_width));
  call.panel_count = whole;
  fr_call_tile(b, product, &call);
  fr_builder rest = fr_if(b, fr_cmpi(b, FR_SLT, whole, t->block.panels)).then;
  skip_panels(&rest, &call.panels, whole);
  skip_panels(&rest, &call.scales, whole);
  call.sums.offset =
      fr_index_add(&rest, call.sums.offset, fr_index_scale(&rest, whole, last.panel_width));
  call.panel_count = fr_const_index(&rest, 1);
  fr_call_tile(&rest, &last, &call);
  fr_yield(&rest, FR_NO_VALUES);
}

static void emit_tiles(fr_emitter *e, const task *t) {
  const fr_matmul *m = t->m;
  int64_t height = m->product.tile_rows;
  fr_tile_call call = {.kind = m->kind, .depth = t->block.depth, .possible_rows = m->possible_rows};
  call.continues = fr_cmpi(&e->b, FR_NE, t->block.first_depth, fr_const_index(&e->b, 0));
  find_panels(e, t, &call);

  fr_emitter *tile = fr_open_range(e, fr_index_ceildiv(&e->b, t->rows, height), FR_NOTHING_CARRIED);
  fr_builder *b = &tile->b;
  MlirValue row = fr_index_scale(b, fr_counter_of(tile), height);
  MlirValue first_row = fr_index_add(b, t->first_row, row), left = fr_index_sub(b, t->rows, row);
  call.rows = fr_index_min(b, left, fr_const_index(b, height));
  (t->lhs.ptr ? pack_lhs : find_lhs)(tile, t, first_row, &call);
  call.sums = (fr_tile_operand){.buffer = t->sums, .stride = fr_const_index(b, m->task_columns)};
  call.sums.offset =
      m->is_one_stretch ? fr_const_index(b, 0) : fr_index_scale(b, row, m->task_columns);
  if (m->kind.fetchers)
    call.upcoming = upcoming_share(b, t, fr_counter_of(tile));
  call_tiles(b, t, call);

  fr_emitter *complete =
      t->is_last.ptr ? fr_nested_emitter(tile, fr_if(&tile->b, t->is_last).then) : tile;
  emit_epilogue(complete, t, first_row, call.rows, call.sums.offset);
  fr_close_loops(e, complete, FR_NOTHING_CARRIED);
}

// A single tile uses each weight once, so it takes the whole depth in one go: memory streams best
// when it is read in long runs.
static fr_emitter *open_stretches(fr_emitter *e, task *t) {
  const fr_matmul *m = t->m;
  fr_builder *b = &e->b;
  MlirValue one = fr_const_index(b, 1), single = {0};
  // An empty sum still has to be stored.
  MlirValue count = fr_index_max(b, fr_index_ceildiv(b, m->depth, m->most_depth), one);
  if (m->packed.ptr && m->lhs.buffer.ptr && !m->runs.length) {
    single = fr_cmpi(b, FR_SLE, t->rows, fr_const_index(b, m->product.tile_rows));
    count = fr_select(b, single, one, count);
  }
  fr_emitter *stretch = fr_open_range(e, count, FR_NOTHING_CARRIED);
  b = &stretch->b;
  MlirValue index = fr_counter_of(stretch);
  t->block.depth = fr_part_of(b, m->depth, m->most_depth, index, &t->block.first_depth);
  if (single.ptr)
    t->block.depth = fr_select(b, single, m->depth, t->block.depth);
  t->is_last = fr_cmpi(b, FR_EQ, fr_index_add(b, index, one), count);
  return stretch;
}

static void emit_task(fr_emitter *e, const fr_matmul *m, MlirValue column_block,
                      MlirValue row_block) {
  task t = {.m = m};
  fr_builder *b = &e->b;
  t.rows = fr_part_of(b, m->rows, m->task_rows, row_block, &t.first_row);
  t.block = (fr_block){
      .first_depth = fr_const_index(b, 0), .depth = m->depth, .most_depth = m->most_depth};
  t.block.columns = fr_part_of(b, m->columns, m->task_columns, column_block, &t.block.first_column);
  t.block.panels = fr_index_ceildiv(b, t.block.columns, m->product.panel_width);
  t.sums = fr_scratch(b, m->product.dtype,
                      (m->is_one_stretch ? m->product.tile_rows : m->task_rows) * m->task_columns);
  fr_dtype factors = m->kind.is_in_pairs ? FR_BFLOAT16 : m->product.dtype;
  if (!m->packed.ptr)
    t.panels = fr_scratch(b, factors, m->most_depth * m->task_columns);
  if (!m->lhs.buffer.ptr)
    t.lhs = fr_scratch(b, factors, packed_row_length(m) * m->product.tile_rows);

  fr_emitter *stretch = m->is_one_stretch ? e : open_stretches(e, &t);
  if (!m->packed.ptr)
    fr_pack_panels(stretch, &m->product, &t.block, t.panels);
  emit_tiles(stretch, &t);
  fr_close_loops(e, stretch, FR_NOTHING_CARRIED);
}

static bool is_batch(const fr_matmul *m, size_t i) {
  return !m->product.is_row[i] && i != m->product.column;
}

static void emit_grid(fr_emitter *e, const fr_matmul *m) {
  fr_builder *b = &e->b;
  MlirValue extents[FR_MAX_RANK];
  size_t rank = 0;
  for (size_t i = 0; i < fr_matmul_rank(m); i++)
    if (is_batch(m, i))
      extents[rank++] = fr_uniform_index(e, fr_operand(m->product.parallel, i));
  // Tasks that follow each other share their weights. Without any, each thread should get its share
  // of the narrow last blocks.
  size_t across = rank + !m->packed.ptr, down = rank + !!m->packed.ptr;
  extents[across] = fr_index_ceildiv(b, m->columns, m->task_columns);
  extents[down] = fr_index_ceildiv(b, m->rows, m->task_rows);
  // Fetching a panel takes about as long as multiplying several rows by it.
  MlirValue rows = fr_index_min(b, m->rows, fr_const_index(b, m->task_rows));
  rows = fr_index_add(b, rows, fr_const_index(b, m->product.tile_rows));
  MlirValue columns = fr_index_min(b, m->columns, fr_const_index(b, m->task_columns));
  MlirValue depth =
      fr_index_add(b, m->depth, fr_const_index(b, (int64_t)m->product.along_columns.code_size));
  MlirValue cost = fr_task_cost(b, 0.5 / m->product.lanes, FR_VALUES(rows, columns, depth));

  fr_emitter *body = fr_open_grid(e, (fr_values){extents, rank + 2}, cost);
  rank = 0;
  for (size_t i = 0; i < fr_matmul_rank(m); i++)
    if (is_batch(m, i))
      fr_bind_uniform(body, counter_at(m, i), fr_argument(body->b.block, rank++));
  emit_task(body, m, fr_argument(body->b.block, across), fr_argument(body->b.block, down));
}

bool fr_emit_matmul(fr_emitter *e, MlirOperation op) {
  fr_matmul m;
  if (!fr_plan_matmul(e, op, true, &m) || !m.packed.ptr)
    return false;
  fr_emitter *at = fr_nested_emitter(e, e->b);
  for (size_t i = 0; i < fr_matmul_rank(&m); i++)
    if (is_batch(&m, i))
      at = fr_open_span(at, counter_at(&m, i), fr_whole_counter(at, op, i), FR_NOTHING_CARRIED);
  fr_emitter *columns =
      fr_open_range(at, fr_index_ceildiv(&at->b, m.columns, m.task_columns), FR_NOTHING_CARRIED);
  fr_emitter *rows = fr_open_range(columns, fr_index_ceildiv(&columns->b, m.rows, m.task_rows),
                                   FR_NOTHING_CARRIED);
  emit_task(rows, &m, fr_counter_of(columns), fr_counter_of(rows));
  fr_close_loops(e, rows, FR_NOTHING_CARRIED);
  return true;
}

bool fr_spread_matmul(fr_emitter *e, MlirOperation op) {
  fr_matmul m;
  if (!fr_plan_matmul(e, op, false, &m))
    return false;
  fr_builder *b = &e->b;
  int64_t rows;
  bool is_static = fr_match_int(m.rows, &rows);
  if (!m.packed.ptr && is_static && rows < FEWEST_PACKED_ROWS)
    return false;
  if (m.packed.ptr || is_static) {
    emit_grid(e, &m);
    return true;
  }
  MlirValue are_few = fr_cmpi(b, FR_SLT, m.rows, fr_const_index(b, FEWEST_PACKED_ROWS));
  fr_branch branch = fr_if_else(b, are_few, FR_NO_TYPES);
  fr_spread_parallel(fr_nested_emitter(e, branch.then), op);
  fr_yield(&branch.then, FR_NO_VALUES);
  emit_grid(fr_nested_emitter(e, branch.otherwise), &m);
  fr_yield(&branch.otherwise, FR_NO_VALUES);
  return true;
}
