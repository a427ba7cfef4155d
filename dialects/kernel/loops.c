// The loops of a kernel. Each runs over a box of positions; they differ in what order they promise.
#include "dialects/kernel/ops.h"

#include <string.h>

static const fr_reduce_kind reductions[] = {
    {"add", FR_COMBINE_ADD, false, false},         {"mul", FR_COMBINE_MUL, false, false},
    {"max", FR_COMBINE_MAX, false, false},         {"min", FR_COMBINE_MIN, false, false},
    {"umax", FR_COMBINE_MAX, true, false},         {"umin", FR_COMBINE_MIN, true, false},
    {"argmax", FR_COMBINE_MAX, false, true},       {"argmin", FR_COMBINE_MIN, false, true},
    {"argumax", FR_COMBINE_MAX, true, true},       {"argumin", FR_COMBINE_MIN, true, true},
    {"softmax", FR_COMBINE_SOFTMAX, false, false},
};

const fr_reduce_kind *fr_reduction_of(MlirOperation reduce) {
  const char *kind = fr_string_of_attr(fr_get_attr(reduce, "kind"));
  for (size_t i = 0; i < FR_COUNT(reductions); i++)
    if (strcmp(kind, reductions[i].name) == 0)
      return &reductions[i];
  return NULL;
}

MlirValue fr_reduced_value(MlirOperation reduce) {
  return fr_operand(mlirBlockGetTerminator(fr_body(reduce, 0)), 0);
}

// i32 (%i < %n, %j < %m), where the type is left out for index.
static bool parse_positions(fr_parser *parser) {
  MlirType type = mlirIndexTypeGet(fr_parser_context(parser));
  if (!fr_accept(parser, "(") && !(fr_parse_type(parser, &type) && fr_parse(parser, "(")))
    return false;
  if (fr_accept(parser, ")"))
    return true;
  do {
    fr_use extent;
    if (!fr_parse_region_argument(parser, type) || !fr_parse(parser, "<") ||
        !fr_parse_use(parser, &extent) || !fr_resolve_use(parser, extent, type))
      return false;
  } while (fr_accept(parser, ","));
  return fr_parse(parser, ")");
}

static bool parse_body(fr_parser *parser) {
  return fr_parse_other_attributes(parser, true) && fr_parse_region(parser);
}

static bool parse_loop(fr_parser *parser) { return parse_positions(parser) && parse_body(parser); }

static bool parse_reduce(fr_parser *parser) {
  const char *kind;
  MlirType type;
  if (!fr_accept_identifier(parser, &kind))
    return fr_parser_error(parser, "expected a kind of reduction, such as add");
  fr_parser_add_attribute(parser, "kind", fr_string_attr(fr_parser_context(parser), kind));
  if (!parse_positions(parser) || !fr_parse(parser, "->") || !fr_parse_type(parser, &type))
    return false;
  fr_parser_add_result(parser, type);
  return parse_body(parser);
}

static bool parse_grid(fr_parser *parser) {
  fr_use cost;
  return parse_positions(parser) && fr_parse(parser, "cost") && fr_parse_use(parser, &cost) &&
         fr_resolve_use(parser, cost, mlirF32TypeGet(fr_parser_context(parser))) &&
         parse_body(parser);
}

static void print_loop(fr_printer *printer, MlirOperation op) {
  MlirBlock body = fr_body(op, 0);
  size_t rank = fr_argument_count(body);
  if (fr_result_count(op))
    fr_print(printer, " %s", fr_reduction_of(op)->name);
  if (rank && !mlirTypeIsAIndex(fr_type(fr_operand(op, 0))))
    fr_print(printer, " %s", fr_type_text(fr_type(fr_operand(op, 0))));
  fr_print(printer, " (");
  for (size_t i = 0; i < rank; i++) {
    fr_print(printer, "%s", i ? ", " : "");
    fr_print_value(printer, fr_argument(body, i));
    fr_print(printer, " < ");
    fr_print_value(printer, fr_operand(op, i));
  }
  fr_print(printer, ")");
  if (fr_operand_count(op) > rank) {
    fr_print(printer, " cost ");
    fr_print_value(printer, fr_operand(op, rank));
  }
  if (fr_result_count(op))
    fr_print(printer, " -> %s", fr_type_text(fr_type(fr_result(op, 0))));
  fr_print_other_attributes(printer, op, true);
  fr_print(printer, " ");
  fr_print_region(printer, mlirOperationGetRegion(op, 0));
}

