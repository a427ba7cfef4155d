// How tensor-core instructions spread a matrix over the registers of a warp.
#ifndef FERRULE_SIM_INSTRUCTIONS_FRAGMENTS_H
#define FERRULE_SIM_INSTRUCTIONS_FRAGMENTS_H

#include "lib/sim/instructions/lanewise.h"

enum { SIM_MOST_ROWS = 16, SIM_DEEPEST_PRODUCT = 32, SIM_WIDEST_PRODUCT = 256 };

// A warp's share of D = A * B + C, where A is m by k and B is k by n.
typedef struct sim_product {
  unsigned m, n, k;
  sim_type d, a, b;
  bool saturates;
} sim_product;

// A row of A, or a column of B.
typedef double sim_line[SIM_DEEPEST_PRODUCT];

// Takes the shape, as in .m16n8k16, and the types of D, A and B.
void sim_take_product(sim_statement *s, sim_product *product);
sim_type sim_take_accumulator_type(sim_statement *s);
// Takes the registers that hold `count` elements of the warp, and returns where they start.
size_t sim_take_fragment(sim_statement *s, unsigned count, sim_type type, int use);
// Makes the instruction one that the whole warp must reach together.
void sim_require_whole_warp(sim_statement *s);
void sim_check_whole_warp(sim_warp *warp, uint32_t mask);

double sim_element_value(uint64_t bits, sim_type type);
// Reads `count` lines of `depth` elements from the registers of A or of B.
void sim_read_lines(const sim_warp *warp, const sim_operand *registers, sim_type type,
                    unsigned count, unsigned depth, sim_line *lines);
// Sums exactly as far as a double allows, and rounds once. `c` is NULL for zeros.
void sim_accumulate(sim_warp *warp, const sim_product *product, sim_line *rows, sim_line *columns,
                    const sim_operand *c, const sim_operand *d);

#endif
