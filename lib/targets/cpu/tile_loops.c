// The loops of one tile. They have as few instructions as possible beside the multiplications: a
// core that is shared with another thread, or that decodes four at a time, has no slots to spare.
#include "lib/targets/cpu/tile_loops.h"
#include "lib/targets/cpu/schedule.h"
#include "lib/targets/llvm/to_llvm.h"

enum {
  MOST_SUMS = 32,
  FEWEST_SUMS = 8, // that keep two multipliers busy, each with a latency of four
  PREFETCH_BYTES = 1024,
};

typedef struct tile {
  const fr_product *product;
  const fr_tile_kind *kind;
  const MlirValue *in;
  fr_dtype stored;
  unsigned rows, panels, count;
  MlirType vector;
  MlirValue first_panel, columns[FEWEST_SUMS], starts[FEWEST_SUMS], scales[FEWEST_SUMS];
  MlirValue sums[MOST_SUMS]; // by panel, row and vector
} tile;

// offset + count * stride
static MlirValue advance(fr_builder *b, MlirValue offset, MlirValue stride, int64_t count) {
  return fr_index_add(b, offset, fr_index_scale(b, stride, count));
}

static MlirValue *sum_at(tile *t, unsigned panel, unsigned row, unsigned vector) {
  return &t->sums[(panel * t->rows + row) * t->product->vectors + vector];
}

static MlirValue sum_offset(fr_builder *b, const tile *t, unsigned i) {
  const fr_product *product = t->product;
  unsigned row = i / product->vectors % t->rows, panel = i / product->vectors / t->rows;
  MlirValue start = advance(b, t->columns[panel], t->in[FR_TILE_SUMS_STRIDE], row);
  return fr_plus(b, start, (int64_t)(i % product->vectors) * product->lanes);
}

static MlirValue lhs_offset(fr_builder *b, const tile *t, unsigned row, MlirValue k) {
  MlirValue start = t->in[FR_TILE_LHS_OFFSET], stride = t->in[FR_TILE_LHS_ROW_STRIDE];
  if (row)
    start = stride.ptr ? advance(b, start, stride, row) : t->in[FR_TILE_LATER_ROWS + row - 1];
  return fr_index_add(b, start, fr_index_mul(b, k, t->in[FR_TILE_LHS_COLUMN_STRIDE]));
}

static void prefetch_range(fr_builder *b, const tile *t, MlirValue offset, int64_t count,
                           bool is_distant) {
  for (int64_t at = 0; at < count; at += FR_CACHE_LINE / (int64_t)fr_dtype_size(t->stored))
    fr_prefetch(b, t->in[FR_TILE_PANELS], fr_plus(b, offset, at), is_distant);
}

// For the `terms` terms from `k` on.
static void prefetch_ahead(fr_builder *b, const tile *t, MlirValue k, unsigned terms) {
  int64_t width = t->product->panel_width, fetchers = t->kind->fetchers;
  bool is_full = t->rows == t->product->tile_rows;
  // In an unrolled loop these only get in the way of the hardware's own prefetching.
  for (unsigned p = 0; t->kind->unroll == 1 && p < t->panels; p++) {
    MlirValue own = advance(b, t->starts[p], k, width);
    prefetch_range(b, t, fr_plus(b, own, PREFETCH_BYTES / (int64_t)fr_dtype_size(t->stored)),
                   terms * width, false);
  }
  if (!fetchers || !is_full)
    return;
  MlirValue share = fr_index_add(b, t->starts[0], t->in[FR_TILE_UPCOMING]);
  prefetch_range(b, t, advance(b, share, k, width / fetchers), terms * width / fetchers, true);
}

static MlirValue load_factor(fr_builder *b, const tile *t, MlirValue offset) {
  MlirType stored = fr_lanes_type(fr_storage_type(b->context, t->stored), t->product->lanes);
  MlirValue factor = fr_load_lanes(b, stored, t->in[FR_TILE_PANELS], offset, (MlirValue){0});
  return t->kind->widening ? fr_emit(b, t->kind->widening, t->vector, FR_VALUES(factor)) : factor;
}

