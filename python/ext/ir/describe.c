// The parts of ops, blocks and values, as tuples and lists of handles and text.
#include "python/ext/ir/ir.h"

int to_handle(PyObject *object, void *out) {
  return (*(void **)out = PyLong_AsVoidPtr(object)) != NULL;
}

static PyObject *from_handle(const void *pointer) { return PyLong_FromVoidPtr((void *)pointer); }

// Takes `item`. If either is NULL or it fails, releases the list and gives NULL.
static PyObject *with_item(PyObject *list, PyObject *item) {
  if (list && (!item || PyList_Append(list, item) < 0))
    Py_CLEAR(list);
  Py_XDECREF(item);
  return list;
}

static void append_to_file(MlirStringRef text, void *file) {
  fwrite(text.data, 1, text.length, file);
}

PyObject *collect_bytes(void (*print)(const void *subject, MlirStringCallback, void *),
                        const void *subject) {
  char *data = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&data, &size);
  if (file)
    print(subject, append_to_file, file);
  PyObject *bytes = file && fclose(file) == 0 ? PyBytes_FromStringAndSize(data, (Py_ssize_t)size)
                                              : PyErr_NoMemory();
  free(data);
  return bytes;
}

// The handles that `at` gives from 0 to `count`.
#define HANDLES(list, at, owner, count)                                                            \
  PyObject *list = PyList_New(0);                                                                  \
  for (size_t i = 0; (list) && i < (count); i++)                                                   \
  (list) = with_item(list, from_handle(at(owner, i).ptr))

static PyObject *blocks_of(MlirRegion region) {
  PyObject *blocks = PyList_New(0);
  for (MlirBlock block = mlirRegionGetFirstBlock(region); blocks && block.ptr;
       block = mlirBlockGetNextInRegion(block))
    blocks = with_item(blocks, from_handle(block.ptr));
  return blocks;
}

// (name, parent, operands, results, the blocks of each region, file or None, line, column)
PyObject *describe_op(PyObject *Py_UNUSED(module), PyObject *handle) {
  MlirOperation op;
  if (!to_handle(handle, &op))
    return NULL;
  HANDLES(operands, fr_operand, op, fr_operand_count(op));
  HANDLES(results, fr_result, op, fr_result_count(op));
  PyObject *regions = PyList_New(0);
  for (intptr_t i = 0; regions && i < mlirOperationGetNumRegions(op); i++)
    regions = with_item(regions, blocks_of(mlirOperationGetRegion(op, i)));
  fr_source_line at = fr_source_line_of(mlirOperationGetLocation(op));
  return Py_BuildValue("(NNNNNyII)", decode_text(fr_op_name(op)),
                       from_handle(mlirOperationGetParentOperation(op).ptr), operands, results,
                       regions, at.file, at.line, at.column);
}

// (arguments, ops)
PyObject *describe_block(PyObject *Py_UNUSED(module), PyObject *handle) {
  MlirBlock block;
  if (!to_handle(handle, &block))
    return NULL;
  HANDLES(arguments, fr_argument, block, fr_argument_count(block));
  PyObject *ops = PyList_New(0);
  FR_FOR_EACH_OP(op, block) { ops = with_item(ops, from_handle(op.ptr)); }
  return Py_BuildValue("(NN)", arguments, ops);
}

// (type, the op that gives it or 0, the op of each use)
PyObject *describe_value(PyObject *Py_UNUSED(module), PyObject *handle) {
  MlirValue value;
  if (!to_handle(handle, &value))
    return NULL;
  PyObject *users = PyList_New(0);
  for (MlirOpOperand use = mlirValueGetFirstUse(value); users && use.ptr;
       use = mlirOpOperandGetNextUse(use))
    users = with_item(users, from_handle(mlirOpOperandGetOwner(use).ptr));
  return Py_BuildValue("(NNN)", decode_text(fr_type_text(fr_type(value))),
                       from_handle(fr_definer(value).ptr), users);
}

static PyObject *from_attribute(MlirAttribute attr);

static PyObject *from_string(MlirStringRef text) {
  return PyUnicode_DecodeUTF8(text.data, (Py_ssize_t)text.length, "backslashreplace");
}

// Takes `value`, as with_item does.
static PyObject *with_entry(PyObject *dict, MlirIdentifier name, PyObject *value) {
  PyObject *key = value ? from_string(mlirIdentifierStr(name)) : NULL;
  if (!key || PyDict_SetItem(dict, key, value) < 0)
    Py_CLEAR(dict);
  Py_XDECREF(key);
  Py_XDECREF(value);
  return dict;
}

