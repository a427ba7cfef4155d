// Finds out which graph ops each kernel computes, and what memory and widths it has.
//
// Fusion keeps locations. So a copy of the graph in which each op has a location of its own is
// fused too, and the ops in its kernels lead back to the graph's.
#include "lib/passes/graph/passes.h"
#include "lib/passes/kernel/launches.h"
#include "lib/passes/passes.h"
#include "lib/report/report.h"

#include <string.h>

static fr_kernel_facts *facts_named(fr_record *r, const char *name) {
  fr_kernel_facts *kernel = fr_map_get(&r->kernels_by_name, name);
  if (!kernel) {
    kernel = FR_NEW(&r->arena, fr_kernel_facts, 1);
    *kernel = (fr_kernel_facts){.number = r->kernels.count, .name = name};
    fr_map_put(&r->arena, &r->kernels_by_name, name, kernel);
    FR_PUSH(&r->arena, r->kernels, kernel);
  }
  return kernel;
}

// The graph.

static fr_node *add_node(fr_record *r, MlirOperation op, MlirValue value, const char *label) {
  fr_node *node = FR_NEW(&r->arena, fr_node, 1);
  *node = (fr_node){r->nodes.count, op, value, .label = label};
  FR_PUSH(&r->arena, r->nodes, node);
  fr_map_put(&r->arena, &r->nodes_by_key, op.ptr ? op.ptr : value.ptr, node);
  for (size_t i = 0; op.ptr && i < fr_result_count(op); i++)
    fr_map_put(&r->arena, &r->nodes_by_key, fr_result(op, i).ptr, node);
  return node;
}

const char *fr_argument_label(fr_record *r, MlirOperation function, size_t index) {
  MlirAttribute name = fr_signature_attr(function, "arg_attrs", index, "graph.name");
  if (!name.ptr)
    name = fr_signature_attr(function, "arg_attrs", index, "kernel.name");
  return name.ptr && mlirAttributeIsAString(name)
             ? fr_arena_format(&r->arena, "argument %s", fr_string_of_attr(name))
             : fr_arena_format(&r->arena, "argument %zu", index);
}

const char *fr_op_label(fr_record *r, MlirOperation op) {
  if (fr_op_is(op, "graph.weight") || fr_op_is(op, "kernel.weight"))
    return fr_arena_format(&r->arena, "weight %s", fr_string_of_attr(fr_get_attr(op, "name")));
  return strchr(fr_op_name(op), '.') + 1;
}

// Makes a node of each op and argument of a graph, and puts its number in the op's location.
static void number_nodes(fr_record *r, MlirOperation function) {
  MlirContext context = mlirOperationGetContext(function);
  for (size_t i = 0; i < fr_argument_count(fr_body(function, 0)); i++)
    add_node(r, (MlirOperation){0}, fr_argument(fr_body(function, 0), i),
             fr_argument_label(r, function, i));
  fr_op_list ops = fr_collect_ops(&r->arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    fr_node *node = add_node(r, op, fr_result_count(op) ? fr_result(op, 0) : (MlirValue){0},
                             fr_op_label(r, op));
    for (size_t k = 0; k < (size_t)mlirOperationGetNumRegions(op); k++)
      for (size_t a = 0; a < fr_argument_count(fr_body(op, k)); a++)
        fr_map_put(&r->arena, &r->nodes_by_key, fr_argument(fr_body(op, k), a).ptr, node);
    MlirLocation tag =
        mlirLocationNameGet(context, fr_str(fr_format(context, "node %zu", node->number)),
                            mlirOperationGetLocation(op));
    mlirOperationSetLocation(op, tag);
    fr_map_put(&r->arena, &r->nodes_by_key, tag.ptr, node);
  }
}

fr_node *fr_origin_of(const fr_record *r, MlirOperation op) {
  return fr_map_get(&r->nodes_by_key, mlirOperationGetLocation(op).ptr);
}

