// Loads compiled models and runs them. Part of libferrule-rt, which needs only libc.
//
// Any thread may call any function, and threads may share models and buffers.
#ifndef FERRULE_RUNTIME_H
#define FERRULE_RUNTIME_H

#include "ferrule/dtype.h"
#include "ferrule/status.h"

FR_BEGIN_DECLS

// GPUs
//
// The first of these functions to be called loads the drivers. Work on a GPU is queued on a stream
// that all threads share, and that keeps in order with the vendor's default stream. A stream is a
// CUstream or a hipStream_t.

typedef struct fr_gpu_info {
  const char *name;
  const char *architecture; // the compiler's target for it: "sm_86", "gfx942"
  const char *uuid;         // "" if the driver has none
  uint64_t memory_bytes;
  const char *api;            // "CUDA" or "HIP"
  const char *driver_version; // of that API: "13.0"
  int32_t ordinal;            // its number in that API, and in DLPack
  bool is_simulated;
} fr_gpu_info;

// The GPUs that Ferrule can use; none without a driver. Fails if FERRULE_SIM or FERRULE_SYNC is
// bad.
FR_API fr_status fr_gpu_count(int32_t *count);
// *out lives as long as the process. If there is no such GPU, the error says why.
FR_API fr_status fr_gpu_describe(int32_t index, const fr_gpu_info **out);
FR_API fr_status fr_gpu_stream(int32_t index, void **stream);
// Waits for the work that has been queued on the device.
FR_API fr_status fr_device_synchronize(fr_device_ref device);

// Buffers

// Reference-counted memory. A buffer may outlive every other object.
typedef struct fr_buffer fr_buffer;

// Uninitialised, and aligned to 64 bytes. The caller releases *out.
FR_API fr_status fr_buffer_create(fr_device_ref device, size_t bytes, fr_buffer **out);
// Borrows `data`. When the last reference goes, on whichever thread, `release(context)` is called
// with no lock held; `release` may be NULL. On failure it is not called. On a GPU that is still
// busy it is called later, at the latest by fr_device_synchronize.
FR_API fr_status fr_buffer_wrap(fr_device_ref device, void *data, size_t bytes,
                                void (*release)(void *context), void *context, fr_buffer **out);
// Both accept NULL. fr_buffer_retain returns its argument.
FR_API fr_buffer *fr_buffer_retain(fr_buffer *buffer);
FR_API void fr_buffer_release(fr_buffer *buffer);
FR_API void *fr_buffer_data(const fr_buffer *buffer);
FR_API size_t fr_buffer_size(const fr_buffer *buffer);

// Tensors

// A view of memory. Fields left zero mean dense, row-major, writable and on the CPU:
//   fr_tensor x = {.data = values, .dtype = FR_FLOAT32, .rank = 2, .sizes = {5, 10}};
typedef struct fr_tensor {
  void *data;        // element (0, ..., 0), at any alignment
  fr_buffer *buffer; // what keeps `data` alive, or NULL if the caller does
  fr_device_ref device;
  fr_dtype dtype;
  int32_t rank;
  bool read_only;
  bool strided;                 // whether `strides` is to be read
  int64_t sizes[FR_MAX_RANK];   // only the first `rank` are read
  int64_t strides[FR_MAX_RANK]; // in bytes; may be zero or negative
} fr_tensor;

// Dense and uninitialised. The caller releases out->buffer.
FR_API fr_status fr_tensor_create(fr_device_ref device, fr_dtype dtype, int32_t rank,
                                  const int64_t *sizes, fr_tensor *out);
// The two have equal dtypes and sizes and any strides, and may overlap or be on different devices.
// On a GPU the copy is queued, but it is done with host memory on return.
FR_API fr_status fr_tensor_copy(const fr_tensor *destination, const fr_tensor *source);
// Makes another stream of the tensor's GPU wait for the work queued so far, and keeps its buffer's
// memory from being reused while that stream may still use it. Does nothing on the CPU.
FR_API fr_status fr_tensor_lend(const fr_tensor *tensor, void *stream);

// Weight files

// A memory-mapped safetensors file, which must not be modified while anything read from it lives.
typedef struct fr_safetensors fr_safetensors;

// `path` may be an index of shards, or a folder. The caller closes *out, which is NULL on failure.
FR_API fr_status fr_safetensors_open(const char *path, fr_safetensors **out);
// Tensors that were read stay valid. Accepts NULL.
FR_API void fr_safetensors_close(fr_safetensors *file);
FR_API size_t fr_safetensors_count(const fr_safetensors *file);
// Lives until the file is closed. NULL for an index out of range.
FR_API const char *fr_safetensors_name(const fr_safetensors *file, size_t index);
// Dense, aligned and read-only: a view of the file or, where that would be misaligned, a copy.
// The caller releases out->buffer.
FR_API fr_status fr_safetensors_read(const fr_safetensors *file, size_t index, fr_tensor *out);

// Signatures

typedef enum fr_dimension_kind {
  FR_DIMENSION_CONSTANT = 0,
  FR_DIMENSION_SYMBOL,     // equal wherever one entry point uses the same name
  FR_DIMENSION_EXPRESSION, // computed or checked by the compiled code
} fr_dimension_kind;

