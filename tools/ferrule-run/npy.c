#include "tools/ferrule-run/npy.h"
#include "lib/runtime/format/mishaps.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/file.h"
#include "lib/runtime/tensor.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, VERSION_BYTES = 2, DATA_ALIGNMENT = 64 };

static const char *const type_codes[] = {
    [FR_BOOL] = "b1",    [FR_INT8] = "i1",    [FR_INT16] = "i2",    [FR_INT32] = "i4",
    [FR_INT64] = "i8",   [FR_UINT8] = "u1",   [FR_UINT16] = "u2",   [FR_UINT32] = "u4",
    [FR_UINT64] = "u8",  [FR_FLOAT16] = "f2", [FR_BFLOAT16] = "V2", [FR_FLOAT32] = "f4",
    [FR_FLOAT64] = "f8",
};

// The header is the text of a Python dict.
typedef struct header {
  const char *at;
  bool big_endian, fortran_order;
  fr_tensor *tensor;
} header;

static bool take(header *h, const char *word) {
  h->at += strspn(h->at, " \t\r\n");
  bool found = strncmp(h->at, word, strlen(word)) == 0;
  h->at += found ? strlen(word) : 0;
  return found;
}

static bool take_string(header *h, fr_bytes *out) {
  const char *end = take(h, "'") || take(h, "\"") ? strchr(h->at, h->at[-1]) : NULL;
  if (!end)
    return false;
  *out = (fr_bytes){h->at, (size_t)(end - h->at)};
  h->at = end + 1;
  return true;
}

