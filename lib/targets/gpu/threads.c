// The schedule that serves every parallel loop: a thread for each position, or for each few.
#include "lib/targets/gpu/schedule.h"

typedef struct plan {
  const fr_gpu_loop *loop;
  size_t fastest;
} plan;

// The thread after the last whole step takes what is left, one position at a time.
static void emit_rest(fr_emitter *e, const fr_gpu_loop *loop, MlirValue number, MlirValue steps,
                      unsigned lanes) {
  MlirBlock body = fr_body(loop->op, 0);
  fr_emitter *last = fr_open_if(e, fr_cmpi(&e->b, FR_EQ, number, steps));
  fr_span rest = {fr_index_scale(&last->b, steps, lanes),
                  fr_uniform_index(last, fr_operand(loop->op, 0)), 1, false};
  fr_emitter *one = fr_open_span(last, fr_argument(body, 0), rest, FR_NOTHING_CARRIED);
  fr_emit_block(one, body);
  fr_close_loops(e, one, FR_NOTHING_CARRIED);
}

static void emit_threads(fr_emitter *e, const void *data, unsigned lanes, fr_value_list *whole) {
  const plan *p = data;
  const fr_gpu_loop *loop = p->loop;
  fr_builder *b = &e->b;
  fr_box box = fr_box_of(e, loop->op, p->fastest, lanes);
  MlirValue steps = fr_box_count(b, &box), count = steps;
  bool has_rest = loop->rank == 1 && fr_extent_or(fr_operand(loop->op, 0), 1) % lanes;
  if (has_rest)
    count = fr_index_ceildiv(b, fr_box_of(e, loop->op, 0, 1).extents[0], lanes);
  else if (loop->rank)
    FR_PUSH(e->arena, *whole, fr_uniform_index(e, fr_operand(loop->op, p->fastest)));

  int64_t threads = FR_BLOCK_THREADS;
  while (threads > loop->gpu->warp_size && threads / 2 >= fr_extent_or(count, threads))
    threads /= 2;
  MlirValue block_count = fr_index_ceildiv(b, count, threads), width = fr_const_index(b, threads);
  fr_launched blocks = fr_open_blocks(e, block_count, (MlirValue){0}, width, fr_const_index(b, 1));
  b = &blocks.body->b;
  MlirValue number = fr_index_add(b, fr_index_scale(b, blocks.number, threads), blocks.x);
  bool is_full = fr_extent_or(steps, 1) % threads == 0 && !has_rest;
  fr_emitter *own =
      fr_open_if(blocks.body, is_full ? (MlirValue){0} : fr_cmpi(b, FR_SLT, number, steps));
  fr_enter_box(own, &box, number, NULL);
  fr_emit_block(own, fr_body(loop->op, 0));
  fr_close_loops(blocks.body, own, FR_NOTHING_CARRIED);
  if (has_rest)
    emit_rest(blocks.body, loop, number, steps, lanes);
  fr_close_blocks(&blocks);
}

void fr_schedule_threads(fr_emitter *e, const fr_gpu_loop *loop) {
  plan p = {loop, fr_fastest_counter(e->arena, loop->accesses, loop->op)};
  // Where each position has a loop of its own, more threads gain more than wider accesses.
  bool has_loops = loop->rank && fr_strides_along(e->arena, loop->op, p.fastest).has_loops;
  fr_emit_variants(e, loop, has_loops ? 1 : fr_widest_lanes(loop, loop->op, p.fastest),
                   emit_threads, &p);
}
