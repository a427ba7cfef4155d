// What the files of ferrule._compiler share. The module mirrors ferrule/graph.h: values are
// integers, a size is an integer or an expression's text, and lists are tuples.
#ifndef FERRULE_PYTHON_COMPILER_H
#define FERRULE_PYTHON_COMPILER_H

#include "python/ext/errors.h"

#include "ferrule/compiler.h"
#include "ferrule/graph.h"

// builder.c: the graph as a whole.

extern PyType_Spec builder_spec;
// Waits until no other thread is compiling the graph. No Python code may run between this and
// the use of the result.
fr_graph *graph_of(PyObject *builder);

// jobs.c

typedef struct job_request {
  void *state;
  PyObject *owners; // a new reference, which keeps alive what the state points to
  // On another thread, without the GIL. It may go on after an interrupt.
  fr_status (*work)(void *state, bool (*should_stop)(void *context), void *context);
  PyObject *(*result)(void *state); // if the work succeeded
  void (*destroy)(void *state);
} job_request;

// Python's signal handlers run while these two wait, and may make them fail.
PyObject *run_interruptibly(job_request request);
bool wait_for_lock(PyThread_type_lock lock); // until it is free
// No job may start while another thread is about to fork. This may release the GIL.
void wait_for_forks(void);
// Once, when the module is imported. On failure an exception is set.
bool watch_for_exit_and_fork(void);

// compile.c

typedef struct compile_request {
  MlirModule module;
  fr_compile_options options;
  PyObject *owners; // a new reference, which keeps alive what the request points to
  // Called once, perhaps without the GIL, when the module is no longer in use. That may be after an
  // interrupted compile_interruptibly has returned.
  void (*done)(const struct compile_request *request);
  void *context;
} compile_request;

// Gives what fr_compile gives, as bytes.
PyObject *compile_interruptibly(compile_request request);

// values.c, ops.c and windows.c: further methods of the builder.

extern PyMethodDef value_methods[];
extern PyMethodDef op_methods[];
extern PyMethodDef control_methods[];
extern PyMethodDef window_methods[];
extern PyMethodDef kernel_methods[];
extern PyMethodDef plugin_methods[];

// plugins.c: gives (name, summary, attributes) for each graph op that any plugin has added.
PyObject *load_plugin(PyObject *module, PyObject *path);

// kernels.c: gives one artifact for pairs of a module's text and its file, and a target.
PyObject *compile_texts(PyObject *module, PyObject *arguments);

// recorder.c: gives a function that calls a method, and adds that to a journal.
PyObject *recording(PyObject *module, PyObject *state);

// convert.c: converters for PyArg_ParseTuple's "O&". Text is borrowed from the arguments.

typedef struct dim_list {
  size_t count;
  fr_dim items[FR_MAX_RANK];
} dim_list;

// `items` is NULL for None.
typedef struct axis_list {
  size_t count;
  const int64_t *items;
  int64_t storage[FR_MAX_RANK];
} axis_list;

int to_integer(PyObject *object, void *out); // int64_t
int to_value(PyObject *object, void *out);   // fr_value
int to_dim(PyObject *object, void *out);     // fr_dim
int to_dims(PyObject *object, void *out);    // dim_list
int to_axes(PyObject *object, void *out);    // axis_list
int to_type(PyObject *object, void *out);    // fr_tensor_type, from (dtype, sizes, kind, index)
int to_index(PyObject *object, void *out);   // fr_index, from (kind, start or tensor, stop, step)

// Converts each item of a tuple of any length. The caller frees the result with PyMem_Free.
void *convert_tuple(PyObject *tuple, size_t item_size, int (*convert)(PyObject *, void *),
                    size_t *count);

PyObject *from_dim(fr_dim dim);
PyObject *from_values(const fr_value *values, size_t count);
// These read their last argument, and free the text, only if `status` is FR_OK.
PyObject *value_or_raise(fr_status status, const fr_value *value);
PyObject *text_or_raise(fr_status status, char *const *text);
PyObject *none_or_raise(fr_status status);

PyObject *shrink(PyObject *module, PyObject *unused);

#endif
