// Computing the factors of a matrix product into the layouts that its tiles read.
#include "lib/targets/cpu/matmul.h"

enum { MOST_LANES = 16 };

static fr_emitter *open_steps(fr_emitter *e, MlirValue end, unsigned step) {
  MlirValue begin = fr_const_index(&e->b, 0);
  fr_loop loop = fr_for(&e->b, begin, end, fr_const_index(&e->b, step), FR_NO_VALUES);
  return fr_nested_emitter(e, loop.body);
}

MlirValue fr_along_lanes(fr_emitter *e, MlirValue value, MlirValue counter, MlirValue first,
                         MlirValue mask, unsigned lanes) {
  e = fr_nested_emitter(e, e->b);
  e->mask = mask;
  fr_bind_positions(e, counter, first, lanes);
  return fr_stored_bits(e, value);
}

// Null if `count` is a whole number of vectors.
static MlirValue lanes_before(fr_builder *b, MlirValue count, MlirValue at, unsigned lanes,
                              int64_t multiple) {
  int64_t constant;
  if (fr_match_int(count, &constant) && constant % multiple == 0)
    return (MlirValue){0};
  return fr_first_lanes(b, fr_index_sub(b, count, at), lanes);
}

static MlirValue panel_offset(fr_builder *b, const fr_product *product, const fr_block *block,
                              MlirValue panel, MlirValue k, MlirValue column) {
  MlirValue row = fr_index_add(b, fr_index_scale(b, panel, block->most_depth), k);
  return fr_index_add(b, fr_index_scale(b, row, product->panel_width), column);
}

static MlirValue column_in_block(fr_builder *b, const fr_product *product, MlirValue panel,
                                 MlirValue column) {
  return fr_index_add(b, fr_index_scale(b, panel, product->panel_width), column);
}

static void pack_along_columns(fr_emitter *e, const fr_product *product, const fr_block *block,
                               MlirValue to) {
  fr_emitter *row = open_steps(e, block->depth, 1);
  MlirValue k = fr_counter_of(row);
  fr_bind_uniform(row, fr_depth_counter(product), fr_index_add(&row->b, block->first_depth, k));
  fr_emitter *panel = open_steps(row, block->panels, 1);
  fr_builder *b = &panel->b;
  for (unsigned v = 0; v < product->vectors; v++) {
    MlirValue column = fr_const_index(b, (int64_t)v * product->lanes);
    MlirValue at = column_in_block(b, product, fr_counter_of(panel), column);
    MlirValue mask = lanes_before(b, block->columns, at, product->lanes, product->panel_width);
    MlirValue value =
        fr_along_lanes(panel, product->rhs, fr_column_counter(product),
                       fr_index_add(b, block->first_column, at), mask, product->lanes);
    fr_kernel_store(b, value, to, panel_offset(b, product, block, fr_counter_of(panel), k, column),
                    (MlirValue){0});
  }
  fr_close_loops(e, panel, FR_NOTHING_CARRIED);
}

// Fusion divides by max(size, 1).
static bool is_kept_positive(MlirValue divisor) {
  MlirOperation op = fr_definer(divisor);
  int64_t least;
  return fr_op_is(op, "arith.maxsi") && fr_match_index(fr_operand(op, 1), &least) && least > 0;
}

// What divides the column counter in the right factor, if anything does. The columns of a
// convolution are the rows of an image, end to end.
static MlirOperation find_column_division(fr_emitter *e, const fr_product *product) {
  fr_op_list divisions = fr_collect_ops(e->arena, product->reduce, "arith.divsi");
  for (size_t i = 0; i < divisions.count; i++) {
    MlirValue divisor = fr_operand(divisions.items[i], 1);
    int64_t constant;
    bool is_positive =
        fr_match_index(divisor, &constant) ? constant > 0 : is_kept_positive(divisor);
    if (fr_operand(divisions.items[i], 0).ptr == fr_column_counter(product).ptr && is_positive &&
        !fr_stride_in(&product->along_columns, divisor) &&
        !fr_stride_in(&product->along_depth, divisor))
      return divisions.items[i];
  }
  return (MlirOperation){0};
}

