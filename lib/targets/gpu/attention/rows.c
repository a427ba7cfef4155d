// Attention for one query to a block, as in decoding against a cache, which is read once.
//
// A group of neighbouring threads takes a key: each has a run of its depth and of its value's
// columns. Every group keeps a running softmax over its own keys, and they meet in shared memory.
// Where queries are few and keys many, several blocks share a query and a second launch joins them.
#include "lib/targets/gpu/attention/attention.h"

#include <math.h>

enum {
  WIDEST_GROUP = 32,
  KEYS_AT_ONCE = 4, // so that their loads are under way together
  MOST_SUMS_BYTES = 32 << 10,
  FEWEST_KEYS = 512, // of a block that shares its query
  ENOUGH_BLOCKS = 256,
};

typedef struct rows {
  const fr_gpu_loop *loop;
  const fr_attention *a;
  MlirType type;
  fr_box box; // the counters but the column
  MlirValue count, keys;
  MlirValue parts, partials; // blocks to a query; their memory, unless that is always 1

  unsigned lanes;
  int64_t group_size, groups;
  size_t runs; // of the columns, to a thread
  MlirValue member, group;
} rows;

// Several softmaxes in memory. Each has `width` sums, then a peak and a total.
typedef struct records {
  MlirValue memory, start, count;
} records;

static int64_t record_size(const rows *r) {
  return (r->a->width + 1 + r->lanes) / r->lanes * r->lanes;
}

static MlirValue place_in(fr_builder *b, const rows *r, const records *all, MlirValue record,
                          MlirValue field) {
  record = fr_index_add(b, all->start, record);
  return fr_index_add(b, fr_index_scale(b, record, record_size(r)), field);
}

static size_t runs_in(const rows *r, int64_t extent) {
  return (size_t)((extent - 1) / (r->group_size * r->lanes)) + 1;
}

// Where the thread's run begins. Past the end it repeats the last, and *exists is not null.
static MlirValue run_start(fr_builder *b, const rows *r, size_t run, int64_t extent,
                           MlirValue *exists) {
  int64_t span = r->group_size * r->lanes;
  MlirValue start = fr_plus(b, fr_index_scale(b, r->member, r->lanes), (int64_t)run * span);
  *exists = (MlirValue){0};
  if (((int64_t)run + 1) * span <= extent)
    return start;
  *exists = fr_cmpi(b, FR_SLT, start, fr_const_index(b, extent));
  return fr_index_min(b, start, fr_const_index(b, extent - r->lanes));
}

static fr_emitter *enter_run(fr_emitter *e, const rows *r, MlirValue counter, MlirValue start) {
  fr_emitter *run = fr_nested_emitter(e, e->b);
  fr_bind_positions(run, counter, start, r->lanes);
  return run;
}

static MlirValue or_else(fr_builder *b, MlirValue exists, MlirValue value, double other) {
  return exists.ptr ? fr_select(b, exists, value, fr_const_float(b, fr_type(value), other)) : value;
}

static MlirValue emit_dot(fr_emitter *e, const rows *r) {
  const fr_attention *a = r->a;
  fr_builder *b = &e->b;
  MlirValue sum = fr_const_float(b, r->type, 0), exists;
  for (size_t i = 0; i < runs_in(r, a->depth); i++) {
    MlirValue start = run_start(b, r, i, a->depth, &exists), more = sum;
    fr_emitter *run = enter_run(e, r, fr_argument(fr_body(a->dot, 0), 0), start);
    MlirValue factors[2] = {fr_in_all_lanes(run, a->query_element)};
    factors[1] = fr_in_all_lanes(run, a->key_element);
    for (unsigned lane = 0; lane < r->lanes; lane++) {
      MlirValue x = r->lanes > 1 ? fr_lane_at(b, factors[0], lane) : factors[0];
      MlirValue y = r->lanes > 1 ? fr_lane_at(b, factors[1], lane) : factors[1];
      more = fr_emit(b, "math.fma", r->type, FR_VALUES(x, y, more));
    }
    sum = exists.ptr ? fr_select(b, exists, more, sum) : more;
  }
  for (int64_t step = 1; step < r->group_size; step *= 2) {
    MlirValue other = fr_shuffle(b, r->loop->gpu->warp_size, "xor", sum, fr_const_index(b, step));
    sum = fr_binary(b, "arith.addf", sum, other);
  }
  return sum;
}

