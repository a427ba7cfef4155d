// The plan by which one graph function becomes kernels.
//
// Planning walks the graph backwards. A kernel asks for one element of a tensor, at a position
// written in its loop variables. The tensor's op then either computes that element in place, by
// asking its own operands, or is stored by a kernel of its own and loaded.
//
// The ops inside loops and branches are in the same list as the others, in the order of the text.
#ifndef FERRULE_PASSES_FUSION_PLAN_H
#define FERRULE_PASSES_FUSION_PLAN_H

#include "dialects/graph/graph.h"
#include "lib/ir/arena.h"

typedef struct fr_tensor_plan fr_tensor_plan;
typedef struct fr_element fr_element;
typedef struct fr_group fr_group;
typedef struct fr_region fr_region;
typedef struct fr_control fr_control;

typedef enum fr_op_role {
  FR_ROLE_MEMORY, // an argument, a weight, or a constant with different elements
  FR_ROLE_SPLAT,
  FR_ROLE_IOTA,
  FR_ROLE_SIZE,
  FR_ROLE_RESHAPE,
  FR_ROLE_BROADCAST,
  FR_ROLE_TRANSPOSE,
  FR_ROLE_STEP, // a scan's slice of a sequence
  FR_ROLE_WINDOWS,
  FR_ROLE_SLICE,
  FR_ROLE_ELEMENTWISE,
  FR_ROLE_PAD,
  FR_ROLE_CONCAT,
  FR_ROLE_GATHER,
  FR_ROLE_REDUCE,
  FR_ROLE_MATMUL,
  // The rest are never computed inside another op's kernel.
  FR_ROLE_CUMULATIVE,
  FR_ROLE_UPDATE,
  FR_ROLE_SCATTER,
  FR_ROLE_NONZERO,
  FR_ROLE_BIND_SIZE,
  FR_ROLE_TRANSFER,
  FR_ROLE_SORT,
  FR_ROLE_SLOT,    // memory for a result of a loop or a branch; its operand, if any, starts there
  FR_ROLE_CARRIED, // what is in a slot when a region starts, or when its op has ended
  FR_ROLE_STACK,   // puts its second operand into a slot, at the scan's position
  FR_ROLE_CONTROL, // where a loop or a branch starts; a cond's has the predicate
  FR_ROLE_CALL,    // a graph.custom; its operands are its callee's arguments
} fr_op_role;

// Memory. Tensors that are updated in place share one, each in its turn.
typedef struct fr_storage {
  fr_tensor_plan *first, *latest;
  bool is_mutable_argument;
  fr_tensor_plan *result; // what it is returned as, if it is
  MlirValue whole, flat;  // in the host function
} fr_storage;

struct fr_tensor_plan {
  MlirOperation op; // null for an argument
  size_t position;
  fr_region *region;
  fr_control *control; // of a step, a stack, or the start of a loop or a branch
  size_t axis;         // of a step or a stack
  fr_op_role role;
  fr_shape shape;
  FR_ARRAY(fr_tensor_plan *) operands;

  unsigned cost;      // of the elementwise chain that ends here
  bool is_generated;  // computing it reads no memory
  bool is_contiguous; // a reshape of it needs no division
  bool is_invariant;  // it depends on weights and constants alone
  bool must_store;

  // The rest starts afresh in each round of planning.
  struct fr_tensor_round {
    FR_ARRAY(fr_element *) requests;
    FR_ARRAY(fr_group *) groups; // the kernels that store it
    bool is_stored;
    size_t last_read; // the position of the last op whose kernels load it
    fr_storage *storage;
    fr_storage *copied_from; // an update that is not in place starts from a copy of this
  } round;
};

// A loop counter, or an index that a gather or scatter read from `source`.
typedef struct fr_variable {
  fr_size index;
  fr_size extent;
  bool is_row;        // it runs in the loop around the group's reductions
  bool is_merged;     // the next variable of its loop counts for both
  fr_element *source; // null for a counter
  fr_tensor_plan *for_op;
  size_t axis;
  MlirValue value;
} fr_variable;

