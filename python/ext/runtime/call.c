// Calling a model. With Buffers and NumPy arrays as arguments, only the results are allocated.
#include "python/ext/runtime/runtime.h"

#include "lib/runtime/gpu/hand_over.h"

enum { STACK_TENSORS = 12 };

typedef struct call {
  executable_object *executable;
  fr_tensor *arguments, *results, *outputs;
  PyObject *converted; // NULL, or a list of the Buffers that were made for this call
  PyThreadState *saved_thread;
  void *const *stream; // NULL for the runtime's own
  struct fr_profile *profile;
} call;

static void release_gil(void *context) { ((call *)context)->saved_thread = PyEval_SaveThread(); }
static void acquire_gil(void *context) { PyEval_RestoreThread(((call *)context)->saved_thread); }

// Runs Python's signal handlers. What one of them raises is what the call raises.
static bool was_interrupted(void *context) {
  acquire_gil(context);
  bool raised = PyErr_CheckSignals() < 0;
  release_gil(context);
  return raised;
}

// Takes `memory`, which may be NULL, and keeps it until the call ends.
static bool hold(call *c, PyObject *memory, fr_tensor *out) {
  if (!memory)
    return false;
  if (!c->converted)
    c->converted = PyList_New(0);
  *out = *memory_tensor(memory);
  bool held = c->converted && PyList_Append(c->converted, memory) == 0;
  Py_DECREF(memory);
  return held;
}

static bool hold_view(call *c, PyObject *object, const fr_tensor_spec *spec, const char *what,
                      fr_tensor *out) {
  bool foreign = c->stream && !PyObject_TypeCheck(object, memory_type) &&
                 !PyObject_HasAttrString(object, "_to_buffer");
  import_mode mode = foreign ? IMPORT_FOR_CALL : IMPORT_ORDERED;
  if (!hold(
          c,
          memory_view_as(object, what, spec->device.kind == FR_DEVICE_CPU ? IMPORT_FOR_HOST : mode),
          out))
    return false;
  // Without a buffer, it is nothing that the runtime's own stream has to be ordered with.
  if (foreign)
    out->buffer = NULL;
  return true;
}

static PyObject *place_number(PyObject *number, const fr_tensor_spec *spec, const char *what) {
  PyObject *host = array_from_number(number, spec->dtype, what);
  if (!host || spec->device.kind == FR_DEVICE_CPU)
    return host;
  PyObject *placed = memory_copy(host, spec->device);
  Py_DECREF(host);
  if (placed)
    memory_tensor(placed)->read_only = true;
  return placed;
}

static bool read_argument(call *c, size_t index, PyObject *object) {
  fr_tensor *out = &c->arguments[index];
  if (array_borrow(object, out))
    return true;
  if (PyObject_TypeCheck(object, memory_type)) {
    *out = *memory_tensor(object);
    return true;
  }
  const fr_signature *signature = c->executable->signature;
  // The runtime reports a wrong count before it looks at any argument.
  if (index >= signature->argument_count) {
    *out = (fr_tensor){0};
    return true;
  }
  char what[96];
  snprintf(what, sizeof what, "%.60s: argument %zu", signature->name, index);
  if ((PyLong_Check(object) || PyFloat_Check(object)) && !array_check(object))
    return hold(c, place_number(object, &signature->arguments[index], what), out);
  return hold_view(c, object, &signature->arguments[index], what, out);
}

static bool read_outputs(call *c, PyObject *outputs) {
  const fr_signature *signature = c->executable->signature;
  Py_ssize_t count = (Py_ssize_t)signature->result_count;
  bool listed = PyList_Check(outputs) || PyTuple_Check(outputs);
  if ((listed ? PySequence_Size(outputs) : 1) != count) {
    raise_error(FR_CODE_ARGUMENT, "%s: `out` must have one entry for each of the %zd results",
                signature->name, count);
    return false;
  }
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *output = listed ? PySequence_GetItem(outputs, i) : Py_NewRef(outputs);
    c->outputs[i] = (fr_tensor){0};
    bool ok = output == Py_None || (output && hold_view(c, output, &signature->results[i],
                                                        "an entry of `out`", &c->outputs[i]));
    Py_XDECREF(output);
    if (!ok)
      return false;
  }
  return true;
}

// Takes every result's buffer, even on failure.
static PyObject *list_results(const fr_tensor *results, size_t count) {
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; i < count; i++) {
    if (!list) {
      fr_buffer_release(results[i].buffer);
      continue;
    }
    PyObject *memory = results[i].buffer ? memory_adopt(&results[i]) : Py_NewRef(Py_None);
    if (!memory || PyList_SetItem(list, (Py_ssize_t)i, memory) < 0)
      Py_CLEAR(list);
  }
  return list;
}

