// The shape of the teams that run a loop's rows, and their launch. It depends on the sizes alone,
// so results do not change from run to run.
#include "lib/targets/gpu/teams.h"

enum {
  SHORTEST_SHARED = 5, // positions; fewer are one thread's work
  SHORTEST_ACROSS = 64,
  KEPT_ELEMENTS = 16, // of a revisit, in one thread
  MOST_MEMBERS = 512,
  FEW_ROWS = 128,      // these leave most of a GPU idle, so each gets more threads
  MANY_ROWS = 1 << 16, // these fill it with a thread each
  FEW_BLOCKS = 64,     // with fewer, long rows are split
  SPLIT_BLOCKS = 512,  // into about this many
  LONG_ROW_STEPS = 64, // of one member
  LONG_COLUMN = 512,
  MOST_LANES_ACROSS = 4,
  LINE_THREADS = 32, // that read a cache line, with one lane each
};

typedef struct shape {
  fr_row_plan plan;
  bool is_across;
  size_t fastest;        // counter of the rows
  MlirOperation longest; // shared loop
  int64_t length;        // of that, or INT64_MAX
} shape;

static int64_t clamped(int64_t x, int64_t least, int64_t most) {
  return x > most ? most : x < least ? least : x;
}

static int64_t power_of_two_above(int64_t x) {
  int64_t power = 1;
  while (power < x && power < FR_MAX_SIZE)
    power *= 2;
  return power;
}

static int64_t ceildiv(int64_t x, int64_t y) { return y > 1 ? x / y + (x % y != 0) : x; }

fr_launched fr_open_teams(fr_emitter *e, const fr_row_launch *launch, int64_t parts,
                          fr_team *team) {
  *team = launch->team;
  MlirValue count = fr_box_count(&e->b, &launch->rows), one = fr_const_index(&e->b, 1);
  MlirValue last = fr_index_max(&e->b, fr_index_sub(&e->b, count, one), fr_const_index(&e->b, 0));
  MlirValue part_count = fr_const_index(&e->b, parts);
  fr_launched blocks = fr_open_blocks(e, launch->block_count, part_count,
                                      fr_const_index(&e->b, team->block_threads), one);
  fr_builder *b = &blocks.body->b;
  MlirValue divisor = team->is_across ? launch->slots : team->size;
  bool is_alone = fr_extent_or(launch->slots, 0) == 1;
  MlirValue low = is_alone ? blocks.x : fr_index_rem(b, blocks.x, divisor);
  MlirValue high = is_alone ? fr_const_index(b, 0) : fr_index_div(b, blocks.x, divisor);
  team->thread = blocks.x;
  team->member = team->is_across && !is_alone ? high : low;
  team->slot = team->is_across && !is_alone ? low : high;
  team->first = fr_index_add(b, fr_index_mul(b, blocks.part, team->size), team->member);
  team->step = fr_index_scale(b, team->size, parts);
  team->launch = b->block;

  MlirValue row = fr_index_add(b, fr_index_mul(b, blocks.number, launch->slots), team->slot);
  int64_t slots = fr_extent_or(launch->slots, 0);
  if (!slots || fr_extent_or(count, 1) % slots) {
    // A team without a row keeps the others company at barriers, on the last row.
    team->exists = fr_cmpi(b, FR_SLT, row, count);
    row = fr_index_min(b, row, last);
  }
  fr_enter_box(blocks.body, &launch->rows, row, NULL);
  fr_work_as_team(blocks.body, team);
  return blocks;
}

static MlirValue emit_length(fr_emitter *e, const shape *s) {
  fr_box box = fr_box_of(e, s->longest, SIZE_MAX, 1);
  return fr_box_count(&e->b, &box);
}

// A member has up to KEPT_ELEMENTS, as far as a block's threads go.
static MlirValue size_at_run_time(fr_emitter *e, const shape *s) {
  fr_builder *b = &e->b;
  MlirValue length = emit_length(e, s), size = fr_const_index(b, FR_BLOCK_THREADS);
  for (int64_t fewer = FR_BLOCK_THREADS / 2; fewer >= s->plan.loop->gpu->warp_size; fewer /= 2) {
    MlirValue suffice = fr_cmpi(b, FR_SLE, length, fr_const_index(b, fewer * KEPT_ELEMENTS));
    size = fr_select(b, suffice, fr_const_index(b, fewer), size);
  }
  return size;
}

