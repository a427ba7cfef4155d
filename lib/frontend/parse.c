// A finished graph from MLIR text or bytecode.
#include "lib/frontend/graph_state.h"
#include "lib/passes/graph/passes.h"

static MlirOperation first_entry_point(MlirModule module) {
  FR_FOR_EACH_OP(op, mlirModuleGetBody(module)) {
    if (fr_op_is(op, "func.func") && fr_body(op, 0).ptr && fr_is_public_function(op))
      return op;
  }
  return (MlirOperation){0};
}

static fr_value handle_for(fr_graph *g, MlirValue value) {
  const char *problem = fr_type_problem(fr_type(value));
  if (problem)
    fr_call_fail(g, FR_CODE_FORMAT, "%s", problem);
  return problem ? 0 : fr_new_handle(g, fr_term_for(value));
}

static fr_status read_signature(fr_graph *g, const char *file) {
  g->function = first_entry_point(g->module);
  if (!g->function.ptr)
    return fr_status_create(FR_CODE_FORMAT, "%s: there is no public function", file);
  g->name = fr_string_of_attr(fr_get_attr(g->function, "sym_name"));
  g->builder.loc = mlirOperationGetLocation(g->function);
  fr_call_begin(g, "parse");
  g->finished = true;

  MlirBlock body = fr_body(g->function, 0);
  for (size_t i = 0; i < fr_argument_count(body); i++)
    FR_PUSH(&g->arena, g->inputs, (fr_input){.handle = handle_for(g, fr_argument(body, i))});
  MlirOperation terminator = mlirBlockGetTerminator(body);
  if (!fr_op_is(terminator, "func.return"))
    fr_call_fail(g, FR_CODE_FORMAT, "a function on tensors must have exactly one block");
  for (size_t i = 0; !g->error && i < fr_operand_count(terminator); i++)
    if (!fr_signature_attr(g->function, "res_attrs", i, "graph.alias").ptr)
      FR_PUSH(&g->arena, g->outputs, handle_for(g, fr_operand(terminator, i)));
  return fr_call_end(g);
}

fr_status fr_graph_parse(const char *text, size_t size, const char *file, fr_graph **out) {
  *out = NULL;
  if (!text && size)
    return fr_status_create(FR_CODE_ARGUMENT, "the text of a graph is NULL");
  file = file && *file ? file : "<text>";
  fr_graph *g;
  FR_TRY(fr_graph_allocate(&g));
  fr_status status = fr_parse_module(g->context, text, size, file, &g->module);
  if (!status)
    status = read_signature(g, file);
  if (status)
    fr_graph_destroy(g);
  else
    *out = g;
  return status;
}
