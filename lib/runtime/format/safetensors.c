#include "lib/runtime/format/safetensors.h"
#include "lib/runtime/format/mishaps.h"

#include "lib/runtime/abi.h"
#include "lib/runtime/buffer.h"
#include "lib/runtime/file.h"
#include "lib/runtime/tensor.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000 };

static const char *const dtype_names[] = {
    [FR_BOOL] = "BOOL",   [FR_INT8] = "I8",     [FR_INT16] = "I16",     [FR_INT32] = "I32",
    [FR_INT64] = "I64",   [FR_UINT8] = "U8",    [FR_UINT16] = "U16",    [FR_UINT32] = "U32",
    [FR_UINT64] = "U64",  [FR_FLOAT16] = "F16", [FR_BFLOAT16] = "BF16", [FR_FLOAT32] = "F32",
    [FR_FLOAT64] = "F64",
};

static fr_status refuse_other_format(fr_bytes file) {
  static const struct {
    const char *start, *what;
  } others[] = {
      {"PK\3\4",
       "a zip archive, such as an .npz file or a PyTorch checkpoint; save it as safetensors"},
      {"\x80\2", "a pickle, such as an old PyTorch checkpoint; save it as safetensors"},
      {"\x93NUMPY", "a .npy file, which has one array and no name; save it as safetensors"},
      {"GGUF", "a GGUF file; Ferrule reads safetensors"},
  };
  if (fr_mishap(file))
    return fr_status_create(FR_CODE_FORMAT, "this is %s", fr_mishap(file));
  for (size_t i = 0; i < FR_COUNT(others); i++)
    if (fr_bytes_start_with(file, others[i].start))
      return fr_status_create(FR_CODE_FORMAT, "this is %s", others[i].what);
  return fr_status_create(FR_CODE_FORMAT, "not a safetensors file%s",
                          file.size ? "" : ": it is empty");
}

static fr_status read_header(fr_bytes file, fr_safetensors *out) {
  uint64_t length = file.size > LENGTH_BYTES ? fr_load_unsigned(file.data, LENGTH_BYTES) : 0;
  if (length == 0 || length > UINT32_MAX || file.data[LENGTH_BYTES] != '{')
    return refuse_other_format(file);
  if (length > MAX_HEADER_BYTES)
    return fr_status_create(FR_CODE_FORMAT,
                            "the safetensors header has %" PRIu64 " bytes, but may have at most %d",
                            length, MAX_HEADER_BYTES);
  if (length > file.size - LENGTH_BYTES)
    return fr_status_create(FR_CODE_FORMAT, "the safetensors file is truncated in its header");
  out->data = (fr_bytes){file.data + LENGTH_BYTES + length, file.size - LENGTH_BYTES - length};
  const fr_json *header = NULL;
  fr_status status = fr_json_parse(&out->memory, file.data + LENGTH_BYTES, length, &header);
  if (status)
    return fr_status_prefix(status, "the safetensors header");
  out->tensors = fr_allocations_add(&out->memory, header->count, sizeof *out->tensors);
  if (!out->tensors)
    return fr_status_out_of_memory();
  for (const fr_json *entry = header->first; entry; entry = entry->next)
    if (strcmp(entry->key, "__metadata__") != 0)
      out->tensors[out->count++] = (fr_stored_tensor){entry, out};
  return FR_OK;
}

fr_status fr_safetensors_open_part(fr_buffer *file, fr_bytes bytes, fr_safetensors **out) {
  *out = calloc(1, sizeof **out);
  if (!*out)
    return fr_status_out_of_memory();
  (*out)->buffer = fr_buffer_retain(file);
  fr_status status = read_header(bytes, *out);
  if (status) {
    fr_safetensors_close(*out);
    *out = NULL;
  }
  return status;
}

void fr_safetensors_close(fr_safetensors *file) {
  for (fr_safetensors *next; file; file = next) {
    next = file->next_shard;
    fr_buffer_release(file->buffer);
    fr_allocations_release(&file->memory);
    free(file);
  }
}

size_t fr_safetensors_count(const fr_safetensors *file) { return file->count; }

const char *fr_safetensors_name(const fr_safetensors *file, size_t index) {
  return index < file->count ? file->tensors[index].description->key : NULL;
}

static bool read_sizes(const fr_json *list, size_t most, int64_t *out) {
  if (!list || list->count > most)
    return false;
  for (const fr_json *item = list->first; item; item = item->next) {
    if (item->kind != FR_JSON_INTEGER || item->integer < 0)
      return false;
    *out++ = item->integer;
  }
  return true;
}