static MlirValue load_lhs(fr_builder *b, const tile *t, MlirValue offset) {
  MlirType element = fr_element_type(t->vector);
  MlirValue x = fr_load_lanes(b, t->kind->is_in_pairs ? mlirBF16TypeGet(b->context) : element,
                              t->in[FR_TILE_LHS], offset, (MlirValue){0});
  if (t->kind->is_in_pairs)
    x = fr_emit(b, "arith.extf", element, FR_VALUES(x));
  return fr_splat(b, x, t->product->lanes);
}

static void add_term(fr_builder *b, tile *t, MlirValue k) {
  const fr_product *product = t->product;
  MlirValue repeated[MOST_SUMS] = {0}, factors[MOST_SUMS];
  for (unsigned p = 0; p < t->panels; p++) {
    MlirValue row = advance(b, t->starts[p], k, product->panel_width);
    for (unsigned v = 0; v < product->vectors; v++)
      factors[v] = load_factor(b, t, fr_plus(b, row, (int64_t)v * product->lanes));
    for (unsigned r = 0; r < t->rows; r++) {
      if (!p)
        repeated[r] = load_lhs(b, t, lhs_offset(b, t, r, k));
      for (unsigned v = 0; v < product->vectors; v++) {
        MlirValue *sum = sum_at(t, p, r, v);
        *sum = fr_emit(b, "math.fma", t->vector, FR_VALUES(repeated[r], factors[v], *sum));
      }
    }
  }
}

static MlirValue pick_pairs(fr_builder *b, MlirValue x, MlirValue y, const int64_t *picks,
                            unsigned count) {
  MlirValue bits = fr_shuffle_lanes(b, x, y, picks, count);
  MlirType type = fr_type_like(fr_type(bits), mlirBF16TypeGet(b->context));
  return fr_emit(b, "arith.bitcast", type, FR_VALUES(bits));
}

// Terms k and k + 1 of one panel. The left factor's column stride is 1.
static void add_pair(fr_builder *b, tile *t, unsigned panel, MlirValue k) {
  const fr_product *product = t->product;
  MlirType i16 = mlirIntegerTypeGet(b->context, 16);
  unsigned width = (unsigned)product->panel_width, count = 2 * product->lanes;
  MlirValue none = {0}, terms[2], factors[MOST_SUMS];
  for (int i = 0; i < 2; i++) {
    MlirValue offset = advance(b, t->starts[panel], fr_plus(b, k, i), width);
    terms[i] = fr_kernel_load(b, fr_lanes_type(i16, width), t->in[FR_TILE_PANELS], offset, none);
  }
  int64_t picks[MOST_SUMS];
  for (unsigned v = 0; v < product->vectors; v++) {
    for (unsigned i = 0; i < count; i++)
      picks[i] = i % 2 * width + v * product->lanes + i / 2;
    factors[v] = pick_pairs(b, terms[0], terms[1], picks, count);
  }
  for (unsigned i = 0; i < count; i++)
    picks[i] = i % 2;
  for (unsigned r = 0; r < t->rows; r++) {
    MlirValue offset = lhs_offset(b, t, r, k);
    MlirValue pair = fr_kernel_load(b, fr_lanes_type(i16, 2), t->in[FR_TILE_LHS], offset, none);
    MlirValue x = pick_pairs(b, pair, pair, picks, count);
    for (unsigned v = 0; v < product->vectors; v++) {
      MlirValue *sum = sum_at(t, panel, r, v);
      *sum = fr_call_intrinsic(b, "llvm.x86.avx512bf16.dpbf16ps.512", t->vector,
                               FR_VALUES(*sum, x, factors[v]));
    }
  }
}

