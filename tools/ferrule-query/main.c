// ferrule-query: what this machine offers to Ferrule.
#include "lib/runtime/cpu/features.h"
#include "lib/runtime/cpu/limits.h"
#include "lib/runtime/format/json.h"
#include "lib/runtime/gpu/device.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { FAILED = 1, MISUSED = 2 };

static const char usage[] = "usage: ferrule-query [--json]\n"
                            "\n"
                            "Describes the CPU and each GPU, or says why no GPU was found.\n"
                            "\n"
                            "  --json     print one JSON object\n"
                            "  --version  print Ferrule's version\n"
                            "  --help     print this text\n";

typedef struct machine {
  char cpu_name[256]; // "" where the kernel gives none
  int threads;
  int32_t gpu_count;
} machine;

static void read_cpu_name(machine *m) {
  FILE *file = fopen("/proc/cpuinfo", "re");
  if (!file)
    return;
  char line[sizeof m->cpu_name];
  while (!m->cpu_name[0] && fgets(line, sizeof line, file)) {
    const char *colon = strstr(line, ": ");
    if (colon && strncmp(line, "model name", strlen("model name")) == 0)
      memcpy(m->cpu_name, colon + 2, strcspn(colon + 2, "\n"));
  }
  (void)fclose(file);
}

static void write_features(fr_text *text, const char *separator, const char *quote) {
  const char *name;
  for (size_t i = 0, shown = 0; (name = fr_artifact_testable_feature(fr_host_architecture, i)); i++)
    if (fr_host_has_feature(name))
      fr_text_format(text, "%s%s%s%s", shown++ ? separator : "", quote, name, quote);
}

static double gibibytes(uint64_t bytes) { return (double)bytes / (1 << 30); }

static fr_status write_text(fr_text *text, const machine *m) {
  fr_text_format(text,
                 "cpu: %s\n  architecture: %s\n  threads: %d\n  memory: %.1f GiB\n  features: ",
                 m->cpu_name[0] ? m->cpu_name : "unnamed", fr_host_architecture, m->threads,
                 gibibytes(fr_memory_limit()));
  write_features(text, " ", "");
  fr_text_format(text, "\n");
  for (int32_t i = 0; i < m->gpu_count; i++) {
    const fr_gpu_info *gpu;
    FR_TRY(fr_gpu_describe(i, &gpu));
    fr_text_format(text,
                   "gpu:%d: %s\n  architecture: %s\n  uuid: %s\n  memory: %.1f GiB\n"
                   "  driver: %s %s%s\n",
                   i, gpu->name, gpu->architecture, *gpu->uuid ? gpu->uuid : "unknown",
                   gibibytes(gpu->memory_bytes), gpu->api, gpu->driver_version,
                   gpu->is_simulated ? ", simulated" : "");
  }
  const char *notes = fr_gpu_search_notes();
  if (*notes)
    fr_text_format(text, "%s:\n", m->gpu_count ? "no other GPU was found" : "no GPU was found");
  for (size_t length; *notes; notes += length + (notes[length] != '\0')) {
    length = strcspn(notes, "\n");
    fr_text_format(text, "  %.*s\n", (int)length, notes);
  }
  return FR_OK;
}

static void write_member(fr_text *text, const char *key, const char *value) {
  fr_text_format(text, "\"%s\": ", key);
  fr_json_write_string(text, value);
  fr_text_format(text, ", ");
}

static fr_status write_json(fr_text *text, const machine *m) {
  fr_text_format(text, "{\"cpu\": {");
  write_member(text, "name", m->cpu_name);
  write_member(text, "architecture", fr_host_architecture);
  fr_text_format(text, "\"threads\": %d, \"memory_bytes\": %" PRIu64 ", \"features\": [",
                 m->threads, fr_memory_limit());
  write_features(text, ", ", "\"");
  fr_text_format(text, "]},\n \"gpus\": [");
  for (int32_t i = 0; i < m->gpu_count; i++) {
    const fr_gpu_info *gpu;
    FR_TRY(fr_gpu_describe(i, &gpu));
    fr_text_format(text, "%s{\"index\": %d, ", i ? ",\n  " : "", i);
    write_member(text, "name", gpu->name);
    write_member(text, "architecture", gpu->architecture);
    write_member(text, "uuid", gpu->uuid);
    write_member(text, "api", gpu->api);
    write_member(text, "driver_version", gpu->driver_version);
    fr_text_format(text, "\"memory_bytes\": %" PRIu64 ", \"simulated\": %s}", gpu->memory_bytes,
                   gpu->is_simulated ? "true" : "false");
  }
  fr_text_format(text, "],\n \"gpu_notes\": ");
  fr_json_write_string(text, fr_gpu_search_notes());
  fr_text_format(text, "}\n");
  return FR_OK;
}

static fr_status describe(fr_text *text, bool as_json) {
  machine m = {0};
  read_cpu_name(&m);
  FR_TRY(fr_thread_count(&m.threads));
  FR_TRY(fr_gpu_count(&m.gpu_count));
  return as_json ? write_json(text, &m) : write_text(text, &m);
}

static fr_status print(const fr_text *text) {
  if (text->failed)
    return fr_status_out_of_memory();
  if (fputs(text->data, stdout) < 0 || fflush(stdout) != 0)
    return fr_status_create(FR_CODE_IO, "cannot write to standard output: %s", strerror(errno));
  return FR_OK;
}

int main(int count, char **words) {
  const char *option = count > 1 ? words[1] : "";
  bool as_json = strcmp(option, "--json") == 0, version = strcmp(option, "--version") == 0;
  bool help = strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0;
  int understood = 1 + (as_json || version || help);
  if (count > understood) {
    (void)fprintf(stderr,
                  "ferrule-query: error: unexpected argument '%s'\nsee ferrule-query --help\n",
                  words[understood]);
    return MISUSED;
  }
  fr_text text = {0};
  fr_status status = FR_OK;
  if (help || version)
    fr_text_format(&text, "%s", help ? usage : "ferrule-query " FERRULE_VERSION "\n");
  else
    status = describe(&text, as_json);
  if (!status)
    status = print(&text);
  fr_text_release(&text);
  if (!status)
    return 0;
  (void)fprintf(stderr, "ferrule-query: error: %s\n", fr_status_message(status));
  fr_status_destroy(status);
  return FAILED;
}
