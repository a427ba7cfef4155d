// A dialect's reference, in Markdown, from its tables.
#include "lib/bridge/passes.h"
#include "lib/ir/arena.h"
#include "lib/ir/op_layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Plain text, on one line and with nothing that Markdown would act on.
static void write_text(FILE *out, const char *text) {
  for (bool in_code = false; text && *text; text++) {
    in_code ^= *text == '`';
    if (*text == '|' || (!in_code && strchr("<*[\\", *text)))
      fputc('\\', out);
    fputc(*text == '\n' ? ' ' : *text, out);
  }
}

static void write_parameterized(FILE *out, const char *title, char sigil, const char *dialect,
                                const fr_param_def *const *rows) {
  if (rows && *rows)
    fprintf(out, "\n## %s\n\n| Name | Meaning |\n|---|---|\n", title);
  for (; rows && *rows; rows++) {
    fprintf(out, "| `%c%s.%s` | ", sigil, dialect, (*rows)->name);
    write_text(out, (*rows)->summary);
    fputs(" |\n", out);
  }
}

static void write_slots(FILE *out, const char *title, const fr_slots *slots) {
  if (slots->name_count)
    fprintf(out, "- %s: ", title);
  for (size_t i = 0; i < slots->name_count; i++) {
    const char *number = slots->max == SIZE_MAX ? " (any number)" : " (optional)";
    fprintf(out, "`%s`%s%s", slots->names[i], fr_slot_varies(slots, i) ? number : "",
            i + 1 < slots->name_count ? ", " : "\n");
  }
}

static void write_attributes(FILE *out, const fr_op_layout *layout) {
  for (size_t i = 0, count = layout->row.attribute_count; i < count; i++) {
    const fr_attr_slot *slot = &layout->attributes[i];
    fprintf(out, "%s`%s` (%s%s)%s", i ? "" : "- Attributes: ", slot->name, slot->kind->name,
            slot->optional ? ", optional" : "", i + 1 < count ? ", " : "\n");
  }
}

static void write_traits(FILE *out, const fr_op_def *def) {
  const struct {
    bool holds;
    const char *text;
  } traits[] = {
      {def->traits & FR_PURE, "pure"},
      {def->traits & FR_MAY_FAIL, "may fail"},
      {def->traits & FR_READS, "reads memory"},
      {def->traits & FR_WRITES, "writes memory"},
      {def->traits & FR_ALLOCATES, "allocates"},
      {def->traits & FR_RECURSIVE, "has its regions' effects"},
      {def->traits & FR_TERMINATOR, "terminator"},
      {def->traits & FR_COMMUTATIVE, "commutative"},
      {def->traits & FR_CONSTANT, "constant"},
      {def->traits & FR_ISOLATED, "isolated from above"},
      {def->traits & FR_SYMBOL, "symbol"},
      {def->traits & FR_NO_TERMINATOR, "needs no terminator"},
      {def->infer, "infers its types"},
      {def->fold, "folds"},
      {def->canonicalize, "has a canonical form"},
  };
  size_t written = 0;
  for (size_t i = 0; i < FR_COUNT(traits); i++)
    if (traits[i].holds)
      fprintf(out, "%s%s", written++ ? ", " : "- Traits: ", traits[i].text);
  if (written)
    fputc('\n', out);
}

// Each name between `before` and `after`, with commas between them.
static void write_names(FILE *out, const fr_slots *slots, const char *before, const char *after) {
  for (size_t i = 0; i < slots->name_count; i++)
    fprintf(out, "%s%s%s%s", i ? ", " : "", before, slots->names[i], after);
}

static void write_default_syntax(FILE *out, const fr_op_layout *layout) {
  fputs(layout->operands.max ? " " : "", out);
  write_names(out, &layout->operands, "$", "");
  fputs(layout->successors.max ? " [" : "", out);
  write_names(out, &layout->successors, "$", "");
  fputs(layout->successors.max ? "]" : "", out);
  for (size_t i = 0; i < layout->row.attribute_count; i++) {
    const fr_attr_slot *slot = &layout->attributes[i];
    fprintf(out, "%s%s%s", slot->optional ? " (" : "",
            i                ? ", "
            : slot->optional ? ""
                             : " ",
            slot->name);
    if (slot->kind->parse)
      fprintf(out, " = $%s", slot->name);
    fputs(slot->optional ? ")?" : "", out);
  }
  fputs(layout->operands.max || layout->results.max ? " : " : "", out);
  write_names(out, &layout->operands, "type($", ")");
  fputs(layout->operands.max && layout->results.max ? " -> " : "", out);
  write_names(out, &layout->results, "type($", ")");
  for (size_t i = 0; i < layout->regions.name_count; i++)
    fprintf(out, " %s $%s", layout->regions.names[i], layout->regions.names[i]);
}

