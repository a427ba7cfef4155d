// The safetensors layout: the length of a JSON header, the header, and the tensors' data.
#ifndef FERRULE_RUNTIME_FORMAT_SAFETENSORS_H
#define FERRULE_RUNTIME_FORMAT_SAFETENSORS_H

#include "ferrule/runtime.h"
#include "lib/runtime/bytes.h"
#include "lib/runtime/format/json.h"

typedef struct fr_stored_tensor {
  const fr_json *description;
  const struct fr_safetensors *file; // a shard, if there are any
} fr_stored_tensor;

// An index has no data of its own. It owns the list of its shards.
struct fr_safetensors {
  fr_allocations memory;
  fr_buffer *buffer;
  fr_bytes data;
  fr_stored_tensor *tensors;
  size_t count;
  const char *shard_name;
  struct fr_safetensors *next_shard;
};

// Opens `bytes`, a part of `file`, which it retains.
fr_status fr_safetensors_open_part(fr_buffer *file, fr_bytes bytes, fr_safetensors **out);

// Gives an object from each tensor's name to its shard's.
fr_status fr_read_shard_index(fr_allocations *owner, fr_bytes index, const fr_json **weight_map);

// All zero is a header without tensors.
typedef struct fr_safetensors_header {
  fr_text text;
  size_t data_size;
} fr_safetensors_header;

// Returns how many bytes of padding come before this tensor's data, to align it for vector loads.
// Other readers of safetensors refuse such gaps.
size_t fr_safetensors_add(fr_safetensors_header *header, const char *name, const fr_tensor *tensor);
// Makes header->text all that precedes the data; it stays empty if no tensor was added.
fr_status fr_safetensors_finish(fr_safetensors_header *header);

#endif
