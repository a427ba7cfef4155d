// JSON, for artifact manifests and safetensors headers.
#ifndef FERRULE_RUNTIME_FORMAT_JSON_H
#define FERRULE_RUNTIME_FORMAT_JSON_H

#include "lib/runtime/format/allocations.h"
#include "lib/runtime/text.h"

#include <stdint.h>

typedef enum fr_json_kind {
  FR_JSON_NULL,
  FR_JSON_BOOL,
  FR_JSON_INTEGER,
  FR_JSON_OTHER_NUMBER, // a fraction, or too large for 64 bits; its value is not kept
  FR_JSON_STRING,
  FR_JSON_ARRAY,
  FR_JSON_OBJECT,
} fr_json_kind;

typedef struct fr_json {
  fr_json_kind kind;
  int64_t integer; // 0 or 1 for a bool
  const char *string;
  const char *key;             // of an object's member
  const struct fr_json *first; // of an array's or object's `count` children
  const struct fr_json *next;
  size_t count;
} fr_json;

// Nothing in *out points into `text`.
fr_status fr_json_parse(fr_allocations *owner, const char *text, size_t size, const fr_json **out);
// NULL if `object` is NULL or no object, or has no such member of that kind.
const fr_json *fr_json_member(const fr_json *object, const char *key, fr_json_kind kind);

// Writes NULL as "". Bytes past ASCII stay as they are, since a path need not be UTF-8.
void fr_json_write_string(fr_text *text, const char *string);

#endif
