// Choosing how a matrix product is cut into tasks and stretches, and where its tiles read.
#include "lib/targets/cpu/matmul.h"

#include <math.h>

enum {
  // Enough rows to pay for packing the panels, or for fetching those that are packed.
  TILES_PER_PACKING = 86,
  TILES_PER_FETCH = 22,
  TASK_BYTES = 512, // of a row of sums
  ENOUGH_TASKS = 6,
  SHORT_SUM = 128,
  MOST_DEPTH = 1024,
  SHORTEST_STRETCH = 64, // that is worth a trip of the sums through memory
};

// The tiles read the left factor in place if it is one load, with even steps along the depth.
static void find_plain_lhs(fr_emitter *e, fr_matmul *m) {
  const fr_product *product = &m->product;
  fr_access load;
  m->only_row = SIZE_MAX;
  m->runs = fr_find_runs(e->arena, product);
  if (!fr_match_access(fr_definer(product->lhs), &load) || load.mask.ptr ||
      fr_stride_in_run(e->arena, product, &m->runs, load.offset) == FR_STRIDE_IRREGULAR ||
      (m->runs.length && m->runs.length < SHORTEST_STRETCH))
    return;
  for (size_t i = 0; i < fr_matmul_rank(m); i++) {
    if (!product->is_row[i])
      continue;
    MlirValue counter = fr_argument(fr_body(product->parallel, 0), i);
    fr_estimate along = fr_estimate_body(e->arena, e->cpu, product->parallel, counter);
    m->is_uneven |=
        m->only_row != SIZE_MAX || fr_stride_in(&along, load.offset) == FR_STRIDE_IRREGULAR;
    m->only_row = i;
  }
  m->lhs = load;
}

// The load that gives `value`, if it reads panels that suit the tile.
static MlirOperation panels_behind(fr_emitter *e, const fr_matmul *m, MlirValue value) {
  MlirOperation load = fr_definer(value);
  MlirAttribute width =
      fr_op_is(load, "kernel.load") ? fr_get_attr(load, FR_ATTR_PANEL_WIDTH) : (MlirAttribute){0};
  if (!width.ptr || !mlirAttributeEqual(width, fr_int_attr(e->b.context, m->product.panel_width)))
    return (MlirOperation){0};
  return load;
}

static void find_panels(fr_emitter *e, fr_matmul *m) {
  fr_factor factor = fr_split_factor(m->product.rhs);
  MlirOperation packed = panels_behind(e, m, factor.stored);
  if (!packed.ptr)
    return;
  if (factor.scaling.ptr) {
    MlirOperation scales = panels_behind(e, m, fr_operand(factor.scaling, factor.scale));
    MlirAttribute depth =
        scales.ptr ? fr_get_attr(scales, FR_ATTR_GROUP_DEPTH) : (MlirAttribute){0};
    if (!depth.ptr || !mlirAttributeIsAInteger(depth) || mlirIntegerAttrGetValueInt(depth) < 1)
      return;
    m->scales = scales;
    m->kind.group_depth = mlirIntegerAttrGetValueInt(depth);
  }
  m->packed = packed;
  m->kind.widening = factor.widening.ptr ? fr_op_name(factor.widening) : NULL;
}

static bool is_widened_bf16(MlirValue factor) {
  MlirOperation op = fr_definer(factor);
  return fr_op_is(op, "arith.extf") && mlirTypeIsABF16(fr_type(fr_operand(op, 0)));
}

static void find_pairs(const fr_cpu *cpu, fr_matmul *m) {
  fr_product *product = &m->product;
  m->kind.is_in_pairs = cpu->has_mask_registers && fr_cpu_has(cpu, "avx512bf16") &&
                        product->dtype == FR_FLOAT32 && is_widened_bf16(product->lhs) &&
                        is_widened_bf16(product->rhs);
  if (!m->kind.is_in_pairs)
    return;
  m->kind.widening = "arith.extf";
  product->lhs = fr_operand(fr_definer(product->lhs), 0);
  product->rhs = fr_operand(fr_definer(product->rhs), 0);
}

// The size, a multiple of `unit`, of the fewest equal parts of `whole` that are about `most` or
// less.
static int64_t even_part(MlirValue whole, int64_t most, int64_t unit) {
  int64_t count = 0;
  most = fr_next_multiple(most, unit);
  if (!fr_match_int(whole, &count))
    return most;
  if (count <= 0)
    return unit;
  int64_t parts = (count + most - 1) / most;
  return fr_next_multiple((count + parts - 1) / parts, unit);
}

static double static_or_one(MlirValue extent) {
  int64_t count = 1;
  return fr_match_index(extent, &count) && count > 1 ? (double)count : 1;
}

