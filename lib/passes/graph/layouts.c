#include "lib/passes/graph/layouts.h"

#include <string.h>

// An op on its way past a transpose. In an order, entry i is where axis i lies in memory.
typedef struct passage {
  fr_layouts *layouts;
  fr_builder b;
  MlirOperation op;
  MlirValue source;
  size_t rank;
  int64_t order[FR_MAX_RANK];
} passage;

static MlirType type_of(const fr_builder *b, const fr_shape *shape) {
  return fr_shape_type(b->context, shape);
}

MlirValue fr_with_shape(fr_builder *b, MlirValue x, const fr_shape *shape) {
  MlirType type = type_of(b, shape);
  return mlirTypeEqual(type, fr_type(x)) ? x : fr_emit(b, "graph.reshape", type, FR_VALUES(x));
}

MlirValue fr_transposed(fr_builder *b, MlirValue x, const int64_t *order) {
  fr_shape from = fr_shape_of(x), to = from;
  size_t latest = 0;
  bool moves = false;
  for (size_t i = 0; i < from.rank; i++) {
    size_t axis = (size_t)order[i];
    to.sizes[i] = from.sizes[axis];
    if (fr_size_is(to.sizes[i], 1))
      continue;
    moves |= axis < latest;
    latest = axis;
  }
  if (!moves)
    return fr_with_shape(b, x, &to);
  return fr_emit_with(b, "graph.transpose", type_of(b, &to), FR_VALUES(x),
                      FR_ATTRS({"permutation", fr_ints_attr(b->context, order, from.rank)}));
}

MlirValue fr_transposed_later(fr_layouts *layouts, fr_builder *b, MlirValue x,
                              const int64_t *order) {
  MlirValue result = fr_transposed(b, x, order);
  if (result.ptr != x.ptr && fr_op_is(fr_definer(result), "graph.transpose"))
    fr_map_put(&layouts->arena, &layouts->pending, result.ptr, result.ptr);
  return result;
}

static bool look_behind(passage *p, MlirValue value) {
  if (!fr_map_get(&p->layouts->pending, value.ptr))
    return false;
  MlirOperation transpose = fr_definer(value);
  p->source = fr_operand(transpose, 0);
  p->rank = fr_graph_int_count(transpose, "permutation");
  for (size_t i = 0; i < p->rank; i++)
    p->order[i] = fr_graph_int_at(transpose, "permutation", i);
  return true;
}

// Transposes twice are one transpose, or none.
static MlirValue transposed_once(passage *p, MlirValue x, const int64_t *order, bool later) {
  passage inner = {.layouts = p->layouts};
  int64_t both[FR_MAX_RANK] = {0};
  if (look_behind(&inner, x)) {
    for (size_t i = 0; i < inner.rank; i++)
      both[i] = inner.order[order[i]];
    x = inner.source;
    order = both;
  }
  return later ? fr_transposed_later(p->layouts, &p->b, x, order) : fr_transposed(&p->b, x, order);
}

// Another operand, which may broadcast, with its axes as the source has them.
static MlirValue in_memory_order(passage *p, MlirValue x) {
  fr_shape shape = fr_shape_of(x);
  if (!shape.rank)
    return x;
  size_t added = p->rank - shape.rank;
  memmove(shape.sizes + added, shape.sizes, shape.rank * sizeof(fr_size));
  shape.rank = p->rank;
  int64_t inverse[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < p->rank; i++) {
    shape.sizes[i] = i < added ? fr_size_of(1) : shape.sizes[i];
    inverse[p->order[i]] = (int64_t)i;
  }
  return transposed_once(p, fr_with_shape(&p->b, x, &shape), inverse, false);
}

// The result's shape, once `order` describes the result.
static fr_shape result_in_memory(const passage *p) {
  fr_shape logical = fr_shape_of(fr_result(p->op, 0)), shape = logical;
  for (size_t i = 0; i < logical.rank; i++)
    shape.sizes[p->order[i]] = logical.sizes[i];
  return shape;
}

