// Ops that move elements without computing on them.
#include "dialects/graph/ops.h"

#include <inttypes.h>

// What is left of the operand's sizes for the one size that a reshape leaves open. Equal sizes
// cancel first, which keeps the quotient simple.
static bool infer_open_size(fr_inference *inf, size_t open) {
  fr_shape left = inf->in[0];
  fr_size divisor = fr_size_of(1);
  for (size_t i = 0; i < inf->out->rank; i++) {
    fr_size size = inf->out->sizes[i];
    if (i == open)
      continue;
    if (fr_size_is(size, 0))
      return fr_reject(inf, FR_CODE_SHAPE, "no size can be inferred beside a size of 0");
    size_t match = 0;
    while (match < left.rank && !fr_size_same(left.sizes[match], size))
      match++;
    if (match < left.rank)
      left.sizes[match] = fr_size_of(1);
    else
      divisor = fr_size_mul(divisor, size);
  }
  inf->out->sizes[open] = fr_size_floordiv(fr_shape_count(&left), divisor);
  // From now on it is a declared size, and running this rule again must ask for nothing new.
  return !fr_shape_is_known(inf->out) || fr_require_declared_sizes(inf, inf->out);
}

static bool infer_reshape(fr_inference *inf) {
  fr_shape *result = inf->out;
  result->dtype = inf->in->dtype;
  size_t open = 0;
  while (open < result->rank && fr_size_is_known(result->sizes[open]))
    open++;
  bool has_open = open < result->rank;
  if (has_open)
    result->sizes[open] = fr_size_of(1);
  if (!fr_require_declared_sizes(inf, result) || (has_open && !infer_open_size(inf, open)))
    return false;
  fr_size count = fr_shape_count(inf->in);
  return fr_require_equal(inf, &count, fr_shape_count(result),
                          has_open ? "{0} elements do not divide by the given sizes"
                                   : "the input has {0} elements, the result {1}");
}

static bool infer_broadcast(fr_inference *inf) {
  fr_shape *result = inf->out, given = *result;
  result->dtype = inf->in->dtype;
  for (size_t i = 1; i <= inf->in->rank && i <= result->rank; i++)
    if (!fr_size_is_known(result->sizes[result->rank - i])) {
      result->sizes[result->rank - i] = inf->in->sizes[inf->in->rank - i];
      given.sizes[result->rank - i] = fr_size_of(1);
    }
  return fr_require_declared_sizes(inf, &given) && fr_broadcast_to(inf, inf->in, result);
}

static bool infer_transpose(fr_inference *inf) {
  MlirAttribute permutation = fr_infer_attr(inf, "permutation");
  const fr_shape *x = inf->in;
  bool seen[FR_MAX_RANK] = {0}, valid = fr_ints_count(permutation) == x->rank;
  *inf->out = *x;
  for (size_t i = 0; valid && i < x->rank; i++) {
    size_t axis = (size_t)fr_ints_at(permutation, i);
    valid = axis < x->rank && !seen[axis];
    if (valid) {
      seen[axis] = true;
      inf->out->sizes[i] = x->sizes[axis];
    }
  }
  return valid || fr_reject(inf, FR_CODE_SHAPE,
                            "the permutation must list each of the %zu axes once", x->rank);
}

// The form that clamped slices have: `room` may be negative, and then the slice is empty.
static bool has_room(fr_inference *inf, fr_size room, int64_t step, fr_size count) {
  fr_size most = fr_size_ceildiv(fr_size_max(room, fr_size_of(0)), fr_size_of(step));
  return fr_infer_proven_le(inf, count, most);
}