static void size_along(fr_emitter *e, const shape *s, int64_t rows, fr_team *team) {
  const fr_row_plan *plan = &s->plan;
  int64_t warp = plan->loop->gpu->warp_size, most_steps = KEPT_ELEMENTS / team->lanes;
  team->block_threads = FR_BLOCK_THREADS;
  team->kept_steps = (unsigned)most_steps;
  if (plan->is_straight && s->length == INT64_MAX) {
    team->size = rows > FEW_ROWS ? size_at_run_time(e, s) : fr_const_index(&e->b, FR_BLOCK_THREADS);
    return;
  }
  int64_t steps = ceildiv(s->length, team->lanes), all = power_of_two_above(steps), size;
  if (!plan->is_straight) {
    size = team->block_threads = clamped(all, warp, FR_BLOCK_THREADS);
  } else {
    int64_t fewest = clamped(all, 1, ceildiv(LINE_THREADS, team->lanes));
    size = clamped(rows > FEW_ROWS ? ceildiv(all, most_steps) : all, fewest,
                   plan->keeps_elements ? MOST_MEMBERS : FR_BLOCK_THREADS);
    int64_t slots = clamped(power_of_two_above(rows), 1, ceildiv(FR_BLOCK_THREADS, size));
    team->block_threads = clamped(size * slots, warp, MOST_MEMBERS);
  }
  team->size = fr_const_index(&e->b, size);
  team->kept_steps = (unsigned)clamped(ceildiv(steps, size), 0, most_steps);
}

static void size_across(fr_emitter *e, const shape *s, int64_t rows, unsigned lanes,
                        fr_team *team) {
  int64_t slots = clamped(power_of_two_above(rows), 1, ceildiv(LINE_THREADS, lanes));
  // A vector times a matrix waits for each load in turn. Half a line makes twice the blocks, each
  // with half the turns. Where the number of rows is known, they are split instead.
  int64_t columns = fr_extent_or(fr_operand(s->plan.loop->op, s->fastest), INT64_MAX);
  if (rows == INT64_MAX && s->length >= LONG_COLUMN && columns < (int64_t)FEW_ROWS * LINE_THREADS)
    slots = ceildiv(slots, 2);
  int64_t size = clamped(power_of_two_above(s->length) / 8, 2, FR_BLOCK_THREADS / slots);
  team->block_threads = FR_BLOCK_THREADS;
  team->size = fr_const_index(&e->b, size);
}

static void emit_whole_rows(fr_emitter *e, const fr_row_launch *launch) {
  fr_team team;
  fr_launched blocks = fr_open_teams(e, launch, 1, &team);
  fr_emit_block(blocks.body, fr_body(team.plan->loop->op, 0));
  fr_close_blocks(&blocks);
}

