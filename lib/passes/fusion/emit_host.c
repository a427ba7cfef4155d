// The host function: its signature, sizes, checks, allocations and launches.
//
// Each check and each result's memory comes as early as its symbols allow, so that a call with
// wrong sizes fails before any kernel has run.
#include "lib/ir/inspect.h"
#include "lib/passes/fusion/emit.h"

#include <string.h>

static fr_size count_of(const fr_shape *shape) {
  return fr_size_product(shape->sizes, shape->rank);
}

static MlirType buffer_type(MlirContext context, const fr_shape *shape) {
  fr_buffer_layout layout = {.dtype = shape->dtype, .rank = shape->rank};
  for (size_t d = 0; d < shape->rank; d++)
    layout.sizes[d] = shape->sizes[d].terms.ptr ? FR_DYNAMIC : shape->sizes[d].constant;
  return fr_buffer_type(context, &layout);
}

static fr_shape flattened(const fr_shape *shape) {
  return (fr_shape){
      .dtype = shape->dtype, .device = shape->device, .rank = 1, .sizes = {count_of(shape)}};
}

static MlirAttribute device_attr(MlirContext context, const fr_shape *shape) {
  return fr_device_attr(context,
                        shape->device.kind == FR_DEVICE_GPU ? shape->device.index : FR_ON_HOST);
}

// An op that makes a buffer of `shape`, from `source` if that is not null.
static MlirValue emit_buffer(fr_host *host, fr_builder *b, const char *name, MlirValue source,
                             const fr_shape *shape, fr_attrs attrs) {
  MlirValue operands[FR_MAX_RANK + 1] = {source};
  size_t count = source.ptr != NULL;
  for (size_t d = 0; d < shape->rank; d++)
    if (shape->sizes[d].terms.ptr)
      operands[count++] = fr_host_size(host, shape->sizes[d]);
  MlirValue buffer =
      fr_emit_with(b, name, buffer_type(b->context, shape), (fr_values){operands, count}, attrs);
  if (!source.ptr)
    fr_set_attr(fr_definer(buffer), FR_KERNEL_DEVICE, device_attr(b->context, shape));
  return buffer;
}

static MlirValue allocate(fr_host *host, fr_builder *b, const fr_shape *shape) {
  MlirAttribute transient = host->is_in_loop ? mlirUnitAttrGet(b->context) : (MlirAttribute){0};
  return emit_buffer(host, b, "kernel.alloc", (MlirValue){0}, shape,
                     FR_ATTRS({"transient", transient}));
}

MlirValue fr_allocate_flat(fr_host *host, const fr_shape *shape) {
  fr_shape flat = flattened(shape);
  return allocate(host, &host->body, &flat);
}

static MlirValue flatten(fr_host *host, fr_builder *b, MlirValue buffer, const fr_shape *shape) {
  fr_shape flat = flattened(shape);
  // A view also ties an argument's size to its symbol, and so to the bounds on that.
  return shape->rank == 1 && (fr_definer(buffer).ptr || !flat.sizes[0].terms.ptr)
             ? buffer
             : emit_buffer(host, b, "kernel.view", buffer, &flat, FR_NO_ATTRS);
}

static void emit_check(fr_host *host, MlirOperation check) {
  fr_builder *b = &host->prologue;
  b->loc = mlirOperationGetLocation(check);
  MlirValue lhs = fr_host_size(host, fr_graph_size_attr(check, "lhs"));
  MlirValue rhs = fr_host_size(host, fr_graph_size_attr(check, "rhs"));
  bool is_equality = strcmp(fr_string_of_attr(fr_get_attr(check, "predicate")), "eq") == 0;
  MlirAttribute error = fr_get_attr(check, "error");
  fr_kernel_check(b, fr_cmpi(b, is_equality ? FR_EQ : FR_SLE, lhs, rhs),
                  error.ptr ? fr_string_of_attr(error) : "shape",
                  fr_string_of_attr(fr_get_attr(check, "message")), FR_VALUES(lhs, rhs));
}

// What follows is inserted before a placeholder, which the next prologue or the end removes.
static void restart_prologue(fr_host *host) {
  if (host->prologue.before.ptr)
    mlirOperationDestroy(host->prologue.before);
  host->prologue = fr_builder_before(fr_definer(fr_const_index(&host->body, 0)));
}

