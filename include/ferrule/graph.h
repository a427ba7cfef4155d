// Building a graph op by op, with NumPy's rules. Part of libferrule.
//
// A graph owns its MLIR context, and one thread at a time may use it. A call that fails names
// the source line, the op and the rule, and leaves the graph as it was. Axes may be negative.
#ifndef FERRULE_GRAPH_H
#define FERRULE_GRAPH_H

#include "ferrule/dtype.h"

#include <mlir-c/IR.h>

FR_BEGIN_DECLS

typedef struct fr_graph fr_graph;
// A tensor in one graph. 0 is no value; another graph's value is refused.
typedef uint64_t fr_value;

// A size: `value` if `text` is NULL, else an expression over symbols, such as
// `2 * batch + floordiv(n, 4) - min("my size", 3)`; there are also mod, max and parentheses.
// In an input's type, "?" is a fresh symbol.
typedef struct fr_dim {
  const char *text;
  int64_t value;
} fr_dim;

// Equal expressions give equal text, and a constant one its digits. The caller frees *out.
FR_API fr_status fr_dim_canonicalize(const char *text, char **out);
// The expression that is the symbol `name`, quoted if need be. The caller frees *out.
FR_API fr_status fr_dim_quote(const char *name, char **out);

typedef struct fr_tensor_type {
  fr_dtype dtype;
  fr_device_ref device;
  size_t rank;
  fr_dim sizes[FR_MAX_RANK];
} fr_tensor_type;

// The graph as a whole.

// `name` becomes the entry point's. The caller destroys *out.
FR_API fr_status fr_graph_create(const char *name, fr_graph **out);
// A finished graph from MLIR text or bytecode. `file` is for messages, and may be NULL. Its
// name, inputs and outputs are those of the first public function.
FR_API fr_status fr_graph_parse(const char *text, size_t size, const char *file, fr_graph **out);
FR_API void fr_graph_destroy(fr_graph *graph);
// The source line of the ops that follow. `file` is copied; NULL means unknown.
FR_API void fr_graph_set_location(fr_graph *graph, const char *file, unsigned line,
                                  unsigned column);
// Names the outputs. Afterwards nothing can be added.
FR_API fr_status fr_graph_finish(fr_graph *graph, const fr_value *outputs, size_t count);
// For fr_compile. The graph must be finished, and keeps the module.
FR_API fr_status fr_graph_module(fr_graph *graph, MlirModule *out);
// IR that ferrule-opt reads; an unfinished graph returns nothing. The caller frees *out.
FR_API fr_status fr_graph_print(fr_graph *graph, bool with_locations, char **out);

// Text that these give lives as long as the graph.
FR_API const char *fr_graph_name(const fr_graph *graph);
FR_API size_t fr_graph_input_count(const fr_graph *graph);
FR_API size_t fr_graph_output_count(const fr_graph *graph);
// 0 past the end.
FR_API fr_value fr_graph_input_at(const fr_graph *graph, size_t index);
FR_API fr_value fr_graph_output_at(const fr_graph *graph, size_t index);
// A constant size has a NULL `text`; the others are canonical.
FR_API fr_status fr_graph_type_of(fr_graph *graph, fr_value value, fr_tensor_type *out);
FR_API bool fr_graph_is_weak(const fr_graph *graph, fr_value value);

// Inputs, weights and constants.

typedef enum fr_input_kind {
  FR_INPUT_TENSOR = 0,
  FR_INPUT_MUTABLE, // the caller's buffer gets the value last given to fr_graph_write
  FR_INPUT_WEAK,    // rank 0; promotes like a scalar, below
} fr_input_kind;

// `name` may be NULL. Each symbol must be the whole of some input's dimension.
FR_API fr_status fr_graph_input(fr_graph *graph, const char *name, const fr_tensor_type *type,
                                fr_input_kind kind, fr_value *out);
// `value` has the input's dtype and sizes. Reading `input` still gives its first value.
FR_API fr_status fr_graph_write(fr_graph *graph, fr_value input, fr_value value);
// Checks `size <= max` at run time, on entry if the inputs define it. Later slices rely on it.
FR_API fr_status fr_graph_bound(fr_graph *graph, fr_dim size, int64_t max);
// An external value with static sizes, supplied when the model is loaded.
FR_API fr_status fr_graph_weight(fr_graph *graph, const char *name, const fr_tensor_type *type,
                                 fr_value *out);
// Copies `bytes` of dense, row-major elements, which need no alignment. Sizes are static.
FR_API fr_status fr_graph_constant(fr_graph *graph, const fr_tensor_type *type, const void *data,
                                   size_t bytes, fr_value *out);

