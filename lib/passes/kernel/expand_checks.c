// The checks that declared functions get: of their arguments' sizes, their launches and indices.
#include "lib/passes/fusion/emit.h"
#include "lib/passes/kernel/expand.h"

#include <inttypes.h>

enum { MOST_THREADS_ALONG_Z = 64 };

// Emits, with `b`, the checks of the sizes of `arguments` against the function's.
static bool check_sizes(fr_arena *arena, fr_builder b, MlirOperation function,
                        fr_values arguments) {
  fr_host host = {.plan = &(fr_plan){.arena = arena, .context = b.context}, .prologue = b};
  fr_shape *given = FR_NEW(arena, fr_shape, arguments.count);
  for (size_t i = 0; i < arguments.count; i++) {
    given[i] = fr_anonymous_shape(arguments.items[i], i);
    for (size_t d = 0; d < given[i].rank; d++)
      if (fr_size_symbol_name(given[i].sizes[d]))
        fr_define_symbol(&host, fr_size_symbol_name(given[i].sizes[d]),
                         fr_kernel_dim(&b, arguments.items[i], d));
  }
  fr_size_demands open = {0};
  const char *problem = fr_match_parameters(arena, function, given, &open);
  if (problem)
    return fr_error_at(b.loc, "%s", problem);
  for (size_t i = 0; i < open.count; i++) {
    MlirValue x = fr_host_size(&host, open.items[i].given);
    MlirValue y = fr_host_size(&host, open.items[i].wanted);
    fr_kernel_check(&b, fr_cmpi(&b, FR_EQ, x, y), "shape", open.items[i].message, FR_VALUES(x, y));
  }
  return true;
}

static void view_as_declared(MlirOperation call, MlirBlock callee) {
  fr_builder b = fr_builder_before(call);
  for (size_t i = 0; i < fr_operand_count(call); i++) {
    MlirType type = fr_type(fr_argument(callee, i));
    MlirValue operands[FR_MAX_RANK + 1] = {fr_operand(call, i)};
    if (!fr_rebind_obstacle(fr_type(operands[0]), type))
      continue;
    size_t count = 1;
    for (size_t d = 0; d < fr_part_count(type); d++)
      if (fr_layout_of(type).sizes[d] == FR_DYNAMIC)
        operands[count++] = fr_kernel_dim(&b, operands[0], d);
    mlirOperationSetOperand(call, (intptr_t)i,
                            fr_emit(&b, "kernel.view", type, (fr_values){operands, count}));
  }
}

bool fr_check_arguments(fr_arena *arena, const fr_callee *function) {
  MlirBlock body = fr_body(function->op, 0);
  for (size_t s = 0; s < function->sites.count; s++) {
    MlirOperation call = function->sites.items[s];
    if (!check_sizes(arena, fr_builder_before(call), function->op, fr_operands_of(arena, call)))
      return false;
    view_as_declared(call, body);
  }
  if (!fr_is_host_function(function->op))
    return true;
  // The runtime compares no sizes that are expressions.
  fr_value_list own = {0};
  for (size_t i = 0; i < fr_argument_count(body); i++)
    FR_PUSH(arena, own, fr_argument(body, i));
  fr_builder b = fr_builder_before(mlirBlockGetFirstOperation(body));
  b.loc = mlirOperationGetLocation(function->op);
  return check_sizes(arena, b, function->op, (fr_values){own.items, own.count});
}

// `rule` is what a message says before the value.
static bool require_between(fr_builder *b, MlirValue value, int64_t least, int64_t most,
                            MlirValue shown, const char *rule) {
  int64_t constant, wrong = 0;
  if (fr_match_index(value, &constant)) {
    fr_match_index(shown, &wrong);
    return (constant >= least && constant <= most) ||
           fr_error_at(b->loc, "%s, not %" PRId64, rule, wrong);
  }
  MlirValue holds = fr_cmpi(b, FR_SGE, value, fr_const_index(b, least));
  if (most != INT64_MAX)
    holds = fr_binary(b, "arith.andi", holds, fr_cmpi(b, FR_SLE, value, fr_const_index(b, most)));
  fr_kernel_check(b, holds, "shape", fr_format(b->context, "%s, not {0}", rule), FR_VALUES(shown));
  return true;
}

