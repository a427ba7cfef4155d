// Takes modifiers and operands from a statement, checking them as an assembler would.
#include "lib/sim/ptx/statement.h"

#include <inttypes.h>
#include <string.h>

int sim_take_any(sim_statement *s, const char *choices) {
  for (int i = 0; i < s->modifier_count; i++) {
    size_t length = strlen(s->modifiers[i]);
    int index = 0;
    for (const char *at = choices; *at && !s->taken[i]; index++) {
      size_t span = strcspn(at, " ");
      if (span == length && !memcmp(at, s->modifiers[i], span)) {
        s->taken[i] = true;
        return index;
      }
      at += span + (at[span] == ' ');
    }
  }
  return -1;
}

bool sim_take(sim_statement *s, const char *modifier) { return sim_take_any(s, modifier) >= 0; }

int sim_take_one(sim_statement *s, const char *choices) {
  int index = sim_take_any(s, choices);
  if (index < 0)
    sim_invalid(s, "unknown instruction: expected one of these modifiers: %s", choices);
  return index;
}

// The index of the first type not yet taken, or -1.
static int find_type(const sim_statement *s, sim_type *type) {
  for (int i = 0; i < s->modifier_count; i++)
    if (!s->taken[i] && sim_type_named(s->modifiers[i], type))
      return i;
  return -1;
}

bool sim_has_type(const sim_statement *s, int kinds) {
  sim_type type;
  return find_type(s, &type) >= 0 && type.kind & kinds;
}

sim_type sim_take_type(sim_statement *s, int kinds) {
  sim_type type;
  int index = find_type(s, &type);
  if (index < 0 || !(type.kind & kinds))
    sim_invalid(s, "unknown instruction: its type is missing or not supported");
  s->taken[index] = true;
  return type;
}

sim_space sim_take_space(sim_statement *s) {
  static const sim_space spaces[] = {SIM_GENERIC, SIM_GLOBAL, SIM_SHARED, SIM_SHARED, SIM_SHARED,
                                     SIM_LOCAL,   SIM_CONST,  SIM_PARAM,  SIM_PARAM,  SIM_PARAM};
  return spaces[1 + sim_take_any(s, "global shared shared::cta shared::cluster local const param "
                                    "param::entry param::func")];
}

void sim_note_access(sim_statement *s, sim_space space, uint32_t bytes) {
  sim_function *function = s->parser->function;
  if ((space == SIM_SHARED || space == SIM_GENERIC) && bytes < function->narrowest_shared_access)
    function->narrowest_shared_access = bytes;
}

const sim_argument *sim_peek_argument(const sim_statement *s) {
  return s->next_argument < s->arguments.count ? &s->arguments.items[s->next_argument] : NULL;
}

const sim_argument *sim_next_argument(sim_statement *s, char bracket) {
  const sim_argument *argument = sim_peek_argument(s);
  if (!argument)
    sim_invalid(s, "too few operands");
  s->next_argument++;
  if (argument->bracket != bracket || argument->second)
    sim_invalid(s, "operand %zu has the wrong form", s->next_argument);
  return argument;
}

bool sim_next_is_predicate(const sim_statement *s) {
  const sim_argument *next = sim_peek_argument(s);
  return next && !next->bracket && next->terms.items->symbol.operand.bits == 1;
}

void sim_push_operand(sim_statement *s, sim_operand operand) {
  FR_PUSH(&s->parser->scratch, s->operands, operand);
}

void sim_push_constant(sim_statement *s, uint64_t value) {
  sim_push_operand(s, sim_constant_operand(s->parser, value));
}

static void push_register(sim_statement *s, const sim_term *term, sim_type type, int use) {
  sim_operand operand = term->symbol.operand;
  bool wider =
      use & SIM_MAY_BE_WIDER && type.bits > 1 && operand.bits > type.bits && operand.bits <= 64;
  if (operand.bits != type.bits && !wider)
    sim_invalid(s, "%s has %d bits, where %d are needed", term->name->text, operand.bits,
                type.bits);
  if (operand.negated && use & SIM_WRITE)
    sim_invalid(s, "a destination cannot be negated");
  sim_push_operand(s, operand);
  if (type.bits == 128) {
    operand.index += term->symbol.count;
    sim_push_operand(s, operand);
  }
}

