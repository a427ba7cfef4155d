// The report's HTML. It has no script and refers to no other file.
#include "lib/report/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_LINE_SHOWN = 200, MAX_SOURCE_BYTES = 1 << 26 };

static const char style[] =
    "body{font:15px/1.45 system-ui,sans-serif;color:#1d2530;background:#fff;margin:0 auto;"
    "padding:1em 1.5em 3em;max-width:1500px}"
    "h1{font-size:1.5em;margin:.3em 0 0;overflow-wrap:anywhere}h2{font-size:1.2em}"
    "a{color:#1a5fb4}.dim{color:#5b6675}"
    "code,pre,h3{font-family:ui-monospace,monospace}code,pre{font-size:13px}"
    ".columns{display:flex;flex-wrap:wrap;gap:0 2em;align-items:flex-start}"
    ".columns>section{flex:1 1 420px;min-width:0}"
    "#graph{position:sticky;top:0;background:#fff}"
    "@media(max-width:950px){#graph{position:static}}"
    ".drawing{overflow:auto;max-height:88vh;border:1px solid #d5dae1;border-radius:6px;"
    "padding:8px}.drawing svg{display:block;margin:auto}"
    "#fit:checked~.drawing svg{max-width:100%;height:auto}label{color:#5b6675}"
    "#graph h2{display:inline-block;margin-right:1em}"
    "article{border:1px solid #d5dae1;border-radius:6px;margin-bottom:1em;overflow:hidden}"
    "article:target{outline:2px solid #1a5fb4}h3{font-size:1em;margin:0;padding:.4em .8em}"
    "dl{display:grid;grid-template-columns:auto minmax(0,1fr);gap:.35em 1em;margin:.7em .8em}"
    "dt{color:#5b6675}dd{margin:0;overflow-x:auto}"
    "table{border-collapse:collapse}td,th{padding:0 1em 0 0;text-align:left;vertical-align:top}"
    "th{font-weight:normal;color:#5b6675}.tight{white-space:nowrap}"
    "details{border-top:1px solid #d5dae1}summary{cursor:pointer;padding:.3em 0;"
    "overflow-wrap:anywhere}.same{border-top:1px solid #d5dae1;padding:.3em 0 .3em 1.1em}"
    "pre{background:#f6f7f9;padding:.8em;margin:0 0 .6em;overflow:auto;max-height:80vh}"
    ".error{background:#fdeaea;border-left:4px solid #c01c28;white-space:pre-wrap}";

typedef FR_ARRAY(const char *) line_list;

typedef struct page {
  FILE *out;
  fr_record *record;
  fr_map sources; // file name -> line_list
} page;

static void write_part(FILE *out, const char *text, size_t length) {
  for (size_t i = 0; i < length; i++)
    if (strchr("<>&\"", text[i]))
      fputs(text[i] == '<'   ? "&lt;"
            : text[i] == '>' ? "&gt;"
            : text[i] == '&' ? "&amp;"
                             : "&quot;",
            out);
    else
      fputc(text[i], out);
}

// `text` as text, between markup.
static void write_between(FILE *out, const char *before, const char *text, const char *after) {
  fputs(before, out);
  write_part(out, text, strlen(text));
  fputs(after, out);
}

// Empty unless it is a regular file that can be read.
static const line_list *lines_of(page *p, const char *path) {
  fr_arena *arena = &p->record->arena;
  line_list *lines = fr_map_get(&p->sources, path);
  if (lines)
    return lines;
  lines = FR_NEW(arena, line_list, 1);
  fr_map_put(arena, &p->sources, path, lines);
  struct stat file;
  bool is_text = stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size < MAX_SOURCE_BYTES;
  FILE *in = is_text ? fopen(path, "r") : NULL;
  char *line = NULL;
  for (size_t capacity = 0; in && getline(&line, &capacity, in) >= 0;) {
    const char *start = line + strspn(line, " \t");
    int length = (int)strcspn(start, "\r\n");
    FR_PUSH(arena, *lines,
            fr_arena_format(arena, "%.*s%s", length < MAX_LINE_SHOWN ? length : MAX_LINE_SHOWN,
                            start, length > MAX_LINE_SHOWN ? "..." : ""));
  }
  free(line);
  if (in)
    fclose(in);
  return lines;
}

static void write_source_lines(page *p, const fr_kernel_facts *kernel) {
  fputs("<dt>Source<dd><table>", p->out);
  for (size_t i = 0; i < kernel->lines.count; i++) {
    fr_source_line at = kernel->lines.items[i];
    const line_list *lines = lines_of(p, at.file);
    const char *slash = strrchr(at.file, '/');
    write_between(p->out, "<tr><td class=\"tight dim\" title=\"", at.file, "\">");
    write_between(p->out, "", slash ? slash + 1 : at.file, "");
    fprintf(p->out, ":%u", at.line);
    write_between(p->out, "<td><code>",
                  at.line && at.line <= lines->count ? lines->items[at.line - 1] : "", "</code>");
  }
  fputs("</table>\n", p->out);
}

