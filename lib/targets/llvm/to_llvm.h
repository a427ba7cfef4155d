// Converting the kernel dialect to the LLVM dialect and the runtime's call interface.
//
// A buffer becomes a struct of its address and its dynamic sizes, and an index list an array.
// Every function takes the fr_abi_call as its first argument.
#ifndef FERRULE_TARGETS_LLVM_TO_LLVM_H
#define FERRULE_TARGETS_LLVM_TO_LLVM_H

#include "dialects/kernel/kernel.h"
#include "ferrule/conversion.h"
#include "lib/ir/inspect.h"
#include "lib/runtime/abi.h"
#include "lib/targets/llvm/passes.h"

// On the call that reports a failed check, after which nothing more may run.
#define FR_ATTR_ENDS_FUNCTION "ferrule.ends_function"
// On stand-ins for addresses that exist once a loop has been outlined: the scratch of a task or a
// thread and a block's shared memory, with their sizes, and where a GPU records a failed check.
#define FR_ATTR_SCRATCH_BYTES "ferrule.scratch_bytes"
#define FR_ATTR_SHARED_BYTES "ferrule.shared_bytes"
#define FR_ATTR_DYNAMIC_BYTES "ferrule.dynamic_bytes"
#define FR_ATTR_FAILURE_RECORD "ferrule.failure_record"
// On the llvm.alloca of an fr_abi_tensor_map.
#define FR_ATTR_TENSOR_MAP "ferrule.tensor_map"
// On a GPU's kernel: so many of its first parameters are tensor maps.
#define FR_ATTR_TENSOR_MAPS "ferrule.tensor_maps"

enum { FR_GLOBAL_SPACE = 1, FR_SHARED_SPACE = 3 };

typedef FR_ARRAY(MlirAttribute) fr_attr_list;

// What the artifact must describe; see lib/compiler/describe.c for the attributes' forms.
typedef struct fr_lowering {
  fr_arena *arena;
  MlirOperation module;
  MlirBlock gpu_module;
  fr_attr_list entries, sites, state, state_devices, weights, gpu_kernels;
  fr_map site_numbers, state_numbers, weight_numbers, entry_symbols;
  size_t symbol_count;
} fr_lowering;

// builder.c
MlirType fr_llvm_pointer(const fr_builder *b);
MlirType fr_i64(const fr_builder *b);
MlirValue fr_const_i64(fr_builder *b, int64_t value);
MlirValue fr_const_i32(fr_builder *b, int64_t value);
MlirType fr_llvm_type(MlirType type, void *unused);
// `offset` is an integer or a vector of them, and counts values of type `element`.
MlirValue fr_llvm_offset(fr_builder *b, MlirValue pointer, MlirType element, MlirValue offset);
// Slot `index` of an array of 8-byte values.
MlirValue fr_llvm_load_slot(fr_builder *b, MlirType type, MlirValue array, int64_t index);
// On the stack of the function that `b` is in.
MlirValue fr_llvm_alloca(fr_builder *b, MlirType type, int64_t count);
MlirValue fr_llvm_aggregate(fr_builder *b, MlirType type, fr_values fields);
MlirValue fr_llvm_field(fr_builder *b, MlirValue aggregate, int64_t index, MlirType type);
MlirValue fr_llvm_address_of(fr_builder *b, const char *symbol);
// Between integer types or vectors of them. `original` says whether the value is unsigned.
MlirValue fr_resize(fr_builder *b, MlirValue value, MlirType original, MlirType type);
// Without a body. It returns nothing.
MlirOperation fr_llvm_function(fr_builder *b, const char *name, fr_types parameters,
                               bool is_exported);
// To `symbol` or, if that is NULL, to the first of `operands`. `result` may be null.
MlirOperation fr_llvm_call(fr_builder *b, const char *symbol, fr_values operands, MlirType result);
// `result` may be null here too.
MlirValue fr_call_intrinsic(fr_builder *b, const char *name, MlirType result, fr_values operands);
MlirValue fr_call_context(const fr_builder *b);
// A member of the fr_abi_call, by its offset.
MlirValue fr_context_member(fr_builder *b, size_t offset);
MlirOperation fr_call_runtime(fr_builder *b, size_t member, fr_values arguments, MlirType result);

// buffers.c
MlirValue fr_buffer_address(fr_builder *b, MlirValue buffer);

// accesses.c
// The address of an element. Operand `buffer` of `op` is followed by the offset.
MlirValue fr_llvm_element(fr_builder *b, MlirOperation op, fr_values operands, size_t buffer);

// indices.c
MlirValue fr_llvm_multiply(fr_builder *b, MlirValue x, MlirValue y, MlirValue *overflowed);

// to_llvm.c
// The place in `list` of what was added for `key`; `value` is added if nothing was.
size_t fr_intern(fr_arena *arena, fr_attr_list *list, fr_map *numbers, const void *key,
                 MlirAttribute value);
// `declared_sizes`, which may be null, names the dynamic sizes.
MlirAttribute fr_describe_buffer(MlirContext context, MlirAttribute name,
                                 const fr_buffer_layout *layout, MlirAttribute declared_sizes,
                                 bool is_mutable, MlirAttribute device);
// The number of a source line and message in the artifact's table, as an i64.
MlirValue fr_site(fr_lowering *l, fr_builder *b, fr_code code, const char *message);

typedef struct fr_conversion_rules {
  const fr_conversion_rule *items;
  size_t count;
} fr_conversion_rules;
extern const fr_conversion_rules fr_buffers_to_llvm, fr_accesses_to_llvm, fr_indices_to_llvm,
    fr_effects_to_llvm, fr_matrices_to_llvm, fr_warpgroups_to_llvm;

// tasks.c
// Moves a converted kernel.grid into a function of its own, and hands that to the runtime.
void fr_outline_grid(fr_lowering *l, MlirOperation grid);

// pieces.c
// Does nothing unless the converted entry point is very long.
void fr_cut_into_pieces(fr_lowering *l, MlirOperation entry);

// blocks.c
// The same for a kernel.blocks, whose function is in the module's gpu.module.
void fr_outline_blocks(fr_lowering *l, MlirOperation blocks);
// Inside a kernel.blocks. The thread goes on afterwards.
void fr_record_failure(fr_builder *b, const MlirValue *site_and_values);

#endif
