// The frame of a kernel: its parameters, its loops, its store and its launch.
#include "lib/passes/fusion/emit.h"

#include <string.h>

MlirValue fr_kernel_parameter(fr_kernel_writer *w, MlirValue on_host) {
  MlirValue parameter = {fr_map_get(&w->parameters, on_host.ptr)};
  if (!parameter.ptr) {
    parameter = mlirBlockAddArgument(fr_body(w->op, 0), fr_type(on_host), w->top.loc);
    fr_map_put(w->host->plan->arena, &w->parameters, on_host.ptr, parameter.ptr);
    FR_PUSH(w->host->plan->arena, w->arguments, on_host);
  }
  return parameter;
}

fr_kernel_writer fr_begin_kernel(fr_host *host, const char *name, MlirValue destination) {
  fr_kernel_writer w = {.host = host};
  host->module.loc = host->body.loc;
  name = fr_arena_format(host->plan->arena, "%s_%zu", name, (*host->kernel_count)++);
  w.op = fr_kernel_func(&host->module, name, FR_NO_TYPES);
  mlirSymbolTableInsert(host->symbols, w.op); // renames it if the user took the name
  w.top = fr_builder_at_end(fr_body(w.op, 0), host->body.loc);
  fr_kernel_parameter(&w, destination);
  return w;
}

void fr_launch_kernel(const fr_kernel_writer *w) {
  fr_kernel_launch(&w->host->body, fr_symbol_name(w->op),
                   (fr_values){w->arguments.items, w->arguments.count});
}

typedef enum counter_choice { ALL_COUNTERS, ROW_COUNTERS, OTHER_COUNTERS } counter_choice;

// Opens a loop over some of a scope's counters, and gives them their values.
static fr_builder open_loop(fr_kernel_writer *w, fr_builder *b, const char *name, fr_scope *scope,
                            counter_choice choice, fr_op_spec spec) {
  fr_variable *counters[FR_MAX_RANK];
  MlirValue extents[FR_MAX_RANK];
  size_t rank = 0;
  fr_size extent = fr_size_of(1);
  for (size_t i = 0; i < scope->counters.count; i++) {
    fr_variable *counter = scope->counters.items[i];
    if (choice != ALL_COUNTERS && counter->is_row != (choice == ROW_COUNTERS))
      continue;
    extent = fr_size_mul(extent, counter->extent);
    if (counter->is_merged)
      continue;
    counters[rank] = counter;
    extents[rank++] = fr_emit_index(w, scope, extent);
    extent = fr_size_of(1);
  }
  if (!rank && choice == OTHER_COUNTERS && strcmp(name, "kernel.parallel") == 0)
    return *b;

  spec.operands = (fr_values){extents, rank};
  fr_builder body = fr_kernel_loop(b, name, rank, spec);
  for (size_t i = 0; i < rank; i++)
    counters[i]->value = fr_argument(body.block, i);
  if (!w->top.before.ptr)
    w->top.before = mlirBlockGetParentOperation(body.block);
  return body;
}

static fr_builder open_reduce(fr_kernel_writer *w, fr_builder *b, fr_scope *scope, const char *kind,
                              MlirType type) {
  return open_loop(w, b, "kernel.reduce", scope, ALL_COUNTERS,
                   (fr_op_spec){.results = FR_TYPES(type),
                                .attrs = FR_ATTRS({"kind", fr_string_attr(b->context, kind)})});
}

static MlirValue close_reduce(fr_builder *body, MlirValue value) {
  fr_create(body, "kernel.yield", (fr_op_spec){.operands = FR_VALUES(value)});
  return fr_result(mlirBlockGetParentOperation(body->block), 0);
}

static const char *reduction_kind(const fr_tensor_plan *tensor) {
  static const char *const kinds[][3] = {
      {"graph.prod", "mul", "mul"},          {"graph.softmax_matmul", "softmax", "softmax"},
      {"graph.max", "max", "umax"},          {"graph.min", "min", "umin"},
      {"graph.argmax", "argmax", "argumax"}, {"graph.argmin", "argmin", "argumin"}};
  bool is_unsigned =
      fr_dtype_is(tensor->operands.items[0]->shape.dtype, FR_KIND_UNSIGNED | FR_KIND_BOOL);
  for (size_t i = 0; i < FR_COUNT(kinds); i++)
    if (fr_op_is(tensor->op, kinds[i][0]))
      return kinds[i][1 + is_unsigned];
  return "add";
}

