// Attention for a panel of queries, with a lane for each.
//
// Both products are transposed, so that only the queries have to be turned, and only once:
//   scores[key][query] = keys[key][depth] times queries[depth][query]
//   sums[column][query] += values[key][column] times weights[key][query]
// The softmax then works on whole vectors, and never across lanes.
#include "lib/targets/cpu/attention.h"

#include <math.h>

enum { KEYS = 64, MOST_LANES = 16 };

typedef struct task {
  const fr_attention *a;
  fr_product tile;
  MlirType type;                          // with a lane for each query
  MlirValue queries, rows, weights, sums; // scratch; `rows` has keys, then values, then results
  MlirValue first_query, query_count, query_mask;
  MlirValue first_key, keys;
  unsigned key_tiles; // the heights that a tile of keys may have, as bits
} task;

static fr_emitter *open_keys(fr_emitter *e, const task *t, fr_carried carried) {
  fr_emitter *each = fr_open_range(e, t->keys, carried);
  fr_bind_uniform(each, t->a->key_counter,
                  fr_index_add(&each->b, t->first_key, fr_counter_of(each)));
  return each;
}

static MlirValue for_all_queries(fr_emitter *e, const task *t, MlirValue value) {
  return fr_along_lanes(e, value, fr_column_counter(&t->tile), t->first_query, t->query_mask,
                        (unsigned)t->tile.panel_width);
}

static MlirValue row_offset(fr_emitter *each, const task *t) {
  return fr_index_scale(&each->b, fr_counter_of(each), t->tile.panel_width);
}

static fr_tile_operand pack_rows(fr_emitter *e, const task *t, MlirValue element, MlirValue counter,
                                 int64_t count) {
  unsigned lanes = t->a->lanes;
  int64_t length = fr_next_multiple(count, lanes);
  fr_emitter *key = open_keys(e, t, FR_NOTHING_CARRIED);
  MlirValue start = fr_index_scale(&key->b, fr_counter_of(key), length);
  // A short row is one step, of several registers.
  unsigned step = length <= (int64_t)4 * lanes && count == length ? (unsigned)length : lanes;
  fr_span span = {fr_const_index(&key->b, 0), fr_const_index(&key->b, count), step,
                  count != length};
  fr_emitter *each = fr_open_span(key, counter, span, FR_NOTHING_CARRIED);
  MlirValue values = fr_in_all_lanes(each, element);
  fr_kernel_store(&each->b, values, t->rows, fr_index_add(&each->b, start, fr_counter_of(each)),
                  (MlirValue){0});
  fr_close_loops(e, each, FR_NOTHING_CARRIED);
  MlirValue start_of_rows = fr_const_index(&e->b, 0);
  return (fr_tile_operand){t->rows, start_of_rows, fr_const_index(&e->b, length)};
}

// The block's keys or values, along whose elements `counter` runs. They are read where
// they are if they are plain rows, at most `widest_apart` elements from each other.
static fr_tile_operand find_rows(fr_emitter *e, const task *t, MlirValue element, MlirValue counter,
                                 int64_t count, int64_t widest_apart) {
  const fr_attention *a = t->a;
  fr_access load;
  if (!fr_match_access(fr_definer(element), &load) || load.mask.ptr)
    return pack_rows(e, t, element, counter, count);
  fr_estimate along_row = fr_estimate_body(e->arena, e->cpu, fr_owner_of(counter), counter);
  fr_estimate along_keys = fr_estimate_body(e->arena, e->cpu, a->reduce, a->key_counter);
  int64_t stride = fr_stride_in(&along_keys, load.offset);
  if (!isfinite(along_row.cycles + along_keys.cycles) ||
      fr_stride_in(&along_row, load.offset) != 1 || stride <= 0 || stride > widest_apart)
    return pack_rows(e, t, element, counter, count);
  fr_emitter *at = fr_nested_emitter(e, e->b);
  fr_bind_uniform(at, a->key_counter, t->first_key);
  fr_bind_uniform(at, counter, fr_const_index(&e->b, 0));
  fr_tile_operand rows = {.buffer = fr_lanes_of(at, load.buffer).first};
  rows.offset = fr_uniform_index(at, load.offset);
  rows.stride = fr_const_index(&e->b, stride);
  return rows;
}

