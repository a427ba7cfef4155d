// A typed view of reference-counted memory.
#include "python/ext/runtime/runtime.h"

PyTypeObject *memory_type;
PyTypeObject *buffer_class;

PyObject *memory_adopt(const fr_tensor *tensor) {
  PyObject *memory = PyType_GenericAlloc(buffer_class, 0);
  if (memory)
    *memory_tensor(memory) = *tensor;
  else
    fr_buffer_release(tensor->buffer);
  return memory;
}

PyObject *memory_view(PyObject *object, const char *what) {
  return memory_view_as(object, what, IMPORT_ORDERED);
}

PyObject *memory_view_as(PyObject *object, const char *what, import_mode mode) {
  if (PyObject_TypeCheck(object, memory_type))
    return Py_NewRef(object);
  if (PyCapsule_CheckExact(object))
    return dlpack_import(object, what, mode);
  if (array_check(object))
    return array_import(object, what);
  if (PyObject_HasAttrString(object, "_to_buffer")) {
    PyObject *memory = PyObject_CallMethod(object, "_to_buffer", NULL);
    if (!memory || PyObject_TypeCheck(memory, memory_type))
      return memory;
    Py_DECREF(memory);
  }
  if (PyObject_HasAttrString(object, "__dlpack__"))
    return dlpack_import(object, what, mode);
  return raise_error(FR_CODE_DTYPE,
                     "%s must be a Buffer, a Tensor, a NumPy array or a DLPack producer, not %S",
                     what, (PyObject *)Py_TYPE(object));
}

void tensor_strides(const fr_tensor *tensor, int64_t *strides) {
  // Unsigned, because the sizes beside a 0 may have any product.
  uint64_t dense = fr_dtype_size(tensor->dtype);
  for (int32_t axis = tensor->rank - 1; axis >= 0; axis--) {
    strides[axis] = tensor->strided ? tensor->strides[axis] : (int64_t)dense;
    dense *= (uint64_t)tensor->sizes[axis];
  }
}

static void memory_destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  fr_buffer_release(memory_tensor(self)->buffer);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
  const fr_tensor *tensor = memory_tensor(self);
  PyObject *shape = PyTuple_New(tensor->rank);
  for (int32_t axis = 0; shape && axis < tensor->rank; axis++) {
    PyObject *size = PyLong_FromLongLong(tensor->sizes[axis]);
    if (!size || PyTuple_SetItem(shape, axis, size) < 0)
      Py_CLEAR(shape);
  }
  return shape;
}

static PyObject *get_dtype_code(PyObject *self, void *Py_UNUSED(closure)) {
  return PyLong_FromLong(memory_tensor(self)->dtype);
}

static PyObject *get_gpu(PyObject *self, void *Py_UNUSED(closure)) {
  fr_device_ref device = memory_tensor(self)->device;
  return PyLong_FromLong(device.kind == FR_DEVICE_GPU ? device.index : -1);
}

static PyObject *get_read_only(PyObject *self, void *Py_UNUSED(closure)) {
  return PyBool_FromLong(memory_tensor(self)->read_only);
}

static PyObject *get_is_contiguous(PyObject *self, void *Py_UNUSED(closure)) {
  return PyBool_FromLong(!memory_tensor(self)->strided);
}

static PyObject *as_read_only(PyObject *self, PyObject *Py_UNUSED(unused)) {
  fr_tensor view = *memory_tensor(self);
  view.read_only = true;
  fr_buffer_retain(view.buffer);
  return memory_adopt(&view);
}

PyObject *memory_copy(PyObject *memory, fr_device_ref device) {
  const fr_tensor *source = memory_tensor(memory);
  fr_tensor dense;
  if (!succeeded(fr_tensor_create(device, source->dtype, source->rank, source->sizes, &dense)))
    return NULL;
  PyObject *result = memory_adopt(&dense);
  if (result && !succeeded(WITHOUT_GIL(fr_tensor_copy(&dense, source))))
    Py_CLEAR(result);
  return result;
}

static PyObject *copy(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return memory_copy(self, memory_tensor(self)->device);
}

static PyObject *copy_to(PyObject *self, PyObject *arguments) {
  int index;
  return PyArg_ParseTuple(arguments, "i", &index) ? memory_copy(self, device_at(index)) : NULL;
}

static PyObject *to_numpy(PyObject *self, PyObject *Py_UNUSED(unused)) {
  if (memory_tensor(self)->device.kind == FR_DEVICE_CPU)
    return array_export(self);
  PyObject *host = memory_copy(self, (fr_device_ref){0});
  PyObject *array = host ? array_export(host) : NULL;
  Py_XDECREF(host);
  return array;
}

static PyObject *lend(PyObject *self, PyObject *stream) {
  void *handle = PyLong_AsVoidPtr(stream);
  return PyErr_Occurred() ? NULL : none_or_raise(fr_tensor_lend(memory_tensor(self), handle));
}

static PyObject *inplace_copy_from(PyObject *self, PyObject *object) {
  PyObject *source = memory_view(object, "the source of a copy");
  if (!source)
    return NULL;
  fr_status status = WITHOUT_GIL(fr_tensor_copy(memory_tensor(self), memory_tensor(source)));
  Py_DECREF(source);
  return none_or_raise(status);
}

static PyGetSetDef properties[] = {
    {.name = "shape", .get = get_shape, .doc = "The size of each axis."},
    {.name = "read_only", .get = get_read_only, .doc = "Whether writes are refused."},
    {.name = "is_contiguous", .get = get_is_contiguous, .doc = "Whether it is dense, row-major."},
    {.name = "_gpu", .get = get_gpu},
    {.name = "_dtype_code", .get = get_dtype_code},
    {0},
};

static PyMethodDef methods[] = {
    {"to_numpy", to_numpy, METH_NOARGS,
     "A NumPy array that shares this memory, or from a GPU a copy."},
    {"copy", copy, METH_NOARGS, "A dense, writable copy."},
    {"inplace_copy_from", inplace_copy_from, METH_O,
     "Overwrite the elements with those of an array of the same dtype and shape."},
    {"_as_read_only", as_read_only, METH_NOARGS, NULL},
    {"_copy_to", copy_to, METH_VARARGS, NULL},
    {"_lend", lend, METH_O, NULL},
    {"__dlpack_device__", dlpack_device, METH_NOARGS, NULL},
    {"_to_capsule", dlpack_export, METH_O, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)memory_destroy},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec memory_spec = {
    .name = "ferrule._runtime.Memory",
    .basicsize = sizeof(memory_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
