// The numbers, branches, loops and launches of a callee, as graph ops.
#include "lib/passes/graph/raise.h"
#include "dialects/graph/constants.h"

#include <string.h>

MlirValue fr_raise_op(fr_raiser *r, const char *name, fr_graph_spec spec) {
  for (size_t i = 0; i < spec.operands.count; i++)
    r->failed |= !spec.operands.items[i].ptr;
  MlirOperation op = r->failed ? (MlirOperation){0} : fr_graph_build(&r->b, name, spec, NULL);
  r->failed = !op.ptr;
  return op.ptr ? fr_result(op, 0) : (MlirValue){0};
}

MlirValue fr_raise_view(fr_raiser *r, const char *name, MlirValue x, const fr_shape *sizes) {
  fr_shape result = *sizes;
  if (x.ptr) {
    result.dtype = fr_shape_of(x).dtype;
    result.device = fr_shape_of(x).device;
  }
  if (x.ptr && mlirTypeEqual(fr_type(x), fr_shape_type(r->b.context, &result)))
    return x;
  return fr_raise_op(r, name, (fr_graph_spec){FR_VALUES(x), .results = &result});
}

MlirValue fr_raise_cast(fr_raiser *r, MlirValue x, fr_dtype dtype) {
  if (!x.ptr || fr_shape_of(x).dtype == dtype)
    return x;
  fr_shape result = fr_shape_of(x);
  result.dtype = dtype;
  return fr_raise_op(r, "cast", (fr_graph_spec){FR_VALUES(x), .results = &result});
}

const fr_raised_number *fr_raised(fr_raiser *r, MlirValue number) {
  static const fr_raised_number nothing = {.offset = {.constant = INT64_MIN}};
  const fr_raised_number *raised =
      fr_is_buffer(fr_type(number)) ? NULL : fr_map_get(&r->values, number.ptr);
  r->failed |= !raised;
  return raised ? raised : &nothing;
}

static void define(fr_raiser *r, MlirValue number, fr_raised_number raised) {
  fr_map_put(r->arena, &r->values, number.ptr, fr_arena_copy(r->arena, &raised, sizeof raised));
}

static fr_raised_number plain(MlirValue tensor) {
  return (fr_raised_number){tensor, .offset = FR_SIZE_UNKNOWN};
}

static fr_raised_number of_size(fr_raiser *r, fr_size size) {
  fr_graph_spec spec = {.attrs = FR_ATTRS({"value", fr_sizes_attr(r->b.context, &size, 1)}),
                        .results = &(fr_shape){FR_INT64, .device = r->device}};
  return (fr_raised_number){fr_raise_op(r, "size", spec), .offset = size};
}

// A kernel's integers have no sign, so a tensor takes one when an op says which.
static MlirValue operand_as(fr_raiser *r, MlirOperation op, size_t index, fr_dtype dtype) {
  return fr_raise_cast(r, fr_raised(r, fr_operand(op, index))->tensor, dtype);
}

static fr_dtype computed_as(MlirType declared) {
  fr_dtype dtype = fr_dtype_or_index(declared);
  return fr_dtype_is_half(dtype) ? FR_FLOAT32 : dtype;
}

static fr_raised_number raise_constant(fr_raiser *r, MlirOperation op) {
  MlirValue result = fr_result(op, 0);
  int64_t value;
  if (mlirTypeIsAIndex(fr_type(result)) && fr_match_int(result, &value) && value != INT64_MIN)
    return of_size(r, fr_size_of(value));
  r->failed |= !fr_dtype_of_type(fr_type(result));
  return plain(r->failed ? (MlirValue){0}
                         : fr_graph_scalar(&r->b, fr_get_attr(op, "value"), r->device));
}

static void follow_offsets(fr_raiser *r, MlirOperation op, const char *name,
                           fr_raised_number *out) {
  const fr_raised_number *x = fr_raised(r, fr_operand(op, 0)), *y = fr_raised(r, fr_operand(op, 1));
  if (strcmp(name, "add") == 0 && !(x->counter.ptr && y->counter.ptr))
    out->offset = fr_size_add(x->offset, y->offset);
  else if (strcmp(name, "subtract") == 0 && !y->counter.ptr)
    out->offset = fr_size_sub(x->offset, y->offset);
  else if (strcmp(name, "multiply") == 0 && !x->counter.ptr && !y->counter.ptr)
    out->offset = fr_size_mul(x->offset, y->offset);
  out->counter = x->counter.ptr ? x->counter : y->counter;
}

static fr_raised_number raise_apply(fr_raiser *r, MlirOperation op) {
  const char *name = fr_string_of_attr(fr_get_attr(op, "function"));
  MlirType declared = fr_type_attr_of(op, "dtype");
  size_t count = fr_operand_count(op);
  MlirValue operands[3];
  for (size_t i = 0; i < count; i++)
    operands[i] = operand_as(r, op, i, count == 3 && !i ? FR_BOOL : computed_as(declared));
  fr_raised_number result =
      plain(fr_raise_op(r, name, (fr_graph_spec){.operands = {operands, count}}));
  if (mlirTypeIsAIndex(declared) && count == 2)
    follow_offsets(r, op, name, &result);
  return result;
}

