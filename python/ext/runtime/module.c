// ferrule._runtime: memory and loaded models. It links libferrule-rt alone.
#include "python/ext/runtime/runtime.h"

static PyObject *view(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *object;
  const char *what;
  return PyArg_ParseTuple(arguments, "Os", &object, &what) ? memory_view(object, what) : NULL;
}

static PyObject *set_buffer_class(PyObject *Py_UNUSED(module), PyObject *type) {
  if (!PyType_Check(type) || !PyType_IsSubtype((PyTypeObject *)type, memory_type))
    return raise_error(FR_CODE_ARGUMENT, "%R is not a subclass of Memory", type);
  buffer_class = (PyTypeObject *)Py_NewRef(type);
  Py_RETURN_NONE;
}

static PyObject *read_tensor(fr_safetensors *file, size_t index, PyObject *name, PyObject *wanted) {
  int is_wanted = wanted == Py_None ? 1 : PySequence_Contains(wanted, name);
  if (is_wanted <= 0)
    return is_wanted ? NULL : Py_NewRef(Py_None);
  fr_tensor tensor;
  return succeeded(WITHOUT_GIL(fr_safetensors_read(file, index, &tensor))) ? memory_adopt(&tensor)
                                                                           : NULL;
}

static bool add_tensor(PyObject *tensors, fr_safetensors *file, size_t index, PyObject *wanted) {
  PyObject *name = decode_text(fr_safetensors_name(file, index));
  PyObject *memory = name ? read_tensor(file, index, name, wanted) : NULL;
  bool added = memory && PyDict_SetItem(tensors, name, memory) == 0;
  Py_XDECREF(name);
  Py_XDECREF(memory);
  return added;
}

// Names that are not wanted get None.
static PyObject *read_safetensors(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *path;
  PyObject *wanted = Py_None;
  fr_safetensors *file;
  if (!PyArg_ParseTuple(arguments, "y|O", &path, &wanted) ||
      !succeeded(WITHOUT_GIL(fr_safetensors_open(path, &file))))
    return NULL;
  PyObject *tensors = PyDict_New();
  for (size_t i = 0; tensors && i < fr_safetensors_count(file); i++)
    if (!add_tensor(tensors, file, i, wanted))
      Py_CLEAR(tensors);
  fr_safetensors_close(file);
  return tensors;
}

static PyObject *launch_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  return PyLong_FromUnsignedLongLong(fr_launch_count());
}

static PyObject *dtype_code(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *name;
  return PyArg_ParseTuple(arguments, "s", &name) ? PyLong_FromLong(fr_dtype_from_name(name)) : NULL;
}

static PyObject *dtype_size(PyObject *Py_UNUSED(module), PyObject *arguments) {
  int code;
  return PyArg_ParseTuple(arguments, "i", &code) ? PyLong_FromSize_t(fr_dtype_size((fr_dtype)code))
                                                 : NULL;
}

static PyMethodDef functions[] = {
    {"profile_create", profile_create, METH_NOARGS, NULL},
    {"profile_kernel", profile_kernel, METH_VARARGS, NULL},
    {"profile_table", profile_table, METH_O, NULL},
    {"profile_save_trace", profile_save_trace, METH_VARARGS, NULL},
    {"view", view, METH_VARARGS, NULL},
    {"set_buffer_class", set_buffer_class, METH_O, NULL},
    {"read_safetensors", read_safetensors, METH_VARARGS, NULL},
    {"launch_count", launch_count, METH_NOARGS, NULL},
    {"gpu_count", devices_count, METH_NOARGS, NULL},
    {"describe_gpu", devices_describe, METH_VARARGS, NULL},
    {"synchronize", devices_synchronize, METH_VARARGS, NULL},
    {"dtype_code", dtype_code, METH_VARARGS, NULL},
    {"dtype_size", dtype_size, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ferrule._runtime", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__runtime(void) {
  if (!arrays_initialize())
    return NULL;
  buffer_class = memory_type = (PyTypeObject *)PyType_FromSpec(&memory_spec);
  PyObject *executable_type = memory_type ? PyType_FromSpec(&executable_spec) : NULL;
  PyObject *module = executable_type ? PyModule_Create(&definition) : NULL;
  if (module && (PyModule_AddFunctions(module, cache_functions) < 0 ||
                 PyModule_AddStringConstant(module, "version", FERRULE_VERSION) < 0 ||
                 PyModule_AddType(module, memory_type) < 0 ||
                 PyModule_AddType(module, (PyTypeObject *)executable_type) < 0))
    Py_CLEAR(module);
  Py_XDECREF(executable_type);
  return module;
}
