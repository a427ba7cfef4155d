// Checks for the tests of libferrule.
#ifndef FERRULE_TEST_EXPECT_H
#define FERRULE_TEST_EXPECT_H

#include "ferrule/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void expect_at(int holds, const char *file, int line, const char *what,
                             const char *seen) {
  if (holds)
    return;
  fprintf(stderr, "%s:%d: expected %s\n%s\n", file, line, what, seen);
  exit(1);
}

static inline void expect_text_at(const char *text, const char *part, const char *file, int line) {
  expect_at(strstr(text, part) != NULL, file, line, part, text);
}

// Takes `status`. A NULL `part` expects success.
static inline void expect_status_at(fr_status status, const char *part, const char *file,
                                    int line) {
  const char *message = status ? fr_status_message(status) : "";
  if (part)
    expect_text_at(message, part, file, line);
  else
    expect_at(!status, file, line, "success", message);
  fr_status_destroy(status);
}

#define EXPECT(condition) expect_at(!!(condition), __FILE__, __LINE__, #condition, "")
#define EXPECT_TEXT(text, part) expect_text_at(text, part, __FILE__, __LINE__)
#define EXPECT_OK(status) expect_status_at(status, NULL, __FILE__, __LINE__)
#define EXPECT_ERROR(status, part) expect_status_at(status, part, __FILE__, __LINE__)

#endif
