// x[indices], and x[indices] = update.
#include "lib/frontend/selection.h"

#include <string.h>

// graph.slice, or graph.update_slice, on the selection's window.
static MlirValue on_window(fr_graph *g, const char *op, fr_values operands, const fr_selection *s,
                           const fr_shape *result) {
  size_t rank = s->window.rank;
  return fr_add(g, op, operands,
                FR_ATTRS({"starts", fr_sizes_attr(g->context, s->starts, rank)},
                         {"steps", fr_ints_attr(g->context, s->steps, rank)}),
                result);
}

// The selection, up to its index tensors.
static MlirValue read_view(fr_graph *g, MlirValue x, const fr_selection *s) {
  if (!s->whole)
    x = on_window(g, "slice", FR_VALUES(x), s, &s->window);
  return fr_permute(g, fr_reshape_to(g, x, &s->view), s->permutation);
}

// The reverse of read_view: `x` with `view` in its place.
static MlirValue write_view(fr_graph *g, MlirValue x, MlirValue view, const fr_selection *s) {
  int64_t inverse[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < s->view.rank; i++)
    inverse[s->permutation[i]] = (int64_t)i;
  MlirValue window = fr_reshape_to(g, fr_permute(g, view, inverse), &s->window);
  return s->whole ? window : on_window(g, "update_slice", FR_VALUES(x, window), s, NULL);
}

// graph.gather or graph.scatter: the index tensors follow the `leading` operands.
static MlirValue on_tensors(fr_graph *g, const char *op, fr_values leading, const fr_selection *s,
                            MlirAttribute mode) {
  MlirValue operands[2 + FR_MAX_RANK];
  memcpy(operands, leading.items, leading.count * sizeof(MlirValue));
  memcpy(operands + leading.count, s->tensors, s->tensor_count * sizeof(MlirValue));
  return fr_add(g, op, (fr_values){operands, leading.count + s->tensor_count},
                FR_ATTRS({"axis", fr_int_attr(g->context, (int64_t)s->axis)}, {"mode", mode}),
                NULL);
}

fr_status fr_graph_index(fr_graph *g, fr_value x, const fr_index *indices, size_t count,
                         fr_value *out) {
  fr_call_begin(g, "index");
  MlirValue value = fr_read_tensor(g, x);
  fr_shape shape = fr_shape_or_scalar(value);
  fr_selection s;
  if (fr_select_indices(g, &shape, indices, count, NULL, &s)) {
    value = read_view(g, value, &s);
    if (s.tensor_count)
      value = on_tensors(g, "gather", FR_VALUES(value), &s, (MlirAttribute){0});
  }
  return fr_call_return(g, value, out);
}

// NumPy lets an update have more axes than the selection, if the extra ones have size 1.
static MlirValue drop_leading_ones(fr_graph *g, MlirValue update, const fr_selection *s) {
  size_t indexed = 0;
  for (size_t i = 0; i < s->tensor_count; i++) {
    size_t rank = fr_shape_of(s->tensors[i]).rank;
    indexed = rank > indexed ? rank : indexed;
  }
  fr_shape shape = fr_shape_of(update);
  while (shape.rank > s->view.rank - s->tensor_count + indexed && fr_size_is(shape.sizes[0], 1))
    memmove(shape.sizes, shape.sizes + 1, --shape.rank * sizeof(fr_size));
  return fr_reshape_to(g, update, &shape);
}

// The new contents of the selection's view.
static MlirValue updated_view(fr_graph *g, MlirValue x, MlirValue update, const fr_selection *s,
                              bool adds) {
  update = drop_leading_ones(g, update, s);
  if (s->tensor_count)
    return on_tensors(g, "scatter", FR_VALUES(read_view(g, x, s), update), s,
                      fr_string_attr(g->context, adds ? "add" : "set"));
  update = fr_broadcast_value(g, update, &s->view);
  return adds ? fr_add(g, "add", FR_VALUES(read_view(g, x, s), update), FR_NO_ATTRS, NULL) : update;
}

// x[mask] = scalar needs no list of positions.
static MlirValue fill_where(fr_graph *g, MlirValue x, MlirValue mask, MlirValue scalar) {
  fr_shape aligned = fr_shape_of(x);
  for (size_t axis = fr_shape_of(mask).rank; axis < aligned.rank; axis++)
    aligned.sizes[axis] = fr_size_of(1);
  return fr_add(g, "where", FR_VALUES(fr_reshape_to(g, mask, &aligned), scalar, x), FR_NO_ATTRS,
                NULL);
}

static MlirValue update_at(fr_graph *g, MlirValue x, const fr_index *indices, size_t count,
                           MlirValue update, bool adds) {
  fr_shape shape = fr_shape_of(x), assigned = fr_shape_of(update);
  if (!fr_same_device(shape.device, assigned.device))
    fr_call_fail(g, FR_CODE_DEVICE, "the update is on %s, but the tensor is on %s",
                 fr_device_text(g->context, assigned.device),
                 fr_device_text(g->context, shape.device));
  MlirValue mask = adds || assigned.rank ? (MlirValue){0} : fr_sole_mask(g, &shape, indices, count);
  if (mask.ptr)
    return fill_where(g, x, mask, update);
  fr_selection s;
  if (!fr_select_indices(g, &shape, indices, count, &assigned, &s))
    return x;
  return write_view(g, x, updated_view(g, x, update, &s, adds), &s);
}

fr_status fr_graph_update(fr_graph *g, fr_value x, const fr_index *indices, size_t count,
                          fr_value update, fr_update_mode mode, fr_value *out) {
  fr_call_begin(g, "update");
  if (mode != FR_UPDATE_SET && mode != FR_UPDATE_ADD)
    fr_call_fail(g, FR_CODE_ARGUMENT, "%d is not a mode of update", (int)mode);
  MlirValue value = fr_read_tensor(g, x);
  fr_shape shape = fr_shape_or_scalar(value);
  MlirValue converted = fr_convert(g, fr_read_term(g, update), shape.dtype, shape.device);
  if (!g->error)
    value = update_at(g, value, indices, count, converted, mode == FR_UPDATE_ADD);
  return fr_call_return(g, value, out);
}
