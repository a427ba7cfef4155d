// A rough model of a loop's speed, to choose the counter that runs along the lanes.
#include "lib/targets/lanes/lanes.h"

#include <math.h>
#include <string.h>

enum {
  LIBRARY_FUNCTION = 20, // instructions in exp and its kind
  ACROSS_LANES = 12,     // to combine the lanes of a reduction
  LOOP_OVERHEAD = 4,
};

typedef struct estimator {
  fr_arena *arena;
  const fr_cpu *cpu;
  fr_estimate *estimate;
  bool in_lanes;
  fr_op_list fixed;
} estimator;

int64_t fr_stride_in(const fr_estimate *estimate, MlirValue value) {
  const int64_t *stride = fr_map_get(&estimate->strides, value.ptr);
  return stride ? *stride : 0;
}

static void set_stride(const estimator *s, MlirValue value, int64_t stride) {
  if (stride)
    fr_map_put(s->arena, &s->estimate->strides, value.ptr,
               fr_arena_copy(s->arena, &stride, sizeof stride));
}

static int64_t arithmetic_stride(const estimator *s, MlirOperation op) {
  int64_t x = fr_stride_in(s->estimate, fr_operand(op, 0));
  int64_t y = fr_stride_in(s->estimate, fr_operand(op, 1)), factor, stride;
  bool is_product = fr_op_is(op, "arith.muli");
  if (x == FR_STRIDE_IRREGULAR || y == FR_STRIDE_IRREGULAR || (is_product && x && y))
    return FR_STRIDE_IRREGULAR;
  if (x == FR_STRIDE_UNKNOWN || y == FR_STRIDE_UNKNOWN)
    return FR_STRIDE_UNKNOWN;
  bool failed = is_product                   ? !fr_match_index(fr_operand(op, x != 0), &factor) ||
                                                   __builtin_mul_overflow(x + y, factor, &stride)
                : fr_op_is(op, "arith.addi") ? __builtin_add_overflow(x, y, &stride)
                                             : __builtin_sub_overflow(x, y, &stride);
  return failed || !stride ? FR_STRIDE_UNKNOWN : stride;
}

static bool has_moving_operand(const estimator *s, MlirOperation op) {
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (fr_stride_in(s->estimate, fr_operand(op, i)))
      return true;
  return false;
}

static double typical_extent(MlirValue extent) {
  int64_t constant;
  return fr_match_index(extent, &constant) ? fmax((double)constant, 1) : FR_TYPICAL_EXTENT;
}

static double typical_trips(MlirOperation loop, size_t lane_counter, unsigned lanes) {
  double trips = 1;
  for (size_t i = 0; i < fr_argument_count(fr_body(loop, 0)); i++)
    trips *= ceil(typical_extent(fr_operand(loop, i)) / (i == lane_counter ? lanes : 1));
  return trips;
}

static double block_cycles(const estimator *s, MlirBlock block);

static double loop_cycles(const estimator *s, MlirOperation op) {
  size_t rank = fr_argument_count(fr_body(op, 0));
  s->estimate->has_loops = true;
  if (has_moving_operand(s, op))
    return INFINITY;
  if (s->in_lanes || !rank || fr_op_is(op, "kernel.ordered")) {
    double body = block_cycles(s, fr_body(op, 0));
    if (fr_result_count(op))
      set_stride(s, fr_result(op, 0), s->in_lanes ? FR_STRIDE_IRREGULAR : 0);
    // Each step of a reduction waits for the one before.
    return LOOP_OVERHEAD + typical_trips(op, SIZE_MAX, 1) * (body + 1);
  }
  fr_estimate inner;
  size_t counter = fr_choose_lanes(s->arena, s->cpu, op, rank - 1, &inner);
  s->estimate->code_size += inner.code_size;
  return LOOP_OVERHEAD + typical_trips(op, counter, inner.lanes) * (inner.cycles + 1) +
         (counter != SIZE_MAX && fr_result_count(op) ? ACROSS_LANES : 0);
}