typedef struct fr_dimension {
  fr_dimension_kind kind;
  int64_t size;     // of a constant
  const char *text; // a symbol's name or an expression's text
} fr_dimension;

// What a model declares about an argument, a result or a weight.
typedef struct fr_tensor_spec {
  const char *name; // "" for a result without one
  fr_dtype dtype;
  fr_device_ref device;
  bool is_mutable; // an argument that the call updates in place
  int32_t rank;
  const fr_dimension *dimensions;
} fr_tensor_spec;

// Mutable arguments are not among the results.
typedef struct fr_signature {
  const char *name;
  const fr_tensor_spec *arguments;
  size_t argument_count;
  const fr_tensor_spec *results;
  size_t result_count;
} fr_signature;

// Models

typedef struct fr_model fr_model;

typedef enum fr_load_flag {
  // Leaves embedded weights unread at load, so damage to them goes unnoticed.
  FR_LOAD_SKIP_WEIGHT_CHECKSUM = 1,
} fr_load_flag;

// An artifact holds native code: trust it as you would a program. `flags` is a union of
// fr_load_flag. The caller destroys *out, which is NULL on failure.
FR_API fr_status fr_model_load_file(const char *path, unsigned flags, fr_model **out);
// Copies `bytes`.
FR_API fr_status fr_model_load_memory(const void *bytes, size_t size, unsigned flags,
                                      fr_model **out);
// A model loads even where its GPUs are missing or cannot run its code, so that it can be inspected
// and saved. This gives the error that its calls would.
FR_API fr_status fr_model_check_devices(const fr_model *model);
// No call may be using the model. Accepts NULL.
FR_API void fr_model_destroy(fr_model *model);
// Writes the artifact with the weights that are bound now. `path` is replaced atomically.
FR_API fr_status fr_model_save(fr_model *model, const char *path);

// What these return lives as long as the model. An index out of range gives NULL.
FR_API size_t fr_model_entry_count(const fr_model *model);
FR_API const fr_signature *fr_model_signature(const fr_model *model, size_t entry);
FR_API size_t fr_model_weight_count(const fr_model *model);
FR_API const fr_tensor_spec *fr_model_weight_spec(const fr_model *model, size_t weight);
// For each kernel, its index width and the reason.
FR_API const char *fr_model_width_report(const fr_model *model);
// A NULL name finds the only entry point, or else the one called "main".
FR_API fr_status fr_model_find_entry(const fr_model *model, const char *name, size_t *entry);

// Dense, aligned memory is used where it lies and must not change while it is bound (bind it
// again after a change); the model retains value->buffer. Other memory is copied, as is that of
// another device. Calls that are
// already running finish with the old weights.
FR_API fr_status fr_model_bind_weight(fr_model *model, const char *name, const fr_tensor *value);
// Maps a safetensors file and binds each weight that it has; other tensors in it are ignored.
// On failure nothing is bound.
FR_API fr_status fr_model_bind_safetensors(fr_model *model, const char *path);
// A read-only view of a bound weight. The caller releases out->buffer.
FR_API fr_status fr_model_read_weight(fr_model *model, const char *name, fr_tensor *out);
// Checks that every weight is bound and does the work that depends on weights alone, such as
// packing. The first call after a change of weights would otherwise do it.
FR_API fr_status fr_model_prepare(fr_model *model);

// Calls

// All zero is the default. Set `struct_size` to sizeof(fr_call_options), so that later releases
// can add fields.
typedef struct fr_call_options {
  size_t struct_size;
  // NULL, or for each result the tensor to write it to. One whose dtype is FR_DTYPE_NONE is
  // allocated as usual.
  const fr_tensor *outputs;
  // A call that turns out to be long, or has to wait, calls the first once and then the second
  // just before it returns, on the calling thread with no lock held. A short call uses neither.
  void (*before_long_work)(void *context);
  void (*after_long_work)(void *context);
  void *context;
  // Queues the work on `stream`, which belongs to the GPU of the first argument or result that is
  // on one. It is kept in order with the runtime's own stream only if the call uses a weight or an
  // operand that has a buffer, or allocates a result.
  bool use_stream;
  void *stream;
  struct fr_profile *profile; // NULL, or where to record the launches; see profile.h
  // A long call asks this about ten times a second, on the calling thread, and ends with
  // FR_CODE_STOPPED once it gives true. May be NULL.
  bool (*should_stop)(void *context);
} fr_call_options;

// Checks every argument against the signature, then runs the entry point. Fills `results`, whose
// buffers the caller releases; those that the runtime allocated are dense. On failure there is
// nothing to release, and mutable arguments and supplied outputs may be partly written.
// Work on a GPU may still be running on return. `options` may be NULL.
FR_API fr_status fr_model_call(fr_model *model, size_t entry, const fr_tensor *arguments,
                               size_t argument_count, fr_tensor *results, size_t result_count,
                               const fr_call_options *options);

// The process

// Kernel launches so far, by calls that have returned. A launch with no work is not counted.
FR_API uint64_t fr_launch_count(void);
// Threads that share a large kernel, the caller included. Fails if FERRULE_NUM_THREADS is bad.
FR_API fr_status fr_thread_count(int *count);

FR_END_DECLS
#endif
