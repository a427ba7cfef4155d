// A matrix product without tensor cores.
//
// A block of 16 by 16 threads takes a square of the result. For each stretch of the depth, the
// threads compute the factors' elements into shared memory, while the next stretch is already on
// its way into registers. Each thread sums 4 by 4 or 8 by 8 products, in the order of their terms.
// The sums pass through shared memory, so that the rest of the kernel runs along whole rows.
#include "lib/targets/gpu/matmul/matmul.h"

enum {
  SIDE_THREADS = 16,
  RUN = 4, // elements side by side in a thread's registers
  BAND = SIDE_THREADS * RUN,
  FETCHED = 4, // of each factor, by a thread for a stretch
  DEPTH_RUN = 8,
  MOST_BANDS = 2,
  MOST_SUMS = MOST_BANDS * MOST_BANDS * RUN,
  ENOUGH_BLOCKS = 128,
};

// The left factor, whose outer counters are the rows, or the right one.
typedef struct factor {
  MlirValue element;
  fr_box outer;
  bool runs_along_depth;
  MlirValue count, first, shared;
  struct fetch {
    fr_emitter *at; // with the outer counters bound
    MlirValue exists, k, place;
  } fetches[FETCHED];
} factor;

typedef struct schedule {
  const fr_gpu_loop *loop;
  fr_product product;
  factor factors[2];
  MlirValue depth;
  int64_t bands, side, stretch, pitch;
  MlirValue x, y, thread;
} schedule;

// Null if it always holds.
static MlirValue is_below(fr_builder *b, MlirValue position, MlirValue count, int64_t tile) {
  return fr_is_multiple(count, tile) ? (MlirValue){0} : fr_cmpi(b, FR_SLT, position, count);
}

// Neighbouring threads fetch neighbours in memory, and store them to different banks.
static void plan_fetches(fr_emitter *e, const schedule *s, factor *f) {
  fr_builder *b = &e->b;
  for (int64_t i = 0; i < FETCHED; i++) {
    struct fetch *fetch = &f->fetches[i];
    MlirValue within;
    if (f->runs_along_depth) {
      int64_t runs = s->stretch / DEPTH_RUN;
      fetch->k = fr_plus(b, fr_modulo(b, s->thread, DEPTH_RUN), i % runs * DEPTH_RUN);
      within =
          fr_plus(b, fr_over(b, s->thread, DEPTH_RUN), i / runs * (FR_BLOCK_THREADS / DEPTH_RUN));
    } else {
      fetch->k = fr_plus(b, fr_over(b, s->thread, s->side), i * (FR_BLOCK_THREADS / s->side));
      within = fr_modulo(b, s->thread, s->side);
    }
    fetch->place = fr_index_add(b, fr_index_scale(b, fetch->k, s->pitch), within);
    MlirValue position = fr_index_add(b, f->first, within);
    fetch->exists = is_below(b, position, f->count, s->side);
    fetch->at = fr_nested_emitter(e, *b);
    fr_enter_box(fetch->at, &f->outer, position, NULL);
  }
}

// Past the end, both factors are 0.
static void fetch_stretch(fr_builder *b, const schedule *s, MlirValue start, MlirValue *out) {
  for (size_t side = 0; side < 2; side++)
    for (size_t i = 0; i < FETCHED; i++) {
      const struct fetch *fetch = &s->factors[side].fetches[i];
      fr_emitter *e = fr_nested_emitter(fetch->at, *b);
      MlirValue k = fr_index_add(b, start, fetch->k);
      fr_bind_uniform(e, fr_depth_counter(&s->product), k);
      e->active = fr_both(b, fetch->exists, fr_cmpi(b, FR_SLT, k, s->depth));
      MlirValue value = fr_in_all_lanes(e, s->factors[side].element);
      *out++ = fr_select(b, e->active, value, fr_const_float(b, fr_type(value), 0));
    }
}

static size_t sum_count(const schedule *s) { return (size_t)(s->bands * s->bands * RUN); }

