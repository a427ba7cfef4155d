// Bringing a module of kernels into another.
#include "lib/passes/kernel/import.h"
#include "dialects/kernel/kernel.h"
#include "lib/passes/graph/passes.h"

static const char *find_entry(MlirOperation module, MlirOperation *entry) {
  size_t count = 0;
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    if (!fr_op_is(op, "kernel.func") && (!fr_op_is(op, "func.func") || fr_is_graph_function(op)))
      return "its module may hold only kernels and functions on buffers";
    if (fr_is_host_function(op) && !count++)
      *entry = op;
  }
  return count == 1 ? NULL : "its module must have one public function";
}

const char *fr_import_kernels(MlirOperation into, MlirOperation from, const char *suffix,
                              MlirOperation *entry) {
  MlirContext context = mlirOperationGetContext(into);
  const char *problem = find_entry(from, entry);
  if (problem)
    return problem;
  fr_set_attr(*entry, "sym_visibility", fr_string_attr(context, "private"));
  FR_FOR_EACH_OP(op, fr_body(from, 0)) {
    const char *name = fr_format(context, "%s.%s", fr_symbol_name(op), suffix);
    mlirSymbolTableReplaceAllSymbolUses(fr_str(fr_symbol_name(op)), fr_str(name), from);
    fr_set_attr(op, "sym_name", fr_string_attr(context, name));
  }
  FR_FOR_EACH_OP(op, fr_body(into, 0)) {
    if (mlirAttributeEqual(fr_get_attr(op, "sym_name"), fr_get_attr(*entry, "sym_name"))) {
      *entry = op;
      return NULL;
    }
  }
  FR_FOR_EACH_OP(op, fr_body(from, 0)) {
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(fr_body(into, 0), op);
  }
  return NULL;
}
