// DLPack in and out, in both its versioned (1.x) and its older form.
#include "python/ext/runtime/runtime.h"

enum {
  DL_CPU = 1,
  DL_CUDA = 2,
  DL_CUDA_HOST = 3,
  DL_ROCM = 10,
  DL_ROCM_HOST = 11,
  DL_MANAGED = 13
};
enum { DL_NO_STREAM = -1, DL_READ_ONLY = 1, DL_MAJOR = 1 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_BOOL = 6 };

// The layouts are DLPack's.
typedef struct dl_tensor {
  void *data;
  int32_t device_type, device_id;
  int32_t rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *sizes;
  int64_t *strides; // in elements; NULL means dense
  uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
  dl_tensor tensor;
  void *context;
  void (*deleter)(struct dl_legacy *self);
} dl_legacy;

typedef struct dl_versioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(struct dl_versioned *self);
  uint64_t flags;
  dl_tensor tensor;
} dl_versioned;

static const char legacy_name[] = "dltensor";
static const char versioned_name[] = "dltensor_versioned";

static uint8_t type_code(fr_dtype dtype) {
  if (dtype == FR_BOOL)
    return DL_BOOL;
  if (dtype == FR_BFLOAT16)
    return DL_BFLOAT;
  if (fr_dtype_is(dtype, FR_KIND_FLOAT))
    return DL_FLOAT;
  return fr_dtype_is(dtype, FR_KIND_SIGNED) ? DL_INT : DL_UINT;
}

static int32_t device_type(const fr_gpu_info *gpu) {
  return strcmp(gpu->api, "HIP") == 0 ? DL_ROCM : DL_CUDA;
}

static fr_status find_device(int32_t type, int32_t id, const char *what, fr_device_ref *out) {
  *out = (fr_device_ref){0};
  if (type == DL_CPU || type == DL_CUDA_HOST || type == DL_ROCM_HOST)
    return FR_OK;
  int32_t count = 0;
  if (type == DL_CUDA || type == DL_ROCM || type == DL_MANAGED)
    FR_TRY(fr_gpu_count(&count));
  for (out->kind = FR_DEVICE_GPU; out->index < count; out->index++) {
    const fr_gpu_info *gpu;
    FR_TRY(fr_gpu_describe(out->index, &gpu));
    if (gpu->ordinal == id && device_type(gpu) == (type == DL_MANAGED ? DL_CUDA : type))
      return FR_OK;
  }
  return fr_status_create(FR_CODE_DEVICE,
                          "%s is on DLPack device type %d, number %d, which is neither the CPU nor "
                          "a GPU that Ferrule can use; see ferrule-query",
                          what, type, id);
}

static fr_status name_device(fr_device_ref device, dl_tensor *out) {
  const fr_gpu_info *gpu = NULL;
  if (device.kind == FR_DEVICE_GPU)
    FR_TRY(fr_gpu_describe(device.index, &gpu));
  out->device_type = gpu ? device_type(gpu) : DL_CPU;
  out->device_id = gpu ? gpu->ordinal : 0;
  return FR_OK;
}

PyObject *dlpack_device(PyObject *memory, PyObject *Py_UNUSED(unused)) {
  dl_tensor view = {0};
  return succeeded(name_device(memory_tensor(memory)->device, &view))
             ? Py_BuildValue("(ii)", view.device_type, view.device_id)
             : NULL;
}

// A producer's deleter may touch Python objects, which is fatal once the interpreter has gone.
static void delete_legacy(void *pointer) {
  dl_legacy *managed = pointer;
  if (managed->deleter && Py_IsInitialized())
    managed->deleter(managed);
}

static void delete_versioned(void *pointer) {
  dl_versioned *managed = pointer;
  if (managed->deleter && Py_IsInitialized())
    managed->deleter(managed);
}

