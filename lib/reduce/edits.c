// The ways in which a module is made smaller. They know no dialect but func, and the aliases of
// graphs; a trial finds out whether the result is valid.
#include "ferrule/dialect.h"
#include "lib/ir/inspect.h"
#include "lib/reduce/reduce.h"

// Signatures. Only that of a public function of one block may change.

static MlirOperation return_of(MlirOperation op) {
  bool is_open = fr_op_is(op, "func.func") && fr_is_public_function(op) && fr_body(op, 0).ptr &&
                 !mlirBlockGetNextInRegion(fr_body(op, 0)).ptr;
  return is_open ? mlirBlockGetTerminator(fr_body(op, 0)) : (MlirOperation){0};
}

// The attributes of `count` arguments or results, without number `dropped`.
static void resize_attributes(fr_arena *arena, MlirOperation function, const char *list,
                              size_t count, size_t dropped) {
  MlirAttribute old = fr_get_attr(function, list);
  if (!old.ptr)
    return;
  MlirContext context = mlirAttributeGetContext(old);
  MlirAttribute *items = FR_NEW(arena, MlirAttribute, count);
  for (size_t i = 0; i < count; i++) {
    intptr_t from = (intptr_t)(i + (i >= dropped));
    items[i] = from < mlirArrayAttrGetNumElements(old) ? mlirArrayAttrGetElement(old, from)
                                                       : fr_dictionary_attr(context, FR_NO_ATTRS);
  }
  fr_set_attr(function, list, mlirArrayAttrGet(context, (intptr_t)count, items));
}

static void update_signatures(fr_arena *arena, MlirOperation module) {
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    MlirOperation end = return_of(function);
    if (!end.ptr)
      continue;
    size_t inputs = fr_argument_count(fr_body(function, 0)), results = fr_operand_count(end);
    MlirType *types = FR_NEW(arena, MlirType, inputs + results);
    for (size_t i = 0; i < inputs + results; i++)
      types[i] =
          fr_type(i < inputs ? fr_argument(fr_body(function, 0), i) : fr_operand(end, i - inputs));
    MlirType type = mlirFunctionTypeGet(mlirOperationGetContext(module), (intptr_t)inputs, types,
                                        (intptr_t)results, types + inputs);
    fr_set_attr(function, "function_type", mlirTypeAttrGet(type));
    resize_attributes(arena, function, "arg_attrs", inputs, SIZE_MAX);
    resize_attributes(arena, function, "res_attrs", results, SIZE_MAX);
  }
}

