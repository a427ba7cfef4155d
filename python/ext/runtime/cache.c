// lib/runtime/cache, for ferrule._cache. Paths are bytes.
#include "python/ext/runtime/runtime.h"

#include "lib/runtime/cache/cache.h"

static int to_bytes(PyObject *object, void *out) {
  fr_bytes *bytes = out;
  return PyArg_Parse(object, "y#", &bytes->data, &bytes->size);
}

static PyObject *get(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *folder;
  fr_bytes key, value;
  fr_buffer *entry;
  if (!PyArg_ParseTuple(arguments, "yO&", &folder, to_bytes, &key) ||
      !succeeded(WITHOUT_GIL(fr_cache_get(folder, key, &entry, &value))))
    return NULL;
  PyObject *found =
      entry ? PyBytes_FromStringAndSize(value.data, (Py_ssize_t)value.size) : Py_NewRef(Py_None);
  fr_buffer_release(entry);
  return found;
}

static PyObject *put(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *folder;
  unsigned long long limit;
  fr_bytes key, value;
  if (!PyArg_ParseTuple(arguments, "yKO&O&", &folder, &limit, to_bytes, &key, to_bytes, &value))
    return NULL;
  return none_or_raise(WITHOUT_GIL(fr_cache_put(folder, limit, key, value)));
}

static PyObject *build_of_file(PyObject *Py_UNUSED(module), PyObject *argument) {
  const char *path;
  return PyArg_Parse(argument, "y", &path) ? PyUnicode_FromString(fr_build_of_file(path).text)
                                           : NULL;
}

// Bytes and strings start no garbage collection, which could run any code under the loader's lock.
static void add_library(void *libraries, const char *path, fr_build build) {
  PyObject *key = PyErr_Occurred() ? NULL : PyBytes_FromString(path);
  PyObject *value = key ? PyUnicode_FromString(build.text) : NULL;
  if (value)
    PyDict_SetItem(libraries, key, value);
  Py_XDECREF(key);
  Py_XDECREF(value);
}

static PyObject *loaded_libraries(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  PyObject *libraries = PyDict_New();
  if (libraries)
    fr_each_loaded_library(add_library, libraries);
  if (PyErr_Occurred())
    Py_CLEAR(libraries);
  return libraries;
}

static PyObject *llvm_libraries(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  return PyBytes_FromString(FERRULE_LLVM_LIBRARIES);
}

static PyObject *describe_host(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  char *text;
  if (!succeeded(fr_describe_host(&text)))
    return NULL;
  PyObject *described = decode_text(text);
  free(text);
  return described;
}

static PyObject *has_gpu_code(PyObject *Py_UNUSED(module), PyObject *argument) {
  fr_bytes artifact;
  bool has;
  return to_bytes(argument, &artifact) && succeeded(fr_artifact_has_gpu_code(artifact, &has))
             ? PyBool_FromLong(has)
             : NULL;
}

static bool read_moves(PyObject *pairs, Py_ssize_t count, fr_move *moves) {
  for (Py_ssize_t i = 0; i < count; i++) {
    fr_place *from = &moves[i].from, *to = &moves[i].to;
    if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "(yLL)(yLL)", &from->file, &from->line,
                          &from->column, &to->file, &to->line, &to->column))
      return false;
  }
  return true;
}

static PyObject *move_sites(PyObject *Py_UNUSED(module), PyObject *arguments) {
  fr_bytes artifact;
  PyObject *pairs, *moved = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O!", to_bytes, &artifact, &PyTuple_Type, &pairs))
    return NULL;
  Py_ssize_t count = PyTuple_Size(pairs);
  fr_move *moves = PyMem_Calloc((size_t)count, sizeof *moves);
  if (!moves)
    return PyErr_NoMemory();
  void *bytes = NULL;
  size_t size;
  if (read_moves(pairs, count, moves) &&
      succeeded(fr_artifact_move_sites(artifact, moves, (size_t)count, &bytes, &size)))
    moved = PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
  free(bytes);
  PyMem_Free(moves);
  return moved;
}

PyMethodDef cache_functions[] = {
    {"cache_get", get, METH_VARARGS, NULL},
    {"cache_put", put, METH_VARARGS, NULL},
    {"build_of_file", build_of_file, METH_O, NULL},
    {"loaded_libraries", loaded_libraries, METH_NOARGS, NULL},
    {"llvm_libraries", llvm_libraries, METH_NOARGS, NULL},
    {"describe_host", describe_host, METH_NOARGS, NULL},
    {"has_gpu_code", has_gpu_code, METH_O, NULL},
    {"move_sites", move_sites, METH_VARARGS, NULL},
    {0},
};
