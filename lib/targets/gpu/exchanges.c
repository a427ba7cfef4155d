// Combining values among a team's members: by shuffles within a warp, and through shared memory
// between warps. The order depends on the team's size alone.
#include "lib/targets/gpu/teams.h"

static int64_t warp_size(const fr_team *team) { return team->plan->loop->gpu->warp_size; }

// How many of the team's members are in one warp.
static int64_t span_of(const fr_team *team) {
  int64_t size = fr_extent_or(team->size, INT64_MAX);
  return size < warp_size(team) ? size : warp_size(team);
}

static bool spans_warps(const fr_team *team) {
  return fr_extent_or(team->size, INT64_MAX) > warp_size(team);
}

static MlirValue shuffle_word(fr_builder *b, int64_t warp_size, const char *mode, MlirValue word,
                              MlirValue lane) {
  MlirType i32 = mlirIntegerTypeGet(b->context, 32);
  MlirValue width = fr_const_int(b, i32, warp_size);
  lane = fr_rebind(b, lane, i32);
  MlirAttribute attr = mlirAttributeParseGet(
      b->context, fr_str(fr_format(b->context, "#gpu<shuffle_mode %s>", mode)));
  return fr_result(
      fr_create(b, "gpu.shuffle",
                (fr_op_spec){.operands = FR_VALUES(word, lane, width),
                             .results = FR_TYPES(fr_type(word), mlirIntegerTypeGet(b->context, 1)),
                             .attrs = FR_ATTRS({"mode", attr})}),
      0);
}

// A shuffle moves 32 bits.
MlirValue fr_shuffle(fr_builder *b, int64_t warp_size, const char *mode, MlirValue value,
                     MlirValue lane) {
  MlirType type = fr_type(value), i32 = mlirIntegerTypeGet(b->context, 32),
           i64 = mlirIntegerTypeGet(b->context, 64);
  if (mlirTypeIsAF32(type) || mlirTypeEqual(type, i32))
    return shuffle_word(b, warp_size, mode, value, lane);
  if (mlirTypeIsAF64(type)) {
    MlirValue bits = fr_emit(b, "arith.bitcast", i64, FR_VALUES(value));
    return fr_emit(b, "arith.bitcast", type, FR_VALUES(fr_shuffle(b, warp_size, mode, bits, lane)));
  }
  if (!mlirTypeEqual(type, i64)) {
    MlirValue word = fr_emit(b, "arith.extui", i32, FR_VALUES(value));
    return fr_emit(b, "arith.trunci", type,
                   FR_VALUES(shuffle_word(b, warp_size, mode, word, lane)));
  }
  MlirValue shift = fr_const_int(b, i64, 32);
  MlirValue halves[2] = {value, fr_binary(b, "arith.shrui", value, shift)};
  for (size_t i = 0; i < 2; i++) {
    MlirValue word = fr_emit(b, "arith.trunci", i32, FR_VALUES(halves[i]));
    halves[i] =
        fr_emit(b, "arith.extui", i64, FR_VALUES(shuffle_word(b, warp_size, mode, word, lane)));
  }
  return fr_binary(b, "arith.ori", halves[0], fr_binary(b, "arith.shli", halves[1], shift));
}

// Each exchange ends with a barrier, so the next may use the same memory.
static MlirValue memory_for(fr_emitter *e, fr_team *team, MlirType type, size_t part) {
  const char *key = fr_format(e->b.context, "%p %zu", type.ptr, part);
  MlirValue memory = {fr_map_get(&team->memory, key)};
  if (!memory.ptr) {
    fr_builder top = fr_builder_before(mlirBlockGetFirstOperation(team->launch));
    int64_t count =
        team->is_across ? team->block_threads * e->lanes : team->block_threads / warp_size(team);
    memory = fr_emit_memory(&top, "kernel.shared", type, count);
    fr_map_put(e->arena, &team->memory, key, memory.ptr);
  }
  return memory;
}

// Where the values that the team's members publish are, counted in values.
typedef struct board {
  MlirValue own, begin, end, step;
} board;

static board board_of(fr_builder *b, const fr_team *team) {
  if (team->is_across) {
    MlirValue threads = fr_const_index(b, team->block_threads);
    return (board){team->thread, team->slot, threads, fr_index_div(b, threads, team->size)};
  }
  MlirValue warp = fr_const_index(b, warp_size(team)), warps = fr_index_div(b, team->size, warp);
  board place = {.own = fr_index_div(b, team->thread, warp), .step = fr_const_index(b, 1)};
  place.begin = fr_index_mul(b, team->slot, warps);
  place.end = fr_index_add(b, place.begin, warps);
  return place;
}

static fr_emitter *open_last_lane(fr_emitter *e, const fr_team *team) {
  MlirValue lane = fr_index_rem(&e->b, team->thread, fr_const_index(&e->b, warp_size(team)));
  return fr_open_if(e, fr_cmpi(&e->b, FR_EQ, lane, fr_const_index(&e->b, warp_size(team) - 1)));
}

