// Keeps the counters of each kernel and of each driver call, by name, and writes them as JSON.
// PTX's names need no escapes.
#include "lib/sim/driver/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct total {
  const char *kernel;
  sim_counters counters;
} total;

static fr_arena names;
static FR_ARRAY(total) totals;

enum { MOST_FUNCTIONS = 256 };
static struct {
  const char *name;
  uint64_t count;
} calls[MOST_FUNCTIONS];

void sim_count_call(const char *name) {
  size_t i = 0;
  while (i + 1 < MOST_FUNCTIONS && calls[i].name && calls[i].name != name)
    i++;
  calls[i].name = name;
  calls[i].count++;
}

size_t fr_sim_calls(char *json, size_t capacity) {
  sim_call call = sim_enter(__func__, SIM_NEEDS_NOTHING);
  fr_arena scratch = {0};
  fr_characters text = {0};
  for (size_t i = 0; call.locked && i < MOST_FUNCTIONS && calls[i].name; i++)
    if (strncmp(calls[i].name, "cu", 2) == 0)
      fr_append_text(&scratch, &text,
                     fr_arena_format(&scratch, "%s\"%s\": %" PRIu64, text.count ? ", " : "",
                                     calls[i].name, calls[i].count));
  sim_leave(&call);
  int length = snprintf(json, capacity, "{%.*s}", (int)text.count, text.count ? text.items : "");
  fr_arena_release(&scratch);
  return (size_t)length + 1;
}

static const char *format_fields(fr_arena *arena, const char *kernel,
                                 const sim_counters *counters) {
#define FIELD_FORMAT(name) ", \"" #name "\": %" PRIu64
#define FIELD_VALUE(name) , counters->name
  return fr_arena_format(arena, "\"kernel\": \"%s\"" SIM_COUNTERS(FIELD_FORMAT),
                         kernel SIM_COUNTERS(FIELD_VALUE));
}

static void log_launch(const sim_launch *launch, const sim_counters *counters) {
  FILE *file = fopen(sim.counters_path, "ae");
  if (!file) {
    perror("ferrule: FERRULE_SIM_COUNTERS");
    return;
  }
  fr_arena scratch = {0};
  const uint32_t *grid = launch->grid, *block = launch->block;
  fprintf(file, "{%s, \"grid\": [%u, %u, %u], \"block\": [%u, %u, %u], \"shared_bytes\": %u}\n",
          format_fields(&scratch, launch->kernel->name, counters), grid[0], grid[1], grid[2],
          block[0], block[1], block[2],
          launch->kernel->static_shared_bytes + launch->dynamic_shared_bytes);
  fr_arena_release(&scratch);
  fclose(file);
}

void sim_add_counters(const sim_launch *launch, const sim_counters *counters) {
  if (sim.counters_path)
    log_launch(launch, counters);
  size_t i = 0;
  while (i < totals.count && strcmp(totals.items[i].kernel, launch->kernel->name) != 0)
    i++;
  if (i == totals.count)
    FR_PUSH(&names, totals, (total){.kernel = fr_arena_format(&names, "%s", launch->kernel->name)});
#define ADD_FIELD(name) totals.items[i].counters.name += counters->name;
  SIM_COUNTERS(ADD_FIELD)
}

size_t fr_sim_counters(char *json, size_t capacity) {
  sim_call call = sim_enter(__func__, SIM_NEEDS_NOTHING);
  fr_arena scratch = {0};
  fr_characters text = {0};
  for (size_t i = 0; call.locked && i < totals.count; i++) {
    fr_append_text(&scratch, &text, i ? ",\n {" : "{");
    fr_append_text(&scratch, &text,
                   format_fields(&scratch, totals.items[i].kernel, &totals.items[i].counters));
    fr_append_text(&scratch, &text, "}");
  }
  sim_leave(&call);
  int length = snprintf(json, capacity, "[%.*s]", (int)text.count, text.count ? text.items : "");
  fr_arena_release(&scratch);
  return (size_t)length + 1;
}

void fr_sim_reset_counters(void) {
  sim_call call = sim_enter(__func__, SIM_NEEDS_NOTHING);
  if (call.locked) {
    fr_arena_release(&names);
    memset(&totals, 0, sizeof totals);
  }
  sim_leave(&call);
}
