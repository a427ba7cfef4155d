#include "lib/runtime/profile.h"

#include "lib/runtime/cpu/thread.h"
#include "lib/runtime/file.h"
#include "lib/runtime/format/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct launch {
  size_t kernel;
  int64_t start, end; // in nanoseconds
} launch;

struct fr_profile {
  fr_allocations names;
  fr_text kernels, launches; // arrays of fr_kernel_totals and of launch
  bool is_running;
};

static fr_kernel_totals *kernels_of(const fr_profile *profile, size_t *count) {
  *count = profile->kernels.size / sizeof(fr_kernel_totals);
  return (void *)profile->kernels.data;
}

static launch *launches_of(const fr_profile *profile, size_t *count) {
  *count = profile->launches.size / sizeof(launch);
  return (void *)profile->launches.data;
}

fr_status fr_profile_create(fr_profile **out) {
  *out = calloc(1, sizeof **out);
  return *out ? FR_OK : fr_status_out_of_memory();
}

void fr_profile_destroy(fr_profile *profile) {
  if (!profile)
    return;
  fr_allocations_release(&profile->names);
  fr_text_release(&profile->kernels);
  fr_text_release(&profile->launches);
  free(profile);
}

const fr_kernel_totals *fr_profile_kernel(const fr_profile *profile, size_t index) {
  size_t count;
  const fr_kernel_totals *kernels = kernels_of(profile, &count);
  return index < count ? &kernels[index] : NULL;
}

static const char *own_copy(fr_profile *profile, const char *text) {
  char *copy = fr_allocations_add(&profile->names, strlen(text) + 1, 1);
  return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static fr_status find_kernel(fr_profile *profile, const fr_artifact_site *site, size_t *index) {
  fr_kernel_totals own = {site->message ? site->message : "", site->file ? site->file : "",
                          .line = site->line};
  const fr_kernel_totals *known;
  for (*index = 0; (known = fr_profile_kernel(profile, *index)); ++*index)
    if (known->line == own.line && strcmp(known->kernel, own.kernel) == 0 &&
        strcmp(known->file, own.file) == 0)
      return FR_OK;
  own.kernel = own_copy(profile, own.kernel);
  own.file = own_copy(profile, own.file);
  if (own.kernel && own.file)
    fr_text_append(&profile->kernels, &own, sizeof own);
  return fr_profile_kernel(profile, *index) ? FR_OK : fr_status_out_of_memory();
}

fr_status fr_profile_begin_launch(fr_profile *profile, const fr_artifact_site *site,
                                  double operations, double bytes) {
  launch own = {0};
  FR_TRY(find_kernel(profile, site, &own.kernel));
  own.start = own.end = fr_nanoseconds();
  fr_text_append(&profile->launches, &own, sizeof own);
  if (profile->launches.failed)
    return fr_status_out_of_memory();
  size_t count;
  fr_kernel_totals *totals = &kernels_of(profile, &count)[own.kernel];
  totals->launches++;
  totals->operations += operations;
  totals->bytes += bytes;
  profile->is_running = true;
  return FR_OK;
}

void fr_profile_end_launch(fr_profile *profile) {
  if (!profile->is_running)
    return;
  profile->is_running = false;
  size_t count;
  launch *last = launches_of(profile, &count);
  last += count - 1;
  last->end = fr_nanoseconds();
  kernels_of(profile, &count)[last->kernel].seconds += (double)(last->end - last->start) * 1e-9;
}

static int slowest_first(const void *x, const void *y) {
  double one = ((const fr_kernel_totals *)x)->seconds,
         other = ((const fr_kernel_totals *)y)->seconds;
  return (one < other) - (one > other);
}

static void write_rate(fr_text *text, double amount, double seconds) {
  if (isfinite(amount) && amount > 0 && seconds > 0)
    fr_text_format(text, " %9.1f", amount / seconds * 1e-9);
  else
    fr_text_format(text, " %9s", "-");
}

fr_status fr_profile_table(const fr_profile *profile, char **text) {
  size_t count;
  const fr_kernel_totals *kernels = kernels_of(profile, &count);
  fr_kernel_totals *sorted = calloc(count + 1, sizeof *sorted);
  *text = NULL;
  if (!sorted)
    return fr_status_out_of_memory();
  double total = 0;
  for (size_t i = 0; i < count; i++)
    total += (sorted[i] = kernels[i]).seconds;
  qsort(sorted, count, sizeof *sorted, slowest_first);

  fr_text table = {0};
  fr_text_format(&table, "%12s %6s %9s %9s %9s  %-20s source\n", "time (us)", "share", "launches",
                 "GFLOP/s", "GB/s", "kernel");
  for (const fr_kernel_totals *row = sorted; row < sorted + count; row++) {
    fr_text_format(&table, "%12.1f %5.1f%% %9" PRId64, row->seconds * 1e6,
                   total > 0 ? 100 * row->seconds / total : 0, row->launches);
    write_rate(&table, row->operations, row->seconds);
    write_rate(&table, row->bytes, row->seconds);
    fr_text_format(&table, "  %-20s %s:%" PRId64 "\n", row->kernel, *row->file ? row->file : "?",
                   row->line);
  }
  fr_text_format(&table, "%12.1f in all\n", total * 1e6);
  free(sorted);
  if (table.failed) {
    fr_text_release(&table);
    return fr_status_out_of_memory();
  }
  *text = table.data;
  return FR_OK;
}

// As whole numbers and a point, which no locale changes.
static void write_microseconds(fr_text *text, const char *key, int64_t nanoseconds) {
  fr_text_format(text, ",\"%s\":%" PRId64 ".%03" PRId64, key, nanoseconds / 1000,
                 nanoseconds % 1000);
}

fr_status fr_profile_save_trace(const fr_profile *profile, const char *path) {
  size_t count;
  const launch *launches = launches_of(profile, &count);
  fr_text json = {0};
  fr_text_format(&json, "{\"traceEvents\":[");
  for (size_t i = 0; i < count; i++) {
    const fr_kernel_totals *kernel = fr_profile_kernel(profile, launches[i].kernel);
    fr_text_format(&json, "%s\n{\"ph\":\"X\",\"pid\":1,\"tid\":1,\"name\":", i ? "," : "");
    fr_json_write_string(&json, kernel->kernel);
    write_microseconds(&json, "ts", launches[i].start - launches->start);
    write_microseconds(&json, "dur", launches[i].end - launches[i].start);
    fr_text_format(&json, ",\"args\":{\"file\":");
    fr_json_write_string(&json, kernel->file);
    fr_text_format(&json, ",\"line\":%" PRId64 "}}", kernel->line);
  }
  fr_text_format(&json, "\n]}\n");
  fr_status status = json.failed
                         ? fr_status_out_of_memory()
                         : fr_file_replace(path, &(fr_bytes){(void *)json.data, json.size}, 1);
  fr_text_release(&json);
  return status;
}
