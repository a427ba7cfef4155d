// Folds and canonical forms of the ops that move elements: one that changes nothing goes, a chain
// becomes one op, and small constants are rearranged at once.
#include "dialects/graph/constants.h"
#include "dialects/graph/ops.h"

// Where a view's element lies in its operand: offset plus the sum of position times stride.
typedef struct layout {
  int64_t offset;
  int64_t strides[FR_MAX_RANK];
} layout;

// The row-major layout of a constant. Axes of size 1 get stride 0, so that they broadcast.
static layout layout_of(MlirAttribute dense) {
  MlirType type = mlirAttributeGetType(dense);
  layout dense_layout = {0};
  int64_t stride = 1;
  for (intptr_t axis = mlirShapedTypeGetRank(type) - 1; axis >= 0; axis--) {
    int64_t size = mlirShapedTypeGetDimSize(type, axis);
    dense_layout.strides[axis] = size == 1 ? 0 : stride;
    stride *= size;
  }
  return dense_layout;
}

static fr_folded rearrange(MlirOperation op, MlirAttribute dense, const layout *view) {
  fr_shape result = fr_shape_of(fr_result(op, 0));
  MlirAttribute elements[FR_FOLD_LIMIT];
  size_t count = fr_foldable_count(&result);
  for (size_t i = 0; i < count; i++) {
    int64_t rest = (int64_t)i, source = view->offset;
    for (size_t axis = result.rank; axis--; rest /= result.sizes[axis].constant)
      source += rest % result.sizes[axis].constant * view->strides[axis];
    elements[i] = fr_dense_element(dense, (size_t)source);
  }
  if (!count)
    return (fr_folded){0};
  MlirType type = fr_dense_type(mlirOperationGetContext(op), &result);
  return (fr_folded){.constant = mlirDenseElementsAttrGet(type, (intptr_t)count, elements)};
}

static bool has_static_result(MlirOperation op) {
  return mlirShapedTypeHasStaticShape(fr_type(fr_result(op, 0)));
}

fr_folded fr_fold_reshape(MlirOperation op, const MlirAttribute *constants) {
  if (!constants[0].ptr || !has_static_result(op))
    return fr_fold_to(op, fr_operand(op, 0));
  fr_shape result = fr_shape_of(fr_result(op, 0));
  if (!fr_foldable_count(&result) && !mlirDenseElementsAttrIsSplat(constants[0]))
    return fr_fold_to(op, fr_operand(op, 0));
  MlirType type = fr_dense_type(mlirOperationGetContext(op), &result);
  return (fr_folded){.constant = mlirDenseElementsAttrReshapeGet(constants[0], type)};
}

fr_folded fr_fold_broadcast(MlirOperation op, const MlirAttribute *constants) {
  fr_folded same = fr_fold_to(op, fr_operand(op, 0));
  if (same.value.ptr || !constants[0].ptr)
    return same;
  size_t from = fr_shape_of(fr_operand(op, 0)).rank, to = fr_shape_of(fr_result(op, 0)).rank;
  layout source = layout_of(constants[0]), view = {0};
  for (size_t axis = 0; axis < from; axis++)
    view.strides[to - from + axis] = source.strides[axis];
  return rearrange(op, constants[0], &view);
}

fr_folded fr_fold_transpose(MlirOperation op, const MlirAttribute *constants) {
  MlirAttribute permutation = fr_get_attr(op, "permutation");
  layout source = constants[0].ptr ? layout_of(constants[0]) : (layout){0}, view = {0};
  bool identity = true;
  for (size_t i = 0; i < fr_ints_count(permutation); i++) {
    identity &= fr_ints_at(permutation, i) == (int64_t)i;
    view.strides[i] = source.strides[fr_ints_at(permutation, i)];
  }
  if (identity)
    return fr_fold_to(op, fr_operand(op, 0));
  return constants[0].ptr ? rearrange(op, constants[0], &view) : (fr_folded){0};
}

// Whether a window that is as large as its tensor covers it in order.
static bool starts_at_origin(MlirOperation op) {
  MlirAttribute starts = fr_get_attr(op, "starts"), steps = fr_get_attr(op, "steps");
  for (size_t axis = 0; axis < fr_ints_count(steps); axis++)
    if (fr_ints_at(steps, axis) != 1 || !fr_size_is(fr_sizes_at(starts, axis), 0))
      return false;
  return true;
}

