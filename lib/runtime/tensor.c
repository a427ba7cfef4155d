#include "lib/runtime/tensor.h"

#include "lib/runtime/abi.h"
#include "lib/runtime/driver.h"
#include "lib/runtime/overlap.h"

#include <inttypes.h>
#include <string.h>

// No address space is this large, and sums of a few such spans still fit 64 bits.
static const int64_t max_span = FR_MAX_SIZE * 8;

static void append_sizes(fr_text *text, int32_t rank, const int64_t *sizes) {
  fr_text_format(text, "[");
  for (int32_t i = 0; i < rank; i++)
    fr_text_format(text, "%s%" PRId64, i ? ", " : "", sizes[i]);
  fr_text_format(text, "]");
}

void fr_text_tensor_type(fr_text *text, const fr_tensor *tensor) {
  fr_text_format(text, "%s", fr_dtype_name(tensor->dtype));
  append_sizes(text, tensor->rank, tensor->sizes);
}

void fr_text_spec_type(fr_text *text, const fr_tensor_spec *spec) {
  fr_text_format(text, "%s[", fr_dtype_name(spec->dtype));
  for (int32_t i = 0; i < spec->rank; i++) {
    const fr_dimension *dimension = &spec->dimensions[i];
    if (dimension->kind == FR_DIMENSION_CONSTANT)
      fr_text_format(text, "%s%" PRId64, i ? ", " : "", dimension->size);
    else
      fr_text_format(text, "%s%s", i ? ", " : "", dimension->text);
  }
  fr_text_format(text, "]");
}

void fr_text_placed_type(fr_text *text, const fr_tensor_spec *spec) {
  fr_text_spec_type(text, spec);
  if (spec->device.kind != FR_DEVICE_CPU)
    fr_text_format(text, " on %s", fr_name_device(spec->device).text);
}

void fr_text_spec_list(fr_text *text, const fr_tensor_spec *specs, size_t count) {
  fr_text_format(text, "(");
  for (size_t i = 0; i < count; i++) {
    fr_text_format(text, "%s%s%s%s", i ? ", " : "", specs[i].is_mutable ? "mutable " : "",
                   specs[i].name, *specs[i].name ? ": " : "");
    fr_text_placed_type(text, &specs[i]);
  }
  fr_text_format(text, ")");
}

__attribute__((cold)) static fr_status bad_sizes(int32_t rank, const int64_t *sizes,
                                                 bool negative) {
  fr_text text = {0};
  fr_text_format(&text, "the shape ");
  append_sizes(&text, rank, sizes);
  fr_text_format(&text, negative ? " has a negative size" : " is too large: the limit is 2^56");
  return fr_text_into_status(&text, FR_CODE_SHAPE);
}

fr_status fr_check_sizes(int32_t rank, const int64_t *sizes) {
  if (rank < 0 || rank > FR_MAX_RANK)
    return fr_status_create(FR_CODE_SHAPE, "the rank is %d, but must be from 0 to %d", rank,
                            FR_MAX_RANK);
  int64_t product = 1;
  for (int32_t i = 0; i < rank; i++)
    if (sizes[i] < 0 || __builtin_mul_overflow(product, sizes[i] ? sizes[i] : 1, &product) ||
        product > FR_MAX_SIZE)
      return bad_sizes(rank, sizes, sizes[i] < 0);
  return FR_OK;
}

static fr_status check_type(fr_dtype dtype, int32_t rank, const int64_t *sizes) {
  if (!fr_dtype_size(dtype))
    return fr_status_create(FR_CODE_DTYPE, "%d is not a dtype", (int)dtype);
  return fr_check_sizes(rank, sizes);
}

static fr_status check_strides(const fr_tensor *tensor) {
  int64_t room = max_span;
  for (int32_t i = 0; i < tensor->rank; i++) {
    int64_t reach;
    if (__builtin_mul_overflow(tensor->sizes[i] - 1, tensor->strides[i], &reach) || reach > room ||
        reach < -room)
      return fr_status_create(FR_CODE_ARGUMENT,
                              "the stride %" PRId64 " of axis %d reaches outside any memory",
                              tensor->strides[i], i);
    room -= reach < 0 ? -reach : reach;
  }
  return FR_OK;
}

fr_status fr_tensor_check(const fr_tensor *tensor) {
  FR_TRY(check_type(tensor->dtype, tensor->rank, tensor->sizes));
  if (!tensor->data && fr_tensor_bytes(tensor))
    return fr_status_create(FR_CODE_ARGUMENT, "its data is NULL");
  return tensor->strided && fr_tensor_bytes(tensor) ? check_strides(tensor) : FR_OK;
}

fr_status fr_tensor_check_writable(const fr_tensor *tensor) {
  if (tensor->read_only)
    return fr_status_create(FR_CODE_ARGUMENT, "it is read-only, but must be writable");
  if (fr_tensor_overlaps_itself(tensor))
    return fr_status_create(FR_CODE_ARGUMENT,
                            "its strides let elements share memory, so it cannot be written");
  return FR_OK;
}

