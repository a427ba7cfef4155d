// One entry point of a loaded artifact: its signature and its weights.
#include "python/ext/runtime/runtime.h"

static executable_object *executable_of(PyObject *self) { return (executable_object *)self; }
static fr_model *model_of(PyObject *self) { return executable_of(self)->model; }

static PyObject *load(PyObject *type, PyObject *arguments) {
  const char *source, *entry_name;
  Py_ssize_t size;
  int is_path;
  if (!PyArg_ParseTuple(arguments, "y#pz", &source, &size, &is_path, &entry_name))
    return NULL;
  fr_model *model;
  if (!succeeded(WITHOUT_GIL(is_path ? fr_model_load_file(source, 0, &model)
                                     : fr_model_load_memory(source, (size_t)size, 0, &model))))
    return NULL;
  size_t entry;
  PyObject *self = succeeded(fr_model_find_entry(model, entry_name, &entry))
                       ? PyType_GenericAlloc((PyTypeObject *)type, 0)
                       : NULL;
  if (!self) {
    fr_model_destroy(model);
    return NULL;
  }
  executable_of(self)->model = model;
  executable_of(self)->entry = entry;
  executable_of(self)->signature = fr_model_signature(model, entry);
  return self;
}

static PyObject *entry_names(PyObject *Py_UNUSED(type), PyObject *artifact) {
  const char *bytes;
  Py_ssize_t size;
  fr_model *model;
  if (!PyArg_Parse(artifact, "y#", &bytes, &size) ||
      !succeeded(WITHOUT_GIL(fr_model_load_memory(bytes, (size_t)size, 0, &model))))
    return NULL;
  PyObject *names = PyList_New((Py_ssize_t)fr_model_entry_count(model));
  for (size_t i = 0; names && i < fr_model_entry_count(model); i++) {
    PyObject *name = decode_text(fr_model_signature(model, i)->name);
    if (!name || PyList_SetItem(names, (Py_ssize_t)i, name) < 0)
      Py_CLEAR(names);
  }
  fr_model_destroy(model);
  return names;
}

static void executable_destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  fr_model_destroy(model_of(self));
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

// (name, dtype, sizes, device kind, device index, is mutable)
static PyObject *describe(const fr_tensor_spec *spec) {
  PyObject *sizes = PyTuple_New(spec->rank);
  for (int32_t axis = 0; sizes && axis < spec->rank; axis++) {
    const fr_dimension *dimension = &spec->dimensions[axis];
    PyObject *size = dimension->kind == FR_DIMENSION_CONSTANT
                         ? PyLong_FromLongLong(dimension->size)
                         : Py_BuildValue("(NN)", decode_text(dimension->text),
                                         PyBool_FromLong(dimension->kind == FR_DIMENSION_SYMBOL));
    if (!size || PyTuple_SetItem(sizes, axis, size) < 0)
      Py_CLEAR(sizes);
  }
  return Py_BuildValue("(NiNiiN)", decode_text(spec->name), (int)spec->dtype, sizes,
                       (int)spec->device.kind, spec->device.index,
                       PyBool_FromLong(spec->is_mutable));
}

// `specs` is NULL for the model's weights.
static PyObject *describe_all(const fr_model *model, const fr_tensor_spec *specs, size_t count) {
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; i++) {
    PyObject *item = describe(specs ? &specs[i] : fr_model_weight_spec(model, i));
    if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0)
      Py_CLEAR(list);
  }
  return list;
}

static PyObject *argument_specs(PyObject *self, PyObject *Py_UNUSED(unused)) {
  const fr_signature *signature = executable_of(self)->signature;
  return describe_all(NULL, signature->arguments, signature->argument_count);
}

static PyObject *result_specs(PyObject *self, PyObject *Py_UNUSED(unused)) {
  const fr_signature *signature = executable_of(self)->signature;
  return describe_all(NULL, signature->results, signature->result_count);
}

static PyObject *weight_specs(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return describe_all(model_of(self), NULL, fr_model_weight_count(model_of(self)));
}

static PyObject *bind_weight(PyObject *self, PyObject *arguments) {
  const char *name;
  PyObject *memory;
  if (!PyArg_ParseTuple(arguments, "sO!", &name, memory_type, &memory))
    return NULL;
  return none_or_raise(
      WITHOUT_GIL(fr_model_bind_weight(model_of(self), name, memory_tensor(memory))));
}

static PyObject *prepare(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return none_or_raise(WITHOUT_GIL(fr_model_prepare(model_of(self))));
}

static PyObject *check_devices(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return none_or_raise(fr_model_check_devices(model_of(self)));
}

static PyObject *save(PyObject *self, PyObject *arguments) {
  const char *path;
  if (!PyArg_ParseTuple(arguments, "y", &path))
    return NULL;
  return none_or_raise(WITHOUT_GIL(fr_model_save(model_of(self), path)));
}

static PyObject *explain_widths(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return decode_text(fr_model_width_report(model_of(self)));
}

static PyObject *set_weights_pending(PyObject *self, PyObject *pending) {
  executable_of(self)->weights_pending = pending == Py_True;
  Py_RETURN_NONE;
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
  return decode_text(executable_of(self)->signature->name);
}

static PyGetSetDef properties[] = {
    {.name = "name", .get = get_name, .doc = "The name of the entry point."},
    {0},
};

static PyMethodDef methods[] = {
    {"execute", (PyCFunction)(void (*)(void))executable_execute, METH_FASTCALL | METH_KEYWORDS,
     "execute($self, /, *inputs, out=None)\n--\n\n"
     "Run the model, and give a list with a Buffer for each result.\n\n"
     "`out` lists, for each result, an array to write it to or None."},
    {"explain_widths", explain_widths, METH_NOARGS,
     "For each kernel, the width of its indices and the reason."},
    {"_load", load, METH_VARARGS | METH_CLASS, NULL},
    {"_entry_names", entry_names, METH_O | METH_CLASS, NULL},
    {"_argument_specs", argument_specs, METH_NOARGS, NULL},
    {"_result_specs", result_specs, METH_NOARGS, NULL},
    {"_weight_specs", weight_specs, METH_NOARGS, NULL},
    {"_bind_weight", bind_weight, METH_VARARGS, NULL},
    {"_set_weights_pending", set_weights_pending, METH_O, NULL},
    {"_execute_profiled", executable_execute_profiled, METH_VARARGS, NULL},
    {"_execute_on", executable_execute_on, METH_VARARGS, NULL},
    {"_check_devices", check_devices, METH_NOARGS, NULL},
    {"_prepare", prepare, METH_NOARGS, NULL},
    {"_save", save, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)executable_destroy},
    {Py_tp_call, (void *)executable_call},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec executable_spec = {
    .name = "ferrule._runtime.Executable",
    .basicsize = sizeof(executable_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};