static bool verify_positions(MlirOperation op, size_t rank) {
  MlirBlock body = fr_body(op, 0);
  if (!body.ptr || mlirBlockGetNextInRegion(body).ptr || fr_argument_count(body) != rank)
    return fr_op_error(op, "needs one block, with an argument for each of its %zu extents", rank);
  if (rank > FR_MAX_RANK)
    return fr_op_error(op, "has %zu extents; the most is %d", rank, FR_MAX_RANK);
  if (!fr_verify_index_operands(op, 0, rank))
    return false;
  for (size_t i = 0; i < rank; i++) {
    MlirType type = fr_type(fr_operand(op, 0));
    if (!mlirTypeEqual(fr_type(fr_operand(op, i)), type) ||
        !mlirTypeEqual(fr_type(fr_argument(body, i)), type))
      return fr_op_error(op, "all its extents and positions must have one type");
  }
  return fr_verify_inside(op, "kernel.func");
}

static bool verify_loop(MlirOperation op) { return verify_positions(op, fr_operand_count(op)); }

static bool verify_outermost(MlirOperation op) {
  for (MlirOperation outer = op; (outer = mlirOperationGetParentOperation(outer)).ptr;)
    if (fr_is_kernel_loop(outer))
      return fr_op_error(op, "cannot be inside a %s", fr_op_name(outer));
  return true;
}

static bool verify_blocks(MlirOperation op) {
  if (fr_operand_count(op) != FR_BLOCKS_RANK)
    return fr_op_error(op, "needs six extents: x, y and z of the grid, then of a block");
  return verify_outermost(op) && verify_loop(op);
}

static bool verify_grid(MlirOperation op) {
  size_t count = fr_operand_count(op);
  if (!count || !mlirTypeIsAF32(fr_type(fr_operand(op, count - 1))))
    return fr_op_error(op, "needs an f32 cost after its extents");
  return verify_outermost(op) && verify_positions(op, count - 1);
}

static bool is_summable(MlirType type) {
  return mlirTypeIsAF32(type) || mlirTypeIsAF64(type) ||
         (mlirTypeIsAInteger(type) && mlirIntegerTypeIsSignless(type) && fr_dtype_of_type(type));
}

static bool verify_reduce(MlirOperation op) {
  if (!verify_loop(op))
    return false;
  const fr_reduce_kind *kind = fr_reduction_of(op);
  if (!kind)
    return fr_op_error(
        op,
        "unknown kind '%s': use add, mul, softmax, max, min, umax or umin, or one of the "
        "last four after 'arg'",
        fr_string_of_attr(fr_get_attr(op, "kind")));
  if (!fr_op_is(mlirBlockGetTerminator(fr_body(op, 0)), "kernel.yield"))
    return fr_op_error(op, "its body must end with kernel.yield");
  MlirOperation yield = mlirBlockGetTerminator(fr_body(op, 0));
  bool is_softmax = kind->combine == FR_COMBINE_SOFTMAX;
  if (fr_operand_count(yield) != 1U + is_softmax ||
      (is_softmax && !mlirTypeEqual(fr_type(fr_operand(yield, 0)), fr_type(fr_operand(yield, 1)))))
    return fr_op_error(op, "%s takes %s", kind->name,
                       is_softmax ? "a score and a value of one type" : "one value");
  MlirType value = fr_type(fr_reduced_value(op));
  if (!is_summable(value) || (is_softmax && !mlirTypeIsAFloat(value)) ||
      (kind->is_unsigned && !mlirTypeIsAInteger(value)))
    return fr_op_error(op, "%s cannot combine values of type %s", kind->name, fr_type_text(value));
  MlirType result =
      kind->gives_position ? mlirIntegerTypeGet(mlirTypeGetContext(value), 64) : value;
  return mlirTypeEqual(result, fr_type(fr_result(op, 0))) ||
         fr_op_error(op, "%s of %s gives %s, not %s", kind->name, fr_type_text(value),
                     fr_type_text(result), fr_type_text(fr_type(fr_result(op, 0))));
}

