// kernel-place: find the device of every buffer and kernel.
//
// In:  what kernel-normalize leaves. A host function's arguments and results are on the host unless
//      they have a kernel.device; an op that makes a buffer may have one too.
// Out: those ops, each kernel and each transfer name their GPU, if they are on one. A kernel is
//      where its buffers are, and host code reaches a GPU's memory by transfers alone.
#include "lib/passes/kernel/launches.h"
#include "lib/passes/passes.h"

#include <inttypes.h>

// Buffers that must be on one device.
typedef struct group {
  struct group *merged_into;
  bool is_placed;
  int64_t device;
} group;

typedef struct placer {
  fr_arena *arena;
  fr_map groups;
  int64_t fallback;
  bool offloads, failed;
} placer;

static group *group_of(placer *p, const void *key) {
  group *own = fr_map_get(&p->groups, key);
  if (!own) {
    own = FR_NEW(p->arena, group, 1);
    fr_map_put(p->arena, &p->groups, key, own);
  }
  group *root = own;
  while (root->merged_into)
    root = root->merged_into;
  if (root != own)
    own->merged_into = root;
  return root;
}

static int64_t device_of(placer *p, const void *key) {
  const group *found = group_of(p, key);
  return found->is_placed ? found->device : p->fallback;
}

static const char *device_text(MlirContext context, int64_t device) {
  return device == FR_ON_HOST ? "the cpu" : fr_format(context, "gpu:%" PRId64, device);
}

static void settle(placer *p, MlirOperation op, group *buffers, int64_t device) {
  MlirContext context = mlirOperationGetContext(op);
  if (buffers->is_placed && buffers->device != device && !p->failed)
    p->failed = !fr_op_error(op, "mixes buffers on %s and on %s; copy with kernel.transfer",
                             device_text(context, buffers->device), device_text(context, device));
  buffers->is_placed = true;
  buffers->device = device;
}

static void join_keys(placer *p, MlirOperation op, const void *x, const void *y) {
  group *kept = group_of(p, x), *other = group_of(p, y);
  if (kept == other)
    return;
  if (other->is_placed)
    settle(p, op, kept, other->device);
  other->merged_into = kept;
}

static void join(placer *p, MlirOperation op, MlirValue x, MlirValue y) {
  if (fr_is_buffer(fr_type(x)) && fr_is_buffer(fr_type(y)))
    join_keys(p, op, x.ptr, y.ptr);
}

static void declare(placer *p, MlirOperation op, MlirValue value, MlirAttribute device) {
  if (device.ptr && (!mlirAttributeIsAInteger(device) || fr_device_of_attr(device) < 0 ||
                     fr_device_of_attr(device) > INT32_MAX))
    p->failed = !fr_op_error(op, "a kernel.device is a GPU's index, not %s", fr_attr_text(device));
  else if (fr_is_buffer(fr_type(value)))
    settle(p, op, group_of(p, value.ptr), p->offloads ? 0 : fr_device_of_attr(device));
}

// Gives the operand after those that `block` takes.
static size_t join_with_block(placer *p, MlirOperation op, size_t operand, MlirBlock block,
                              size_t argument) {
  for (; argument < fr_argument_count(block); argument++)
    join(p, op, fr_operand(op, operand++), fr_argument(block, argument));
  return operand;
}

static void join_with_results(placer *p, MlirOperation op, size_t operand, MlirOperation of) {
  for (size_t i = 0; i < fr_result_count(of); i++)
    join(p, op, fr_operand(op, operand + i), fr_result(of, i));
}

static void follow_control_flow(placer *p, MlirOperation op) {
  MlirOperation parent = mlirOperationGetParentOperation(op);
  if (fr_op_is(op, "scf.for")) {
    join_with_block(p, op, 3, fr_body(op, 0), 1);
    join_with_results(p, op, 3, op);
  } else if (fr_op_is(op, "scf.while")) {
    join_with_block(p, op, 0, fr_body(op, 0), 0);
  } else if (fr_op_is(op, "scf.condition")) {
    join_with_block(p, op, 1, fr_body(parent, 1), 0);
    join_with_results(p, op, 1, parent);
  } else if (fr_op_is(op, "scf.yield") && fr_op_is(parent, "scf.while")) {
    join_with_block(p, op, 0, fr_body(parent, 0), 0);
  } else if (fr_op_is(op, "scf.yield")) {
    join_with_results(p, op, 0, parent);
  }
  size_t operand = fr_op_is(op, "cf.cond_br");
  for (intptr_t s = 0; s < mlirOperationGetNumSuccessors(op); s++)
    operand = join_with_block(p, op, operand, mlirOperationGetSuccessor(op, s), 0);
}

static bool makes_buffer(MlirOperation op) {
  return fr_op_def_of(op) && fr_result_count(op) == 1 && fr_is_buffer(fr_type(fr_result(op, 0))) &&
         !fr_is_alias(op);
}

