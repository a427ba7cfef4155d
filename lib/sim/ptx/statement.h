// An instruction as it was written, and what a decoder uses to turn it into one that runs.
//
// A decoder takes the modifiers that it knows and then the arguments in order, each of which
// appends operands. Anything left over is an error, so nothing is ever ignored by accident.
#ifndef FERRULE_SIM_PTX_STATEMENT_H
#define FERRULE_SIM_PTX_STATEMENT_H

#include "lib/sim/ptx/parser.h"

typedef enum sim_term_kind {
  SIM_REGISTER_TERM,
  SIM_SPECIAL_TERM,
  SIM_LITERAL_TERM,
  SIM_SINK_TERM,
  SIM_SYMBOL_TERM,
  SIM_UNKNOWN_TERM, // perhaps a later label
} sim_term_kind;

typedef struct sim_term {
  sim_term_kind kind;
  sim_name *name;
  sim_symbol symbol;
  sim_literal literal;
  int64_t offset;
} sim_term;

typedef struct sim_argument {
  char bracket; // '{', '[', '(' or 0. The coordinates in [a, {x, y}] follow `a`.
  FR_ARRAY(sim_term) terms;
  sim_term *second; // after a '|'
} sim_argument;

enum { SIM_MOST_MODIFIERS = 24 };

typedef struct sim_statement {
  sim_parser *parser;
  sim_instruction *in;
  const char *opcode;
  int variant; // from the opcode's row
  const char *modifiers[SIM_MOST_MODIFIERS];
  bool taken[SIM_MOST_MODIFIERS];
  int modifier_count;
  FR_ARRAY(sim_argument) arguments;
  size_t next_argument;
  FR_ARRAY(sim_operand) operands;
} sim_statement;

typedef struct sim_opcode {
  const char *name;
  void (*decode)(sim_statement *s);
  int variant;
} sim_opcode;

// The lists of all opcodes. Each, and the whole, ends with a null.
extern const sim_opcode *const sim_opcode_lists[];

#define SIM_TYPE(kind, bits) ((sim_type){kind, bits, 0, false})
#define SIM_B32 SIM_TYPE(SIM_BITS, 32)
#define SIM_B64 SIM_TYPE(SIM_BITS, 64)
#define SIM_PRED SIM_TYPE(SIM_PREDICATE, 1)

_Noreturn void sim_invalid(sim_statement *s, const char *format, ...) FR_PRINTF(2, 3);
// Refuses the instruction in a module for an earlier architecture or PTX version.
void sim_require(sim_statement *s, int architecture, int version);

bool sim_take(sim_statement *s, const char *modifier);
// `choices` are separated by spaces. Returns the index of the one taken, or -1.
int sim_take_any(sim_statement *s, const char *choices);
int sim_take_one(sim_statement *s, const char *choices);
// The first type among the modifiers, which must be of one of `kinds`.
sim_type sim_take_type(sim_statement *s, int kinds);
bool sim_has_type(const sim_statement *s, int kinds);
sim_space sim_take_space(sim_statement *s);
// Notes that the function may access shared memory in pieces of this size.
void sim_note_access(sim_statement *s, sim_space space, uint32_t bytes);

// NULL when there are no more.
const sim_argument *sim_peek_argument(const sim_statement *s);
const sim_argument *sim_next_argument(sim_statement *s, char bracket);
bool sim_next_is_predicate(const sim_statement *s);
void sim_push_operand(sim_statement *s, sim_operand operand);
void sim_push_constant(sim_statement *s, uint64_t value);

// How an operand is used. A load, a store or a conversion may have a register wider than its type.
enum { SIM_READ = 0, SIM_WRITE = 1, SIM_MAY_BE_WIDER = 2 };
// A 128-bit register becomes two operands.
void sim_push_term(sim_statement *s, const sim_term *term, sim_type type, int use);
void sim_take_operand(sim_statement *s, sim_type type, int use);
// One value may be written without braces.
void sim_take_vector(sim_statement *s, size_t count, sim_type type, int use);
// A destination, and the predicate after its '|' or the sink.
void sim_take_destinations(sim_statement *s, sim_type type);
// A destination and `sources` sources, all of one type.
void sim_take_uniform(sim_statement *s, sim_type type, int sources);
// Appends the base, and returns the offset.
int64_t sim_push_address(sim_statement *s, const sim_term *term, sim_space space);
int64_t sim_take_address(sim_statement *s, sim_space space);
// For an instruction that works on shared memory only. The offset makes a generic address a shared
// one.
int64_t sim_take_shared_address(sim_statement *s, sim_space space);
int64_t sim_take_integer(sim_statement *s, int64_t least, int64_t most);

#endif