// Scalars are weak: they take the device of the tensors that they meet, and their dtype unless
// it is of a lower kind (bool, integer, float). An integer that does not fit is an error (a weak
// input wraps). An elementwise op on weak values alone is computed in 64 bits and stays weak.
// Anywhere else they are bool, int64 or float32, on the CPU.
FR_API fr_status fr_graph_scalar_bool(fr_graph *graph, bool value, fr_value *out);
FR_API fr_status fr_graph_scalar_int(fr_graph *graph, int64_t value, fr_value *out);
FR_API fr_status fr_graph_scalar_uint(fr_graph *graph, uint64_t value, fr_value *out);
FR_API fr_status fr_graph_scalar_float(fr_graph *graph, double value, fr_value *out);
FR_API fr_status fr_graph_scalar_size(fr_graph *graph, fr_dim value, fr_value *out);

// `fill` broadcast to `type`. FR_DTYPE_NONE keeps its dtype.
FR_API fr_status fr_graph_full(fr_graph *graph, const fr_tensor_type *type, fr_value fill,
                               fr_value *out);
// start, start + step, ... short of `stop`. FR_DTYPE_NONE means int64.
FR_API fr_status fr_graph_arange(fr_graph *graph, fr_dim start, fr_dim stop, int64_t step,
                                 fr_dtype dtype, fr_device_ref device, fr_value *out);
// FR_DTYPE_NONE means float32.
FR_API fr_status fr_graph_arange_float(fr_graph *graph, double start, double stop, double step,
                                       fr_dtype dtype, fr_device_ref device, fr_value *out);

// Arithmetic.

typedef struct fr_elementwise_info {
  const char *name; // the array API's, where it has one
  const char *summary;
  size_t arity;
} fr_elementwise_info;

// Row `index` of the elementwise functions, `where` included. False past the end.
FR_API bool fr_graph_elementwise_at(size_t index, fr_elementwise_info *out);
// Promotes and broadcasts the operands.
FR_API fr_status fr_graph_elementwise(fr_graph *graph, const char *name, const fr_value *operands,
                                      size_t count, fr_value *out);
FR_API fr_status fr_graph_cast(fr_graph *graph, fr_value x, fr_dtype dtype, fr_value *out);
// `x` on `device`: a copy, unless it is there already.
FR_API fr_status fr_graph_transfer(fr_graph *graph, fr_value x, fr_device_ref device,
                                   fr_value *out);
// The array API's promotion, and NumPy's where that is silent, except that an integer with a
// float gives that float, and float16 with bfloat16 gives float32. FR_DTYPE_NONE for a non-dtype.
FR_API fr_dtype fr_dtype_promote(fr_dtype x, fr_dtype y);

typedef enum fr_reduction {
  FR_REDUCE_SUM = 0, // this and prod widen bool and integers to 64 bits
  FR_REDUCE_PROD,
  FR_REDUCE_MAX,
  FR_REDUCE_MIN,
  FR_REDUCE_ARGMAX, // the row-major position within the reduced axes
  FR_REDUCE_ARGMIN,
  FR_REDUCE_ANY,
  FR_REDUCE_ALL,
  FR_REDUCE_MAX_OR_LOWEST, // of no elements, -inf or the least integer rather than an error
} fr_reduction;

// NULL `axes` means all of them. Unless it is FR_DTYPE_NONE, `x` is first cast to `dtype`, and is
// not widened.
FR_API fr_status fr_graph_reduce(fr_graph *graph, fr_reduction kind, fr_value x,
                                 const int64_t *axes, size_t count, bool keepdims, fr_dtype dtype,
                                 fr_value *out);
// `dtype` as for a sum.
FR_API fr_status fr_graph_cumulative_sum(fr_graph *graph, fr_value x, int64_t axis, fr_dtype dtype,
                                         fr_value *out);
FR_API fr_status fr_graph_matmul(fr_graph *graph, fr_value x, fr_value y, fr_value *out);
// The int64 positions along `axis` that put `x` in order: all of them, or the first *kept. Equal
// elements keep their order, and NaN is greater than every number.
FR_API fr_status fr_graph_argsort(fr_graph *graph, fr_value x, int64_t axis, bool descending,
                                  const fr_dim *kept, fr_value *out);

// Shapes.

// For compositions: `axis` of a tensor of `rank` as a number from 0, or an error that names `op`.
FR_API fr_status fr_graph_axis(fr_graph *graph, const char *op, int64_t axis, size_t rank,
                               size_t *out);
// One size may be -1.
FR_API fr_status fr_graph_reshape(fr_graph *graph, fr_value x, const fr_dim *sizes, size_t rank,
                                  fr_value *out);
FR_API fr_status fr_graph_broadcast(fr_graph *graph, fr_value x, const fr_dim *sizes, size_t rank,
                                    fr_value *out);
// NULL `axes` reverses them.
FR_API fr_status fr_graph_transpose(fr_graph *graph, fr_value x, const int64_t *axes, size_t count,
                                    fr_value *out);
