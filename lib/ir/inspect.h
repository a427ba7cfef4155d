// Walking, reading and copying IR, for passes.
#ifndef FERRULE_IR_INSPECT_H
#define FERRULE_IR_INSPECT_H

#include "ferrule/builder.h"
#include "lib/ir/arena.h"

typedef FR_ARRAY(MlirOperation) fr_op_list;
typedef FR_ARRAY(MlirValue) fr_value_list;

// The ops inside `root`, each before those in its regions; only those named `name`, if given.
fr_op_list fr_collect_ops(fr_arena *arena, MlirOperation root, const char *name);
fr_values fr_operands_of(fr_arena *arena, MlirOperation op);
fr_types fr_result_types_of(fr_arena *arena, MlirOperation op);
fr_attrs fr_attrs_of(fr_arena *arena, MlirOperation op);

// Whether `op` lies in a region of `ancestor`, at any depth.
bool fr_is_inside(MlirOperation op, MlirOperation ancestor);
// The op that has `value` as a result or as an argument of one of its blocks.
MlirOperation fr_owner_of(MlirValue value);
bool fr_is_defined_inside(MlirValue value, MlirOperation op);
// The nearest op around `op` with this name; null if there is none.
MlirOperation fr_enclosing(MlirOperation op, const char *name);
bool fr_is_unused(MlirValue value);

bool fr_is_public_function(MlirOperation function);
// The attribute `name` of argument or result `index`; `list` is "arg_attrs" or "res_attrs".
MlirAttribute fr_signature_attr(MlirOperation function, const char *list, size_t index,
                                const char *name);
// Leaves out the attributes that are null.
MlirAttribute fr_dictionary_attr(MlirContext context, fr_attrs attrs);
int64_t fr_get_int(MlirOperation op, const char *attribute);
// `text` as part of the message of a check, in which a brace would stand for a value.
const char *fr_escape_braces(MlirContext context, const char *text);

// Inserts a deep copy of `op` that uses the values which `mapping` gives for its own, and adds its
// results to `mapping`.
MlirOperation fr_clone_mapped(fr_builder *b, fr_arena *arena, fr_map *mapping, MlirOperation op);
// `value` itself if `mapping` has nothing for it.
MlirValue fr_mapped(const fr_map *mapping, MlirValue value);

#define FR_FOR_EACH_USE(use, value)                                                                \
  for (MlirOpOperand use = mlirValueGetFirstUse(value); (use).ptr;                                 \
       (use) = mlirOpOperandGetNextUse(use))

#endif