// An empty slice may lie anywhere, so a bound that is not proven outright is multiplied by
// min(count, 1). When such a check fails, that factor is 1 and the values read as they should.
static bool require_in_bounds(fr_inference *inf, size_t axis, fr_size start, int64_t step,
                              fr_size count) {
  fr_size size = inf->in->sizes[axis], zero = fr_size_of(0), one = fr_size_of(1);
  if (fr_size_is(count, 0) ||
      (fr_size_is(start, 0) && step == 1 && fr_size_is_known(size) && fr_size_same(count, size)))
    return true;
  fr_size last =
      fr_size_add(start, fr_size_mul(fr_size_add(count, fr_size_of(-1)), fr_size_of(step)));
  fr_size low = step > 0 ? start : last, end = fr_size_add(step > 0 ? last : start, one);

  bool starts_inside =
      fr_infer_proven_le(inf, zero, low) || (step < 0 && has_room(inf, end, -step, count));
  bool ends_inside = fr_infer_proven_le(inf, end, size) ||
                     (step > 0 && has_room(inf, fr_size_sub(size, start), step, count));
  if (starts_inside && ends_inside)
    return true;
  fr_size any = fr_size_min(count, one);
  return (starts_inside || fr_require_le(inf, FR_CODE_INDEX, zero, fr_size_mul(any, low),
                                         "the slice of axis %zu reaches position {1}", axis)) &&
         (ends_inside ||
          fr_require_le(inf, FR_CODE_INDEX, fr_size_mul(any, end), size,
                        "the slice of axis %zu ends at {0}, past its size {1}", axis));
}

static bool infer_window(fr_inference *inf, const fr_shape *window) {
  size_t rank = inf->in->rank;
  MlirAttribute steps = fr_infer_attr(inf, "steps");
  fr_size starts[FR_MAX_RANK];
  if (window->rank != rank)
    return fr_reject(inf, FR_CODE_SHAPE, "a slice of rank %zu cannot have rank %zu", rank,
                     window->rank);
  if (!fr_infer_sizes(inf, "starts", rank, starts))
    return false;
  if (fr_ints_count(steps) != rank)
    return fr_reject(inf, FR_CODE_SHAPE, "'steps' has %zu entries but needs %zu",
                     fr_ints_count(steps), rank);
  for (size_t axis = 0; axis < rank; axis++) {
    int64_t step = fr_ints_at(steps, axis);
    if (!step || step > FR_MAX_SIZE || step < -FR_MAX_SIZE)
      return fr_reject(inf, FR_CODE_ARGUMENT, "step %" PRId64 " is zero or beyond 2^56", step);
    if (!require_in_bounds(inf, axis, starts[axis], step, window->sizes[axis]))
      return false;
  }
  return true;
}

static bool infer_slice(fr_inference *inf) {
  inf->out->dtype = inf->in->dtype;
  return fr_require_declared_sizes(inf, inf->out) && infer_window(inf, inf->out);
}

static bool infer_update_slice(fr_inference *inf) {
  *inf->out = inf->in[0];
  return fr_infer_same_dtype(inf, 0) && infer_window(inf, &inf->in[1]);
}

static bool infer_concat(fr_inference *inf) {
  size_t along;
  if (!inf->in_count)
    return fr_reject(inf, FR_CODE_ARGUMENT, "needs at least one operand");
  if (!fr_infer_axis(inf, &along) || !fr_infer_same_dtype(inf, 0))
    return false;
  fr_shape *result = inf->out;
  *result = inf->in[0];
  for (size_t i = 1; i < inf->in_count; i++) {
    const fr_shape *part = &inf->in[i];
    if (part->rank != result->rank)
      return fr_reject(inf, FR_CODE_SHAPE, "operand %zu has rank %zu, but the first has rank %zu",
                       i, part->rank, result->rank);
    for (size_t axis = 0; axis < part->rank; axis++)
      if (axis != along &&
          !fr_require_equal(inf, &result->sizes[axis], part->sizes[axis],
                            "sizes {0} and {1} differ on axis %zu, which is not joined", axis))
        return false;
    result->sizes[along] = fr_size_add(result->sizes[along], part->sizes[along]);
  }
  return true;
}

static bool infer_pad(fr_inference *inf) {
  fr_size low[FR_MAX_RANK], high[FR_MAX_RANK];
  fr_shape *result = inf->out;
  *result = inf->in[0];
  if (inf->in[1].rank)
    return fr_reject(inf, FR_CODE_SHAPE, "the fill value must have rank 0");
  if (!fr_infer_same_dtype(inf, 0) || !fr_infer_sizes(inf, "low", result->rank, low) ||
      !fr_infer_sizes(inf, "high", result->rank, high))
    return false;
  for (size_t axis = 0; axis < result->rank; axis++)
    for (int side = 0; side < 2; side++) {
      fr_size width = side ? high[axis] : low[axis];
      if (!fr_require_le(inf, FR_CODE_SHAPE, fr_size_of(0), width,
                         "axis %zu has the negative padding {1}", axis))
        return false;
      result->sizes[axis] = fr_size_add(result->sizes[axis], width);
    }
  return true;
}

