// Reads a .npy file. The length of its header is mended, so that the header may grow and shrink.
#include "tools/ferrule-run/npy.h"
#include "test/fuzz/fuzz.h"

static void read_array(fr_buffer *file) {
  fr_tensor tensor, dense;
  if (accepted(npy_parse(file, &tensor))) {
    require_inside_buffer(&tensor);
    if (accepted(fr_tensor_create(tensor.device, tensor.dtype, tensor.rank, tensor.sizes, &dense)))
      require(accepted(fr_tensor_copy(&dense, &tensor)), "an array that was read can be copied");
    fr_buffer_release(dense.buffer);
  }
  fr_buffer_release(tensor.buffer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  enum { LENGTH_AT = 8, HEADER_AT = 10 };
  fr_buffer *file = exact_copy(data, size);
  read_array(file);
  const uint8_t *end = size > HEADER_AT ? memchr(data + HEADER_AT, '\n', size - HEADER_AT) : NULL;
  if (end) {
    uint16_t length = (uint16_t)(end + 1 - data - HEADER_AT);
    memcpy((char *)fr_buffer_data(file) + LENGTH_AT, &length, sizeof length);
    read_array(file);
  }
  fr_buffer_release(file);
  return 0;
}
