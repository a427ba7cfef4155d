// Modules of hand-written kernels: compiled by themselves, or called from a graph.
#include "python/ext/compiler/compiler.h"

#include "ferrule/custom.h"
#include "ferrule/dialect.h"

typedef struct source {
  const char *text, *file;
  Py_ssize_t size;
} source;

static int to_source(PyObject *pair, void *out) {
  source *read = out;
  return PyArg_ParseTuple(pair, "y#y", &read->text, &read->size, &read->file);
}

static bool is_entry_point(MlirOperation op) {
  MlirAttribute visibility = fr_get_attr(op, "sym_visibility");
  return fr_op_is(op, "func.func") &&
         (!visibility.ptr || strcmp(fr_string_of_attr(visibility), "public") == 0);
}

// Only the names of entry points are kept as they are, so only those can clash.
static void move_into(MlirModule all, MlirModule part, size_t number) {
  MlirContext context = mlirModuleGetContext(all);
  FR_FOR_EACH_OP(op, mlirModuleGetBody(part)) {
    MlirAttribute old = fr_get_attr(op, "sym_name");
    if (!old.ptr || is_entry_point(op))
      continue;
    const char *name = fr_format(context, "%s.%zu", fr_string_of_attr(old), number);
    mlirSymbolTableReplaceAllSymbolUses(mlirStringAttrGetValue(old), fr_str(name),
                                        mlirModuleGetOperation(part));
    fr_set_attr(op, "sym_name", fr_string_attr(context, name));
  }
  FR_FOR_EACH_OP(op, mlirModuleGetBody(part)) {
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(mlirModuleGetBody(all), op);
  }
  mlirModuleDestroy(part);
}

static void destroy_module(const compile_request *request) {
  if (request->module.ptr)
    mlirModuleDestroy(request->module);
  mlirContextDestroy((MlirContext){request->context});
}

static fr_status parse_together(MlirContext context, const source *sources, size_t count,
                                MlirModule *all) {
  for (size_t i = 0; i < count; i++) {
    MlirModule part;
    FR_TRY(fr_parse_module(context, sources[i].text, (size_t)sources[i].size, sources[i].file,
                           i ? &part : all));
    if (i)
      move_into(*all, part, i);
  }
  return FR_OK;
}

PyObject *compile_texts(PyObject *Py_UNUSED(module), PyObject *arguments) {
  compile_request request = {.options.struct_size = sizeof request.options, .done = destroy_module};
  PyObject *pairs;
  size_t count;
  if (!PyArg_ParseTuple(arguments, "Oz", &pairs, &request.options.target))
    return NULL;
  source *sources = convert_tuple(pairs, sizeof *sources, to_source, &count);
  if (!sources)
    return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  MlirContext context = fr_context_create();
  fr_status status = parse_together(context, sources, count, &request.module);
  PyEval_RestoreThread(thread);
  PyMem_Free(sources);
  request.context = context.ptr;
  if (status) {
    destroy_module(&request);
    return raise_status(status);
  }
  request.owners = Py_NewRef(arguments);
  wait_for_forks();
  return compile_interruptibly(request);
}

static PyObject *custom(PyObject *self, PyObject *arguments) {
  const char *text;
  Py_ssize_t size, out_count;
  PyObject *values, *declared;
  if (!PyArg_ParseTuple(arguments, "y#OOn", &text, &size, &values, &declared, &out_count))
    return NULL;
  size_t count, type_count;
  fr_value *operands = convert_tuple(values, sizeof *operands, to_value, &count);
  fr_tensor_type *types =
      operands ? convert_tuple(declared, sizeof *types, to_type, &type_count) : NULL;
  fr_value *out = types ? PyMem_Calloc((size_t)out_count + 1, sizeof *out) : NULL;
  PyObject *results = types && !out ? PyErr_NoMemory() : NULL;
  if (out && succeeded(fr_graph_custom(graph_of(self), text, (size_t)size, operands, count, types,
                                       type_count, out, (size_t)out_count)))
    results = from_values(out, (size_t)out_count);
  PyMem_Free(operands);
  PyMem_Free(types);
  PyMem_Free(out);
  return results;
}

PyMethodDef kernel_methods[] = {
    {"custom", custom, METH_VARARGS, NULL},
    {0},
};
