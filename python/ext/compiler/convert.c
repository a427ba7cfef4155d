// Between Python objects and the arguments of ferrule/graph.h.
#include "python/ext/compiler/compiler.h"

int to_integer(PyObject *object, void *out) {
  *(int64_t *)out = PyLong_AsLongLong(object);
  if (!PyErr_Occurred())
    return true;
  if (PyErr_ExceptionMatches(PyExc_OverflowError))
    raise_error(FR_CODE_SHAPE, "a size or an axis must fit 64 bits, and %R does not", object);
  return false;
}

int to_value(PyObject *object, void *out) {
  *(fr_value *)out = PyLong_AsUnsignedLongLong(object);
  return !PyErr_Occurred();
}

int to_dim(PyObject *object, void *out) {
  fr_dim *dim = out;
  *dim = (fr_dim){0};
  if (PyUnicode_Check(object))
    return PyArg_Parse(object, "s", &dim->text);
  return to_integer(object, &dim->value);
}

static bool fill(PyObject *tuple, size_t count, size_t item_size,
                 int (*convert)(PyObject *, void *), void *items) {
  for (size_t i = 0; i < count; i++)
    if (!convert(PyTuple_GetItem(tuple, (Py_ssize_t)i), (char *)items + i * item_size))
      return false;
  return true;
}

static bool count_axes(PyObject *tuple, size_t *out) {
  Py_ssize_t count = PyTuple_Size(tuple);
  if (count > FR_MAX_RANK)
    raise_error(FR_CODE_SHAPE, "%zd axes are more than the limit of %d", count, FR_MAX_RANK);
  *out = (size_t)count;
  return count >= 0 && count <= FR_MAX_RANK;
}

int to_dims(PyObject *object, void *out) {
  dim_list *list = out;
  return count_axes(object, &list->count) &&
         fill(object, list->count, sizeof(fr_dim), to_dim, list->items);
}

int to_axes(PyObject *object, void *out) {
  axis_list *list = out;
  list->count = 0;
  list->items = object == Py_None ? NULL : list->storage;
  return !list->items || (count_axes(object, &list->count) &&
                          fill(object, list->count, sizeof(int64_t), to_integer, list->storage));
}

int to_type(PyObject *object, void *out) {
  fr_tensor_type *type = out;
  int dtype, kind, index;
  PyObject *sizes;
  if (!PyArg_ParseTuple(object, "iOii", &dtype, &sizes, &kind, &index))
    return false;
  *type = (fr_tensor_type){.dtype = (fr_dtype)dtype, .device = {(fr_device_kind)kind, index}};
  return count_axes(sizes, &type->rank) &&
         fill(sizes, type->rank, sizeof(fr_dim), to_dim, type->sizes);
}

int to_index(PyObject *object, void *out) {
  fr_index *index = out;
  int kind;
  PyObject *start, *stop, *step;
  if (!PyArg_ParseTuple(object, "iOOO", &kind, &start, &stop, &step))
    return false;
  *index = (fr_index){.kind = (fr_index_kind)kind};
  if (kind == FR_INDEX_TENSOR)
    return to_value(start, &index->tensor);
  index->has_start = start != Py_None;
  index->has_stop = stop != Py_None;
  index->has_step = step != Py_None;
  return (!index->has_start || to_dim(start, &index->start)) &&
         (!index->has_stop || to_dim(stop, &index->stop)) &&
         (!index->has_step || to_integer(step, &index->step));
}

void *convert_tuple(PyObject *tuple, size_t item_size, int (*convert)(PyObject *, void *),
                    size_t *count) {
  Py_ssize_t size = PyTuple_Size(tuple);
  if (size < 0)
    return NULL;
  *count = (size_t)size;
  void *items = PyMem_Calloc(*count, item_size);
  if (!items)
    return PyErr_NoMemory();
  if (fill(tuple, *count, item_size, convert, items))
    return items;
  PyMem_Free(items);
  return NULL;
}

PyObject *from_dim(fr_dim dim) {
  return dim.text ? decode_text(dim.text) : PyLong_FromLongLong(dim.value);
}

PyObject *from_values(const fr_value *values, size_t count) {
  PyObject *tuple = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; tuple && i < count; i++) {
    PyObject *value = PyLong_FromUnsignedLongLong(values[i]);
    if (!value || PyTuple_SetItem(tuple, (Py_ssize_t)i, value) < 0)
      Py_CLEAR(tuple);
  }
  return tuple;
}

PyObject *value_or_raise(fr_status status, const fr_value *value) {
  return status ? raise_status(status) : PyLong_FromUnsignedLongLong(*value);
}

PyObject *text_or_raise(fr_status status, char *const *text) {
  if (status)
    return raise_status(status);
  PyObject *result = decode_text(*text);
  free(*text);
  return result;
}

PyObject *none_or_raise(fr_status status) {
  return status ? raise_status(status) : Py_NewRef(Py_None);
}
