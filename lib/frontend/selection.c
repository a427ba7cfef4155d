// From a NumPy index to the steps that reach what it selects.
#include "lib/frontend/selection.h"

#include "dialects/graph/constants.h"

#include <inttypes.h>

// Each item takes an axis, adds one, or is the ellipsis.
enum { MAX_ITEMS = 2 * FR_MAX_RANK + 1 };

typedef struct item {
  fr_index_kind kind;
  const fr_index *index;
  fr_size position; // FR_INDEX_AT
  MlirValue tensor; // FR_INDEX_TENSOR
  bool is_mask;
  size_t axes; // how many of the tensor's it takes
  size_t rank; // FR_INDEX_TENSOR: of the integer tensors that it stands for
} item;

static item read_item(fr_graph *g, const fr_index *index, fr_device_ref device) {
  item result = {index->kind, index, .axes = index->kind != FR_INDEX_NEW_AXIS};
  if ((unsigned)index->kind > FR_INDEX_TENSOR)
    fr_call_fail(g, FR_CODE_ARGUMENT, "%d is not a kind of index", (int)index->kind);
  if (index->kind == FR_INDEX_AT && !index->start.text && index->start.value == INT64_MIN)
    fr_call_fail(g, FR_CODE_INDEX, "index %" PRId64 " is out of range", index->start.value);
  if (index->kind == FR_INDEX_AT)
    result.position = fr_read_size(g, index->start);
  if (index->kind != FR_INDEX_TENSOR)
    return result;

  fr_term term = fr_read_term(g, index->tensor);
  if (fr_dtype_is(term.dtype, FR_KIND_FLOAT))
    fr_call_fail(g, FR_CODE_DTYPE, "an index must be integers or bool, not %s",
                 fr_dtype_name(fr_default_dtype(&term)));
  result.tensor = fr_convert(g, term, fr_default_dtype(&term), device);
  result.is_mask = term.dtype == FR_BOOL;
  size_t rank = fr_shape_or_scalar(result.tensor).rank;
  result.axes = result.is_mask ? rank : 1;
  result.rank = result.is_mask ? 1 : rank;
  return result;
}

// Gives the ellipsis the axes that no other item takes, and adds one at the end if there is none.
static size_t read_items(fr_graph *g, const fr_index *indices, size_t count, const fr_shape *x,
                         item *items) {
  size_t rank = x->rank;
  if (count > MAX_ITEMS)
    fr_call_fail(g, FR_CODE_INDEX, "%zu indices are too many for rank %zu", count, rank);
  if (g->error || !fr_check_list(g, indices, count))
    return 0;
  size_t taken = 0, ellipsis = count;
  for (size_t i = 0; i < count; i++) {
    items[i] = read_item(g, &indices[i], x->device);
    if (items[i].kind != FR_INDEX_ELLIPSIS)
      taken += items[i].axes;
    else if (ellipsis == count)
      ellipsis = i;
    else
      fr_call_fail(g, FR_CODE_INDEX, "an index can have only one ellipsis");
  }
  if (taken > rank)
    fr_call_fail(g, FR_CODE_INDEX, "%zu indices are too many for rank %zu", taken, rank);
  items[ellipsis] = (item){FR_INDEX_ELLIPSIS, .axes = rank - taken};
  return g->error ? 0 : count + (ellipsis == count);
}

// NumPy's placement rule. The axes that the index tensors broadcast to take the place of those
// indexed if the tensors and integers stand together, and otherwise come first.
typedef struct placement {
  size_t rank;  // of the index tensors together
  size_t first; // the item before whose axes theirs come
  bool apart;
} placement;

static placement place_tensors(const item *items, size_t count) {
  placement place = {.first = count};
  size_t last = 0, advanced = 0;
  for (size_t i = 0; i < count; i++) {
    if (items[i].kind != FR_INDEX_TENSOR && items[i].kind != FR_INDEX_AT)
      continue;
    place.first = advanced++ ? place.first : i;
    place.rank = items[i].rank > place.rank ? items[i].rank : place.rank;
    last = i;
  }
  place.apart = advanced && last - place.first + 1 != advanced;
  place.first = place.apart ? 0 : place.first;
  return place;
}

// The size of the update's axis that lines up with slice `at`; unknown if there is none.
static fr_size assigned_size(const fr_shape *update, const item *items, size_t count, size_t at,
                             placement place) {
  size_t after = place.first > at ? place.rank : 0;
  for (size_t i = at + 1; i < count; i++)
    if (items[i].kind == FR_INDEX_ELLIPSIS)
      after += items[i].axes;
    else
      after += items[i].kind == FR_INDEX_SLICE || items[i].kind == FR_INDEX_NEW_AXIS;
  return update && after < update->rank ? update->sizes[update->rank - 1 - after] : FR_SIZE_UNKNOWN;
}

typedef struct selector {
  fr_graph *g;
  const fr_shape *x;
  fr_selection *out;
  size_t axis;               // the next of `x`
  bool indexed[FR_MAX_RANK]; // for each axis of the view
} selector;

static void add_view_axis(selector *s, fr_size size, MlirValue tensor) {
  fr_selection *out = s->out;
  if (!fr_check_rank(s->g, out->view.rank + 1))
    return;
  s->indexed[out->view.rank] = tensor.ptr != NULL;
  out->view.sizes[out->view.rank++] = size;
  if (tensor.ptr)
    out->tensors[out->tensor_count++] = tensor;
}

