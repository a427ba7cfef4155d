// Source lines for PTX. Upstream's pass for this would take in the host's functions too, and would
// pass on paths that ptxas cannot read.
#include "ferrule/diagnostics.h"
#include "lib/ir/inspect.h"
#include "lib/targets/nvptx/nvptx.h"

#include <mlir-c/Dialect/LLVM.h>

enum { DWARF_LANGUAGE_C = 2, DWARF_NORMAL_CALL = 1, SUBPROGRAM_OPTIMISED_DEFINITION = 8 | 16 };

// A string in PTX has no way to hold a quote, or anything but ASCII. Such bytes become %XX.
static const char *escape(fr_arena *arena, const char *path) {
  fr_characters text = {0};
  for (const unsigned char *c = (const unsigned char *)path; *c; c++) {
    if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\' || *c == '%')
      fr_append_text(arena, &text, fr_arena_format(arena, "%%%02X", *c));
    else
      FR_PUSH(arena, text, (char)*c);
  }
  FR_PUSH(arena, text, '\0');
  return text.items;
}

static MlirAttribute file_attr(fr_arena *arena, MlirContext context, const char *path) {
  MlirAttribute name = fr_string_attr(context, path && *path ? escape(arena, path) : "unknown");
  return mlirLLVMDIFileAttrGet(context, name, fr_string_attr(context, ""));
}

static MlirAttribute fresh_id(MlirContext context) {
  return mlirDisctinctAttrCreate(mlirUnitAttrGet(context));
}

static void set_scope(MlirOperation op, fr_source_line at, MlirAttribute scope) {
  MlirContext context = mlirOperationGetContext(op);
  MlirLocation line =
      mlirLocationFileLineColGet(context, fr_str(at.file ? at.file : ""), at.line, at.column);
  mlirOperationSetLocation(op, mlirLocationFusedGet(context, 1, &line, scope));
}

static void attach_to_function(fr_arena *arena, MlirOperation function, MlirAttribute *unit) {
  MlirContext context = mlirOperationGetContext(function);
  fr_source_line start = fr_source_line_of(mlirOperationGetLocation(function));
  MlirAttribute none = {0}, file = file_attr(arena, context, start.file);
  if (!unit->ptr)
    *unit = mlirLLVMDICompileUnitAttrGet(context, fresh_id(context), DWARF_LANGUAGE_C, file,
                                         fr_string_attr(context, "Ferrule"), true,
                                         MlirLLVMDIEmissionKindDebugDirectivesOnly,
                                         MlirLLVMDINameTableKindNone, fr_string_attr(context, ""));
  MlirAttribute name = fr_get_attr(function, "sym_name");
  MlirAttribute subprogram = mlirLLVMDISubprogramAttrGet(
      context, fresh_id(context), false, fresh_id(context), *unit, file, name, name, file,
      start.line, start.line, SUBPROGRAM_OPTIMISED_DEFINITION,
      mlirLLVMDISubroutineTypeAttrGet(context, DWARF_NORMAL_CALL, 0, &none), 0, &none, 0, &none);
  set_scope(function, start, subprogram);

  fr_map scopes = {0}; // by file name, which is interned
  fr_op_list ops = fr_collect_ops(arena, function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    fr_source_line at = fr_source_line_of(mlirOperationGetLocation(ops.items[i]));
    if (!at.file)
      at = start;
    MlirAttribute scope = {at.file ? fr_map_get(&scopes, at.file) : subprogram.ptr};
    if (!scope.ptr) {
      scope = mlirLLVMDILexicalBlockFileAttrGet(context, subprogram,
                                                file_attr(arena, context, at.file), 0);
      fr_map_put(arena, &scopes, at.file, scope.ptr);
    }
    set_scope(ops.items[i], at, scope);
  }
}

void fr_nvptx_attach_lines(fr_arena *arena, MlirOperation module) {
  MlirAttribute unit = {0};
  FR_FOR_EACH_OP(op, fr_body(module, 0)) {
    if (fr_op_is(op, "llvm.func") && fr_body(op, 0).ptr)
      attach_to_function(arena, op, &unit);
  }
}
