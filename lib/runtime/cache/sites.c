// Bringing an artifact's source lines up to date, without compiling it again.
#include "lib/runtime/cache/cache.h"

#include "lib/runtime/format/container.h"
#include "lib/runtime/format/manifest.h"

#include <inttypes.h>
#include <stdlib.h>

static fr_status read_artifact(fr_allocations *owner, fr_bytes file, fr_artifact *out) {
  fr_container container;
  FR_TRY(fr_container_open(file, false, &container));
  fr_bytes manifest = {container.program.data, container.manifest_size};
  fr_bytes images = {manifest.data + manifest.size, container.program.size - manifest.size};
  return fr_manifest_read(owner, manifest, images, out);
}

fr_status fr_artifact_has_gpu_code(fr_bytes file, bool *out) {
  fr_allocations memory = {0};
  fr_artifact artifact = {0};
  fr_status status = read_artifact(&memory, file, &artifact);
  *out = artifact.gpu.target;
  fr_allocations_release(&memory);
  return status;
}

static void move_site(fr_artifact_site *site, const fr_move *moves, size_t count) {
  for (const fr_move *move = moves; move < moves + count; move++)
    if (site->line == move->from.line && site->column == move->from.column &&
        strcmp(site->file, move->from.file) == 0) {
      site->file = move->to.file;
      site->line = move->to.line;
      site->column = move->to.column;
      return;
    }
}

// A line of the width report may start with "file:line: ". Appends the new form of that, and gives
// the rest.
static const char *move_prefix(fr_text *text, const char *line, const fr_move *moves,
                               size_t count) {
  for (const fr_move *move = moves; move < moves + count; move++) {
    size_t length = strlen(move->from.file);
    char *rest;
    if (strncmp(line, move->from.file, length) == 0 && line[length] == ':' &&
        strtoll(line + length + 1, &rest, 10) == move->from.line && *rest == ':') {
      fr_text_format(text, "%s:%" PRId64, move->to.file, move->to.line);
      return rest;
    }
  }
  return line;
}

static fr_status encode_moved(fr_artifact *artifact, const fr_move *moves, size_t count,
                              void **bytes, size_t *size) {
  for (size_t i = 0; i < artifact->site_count; i++)
    move_site((fr_artifact_site *)&artifact->sites[i], moves, count);
  fr_text report = {0};
  for (const char *at = artifact->width_report; *at;) {
    const char *rest = move_prefix(&report, at, moves, count), *end = strchrnul(rest, '\n');
    at = *end ? end + 1 : end;
    fr_text_append(&report, rest, (size_t)(at - rest));
  }
  artifact->width_report = report.data;
  fr_status status =
      report.failed ? fr_status_out_of_memory() : fr_artifact_encode(artifact, bytes, size);
  fr_text_release(&report);
  return status;
}

fr_status fr_artifact_move_sites(fr_bytes file, const fr_move *moves, size_t count, void **bytes,
                                 size_t *size) {
  *bytes = NULL;
  fr_allocations memory = {0};
  fr_artifact artifact;
  fr_status status = read_artifact(&memory, file, &artifact);
  if (!status)
    status = encode_moved(&artifact, moves, count, bytes, size);
  fr_allocations_release(&memory);
  return status;
}
