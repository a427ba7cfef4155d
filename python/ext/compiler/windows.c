// The builder's methods for sliding windows and for sorting.
#include "python/ext/compiler/compiler.h"

#include "ferrule/windows.h"

// From (size, stride, dilation, before, after).
static int to_window(PyObject *object, void *out) {
  fr_window *window = out;
  return PyArg_ParseTuple(object, "O&O&O&O&O&", to_dim, &window->size, to_integer, &window->stride,
                          to_integer, &window->dilation, to_dim, &window->before, to_dim,
                          &window->after);
}

static PyObject *windows(PyObject *self, PyObject *arguments) {
  fr_value x, out;
  axis_list axes;
  PyObject *tuple;
  size_t count;
  if (!PyArg_ParseTuple(arguments, "KO&O", &x, to_axes, &axes, &tuple))
    return NULL;
  fr_window *items = convert_tuple(tuple, sizeof *items, to_window, &count);
  if (!items)
    return NULL;
  count = count < axes.count ? count : axes.count;
  fr_status status = fr_graph_windows(graph_of(self), x, axes.items, items, count, &out);
  PyMem_Free(items);
  return value_or_raise(status, &out);
}

static PyObject *convolution(PyObject *self, PyObject *arguments) {
  int kind;
  fr_value x, y, out;
  PyObject *tuple;
  int64_t groups;
  size_t count;
  if (!PyArg_ParseTuple(arguments, "iKKOO&", &kind, &x, &y, &tuple, to_integer, &groups))
    return NULL;
  fr_window *items = convert_tuple(tuple, sizeof *items, to_window, &count);
  if (!items)
    return NULL;
  fr_status status =
      fr_graph_convolution(graph_of(self), (fr_convolution)kind, x, y, items, count, groups, &out);
  PyMem_Free(items);
  return value_or_raise(status, &out);
}

static PyObject *pool(PyObject *self, PyObject *arguments) {
  int kind, round_up;
  fr_value x, out;
  PyObject *tuple;
  size_t count;
  if (!PyArg_ParseTuple(arguments, "iKOp", &kind, &x, &tuple, &round_up))
    return NULL;
  fr_window *items = convert_tuple(tuple, sizeof *items, to_window, &count);
  if (!items)
    return NULL;
  fr_status status =
      fr_graph_pool(graph_of(self), (fr_pooling)kind, x, items, count, round_up, &out);
  PyMem_Free(items);
  return value_or_raise(status, &out);
}

static PyObject *argsort(PyObject *self, PyObject *arguments) {
  fr_value x, out;
  int64_t axis;
  int descending;
  PyObject *given;
  fr_dim kept;
  if (!PyArg_ParseTuple(arguments, "KO&pO", &x, to_integer, &axis, &descending, &given) ||
      (given != Py_None && !to_dim(given, &kept)))
    return NULL;
  return value_or_raise(
      fr_graph_argsort(graph_of(self), x, axis, descending, given == Py_None ? NULL : &kept, &out),
      &out);
}

PyMethodDef window_methods[] = {
    {"windows", windows, METH_VARARGS, NULL},
    {"convolution", convolution, METH_VARARGS, NULL},
    {"pool", pool, METH_VARARGS, NULL},
    {"argsort", argsort, METH_VARARGS, NULL},
    {0},
};