// `state` is the peak, the total, and the sums of each run. Keys from `end` on repeat the last.
static void take_keys(fr_emitter *e, const rows *r, int64_t count, MlirValue end,
                      MlirValue *state) {
  const fr_attention *a = r->a;
  fr_builder *b = &e->b;
  MlirValue scores[KEYS_AT_ONCE], *values = FR_NEW(e->arena, MlirValue, (size_t)count * r->runs);
  MlirValue first = fr_index_add(b, fr_counter_of(e), r->group), peak = state[0], *sums = state + 2;
  for (int64_t i = 0; i < count; i++) {
    MlirValue key = fr_plus(b, first, i * r->groups), exists = fr_cmpi(b, FR_SLT, key, end), unused;
    fr_emitter *at = fr_nested_emitter(e, *b);
    fr_bind_uniform(at, a->key_counter, fr_kept_below(b, key, r->keys));
    for (size_t run = 0; run < r->runs; run++) {
      fr_emitter *along =
          enter_run(at, r, a->column_counter, run_start(b, r, run, a->width, &unused));
      values[(size_t)i * r->runs + run] = or_else(b, exists, fr_in_all_lanes(along, a->value), 0);
    }
    if (a->dot.ptr)
      fr_bind_uniform(at, fr_result(a->dot, 0), emit_dot(at, r));
    scores[i] = or_else(b, exists, fr_in_all_lanes(at, a->score), -INFINITY);
    peak = fr_higher(b, scores[i], peak);
  }
  fr_running_softmax softmax = {state[0], state[1]};
  MlirValue shift, factor = fr_splat(b, fr_raise_peak(b, &softmax, peak, &shift), r->lanes);
  for (size_t run = 0; run < r->runs; run++)
    sums[run] = fr_binary(b, "arith.mulf", sums[run], factor);
  for (int64_t i = 0; i < count; i++) {
    MlirValue weight = fr_weight_of(b, scores[i], shift), weights = fr_splat(b, weight, r->lanes);
    softmax.total = fr_binary(b, "arith.addf", softmax.total, weight);
    for (size_t run = 0; run < r->runs; run++)
      sums[run] =
          fr_emit(b, "math.fma", fr_type(weights), FR_VALUES(weights, *values++, sums[run]));
  }
  state[0] = softmax.peak;
  state[1] = softmax.total;
}

static MlirValue read_field(fr_emitter *each, const rows *r, const records *all, MlirValue field) {
  MlirValue place = place_in(&each->b, r, all, fr_counter_of(each), field);
  return fr_load_aligned(&each->b, r->type, all->memory, place);
}

static MlirValue highest_peak(fr_emitter *e, const rows *r, const records *all) {
  MlirValue field = fr_const_index(&e->b, r->a->width);
  MlirValue peak = fr_const_float(&e->b, r->type, -INFINITY);
  fr_emitter *each = fr_open_range(e, all->count, (fr_carried){&peak, 1});
  peak = fr_higher(&each->b, read_field(each, r, all, field), peak);
  fr_close_loops(e, each, (fr_carried){&peak, 1});
  return peak;
}

// Gives the column's sum, and the total. With a null `shift`, the records have one peak already.
static void add_records(fr_emitter *e, const rows *r, const records *all, MlirValue shift,
                        MlirValue out[2]) {
  fr_builder *b = &e->b;
  MlirValue fields[] = {fr_counter_of(e), fr_const_index(b, r->a->width + 1)};
  MlirValue peak_field = fr_const_index(b, r->a->width), factor = fr_const_float(b, r->type, 1);
  out[0] = out[1] = fr_const_float(b, r->type, 0);
  fr_emitter *each = fr_open_range(e, all->count, (fr_carried){out, 2});
  if (shift.ptr)
    factor = fr_weight_of(&each->b, read_field(each, r, all, peak_field), shift);
  for (size_t i = 0; i < 2; i++)
    out[i] = fr_emit(&each->b, "math.fma", r->type,
                     FR_VALUES(read_field(each, r, all, fields[i]), factor, out[i]));
  fr_close_loops(e, each, (fr_carried){out, 2});
}

static fr_emitter *open_columns(fr_emitter *e, const rows *r, MlirValue thread, int64_t threads) {
  MlirValue width = fr_const_index(&e->b, r->a->width);
  fr_emitter *each =
      fr_open_steps(e, thread, width, fr_const_index(&e->b, threads), FR_NOTHING_CARRIED);
  fr_bind_uniform(each, r->a->column_counter, fr_counter_of(each));
  return each;
}

