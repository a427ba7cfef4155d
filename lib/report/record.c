// Runs a compilation, and notes what each pass leaves.
#include "lib/compiler/bug_report.h"
#include "lib/ir/inspect.h"
#include "lib/report/report.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct recorder {
  fr_record record;
  double pass_started;
  bool has_widths; // further targets repeat the passes, but the first to end is the one described
  fr_status status;
} recorder;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void add_stage(recorder *r, const char *pass, MlirOperation module, double seconds) {
  fr_record *record = &r->record;
  char *text = NULL;
  size_t size;
  if (r->status || (r->status = fr_print_module_briefly(module, &text, &size)))
    return;
  fr_arena scratch = {0};
  const char *earlier = pass ? record->stages.items[record->stages.count - 1].ir : NULL;
  fr_stage stage = {.pass = pass ? fr_arena_format(&record->arena, "%s", pass) : NULL,
                    .ir = earlier && strcmp(earlier, text) == 0
                              ? earlier
                              : fr_arena_copy(&record->arena, text, size + 1),
                    .op_count = fr_collect_ops(&scratch, module, NULL).count,
                    .seconds = seconds};
  FR_PUSH(&record->arena, record->stages, stage);
  fr_arena_release(&scratch);
  free(text);
}

static bool is_pass(recorder *r, const char *pass, const char *flag) {
  return strcmp(fr_flag_of_pass(&r->record.arena, pass), flag) == 0;
}

static const char *before_pass(void *data, const char *pass, MlirOperation module) {
  recorder *r = data;
  if (is_pass(r, pass, "graph-fuse"))
    fr_record_fusion(&r->record, module, pass);
  else if (is_pass(r, pass, "kernel-merge-equal"))
    fr_record_launches(&r->record, module);
  else if (is_pass(r, pass, "rebind-index-widths") && !r->has_widths)
    fr_record_schedules(&r->record, module);
  r->pass_started = now();
  return pass;
}

static void after_pass(void *data, const char *pass, MlirOperation module) {
  recorder *r = data;
  add_stage(r, pass, module, now() - r->pass_started);
  if (is_pass(r, pass, "kernel-merge-equal"))
    fr_record_merges(&r->record, module);
  if (is_pass(r, pass, "rebind-index-widths") && !r->has_widths) {
    fr_record_widths(&r->record, module);
    r->has_widths = true;
  }
}

fr_status fr_compile_report(MlirModule module, const fr_compile_options *options, const char *title,
                            char **html, size_t *size, fr_status *failure) {
  recorder r = {0};
  fr_compile_options whole = *options;
  whole.emit = FR_EMIT_ARTIFACT;
  add_stage(&r, NULL, mlirModuleGetOperation(module), 0);
  void *artifact;
  *failure = fr_compile_with_hooks(
      module, &whole, &(fr_pass_hooks){before_pass, after_pass, &r, true}, &artifact, size);
  free(artifact);

  *html = NULL;
  FILE *page = r.status ? NULL : open_memstream(html, size);
  if (page)
    fr_write_page(page, &r.record, title, whole.target ? whole.target : "cpu", *failure);
  if (!r.status && (!page || fclose(page) != 0))
    r.status = fr_status_create(FR_CODE_MEMORY, "out of memory for the report");
  if (r.record.graph.ptr)
    mlirOperationDestroy(r.record.graph);
  fr_arena_release(&r.record.arena);
  return r.status;
}
