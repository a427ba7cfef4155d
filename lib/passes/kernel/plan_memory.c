// kernel-plan-memory: let temporaries whose lives do not overlap share memory.
//
// In:  host functions that allocate each buffer by itself.
// Out: a returned allocation is a kernel.output. The others are views of a few blocks of bytes,
//      each as large as the largest of its tenants. Each loop and branch has blocks of its own.
#include "lib/passes/kernel/launches.h"
#include "lib/passes/passes.h"

#include <math.h>

// `factor` times `base`, or `factor` alone if `base` is null.
typedef struct byte_count {
  MlirValue base;
  int64_t factor;
} byte_count;

typedef struct block_of_bytes {
  MlirOperation first_tenant;
  size_t free_after; // a position in the function
  FR_ARRAY(byte_count) sizes;
  fr_op_list tenants;
} block_of_bytes;

typedef struct planner {
  fr_arena *arena;
  MlirBlock body;
  fr_map positions;
  FR_ARRAY(block_of_bytes) blocks;
} planner;

static size_t position_of(const planner *p, MlirOperation op) {
  while (op.ptr && mlirOperationGetBlock(op).ptr != p->body.ptr)
    op = mlirOperationGetParentOperation(op);
  return op.ptr ? *(size_t *)fr_map_get(&p->positions, op.ptr) : SIZE_MAX;
}

// SIZE_MAX if the buffer goes where it cannot be followed.
static size_t last_use(const planner *p, MlirValue buffer) {
  size_t last = 0;
  FR_FOR_EACH_USE(use, buffer) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    fr_access access;
    size_t at = SIZE_MAX;
    if (fr_is_alias(user))
      at = last_use(p, fr_result(user, 0));
    else if (fr_op_is(user, "kernel.launch") || fr_op_is(user, "kernel.dim") ||
             fr_op_is(user, "kernel.transfer") || fr_match_access(user, &access))
      at = position_of(p, user);
    last = at > last ? at : last;
  }
  return last;
}

static bool find_byte_count(MlirOperation alloc, byte_count *out) {
  fr_buffer_layout layout = fr_layout_of(fr_type(fr_result(alloc, 0)));
  *out = (byte_count){.factor = (int64_t)fr_dtype_size(layout.dtype)};
  if (!fr_operand_count(alloc)) {
    out->factor *= fr_static_count(&layout);
    return true;
  }
  if (layout.rank != 1 || !mlirTypeIsAIndex(fr_type(fr_operand(alloc, 0))))
    return false;
  out->base = fr_operand(alloc, 0);
  int64_t constant;
  MlirOperation product = fr_definer(out->base);
  if (fr_op_is(product, "kernel.product") && fr_match_int(fr_operand(product, 1), &constant) &&
      constant > 0 && constant <= FR_MAX_SIZE)
    *out = (byte_count){fr_operand(product, 0), out->factor * constant};
  return true;
}

// How badly a free block suits a tenant; infinite if its size would not be known in time.
static double mismatch(const planner *p, const block_of_bytes *block, byte_count wanted) {
  for (size_t i = 0; i < block->sizes.count; i++)
    if (block->sizes.items[i].base.ptr == wanted.base.ptr)
      return fabs(log2((double)(block->sizes.items[i].factor + 1) / (double)(wanted.factor + 1)));
  MlirOperation definer = wanted.base.ptr ? fr_definer(wanted.base) : (MlirOperation){0};
  bool is_known = !definer.ptr || mlirOperationGetBlock(definer).ptr != p->body.ptr ||
                  position_of(p, definer) < position_of(p, block->first_tenant);
  return is_known ? 100 : INFINITY;
}

static void add_tenant(planner *p, block_of_bytes *block, MlirOperation alloc, byte_count size) {
  size_t at = position_of(p, alloc), last = last_use(p, fr_result(alloc, 0));
  block->free_after = last > at ? last : at;
  FR_PUSH(p->arena, block->tenants, alloc);
  for (size_t i = 0; i < block->sizes.count; i++) {
    byte_count *known = &block->sizes.items[i];
    if (known->base.ptr == size.base.ptr) {
      known->factor = known->factor > size.factor ? known->factor : size.factor;
      return;
    }
  }
  FR_PUSH(p->arena, block->sizes, size);
}

static bool is_same_kind(MlirOperation x, MlirOperation y) {
  return fr_device_of(x) == fr_device_of(y) &&
         fr_get_attr(x, "transient").ptr == fr_get_attr(y, "transient").ptr;
}

static void place(planner *p, MlirOperation alloc) {
  byte_count size;
  if (!find_byte_count(alloc, &size))
    return;
  size_t best = p->blocks.count, at = position_of(p, alloc);
  double least = INFINITY;
  for (size_t i = 0; i < p->blocks.count && least > 0; i++) {
    const block_of_bytes *block = &p->blocks.items[i];
    bool is_free = block->free_after < at && is_same_kind(block->first_tenant, alloc);
    double cost = is_free ? mismatch(p, block, size) : INFINITY;
    if (cost < least) {
      least = cost;
      best = i;
    }
  }
  if (best == p->blocks.count)
    FR_PUSH(p->arena, p->blocks, (block_of_bytes){.first_tenant = alloc});
  add_tenant(p, &p->blocks.items[best], alloc, size);
}