static void follow(placer *p, MlirOperation function, MlirOperation op) {
  if (makes_buffer(op) && fr_get_attr(op, FR_KERNEL_DEVICE).ptr)
    declare(p, op, fr_result(op, 0), fr_get_attr(op, FR_KERNEL_DEVICE));
  if (fr_op_is(op, "kernel.state"))
    join_keys(p, op, fr_get_attr(op, "index").ptr, fr_result(op, 0).ptr);
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    MlirValue operand = fr_operand(op, i);
    if (fr_op_is(op, "func.return"))
      declare(p, op, operand, fr_signature_attr(function, "res_attrs", i, FR_KERNEL_DEVICE));
    else if (fr_op_is(op, "kernel.launch") && fr_is_buffer(fr_type(operand)))
      join_keys(p, op, op.ptr, operand.ptr);
    else if (fr_is_alias(op) || fr_op_is(op, "arith.select"))
      join(p, op, operand, fr_result(op, 0));
  }
  follow_control_flow(p, op);
}

static void access_through_host(placer *p, MlirOperation function, MlirOperation op,
                                const fr_access *access) {
  MlirValue value = access->stored.ptr || !fr_result_count(op) ? access->stored : fr_result(op, 0);
  fr_builder b = fr_builder_before(op);
  if (value.ptr && mlirTypeIsAVector(fr_type(value))) {
    p->failed =
        !fr_op_error(op, "outside a kernel, a GPU's memory is reached one element at a time");
    return;
  }
  if (!value.ptr) {
    fr_erase(&b, op);
    return;
  }
  fr_builder top = fr_builder_before(mlirBlockGetFirstOperation(fr_body(function, 0)));
  top.loc = b.loc;
  fr_dtype dtype = fr_layout_of(fr_type(access->buffer)).dtype;
  MlirValue copy =
      fr_emit(&top, "kernel.alloc", fr_flat_buffer_type(b.context, dtype, 1), FR_NO_VALUES);
  MlirValue zero = fr_const_index(&b, 0), count = fr_const_index(&b, 1);
  if (access->mask.ptr)
    count = fr_select(&b, access->mask, count, zero);
  bool is_store = access->stored.ptr;
  if (is_store)
    b = fr_builder_after(op);
  MlirOperation transfer =
      is_store ? fr_kernel_transfer(&b, access->buffer, access->offset, copy, zero, count)
               : fr_kernel_transfer(&b, copy, zero, access->buffer, access->offset, count);
  fr_set_attr(transfer, is_store ? "to_device" : "from_device",
              fr_device_attr(b.context, device_of(p, access->buffer.ptr)));
  mlirOperationSetOperand(op, (intptr_t)access->first_index - 1, copy);
  mlirOperationSetOperand(op, (intptr_t)access->first_index, zero);
}

static void mark(placer *p, MlirOperation op, const char *attribute, MlirValue buffer) {
  fr_set_attr(op, attribute, fr_device_attr(mlirOperationGetContext(op), device_of(p, buffer.ptr)));
}

static void mark_signature(placer *p, MlirOperation function, const char *list, size_t count) {
  MlirContext context = mlirOperationGetContext(function);
  MlirAttribute old = fr_get_attr(function, list), *all = FR_NEW(p->arena, MlirAttribute, count);
  for (size_t i = 0; i < count; i++) {
    MlirAttribute own = old.ptr ? mlirArrayAttrGetElement(old, (intptr_t)i) : old;
    intptr_t known = own.ptr ? mlirDictionaryAttrGetNumElements(own) : 0;
    MlirNamedAttribute *named = FR_NEW(p->arena, MlirNamedAttribute, (size_t)known + 1);
    for (intptr_t a = 0; a < known; a++)
      named[a] = mlirDictionaryAttrGetElement(own, a);
    named[known] = mlirNamedAttributeGet(mlirIdentifierGet(context, fr_str(FR_KERNEL_DEVICE)),
                                         fr_device_attr(context, 0));
    all[i] = mlirDictionaryAttrGet(context, known + 1, named);
  }
  fr_set_attr(function, list, mlirArrayAttrGet(context, (intptr_t)count, all));
}

static void mark_function(placer *p, MlirOperation function) {
  MlirType type = mlirTypeAttrGetValue(fr_get_attr(function, "function_type"));
  if (p->offloads) {
    mark_signature(p, function, "arg_attrs", (size_t)mlirFunctionTypeGetNumInputs(type));
    mark_signature(p, function, "res_attrs", (size_t)mlirFunctionTypeGetNumResults(type));
  }
  fr_op_list ops = fr_collect_ops(p->arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    fr_access access;
    if (makes_buffer(op)) {
      mark(p, op, FR_KERNEL_DEVICE, fr_result(op, 0));
    } else if (fr_op_is(op, "kernel.transfer")) {
      mark(p, op, "to_device", fr_operand(op, FR_TRANSFER_TO));
      mark(p, op, "from_device", fr_operand(op, FR_TRANSFER_FROM));
    } else if (fr_match_access(op, &access) && device_of(p, access.buffer.ptr) != FR_ON_HOST) {
      access_through_host(p, function, op, &access);
    }
  }
}

