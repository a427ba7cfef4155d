// fr_compile as a job.
#include "python/ext/compiler/compiler.h"

typedef struct compilation {
  compile_request request;
  bool is_done;
  void *bytes;
  size_t size;
} compilation;

static fr_status work(void *state, bool (*should_stop)(void *), void *context) {
  compilation *own = state;
  fr_compile_options options = own->request.options;
  options.should_stop = should_stop;
  options.context = context;
  fr_status status = fr_compile(own->request.module, &options, &own->bytes, &own->size);
  own->request.done(&own->request);
  own->is_done = true;
  return status;
}

static PyObject *result(void *state) {
  compilation *own = state;
  return PyBytes_FromStringAndSize(own->bytes, (Py_ssize_t)own->size);
}

static void destroy(void *state) {
  compilation *own = state;
  if (!own->is_done)
    own->request.done(&own->request);
  free(own->bytes);
  free(own);
}

PyObject *compile_interruptibly(compile_request request) {
  compilation *own = calloc(1, sizeof *own);
  if (!own) {
    request.done(&request);
    Py_DECREF(request.owners);
    return PyErr_NoMemory();
  }
  own->request = request;
  return run_interruptibly((job_request){own, request.owners, work, result, destroy});
}