// Emits what waited for the symbol of `definer`, or for the start of the region if that is NULL.
static void emit_prologue(fr_host *host, const fr_tensor_plan *definer) {
  fr_plan *plan = host->plan;
  const fr_region *region = host->region;
  for (size_t i = 0; i < region->checks.count; i++) {
    MlirOperation check = region->checks.items[i];
    const fr_tensor_plan *last = fr_last_definer(plan, fr_graph_size_attr(check, "lhs"), NULL);
    last = fr_last_definer(plan, fr_graph_size_attr(check, "rhs"), last);
    if ((last && last->region == region ? last : NULL) == definer)
      emit_check(host, check);
  }
  for (size_t i = 0; !region->control && i < region->results.count; i++) {
    fr_tensor_plan *result = region->results.items[i].tensor;
    if (region->results.items[i].argument || fr_shape_definer(plan, &result->shape) != definer)
      continue;
    host->prologue.loc = mlirOperationGetLocation(result->op.ptr ? result->op : plan->function);
    host->outputs[i] = allocate(host, &host->prologue, &result->shape);
    fr_storage *storage = fr_stored_as(result)->round.storage;
    if (storage->result == result && !storage->whole.ptr) {
      storage->whole = host->outputs[i];
      storage->flat = flatten(host, &host->prologue, storage->whole, &result->shape);
    }
  }
}

static void define_symbol(fr_host *host, const fr_tensor_plan *definer, MlirValue scalar,
                          fr_dtype dtype) {
  fr_builder *b = &host->body;
  const char *name = fr_string_of_attr(fr_get_attr(definer->op, "symbol"));
  MlirValue stored = fr_emit_load(b, scalar, fr_const_index(b, 0), (MlirValue){0});
  MlirValue value = fr_widen_to_i64(b, stored, dtype);
  MlirValue limit = fr_const_int(b, fr_type(value), FR_MAX_SIZE);
  fr_kernel_check(b, fr_cmpi(b, FR_ULE, value, limit), "shape",
                  fr_format(b->context, "%s: a size lies between 0 and 2^56, but this is {0%s}",
                            fr_op_name(definer->op), fr_dtype_is(dtype, FR_KIND_SIGNED) ? "" : "u"),
                  FR_VALUES(value));
  value = fr_to_index(b, value);
  fr_set_attr(fr_definer(value), FR_KERNEL_NAME, fr_string_attr(b->context, name));
  fr_define_symbol(host, name, value);
  restart_prologue(host);
  emit_prologue(host, definer);
}

static MlirValue memory_of(fr_host *host, fr_storage *storage) {
  fr_tensor_plan *first = storage->first;
  if (storage->flat.ptr)
    return storage->flat;
  if (first->role != FR_ROLE_MEMORY)
    return storage->flat = fr_allocate_flat(host, &first->shape);

  fr_builder *b = &host->prologue;
  if (first->op.ptr) {
    bool is_weight = fr_op_is(first->op, "graph.weight");
    const char *attribute = is_weight ? "name" : "value";
    b->loc = mlirOperationGetLocation(first->op);
    storage->whole =
        emit_buffer(host, b, is_weight ? "kernel.weight" : "kernel.constant", (MlirValue){0},
                    &first->shape, FR_ATTRS({attribute, fr_get_attr(first->op, attribute)}));
  }
  return storage->flat = flatten(host, b, storage->whole, &first->shape);
}