static void write_memory(FILE *out, const fr_kernel_facts *kernel) {
  fputs("<dt>Memory<dd><table><tr><th><th>Buffer<th>Type<th>Bytes\n", out);
  for (size_t i = 0; i < kernel->buffers.count; i++) {
    const fr_kernel_buffer *buffer = &kernel->buffers.items[i];
    fprintf(out, "<tr><td class=tight>%s", buffer->is_written ? "writes" : "reads");
    write_between(out, "<td>", buffer->origin, "");
    write_between(out, "<td class=tight><code>", buffer->type, "</code>");
    write_between(out, "<td class=tight><code>", buffer->bytes, "</code>\n");
  }
  const fr_kernel_facts *code = kernel->same_as ? kernel->same_as : kernel;
  if (code->scratch_bytes)
    fprintf(out, "<tr><td>uses<td>a thread's scratch<td><td><code>%" PRId64 "</code>\n",
            code->scratch_bytes);
  if (code->shared_bytes)
    fprintf(out, "<tr><td>uses<td>a block's shared memory<td><td><code>%" PRId64 "</code>\n",
            code->shared_bytes);
  fputs("</table>\n", out);
}

static void write_kernel(page *p, const fr_kernel_facts *kernel) {
  FILE *out = p->out;
  fprintf(out, "<article id=\"kernel-%zu\"><h3 style=\"background:%s\">", kernel->number,
          fr_kernel_colour(kernel));
  write_between(out, "", kernel->name, "</h3><dl>\n");
  for (size_t i = 0; i < kernel->ops.count; i++)
    write_between(out, i ? ", " : "<dt>Ops<dd>", kernel->ops.items[i], "");
  if (kernel->same_as) {
    fprintf(out, "<dt>Code<dd>the same as <a href=\"#kernel-%zu\">", kernel->same_as->number);
    write_between(out, "", kernel->same_as->name, "</a>\n");
  }
  if (kernel->lines.count)
    write_source_lines(p, kernel);
  const char *widths = (kernel->same_as ? kernel->same_as : kernel)->widths;
  if (widths)
    write_between(out, "<dt>Widths<dd>", widths, "\n");
  write_memory(out, kernel);
  fputs("</dl></article>\n", out);
}

static void write_drawing(page *p) {
  const char *svg = NULL;
  fr_status status = fr_draw_graph(p->record, &svg);
  fputs("<section id=graph><h2>Graph</h2>\n", p->out);
  if (status) {
    fprintf(stderr, "warning: the report has no drawing: %s\n", fr_status_message(status));
    write_between(p->out, "<pre class=error>No drawing: ", fr_status_message(status), "</pre>");
  } else {
    fprintf(p->out,
            "<input type=checkbox id=fit checked> <label for=fit>fit the width</label>"
            "<div class=drawing>%s</div>",
            svg);
  }
  fputs("</section>\n", p->out);
  fr_status_destroy(status);
}

static void write_stage(FILE *out, const fr_stage *stage, bool is_changed) {
  fputs(is_changed ? "<details><summary>" : "<div class=\"same dim\">", out);
  write_between(out, "<code>", stage->pass ? stage->pass : "input", "</code> <span class=dim>");
  if (is_changed)
    fprintf(out, "%zu ops", stage->op_count);
  else
    fputs("no change", out);
  if (stage->pass)
    fprintf(out, ", %.1f ms", 1e3 * stage->seconds);
  if (is_changed)
    write_between(out, "</span></summary><pre>", stage->ir, "</pre></details>\n");
  else
    fputs("</span></div>\n", out);
}

void fr_write_page(FILE *out, fr_record *r, const char *title, const char *target,
                   fr_status failure) {
  page p = {.out = out, .record = r};
  fputs("<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
        "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n",
        out);
  write_between(out, "<title>", title, ": Ferrule report</title>\n");
  fprintf(out, "<style>%s</style>\n", style);
  write_between(out, "<h1>", title, "</h1>\n");
  write_between(out, "<div class=dim>Compiled for ", target, " by Ferrule " FERRULE_VERSION);
  fprintf(out, ". <a href=#kernels>Kernels</a>: %zu. <a href=#passes>Passes</a>: %zu.</div>\n",
          r->kernels.count, r->stages.count - 1);
  if (failure)
    write_between(out, "<h2>The compilation failed</h2><pre class=error>",
                  fr_status_message(failure), "</pre>\n");

  fputs("<div class=columns>\n", out);
  if (r->nodes.count)
    write_drawing(&p);
  fputs("<section id=kernels><h2>Kernels</h2>\n", out);
  for (size_t i = 0; i < r->kernels.count; i++)
    write_kernel(&p, r->kernels.items[i]);
  fputs("</section></div>\n<section id=passes><h2>The IR after each pass</h2>\n", out);
  for (size_t i = 0; i < r->stages.count; i++)
    write_stage(out, &r->stages.items[i], !i || r->stages.items[i].ir != r->stages.items[i - 1].ir);
  fputs("</section>\n</html>\n", out);
}
