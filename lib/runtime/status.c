#include "ferrule/status.h"

#include "lib/runtime/text.h"

#include <stdlib.h>

struct fr_error {
  fr_code code;
  char *message;
};

static struct fr_error out_of_memory = {FR_CODE_MEMORY, "out of memory"};

fr_status fr_status_out_of_memory(void) { return &out_of_memory; }

fr_status fr_status_prefix(fr_status status, const char *format, ...) {
  if (!status)
    return FR_OK;
  fr_text text = {0};
  va_list values;
  va_start(values, format);
  fr_text_vformat(&text, format, values);
  va_end(values);
  fr_text_format(&text, ": %s", status->message);
  fr_code code = status->code;
  fr_status_destroy(status);
  return fr_text_into_status(&text, code);
}

fr_status fr_text_into_status(fr_text *text, fr_code code) {
  fr_text_append(text, "", 0);
  fr_status status = text->failed ? NULL : malloc(sizeof *status);
  if (!status) {
    fr_text_release(text);
    return &out_of_memory;
  }
  *status = (struct fr_error){code, text->data};
  *text = (fr_text){0};
  return status;
}

fr_status fr_status_create(fr_code code, const char *format, ...) {
  fr_text text = {0};
  va_list values;
  va_start(values, format);
  fr_text_vformat(&text, format, values);
  va_end(values);
  return fr_text_into_status(&text, code);
}

fr_status fr_status_copy(fr_status status) {
  return status ? fr_status_create(status->code, "%s", status->message) : FR_OK;
}

fr_status fr_status_note(fr_status status, const char *format, ...) {
  if (!status || status == &out_of_memory)
    return status;
  fr_text text = {0};
  fr_text_format(&text, "%s\n", status->message);
  va_list values;
  va_start(values, format);
  fr_text_vformat(&text, format, values);
  va_end(values);
  if (text.failed) {
    fr_text_release(&text);
    return status;
  }
  free(status->message);
  status->message = text.data;
  return status;
}

fr_code fr_status_code(fr_status status) { return status ? status->code : FR_CODE_OK; }

const char *fr_status_message(fr_status status) { return status ? status->message : ""; }

void fr_status_destroy(fr_status status) {
  if (!status || status == &out_of_memory)
    return;
  free(status->message);
  free(status);
}
