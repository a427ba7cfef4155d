// Keeping a journal of a builder's calls; ferrule/_cache/journal.py says what it holds. In Python,
// that would add a tenth to the time of a long trace, and an interrupt or another thread could come
// between a call and its record.
#include "python/ext/compiler/compiler.h"

enum { METHOD, NAME, STEPS, CHANGES, DUMPS, DUMPS_VERSION };

// Leaves the exception as it is. NULL if the step cannot be stored.
static PyObject *encode(PyObject *state, PyObject *arguments, PyObject *answer) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject *step = PyTuple_Pack(3, PyTuple_GetItem(state, NAME), arguments, answer);
  PyObject *encoded =
      step ? PyObject_CallFunctionObjArgs(PyTuple_GetItem(state, DUMPS), step,
                                          PyTuple_GetItem(state, DUMPS_VERSION), NULL)
           : NULL;
  Py_XDECREF(step);
  PyErr_Restore(type, value, traceback);
  return encoded;
}

// None goes in first, so that no call is ever made without a record.
static PyObject *call_and_record(PyObject *state, PyObject *arguments) {
  PyObject *steps = PyTuple_GetItem(state, STEPS), *changes = PyTuple_GetItem(state, CHANGES);
  bool is_change = changes != Py_None;
  Py_ssize_t step_at = PyList_Size(steps), change_at = is_change ? PyList_Size(changes) : 0;
  if (PyList_Append(steps, Py_None) < 0 || (is_change && PyList_Append(changes, Py_None) < 0))
    return NULL;
  PyObject *answer = PyObject_Call(PyTuple_GetItem(state, METHOD), arguments, NULL);
  PyObject *step = encode(state, arguments, answer ? answer : Py_Ellipsis);
  if (step && answer)
    PyList_SetItem(steps, step_at, Py_NewRef(step));
  if (step && is_change)
    PyList_SetItem(changes, change_at, Py_NewRef(step));
  Py_XDECREF(step);
  return answer;
}

PyObject *recording(PyObject *Py_UNUSED(module), PyObject *state) {
  static PyMethodDef definition = {"recorded", call_and_record, METH_VARARGS, NULL};
  PyObject *unused;
  int version;
  if (!PyArg_ParseTuple(state, "OUO!OOi", &unused, &unused, &PyList_Type, &unused, &unused, &unused,
                        &version))
    return NULL;
  return PyCFunction_NewEx(&definition, state, NULL);
}
