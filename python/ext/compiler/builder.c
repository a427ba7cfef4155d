// A graph's life: creating, finishing, printing and compiling it.
#include "python/ext/compiler/compiler.h"

#include "lib/frontend/handles.h"

#include <stdatomic.h>

// The GIL keeps threads apart, except in a compilation, which releases it and holds `lock`.
typedef struct builder_object {
  PyObject ob_base;
  fr_graph *graph;
  PyThread_type_lock lock;
  atomic_bool compiling;
} builder_object;

fr_graph *graph_of(PyObject *builder) {
  builder_object *self = (builder_object *)builder;
  for (wait_for_forks(); self->compiling; wait_for_forks()) {
    PyThreadState *thread = PyEval_SaveThread();
    PyThread_acquire_lock(self->lock, WAIT_LOCK);
    PyThread_release_lock(self->lock);
    PyEval_RestoreThread(thread);
  }
  return self->graph;
}

// An interrupted compilation may hold the graph for as long as a pass takes.
static bool wait_until_free(PyObject *builder) {
  builder_object *self = (builder_object *)builder;
  while (self->compiling)
    if (!wait_for_lock(self->lock))
      return false;
  return true;
}

static PyObject *adopt(PyObject *type, fr_graph *graph) {
  PyThread_type_lock lock = PyThread_allocate_lock();
  PyObject *self = lock ? PyType_GenericAlloc((PyTypeObject *)type, 0) : PyErr_NoMemory();
  if (!self) {
    if (lock)
      PyThread_free_lock(lock);
    fr_graph_destroy(graph);
    return NULL;
  }
  fr_graph_unmark_handles(graph);
  ((builder_object *)self)->graph = graph;
  ((builder_object *)self)->lock = lock;
  return self;
}

static PyObject *create(PyObject *type, PyObject *arguments) {
  const char *name;
  fr_graph *graph;
  if (!PyArg_ParseTuple(arguments, "s", &name) || !succeeded(fr_graph_create(name, &graph)))
    return NULL;
  return adopt(type, graph);
}

typedef struct parsing {
  PyObject *type;
  const char *text, *file;
  Py_ssize_t size;
  fr_graph *graph;
} parsing;

static fr_status run_parser(void *state, bool (*should_stop)(void *), void *context) {
  (void)should_stop;
  (void)context;
  parsing *own = state;
  return fr_graph_parse(own->text, (size_t)own->size, own->file, &own->graph);
}

static PyObject *adopt_parsed(void *state) {
  parsing *own = state;
  fr_graph *graph = own->graph;
  own->graph = NULL;
  return adopt(own->type, graph);
}

static void destroy_parsing(void *state) {
  fr_graph_destroy(((parsing *)state)->graph);
  free(state);
}

static PyObject *parse(PyObject *type, PyObject *arguments) {
  parsing given = {.type = type};
  if (!PyArg_ParseTuple(arguments, "y#y", &given.text, &given.size, &given.file))
    return NULL;
  parsing *own = malloc(sizeof *own);
  if (!own)
    return PyErr_NoMemory();
  *own = given;
  wait_for_forks();
  return run_interruptibly(
      (job_request){own, Py_NewRef(arguments), run_parser, adopt_parsed, destroy_parsing});
}

static void builder_destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  fr_graph_destroy(((builder_object *)self)->graph);
  PyThread_free_lock(((builder_object *)self)->lock);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static PyObject *set_location(PyObject *self, PyObject *arguments) {
  const char *file;
  unsigned line, column;
  if (!PyArg_ParseTuple(arguments, "yII", &file, &line, &column))
    return NULL;
  fr_graph_set_location(graph_of(self), *file ? file : NULL, line, column);
  Py_RETURN_NONE;
}

static PyObject *finish(PyObject *self, PyObject *tuple) {
  size_t count;
  fr_value *outputs = convert_tuple(tuple, sizeof *outputs, to_value, &count);
  if (!outputs)
    return NULL;
  fr_status status = fr_graph_finish(graph_of(self), outputs, count);
  PyMem_Free(outputs);
  return none_or_raise(status);
}

static PyObject *print(PyObject *self, PyObject *with_locations) {
  char *text;
  if (!wait_until_free(self))
    return NULL;
  return text_or_raise(fr_graph_print(graph_of(self), with_locations == Py_True, &text), &text);
}

static PyObject *name(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return decode_text(fr_graph_name(graph_of(self)));
}

static void end_compiling(const compile_request *request) {
  builder_object *self = request->context;
  self->compiling = false;
  PyThread_release_lock(self->lock);
}

// `options` may point into `arguments`.
static PyObject *compile_with(PyObject *builder, PyObject *arguments, fr_compile_options options) {
  PyObject *owners = wait_until_free(builder) ? PyTuple_Pack(2, builder, arguments) : NULL;
  MlirModule module;
  if (!owners || !succeeded(fr_graph_module(graph_of(builder), &module))) {
    Py_XDECREF(owners);
    return NULL;
  }
  builder_object *self = (builder_object *)builder;
  PyThread_acquire_lock(self->lock, WAIT_LOCK);
  self->compiling = true;
  return compile_interruptibly((compile_request){module, options, owners, end_compiling, self});
}

static PyObject *compile(PyObject *builder, PyObject *arguments) {
  fr_compile_options options = {.struct_size = sizeof options};
  int fusion, reroll;
  if (!PyArg_ParseTuple(arguments, "zpzip", &options.target, &fusion, &options.index_width,
                        &options.narrow_bits, &reroll))
    return NULL;
  options.no_fusion = !fusion;
  options.no_reroll = !reroll;
  return compile_with(builder, arguments, options);
}

static PyObject *explain_loops(PyObject *builder, PyObject *Py_UNUSED(unused)) {
  fr_compile_options options = {.struct_size = sizeof options, .emit = FR_EMIT_LOOPS};
  return compile_with(builder, Py_None, options);
}

static PyMethodDef methods[] = {
    {"create", create, METH_VARARGS | METH_CLASS, NULL},
    {"parse", parse, METH_VARARGS | METH_CLASS, NULL},
    {"set_location", set_location, METH_VARARGS, NULL},
    {"finish", finish, METH_O, NULL},
    {"print", print, METH_O, NULL},
    {"name", name, METH_NOARGS, NULL},
    {"compile", compile, METH_VARARGS, NULL},
    {"explain_loops", explain_loops, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)builder_destroy},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec builder_spec = {
    .name = "ferrule._compiler.Builder",
    .basicsize = sizeof(builder_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