// A kernel that is launched on several devices is copied for each.
static void place_kernel(placer *p, MlirSymbolTable symbols, const fr_callee *kernel) {
  MlirContext context = mlirOperationGetContext(kernel->op);
  fr_op_list copies = {0};
  fr_set_attr(kernel->op, FR_KERNEL_DEVICE, fr_device_attr(context, p->fallback));
  for (size_t s = 0; s < kernel->sites.count; s++) {
    int64_t device = device_of(p, kernel->sites.items[s].ptr);
    size_t found = 0;
    while (found < copies.count && fr_device_of(copies.items[found]) != device)
      found++;
    if (found == copies.count) {
      MlirOperation copy = found ? mlirOperationClone(kernel->op) : kernel->op;
      if (found) {
        mlirBlockInsertOwnedOperationAfter(mlirOperationGetBlock(kernel->op), kernel->op, copy);
        mlirSymbolTableInsert(symbols, copy);
      }
      fr_set_attr(copy, FR_KERNEL_DEVICE, fr_device_attr(context, device));
      FR_PUSH(p->arena, copies, copy);
    }
    fr_set_attr(kernel->sites.items[s], "callee",
                mlirFlatSymbolRefAttrGet(context, fr_str(fr_symbol_name(copies.items[found]))));
  }
}

static void note_use(fr_arena *arena, fr_gpu_uses *uses, MlirOperation op, MlirAttribute device) {
  int32_t index = (int32_t)fr_device_of_attr(device);
  for (size_t i = 0; i < uses->count; i++)
    if (uses->items[i].index == index)
      return;
  if (device.ptr)
    FR_PUSH(arena, *uses, (fr_gpu_use){index, op});
}

fr_gpu_uses fr_find_gpus(fr_arena *arena, MlirOperation module) {
  static const char *const lists[] = {"arg_attrs", "res_attrs"};
  fr_gpu_uses uses = {0};
  fr_op_list ops = fr_collect_ops(arena, module, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    note_use(arena, &uses, op, fr_get_attr(op, FR_KERNEL_DEVICE));
    for (size_t l = 0; fr_op_is(op, "func.func") && l < FR_COUNT(lists); l++) {
      MlirAttribute all = fr_get_attr(op, lists[l]);
      for (intptr_t a = 0; all.ptr && a < mlirArrayAttrGetNumElements(all); a++)
        note_use(arena, &uses, op, fr_signature_attr(op, lists[l], (size_t)a, FR_KERNEL_DEVICE));
    }
  }
  return uses;
}

static void place(placer *p, MlirOperation module) {
  fr_call_graph graph = fr_find_calls(p->arena, module);
  for (size_t f = 0; f < graph.callees.count; f++) {
    MlirOperation function = graph.callees.items[f]->op;
    if (!fr_is_host_function(function))
      continue;
    for (size_t i = 0; i < fr_argument_count(fr_body(function, 0)); i++)
      declare(p, function, fr_argument(fr_body(function, 0), i),
              fr_signature_attr(function, "arg_attrs", i, FR_KERNEL_DEVICE));
    fr_op_list ops = fr_collect_ops(p->arena, function, NULL);
    for (size_t i = 0; i < ops.count; i++)
      follow(p, function, ops.items[i]);
  }
  MlirSymbolTable symbols = mlirSymbolTableCreate(module);
  for (size_t f = 0; !p->failed && f < graph.callees.count; f++) {
    if (fr_op_is(graph.callees.items[f]->op, "kernel.func"))
      place_kernel(p, symbols, graph.callees.items[f]);
    else if (fr_is_host_function(graph.callees.items[f]->op))
      mark_function(p, graph.callees.items[f]->op);
  }
  mlirSymbolTableDestroy(symbols);
}

static bool run(MlirOperation module, const fr_options *options) {
  fr_arena arena = {0};
  bool offloads = fr_option_bool(options, "offload") && !fr_find_gpus(&arena, module).count;
  placer p = {.arena = &arena, .offloads = offloads, .fallback = offloads ? 0 : FR_ON_HOST};
  place(&p, module);
  fr_arena_release(&arena);
  return !p.failed;
}

const fr_pass_def fr_place_kernels = {
    .flag = "kernel-place",
    .summary = "Find the device of every buffer and kernel",
    .depends = "kernel, arith",
    .options = (const fr_option_def[]){FR_OFFLOAD_OPTION, {0}},
    .run = run,
};