static void emit_rows(fr_emitter *e, const void *data, unsigned lanes, fr_value_list *whole) {
  const shape *s = data;
  const fr_gpu_loop *loop = s->plan.loop;
  fr_builder *b = &e->b;
  fr_row_launch launch = {
      .team = {&s->plan, s->is_across, .lanes = s->is_across ? 1 : lanes, .whole = whole},
      .rows = fr_box_of(e, loop->op, s->fastest, s->is_across ? lanes : 1)};
  fr_team *team = &launch.team;
  MlirValue rows = fr_box_count(b, &launch.rows);
  if (s->is_across) {
    FR_PUSH(e->arena, *whole, fr_uniform_index(e, fr_operand(loop->op, s->fastest)));
    size_across(e, s, fr_extent_or(rows, INT64_MAX), lanes, team);
  } else {
    size_along(e, s, fr_extent_or(rows, INT64_MAX), team);
  }
  launch.slots = fr_index_div(b, fr_const_index(b, team->block_threads), team->size);
  MlirValue spare = fr_index_sub(b, launch.slots, fr_const_index(b, 1));
  launch.block_count = fr_index_div(b, fr_index_add(b, rows, spare), launch.slots);

  int64_t blocks = fr_extent_or(launch.block_count, INT64_MAX);
  int64_t stride = fr_extent_or(team->size, 1) * team->lanes;
  if (!blocks || blocks >= FEW_BLOCKS || s->length <= stride * LONG_ROW_STEPS ||
      !fr_can_split_rows(&s->plan)) {
    emit_whole_rows(e, &launch);
    return;
  }
  int64_t parts = clamped(s->length / stride / 4, 1, SPLIT_BLOCKS / blocks);
  if (s->length != INT64_MAX) {
    fr_emit_split_rows(e, &launch, parts);
    return;
  }
  MlirValue length = emit_length(e, s);
  MlirValue is_long = fr_cmpi(b, FR_SGT, length, fr_const_index(b, stride * LONG_ROW_STEPS));
  fr_branch branch = fr_if_else(b, is_long, FR_NO_TYPES);
  fr_emit_split_rows(fr_nested_emitter(e, branch.then), &launch, parts);
  fr_yield(&branch.then, FR_NO_VALUES);
  emit_whole_rows(fr_nested_emitter(e, branch.otherwise), &launch);
  fr_yield(&branch.otherwise, FR_NO_VALUES);
}

// Whether the shared loops' accesses lie side by side from row to row, rather than within one.
static bool lies_across(shape *s) {
  const fr_gpu_loop *loop = s->plan.loop;
  fr_op_list inside = {0};
  for (size_t i = 0; i < loop->accesses.count; i++)
    if (mlirOperationGetParentOperation(loop->accesses.items[i]).ptr != loop->op.ptr)
      FR_PUSH(loop->arena, inside, loop->accesses.items[i]);
  double along = 0;
  for (size_t i = 0; i < s->plan.shared_loops.count; i++) {
    MlirOperation shared = s->plan.shared_loops.items[i];
    if (fr_operand_count(shared))
      along += fr_traffic(loop->arena, inside, shared, fr_shared_counter(&s->plan, shared));
  }
  size_t fastest = fr_fastest_counter(loop->arena, inside, loop->op);
  if (fr_traffic(loop->arena, inside, loop->op, fastest) >= along)
    return false;
  s->fastest = fastest;
  return true;
}

static unsigned widest_lanes(const shape *s) {
  const fr_gpu_loop *loop = s->plan.loop;
  unsigned lanes = !s->plan.is_straight ? 1 : s->is_across ? MOST_LANES_ACROSS : KEPT_ELEMENTS;
  for (size_t i = 0; lanes > 1 && i < s->plan.shared_loops.count; i++) {
    MlirOperation shared = s->plan.shared_loops.items[i];
    unsigned own = fr_op_is(shared, "kernel.ordered") ? 1
                   : s->is_across
                       ? fr_widest_lanes(loop, loop->op, s->fastest)
                       : fr_widest_lanes(loop, shared, fr_shared_counter(&s->plan, shared));
    lanes = own < lanes ? own : lanes;
  }
  return lanes;
}

bool fr_schedule_rows(fr_emitter *e, const fr_gpu_loop *loop) {
  shape s = {.fastest = SIZE_MAX};
  if (!fr_plan_rows(loop, &s.plan))
    return false;
  bool has_scan = false;
  for (size_t i = 0; i < s.plan.shared_loops.count; i++) {
    MlirOperation shared = s.plan.shared_loops.items[i];
    has_scan |= fr_op_is(shared, "kernel.ordered");
    if (fr_positions_or(shared, INT64_MAX) > s.length) {
      s.length = fr_positions_or(shared, INT64_MAX);
      s.longest = shared;
    }
  }
  if (s.length < SHORTEST_SHARED)
    return false;
  s.is_across = loop->rank && s.plan.is_straight && lies_across(&s);
  if (s.is_across &&
      (has_scan || s.length < SHORTEST_ACROSS || fr_positions_or(loop->op, 0) >= MANY_ROWS))
    return false;
  fr_emit_variants(e, loop, widest_lanes(&s), emit_rows, &s);
  return true;
}