static double access_cycles(const estimator *s, MlirOperation op, const fr_access *access) {
  int64_t stride = fr_stride_in(s->estimate, access->offset);
  bool is_mask_moving = access->mask.ptr && fr_stride_in(s->estimate, access->mask);
  if (stride == 1 || !s->in_lanes || (!stride && !is_mask_moving && !access->stored.ptr))
    return 1;
  s->estimate->has_gathers = true;
  s->estimate->code_size += s->estimate->lanes;
  return (fr_result_count(op) ? 1.25 : 2) * s->estimate->lanes;
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static double pointwise_cycles(const estimator *s, MlirOperation op, bool is_moving) {
  static const char *const instructions[] = {"math.absf",  "math.ceil",      "math.copysign",
                                             "math.floor", "math.fma",       "math.roundeven",
                                             "math.trunc", "arith.constant", "kernel.rebind"};
  const char *name = fr_op_name(op);
  for (size_t i = 0; i < FR_COUNT(instructions); i++)
    if (strcmp(name, instructions[i]) == 0)
      return starts_with(name, "math.");
  if (starts_with(name, "math.") || fr_op_is(op, "arith.remf"))
    return LIBRARY_FUNCTION;
  if (fr_op_is(op, "arith.divf"))
    return 8;
  if (strstr(name, "div") || strstr(name, "rem")) // no CPU divides integer vectors
    return is_moving ? 4.0 * s->estimate->lanes : 4;
  return 1;
}

static bool can_run_in_lanes(MlirOperation op, bool is_moving) {
  for (size_t i = 0; i < fr_result_count(op); i++) {
    MlirType type = fr_type(fr_result(op, i));
    if (mlirTypeIsAVector(type) ||
        (is_moving && !fr_is_index_scalar(type) && !fr_dtype_of_type(type)))
      return false;
  }
  const char *name = fr_op_name(op);
  if (starts_with(name, "arith.") || starts_with(name, "math.") || fr_op_is(op, "kernel.check") ||
      fr_op_is(op, "kernel.yield") || fr_op_is(op, "kernel.prefix_sum"))
    return true;
  fr_access access;
  if (fr_match_access(op, &access))
    return !access.stored.ptr || !mlirTypeIsAVector(fr_type(access.stored));
  if (fr_op_is(op, "kernel.rebind"))
    return true;
  return !is_moving && (fr_op_is(op, "kernel.dim") || fr_op_is(op, "kernel.view") ||
                        fr_op_is(op, "kernel.extract") || fr_op_is(op, "kernel.pack"));
}

static double typical_steps(MlirOperation loop) {
  int64_t begin, end, step;
  bool is_known = fr_op_is(loop, "scf.for") && fr_match_index(fr_operand(loop, 0), &begin) &&
                  fr_match_index(fr_operand(loop, 1), &end) &&
                  fr_match_index(fr_operand(loop, 2), &step) && step > 0;
  return is_known ? fmax(((double)end - (double)begin) / (double)step, 1) : FR_TYPICAL_EXTENT;
}

// Lanes can take different arms of a branch, but they leave a loop together.
static double control_cycles(const estimator *s, MlirOperation op) {
  bool is_branch = fr_op_is(op, "scf.if"), is_counted = fr_op_is(op, "scf.for");
  bool suits_lanes = is_branch || (is_counted && !fr_get_attr(op, "unsignedCmp").ptr);
  for (size_t i = 0; is_counted && i < 3; i++)
    suits_lanes &= !fr_stride_in(s->estimate, fr_operand(op, i));
  for (size_t i = 0; s->in_lanes && i < fr_result_count(op); i++) {
    MlirType type = fr_type(fr_result(op, i));
    suits_lanes &= fr_is_index_scalar(type) || fr_dtype_of_type(type);
    set_stride(s, fr_result(op, i), FR_STRIDE_IRREGULAR);
    if (is_counted)
      set_stride(s, fr_argument(fr_body(op, 0), i + 1), FR_STRIDE_IRREGULAR);
  }
  double cycles = 1;
  for (size_t r = 0; r < (size_t)mlirOperationGetNumRegions(op) && fr_body(op, r).ptr; r++)
    cycles += block_cycles(s, fr_body(op, r));
  s->estimate->has_loops |= !is_branch;
  if (s->in_lanes && !suits_lanes)
    return INFINITY;
  return is_branch ? cycles : LOOP_OVERHEAD + typical_steps(op) * cycles;
}

static double op_cycles(const estimator *s, MlirOperation op) {
  if (fr_op_is(op, "scf.yield"))
    return 0;
  for (size_t i = 0; i < s->fixed.count; i++)
    if (s->fixed.items[i].ptr == op.ptr)
      return 0;
  if (fr_op_is(op, "scf.if") || fr_op_is(op, "scf.for") || fr_op_is(op, "scf.while"))
    return control_cycles(s, op);
  if (fr_is_kernel_loop(op))
    return loop_cycles(s, op);
  bool is_moving = has_moving_operand(s, op) || (s->in_lanes && fr_op_is(op, "kernel.prefix_sum"));
  if (s->in_lanes && !can_run_in_lanes(op, is_moving))
    return INFINITY;

  int64_t stride = is_moving ? FR_STRIDE_IRREGULAR : 0;
  fr_access access;
  double cycles;
  if (fr_is_index_arithmetic(op)) {
    stride = is_moving ? arithmetic_stride(s, op) : 0;
    cycles = stride == FR_STRIDE_IRREGULAR ? 2 : 0.25;
  } else {
    if (fr_op_is(op, "kernel.rebind"))
      stride = fr_stride_in(s->estimate, fr_operand(op, 0));
    cycles = fr_match_access(op, &access) ? access_cycles(s, op, &access)
                                          : pointwise_cycles(s, op, is_moving);
  }
  for (size_t i = 0; i < fr_result_count(op); i++)
    set_stride(s, fr_result(op, i), stride);
  s->estimate->code_size += cycles;
  return cycles;
}

static double block_cycles(const estimator *s, MlirBlock block) {
  double cycles = 0;
  FR_FOR_EACH_OP(op, block) { cycles += op_cycles(s, op); }
  return cycles;
}

static bool has_f64(MlirBlock block) {
  FR_FOR_EACH_OP(op, block) {
    if ((fr_result_count(op) && mlirTypeIsAF64(fr_type(fr_result(op, 0)))) ||
        (mlirOperationGetNumRegions(op) && fr_body(op, 0).ptr && has_f64(fr_body(op, 0))))
      return true;
  }
  return false;
}

fr_estimate fr_estimate_with_fixed(fr_arena *arena, const fr_cpu *cpu, MlirOperation loop,
                                   MlirValue counter, fr_op_list fixed) {
  MlirBlock body = fr_body(loop, 0);
  fr_estimate estimate = {.lanes =
                              counter.ptr && cpu ? cpu->vector_bytes / (has_f64(body) ? 8 : 4) : 1};
  estimator s = {arena, cpu, &estimate, counter.ptr != NULL, fixed};
  if (counter.ptr)
    set_stride(&s, counter, 1);
  estimate.cycles = block_cycles(&s, body);
  return estimate;
}

fr_estimate fr_estimate_body(fr_arena *arena, const fr_cpu *cpu, MlirOperation loop,
                             MlirValue counter) {
  return fr_estimate_with_fixed(arena, cpu, loop, counter, (fr_op_list){0});
}

size_t fr_choose_lanes(fr_arena *arena, const fr_cpu *cpu, MlirOperation loop, size_t first,
                       fr_estimate *best) {
  MlirBlock body = fr_body(loop, 0);
  size_t choice = SIZE_MAX;
  *best = fr_estimate_body(arena, cpu, loop, (MlirValue){0});
  double least = typical_trips(loop, choice, 1) * (best->cycles + 1);
  for (size_t i = fr_argument_count(body); i-- > first;) {
    fr_estimate estimate = fr_estimate_body(arena, cpu, loop, fr_argument(body, i));
    double cycles = typical_trips(loop, i, estimate.lanes) * (estimate.cycles + 1);
    if (cycles < least) {
      least = cycles;
      choice = i;
      *best = estimate;
    }
  }
  return choice;
}

unsigned fr_choose_unroll(const fr_estimate *estimate) {
  if (estimate->has_gathers)
    return 1;
  return estimate->code_size <= 16 ? 4 : estimate->code_size <= 48 ? 2 : 1;
}
