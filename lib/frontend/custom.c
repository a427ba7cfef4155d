// Bringing a module of kernels into a graph's own, and calling it.
#include "ferrule/custom.h"
#include "dialects/graph/added_ops.h"
#include "ferrule/graph_ops.h"
#include "lib/frontend/graph_state.h"
#include "lib/passes/graph/custom.h"
#include "lib/passes/kernel/import.h"

#include <string.h>

// The suffix of a module's symbols. Adding the same module again finds the first copy by it.
static const char *suffix_for(MlirContext context, const char *text, size_t size) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
  return fr_format(context, "%016llx", (unsigned long long)hash);
}

// Gives the function to call. If the call fails, what came with it goes again.
static MlirOperation import(fr_graph *g, MlirOperation module, const char *suffix) {
  MlirOperation last = g->function, callee;
  while (mlirOperationGetNextInBlock(last).ptr)
    last = mlirOperationGetNextInBlock(last);
  const char *problem =
      fr_import_kernels(mlirModuleGetOperation(g->module), module, suffix, &callee);
  if (problem)
    fr_call_fail(g, FR_CODE_FORMAT, "%s", problem);
  while ((last = mlirOperationGetNextInBlock(last)).ptr)
    FR_PUSH(&g->arena, g->built, last);
  return problem ? (MlirOperation){0} : callee;
}

typedef struct given {
  const fr_value *operands;
  const fr_tensor_type *types;
  size_t operand_count, type_count;
} given;

static MlirValue read_operand(fr_graph *g, fr_value handle, MlirValue parameter) {
  fr_term term = fr_read_term(g, handle);
  fr_term declared = {.dtype = fr_anonymous_shape(parameter, 0).dtype};
  if (!term.weak || !declared.dtype)
    return fr_read_tensor(g, handle);
  if (fr_common_dtype((fr_term[]){term, declared}, 2) != declared.dtype)
    fr_call_fail(g, FR_CODE_DTYPE, "'%s' is %s, which cannot hold this number",
                 fr_buffer_name(parameter), fr_dtype_name(declared.dtype));
  return fr_convert(g, term, declared.dtype, (fr_device_ref){0});
}

static MlirOperation add_call(fr_graph *g, fr_arena *arena, MlirOperation callee, given in) {
  MlirBlock body = fr_body(callee, 0);
  size_t count = fr_argument_count(body), types = 0, results = 0;
  for (size_t i = 0; i < count; i++)
    types += fr_parameter_has(callee, i, FR_KERNEL_RESULT);
  if (types != in.type_count || count - types != in.operand_count)
    fr_call_fail(g, FR_CODE_ARGUMENT, "needs %zu operands and %zu result types, not %zu and %zu",
                 count - types, types, in.operand_count, in.type_count);
  fr_value_list operands = {0};
  fr_shape *shapes = FR_NEW(arena, fr_shape, count);
  for (size_t i = 0; !g->error && i < count; i++) {
    if (fr_parameter_has(callee, i, FR_KERNEL_RESULT)) {
      fr_read_type(g, in.types++, false, &shapes[results++]);
      continue;
    }
    MlirValue operand = read_operand(g, *in.operands++, fr_argument(body, i));
    FR_PUSH(arena, operands, operand);
    if (!fr_parameter_has(callee, i, FR_KERNEL_READ_ONLY))
      shapes[results++] = fr_shape_or_scalar(operand);
  }
  if (!results)
    fr_call_fail(g, FR_CODE_ARGUMENT, "its function writes to no parameter");
  MlirAttribute symbol =
      mlirFlatSymbolRefAttrGet(g->context, mlirStringAttrGetValue(fr_get_attr(callee, "sym_name")));
  return fr_add_op(g, "custom",
                   (fr_graph_spec){{operands.items, operands.count},
                                   FR_ATTRS({"callee", symbol}),
                                   shapes,
                                   .result_count = results});
}

