// Reads one instruction, and hands it to its opcode's decoder.
#include "lib/sim/ptx/statement.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void sim_invalid(sim_statement *s, const char *format, ...) {
  sim_parser *p = s->parser;
  char reason[256];
  va_list values;
  va_start(values, format);
  vsnprintf(reason, sizeof reason, format, values);
  va_end(values);
  const char *spelling = s->opcode;
  for (int i = 0; i < s->modifier_count; i++)
    spelling = fr_arena_format(&p->scratch, "%s.%s", spelling, s->modifiers[i]);
  sim_reject(p, "%s: %s", spelling, reason);
}

void sim_require(sim_statement *s, int architecture, int version) {
  if (s->parser->program->architecture < architecture)
    sim_invalid(s, "it needs sm_%d or later", architecture);
  if (s->parser->program->version < version)
    sim_invalid(s, "it needs PTX %d.%d or later", version / 10, version % 10);
}

static sim_term parse_term(sim_parser *p) {
  sim_term term = {.kind = SIM_LITERAL_TERM};
  bool negated = sim_accept(p, "!");
  if (p->token.kind != SIM_WORD && !negated) {
    term.literal = sim_expect_literal(p);
  } else if (sim_look_up(p, term.name = sim_expect_word(p), &term.symbol)) {
    term.kind = term.symbol.kind == SIM_REGISTER_SYMBOL ? SIM_REGISTER_TERM : SIM_SYMBOL_TERM;
  } else if (sim_parse_special(p, term.name, &term.symbol.operand)) {
    term.kind = SIM_SPECIAL_TERM;
  } else {
    term.kind = strcmp(term.name->text, "_") ? SIM_UNKNOWN_TERM : SIM_SINK_TERM;
  }
  if (negated && (term.kind != SIM_REGISTER_TERM || term.symbol.operand.bits != 1))
    sim_reject(p, "only a predicate can be negated");
  term.symbol.operand.negated = negated;
  while (sim_accept(p, "+") || sim_at(p, "-"))
    term.offset = (int64_t)((uint64_t)term.offset + sim_expect_literal(p).value);
  if (term.kind == SIM_LITERAL_TERM) {
    term.literal.value += (uint64_t)term.offset;
    term.offset = 0;
  }
  return term;
}

static void parse_terms(sim_parser *p, sim_argument *argument, const char *closing) {
  if (*closing == ')' && sim_accept(p, closing))
    return;
  do {
    if (*closing == ']' && argument->terms.count && sim_accept(p, "{")) {
      parse_terms(p, argument, "}");
    } else {
      sim_term term = parse_term(p);
      FR_PUSH(&p->scratch, argument->terms, term);
    }
  } while (sim_accept(p, ","));
  sim_expect(p, closing);
}

static sim_argument parse_argument(sim_parser *p) {
  sim_argument argument = {0};
  if (sim_at(p, "{") || sim_at(p, "[") || sim_at(p, "(")) {
    argument.bracket = *sim_advance(p).text;
    parse_terms(p, &argument, argument.bracket == '{' ? "}" : argument.bracket == '[' ? "]" : ")");
    return argument;
  }
  sim_term term = parse_term(p);
  argument.terms.items = fr_arena_copy(&p->scratch, &term, sizeof term);
  argument.terms.count = 1;
  if (sim_accept(p, "|")) {
    term = parse_term(p);
    argument.second = fr_arena_copy(&p->scratch, &term, sizeof term);
  }
  return argument;
}

sim_operand sim_parse_guard(sim_parser *p) {
  sim_term term = parse_term(p);
  if (term.kind != SIM_REGISTER_TERM || term.symbol.operand.bits != 1)
    sim_reject(p, "a guard must be a predicate register");
  return term.symbol.operand;
}

static const sim_opcode *find_opcode(sim_name *name) {
  for (const sim_opcode *const *list = sim_opcode_lists; *list && !name->opcode; list++)
    for (const sim_opcode *row = *list; row->name; row++)
      if (!strcmp(row->name, name->text))
        name->opcode = row;
  return name->opcode;
}

static void decode(sim_statement *s, sim_name *opcode, const sim_operand *guard) {
  sim_parser *p = s->parser;
  sim_program *program = p->program;
  const sim_opcode *row = find_opcode(opcode);
  if (program->code.count == 1 << SIM_PC_BITS)
    sim_reject(p, "a module may have %d instructions at most", 1 << SIM_PC_BITS);
  FR_PUSH(&program->arena, program->code,
          (sim_instruction){.guard = guard ? *guard : (sim_operand){0},
                            .guarded = guard,
                            .location = p->location,
                            .ptx_line = p->statement_line});
  s->in = &program->code.items[program->code.count - 1];
  s->variant = row->variant;
  row->decode(s);

  for (int i = 0; i < s->modifier_count; i++)
    if (!s->taken[i])
      sim_invalid(s, "unknown instruction: the modifier .%s is not supported here",
                  s->modifiers[i]);
  if (sim_peek_argument(s))
    sim_invalid(s, "too many operands");
  s->in->operand_count = (uint16_t)s->operands.count;
  // Handlers may fetch operands that they do not use.
  while (s->operands.count < 5)
    sim_push_constant(s, 0);
  s->in->operands =
      fr_arena_copy(&program->arena, s->operands.items, s->operands.count * sizeof(sim_operand));
}

void sim_parse_instruction(sim_parser *p, sim_name *opcode, const sim_operand *guard) {
  sim_statement s = {.parser = p, .opcode = opcode->text};
  p->statement_line = p->token.line;
  while (p->token.kind == SIM_DIRECTIVE) {
    if (s.modifier_count == SIM_MOST_MODIFIERS)
      sim_invalid(&s, "too many modifiers");
    s.modifiers[s.modifier_count++] = sim_advance(p).text;
  }
  if (!find_opcode(opcode))
    sim_invalid(&s, "unknown instruction");
  while (!sim_at(p, ";")) {
    if (s.arguments.count)
      sim_expect(p, ",");
    sim_argument argument = parse_argument(p);
    FR_PUSH(&p->scratch, s.arguments, argument);
  }
  decode(&s, opcode, guard);
  p->statement_line = 0;
  sim_advance(p);
}

void sim_append_return(sim_parser *p) {
  sim_statement s = {.parser = p, .opcode = "ret"};
  decode(&s, sim_intern(p, "ret", 3), NULL);
}