static fr_raised_number raise_cast(fr_raiser *r, MlirOperation op, MlirType from, MlirType to) {
  r->failed |= !fr_dtype_or_index(from) || !fr_dtype_or_index(to);
  if (r->failed)
    return plain((MlirValue){0});
  return plain(fr_raise_cast(r, operand_as(r, op, 0, computed_as(from)), fr_dtype_or_index(to)));
}

static fr_raised_number raise_number(fr_raiser *r, MlirOperation op) {
  fr_access access;
  if (fr_op_is(op, "arith.constant"))
    return raise_constant(r, op);
  if (fr_op_is(op, "kernel.apply"))
    return raise_apply(r, op);
  if (fr_op_is(op, "kernel.cast"))
    return raise_cast(r, op, fr_type_attr_of(op, "from"), fr_type_attr_of(op, "to"));
  if (fr_op_is(op, "arith.extf") || fr_op_is(op, "arith.truncf"))
    return raise_cast(r, op, fr_type(fr_operand(op, 0)), fr_type(fr_result(op, 0)));
  if (fr_match_access(op, &access))
    return plain(fr_raise_load(r, op, &access));
  const fr_raised_buffer *buffer =
      fr_op_is(op, "kernel.dim") ? fr_map_get(&r->values, fr_operand(op, 0).ptr) : NULL;
  r->failed |= !buffer;
  return of_size(r, buffer ? buffer->shape.sizes[fr_part_taken(op)] : fr_size_of(0));
}

static void raise_block(fr_raiser *r, MlirBlock block);

static void raise_if(fr_raiser *r, MlirOperation op) {
  MlirValue outer = r->mask, holds = fr_raised(r, fr_operand(op, 0))->tensor;
  for (size_t arm = 0; arm < 2 && fr_body(op, arm).ptr; arm++) {
    r->mask = arm ? fr_raise_op(r, "bitwise_invert", (fr_graph_spec){.operands = FR_VALUES(holds)})
                  : holds;
    if (outer.ptr)
      r->mask =
          fr_raise_op(r, "bitwise_and", (fr_graph_spec){.operands = FR_VALUES(outer, r->mask)});
    raise_block(r, fr_body(op, arm));
  }
  r->mask = outer;
  for (size_t i = 0; i < fr_result_count(op); i++) {
    fr_dtype dtype = fr_dtype_or_index(fr_type(fr_result(op, i)));
    r->failed |= !dtype;
    MlirValue operands[3] = {holds};
    for (size_t arm = 0; !r->failed && arm < 2; arm++)
      operands[1 + arm] = operand_as(r, mlirBlockGetTerminator(fr_body(op, arm)), i, dtype);
    define(r, fr_result(op, i),
           plain(fr_raise_op(r, "where", (fr_graph_spec){.operands = {operands, 3}})));
  }
}

// A loop over all the elements of one of its buffers takes that buffer's shape.
static void find_space(fr_raiser *r, MlirOperation loop) {
  r->space = (fr_shape){FR_INT64, r->device, .rank = fr_operand_count(loop)};
  for (size_t d = 0; d < r->space.rank; d++) {
    r->space.sizes[d] = fr_raised(r, fr_operand(loop, d))->offset;
    r->failed |= !fr_size_is_known(r->space.sizes[d]);
  }
  fr_op_list stores = fr_collect_ops(r->arena, loop, "kernel.store");
  const fr_raised_buffer *stored =
      stores.count ? fr_map_get(&r->values, fr_operand(stores.items[0], 1).ptr) : NULL;
  r->is_flat = stored && r->space.rank == 1 && stored->shape.rank != 1 &&
               fr_size_same(fr_shape_count(&stored->shape), r->space.sizes[0]);
  if (r->is_flat)
    r->space = stored->shape;
}

static void raise_loop(fr_raiser *r, MlirOperation loop) {
  find_space(r, loop);
  MlirBlock body = fr_body(loop, 0);
  for (size_t d = 0; d < fr_argument_count(body); d++) {
    fr_shape line = {FR_INT64, r->device, 1, {fr_raised(r, fr_operand(loop, d))->offset}};
    fr_shape spread = r->space;
    for (size_t other = 0; !r->is_flat && other < spread.rank; other++)
      spread.sizes[other] = other == d ? spread.sizes[d] : fr_size_of(1);
    MlirValue iota = fr_raise_op(r, "iota", (fr_graph_spec){.results = &line});
    define(r, fr_argument(body, d),
           (fr_raised_number){fr_raise_view(r, "reshape", iota, &spread), fr_size_of(0),
                              fr_argument(body, d)});
  }
  raise_block(r, body);
}

