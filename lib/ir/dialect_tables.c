// Reads a dialect's tables, refuses their mistakes, and hands the rest to the bridge.
#include "lib/ir/arena.h"
#include "lib/ir/syntax_string.h"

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

// Takes the "(operand)" out of the list, and reads the rest as slots.
static fr_status read_successors(reader *r, const char *list, fr_op_layout *out) {
  const char *open = list ? strchr(list, '(') : NULL;
  out->row.forwarded_to = SIZE_MAX;
  if (!open)
    return read_slots(r, list, "successor", &out->successors);
  const char *rest = open + 1, *operand = next_field(r, &rest, ')');
  const fr_slots *operands = &out->operands;
  if (!rest || !operands->names || operands->max != SIZE_MAX ||
      strcmp(operand, operands->names[operands->min]) != 0)
    return MISTAKE(r,
                   "a successor can receive only the operand that ends in '...', as name(operand)");
  if (strchr(rest, '('))
    return MISTAKE(r, "only one successor can receive operands");
  const char *plain = fr_arena_format(&r->arena, "%.*s%s", (int)(open - list), list, rest);
  FR_TRY(read_slots(r, plain, "successor", &out->successors));
  out->row.first_forwarded = operands->min;
  out->row.forwarded_to = 0;
  for (const char *at = list; at != open; at++)
    out->row.forwarded_to += *at == ',';
  return out->row.forwarded_to < out->successors.min
             ? FR_OK
             : MISTAKE(r, "a successor that receives operands cannot end in '...' or '?'");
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
  if (layout->successors.max && !(traits & FR_TERMINATOR))
    return MISTAKE(r, "an op with successors needs the trait FR_TERMINATOR");
  if (layout->row.def->infer && layout->results.min != layout->results.max)
    return MISTAKE(r, "`infer` needs a fixed number of results");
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
static fr_status begin_row(reader *r, const char *dialect, const char *name, bool has_parse,
                           bool has_print) {
  r->subject = fr_arena_format(&r->arena, "%s.%s", dialect, name ? name : "");
  if (!is_row_name(name))
    return MISTAKE(r, "a name is made of letters, digits, underscores and dots");
  return has_parse == has_print ? FR_OK : MISTAKE(r, "give both `parse` and `print`, or neither");
}

static fr_status read_syntax(reader *r, fr_op_layout *out) {
  const fr_op_def *def = out->row.def;
  out->row.parse = def->syntax ? fr_parse_by_syntax : fr_parse_default_op;
  out->row.print = def->syntax ? fr_print_by_syntax : fr_print_default_op;
  if (!def->syntax)
    return FR_OK;
  if (def->parse)
    return MISTAKE(r, "give `syntax`, or `parse` and `print`, but not both");
  const char *fault = fr_read_syntax_string(&r->arena, out, &out->syntax);
  return fault ? MISTAKE(r, "syntax \"%s\": %s", def->syntax, fault) : FR_OK;
}

static fr_status read_op(reader *r, const fr_op_def *def, fr_op_layout *out) {
  out->row =
      (fr_bridge_op){.def = def, .full_name = r->subject, .verify_structure = fr_verify_structure};
  FR_TRY(read_slots(r, def->operands, "operand", &out->operands));
  FR_TRY(read_slots(r, def->results, "result", &out->results));
  FR_TRY(read_slots(r, def->regions, "region", &out->regions));
  FR_TRY(read_successors(r, def->successors, out));
  FR_TRY(read_attributes(r, def->attributes, out));
  FR_TRY(check_traits(r, out));
  return read_syntax(r, out);
}

static fr_status append_op(reader *r, fr_bridge_dialect *table, const fr_op_def *def) {
  fr_op_layout *layout = FR_NEW(&r->arena, fr_op_layout, 1);
  FR_TRY(begin_row(r, table->def->name, def->name, def->parse, def->print));
  FR_TRY(read_op(r, def, layout));
  for (fr_bridge_op **link = &table->first_op;;) {
    fr_bridge_op *row = NULL;
    if (__atomic_compare_exchange_n(link, &row, &layout->row, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
      return FR_OK;
    if (strcmp(row->def->name, def->name) == 0)
      return MISTAKE(r, "it is defined twice");
    link = &row->next;
  }
}

static fr_status check_parameterized(reader *r, const char *dialect,
                                     const fr_param_def *const *rows) {
  for (size_t i = 0; rows && rows[i]; i++) {
    FR_TRY(begin_row(r, dialect, rows[i]->name, rows[i]->parse, rows[i]->print));
    for (size_t earlier = 0; earlier < i; earlier++)
      if (strcmp(rows[earlier]->name, rows[i]->name) == 0)
        return MISTAKE(r, "it is defined twice");
  }
  return FR_OK;
}

static fr_status read_and_add(reader *r, const fr_dialect_def *dialect) {
  if (!dialect->name || !fr_is_identifier(dialect->name))
    return fr_status_create(FR_CODE_ARGUMENT, "'%s' is not a valid dialect name",
                            dialect->name ? dialect->name : "");
  fr_bridge_dialect *table = FR_NEW(&r->arena, fr_bridge_dialect, 1);
  table->def = dialect;
  table->default_syntax = &fr_default_parameter_syntax;
  for (const fr_op_table *const *ops = dialect->ops; ops && *ops; ops++)
    for (size_t i = 0; i < (*ops)->count; i++)
      FR_TRY(append_op(r, table, &(*ops)->items[i]));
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

fr_status fr_extend_dialect(const char *dialect, const fr_op_def *op) {
  fr_bridge_dialect *table = fr_bridge_find_dialect(dialect);
  if (!table)
    return fr_status_create(FR_CODE_ARGUMENT, "no dialect '%s' is registered", dialect);
  reader r = {0};
  fr_status status = append_op(&r, table, op);
  if (status)
    fr_arena_release(&r.arena);
  return status;
}