static bool check_geometry(fr_arena *arena, MlirOperation blocks) {
  fr_builder b = fr_builder_before(blocks);
  MlirValue threads = fr_const_index(&b, 1);
  for (size_t axis = 0; axis < 3; axis++) {
    MlirValue count = fr_to_index(&b, fr_operand(blocks, FR_BLOCK_X + axis));
    MlirValue size = fr_to_index(&b, fr_operand(blocks, FR_THREAD_X + axis));
    int most = axis == 2 ? MOST_THREADS_ALONG_Z : FR_MOST_THREADS;
    char name = "xyz"[axis];
    if (!require_between(&b, count, 0, INT64_MAX, count,
                         fr_format(b.context, "a grid has 0 or more blocks along %c", name)) ||
        !require_between(&b, size, 1, most, size,
                         fr_format(b.context, "a block has 1 to %d threads along %c", most, name)))
      return false;
    threads = fr_index_mul(&b, threads, size);
  }
  if (!require_between(&b, threads, 1, FR_MOST_THREADS, threads,
                       fr_format(b.context, "a block has at most %d threads", FR_MOST_THREADS)))
    return false;
  if (!fr_collect_ops(arena, blocks, "kernel.shuffle").count)
    return true;
  MlirValue rest = fr_index_rem(&b, threads, fr_const_index(&b, FR_SHUFFLE_LANES));
  return require_between(&b, rest, 0, 0, threads,
                         "a kernel with shuffles or reductions needs a multiple of 32 threads in "
                         "a block");
}

bool fr_check_launch_geometry(fr_arena *arena, MlirOperation kernel) {
  fr_op_list launches = fr_collect_ops(arena, kernel, "kernel.blocks");
  for (size_t i = 0; i < launches.count; i++)
    if (!check_geometry(arena, launches.items[i]))
      return false;
  return true;
}

typedef struct indexed {
  MlirOperation op;
  MlirValue buffer, index, mask;
  size_t axis; // SIZE_MAX if the index counts all elements
} indexed;

static MlirValue limit_of(fr_builder *b, const indexed *at) {
  if (at->axis != SIZE_MAX)
    return fr_kernel_dim(b, at->buffer, at->axis);
  MlirValue count = fr_const_index(b, 1);
  for (size_t d = 0; d < fr_part_count(fr_type(at->buffer)); d++)
    count = fr_index_mul(b, count, fr_kernel_dim(b, at->buffer, d));
  return count;
}

// Unless `holds`, the access is reported as having the index `shown`.
static void report_unless(fr_builder *b, const indexed *at, MlirValue holds, MlirValue shown,
                          MlirValue limit) {
  const char *name = fr_escape_braces(b->context, fr_buffer_name(at->buffer));
  const char *range = at->axis == SIZE_MAX
                          ? fr_format(b->context, "the {1} elements of '%s'", name)
                          : fr_format(b->context, "axis %zu of '%s', of size {1}", at->axis, name);
  fr_kernel_check(b, holds, "index",
                  fr_format(b->context, "index {0} is out of range for %s", range),
                  FR_VALUES(shown, limit));
}

// A counter that every position uses as an index is checked once, which costs nothing.
static bool check_before_loop(const indexed *at) {
  MlirOperation loop = mlirOperationGetParentOperation(at->op);
  if (!fr_op_is(loop, "kernel.parallel") || fr_owner_of(at->index).ptr != loop.ptr ||
      at->mask.ptr || fr_is_defined_inside(at->buffer, loop))
    return false;
  fr_builder b = fr_builder_before(loop);
  b.loc = mlirOperationGetLocation(at->op);
  MlirValue extent =
      fr_to_index(&b, fr_operand(loop, (size_t)mlirBlockArgumentGetArgNumber(at->index)));
  MlirValue limit = limit_of(&b, at), last = fr_index_sub(&b, extent, fr_const_index(&b, 1));
  report_unless(&b, at, fr_cmpi(&b, FR_SLT, last, limit), last, limit);
  return true;
}

static void check_in_place(const indexed *at) {
  fr_builder b = fr_builder_before(at->op);
  MlirValue index = fr_to_index(&b, at->index), limit = limit_of(&b, at);
  MlirValue holds = fr_cmpi(&b, FR_ULT, index, limit);
  if (at->mask.ptr)
    holds = fr_select(&b, at->mask, holds, fr_const_int(&b, fr_type(holds), 1));
  report_unless(&b, at, holds, index, limit);
}

static bool match_scalar_position(MlirOperation op, fr_access *out) {
  return fr_match_position(op, out) && !fr_op_is(op, "kernel.prefetch") &&
         !mlirTypeIsAVector(fr_type(out->stored.ptr ? out->stored : fr_result(op, 0))) &&
         !(out->offset.ptr && fr_is_index_list(fr_type(out->offset)));
}

void fr_check_indices(fr_arena *arena, MlirOperation kernel) {
  bool checks_all = fr_get_attr(kernel, FR_KERNEL_CHECK_BOUNDS).ptr;
  fr_op_list ops = fr_collect_ops(arena, kernel, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    fr_access access;
    if (!match_scalar_position(ops.items[i], &access))
      continue;
    for (size_t d = 0; d < access.index_count; d++) {
      indexed at = {ops.items[i], access.buffer, fr_operand(ops.items[i], access.first_index + d),
                    access.mask,
                    access.index_count == fr_part_count(fr_type(access.buffer)) ? d : SIZE_MAX};
      if (!check_before_loop(&at) && checks_all)
        check_in_place(&at);
    }
  }
}
