#include "lib/sim/instructions/lanewise.h"

const sim_opcode *const sim_opcode_lists[] = {
    sim_integer_opcodes,
    sim_bit_opcodes,
    sim_float_opcodes,
    sim_comparison_opcodes,
    sim_conversion_opcodes,
    sim_move_opcodes,
    sim_memory_opcodes,
    sim_control_opcodes,
    sim_collective_opcodes,
    sim_barrier_opcodes,
    sim_copy_opcodes,
    sim_mbarrier_opcodes,
    sim_warp_matrix_opcodes,
    sim_warpgroup_matrix_opcodes,
    NULL,
};