static void share(const block_of_bytes *block) {
  fr_builder b = fr_builder_before(block->first_tenant);
  MlirValue bytes = {0};
  for (size_t i = 0; i < block->sizes.count; i++) {
    byte_count size = block->sizes.items[i];
    MlirValue own = fr_const_index(&b, size.factor);
    own = size.base.ptr ? fr_checked_product(&b, size.base, own) : own;
    bytes = i ? fr_index_max(&b, bytes, own) : own;
  }
  int64_t count;
  bool is_static = fr_match_int(bytes, &count) && count <= FR_MAX_SIZE;
  MlirValue memory = fr_emit(
      &b, "kernel.alloc", fr_flat_buffer_type(b.context, FR_UINT8, is_static ? count : FR_DYNAMIC),
      is_static ? FR_NO_VALUES : FR_VALUES(bytes));
  fr_set_attr(fr_definer(memory), FR_KERNEL_DEVICE,
              fr_get_attr(block->first_tenant, FR_KERNEL_DEVICE));
  fr_set_attr(fr_definer(memory), "transient", fr_get_attr(block->first_tenant, "transient"));
  for (size_t i = 0; i < block->tenants.count; i++) {
    MlirOperation tenant = block->tenants.items[i];
    b = fr_builder_before(tenant);
    MlirValue operands[] = {memory, fr_operand_count(tenant) ? fr_operand(tenant, 0) : memory};
    MlirValue view = fr_emit(&b, "kernel.view", fr_type(fr_result(tenant, 0)),
                             (fr_values){operands, 1 + fr_operand_count(tenant)});
    fr_replace(&b, tenant, FR_VALUES(view));
  }
}

static bool claim_outputs(fr_arena *arena, MlirOperation function) {
  fr_op_list returns = fr_collect_ops(arena, function, "func.return");
  for (size_t r = 0; r < returns.count; r++)
    for (size_t i = 0; i < fr_operand_count(returns.items[r]); i++) {
      MlirOperation alloc = fr_definer(fr_without_rebinds(fr_operand(returns.items[r], i)));
      if (fr_op_is(alloc, "kernel.output") && fr_get_int(alloc, "index") == (int64_t)i)
        continue;
      if (!fr_op_is(alloc, "kernel.alloc") ||
          mlirOperationGetBlock(alloc).ptr != fr_body(function, 0).ptr || returns.count > 1)
        return fr_op_error(returns.items[r],
                           "result %zu must be a kernel.alloc of its own from the function's "
                           "first block, and this its only return",
                           i);
      fr_builder b = fr_builder_before(alloc);
      MlirValue output = fr_emit_with(
          &b, "kernel.output", fr_type(fr_result(alloc, 0)), fr_operands_of(arena, alloc),
          FR_ATTRS({"index", fr_int_attr(b.context, (int64_t)i)},
                   {FR_KERNEL_DEVICE, fr_get_attr(alloc, FR_KERNEL_DEVICE)}));
      fr_replace(&b, alloc, FR_VALUES(output));
    }
  return true;
}

static void plan_block(fr_arena *arena, MlirBlock body) {
  planner p = {.arena = arena, .body = body};
  FR_FOR_EACH_OP(op, p.body) {
    size_t *position = fr_arena_copy(arena, &p.positions.count, sizeof p.positions.count);
    fr_map_put(arena, &p.positions, op.ptr, position);
  }
  FR_FOR_EACH_OP(op, p.body) {
    if (fr_op_is(op, "kernel.alloc"))
      place(&p, op);
    for (intptr_t r = 0; r < mlirOperationGetNumRegions(op); r++)
      if (fr_body(op, (size_t)r).ptr)
        plan_block(arena, fr_body(op, (size_t)r));
  }
  for (size_t i = 0; i < p.blocks.count; i++)
    if (p.blocks.items[i].tenants.count > 1)
      share(&p.blocks.items[i]);
}

static bool plan_function(fr_arena *arena, MlirOperation function) {
  if (!claim_outputs(arena, function))
    return false;
  plan_block(arena, fr_body(function, 0));
  fr_erase_dead_ops(arena, function);
  return true;
}

static bool run(MlirOperation module, const fr_options *options) {
  (void)options;
  fr_arena arena = {0};
  bool planned = true;
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    planned = planned && (!fr_is_host_function(op) || plan_function(&arena, op));
  }
  fr_arena_release(&arena);
  return planned;
}

const fr_pass_def fr_plan_memory = {
    .flag = "kernel-plan-memory",
    .summary = "Let temporaries whose lives do not overlap share memory",
    .depends = "kernel, arith",
    .run = run,
};
