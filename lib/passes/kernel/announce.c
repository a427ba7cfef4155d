// kernel-announce: say before each launch how much work it is, for profiles.
//
// In:  normalized kernels that are not scheduled yet.
// Out: each launch outside the init function follows a kernel.announce. Its operations are the
//      floating-point ones, with a maths function as one. Its bytes count each element that a
//      kernel reads, and each that it writes, once. Both are NaN if a loop's length is not known
//      at the launch.
#include "lib/passes/kernel/launches.h"
#include "lib/passes/passes.h"

#include <math.h>
#include <string.h>

enum { MOST_COUNTERS = 64, DEEPEST = 12 };

// `factor` times the extents of some counters, as bits.
typedef struct amount {
  double factor;
  uint64_t counters;
  MlirValue buffer; // of an access
  bool is_store;
} amount;

typedef FR_ARRAY(amount) amounts;

typedef struct counter {
  fr_arena *arena;
  MlirOperation kernel;
  fr_value_list extents;
  fr_map follows; // from a value to the counters that it depends on
  amounts operations, accesses;
  bool is_unknown;
  bool is_in_attention; // where a score is computed once, for all the columns
} counter;

static uint64_t counters_of(const counter *c, MlirValue value) {
  const uint64_t *bits = fr_map_get(&c->follows, value.ptr);
  return bits ? *bits : 0;
}

static void set_counters(counter *c, MlirValue value, uint64_t bits) {
  fr_map_put(c->arena, &c->follows, value.ptr, fr_arena_copy(c->arena, &bits, sizeof bits));
}

static bool is_known_at_launch(MlirValue value, MlirOperation kernel, int depth) {
  MlirOperation op = fr_definer(value);
  if (!op.ptr)
    return fr_owner_of(value).ptr == kernel.ptr;
  bool is_known = depth && (strncmp(fr_op_name(op), "arith.", strlen("arith.")) == 0 ||
                            fr_op_is(op, "kernel.dim") || fr_op_is(op, "kernel.rebind"));
  for (size_t i = 0; is_known && i < fr_operand_count(op); i++)
    is_known = is_known_at_launch(fr_operand(op, i), kernel, depth - 1);
  return is_known;
}

static double operations_in(MlirOperation op) {
  static const char *const arithmetic[] = {"arith.addf", "arith.subf",   "arith.mulf",
                                           "arith.divf", "kernel.yield", "kernel.prefix_sum"};
  if (!fr_operand_count(op) || !mlirTypeIsAFloat(fr_type(fr_operand(op, 0))))
    return 0;
  if (strncmp(fr_op_name(op), "math.", strlen("math.")) == 0)
    return fr_op_is(op, "math.fma") ? 2 : 1;
  for (size_t i = 0; i < FR_COUNT(arithmetic); i++)
    if (fr_op_is(op, arithmetic[i])) // the yield of attention also weights its value
      return fr_op_is(op, "kernel.yield") ? (double)fr_operand_count(op) : 1;
  return 0;
}

static void note_access(counter *c, const fr_access *access, uint64_t counters) {
  amount own = {(double)fr_dtype_size(fr_layout_of(fr_type(access->buffer)).dtype), counters,
                fr_buffer_source(access->buffer), access->stored.ptr != NULL};
  if (fr_owner_of(own.buffer).ptr == c->kernel.ptr)
    FR_PUSH(c->arena, c->accesses, own);
}

static void note_operations(counter *c, double count, uint64_t counters) {
  for (size_t i = 0; i < c->operations.count; i++)
    if (c->operations.items[i].counters == counters) {
      c->operations.items[i].factor += count;
      return;
    }
  FR_PUSH(c->arena, c->operations, ((amount){.factor = count, .counters = counters}));
}

static void count_block(counter *c, MlirBlock block, uint64_t around);

static void count_loop(counter *c, MlirOperation loop, uint64_t around) {
  MlirBlock body = fr_body(loop, 0);
  for (size_t i = 0; i < fr_argument_count(body) && !c->is_unknown; i++) {
    c->is_unknown = c->extents.count == MOST_COUNTERS ||
                    !is_known_at_launch(fr_operand(loop, i), c->kernel, DEEPEST);
    uint64_t bit = UINT64_C(1) << c->extents.count % MOST_COUNTERS;
    FR_PUSH(c->arena, c->extents, fr_operand(loop, i));
    set_counters(c, fr_argument(body, i), bit);
    around |= bit;
  }
  bool is_reduce = fr_op_is(loop, "kernel.reduce"), was_in_attention = c->is_in_attention;
  c->is_in_attention |= is_reduce && fr_reduction_of(loop)->combine == FR_COMBINE_SOFTMAX;
  count_block(c, body, around);
  c->is_in_attention = was_in_attention;
  if (is_reduce && was_in_attention) {
    MlirValue result = fr_result(loop, 0);
    set_counters(c, result, counters_of(c, result) & counters_of(c, fr_reduced_value(loop)));
  }
}