// Columns [begin, end) of one panel, which starts at column `first`.
static void pack_part_of_panel(fr_emitter *e, const fr_product *product, const fr_block *block,
                               MlirValue to, MlirValue panel, MlirValue first, fr_span part,
                               MlirValue value) {
  fr_emitter *columns = fr_open_span(e, (MlirValue){0}, part, FR_NOTHING_CARRIED);
  MlirValue column = fr_counter_of(columns), within = fr_index_sub(&columns->b, column, first);
  fr_emitter *row = open_steps(columns, block->depth, 1);
  fr_builder *b = &row->b;
  MlirValue k = fr_counter_of(row);
  fr_bind_uniform(row, fr_depth_counter(product), fr_index_add(b, block->first_depth, k));
  if (!value.ptr)
    value = fr_along_lanes(row, product->rhs, fr_column_counter(product), column, row->mask,
                           product->lanes);
  fr_kernel_store(b, value, to, panel_offset(b, product, block, panel, k, within), row->mask);
  fr_close_loops(e, row, FR_NOTHING_CARRIED);
}

// Within a run of columns the quotient is constant, so vectors need neither divide nor gather.
static void pack_in_runs(fr_emitter *e, const fr_product *product, const fr_block *block,
                         MlirValue to, MlirOperation division) {
  MlirValue length = fr_uniform_index(e, fr_operand(division, 1));
  MlirValue last = fr_index_add(&e->b, block->first_column, block->columns);
  fr_emitter *panel = open_steps(e, block->panels, 1);
  fr_builder *b = &panel->b;
  MlirValue number = fr_counter_of(panel), one = fr_const_index(b, 1);
  MlirValue first = column_in_block(b, product, number, block->first_column);
  MlirValue full = fr_index_add(b, first, fr_const_index(b, product->panel_width));
  MlirValue end = fr_index_min(b, full, last);
  MlirType type = fr_lanes_type(fr_type(product->rhs), product->lanes);
  MlirValue zero = mlirTypeIsABF16(fr_type(product->rhs))
                       ? fr_const_int(b, fr_type_like(type, mlirIntegerTypeGet(b->context, 16)), 0)
                       : fr_const_float(b, type, 0);
  pack_part_of_panel(panel, product, block, to, number, first,
                     (fr_span){end, full, product->lanes, true}, zero);

  fr_span runs = {fr_index_div(b, first, length), .lanes = 1};
  runs.end = fr_index_div(b, fr_index_add(b, end, fr_index_sub(b, length, one)), length);
  fr_emitter *run = fr_open_span(panel, fr_result(division, 0), runs, FR_NOTHING_CARRIED);
  b = &run->b;
  MlirValue start = fr_index_mul(b, fr_counter_of(run), length);
  fr_span part = {fr_index_max(b, start, first), .lanes = product->lanes, .is_masked = true};
  part.end = fr_index_min(b, fr_index_add(b, start, length), end);
  pack_part_of_panel(run, product, block, to, number, first, part, (MlirValue){0});
  fr_close_loops(e, run, FR_NOTHING_CARRIED);
}

// Reads squares along the depth, and turns them in registers.
static void pack_along_depth(fr_emitter *e, const fr_product *product, const fr_block *block,
                             MlirValue to) {
  unsigned lanes = product->lanes;
  fr_emitter *panel = open_steps(e, block->panels, 1);
  fr_emitter *columns = open_steps(panel, fr_const_index(&panel->b, product->panel_width), lanes);
  MlirValue first =
      column_in_block(&columns->b, product, fr_counter_of(panel), fr_counter_of(columns));
  MlirValue last = fr_index_sub(&columns->b, block->columns, fr_const_index(&columns->b, 1));
  fr_emitter *square = open_steps(columns, block->depth, lanes);
  fr_builder *b = &square->b;
  MlirValue k = fr_counter_of(square), rows[MOST_LANES];
  MlirValue mask = lanes_before(b, block->depth, k, lanes, lanes);
  MlirValue first_depth = fr_index_add(b, block->first_depth, k);
  for (unsigned i = 0; i < lanes; i++) {
    MlirValue at = fr_index_min(b, fr_index_add(b, first, fr_const_index(b, i)), last);
    fr_bind_uniform(square, fr_column_counter(product), fr_index_add(b, block->first_column, at));
    rows[i] =
        fr_along_lanes(square, product->rhs, fr_depth_counter(product), first_depth, mask, lanes);
  }
  fr_transpose_vectors(b, rows, lanes);
  MlirValue offset =
      panel_offset(b, product, block, fr_counter_of(panel), k, fr_counter_of(columns));
  for (unsigned i = 0; i < lanes; i++)
    fr_kernel_store(b, rows[i], to,
                    fr_index_add(b, offset, fr_const_index(b, i * product->panel_width)),
                    (MlirValue){0});
  fr_close_loops(e, square, FR_NOTHING_CARRIED);
}

