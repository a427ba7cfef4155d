// The kernel dialect, as passes see it: buffers, kernels and their launches.
#ifndef FERRULE_DIALECTS_KERNEL_H
#define FERRULE_DIALECTS_KERNEL_H

#include "ferrule/dialect.h"
#include "lib/ir/size.h"

extern const fr_dialect_def fr_kernel_dialect;

// Attributes of a host function and of its arguments and results. A name may also stand on the op
// that gives a size its value, for reports.
#define FR_KERNEL_NAME "kernel.name"
#define FR_KERNEL_SIZES "kernel.sizes"
#define FR_KERNEL_MUTABLE "kernel.mutable"
#define FR_KERNEL_INIT "kernel.init"

// On a kernel.ordered: no two of its positions store to one element.
#define FR_KERNEL_DISJOINT "kernel.disjoint"
// On an access to consecutive elements: their offset is a multiple of their number.
#define FR_KERNEL_ALIGNED "kernel.aligned"

// Devices. This attribute, a GPU's index, places a host function's argument or result, an op that
// makes a buffer, or a kernel.
#define FR_KERNEL_DEVICE "kernel.device"
#define FR_ON_HOST (-1)

// Null for the host.
MlirAttribute fr_device_attr(MlirContext context, int64_t device);
// FR_ON_HOST for null.
int64_t fr_device_of_attr(MlirAttribute device);
int64_t fr_device_of(MlirOperation op);

// Types.

#define FR_DYNAMIC INT64_MIN

// A dense row-major buffer type, taken apart.
typedef struct fr_buffer_layout {
  fr_dtype dtype;
  size_t rank;
  int64_t sizes[FR_MAX_RANK]; // or FR_DYNAMIC
  MlirType width;             // of its sizes and strides; null or index: not chosen yet
} fr_buffer_layout;

bool fr_is_buffer(MlirType type);
fr_buffer_layout fr_layout_of(MlirType buffer);
MlirType fr_buffer_type(MlirContext context, const fr_buffer_layout *layout);
MlirType fr_flat_buffer_type(MlirContext context, fr_dtype dtype, int64_t count);
// The element count, or FR_DYNAMIC.
int64_t fr_static_count(const fr_buffer_layout *layout);
// What a load gives: the dtype's own type, but signless.
MlirType fr_storage_type(MlirContext context, fr_dtype dtype);

bool fr_is_index_list(MlirType type);
size_t fr_index_list_length(MlirType list);

// A list's length, or a buffer's rank.
size_t fr_part_count(MlirType type);

// `index`, or an integer of 8 to 64 bits. A signless one counts as signed.
bool fr_is_index_scalar(MlirType type);
// The width of an index, a vector or list of them, or a buffer's layout; null for other types.
MlirType fr_width_of(MlirType type);
MlirType fr_with_width(MlirType type, MlirType width);
// 64 for `index`.
unsigned fr_width_bits(MlirType width);
bool fr_width_is_unsigned(MlirType width);
// Whether all of [least, most] lies in the range of `width`.
bool fr_width_holds(MlirType width, __int128 least, __int128 most);
__int128 fr_width_least(MlirType width);
__int128 fr_width_most(MlirType width);
// Whether some value of type `from` does not fit the width of `to`.
bool fr_is_narrowing(MlirType from, MlirType to);
// NULL if the two differ in width at most; else what differs.
const char *fr_rebind_obstacle(MlirType from, MlirType to);

// A list of sizes, as #kernel.sizes<...>.
MlirAttribute fr_kernel_sizes_attr(MlirContext context, const fr_size *sizes, size_t count);
bool fr_is_kernel_sizes(MlirAttribute attr);
fr_size fr_kernel_size_at(MlirAttribute sizes, size_t index);

// Indices. These fold constants, so that static sizes stay visible.

// `value` itself if it has that type already.
MlirValue fr_rebind(fr_builder *b, MlirValue value, MlirType type);
MlirValue fr_to_index(fr_builder *b, MlirValue value);
// Whether `value` is a constant index, looking through rebinds.
bool fr_match_index(MlirValue value, int64_t *out);
MlirValue fr_without_rebinds(MlirValue value);
MlirValue fr_const_bool(fr_builder *b, bool truth);
MlirValue fr_index_add(fr_builder *b, MlirValue x, MlirValue y);
MlirValue fr_plus(fr_builder *b, MlirValue x, int64_t y);
MlirValue fr_index_sub(fr_builder *b, MlirValue x, MlirValue y);
MlirValue fr_index_mul(fr_builder *b, MlirValue x, MlirValue y);
MlirValue fr_index_min(fr_builder *b, MlirValue x, MlirValue y);
MlirValue fr_index_max(fr_builder *b, MlirValue x, MlirValue y);
// For x >= 0 and y > 0.
MlirValue fr_index_div(fr_builder *b, MlirValue x, MlirValue y);
MlirValue fr_index_rem(fr_builder *b, MlirValue x, MlirValue y);
MlirValue fr_index_ceildiv(fr_builder *b, MlirValue x, int64_t y);
MlirValue fr_index_scale(fr_builder *b, MlirValue x, int64_t factor);
// In a host function: a product that is an error past FR_MAX_SIZE.
MlirValue fr_checked_product(fr_builder *b, MlirValue x, MlirValue y);
// Whether `op` is an add, subtract or multiply that stands for exact integers: on `index`, or
// marked as free of signed overflow.
bool fr_is_index_arithmetic(MlirOperation op);
// An add, subtract or multiply of any kind.
bool fr_may_overflow(MlirOperation op);

