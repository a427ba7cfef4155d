// Turning a kernel's loops into tasks for a CPU's threads.
#ifndef FERRULE_TARGETS_CPU_SCHEDULE_H
#define FERRULE_TARGETS_CPU_SCHEDULE_H

#include "lib/targets/cpu/cpu.h"
#include "lib/targets/lanes/lanes.h"

enum { FR_CACHE_LINE = 64 };

// parts.c
// The length of part `index` when `whole` is cut into parts of `most`; *first is where it starts.
MlirValue fr_part_of(fr_builder *b, MlirValue whole, int64_t most, MlirValue index,
                     MlirValue *first);
MlirValue fr_scratch(fr_builder *b, fr_dtype dtype, int64_t count);
void fr_prefetch(fr_builder *b, MlirValue buffer, MlirValue offset, bool is_distant);

// grids.c
// `cost` is an f32, in cycles for each task.
fr_emitter *fr_open_grid(fr_emitter *e, fr_values extents, MlirValue cost);
// `cycles` times each of `counts`, as an f32.
MlirValue fr_task_cost(fr_builder *b, double cycles, fr_values counts);
// Turns a loop at the top of a kernel into tasks.
void fr_spread_parallel(fr_emitter *e, MlirOperation op);
// Does that for the ops of `block` before `end`, which may be null; the rest run where they are.
void fr_spread_block(fr_emitter *e, MlirBlock block, MlirOperation end);

// streams.c
// For a grid that writes `rows` runs of `run` elements each: if they are too many for the caches,
// its stores bypass them, and so need not read the lines that they overwrite.
void fr_stream_large_outputs(fr_emitter *e, MlirOperation grid, MlirValue rows, MlirValue run);
// For a grid whose tasks pass over a row several times: the pass that computes the most fetches
// the next row, which the others would have to wait for.
void fr_prefetch_next_rows(fr_emitter *e, MlirOperation grid);

// attention.c
// False, having emitted nothing, unless `op` is attention.
bool fr_spread_attention(fr_emitter *e, MlirOperation op);

// matmul.c
// False, having emitted nothing, unless `op` is a matrix product that is worth tiling.
bool fr_spread_matmul(fr_emitter *e, MlirOperation op);
// The same inside a task, for a product whose right factor is packed.
bool fr_emit_matmul(fr_emitter *e, MlirOperation op);

// recurrences.c
// On the kernel.parallel whose positions --cpu-block-rows has made blocks of rows.
#define FR_ATTR_ROW_BLOCKS "cpu.row_blocks"
// False, having emitted nothing, unless `op` is such a loop.
bool fr_spread_recurrence(fr_emitter *e, MlirOperation op);

#endif
