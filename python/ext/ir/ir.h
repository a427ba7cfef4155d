// What the files of ferrule._ir share. A module never changes, so the addresses of its ops, blocks
// and values serve Python as handles for as long as it lives.
#ifndef FERRULE_PYTHON_IR_H
#define FERRULE_PYTHON_IR_H

#include "python/ext/errors.h"

#include "ferrule/dialect.h"

// A converter for PyArg_ParseTuple's "O&", to any of MLIR's handles.
int to_handle(PyObject *object, void *out);

// The bytes that `print` hands to its callback.
PyObject *collect_bytes(void (*print)(const void *subject, MlirStringCallback, void *),
                        const void *subject);

// describe.c: each takes a handle, whose module the caller keeps alive.
PyObject *describe_op(PyObject *module, PyObject *handle);
PyObject *describe_attributes(PyObject *module, PyObject *handle);
PyObject *describe_block(PyObject *module, PyObject *handle);
PyObject *describe_value(PyObject *module, PyObject *handle);
PyObject *name_value(PyObject *module, PyObject *handle);
PyObject *print_op(PyObject *module, PyObject *arguments);

#endif
