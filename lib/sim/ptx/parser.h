// The state of a module's parse. An error ends the parse with a longjmp; the arenas own all memory.
#ifndef FERRULE_SIM_PTX_PARSER_H
#define FERRULE_SIM_PTX_PARSER_H

#include "lib/sim/ptx/program.h"

#include <setjmp.h>

typedef enum sim_symbol_kind {
  SIM_REGISTER_SYMBOL,
  SIM_VARIABLE_SYMBOL,
  SIM_FUNCTION_SYMBOL,
  SIM_LABEL_SYMBOL,
  SIM_TARGETS_SYMBOL,
} sim_symbol_kind;

typedef struct sim_symbol {
  sim_symbol_kind kind;
  sim_space space;
  sim_operand operand; // the register, or a variable's address
  uint32_t count;      // of the registers in a numbered family
  uint32_t pc;
  sim_slot slot;
  sim_function *function;
  const sim_targets *targets;
  unsigned depth;
  struct sim_symbol **binding, *hidden, *older;
} sim_symbol;

// There is one for each spelling.
typedef struct sim_name {
  const char *text;
  sim_symbol *symbol, *family;
  const void *opcode;
  struct sim_name *next;
} sim_name;

typedef enum sim_token_kind {
  SIM_END,
  SIM_WORD,
  SIM_DIRECTIVE, // without its dot
  SIM_NUMBER,
  SIM_STRING,
  SIM_PUNCTUATION,
} sim_token_kind;

// `float_bits` is 0 for an integer, else the width of the float that `value` encodes.
typedef struct sim_literal {
  uint64_t value;
  int float_bits;
} sim_literal;

typedef struct sim_token {
  sim_token_kind kind;
  const char *text;
  sim_name *name;
  sim_literal literal;
  uint32_t line;
} sim_token;

typedef struct sim_label_use {
  sim_name *name;
  uint32_t *pc, line;
} sim_label_use;

typedef struct sim_branch {
  uint32_t pc, *target;
} sim_branch;

enum { SIM_NAME_BUCKETS = 1 << 12 };

typedef struct sim_parser {
  sim_program *program;
  const sim_target *target;
  fr_arena scratch;
  jmp_buf escape;
  sim_load_result result;
  char *error;

  const char *cursor;
  uint32_t line, statement_line;
  sim_token token;
  sim_name *names[SIM_NAME_BUCKETS];

  sim_symbol *newest_symbol;
  unsigned depth;
  FR_ARRAY(sim_label_use) label_uses;
  FR_ARRAY(sim_branch) branches;
  fr_map constants;
  uint64_t global_bytes;
  sim_function *function;
  sim_location location;
} sim_parser;

// lexer.c
_Noreturn void sim_reject(sim_parser *p, const char *format, ...) FR_PRINTF(2, 3);
_Noreturn void sim_expected(sim_parser *p, const char *what);
sim_name *sim_intern(sim_parser *p, const char *text, size_t length);
// Returns the current token, and reads the next.
sim_token sim_advance(sim_parser *p);
// A directive is spelled with its dot.
bool sim_at(const sim_parser *p, const char *spelling);
bool sim_accept(sim_parser *p, const char *spelling);
void sim_expect(sim_parser *p, const char *spelling);
sim_name *sim_expect_word(sim_parser *p);
sim_literal sim_expect_literal(sim_parser *p);
uint64_t sim_expect_count(sim_parser *p, uint64_t most);

// symbols.c
sim_symbol *sim_declare(sim_parser *p, sim_symbol **binding, const char *name, sim_symbol symbol);
// Registers of a numbered family are found too. False if nothing has the name.
bool sim_look_up(sim_parser *p, const sim_name *name, sim_symbol *found);
// Returns where the label's place will be, once its scope has closed.
uint32_t *sim_use_label(sim_parser *p, sim_name *name);
// Returns what sim_close_scope needs.
size_t sim_open_scope(sim_parser *p);
void sim_close_scope(sim_parser *p, size_t opened);
sim_operand sim_new_registers(sim_parser *p, uint32_t count, int bits);
sim_operand sim_constant_operand(sim_parser *p, uint64_t value);
// Reads the rest of a special register's name. False if `name` is not one.
bool sim_parse_special(sim_parser *p, const sim_name *name, sim_operand *operand);
// The address of a variable or a function.
sim_operand sim_address_of(sim_parser *p, const sim_symbol *symbol);

// declarations.c
bool sim_type_named(const char *name, sim_type *type);
uint64_t sim_literal_as(sim_parser *p, sim_literal literal, sim_type type);
// Parses a declaration if one starts here.
bool sim_parse_variables(sim_parser *p, bool external);
void sim_parse_parameters(sim_parser *p, sim_slots *slots);

// statement.c
void sim_parse_instruction(sim_parser *p, sim_name *opcode, const sim_operand *guard);
sim_operand sim_parse_guard(sim_parser *p);
void sim_append_return(sim_parser *p);

// link.c
void sim_link(sim_parser *p);

#endif