static bool same_attr(MlirOperation op, MlirOperation other, const char *name) {
  return mlirAttributeEqual(fr_get_attr(op, name), fr_get_attr(other, name));
}

static bool same_window(MlirOperation op, MlirOperation other) {
  return same_attr(op, other, "starts") && same_attr(op, other, "steps");
}

static fr_folded slice_constant(MlirOperation op, MlirAttribute dense) {
  fr_shape result = fr_shape_of(fr_result(op, 0));
  if (!fr_foldable_count(&result))
    return (fr_folded){0};
  layout view = layout_of(dense);
  for (size_t axis = 0; axis < result.rank; axis++) {
    fr_size start = fr_graph_size_at(op, "starts", axis);
    if (!fr_size_is_constant(start))
      return (fr_folded){0};
    view.offset += start.constant * view.strides[axis];
    view.strides[axis] *=
        fr_size_is(result.sizes[axis], 1) ? 0 : fr_graph_int_at(op, "steps", axis);
  }
  return rearrange(op, dense, &view);
}

fr_folded fr_fold_slice(MlirOperation op, const MlirAttribute *constants) {
  fr_folded whole = fr_fold_to(op, fr_operand(op, 0));
  if (whole.value.ptr && starts_at_origin(op))
    return whole;
  MlirOperation inner = fr_producer(op, 0);
  if (fr_op_is(inner, "graph.update_slice") && same_window(op, inner))
    return fr_fold_to(op, fr_operand(inner, 1));
  return constants[0].ptr ? slice_constant(op, constants[0]) : (fr_folded){0};
}

static bool is_empty(MlirValue value) {
  MlirType type = fr_type(value);
  for (intptr_t axis = 0; axis < mlirShapedTypeGetRank(type); axis++)
    if (mlirShapedTypeGetDimSize(type, axis) == 0)
      return true;
  return false;
}

fr_folded fr_fold_update_slice(MlirOperation op, const MlirAttribute *constants) {
  (void)constants;
  MlirValue x = fr_operand(op, 0), update = fr_operand(op, 1);
  MlirOperation inner = fr_definer(update);
  bool writes_back = fr_op_is(inner, "graph.slice") && mlirValueEqual(fr_operand(inner, 0), x) &&
                     same_window(op, inner);
  if (writes_back || is_empty(update))
    return fr_fold_to(op, x);
  return starts_at_origin(op) ? fr_fold_to(op, update) : (fr_folded){0};
}

static size_t concat_axis(MlirOperation op) {
  return (size_t)mlirIntegerAttrGetValueInt(fr_get_attr(op, "axis"));
}

fr_folded fr_fold_concat(MlirOperation op, const MlirAttribute *constants) {
  size_t parts = fr_operand_count(op);
  if (parts == 1)
    return fr_fold_to(op, fr_operand(op, 0));
  for (size_t i = 0; i < parts; i++)
    if (!constants[i].ptr)
      return (fr_folded){0};
  fr_shape result = fr_shape_of(fr_result(op, 0));
  if (!fr_foldable_count(&result))
    return (fr_folded){0};

  // Each row of the axes before the joined one takes a run from each part in turn.
  size_t rows = (size_t)fr_size_product(result.sizes, concat_axis(op)).constant, count = 0;
  MlirAttribute elements[FR_FOLD_LIMIT];
  for (size_t row = 0; row < rows; row++)
    for (size_t i = 0; i < parts; i++) {
      size_t run = (size_t)mlirElementsAttrGetNumElements(constants[i]) / rows;
      for (size_t j = 0; j < run; j++)
        elements[count++] = fr_dense_element(constants[i], row * run + j);
    }
  MlirType type = fr_dense_type(mlirOperationGetContext(op), &result);
  return (fr_folded){.constant = mlirDenseElementsAttrGet(type, (intptr_t)count, elements)};
}

fr_folded fr_fold_pad(MlirOperation op, const MlirAttribute *constants) {
  (void)constants;
  return fr_fold_to(op, fr_operand(op, 0));
}

