// Reads a dialect's tables, refuses their mistakes, and hands the rest to the bridge.
#include "lib/ir/arena.h"
#include "lib/ir/op_layout.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"
#define SPACES " \t\n"

typedef FR_ARRAY(const char *) name_list;

typedef struct reader {
  fr_arena arena;
  const char *subject; // the dialect or row that a mistake is in
} reader;

#define MISTAKE(reader, format, ...)                                                               \
  fr_status_create(FR_CODE_ARGUMENT, "%s: " format, (reader)->subject, ##__VA_ARGS__)

bool fr_is_identifier(const char *text) {
  return strspn(text, LETTERS) > 0 && !text[strspn(text, LETTERS DIGITS)];
}

static bool is_row_name(const char *text) {
  return text && strspn(text, LETTERS) > 0 && !text[strspn(text, LETTERS DIGITS ".")];
}

static bool contains(const char *const *names, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++)
    if (strcmp(names[i], name) == 0)
      return true;
  return false;
}

// Copies the text up to `separator` without the spaces around it. Leaves *rest past the
// separator, or NULL if there is none.
static char *next_field(reader *r, const char **rest, char separator) {
  const char *start = *rest + strspn(*rest, SPACES);
  const char *end = strchr(start, separator);
  size_t length = end ? (size_t)(end - start) : strlen(start);
  while (length && strchr(SPACES, start[length - 1]))
    length--;
  *rest = end ? end + 1 : NULL;
  return fr_arena_format(&r->arena, "%.*s", (int)length, start);
}

static const char *unless_blank(const char *list) {
  return list && list[strspn(list, SPACES)] ? list : NULL;
}

static bool strip_suffix(char *text, const char *suffix) {
  size_t length = strlen(text), suffix_length = strlen(suffix);
  if (length < suffix_length || strcmp(text + length - suffix_length, suffix) != 0)
    return false;
  text[length - suffix_length] = '\0';
  return true;
}

static fr_status add_name(reader *r, name_list *names, const char *noun, const char *name) {
  if (!fr_is_identifier(name))
    return MISTAKE(r, "'%s' is not a valid %s name", name, noun);
  if (contains(names->items, names->count, name))
    return MISTAKE(r, "%s '%s' is declared twice", noun, name);
  FR_PUSH(&r->arena, *names, name);
  return FR_OK;
}

static fr_status read_slots(reader *r, const char *list, const char *noun, fr_slots *out) {
  name_list names = {0};
  for (const char *rest = unless_blank(list); rest;) {
    if (out->min != out->max)
      return MISTAKE(r, "only the last %s may end in '...' or '?'", noun);
    char *name = next_field(r, &rest, ',');
    if (strip_suffix(name, "..."))
      out->max = SIZE_MAX;
    else if (strip_suffix(name, "?"))
      out->max++;
    else
      out->max = ++out->min;
    FR_TRY(add_name(r, &names, noun, name));
  }
  out->names = names.items;
  out->name_count = names.count;
  return FR_OK;
}

static fr_status read_attributes(reader *r, const char *list, fr_op_layout *out) {
  name_list names = {0};
  FR_ARRAY(fr_attr_slot) slots = {0};
  for (const char *rest = unless_blank(list); rest;) {
    const char *entry = next_field(r, &rest, ',');
    char *name = next_field(r, &entry, ':');
    bool optional = strip_suffix(name, "?");
    if (!entry)
      return MISTAKE(r, "attribute '%s' has no kind: write \"%s: kind\"", name, name);
    const char *kind_name = entry + strspn(entry, SPACES);
    const fr_attr_kind *kind = fr_attr_kind_named(kind_name);
    if (!kind)
      return MISTAKE(r, "attribute '%s' has the unknown kind '%s'", name, kind_name);
    // The default syntax could not tell the two apart.
    if (!out->row.def->parse && contains(out->regions.names, out->regions.name_count, name))
      return MISTAKE(r, "'%s' names both an attribute and a region", name);
    FR_TRY(add_name(r, &names, "attribute", name));
    FR_PUSH(&r->arena, slots, (fr_attr_slot){name, kind, optional});
  }
  out->attributes = slots.items;
  out->row.attribute_names = names.items;
  out->row.attribute_count = names.count;
  return FR_OK;
}

