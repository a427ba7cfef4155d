// The schedule of a matrix product.
//
// A task takes a block of rows and columns. For each stretch of the depth, the block's panels of
// the right factor sit in L2 while tiles of rows pass over them. Once a tile's sums are complete,
// the rest of the kernel runs on them from L1. Each sum is taken in the order of its terms, or of
// their pairs.
#include "lib/targets/cpu/matmul.h"

enum {
  TILES_PER_TASK = 86, // enough rows to pay for fetching, or packing, the panels
  TASK_BYTES = 512,    // of a row of sums
  MOST_DEPTH = 1024,
  WORTH_ANOTHER_TILE = 20, // it must spare more than one column in this many
  FEWEST_PACKED_ROWS = 3,  // fewer are multiplied sooner than the right factor is packed
};

typedef struct schedule {
  fr_product product;
  MlirValue rows, columns, depth; // of the whole product
  int64_t task_rows, task_columns, most_depth;
  bool is_one_stretch;
  unsigned possible_rows;
  unsigned epilogue_vectors; // computed side by side
  MlirValue packed;          // the right factor, if it is in panels already
  MlirValue scales;          // of those panels, if they have any
  int64_t group_depth;
  const char *widening;
  bool is_in_pairs; // the factors of `product` are then those before widening
  size_t only_row;  // the row counter, if the left factor can be read where it is
  fr_access lhs;
} schedule;

typedef struct task {
  fr_block block;
  MlirValue first_row, rows;
  MlirValue panels, lhs, sums; // scratch
  MlirValue is_last;           // stretch of the depth; null if there is only one
} task;

static MlirValue counter_at(const schedule *s, size_t i) {
  return fr_argument(fr_body(s->product.parallel, 0), i);
}

static size_t rank_of(const schedule *s) { return fr_operand_count(s->product.parallel); }

static void bind_row(fr_emitter *e, const schedule *s, MlirValue row) {
  size_t outermost = 0;
  while (outermost < rank_of(s) && !s->product.is_row[outermost])
    outermost++;
  for (size_t i = rank_of(s); i-- > outermost;) {
    if (!s->product.is_row[i])
      continue;
    MlirValue extent = fr_uniform_index(e, fr_operand(s->product.parallel, i));
    fr_bind_uniform(e, counter_at(s, i), i == outermost ? row : fr_index_rem(&e->b, row, extent));
    if (i != outermost)
      row = fr_index_div(&e->b, row, extent);
  }
}

static fr_emitter *open_range(fr_emitter *e, MlirValue end) {
  fr_span span = {fr_const_index(&e->b, 0), end, 1, false};
  return fr_open_span(e, (MlirValue){0}, span, FR_NOTHING_CARRIED);
}

// How far the left factor's load moves when `counter` does.
static MlirValue lhs_stride(fr_emitter *at, const schedule *s, MlirValue counter) {
  fr_emitter *probe = fr_nested_emitter(at, at->b);
  fr_lanes moving = {fr_lanes_of(at, counter).first, fr_const_index(&at->b, 1), {0}};
  fr_bind(probe, counter, moving);
  MlirValue stride = fr_lanes_of(probe, s->lhs.offset).stride;
  return stride.ptr ? stride : fr_const_index(&at->b, 0);
}

static fr_tile_operand prepare_lhs(fr_emitter *e, const schedule *s, const task *t,
                                   MlirValue first_row, MlirValue rows) {
  fr_builder *b = &e->b;
  if (t->lhs.ptr) {
    fr_emitter *row = open_range(e, rows);
    bind_row(row, s, fr_index_add(&row->b, first_row, fr_counter_of(row)));
    fr_pack_row(row, &s->product, &t->block, t->lhs,
                fr_index_scale(&row->b, fr_counter_of(row), s->most_depth));
    fr_close_loops(e, row, FR_NOTHING_CARRIED);
    MlirValue start = fr_const_index(b, 0), row_stride = fr_const_index(b, s->most_depth);
    return (fr_tile_operand){t->lhs, start, row_stride, fr_const_index(b, 1)};
  }
  fr_emitter *at = fr_nested_emitter(e, e->b);
  bind_row(at, s, first_row);
  fr_bind_uniform(at, fr_depth_counter(&s->product), t->block.first_depth);
  fr_tile_operand lhs = {.buffer = fr_lanes_of(at, s->lhs.buffer).first};
  lhs.row_stride = s->only_row == SIZE_MAX ? fr_const_index(b, 0)
                                           : lhs_stride(at, s, counter_at(s, s->only_row));
  lhs.column_stride = lhs_stride(at, s, fr_depth_counter(&s->product));
  lhs.offset = fr_uniform_index(at, s->lhs.offset);
  return lhs;
}

