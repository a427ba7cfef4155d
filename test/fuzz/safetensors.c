// Reads every tensor of a safetensors file, as it is and with its header's length mended.
// The input is also tried as an index of shards.
#include "lib/runtime/format/safetensors.h"
#include "lib/runtime/buffer.h"
#include "test/fuzz/fuzz.h"

static void read_tensors(fr_buffer *bytes) {
  fr_safetensors *file;
  if (!accepted(fr_safetensors_open_part(bytes, fr_buffer_bytes(bytes), &file)))
    return;
  for (size_t i = 0; i < fr_safetensors_count(file); i++) {
    require(strlen(fr_safetensors_name(file, i)) < bytes->size, "a name fits in the file");
    fr_tensor tensor;
    if (accepted(fr_safetensors_read(file, i, &tensor))) {
      require_inside_buffer(&tensor);
      fr_buffer_release(tensor.buffer);
    }
  }
  fr_safetensors_close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint64_t length;
  fr_buffer *file = exact_copy(data, size);
  fr_allocations memory = {0};
  const fr_json *weight_map;
  accepted(fr_read_shard_index(&memory, fr_buffer_bytes(file), &weight_map));
  fr_allocations_release(&memory);
  read_tensors(file);
  if (size > sizeof length) {
    length = strnlen((const char *)data + sizeof length, size - sizeof length);
    memcpy(file->data, &length, sizeof length);
    read_tensors(file);
  }
  fr_buffer_release(file);
  return 0;
}