// Adds terms [begin, end) to the sums, `step` at a time.
static void add_terms(fr_builder *outside, tile *t, MlirValue begin, MlirValue end, unsigned step) {
  fr_values sums = {t->sums, t->count};
  fr_loop loop = fr_for(outside, begin, end, fr_const_int(outside, fr_type(end), step), sums);
  fr_builder *b = &loop.body;
  for (unsigned i = 0; i < t->count; i++)
    t->sums[i] = fr_loop_carried(&loop, i);
  if (step >= t->kind->unroll)
    prefetch_ahead(b, t, loop.index, step);
  bool takes_pairs = t->kind->is_in_pairs && step > 1;
  for (unsigned i = 0; i < step; i += 1 + takes_pairs) {
    MlirValue k = fr_plus(b, loop.index, i);
    for (unsigned p = 0; takes_pairs && p < t->panels; p++)
      add_pair(b, t, p, k);
    if (!takes_pairs)
      add_term(b, t, k);
  }
  fr_yield(b, sums);
  for (unsigned i = 0; i < t->count; i++)
    t->sums[i] = fr_result(loop.op, i);
}

static void clear_sums(fr_builder *b, tile *t) {
  MlirValue zero = fr_const_float(b, t->vector, 0);
  for (unsigned i = 0; i < t->count; i++)
    t->sums[i] = zero;
}

static void start_sums(fr_builder *b, tile *t) {
  MlirType types[MOST_SUMS];
  for (unsigned i = 0; i < t->count; i++)
    types[i] = t->vector;
  fr_branch start = fr_if_else(b, t->in[FR_TILE_CONTINUES], (fr_types){types, t->count});
  clear_sums(&start.otherwise, t);
  fr_yield(&start.otherwise, (fr_values){t->sums, t->count});
  for (unsigned i = 0; i < t->count; i++)
    t->sums[i] = fr_kernel_load(&start.then, t->vector, t->in[FR_TILE_SUMS],
                                sum_offset(&start.then, t, i), (MlirValue){0});
  fr_yield(&start.then, (fr_values){t->sums, t->count});
  for (unsigned i = 0; i < t->count; i++)
    t->sums[i] = fr_result(start.op, i);
}

// Past the end, the last panel is taken again.
static void find_panels(fr_builder *b, tile *t) {
  MlirValue last = fr_plus(b, t->in[FR_TILE_PANEL_COUNT], -1);
  for (unsigned p = 0; p < t->panels; p++) {
    MlirValue panel = p ? fr_index_min(b, fr_plus(b, t->first_panel, p), last) : t->first_panel;
    MlirValue before = fr_index_mul(b, panel, t->in[FR_TILE_PANEL_STRIDE]);
    t->starts[p] = fr_index_add(b, t->in[FR_TILE_PANEL_OFFSET], before);
    t->columns[p] = advance(b, t->in[FR_TILE_SUMS_OFFSET], panel, t->product->panel_width);
    if (!t->kind->group_depth)
      continue;
    before = fr_index_mul(b, panel, t->in[FR_TILE_SCALES_STRIDE]);
    t->scales[p] = fr_index_add(b, t->in[FR_TILE_SCALES_OFFSET], before);
  }
}

static void add_range(fr_builder *b, tile *t, MlirValue begin, MlirValue end) {
  unsigned step = t->kind->is_in_pairs && t->kind->unroll == 1 ? 2 : t->kind->unroll;
  if (step == 1 || !t->kind->is_ragged) {
    add_terms(b, t, begin, end, step);
    return;
  }
  MlirValue count = fr_index_sub(b, end, begin);
  count = fr_binary(b, "arith.andi", count, fr_const_int(b, fr_type(count), -(int64_t)step));
  MlirValue middle = fr_index_add(b, begin, count);
  add_terms(b, t, begin, middle, step);
  add_terms(b, t, middle, end, 1);
}

static void store_sums(fr_builder *b, const tile *t) {
  for (unsigned i = 0; i < t->count; i++)
    fr_kernel_store(b, t->sums[i], t->in[FR_TILE_SUMS], sum_offset(b, t, i), (MlirValue){0});
}

