// Calls that rearrange, join and cut tensors.
#include "lib/frontend/graph_state.h"

static MlirValue resize(fr_graph *g, const char *op, MlirValue x, const fr_shape *sizes) {
  if (g->error)
    return x;
  fr_shape result = fr_shape_of(x);
  bool same = result.rank == sizes->rank;
  result.rank = sizes->rank;
  for (size_t i = 0; i < sizes->rank; i++) {
    same &= fr_size_same(result.sizes[i], sizes->sizes[i]);
    result.sizes[i] = sizes->sizes[i];
  }
  return same ? x : fr_add(g, op, FR_VALUES(x), FR_NO_ATTRS, &result);
}

MlirValue fr_reshape_to(fr_graph *g, MlirValue x, const fr_shape *sizes) {
  return resize(g, "reshape", x, sizes);
}

MlirValue fr_broadcast_value(fr_graph *g, MlirValue x, const fr_shape *sizes) {
  return resize(g, "broadcast", x, sizes);
}

MlirValue fr_permute(fr_graph *g, MlirValue x, const int64_t *permutation) {
  size_t rank = fr_shape_or_scalar(x).rank, in_place = 0;
  while (in_place < rank && permutation[in_place] == (int64_t)in_place)
    in_place++;
  if (in_place == rank)
    return x;
  return fr_add(g, "transpose", FR_VALUES(x),
                FR_ATTRS({"permutation", fr_ints_attr(g->context, permutation, rank)}), NULL);
}

// -1 asks for the size to be inferred.
static fr_size open_if_minus_one(fr_graph *g, fr_size size, bool *seen) {
  if (!fr_size_is(size, -1))
    return size;
  if (*seen)
    fr_call_fail(g, FR_CODE_SHAPE, "only one size can be -1");
  *seen = true;
  return FR_SIZE_UNKNOWN;
}

fr_status fr_graph_reshape(fr_graph *g, fr_value x, const fr_dim *sizes, size_t rank,
                           fr_value *out) {
  fr_call_begin(g, "reshape");
  MlirValue value = fr_read_tensor(g, x);
  fr_shape result = {.rank = rank};
  bool open = false;
  if (fr_read_sizes(g, sizes, rank, result.sizes))
    for (size_t i = 0; i < rank; i++)
      result.sizes[i] = open_if_minus_one(g, result.sizes[i], &open);
  return fr_call_return(g, fr_reshape_to(g, value, &result), out);
}

fr_status fr_graph_broadcast(fr_graph *g, fr_value x, const fr_dim *sizes, size_t rank,
                             fr_value *out) {
  fr_call_begin(g, "broadcast");
  MlirValue value = fr_read_tensor(g, x);
  fr_shape result = {.rank = rank};
  fr_read_sizes(g, sizes, rank, result.sizes);
  return fr_call_return(g, fr_broadcast_value(g, value, &result), out);
}

fr_status fr_graph_transpose(fr_graph *g, fr_value x, const int64_t *axes, size_t count,
                             fr_value *out) {
  fr_call_begin(g, "transpose");
  MlirValue value = fr_read_tensor(g, x);
  size_t rank = fr_shape_or_scalar(value).rank;
  if (axes && count != rank)
    fr_call_fail(g, FR_CODE_SHAPE, "%zu axes are given for rank %zu", count, rank);
  else if (axes)
    fr_read_axes(g, axes, count, rank, (bool[FR_MAX_RANK]){0});
  int64_t permutation[FR_MAX_RANK] = {0};
  for (size_t i = 0; !g->error && i < rank; i++)
    permutation[i] = (int64_t)(axes ? fr_read_axis(g, axes[i], rank) : rank - 1 - i);
  return fr_call_return(g, fr_permute(g, value, permutation), out);
}

fr_status fr_graph_squeeze(fr_graph *g, fr_value x, const int64_t *axes, size_t count,
                           fr_value *out) {
  fr_call_begin(g, "squeeze");
  MlirValue value = fr_read_tensor(g, x);
  fr_shape shape = fr_shape_or_scalar(value), result = {0};
  bool chosen[FR_MAX_RANK] = {0};
  if (axes)
    fr_read_axes(g, axes, count, shape.rank, chosen);
  fr_inference inf = fr_checker(g);
  for (size_t axis = 0; axis < shape.rank; axis++) {
    if (chosen[axis])
      fr_adopt(g, &inf,
               fr_require_equal(&inf, &shape.sizes[axis], fr_size_of(1),
                                "axis %zu has size {0}, not 1", axis));
    else if (axes || !fr_size_is(shape.sizes[axis], 1))
      result.sizes[result.rank++] = shape.sizes[axis];
  }
  return fr_call_return(g, fr_reshape_to(g, value, &result), out);
}

