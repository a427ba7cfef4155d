// ferrule._compiler: building and compiling graphs. Importing it loads LLVM.
#include "python/ext/compiler/compiler.h"

#include "ferrule/compiler.h"

static PyObject *rewrite_text(PyObject *object, fr_status (*rewrite)(const char *, char **)) {
  const char *text;
  char *out;
  return PyArg_Parse(object, "s", &text) ? text_or_raise(rewrite(text, &out), &out) : NULL;
}

static PyObject *canonicalize_dim(PyObject *Py_UNUSED(module), PyObject *text) {
  return rewrite_text(text, fr_dim_canonicalize);
}

static PyObject *quote_dim(PyObject *Py_UNUSED(module), PyObject *name) {
  return rewrite_text(name, fr_dim_quote);
}

static PyObject *promote(PyObject *Py_UNUSED(module), PyObject *arguments) {
  int x, y;
  if (!PyArg_ParseTuple(arguments, "ii", &x, &y))
    return NULL;
  return PyLong_FromLong(fr_dtype_promote((fr_dtype)x, (fr_dtype)y));
}

static PyObject *elementwise_table(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  PyObject *table = PyDict_New();
  fr_elementwise_info info;
  for (size_t i = 0; table && fr_graph_elementwise_at(i, &info); i++) {
    PyObject *row = Py_BuildValue("(sn)", info.summary, (Py_ssize_t)info.arity);
    if (!row || PyDict_SetItemString(table, info.name, row) < 0)
      Py_CLEAR(table);
    Py_XDECREF(row);
  }
  return table;
}

static PyMethodDef functions[] = {
    {"canonicalize_dim", canonicalize_dim, METH_O, NULL},
    {"quote_dim", quote_dim, METH_O, NULL},
    {"compile_texts", compile_texts, METH_VARARGS, NULL},
    {"recording", recording, METH_VARARGS, NULL},
    {"promote", promote, METH_VARARGS, NULL},
    {"shrink", shrink, METH_NOARGS, NULL},
    {"load_plugin", load_plugin, METH_O, NULL},
    {"elementwise_table", elementwise_table, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ferrule._compiler", .m_size = -1,
                                 .m_methods = functions};

static bool add_methods(PyObject *type, PyMethodDef *methods) {
  for (PyMethodDef *method = methods; method->ml_name; method++) {
    PyObject *descriptor = PyDescr_NewMethod((PyTypeObject *)type, method);
    bool added = descriptor && PyObject_SetAttrString(type, method->ml_name, descriptor) == 0;
    Py_XDECREF(descriptor);
    if (!added)
      return false;
  }
  return true;
}

PyMODINIT_FUNC PyInit__compiler(void) {
  if (!succeeded(fr_initialize()) || !watch_for_exit_and_fork())
    return NULL;
  PyObject *type = PyType_FromSpec(&builder_spec);
  bool ready = type && add_methods(type, value_methods) && add_methods(type, op_methods) &&
               add_methods(type, control_methods) && add_methods(type, window_methods) &&
               add_methods(type, kernel_methods) && add_methods(type, plugin_methods);
  PyObject *module = ready ? PyModule_Create(&definition) : NULL;
  if (module && PyModule_AddType(module, (PyTypeObject *)type) < 0)
    Py_CLEAR(module);
  Py_XDECREF(type);
  return module;
}
