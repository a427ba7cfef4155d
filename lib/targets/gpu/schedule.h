// Spreading a kernel's loops over blocks and threads. The code inside one thread comes from the
// emitter of lanes; a thread's lanes are the elements of one 128-bit access.
#ifndef FERRULE_TARGETS_GPU_SCHEDULE_H
#define FERRULE_TARGETS_GPU_SCHEDULE_H

#include "lib/passes/kernel/launches.h"
#include "lib/targets/gpu/target.h"
#include "lib/targets/lanes/lanes.h"

#define FR_BLOCK_THREADS 256
// HIP needs fewer than 2^32 threads along x, and blocks have up to 512.
#define FR_MOST_BLOCKS (1 << 22)

// A kernel.parallel at the top of a kernel.
typedef struct fr_gpu_loop {
  fr_arena *arena;
  const fr_gpu *gpu;
  const fr_callee *kernel;
  MlirOperation op;
  size_t rank;
  fr_op_list accesses; // its loads and stores, at any depth
} fr_gpu_loop;

// indices.c

MlirValue fr_over(fr_builder *b, MlirValue x, int64_t y);
MlirValue fr_modulo(fr_builder *b, MlirValue x, int64_t y);
// The start of a run at `position` or, past `count`, of the last one.
MlirValue fr_run_within(fr_builder *b, MlirValue position, MlirValue count, int64_t run);
// At most `count` - 1, or 0 if there is none. It also shows a range analysis a bound that holds.
MlirValue fr_kept_below(fr_builder *b, MlirValue x, MlirValue count);
// Whether `extent` is a constant above 0, and a multiple of `step`.
bool fr_is_multiple(MlirValue extent, int64_t step);
// False if it never holds. Unless it always does, it is added to `condition`, which may be null.
bool fr_require_at_least(fr_builder *b, MlirValue value, int64_t limit, MlirValue *condition);
bool fr_require_at_most(fr_builder *b, MlirValue value, int64_t limit, MlirValue *condition);

// blocks.c

// Some counters of a loop, counted through as one number. The last runs fastest.
typedef struct fr_box {
  size_t rank;
  MlirValue counters[FR_MAX_RANK + 1]; // null for one that the loop does not have
  MlirValue extents[FR_MAX_RANK + 1];
  unsigned lanes; // positions of the last counter to a step
} fr_box;

void fr_box_add(fr_emitter *e, fr_box *box, MlirValue counter, MlirValue extent);
void fr_box_add_counter(fr_emitter *e, fr_box *box, MlirOperation loop, size_t counter);
// All counters of `loop`, with `fastest` last. Whole steps of `lanes` only.
fr_box fr_box_of(fr_emitter *e, MlirOperation loop, size_t fastest, unsigned lanes);
MlirValue fr_box_count(fr_builder *b, const fr_box *box);
// Binds the counters at `number`, and gives `positions` if that is not NULL.
void fr_enter_box(fr_emitter *e, const fr_box *box, MlirValue number, MlirValue *positions);
// The same for a box without lanes, at `lanes` positions from `number` on.
void fr_enter_run(fr_emitter *e, const fr_box *box, MlirValue number, unsigned lanes);

typedef struct fr_launched {
  MlirOperation op;
  fr_emitter *body;
  MlirValue number, part; // of the block
  MlirValue x, y;         // of the thread
  bool repeats;           // whether a block may take several numbers in turn
} fr_launched;

// A block of `x` by `y` threads for each of `count` numbers and each of `parts`, which may be null.
fr_launched fr_open_blocks(fr_emitter *e, MlirValue count, MlirValue parts, MlirValue x,
                           MlirValue y);
// The same for at most FR_MOST_BLOCKS numbers. They need no closing.
fr_launched fr_open_few_blocks(fr_emitter *e, MlirValue count, MlirValue parts, MlirValue x,
                               MlirValue y);