static MlirValue repeat_op(passage *p, fr_values operands, fr_attrs changed) {
  fr_shape shape = result_in_memory(p);
  MlirValue result = fr_emit_with(&p->b, fr_op_name(p->op), type_of(&p->b, &shape), operands,
                                  fr_attrs_of(&p->layouts->arena, p->op));
  for (size_t i = 0; i < changed.count; i++)
    fr_set_attr(fr_definer(result), changed.items[i].name, changed.items[i].value);
  return result;
}

static MlirValue with_all_operands(passage *p, fr_attrs changed) {
  size_t count = fr_operand_count(p->op);
  MlirValue *operands = FR_NEW(&p->layouts->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    operands[i] = in_memory_order(p, fr_operand(p->op, i));
  return repeat_op(p, (fr_values){operands, count}, changed);
}

static fr_attr moved_sizes(const passage *p, const char *name) {
  fr_size sizes[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < p->rank; i++)
    sizes[p->order[i]] = fr_graph_size_at(p->op, name, i);
  return (fr_attr){name, fr_sizes_attr(p->b.context, sizes, p->rank)};
}

static MlirValue pass_slice(passage *p) {
  int64_t steps[FR_MAX_RANK] = {0};
  for (size_t i = 0; i < p->rank; i++)
    steps[p->order[i]] = fr_graph_int_at(p->op, "steps", i);
  return with_all_operands(
      p, FR_ATTRS(moved_sizes(p, "starts"), {"steps", fr_ints_attr(p->b.context, steps, p->rank)}));
}

static size_t move_axes(const passage *p, int64_t *axes) {
  size_t count = fr_graph_int_count(p->op, "axes");
  for (size_t i = 0; i < count; i++)
    axes[i] = p->order[fr_graph_int_at(p->op, "axes", i)];
  return count;
}

static bool feeds_product(MlirValue value) {
  FR_FOR_EACH_USE(use, value) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    bool is_view = fr_op_is(user, "graph.reshape") || fr_op_is(user, "graph.transpose");
    if (is_view ? feeds_product(fr_result(user, 0)) : fr_op_is(user, "graph.matmul"))
      return true;
  }
  return false;
}

// The axis that is last in memory stays last, after those of the window. The windows of a
// convolution that was left as it is are better read from a copy.
static MlirValue pass_windows(passage *p) {
  if (feeds_product(fr_result(p->op, 0)))
    return (MlirValue){0};
  int64_t axes[FR_MAX_RANK], last = (int64_t)p->rank - 1, turn[FR_MAX_RANK] = {0};
  size_t count = move_axes(p, axes), rank = p->rank + count;
  for (size_t i = p->rank; i < rank; i++)
    p->order[i] = (int64_t)i;
  MlirValue windows = repeat_op(p, FR_VALUES(p->source),
                                FR_ATTRS({"axes", fr_ints_attr(p->b.context, axes, count)}));
  for (size_t i = 0; i < rank; i++) {
    turn[i] = i + 1 == rank ? last : (int64_t)i + ((int64_t)i >= last);
    p->order[i] = p->order[i] == last ? (int64_t)rank - 1 : p->order[i] - (p->order[i] > last);
  }
  return fr_transposed(&p->b, windows, turn);
}

// A position counts in the order of the axes, so they must keep it.
static MlirValue pass_reduction(passage *p) {
  int64_t axes[FR_MAX_RANK];
  size_t count = move_axes(p, axes), kept = 0;
  for (size_t i = 1; i < count; i++)
    if (axes[i] < axes[i - 1])
      return (MlirValue){0};
  for (size_t i = 0; i < p->rank; i++) {
    size_t before = 0;
    while (before < count && axes[before] < p->order[i])
      before++;
    if (before == count || axes[before] != p->order[i])
      p->order[kept++] = p->order[i] - (int64_t)before;
  }
  return repeat_op(p, FR_VALUES(p->source),
                   FR_ATTRS({"axes", fr_ints_attr(p->b.context, axes, count)}));
}