fr_status fr_graph_expand_dims(fr_graph *g, fr_value x, const int64_t *axes, size_t count,
                               fr_value *out) {
  fr_call_begin(g, "expand_dims");
  MlirValue value = fr_read_tensor(g, x);
  fr_shape shape = fr_shape_or_scalar(value), result = {.rank = shape.rank + count};
  bool added[FR_MAX_RANK] = {0};
  if (fr_check_rank(g, result.rank) && fr_read_axes(g, axes, count, result.rank, added))
    for (size_t axis = 0, next = 0; axis < result.rank; axis++)
      result.sizes[axis] = added[axis] ? fr_size_of(1) : shape.sizes[next++];
  return fr_call_return(g, fr_reshape_to(g, value, &result), out);
}

fr_status fr_graph_concat(fr_graph *g, const fr_value *values, size_t count, int64_t axis,
                          fr_value *out) {
  fr_call_begin(g, "concat");
  if (!values || !count) {
    fr_call_fail(g, FR_CODE_ARGUMENT, "needs at least one tensor");
    return fr_call_return(g, (MlirValue){0}, out);
  }
  fr_arena scratch = {0};
  fr_term *terms = FR_NEW(&scratch, fr_term, count);
  MlirValue *parts = FR_NEW(&scratch, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    terms[i] = fr_read_term(g, values[i]);
  fr_dtype dtype = fr_common_dtype(terms, count);
  fr_device_ref device = fr_common_device(terms, count);
  for (size_t i = 0; i < count; i++)
    parts[i] = fr_convert(g, terms[i], dtype, device);
  size_t along = fr_read_axis(g, axis, fr_shape_or_scalar(parts[0]).rank);
  MlirValue joined = fr_add(g, "concat", (fr_values){parts, count},
                            FR_ATTRS({"axis", fr_int_attr(g->context, (int64_t)along)}), NULL);
  fr_arena_release(&scratch);
  return fr_call_return(g, joined, out);
}

fr_status fr_graph_pad(fr_graph *g, fr_value x, const fr_dim *low, const fr_dim *high, size_t count,
                       fr_value fill, fr_value *out) {
  fr_call_begin(g, "pad");
  MlirValue value = fr_read_tensor(g, x);
  fr_shape shape = fr_shape_or_scalar(value);
  MlirValue filler = fr_convert(g, fr_read_term(g, fill), shape.dtype, shape.device);
  fr_size before[FR_MAX_RANK], after[FR_MAX_RANK];
  if (fr_read_sizes(g, low, count, before) && fr_read_sizes(g, high, count, after))
    value = fr_add(g, "pad", FR_VALUES(value, filler),
                   FR_ATTRS({"low", fr_sizes_attr(g->context, before, count)},
                            {"high", fr_sizes_attr(g->context, after, count)}),
                   NULL);
  return fr_call_return(g, value, out);
}

fr_status fr_graph_split(fr_graph *g, fr_value x, int64_t axis, const fr_dim *sizes, size_t count,
                         fr_value *out) {
  fr_call_begin(g, "split");
  MlirValue value = fr_read_tensor(g, x);
  fr_shape shape = fr_shape_or_scalar(value);
  size_t along = fr_read_axis(g, axis, shape.rank);
  if (!count)
    fr_call_fail(g, FR_CODE_ARGUMENT, "needs at least one part");

  fr_size whole = shape.sizes[along], parts = fr_size_of((int64_t)count);
  fr_size each = fr_size_floordiv(whole, parts);
  fr_inference inf = fr_checker(g);
  if (!sizes && !g->error)
    fr_adopt(g, &inf,
             fr_require_equal(&inf, &whole, fr_size_mul(each, parts),
                              "axis %zu has size {0}, which %zu does not divide", along, count));

  fr_arena scratch = {0};
  fr_shape *results = FR_NEW(&scratch, fr_shape, g->error ? 0 : count);
  bool open = false;
  for (size_t i = 0; !g->error && i < count; i++) {
    results[i] = shape;
    results[i].sizes[along] = sizes ? open_if_minus_one(g, fr_read_size(g, sizes[i]), &open) : each;
  }
  MlirOperation split = fr_add_op(
      g, "split",
      (fr_graph_spec){FR_VALUES(value), FR_ATTRS({"axis", fr_int_attr(g->context, (int64_t)along)}),
                      results, .result_count = count});
  fr_arena_release(&scratch);
  for (size_t i = 0; i < count; i++)
    out[i] = split.ptr ? fr_new_handle(g, fr_term_for(fr_result(split, i))) : 0;
  return fr_call_end(g);
}