static bool verify_parent(MlirOperation op, const char *parent) {
  return fr_op_is(mlirOperationGetParentOperation(op), parent) ||
         fr_op_error(op, "must be directly inside a %s", parent);
}

static bool verify_yield(MlirOperation op) { return verify_parent(op, "kernel.reduce"); }

static bool verify_prefix_sum(MlirOperation op) {
  MlirType type = fr_type(fr_operand(op, 0));
  if (!is_summable(type) || !mlirTypeEqual(type, fr_type(fr_result(op, 0))))
    return fr_op_error(op, "takes f32, f64 or a signless integer, and gives the same type");
  return verify_parent(op, "kernel.ordered");
}

static const fr_op_def ops[] = {
    {.name = "parallel",
     .summary = "Runs its body at each position, in any order or all at once.",
     .operands = "extents...",
     .regions = "body",
     .traits = FR_RECURSIVE | FR_NO_TERMINATOR,
     .description = "Written `kernel.parallel (%i < %m, %j < %n) {...}`.",
     .parse = parse_loop,
     .print = print_loop,
     .verify = verify_loop},
    {.name = "ordered",
     .summary = "Runs its body at each position, in row-major order.",
     .operands = "extents...",
     .regions = "body",
     .traits = FR_RECURSIVE | FR_NO_TERMINATOR,
     .description = "Written `kernel.ordered (%i < %n) {...}`.",
     .parse = parse_loop,
     .print = print_loop,
     .verify = verify_loop},
    {.name = "prefix_sum",
     .summary = "The sum of its operand over the positions of a kernel.ordered so far.",
     .operands = "value",
     .results = "sum",
     .verify = verify_prefix_sum},
    {.name = "reduce",
     .summary = "Combines what its body yields at each position, or finds the first extreme one.",
     .operands = "extents...",
     .results = "result",
     .regions = "body",
     .attributes = "kind: keyword",
     .traits = FR_RECURSIVE,
     .description = "Written `kernel.reduce add (%i < %n) -> f32 {...}`.",
     .parse = parse_reduce,
     .print = print_loop,
     .verify = verify_reduce},
    {.name = "yield",
     .summary = "Hands a value, or a score and a value, to the kernel.reduce around it.",
     .operands = "first, second?",
     .traits = FR_PURE | FR_TERMINATOR,
     .verify = verify_yield},
    {.name = "grid",
     .summary = "A scheduled loop: each position is a task for a thread, of about `cost` cycles.",
     .operands = "extents_and_cost...",
     .regions = "body",
     .traits = FR_RECURSIVE | FR_NO_TERMINATOR,
     .description = "Written `kernel.grid (%i < %n) cost %cycles {...}`.",
     .parse = parse_grid,
     .print = print_loop,
     .verify = verify_grid},
    {.name = "blocks",
     .summary =
         "A launch of blocks of threads: three counters for the block, three for the thread.",
     .operands = "extents...",
     .regions = "body",
     .traits = FR_RECURSIVE | FR_NO_TERMINATOR,
     .description = "Written `kernel.blocks (%bx < %gx, %by < %gy, %bz < %gz, %tx < %nx, %ty < "
                    "%ny, %tz < %nz) {...}`.",
     .parse = parse_loop,
     .print = print_loop,
     .verify = verify_blocks},
};

const fr_op_table fr_kernel_loop_ops = FR_OP_TABLE(ops);

bool fr_is_kernel_loop(MlirOperation op) {
  return op.ptr && mlirOperationGetNumRegions(op) == 1 &&
         (fr_op_is(op, "kernel.parallel") || fr_op_is(op, "kernel.reduce") ||
          fr_op_is(op, "kernel.ordered") || fr_op_is(op, "kernel.grid") ||
          fr_op_is(op, "kernel.blocks"));
}

fr_builder fr_kernel_loop(fr_builder *b, const char *name, size_t rank, fr_op_spec spec) {
  MlirType positions[FR_MAX_RANK];
  for (size_t i = 0; i < rank; i++)
    positions[i] = fr_type(spec.operands.items[i]);
  spec.regions = 1;
  return fr_builder_in_new_block(b, fr_create(b, name, spec), 0, (fr_types){positions, rank});
}
