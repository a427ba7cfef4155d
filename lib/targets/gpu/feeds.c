// Bringing a factor's tiles to shared memory. Neighbouring threads take neighbouring runs of a
// tile's row. A plain load becomes an asynchronous copy where the GPU has those; anything else,
// such as the windows of a convolution, is computed into registers and stored later.
#include "lib/targets/gpu/fragments.h"

enum { MOST_ALONG = 32, SHORTEST_COPY = 4, LONGEST_COPY = 16, DEEPEST_CHOICE = 16 };

// A run that one thread takes from each tile.
struct fr_fetch {
  fr_emitter *at; // with the line bound
  fr_spot spot;
  MlirValue depth; // within the tile
  MlirValue held, exists;
};

static bool is_exactly(MlirValue element, fr_dtype dtype, int depth) {
  MlirOperation op = fr_definer(element);
  if (fr_op_is(op, "arith.extf"))
    return fr_dtype_of_type(fr_type(fr_operand(op, 0))) == dtype;
  // Padding and concatenation choose among such values.
  if (fr_op_is(op, "arith.select"))
    return depth && is_exactly(fr_operand(op, 1), dtype, depth - 1) &&
           is_exactly(fr_operand(op, 2), dtype, depth - 1);
  if (!fr_op_is(op, "arith.constant"))
    return false;
  double value = mlirFloatAttrGetValueDouble(fr_get_attr(op, "value"));
  MlirContext context = mlirOperationGetContext(op);
  MlirAttribute rounded = mlirFloatAttrDoubleGet(context, fr_type_of_dtype(context, dtype), value);
  return mlirFloatAttrGetValueDouble(rounded) == value;
}

bool fr_is_exactly(MlirValue element, fr_dtype dtype) {
  return mlirTypeIsAF32(fr_type(element)) &&
         (dtype == FR_FLOAT32 || is_exactly(element, dtype, DEEPEST_CHOICE));
}

// The element before it was widened; null if it was not just that.
static MlirValue unwidened(const fr_feed *feed) {
  MlirOperation op = fr_definer(feed->element);
  return feed->mma->dtype == FR_FLOAT32 ? feed->element
         : fr_op_is(op, "arith.extf")   ? fr_operand(op, 0)
                                        : (MlirValue){0};
}

unsigned fr_full_run(const fr_mma *mma) {
  return LONGEST_COPY / (unsigned)fr_dtype_size(mma->dtype);
}

void fr_plan_feed(fr_feed *feed, const fr_mma *mma) {
  feed->mma = mma;
  if (feed->run > fr_full_run(mma))
    feed->run = fr_full_run(mma);
  MlirOperation source = unwidened(feed).ptr ? fr_definer(unwidened(feed)) : (MlirOperation){0};
  bool is_copied = mma->isa == FR_ISA_MMA && fr_op_is(source, "kernel.load") &&
                   feed->run * fr_dtype_size(mma->dtype) >= SHORTEST_COPY;
  feed->copied = is_copied ? source : (MlirOperation){0};
}

static fr_emitter *enter_line(fr_emitter *e, const fr_feed *feed, MlirValue line) {
  unsigned run = feed->runs_along_depth ? 1 : feed->run;
  MlirValue count = fr_box_count(&e->b, &feed->lines);
  if (!fr_is_multiple(count, feed->runs_along_depth ? feed->tile.rows : feed->tile.columns))
    line = fr_run_within(&e->b, line, count, run);
  fr_emitter *at = fr_nested_emitter(e, e->b);
  fr_enter_run(at, &feed->lines, line, run);
  return at;
}

void fr_open_feed(fr_emitter *e, fr_feed *feed, fr_tile tile, MlirValue first_line,
                  MlirValue thread, int64_t threads) {
  fr_builder *b = &e->b;
  int64_t along = MOST_ALONG;
  while (tile.columns / feed->run % along)
    along /= 2;
  int64_t down = threads / along;
  while (tile.rows % down)
    down /= 2;
  feed->tile = tile;
  feed->fetches.count = feed->fetches.capacity = 0;
  feed->has_work = (MlirValue){0};
  if (along * down < threads)
    feed->has_work = fr_cmpi(b, FR_SLT, thread, fr_const_index(b, along * down));
  fr_spot own = {.row = fr_modulo(b, fr_over(b, thread, along), down)};
  own.column = fr_index_scale(b, fr_modulo(b, thread, along), feed->run);
  for (int64_t row = 0; row < tile.rows; row += down)
    for (int64_t column = 0; column < tile.columns; column += along * feed->run) {
      MlirValue place[2] = {fr_plus(b, own.row, row)};
      place[1] = fr_plus(b, own.column, column);
      MlirValue line = fr_index_add(b, first_line, place[tile.is_transposed]);
      FR_PUSH(e->arena, feed->fetches,
              (struct fr_fetch){.at = enter_line(e, feed, line),
                                .spot = fr_spot_plus(own, row, column),
                                .depth = place[!tile.is_transposed]});
    }
}