static void emit_epilogue(fr_emitter *e, const schedule *s, const task *t, MlirValue first_row,
                          MlirValue rows, MlirValue sums_offset) {
  const fr_product *product = &s->product;
  fr_emitter *row = open_range(e, rows);
  bind_row(row, s, fr_index_add(&row->b, first_row, fr_counter_of(row)));
  MlirValue start = fr_index_add(&row->b, sums_offset,
                                 fr_index_scale(&row->b, fr_counter_of(row), s->task_columns));
  fr_span spans[2];
  size_t count = fr_cut_spans(row, fr_const_index(&row->b, 0), t->block.columns, product->lanes,
                              s->epilogue_vectors, spans);
  for (size_t i = 0; i < count; i++) {
    fr_emitter *body = fr_open_span(row, (MlirValue){0}, spans[i], FR_NOTHING_CARRIED);
    fr_builder *b = &body->b;
    MlirValue column = fr_index_add(b, t->block.first_column, fr_counter_of(body));
    fr_bind(body, fr_column_counter(product),
            (fr_lanes){.first = column, .stride = fr_const_index(b, 1)});
    MlirValue sums =
        fr_kernel_load(b, fr_lanes_type(fr_type(fr_result(product->reduce, 0)), spans[i].lanes),
                       t->sums, fr_index_add(b, start, fr_counter_of(body)), (MlirValue){0});
    fr_bind_all_lanes(body, fr_result(product->reduce, 0), sums);
    fr_emit_block(body, fr_body(product->parallel, 0));
    fr_close_loops(row, body, FR_NOTHING_CARRIED);
  }
  fr_close_loops(e, row, FR_NOTHING_CARRIED);
}

// Where a panel's stretch starts, in packed weights or in the task's scratch.
static MlirValue panel_start(fr_builder *b, const schedule *s, const task *t, MlirValue panel) {
  int64_t width = s->product.panel_width;
  if (!s->packed.ptr)
    return fr_index_scale(b, panel, s->most_depth * width);
  MlirValue column = fr_index_add(b, t->block.first_column, fr_index_scale(b, panel, width));
  MlirValue before = fr_index_mul(b, column, s->depth);
  return fr_index_add(b, before, fr_index_scale(b, t->block.first_depth, width));
}

// Packed weights come from memory. While the first tiles run, each fetches a share of the panel
// that will take this one's place: its next stretch, or the next task's first.
static MlirValue upcoming_part(fr_builder *b, const schedule *s, const task *t, MlirValue start,
                               MlirValue tile) {
  int64_t width = s->product.panel_width;
  if (!s->packed.ptr)
    return start;
  int64_t lines =
      (width * (int64_t)fr_dtype_size(fr_layout_of(fr_type(s->packed)).dtype) + 63) / 64;
  MlirValue stretch = fr_index_scale(b, t->block.depth, width);
  MlirValue next_task = fr_index_scale(b, s->depth, s->task_columns);
  next_task = fr_index_sub(b, next_task, fr_index_scale(b, t->block.first_depth, width));
  MlirValue ahead = t->is_last.ptr ? fr_select(b, t->is_last, next_task, stretch) : next_task;
  MlirValue share = fr_index_min(b, tile, fr_const_index(b, lines - 1));
  MlirValue within = fr_index_mul(b, share, fr_index_scale(b, t->block.depth, width / lines));
  return fr_index_add(b, start, fr_index_add(b, ahead, within));
}