static fr_status describe(const dl_tensor *source, const char *what, fr_tensor *out,
                          size_t *bytes) {
  FR_TRY(find_device(source->device_type, source->device_id, what, &out->device));
  if (source->rank < 0 || source->rank > FR_MAX_RANK)
    return fr_status_create(FR_CODE_SHAPE, "%s has rank %d; the limit is %d", what, source->rank,
                            FR_MAX_RANK);
  for (fr_dtype dtype = FR_BOOL; dtype <= FR_FLOAT64; dtype++)
    if (type_code(dtype) == source->code && fr_dtype_size(dtype) * 8 == source->bits)
      out->dtype = dtype;
  if (!out->dtype || source->lanes != 1)
    return fr_status_create(FR_CODE_DTYPE,
                            "%s has a DLPack type that Ferrule does not support (code %u, %u bits, "
                            "%u lanes)",
                            what, source->code, source->bits, source->lanes);
  out->data = source->data ? (char *)source->data + source->byte_offset : NULL;
  out->rank = source->rank;
  size_t element = fr_dtype_size(out->dtype);
  *bytes = element;
  for (int32_t axis = source->rank - 1; axis >= 0; axis--) {
    out->sizes[axis] = source->sizes[axis];
    out->strides[axis] =
        (int64_t)(source->strides ? (size_t)source->strides[axis] * element : *bytes);
    out->strided |= out->sizes[axis] > 1 && out->strides[axis] != (int64_t)*bytes;
    *bytes *= (size_t)out->sizes[axis];
  }
  return FR_OK;
}

static PyObject *consume(PyObject *capsule, const char *what, import_mode mode) {
  bool versioned = PyCapsule_IsValid(capsule, versioned_name);
  void *managed = PyCapsule_GetPointer(capsule, versioned ? versioned_name : legacy_name);
  if (!managed)
    return raise_error(FR_CODE_ARGUMENT, "%s gave no unused DLPack capsule", what);
  const dl_versioned *modern = managed;
  if (versioned && modern->major != DL_MAJOR)
    return raise_error(FR_CODE_UNSUPPORTED, "%s uses DLPack %u; Ferrule knows version %d", what,
                       modern->major, DL_MAJOR);

  fr_tensor tensor = {.read_only = versioned && (modern->flags & DL_READ_ONLY)};
  size_t bytes = 0;
  const dl_tensor *source = versioned ? &modern->tensor : &((dl_legacy *)managed)->tensor;
  // A buffer of the host's is given back at once, without regard to the runtime's stream.
  if (!succeeded(describe(source, what, &tensor, &bytes)) ||
      !succeeded(fr_buffer_wrap(mode == IMPORT_FOR_CALL ? (fr_device_ref){0} : tensor.device,
                                tensor.data, bytes, versioned ? delete_versioned : delete_legacy,
                                managed, &tensor.buffer)))
    return NULL;
  PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor");
  return memory_adopt(&tensor);
}

// Adds the keyword `stream` if the producer is on a GPU.
static bool choose_stream(PyObject *producer, const char *what, import_mode mode,
                          PyObject *keywords) {
  if (mode == IMPORT_FOR_HOST || !PyObject_HasAttrString(producer, "__dlpack_device__"))
    return true;
  PyObject *pair = PyObject_CallMethod(producer, "__dlpack_device__", NULL);
  int type, id;
  bool ok = pair && PyArg_Parse(pair, "(ii)", &type, &id);
  Py_XDECREF(pair);
  fr_device_ref device;
  if (!ok || !succeeded(find_device(type, id, what, &device)))
    return false;
  if (device.kind == FR_DEVICE_CPU)
    return true;
  void *own = NULL;
  if (mode == IMPORT_ORDERED && !succeeded(fr_gpu_stream(device.index, &own)))
    return false;
  PyObject *stream = own ? PyLong_FromVoidPtr(own) : PyLong_FromLong(DL_NO_STREAM);
  ok = stream && PyDict_SetItemString(keywords, "stream", stream) == 0;
  Py_XDECREF(stream);
  return ok;
}

static PyObject *request_capsule(PyObject *method, PyObject *keywords) {
  PyObject *none = PyTuple_New(0);
  PyObject *capsule = none ? PyObject_Call(method, none, keywords) : NULL;
  if (!capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
    // A producer from before DLPack 1.0 does not know the keyword.
    PyErr_Clear();
    if (PyDict_DelItemString(keywords, "max_version") == 0)
      capsule = PyObject_Call(method, none, keywords);
  }
  Py_XDECREF(none);
  return capsule;
}

