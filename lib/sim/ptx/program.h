// A PTX module, decoded for execution.
#ifndef FERRULE_SIM_PTX_PROGRAM_H
#define FERRULE_SIM_PTX_PROGRAM_H

#include "lib/ir/arena.h"
#include "lib/sim/machine/memory.h"

enum { SIM_LANES = 32, SIM_PC_BITS = 19, SIM_TEXT_SIZE = 2048 };
#define SIM_ALL_LANES UINT32_MAX

// One register of a warp. Bits above an instruction's width mean nothing, so whatever reads a value
// cuts it to size. A predicate is a lane mask in the first element.
typedef uint64_t sim_row[SIM_LANES];

typedef enum sim_bank {
  SIM_REGISTERS,
  SIM_CONSTANTS,
  SIM_SPECIALS,
  SIM_SHARED_ADDRESSES, // they depend on the kernel
  SIM_BANKS
} sim_bank;

// Register 0 of each function takes the results that nothing reads.
typedef struct sim_operand {
  uint32_t index;
  uint8_t bank, bits;
  bool negated;
} sim_operand;

typedef enum sim_special {
  SIM_TID,
  SIM_NTID = SIM_TID + 3,
  SIM_CTAID = SIM_NTID + 3,
  SIM_NCTAID = SIM_CTAID + 3,
  SIM_LANEID = SIM_NCTAID + 3,
  SIM_WARPID,
  SIM_LANEMASK_EQ,
  SIM_LANEMASK_LT,
  SIM_LANEMASK_LE,
  SIM_LANEMASK_GT,
  SIM_LANEMASK_GE,
  SIM_DYNAMIC_SHARED_SIZE,
  SIM_CLOCK,
  SIM_SPECIAL_COUNT
} sim_special;

typedef enum sim_kind {
  SIM_BITS = 1,
  SIM_UNSIGNED = 2,
  SIM_SIGNED = 4,
  SIM_FLOAT = 8,
  SIM_PREDICATE = 16,
  SIM_INTEGER = SIM_UNSIGNED | SIM_SIGNED,
  SIM_DATA = SIM_BITS | SIM_INTEGER | SIM_FLOAT,
} sim_kind;

typedef enum sim_format {
  SIM_F32,
  SIM_F64,
  SIM_F16,
  SIM_BF16,
  SIM_TF32,
  SIM_E4M3,
  SIM_E5M2
} sim_format;

// `bits` counts both halves of a pair.
typedef struct sim_type {
  uint8_t kind, bits, format;
  bool pair;
} sim_type;

typedef enum sim_space {
  SIM_GENERIC,
  SIM_GLOBAL,
  SIM_SHARED,
  SIM_LOCAL,
  SIM_PARAM,
  SIM_CONST
} sim_space;

typedef enum sim_rounding {
  SIM_NEAREST_EVEN,
  SIM_TOWARD_ZERO,
  SIM_DOWNWARD,
  SIM_UPWARD,
  SIM_NEAREST_AWAY
} sim_rounding;

// What the scheduler must do around an instruction.
typedef enum sim_flow {
  SIM_STRAIGHT,
  SIM_BRANCH,
  SIM_COLLECTIVE,   // waits for the lanes that its last operand names
  SIM_WARP_BARRIER, // the same, but they may be at any other warp barrier
  SIM_CONTROL,      // may move, block or end its lanes
} sim_flow;

// What the checks of asynchronous work must know about an instruction.
typedef enum sim_role { SIM_ORDINARY, SIM_MOVE, SIM_THREAD_COPY, SIM_WARPGROUP_PRODUCT } sim_role;

typedef struct sim_warp sim_warp;
typedef struct sim_instruction sim_instruction;
// `mask` has the lanes that execute it, and is never empty.
typedef void sim_handler(sim_warp *warp, const sim_instruction *in, uint32_t mask);

typedef struct sim_location {
  uint32_t file, line, column;
} sim_location;

struct sim_instruction {
  sim_handler *run;
  const sim_operand *operands;
  // Of the lanes that can run, those at the lowest rank go first.
  uint32_t rank, target;
  sim_operand guard;
  bool guarded, ends_path;
  uint8_t flow, role, space, rounding;
  // The meaning of `mode`, `flags` and `detail` is the handler's.
  uint8_t mode;
  uint16_t flags, operand_count, elements;
  sim_type type, source_type;
  int64_t offset;
  const void *detail;
  sim_location location;
  uint32_t ptx_line;
};

// The places that an indexed branch may go.
typedef struct sim_targets {
  uint32_t count, **pcs;
} sim_targets;

// A parameter or a local variable: a range of the kernel's parameters, or of a thread's frame.
// For those of a frame, a hidden register holds the address.
typedef struct sim_slot {
  uint32_t offset, size, address_register;
} sim_slot;
typedef FR_ARRAY(sim_slot) sim_slots;

typedef struct sim_shared_variable {
  const char *name;
  uint32_t size, alignment;
  bool dynamic;
} sim_shared_variable;

typedef struct sim_global_variable {
  const char *name;
  sim_allocation *allocation;
} sim_global_variable;

typedef enum sim_builtin { SIM_NOT_BUILTIN, SIM_VPRINTF, SIM_ASSERTFAIL } sim_builtin;

typedef struct sim_function {
  const char *name;
  uint32_t index;
  bool is_kernel, defined, address_taken, calls_indirectly;
  sim_builtin builtin;
  uint32_t entry, end, registers, frame_size, parameter_bytes;
  sim_slots parameters, results, frame_slots;
  bool is_overaligned; // a parameter asks for more than the start of the parameters has
  uint32_t required_threads[3], most_threads;
  // What it refers to. For a kernel, linking adds what its callees do.
  FR_ARRAY(struct sim_function *) callees;
  FR_ARRAY(uint32_t) shared_variables;
  uint32_t narrowest_shared_access, static_shared_bytes, stack_size;
} sim_function;

typedef struct sim_source_file {
  uint32_t number;
  const char *path;
} sim_source_file;

typedef struct sim_constant {
  sim_row row;
} sim_constant;

typedef struct sim_program {
  fr_arena arena;
  int version, architecture; // 87 for PTX 8.7; 90 for sm_90
  char architecture_suffix;  // 'a', 'f' or 0
  FR_ARRAY(sim_instruction) code;
  FR_ARRAY(sim_constant) constants;
  FR_ARRAY(sim_function *) functions;
  FR_ARRAY(sim_shared_variable) shared;
  FR_ARRAY(sim_global_variable) globals;
  FR_ARRAY(sim_source_file) files;
} sim_program;

// What the code is loaded for.
typedef struct sim_target {
  int device, architecture, newest_version;
  uint64_t free_bytes;
} sim_target;

typedef enum sim_load_result {
  SIM_LOADED,
  SIM_MALFORMED,
  SIM_TOO_NEW,
  SIM_OTHER_ARCHITECTURE,
  SIM_NO_ROOM
} sim_load_result;

// Allocates the module's variables on the device. The caller releases the program, whatever the
// result. `error` holds SIM_TEXT_SIZE bytes.
sim_load_result sim_load_program(const char *text, const sim_target *target, sim_program *program,
                                 char *error);
void sim_release_program(sim_program *program);

// Sets the ranks of a function's instructions.
void sim_rank_instructions(sim_program *program, const sim_function *function);

#endif
