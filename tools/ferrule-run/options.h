// ferrule-run's command line.
#ifndef FERRULE_RUN_OPTIONS_H
#define FERRULE_RUN_OPTIONS_H

#include "lib/runtime/format/allocations.h"

#include "ferrule/status.h"

#include <stdbool.h>

typedef struct word_list {
  const char **items;
  size_t count;
} word_list;

typedef struct run_options {
  const char *model;
  word_list inputs, outputs, updated, weights, entry, trace, plugins;
  bool profile, signature, help, version;
} run_options;

extern const char usage[];

fr_status parse_options(fr_allocations *owner, int count, char **words, run_options *out);
bool ends_with(const char *text, const char *suffix);

#endif