// NULL `axes` means each one whose size is the literal 1.
FR_API fr_status fr_graph_squeeze(fr_graph *graph, fr_value x, const int64_t *axes, size_t count,
                                  fr_value *out);
// `axes` are positions in the result.
FR_API fr_status fr_graph_expand_dims(fr_graph *graph, fr_value x, const int64_t *axes,
                                      size_t count, fr_value *out);
FR_API fr_status fr_graph_concat(fr_graph *graph, const fr_value *values, size_t count,
                                 int64_t axis, fr_value *out);
// `low` and `high` have `count` entries, one for each axis. `fill` has rank 0.
FR_API fr_status fr_graph_pad(fr_graph *graph, fr_value x, const fr_dim *low, const fr_dim *high,
                              size_t count, fr_value fill, fr_value *out);
// Stores `count` parts, of these `sizes` (one may be -1), or equal if `sizes` is NULL.
FR_API fr_status fr_graph_split(fr_graph *graph, fr_value x, int64_t axis, const fr_dim *sizes,
                                size_t count, fr_value *out);

// Indexing.

typedef enum fr_index_kind {
  FR_INDEX_SLICE = 0, // start:stop:step; all zero is `:`
  FR_INDEX_AT,        // the one position `start`
  FR_INDEX_NEW_AXIS,
  FR_INDEX_ELLIPSIS,
  FR_INDEX_TENSOR, // integers, or a boolean mask
} fr_index_kind;

typedef struct fr_index {
  fr_index_kind kind;
  bool has_start, has_stop, has_step;
  fr_dim start, stop;
  int64_t step;
  fr_value tensor;
} fr_index;

// x[indices]
FR_API fr_status fr_graph_index(fr_graph *graph, fr_value x, const fr_index *indices, size_t count,
                                fr_value *out);

typedef enum fr_update_mode {
  FR_UPDATE_SET = 0, // where indices repeat, the last wins
  FR_UPDATE_ADD,     // where indices repeat, all count
} fr_update_mode;

// `x` after x[indices] = update, which is broadcast and cast to the dtype of `x`. A slice with
// symbolic bounds that is as long as the update is not clamped: an overrun is a run-time error.
FR_API fr_status fr_graph_update(fr_graph *graph, fr_value x, const fr_index *indices, size_t count,
                                 fr_value update, fr_update_mode mode, fr_value *out);
// The positions of the elements that are not zero, as int64 [symbol, rank]. With a NULL `symbol`,
// here and below, a name is made up.
FR_API fr_status fr_graph_nonzero(fr_graph *graph, fr_value x, const char *symbol, fr_value *out);
// A size from a rank-0 integer; a negative one is a run-time error. *out lives with the graph.
FR_API fr_status fr_graph_bind_size(fr_graph *graph, fr_value scalar, const char *symbol,
                                    fr_dim *out);

// Loops and branches.
//
// Between the calls that begin and end one, ops go into its region. They may use outer values, but
// their own values, weights and constants aside, are gone once the region ends. Each call stores
// one value in `arguments` or `results` for each that it is given. A scalar takes the dtype and
// the device of the carry, or of the other branch's value.

// The body runs once for each position along the `axes` of the sequences, of which there is at
// least one. Its arguments are the carries, then the slices. NULL `axes`, here and below, means 0.
FR_API fr_status fr_graph_begin_scan(fr_graph *graph, const fr_value *initial, size_t carries,
                                     const fr_value *sequences, const int64_t *axes, size_t count,
                                     bool reverse, fr_value *arguments);
// `values` are the next carries, then what is to be stacked, each along its entry of `axes`.
FR_API fr_status fr_graph_end_scan(fr_graph *graph, const fr_value *values, size_t count,
                                   const int64_t *axes, fr_value *results);

// First comes the condition, then the body. Both take the carries.
FR_API fr_status fr_graph_begin_while(fr_graph *graph, const fr_value *initial, size_t count,
                                      fr_value *arguments);
// A predicate is a bool of rank 0. `arguments` gets the carries.
FR_API fr_status fr_graph_begin_while_body(fr_graph *graph, fr_value predicate,
                                           fr_value *arguments);
FR_API fr_status fr_graph_end_while(fr_graph *graph, const fr_value *values, size_t count,
                                    fr_value *results);

FR_API fr_status fr_graph_begin_cond(fr_graph *graph, fr_value predicate);
// `values` are the results if the predicate holds.
FR_API fr_status fr_graph_begin_otherwise(fr_graph *graph, const fr_value *values, size_t count);
FR_API fr_status fr_graph_end_cond(fr_graph *graph, const fr_value *values, size_t count,
                                   fr_value *results);

// Of the innermost loop that has not ended; 0 for a branch, or if there is none.
FR_API size_t fr_graph_carry_count(const fr_graph *graph);
// Discards the innermost loop or branch that has not ended, if there is one.
FR_API void fr_graph_cancel(fr_graph *graph);

FR_END_DECLS
#endif
