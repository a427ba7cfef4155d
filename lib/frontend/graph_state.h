// The inside of fr_graph, and the helpers that its calls are written with.
//
// A public call runs between fr_call_begin and fr_call_end. The first failure sticks: helpers
// that build ops then do nothing and give null values, which the others accept, so a call tests
// for failure only where it must. fr_call_end removes whatever a failed call built.
#ifndef FERRULE_FRONTEND_GRAPH_STATE_H
#define FERRULE_FRONTEND_GRAPH_STATE_H

#include "dialects/graph/inference.h"
#include "ferrule/graph.h"

// What a handle stands for. A scalar that is known while building has no `value` until it meets
// a dtype and a device.
typedef struct fr_term {
  MlirValue value;
  fr_dtype dtype;
  bool weak;
  bool is_gone; // it was made in a region that has ended
  union {
    uint64_t bits; // bool, int64 and uint64
    double real;
  };
  fr_size symbolic; // in place of `bits`, if it has terms
} fr_term;

typedef struct fr_input {
  fr_value handle;
  const char *name;     // may be NULL
  MlirValue last_value; // null unless it is mutable
} fr_input;

// A loop or a branch whose regions are being built.
typedef struct fr_open_op fr_open_op;

struct fr_graph {
  MlirContext context;
  MlirModule module;
  MlirOperation function;
  fr_builder builder;
  fr_open_op *open; // the innermost
  fr_arena arena;
  uint32_t serial; // the upper half of its handles
  bool finished;
  const char *name;
  size_t op_count;

  FR_ARRAY(fr_term) terms;
  FR_ARRAY(fr_input) inputs;
  FR_ARRAY(fr_value) outputs;
  fr_facts facts;
  fr_facts entry;      // the symbols that inputs define
  fr_map input_names;  // interned name -> itself
  fr_map weights;      // interned name -> type
  fr_map parsed_sizes; // interned text -> fr_size

  // The call in progress.
  const char *op;
  fr_status error;
  FR_ARRAY(MlirOperation) built;
  FR_ARRAY(fr_size) defined;
  FR_ARRAY(fr_requirement) checked; // they become facts if the call succeeds
};

// graph.c: a graph with a context and no module yet.
fr_status fr_graph_allocate(fr_graph **out);

// call.c

// `op` names the call in messages. False if nothing can be added to the graph.
bool fr_call_begin(fr_graph *g, const char *op);
// Records the call's failure, unless it has failed already. Returns false.
bool fr_call_fail(fr_graph *g, fr_code code, const char *format, ...) FR_PRINTF(3, 4);
fr_status fr_call_end(fr_graph *g);
// Ends the call with a new handle in *out, or 0 on failure.
fr_status fr_call_return(fr_graph *g, MlirValue value, fr_value *out);
fr_status fr_call_return_term(fr_graph *g, fr_term term, fr_value *out);
fr_value fr_new_handle(fr_graph *g, fr_term term);
// NULL if `handle` is not of this graph.
const fr_term *fr_find_term(const fr_graph *g, fr_value handle);

// Builds graph.`name`. `result` gives the sizes or the dtype to the ops that need them.
MlirOperation fr_add_op(fr_graph *g, const char *name, fr_graph_spec spec);
MlirValue fr_add(fr_graph *g, const char *name, fr_values operands, fr_attrs attrs,
                 const fr_shape *result);
// An inference whose open requirements become checks in the graph. Hand it to fr_adopt afterwards.
fr_inference fr_checker(fr_graph *g);
// Makes what `inf` rejected the call's failure, unless `valid`, which it returns.
bool fr_adopt(fr_graph *g, const fr_inference *inf, bool valid);
// Defines a symbol for an op; a NULL `name` makes one up.
fr_size fr_add_symbol(fr_graph *g, const char *name);
// A float32 scalar's, for a null value.
fr_shape fr_shape_or_scalar(MlirValue value);