static void drop_result(fr_arena *arena, MlirOperation end, size_t index) {
  size_t count = fr_operand_count(end) - 1;
  MlirValue *kept = FR_NEW(arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    kept[i] = fr_operand(end, i + (i >= index));
  mlirOperationSetOperands(end, (intptr_t)count, kept);
  resize_attributes(arena, mlirOperationGetParentOperation(end), "res_attrs", count, index);
}

static void add_result(fr_arena *arena, MlirOperation end, MlirValue value) {
  size_t count = fr_operand_count(end);
  MlirValue *all = FR_NEW(arena, MlirValue, count + 1);
  for (size_t i = 0; i <= count; i++)
    all[i] = i < count ? fr_operand(end, i) : value;
  mlirOperationSetOperands(end, (intptr_t)count + 1, all);
}

// Ops.

static bool is_terminator(MlirOperation op) {
  return mlirBlockGetTerminator(mlirOperationGetBlock(op)).ptr == op.ptr;
}

// Each before those in its regions.
static fr_op_list removable_ops(fr_arena *arena, MlirOperation module) {
  fr_op_list all = fr_collect_ops(arena, module, NULL), ops = {0};
  for (size_t i = 0; i < all.count; i++)
    if (!is_terminator(all.items[i]))
      FR_PUSH(arena, ops, all.items[i]);
  return ops;
}

static size_t count_removable(fr_arena *arena, MlirOperation module) {
  return removable_ops(arena, module).count;
}

size_t fr_count_ops(MlirOperation module) {
  fr_arena arena = {0};
  size_t count = count_removable(&arena, module);
  FR_FOR_EACH_OP(op, fr_body(module, 0)) { count -= mlirOperationGetNumRegions(op) > 0; }
  fr_arena_release(&arena);
  return count;
}

static MlirValue operand_of_type(MlirOperation op, MlirType type) {
  for (size_t i = 0; i < fr_operand_count(op); i++)
    if (mlirTypeEqual(fr_type(fr_operand(op, i)), type))
      return fr_operand(op, i);
  return (MlirValue){0};
}

// The first value of that type in the block of `op`, before it; null if there is none.
static MlirValue earlier_of_type(MlirOperation op, MlirType type) {
  MlirBlock block = mlirOperationGetBlock(op);
  for (size_t i = 0; i < fr_argument_count(block); i++)
    if (mlirTypeEqual(fr_type(fr_argument(block, i)), type))
      return fr_argument(block, i);
  FR_FOR_EACH_OP(other, block) {
    if (other.ptr == op.ptr)
      break;
    for (size_t i = 0; i < fr_result_count(other); i++)
      if (mlirTypeEqual(fr_type(fr_result(other, i)), type))
        return fr_result(other, i);
  }
  return (MlirValue){0};
}

// What can take the place of a result of `op`; null if nothing can.
typedef MlirValue stand_in(MlirOperation op, MlirType type);

static MlirValue new_argument(MlirOperation op, MlirType type) {
  MlirOperation function = fr_enclosing(op, "func.func");
  return return_of(function).ptr
             ? mlirBlockAddArgument(fr_body(function, 0), type, mlirOperationGetLocation(op))
             : (MlirValue){0};
}

static MlirValue existing_value(MlirOperation op, MlirType type) {
  MlirValue operand = operand_of_type(op, type);
  return operand.ptr ? operand : earlier_of_type(op, type);
}

// Says whether it could. If not, some results may have been replaced already.
static bool replace_results(MlirOperation op, stand_in *find) {
  for (size_t i = 0; i < fr_result_count(op); i++) {
    MlirValue result = fr_result(op, i);
    MlirValue other = fr_is_unused(result) ? result : find(op, fr_type(result));
    if (!other.ptr)
      return false;
    if (!mlirValueEqual(other, result))
      mlirValueReplaceAllUsesOfWith(result, other);
  }
  return true;
}

// What the op gave becomes an argument, and what it alone took becomes a result, so that the ops on
// either side still matter.
static bool cut_out(fr_arena *arena, MlirOperation op) {
  MlirOperation end = return_of(mlirOperationGetParentOperation(op));
  for (size_t i = end.ptr ? fr_operand_count(end) : 0; i-- > 0;)
    if (fr_producer(end, i).ptr == op.ptr)
      drop_result(arena, end, i);
  if (!replace_results(op, new_argument))
    return false;
  fr_values operands = fr_operands_of(arena, op);
  mlirOperationDestroy(op);
  for (size_t i = 0; end.ptr && i < operands.count; i++)
    if (fr_definer(operands.items[i]).ptr && fr_is_unused(operands.items[i]))
      add_result(arena, end, operands.items[i]);
  return true;
}

static bool bypass(fr_arena *arena, MlirOperation op) {
  (void)arena;
  bool is_free = replace_results(op, existing_value);
  if (is_free)
    mlirOperationDestroy(op);
  return is_free;
}

static bool remove_ops(fr_arena *arena, MlirOperation module, size_t begin, size_t end,
                       bool (*remove)(fr_arena *arena, MlirOperation op)) {
  fr_op_list ops = removable_ops(arena, module);
  bool changed = false;
  for (size_t i = end < ops.count ? end : ops.count; i-- > begin;) {
    // An op that reaches past the range goes only when it is tried alone.
    bool reaches_out = end < ops.count && fr_is_inside(ops.items[end], ops.items[i]);
    if (!reaches_out || end - begin == 1)
      changed |= remove(arena, ops.items[i]);
  }
  update_signatures(arena, module);
  return changed;
}

static bool cut_out_ops(fr_arena *arena, MlirOperation module, size_t begin, size_t end) {
  return remove_ops(arena, module, begin, end, cut_out);
}

static bool bypass_ops(fr_arena *arena, MlirOperation module, size_t begin, size_t end) {
  return remove_ops(arena, module, begin, end, bypass);
}

// Results and arguments.

typedef struct slot {
  MlirOperation function;
  size_t index;
} slot;
typedef FR_ARRAY(slot) slot_list;

static slot_list all_results(fr_arena *arena, MlirOperation module) {
  slot_list slots = {0};
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    for (size_t i = 0; return_of(function).ptr && i < fr_operand_count(return_of(function)); i++)
      FR_PUSH(arena, slots, (slot){function, i});
  }
  return slots;
}

// A graph.alias counts arguments, so those up to the last that one names must stay.
static size_t first_free_argument(MlirOperation function) {
  size_t first = 0;
  for (size_t i = 0; i < fr_operand_count(return_of(function)); i++) {
    MlirAttribute alias = fr_signature_attr(function, "res_attrs", i, "graph.alias");
    if (alias.ptr && mlirAttributeIsAInteger(alias) &&
        (size_t)mlirIntegerAttrGetValueSInt(alias) >= first)
      first = (size_t)mlirIntegerAttrGetValueSInt(alias) + 1;
  }
  return first;
}

static slot_list unused_arguments(fr_arena *arena, MlirOperation module) {
  slot_list slots = {0};
  FR_FOR_EACH_OP(function, fr_body(module, 0)) {
    if (!return_of(function).ptr)
      continue;
    for (size_t i = first_free_argument(function); i < fr_argument_count(fr_body(function, 0)); i++)
      if (fr_is_unused(fr_argument(fr_body(function, 0), i)))
        FR_PUSH(arena, slots, (slot){function, i});
  }
  return slots;
}

static size_t count_results(fr_arena *arena, MlirOperation module) {
  return all_results(arena, module).count;
}

static size_t count_arguments(fr_arena *arena, MlirOperation module) {
  return unused_arguments(arena, module).count;
}

static bool drop_results(fr_arena *arena, MlirOperation module, size_t begin, size_t end) {
  slot_list slots = all_results(arena, module);
  for (size_t i = end < slots.count ? end : slots.count; i-- > begin;)
    drop_result(arena, return_of(slots.items[i].function), slots.items[i].index);
  update_signatures(arena, module);
  return true;
}

static bool drop_arguments(fr_arena *arena, MlirOperation module, size_t begin, size_t end) {
  slot_list slots = unused_arguments(arena, module);
  for (size_t i = end < slots.count ? end : slots.count; i-- > begin;) {
    slot s = slots.items[i];
    mlirBlockEraseArgument(fr_body(s.function, 0), (unsigned)s.index);
    resize_attributes(arena, s.function, "arg_attrs", fr_argument_count(fr_body(s.function, 0)),
                      s.index);
  }
  update_signatures(arena, module);
  return true;
}

const fr_edit fr_edits[] = {
    {count_removable, cut_out_ops},
    {count_results, drop_results},
    {count_removable, bypass_ops},
    {count_arguments, drop_arguments},
    {0},
};