static bool is_float(MlirValue value) { return mlirTypeIsAFloat(fr_type(value)); }

void fr_emit_reduction(fr_kernel_writer *w, fr_builder row, fr_element *element) {
  const fr_tensor_plan *tensor = element->tensor;
  row.loc = mlirOperationGetLocation(tensor->op);
  fr_builder *body = &element->loop->builder;
  *body = open_reduce(w, &row, element->loop, reduction_kind(tensor),
                      fr_compute_type(row.context, tensor->shape.dtype));
  MlirValue value = fr_emit_element(w, element->inputs.items[0]);
  if (tensor->role == FR_ROLE_MATMUL) {
    MlirValue other = fr_emit_element(w, element->inputs.items[1]);
    if (fr_op_is(tensor->op, "graph.softmax_matmul")) {
      MlirOperation reduce = mlirBlockGetParentOperation(body->block);
      fr_set_attr(reduce, "or_zero", fr_get_attr(tensor->op, "or_zero"));
      fr_create(body, "kernel.yield", (fr_op_spec){.operands = FR_VALUES(value, other)});
      element->value = fr_result(reduce, 0);
      return;
    }
    value = fr_binary(body, is_float(value) ? "arith.mulf" : "arith.muli", value, other);
  }
  element->value = close_reduce(body, value);
}

// After its last reduction or, without one, its last op.
static const char *name_for(const fr_group *group) {
  const fr_tensor_plan *named =
      group->reductions.count ? group->reductions.items[0]->tensor : group->destination;
  return strchr(fr_op_name(named->op), '.') + 1;
}

static void emit_store(fr_kernel_writer *w, MlirValue destination) {
  fr_group *group = w->group;
  fr_scope *scope = &group->scope;
  fr_builder row =
      open_loop(w, w->loops, "kernel.parallel", scope,
                group->reductions.count ? ROW_COUNTERS : ALL_COUNTERS, (fr_op_spec){0});
  for (size_t i = group->reductions.count; i-- > 0;)
    if (!group->reductions.items[i]->is_score)
      fr_emit_reduction(w, row, group->reductions.items[i]);
  scope->builder = group->reductions.count ? open_loop(w, &row, "kernel.parallel", scope,
                                                       OTHER_COUNTERS, (fr_op_spec){0})
                                           : row;
  for (size_t i = 0; i < group->indices.count; i++)
    fr_emit_variable(w, group->indices.items[i]);
  if (!group->root)
    return;
  MlirValue value = fr_emit_element(w, group->root);
  fr_emit_store(&scope->builder, value, destination, fr_emit_offset(w, scope, group->offset));
}

// Gives the root's value inside a loop that runs the counters which are not rows in order.
static MlirValue open_ordered(fr_kernel_writer *w) {
  fr_scope *scope = &w->group->scope;
  fr_builder row = open_loop(w, w->loops, "kernel.parallel", scope, ROW_COUNTERS, (fr_op_spec){0});
  scope->builder = open_loop(w, &row, "kernel.ordered", scope, OTHER_COUNTERS, (fr_op_spec){0});
  return fr_emit_element(w, w->group->root);
}

static void emit_in_order(fr_kernel_writer *w, MlirValue destination) {
  fr_group *group = w->group;
  fr_builder *b = &group->scope.builder;
  MlirValue value = open_ordered(w);
  for (size_t i = 0; i < group->indices.count; i++)
    fr_emit_variable(w, group->indices.items[i]);
  MlirValue offset = fr_emit_offset(w, &group->scope, group->offset);
  if (group->kind == FR_GROUP_RUNNING_SUM) {
    value = fr_unary(b, "kernel.prefix_sum", value);
  } else if (strcmp(fr_string_of_attr(fr_get_attr(group->destination->op, "mode")), "add") == 0) {
    MlirValue old = fr_emit_load(b, destination, offset, (MlirValue){0});
    value = fr_binary(b, is_float(value) ? "arith.addf" : "arith.addi", old, value);
  }
  fr_emit_store(b, value, destination, offset);
}

static MlirValue is_nonzero(fr_kernel_writer *w, MlirValue value) {
  fr_scalar scalar = {value, w->group->root->tensor->shape.dtype};
  return scalar.dtype == FR_BOOL ? value
                                 : fr_graph_emit_cast(&w->group->scope.builder, scalar, FR_BOOL);
}

