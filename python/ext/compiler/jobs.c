// Parsing and compiling on a thread of its own, so that Ctrl-C need not wait for a pass or for
// LLVM.
//
// An interrupted job is left behind. A compilation then ends before its next pass.
#include "python/ext/compiler/compiler.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { STACK_BYTES = 16 << 20, MICROSECONDS_BETWEEN_CHECKS = 50000, CHECKS_FOR_A_FORK = 10 };

typedef struct job {
  job_request request;
  PyThread_type_lock running;
  atomic_bool interrupted;
  fr_status status;
  struct job *next;
} job;

static job *left_behind; // guarded by the GIL
static atomic_int running_jobs;
static atomic_bool exiting;
static atomic_int forking_threads;
static int checks_left; // guarded by the GIL
static _Thread_local bool is_forking;

static bool should_stop(void *pointer) { return ((job *)pointer)->interrupted || exiting; }

static void *work(void *pointer) {
  job *own = pointer;
  own->status = own->request.work(own->request.state, should_stop, own);
  running_jobs--;
  PyThread_release_lock(own->running);
  return NULL;
}

static void wait_for_jobs(void) {
  while (running_jobs)
    usleep(MICROSECONDS_BETWEEN_CHECKS);
}

// LLVM's destructors must not run under a job.
static void wait_at_exit(void) {
  exiting = true;
  wait_for_jobs();
}

// The latest handler runs first, and LLVM registers some destructors only as it compiles.
static void wait_first_at_exit(void) { (void)atexit(wait_at_exit); }

static bool start(job *own) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  bool started = pthread_create(&thread, &attributes, work, own) == 0;
  pthread_attr_destroy(&attributes);
  return started;
}

static void destroy(job *own) {
  Py_DECREF(own->request.owners);
  PyThread_free_lock(own->running);
  fr_status_destroy(own->status);
  own->request.destroy(own->request.state);
  free(own);
}

static void destroy_those_that_ended(void) {
  job *all = left_behind;
  left_behind = NULL;
  for (job *each = all, *next; each; each = next) {
    next = each->next;
    if (PyThread_acquire_lock(each->running, NOWAIT_LOCK)) {
      destroy(each);
    } else {
      each->next = left_behind;
      left_behind = each;
    }
  }
}

// A child has no thread to finish a job, so the job's graph, and whatever of LLVM's it has locked,
// would stay locked there.
static PyObject *before_fork(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused)) {
  forking_threads += !is_forking;
  is_forking = true;
  checks_left = CHECKS_FOR_A_FORK;
  PyThreadState *thread = PyEval_SaveThread();
  wait_for_jobs();
  PyEval_RestoreThread(thread);
  Py_RETURN_NONE;
}

static void resume_in_parent(void) {
  forking_threads -= is_forking;
  is_forking = false;
}

static void resume_in_child(void) {
  left_behind = NULL;
  running_jobs = forking_threads = 0;
  is_forking = false;
}

// Not for ever, since another library's hook may be waiting for a lock that this thread holds.
void wait_for_forks(void) {
  while (forking_threads && !is_forking && checks_left > 0) {
    checks_left -= !running_jobs;
    PyThreadState *thread = PyEval_SaveThread();
    usleep(MICROSECONDS_BETWEEN_CHECKS);
    PyEval_RestoreThread(thread);
  }
}

bool watch_for_exit_and_fork(void) {
  pthread_atfork(NULL, resume_in_parent, resume_in_child);
  (void)atexit(wait_at_exit);
  Py_AtExit(wait_first_at_exit);
  // Python's hooks run before those of C, which take locks that a job may need.
  static PyMethodDef hook = {"before_fork", before_fork, METH_NOARGS, NULL};
  PyObject *os = PyImport_ImportModule("os");
  PyObject *add = os ? PyObject_GetAttrString(os, "register_at_fork") : NULL;
  PyObject *named = add ? Py_BuildValue("{sN}", "before", PyCFunction_New(&hook, NULL)) : NULL;
  PyObject *empty = named ? PyTuple_New(0) : NULL;
  PyObject *added = empty ? PyObject_Call(add, empty, named) : NULL;
  PyObject *all[] = {os, add, named, empty, added};
  for (size_t i = 0; i < sizeof all / sizeof *all; i++)
    Py_XDECREF(all[i]);
  return added != NULL;
}

bool wait_for_lock(PyThread_type_lock lock) {
  for (;;) {
    PyThreadState *thread = PyEval_SaveThread();
    PyLockStatus status = PyThread_acquire_lock_timed(lock, MICROSECONDS_BETWEEN_CHECKS, 0);
    if (status == PY_LOCK_ACQUIRED)
      PyThread_release_lock(lock); // before the GIL is taken, whose holder may want it
    PyEval_RestoreThread(thread);
    if (status == PY_LOCK_ACQUIRED)
      return true;
    if (PyErr_CheckSignals() < 0)
      return false;
  }
}

// False if a signal handler raised an exception first.
static bool run(job *own) {
  running_jobs++;
  PyThread_acquire_lock(own->running, WAIT_LOCK);
  if (!start(own)) {
    PyThreadState *thread = PyEval_SaveThread();
    work(own);
    PyEval_RestoreThread(thread);
  }
  return wait_for_lock(own->running);
}

PyObject *run_interruptibly(job_request request) {
  job *own = calloc(1, sizeof *own);
  if (own)
    own->running = PyThread_allocate_lock();
  if (!own || !own->running) {
    request.destroy(request.state);
    Py_DECREF(request.owners);
    free(own);
    return PyErr_NoMemory();
  }
  own->request = request;
  if (!run(own)) {
    own->interrupted = true;
    own->next = left_behind;
    left_behind = own;
    return NULL;
  }
  destroy_those_that_ended();
  PyObject *result = own->status ? raise_status(own->status) : request.result(request.state);
  own->status = FR_OK;
  destroy(own);
  return result;
}