PyObject *dlpack_import(PyObject *producer, const char *what, import_mode mode) {
  if (PyCapsule_CheckExact(producer))
    return consume(producer, what, mode);
  PyObject *method = PyObject_GetAttrString(producer, "__dlpack__");
  PyObject *keywords = method ? Py_BuildValue("{s(ii)}", "max_version", DL_MAJOR, 0) : NULL;
  PyObject *capsule = keywords && choose_stream(producer, what, mode, keywords)
                          ? request_capsule(method, keywords)
                          : NULL;
  PyObject *memory = capsule ? consume(capsule, what, mode) : NULL;
  Py_XDECREF(capsule);
  Py_XDECREF(keywords);
  Py_XDECREF(method);
  return memory;
}

// Holds no Python object, so that a consumer may delete it at any time and on any thread.
typedef struct exported_tensor {
  dl_legacy legacy;
  dl_versioned versioned;
  fr_buffer *buffer;
  int64_t sizes[FR_MAX_RANK];
  int64_t strides[FR_MAX_RANK];
} exported_tensor;

static void exported_destroy(exported_tensor *exported) {
  fr_buffer_release(exported->buffer);
  free(exported);
}

static void exported_legacy_destroy(dl_legacy *self) { exported_destroy(self->context); }
static void exported_versioned_destroy(dl_versioned *self) { exported_destroy(self->context); }

// A consumer renames the capsule when it takes the tensor.
static void capsule_destroy(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, versioned_name))
    exported_versioned_destroy(PyCapsule_GetPointer(capsule, versioned_name));
  else if (PyCapsule_IsValid(capsule, legacy_name))
    exported_legacy_destroy(PyCapsule_GetPointer(capsule, legacy_name));
}

static bool strides_in_elements(const fr_tensor *tensor, int64_t *strides) {
  int64_t element = (int64_t)fr_dtype_size(tensor->dtype);
  tensor_strides(tensor, strides);
  for (int32_t axis = 0; axis < tensor->rank; axis++) {
    if (tensor->sizes[axis] > 1 && strides[axis] % element)
      return false;
    strides[axis] /= element;
  }
  return true;
}

PyObject *dlpack_export(PyObject *memory, PyObject *versioned_flag) {
  const fr_tensor *tensor = memory_tensor(memory);
  bool versioned = versioned_flag == Py_True;
  if (tensor->read_only && !versioned)
    return PyErr_Format(PyExc_BufferError,
                        "DLPack before 1.0 cannot mark a buffer as read-only: export a copy()");
  dl_tensor view = {.data = tensor->data,
                    .rank = tensor->rank,
                    .code = type_code(tensor->dtype),
                    .bits = (uint8_t)(fr_dtype_size(tensor->dtype) * 8),
                    .lanes = 1};
  if (!succeeded(name_device(tensor->device, &view)))
    return NULL;
  exported_tensor *exported = malloc(sizeof *exported);
  if (!exported)
    return PyErr_NoMemory();
  if (!strides_in_elements(tensor, exported->strides)) {
    free(exported);
    return PyErr_Format(PyExc_BufferError,
                        "DLPack needs strides that are whole elements: export a copy()");
  }
  memcpy(exported->sizes, tensor->sizes, sizeof exported->sizes);
  exported->buffer = fr_buffer_retain(tensor->buffer);
  view.sizes = exported->sizes;
  view.strides = exported->strides;
  exported->legacy = (dl_legacy){view, exported, exported_legacy_destroy};
  exported->versioned = (dl_versioned){.major = DL_MAJOR,
                                       .context = exported,
                                       .deleter = exported_versioned_destroy,
                                       .flags = tensor->read_only ? DL_READ_ONLY : 0,
                                       .tensor = view};
  PyObject *capsule = versioned
                          ? PyCapsule_New(&exported->versioned, versioned_name, capsule_destroy)
                          : PyCapsule_New(&exported->legacy, legacy_name, capsule_destroy);
  if (!capsule)
    exported_destroy(exported);
  return capsule;
}
