// The builder's methods that compute values from others.
#include "python/ext/compiler/compiler.h"

static PyObject *elementwise(PyObject *self, PyObject *arguments) {
  const char *name;
  PyObject *tuple;
  size_t count;
  if (!PyArg_ParseTuple(arguments, "sO", &name, &tuple))
    return NULL;
  fr_value out, *operands = convert_tuple(tuple, sizeof *operands, to_value, &count);
  if (!operands)
    return NULL;
  fr_status status = fr_graph_elementwise(graph_of(self), name, operands, count, &out);
  PyMem_Free(operands);
  return value_or_raise(status, &out);
}

static PyObject *cast(PyObject *self, PyObject *arguments) {
  fr_value x, out;
  int dtype;
  if (!PyArg_ParseTuple(arguments, "Ki", &x, &dtype))
    return NULL;
  return value_or_raise(fr_graph_cast(graph_of(self), x, (fr_dtype)dtype, &out), &out);
}

static PyObject *transfer(PyObject *self, PyObject *arguments) {
  fr_value x, out;
  int kind, index;
  if (!PyArg_ParseTuple(arguments, "Kii", &x, &kind, &index))
    return NULL;
  fr_device_ref device = {(fr_device_kind)kind, index};
  return value_or_raise(fr_graph_transfer(graph_of(self), x, device, &out), &out);
}

static PyObject *reduce(PyObject *self, PyObject *arguments) {
  int kind, keepdims, dtype;
  fr_value x, out;
  axis_list axes;
  if (!PyArg_ParseTuple(arguments, "iKO&pi", &kind, &x, to_axes, &axes, &keepdims, &dtype))
    return NULL;
  return value_or_raise(fr_graph_reduce(graph_of(self), (fr_reduction)kind, x, axes.items,
                                        axes.count, keepdims, (fr_dtype)dtype, &out),
                        &out);
}

static PyObject *cumulative_sum(PyObject *self, PyObject *arguments) {
  fr_value x, out;
  int64_t axis;
  int dtype;
  if (!PyArg_ParseTuple(arguments, "KO&i", &x, to_integer, &axis, &dtype))
    return NULL;
  return value_or_raise(fr_graph_cumulative_sum(graph_of(self), x, axis, (fr_dtype)dtype, &out),
                        &out);
}

static PyObject *matmul(PyObject *self, PyObject *arguments) {
  fr_value x, y, out;
  if (!PyArg_ParseTuple(arguments, "KK", &x, &y))
    return NULL;
  return value_or_raise(fr_graph_matmul(graph_of(self), x, y, &out), &out);
}

static PyObject *resolve_axis(PyObject *self, PyObject *arguments) {
  const char *op;
  int64_t axis;
  unsigned rank;
  size_t out;
  if (!PyArg_ParseTuple(arguments, "sO&I", &op, to_integer, &axis, &rank) ||
      !succeeded(fr_graph_axis(graph_of(self), op, axis, rank, &out)))
    return NULL;
  return PyLong_FromSize_t(out);
}

static PyObject *with_sizes(PyObject *self, PyObject *arguments,
                            fr_status (*op)(fr_graph *, fr_value, const fr_dim *, size_t,
                                            fr_value *)) {
  fr_value x, out;
  dim_list sizes;
  if (!PyArg_ParseTuple(arguments, "KO&", &x, to_dims, &sizes))
    return NULL;
  return value_or_raise(op(graph_of(self), x, sizes.items, sizes.count, &out), &out);
}

static PyObject *reshape(PyObject *self, PyObject *arguments) {
  return with_sizes(self, arguments, fr_graph_reshape);
}

static PyObject *broadcast(PyObject *self, PyObject *arguments) {
  return with_sizes(self, arguments, fr_graph_broadcast);
}

static PyObject *with_axes(PyObject *self, PyObject *arguments,
                           fr_status (*op)(fr_graph *, fr_value, const int64_t *, size_t,
                                           fr_value *)) {
  fr_value x, out;
  axis_list axes;
  if (!PyArg_ParseTuple(arguments, "KO&", &x, to_axes, &axes))
    return NULL;
  return value_or_raise(op(graph_of(self), x, axes.items, axes.count, &out), &out);
}

static PyObject *transpose(PyObject *self, PyObject *arguments) {
  return with_axes(self, arguments, fr_graph_transpose);
}

static PyObject *squeeze(PyObject *self, PyObject *arguments) {
  return with_axes(self, arguments, fr_graph_squeeze);
}