static void count_block(counter *c, MlirBlock block, uint64_t around) {
  FR_FOR_EACH_OP(op, block) {
    fr_access access;
    uint64_t follows = mlirOperationGetNumRegions(op) ? around : 0;
    for (size_t i = 0; i < fr_operand_count(op); i++)
      follows |= counters_of(c, fr_operand(op, i));
    for (size_t i = 0; i < fr_result_count(op); i++)
      set_counters(c, fr_result(op, i), follows);
    if (operations_in(op) > 0)
      note_operations(c, operations_in(op), c->is_in_attention ? follows : around);
    if (fr_match_access(op, &access))
      note_access(c, &access, counters_of(c, access.offset));
    else if (fr_is_kernel_loop(op))
      count_loop(c, op, around);
    else if (fr_op_is(op, "scf.if"))
      count_block(c, fr_body(op, 0), around);
    else
      c->is_unknown |= mlirOperationGetNumRegions(op) != 0;
  }
}

// A kernel that reads a buffer in several loops, as softmax does, is taken to read the same part.
static bool is_repeat(const amounts *all, size_t index) {
  const amount *own = &all->items[index];
  for (size_t i = 0; own->buffer.ptr && i < all->count; i++) {
    const amount *other = &all->items[i];
    int more = __builtin_popcountll(other->counters) - __builtin_popcountll(own->counters);
    if (other->buffer.ptr == own->buffer.ptr && other->is_store == own->is_store &&
        (more > 0 || (more == 0 && i < index)))
      return true;
  }
  return false;
}

static MlirValue at_launch(const counter *c, fr_builder *b, fr_map *copies, MlirValue value) {
  MlirOperation op = fr_definer(value);
  if (op.ptr && !fr_map_get(copies, value.ptr)) {
    for (size_t i = 0; i < fr_operand_count(op); i++)
      at_launch(c, b, copies, fr_operand(op, i));
    fr_clone_mapped(b, c->arena, copies, op);
  }
  return fr_mapped(copies, value);
}

static MlirValue emit_total(const counter *c, fr_builder *b, fr_map *copies, const amounts *all) {
  MlirType f64 = mlirF64TypeGet(b->context);
  double constant = c->is_unknown ? NAN : 0;
  MlirValue sum = {0};
  for (size_t i = 0; !c->is_unknown && i < all->count; i++) {
    if (is_repeat(all, i))
      continue;
    double factor = all->items[i].factor;
    MlirValue product = {0};
    for (size_t bit = 0; bit < c->extents.count; bit++) {
      int64_t known;
      if (!(all->items[i].counters >> bit & 1))
        continue;
      if (fr_match_index(c->extents.items[bit], &known)) {
        factor *= fmax((double)known, 0);
        continue;
      }
      MlirValue extent = at_launch(c, b, copies, c->extents.items[bit]);
      extent = fr_rebind(b, extent, mlirIntegerTypeGet(b->context, 64));
      extent = fr_emit(b, "arith.sitofp", f64, FR_VALUES(extent));
      product = product.ptr ? fr_binary(b, "arith.mulf", product, extent) : extent;
    }
    if (!product.ptr) {
      constant += factor;
      continue;
    }
    product = fr_binary(b, "arith.mulf", product, fr_const_float(b, f64, factor));
    sum = sum.ptr ? fr_binary(b, "arith.addf", sum, product) : product;
  }
  MlirValue rest = fr_const_float(b, f64, constant);
  return !sum.ptr ? rest : constant ? fr_binary(b, "arith.addf", sum, rest) : sum;
}

static void announce(const counter *c, MlirOperation launch) {
  fr_builder b = fr_builder_before(launch);
  fr_map copies = {0};
  for (size_t i = 0; i < fr_operand_count(launch); i++)
    fr_map_put(c->arena, &copies, fr_argument(fr_body(c->kernel, 0), i).ptr,
               fr_operand(launch, i).ptr);
  MlirValue operations = emit_total(c, &b, &copies, &c->operations);
  MlirValue bytes = emit_total(c, &b, &copies, &c->accesses);
  fr_create(&b, "kernel.announce",
            (fr_op_spec){.operands = FR_VALUES(operations, bytes),
                         .attrs = FR_ATTRS({"kernel", fr_get_attr(c->kernel, "sym_name")})});
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  fr_call_graph graph = fr_find_calls(&arena, module);
  for (size_t i = 0; i < graph.callees.count; i++) {
    const fr_callee *kernel = graph.callees.items[i];
    if (!fr_op_is(kernel->op, "kernel.func"))
      continue;
    counter c = {.arena = &arena, .kernel = kernel->op};
    count_block(&c, fr_body(kernel->op, 0), 0);
    for (size_t s = 0; s < kernel->sites.count; s++)
      if (!fr_get_attr(fr_enclosing(kernel->sites.items[s], "func.func"), FR_KERNEL_INIT).ptr)
        announce(&c, kernel->sites.items[s]);
  }
  fr_arena_release(&arena);
  return true;
}

const fr_pass_def fr_announce_kernels = {
    .flag = "kernel-announce",
    .summary = "Say before each launch how much work it is, for profiles",
    .depends = "kernel, arith",
    .run = run,
};