// The body of a loop.
typedef struct fr_scope {
  FR_ARRAY(fr_variable *) counters;
  fr_element *reduction; // what the loop computes; null for a group's own loop
  fr_builder builder;
  fr_map atoms; // their values, once emitted
} fr_scope;

// An element exists only where `at_least_zero` and all the outer conditions hold.
typedef struct fr_guard {
  fr_size at_least_zero;
  const struct fr_guard *outer;
} fr_guard;

struct fr_element {
  fr_tensor_plan *tensor;
  fr_size *position;
  fr_group *group;
  fr_scope *scope;
  const fr_guard *guard;
  fr_element *requester;
  unsigned depth;
  bool is_score; // of a graph.softmax_matmul, in whose loop one product may have a loop of its own

  enum {
    FR_ELEMENT_COMPUTED,
    FR_ELEMENT_LOADED,
    FR_ELEMENT_SHARED,   // a reduction that another request computes, once for each row
    FR_ELEMENT_KEPT,     // computed, and kept in the group's destination for later loops
    FR_ELEMENT_RELOADED, // from where it was kept
  } how;
  fr_size offset; // if it is loaded, kept or reloaded
  FR_ARRAY(fr_element *) inputs;
  FR_ARRAY(fr_variable *) indices; // of a gather
  fr_scope *loop;                  // of a reduction
  MlirValue value;
};

typedef enum fr_group_kind {
  FR_GROUP_STORE,
  FR_GROUP_RUNNING_SUM,
  FR_GROUP_CHECK_INDICES,
  FR_GROUP_SCATTER,
  FR_GROUP_COUNT_NONZERO,
  FR_GROUP_LIST_NONZERO,
} fr_group_kind;

// One kernel: for each position of `scope`, it puts `root` at `offset` in `destination`.
struct fr_group {
  fr_group_kind kind;
  fr_tensor_plan *destination;
  fr_scope scope;
  fr_element *root;
  fr_size *position; // in the destination
  fr_size offset;
  FR_ARRAY(fr_variable *) indices; // of a scatter
  FR_ARRAY(fr_variable *) variables;
  FR_ARRAY(fr_element *) elements;
  FR_ARRAY(fr_element *) reductions; // the latest op first
  bool takes_no_reductions;
  bool keeps_elements;
};

typedef struct fr_result_plan {
  fr_tensor_plan *tensor;
  fr_tensor_plan *argument; // the mutable argument or the carry that it is the new value of, if any
} fr_result_plan;

// The block of a function, of a loop or of a branch.
struct fr_region {
  fr_control *control; // NULL for the function's
  MlirOperation terminator;
  size_t first, end; // the positions of its tensors, and of those in regions inside it
  FR_ARRAY(fr_result_plan) results;
  FR_ARRAY(MlirOperation) checks;
};

// A graph.scan, graph.while or graph.cond.
struct fr_control {
  fr_tensor_plan *start;
  fr_region regions[2];
  size_t end;                // the position of its first result
  fr_size step;              // of a scan: an index that counts the steps
  fr_tensor_plan *predicate; // of a while or a cond
};

#define FR_CHEAP 8 // in vector instructions: not worth a trip through memory

// Indices from this number on are steps, and those below are a group's variables.
#define FR_FIRST_STEP (INT64_C(1) << 30)

typedef struct fr_plan {
  fr_arena *arena;
  MlirContext context;
  MlirOperation function;
  bool fuse, explain_copies;
  FR_ARRAY(fr_tensor_plan *) tensors; // the arguments, then the ops, in order
  fr_region body;
  fr_map by_value;
  fr_map definers; // from a symbol's name to the tensor plan of the op that defines it
  bool has_mutable_arguments;
} fr_plan;