size_t fr_tensor_bytes(const fr_tensor *tensor) {
  size_t bytes = fr_dtype_size(tensor->dtype);
  for (int32_t i = 0; i < tensor->rank; i++)
    bytes *= (size_t)tensor->sizes[i];
  return bytes;
}

void fr_tensor_strides(const fr_tensor *tensor, int64_t strides[FR_MAX_RANK]) {
  int64_t dense = (int64_t)fr_dtype_size(tensor->dtype);
  for (int32_t i = tensor->rank - 1; i >= 0; i--) {
    strides[i] = tensor->strided ? tensor->strides[i] : dense;
    dense *= tensor->sizes[i];
  }
}

bool fr_tensor_is_dense(const fr_tensor *tensor) {
  size_t dense = fr_dtype_size(tensor->dtype);
  for (int32_t i = tensor->rank - 1; tensor->strided && i >= 0; i--) {
    if (tensor->sizes[i] != 1 && tensor->strides[i] != (int64_t)dense)
      return false;
    dense *= (size_t)tensor->sizes[i];
  }
  return true;
}

bool fr_tensor_is_direct(const fr_tensor *tensor) {
  size_t alignment = tensor->device.kind == FR_DEVICE_CPU ? fr_dtype_size(tensor->dtype)
                                                          : FR_ABI_GPU_OPERAND_ALIGNMENT;
  return !((uintptr_t)tensor->data & (alignment - 1)) &&
         (!tensor->strided || fr_tensor_is_dense(tensor));
}

fr_tensor fr_tensor_dense_at(const fr_tensor *like, void *data) {
  fr_tensor dense = {
      .data = data, .device = like->device, .dtype = like->dtype, .rank = like->rank};
  memcpy(dense.sizes, like->sizes, (size_t)like->rank * sizeof(int64_t));
  return dense;
}

fr_tensor fr_tensor_from_spec(const fr_tensor_spec *spec, void *data) {
  fr_tensor tensor = {
      .data = data, .device = spec->device, .dtype = spec->dtype, .rank = spec->rank};
  for (int32_t i = 0; i < spec->rank; i++)
    tensor.sizes[i] = spec->dimensions[i].size;
  return tensor;
}

fr_status fr_tensor_create(fr_device_ref device, fr_dtype dtype, int32_t rank, const int64_t *sizes,
                           fr_tensor *out) {
  out->buffer = NULL;
  FR_TRY(check_type(dtype, rank, sizes));
  // Field by field, since clearing the unused sizes and strides would double a small call's cost.
  out->device = device;
  out->dtype = dtype;
  out->rank = rank;
  out->read_only = false;
  out->strided = false;
  for (int32_t i = 0; i < rank; i++)
    out->sizes[i] = sizes[i];
  FR_TRY(fr_buffer_create(device, fr_tensor_bytes(out), &out->buffer));
  out->data = fr_buffer_data(out->buffer);
  return FR_OK;
}

static fr_status copy_disjoint(const fr_tensor *destination, const fr_tensor *source) {
  const fr_driver *driver;
  FR_TRY(fr_driver_find(source->device, &driver));
  if (destination->device.kind != FR_DEVICE_CPU)
    FR_TRY(fr_driver_find(destination->device, &driver));
  return driver->copy(destination, source);
}

fr_status fr_tensor_clone(const fr_tensor *source, fr_device_ref device, fr_tensor *out) {
  FR_TRY(fr_tensor_create(device, source->dtype, source->rank, source->sizes, out));
  fr_status status = copy_disjoint(out, source);
  if (status) {
    fr_buffer_release(out->buffer);
    out->buffer = NULL;
  }
  return status;
}

static fr_status check_copy(const fr_tensor *destination, const fr_tensor *source) {
  FR_TRY(fr_status_prefix(fr_tensor_check(source), "the source of a copy"));
  FR_TRY(fr_status_prefix(fr_tensor_check(destination), "the destination of a copy"));
  FR_TRY(fr_status_prefix(fr_tensor_check_writable(destination), "the destination of a copy"));
  bool same_dtype = destination->dtype == source->dtype;
  if (same_dtype && destination->rank == source->rank &&
      memcmp(destination->sizes, source->sizes, (size_t)source->rank * sizeof(int64_t)) == 0)
    return FR_OK;
  fr_text text = {0};
  fr_text_format(&text, "cannot copy ");
  fr_text_tensor_type(&text, source);
  fr_text_format(&text, " into ");
  fr_text_tensor_type(&text, destination);
  return fr_text_into_status(&text, same_dtype ? FR_CODE_SHAPE : FR_CODE_DTYPE);
}

fr_status fr_tensor_copy(const fr_tensor *destination, const fr_tensor *source) {
  FR_TRY(check_copy(destination, source));
  if (!fr_tensors_overlap(destination, source))
    return copy_disjoint(destination, source);
  fr_tensor clone;
  FR_TRY(fr_tensor_clone(source, source->device, &clone));
  fr_status status = copy_disjoint(destination, &clone);
  fr_buffer_release(clone.buffer);
  return status;
}
