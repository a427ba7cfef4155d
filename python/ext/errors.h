// Raising the exceptions of ferrule.errors. Both extension modules use it.
#ifndef FERRULE_PYTHON_ERRORS_H
#define FERRULE_PYTHON_ERRORS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "ferrule/status.h"

#include <stdbool.h>

// Sets the exception for `status`, unless a signal handler has raised one, and destroys the status.
// Returns NULL, for `return raise_status(...)`.
PyObject *raise_status(fr_status status);
// `format` is PyUnicode_FromFormat's. Returns NULL.
PyObject *raise_error(fr_code code, const char *format, ...);
// Whether `status` is FR_OK; raises it if not.
bool succeeded(fr_status status);
// Paths and names in text from C need not be UTF-8.
PyObject *decode_text(const char *text);

#endif