static bool equals(fr_bytes text, const char *word) {
  return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

static fr_status malformed(void) {
  return fr_status_create(FR_CODE_FORMAT, "the .npy header is malformed");
}

static fr_status parse_dtype(header *h) {
  fr_bytes text;
  if (take(h, "["))
    return fr_status_create(FR_CODE_DTYPE, "structured arrays are not supported");
  if (!take_string(h, &text))
    return malformed();
  size_t order = text.size && strchr("<>|=", text.data[0]);
  h->big_endian = text.data[0] == '>';
  for (size_t i = FR_BOOL; i < FR_COUNT(type_codes); i++) {
    if (equals((fr_bytes){text.data + order, text.size - order}, type_codes[i])) {
      h->tensor->dtype = (fr_dtype)i;
      return FR_OK;
    }
  }
  return fr_status_create(FR_CODE_DTYPE,
                          "the dtype '%.*s' is not supported: use bool, an integer or a float",
                          (int)text.size, text.data);
}

static fr_status parse_shape(header *h) {
  fr_tensor *tensor = h->tensor;
  if (!take(h, "("))
    return malformed();
  for (tensor->rank = 0; !take(h, ")"); tensor->rank++) {
    if (!isdigit((unsigned char)*h->at))
      return malformed();
    if (tensor->rank == FR_MAX_RANK)
      return fr_status_create(FR_CODE_SHAPE, "the array has more than %d axes", FR_MAX_RANK);
    char *end;
    tensor->sizes[tensor->rank] = strtoll(h->at, &end, 10);
    h->at = end;
    take(h, "L"); // as Python 2 wrote them
    take(h, ",");
  }
  return fr_check_sizes(tensor->rank, tensor->sizes);
}

static fr_status parse_order(header *h) {
  h->fortran_order = take(h, "True");
  return h->fortran_order || take(h, "False") ? FR_OK : malformed();
}

static fr_status parse_header(header *h) {
  static const struct {
    const char *key;
    fr_status (*parse)(header *);
  } fields[] = {{"descr", parse_dtype}, {"fortran_order", parse_order}, {"shape", parse_shape}};
  if (!take(h, "{"))
    return malformed();
  size_t seen = 0;
  while (!take(h, "}")) {
    fr_bytes key;
    if (!take_string(h, &key) || !take(h, ":"))
      return malformed();
    size_t i = 0;
    while (i < FR_COUNT(fields) && !equals(key, fields[i].key))
      i++;
    FR_TRY(i < FR_COUNT(fields) ? fields[i].parse(h) : malformed());
    seen |= (size_t)1 << i;
    take(h, ",");
  }
  return seen + 1 == (size_t)1 << FR_COUNT(fields) ? FR_OK : malformed();
}

static fr_status split(fr_bytes file, fr_bytes *text, fr_bytes *data) {
  if (fr_mishap(file))
    return fr_status_create(FR_CODE_FORMAT, "this is %s", fr_mishap(file));
  if (fr_bytes_start_with(file, "PK\3\4"))
    return fr_status_create(FR_CODE_FORMAT, "this is a zip archive, such as an .npz file; "
                                            "unzip it, which gives a .npy file for each array");
  if (file.size < MAGIC_BYTES + VERSION_BYTES || memcmp(file.data, magic, MAGIC_BYTES) != 0)
    return fr_status_create(FR_CODE_FORMAT, "not a .npy file, as written by numpy.save");
  int version = (unsigned char)file.data[MAGIC_BYTES];
  if (version < 1 || version > 3)
    return fr_status_create(FR_CODE_FORMAT, ".npy version %d is not supported", version);
  size_t length_bytes = version == 1 ? 2 : 4;
  size_t start = MAGIC_BYTES + VERSION_BYTES + length_bytes;
  size_t length =
      file.size < start ? 0 : fr_load_unsigned(file.data + start - length_bytes, length_bytes);
  if (file.size < start + length)
    return fr_status_create(FR_CODE_FORMAT, "the file is truncated in its header");
  *text = (fr_bytes){file.data + start, length};
  *data = (fr_bytes){text->data + length, file.size - start - length};
  return FR_OK;
}

static fr_status swap_bytes(fr_tensor *tensor) {
  size_t size = fr_tensor_bytes(tensor);
  size_t last = fr_dtype_size(tensor->dtype) - 1;
  fr_buffer *swapped;
  FR_TRY(fr_buffer_create(FR_HOST, size, &swapped));
  for (size_t i = 0; i < size; i++)
    ((char *)swapped->data)[i] = ((const char *)tensor->data)[i ^ last];
  fr_buffer_release(tensor->buffer);
  tensor->buffer = swapped;
  tensor->data = swapped->data;
  return FR_OK;
}

fr_status npy_parse(fr_buffer *file, fr_tensor *tensor) {
  *tensor = (fr_tensor){.buffer = fr_buffer_retain(file), .read_only = true};
  fr_bytes text = {"", 0};
  fr_bytes data = {0};
  FR_TRY(split(fr_buffer_bytes(tensor->buffer), &text, &data));
  char *terminated = strndup(text.data, text.size);
  header h = {.at = terminated, .tensor = tensor};
  fr_status status = terminated ? parse_header(&h) : fr_status_out_of_memory();
  free(terminated);
  FR_TRY(status);
  size_t size = fr_tensor_bytes(tensor);
  if (data.size != size)
    return fr_status_create(FR_CODE_FORMAT, "the file %s: it has %zu bytes of data, not %zu",
                            data.size < size ? "is truncated" : "holds more than its one array",
                            data.size, size);
  tensor->data = (void *)data.data;
  tensor->strided = h.fortran_order;
  int64_t stride = (int64_t)fr_dtype_size(tensor->dtype);
  for (int32_t i = 0; h.fortran_order && i < tensor->rank; i++) {
    tensor->strides[i] = stride;
    stride *= tensor->sizes[i];
  }
  return h.big_endian ? swap_bytes(tensor) : FR_OK;
}

fr_status npy_read(const char *path, fr_tensor *out) {
  out->buffer = NULL;
  fr_buffer *file;
  FR_TRY(fr_file_map(path, &file));
  fr_status status = npy_parse(file, out);
  fr_buffer_release(file);
  return fr_status_prefix(status, "%s", path);
}

fr_status npy_write(const char *path, const fr_tensor *tensor) {
  fr_text text = {0};
  fr_text_append(&text, magic, MAGIC_BYTES);
  fr_text_append(&text, "\1\0\0\0", VERSION_BYTES + 2);
  size_t start = text.size;
  fr_text_format(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                 fr_dtype_size(tensor->dtype) == 1 ? '|' : '<', type_codes[tensor->dtype]);
  for (int32_t i = 0; i < tensor->rank; i++)
    fr_text_format(&text, "%s%" PRId64, i ? ", " : "", tensor->sizes[i]);
  fr_text_format(&text, "%s), } ", tensor->rank == 1 ? "," : "");
  fr_text_pad(&text, DATA_ALIGNMENT, ' ');
  fr_status status = fr_status_out_of_memory();
  if (!text.failed) {
    text.data[text.size - 1] = '\n';
    uint16_t length = (uint16_t)(text.size - start);
    memcpy(text.data + start - sizeof length, &length, sizeof length);
    fr_bytes pieces[] = {{text.data, text.size}, {tensor->data, fr_tensor_bytes(tensor)}};
    status = fr_file_replace(path, pieces, FR_COUNT(pieces));
  }
  fr_text_release(&text);
  return status;
}
