#include "python/ext/errors.h"

static void raise_message(fr_code code, PyObject *message) {
  PyObject *errors = message ? PyImport_ImportModule("ferrule.errors") : NULL;
  PyObject *type = errors ? PyObject_CallMethod(errors, "_class_of", "i", (int)code) : NULL;
  if (type)
    PyErr_SetObject(type, message);
  Py_XDECREF(type);
  Py_XDECREF(errors);
  Py_XDECREF(message);
}

PyObject *raise_status(fr_status status) {
  if (!PyErr_Occurred())
    raise_message(fr_status_code(status), decode_text(fr_status_message(status)));
  fr_status_destroy(status);
  return NULL;
}

PyObject *raise_error(fr_code code, const char *format, ...) {
  PyErr_Clear();
  va_list values;
  va_start(values, format);
  raise_message(code, PyUnicode_FromFormatV(format, values));
  va_end(values);
  return NULL;
}

bool succeeded(fr_status status) {
  if (!status)
    return true;
  raise_status(status);
  return false;
}

PyObject *decode_text(const char *text) {
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}
