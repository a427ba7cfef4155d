// Taking out of a scan the products of its slices with a large matrix.
//
// With few rows in a step, such a product waits for the matrix to be read. One product of the
// whole sequence reads it once.
#include "lib/passes/fusion/plan.h"
#include "lib/passes/loops/loops.h"

#include <math.h>

static fr_size *last_size(fr_shape *shape) { return &shape->sizes[shape->rank - 1]; }

// The operand of the scan whose rows `left` has, one slice at a time.
static bool find_sequence(MlirOperation scan, MlirValue left, size_t *operand) {
  fr_shape shape = fr_shape_of(left);
  if (fr_op_is(fr_definer(left), "graph.reshape"))
    left = fr_operand(fr_definer(left), 0);
  if (fr_definer(left).ptr || fr_owner_of(left).ptr != scan.ptr)
    return false;
  *operand = (size_t)mlirBlockArgumentGetArgNumber(left);
  if (*operand < fr_carry_count(scan) || *operand >= fr_operand_count(scan))
    return false;
  fr_shape sequence = fr_shape_of(fr_operand(scan, *operand));
  return fr_sliced_axis(scan, *operand) + 1 < sequence.rank &&
         fr_size_same(*last_size(&sequence), *last_size(&shape));
}

static bool batch(fr_growing_scan *scan, MlirOperation product) {
  size_t operand;
  MlirValue right = fr_operand(product, 1);
  fr_shape matrix = fr_shape_of(right);
  if (matrix.rank != 2 || fr_is_defined_inside(right, scan->op) ||
      !find_sequence(scan->op, fr_operand(product, 0), &operand))
    return false;
  MlirValue sequence = fr_operand(scan->op, operand);
  fr_shape all = fr_shape_of(sequence), step = fr_shape_of(fr_result(product, 0));
  fr_shape left = fr_shape_of(fr_operand(product, 0));
  // Equal depths need no check, which would be inside.
  if (!fr_size_same(*last_size(&all), matrix.sizes[0]) ||
      fr_is_worth_rereading(fr_typical_count(&matrix),
                            fmax(fr_typical_count(&step), fr_typical_count(&left))))
    return false;
  fr_builder b = fr_builder_before(scan->op);
  b.loc = mlirOperationGetLocation(product);
  *last_size(&all) = matrix.sizes[1];
  if (fr_shape_problem(b.context, &all))
    return false;
  MlirValue whole =
      fr_emit(&b, "graph.matmul", fr_shape_type(b.context, &all), FR_VALUES(sequence, right));
  scan->body.before = product;
  MlirValue slice = fr_add_sequence(scan, whole, fr_sliced_axis(scan->op, operand));
  fr_replace(&scan->body, product, FR_VALUES(fr_reshaped(&scan->body, slice, step)));
  return true;
}

bool fr_batch_products(fr_arena *arena, MlirOperation scan) {
  fr_growing_scan grown = fr_grow_scan(arena, scan);
  bool changed = false;
  FR_FOR_EACH_OP(op, fr_body(scan, 0)) {
    changed |= fr_op_is(op, "graph.matmul") && batch(&grown, op);
  }
  if (changed)
    fr_finish_scan(&grown);
  return changed;
}
