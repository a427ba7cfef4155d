// Questions about a tensor's sizes and memory. All but the checks expect a valid tensor.
#ifndef FERRULE_RUNTIME_TENSOR_H
#define FERRULE_RUNTIME_TENSOR_H

#include "ferrule/runtime.h"
#include "lib/runtime/text.h"

// The rank is in range, no size is negative, and their product is at most FR_MAX_SIZE. Zeros are
// left out of the product, so that no stride overflows either.
fr_status fr_check_sizes(int32_t rank, const int64_t *sizes);
// Also checks the dtype, and that the data and strides can be addresses.
fr_status fr_tensor_check(const fr_tensor *tensor);
// It is not read-only, and no two of its elements share memory.
fr_status fr_tensor_check_writable(const fr_tensor *tensor);

// The size of a dense copy.
size_t fr_tensor_bytes(const fr_tensor *tensor);
void fr_tensor_strides(const fr_tensor *tensor, int64_t strides[FR_MAX_RANK]);
// Row-major, without gaps.
bool fr_tensor_is_dense(const fr_tensor *tensor);
// Whether generated code can use it where it lies: dense, and aligned as abi.h promises.
bool fr_tensor_is_direct(const fr_tensor *tensor);
// A dense, writable tensor of the same type at `data`.
fr_tensor fr_tensor_dense_at(const fr_tensor *like, void *data);
// A dense copy. The caller releases out->buffer.
fr_status fr_tensor_clone(const fr_tensor *source, fr_device_ref device, fr_tensor *out);
// The tensor at `data` that a spec with constant dimensions describes.
fr_tensor fr_tensor_from_spec(const fr_tensor_spec *spec, void *data);

// Both append text such as "float32[batch, 10]".
void fr_text_tensor_type(fr_text *text, const fr_tensor *tensor);
void fr_text_spec_type(fr_text *text, const fr_tensor_spec *spec);
// With " on gpu:0", unless it is on the CPU.
void fr_text_placed_type(fr_text *text, const fr_tensor_spec *spec);
// Appends text such as "(x: float32[n], mutable cache: float32[8])".
void fr_text_spec_list(fr_text *text, const fr_tensor_spec *specs, size_t count);

#endif