static fr_status read_tensor(const fr_json *entry, fr_bytes data, fr_tensor *out) {
  const fr_json *dtype = fr_json_member(entry, "dtype", FR_JSON_STRING);
  const fr_json *shape = fr_json_member(entry, "shape", FR_JSON_ARRAY);
  int64_t range[2] = {0, -1};
  if (shape && shape->count > FR_MAX_RANK)
    return fr_status_create(FR_CODE_SHAPE, "it has more than %d axes", FR_MAX_RANK);
  if (!dtype || !read_sizes(shape, FR_MAX_RANK, out->sizes) ||
      !read_sizes(fr_json_member(entry, "data_offsets", FR_JSON_ARRAY), 2, range) ||
      range[0] > range[1])
    return fr_status_create(FR_CODE_FORMAT, "its dtype, shape or data_offsets are invalid");
  for (size_t i = FR_BOOL; i < FR_COUNT(dtype_names); i++)
    if (strcmp(dtype->string, dtype_names[i]) == 0)
      out->dtype = (fr_dtype)i;
  if (out->dtype == FR_DTYPE_NONE)
    return fr_status_create(FR_CODE_DTYPE, "Ferrule has no dtype %s", dtype->string);
  out->rank = (int32_t)shape->count;
  FR_TRY(fr_check_sizes(out->rank, out->sizes));
  if ((size_t)(range[1] - range[0]) != fr_tensor_bytes(out))
    return fr_status_create(FR_CODE_FORMAT, "it has %" PRId64 " bytes, but its shape needs %zu",
                            range[1] - range[0], fr_tensor_bytes(out));
  if ((size_t)range[1] > data.size)
    return fr_status_create(FR_CODE_FORMAT, "it lies past the end of the file, which is truncated");
  out->data = (void *)(data.data + range[0]);
  return FR_OK;
}

// Older writers did not pad the header, which leaves every tensor misaligned.
static fr_status realign(const fr_buffer *file, fr_tensor *tensor) {
  fr_bytes stored = {tensor->data, fr_tensor_bytes(tensor)};
  FR_TRY(fr_file_copy_part(file, stored, &tensor->buffer));
  tensor->data = tensor->buffer->data;
  return FR_OK;
}

fr_status fr_safetensors_read(const fr_safetensors *file, size_t index, fr_tensor *out) {
  *out = (fr_tensor){.read_only = true};
  if (index >= file->count)
    return fr_status_create(FR_CODE_ARGUMENT, "there is no tensor %zu: the file has %zu", index,
                            file->count);
  const fr_json *entry = file->tensors[index].description;
  file = file->tensors[index].file;
  FR_TRY(fr_status_prefix(read_tensor(entry, file->data, out), "tensor '%s'", entry->key));
  if (!fr_tensor_is_direct(out))
    return realign(file->buffer, out);
  out->buffer = fr_buffer_retain(file->buffer);
  return FR_OK;
}

size_t fr_safetensors_add(fr_safetensors_header *header, const char *name,
                          const fr_tensor *tensor) {
  fr_text *text = &header->text;
  if (text->size == 0)
    fr_text_format(text, "%*s{", LENGTH_BYTES, "");
  else
    fr_text_format(text, ",");
  fr_json_write_string(text, name);
  fr_text_format(text, ":{\"dtype\":\"%s\",\"shape\":[", dtype_names[tensor->dtype]);
  for (int32_t i = 0; i < tensor->rank; i++)
    fr_text_format(text, "%s%" PRId64, i ? "," : "", tensor->sizes[i]);
  size_t begin = fr_round_up(header->data_size, FR_ABI_ALIGNMENT);
  size_t padding = begin - header->data_size;
  header->data_size = begin + fr_tensor_bytes(tensor);
  fr_text_format(text, "],\"data_offsets\":[%zu,%zu]}", begin, header->data_size);
  return padding;
}

fr_status fr_safetensors_finish(fr_safetensors_header *header) {
  fr_text *text = &header->text;
  if (text->size == 0 && !text->failed)
    return FR_OK;
  fr_text_format(text, "}");
  fr_text_pad(text, FR_ABI_ALIGNMENT, ' ');
  if (text->failed)
    return fr_status_out_of_memory();
  uint64_t length = text->size - LENGTH_BYTES;
  memcpy(text->data, &length, LENGTH_BYTES);
  return FR_OK;
}