static PyObject *expand_dims(PyObject *self, PyObject *arguments) {
  return with_axes(self, arguments, fr_graph_expand_dims);
}

static PyObject *concat(PyObject *self, PyObject *arguments) {
  PyObject *tuple;
  int64_t axis;
  size_t count;
  if (!PyArg_ParseTuple(arguments, "OO&", &tuple, to_integer, &axis))
    return NULL;
  fr_value out, *values = convert_tuple(tuple, sizeof *values, to_value, &count);
  if (!values)
    return NULL;
  fr_status status = fr_graph_concat(graph_of(self), values, count, axis, &out);
  PyMem_Free(values);
  return value_or_raise(status, &out);
}

static PyObject *pad(PyObject *self, PyObject *arguments) {
  fr_value x, fill, out;
  dim_list low, high;
  if (!PyArg_ParseTuple(arguments, "KO&O&K", &x, to_dims, &low, to_dims, &high, &fill))
    return NULL;
  size_t count = low.count < high.count ? low.count : high.count;
  return value_or_raise(fr_graph_pad(graph_of(self), x, low.items, high.items, count, fill, &out),
                        &out);
}

// `sections` is the number of equal parts, or a tuple of their sizes.
static PyObject *split(PyObject *self, PyObject *arguments) {
  fr_value x;
  int64_t axis;
  PyObject *sections;
  if (!PyArg_ParseTuple(arguments, "KO&O", &x, to_integer, &axis, &sections))
    return NULL;
  size_t count = 0;
  fr_dim *sizes = NULL;
  if (PyTuple_Check(sections))
    sizes = convert_tuple(sections, sizeof *sizes, to_dim, &count);
  else
    count = PyLong_AsSize_t(sections);
  if (PyErr_Occurred())
    return NULL;
  fr_value *parts = PyMem_Calloc(count, sizeof *parts);
  PyObject *result = NULL;
  if (!parts)
    raise_error(FR_CODE_MEMORY, "split: no memory for %zu parts", count);
  else if (succeeded(fr_graph_split(graph_of(self), x, axis, sizes, count, parts)))
    result = from_values(parts, count);
  PyMem_Free(parts);
  PyMem_Free(sizes);
  return result;
}

// Reads x[indices] if there is no update.
static PyObject *subscript(PyObject *self, PyObject *arguments) {
  fr_value x, out, update = 0;
  PyObject *tuple;
  int add = false;
  size_t count;
  if (!PyArg_ParseTuple(arguments, "KO|Kp", &x, &tuple, &update, &add))
    return NULL;
  fr_index *indices = convert_tuple(tuple, sizeof *indices, to_index, &count);
  if (!indices)
    return NULL;
  fr_graph *graph = graph_of(self);
  fr_status status = update ? fr_graph_update(graph, x, indices, count, update,
                                              add ? FR_UPDATE_ADD : FR_UPDATE_SET, &out)
                            : fr_graph_index(graph, x, indices, count, &out);
  PyMem_Free(indices);
  return value_or_raise(status, &out);
}

static PyObject *nonzero(PyObject *self, PyObject *object) {
  fr_value x, out;
  if (!to_value(object, &x))
    return NULL;
  return value_or_raise(fr_graph_nonzero(graph_of(self), x, NULL, &out), &out);
}

PyMethodDef op_methods[] = {
    {"elementwise", elementwise, METH_VARARGS, NULL},
    {"cast", cast, METH_VARARGS, NULL},
    {"transfer", transfer, METH_VARARGS, NULL},
    {"reduce", reduce, METH_VARARGS, NULL},
    {"cumulative_sum", cumulative_sum, METH_VARARGS, NULL},
    {"matmul", matmul, METH_VARARGS, NULL},
    {"axis", resolve_axis, METH_VARARGS, NULL},
    {"reshape", reshape, METH_VARARGS, NULL},
    {"broadcast", broadcast, METH_VARARGS, NULL},
    {"transpose", transpose, METH_VARARGS, NULL},
    {"squeeze", squeeze, METH_VARARGS, NULL},
    {"expand_dims", expand_dims, METH_VARARGS, NULL},
    {"concat", concat, METH_VARARGS, NULL},
    {"pad", pad, METH_VARARGS, NULL},
    {"split", split, METH_VARARGS, NULL},
    {"subscript", subscript, METH_VARARGS, NULL},
    {"nonzero", nonzero, METH_O, NULL},
    {0},
};
