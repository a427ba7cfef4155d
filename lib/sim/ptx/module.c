// The header of a module, its functions, and the statements in them.
#include "lib/sim/ptx/parser.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The first PTX version that knows each target.
static const struct {
  const char *name;
  int version;
} targets[] = {
    {"sm_50", 40},   {"sm_52", 41},   {"sm_53", 42},   {"sm_60", 50},   {"sm_61", 50},
    {"sm_62", 50},   {"sm_70", 60},   {"sm_72", 61},   {"sm_75", 63},   {"sm_80", 70},
    {"sm_86", 71},   {"sm_87", 74},   {"sm_88", 90},   {"sm_89", 78},   {"sm_90", 78},
    {"sm_90a", 80},  {"sm_100", 86},  {"sm_100a", 86}, {"sm_100f", 88}, {"sm_101", 86},
    {"sm_101a", 86}, {"sm_103", 88},  {"sm_103a", 88}, {"sm_103f", 88}, {"sm_110", 90},
    {"sm_110a", 90}, {"sm_110f", 90}, {"sm_120", 87},  {"sm_120a", 87}, {"sm_120f", 88},
    {"sm_121", 88},  {"sm_121a", 88}, {"sm_121f", 88},
};

static void parse_version(sim_parser *p) {
  sim_expect(p, ".version");
  const char *text = p->token.text;
  if (p->token.kind != SIM_NUMBER || strlen(text) < 3 || strlen(text) > 4 ||
      text[strlen(text) - 2] != '.')
    sim_expected(p, "a version such as 8.0");
  int version = (int)strtol(text, NULL, 10) * 10 + (text[strlen(text) - 1] - '0');
  int newest = p->target->newest_version;
  if (version > newest) {
    p->result = SIM_TOO_NEW;
    sim_reject(p, "version %s is not supported: this driver reads up to %d.%d", text, newest / 10,
               newest % 10);
  }
  p->program->version = version;
  sim_advance(p);
}

static void parse_target(sim_parser *p) {
  sim_program *program = p->program;
  p->statement_line = p->token.line;
  sim_expect(p, ".target");
  const char *name = sim_expect_word(p)->text;
  size_t i = 0;
  while (strcmp(targets[i].name, name) != 0)
    if (++i == sizeof targets / sizeof *targets)
      sim_reject(p, "there is no target '%s'", name);
  if (program->version < targets[i].version)
    sim_reject(p, "%s needs PTX %d.%d", name, targets[i].version / 10, targets[i].version % 10);
  char *suffix;
  int wanted = program->architecture = (int)strtol(name + 3, &suffix, 10);
  int present = p->target->architecture;
  program->architecture_suffix = *suffix;
  if (wanted > present || (*suffix == 'a' && wanted != present) ||
      (*suffix == 'f' && wanted / 10 != present / 10)) {
    p->result = SIM_OTHER_ARCHITECTURE;
    sim_reject(p, "code for %s cannot run on sm_%d", name, present);
  }
  while (sim_accept(p, ","))
    sim_expect_word(p);
  p->statement_line = 0;
}

// A path may be percent-encoded, since assemblers take only ASCII.
static const char *decode_path(char *path) {
  char *out = path;
  for (const char *at = path; *at; out++) {
    bool escape = *at == '%' && strspn(at + 1, "0123456789ABCDEF") >= 2;
    *out = escape ? (char)strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at;
    at += escape ? 3 : 1;
  }
  *out = 0;
  return path;
}

static void parse_file(sim_parser *p) {
  sim_program *program = p->program;
  sim_source_file file = {(uint32_t)sim_expect_count(p, UINT32_MAX), NULL};
  if (p->token.kind != SIM_STRING)
    sim_expected(p, "a file name");
  const char *first = sim_advance(p).text;
  file.path =
      decode_path(p->token.kind == SIM_STRING
                      ? fr_arena_format(&program->arena, "%s/%s", first, sim_advance(p).text)
                      : fr_arena_format(&program->arena, "%s", first));
  while (sim_accept(p, ","))
    sim_expect_literal(p);
  FR_PUSH(&program->arena, program->files, file);
}