static void emit_result(fr_emitter *e, const rows *r, const MlirValue sum_and_total[2]) {
  MlirValue divisor = fr_softmax_divisor(&e->b, r->a->reduce, sum_and_total[1], r->keys);
  fr_bind_uniform(e, fr_result(r->a->reduce, 0),
                  fr_binary(&e->b, "arith.divf", sum_and_total[0], divisor));
  fr_emit_block(e, fr_body(r->a->parallel, 0));
}

// Only the thread whose `place` is 0 stores.
static void write_field(fr_emitter *e, const rows *r, const records *own, MlirValue place,
                        int64_t field, MlirValue value) {
  fr_builder *b = &e->b;
  MlirValue zero = fr_const_index(b, 0),
            offset = place_in(b, r, own, zero, fr_const_index(b, field));
  fr_kernel_store(b, value, own->memory, offset, fr_cmpi(b, FR_EQ, place, zero));
}

// Writes each group's softmax, scaled to the block's peak, which it gives.
static MlirValue publish(fr_emitter *e, const rows *r, const records *all, const MlirValue *state) {
  fr_builder *b = &e->b;
  records own = {.memory = all->memory, .start = r->group};
  write_field(e, r, &own, r->member, r->a->width, state[0]);
  fr_emit_barrier(b);
  fr_running_softmax softmax = {state[0], state[1]};
  MlirValue shift, exists, factor = fr_raise_peak(b, &softmax, highest_peak(e, r, all), &shift);
  write_field(e, r, &own, r->member, r->a->width + 1, softmax.total);
  for (size_t run = 0; run < r->runs; run++) {
    MlirValue place = place_in(b, r, all, r->group, run_start(b, r, run, r->a->width, &exists));
    MlirValue sums = fr_binary(b, "arith.mulf", state[2 + run], fr_splat(b, factor, r->lanes));
    fr_emitter *writer = fr_open_if(e, exists);
    fr_store_aligned(&writer->b, sums, all->memory, place);
    fr_close_loops(e, writer, FR_NOTHING_CARRIED);
  }
  fr_emit_barrier(b);
  return softmax.peak;
}

static void finish_block(fr_emitter *e, const rows *r, const fr_launched *block,
                         const MlirValue *state) {
  fr_builder *b = &e->b;
  records all = {.memory = fr_emit_memory(b, "kernel.shared", r->type, r->groups * record_size(r))};
  all.start = fr_const_index(b, 0);
  all.count = fr_const_index(b, r->groups);
  MlirValue peak = publish(e, r, &all, state), sums[2];
  fr_emitter *each = open_columns(e, r, block->x, r->groups * r->group_size);
  add_records(each, r, &all, (MlirValue){0}, sums);
  if (!r->partials.ptr) {
    emit_result(each, r, sums);
    fr_close_loops(e, each, FR_NOTHING_CARRIED);
    return;
  }
  MlirValue column = fr_counter_of(each), one = fr_const_index(&each->b, 1);
  fr_branch branch = fr_if_else(&each->b, fr_cmpi(&each->b, FR_EQ, r->parts, one), FR_NO_TYPES);
  emit_result(fr_nested_emitter(each, branch.then), r, sums);
  fr_yield(&branch.then, FR_NO_VALUES);
  fr_emitter *shared = fr_nested_emitter(each, branch.otherwise);
  b = &shared->b;
  records own = {r->partials,
                 fr_index_add(b, fr_index_mul(b, block->number, r->parts), block->part), one};
  fr_store_aligned(b, sums[0], own.memory, place_in(b, r, &own, fr_const_index(b, 0), column));
  write_field(shared, r, &own, column, r->a->width, peak);
  write_field(shared, r, &own, column, r->a->width + 1, sums[1]);
  fr_yield(b, FR_NO_VALUES);
  fr_close_loops(e, each, FR_NOTHING_CARRIED);
}

static void emit_joining(fr_emitter *e, const rows *r) {
  enum { THREADS = 128 };
  MlirValue one = fr_const_index(&e->b, 1), sums[2];
  fr_emitter *shared = fr_open_if(e, fr_cmpi(&e->b, FR_SGT, r->parts, one));
  MlirValue count = fr_index_min(&shared->b, r->count, fr_const_index(&shared->b, ENOUGH_BLOCKS));
  fr_launched block =
      fr_open_blocks(shared, count, (MlirValue){0}, fr_const_index(&shared->b, THREADS), one);
  fr_builder *b = &block.body->b;
  fr_enter_box(block.body, &r->box, block.number, NULL);
  records all = {r->partials, fr_index_mul(b, block.number, r->parts), r->parts};
  MlirValue shift = fr_softmax_shift(b, highest_peak(block.body, r, &all));
  fr_emitter *each = open_columns(block.body, r, block.x, THREADS);
  add_records(each, r, &all, shift, sums);
  emit_result(each, r, sums);
  fr_close_loops(block.body, each, FR_NOTHING_CARRIED);
  fr_close_blocks(&block);
  fr_close_loops(e, shared, FR_NOTHING_CARRIED);
}