void fr_close_blocks(fr_launched *blocks);
void fr_emit_barrier(fr_builder *b);
// The dtype in which values of `type` wait in memory.
MlirValue fr_emit_memory(fr_builder *b, const char *op, MlirType type, int64_t count);
// `value` is a scalar, or lanes that start at a multiple of their number.
MlirValue fr_load_aligned(fr_builder *b, MlirType type, MlirValue buffer, MlirValue offset);
void fr_store_aligned(fr_builder *b, MlirValue value, MlirValue buffer, MlirValue offset);
// The emitter of the body of an scf.if, which fr_close_loops closes.
fr_emitter *fr_open_if(fr_emitter *e, MlirValue condition);
// Those of the two arms of one, which need no closing. With a null `condition`, `e` and NULL.
fr_emitter *fr_open_choice(fr_emitter *e, MlirValue condition, fr_emitter **otherwise);

// exchanges.c

// `value` is a scalar. `mode` is that of a gpu.shuffle.
MlirValue fr_shuffle(fr_builder *b, int64_t warp_size, const char *mode, MlirValue value,
                     MlirValue lane);

// accesses.c

fr_access fr_access_of(MlirOperation op);
bool fr_may_alias(const fr_gpu_loop *loop, MlirValue x, MlirValue y);
bool fr_is_stored(const fr_gpu_loop *loop, MlirValue buffer);
// The loop, with only the accesses that are not inside `op`.
fr_gpu_loop fr_accesses_outside(const fr_gpu_loop *loop, MlirOperation op);
// The loop, with only the accesses that `value` comes from.
fr_gpu_loop fr_loads_behind(const fr_gpu_loop *loop, MlirValue value);
fr_estimate fr_strides_along(fr_arena *arena, MlirOperation loop, size_t counter);
// About how many times the least memory traffic it takes if neighbouring threads step `counter` of
// `along`, summed over `accesses`.
double fr_traffic(fr_arena *arena, fr_op_list accesses, MlirOperation along, size_t counter);
// The counter with the least.
size_t fr_fastest_counter(fr_arena *arena, fr_op_list accesses, MlirOperation loop);
// How many positions of `counter` a thread can take with one access each; 1 if no more.
unsigned fr_widest_lanes(const fr_gpu_loop *loop, MlirOperation along, size_t counter);
// `fallback` unless it is a constant.
int64_t fr_extent_or(MlirValue extent, int64_t fallback);
int64_t fr_positions_or(MlirOperation loop, int64_t fallback);

// alignment.c

// Emits a schedule with `lanes` to a thread, and pushes the extents that must be multiples of that.
typedef void (*fr_variant)(fr_emitter *e, const void *data, unsigned lanes, fr_value_list *whole);
// The variant with `lanes` where its accesses are aligned, and that with one lane elsewhere.
void fr_emit_variants(fr_emitter *e, const fr_gpu_loop *loop, unsigned lanes, fr_variant emit,
                      const void *data);

// As fr_widest_lanes, for accesses that are aligned and runs that are whole. What that asks of
// symbolic sizes is added to `condition`; if that is NULL, nothing may be asked.
unsigned fr_aligned_lanes(fr_emitter *e, const fr_gpu_loop *loop, MlirOperation along,
                          size_t counter, MlirValue *condition);
// Marks the wide accesses inside `op`, all of whose lanes came from that function.
void fr_assume_aligned(fr_arena *arena, MlirOperation op);

// The schedules. Those that give a bool have emitted nothing if it is false.

// A thread for each position.
void fr_schedule_threads(fr_emitter *e, const fr_gpu_loop *loop);
bool fr_schedule_transpose(fr_emitter *e, const fr_gpu_loop *loop);
// A team of threads for each position, which shares the loops inside.
bool fr_schedule_rows(fr_emitter *e, const fr_gpu_loop *loop);
bool fr_schedule_matmul(fr_emitter *e, const fr_gpu_loop *loop);
// The first of those three that serves.
void fr_schedule_untiled(fr_emitter *e, const fr_gpu_loop *loop);

#endif