static fr_tile tile_at(fr_builder *b, const fr_feed *feed, MlirValue stage) {
  fr_tile tile = feed->tile;
  tile.start = tile.start.ptr ? fr_index_add(b, stage, tile.start) : stage;
  return tile;
}

static fr_emitter *enter_depth(fr_builder *b, const fr_feed *feed, const struct fr_fetch *fetch,
                               MlirValue depth) {
  fr_emitter *e = fr_nested_emitter(fetch->at, *b);
  fr_bind_positions(e, feed->depth_counter, depth, feed->runs_along_depth ? feed->run : 1);
  return e;
}

static int64_t depth_of(const fr_tile *tile) {
  return tile->is_transposed ? tile->rows : tile->columns;
}

static void start_copies(fr_builder *b, const fr_feed *feed, MlirValue begin, MlirValue end,
                         MlirValue stage) {
  fr_builder then = feed->has_work.ptr ? fr_if(b, feed->has_work).then : *b;
  b = &then;
  fr_tile tile = tile_at(b, feed, stage);
  fr_access load = fr_access_of(feed->copied);
  bool is_ragged = !fr_is_multiple(feed->depth, depth_of(&tile));
  MlirAttribute bytes =
      fr_int_attr(b->context, (int64_t)(feed->run * fr_dtype_size(feed->mma->dtype)));
  for (size_t i = 0; i < feed->fetches.count; i++) {
    const struct fr_fetch *fetch = &feed->fetches.items[i];
    MlirValue depth = fr_index_add(b, begin, fetch->depth);
    fr_emitter *e = enter_depth(b, feed, fetch, depth);
    MlirValue mask = e->active = fr_cmpi(b, FR_SLT, is_ragged ? depth : begin, end);
    if (load.mask.ptr)
      mask = fr_both(b, mask, fr_lanes_of(e, load.mask).first);
    MlirValue buffer = fr_lanes_of(e, load.buffer).first, from = fr_uniform_index(e, load.offset);
    MlirValue to = fr_tile_offset(b, &tile, fetch->spot);
    fr_create(b, "kernel.copy_async",
              (fr_op_spec){.operands = FR_VALUES(tile.memory, to, buffer, from, mask),
                           .attrs = FR_ATTRS({"bytes", bytes})});
  }
  if (feed->has_work.ptr)
    fr_yield(b, FR_NO_VALUES);
}

void fr_start_fetch(fr_builder *b, fr_feed *feed, MlirValue begin, MlirValue end, MlirValue stage) {
  if (feed->copied.ptr) {
    start_copies(b, feed, begin, end, stage);
    return;
  }
  // Loads stay in bounds without masks, which would be branches.
  bool is_ragged = !fr_is_multiple(feed->depth, depth_of(&feed->tile));
  if (!is_ragged)
    begin = fr_run_within(b, begin, feed->depth, depth_of(&feed->tile));
  for (size_t i = 0; i < feed->fetches.count; i++) {
    struct fr_fetch *fetch = &feed->fetches.items[i];
    MlirValue depth = fr_index_add(b, begin, fetch->depth);
    if (is_ragged) {
      fetch->exists = fr_cmpi(b, FR_SLT, depth, end);
      depth = fr_run_within(b, depth, feed->depth, feed->runs_along_depth ? feed->run : 1);
    }
    fr_emitter *e = enter_depth(b, feed, fetch, depth);
    fetch->held = unwidened(feed).ptr
                      ? fr_stored_bits(e, unwidened(feed))
                      : fr_round_to_bits(b, fr_in_all_lanes(e, feed->element), feed->mma->dtype);
  }
}

void fr_finish_fetch(fr_builder *b, const fr_feed *feed, MlirValue stage) {
  if (feed->copied.ptr)
    return;
  fr_builder then = feed->has_work.ptr ? fr_if(b, feed->has_work).then : *b;
  b = &then;
  fr_tile tile = tile_at(b, feed, stage);
  for (size_t i = 0; i < feed->fetches.count; i++) {
    const struct fr_fetch *fetch = &feed->fetches.items[i];
    MlirValue value = fetch->held;
    if (fetch->exists.ptr)
      value = fr_select(b, fetch->exists, value,
                        feed->mma->dtype == FR_FLOAT32 ? fr_const_float(b, fr_type(value), 0)
                                                       : fr_const_int(b, fr_type(value), 0));
    fr_store_in_tile(b, &tile, fetch->spot, value);
  }
  if (feed->has_work.ptr)
    fr_yield(b, FR_NO_VALUES);
}

void fr_commit_copies(fr_builder *b, const fr_mma *mma) {
  if (mma->isa == FR_ISA_MMA)
    fr_create(b, "kernel.commit_copies", (fr_op_spec){0});
}

void fr_wait_for_copies(fr_builder *b, const fr_mma *mma, int64_t pending) {
  if (mma->isa == FR_ISA_MMA)
    fr_create(b, "kernel.wait_copies",
              (fr_op_spec){.attrs = FR_ATTRS({"pending", fr_int_attr(b->context, pending)})});
}