// A panel that is taken twice must be read both times before it is written.
static void add_scaled_sums(fr_builder *b, tile *t, MlirValue group) {
  const fr_product *product = t->product;
  unsigned each = t->count / t->panels;
  MlirValue none = {0}, totals[FEWEST_SUMS], offsets[FEWEST_SUMS];
  for (unsigned i = 0; i < each; i++) {
    for (unsigned p = 0; p < t->panels; p++) {
      MlirValue row = advance(b, t->scales[p], group, product->panel_width);
      MlirValue at = fr_plus(b, row, (int64_t)(i % product->vectors) * product->lanes);
      MlirValue scales = fr_kernel_load(b, t->vector, t->in[FR_TILE_SCALES], at, none);
      offsets[p] = sum_offset(b, t, p * each + i);
      MlirValue earlier = fr_kernel_load(b, t->vector, t->in[FR_TILE_SUMS], offsets[p], none);
      totals[p] =
          fr_emit(b, "math.fma", t->vector, FR_VALUES(t->sums[p * each + i], scales, earlier));
    }
    for (unsigned p = 0; p < t->panels; p++)
      fr_kernel_store(b, totals[p], t->in[FR_TILE_SUMS], offsets[p], none);
  }
}

// Each group's sum is scaled, rather than each of its terms.
static void multiply_in_groups(fr_builder *outside, tile *t) {
  fr_branch start = fr_if_else(outside, t->in[FR_TILE_CONTINUES], FR_NO_TYPES);
  fr_yield(&start.then, FR_NO_VALUES);
  clear_sums(&start.otherwise, t);
  store_sums(&start.otherwise, t);
  fr_yield(&start.otherwise, FR_NO_VALUES);

  int64_t size = t->kind->group_depth;
  MlirValue first = t->in[FR_TILE_FIRST_DEPTH], depth = t->in[FR_TILE_DEPTH];
  MlirValue begin = fr_index_div(outside, first, fr_const_i64(outside, size));
  MlirValue end = fr_index_ceildiv(outside, fr_index_add(outside, first, depth), size);
  fr_loop groups = fr_for(outside, begin, end, fr_const_i64(outside, 1), FR_NO_VALUES);
  fr_builder *b = &groups.body;
  begin = fr_index_sub(b, fr_index_scale(b, groups.index, size), first);
  end = fr_index_min(b, fr_plus(b, begin, size), depth);
  clear_sums(b, t);
  add_range(b, t, fr_index_max(b, begin, fr_const_i64(b, 0)), end);
  add_scaled_sums(b, t, groups.index);
  fr_yield(b, FR_NO_VALUES);
}

static void multiply_panels(fr_builder *b, tile *t) {
  find_panels(b, t);
  if (t->kind->group_depth) {
    multiply_in_groups(b, t);
    return;
  }
  start_sums(b, t);
  add_range(b, t, fr_const_i64(b, 0), t->in[FR_TILE_DEPTH]);
  store_sums(b, t);
}

void fr_emit_tile(fr_builder *b, const fr_product *product, const fr_tile_kind *kind,
                  const MlirValue *in, unsigned rows) {
  enum { MOST_PANELS = 4 };
  tile t = {product, kind, in, fr_layout_of(fr_type(in[FR_TILE_PANELS])).dtype, rows, .panels = 1};
  t.vector = fr_lanes_type(fr_storage_type(b->context, product->dtype), product->lanes);
  MlirValue panels = in[FR_TILE_PANEL_COUNT];
  t.first_panel = fr_const_int(b, fr_type(panels), 0);
  int64_t one;
  bool has_several = !fr_match_int(panels, &one);
  while (has_several && t.panels < MOST_PANELS &&
         2 * t.panels * rows * product->vectors <= FEWEST_SUMS)
    t.panels *= 2;
  t.count = t.panels * rows * product->vectors;
  if (!has_several) {
    multiply_panels(b, &t);
    return;
  }
  fr_loop loop =
      fr_for(b, t.first_panel, panels, fr_const_int(b, fr_type(panels), t.panels), FR_NO_VALUES);
  t.first_panel = loop.index;
  multiply_panels(&loop.body, &t);
  fr_yield(&loop.body, FR_NO_VALUES);
}
