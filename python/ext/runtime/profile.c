// Profiles, which Python holds as capsules.
#include "ferrule/profile.h"
#include "python/ext/runtime/runtime.h"

static const char capsule_name[] = "ferrule.profile";

fr_profile *profile_of(PyObject *capsule) { return PyCapsule_GetPointer(capsule, capsule_name); }

static void destroy(PyObject *capsule) { fr_profile_destroy(profile_of(capsule)); }

PyObject *profile_create(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  fr_profile *profile;
  fr_status status = fr_profile_create(&profile);
  if (status)
    return raise_status(status);
  PyObject *capsule = PyCapsule_New(profile, capsule_name, destroy);
  if (!capsule)
    fr_profile_destroy(profile);
  return capsule;
}

PyObject *profile_kernel(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  Py_ssize_t index;
  if (!PyArg_ParseTuple(arguments, "On", &capsule, &index) || !profile_of(capsule))
    return NULL;
  const fr_kernel_totals *row = fr_profile_kernel(profile_of(capsule), (size_t)index);
  if (!row)
    Py_RETURN_NONE;
  return Py_BuildValue("(NNLLddd)", PyUnicode_DecodeFSDefault(row->kernel),
                       PyUnicode_DecodeFSDefault(row->file), (long long)row->line,
                       (long long)row->launches, row->seconds, row->operations, row->bytes);
}

PyObject *profile_table(PyObject *module, PyObject *capsule) {
  (void)module;
  char *text;
  if (!profile_of(capsule))
    return NULL;
  fr_status status = fr_profile_table(profile_of(capsule), &text);
  if (status)
    return raise_status(status);
  PyObject *table = PyUnicode_DecodeFSDefault(text);
  free(text);
  return table;
}

PyObject *profile_save_trace(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  const char *path;
  if (!PyArg_ParseTuple(arguments, "Oy", &capsule, &path) || !profile_of(capsule))
    return NULL;
  fr_status status = fr_profile_save_trace(profile_of(capsule), path);
  return status ? raise_status(status) : Py_NewRef(Py_None);
}