static sim_location parse_position(sim_parser *p) {
  sim_location location;
  location.file = (uint32_t)sim_expect_count(p, UINT32_MAX);
  location.line = (uint32_t)sim_expect_count(p, UINT32_MAX);
  location.column = (uint32_t)sim_expect_count(p, UINT32_MAX);
  return location;
}

static void parse_location(sim_parser *p) {
  sim_location location = parse_position(p);
  // Line 0 marks code that the compiler merged or made. The line before is the best guess.
  if (location.line)
    p->location = location;
  if (!sim_accept(p, ","))
    return;
  sim_expect(p, "function_name");
  sim_advance(p);
  if (sim_accept(p, "+"))
    sim_expect_literal(p);
  sim_expect(p, ",");
  sim_expect(p, "inlined_at");
  parse_position(p);
}

static void skip_past(sim_parser *p, const char *spelling) {
  while (!sim_at(p, spelling) && p->token.kind != SIM_END)
    sim_advance(p);
  sim_expect(p, spelling);
}

static const sim_targets *parse_branch_targets(sim_parser *p) {
  FR_ARRAY(uint32_t *) pcs = {0};
  do {
    uint32_t *pc = sim_use_label(p, sim_expect_word(p));
    FR_PUSH(&p->program->arena, pcs, pc);
  } while (sim_accept(p, ","));
  sim_expect(p, ";");
  sim_targets list = {(uint32_t)pcs.count, pcs.items};
  return fr_arena_copy(&p->program->arena, &list, sizeof list);
}

static void parse_label(sim_parser *p, sim_name *name) {
  sim_symbol symbol = {.kind = SIM_LABEL_SYMBOL, .pc = (uint32_t)p->program->code.count};
  if (sim_accept(p, ".branchtargets")) {
    symbol.kind = SIM_TARGETS_SYMBOL;
    symbol.targets = parse_branch_targets(p);
  } else if (sim_accept(p, ".callprototype") || sim_accept(p, ".calltargets")) {
    // An indirect call is checked against its callee when it runs.
    skip_past(p, ";");
  }
  sim_declare(p, &name->symbol, name->text, symbol);
}

static void parse_statements(sim_parser *p) {
  while (!sim_accept(p, "}")) {
    if (sim_accept(p, "{")) {
      size_t scope = sim_open_scope(p);
      parse_statements(p);
      sim_close_scope(p, scope);
    } else if (sim_accept(p, "@")) {
      sim_operand guard = sim_parse_guard(p);
      sim_parse_instruction(p, sim_expect_word(p), &guard);
    } else if (p->token.kind == SIM_WORD) {
      sim_name *name = sim_advance(p).name;
      if (sim_accept(p, ":"))
        parse_label(p, name);
      else
        sim_parse_instruction(p, name, NULL);
    } else if (sim_accept(p, ".loc")) {
      parse_location(p);
    } else if (sim_accept(p, ".pragma")) {
      skip_past(p, ";");
    } else if (!sim_accept(p, ";") && !sim_parse_variables(p, false)) {
      sim_expected(p, "a statement");
    }
  }
}

static void parse_extents(sim_parser *p, uint32_t extents[3]) {
  for (int axis = 0; axis < 3; axis++)
    extents[axis] = !axis || sim_accept(p, ",") ? (uint32_t)sim_expect_count(p, 1024) : 1;
}

static void parse_function_attributes(sim_parser *p, sim_function *function) {
  while (p->token.kind == SIM_DIRECTIVE) {
    uint32_t extents[3];
    if (sim_accept(p, ".reqntid")) {
      parse_extents(p, function->required_threads);
    } else if (sim_accept(p, ".maxntid")) {
      parse_extents(p, extents);
      function->most_threads = extents[0] * extents[1] * extents[2];
    } else if (sim_accept(p, ".minnctapersm") || sim_accept(p, ".maxnreg")) {
      sim_expect_count(p, 1024);
    } else if (sim_accept(p, ".pragma")) {
      skip_past(p, ";");
    } else if (!sim_accept(p, ".noreturn")) {
      sim_expected(p, "a function's body");
    }
  }
}