// arguments.c: each validates what the caller passed.

fr_term fr_read_term(fr_graph *g, fr_value handle);
// A weak value takes its default dtype.
MlirValue fr_read_tensor(fr_graph *g, fr_value handle);
// Its symbols are defined.
fr_size fr_read_size(fr_graph *g, fr_dim dim);
bool fr_read_sizes(fr_graph *g, const fr_dim *dims, size_t count, fr_size *out);
// With `is_input`, symbols may be new and "?" is allowed.
bool fr_read_type(fr_graph *g, const fr_tensor_type *type, bool is_input, fr_shape *out);
bool fr_read_dtype(fr_graph *g, fr_dtype dtype);
bool fr_read_device(fr_graph *g, fr_device_ref device);
// 0 on failure.
size_t fr_read_axis(fr_graph *g, int64_t axis, size_t rank);
// Marks distinct axes in `chosen`, which starts as all false.
bool fr_read_axes(fr_graph *g, const int64_t *axes, size_t count, size_t rank, bool *chosen);
bool fr_check_rank(fr_graph *g, size_t rank);
// Whether a list with `count` items is there.
bool fr_check_list(fr_graph *g, const void *items, size_t count);

// dims.c

#define FR_NOT_A_SIZE                                                                              \
  "'%s' is not a size: an expression in symbols and 64-bit integers with +, -, *, floordiv, "      \
  "mod, min and max"

// False if `text` is not one size; "?" is FR_SIZE_UNKNOWN.
bool fr_size_from_text(MlirContext context, const char *text, fr_size *out);
fr_dim fr_dim_of(MlirContext context, fr_size size);
// A context with the graph dialect loaded.
fr_status fr_graph_context_create(MlirContext *out);

// promotion.c

fr_term fr_term_for(MlirValue value);
fr_term fr_term_for_size(fr_size size);
// The dtype that `term` has when it meets no other.
fr_dtype fr_default_dtype(const fr_term *term);
// The dtype in which these meet; 64 bits wide if all are weak.
fr_dtype fr_common_dtype(const fr_term *terms, size_t count);
// The first GPU that one of them is on, or else the CPU.
fr_device_ref fr_common_device(const fr_term *terms, size_t count);
// A scalar is made on `device`; a tensor stays where it is, unless it is a host scalar.
MlirValue fr_convert(fr_graph *g, fr_term term, fr_dtype dtype, fr_device_ref device);
// Builds nothing if nothing would change.
MlirValue fr_cast_to(fr_graph *g, MlirValue x, fr_dtype dtype);

// shapes.c: these too build nothing that is not needed. Of `sizes`, the dtype is ignored.

MlirValue fr_reshape_to(fr_graph *g, MlirValue x, const fr_shape *sizes);
MlirValue fr_broadcast_value(fr_graph *g, MlirValue x, const fr_shape *sizes);
MlirValue fr_permute(fr_graph *g, MlirValue x, const int64_t *permutation);

// creation.c
MlirValue fr_add_nonzero(fr_graph *g, MlirValue x, const char *symbol);

// slices.c

typedef struct fr_range {
  fr_size start, count;
  int64_t step;
} fr_range;

// How many of start, start + step, ... fall short of `stop`.
fr_size fr_count_steps(fr_graph *g, fr_size start, fr_size stop, int64_t step);
// The positions that `slice` picks on an axis of `size`. `assigned` is the size of what is written
// there, or unknown.
fr_range fr_read_slice(fr_graph *g, const fr_index *slice, size_t axis, fr_size size,
                       fr_size assigned);
// An index, which may count from the end, as a checked position.
fr_size fr_read_position(fr_graph *g, fr_size index, size_t axis, fr_size size);

// The type that a pass gives a result. NULL, or what is wrong.
const char *fr_read_result_shape(MlirContext context, const fr_tensor_type *type, fr_shape *out);

#endif
