// The builder's methods that make values from nothing, and that describe them.
#include "python/ext/compiler/compiler.h"

static PyObject *type_of(PyObject *self, PyObject *object) {
  fr_value value;
  fr_tensor_type type;
  if (!to_value(object, &value) || !succeeded(fr_graph_type_of(graph_of(self), value, &type)))
    return NULL;
  PyObject *sizes = PyTuple_New((Py_ssize_t)type.rank);
  for (size_t axis = 0; sizes && axis < type.rank; axis++) {
    PyObject *size = from_dim(type.sizes[axis]);
    if (!size || PyTuple_SetItem(sizes, (Py_ssize_t)axis, size) < 0)
      Py_CLEAR(sizes);
  }
  return Py_BuildValue("(iNii)", (int)type.dtype, sizes, (int)type.device.kind, type.device.index);
}

static PyObject *input_at(PyObject *self, PyObject *object) {
  int64_t index;
  if (!to_integer(object, &index))
    return NULL;
  return PyLong_FromUnsignedLongLong(fr_graph_input_at(graph_of(self), (size_t)index));
}

static PyObject *input(PyObject *self, PyObject *arguments) {
  const char *name;
  fr_tensor_type type;
  int kind;
  fr_value out;
  if (!PyArg_ParseTuple(arguments, "zO&i", &name, to_type, &type, &kind))
    return NULL;
  return value_or_raise(fr_graph_input(graph_of(self), name, &type, (fr_input_kind)kind, &out),
                        &out);
}

static PyObject *write_input(PyObject *self, PyObject *arguments) {
  fr_value target, value;
  if (!PyArg_ParseTuple(arguments, "KK", &target, &value))
    return NULL;
  return none_or_raise(fr_graph_write(graph_of(self), target, value));
}

static PyObject *bound(PyObject *self, PyObject *arguments) {
  fr_dim size;
  int64_t max;
  if (!PyArg_ParseTuple(arguments, "O&O&", to_dim, &size, to_integer, &max))
    return NULL;
  return none_or_raise(fr_graph_bound(graph_of(self), size, max));
}

static PyObject *bind_size(PyObject *self, PyObject *arguments) {
  fr_value value;
  const char *symbol;
  fr_dim out;
  if (!PyArg_ParseTuple(arguments, "Kz", &value, &symbol) ||
      !succeeded(fr_graph_bind_size(graph_of(self), value, symbol, &out)))
    return NULL;
  return from_dim(out);
}

static PyObject *weight(PyObject *self, PyObject *arguments) {
  const char *name;
  fr_tensor_type type;
  fr_value out;
  if (!PyArg_ParseTuple(arguments, "sO&", &name, to_type, &type))
    return NULL;
  return value_or_raise(fr_graph_weight(graph_of(self), name, &type, &out), &out);
}

static PyObject *constant(PyObject *self, PyObject *arguments) {
  fr_tensor_type type;
  const char *data;
  Py_ssize_t bytes;
  fr_value out;
  if (!PyArg_ParseTuple(arguments, "O&y#", to_type, &type, &data, &bytes))
    return NULL;
  return value_or_raise(fr_graph_constant(graph_of(self), &type, data, (size_t)bytes, &out), &out);
}

static fr_status integer_scalar(fr_graph *graph, PyObject *number, fr_value *out) {
  int overflow;
  int64_t narrow = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (!overflow)
    return fr_graph_scalar_int(graph, narrow, out);
  return fr_graph_scalar_uint(graph, PyLong_AsUnsignedLongLongMask(number), out);
}

// A bool, a float, an int that fits int64 or uint64, or a size's text.
static PyObject *scalar(PyObject *self, PyObject *object) {
  fr_value out;
  if (PyBool_Check(object))
    return value_or_raise(fr_graph_scalar_bool(graph_of(self), object == Py_True, &out), &out);
  if (PyLong_Check(object))
    return value_or_raise(integer_scalar(graph_of(self), object, &out), &out);
  if (PyFloat_Check(object))
    return value_or_raise(fr_graph_scalar_float(graph_of(self), PyFloat_AsDouble(object), &out),
                          &out);
  fr_dim size;
  if (!to_dim(object, &size))
    return NULL;
  return value_or_raise(fr_graph_scalar_size(graph_of(self), size, &out), &out);
}

static PyObject *full(PyObject *self, PyObject *arguments) {
  fr_tensor_type type;
  fr_value fill, out;
  if (!PyArg_ParseTuple(arguments, "O&K", to_type, &type, &fill))
    return NULL;
  return value_or_raise(fr_graph_full(graph_of(self), &type, fill, &out), &out);
}

// The type gives the dtype and the device.
static PyObject *arange(PyObject *self, PyObject *arguments) {
  fr_dim start, stop;
  int64_t step;
  fr_tensor_type type;
  fr_value out;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&", to_dim, &start, to_dim, &stop, to_integer, &step,
                        to_type, &type))
    return NULL;
  return value_or_raise(
      fr_graph_arange(graph_of(self), start, stop, step, type.dtype, type.device, &out), &out);
}

PyMethodDef value_methods[] = {
    {"type_of", type_of, METH_O, NULL},     {"input_at", input_at, METH_O, NULL},
    {"input", input, METH_VARARGS, NULL},   {"write", write_input, METH_VARARGS, NULL},
    {"bound", bound, METH_VARARGS, NULL},   {"bind_size", bind_size, METH_VARARGS, NULL},
    {"weight", weight, METH_VARARGS, NULL}, {"constant", constant, METH_VARARGS, NULL},
    {"scalar", scalar, METH_O, NULL},       {"full", full, METH_VARARGS, NULL},
    {"arange", arange, METH_VARARGS, NULL}, {0},
};