// The loads behind `value` that lanes along the estimate's counter would have to gather.
static unsigned gathers_behind(const fr_estimate *estimate, MlirValue value, int depth) {
  MlirOperation op = fr_definer(value);
  fr_access access;
  if (!op.ptr || !depth || !fr_stride_in(estimate, value))
    return 0;
  if (fr_match_access(op, &access))
    return fr_stride_in(estimate, access.offset) != 1;
  unsigned count = 0;
  for (size_t i = 0; i < fr_operand_count(op); i++)
    count += gathers_behind(estimate, fr_operand(op, i), depth - 1);
  return count;
}

void fr_pack_panels(fr_emitter *e, const fr_product *product, const fr_block *block, MlirValue to) {
  enum { SEARCH_DEPTH = 6 };
  MlirOperation division = find_column_division(e, product);
  if (division.ptr)
    pack_in_runs(e, product, block, to, division);
  else if (gathers_behind(&product->along_depth, product->rhs, SEARCH_DEPTH) <
           gathers_behind(&product->along_columns, product->rhs, SEARCH_DEPTH))
    pack_along_depth(e, product, block, to);
  else
    pack_along_columns(e, product, block, to);
}

// A vector of terms, from `k` on in the stretch. It is stored whole, whatever the mask.
static void pack_vector(fr_emitter *e, const fr_product *product, const fr_block *block,
                        MlirValue k, MlirValue mask, fr_tile_operand row) {
  fr_builder *b = &e->b;
  MlirValue value = fr_along_lanes(e, product->lhs, fr_depth_counter(product),
                                   fr_index_add(b, block->first_depth, k), mask, product->lanes);
  fr_kernel_store(b, value, row.buffer, fr_index_add(b, row.offset, k), (MlirValue){0});
}

static void pack_terms(fr_emitter *e, const fr_product *product, const fr_block *block,
                       fr_span span, fr_tile_operand row) {
  fr_emitter *step = fr_open_span(e, (MlirValue){0}, span, FR_NOTHING_CARRIED);
  pack_vector(step, product, block, fr_counter_of(step), step->mask, row);
  fr_close_loops(e, step, FR_NOTHING_CARRIED);
}

static void pack_short_run(fr_emitter *e, const fr_matmul *m, const fr_block *block,
                           MlirValue start, fr_tile_operand row) {
  unsigned lanes = m->product.lanes;
  for (int64_t at = 0; at < m->runs.length; at += lanes) {
    int64_t left = m->runs.length - at;
    MlirValue mask = {0}, k = fr_index_add(&e->b, start, fr_const_index(&e->b, at));
    if (left < lanes)
      mask = fr_first_lanes(&e->b, fr_const_index(&e->b, left), lanes);
    pack_vector(e, &m->product, block, k, mask, row);
  }
}

void fr_pack_row(fr_emitter *e, const fr_matmul *m, const fr_block *block, fr_tile_operand row) {
  enum { MOST_UNROLLED = 8 };
  int64_t length = m->runs.length, depth = 0;
  unsigned lanes = m->product.lanes;
  bool is_whole = fr_match_int(m->depth, &depth) && depth % lanes == 0 && length % lanes == 0;
  fr_span span = {fr_const_index(&e->b, 0), block->depth, lanes, !is_whole};
  if (length < 2) {
    pack_terms(e, &m->product, block, span, row);
    return;
  }
  fr_span runs = {fr_index_div(&e->b, block->first_depth, fr_const_index(&e->b, length)),
                  .lanes = 1};
  runs.end = fr_index_ceildiv(&e->b, fr_index_add(&e->b, block->first_depth, block->depth), length);
  fr_emitter *run = fr_open_span(e, (MlirValue){0}, runs, FR_NOTHING_CARRIED);
  fr_builder *b = &run->b;
  MlirValue start = fr_index_scale(b, fr_counter_of(run), length);
  fr_bind_run(run, &m->runs, start);
  start = fr_index_sub(b, start, block->first_depth);
  if (m->is_one_stretch && depth % length == 0 && length <= (int64_t)MOST_UNROLLED * lanes) {
    pack_short_run(run, m, block, start, row);
  } else {
    span.end = fr_index_min(b, fr_index_add(b, start, fr_const_index(b, length)), span.end);
    span.begin = fr_index_max(b, start, span.begin);
    pack_terms(run, &m->product, block, span, row);
  }
  fr_close_loops(e, run, FR_NOTHING_CARRIED);
}
