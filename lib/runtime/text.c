#include "lib/runtime/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Makes room for `extra` bytes and a NUL.
static bool reserve(fr_text *text, size_t extra) {
  if (text->failed)
    return false;
  if (text->data && extra < text->capacity - text->size)
    return true;
  size_t capacity = (2 * text->size) + extra + 64;
  char *data = realloc(text->data, capacity);
  if (!data) {
    text->failed = true;
    return false;
  }
  text->data = data;
  text->capacity = capacity;
  return true;
}

void fr_text_append(fr_text *text, const void *data, size_t size) {
  if (!reserve(text, size))
    return;
  if (size)
    memcpy(text->data + text->size, data, size);
  text->size += size;
  text->data[text->size] = '\0';
}

void fr_text_vformat(fr_text *text, const char *format, va_list values) {
  va_list measured;
  va_copy(measured, values);
  int size = vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  text->failed |= size < 0;
  if (reserve(text, (size_t)size))
    text->size += (size_t)vsnprintf(text->data + text->size, (size_t)size + 1, format, values);
}

void fr_text_format(fr_text *text, const char *format, ...) {
  va_list values;
  va_start(values, format);
  fr_text_vformat(text, format, values);
  va_end(values);
}

void fr_text_pad(fr_text *text, size_t alignment, char filler) {
  while (!text->failed && text->size % alignment)
    fr_text_append(text, &filler, 1);
}

void fr_text_release(fr_text *text) {
  free(text->data);
  *text = (fr_text){0};
}