static fr_tile_operand scales_of(fr_builder *b, const schedule *s, const task *t, MlirValue panel) {
  MlirValue column =
      fr_index_add(b, t->block.first_column, fr_index_scale(b, panel, s->product.panel_width));
  MlirValue groups = fr_index_ceildiv(b, s->depth, s->group_depth);
  return (fr_tile_operand){.buffer = s->scales, .offset = fr_index_mul(b, column, groups)};
}

// The last panel may be mostly padding. Where that is a good share of the work, it gets a
// narrower tile.
static void call_tile(fr_builder *b, const schedule *s, const task *t, MlirValue panel,
                      const fr_tile_call *call) {
  fr_product last = s->product;
  int64_t columns = 0;
  if (fr_match_int(s->columns, &columns) && columns % last.panel_width)
    last.vectors = (unsigned)(columns % last.panel_width + last.lanes - 1) / last.lanes;
  int64_t spared = (int64_t)(s->product.vectors - last.vectors) * last.lanes;
  if (spared * WORTH_ANOTHER_TILE <= columns) {
    fr_call_tile(b, &s->product, call);
    return;
  }
  MlirValue left = fr_index_sub(b, t->block.columns, fr_index_scale(b, panel, last.panel_width));
  MlirValue is_last = fr_cmpi(b, FR_SLT, left, fr_const_index(b, last.panel_width));
  fr_branch branch = fr_if_else(b, is_last, FR_NO_TYPES);
  fr_call_tile(&branch.then, &last, call);
  fr_yield(&branch.then, FR_NO_VALUES);
  fr_call_tile(&branch.otherwise, &s->product, call);
  fr_yield(&branch.otherwise, FR_NO_VALUES);
}

static void emit_tiles(fr_emitter *e, const schedule *s, const task *t) {
  const fr_product *product = &s->product;
  fr_emitter *tile = open_range(e, fr_index_ceildiv(&e->b, t->rows, product->tile_rows));
  fr_builder *b = &tile->b;
  MlirValue row = fr_index_scale(b, fr_counter_of(tile), product->tile_rows);
  MlirValue first_row = fr_index_add(b, t->first_row, row);
  MlirValue left = fr_index_sub(b, t->rows, row);
  fr_tile_call call = {.rows = fr_index_min(b, left, fr_const_index(b, product->tile_rows)),
                       .depth = t->block.depth,
                       .possible_rows = s->possible_rows,
                       .widening = s->widening,
                       .is_in_pairs = s->is_in_pairs,
                       .group_depth = s->group_depth,
                       .first_depth = t->block.first_depth};
  call.continues = fr_cmpi(b, FR_NE, t->block.first_depth, fr_const_index(b, 0));
  call.lhs = prepare_lhs(tile, s, t, first_row, call.rows);
  MlirValue sums =
      s->is_one_stretch ? fr_const_index(b, 0) : fr_index_scale(b, row, s->task_columns);

  fr_emitter *panel = open_range(tile, t->block.panels);
  b = &panel->b;
  call.panel = (fr_tile_operand){.buffer = s->packed.ptr ? s->packed : t->panels,
                                 .offset = panel_start(b, s, t, fr_counter_of(panel))};
  call.upcoming = upcoming_part(b, s, t, call.panel.offset, fr_counter_of(tile));
  if (s->scales.ptr)
    call.scales = scales_of(b, s, t, fr_counter_of(panel));
  call.sums.buffer = t->sums;
  call.sums.offset =
      fr_index_add(b, sums, fr_index_scale(b, fr_counter_of(panel), product->panel_width));
  call.sums.row_stride = fr_const_index(b, s->task_columns);
  call_tile(b, s, t, fr_counter_of(panel), &call);
  fr_close_loops(tile, panel, FR_NOTHING_CARRIED);

  fr_emitter *complete =
      t->is_last.ptr ? fr_nested_emitter(tile, fr_if(&tile->b, t->is_last).then) : tile;
  emit_epilogue(complete, s, t, first_row, call.rows, sums);
  fr_close_loops(e, complete, FR_NOTHING_CARRIED);
}