// Threads run at different speeds, so a small product is cut into narrower tasks. That costs
// nothing unless each of them computes the left factor.
static int64_t choose_task_columns(const fr_matmul *m, int64_t most) {
  const fr_product *product = &m->product;
  double elements = 1;
  for (size_t i = 0; i < fr_matmul_rank(m); i++)
    elements *= static_or_one(fr_operand(product->parallel, i));
  double rows = fmin(static_or_one(m->rows), (double)m->task_rows);
  // A tile of one row takes several panels.
  int64_t fewest = rows > product->tile_rows ? most / 4 : most / 2, columns = 0;
  while (m->lhs.buffer.ptr && fr_match_int(m->columns, &columns) && most > fewest &&
         most > product->panel_width && elements < ENOUGH_TASKS * rows * (double)most)
    most /= 2;
  return even_part(m->columns, most, product->panel_width);
}

// In place, a stretch must lie within one run. 0 if no good length does.
static int64_t stretch_within_run(int64_t run, int64_t most) {
  for (int64_t length = run < most ? run : most; length >= SHORTEST_STRETCH; length--)
    if (run % length == 0)
      return length;
  return 0;
}

static void choose_stretches(const fr_cpu *cpu, fr_matmul *m) {
  // Half of L2 is for the panels; the left factor, the sums and the next panels share the rest.
  int64_t row_bytes = m->task_columns * (int64_t)fr_dtype_size(m->product.dtype), depth = 0;
  int64_t most = cpu->l2_bytes / (m->packed.ptr ? 3 : 2) / row_bytes;
  most = most < MOST_DEPTH ? most : MOST_DEPTH;
  if (m->lhs.buffer.ptr && m->runs.length)
    m->most_depth = stretch_within_run(m->runs.length, most + most / 4);
  if (!m->most_depth) {
    m->most_depth = even_part(m->depth, most, m->product.lanes);
    m->lhs = m->runs.length ? (fr_access){0} : m->lhs;
  }
  bool is_static = fr_match_int(m->depth, &depth);
  m->is_one_stretch = is_static && depth <= m->most_depth;
  m->kind.unroll = fr_tile_unroll(&m->product, is_static ? depth : m->most_depth);
  m->kind.is_ragged = !is_static || (depth | m->most_depth | m->kind.group_depth) % 4 != 0;
}

// One prefetch in each step of a tile costs little. Few tiles must each do more.
static unsigned choose_fetchers(const fr_cpu *cpu, const fr_matmul *m, int64_t rows) {
  if (!m->packed.ptr)
    return 0;
  fr_buffer_layout layout = fr_layout_of(fr_type(fr_operand(m->packed, 0)));
  int64_t size = (int64_t)fr_dtype_size(layout.dtype), count = fr_static_count(&layout);
  if (count != FR_DYNAMIC && count * size <= cpu->l2_bytes / 4)
    return 0;
  int64_t lines = m->product.panel_width * size * m->kind.unroll / FR_CACHE_LINE;
  bool has_few_tiles = m->kind.unroll > 1 && rows < (int64_t)4 * m->product.tile_rows;
  return lines >= 4 && !has_few_tiles ? 4 : lines >= 2 ? 2 : 1;
}

bool fr_plan_matmul(fr_emitter *e, MlirOperation op, bool is_nested, fr_matmul *m) {
  *m = (fr_matmul){0};
  const fr_product *product = &m->product;
  if (!fr_match_product(e->arena, e->cpu, op, &m->product))
    return false;
  m->rows = fr_const_index(&e->b, 1);
  for (size_t i = 0; i < fr_matmul_rank(m); i++)
    if (product->is_row[i])
      m->rows = fr_index_mul(&e->b, m->rows, fr_uniform_index(e, fr_operand(op, i)));
  m->columns = fr_uniform_index(e, fr_operand(op, product->column));
  m->depth = fr_uniform_index(e, fr_operand(product->reduce, 0));
  find_panels(e, m);
  find_plain_lhs(e, m);
  find_pairs(e->cpu, m);

  int64_t tiles = m->packed.ptr ? TILES_PER_FETCH : TILES_PER_PACKING, rows = 0;
  m->task_rows = even_part(m->rows, tiles * product->tile_rows, product->tile_rows);
  int64_t most_columns = TASK_BYTES / (int64_t)fr_dtype_size(product->dtype);
  m->task_columns = even_part(m->columns, most_columns, product->panel_width);
  choose_stretches(e->cpu, m);
  if (!is_nested)
    m->task_columns = choose_task_columns(m, most_columns);
  // After a short sum, the epilogue's latency is what takes the time.
  bool is_short = is_nested || (m->is_one_stretch && m->most_depth <= SHORT_SUM &&
                                static_or_one(m->rows) > product->tile_rows);
  m->epilogue_vectors = !is_short ? 1 : product->vectors >= 4 ? 4 : product->vectors >= 2 ? 2 : 1;
  if (!fr_match_int(m->rows, &rows) || rows <= 0)
    rows = -1;
  m->possible_rows = fr_tile_heights(product, rows);
  m->kind.fetchers = choose_fetchers(e->cpu, m, rows);
  return true;
}