static void assign(fr_record *r, fr_node *node, fr_kernel_facts *kernel) {
  for (size_t i = 0; i < node->kernels.count; i++)
    if (node->kernels.items[i] == kernel)
      return;
  FR_PUSH(&r->arena, node->kernels, kernel);
}

// A view or a scalar may leave no op of its own. It is part of the kernels that read it.
static void assign_silent_nodes(fr_record *r, const fr_map *on_host) {
  for (size_t i = r->nodes.count; i-- > 0;) {
    fr_node *node = r->nodes.items[i];
    if (!node->op.ptr || !node->value.ptr || node->kernels.count || fr_map_get(on_host, node) ||
        mlirOperationGetNumRegions(node->op))
      continue;
    FR_FOR_EACH_USE(use, node->value) {
      const fr_node *user = fr_map_get(&r->nodes_by_key, mlirOpOperandGetOwner(use).ptr);
      for (size_t k = 0; k < user->kernels.count; k++)
        assign(r, node, user->kernels.items[k]);
    }
  }
}

// Source lines.

static int compare_lines(const fr_source_line *x, const fr_source_line *y) {
  int order = strcmp(x->file, y->file);
  return order ? order : (x->line > y->line) - (x->line < y->line);
}

static void add_line(fr_record *r, fr_kernel_facts *kernel, MlirOperation op) {
  fr_source_line line = fr_source_line_of(mlirOperationGetLocation(op));
  size_t at = 0;
  while (line.file && at < kernel->lines.count &&
         compare_lines(&kernel->lines.items[at], &line) < 0)
    at++;
  if (!line.file || (at < kernel->lines.count && !compare_lines(&kernel->lines.items[at], &line)))
    return;
  FR_PUSH(&r->arena, kernel->lines, line);
  fr_source_line *lines = kernel->lines.items;
  memmove(lines + at + 1, lines + at, (kernel->lines.count - 1 - at) * sizeof *lines);
  lines[at] = line;
}

// Kernels.

// By its first launch.
static void add_buffers(fr_record *r, const fr_call_graph *calls, const fr_callee *callee) {
  fr_kernel_facts *kernel = facts_named(r, fr_symbol_name(callee->op));
  MlirOperation launch = callee->sites.count ? callee->sites.items[0] : (MlirOperation){0};
  for (size_t i = 0; launch.ptr && i < fr_operand_count(launch); i++)
    if (fr_is_buffer(fr_type(fr_operand(launch, i))))
      FR_PUSH(&r->arena, kernel->buffers,
              fr_report_buffer(r, fr_operand(launch, i), fr_launch_writes(calls, launch, i)));
}

static void describe_fused(fr_record *r, MlirOperation fused) {
  fr_call_graph calls = fr_find_calls(&r->arena, fused);
  fr_map on_host = {0}; // the nodes that are buffers which no kernel fills
  for (size_t i = 0; i < calls.callees.count; i++) {
    const fr_callee *callee = calls.callees.items[i];
    fr_kernel_facts *kernel =
        fr_op_is(callee->op, "kernel.func") ? facts_named(r, fr_symbol_name(callee->op)) : NULL;
    fr_op_list ops = fr_collect_ops(&r->arena, callee->op, NULL);
    for (size_t k = 0; k < ops.count; k++) {
      fr_node *node = fr_origin_of(r, ops.items[k]);
      if (node && kernel && node->value.ptr)
        assign(r, node, kernel);
      else if (node && (fr_op_is(ops.items[k], "kernel.weight") ||
                        fr_op_is(ops.items[k], "kernel.constant")))
        fr_map_put(&r->arena, &on_host, node, node);
      else if (kernel)
        add_line(r, kernel, ops.items[k]);
    }
    if (kernel)
      add_buffers(r, &calls, callee);
  }
  for (size_t i = 0; i < r->nodes.count; i++)
    if (fr_map_get(&on_host, r->nodes.items[i]))
      r->nodes.items[i]->kernels.count = 0;
  assign_silent_nodes(r, &on_host);
}

