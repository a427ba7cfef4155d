// Questions about ops and values.
#include "ferrule/builder.h"

#include <string.h>

MlirStringRef fr_str(const char *text) { return mlirStringRefCreate(text, strlen(text)); }

// MLIR ends the strings that it interns with a NUL, except for the empty one.
static const char *interned(MlirStringRef text) { return text.length ? text.data : ""; }

const char *fr_op_name(MlirOperation op) {
  return interned(mlirIdentifierStr(mlirOperationGetName(op)));
}

const char *fr_string_of_attr(MlirAttribute string) {
  return interned(mlirStringAttrGetValue(string));
}

bool fr_op_is(MlirOperation op, const char *name) {
  return op.ptr && strcmp(fr_op_name(op), name) == 0;
}

MlirOperation fr_definer(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : (MlirOperation){NULL};
}

MlirOperation fr_producer(MlirOperation op, size_t operand) {
  return fr_definer(fr_operand(op, operand));
}

MlirAttribute fr_get_attr(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, fr_str(name));
}

void fr_set_attr(MlirOperation op, const char *name, MlirAttribute value) {
  if (value.ptr)
    mlirOperationSetAttributeByName(op, fr_str(name), value);
  else
    mlirOperationRemoveAttributeByName(op, fr_str(name));
}

MlirBlock fr_body(MlirOperation op, size_t index) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, (intptr_t)index));
}

bool fr_match_int(MlirValue value, int64_t *out) {
  MlirOperation op = fr_definer(value);
  if (!fr_op_is(op, "arith.constant"))
    return false;
  MlirAttribute attr = fr_get_attr(op, "value");
  if (!mlirAttributeIsAInteger(attr))
    return false;
  MlirType type = fr_type(value);
  if (mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) > 64)
    return false;
  *out = mlirIntegerAttrGetValueInt(attr);
  return true;
}