static void write_op(FILE *out, const fr_dialect_def *dialect, const fr_op_layout *layout) {
  const fr_op_def *def = layout->row.def;
  fprintf(out, "\n### `%s`\n\n", layout->row.full_name);
  const char *more = dialect->describe ? dialect->describe(def) : NULL;
  write_text(out, def->summary);
  fputs(def->summary && more ? " " : "", out);
  write_text(out, more);
  fputs(def->summary || more ? "\n\n" : "", out);
  if (def->description)
    fprintf(out, "%s\n\n", def->description);
  if (!def->parse) {
    fprintf(out, "- Syntax: `%s", layout->row.full_name);
    if (def->syntax)
      fprintf(out, "%s%s", *def->syntax ? " " : "", def->syntax);
    else
      write_default_syntax(out, layout);
    fputs("`\n", out);
  } else if (!def->description) {
    fputs("- Syntax: custom\n", out);
  }
  write_slots(out, "Operands", &layout->operands);
  write_attributes(out, layout);
  write_slots(out, "Results", &layout->results);
  write_slots(out, "Regions", &layout->regions);
  write_slots(out, "Successors", &layout->successors);
  write_traits(out, def);
}

static bool belongs_to(const char *flag, const char *dialect) {
  return strncmp(flag, dialect, strlen(dialect)) == 0 && flag[strlen(dialect)] == '-';
}

static void write_pass(FILE *out, size_t position, const char *flag, const char *summary,
                       const fr_option_def *options) {
  fprintf(out, "%s| `--%s` | ", position ? "" : "\n## Passes\n\n| Flag | Effect |\n|---|---|\n",
          flag);
  write_text(out, summary);
  for (; options && options->name; options++) {
    fprintf(out, "<br>`%s=%s`: ", options->name, options->fallback ? options->fallback : "");
    write_text(out, options->summary);
  }
  fputs(" |\n", out);
}

static void write_passes(FILE *out, const char *dialect) {
  size_t count = 0;
  const fr_pipeline_def *pipeline;
  for (size_t i = 0; (pipeline = fr_bridge_pipeline_at(i)); i++)
    if (belongs_to(pipeline->flag, dialect))
      write_pass(out, count++, pipeline->flag, pipeline->summary, pipeline->options);
  const fr_pass_def *pass;
  for (size_t i = 0; (pass = fr_bridge_pass_at(i)); i++)
    if (belongs_to(pass->flag, dialect))
      write_pass(out, count++, pass->flag, pass->summary, pass->options);
}

static int by_name(const void *x, const void *y) {
  return strcmp((*(const fr_bridge_op *const *)x)->full_name,
                (*(const fr_bridge_op *const *)y)->full_name);
}

static void write_ops(FILE *out, const fr_bridge_dialect *table) {
  fr_arena scratch = {0};
  FR_ARRAY(const fr_bridge_op *) rows = {0};
  for (const fr_bridge_op *row = NULL; (row = fr_bridge_next_op(table, row));)
    FR_PUSH(&scratch, rows, row);
  if (rows.count) {
    qsort((void *)rows.items, rows.count, sizeof *rows.items, by_name);
    fputs("\n## Ops\n\nIn a syntax, `$x` is the op's part of that name, and `(...)?` may be left "
          "out.\n",
          out);
  }
  for (size_t i = 0; i < rows.count; i++)
    write_op(out, table->def, fr_layout_of(rows.items[i]));
  fr_arena_release(&scratch);
}

fr_status fr_dialect_reference(const char *name, char **out) {
  *out = NULL;
  const fr_bridge_dialect *table = name ? fr_bridge_find_dialect(name) : NULL;
  if (!table)
    return fr_status_create(FR_CODE_ARGUMENT,
                            "'%s' is not a dialect of Ferrule or of a loaded plugin",
                            name ? name : "");
  size_t size;
  FILE *text = open_memstream(out, &size);
  if (text) {
    fprintf(text, "<!-- Written by `ferrule-opt --dialect-docs=%s`. -->\n\n", name);
    fprintf(text, "# The %s dialect: reference\n\n", name);
    write_text(text, table->def->summary);
    fputc('\n', text);
    write_parameterized(text, "Types", '!', name, table->def->types);
    write_parameterized(text, "Attributes", '#', name, table->def->attributes);
    write_passes(text, name);
    write_ops(text, table);
  }
  return text && fclose(text) == 0
             ? FR_OK
             : fr_status_create(FR_CODE_MEMORY, "out of memory for a reference");
}
