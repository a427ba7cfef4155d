// The graph as SVG, laid out by Graphviz, with a box around the ops of each kernel.
#include "dialects/graph/types.h"
#include "lib/ir/inspect.h"
#include "lib/report/report.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Graphviz takes minutes for many more.
enum { MAX_NODES = 2000 };

const char *fr_kernel_colour(const fr_kernel_facts *kernel) {
  static const char *const colours[] = {"#d6e6fa", "#fbe3c8", "#d5eed9", "#ecdcf5",
                                        "#fbf1c0", "#cdeeee", "#f9d9df", "#e2e6cc"};
  return colours[kernel->number % FR_COUNT(colours)];
}

// Inside a quoted label, where Graphviz would also act on backslashes and on entities.
static void write_label(FILE *out, const char *text) {
  for (; *text; text++)
    if (strchr("\"\\", *text))
      fprintf(out, "\\%c", *text);
    else if (*text == '&')
      fputs("&amp;", out);
    else
      fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
}

static void write_node(FILE *out, const fr_node *node) {
  fprintf(out, "n%zu [label=\"", node->number);
  write_label(out, node->label);
  if (node->value.ptr) {
    fr_shape shape = fr_shape_of(node->value);
    fputs("\\n", out);
    write_label(out, fr_shape_text(mlirValueGetContext(node->value), &shape));
  }
  for (size_t i = 1; i < node->kernels.count; i++) {
    fputs(i == 1 ? "\\nalso in " : ", ", out);
    write_label(out, node->kernels.items[i]->name);
  }
  fr_source_line at =
      node->op.ptr ? fr_source_line_of(mlirOperationGetLocation(node->op)) : (fr_source_line){0};
  fputs("\" tooltip=\"", out);
  write_label(out, at.file ? at.file : node->label);
  if (at.file)
    fprintf(out, ":%u", at.line);
  fprintf(out, "\"%s]\n", node->kernels.count ? "" : " fillcolor=\"#eef0f3\"");
}

static void write_kernel(FILE *out, const fr_record *r, size_t drawn,
                         const fr_kernel_facts *kernel) {
  fprintf(out, "subgraph cluster_%zu {\nhref=\"#kernel-%zu\" fillcolor=\"%s\" label=\"",
          kernel->number, kernel->number, fr_kernel_colour(kernel));
  write_label(out, kernel->name);
  fputs("\"\n", out);
  for (size_t i = 0; i < drawn; i++)
    if (r->nodes.items[i]->kernels.count && r->nodes.items[i]->kernels.items[0] == kernel)
      fprintf(out, "n%zu\n", i);
  fputs("}\n", out);
}

static void write_edges(FILE *out, const fr_record *r, const fr_node *node) {
  for (size_t i = 0; i < fr_operand_count(node->op); i++) {
    const fr_node *from = fr_map_get(&r->nodes_by_key, fr_operand(node->op, i).ptr);
    fprintf(out, "n%zu -> n%zu\n", from->number, node->number);
  }
  // What a region yields goes back to its loop or branch.
  const fr_node *owner =
      fr_map_get(&r->nodes_by_key, mlirOperationGetParentOperation(node->op).ptr);
  if (owner && !mlirOperationGetNextInBlock(node->op).ptr)
    fprintf(out, "n%zu -> n%zu [style=dashed constraint=false]\n", node->number, owner->number);
}

static void write_dot(FILE *out, const fr_record *r) {
  size_t drawn = r->nodes.count < MAX_NODES ? r->nodes.count : MAX_NODES;
  fputs("digraph graph_ {\n"
        "graph [fontname=Helvetica fontsize=12 bgcolor=transparent style=\"filled,rounded\" "
        "pencolor=\"#8a94a3\" labeljust=l nodesep=0.25 ranksep=0.3 tooltip=\" \" nslimit=4]\n"
        "node [fontname=Helvetica fontsize=10 shape=box style=\"filled,rounded\" fillcolor=white "
        "color=\"#5b6675\" height=0.3 margin=\"0.1,0.04\"]\n"
        "edge [color=\"#5b6675\" arrowsize=0.6 tooltip=\" \"]\n",
        out);
  for (size_t i = 0; i < drawn; i++) {
    write_node(out, r->nodes.items[i]);
    if (r->nodes.items[i]->op.ptr)
      write_edges(out, r, r->nodes.items[i]);
  }
  for (size_t i = 0; i < r->kernels.count; i++)
    write_kernel(out, r, drawn, r->kernels.items[i]);
  if (drawn < r->nodes.count)
    fprintf(out, "rest [label=\"%zu further ops are not drawn\" penwidth=2]\n",
            r->nodes.count - drawn);
  fputs("}\n", out);
}

static fr_status run_dot(FILE *in, FILE *out) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(in), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
  pid_t child;
  int error =
      posix_spawnp(&child, "dot", &actions, NULL, (char *[]){"dot", "-Tsvg", NULL}, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error)
    return fr_status_create(FR_CODE_UNSUPPORTED, "cannot run dot (%s): install Graphviz",
                            strerror(error));
  int status = 0;
  return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0
             ? FR_OK
             : fr_status_create(FR_CODE_UNSUPPORTED, "Graphviz's dot failed");
}

static fr_status draw(fr_record *r, FILE *dot, FILE *drawing, const char **svg) {
  write_dot(dot, r);
  if (fflush(dot) != 0 || lseek(fileno(dot), 0, SEEK_SET) < 0)
    return fr_status_create(FR_CODE_IO, "cannot write a temporary file: %s", strerror(errno));
  FR_TRY(run_dot(dot, drawing));
  off_t size = lseek(fileno(drawing), 0, SEEK_END);
  char *text = fr_arena_alloc(&r->arena, size > 0 ? (size_t)size + 1 : 1);
  // What comes before the element is for a file of its own.
  *svg = size > 0 && pread(fileno(drawing), text, (size_t)size, 0) == size ? strstr(text, "<svg")
                                                                           : NULL;
  return *svg ? FR_OK : fr_status_create(FR_CODE_UNSUPPORTED, "Graphviz's dot gave no drawing");
}

fr_status fr_draw_graph(fr_record *r, const char **svg) {
  FILE *dot = tmpfile(), *drawing = tmpfile();
  fr_status status =
      dot && drawing
          ? draw(r, dot, drawing, svg)
          : fr_status_create(FR_CODE_IO, "cannot make a temporary file: %s", strerror(errno));
  if (dot)
    fclose(dot);
  if (drawing)
    fclose(drawing);
  return status;
}
