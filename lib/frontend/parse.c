// A finished graph from MLIR text or bytecode.
#include "lib/frontend/graph_state.h"
#include "lib/passes/graph/passes.h"

#include <stdlib.h>
#include <string.h>

// MLIR parses a module from memory as the file "-", so the name is put in afterwards.
static MlirLocation in_file(MlirLocation loc, const char *file) {
  fr_source_line at = fr_source_line_of(loc);
  if (!at.file || strcmp(at.file, "-") != 0)
    return loc;
  return mlirLocationFileLineColGet(mlirLocationGetContext(loc), fr_str(file), at.line, at.column);
}

static MlirWalkResult name_the_file(MlirOperation op, void *file) {
  mlirOperationSetLocation(op, in_file(mlirOperationGetLocation(op), file));
  MlirBlock body = mlirOperationGetNumRegions(op) ? fr_body(op, 0) : (MlirBlock){0};
  for (size_t i = 0; body.ptr && i < fr_argument_count(body); i++)
    mlirBlockArgumentSetLocation(fr_argument(body, i),
                                 in_file(mlirValueGetLocation(fr_argument(body, i)), file));
  return MlirWalkResultAdvance;
}

static fr_status parse_module(fr_graph *g, const char *text, size_t size, const char *file) {
  char *terminated = calloc(size + 1, 1); // the lexer looks for the NUL
  if (!terminated)
    return fr_status_create(FR_CODE_MEMORY, "out of memory for %zu bytes of text", size);
  if (size)
    memcpy(terminated, text, size);
  fr_capture *capture = fr_capture_begin(g->context);
  g->module = mlirModuleCreateParse(g->context, mlirStringRefCreate(terminated, size));
  fr_status errors = fr_capture_end(capture, FR_CODE_FORMAT);
  free(terminated);
  if (g->module.ptr && !errors) {
    mlirOperationWalk(mlirModuleGetOperation(g->module), name_the_file, (void *)file,
                      MlirWalkPreOrder);
    return FR_OK;
  }
  const char *message = errors ? fr_status_message(errors) : "not an MLIR module";
  bool located = strncmp(message, "-:", 2) == 0;
  message += located;
  fr_status status = fr_status_create(FR_CODE_FORMAT, "%s%s%.*s", file, located ? "" : ": ",
                                      (int)strcspn(message, "\n"), message);
  fr_status_destroy(errors);
  return status;
}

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
  fr_status status = parse_module(g, text, size, file);
  if (!status)
    status = read_signature(g, file);
  if (status)
    fr_graph_destroy(g);
  else
    *out = g;
  return status;
}