static PyObject *from_container(MlirAttribute attr) {
  bool is_list = mlirAttributeIsAArray(attr);
  PyObject *all = is_list ? PyList_New(0) : PyDict_New();
  for (intptr_t i = 0; all && is_list && i < mlirArrayAttrGetNumElements(attr); i++)
    all = with_item(all, from_attribute(mlirArrayAttrGetElement(attr, i)));
  for (intptr_t i = 0; all && !is_list && i < mlirDictionaryAttrGetNumElements(attr); i++) {
    MlirNamedAttribute entry = mlirDictionaryAttrGetElement(attr, i);
    all = with_entry(all, entry.name, from_attribute(entry.attribute));
  }
  return all;
}

static PyObject *from_ints(MlirAttribute attr) {
  PyObject *list = PyList_New(0);
  for (intptr_t i = 0; list && i < mlirDenseArrayGetNumElements(attr); i++)
    list = with_item(list, PyLong_FromLongLong(mlirDenseI64ArrayGetElement(attr, i)));
  return list;
}

static PyObject *from_attribute(MlirAttribute attr) {
  if (mlirAttributeIsAUnit(attr) || mlirAttributeIsABool(attr))
    return PyBool_FromLong(mlirAttributeIsAUnit(attr) || mlirBoolAttrGetValue(attr));
  // Its text starts with its digits, whatever its width and sign.
  if (mlirAttributeIsAInteger(attr)) {
    const char *text = fr_attr_text(attr);
    MlirContext context = mlirAttributeGetContext(attr);
    return PyLong_FromString(fr_format(context, "%.*s", (int)strcspn(text, " "), text), NULL, 10);
  }
  if (mlirAttributeIsAFloat(attr))
    return PyFloat_FromDouble(mlirFloatAttrGetValueDouble(attr));
  if (mlirAttributeIsAString(attr))
    return from_string(mlirStringAttrGetValue(attr));
  if (mlirAttributeIsADenseI64Array(attr))
    return from_ints(attr);
  if (!mlirAttributeIsAArray(attr) && !mlirAttributeIsADictionary(attr))
    return decode_text(fr_attr_text(attr));
  if (Py_EnterRecursiveCall(" in an attribute"))
    return NULL;
  PyObject *container = from_container(attr);
  Py_LeaveRecursiveCall();
  return container;
}

PyObject *describe_attributes(PyObject *Py_UNUSED(module), PyObject *handle) {
  MlirOperation op;
  PyObject *all = to_handle(handle, &op) ? PyDict_New() : NULL;
  for (intptr_t i = 0; all && i < mlirOperationGetNumAttributes(op); i++) {
    MlirNamedAttribute entry = mlirOperationGetAttribute(op, i);
    all = with_entry(all, entry.name, from_attribute(entry.attribute));
  }
  return all;
}

typedef struct printing {
  MlirOperation op;
  int locations, generic;
} printing;

static void write_op(const void *subject, MlirStringCallback append, void *data) {
  const printing *p = subject;
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, p->locations, false);
  if (p->generic)
    mlirOpPrintingFlagsPrintGenericOpForm(flags);
  if (mlirOperationGetParentOperation(p->op).ptr)
    mlirOpPrintingFlagsUseLocalScope(flags);
  mlirOperationPrintWithFlags(p->op, flags, append, data);
  mlirOpPrintingFlagsDestroy(flags);
}

PyObject *print_op(PyObject *Py_UNUSED(module), PyObject *arguments) {
  printing p;
  return PyArg_ParseTuple(arguments, "O&pp", to_handle, &p.op, &p.locations, &p.generic)
             ? collect_bytes(write_op, &p)
             : NULL;
}

static void write_name(const void *subject, MlirStringCallback append, void *data) {
  MlirValue value = *(const MlirValue *)subject;
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsUseLocalScope(flags);
  MlirAsmState state = mlirAsmStateCreateForValue(value, flags);
  mlirValuePrintAsOperand(value, state, append, data);
  mlirAsmStateDestroy(state);
  mlirOpPrintingFlagsDestroy(flags);
}

PyObject *name_value(PyObject *Py_UNUSED(module), PyObject *handle) {
  MlirValue value;
  return to_handle(handle, &value) ? collect_bytes(write_name, &value) : NULL;
}