void sim_push_term(sim_statement *s, const sim_term *term, sim_type type, int use) {
  if (term->kind == SIM_UNKNOWN_TERM)
    sim_invalid(s, "'%s' is not declared", term->name->text);
  bool readable = !(use & SIM_WRITE) && type.bits <= 64;
  if (term->kind == SIM_REGISTER_TERM && !term->offset)
    push_register(s, term, type, use);
  else if (term->kind == SIM_SINK_TERM && use & SIM_WRITE && type.bits <= 64)
    sim_push_operand(s, (sim_operand){0});
  else if (term->kind == SIM_LITERAL_TERM && readable)
    sim_push_constant(s, sim_literal_as(s->parser, term->literal, type));
  else if (term->kind == SIM_SPECIAL_TERM && readable && !term->offset && type.bits > 1)
    sim_push_operand(s, term->symbol.operand);
  else
    sim_invalid(s, "operand %zu cannot be %s", s->next_argument,
                use & SIM_WRITE ? "written" : "read");
}

void sim_take_vector(sim_statement *s, size_t count, sim_type type, int use) {
  const sim_argument *next = sim_peek_argument(s);
  const sim_argument *argument =
      sim_next_argument(s, count == 1 && next && !next->bracket ? 0 : '{');
  if (argument->terms.count != count)
    sim_invalid(s, "operand %zu needs %zu elements", s->next_argument, count);
  for (size_t i = 0; i < count; i++)
    sim_push_term(s, &argument->terms.items[i], type, use);
}

void sim_take_operand(sim_statement *s, sim_type type, int use) {
  sim_take_vector(s, 1, type, use);
}

void sim_take_destinations(sim_statement *s, sim_type type) {
  const sim_term *second = NULL;
  if (sim_peek_argument(s)) {
    second = s->arguments.items[s->next_argument].second;
    s->arguments.items[s->next_argument].second = NULL;
  }
  sim_take_operand(s, type, SIM_WRITE);
  sim_push_term(s, second ? second : &(sim_term){.kind = SIM_SINK_TERM}, SIM_PRED, SIM_WRITE);
}

void sim_take_uniform(sim_statement *s, sim_type type, int sources) {
  if (type.bits > 64 || type.bits == 8)
    sim_invalid(s, "unknown instruction: it has no %d-bit form", type.bits);
  s->in->type = type;
  sim_take_operand(s, type, SIM_WRITE);
  while (sources--)
    sim_take_operand(s, type, SIM_READ);
}

int64_t sim_push_address(sim_statement *s, const sim_term *term, sim_space space) {
  const sim_symbol *symbol = &term->symbol;
  if (term->kind == SIM_REGISTER_TERM &&
      (symbol->operand.bits == 32 || symbol->operand.bits == 64)) {
    sim_push_operand(s, symbol->operand);
  } else if (term->kind != SIM_SYMBOL_TERM) {
    sim_push_term(s, term, SIM_B64, SIM_READ);
  } else if (symbol->kind != SIM_VARIABLE_SYMBOL ||
             (space != SIM_GENERIC && space != symbol->space)) {
    sim_invalid(s, "'%s' is not a variable in this state space", term->name->text);
  } else {
    sim_push_operand(s, sim_address_of(s->parser, symbol));
    if (space == SIM_GENERIC && symbol->space == SIM_SHARED)
      return (int64_t)((uint64_t)term->offset + SIM_SHARED_BASE);
  }
  return term->offset;
}

int64_t sim_take_address(sim_statement *s, sim_space space) {
  const sim_argument *argument = sim_next_argument(s, '[');
  if (argument->terms.count != 1)
    sim_invalid(s, "operand %zu must be one address", s->next_argument);
  return sim_push_address(s, argument->terms.items, space);
}

int64_t sim_take_shared_address(sim_statement *s, sim_space space) {
  if (space != SIM_SHARED && space != SIM_GENERIC)
    sim_invalid(s, "it works on shared memory only");
  return (int64_t)((uint64_t)sim_take_address(s, space) -
                   (space == SIM_GENERIC ? SIM_SHARED_BASE : 0));
}

int64_t sim_take_integer(sim_statement *s, int64_t least, int64_t most) {
  const sim_term *term = sim_next_argument(s, 0)->terms.items;
  int64_t value = (int64_t)term->literal.value;
  if (term->kind != SIM_LITERAL_TERM || term->literal.float_bits || value < least || value > most)
    sim_invalid(s, "operand %zu must be an integer from %" PRId64 " to %" PRId64, s->next_argument,
                least, most);
  return value;
}