// The sums are by row, then by band of columns.
static void multiply_stretch(fr_emitter *e, const schedule *s, MlirValue *sums) {
  fr_carried carried = {sums, sum_count(s)};
  fr_span steps = {fr_const_index(&e->b, 0), fr_const_index(&e->b, s->stretch), 1, false};
  fr_emitter *step = fr_open_span(e, (MlirValue){0}, steps, carried);
  fr_builder *b = &step->b;
  MlirValue runs[2][MOST_BANDS] = {0}, line = fr_index_scale(b, fr_counter_of(step), s->pitch);
  MlirType type = fr_type(sums[0]);
  for (size_t side = 0; side < 2; side++) {
    MlirValue start = fr_index_add(b, line, fr_index_scale(b, side ? s->x : s->y, RUN));
    for (int64_t band = 0; band < s->bands; band++)
      runs[side][band] =
          fr_load_aligned(b, type, s->factors[side].shared, fr_plus(b, start, band * BAND));
  }
  for (int64_t row = 0; row < s->bands * RUN; row++) {
    MlirValue left = fr_splat(b, fr_lane_at(b, runs[0][row / RUN], row % RUN), RUN);
    for (int64_t band = 0; band < s->bands; band++) {
      MlirValue *sum = &sums[row * s->bands + band];
      *sum = fr_emit(b, "math.fma", type, FR_VALUES(left, runs[1][band], *sum));
    }
  }
  fr_close_loops(e, step, carried);
}

static void emit_sums(fr_emitter *e, const schedule *s, MlirValue *state) {
  fr_builder *b = &e->b;
  MlirValue zero = fr_const_index(b, 0), *fetched = state + sum_count(s);
  for (size_t i = 0; i < sum_count(s); i++)
    state[i] = fr_const_float(b, fr_lanes_type(fr_type(s->product.lhs), RUN), 0);
  fetch_stretch(b, s, zero, fetched);
  fr_carried carried = {state, sum_count(s) + (size_t)2 * FETCHED};
  fr_emitter *stretch = fr_open_steps(e, zero, s->depth, fr_const_index(b, s->stretch), carried);
  b = &stretch->b;
  for (size_t side = 0; side < 2; side++)
    for (size_t i = 0; i < FETCHED; i++)
      fr_kernel_store(b, fetched[side * FETCHED + i], s->factors[side].shared,
                      s->factors[side].fetches[i].place, (MlirValue){0});
  fr_emit_barrier(b);
  fetch_stretch(b, s, fr_plus(b, fr_counter_of(stretch), s->stretch), fetched);
  multiply_stretch(stretch, s, state);
  fr_emit_barrier(b);
  fr_close_loops(e, stretch, carried);
}

// In each turn every thread hands on one of its rows, so the code of the rest is there once.
static void emit_rest(fr_emitter *e, const schedule *s, const MlirValue *sums) {
  fr_builder *b = &e->b;
  MlirType type = fr_type(s->product.lhs);
  MlirValue shared = fr_emit_memory(b, "kernel.shared", type, SIDE_THREADS * s->side);
  MlirValue zero = fr_const_index(b, 0), none = {0};
  fr_span rows = {zero, fr_const_index(b, s->bands * RUN), 1, false};
  fr_emitter *turn = fr_open_span(e, none, rows, FR_NOTHING_CARRIED);
  b = &turn->b;
  MlirValue row = fr_counter_of(turn), line = fr_index_scale(b, s->y, s->side);
  MlirValue start = fr_index_add(b, line, fr_index_scale(b, s->x, RUN));
  for (int64_t band = 0; band < s->bands; band++) {
    MlirValue chosen = sums[band];
    for (int64_t other = 1; other < s->bands * RUN; other++)
      chosen = fr_select(b, fr_cmpi(b, FR_EQ, row, fr_const_index(b, other)),
                         sums[other * s->bands + band], chosen);
    fr_store_aligned(b, chosen, shared, fr_plus(b, start, band * BAND));
  }
  fr_emit_barrier(b);

  MlirValue band_start = fr_index_scale(b, fr_over(b, row, RUN), BAND);
  MlirValue first_row = fr_index_add(b, band_start, fr_modulo(b, row, RUN));
  MlirValue end = fr_const_index(b, SIDE_THREADS * s->side);
  fr_emitter *each =
      fr_open_steps(turn, s->thread, end, fr_const_index(b, FR_BLOCK_THREADS), FR_NOTHING_CARRIED);
  b = &each->b;
  MlirValue place = fr_counter_of(each), positions[2], exists = {0};
  positions[0] = fr_index_add(b, first_row, fr_index_scale(b, fr_over(b, place, s->side), RUN));
  positions[1] = fr_modulo(b, place, s->side);
  for (size_t side = 0; side < 2; side++) {
    const factor *f = &s->factors[side];
    positions[side] = fr_index_add(b, f->first, positions[side]);
    exists = fr_both(b, exists, is_below(b, positions[side], f->count, s->side));
  }
  fr_emitter *own = fr_open_if(each, exists);
  for (size_t side = 0; side < 2; side++)
    fr_enter_box(own, &s->factors[side].outer, positions[side], NULL);
  fr_bind_uniform(own, fr_result(s->product.reduce, 0),
                  fr_kernel_load(&own->b, type, shared, place, none));
  fr_emit_block(own, fr_body(s->loop->op, 0));
  fr_close_loops(turn, own, FR_NOTHING_CARRIED);
  fr_emit_barrier(&turn->b);
  fr_close_loops(e, turn, FR_NOTHING_CARRIED);
}