// Only one that adds or drops axes of size 1. Those go first in memory.
static MlirValue pass_reshape(passage *p) {
  fr_shape from = fr_shape_of(fr_operand(p->op, 0)), to = fr_shape_of(fr_result(p->op, 0));
  int64_t places[FR_MAX_RANK], units = 0;
  size_t next = 0;
  for (size_t i = 0; i <= to.rank; i++) {
    while (next < from.rank && fr_size_is(from.sizes[next], 1))
      next++;
    if (i == to.rank)
      break;
    bool is_unit = fr_size_is(to.sizes[i], 1);
    if (!is_unit && (next == from.rank || !fr_size_same(from.sizes[next], to.sizes[i])))
      return (MlirValue){0};
    places[i] = is_unit ? units++ - FR_MAX_RANK : p->order[next++];
  }
  if (next != from.rank)
    return (MlirValue){0};
  for (size_t i = 0; i < to.rank; i++) {
    p->order[i] = 0;
    for (size_t other = 0; other < to.rank; other++)
      p->order[i] += places[other] < places[i];
  }
  fr_shape shape = result_in_memory(p);
  return fr_with_shape(&p->b, p->source, &shape);
}

// One that is broadcast has no say in the result's order.
static bool find_pending_operand(passage *p) {
  bool is_elementwise = fr_graph_is_elementwise(p->op);
  for (size_t i = 0; i < fr_operand_count(p->op); i++) {
    fr_shape own = fr_shape_of(fr_operand(p->op, i));
    own.dtype = fr_shape_of(fr_result(p->op, 0)).dtype;
    if ((!is_elementwise || mlirTypeEqual(type_of(&p->b, &own), fr_type(fr_result(p->op, 0)))) &&
        look_behind(p, fr_operand(p->op, i)))
      return true;
  }
  return false;
}

static MlirValue pass(passage *p) {
  MlirOperation op = p->op;
  if (fr_graph_is_elementwise(op))
    return with_all_operands(p, FR_NO_ATTRS);
  if (fr_op_is(op, "graph.concat"))
    return with_all_operands(
        p, FR_ATTRS({"axis", fr_int_attr(p->b.context, p->order[fr_get_int(op, "axis")])}));
  if (fr_op_is(op, "graph.pad"))
    return with_all_operands(p, FR_ATTRS(moved_sizes(p, "low"), moved_sizes(p, "high")));
  if (fr_op_is(op, "graph.slice"))
    return pass_slice(p);
  if (fr_op_is(op, "graph.windows"))
    return pass_windows(p);
  if (fr_op_is(op, "graph.reshape"))
    return pass_reshape(p);
  return fr_graph_is_reduction(op) ? pass_reduction(p) : (MlirValue){0};
}

void fr_put_off_transpose(fr_layouts *layouts, MlirOperation op) {
  passage p = {.layouts = layouts, .b = fr_builder_before(op), .op = op};
  if (!fr_graph_op_of(op) || fr_result_count(op) != 1 ||
      fr_map_get(&layouts->pending, fr_result(op, 0).ptr) || !find_pending_operand(&p))
    return;
  MlirValue result;
  if (fr_op_is(op, "graph.transpose")) {
    int64_t order[FR_MAX_RANK] = {0};
    for (size_t i = 0; i < p.rank; i++)
      order[i] = fr_graph_int_at(op, "permutation", i);
    result = transposed_once(&p, fr_operand(op, 0), order, true);
  } else {
    result = pass(&p);
    if (result.ptr)
      result = fr_transposed_later(layouts, &p.b, result, p.order);
  }
  if (result.ptr)
    fr_replace(&p.b, op, FR_VALUES(result));
}