// The function that `name` already stands for, or a new one.
static sim_function *function_named(sim_parser *p, sim_name *name) {
  if (name->symbol && name->symbol->kind == SIM_FUNCTION_SYMBOL)
    return name->symbol->function;
  sim_program *program = p->program;
  sim_function *function = FR_NEW(&program->arena, sim_function, 1);
  function->name = fr_arena_format(&program->arena, "%s", name->text);
  function->index = (uint32_t)program->functions.count;
  FR_PUSH(&program->arena, program->functions, function);
  if (name->symbol)
    sim_reject(p, "'%s' is defined twice", name->text);
  // Its results' scope is open by now, but the name is the module's.
  name->symbol = FR_NEW(&p->scratch, sim_symbol, 1);
  *name->symbol = (sim_symbol){.kind = SIM_FUNCTION_SYMBOL, .function = function};
  return function;
}

static void parse_function(sim_parser *p, bool is_kernel) {
  sim_function *parsed = p->function = FR_NEW(&p->scratch, sim_function, 1);
  *parsed = (sim_function){.is_kernel = is_kernel, .registers = 1, .narrowest_shared_access = 16};
  size_t scope = sim_open_scope(p);
  if (!is_kernel)
    sim_parse_parameters(p, &parsed->results);
  sim_function *function = function_named(p, sim_expect_word(p));
  sim_parse_parameters(p, &parsed->parameters);
  parse_function_attributes(p, parsed);

  if (!sim_accept(p, ";")) {
    if (function->defined)
      sim_reject(p, "'%s' is defined twice", function->name);
    sim_expect(p, "{");
    parsed->defined = true;
    parsed->entry = (uint32_t)p->program->code.count;
    p->location = (sim_location){0};
    parse_statements(p);
    sim_append_return(p);
    parsed->end = (uint32_t)p->program->code.count;
  }
  sim_close_scope(p, scope);
  parsed->name = function->name;
  parsed->index = function->index;
  parsed->address_taken = function->address_taken;
  if (!function->defined)
    *function = *parsed;
  p->function = NULL;
}

static void parse_module(sim_parser *p) {
  sim_advance(p);
  parse_version(p);
  parse_target(p);
  sim_expect(p, ".address_size");
  sim_expect(p, "64");
  while (p->token.kind != SIM_END) {
    bool external = sim_accept(p, ".extern");
    (void)(external || sim_accept(p, ".visible") || sim_accept(p, ".weak") ||
           sim_accept(p, ".common"));
    if (sim_accept(p, ".entry"))
      parse_function(p, true);
    else if (sim_accept(p, ".func"))
      parse_function(p, false);
    else if (sim_accept(p, ".file"))
      parse_file(p);
    else if (sim_accept(p, ".section"))
      skip_past(p, "}");
    else if (sim_accept(p, ".pragma"))
      skip_past(p, ";");
    else if (!sim_parse_variables(p, external))
      sim_expected(p, "a function or a variable");
  }
  sim_link(p);
}

static void parse_or_escape(sim_parser *p) {
  if (!setjmp(p->escape))
    parse_module(p);
}

sim_load_result sim_load_program(const char *text, const sim_target *target, sim_program *program,
                                 char *error) {
  *program = (sim_program){0};
  sim_parser *p = calloc(1, sizeof *p);
  if (!p) {
    snprintf(error, SIM_TEXT_SIZE, "the host has no memory left");
    return SIM_NO_ROOM;
  }
  p->program = program;
  p->target = target;
  p->error = error;
  p->cursor = text;
  p->line = p->token.line = 1;
  parse_or_escape(p);
  sim_load_result result = p->result;
  fr_arena_release(&p->scratch);
  free(p);
  return result;
}

void sim_release_program(sim_program *program) {
  for (size_t i = 0; i < program->globals.count; i++)
    sim_free(program->globals.items[i].allocation);
  fr_arena_release(&program->arena);
}
