// How a loop's accesses move through memory, which decides what neighbouring threads should take.
#include "lib/targets/gpu/schedule.h"
#include "lib/targets/lanes/attention.h"

#include <math.h>

enum {
  ACCESS_BYTES = 16,
  SECTOR_ELEMENTS = 8,
  MOST_CODE = 1600, // in instructions, for all of a thread's lanes
};

fr_access fr_access_of(MlirOperation op) {
  fr_access access = {0};
  fr_match_access(op, &access);
  return access;
}

int64_t fr_extent_or(MlirValue extent, int64_t fallback) {
  int64_t constant;
  return !fr_match_index(extent, &constant) ? fallback : constant > 0 ? constant : 0;
}

int64_t fr_positions_or(MlirOperation loop, int64_t fallback) {
  double count = 1;
  for (size_t i = 0; i < fr_operand_count(loop); i++) {
    if (fr_extent_or(fr_operand(loop, i), -1) < 0)
      return fallback;
    count *= (double)fr_extent_or(fr_operand(loop, i), 0);
  }
  return (int64_t)fmin(count, (double)FR_MAX_SIZE);
}

bool fr_may_alias(const fr_gpu_loop *loop, MlirValue x, MlirValue y) {
  x = fr_buffer_source(x);
  y = fr_buffer_source(y);
  if (x.ptr == y.ptr)
    return true;
  if (fr_op_is(fr_definer(x), "kernel.scratch") || fr_op_is(fr_definer(y), "kernel.scratch"))
    return false;
  const fr_callee *kernel = loop->kernel;
  if (fr_owner_of(x).ptr != kernel->op.ptr || fr_owner_of(y).ptr != kernel->op.ptr)
    return true;
  for (size_t s = 0; s < kernel->sites.count; s++) {
    MlirOperation site = kernel->sites.items[s];
    if (fr_buffer_source(fr_operand(site, (size_t)mlirBlockArgumentGetArgNumber(x))).ptr ==
        fr_buffer_source(fr_operand(site, (size_t)mlirBlockArgumentGetArgNumber(y))).ptr)
      return true;
  }
  return false;
}

bool fr_is_stored(const fr_gpu_loop *loop, MlirValue buffer) {
  for (size_t i = 0; i < loop->accesses.count; i++) {
    fr_access access = fr_access_of(loop->accesses.items[i]);
    if (access.stored.ptr && fr_may_alias(loop, access.buffer, buffer))
      return true;
  }
  return false;
}

fr_gpu_loop fr_accesses_outside(const fr_gpu_loop *loop, MlirOperation op) {
  fr_gpu_loop rest = *loop;
  rest.accesses = (fr_op_list){0};
  for (size_t i = 0; i < loop->accesses.count; i++)
    if (!fr_is_inside(loop->accesses.items[i], op))
      FR_PUSH(loop->arena, rest.accesses, loop->accesses.items[i]);
  return rest;
}

fr_gpu_loop fr_loads_behind(const fr_gpu_loop *loop, MlirValue value) {
  fr_gpu_loop part = *loop;
  part.accesses = (fr_op_list){0};
  for (size_t i = 0; i < loop->accesses.count; i++) {
    MlirOperation op = loop->accesses.items[i];
    if (fr_result_count(op) && fr_depends_on(loop->arena, value, fr_result(op, 0)))
      FR_PUSH(loop->arena, part.accesses, op);
  }
  return part;
}

fr_estimate fr_strides_along(fr_arena *arena, MlirOperation loop, size_t counter) {
  return fr_estimate_body(arena, NULL, loop, fr_argument(fr_body(loop, 0), counter));
}

static double traffic_at(int64_t stride) {
  if (stride <= FR_STRIDE_IRREGULAR)
    return stride == FR_STRIDE_IRREGULAR ? SECTOR_ELEMENTS / 2.0 : SECTOR_ELEMENTS;
  // What all threads share is cheap, but it is no reason to prefer a counter.
  return stride ? fmin(fabs((double)stride), SECTOR_ELEMENTS) : 1;
}

double fr_traffic(fr_arena *arena, fr_op_list accesses, MlirOperation along, size_t counter) {
  fr_estimate estimate = fr_strides_along(arena, along, counter);
  double traffic = 0;
  for (size_t i = 0; i < accesses.count; i++) {
    fr_access access = fr_access_of(accesses.items[i]);
    // The cache makes up for scattered loads better than for scattered stores.
    if (fr_is_inside(accesses.items[i], along))
      traffic += traffic_at(fr_stride_in(&estimate, access.offset)) * (access.stored.ptr ? 4 : 1);
  }
  return traffic;
}

size_t fr_fastest_counter(fr_arena *arena, fr_op_list accesses, MlirOperation loop) {
  size_t best = SIZE_MAX;
  double least = INFINITY;
  for (size_t i = fr_operand_count(loop); i-- > 0;) {
    double traffic = fr_operand_count(loop) > 1 ? fr_traffic(arena, accesses, loop, i) : 0;
    if (traffic < least) {
      least = traffic;
      best = i;
    }
  }
  return best;
}

unsigned fr_widest_lanes(const fr_gpu_loop *loop, MlirOperation along, size_t counter) {
  if (counter >= fr_operand_count(along))
    return 1;
  fr_estimate estimate = fr_strides_along(loop->arena, along, counter);
  size_t widest = 0;
  for (size_t i = 0; i < loop->accesses.count; i++) {
    if (!fr_is_inside(loop->accesses.items[i], along))
      continue;
    fr_access access = fr_access_of(loop->accesses.items[i]);
    int64_t stride = fr_stride_in(&estimate, access.offset);
    if ((stride != 1 && (stride || access.stored.ptr)) ||
        (access.mask.ptr && fr_stride_in(&estimate, access.mask)))
      return 1;
    size_t size = fr_dtype_size(fr_layout_of(fr_type(access.buffer)).dtype);
    widest = stride && size > widest ? size : widest;
  }
  // Lanes would leave a branch or a loop of their own at different times.
  fr_op_list ops = fr_collect_ops(loop->arena, along, NULL);
  for (size_t i = 0; i < ops.count; i++)
    if (mlirOperationGetNumRegions(ops.items[i]) && !fr_is_kernel_loop(ops.items[i]))
      return 1;
  unsigned lanes = widest && isfinite(estimate.cycles) ? ACCESS_BYTES / (unsigned)widest : 1;
  while (lanes > 1 && lanes * estimate.code_size > MOST_CODE)
    lanes /= 2;
  return lanes;
}