// `call` has the operands of the whole product.
static void multiply(fr_emitter *e, const task *t, fr_tile_call call, MlirValue rows) {
  fr_emitter *tile =
      fr_open_range(e, fr_index_ceildiv(&e->b, rows, t->tile.tile_rows), FR_NOTHING_CARRIED);
  fr_builder *b = &tile->b;
  MlirValue first;
  call.rows = fr_part_of(b, rows, t->tile.tile_rows, fr_counter_of(tile), &first);
  call.lhs.offset = fr_index_add(b, call.lhs.offset, fr_index_mul(b, first, call.lhs.stride));
  call.panels.offset = call.panels.stride = fr_const_index(b, 0);
  call.panel_count = fr_const_index(b, 1);
  int64_t depth = KEYS;
  call.kind.is_ragged = !fr_match_int(call.depth, &depth) || depth % 4 != 0;
  call.kind.unroll = fr_tile_unroll(&t->tile, depth);
  call.sums.stride = fr_const_index(b, t->tile.panel_width);
  call.sums.offset = fr_index_mul(b, first, call.sums.stride);
  fr_call_tile(b, &t->tile, &call);
  fr_close_loops(e, tile, FR_NOTHING_CARRIED);
}

// Gives the peaks so far.
static MlirValue emit_scores(fr_emitter *e, const task *t, MlirValue peaks) {
  const fr_attention *a = t->a;
  fr_builder *b = &e->b;
  fr_tile_call call = {
      .panels.buffer = t->queries, .sums.buffer = t->weights, .possible_rows = t->key_tiles};
  call.lhs = find_rows(e, t, a->key_element, fr_depth_counter(&t->tile), a->depth, INT64_MAX);
  call.lhs_column_stride = fr_const_index(b, 1);
  call.depth = fr_const_index(b, a->depth);
  call.continues = fr_const_bool(b, false);
  multiply(e, t, call, t->keys);

  fr_carried carried = {&peaks, 1};
  fr_emitter *each = open_keys(e, t, carried);
  b = &each->b;
  MlirValue offset = row_offset(each, t), none = {0};
  fr_bind(each, fr_result(a->dot, 0),
          (fr_lanes){.vector = fr_kernel_load(b, t->type, t->weights, offset, none)});
  MlirValue scores = for_all_queries(each, t, a->score);
  fr_kernel_store(b, scores, t->weights, offset, none);
  peaks = fr_higher(b, scores, peaks);
  fr_close_loops(e, each, carried);
  return peaks;
}

static MlirValue emit_weights(fr_emitter *e, const task *t, MlirValue shifts, MlirValue totals) {
  fr_carried carried = {&totals, 1};
  fr_emitter *each = open_keys(e, t, carried);
  fr_builder *b = &each->b;
  MlirValue offset = row_offset(each, t), none = {0};
  MlirValue scores = fr_kernel_load(b, t->type, t->weights, offset, none);
  MlirValue weights = fr_weight_of(b, scores, shifts);
  fr_kernel_store(b, weights, t->weights, offset, none);
  totals = fr_binary(b, "arith.addf", totals, weights);
  fr_close_loops(e, each, carried);
  return totals;
}

// Null `factors` clear them.
static void scale_sums(fr_emitter *e, const task *t, MlirValue factors) {
  fr_emitter *each =
      fr_open_range(e, fr_const_index(&e->b, fr_padded_width(t->a)), FR_NOTHING_CARRIED);
  fr_builder *b = &each->b;
  MlirValue offset = row_offset(each, t), none = {0};
  MlirValue sums = factors.ptr ? fr_kernel_load(b, t->type, t->sums, offset, none)
                               : fr_const_float(b, t->type, 0);
  if (factors.ptr)
    sums = fr_binary(b, "arith.mulf", sums, factors);
  fr_kernel_store(b, sums, t->sums, offset, none);
  fr_close_loops(e, each, FR_NOTHING_CARRIED);
}