MlirValue fr_part_of(fr_builder *b, MlirValue whole, int64_t most, MlirValue index,
                     MlirValue *first) {
  int64_t count = 0;
  bool is_static = fr_match_int(whole, &count);
  *first = is_static && count <= most ? fr_const_index(b, 0) : fr_index_scale(b, index, most);
  MlirValue full = fr_const_index(b, most);
  if (is_static && count > 0 && count % most == 0)
    return full;
  MlirValue length = fr_index_min(b, fr_index_sub(b, whole, *first), full);
  // It is never negative, but a range analysis cannot see that.
  return fr_index_max(b, length, fr_const_index(b, 0));
}

static MlirValue scratch(fr_builder *b, fr_dtype dtype, int64_t count) {
  return fr_emit(b, "kernel.scratch", fr_flat_buffer_type(b->context, dtype, count), FR_NO_VALUES);
}

static void emit_task(fr_emitter *e, const schedule *s, MlirValue column_block,
                      MlirValue row_block) {
  fr_builder *b = &e->b;
  task t = {0};
  t.block.most_depth = s->most_depth;
  t.rows = fr_part_of(b, s->rows, s->task_rows, row_block, &t.first_row);
  t.block.columns = fr_part_of(b, s->columns, s->task_columns, column_block, &t.block.first_column);
  t.block.panels = fr_index_ceildiv(b, t.block.columns, s->product.panel_width);
  t.sums = scratch(b, s->product.dtype,
                   (s->is_one_stretch ? s->product.tile_rows : s->task_rows) * s->task_columns);
  fr_dtype factors = s->is_in_pairs ? FR_BFLOAT16 : s->product.dtype;
  if (!s->packed.ptr)
    t.panels = scratch(b, factors, s->most_depth * s->task_columns);
  if (!s->lhs.buffer.ptr)
    t.lhs = scratch(b, factors, s->most_depth * s->product.tile_rows);

  // An empty sum still has to be stored.
  MlirValue one = fr_const_index(b, 1);
  MlirValue stretches = fr_index_max(b, fr_index_ceildiv(b, s->depth, s->most_depth), one);
  fr_emitter *stretch = s->is_one_stretch ? e : open_range(e, stretches);
  MlirValue index = s->is_one_stretch ? one : fr_counter_of(stretch);
  b = &stretch->b;
  t.block.depth = fr_part_of(b, s->depth, s->most_depth, index, &t.block.first_depth);
  if (!s->is_one_stretch)
    t.is_last = fr_cmpi(b, FR_EQ, fr_index_add(b, index, one), stretches);
  if (!s->packed.ptr)
    fr_pack_panels(stretch, &s->product, &t.block, t.panels);
  emit_tiles(stretch, s, &t);
  fr_close_loops(e, stretch, FR_NOTHING_CARRIED);
}

static bool is_batch(const schedule *s, size_t i) {
  return !s->product.is_row[i] && i != s->product.column;
}

static void emit_grid(fr_emitter *e, const schedule *s) {
  fr_builder *b = &e->b;
  MlirValue extents[FR_MAX_RANK];
  size_t rank = 0;
  for (size_t i = 0; i < rank_of(s); i++)
    if (is_batch(s, i))
      extents[rank++] = fr_uniform_index(e, fr_operand(s->product.parallel, i));
  extents[rank++] = fr_index_ceildiv(b, s->columns, s->task_columns);
  extents[rank++] = fr_index_ceildiv(b, s->rows, s->task_rows);
  // Fetching a panel takes about as long as multiplying several rows by it.
  MlirValue rows = fr_index_min(b, s->rows, fr_const_index(b, s->task_rows));
  rows = fr_index_add(b, rows, fr_const_index(b, s->product.tile_rows));
  MlirValue columns = fr_index_min(b, s->columns, fr_const_index(b, s->task_columns));
  MlirValue depth =
      fr_index_add(b, s->depth, fr_const_index(b, (int64_t)s->product.along_columns.code_size));
  MlirValue cost = fr_task_cost(b, 0.5 / s->product.lanes, FR_VALUES(rows, columns, depth));

  fr_emitter *body = fr_open_grid(e, (fr_values){extents, rank}, cost);
  rank = 0;
  for (size_t i = 0; i < rank_of(s); i++)
    if (is_batch(s, i))
      fr_bind_uniform(body, counter_at(s, i), fr_argument(body->b.block, rank++));
  emit_task(body, s, fr_argument(body->b.block, rank), fr_argument(body->b.block, rank + 1));
}