static void check_call(fr_graph *g, fr_arena *arena, MlirOperation op, MlirOperation callee,
                       size_t out_count) {
  fr_custom_call call;
  const char *problem = fr_read_custom_call(arena, op, callee, &call);
  bool dtypes_agree = true;
  for (size_t i = 0; problem && i < call.count; i++)
    dtypes_agree &= !call.shapes[i].dtype ||
                    call.shapes[i].dtype ==
                        fr_anonymous_shape(fr_argument(fr_body(call.callee, 0), i), i).dtype;
  if (problem)
    fr_call_fail(g, dtypes_agree ? FR_CODE_SHAPE : FR_CODE_DTYPE, "%s", problem);
  if (fr_result_count(op) != out_count)
    fr_call_fail(g, FR_CODE_ARGUMENT, "gives %zu results, not %zu", fr_result_count(op), out_count);
}

fr_status fr_graph_custom(fr_graph *g, const char *text, size_t size, const fr_value *operands,
                          size_t operand_count, const fr_tensor_type *result_types,
                          size_t result_type_count, fr_value *out, size_t out_count) {
  if (!fr_call_begin(g, "custom") || !fr_check_list(g, text, size) ||
      !fr_check_list(g, operands, operand_count) ||
      !fr_check_list(g, result_types, result_type_count) || !fr_check_list(g, out, out_count))
    return fr_call_end(g);
  MlirModule module;
  FR_TRY(fr_parse_module(g->context, text, size, "<custom>", &module));
  MlirOperation callee =
      import(g, mlirModuleGetOperation(module), suffix_for(g->context, text, size));
  mlirModuleDestroy(module);

  fr_arena arena = {0};
  given in = {operands, result_types, operand_count, result_type_count};
  MlirOperation op = callee.ptr ? add_call(g, &arena, callee, in) : callee;
  if (op.ptr)
    check_call(g, &arena, op, callee, out_count);
  fr_arena_release(&arena);
  for (size_t i = 0; i < out_count; i++)
    out[i] = g->error ? 0 : fr_new_handle(g, fr_term_for(fr_result(op, i)));
  return fr_call_end(g);
}

// Gives NULL, or what is wrong.
static const char *import_around(const fr_builder *b, const char *text, const char **callee) {
  MlirOperation into = mlirBlockGetParentOperation(b->block), entry;
  if (!fr_op_is(into, "builtin.module"))
    into = fr_enclosing(into, "builtin.module");
  MlirModule module;
  fr_status status = fr_parse_module(b->context, text, strlen(text), "<custom>", &module);
  if (status) {
    const char *message = fr_format(b->context, "%s", fr_status_message(status));
    fr_status_destroy(status);
    return message;
  }
  const char *problem = fr_import_kernels(into, mlirModuleGetOperation(module),
                                          suffix_for(b->context, text, strlen(text)), &entry);
  if (!problem)
    *callee = fr_string_of_attr(fr_get_attr(entry, "sym_name"));
  mlirModuleDestroy(module);
  return problem;
}

MlirValue fr_graph_emit_custom(fr_builder *b, const char *module, const fr_tensor_type *result,
                               fr_values in) {
  for (size_t i = 0; i < in.count; i++)
    if (!in.items[i].ptr)
      return in.items[i];
  if (!module || !result)
    return fr_graph_refuse(b, FR_CODE_ARGUMENT, "graph.custom: needs a module and a result type");
  fr_shape shape;
  const char *callee = "", *problem = fr_read_result_shape(b->context, result, &shape);
  // A trial may lack sizes, and be part of a verifier on several threads, which can load no
  // dialect.
  if (!problem && fr_lowering_is_on_trial())
    return mlirBlockAddArgument(b->block, fr_shape_type(b->context, &shape), b->loc);
  if (!problem)
    problem = import_around(b, module, &callee);
  if (problem)
    return fr_graph_refuse(b, FR_CODE_FORMAT, "graph.custom: %s", problem);
  return fr_graph_emit_as(
      b, "custom", result, in,
      FR_ATTRS({"callee", mlirFlatSymbolRefAttrGet(b->context, fr_str(callee))}));
}
