// ferrule._ir: parsing modules and running passes on them. Importing it loads LLVM.
//
// Each module has a context of its own, which is used only with the GIL held once the module
// exists.
#include "python/ext/ir/ir.h"

#include "ferrule/compiler.h"
#include "ferrule/pass.h"

static const char capsule_name[] = "ferrule._ir.module";

static void destroy_module(MlirModule module) {
  MlirContext context = mlirModuleGetContext(module);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
}

static void release_capsule(PyObject *capsule) {
  destroy_module((MlirModule){PyCapsule_GetPointer(capsule, capsule_name)});
}

// (the owner, the handle of the module's op)
static PyObject *adopt(MlirModule module) {
  PyObject *owner = PyCapsule_New((void *)module.ptr, capsule_name, release_capsule);
  if (owner)
    return Py_BuildValue("(NN)", owner, PyLong_FromVoidPtr(mlirModuleGetOperation(module).ptr));
  destroy_module(module);
  return NULL;
}

static fr_status parse_anew(const char *text, Py_ssize_t size, const char *file, bool verify,
                            MlirModule *out) {
  MlirContext context = fr_context_create();
  fr_status status = (verify ? fr_parse_module
                             : fr_parse_unverified_module)(context, text, (size_t)size, file, out);
  if (status)
    mlirContextDestroy(context);
  return status;
}

static PyObject *parse(PyObject *Py_UNUSED(self), PyObject *arguments) {
  const char *text, *file;
  Py_ssize_t size;
  int verify;
  if (!PyArg_ParseTuple(arguments, "y#yp", &text, &size, &file, &verify))
    return NULL;
  MlirModule module;
  PyThreadState *thread = PyEval_SaveThread();
  fr_status status = parse_anew(text, size, file, verify, &module);
  PyEval_RestoreThread(thread);
  return status ? raise_status(status) : adopt(module);
}

// Takes `failure`, which came from `pass`.
static PyObject *raise_pass_error(fr_status failure, const char *pass) {
  PyObject *ir = PyImport_ImportModule("ferrule.ir");
  PyObject *error =
      ir ? PyObject_CallMethod(ir, "PassError", "Ns", decode_text(fr_status_message(failure)), pass)
         : NULL;
  if (error)
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  Py_XDECREF(ir);
  fr_status_destroy(failure);
  return NULL;
}

static PyObject *run(PyObject *Py_UNUSED(self), PyObject *arguments) {
  const char *bytecode, *passes, *failed_pass = NULL;
  Py_ssize_t size;
  int verify_each;
  if (!PyArg_ParseTuple(arguments, "y#sp", &bytecode, &size, &passes, &verify_each))
    return NULL;
  MlirModule module = {0};
  PyThreadState *thread = PyEval_SaveThread();
  fr_status status = parse_anew(bytecode, size, "<module>", true, &module);
  if (!status)
    status = fr_run_passes(mlirModuleGetOperation(module), passes, verify_each, &failed_pass);
  PyEval_RestoreThread(thread);
  if (!status)
    return adopt(module);
  PyObject *none = failed_pass ? raise_pass_error(status, failed_pass) : raise_status(status);
  if (module.ptr)
    destroy_module(module);
  return none;
}

static PyObject *verify(PyObject *Py_UNUSED(self), PyObject *handle) {
  MlirOperation op;
  if (!to_handle(handle, &op))
    return NULL;
  fr_status status = fr_verify(op);
  if (!status)
    Py_RETURN_NONE;
  fr_status recoded = fr_status_create(FR_CODE_FORMAT, "%s", fr_status_message(status));
  fr_status_destroy(status);
  return raise_status(recoded);
}

static void write_bytecode(const void *op, MlirStringCallback append, void *data) {
  mlirOperationWriteBytecode(*(const MlirOperation *)op, append, data);
}

static PyObject *to_bytecode(PyObject *Py_UNUSED(self), PyObject *handle) {
  MlirOperation op;
  return to_handle(handle, &op) ? collect_bytes(write_bytecode, &op) : NULL;
}

static PyMethodDef functions[] = {
    {"parse", parse, METH_VARARGS, NULL},
    {"run", run, METH_VARARGS, NULL},
    {"verify", verify, METH_O, NULL},
    {"to_bytecode", to_bytecode, METH_O, NULL},
    {"print_op", print_op, METH_VARARGS, NULL},
    {"describe_op", describe_op, METH_O, NULL},
    {"describe_attributes", describe_attributes, METH_O, NULL},
    {"describe_block", describe_block, METH_O, NULL},
    {"describe_value", describe_value, METH_O, NULL},
    {"name_value", name_value, METH_O, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ferrule._ir", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__ir(void) {
  return succeeded(fr_initialize()) ? PyModule_Create(&definition) : NULL;
}
