// A block as a sequence of working ops, and how to compare two of them.
#include "dialects/graph/constants.h"
#include "lib/passes/reroll/reroll.h"

#include <string.h>

// A longer chain of views is work, so that walking down one takes constant time.
enum { MAX_PASSING_VIEWS = 6 };

int64_t fr_position_of(const fr_sequence *sequence, MlirOperation op) {
  return op.ptr ? (int64_t)(intptr_t)fr_map_get(&sequence->positions, op.ptr) - 1 : -1;
}

bool fr_is_passing_view(const fr_sequence *sequence, MlirOperation op) {
  return op.ptr && fr_position_of(sequence, op) < 0 && fr_graph_is_view(op);
}

MlirValue fr_under_views(const fr_sequence *sequence, MlirValue value) {
  while (fr_is_passing_view(sequence, fr_definer(value)))
    value = fr_operand(fr_definer(value), 0);
  return value;
}

static bool is_working(const fr_sequence *sequence, MlirOperation op) {
  if (!fr_graph_is_view(op))
    return fr_operand_count(op) || mlirOperationGetNumRegions(op);
  size_t depth = 0;
  for (; depth <= MAX_PASSING_VIEWS && fr_is_passing_view(sequence, op); op = fr_producer(op, 0))
    depth++;
  return depth > MAX_PASSING_VIEWS;
}

fr_sequence fr_read_sequence(fr_arena *arena, MlirBlock block) {
  fr_sequence sequence = {.arena = arena};
  MlirOperation terminator = mlirBlockGetTerminator(block);
  FR_FOR_EACH_OP(op, block) {
    if (op.ptr == terminator.ptr || !is_working(&sequence, op))
      continue;
    FR_PUSH(arena, sequence.ops, op);
    fr_map_put(arena, &sequence.positions, op.ptr, (void *)(intptr_t)sequence.ops.count);
  }
  return sequence;
}

void fr_list_inputs(fr_arena *arena, MlirOperation op, fr_input_slots *slots) {
  slots->count = 0;
  for (size_t i = 0; i < fr_operand_count(op); i++)
    FR_PUSH(arena, *slots, (fr_input_slot){op, i});
  fr_op_list nested = fr_collect_ops(arena, op, NULL);
  for (size_t n = 0; n < nested.count; n++)
    for (size_t i = 0; i < fr_operand_count(nested.items[n]); i++)
      if (!fr_is_defined_inside(fr_operand(nested.items[n], i), op))
        FR_PUSH(arena, *slots, (fr_input_slot){nested.items[n], i});
}

bool fr_is_scalar_constant(MlirValue value) {
  return fr_constant_of(value).ptr && mlirShapedTypeGetRank(fr_type(value)) == 0;
}

static bool same_header(MlirOperation x, MlirOperation y, bool ignore_starts) {
  if (fr_op_def_of(x) != fr_op_def_of(y) || fr_operand_count(x) != fr_operand_count(y) ||
      fr_result_count(x) != fr_result_count(y) ||
      mlirOperationGetNumAttributes(x) != mlirOperationGetNumAttributes(y))
    return false;
  for (size_t i = 0; i < fr_result_count(x); i++)
    if (!mlirTypeEqual(fr_type(fr_result(x, i)), fr_type(fr_result(y, i))))
      return false;
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(x); i++) {
    MlirNamedAttribute a = mlirOperationGetAttribute(x, i), b = mlirOperationGetAttribute(y, i);
    if (!mlirIdentifierEqual(a.name, b.name) ||
        !(mlirAttributeEqual(a.attribute, b.attribute) ||
          (ignore_starts && strcmp(mlirIdentifierStr(a.name).data, "starts") == 0)))
      return false;
  }
  return true;
}

// Values inside the regions of two ops that correspond. Those from outside are inputs.
typedef struct pairing {
  fr_arena arena;
  fr_map partners;
  MlirOperation second;
} pairing;

static bool same_regions(pairing *pairs, MlirOperation x, MlirOperation y);

static bool same_nested_op(pairing *pairs, MlirOperation x, MlirOperation y) {
  if (!same_header(x, y, false) || !same_regions(pairs, x, y))
    return false;
  for (size_t i = 0; i < fr_operand_count(x); i++) {
    const void *partner = fr_map_get(&pairs->partners, fr_operand(x, i).ptr);
    if (partner ? partner != fr_operand(y, i).ptr
                : fr_is_defined_inside(fr_operand(y, i), pairs->second))
      return false;
  }
  for (size_t i = 0; i < fr_result_count(x); i++)
    fr_map_put(&pairs->arena, &pairs->partners, fr_result(x, i).ptr, fr_result(y, i).ptr);
  return true;
}

static bool same_block(pairing *pairs, MlirBlock first, MlirBlock second) {
  if (fr_argument_count(first) != fr_argument_count(second))
    return false;
  for (size_t i = 0; i < fr_argument_count(first); i++) {
    if (!mlirTypeEqual(fr_type(fr_argument(first, i)), fr_type(fr_argument(second, i))))
      return false;
    fr_map_put(&pairs->arena, &pairs->partners, fr_argument(first, i).ptr,
               fr_argument(second, i).ptr);
  }
  MlirOperation x = mlirBlockGetFirstOperation(first), y = mlirBlockGetFirstOperation(second);
  for (; x.ptr && y.ptr; x = mlirOperationGetNextInBlock(x), y = mlirOperationGetNextInBlock(y))
    if (!same_nested_op(pairs, x, y))
      return false;
  return !x.ptr && !y.ptr;
}

static bool same_regions(pairing *pairs, MlirOperation x, MlirOperation y) {
  for (size_t i = 0; i < (size_t)mlirOperationGetNumRegions(x); i++)
    if (!same_block(pairs, fr_body(x, i), fr_body(y, i)))
      return false;
  return true;
}

bool fr_same_but_for_starts(MlirOperation x, MlirOperation y) {
  pairing pairs = {.second = y};
  bool same = same_header(x, y, true) && same_regions(&pairs, x, y);
  fr_arena_release(&pairs.arena);
  return same;
}

static void erase_unused_views_of(const fr_sequence *sequence, MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr;
       use = mlirValueGetFirstUse(value)) {
    MlirOperation view = mlirOpOperandGetOwner(use);
    erase_unused_views_of(sequence, fr_result(view, 0));
    mlirOperationDestroy(view);
  }
}

void fr_erase_working_op(fr_sequence *sequence, int64_t position) {
  MlirOperation op = sequence->ops.items[position];
  for (size_t i = 0; i < fr_result_count(op); i++)
    erase_unused_views_of(sequence, fr_result(op, i));
  fr_map_put(sequence->arena, &sequence->positions, op.ptr, NULL);
  sequence->ops.items[position] = (MlirOperation){0};
  mlirOperationDestroy(op);
}