void fr_record_fusion(fr_record *r, MlirOperation module, const char *fusion_pass) {
  r->graph = mlirOperationClone(module);
  FR_FOR_EACH_OP(function, fr_body(r->graph, 0)) {
    if (fr_is_graph_function(function) && fr_body(function, 0).ptr)
      number_nodes(r, function);
  }
  MlirOperation fused = mlirOperationClone(r->graph);
  fr_status status = fr_run_passes(fused, fusion_pass, false, NULL);
  if (!status)
    describe_fused(r, fused);
  fr_status_destroy(status); // the compilation itself is about to report it
  mlirOperationDestroy(fused);
  for (size_t i = 0; i < r->nodes.count; i++) {
    const fr_node *node = r->nodes.items[i];
    for (size_t k = 0; k < node->kernels.count; k++) {
      add_line(r, node->kernels.items[k], node->op);
      FR_PUSH(&r->arena, node->kernels.items[k]->ops, node->label);
    }
  }
}

// Later passes.

void fr_record_launches(fr_record *r, MlirOperation module) {
  fr_op_list launches = fr_collect_ops(&r->arena, module, "kernel.launch");
  for (size_t i = 0; i < launches.count; i++)
    FR_PUSH(&r->arena, r->launched, facts_named(r, fr_callee_name(launches.items[i])));
}

// By position, since the pass may rebuild a launch. It adds none and removes none.
void fr_record_merges(fr_record *r, MlirOperation module) {
  fr_op_list launches = fr_collect_ops(&r->arena, module, "kernel.launch");
  for (size_t i = 0; i < launches.count && i < r->launched.count; i++) {
    fr_kernel_facts *now = facts_named(r, fr_callee_name(launches.items[i]));
    if (r->launched.items[i] != now)
      r->launched.items[i]->same_as = now;
  }
}

static int64_t bytes_made_by(fr_record *r, MlirOperation kernel, const char *op_name) {
  int64_t bytes = 0;
  fr_op_list ops = fr_collect_ops(&r->arena, kernel, op_name);
  for (size_t i = 0; i < ops.count; i++) {
    fr_buffer_layout layout = fr_layout_of(fr_type(fr_result(ops.items[i], 0)));
    bytes += fr_static_count(&layout) * (int64_t)fr_dtype_size(layout.dtype);
  }
  return bytes;
}

void fr_record_schedules(fr_record *r, MlirOperation module) {
  fr_call_graph calls = fr_find_calls(&r->arena, module);
  for (size_t i = 0; i < calls.callees.count; i++) {
    const fr_callee *callee = calls.callees.items[i];
    if (!fr_op_is(callee->op, "kernel.func"))
      continue;
    bool is_new = !fr_map_get(&r->kernels_by_name, fr_symbol_name(callee->op));
    fr_kernel_facts *kernel = facts_named(r, fr_symbol_name(callee->op));
    kernel->scratch_bytes = bytes_made_by(r, callee->op, "kernel.scratch");
    kernel->shared_bytes = bytes_made_by(r, callee->op, "kernel.shared");
    if (is_new) {
      add_line(r, kernel, callee->op);
      add_buffers(r, &calls, callee);
    }
  }
}

// The pass leaves a line "file:line: kernel: widths" for each.
void fr_record_widths(fr_record *r, MlirOperation module) {
  MlirAttribute report = fr_get_attr(module, FR_ATTR_WIDTH_REPORT);
  const char *text =
      fr_arena_format(&r->arena, "\n%s", report.ptr ? fr_string_of_attr(report) : "");
  for (size_t i = 0; i < r->kernels.count; i++) {
    fr_kernel_facts *kernel = r->kernels.items[i];
    const char *label = fr_arena_format(&r->arena, " %s: ", kernel->name);
    const char *found = strstr(text, label);
    if (!found)
      found = strstr(text, fr_arena_format(&r->arena, "\n%s", label + 1));
    const char *widths = found ? found + strlen(label) : NULL;
    if (widths)
      kernel->widths = fr_arena_format(&r->arena, "%.*s", (int)strcspn(widths, "\n"), widths);
  }
}
