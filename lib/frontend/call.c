// One call on a graph: its failure, the ops that it builds, and the handle that it returns.
#include "lib/frontend/graph_state.h"
#include "lib/ir/limits.h"

#include <stdarg.h>
#include <stdio.h>

bool fr_call_begin(fr_graph *g, const char *op) {
  g->op = op;
  return !g->finished || fr_call_fail(g, FR_CODE_ARGUMENT, "graph '%s' is finished", g->name);
}

bool fr_call_fail(fr_graph *g, fr_code code, const char *format, ...) {
  if (g->error)
    return false;
  char text[2048];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  fr_source_line at = fr_source_line_of(g->builder.loc);
  g->error = at.file ? fr_status_create(code, "%s:%u:%u: graph.%s: %s", at.file, at.line, at.column,
                                        g->op, text)
                     : fr_status_create(code, "graph.%s: %s", g->op, text);
  return false;
}

fr_status fr_call_end(fr_graph *g) {
  fr_status status = g->error;
  while (status && g->built.count)
    mlirOperationDestroy(g->built.items[--g->built.count]);
  while (status && g->defined.count)
    fr_facts_undefine(&g->facts, g->defined.items[--g->defined.count]);
  for (size_t i = 0; !status && i < g->checked.count; i++)
    fr_facts_add_requirement(&g->facts, &g->checked.items[i]);
  g->built.count = g->defined.count = g->checked.count = 0;
  g->error = FR_OK;
  return status;
}

fr_value fr_new_handle(fr_graph *g, fr_term term) {
  FR_PUSH(&g->arena, g->terms, term);
  return (fr_value)g->serial << 32 | g->terms.count;
}

const fr_term *fr_find_term(const fr_graph *g, fr_value handle) {
  size_t index = (size_t)(uint32_t)handle - 1;
  return handle >> 32 == g->serial && index < g->terms.count ? &g->terms.items[index] : NULL;
}

fr_status fr_call_return_term(fr_graph *g, fr_term term, fr_value *out) {
  *out = g->error ? 0 : fr_new_handle(g, term);
  return fr_call_end(g);
}

fr_status fr_call_return(fr_graph *g, MlirValue value, fr_value *out) {
  return fr_call_return_term(g, fr_term_for(value), out);
}

bool fr_adopt(fr_graph *g, const fr_inference *inf, bool valid) {
  return valid || fr_call_fail(g, inf->code, "%s", inf->problem);
}

MlirOperation fr_add_op(fr_graph *g, const char *name, fr_graph_spec spec) {
  if (++g->op_count > FR_MAX_OPS)
    fr_call_fail(g, FR_CODE_UNSUPPORTED, "a graph has at most %d ops; write a long loop as a scan",
                 FR_MAX_OPS);
  if (g->error)
    return (MlirOperation){0};
  fr_inference inf = {.facts = &g->facts};
  MlirOperation op = fr_graph_build(&g->builder, name, spec, &inf);
  if (fr_adopt(g, &inf, op.ptr != NULL))
    FR_PUSH(&g->arena, g->built, op);
  return op;
}

MlirValue fr_add(fr_graph *g, const char *name, fr_values operands, fr_attrs attrs,
                 const fr_shape *result) {
  MlirOperation op = fr_add_op(g, name, (fr_graph_spec){operands, attrs, .results = result});
  return op.ptr ? fr_result(op, 0) : (MlirValue){0};
}

static void add_check(fr_inference *inf, const fr_requirement *requirement) {
  fr_graph *g = inf->data;
  if (g->error)
    return;
  const char *subject = fr_format(g->context, "graph.%s", g->op);
  FR_PUSH(&g->arena, g->built, fr_emit_check(&g->builder, subject, requirement));
  FR_PUSH(&g->arena, g->checked, *requirement);
}

fr_inference fr_checker(fr_graph *g) {
  return (fr_inference){.facts = &g->facts,
                        .on_requirement = add_check,
                        .data = g,
                        .context = g->context,
                        .exact = true};
}

fr_size fr_add_symbol(fr_graph *g, const char *name) {
  if (name && !*name)
    fr_call_fail(g, FR_CODE_ARGUMENT, "a symbol's name must not be empty");
  fr_size symbol =
      name ? fr_size_symbol(g->context, name) : fr_facts_fresh_symbol(&g->facts, g->context);
  if (fr_facts_define(&g->facts, symbol))
    FR_PUSH(&g->arena, g->defined, symbol);
  else
    fr_call_fail(g, FR_CODE_ARGUMENT, "symbol '%s' is defined already", name);
  return symbol;
}

fr_shape fr_shape_or_scalar(MlirValue value) {
  return value.ptr ? fr_shape_of(value) : (fr_shape){.dtype = FR_FLOAT32};
}
