// What the files of ferrule._runtime share.
//
// A function that gives NULL or false has set an exception.
#ifndef FERRULE_PYTHON_RUNTIME_H
#define FERRULE_PYTHON_RUNTIME_H

#include "python/ext/errors.h"

#include "ferrule/runtime.h"

// What a DLPack producer is asked for.
typedef enum import_mode {
  IMPORT_ORDERED,  // on a GPU, to order the runtime's stream after its own work
  IMPORT_FOR_HOST, // nothing: a tensor on a GPU is going to be refused
  IMPORT_FOR_CALL, // nothing: one call uses the memory, on the stream where it is ready
} import_mode;

static inline PyObject *none_or_raise(fr_status status) {
  return status ? raise_status(status) : Py_NewRef(Py_None);
}

// cache.c: further functions of the module.

extern PyMethodDef cache_functions[];

// devices.c

fr_device_ref device_at(int index);
PyObject *devices_count(PyObject *module, PyObject *unused);
PyObject *devices_describe(PyObject *module, PyObject *arguments);
PyObject *devices_synchronize(PyObject *module, PyObject *arguments);

// memory.c: the base of ferrule.driver.Buffer.

typedef struct memory_object {
  PyObject ob_base;
  fr_tensor tensor; // owns a reference to tensor.buffer
} memory_object;

extern PyType_Spec memory_spec;
extern PyTypeObject *memory_type;
// The subclass that new objects get.
extern PyTypeObject *buffer_class;

static inline fr_tensor *memory_tensor(PyObject *memory) {
  return &((memory_object *)memory)->tensor;
}
// Takes the reference to tensor->buffer, even on failure.
PyObject *memory_adopt(const fr_tensor *tensor);
// Shares the memory of a Buffer, a Tensor, a NumPy array or scalar, or a DLPack producer. `what`
// names the object in messages.
PyObject *memory_view(PyObject *object, const char *what);
// The same, with a say in how a producer on a GPU is asked.
PyObject *memory_view_as(PyObject *object, const char *what, import_mode mode);
// A dense copy.
PyObject *memory_copy(PyObject *memory, fr_device_ref device);
// Every stride in bytes, whether or not the tensor is marked as strided.
void tensor_strides(const fr_tensor *tensor, int64_t *strides);

// arrays.c: NumPy.

bool arrays_initialize(void);
// Fills `out`, with no owner, if `object` is an array that can be used where it lies. Sets no
// exception.
bool array_borrow(PyObject *object, fr_tensor *out);
// An array or a NumPy scalar.
bool array_check(PyObject *object);
// `object` passed array_check. Copies it only if it is a scalar or has the other byte order.
PyObject *array_import(PyObject *object, const char *what);
// A Python bool, int or float as a rank-0 Buffer.
PyObject *array_from_number(PyObject *number, fr_dtype dtype, const char *what);
// The memory is on the host.
PyObject *array_export(PyObject *memory);

// dlpack.c

PyObject *dlpack_import(PyObject *producer, const char *what, import_mode mode);
PyObject *dlpack_device(PyObject *memory, PyObject *unused);
// Takes whether the consumer understands versioned capsules.
PyObject *dlpack_export(PyObject *memory, PyObject *versioned);

// executable.c and call.c: the base of ferrule.engine.Model.

typedef struct executable_object {
  PyObject ob_base;
  fr_model *model;
  size_t entry;
  const fr_signature *signature;
  bool weights_pending; // the next call must first run the method _bind_pending
} executable_object;

extern PyType_Spec executable_spec;
PyObject *executable_execute(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                             PyObject *keywords);
PyObject *executable_execute_on(PyObject *self, PyObject *arguments);
PyObject *executable_execute_profiled(PyObject *self, PyObject *arguments);

// profile.c

// NULL, with an exception, for any other object.
struct fr_profile *profile_of(PyObject *capsule);
PyObject *profile_create(PyObject *module, PyObject *unused);
PyObject *profile_kernel(PyObject *module, PyObject *arguments);
PyObject *profile_table(PyObject *module, PyObject *capsule);
PyObject *profile_save_trace(PyObject *module, PyObject *arguments);
PyObject *executable_call(PyObject *self, PyObject *arguments, PyObject *keywords);

// Runs `call`, which gives a status, without the GIL.
#define WITHOUT_GIL(call)                                                                          \
  __extension__({                                                                                  \
    PyThreadState *saved_thread = PyEval_SaveThread();                                             \
    fr_status unlocked_status = (call);                                                            \
    PyEval_RestoreThread(saved_thread);                                                            \
    unlocked_status;                                                                               \
  })

#endif
