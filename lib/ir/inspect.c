#include "lib/ir/inspect.h"
#include "ferrule/diagnostics.h"

#include <string.h>

static void collect(fr_arena *arena, MlirOperation parent, const char *name, fr_op_list *list) {
  for (intptr_t r = 0; r < mlirOperationGetNumRegions(parent); r++)
    for (MlirBlock block = fr_body(parent, (size_t)r); block.ptr;
         block = mlirBlockGetNextInRegion(block)) {
      FR_FOR_EACH_OP(op, block) {
        if (!name || fr_op_is(op, name))
          FR_PUSH(arena, *list, op);
        collect(arena, op, name, list);
      }
    }
}

fr_op_list fr_collect_ops(fr_arena *arena, MlirOperation root, const char *name) {
  fr_op_list list = {0};
  collect(arena, root, name, &list);
  return list;
}

fr_values fr_operands_of(fr_arena *arena, MlirOperation op) {
  size_t count = fr_operand_count(op);
  MlirValue *items = FR_NEW(arena, MlirValue, count);
  for (size_t i = 0; i < count; i++)
    items[i] = fr_operand(op, i);
  return (fr_values){items, count};
}

fr_types fr_result_types_of(fr_arena *arena, MlirOperation op) {
  size_t count = fr_result_count(op);
  MlirType *items = FR_NEW(arena, MlirType, count);
  for (size_t i = 0; i < count; i++)
    items[i] = fr_type(fr_result(op, i));
  return (fr_types){items, count};
}

fr_attrs fr_attrs_of(fr_arena *arena, MlirOperation op) {
  size_t count = (size_t)mlirOperationGetNumAttributes(op);
  fr_attr *items = FR_NEW(arena, fr_attr, count);
  for (size_t i = 0; i < count; i++) {
    MlirNamedAttribute attr = mlirOperationGetAttribute(op, (intptr_t)i);
    items[i] = (fr_attr){mlirIdentifierStr(attr.name).data, attr.attribute};
  }
  return (fr_attrs){items, count};
}

bool fr_is_inside(MlirOperation op, MlirOperation ancestor) {
  do
    op = mlirOperationGetParentOperation(op);
  while (op.ptr && op.ptr != ancestor.ptr);
  return op.ptr;
}

MlirOperation fr_owner_of(MlirValue value) {
  MlirOperation definer = fr_definer(value);
  return definer.ptr ? definer : mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
}

bool fr_is_defined_inside(MlirValue value, MlirOperation op) {
  MlirOperation owner = fr_owner_of(value);
  return owner.ptr == op.ptr ? mlirValueIsABlockArgument(value) : fr_is_inside(owner, op);
}

MlirOperation fr_enclosing(MlirOperation op, const char *name) {
  do
    op = mlirOperationGetParentOperation(op);
  while (op.ptr && !fr_op_is(op, name));
  return op;
}

bool fr_is_unused(MlirValue value) { return !mlirValueGetFirstUse(value).ptr; }

bool fr_is_public_function(MlirOperation function) {
  MlirAttribute visibility = fr_get_attr(function, "sym_visibility");
  return !visibility.ptr || strcmp(fr_string_of_attr(visibility), "public") == 0;
}

MlirAttribute fr_signature_attr(MlirOperation function, const char *list, size_t index,
                                const char *name) {
  MlirAttribute attrs = fr_get_attr(function, list);
  if (!attrs.ptr)
    return attrs;
  return mlirDictionaryAttrGetElementByName(mlirArrayAttrGetElement(attrs, (intptr_t)index),
                                            fr_str(name));
}

MlirAttribute fr_dictionary_attr(MlirContext context, fr_attrs attrs) {
  fr_arena arena = {0};
  MlirNamedAttribute *named = FR_NEW(&arena, MlirNamedAttribute, attrs.count);
  intptr_t count = 0;
  for (size_t i = 0; i < attrs.count; i++)
    if (attrs.items[i].value.ptr)
      named[count++] = mlirNamedAttributeGet(
          mlirIdentifierGet(context, fr_str(attrs.items[i].name)), attrs.items[i].value);
  MlirAttribute dictionary = mlirDictionaryAttrGet(context, count, named);
  fr_arena_release(&arena);
  return dictionary;
}

int64_t fr_get_int(MlirOperation op, const char *attribute) {
  return mlirIntegerAttrGetValueInt(fr_get_attr(op, attribute));
}

MlirValue fr_mapped(const fr_map *mapping, MlirValue value) {
  MlirValue mapped = {fr_map_get(mapping, value.ptr)};
  return mapped.ptr ? mapped : value;
}

static void remap_operands(const fr_map *mapping, MlirOperation op) {
  for (size_t i = 0; i < fr_operand_count(op); i++)
    mlirOperationSetOperand(op, (intptr_t)i, fr_mapped(mapping, fr_operand(op, i)));
}

MlirOperation fr_clone_mapped(fr_builder *b, fr_arena *arena, fr_map *mapping, MlirOperation op) {
  MlirOperation copy = mlirOperationClone(op);
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, copy);
  remap_operands(mapping, copy);
  fr_op_list nested = fr_collect_ops(arena, copy, NULL);
  for (size_t i = 0; i < nested.count; i++)
    remap_operands(mapping, nested.items[i]);
  for (size_t i = 0; i < fr_result_count(op); i++)
    fr_map_put(arena, mapping, fr_result(op, i).ptr, fr_result(copy, i).ptr);
  return copy;
}

const char *fr_escape_braces(MlirContext context, const char *text) {
  fr_arena arena = {0};
  fr_characters doubled = {0};
  for (; *text; text++)
    fr_append_text(&arena, &doubled, *text == '{' ? "{{" : (const char[]){*text, '\0'});
  FR_PUSH(&arena, doubled, '\0');
  const char *escaped = fr_format(context, "%s", doubled.items);
  fr_arena_release(&arena);
  return escaped;
}