static void emit_count(fr_kernel_writer *w, MlirValue destination) {
  fr_scope *scope = &w->group->scope;
  fr_builder once = open_loop(w, w->loops, "kernel.parallel", scope, ROW_COUNTERS, (fr_op_spec){0});
  scope->builder = open_reduce(w, &once, scope, "add", mlirIntegerTypeGet(once.context, 64));
  MlirValue found = is_nonzero(w, fr_emit_element(w, w->group->root));
  MlirValue count = close_reduce(&scope->builder, fr_widen_to_i64(&scope->builder, found, FR_BOOL));
  fr_emit_store(&once, count, destination, fr_const_index(&once, 0));
}

static void emit_list(fr_kernel_writer *w, MlirValue destination) {
  fr_scope *scope = &w->group->scope;
  fr_builder *b = &scope->builder;
  const fr_element *root = w->group->root;
  MlirValue found = is_nonzero(w, open_ordered(w));
  fr_set_attr(mlirBlockGetParentOperation(b->block), FR_KERNEL_DISJOINT,
              mlirUnitAttrGet(b->context));
  MlirType i64 = mlirIntegerTypeGet(b->context, 64);
  MlirValue counted = fr_widen_to_i64(b, found, FR_BOOL);
  MlirValue before = fr_binary(b, "arith.subi", fr_unary(b, "kernel.prefix_sum", counted), counted);
  // The rows were counted by another kernel; the caller may have changed its input since.
  MlirValue rows =
      fr_rebind(b, fr_emit_index(w, scope, w->group->destination->shape.sizes[0]), i64);
  MlirValue has_room = fr_cmpi(b, FR_SLT, before, rows);
  MlirValue mask = fr_binary(b, "arith.andi", found, has_room);
  MlirValue capped = fr_index_min(b, before, rows);
  MlirValue row = fr_to_index(b, fr_index_max(b, capped, fr_const_int(b, i64, 0)));
  size_t rank = root->tensor->shape.rank;
  MlirValue start = fr_index_scale(b, row, (int64_t)rank);
  for (size_t d = 0; d < rank; d++) {
    MlirValue coordinate = fr_rebind(b, fr_emit_index(w, scope, root->position[d]), i64);
    MlirValue offset = fr_index_add(b, start, fr_const_index(b, (int64_t)d));
    fr_kernel_store(b, coordinate, destination, offset, mask);
  }
}

void fr_emit_group_in(fr_kernel_writer *w, fr_builder *b, fr_group *group, MlirValue destination) {
  w->group = group;
  w->loops = b;
  w->destination = destination = fr_kernel_parameter(w, destination);
  if (group->kind == FR_GROUP_STORE || group->kind == FR_GROUP_CHECK_INDICES)
    emit_store(w, destination);
  else if (group->kind == FR_GROUP_COUNT_NONZERO)
    emit_count(w, destination);
  else if (group->kind == FR_GROUP_LIST_NONZERO)
    emit_list(w, destination);
  else
    emit_in_order(w, destination);
}

void fr_emit_group(fr_host *host, fr_group *group, MlirValue destination) {
  fr_kernel_writer w = fr_begin_kernel(host, name_for(group), destination);
  fr_emit_group_in(&w, &w.top, group, destination);
  fr_launch_kernel(&w);
}

void fr_emit_copy(fr_host *host, MlirValue to, MlirValue from, fr_size count) {
  if (fr_size_is(count, 0))
    return;
  fr_kernel_writer w = fr_begin_kernel(host, "copy", to);
  from = fr_kernel_parameter(&w, from);
  MlirValue extent = fr_emit_index(&w, NULL, count);
  fr_builder b =
      fr_kernel_loop(&w.top, "kernel.parallel", 1, (fr_op_spec){.operands = FR_VALUES(extent)});
  MlirValue offset = fr_argument(b.block, 0), always = {0};
  MlirType element = fr_storage_type(b.context, fr_layout_of(fr_type(from)).dtype);
  MlirValue value = fr_kernel_load(&b, element, from, offset, always);
  fr_kernel_store(&b, value, fr_kernel_parameter(&w, to), offset, always);
  fr_launch_kernel(&w);
}