static fr_running_softmax emit_block(fr_emitter *e, const task *t, fr_running_softmax state) {
  const fr_attention *a = t->a;
  fr_builder *b = &e->b;
  MlirValue shifts, factors = fr_raise_peak(b, &state, emit_scores(e, t, state.peak), &shifts);
  state.total = emit_weights(e, t, shifts, state.total);
  scale_sums(e, t, factors);

  fr_tile_call call = {.panels.buffer = t->weights,
                       .sums.buffer = t->sums,
                       .depth = t->keys,
                       .possible_rows = fr_tile_heights(&t->tile, a->width)};
  // Each tile reads a little of every row, and rows that lie far apart evict each other from L1.
  call.lhs = find_rows(e, t, a->value, a->column_counter, a->width, a->width);
  call.lhs_column_stride = call.lhs.stride;
  call.lhs.stride = fr_const_index(b, 1);
  call.continues = fr_const_bool(b, true);
  multiply(e, t, call, fr_const_index(b, a->width));
  return state;
}

static bool is_minus_infinity(MlirValue value) {
  MlirOperation op = fr_definer(value);
  return fr_op_is(op, "arith.constant") &&
         mlirFloatAttrGetValueDouble(fr_get_attr(op, "value")) == -INFINITY;
}

// Whether any query may see any key of the block. Null if that takes the products to tell.
static MlirValue emit_is_visible(fr_emitter *e, const task *t) {
  MlirOperation choice = fr_definer(t->a->score);
  if (!fr_op_is(choice, "arith.select") ||
      !(is_minus_infinity(fr_operand(choice, 1)) || is_minus_infinity(fr_operand(choice, 2))) ||
      fr_depends_on(e->arena, fr_operand(choice, 0), fr_result(t->a->dot, 0)))
    return (MlirValue){0};
  MlirValue any = fr_const_bool(&e->b, false);
  fr_carried carried = {&any, 1};
  fr_emitter *each = open_keys(e, t, carried);
  fr_branch branch = fr_if_else(&each->b, any, FR_TYPES(fr_type(any)));
  fr_yield(&branch.then, FR_VALUES(any));
  fr_emitter *test = fr_nested_emitter(each, branch.otherwise);
  fr_builder *b = &test->b;
  MlirValue sees = for_all_queries(test, t, fr_operand(choice, 0));
  if (!is_minus_infinity(fr_operand(choice, 2)))
    sees = fr_binary(b, "arith.xori", sees, fr_const_int(b, fr_type(sees), 1));
  fr_yield(b, FR_VALUES(fr_across_lanes(b, "or", fr_both(b, sees, t->query_mask))));
  any = fr_result(branch.op, 0);
  fr_close_loops(e, each, carried);
  return any;
}

static MlirValue emit_key_blocks(fr_emitter *e, task *t, MlirValue keys) {
  fr_running_softmax state = fr_empty_softmax(&e->b, t->type);
  MlirValue carries[] = {state.peak, state.total};
  fr_carried carried = {carries, FR_COUNT(carries)};
  fr_emitter *block = fr_open_range(e, fr_index_ceildiv(&e->b, keys, KEYS), carried);
  t->keys = fr_part_of(&block->b, keys, KEYS, fr_counter_of(block), &t->first_key);
  MlirValue is_visible = emit_is_visible(block, t);
  fr_emitter *seen = block;
  if (is_visible.ptr) {
    fr_branch branch = fr_if_else(&block->b, is_visible, FR_TYPES(t->type, t->type));
    fr_yield(&branch.otherwise, (fr_values){carries, FR_COUNT(carries)});
    seen = fr_nested_emitter(block, branch.then);
  }
  state = emit_block(seen, t, (fr_running_softmax){carries[0], carries[1]});
  carries[0] = state.peak;
  carries[1] = state.total;
  fr_close_loops(e, seen, carried);
  return carries[1];
}

// From [column][query] in the sums to [query][column] in the rows, a square at a time.
static void turn_sums(fr_emitter *e, const task *t) {
  unsigned lanes = t->a->lanes;
  int64_t width = t->tile.panel_width, length = fr_padded_width(t->a);
  fr_emitter *across = fr_open_range(e, fr_const_index(&e->b, t->tile.vectors), FR_NOTHING_CARRIED);
  fr_emitter *down =
      fr_open_range(across, fr_const_index(&across->b, length / lanes), FR_NOTHING_CARRIED);
  fr_builder *b = &down->b;
  MlirValue query = fr_index_scale(b, fr_counter_of(across), lanes);
  MlirValue column = fr_index_scale(b, fr_counter_of(down), lanes), square[MOST_LANES], none = {0};
  MlirValue from = fr_index_add(b, fr_index_scale(b, column, width), query);
  MlirValue to = fr_index_add(b, fr_index_scale(b, query, length), column);
  for (unsigned i = 0; i < lanes; i++)
    square[i] = fr_kernel_load(b, fr_lanes_type(fr_type(t->a->score), lanes), t->sums,
                               fr_index_add(b, from, fr_const_index(b, i * width)), none);
  fr_transpose_vectors(b, square, lanes);
  for (unsigned i = 0; i < lanes; i++)
    fr_kernel_store(b, square[i], t->rows, fr_index_add(b, to, fr_const_index(b, i * length)),
                    none);
  fr_close_loops(e, down, FR_NOTHING_CARRIED);
}