static void shape_block(rows *r, unsigned lanes) {
  int64_t longest = r->a->depth > r->a->width ? r->a->depth : r->a->width;
  r->lanes = lanes;
  for (r->group_size = 1; r->group_size < WIDEST_GROUP && r->group_size * lanes < longest;)
    r->group_size *= 2;
  int64_t bytes = r->a->width * (int64_t)fr_dtype_size(fr_dtype_of_type(r->type));
  for (r->groups = FR_BLOCK_THREADS / r->group_size; r->groups * bytes > MOST_SUMS_BYTES;)
    r->groups /= 2;
  r->runs = runs_in(r, r->a->width);
}

static void emit_blocks(fr_emitter *e, rows r) {
  fr_builder *b = &e->b;
  MlirValue one = fr_const_index(b, 1), threads = fr_const_index(b, r.groups * r.group_size);
  if (fr_extent_or(r.parts, 0) != 1)
    r.partials = fr_emit_memory(b, "kernel.scratch", r.type, ENOUGH_BLOCKS * record_size(&r));
  MlirValue share = fr_index_div(b, fr_plus(b, fr_index_add(b, r.keys, r.parts), -1), r.parts);
  fr_launched block = fr_open_blocks(e, r.count, r.parts, threads, one);
  b = &block.body->b;
  fr_enter_box(block.body, &r.box, block.number, NULL);
  r.member = fr_modulo(b, block.x, r.group_size);
  r.group = fr_over(b, block.x, r.group_size);

  fr_carried state = {FR_NEW(e->arena, MlirValue, 2 + r.runs), 2 + r.runs};
  for (size_t i = 0; i < state.count; i++)
    state.items[i] =
        fr_const_float(b, fr_lanes_type(r.type, i < 2 ? 1 : r.lanes), i ? 0 : -INFINITY);
  MlirValue begin = fr_index_mul(b, block.part, share);
  MlirValue end = fr_index_min(b, fr_index_add(b, begin, share), r.keys);
  int64_t count = r.runs + runs_in(&r, r.a->depth) > 2 ? 1 : KEYS_AT_ONCE;
  fr_emitter *step =
      fr_open_steps(block.body, begin, end, fr_const_index(b, count * r.groups), state);
  take_keys(step, &r, count, end, state.items);
  fr_close_loops(block.body, step, state);
  finish_block(block.body, &r, &block, state.items);
  fr_close_blocks(&block);
  fr_assume_aligned(e->arena, block.op);
  if (r.partials.ptr)
    emit_joining(e, &r);
}

static unsigned choose_lanes(fr_emitter *e, const fr_gpu_loop *loop, const fr_attention *a) {
  fr_gpu_loop values = fr_loads_behind(loop, a->value);
  unsigned lanes = fr_aligned_lanes(e, &values, loop->op, a->column, NULL);
  if (!a->dot.ptr)
    return lanes;
  fr_gpu_loop factors = fr_loads_behind(loop, fr_result(a->dot, 0));
  unsigned most = fr_aligned_lanes(e, &factors, a->dot, 0, NULL);
  return lanes < most ? lanes : most;
}

void fr_emit_attention_rows(fr_emitter *e, const fr_gpu_loop *loop, const fr_attention *a) {
  rows r = {.loop = loop, .a = a, .type = fr_type(a->score)};
  for (size_t i = 0; i < loop->rank; i++)
    if (i != a->column)
      fr_box_add_counter(e, &r.box, loop->op, i);
  fr_builder *b = &e->b;
  MlirValue one = fr_const_index(b, 1);
  r.count = fr_box_count(b, &r.box);
  r.keys = fr_index_max(b, fr_uniform_index(e, fr_operand(a->reduce, 0)), fr_const_index(b, 0));
  MlirValue wanted =
      fr_index_div(b, fr_const_index(b, ENOUGH_BLOCKS), fr_index_max(b, r.count, one));
  r.parts =
      fr_extent_or(wanted, 2) < 2 || fr_extent_or(r.keys, INT64_MAX) < (int64_t)2 * FEWEST_KEYS
          ? one
          : fr_index_max(b, fr_index_min(b, wanted, fr_over(b, r.keys, FEWEST_KEYS)), one);
  shape_block(&r, choose_lanes(e, loop, a));
  emit_blocks(e, r);
}
