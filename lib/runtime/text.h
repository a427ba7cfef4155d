// Growing strings, and the statuses made from them.
#ifndef FERRULE_RUNTIME_TEXT_H
#define FERRULE_RUNTIME_TEXT_H

#include "ferrule/status.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

// All zero is empty. Running out of memory is remembered in `failed`, so that only the last step
// checks. After any append that did not fail, `data` ends with a NUL.
typedef struct fr_text {
  char *data;
  size_t size, capacity;
  bool failed;
} fr_text;

void fr_text_append(fr_text *text, const void *data, size_t size);
void fr_text_format(fr_text *text, const char *format, ...) FR_PRINTF(2, 3);
void fr_text_vformat(fr_text *text, const char *format, va_list values) FR_PRINTF(2, 0);
// Appends `filler` until the size is a multiple of `alignment`.
void fr_text_pad(fr_text *text, size_t alignment, char filler);
void fr_text_release(fr_text *text);
// Moves the text into a new status.
fr_status fr_text_into_status(fr_text *text, fr_code code) __attribute__((returns_nonnull));
// The same code and message again. FR_OK passes through.
fr_status fr_status_copy(fr_status status);
// A status that needs no memory.
fr_status fr_status_out_of_memory(void) __attribute__((returns_nonnull));
// Takes `status` and returns it with a subject and a colon in front. FR_OK passes through.
fr_status fr_status_prefix(fr_status status, const char *format, ...) FR_PRINTF(2, 3);

#endif