// `x` with other expressions for the same sizes. A reshape would divide, unless `x` is in memory.
static MlirValue resized(fr_raiser *r, MlirValue x, const fr_shape *sizes) {
  if (!x.ptr || !fr_definer(x).ptr || mlirTypeEqual(fr_type(x), fr_shape_type(r->b.context, sizes)))
    return fr_raise_view(r, "reshape", x, sizes);
  fr_graph_spec spec = {FR_VALUES(x), fr_unit_slice(r, (fr_size[FR_MAX_RANK]){0}, sizes->rank),
                        .results = sizes};
  return fr_raise_op(r, "slice", spec);
}

// Sizes that are checked to be equal become the same, so that the tensors broadcast.
static void unify_sizes(fr_raiser *r, fr_raised_buffer *buffer, const fr_size_demands *demands) {
  for (size_t i = 0; i < demands->count; i++)
    for (size_t d = 0; d < buffer->shape.rank; d++)
      if (fr_size_same(buffer->shape.sizes[d], demands->items[i].given))
        buffer->shape.sizes[d] = demands->items[i].wanted;
  if (buffer->contents.ptr)
    buffer->contents = resized(r, buffer->contents, &buffer->shape);
}

static void raise_launch(fr_raiser *r, MlirOperation launch) {
  MlirOperation kernel = fr_find_callee(launch);
  size_t count = fr_operand_count(launch);
  fr_shape *shapes = FR_NEW(r->arena, fr_shape, count);
  fr_raised_buffer **buffers = FR_NEW(r->arena, fr_raised_buffer *, count);
  for (size_t i = 0; i < count && !r->failed; i++) {
    void *raised = fr_map_get(&r->values, fr_operand(launch, i).ptr);
    r->failed = !raised;
    fr_map_put(r->arena, &r->values, fr_argument(fr_body(kernel, 0), i).ptr, raised);
    buffers[i] = fr_is_buffer(fr_type(fr_operand(launch, i))) ? raised : NULL;
    if (buffers[i])
      shapes[i] = buffers[i]->shape;
  }
  fr_size_demands open = {0};
  r->failed = r->failed || fr_get_attr(kernel, FR_KERNEL_CHECK_BOUNDS).ptr ||
              fr_match_parameters(r->arena, kernel, shapes, &open);
  if (r->failed)
    return;
  fr_check_demands(&r->b, &open);
  for (size_t i = 0; i < count; i++)
    if (buffers[i])
      unify_sizes(r, buffers[i], &open);
  raise_block(r, fr_body(kernel, 0));
}

static void raise_block(fr_raiser *r, MlirBlock block) {
  MlirOperation parent = mlirBlockGetParentOperation(block);
  FR_FOR_EACH_OP(op, block) {
    if (r->failed || op.ptr == mlirBlockGetTerminator(block).ptr)
      break;
    r->b.loc = mlirOperationGetLocation(op);
    fr_access access;
    if (fr_op_is(op, "kernel.launch") && fr_op_is(parent, "func.func"))
      raise_launch(r, op);
    else if (fr_op_is(op, "kernel.parallel") && fr_op_is(parent, "kernel.func"))
      raise_loop(r, op);
    else if (fr_op_is(op, "scf.if"))
      raise_if(r, op);
    else if (fr_match_access(op, &access) && access.stored.ptr)
      fr_raise_store(r, op, &access);
    else if (fr_result_count(op) == 1 && !mlirOperationGetNumRegions(op))
      define(r, fr_result(op, 0), raise_number(r, op));
    else
      r->failed = true;
  }
}

bool fr_raise_custom_call(fr_arena *arena, const fr_custom_call *call) {
  fr_raiser r = {arena, fr_builder_before(call->op),
                 .device = fr_shape_of(fr_result(call->op, 0)).device};
  MlirOperation start = fr_definer(of_size(&r, fr_size_of(0)).tensor);
  MlirBlock body = fr_body(call->callee, 0);
  fr_raised_buffer *buffers = FR_NEW(arena, fr_raised_buffer, call->count);
  for (size_t i = 0; i < call->count; i++) {
    buffers[i] = (fr_raised_buffer){call->shapes[i], call->parameters[i].operand};
    unify_sizes(&r, &buffers[i], &call->open);
    fr_map_put(arena, &r.values, fr_argument(body, i).ptr, &buffers[i]);
  }
  r.failed |= mlirBlockGetNextInRegion(body).ptr != NULL;
  raise_block(&r, body);

  fr_value_list results = {0};
  for (size_t i = 0; i < call->count; i++)
    if (call->parameters[i].result.ptr)
      FR_PUSH(arena, results, resized(&r, buffers[i].contents, &call->shapes[i]));
  if (!r.failed) {
    fr_replace(&r.b, call->op, (fr_values){results.items, results.count});
    return true;
  }
  fr_op_list built = {0};
  for (MlirOperation op = start; op.ptr != call->op.ptr; op = mlirOperationGetNextInBlock(op))
    FR_PUSH(arena, built, op);
  while (built.count)
    mlirOperationDestroy(built.items[--built.count]);
  return false;
}
