// The builder's methods that begin and end loops and branches. Each gives a tuple of values.
#include "python/ext/compiler/compiler.h"

// A call's values, with as much room for those that it gives, and for an axis for each.
typedef struct exchange {
  fr_value *given, *taken;
  int64_t *axes;
  size_t count;
} exchange;

static bool prepare(PyObject *tuple, int64_t axis, exchange *out) {
  *out = (exchange){0};
  out->given = convert_tuple(tuple, sizeof(fr_value), to_value, &out->count);
  if (!out->given)
    return false;
  out->taken = PyMem_Calloc(out->count, sizeof(fr_value) + sizeof(int64_t));
  if (!out->taken) {
    PyMem_Free(out->given);
    PyErr_NoMemory();
    return false;
  }
  out->axes = (int64_t *)(out->taken + out->count);
  for (size_t i = 0; i < out->count; i++)
    out->axes[i] = axis;
  return true;
}

static PyObject *conclude(fr_status status, const exchange *values, size_t count) {
  PyObject *list = status ? raise_status(status) : from_values(values->taken, count);
  PyMem_Free(values->given);
  PyMem_Free(values->taken);
  return list;
}

static PyObject *begin_scan(PyObject *self, PyObject *arguments) {
  PyObject *tuple;
  unsigned carries;
  int64_t axis;
  int reverse;
  exchange e;
  if (!PyArg_ParseTuple(arguments, "OIO&p", &tuple, &carries, to_integer, &axis, &reverse) ||
      !prepare(tuple, axis, &e))
    return NULL;
  size_t first = carries < e.count ? carries : e.count;
  return conclude(fr_graph_begin_scan(graph_of(self), e.given, first, e.given + first, e.axes,
                                      e.count - first, reverse, e.taken),
                  &e, e.count);
}

static PyObject *end_scan(PyObject *self, PyObject *arguments) {
  PyObject *tuple;
  int64_t axis;
  exchange e;
  if (!PyArg_ParseTuple(arguments, "OO&", &tuple, to_integer, &axis) || !prepare(tuple, axis, &e))
    return NULL;
  return conclude(fr_graph_end_scan(graph_of(self), e.given, e.count, e.axes, e.taken), &e,
                  e.count);
}

static PyObject *exchange_values(PyObject *self, PyObject *tuple,
                                 fr_status (*call)(fr_graph *, const fr_value *, size_t,
                                                   fr_value *)) {
  exchange e;
  if (!prepare(tuple, 0, &e))
    return NULL;
  return conclude(call(graph_of(self), e.given, e.count, e.taken), &e, e.count);
}

static PyObject *begin_while(PyObject *self, PyObject *tuple) {
  return exchange_values(self, tuple, fr_graph_begin_while);
}

static PyObject *begin_while_body(PyObject *self, PyObject *object) {
  fr_value predicate;
  if (!to_value(object, &predicate))
    return NULL;
  fr_graph *graph = graph_of(self);
  size_t count = fr_graph_carry_count(graph);
  exchange e = {.taken = PyMem_Calloc(count, sizeof(fr_value))};
  if (!e.taken)
    return PyErr_NoMemory();
  return conclude(fr_graph_begin_while_body(graph, predicate, e.taken), &e, count);
}

static PyObject *end_while(PyObject *self, PyObject *tuple) {
  return exchange_values(self, tuple, fr_graph_end_while);
}

static PyObject *begin_cond(PyObject *self, PyObject *object) {
  fr_value predicate;
  return to_value(object, &predicate)
             ? none_or_raise(fr_graph_begin_cond(graph_of(self), predicate))
             : NULL;
}

static PyObject *begin_otherwise(PyObject *self, PyObject *tuple) {
  exchange e;
  if (!prepare(tuple, 0, &e))
    return NULL;
  return conclude(fr_graph_begin_otherwise(graph_of(self), e.given, e.count), &e, 0);
}

static PyObject *end_cond(PyObject *self, PyObject *tuple) {
  return exchange_values(self, tuple, fr_graph_end_cond);
}

static PyObject *cancel(PyObject *self, PyObject *Py_UNUSED(unused)) {
  fr_graph_cancel(graph_of(self));
  Py_RETURN_NONE;
}

static PyObject *is_weak(PyObject *self, PyObject *object) {
  fr_value value;
  return to_value(object, &value) ? PyBool_FromLong(fr_graph_is_weak(graph_of(self), value)) : NULL;
}

PyMethodDef control_methods[] = {
    {"begin_scan", begin_scan, METH_VARARGS, NULL},
    {"end_scan", end_scan, METH_VARARGS, NULL},
    {"begin_while", begin_while, METH_O, NULL},
    {"begin_while_body", begin_while_body, METH_O, NULL},
    {"end_while", end_while, METH_O, NULL},
    {"begin_cond", begin_cond, METH_O, NULL},
    {"begin_otherwise", begin_otherwise, METH_O, NULL},
    {"end_cond", end_cond, METH_O, NULL},
    {"cancel", cancel, METH_NOARGS, NULL},
    {"is_weak", is_weak, METH_O, NULL},
    {0},
};
