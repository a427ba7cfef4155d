// Kernels, their launches, and calls to helper functions.
//
// A launch or call may disagree with its callee in widths: --rebind-index-widths settles those.
#include "dialects/kernel/declarations.h"
#include "dialects/kernel/ops.h"
#include "lib/ir/inspect.h"

static bool parse_func(fr_parser *parser) {
  const char *name;
  if (!fr_parse_symbol_name(parser, &name) || !fr_parse(parser, "("))
    return false;
  fr_parser_add_attribute(parser, "sym_name", fr_string_attr(fr_parser_context(parser), name));
  if (!fr_accept(parser, ")")) {
    do {
      if (!fr_parse_typed_region_argument(parser))
        return false;
    } while (fr_accept(parser, ","));
    if (!fr_parse(parser, ")"))
      return false;
  }
  return fr_parse_other_attributes(parser, true) && fr_parse_region(parser);
}

static void print_func(fr_printer *printer, MlirOperation op) {
  MlirBlock body = fr_body(op, 0);
  fr_print(printer, " ");
  fr_print_symbol_name(printer, fr_symbol_name(op));
  fr_print(printer, "(");
  for (size_t i = 0; i < fr_argument_count(body); i++) {
    fr_print(printer, "%s", i ? ", " : "");
    fr_print_region_argument(printer, fr_argument(body, i));
  }
  fr_print(printer, ")");
  fr_print_other_attributes(printer, op, true);
  fr_print(printer, " ");
  fr_print_region(printer, mlirOperationGetRegion(op, 0));
}

static bool verify_func(MlirOperation op) {
  MlirBlock body = fr_body(op, 0);
  for (size_t i = 0; i < fr_argument_count(body); i++) {
    MlirType type = fr_type(fr_argument(body, i));
    if (mlirTypeIsAVector(type) || (!fr_width_of(type).ptr && !fr_dtype_of_type(type)))
      return fr_op_error(op, "parameter %zu must be a buffer, an index list or a scalar, not %s", i,
                         fr_type_text(type));
  }
  return fr_verify_declarations(op);
}

static bool parse_arguments(fr_parser *parser, fr_arena *arena) {
  FR_ARRAY(fr_use) uses = {0};
  if (fr_accept(parser, ")"))
    return true;
  do {
    fr_use use;
    if (!fr_parse_use(parser, &use))
      return false;
    FR_PUSH(arena, uses, use);
  } while (fr_accept(parser, ","));
  if (!fr_parse(parser, ")"))
    return false;
  for (size_t i = 0; i < uses.count; i++) {
    MlirType type;
    if (!fr_parse(parser, i ? "," : ":") || !fr_parse_type(parser, &type) ||
        !fr_resolve_use(parser, uses.items[i], type))
      return false;
  }
  return true;
}

// @callee(%a, %b) : types -> types
static bool parse_call(fr_parser *parser) {
  const char *name;
  if (!fr_parse_symbol_name(parser, &name) || !fr_parse(parser, "("))
    return false;
  fr_parser_add_attribute(parser, "callee",
                          mlirFlatSymbolRefAttrGet(fr_parser_context(parser), fr_str(name)));
  fr_arena arena = {0};
  bool parsed = parse_arguments(parser, &arena);
  fr_arena_release(&arena);
  for (const char *before = "->"; parsed && fr_accept(parser, before); before = ",") {
    MlirType type;
    parsed = fr_parse_type(parser, &type);
    if (parsed)
      fr_parser_add_result(parser, type);
  }
  return parsed && fr_parse_other_attributes(parser, false);
}

static void print_call(fr_printer *printer, MlirOperation op) {
  fr_print(printer, " ");
  fr_print_symbol_name(printer, fr_callee_name(op));
  fr_print(printer, "(");
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    fr_print(printer, "%s", i ? ", " : "");
    fr_print_value(printer, fr_operand(op, i));
  }
  fr_print(printer, ")");
  for (size_t i = 0; i < fr_operand_count(op); i++) {
    fr_print(printer, "%s", i ? ", " : " : ");
    fr_print_type(printer, fr_type(fr_operand(op, i)));
  }
  for (size_t i = 0; i < fr_result_count(op); i++) {
    fr_print(printer, "%s", i ? ", " : " -> ");
    fr_print_type(printer, fr_type(fr_result(op, i)));
  }
  fr_print_other_attributes(printer, op, false);
}

static bool verify_passed(MlirOperation op, const char *what, size_t index, MlirType given,
                          MlirType declared) {
  const char *obstacle = fr_rebind_obstacle(given, declared);
  return !obstacle ||
         fr_op_error(op, "%s %zu is %s, but @%s declares %s: %s", what, index, fr_type_text(given),
                     fr_callee_name(op), fr_type_text(declared), obstacle);
}