// The results give the parts' lengths; one may be left open.
static bool infer_split(fr_inference *inf) {
  size_t along;
  if (!fr_infer_axis(inf, &along))
    return false;
  fr_size total = fr_size_of(0), whole = inf->in->sizes[along], *open = NULL;
  for (size_t i = 0; i < inf->out_count; i++) {
    fr_shape *part = &inf->out[i];
    fr_size length = part->rank > along ? part->sizes[along] : fr_size_of(0);
    *part = inf->in[0];
    part->sizes[along] = length;
    if (!fr_size_is_known(length) && open)
      return fr_reject(inf, FR_CODE_SHAPE, "the size of only one part can be inferred");
    if (!fr_size_is_known(length))
      open = &part->sizes[along];
    else if (fr_require_le(inf, FR_CODE_SHAPE, fr_size_of(0), length,
                           "part %zu has the negative size {1}", i))
      total = fr_size_add(total, length);
    else
      return false;
  }
  if (!open)
    return fr_require_equal(inf, &total, whole,
                            "the parts add up to {0}, but axis %zu has size {1}", along);
  *open = fr_size_sub(whole, total);
  return fr_require_le(inf, FR_CODE_SHAPE, total, whole,
                       "the parts add up to {0}, but axis %zu has size {1}", along);
}

#define VIEW(op_name, text, operand_names)                                                         \
  .name = (op_name), .summary = (text), .operands = (operand_names), .results = "result",          \
  .traits = FR_PURE

#define WINDOW                                                                                     \
  .attributes = "starts: any, steps: ints", .parse = fr_parse_slice, .print = fr_print_slice

static const fr_op_def ops[] = {
    {VIEW("reshape", "The same elements in row-major order, with the result's sizes.", "x"),
     .fold = fr_fold_reshape, .canonicalize = fr_simplify_reshape, FR_GRAPH_RULE(infer_reshape)},
    {VIEW("broadcast", "Repeats along new leading axes and those of size 1.", "x"),
     .fold = fr_fold_broadcast, .canonicalize = fr_simplify_broadcast,
     FR_GRAPH_RULE(infer_broadcast)},
    {VIEW("transpose", "Axis i of the result is axis permutation[i] of the operand.", "x"),
     .attributes = "permutation: ints", .fold = fr_fold_transpose,
     .canonicalize = fr_simplify_transpose, FR_GRAPH_RULE(infer_transpose)},
    {VIEW("slice", "Along each axis, element i is x[start + i * step].", "x"), WINDOW,
     .description = "Written `graph.slice %x starts = [0, n], steps = [1, -1] : type -> type`.",
     .fold = fr_fold_slice, .canonicalize = fr_simplify_slice, FR_GRAPH_RULE(infer_slice)},
    {VIEW("update_slice", "A copy in which a slice is replaced.", "x, update"), WINDOW,
     .description = "Written like `graph.slice`, with two operands.", .fold = fr_fold_update_slice,
     FR_GRAPH_RULE(infer_update_slice)},
    {VIEW("concat", "Joins tensors along an axis.", "parts..."), .attributes = "axis: int",
     .fold = fr_fold_concat, .canonicalize = fr_simplify_concat, FR_GRAPH_RULE(infer_concat)},
    {VIEW("pad", "Adds a fill value before and after each axis.", "x, fill"),
     .description = "Written `graph.pad %x, %fill low = [0], high = [n] : type, type -> type`.",
     .attributes = "low: any, high: any", .parse = fr_parse_pad, .print = fr_print_pad,
     .fold = fr_fold_pad, FR_GRAPH_RULE(infer_pad)},
    {.name = "split",
     .summary = "Cuts an axis into consecutive parts, as long as the result types say.",
     .operands = "x",
     .results = "parts...",
     .attributes = "axis: int",
     .traits = FR_PURE,
     FR_GRAPH_RULE(infer_split)},
};

const fr_op_table fr_view_ops = FR_OP_TABLE(ops);

bool fr_graph_is_view(MlirOperation op) {
  return fr_op_is(op, "graph.reshape") || fr_op_is(op, "graph.transpose") ||
         fr_op_is(op, "graph.slice") || fr_op_is(op, "graph.broadcast");
}