// describe.c
bool fr_describe_function(fr_plan *plan);
// Adds the ops of `block` but its terminator.
bool fr_describe_block(fr_plan *plan, fr_region *region, MlirBlock block);
// A tensor for `value`, or one without a shape if that is null. Once it has its role and operands,
// fr_derive_from_operands completes it.
fr_tensor_plan *fr_add_tensor(fr_plan *plan, fr_region *region, MlirValue value);
void fr_derive_from_operands(fr_tensor_plan *tensor);
void fr_add_result(fr_plan *plan, fr_region *region, fr_result_plan result);
// The tensor whose memory holds this one: a reshape never has its own.
fr_tensor_plan *fr_stored_as(fr_tensor_plan *tensor);
bool fr_is_view(const fr_tensor_plan *tensor);
// A stand-in for a symbolic size, for choices that affect speed alone.
double fr_typical_size(fr_size size);
double fr_typical_count(const fr_shape *shape);
// The last op that defines a symbol of `size`, or `after` if that is later; NULL: the arguments.
const fr_tensor_plan *fr_last_definer(const fr_plan *plan, fr_size size,
                                      const fr_tensor_plan *after);
const fr_tensor_plan *fr_shape_definer(const fr_plan *plan, const fr_shape *shape);

// describe_control.c
bool fr_describe_control(fr_plan *plan, fr_region *region, MlirOperation op);
// Until when `reader`, which may be in a region further in, needs `tensor`.
size_t fr_needed_until(const fr_tensor_plan *tensor, const fr_region *reader, size_t position);
// The position of a step or a stack in its sequence, given that in the slice.
void fr_position_in_sequence(const fr_tensor_plan *tensor, size_t rank, const fr_size *position,
                             fr_size *out);

// calls.c
bool fr_describe_call(fr_plan *plan, fr_region *region, MlirOperation op);

// requests.c
fr_size fr_offset_in(const fr_shape *shape, const fr_size *position);
// A counter of `scope`, as a size; 0 if the extent is 1.
fr_size fr_add_counter(fr_plan *plan, fr_group *group, fr_scope *scope, fr_size extent);
// The variable that `index` is, whole; otherwise NULL.
fr_variable *fr_variable_of(const fr_group *group, fr_size index);
bool fr_is_at(const fr_element *element, const fr_size *position);
size_t fr_axis_of(const fr_tensor_plan *op);
// The position in the whole of a position in the part that a slice or a slice update selects.
void fr_sliced_position(MlirOperation op, size_t rank, const fr_size *position, fr_size *out);
// Asks for `tensor` at a position in `rank` dimensions that it is broadcast to. `from` gives the
// group, the scope and the guard.
fr_element *fr_request_broadcast(fr_plan *plan, fr_element *from, fr_tensor_plan *tensor,
                                 const fr_size *position, size_t rank);
// Turns a position in what a gather or scatter selects into one in the indexed tensor.
void fr_request_indices(fr_plan *plan, fr_element *from, fr_tensor_plan *op, size_t rank,
                        fr_size *position, fr_variable **indices);
// Asks for the operand elements that `element` is computed from.
void fr_request_inputs(fr_plan *plan, fr_element *element);

// groups.c
void fr_add_groups(fr_plan *plan, fr_tensor_plan *tensor);
// Both are stored, and have the same sizes.
fr_group *fr_copying_group(fr_plan *plan, fr_tensor_plan *to, fr_tensor_plan *from);

// fuse.c
void fr_decide_fusion(fr_plan *plan);

// weights.c
// What depends on weights alone is worth storing: that happens once, when they are loaded.
bool fr_is_worth_precomputing(const fr_tensor_plan *tensor, const fr_group *group);
// Weights of 8 bits times their scales. Stored as floats, they would take longer to read.
bool fr_is_dequantized(const fr_tensor_plan *tensor);
// Whether products alone read these weights, and can widen them as they go.
bool fr_stays_narrow(const fr_tensor_plan *tensor);

// keep.c
// Softmax needs each exponential twice. The first loop keeps them in the row of the destination,
// which is in cache and about to be overwritten.
fr_element *fr_keep_for_later_loops(const fr_tensor_plan *tensor);

// storage.c
// Says whether planning again would save a copy: then more tensors are marked `must_store`.
bool fr_store_before_updates(fr_plan *plan);
void fr_assign_storage(fr_plan *plan);
// Whether the end of the region copies another tensor into this mutable argument or carry.
bool fr_is_overwritten_at_end(const fr_region *region, const fr_storage *storage);

// merge_loops.c
// False, with an error, if an offset cannot be written in 64 bits.
bool fr_merge_loops(fr_plan *plan, fr_group *group);

#endif