static void emit_tiles(fr_emitter *e, schedule *s, fr_box tiles) {
  fr_builder *b = &e->b;
  // The large tile takes half as many loads, but there must be enough to fill a GPU.
  double results = (double)fr_positions_or(s->loop->op, 0);
  bool is_large = s->product.dtype == FR_FLOAT32 &&
                  results >= (double)ENOUGH_BLOCKS * MOST_BANDS * BAND * MOST_BANDS * BAND &&
                  fr_extent_or(s->factors[0].count, 0) > BAND &&
                  fr_extent_or(s->factors[1].count, 0) > BAND;
  s->bands = is_large ? MOST_BANDS : 1;
  s->side = s->bands * BAND;
  s->stretch = (int64_t)FETCHED * FR_BLOCK_THREADS / s->side;
  s->pitch = s->side + RUN;
  for (size_t side = 0; side < 2; side++)
    fr_box_add(e, &tiles, (MlirValue){0}, fr_index_ceildiv(b, s->factors[side].count, s->side));
  MlirValue count = fr_box_count(b, &tiles), threads = fr_const_index(b, FR_BLOCK_THREADS);
  fr_launched blocks = fr_open_blocks(e, count, (MlirValue){0}, threads, fr_const_index(b, 1));

  e = blocks.body;
  b = &e->b;
  s->thread = blocks.x;
  s->x = fr_modulo(b, s->thread, SIDE_THREADS);
  s->y = fr_over(b, s->thread, SIDE_THREADS);
  MlirValue positions[FR_MAX_RANK + 1], state[MOST_SUMS + 2 * FETCHED];
  fr_enter_box(e, &tiles, blocks.number, positions);
  for (size_t side = 0; side < 2; side++) {
    factor *f = &s->factors[side];
    f->first = fr_index_scale(b, positions[tiles.rank - 2 + side], s->side);
    f->shared = fr_emit_memory(b, "kernel.shared", fr_type(f->element), s->stretch * s->pitch);
    plan_fetches(e, s, f);
  }
  emit_sums(e, s, state);
  emit_rest(e, s, state);
  fr_close_blocks(&blocks);
}

void fr_emit_plain_matmul(fr_emitter *e, const fr_matmul *matmul) {
  schedule s = {.loop = matmul->loop, .product = matmul->product, .depth = matmul->depth};
  for (size_t side = 0; side < 2; side++) {
    const fr_factor *f = &matmul->factors[side];
    s.factors[side] = (factor){.element = f->element,
                               .outer = f->lines,
                               .runs_along_depth = f->runs_along_depth,
                               .count = f->count};
  }
  emit_tiles(e, &s, matmul->batches);
}
