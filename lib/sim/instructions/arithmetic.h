// The opcodes that integers and floats share.
#ifndef FERRULE_SIM_INSTRUCTIONS_ARITHMETIC_H
#define FERRULE_SIM_INSTRUCTIONS_ARITHMETIC_H

#include "lib/sim/instructions/lanewise.h"

typedef enum sim_arithmetic {
  SIM_ADD,
  SIM_SUB,
  SIM_MUL,
  SIM_MAD,
  SIM_DIV,
  SIM_MIN,
  SIM_MAX,
  SIM_NEG,
  SIM_ABS,
  SIM_FIRST_FLOAT_ONLY,
} sim_arithmetic;

// The statement's variant is one of the above.
void sim_decode_float_arithmetic(sim_statement *s);

#endif