// The arguments are in `vector`, or if that is NULL in `tuple`.
static PyObject *run(call *c, PyObject *const *vector, PyObject *tuple, size_t count,
                     PyObject *outputs) {
  for (size_t i = 0; i < count; i++)
    if (!read_argument(c, i, vector ? vector[i] : PyTuple_GetItem(tuple, (Py_ssize_t)i)))
      return NULL;
  if (outputs && !read_outputs(c, outputs))
    return NULL;
  fr_call_options options = {.struct_size = sizeof options,
                             .outputs = outputs ? c->outputs : NULL,
                             .before_long_work = release_gil,
                             .after_long_work = acquire_gil,
                             .context = c,
                             .use_stream = c->stream != NULL,
                             .stream = c->stream ? *c->stream : NULL,
                             .profile = c->profile,
                             .should_stop = was_interrupted};
  const executable_object *executable = c->executable;
  size_t result_count = executable->signature->result_count;
  fr_status status = fr_model_call(executable->model, executable->entry, c->arguments, count,
                                   c->results, result_count, &options);
  for (size_t i = 0; c->stream && !status && i < result_count; i++)
    if (!outputs || c->outputs[i].dtype == FR_DTYPE_NONE)
      fr_tensor_hand_over(&c->results[i], *c->stream);
  return status ? raise_status(status) : list_results(c->results, result_count);
}

static PyObject *call_model(PyObject *self, PyObject *const *vector, PyObject *tuple, size_t count,
                            PyObject *outputs, void *const *stream, struct fr_profile *profile) {
  executable_object *executable = (executable_object *)self;
  if (executable->weights_pending) {
    PyObject *none = PyObject_CallMethod(self, "_bind_pending", NULL);
    if (!none)
      return NULL;
    Py_DECREF(none);
  }
  if (outputs == Py_None)
    outputs = NULL;
  size_t result_count = executable->signature->result_count;
  size_t total = count + (outputs ? 2 : 1) * result_count;
  fr_tensor stack[STACK_TENSORS];
  fr_tensor *tensors = total <= STACK_TENSORS ? stack : PyMem_Calloc(total, sizeof *tensors);
  if (!tensors)
    return PyErr_NoMemory();
  call c = {.executable = executable,
            .arguments = tensors,
            .results = tensors + count,
            .outputs = tensors + count + result_count,
            .stream = stream,
            .profile = profile};
  PyObject *results = run(&c, vector, tuple, count, outputs);
  Py_XDECREF(c.converted);
  if (tensors != stack)
    PyMem_Free(tensors);
  return results;
}

static PyObject *refuse_keywords(void) {
  return raise_error(FR_CODE_ARGUMENT,
                     "a model's inputs are positional; its only keyword is `out`");
}

PyObject *executable_execute(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                             PyObject *keywords) {
  Py_ssize_t keyword_count = keywords ? PyTuple_Size(keywords) : 0;
  if (keyword_count > 1 ||
      (keyword_count && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "out")))
    return refuse_keywords();
  return call_model(self, arguments, NULL, (size_t)count, keyword_count ? arguments[count] : NULL,
                    NULL, NULL);
}

PyObject *executable_call(PyObject *self, PyObject *arguments, PyObject *keywords) {
  PyObject *outputs = keywords ? PyDict_GetItemString(keywords, "out") : NULL;
  if (keywords && PyDict_Size(keywords) != (outputs ? 1 : 0))
    return refuse_keywords();
  return call_model(self, NULL, arguments, (size_t)PyTuple_Size(arguments), outputs, NULL, NULL);
}

PyObject *executable_execute_on(PyObject *self, PyObject *arguments) {
  PyObject *handle, *inputs, *outputs;
  if (!PyArg_ParseTuple(arguments, "OO!O", &handle, &PyTuple_Type, &inputs, &outputs))
    return NULL;
  void *stream = PyLong_AsVoidPtr(handle);
  if (PyErr_Occurred())
    return NULL;
  return call_model(self, NULL, inputs, (size_t)PyTuple_Size(inputs), outputs, &stream, NULL);
}

PyObject *executable_execute_profiled(PyObject *self, PyObject *arguments) {
  PyObject *capsule, *inputs;
  if (!PyArg_ParseTuple(arguments, "OO!", &capsule, &PyTuple_Type, &inputs) || !profile_of(capsule))
    return NULL;
  return call_model(self, NULL, inputs, (size_t)PyTuple_Size(inputs), NULL, NULL,
                    profile_of(capsule));
}
