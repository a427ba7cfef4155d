// Regrouping the products in a scan's body so that more of their work is invariant.
//
// (x @ a + bias) @ b becomes x @ (a @ b) + bias @ b where that at least halves the work of a step.
// The new products are left in the body, for hoisting.
#include "lib/passes/loops/loops.h"

typedef struct chain {
  MlirOperation scan, first;
  MlirValue bias; // may be null
  bool is_shared; // something else needs the first product too
} chain;

static fr_size last_size(MlirValue value) {
  fr_shape shape = fr_shape_of(value);
  return shape.rank ? shape.sizes[shape.rank - 1] : FR_SIZE_UNKNOWN;
}

static bool is_by_outer_matrix(MlirOperation op, MlirOperation scan) {
  if (!fr_op_is(op, "graph.matmul"))
    return false;
  fr_shape right = fr_shape_of(fr_operand(op, 1));
  return right.rank == 2 && fr_shape_is_static(&right) && !fr_dtype_is_half(right.dtype) &&
         !fr_is_defined_inside(fr_operand(op, 1), scan);
}

static bool is_bias(const chain *c, MlirValue value, fr_size width) {
  fr_shape shape = fr_shape_of(value);
  return !c->bias.ptr && !fr_is_defined_inside(value, c->scan) &&
         fr_size_same(last_size(value), width) && fr_size_same(fr_shape_count(&shape), width);
}

static bool find_first_product(chain *c, MlirValue value) {
  for (fr_size width = last_size(value); fr_size_same(last_size(value), width);) {
    MlirOperation op = fr_definer(value);
    if (!op.ptr || !fr_is_defined_inside(value, c->scan))
      return false;
    c->is_shared |= mlirOpOperandGetNextUse(mlirValueGetFirstUse(value)).ptr != NULL;
    if (fr_op_is(op, "graph.matmul"))
      return is_by_outer_matrix(c->first = op, c->scan);
    bool is_sum = fr_op_is(op, "graph.add");
    size_t side = is_sum && is_bias(c, fr_operand(op, 0), width);
    if (is_sum ? !is_bias(c, fr_operand(op, !side), width) : !fr_op_is(op, "graph.reshape"))
      return false;
    c->bias = is_sum ? fr_operand(op, !side) : c->bias;
    value = fr_operand(op, side);
  }
  return false;
}

// An op whose result is like `x`, but for its last size.
static MlirValue emit_wide(fr_builder *b, const char *name, MlirValue x, MlirValue y) {
  fr_shape shape = fr_shape_of(x);
  shape.sizes[shape.rank - 1] = last_size(y);
  return fr_emit(b, name, fr_shape_type(b->context, &shape), FR_VALUES(x, y));
}

static bool merge(MlirOperation scan, MlirOperation second) {
  chain c = {.scan = scan};
  if (!is_by_outer_matrix(second, scan) || !find_first_product(&c, fr_operand(second, 0)))
    return false;
  MlirValue left = fr_operand(c.first, 1), right = fr_operand(second, 1);
  fr_shape shape = fr_shape_of(left);
  double depth = (double)shape.sizes[0].constant, middle = (double)shape.sizes[1].constant;
  double width = (double)last_size(right).constant;
  if (!middle || 2 * depth * width > (c.is_shared ? 0 : depth * middle) + middle * width)
    return false;

  fr_builder b = fr_builder_before(second);
  MlirValue both = emit_wide(&b, "graph.matmul", left, right);
  MlirValue result = emit_wide(&b, "graph.matmul", fr_operand(c.first, 0), both);
  if (c.bias.ptr) {
    shape.sizes[0] = fr_size_of(1);
    MlirValue shift = emit_wide(&b, "graph.matmul", fr_reshaped(&b, c.bias, shape), right);
    result = emit_wide(&b, "graph.add", result, shift);
  }
  fr_replace(&b, second, FR_VALUES(fr_reshaped(&b, result, fr_shape_of(fr_result(second, 0)))));
  return true;
}

// A sum of one term then fuses into the next product, instead of being a product of its own.
static bool make_elementwise(MlirOperation op) {
  if (!fr_op_is(op, "graph.matmul"))
    return false;
  fr_shape right = fr_shape_of(fr_operand(op, 1));
  if (!fr_size_is(last_size(fr_operand(op, 0)), 1) || !fr_size_is(right.sizes[right.rank - 2], 1))
    return false;
  fr_builder b = fr_builder_before(op);
  return fr_graph_rebuild(&b, op, "multiply", FR_VALUES(fr_operand(op, 0), fr_operand(op, 1)),
                          FR_NO_ATTRS);
}

bool fr_merge_products(fr_arena *arena, MlirOperation scan) {
  (void)arena;
  bool changed = false;
  FR_FOR_EACH_OP(op, fr_body(scan, 0)) { changed |= merge(scan, op); }
  FR_FOR_EACH_OP(op, fr_body(scan, 0)) { changed |= make_elementwise(op); }
  return changed;
}
