// Loading plugins, and applying the graph ops that they add.
#include "python/ext/compiler/compiler.h"

#include "ferrule/plugin.h"

PyObject *load_plugin(PyObject *Py_UNUSED(module), PyObject *path_object) {
  const char *path;
  if (!PyArg_Parse(path_object, "y", &path) || !succeeded(fr_load_plugin(path)))
    return NULL;
  PyObject *rows = PyList_New(0);
  const fr_graph_op_def *op;
  for (size_t i = 0; rows && (op = fr_added_graph_op(i)); i++) {
    PyObject *row = Py_BuildValue("(sNs)", op->name, decode_text(op->summary ? op->summary : ""),
                                  op->attributes ? op->attributes : "");
    if (!row || PyList_Append(rows, row) < 0)
      Py_CLEAR(rows);
    Py_XDECREF(row);
  }
  return rows;
}

// Null with an exception set. `object` is of one of these very types, so no Python code runs.
static MlirAttribute to_attribute(MlirContext context, PyObject *object) {
  MlirAttribute none = {0};
  if (object == Py_None)
    return mlirUnitAttrGet(context);
  if (PyBool_Check(object))
    return mlirBoolAttrGet(context, object == Py_True);
  if (PyFloat_Check(object))
    return fr_float_attr(context, PyFloat_AsDouble(object));
  const char *text;
  if (PyUnicode_Check(object))
    return PyArg_Parse(object, "s", &text) ? fr_string_attr(context, text) : none;
  int64_t number;
  if (PyLong_Check(object))
    return to_integer(object, &number) ? fr_int_attr(context, number) : none;
  size_t count;
  int64_t *numbers = convert_tuple(object, sizeof *numbers, to_integer, &count);
  MlirAttribute list = numbers ? mlirDenseI64ArrayGet(context, (intptr_t)count, numbers) : none;
  PyMem_Free(numbers);
  return list;
}

// Leaves the Python object in place of the attribute.
static int to_named(PyObject *pair, void *out) {
  fr_attr *attr = out;
  return PyArg_ParseTuple(pair, "sO", &attr->name, &attr->value.ptr);
}

static PyObject *apply(PyObject *self, PyObject *arguments) {
  const char *name;
  PyObject *values, *pairs;
  if (!PyArg_ParseTuple(arguments, "sOO", &name, &values, &pairs))
    return NULL;
  size_t count, attr_count = 0;
  fr_value out, *operands = convert_tuple(values, sizeof *operands, to_value, &count);
  fr_attr *attrs = operands ? convert_tuple(pairs, sizeof *attrs, to_named, &attr_count) : NULL;
  fr_graph *graph = graph_of(self);
  bool ready = attrs;
  for (size_t i = 0; ready && i < attr_count; i++) {
    attrs[i].value = to_attribute(fr_graph_context(graph), (PyObject *)attrs[i].value.ptr);
    ready = attrs[i].value.ptr;
  }
  PyObject *result = ready ? value_or_raise(fr_graph_apply(graph, name, operands, count,
                                                           (fr_attrs){attrs, attr_count}, &out),
                                            &out)
                           : NULL;
  PyMem_Free(operands);
  PyMem_Free(attrs);
  return result;
}

PyMethodDef plugin_methods[] = {
    {"apply", apply, METH_VARARGS, NULL},
    {0},
};
