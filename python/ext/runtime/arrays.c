// NumPy arrays in and out, through NumPy's C API: the buffer protocol is slower, has no bfloat16,
// and is not in the stable ABI of CPython 3.10.
#include "python/ext/runtime/runtime.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

static PyArray_Descr *descriptors[FR_FLOAT64 + 1];
static fr_dtype builtin_dtypes[NPY_NTYPES_LEGACY];

// Borrowed. ml_dtypes is slow to import, so that waits until bfloat16 is needed.
static PyArray_Descr *descriptor_of(fr_dtype dtype) {
  if (descriptors[dtype])
    return descriptors[dtype];
  if (dtype == FR_BFLOAT16) {
    PyObject *module = PyImport_ImportModule("ml_dtypes");
    if (!module)
      return NULL;
    Py_DECREF(module);
  }
  PyObject *name = PyUnicode_FromString(fr_dtype_name(dtype));
  if (name)
    PyArray_DescrConverter(name, &descriptors[dtype]);
  Py_XDECREF(name);
  return descriptors[dtype];
}

bool arrays_initialize(void) {
  if (PyArray_ImportNumPyAPI() < 0)
    return false;
  for (fr_dtype dtype = FR_BOOL; dtype <= FR_FLOAT64; dtype++) {
    if (dtype == FR_BFLOAT16)
      continue;
    const PyArray_Descr *descriptor = descriptor_of(dtype);
    if (!descriptor)
      return false;
    // `long` and `long long` have a number each.
    for (int number = 0; number < NPY_NTYPES_LEGACY; number++)
      if (PyArray_EquivTypenums(number, descriptor->type_num))
        builtin_dtypes[number] = dtype;
  }
  return true;
}

static fr_dtype dtype_of(PyArrayObject *array) {
  int number = PyArray_TYPE(array);
  if (number >= 0 && number < NPY_NTYPES_LEGACY)
    return builtin_dtypes[number];
  const PyArray_Descr *bfloat16 = descriptors[FR_BFLOAT16];
  return bfloat16 && number == bfloat16->type_num ? FR_BFLOAT16 : FR_DTYPE_NONE;
}

bool array_borrow(PyObject *object, fr_tensor *out) {
  if (!PyArray_Check(object))
    return false;
  PyArrayObject *array = (PyArrayObject *)object;
  int rank = PyArray_NDIM(array);
  out->dtype = dtype_of(array);
  if (!out->dtype || rank > FR_MAX_RANK || PyArray_ISBYTESWAPPED(array))
    return false;
  out->data = PyArray_DATA(array);
  out->buffer = NULL;
  out->device = (fr_device_ref){0};
  out->rank = rank;
  out->read_only = !PyArray_ISWRITEABLE(array);
  out->strided = !PyArray_IS_C_CONTIGUOUS(array);
  for (int axis = 0; axis < rank; axis++) {
    out->sizes[axis] = PyArray_DIM(array, axis);
    out->strides[axis] = PyArray_STRIDE(array, axis);
  }
  return true;
}

bool array_check(PyObject *object) {
  return PyArray_Check(object) || PyArray_IsScalar(object, Generic);
}

static void release_array(void *array) {
  // The last reference may go on any thread, and after the interpreter has.
  if (!Py_IsInitialized())
    return;
  PyGILState_STATE state = PyGILState_Ensure();
  Py_DECREF((PyObject *)array);
  PyGILState_Release(state);
}

static bool describe(PyArrayObject *array, const char *what, fr_tensor *out) {
  if (PyArray_TYPE(array) >= NPY_USERDEF && !descriptor_of(FR_BFLOAT16))
    return false;
  if (array_borrow((PyObject *)array, out))
    return true;
  if (PyArray_NDIM(array) > FR_MAX_RANK)
    raise_error(FR_CODE_SHAPE, "%s has rank %d; the limit is %d", what, PyArray_NDIM(array),
                FR_MAX_RANK);
  else
    raise_error(FR_CODE_DTYPE, "%s has dtype %S, which Ferrule does not support", what,
                (PyObject *)PyArray_DESCR(array));
  return false;
}

PyObject *array_import(PyObject *object, const char *what) {
  PyObject *array = PyArray_CheckFromAny(object, NULL, 0, 0, NPY_ARRAY_NOTSWAPPED, NULL);
  if (!array)
    return NULL;
  fr_tensor tensor = {0};
  if (!describe((PyArrayObject *)array, what, &tensor) ||
      !succeeded(fr_buffer_wrap(tensor.device, tensor.data,
                                (size_t)PyArray_NBYTES((PyArrayObject *)array), release_array,
                                array, &tensor.buffer))) {
    Py_DECREF(array);
    return NULL;
  }
  // A write to a copy would be lost.
  tensor.read_only |= array != object;
  return memory_adopt(&tensor);
}

PyObject *array_from_number(PyObject *number, fr_dtype dtype, const char *what) {
  unsigned holders = PyBool_Check(number)   ? FR_KIND_ANY
                     : PyLong_Check(number) ? FR_KIND_NUMBER
                                            : FR_KIND_FLOAT;
  PyArray_Descr *descriptor = descriptor_of(dtype);
  fr_tensor tensor;
  if (!descriptor || !succeeded(fr_tensor_create((fr_device_ref){0}, dtype, 0, NULL, &tensor)))
    return NULL;
  tensor.read_only = true;
  if (fr_dtype_is(dtype, holders) && PyArray_Pack(descriptor, tensor.data, number) == 0)
    return memory_adopt(&tensor);
  fr_buffer_release(tensor.buffer);
  return raise_error(FR_CODE_DTYPE, "%s is %s, which cannot hold %R", what, fr_dtype_name(dtype),
                     number);
}

PyObject *array_export(PyObject *memory) {
  const fr_tensor *tensor = memory_tensor(memory);
  PyArray_Descr *descriptor = descriptor_of(tensor->dtype);
  if (!descriptor)
    return NULL;
  Py_INCREF((PyObject *)descriptor);
  PyObject *array = PyArray_NewFromDescr(&PyArray_Type, descriptor, tensor->rank, tensor->sizes,
                                         tensor->strided ? tensor->strides : NULL, tensor->data,
                                         tensor->read_only ? 0 : NPY_ARRAY_WRITEABLE, NULL);
  if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(memory)) < 0)
    Py_CLEAR(array);
  return array;
}