static void take_range(selector *s, fr_range range) {
  s->out->starts[s->axis] = range.start;
  s->out->steps[s->axis] = range.step;
  s->out->window.sizes[s->axis] = range.count;
  s->out->whole &= fr_size_is(range.start, 0) && range.step == 1 &&
                   fr_size_same(range.count, s->x->sizes[s->axis]);
  s->axis++;
}

static void take_whole_axis(selector *s, MlirValue tensor) {
  add_view_axis(s, s->x->sizes[s->axis], tensor);
  take_range(s, (fr_range){.count = s->x->sizes[s->axis], .step = 1});
}

static bool check_mask(fr_graph *g, const fr_shape *mask, const fr_shape *x, size_t first) {
  fr_inference inf = fr_checker(g);
  for (size_t i = 0; i < mask->rank; i++) {
    fr_requirement fits = {
        mask->sizes[i], FR_IS_EQUAL, x->sizes[first + i], FR_CODE_INDEX,
        fr_format(g->context, "the mask has size {0}, but axis %zu has size {1}", first + i)};
    fr_adopt(g, &inf, fr_require(&inf, &fits));
  }
  return !g->error;
}

static MlirValue column_of(fr_graph *g, MlirValue positions, size_t column) {
  fr_shape shape = fr_shape_or_scalar(positions);
  fr_size starts[] = {fr_size_of(0), fr_size_of((int64_t)column)};
  if (!fr_size_is(shape.sizes[1], 1)) {
    shape.sizes[1] = fr_size_of(1);
    positions = fr_add(g, "slice", FR_VALUES(positions),
                       FR_ATTRS({"starts", fr_sizes_attr(g->context, starts, 2)},
                                {"steps", fr_ints_attr(g->context, (int64_t[]){1, 1}, 2)}),
                       &shape);
  }
  shape.rank = 1;
  return fr_reshape_to(g, positions, &shape);
}

// A scalar mask is one over a new axis. A constant one picks a static number of positions, which
// can therefore broadcast.
static MlirValue scalar_mask_positions(fr_graph *g, MlirValue mask) {
  MlirAttribute known = fr_splat_of(mask);
  fr_shape row = fr_shape_of(mask);
  row.rank = 1;
  row.sizes[0] = fr_size_of(!known.ptr || mlirBoolAttrGetValue(known));
  if (!known.ptr)
    return column_of(g, fr_add_nonzero(g, fr_reshape_to(g, mask, &row), NULL), 0);
  row.dtype = FR_INT64;
  return fr_add(g, "iota", FR_NO_VALUES, FR_NO_ATTRS, &row);
}

static void take_mask(selector *s, MlirValue mask) {
  fr_shape shape = fr_shape_of(mask);
  if (!shape.rank) {
    add_view_axis(s, fr_size_of(1), scalar_mask_positions(s->g, mask));
  } else if (check_mask(s->g, &shape, s->x, s->axis)) {
    MlirValue positions = fr_add_nonzero(s->g, mask, NULL);
    for (size_t i = 0; i < shape.rank; i++)
      take_whole_axis(s, column_of(s->g, positions, i));
  }
}

static void take_item(selector *s, const item *it, fr_size assigned) {
  MlirValue none = {0};
  if (it->kind == FR_INDEX_NEW_AXIS) {
    add_view_axis(s, fr_size_of(1), none);
  } else if (it->kind == FR_INDEX_AT) {
    fr_size position = fr_read_position(s->g, it->position, s->axis, s->x->sizes[s->axis]);
    take_range(s, (fr_range){position, fr_size_of(1), 1});
  } else if (it->kind == FR_INDEX_SLICE) {
    fr_range range = fr_read_slice(s->g, it->index, s->axis, s->x->sizes[s->axis], assigned);
    add_view_axis(s, range.count, none);
    take_range(s, range);
  } else if (it->is_mask) {
    take_mask(s, it->tensor);
  } else {
    for (size_t i = 0; i < it->axes; i++)
      take_whole_axis(s, it->tensor);
  }
}

static void order_axes(const selector *s, bool indexed_first) {
  fr_selection *out = s->out;
  size_t count = 0;
  for (int pass = 0; pass < 2; pass++)
    for (size_t axis = 0; axis < out->view.rank; axis++)
      if ((indexed_first && s->indexed[axis]) == (pass == 0))
        out->permutation[count++] = (int64_t)axis;
  while (out->tensor_count && !s->indexed[out->permutation[out->axis]])
    out->axis++;
}

bool fr_select_indices(fr_graph *g, const fr_shape *x, const fr_index *indices, size_t count,
                       const fr_shape *update, fr_selection *out) {
  item items[MAX_ITEMS + 1];
  count = read_items(g, indices, count, x, items);
  placement place = place_tensors(items, count);
  *out = (fr_selection){.window = *x, .whole = true};
  selector s = {g, x, .out = out};
  for (size_t i = 0; !g->error && i < count; i++)
    take_item(&s, &items[i], assigned_size(update, items, count, i, place));
  if (!g->error)
    order_axes(&s, place.apart);
  return !g->error;
}

MlirValue fr_sole_mask(fr_graph *g, const fr_shape *x, const fr_index *indices, size_t count) {
  const fr_term *term = indices && count == 1 && indices->kind == FR_INDEX_TENSOR
                            ? fr_find_term(g, indices->tensor)
                            : NULL;
  if (!term || term->dtype != FR_BOOL)
    return (MlirValue){0};
  fr_shape mask = fr_shape_or_scalar(term->value);
  bool fits = mask.rank && mask.rank <= x->rank && check_mask(g, &mask, x, 0);
  return fits ? term->value : (MlirValue){0};
}
