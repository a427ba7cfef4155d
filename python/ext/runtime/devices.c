// GPUs, by index. Python names the host -1.
#include "python/ext/runtime/runtime.h"

fr_device_ref device_at(int index) {
  return index < 0 ? (fr_device_ref){0} : (fr_device_ref){FR_DEVICE_GPU, index};
}

PyObject *devices_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  int32_t count;
  return succeeded(WITHOUT_GIL(fr_gpu_count(&count))) ? PyLong_FromLong(count) : NULL;
}

PyObject *devices_describe(PyObject *Py_UNUSED(module), PyObject *arguments) {
  int index;
  const fr_gpu_info *gpu;
  if (!PyArg_ParseTuple(arguments, "i", &index) ||
      !succeeded(WITHOUT_GIL(fr_gpu_describe(index, &gpu))))
    return NULL;
  return Py_BuildValue("(NssKsN)", decode_text(gpu->name), gpu->architecture, gpu->uuid,
                       (unsigned long long)gpu->memory_bytes, gpu->api,
                       PyBool_FromLong(gpu->is_simulated));
}

PyObject *devices_synchronize(PyObject *Py_UNUSED(module), PyObject *arguments) {
  int index;
  if (!PyArg_ParseTuple(arguments, "i", &index))
    return NULL;
  return none_or_raise(WITHOUT_GIL(fr_device_synchronize(device_at(index))));
}