static fr_status check_traits(reader *r, const fr_op_layout *layout) {
  unsigned traits = layout->row.def->traits;
  if ((traits & (FR_PURE | FR_CONSTANT)) &&
      (traits & (FR_MAY_FAIL | FR_READS | FR_WRITES | FR_ALLOCATES)))
    return MISTAKE(r, "a pure op cannot also fail, read, write or allocate");
  if (!(traits & FR_CONSTANT))
    return FR_OK;
  if (layout->operands.max != 0 || layout->results.min != 1 || layout->results.max != 1)
    return MISTAKE(r, "a constant has no operands and one result");
  for (size_t i = 0; i < layout->row.attribute_count; i++)
    if (strcmp(layout->attributes[i].name, "value") == 0 && !layout->attributes[i].optional)
      return FR_OK;
  return MISTAKE(r, "a constant needs an attribute named 'value'");
}

// What ops, types and attributes have in common. Makes the row the subject of further mistakes.
static fr_status begin_row(reader *r, const char *dialect, name_list *taken, const char *name,
                           bool has_parse, bool has_print) {
  r->subject = fr_arena_format(&r->arena, "%s.%s", dialect, name ? name : "");
  if (!is_row_name(name))
    return MISTAKE(r, "a name is made of letters, digits, underscores and dots");
  if (contains(taken->items, taken->count, name))
    return MISTAKE(r, "it is defined twice");
  FR_PUSH(&r->arena, *taken, name);
  return has_parse == has_print ? FR_OK : MISTAKE(r, "give both `parse` and `print`, or neither");
}

static fr_status read_op(reader *r, const fr_op_def *def, fr_op_layout *out) {
  out->row = (fr_bridge_op){.def = def,
                            .full_name = r->subject,
                            .verify_structure = fr_verify_structure,
                            .default_parse = fr_parse_default_op,
                            .default_print = fr_print_default_op};
  FR_TRY(read_slots(r, def->operands, "operand", &out->operands));
  FR_TRY(read_slots(r, def->results, "result", &out->results));
  FR_TRY(read_slots(r, def->regions, "region", &out->regions));
  FR_TRY(read_attributes(r, def->attributes, out));
  return check_traits(r, out);
}

static fr_status read_ops(reader *r, const fr_dialect_def *dialect, fr_bridge_dialect *out) {
  name_list taken = {0};
  FR_ARRAY(const fr_bridge_op *) rows = {0};
  for (const fr_op_table *const *table = dialect->ops; table && *table; table++) {
    for (size_t i = 0; i < (*table)->count; i++) {
      const fr_op_def *def = &(*table)->items[i];
      fr_op_layout *layout = FR_NEW(&r->arena, fr_op_layout, 1);
      FR_TRY(begin_row(r, dialect->name, &taken, def->name, def->parse, def->print));
      FR_TRY(read_op(r, def, layout));
      FR_PUSH(&r->arena, rows, &layout->row);
    }
  }
  out->ops = rows.items;
  out->op_count = rows.count;
  return FR_OK;
}

static fr_status check_parameterized(reader *r, const char *dialect,
                                     const fr_param_def *const *rows) {
  name_list taken = {0};
  for (; rows && *rows; rows++)
    FR_TRY(begin_row(r, dialect, &taken, (*rows)->name, (*rows)->parse, (*rows)->print));
  return FR_OK;
}

static fr_status read_and_add(reader *r, const fr_dialect_def *dialect) {
  if (!dialect->name || !fr_is_identifier(dialect->name))
    return fr_status_create(FR_CODE_ARGUMENT, "'%s' is not a valid dialect name",
                            dialect->name ? dialect->name : "");
  fr_bridge_dialect *table = FR_NEW(&r->arena, fr_bridge_dialect, 1);
  table->def = dialect;
  table->default_syntax = &fr_default_parameter_syntax;
  FR_TRY(read_ops(r, dialect, table));
  FR_TRY(check_parameterized(r, dialect->name, dialect->types));
  FR_TRY(check_parameterized(r, dialect->name, dialect->attributes));
  return fr_bridge_add_dialect(table);
}

fr_status fr_register_dialect(const fr_dialect_def *dialect) {
  reader r = {0};
  fr_status status = read_and_add(&r, dialect);
  // On success the arena lives on with the dialect.
  if (status)
    fr_arena_release(&r.arena);
  return status;
}