static bool emit_tensor(fr_host *host, fr_tensor_plan *tensor) {
  if (tensor->role == FR_ROLE_MEMORY) {
    memory_of(host, tensor->round.storage);
    return true;
  }
  host->body.loc = host->prologue.loc = mlirOperationGetLocation(tensor->op);
  if (tensor->role == FR_ROLE_CONTROL)
    return fr_emit_control(host, tensor->control);
  if (!fr_size_is_known(count_of(&tensor->shape)))
    return fr_op_error(tensor->op, "its element count is too large for 64 bits");
  if (tensor->role == FR_ROLE_BIND_SIZE) {
    fr_tensor_plan *scalar = fr_stored_as(tensor->operands.items[0]);
    define_symbol(host, tensor, scalar->round.storage->flat, scalar->shape.dtype);
    return true;
  }
  if (tensor->role == FR_ROLE_CALL) {
    fr_emit_call(host, tensor);
    return true;
  }
  if (tensor->role == FR_ROLE_TRANSFER) {
    MlirValue to = memory_of(host, tensor->round.storage), start = fr_const_index(&host->body, 0);
    fr_kernel_transfer(&host->body, to, start,
                       fr_stored_as(tensor->operands.items[0])->round.storage->flat, start,
                       fr_host_size(host, count_of(&tensor->shape)));
    return true;
  }
  if (tensor->role == FR_ROLE_SORT)
    fr_emit_sort(host, tensor, memory_of(host, tensor->round.storage));
  if (tensor->round.copied_from)
    fr_emit_copy(host, memory_of(host, tensor->round.storage), tensor->round.copied_from->flat,
                 count_of(&tensor->shape));

  for (size_t i = 0; i < tensor->round.groups.count; i++) {
    fr_group *group = tensor->round.groups.items[i];
    if (!fr_merge_loops(host->plan, group))
      return false;
    if (group->kind != FR_GROUP_COUNT_NONZERO) {
      fr_emit_group(host, group, memory_of(host, tensor->round.storage));
      continue;
    }
    MlirValue count = fr_allocate_flat(host, &(fr_shape){.dtype = FR_INT64});
    fr_emit_group(host, group, count);
    define_symbol(host, tensor, count, FR_INT64);
  }
  memory_of(host, tensor->round.storage); // an empty tensor has no kernel
  return true;
}

// Everything is read out of the mutable arguments or the carries before any of them is overwritten.
static void emit_final_copies(fr_host *host) {
  const fr_region *region = host->region;
  MlirValue *pending = FR_NEW(host->plan->arena, MlirValue, region->results.count);
  for (size_t i = 0; i < region->results.count; i++) {
    fr_result_plan result = region->results.items[i];
    const fr_shape *shape = &result.tensor->shape;
    const fr_storage *storage = fr_stored_as(result.tensor)->round.storage;
    if (!result.argument) {
      if (!region->control && storage->whole.ptr != host->outputs[i].ptr)
        fr_emit_copy(host, flatten(host, &host->body, host->outputs[i], shape), storage->flat,
                     count_of(shape));
    } else if (storage != result.argument->round.storage) {
      bool is_staged = fr_is_overwritten_at_end(region, storage);
      pending[i] = is_staged ? fr_allocate_flat(host, shape) : storage->flat;
      if (is_staged)
        fr_emit_copy(host, pending[i], storage->flat, count_of(shape));
    }
  }
  for (size_t i = 0; i < region->results.count; i++) {
    const fr_tensor_plan *argument = region->results.items[i].argument;
    if (argument && pending[i].ptr)
      fr_emit_copy(host, argument->round.storage->flat, pending[i], count_of(&argument->shape));
  }
}

fr_host fr_enter_region(const fr_host *outer, const fr_region *region, fr_builder body) {
  fr_host host = *outer;
  host.outer = outer;
  host.region = region;
  host.is_in_loop |= !fr_op_is(region->control->start->op, "graph.cond");
  host.body = body;
  host.prologue = (fr_builder){0};
  host.sizes = (fr_map){0};
  restart_prologue(&host);
  return host;
}

void fr_emit_only_checks(fr_host *host) {
  emit_prologue(host, NULL);
  mlirOperationDestroy(host->prologue.before);
}

bool fr_emit_region(fr_host *host) {
  emit_prologue(host, NULL);
  for (size_t i = host->region->first; i < host->region->end;) {
    fr_tensor_plan *tensor = host->plan->tensors.items[i];
    if (tensor->round.is_stored && !emit_tensor(host, tensor))
      return false;
    i = tensor->role == FR_ROLE_CONTROL ? tensor->control->end : i + 1;
  }
  host->body.loc = mlirOperationGetLocation(host->region->terminator);
  emit_final_copies(host);
  mlirOperationDestroy(host->prologue.before);
  return true;
}

// The runtime has compared the sizes that are constants or plain symbols; the rest remain.
static void bind_arguments(fr_host *host, MlirBlock block) {
  fr_builder *b = &host->prologue;
  for (int expressions = 0; expressions < 2; expressions++)
    for (size_t i = 0; i < fr_argument_count(block); i++) {
      fr_tensor_plan *argument = host->plan->tensors.items[i];
      argument->round.storage->whole = fr_argument(block, i);
      for (size_t d = 0; d < argument->shape.rank; d++) {
        fr_size size = argument->shape.sizes[d];
        const char *symbol = fr_size_symbol_name(size);
        if (!expressions && symbol && !fr_is_symbol_defined(host, symbol))
          fr_define_symbol(host, symbol, fr_kernel_dim(b, fr_argument(block, i), d));
        if (!expressions || symbol || !size.terms.ptr)
          continue;
        MlirValue given = fr_kernel_dim(b, fr_argument(block, i), d);
        MlirValue declared = fr_host_size(host, size);
        fr_kernel_check(b, fr_cmpi(b, FR_EQ, given, declared), "shape",
                        fr_format(b->context,
                                  "axis %zu of argument %zu has size {0}, but its declared size "
                                  "comes to {1}",
                                  d, i),
                        FR_VALUES(given, declared));
      }
    }
}