static void emit_results(fr_emitter *e, const task *t, MlirValue totals, MlirValue keys) {
  fr_builder *b = &e->b;
  MlirValue divisors = fr_softmax_divisor(b, t->a->reduce, totals, keys);
  scale_sums(e, t, fr_binary(b, "arith.divf", fr_const_float(b, t->type, 1), divisors));
  turn_sums(e, t);
  fr_emitter *each = fr_open_range(e, t->query_count, FR_NOTHING_CARRIED);
  b = &each->b;
  fr_bind_uniform(each, fr_column_counter(&t->tile),
                  fr_index_add(b, t->first_query, fr_counter_of(each)));
  fr_emit_attention_results(each, t->a, t->rows,
                            fr_index_scale(b, fr_counter_of(each), fr_padded_width(t->a)),
                            (MlirValue){0});
  fr_close_loops(e, each, FR_NOTHING_CARRIED);
}

static fr_product describe_tile(fr_emitter *e, const fr_attention *a) {
  fr_product tile = {.parallel = a->parallel,
                     .reduce = a->dot,
                     .lhs = a->key_element,
                     .rhs = a->query_element,
                     .column = a->query,
                     .dtype = fr_dtype_of_type(fr_type(a->score))};
  tile.along_columns = fr_estimate_body(e->arena, e->cpu, a->parallel, fr_column_counter(&tile));
  tile.along_depth = fr_estimate_body(e->arena, e->cpu, a->dot, fr_depth_counter(&tile));
  fr_choose_tile(e->cpu, &tile);
  return tile;
}

void fr_attend_by_tiles(fr_emitter *e, const fr_attention *a) {
  task t = {.a = a, .tile = describe_tile(e, a)};
  int64_t width = t.tile.panel_width, depth = fr_next_multiple(a->depth, a->lanes), count;
  int64_t longest = depth > fr_padded_width(a) ? depth : fr_padded_width(a);
  t.type = fr_lanes_type(fr_type(a->score), (unsigned)width);
  e = fr_open_attention_grid(e, a, width, 0.5 * t.tile.vectors * (double)(a->depth + a->width),
                             &t.first_query);
  fr_builder *b = &e->b;
  MlirValue queries = fr_uniform_index(e, fr_operand(a->parallel, a->query));
  MlirValue zero = fr_const_index(b, 0), keys = fr_uniform_index(e, fr_operand(a->reduce, 0));
  t.query_count = fr_const_index(b, width);
  if (!fr_match_int(queries, &count) || count % width) {
    t.query_count = fr_index_min(b, fr_index_sub(b, queries, t.first_query), t.query_count);
    t.query_count = fr_index_max(b, t.query_count, zero);
    t.query_mask = fr_first_lanes(b, t.query_count, (unsigned)width);
  }
  t.key_tiles = fr_match_int(keys, &count) && count > 0
                    ? fr_tile_heights(&t.tile, count % KEYS) |
                          fr_tile_heights(&t.tile, count < KEYS ? 0 : KEYS)
                    : fr_tile_heights(&t.tile, -1);
  t.queries = fr_attention_scratch(b, a, depth * width);
  t.rows = fr_attention_scratch(b, a, KEYS * longest);
  t.weights = fr_attention_scratch(b, a, KEYS * width);
  t.sums = fr_attention_scratch(b, a, fr_padded_width(a) * width);

  fr_block panel = {.first_column = t.first_query,
                    .columns = t.query_count,
                    .first_depth = zero,
                    .most_depth = depth};
  panel.panels = fr_const_index(b, 1);
  panel.depth = fr_const_index(b, a->depth);
  fr_pack_panels(e, &t.tile, &panel, t.queries);
  scale_sums(e, &t, (MlirValue){0});
  emit_results(e, &t, emit_key_blocks(e, &t, keys), keys);
}
