// Borrowed bytes.
#ifndef FERRULE_RUNTIME_BYTES_H
#define FERRULE_RUNTIME_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
               "file formats and the call interface assume a 64-bit little-endian host");

typedef struct fr_bytes {
  const char *data;
  size_t size;
} fr_bytes;

static inline bool fr_bytes_start_with(fr_bytes bytes, const char *prefix) {
  return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

static inline fr_bytes fr_without_byte_order_mark(fr_bytes text) {
  static const char mark[] = "\xef\xbb\xbf";
  size_t size = sizeof mark - 1;
  return fr_bytes_start_with(text, mark) ? (fr_bytes){text.data + size, text.size - size} : text;
}

// An unsigned number of up to 8 bytes, at any alignment.
static inline uint64_t fr_load_unsigned(const char *data, size_t size) {
  uint64_t value = 0;
  memcpy(&value, data, size);
  return value;
}

static inline size_t fr_round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

#endif