static MlirAttribute signature_attr(const fr_plan *plan, const fr_tensor_plan *tensor,
                                    MlirAttribute name, bool is_mutable) {
  MlirContext context = plan->context;
  const fr_shape *shape = &tensor->shape;
  bool is_static = true;
  for (size_t d = 0; d < shape->rank; d++)
    is_static &= !shape->sizes[d].terms.ptr;
  MlirAttribute none = {0};
  return fr_dictionary_attr(
      context,
      FR_ATTRS({FR_KERNEL_DEVICE, device_attr(context, shape)},
               {FR_KERNEL_MUTABLE, is_mutable ? mlirUnitAttrGet(context) : none},
               {FR_KERNEL_NAME, name},
               {FR_KERNEL_SIZES,
                is_static ? none : fr_kernel_sizes_attr(context, shape->sizes, shape->rank)}));
}

// Gives a builder in the new function's block.
static fr_builder create_function(fr_plan *plan) {
  MlirContext context = plan->context;
  size_t arguments = fr_argument_count(fr_body(plan->function, 0)), count = 0;
  MlirType *types = FR_NEW(plan->arena, MlirType, arguments + plan->body.results.count);
  MlirAttribute *attrs = FR_NEW(plan->arena, MlirAttribute, arguments + plan->body.results.count);
  for (; count < arguments; count++) {
    const fr_tensor_plan *argument = plan->tensors.items[count];
    types[count] = buffer_type(context, &argument->shape);
    attrs[count] = signature_attr(
        plan, argument, fr_signature_attr(plan->function, "arg_attrs", count, "graph.name"),
        argument->round.storage->is_mutable_argument);
  }
  for (size_t i = 0; i < plan->body.results.count; i++) {
    const fr_tensor_plan *result = plan->body.results.items[i].tensor;
    if (plan->body.results.items[i].argument)
      continue;
    types[count] = buffer_type(context, &result->shape);
    attrs[count++] = signature_attr(
        plan, result, fr_signature_attr(plan->function, "res_attrs", i, "graph.name"), false);
  }

  fr_builder b = fr_builder_before(plan->function);
  intptr_t results = (intptr_t)(count - arguments);
  MlirType type =
      mlirFunctionTypeGet(context, (intptr_t)arguments, types, results, types + arguments);
  MlirOperation function = fr_create(
      &b, "func.func",
      (fr_op_spec){
          .attrs = FR_ATTRS({"sym_name", fr_get_attr(plan->function, "sym_name")},
                            {"sym_visibility", fr_get_attr(plan->function, "sym_visibility")},
                            {"function_type", mlirTypeAttrGet(type)},
                            {"arg_attrs", mlirArrayAttrGet(context, (intptr_t)arguments, attrs)},
                            {"res_attrs", mlirArrayAttrGet(context, results, attrs + arguments)}),
          .regions = 1});
  return fr_builder_in_new_block(&b, function, 0, (fr_types){types, arguments});
}

bool fr_emit_host_function(fr_plan *plan, MlirSymbolTable symbols, size_t *kernel_count) {
  fr_host host = {.plan = plan,
                  .region = &plan->body,
                  .symbols = symbols,
                  .kernel_count = kernel_count,
                  .body = create_function(plan),
                  .outputs = FR_NEW(plan->arena, MlirValue, plan->body.results.count)};
  host.module = fr_builder_before(mlirBlockGetParentOperation(host.body.block));
  restart_prologue(&host);
  bind_arguments(&host, host.body.block);
  if (!fr_emit_region(&host))
    return false;
  size_t count = 0;
  for (size_t i = 0; i < plan->body.results.count; i++)
    if (host.outputs[i].ptr)
      host.outputs[count++] = host.outputs[i];
  fr_create(&host.body, "func.return", (fr_op_spec){.operands = {host.outputs, count}});
  return true;
}