// The tiles read the left factor in place if it is one load, with even steps in both directions.
static void find_plain_lhs(fr_emitter *e, schedule *s) {
  fr_access load;
  s->only_row = SIZE_MAX;
  if (!fr_match_access(fr_definer(s->product.lhs), &load) || load.mask.ptr ||
      fr_stride_in(&s->product.along_depth, load.offset) == FR_STRIDE_IRREGULAR)
    return;
  for (size_t i = 0; i < rank_of(s); i++) {
    if (!s->product.is_row[i])
      continue;
    fr_estimate along = fr_estimate_body(e->arena, e->cpu, s->product.parallel, counter_at(s, i));
    if (s->only_row != SIZE_MAX || fr_stride_in(&along, load.offset) == FR_STRIDE_IRREGULAR)
      return;
    s->only_row = i;
  }
  s->lhs = load;
}

static int64_t round_up(int64_t count, int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

static void choose_blocks(const fr_cpu *cpu, schedule *s) {
  const fr_product *product = &s->product;
  int64_t size = (int64_t)fr_dtype_size(product->dtype), count;
  s->task_columns = round_up(TASK_BYTES / size, product->panel_width);
  if (fr_match_int(s->columns, &count) && count < s->task_columns)
    s->task_columns = round_up(count, product->panel_width);
  // Half of L2 is for the panels; the left factor, the sums and the next panels share the rest.
  int64_t fitting = cpu->l2_bytes / (s->packed.ptr ? 3 : 2) / (s->task_columns * size);
  s->most_depth = round_up(fitting < MOST_DEPTH ? fitting : MOST_DEPTH, product->lanes);
  if (fr_match_int(s->depth, &count)) {
    int64_t stretches = count > 0 ? (count + s->most_depth - 1) / s->most_depth : 1;
    s->most_depth = round_up(count > 0 ? (count + stretches - 1) / stretches : 1, product->lanes);
    s->is_one_stretch = stretches == 1;
  }
  s->task_rows = (int64_t)TILES_PER_TASK * product->tile_rows;
  s->possible_rows = (2U << product->tile_rows) - 2;
  if (fr_match_int(s->rows, &count) && count > 0) {
    s->task_rows = count < s->task_rows ? round_up(count, product->tile_rows) : s->task_rows;
    s->possible_rows = (1U << count % product->tile_rows & ~1U) |
                       (unsigned)(count >= product->tile_rows) << product->tile_rows;
  }
}

// The buffer that `value` is loaded from, if it is in panels that suit the tile.
static MlirValue panels_behind(fr_emitter *e, const schedule *s, MlirValue value) {
  MlirOperation load = fr_definer(value);
  MlirAttribute width =
      fr_op_is(load, "kernel.load") ? fr_get_attr(load, FR_ATTR_PANEL_WIDTH) : (MlirAttribute){0};
  if (!width.ptr || !mlirAttributeEqual(width, fr_int_attr(e->b.context, s->product.panel_width)))
    return (MlirValue){0};
  return fr_lanes_of(e, fr_operand(load, 0)).first;
}

static void find_panels(fr_emitter *e, schedule *s) {
  fr_factor factor = fr_split_factor(s->product.rhs);
  MlirValue packed = panels_behind(e, s, factor.stored);
  if (!packed.ptr)
    return;
  if (factor.scaling.ptr) {
    MlirValue scale = fr_operand(factor.scaling, factor.scale), scales = panels_behind(e, s, scale);
    MlirAttribute depth =
        scales.ptr ? fr_get_attr(fr_definer(scale), FR_ATTR_GROUP_DEPTH) : (MlirAttribute){0};
    if (!depth.ptr || !mlirAttributeIsAInteger(depth) || mlirIntegerAttrGetValueInt(depth) < 1)
      return;
    s->scales = scales;
    s->group_depth = mlirIntegerAttrGetValueInt(depth);
  }
  s->packed = packed;
  s->widening = factor.widening.ptr ? fr_op_name(factor.widening) : NULL;
}

static bool is_widened_bf16(MlirValue factor) {
  MlirOperation op = fr_definer(factor);
  return fr_op_is(op, "arith.extf") && mlirTypeIsABF16(fr_type(fr_operand(op, 0)));
}

static void find_pairs(const fr_cpu *cpu, schedule *s) {
  fr_product *product = &s->product;
  s->is_in_pairs = cpu->has_mask_registers && fr_cpu_has(cpu, "avx512bf16") &&
                   product->dtype == FR_FLOAT32 && is_widened_bf16(product->lhs) &&
                   is_widened_bf16(product->rhs);
  if (!s->is_in_pairs)
    return;
  s->widening = "arith.extf";
  product->lhs = fr_operand(fr_definer(product->lhs), 0);
  product->rhs = fr_operand(fr_definer(product->rhs), 0);
}

static bool plan(fr_emitter *e, MlirOperation op, schedule *s) {
  if (!fr_match_product(e->arena, e->cpu, op, &s->product))
    return false;
  fr_builder *b = &e->b;
  s->rows = fr_const_index(b, 1);
  for (size_t i = 0; i < rank_of(s); i++)
    if (s->product.is_row[i])
      s->rows = fr_index_mul(b, s->rows, fr_uniform_index(e, fr_operand(op, i)));
  s->columns = fr_uniform_index(e, fr_operand(op, s->product.column));
  s->depth = fr_uniform_index(e, fr_operand(s->product.reduce, 0));
  find_panels(e, s);
  s->epilogue_vectors = 1;
  find_plain_lhs(e, s);
  find_pairs(e->cpu, s);
  choose_blocks(e->cpu, s);
  return true;
}

bool fr_emit_matmul(fr_emitter *e, MlirOperation op) {
  schedule s = {0};
  if (!plan(e, op, &s) || !s.packed.ptr)
    return false;
  // After a short sum, the epilogue's latency is what takes the time.
  s.epilogue_vectors = s.product.vectors >= 4 ? 4 : s.product.vectors >= 2 ? 2 : 1;
  fr_emitter *at = fr_nested_emitter(e, e->b);
  for (size_t i = 0; i < rank_of(&s); i++)
    if (is_batch(&s, i))
      at = fr_open_span(at, counter_at(&s, i), fr_whole_counter(at, op, i), FR_NOTHING_CARRIED);
  fr_emitter *columns = open_range(at, fr_index_ceildiv(&at->b, s.columns, s.task_columns));
  fr_emitter *rows = open_range(columns, fr_index_ceildiv(&columns->b, s.rows, s.task_rows));
  emit_task(rows, &s, fr_counter_of(columns), fr_counter_of(rows));
  fr_close_loops(e, rows, FR_NOTHING_CARRIED);
  return true;
}

bool fr_spread_matmul(fr_emitter *e, MlirOperation op) {
  schedule s = {0};
  if (!plan(e, op, &s))
    return false;
  fr_builder *b = &e->b;
  int64_t rows;
  bool is_static = fr_match_int(s.rows, &rows);
  if (!s.packed.ptr && is_static && rows < FEWEST_PACKED_ROWS)
    return false;
  if (s.packed.ptr || is_static) {
    emit_grid(e, &s);
    return true;
  }
  MlirValue are_few = fr_cmpi(b, FR_SLT, s.rows, fr_const_index(b, FEWEST_PACKED_ROWS));
  fr_branch branch = fr_if_else(b, are_few, FR_NO_TYPES);
  fr_spread_parallel(fr_nested_emitter(e, branch.then), op);
  fr_yield(&branch.then, FR_NO_VALUES);
  emit_grid(fr_nested_emitter(e, branch.otherwise), &s);
  fr_yield(&branch.otherwise, FR_NO_VALUES);
  return true;
}