static fr_partial merge_through_memory(fr_emitter *e, fr_team *team, MlirOperation reduce,
                                       fr_partial own) {
  board place = board_of(&e->b, team);
  fr_partial total = fr_empty_partial(&e->b, reduce, e->lanes);
  fr_carried carried = fr_carry_partial(reduce, &total);
  fr_emitter *writer = team->is_across ? e : open_last_lane(e, team);
  MlirValue memory[2] = {0}, offset = fr_index_scale(&writer->b, place.own, e->lanes);
  for (size_t i = 0; i < carried.count; i++) {
    memory[i] = memory_for(e, team, fr_type(own.parts[i]), i);
    fr_store_aligned(&writer->b, own.parts[i], memory[i], offset);
  }
  fr_close_loops(e, writer, FR_NOTHING_CARRIED);
  fr_emit_barrier(&e->b);

  fr_emitter *reader = fr_open_steps(e, place.begin, place.end, place.step, carried);
  offset = fr_index_scale(&reader->b, fr_counter_of(reader), e->lanes);
  for (size_t i = 0; i < carried.count; i++)
    own.parts[i] = fr_load_aligned(&reader->b, fr_type(own.parts[i]), memory[i], offset);
  total = fr_merge_partials(&reader->b, reduce, total, own);
  fr_close_loops(e, reader, carried);
  fr_emit_barrier(&e->b);
  return total;
}

fr_partial fr_merge_team(fr_emitter *e, fr_team *team, MlirOperation reduce, fr_partial own) {
  fr_builder *b = &e->b;
  if (team->is_across)
    return merge_through_memory(e, team, reduce, own);
  for (int64_t distance = span_of(team) / 2; distance; distance /= 2) {
    fr_partial other = {0};
    for (size_t i = 0; i < 2 && own.parts[i].ptr; i++)
      other.parts[i] =
          fr_shuffle(b, warp_size(team), "xor", own.parts[i], fr_const_index(b, distance));
    own = fr_merge_partials(b, reduce, own, other);
  }
  return spans_warps(team) ? merge_through_memory(e, team, reduce, own) : own;
}

MlirValue fr_emit_sum(fr_builder *b, MlirValue x, MlirValue y) {
  return fr_binary(b, mlirTypeIsAFloat(fr_type(x)) ? "arith.addf" : "arith.addi", x, y);
}

// Minus zero leaves what is added to it as it is, sign and all.
MlirValue fr_empty_sum(fr_builder *b, MlirType type) {
  return mlirTypeIsAFloat(type) ? fr_const_float(b, type, -0.0) : fr_const_int(b, type, 0);
}

static MlirValue add_earlier_warps(fr_emitter *e, fr_team *team, MlirValue sum, MlirValue *total) {
  MlirType type = fr_type(sum);
  board place = board_of(&e->b, team);
  MlirValue memory = memory_for(e, team, type, 0);
  fr_emitter *writer = open_last_lane(e, team);
  fr_store_aligned(&writer->b, sum, memory, place.own);
  fr_close_loops(e, writer, FR_NOTHING_CARRIED);
  fr_emit_barrier(&e->b);

  enum { ALL, EARLIER };
  MlirValue empty = fr_empty_sum(&e->b, type), sums[] = {empty, empty};
  fr_carried carried = {sums, FR_COUNT(sums)};
  fr_emitter *reader = fr_open_steps(e, place.begin, place.end, place.step, carried);
  fr_builder *b = &reader->b;
  MlirValue warp = fr_counter_of(reader);
  sums[ALL] = fr_emit_sum(b, sums[ALL], fr_load_aligned(b, type, memory, warp));
  sums[EARLIER] = fr_select(b, fr_cmpi(b, FR_SLT, warp, place.own), sums[ALL], sums[EARLIER]);
  fr_close_loops(e, reader, carried);
  fr_emit_barrier(&e->b);
  *total = sums[ALL];
  return fr_emit_sum(&e->b, sums[EARLIER], sum);
}

MlirValue fr_scan_team(fr_emitter *e, fr_team *team, MlirValue value, MlirValue *total) {
  fr_builder *b = &e->b;
  int64_t span = span_of(team);
  MlirValue place = fr_index_rem(b, team->thread, fr_const_index(b, span));
  for (int64_t distance = 1; distance < span; distance *= 2) {
    MlirValue back = fr_const_index(b, distance);
    MlirValue sum = fr_emit_sum(b, fr_shuffle(b, warp_size(team), "up", value, back), value);
    value = fr_select(b, fr_cmpi(b, FR_SGE, place, back), sum, value);
  }
  if (spans_warps(team))
    return add_earlier_warps(e, team, value, total);
  MlirValue lane = fr_index_rem(b, team->thread, fr_const_index(b, warp_size(team)));
  MlirValue first = fr_index_sub(b, lane, place);
  *total = fr_shuffle(b, warp_size(team), "idx", value,
                      fr_index_add(b, first, fr_const_index(b, span - 1)));
  return value;
}
