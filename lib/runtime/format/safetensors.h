// The safetensors layout: the length of a JSON header, the header, and the tensors' data.
#ifndef FERRULE_RUNTIME_FORMAT_SAFETENSORS_H
#define FERRULE_RUNTIME_FORMAT_SAFETENSORS_H

#include "ferrule/runtime.h"
#include "lib/runtime/bytes.h"
#include "lib/runtime/text.h"

// Opens `bytes`, a part of `file`, which it retains.
fr_status fr_safetensors_open_part(fr_buffer *file, fr_bytes bytes, fr_safetensors **out);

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