static bool verify_callee(MlirOperation op, struct fr_symbols *symbols) {
  bool is_launch = fr_op_is(op, "kernel.launch");
  const char *wanted = is_launch ? "kernel.func" : "func.func";
  MlirOperation callee = fr_lookup_symbol(symbols, op, fr_get_attr(op, "callee"));
  if (!fr_op_is(callee, wanted) || !fr_body(callee, 0).ptr)
    return fr_op_error(op, "@%s is not a %s with a body", fr_callee_name(op), wanted);

  MlirBlock body = fr_body(callee, 0);
  if (fr_operand_count(op) != fr_argument_count(body))
    return fr_op_error(op, "@%s takes %zu arguments, but is given %zu", fr_callee_name(op),
                       fr_argument_count(body), fr_operand_count(op));
  if (fr_is_declared(callee) && !fr_verify_declared_call(op, callee))
    return false;
  for (size_t i = 0; !fr_is_declared(callee) && i < fr_operand_count(op); i++)
    if (!verify_passed(op, "argument", i, fr_type(fr_operand(op, i)),
                       fr_type(fr_argument(body, i))))
      return false;
  if (is_launch)
    return true;

  MlirType type = mlirTypeAttrGetValue(fr_get_attr(callee, "function_type"));
  size_t results = (size_t)mlirFunctionTypeGetNumResults(type);
  if (fr_result_count(op) != results)
    return fr_op_error(op, "@%s has %zu results, not %zu", fr_callee_name(op), results,
                       fr_result_count(op));
  for (size_t i = 0; i < results; i++)
    if (!verify_passed(op, "result", i, fr_type(fr_result(op, i)),
                       mlirFunctionTypeGetResult(type, (intptr_t)i)))
      return false;
  return true;
}

static bool verify_announce(MlirOperation op) {
  if (!mlirTypeIsAF64(fr_type(fr_operand(op, 0))) || !mlirTypeIsAF64(fr_type(fr_operand(op, 1))))
    return fr_op_error(op, "takes its amounts as f64");
  return fr_verify_on_host(op);
}

static const fr_op_def ops[] = {
    {.name = "func",
     .summary = "A kernel: code that a host function launches on a device.",
     .regions = "body",
     .attributes = "sym_name: string",
     .traits = FR_ISOLATED | FR_SYMBOL | FR_NO_TERMINATOR,
     .description = "Written `kernel.func @k(%x: type) {...}`.",
     .parse = parse_func,
     .print = print_func,
     .verify = verify_func},
    {.name = "launch",
     .summary = "Runs a kernel.",
     .operands = "arguments...",
     .attributes = "callee: symbol",
     .description = "Written `kernel.launch @k(%x) : type`.",
     .parse = parse_call,
     .print = print_call,
     .verify = fr_verify_on_host,
     .verify_symbols = verify_callee},
    {.name = "announce",
     .summary = "Tells a profile that a kernel is about to be launched, and how much work that is.",
     .operands = "operations, bytes",
     .attributes = "kernel: string",
     .verify = verify_announce},
    {.name = "call",
     .summary = "Calls a func.func, whose signature may differ from the call in widths.",
     .operands = "arguments...",
     .results = "results...",
     .attributes = "callee: symbol",
     .description = "Written `kernel.call @f(%x) : type -> type`.",
     .parse = parse_call,
     .print = print_call,
     .verify_symbols = verify_callee},
};

const fr_op_table fr_kernel_function_ops = FR_OP_TABLE(ops);

MlirOperation fr_kernel_func(fr_builder *b, const char *name, fr_types parameters) {
  MlirOperation op =
      fr_create(b, "kernel.func",
                (fr_op_spec){.attrs = FR_ATTRS({"sym_name", fr_string_attr(b->context, name)}),
                             .regions = 1});
  fr_builder_in_new_block(b, op, 0, parameters);
  return op;
}

MlirOperation fr_kernel_launch(fr_builder *b, const char *kernel, fr_values arguments) {
  MlirAttribute callee = mlirFlatSymbolRefAttrGet(b->context, fr_str(kernel));
  return fr_create(b, "kernel.launch",
                   (fr_op_spec){.operands = arguments, .attrs = FR_ATTRS({"callee", callee})});
}

const char *fr_symbol_name(MlirOperation op) {
  return fr_string_of_attr(fr_get_attr(op, "sym_name"));
}

const char *fr_callee_name(MlirOperation op) {
  if (!fr_op_is(op, "kernel.launch") && !fr_op_is(op, "kernel.call") && !fr_op_is(op, "func.call"))
    return NULL;
  MlirStringRef name = mlirSymbolRefAttrGetRootReference(fr_get_attr(op, "callee"));
  return fr_string_of_attr(mlirStringAttrGet(mlirOperationGetContext(op), name));
}

bool fr_is_host_function(MlirOperation op) {
  return fr_op_is(op, "func.func") && fr_body(op, 0).ptr &&
         (fr_is_public_function(op) || fr_get_attr(op, FR_KERNEL_INIT).ptr);
}