// Takes lists apart where they were made.
extern const fr_rule fr_index_list_rules[1];
// The axis of a kernel.dim, or the position of a kernel.extract.
size_t fr_part_taken(MlirOperation op);
MlirValue fr_extract_index(fr_builder *b, MlirValue list, size_t position);
// The symbol by which the bounds of a kernel.fits name an operand, and the reverse, which gives
// SIZE_MAX for any other name.
fr_size fr_guard_symbol(MlirContext context, size_t operand);
size_t fr_guard_operand(MlirAttribute symbol);

// `error` is shape or index. `message` refers to `values` as {0} to {3}.
void fr_kernel_check(fr_builder *b, MlirValue condition, const char *error, const char *message,
                     fr_values values);

// Memory. A null `mask` means none.

MlirValue fr_kernel_load(fr_builder *b, MlirType type, MlirValue buffer, MlirValue offset,
                         MlirValue mask);
void fr_kernel_store(fr_builder *b, MlirValue value, MlirValue buffer, MlirValue offset,
                     MlirValue mask);
MlirOperation fr_kernel_transfer(fr_builder *b, MlirValue to, MlirValue to_offset, MlirValue from,
                                 MlirValue from_offset, MlirValue count);
// The operands of a kernel.transfer.
enum { FR_TRANSFER_TO, FR_TRANSFER_FROM = 2, FR_TRANSFER_COUNT = 4 };
// As an index; a constant or the allocation's own operand where that is known.
MlirValue fr_kernel_dim(fr_builder *b, MlirValue buffer, size_t axis);
// The operand that gave `buffer` its dynamic size along `axis`; null if it came from outside.
MlirValue fr_known_dim(MlirValue buffer, size_t axis);
// A view or a rebind: the result is its first operand's memory.
bool fr_is_alias(MlirOperation op);
// The allocation, argument or weight under any views and rebinds.
MlirValue fr_buffer_source(MlirValue buffer);

// The operands of a kernel.load, kernel.store or kernel.prefetch.
typedef struct fr_access {
  MlirValue stored; // null unless it is a store
  MlirValue buffer;
  size_t first_index, index_count; // positions among the operands
  MlirValue offset;                // the index, if there is one
  MlirValue mask;
} fr_access;

bool fr_match_access(MlirOperation op, fr_access *out);

// Loops: kernel.parallel, kernel.ordered, kernel.reduce, kernel.grid and kernel.blocks. Operand i
// is the extent of block argument i.

// The counters of a kernel.blocks: x, y and z of the block, then of the thread.
enum { FR_BLOCK_X, FR_THREAD_X = 3, FR_BLOCKS_RANK = 6 };

bool fr_is_kernel_loop(MlirOperation op);
// Gives a builder at the end of the loop's body. `spec.operands` start with `rank` extents.
fr_builder fr_kernel_loop(fr_builder *b, const char *name, size_t rank, fr_op_spec spec);

typedef struct fr_reduce_kind {
  const char *name;
  enum {
    FR_COMBINE_ADD,
    FR_COMBINE_MUL,
    FR_COMBINE_SOFTMAX,
    FR_COMBINE_MAX,
    FR_COMBINE_MIN
  } combine;
  bool is_unsigned;
  bool gives_position;
} fr_reduce_kind;

// NULL for an unknown kind.
const fr_reduce_kind *fr_reduction_of(MlirOperation reduce);
// What a kernel.reduce's body yields first.
MlirValue fr_reduced_value(MlirOperation reduce);

// Functions.

// An empty kernel; its parameters are the arguments of its block.
MlirOperation fr_kernel_func(fr_builder *b, const char *name, fr_types parameters);
MlirOperation fr_kernel_launch(fr_builder *b, const char *kernel, fr_values arguments);
const char *fr_symbol_name(MlirOperation op);
// The name that a launch or a call refers to, interned; NULL for other ops.
const char *fr_callee_name(MlirOperation op);
// A public func.func with a body, or the init function.
bool fr_is_host_function(MlirOperation op);

#endif
