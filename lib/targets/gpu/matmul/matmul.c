// Taking a matrix product apart, and choosing its schedule.
#include "lib/targets/gpu/matmul/matmul.h"

enum {
  FEWEST_LINES = 8, // a product with fewer is bound by memory, like a sum
  FEWEST_RESULTS = 512,
};

static void describe_factor(fr_emitter *e, const fr_matmul *m, fr_factor *f) {
  f->loads = fr_loads_behind(m->loop, f->element);
  fr_op_list loads = f->loads.accesses;
  f->runs_along_depth =
      f->last_counter == SIZE_MAX || fr_traffic(e->arena, loads, m->product.reduce, 0) <
                                         fr_traffic(e->arena, loads, m->loop->op, f->last_counter);
  f->count = fr_box_count(&e->b, &f->lines);
}

static void describe(fr_emitter *e, fr_matmul *m) {
  m->factors[FR_LHS] = (fr_factor){.element = m->product.lhs, .last_counter = SIZE_MAX};
  m->factors[FR_RHS] = (fr_factor){.element = m->product.rhs};
  for (size_t i = 0; i < m->loop->rank; i++) {
    fr_factor *f = i == m->product.column ? &m->factors[FR_RHS]
                   : m->product.is_row[i] ? &m->factors[FR_LHS]
                                          : NULL;
    fr_box_add_counter(e, f ? &f->lines : &m->batches, m->loop->op, i);
    if (f)
      f->last_counter = i;
  }
  for (size_t side = 0; side < 2; side++)
    describe_factor(e, m, &m->factors[side]);
  m->depth = fr_uniform_index(e, fr_operand(m->product.reduce, 0));
}

bool fr_schedule_matmul(fr_emitter *e, const fr_gpu_loop *loop) {
  fr_matmul m = {.loop = loop};
  if (!fr_match_product(e->arena, NULL, loop->op, &m.product))
    return false;
  describe(e, &m);
  int64_t rows = fr_extent_or(m.factors[FR_LHS].count, FEWEST_RESULTS);
  int64_t columns = fr_extent_or(m.factors[FR_RHS].count, FEWEST_RESULTS);
  if (rows < FEWEST_LINES || columns < FEWEST_LINES ||
      (double)rows * (double)columns < FEWEST_RESULTS)
    return false;

  const fr_mma *mma = fr_mma_for_matmul(&m);
  MlirValue is_tiled = {0};
  fr_require_at_least(&e->b, m.factors[FR_LHS].count, FEWEST_LINES, &is_tiled);
  if (mma)
    fr_require_at_least(&e->b, m.depth, 1, &is_tiled);
  fr_emitter *otherwise, *tiled = fr_open_choice(e, is_tiled, &otherwise);
  if (otherwise)
    fr_schedule_untiled(otherwise, loop);
  if (mma)
    fr_emit_tensor_matmul(tiled, &m, mma);
  else
    fr_emit_plain_matmul(tiled, &m);
  return true;
}