// Any view of a broadcast scalar is another broadcast of it.
static bool view_scalar_directly(fr_builder *b, MlirOperation op) {
  MlirOperation inner = fr_producer(op, 0);
  return fr_op_is(inner, "graph.broadcast") &&
         mlirShapedTypeGetRank(fr_type(fr_operand(inner, 0))) == 0 && fr_graph_is_bound(op) &&
         fr_graph_rebuild(b, op, "broadcast", FR_VALUES(fr_operand(inner, 0)), FR_NO_ATTRS);
}

// The op before `op`, if it is of the same kind and both may be rewritten.
static MlirOperation twin_before(MlirOperation op) {
  MlirOperation inner = fr_producer(op, 0);
  bool chain =
      fr_op_def_of(inner) == fr_op_def_of(op) && fr_graph_is_bound(op) && fr_graph_is_bound(inner);
  return chain ? inner : (MlirOperation){0};
}

static bool skip_twin(fr_builder *b, MlirOperation op) {
  MlirOperation inner = twin_before(op);
  return inner.ptr && fr_graph_rebuild(b, op, fr_op_def_of(op)->name,
                                       FR_VALUES(fr_operand(inner, 0)), FR_NO_ATTRS);
}

bool fr_simplify_reshape(fr_builder *b, MlirOperation op) {
  return skip_twin(b, op) || view_scalar_directly(b, op);
}

bool fr_simplify_broadcast(fr_builder *b, MlirOperation op) { return skip_twin(b, op); }

bool fr_simplify_transpose(fr_builder *b, MlirOperation op) {
  MlirOperation inner = twin_before(op);
  if (!inner.ptr)
    return view_scalar_directly(b, op);
  int64_t permutation[FR_MAX_RANK] = {0};
  size_t rank = fr_graph_int_count(op, "permutation");
  for (size_t i = 0; i < rank; i++)
    permutation[i] =
        fr_graph_int_at(inner, "permutation", (size_t)fr_graph_int_at(op, "permutation", i));
  return fr_graph_rebuild(b, op, "transpose", FR_VALUES(fr_operand(inner, 0)),
                          FR_ATTRS({"permutation", fr_ints_attr(b->context, permutation, rank)}));
}

bool fr_simplify_slice(fr_builder *b, MlirOperation op) {
  MlirOperation inner = twin_before(op);
  if (!inner.ptr)
    return view_scalar_directly(b, op);
  fr_size starts[FR_MAX_RANK] = {0};
  int64_t steps[FR_MAX_RANK] = {0};
  size_t rank = fr_graph_int_count(op, "steps");
  for (size_t axis = 0; axis < rank; axis++) {
    int64_t step = fr_graph_int_at(inner, "steps", axis);
    starts[axis] = fr_size_add(fr_graph_size_at(inner, "starts", axis),
                               fr_size_mul(fr_graph_size_at(op, "starts", axis), fr_size_of(step)));
    if (__builtin_mul_overflow(step, fr_graph_int_at(op, "steps", axis), &steps[axis]))
      return false;
  }
  return fr_graph_rebuild(b, op, "slice", FR_VALUES(fr_operand(inner, 0)),
                          FR_ATTRS({"starts", fr_sizes_attr(b->context, starts, rank)},
                                   {"steps", fr_ints_attr(b->context, steps, rank)}));
}

static bool adds_nothing(MlirOperation concat, size_t part, size_t axis) {
  return mlirShapedTypeGetDimSize(fr_type(fr_operand(concat, part)), (intptr_t)axis) == 0;
}

bool fr_simplify_concat(fr_builder *b, MlirOperation op) {
  size_t parts = fr_operand_count(op), axis = concat_axis(op), empty = 0;
  for (size_t i = 0; i < parts; i++)
    empty += adds_nothing(op, i, axis);
  if (!empty || empty == parts || !fr_graph_is_bound(op))
    return false;

  fr_arena arena = {0};
  MlirValue *kept = FR_NEW(&arena, MlirValue, parts);
  size_t count = 0;
  for (size_t i = 0; i < parts; i++)
    if (!adds_nothing(op, i, axis))
      kept[count++] = fr_operand(op, i);
  bool changed = fr_graph_rebuild(b, op, "concat", (fr_values){kept, count},
                                  FR_ATTRS({"axis", fr_get_attr(op, "axis")}));
  fr_arena_release(&arena);
  return changed;
}
